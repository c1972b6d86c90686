"""Training rows as bins, with the columns, levels and classes in an order of their own.

Boosting turns the least difference into another model. So each of these takes its place from the
keys of its rows, and no arithmetic depends on where it stood or how it was spelled.
"""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass, replace

import numpy as np

from nearbayes.core.hashing import hash_integers
from nearbayes.data.examples import Examples, effective_sample_size
from nearbayes.models.formula import FIRST_VALUE_BIN, LookupTable
from nearbayes.models.scorecard.bins import Bins

FEW_LEVELS = 10


@dataclass(frozen=True)
class Binned:
    bins: np.ndarray  # (columns, rows)
    labels: np.ndarray
    weights: np.ndarray  # float32
    n_classes: int
    sizes: np.ndarray  # each column's number of bins
    heights: tuple[np.ndarray | None, ...]  # where each range of a number column lies, in 0..1

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, chosen: np.ndarray) -> "Binned":
        bins = self.bins.take(chosen, axis=1)
        return replace(self, bins=bins, labels=self.labels[chosen], weights=self.weights[chosen])

    def counts(self, column: int) -> np.ndarray:
        return np.bincount(self.bins[column], self.weights, self.sizes[column])

    def class_counts(self, column: int) -> np.ndarray:
        """(classes, bins)"""
        size = self.sizes[column]
        cells = self.labels * size + self.bins[column]
        return np.bincount(cells, self.weights, self.n_classes * size).reshape(-1, size)

    @property
    def prior(self) -> np.ndarray:
        """Half a row is added to each class, since a fold may lack one."""
        counts = np.bincount(self.labels, self.weights, self.n_classes) + 0.5
        return counts / counts.sum()


@dataclass(frozen=True)
class Arrangement:
    columns: np.ndarray  # the column that stands in each place
    bin_places: list[np.ndarray]  # for each column, the place of each of its bins
    class_places: np.ndarray
    copies: list[range]  # for each place, those whose columns have the same bins in every row

    @classmethod
    def of(cls, examples: Examples, keys: np.ndarray, bins: Bins) -> tuple["Arrangement", Binned]:
        cells = bins.of(examples.rows)
        places = [np.arange(size) for size in bins.sizes]
        for column in range(len(bins.cuts), len(cells)):
            places[column][FIRST_VALUE_BIN:] = FIRST_VALUE_BIN + _places(
                cells[column], keys, bins.sizes[column], FIRST_VALUE_BIN
            )
            cells[column] = places[column][cells[column]]
        heights = [*map(_heights, bins.cuts), *[None] * len(bins.levels.sizes)]
        marks = [
            (
                int(hash_integers(keys + own.astype(np.uint64)).sum()),
                [] if up is None else up.tolist(),
            )
            for own, up in zip(cells, heights, strict=True)
        ]
        order = np.array(sorted(range(len(cells)), key=marks.__getitem__))
        classes = _places(examples.labels, keys, examples.n_classes)
        binned = Binned(
            cells[order],
            classes[examples.labels].astype(np.int32),
            _as_rows(examples.weights, len(examples)),
            examples.n_classes,
            bins.sizes[order],
            tuple(heights[column] for column in order),
        )
        ordered = [marks[column] for column in order]
        # Constant columns are alike too, but have no effect to share.
        copies = [
            range(bisect_left(ordered, mark), bisect_right(ordered, mark))
            if np.ptp(binned.bins[place])
            else range(place, place + 1)
            for place, mark in enumerate(ordered)
        ]
        return cls(order, places, classes, copies), binned

    def undone(self, table: LookupTable) -> LookupTable:
        """In the columns, bins and classes of the examples."""
        given = self.columns[list(table.columns)]
        axes = np.argsort(given)
        columns = tuple(given[axes].tolist())
        groups = tuple(table.groups[axis][self.bin_places[given[axis]]] for axis in axes)
        values = table.values.transpose(*axes, -1).take(self.class_places, axis=-1)
        if len(columns) == 1:
            return LookupTable.curve(columns[0], values[groups])
        return LookupTable(columns, groups, values)


def credibility(counts: np.ndarray) -> float:
    """Of the differences between the levels in (classes, levels), the share that is not chance.

    A few levels cannot overfit much, and may matter only jointly, so they count in full.
    """
    counts = counts[counts.any(axis=1)][:, counts.any(axis=0)]
    if counts.shape[1] <= FEW_LEVELS:
        return 1
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0) / counts.sum())
    chi_squared = (np.square(counts - expected) / expected).sum()
    by_chance = (len(counts) - 1) * (counts.shape[1] - 1)
    return max(1 - by_chance / (chi_squared or 1), FEW_LEVELS / counts.shape[1])


def _places(codes: np.ndarray, keys: np.ndarray, size: int, first: int = 0) -> np.ndarray:
    sums = np.zeros(size, np.uint64)
    np.add.at(sums, codes, keys)
    return sums[first:].argsort(kind="stable").argsort()


def _heights(cuts: np.ndarray) -> np.ndarray:
    """Rounded, so that they are the same in any unit."""
    if len(cuts) < 2:
        return np.arange(len(cuts) + 1.0)
    edges = (cuts / 2 - cuts[0] / 2) / (cuts[-1] / 2 - cuts[0] / 2)
    edges = np.r_[-edges[1], edges, 2 - edges[-2]]
    middles = (edges[1:] + edges[:-1]) / 2
    # The odd offset keeps evenly spaced cuts from landing right between two steps.
    return ((middles - middles[0]) / np.ptp(middles) * 2**16 + 0.318).round() / 2**16


def _as_rows(weights: np.ndarray | None, n_rows: int) -> np.ndarray:
    """Scaled to add up to the effective number of rows, so that only their ratios matter."""
    if weights is None:
        return np.ones(n_rows, np.float32)
    return (weights / weights.sum() * effective_sample_size(weights, n_rows)).astype(np.float32)
