"""What one column held in training, as the share of its cells in each of a few buckets.

Bucket 0 has the blanks. For numbers, bucket 1 lies below every training value, and the last above.
For categories, bucket 1 has the values that training never saw, and each level has its own.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist

import numpy as np

from nearbayes.core.codes import BLANK, UNSEEN

BLANKS, NEW = 0, 1
USUAL = 0.5 + 1e-9  # A value with more of a column than this is set apart from the others.
_MOST_BUCKETS, _ROWS_A_BUCKET = 32, 5
_BETWEEN = 2**0.5 - 1  # Where a cut lies between two values. New values would hit the middle.


@dataclass(frozen=True, eq=False)
class _Buckets:
    shares: np.ndarray

    @property
    def filled(self) -> float:
        return float(self.shares[1:].sum())

    @property
    def among_filled(self) -> np.ndarray:
        return self.shares[1:] / (self.filled or 1)


@dataclass(frozen=True, eq=False)
class NumberBuckets(_Buckets):
    cuts: np.ndarray  # rising, from just below the least value to just above the greatest
    centres: np.ndarray  # the mean of the values between each cut and the next
    std: float

    @classmethod
    def of(cls, values: np.ndarray, weights: np.ndarray) -> "NumberBuckets":
        filled = ~np.isnan(values)
        if not filled.any():
            return cls.of_range(0, 0, 0, 0, 0)
        distinct, places = np.unique(values[filled], return_inverse=True)
        mass = np.bincount(places, weights[filled]) / weights[filled].sum()
        starts = _starts(mass, len(places))
        inner = distinct[starts[1:] - 1] * (1 - _BETWEEN) + distinct[starts[1:]] * _BETWEEN
        low, high = _just_outside(distinct[0], distinct[-1])
        inside = np.add.reduceat(mass, starts)
        centres = np.add.reduceat(mass * distinct, starts) / inside
        shares = np.r_[weights[~filled].sum(), 0, inside * weights[filled].sum(), 0]
        return cls(shares, np.r_[low, inner, high], centres, _spread(distinct, mass))

    @classmethod
    def of_range(
        cls, filled: float, low: float, high: float, mean: float, spread: float
    ) -> "NumberBuckets":
        """One bucket holds every value."""
        cuts = np.array(_just_outside(low, high))
        return cls(
            np.array([1 - filled, 0, filled, 0], float), cuts, np.array([mean], float), spread
        )

    @property
    def mean(self) -> float:
        return float(self.among_filled[1:-1] @ self.centres)

    def places(self, values: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(values), BLANKS, self.cuts.searchsorted(values) + 1)

    def blended(self, values: np.ndarray, weights: np.ndarray, share: float) -> "NumberBuckets":
        """With more values, which are this share of the whole. Only the outer cuts move."""
        more = NumberBuckets.of(values, weights)
        if not self.filled:
            blanks = np.eye(1, len(more.shares))[0]
            return replace(more, shares=share * more.shares + (1 - share) * blanks)
        cuts, spread = self.cuts.copy(), self.std
        if more.filled:
            cuts[0], cuts[-1] = min(cuts[0], more.cuts[0]), max(cuts[-1], more.cuts[-1])
            parts = np.array([(1 - share) * self.filled, share * more.filled])
            parts /= parts.sum()
            between = _spread(np.array([self.mean, more.mean]), parts)
            spread = float(np.hypot.reduce([between, *np.sqrt(parts) * [spread, more.std]]))
        places, old = replace(self, cuts=cuts).places(values), (1 - share) * self.shares
        shares = old + np.bincount(places, share * weights, len(old))
        sums = np.bincount(places, share * weights * np.nan_to_num(values), len(old))
        centres = (old[2:-1] * self.centres + sums[2:-1]) / shares[2:-1]
        return NumberBuckets(shares, cuts, centres, spread)

    def scores(self, values: np.ndarray) -> np.ndarray:
        """Normal scores: 0 at the median, 2 near the 98th percentile, and on past the ends."""
        if not self.filled:
            return values * 0
        first, last = self.centres[[0, -1]]
        with np.errstate(over="ignore"):
            # A long tail is measured by its own length, or all of it would look extreme.
            below = np.maximum(first - values, 0) / max(self.std, (first - self.cuts[0]) / 3)
            above = np.maximum(values - last, 0) / max(self.std, (self.cuts[-1] - last) / 3)
        inside = np.interp(values, self.centres, self._centre_scores)
        return np.clip(inside + above - below, -1e100, 1e100)

    @cached_property
    def _centre_scores(self) -> np.ndarray:
        shares = self.among_filled[1:-1]
        middles = (np.cumsum(shares) - shares / 2).clip(1e-9, 1 - 1e-9)
        return np.array(list(map(NormalDist().inv_cdf, middles)))


@dataclass(frozen=True, eq=False)
class CategoryBuckets(_Buckets):
    unseen: float  # the share of new rows that will have a new value: Good and Turing's estimate

    @classmethod
    def of(
        cls, codes: np.ndarray, weights: np.ndarray, copies: np.ndarray, levels: int
    ) -> "CategoryBuckets":
        places = cls.places(codes)
        shares, rows = (np.bincount(places, each, levels + 2) for each in (weights, copies))
        # A model may have dropped its levels of one row, which are then new already.
        return cls(shares, float(shares[NEW] + shares[2:][rows[2:] == 1].sum()))

    @staticmethod
    def places(codes: np.ndarray) -> np.ndarray:
        return np.where(codes == BLANK, BLANKS, np.where(codes == UNSEEN, NEW, codes + 2))

    def blended(self, more: "CategoryBuckets", share: float) -> "CategoryBuckets":
        shares = (1 - share) * self.shares + share * more.shares
        return CategoryBuckets(shares, (1 - share) * self.unseen + share * more.unseen)

    def recoded(self, level_map: np.ndarray, levels: int) -> "CategoryBuckets":
        places = np.r_[BLANKS, NEW, level_map + 2]
        return replace(self, shares=np.bincount(places, self.shares, levels + 2))


Buckets = NumberBuckets | CategoryBuckets


def _starts(mass: np.ndarray, rows: int) -> np.ndarray:
    """Each bucket's first value, at quantiles. A value that would fill one gets it to itself."""
    usual = np.flatnonzero(mass > USUAL)
    rest = np.where(mass > USUAL, 0, mass)  # Or a column of mostly 0 would have few buckets left.
    pieces = min(_MOST_BUCKETS, rows // _ROWS_A_BUCKET + 1)
    ends = np.cumsum(rest).searchsorted((np.arange(1, pieces) / pieces - 1e-9) * rest.sum()) + 1
    large = np.append(usual, np.flatnonzero(rest > rest.sum() * (1 / pieces + 1e-9)))
    starts = np.unique(np.concatenate([[0], ends, large, large + 1]))
    return starts[starts < len(mass)]


def _just_outside(low: float, high: float) -> tuple[float, float]:
    """Far enough that a value at either end stays inside if it is rounded."""
    margin = max(high * 1e-3 - low * 1e-3 or abs(high) * 1e-6, abs(high) * 1e-15, 1e-300)
    largest = np.finfo(float).max
    return max(float(low) - float(margin), -largest), min(float(high) + float(margin), largest)


def _spread(values: np.ndarray, shares: np.ndarray) -> float:
    """The standard deviation, by way of a unit in which no square overflows."""
    unit = np.abs(values).max() or 1.0
    gaps = values / unit - values[0] / unit
    return float(np.sqrt(shares @ np.square(gaps - shares @ gaps)) * unit)
