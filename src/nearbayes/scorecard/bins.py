"""Each column cut into bins, without a look at the labels. Tables are indexed by these."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nearbayes.model.formula import BLANK_BIN, FIRST, UNKNOWN
from nearbayes.state import State, checked_array, require
from nearbayes.table.rows import BLANK, Rows, Shape, is_constant

FEWEST_BLANKS = 5  # With fewer in training to say what a blank means, one is unknown.
MOST_RANGES = 250
CURVE_POINTS = 25_000  # With very many classes, a curve gets fewer ranges.


@dataclass(frozen=True)
class Bins:
    cuts: tuple[np.ndarray, ...]  # for each number column; a range includes its upper edge
    levels: tuple[int, ...]
    blanks: np.ndarray  # for each column, the bin of a blank cell

    @classmethod
    def fit(cls, rows: Rows, n_classes: int) -> "Bins":
        counts = np.r_[np.isnan(rows.numbers).sum(axis=0), (rows.codes == BLANK).sum(axis=0)]
        blanks = np.where(counts >= FEWEST_BLANKS, BLANK_BIN, UNKNOWN).astype(np.int32)
        ranges = min(max(min(len(rows) // 8, CURVE_POINTS // n_classes), 32), MOST_RANGES)
        return cls(tuple(_cuts(column, ranges) for column in rows.numbers.T), rows.levels, blanks)

    @cached_property
    def sizes(self) -> np.ndarray:
        return FIRST + np.array([*(len(cuts) + 1 for cuts in self.cuts), *self.levels], np.int64)

    def of(self, rows: Rows, compiled: bool = False) -> np.ndarray:
        """(columns, rows)"""
        numbers, codes, split = rows.numbers, rows.codes.T, len(self.cuts)
        if (numbers.shape[1], rows.levels) != (split, self.levels):  # Kernels check no bounds.
            raise ValueError("The rows were not encoded for this model.")
        bins = np.empty((len(self.blanks), len(rows)), np.int32)
        np.add(codes, FIRST, out=bins[split:])
        np.copyto(bins[split:], self.blanks[split:, None], where=codes == BLANK)
        if compiled:
            from nearbayes.kernels.scorecard import find_bins

            find_bins(numbers, self._padded_cuts, self.blanks, FIRST, bins)
            return bins
        for at, cuts in enumerate(self.cuts):
            bins[at] = cuts.searchsorted(numbers[:, at])
        bins[:split] = np.where(
            np.isnan(numbers.T), self.blanks[:split, None], bins[:split] + FIRST
        )
        return bins

    def state(self) -> State:
        counts = np.array([len(cuts) for cuts in self.cuts], np.int64)
        return {"cuts": np.concatenate([[], *self.cuts]), "n_cuts": counts, "blanks": self.blanks}

    @classmethod
    def restore(cls, state: State, shape: Shape) -> "Bins":
        counts = checked_array(state, "n_cuts", np.int64, shape.n_numbers)
        joined = checked_array(state, "cuts", np.float64, counts.sum())
        blanks = checked_array(state, "blanks", np.int32, shape.n_numbers + len(shape.levels))
        cuts = tuple(np.split(joined, np.cumsum(counts))[:-1])
        require(
            ((counts >= 0) & (counts < MOST_RANGES)).all()
            and np.isfinite(joined).all()
            and all((own[1:] > own[:-1]).all() for own in cuts)
            and np.isin(blanks, (UNKNOWN, BLANK_BIN)).all(),
            "its bins are out of order",
        )
        return cls(cuts, shape.levels, blanks)

    @cached_property
    def _padded_cuts(self) -> np.ndarray:
        padded = np.full((len(self.cuts), 256), np.inf)
        for line, cuts in zip(padded, self.cuts, strict=True):
            line[: len(cuts)] = cuts
        return padded


def _cuts(column: np.ndarray, ranges: int) -> np.ndarray:
    """At quantiles that crowd towards both ends, where a trend has furthest to go."""
    values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    if not len(values) or is_constant(values[0], values[-1]):
        return np.empty(0)
    gaps = np.arange(len(values) - 1)
    if len(values) > ranges:
        # A value that fills most of the column must not use up most of the cuts.
        below = np.cumsum(counts.clip(max=2 * counts.sum() // ranges))
        even = np.arange(1, ranges) / ranges
        shares = (even + np.square(np.sin(even * np.pi / 2))) / 2
        gaps = np.unique(below[:-2].searchsorted(shares * below[-1]))
    low, high = values[gaps], values[gaps + 1]
    # Just past the middle, so that a query in the very middle falls the same way in any unit.
    half = high / 2 - low / 2
    middle = low + half + half * 1e-9
    return np.where(middle < high, middle, low)
