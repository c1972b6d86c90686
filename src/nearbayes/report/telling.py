"""Which columns say most about the label, alone and in pairs."""

from itertools import combinations

import numpy as np

from nearbayes.classifier.training import Training
from nearbayes.table.audit.screening import cells_by_column

_MOST_BINS = 16
_PAIRED = 8  # A pair is sought among so many of the most telling columns.
_PRIOR_ROWS = 2  # Each group's class shares are pulled towards the table's by so many rows.


def telling_columns(training: Training) -> dict[str, float]:
    """Each column's share of the uncertainty about the label that it removes, largest first."""
    gains = {
        name: _gain(groups, training.examples.labels)
        for name, groups in _groups(training, 3).items()
    }
    return dict(sorted(gains.items(), key=lambda item: -item[1]))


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
