"""Bins of a number column: one type, and the policies that choose its edges.

No policy looks at the target, and each gives the same bins in any unit.
"""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from nearbayes.core.codes import BLANK
from nearbayes.core.fields import Array
from nearbayes.data.rows import is_constant

# A value with more of a column's weight than this is its dominant value.
DOMINANT_FRACTION = 0.5 + 1e-9
# Where an edge lies in the gap between two values. New values would often hit the very middle.
_IRRATIONAL_OFFSET = 2**0.5 - 1


@dataclass(frozen=True, eq=False)
class NumberBins:
    """Bin i is (edges[i - 1], edges[i]]: it has its upper edge. The outer two are unbounded."""

    edges: Annotated[np.ndarray, Array(np.float64, None, increasing=True)]

    @property
    def n_bins(self) -> int:
        return len(self.edges) + 1

    def codes(self, values: np.ndarray) -> np.ndarray:
        """The bin of each value, from 0, or BLANK for NaN."""
        codes = self.edges.searchsorted(values)
        codes[np.isnan(values)] = BLANK
        return codes


def midpoint_bins(below: np.ndarray, above: np.ndarray) -> NumberBins:
    """With an edge in the middle of each gap between a value `below` and the next one `above`."""
    half_gaps = above / 2 - below / 2
    # Just past the middle, so that a value in the very middle falls the same way in any unit.
    middles = below + half_gaps + half_gaps * 1e-9
    return NumberBins(np.unique(np.where(middles < above, middles, below)))


def tail_dense_bins(column: np.ndarray, max_bins: int, min_rows: int) -> NumberBins:
    """At quantiles that crowd towards both ends, where a trend has furthest to go.

    Each bin holds at least `min_rows` rows, unless there is only one bin.
    """
    values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    if not len(values) or is_constant(values[0], values[-1]):
        return NumberBins(np.empty(0))
    gaps = np.arange(len(values) - 1)  # Gap i lies between values i and i + 1.
    if len(values) > max_bins:
        # A value that fills most of the column must not use up most of the edges.
        cumulative = np.cumsum(counts.clip(max=2 * counts.sum() // max_bins))
        uniform = np.arange(1, max_bins) / max_bins
        quantiles = (uniform + np.square(np.sin(uniform * np.pi / 2))) / 2
        gaps = np.unique(cumulative[:-2].searchsorted(quantiles * cumulative[-1]))
    gaps = _merge_small_bins(gaps, values, counts, min_rows)
    return midpoint_bins(values[gaps], values[gaps + 1])


def quantile_values(values: np.ndarray, n_bins: int) -> np.ndarray:
    """The n_bins - 1 order statistics that cut the values into equal parts. Some may be equal."""
    return np.sort(values)[len(values) * np.arange(1, n_bins) // n_bins]


def equal_weight_bins(
    values: np.ndarray, fractions: np.ndarray, n_bins: int
) -> tuple[NumberBins, np.ndarray]:
    """About `n_bins` bins of equal weight, and the position of the first value in each.

    `values` are distinct and rising, and their `fractions` of the weight add up to 1. A value that
    would fill a bin gets one to itself.
    """
    is_dominant = fractions > DOMINANT_FRACTION
    # Without the dominant value, or a column of mostly 0 would have few bins left for the rest.
    rest = np.where(is_dominant, 0, fractions)
    quantiles = (np.arange(1, n_bins) / n_bins - 1e-9) * rest.sum()
    after_quantiles = np.cumsum(rest).searchsorted(quantiles) + 1
    heavy = np.flatnonzero(is_dominant | (rest > rest.sum() * (1 / n_bins + 1e-9)))
    starts = np.unique(np.concatenate([[0], after_quantiles, heavy, heavy + 1]))
    starts = starts[starts < len(values)]

    below = values[starts[1:] - 1]
    above = values[starts[1:]]
    edges = below * (1 - _IRRATIONAL_OFFSET) + above * _IRRATIONAL_OFFSET
    # Between neighbouring floats, rounding could carry an edge out of its gap.
    return NumberBins(edges.clip(below, np.nextafter(above, -np.inf))), starts


def _merge_small_bins(
    gaps: np.ndarray, values: np.ndarray, counts: np.ndarray, min_rows: int
) -> np.ndarray:
    """The gaps that are left when each bin of too few rows has joined its nearer neighbour."""
    cumulative = np.cumsum(counts)
    halves = values / 2  # so that no difference overflows
    while len(gaps):
        sizes = np.diff(cumulative[gaps], prepend=0, append=cumulative[-1])
        if sizes.min() >= min_rows:
            break
        smallest = int(sizes.argmin())
        adjacent = gaps[max(smallest - 1, 0) : smallest + 1]
        widths = halves[adjacent + 1] - halves[adjacent]
        upper_is_nearer = widths[-1] < widths[0] * (1 - 1e-6)  # Equal widths tie in any unit.
        gaps = gaps[gaps != adjacent[-1 if upper_is_nearer else 0]]
    return gaps


def period_end(days: np.ndarray, unit: str, offset: int = 0) -> np.ndarray:
    """The last day of the year, month or day ("Y", "M", "D") `offset` periods after each day.

    Days are counted from 1970.
    """
    periods = days.astype(np.int64).astype("datetime64[D]").astype(f"datetime64[{unit}]")
    following = periods + np.array(offset + 1, f"timedelta64[{unit}]")
    return following.astype("datetime64[D]").astype(np.int64) - 1.0
