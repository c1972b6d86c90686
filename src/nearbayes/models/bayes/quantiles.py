"""Exact quantiles of a column that is seen in parts, in bounded memory.

No summary of bounded size gives them in one reading, and the approximate ones depend on the order
of the rows or on their unit. So each reading makes a histogram, and the next looks only inside the
buckets that hold a wanted rank, until every such bucket is a single value.
"""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Histogram:
    """Rising buckets, each of the values whose bits agree but for the last `dropped`.

    It drops as few as leave `room` buckets, so neither order nor partition can change it.
    """

    low: np.ndarray
    high: np.ndarray
    weight: np.ndarray
    dropped: int
    room: int

    @classmethod
    def of(cls, values: np.ndarray, weights: np.ndarray | None, room: int) -> "Histogram":
        values = values + 0.0  # -0.0 is 0.0, but has other bits
        if weights is None:
            values, weights = np.sort(values), np.ones(len(values))
        else:
            order = np.argsort(values)
            values, weights = values[order], weights[order]
        return cls(values, values, weights, 0, room)._coarsened()

    def merged(self, other: "Histogram") -> "Histogram":
        low = np.concatenate([self.low, other.low])
        order = np.argsort(low, kind="stable")
        high = np.concatenate([self.high, other.high])[order]
        weight = np.concatenate([self.weight, other.weight])[order]
        dropped = max(self.dropped, other.dropped)
        return Histogram(low[order], high, weight, dropped, self.room)._coarsened()

    def _coarsened(self) -> "Histogram":
        if not len(self.low):
            return self
        bits = self.low.view(np.uint64)
        changes = bits[1:] ^ bits[:-1]
        dropped = self.dropped
        if len(changes) >= self.room:
            first_to_go = np.partition(changes, -self.room)[-self.room]
            dropped = max(dropped, int(first_to_go).bit_length())
        starts = np.flatnonzero(np.append(True, changes >= 1 << dropped))
        if len(starts) == len(bits):
            return Histogram(self.low, self.high, self.weight, dropped, self.room)
        high = np.maximum.reduceat(self.high, starts)
        weight = np.add.reduceat(self.weight, starts)
        return Histogram(self.low[starts], high, weight, dropped, self.room)


@dataclass(frozen=True)
class Quantiles:
    """For each wanted quantile, the bucket that is known to hold it."""

    least: float
    most: float
    low: np.ndarray
    high: np.ndarray
    weight: np.ndarray
    rank: np.ndarray  # how much of the bucket's weight lies below the quantile
    before: np.ndarray  # the nearest value below the bucket, or minus infinity
    after: np.ndarray

    @classmethod
    def within(cls, whole: Histogram, pieces: int) -> "Quantiles":
        """The least values that have 1/pieces, 2/pieces, ... of the weight at or below them."""
        if not len(whole.low):
            return cls(np.inf, -np.inf, *np.empty((6, 0)))
        # A hair low, so that a rank exactly between two values falls the same way however the
        # sum of the weights was rounded.
        rank = np.arange(1, pieces) / pieces * whole.weight.sum() * (1 - 1e-10)
        far = np.full(len(rank), np.inf)
        return cls(whole.low[0], whole.high[-1], -far, far, far, rank, -far, far).narrowed(whole)

    @property
    def found(self) -> bool:
        return bool((self.low == self.high).all())

    def wants(self, values: np.ndarray) -> np.ndarray:
        """Which values the next histogram must count."""
        nearest = self.high[:-1].searchsorted(values)
        return (self.low[nearest] <= values) & (values <= self.high[nearest])

    def narrowed(self, inside: Histogram) -> "Quantiles":
        first = inside.low.searchsorted(self.low)
        last = inside.high.searchsorted(self.high, side="right") - 1
        below = np.append(0, np.cumsum(inside.weight))
        rank = below[first] + self.rank
        at = np.clip(below.searchsorted(rank) - 1, first, last)
        return Quantiles(
            self.least,
            self.most,
            inside.low[at],
            inside.high[at],
            inside.weight[at],
            rank - below[at],
            np.where(at > first, inside.high[at - 1], self.before),
            np.where(at < last, inside.low[np.minimum(at + 1, last)], self.after),
        )
