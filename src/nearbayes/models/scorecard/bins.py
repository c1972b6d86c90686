"""Each column cut into bins, without a look at the labels. Tables are indexed by these."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nearbayes.core.codes import BLANK
from nearbayes.core.state import State, checked_array, require
from nearbayes.data.examples import Examples
from nearbayes.data.rows import Rows, Shape, is_constant
from nearbayes.models.formula import BLANK_BIN, FIRST_VALUE_BIN, UNKNOWN_BIN, BlankPatterns
from nearbayes.models.scorecard.levels import LevelBins
from nearbayes.models.scorecard.patterns import fit_patterns, restored_patterns, unexpected

FEWEST_ROWS = 2  # in a level or a range, since one of a single row would give that row away
FEWEST_BLANKS = 5  # With fewer in training to say what a blank means, one is unknown.
MOST_RANGES = 250
CURVE_POINTS = 25_000  # With very many classes, a curve gets fewer ranges.


@dataclass(frozen=True)
class Bins:
    cuts: tuple[np.ndarray, ...]  # for each number column; a range includes its upper edge
    levels: LevelBins
    blanks: np.ndarray  # for each column, the bin of a blank cell
    patterns: BlankPatterns | None = None  # None if those bins hold whatever else is blank

    @classmethod
    def fit(cls, examples: Examples, keys: np.ndarray) -> "Bins":
        rows = examples.rows
        counts = np.r_[np.isnan(rows.numbers).sum(axis=0), (rows.codes == BLANK).sum(axis=0)]
        blanks = np.where(counts >= FEWEST_BLANKS, BLANK_BIN, UNKNOWN_BIN).astype(np.int32)
        ranges = min(max(min(len(rows) // 8, CURVE_POINTS // examples.n_classes), 32), MOST_RANGES)
        cuts = tuple(_cuts(column, ranges) for column in rows.numbers.T)
        return cls(cuts, LevelBins.fit(examples, keys, FEWEST_ROWS), blanks)

    def with_patterns(self, rows: Rows) -> "Bins":
        """In which a blank counts only beside other blanks as these training rows had them."""
        learned = self.blanks == BLANK_BIN
        if not (learned & self.varying).any():
            return self
        patterns = fit_patterns(rows.blanks(), learned, self.varying)
        # The blank of a column that had too few makes its row's pattern new, and so stays unknown.
        blanks = np.where(self.varying, BLANK_BIN, self.blanks).astype(np.int32)
        return replace(self, blanks=blanks, patterns=patterns)

    @cached_property
    def sizes(self) -> np.ndarray:
        ranges = (FIRST_VALUE_BIN + len(cuts) + 1 for cuts in self.cuts)
        return np.array([*ranges, *self.levels.sizes], np.int64)

    @property
    def varying(self) -> np.ndarray:
        """By column: whether its filled cells differ."""
        return np.array([*(len(cuts) + 1 for cuts in self.cuts), *self.levels.levels]) > 1

    def of(self, rows: Rows, compiled: bool = False) -> np.ndarray:
        """(columns, rows)"""
        bins = self._of_cells(rows, compiled)
        if self.patterns and (blanks := bins == BLANK_BIN).any():
            bins[unexpected(self.patterns, blanks.T).T] = UNKNOWN_BIN
        return bins

    def _of_cells(self, rows: Rows, compiled: bool) -> np.ndarray:
        numbers, codes, split = rows.numbers, rows.codes.T, len(self.cuts)
        if (numbers.shape[1], rows.levels) != (split, self.levels.levels):  # Kernels do not check.
            raise ValueError("The rows were not encoded for this model.")
        bins = np.empty((len(self.blanks), len(rows)), np.int32)
        bins[split:] = self.levels.of(rows.codes).T
        np.copyto(bins[split:], self.blanks[split:, None], where=codes == BLANK)
        if compiled:
            from nearbayes.kernels.scorecard import find_bins

            find_bins(numbers, self._padded_cuts, self.blanks, FIRST_VALUE_BIN, bins)
            return bins
        for at, cuts in enumerate(self.cuts):
            bins[at] = cuts.searchsorted(numbers[:, at])
        bins[:split] = np.where(
            np.isnan(numbers.T), self.blanks[:split, None], bins[:split] + FIRST_VALUE_BIN
        )
        return bins

    def state(self) -> State:
        counts = np.array([len(cuts) for cuts in self.cuts], np.int64)
        return {
            **self.levels.state(),
            "cuts": np.concatenate([[], *self.cuts]),
            "n_cuts": counts,
            "blanks": self.blanks,
            "blank_patterns": self.patterns and self.patterns._asdict(),
        }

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
            and np.isin(blanks, (UNKNOWN_BIN, BLANK_BIN)).all(),
            "its bins are out of order",
        )
        saved = state["blank_patterns"]
        patterns = saved and restored_patterns(saved, len(blanks))
        return cls(cuts, LevelBins.restore(state, shape.levels), blanks, patterns)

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
    gaps = _without_single_rows(gaps, values, counts)
    low, high = values[gaps], values[gaps + 1]
    # Just past the middle, so that a query in the very middle falls the same way in any unit.
    half = high / 2 - low / 2
    middle = low + half + half * 1e-9
    return np.where(middle < high, middle, low)


def _without_single_rows(gaps: np.ndarray, values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Join each range of too few rows to its nearer neighbour. Gap `i` follows `values[i]`."""
    rows_below = np.cumsum(counts)
    halves = values / 2
    while len(gaps):
        sizes = np.diff(rows_below[gaps], prepend=0, append=rows_below[-1])
        if sizes.min() >= FEWEST_ROWS:
            break
        smallest = int(sizes.argmin())
        beside = gaps[max(smallest - 1, 0) : smallest + 1]
        widths = halves[beside + 1] - halves[beside]
        # Equal widths must tie in any unit.
        gaps = gaps[gaps != beside[-1 if widths[-1] < widths[0] * (1 - 1e-6) else 0]]
    return gaps
