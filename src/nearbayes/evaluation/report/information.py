"""How much each column says about the target: its mutual information, alone and in pairs.

Mutual information is given as a fraction of the target's entropy (the uncertainty coefficient):

    1 - log loss given the column / log loss of the class frequencies

Both losses are measured on held-out rows, so that noise scores 0 however many levels it has.
"""

from dataclasses import replace
from itertools import combinations

import numpy as np

from nearbayes.data.bins import quantile_bins
from nearbayes.data.examples import Examples
from nearbayes.data.summary.table import TableSummary
from nearbayes.evaluation.report.chart_data import MAX_CLASSES, cells_by_name, largest
from nearbayes.models.scorecard.settings import ScorecardSettings
from nearbayes.monitor.vocabulary import WordSummary
from nearbayes.pipeline.dataset import Dataset

_MAX_BINS = 16
_MAX_PAIR_CANDIDATES = 8
_PSEUDO_COUNT = 2  # rows, by which a bin's class frequencies are smoothed towards the table's


def mutual_information(dataset: Dataset) -> dict[str, float]:
    """By column name, largest first."""
    examples = dataset.examples
    information = {
        name: _binned_information(bins, examples.labels)
        for name, bins in _discretize(dataset, n_dimensions=1).items()
    }
    for index, column in enumerate(dataset.schema.bag_columns):
        information[column.name] = _text_information(examples, index)
    return dict(sorted(information.items(), key=lambda item: -item[1]))


def most_informative_pair(dataset: Dataset, ranked: list[str]) -> list[str]:
    """The two leading columns of most joint information. Numbers draw better, so are preferred."""
    candidates = ranked[:_MAX_PAIR_CANDIDATES]
    number_names = {column.name for column in dataset.schema.number_columns}
    numbers = [name for name in candidates if name in number_names]
    if len(numbers) >= 2:
        candidates = numbers
    bins = _discretize(dataset, n_dimensions=2)

    def joint_information(pair: tuple[str, str]) -> float:
        first = bins[pair[0]]
        second = bins[pair[1]]
        return _binned_information(first * (second.max() + 1) + second, dataset.examples.labels)

    return list(max(combinations(candidates, 2), key=joint_information, default=candidates))


def top_words(dataset: Dataset) -> dict[str, dict[str, list[str]]]:
    """The most distinctive words of the commonest classes, by text column and class."""
    columns = dataset.schema.bag_columns
    if not columns:
        return {}
    codes = largest(dataset.examples.class_counts, MAX_CLASSES)
    summaries = map(WordSummary.of, TableSummary.of(dataset.examples, 1).vocabularies)
    return {
        column.name: {str(dataset.classes[code]): summary.top_words[code] for code in codes}
        for column, summary in zip(columns, summaries, strict=True)
        if column.kind != "vector"
    }


def _discretize(dataset: Dataset, n_dimensions: int) -> dict[str, np.ndarray]:
    """Each row's level or quantile bin, by column. Blanks are bin 0."""
    # A histogram's usual rate: n ** (1 / (d + 2)) bins along each of d dimensions.
    n_bins = min(_MAX_BINS, round(len(dataset.examples.rows) ** (1 / (n_dimensions + 2))) + 1)
    bins = {}
    for name, (column, cells) in cells_by_name(dataset).items():
        codes = cells if column.kind == "category" else quantile_bins(cells, n_bins).codes(cells)
        bins[name] = codes.astype(np.int64) + 1
    return bins


def _binned_information(bins: np.ndarray, labels: np.ndarray) -> float:
    """Each row is predicted from the other rows of its bin (leave-one-out)."""
    prior = np.bincount(labels)[labels] / len(labels)
    n_in_bin = _count_equal_others(bins)
    n_with_label = _count_equal_others(bins * (labels.max() + 1) + labels)
    posterior = (n_with_label + _PSEUDO_COUNT * prior) / (n_in_bin + _PSEUDO_COUNT)
    return _uncertainty_coefficient(posterior, prior)


def _text_information(examples: Examples, text_column: int) -> float:
    """From the out-of-fold predictions of a scorecard of this column alone."""
    keep = np.zeros(examples.rows.n_dense + len(examples.rows.bags), bool)
    keep[examples.rows.n_dense + text_column] = True
    alone = replace(examples, rows=examples.rows.select_columns(keep.tolist()))
    out_of_fold = ScorecardSettings().fit(alone, 1).out_of_fold(alone, 1)
    if out_of_fold is None:
        return 0.0
    labels = out_of_fold.labels
    posterior = out_of_fold.responses[np.arange(len(labels)), labels]
    prior = examples.class_counts[labels] / examples.class_counts.sum()
    return _uncertainty_coefficient(posterior.clip(1e-9), prior)


def _uncertainty_coefficient(posterior: np.ndarray, prior: np.ndarray) -> float:
    """Both give each row's probability of its true class."""
    return max(0.0, float(1 - np.log(posterior).sum() / np.log(prior).sum()))


def _count_equal_others(values: np.ndarray) -> np.ndarray:
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    return counts[inverse] - 1
