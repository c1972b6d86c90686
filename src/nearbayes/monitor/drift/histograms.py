"""The histogram of one column: the share of its cells in each of a few bins.

Bin 0 holds the blanks. Bin 1 holds what training never had: numbers below its range, or unseen
levels. Then come the bins of the values. A number column ends with a bin for those above its range.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist
from typing import Annotated

import numpy as np

from nearbayes.core.codes import BLANK, UNSEEN
from nearbayes.core.fields import Array, Between, Known
from nearbayes.core.state import require
from nearbayes.data.bins import NumberBins, equal_weight_bins

BLANK_BIN = 0
UNSEEN_BIN = 1
BELOW_RANGE_BIN = 1
FIRST_VALUE_BIN = 2
_MAX_BINS = 32
_MIN_ROWS_PER_BIN = 5
_MARGIN = 1e-3  # of the range, between it and each outer edge


@dataclass(frozen=True, eq=False)
class _Histogram:
    shares: Annotated[np.ndarray, Array(float, "n_histogram_bins", low=0)]

    @property
    def filled_share(self) -> float:
        return float(self.shares[1:].sum())

    @property
    def shares_of_filled(self) -> np.ndarray:
        """Without the bin of blanks, and so with every other bin one position earlier."""
        return self.shares[1:] / (self.filled_share or 1)


@dataclass(frozen=True, eq=False)
class NumberHistogram(_Histogram):
    """Its bins lie between quantiles of the training values."""

    # Increasing, from just below the lowest value to just above the highest.
    edges: Annotated[np.ndarray, Array(float, lambda known: known.n_histogram_bins - 2)]
    # The mean of the values between each edge and the next.
    bin_means: Annotated[np.ndarray, Array(float, lambda known: known.n_histogram_bins - 3)]
    std: Annotated[float, Between(0, np.finfo(float).max)]
    is_whole: bool = False  # whether every value is a whole number

    @classmethod
    def of(cls, values: np.ndarray, weights: np.ndarray) -> "NumberHistogram":
        """The weights sum to 1."""
        filled = ~np.isnan(values)
        if not filled.any():
            edges = np.array(_outer_edges(0, 0))
            return cls(np.array([1.0, 0, 0, 0]), edges, np.zeros(1), 0)
        filled_share = weights[filled].sum()
        distinct, inverse = np.unique(values[filled], return_inverse=True)
        fractions = np.bincount(inverse, weights[filled]) / filled_share
        n_bins = min(_MAX_BINS, len(inverse) // _MIN_ROWS_PER_BIN + 1)
        bins, starts = equal_weight_bins(distinct, fractions, n_bins)
        low, high = _outer_edges(distinct[0], distinct[-1])
        bin_fractions = np.add.reduceat(fractions, starts)
        return cls(
            shares=np.r_[weights[~filled].sum(), 0, bin_fractions * filled_share, 0],
            edges=np.r_[low, bins.edges, high],
            bin_means=np.add.reduceat(fractions * distinct, starts) / bin_fractions,
            std=_weighted_std(distinct, fractions),
            is_whole=bool((distinct == np.trunc(distinct)).all()),
        )

    @property
    def value_shares(self) -> np.ndarray:
        """Of the bins within the training range."""
        return self.shares[FIRST_VALUE_BIN:-1]

    @property
    def mean(self) -> float:
        return float(self.shares_of_filled[1:-1] @ self.bin_means)

    @property
    def value_range(self) -> tuple[float, float]:
        """The lowest and highest value, to within rounding: `_outer_edges` undone."""
        if not self.std:
            return self.mean, self.mean
        first, last = self.edges[[0, -1]].tolist()
        margin = (last * _MARGIN - first * _MARGIN) / (1 + 2 * _MARGIN)
        return first + margin, last - margin

    def bins_of(self, values: np.ndarray) -> np.ndarray:
        return NumberBins(self.edges).codes(values) - BLANK

    def count(self, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The weight of the values in each of its bins."""
        return np.bincount(self.bins_of(values), weights, len(self.shares))

    def updated(self, values: np.ndarray, weights: np.ndarray, share: float) -> "NumberHistogram":
        """With more values, which are this share of the whole. Only the outer edges move."""
        added = NumberHistogram.of(values, weights)
        if not self.filled_share:
            shares = share * added.shares
            shares[BLANK_BIN] += 1 - share
            return replace(added, shares=shares)
        edges = self.edges.copy()
        std = self.std
        if added.filled_share:
            edges[0] = min(edges[0], added.edges[0])
            edges[-1] = max(edges[-1], added.edges[-1])
            parts = np.array([(1 - share) * self.filled_share, share * added.filled_share])
            parts /= parts.sum()
            # The law of total variance, by way of `hypot` so that no square overflows.
            between = _weighted_std(np.array([self.mean, added.mean]), parts)
            within = np.sqrt(parts) * [self.std, added.std]
            std = float(np.hypot.reduce([between, *within]))
        bins = replace(self, edges=edges).bins_of(values)
        old_shares = (1 - share) * self.shares
        shares = old_shares + np.bincount(bins, share * weights, len(old_shares))
        added_sums = np.bincount(bins, share * weights * np.nan_to_num(values), len(old_shares))
        inside = slice(FIRST_VALUE_BIN, -1)
        bin_means = (old_shares[inside] * self.bin_means + added_sums[inside]) / shares[inside]
        is_whole = self.is_whole and (added.is_whole or not added.filled_share)
        return NumberHistogram(shares, edges, bin_means, std, is_whole)

    def normal_scores(self, values: np.ndarray) -> np.ndarray:
        """The quantile transform to a standard normal, extended linearly beyond the end bins."""
        if not self.filled_share:
            return values * 0
        first, last = self.bin_means[[0, -1]]
        with np.errstate(over="ignore"):
            # A long tail is measured by its length, or all of it would look extreme.
            below = np.maximum(first - values, 0) / max(self.std, (first - self.edges[0]) / 3)
            above = np.maximum(values - last, 0) / max(self.std, (self.edges[-1] - last) / 3)
        inside = np.interp(values, self.bin_means, self._bin_scores)
        return np.clip(inside + above - below, -1e100, 1e100)

    def validate(self, known: Known) -> None:
        require(len(self.bin_means), "a histogram has no bins")

    @cached_property
    def _bin_scores(self) -> np.ndarray:
        shares = self.shares_of_filled[1:-1]
        mid_quantiles = (np.cumsum(shares) - shares / 2).clip(1e-9, 1 - 1e-9)
        return np.array(list(map(NormalDist().inv_cdf, mid_quantiles)))


@dataclass(frozen=True, eq=False)
class CategoryHistogram(_Histogram):
    """Each level has a bin."""

    # The share of new rows that will have an unseen level: the Good-Turing estimate.
    unseen_share: Annotated[float, Between(0, np.finfo(float).max)]

    @classmethod
    def of(
        cls, codes: np.ndarray, weights: np.ndarray, copies: np.ndarray, n_levels: int
    ) -> "CategoryHistogram":
        """Each code stands for so many `copies` of a row, and has their share of the weight."""
        bins = cls.bins_of(codes)
        shares = np.bincount(bins, weights, FIRST_VALUE_BIN + n_levels)
        n_rows = np.bincount(bins, copies, FIRST_VALUE_BIN + n_levels)
        seen_once = shares[FIRST_VALUE_BIN:][n_rows[FIRST_VALUE_BIN:] == 1].sum()
        # A model may have dropped its levels of one row, which are then unseen already.
        return cls(shares, float(shares[UNSEEN_BIN] + seen_once))

    @staticmethod
    def bins_of(codes: np.ndarray) -> np.ndarray:
        level_bins = np.where(codes == UNSEEN, UNSEEN_BIN, codes + FIRST_VALUE_BIN)
        return np.where(codes == BLANK, BLANK_BIN, level_bins)

    def averaged(self, other: "CategoryHistogram", share: float) -> "CategoryHistogram":
        """`other` is of this share of the rows."""
        return CategoryHistogram(
            (1 - share) * self.shares + share * other.shares,
            (1 - share) * self.unseen_share + share * other.unseen_share,
        )

    def with_levels(self, level_map: np.ndarray, n_levels: int) -> "CategoryHistogram":
        """`level_map` gives the new code of each old level."""
        new_bins = np.r_[BLANK_BIN, UNSEEN_BIN, level_map + FIRST_VALUE_BIN]
        return replace(self, shares=np.bincount(new_bins, self.shares, FIRST_VALUE_BIN + n_levels))

    def validate(self, known: Known) -> None:
        n_bins = FIRST_VALUE_BIN + known.levels[known.position]
        require(len(self.shares) == n_bins, "a histogram does not fit its column")


Histogram = NumberHistogram | CategoryHistogram


def _outer_edges(low: float, high: float) -> tuple[float, float]:
    """Just far enough out that a value at either end stays inside if it is rounded."""
    margin = max(high * _MARGIN - low * _MARGIN or abs(high) * 1e-6, abs(high) * 1e-15, 1e-300)
    largest = np.finfo(float).max
    return max(float(low) - float(margin), -largest), min(float(high) + float(margin), largest)


def _weighted_std(values: np.ndarray, shares: np.ndarray) -> float:
    """Computed in a unit in which no square overflows."""
    unit = np.abs(values).max() or 1.0
    shifted = values / unit - values[0] / unit
    return float(np.sqrt(shares @ np.square(shifted - shares @ shifted)) * unit)
