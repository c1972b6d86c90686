"""Which columns say most about the label, alone and in pairs."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from nearbayes.data.audit.screening import cells_by_column
from nearbayes.data.examples import Examples
from nearbayes.data.summary.table import TableSummary
from nearbayes.evaluation.report.views import MOST_CLASSES, commonest
from nearbayes.models.scorecard.settings import ScorecardSettings
from nearbayes.monitor.bounds import TrainingBounds
from nearbayes.pipeline.training import Training

_MOST_BINS = 16
_PAIRED = 8  # A pair is sought among so many of the most telling columns.
_PRIOR_ROWS = 2  # Each group's class shares are pulled towards the table's by so many rows.


def telling_columns(training: Training) -> dict[str, float]:
    """Each column's share of the uncertainty about the label that it removes, largest first."""
    gains = {
        name: _gain(groups, training.examples.labels)
        for name, groups in _groups(training, 3).items()
    }
    for at, column in enumerate(training.schema.bag_columns):
        gains[column.name] = _text_gain(training.examples, at)
    return dict(sorted(gains.items(), key=lambda item: -item[1]))


def telling_words(training: Training) -> dict[str, dict[str, list[str]]]:
    """By text column, and by class for the commonest."""
    examples, bags = training.examples, training.schema.bag_columns
    shown = commonest(examples.class_counts, MOST_CLASSES)
    vocabularies = TrainingBounds(TableSummary.of(examples, 1)).vocabularies if bags else ()
    return {
        column.name: {str(training.classes[code]): own.telling[code] for code in shown}
        for column, own in zip(bags, vocabularies, strict=True)
    }


def _text_gain(examples: Examples, at: int) -> float:
    """By a scorecard of this column alone, on the rows that it held out."""
    rows = examples.rows.only(
        [False] * examples.rows.n_dense + [i == at for i in range(len(examples.rows.bags))]
    )
    alone = replace(examples, rows=rows)
    if not (answers := ScorecardSettings().fit(alone, 1).rehearsal(alone, 1)):
        return 0.0
    informed = answers.probabilities[np.arange(len(answers.labels)), answers.labels]
    prior = examples.class_counts[answers.labels] / examples.class_counts.sum()
    return max(0.0, float(1 - np.log(informed.clip(1e-9)).sum() / np.log(prior).sum()))


def telling_pair(training: Training, ranked: list[str]) -> list[str]:
    """The two columns that say most together. Numbers make the better picture, so come first."""
    numbers = {column.name for column in training.schema.number_columns}
    best = ranked[:_PAIRED]
    if len(best_numbers := [name for name in best if name in numbers]) >= 2:
        best = best_numbers
    groups = _groups(training, 4)

    def gain(pair: tuple[str, str]) -> float:
        first, second = (groups[name] for name in pair)
        return _gain(first * (second.max() + 1) + second, training.examples.labels)

    return list(max(combinations(best, 2), key=gain, default=best))


def _groups(training: Training, root: int) -> dict[str, np.ndarray]:
    """Each row's level or quantile bin, by column. Blanks are a group of their own."""
    bins = min(_MOST_BINS, round(len(training.examples.rows) ** (1 / root)) + 1)
    groups = {}
    for column, cells in cells_by_column(training.schema, training.examples.rows):
        if column.kind == "category":
            groups[column.name] = cells.astype(np.int64) + 1
        else:
            ordered = np.sort(cells)
            edges = ordered[len(cells) * np.arange(1, bins) // bins]
            # Counting from both sides gives a value that fills a bin, such as 0, a group to itself.
            place = np.searchsorted(edges, cells) + np.searchsorted(edges, cells, "right")
            groups[column.name] = np.where(np.isnan(cells), 0, place + 1)
    return groups


def _gain(groups: np.ndarray, labels: np.ndarray) -> float:
    """The fall in log loss from knowing a row's group. Each row is left out of its own counts."""

    def others_alike(keys: np.ndarray) -> np.ndarray:
        _, which, counts = np.unique(keys, return_inverse=True, return_counts=True)
        return counts[which] - 1

    prior = np.bincount(labels)[labels] / len(labels)
    agreeing = others_alike(groups * (labels.max() + 1) + labels)
    informed = (agreeing + _PRIOR_ROWS * prior) / (others_alike(groups) + _PRIOR_ROWS)
    return max(0.0, float(1 - np.log(informed).sum() / np.log(prior).sum()))
