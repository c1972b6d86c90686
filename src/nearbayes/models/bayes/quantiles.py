"""Exact weighted quantiles in bounded memory, which fix bin edges and knots before any counting.

No summary of bounded size gives exact quantiles in one pass, and approximate sketches depend on the
order of the rows or on their unit. So this is a radix selection: each pass makes a histogram, and
the next looks only inside the buckets that hold a wanted rank, until each is a single value.

    search = QuantileSearch.start(settings, n_numbers)
    while not search.finished:
        by_part = (search.histograms(part.numbers) for part in parts)
        search = search.narrowed(reduce(merge_histograms, by_part))

`search.cut_points` is then what `fit` finds with all rows in memory, however they were divided.
"""

from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from nearbayes.core.messages import say
from nearbayes.core.threads import map_chunks
from nearbayes.data.bins import midpoint_bins
from nearbayes.data.rows import is_constant
from nearbayes.models.bayes import kde
from nearbayes.models.bayes.settings import MAX_BINS, BayesSettings

_MAX_BUCKETS = 1 << 21  # in all the columns together, at 24 bytes each
_CHUNK_CELLS = 1 << 18

# For each number column, its bin edges or knots. A Gaussian or constant column has none.
CutPoints = tuple[np.ndarray, ...]


@dataclass(frozen=True)
class RadixHistogram:
    """Rising buckets, each of the values whose bits agree but for the last `dropped_bits`.

    It drops as few bits as leave `max_buckets`, so neither order nor partition can change it.
    """

    low: np.ndarray
    high: np.ndarray
    weight: np.ndarray
    dropped_bits: int
    max_buckets: int

    @classmethod
    def of(
        cls, values: np.ndarray, weights: np.ndarray | None, max_buckets: int
    ) -> "RadixHistogram":
        values = values + 0.0  # -0.0 is 0.0, but has other bits
        if weights is None:
            values.sort()
            weights = np.ones(len(values))
        else:
            order = np.argsort(values)
            values = values[order]
            weights = weights[order]
        return cls(values, values, weights, 0, max_buckets)._coarsened()

    def merged(self, other: "RadixHistogram") -> "RadixHistogram":
        low = np.concatenate([self.low, other.low])
        order = np.argsort(low, kind="stable")
        high = np.concatenate([self.high, other.high])[order]
        weight = np.concatenate([self.weight, other.weight])[order]
        dropped_bits = max(self.dropped_bits, other.dropped_bits)
        return RadixHistogram(low[order], high, weight, dropped_bits, self.max_buckets)._coarsened()

    def _coarsened(self) -> "RadixHistogram":
        if not len(self.low):
            return self
        bits = self.low.view(np.uint64)
        changes = bits[1:] ^ bits[:-1]
        dropped_bits = self.dropped_bits
        if len(changes) >= self.max_buckets:
            largest_to_ignore = np.partition(changes, -self.max_buckets)[-self.max_buckets]
            dropped_bits = max(dropped_bits, int(largest_to_ignore).bit_length())
        starts = np.flatnonzero(np.append(True, changes >= 1 << dropped_bits))
        if len(starts) == len(bits):
            return replace(self, dropped_bits=dropped_bits)
        high = np.maximum.reduceat(self.high, starts)
        weight = np.add.reduceat(self.weight, starts)
        return RadixHistogram(self.low[starts], high, weight, dropped_bits, self.max_buckets)


Histograms = dict[int, RadixHistogram]  # by number column


def merge_histograms(first: Histograms, second: Histograms) -> Histograms:
    return {column: histogram.merged(second[column]) for column, histogram in first.items()}


@dataclass(frozen=True)
class QuantileBrackets:
    """For each wanted quantile of one column, the bucket that is known to hold it."""

    minimum: float
    maximum: float
    low: np.ndarray
    high: np.ndarray
    weight: np.ndarray
    rank: np.ndarray  # how much of the bucket's weight lies below the quantile
    before: np.ndarray  # the nearest value below the bucket, or minus infinity
    after: np.ndarray  # the nearest above it, or infinity

    @classmethod
    def of(cls, whole: RadixHistogram, n_intervals: int) -> "QuantileBrackets":
        """Of the smallest values with 1/n, 2/n, ... of the column's weight at or below them."""
        if not len(whole.low):
            return cls(np.inf, -np.inf, *np.empty((6, 0)))
        # Slightly low, so that a rank exactly between two values falls the same way however the
        # sum of the weights was rounded.
        rank = np.arange(1, n_intervals) / n_intervals * whole.weight.sum() * (1 - 1e-10)
        infinite = np.full(len(rank), np.inf)
        unbounded = cls(
            minimum=whole.low[0],
            maximum=whole.high[-1],
            low=-infinite,
            high=infinite,
            weight=infinite,
            rank=rank,
            before=-infinite,
            after=infinite,
        )
        return unbounded.narrowed(whole)

    @property
    def is_exact(self) -> bool:
        return bool((self.low == self.high).all())

    def contains(self, values: np.ndarray) -> np.ndarray:
        """Which values the next histogram must count."""
        nearest = self.high[:-1].searchsorted(values)
        return (self.low[nearest] <= values) & (values <= self.high[nearest])

    def narrowed(self, inside: RadixHistogram) -> "QuantileBrackets":
        first = inside.low.searchsorted(self.low)
        last = inside.high.searchsorted(self.high, side="right") - 1
        weight_below = np.append(0, np.cumsum(inside.weight))
        rank = weight_below[first] + self.rank
        bucket = np.clip(weight_below.searchsorted(rank) - 1, first, last)
        return replace(
            self,
            low=inside.low[bucket],
            high=inside.high[bucket],
            weight=inside.weight[bucket],
            rank=rank - weight_below[bucket],
            before=np.where(bucket > first, inside.high[bucket - 1], self.before),
            after=np.where(bucket < last, inside.low[np.minimum(bucket + 1, last)], self.after),
        )

    def bin_edges(self) -> np.ndarray:
        """In the gap between distinct values that is nearest each quantile, so no bin is empty."""
        nearer_upper_gap = np.isfinite(self.after) & (self.rank > self.weight / 2)
        cut_above = np.isinf(self.before) | nearer_upper_gap
        below = np.where(cut_above, self.low, self.before)
        above = np.where(cut_above, self.after, self.low)
        return midpoint_bins(below, above).edges

    def knots(self) -> np.ndarray:
        return np.unique([self.minimum, *self.low, self.maximum])


@dataclass(frozen=True)
class QuantileSearch:
    """The state of the search in all the bins and kde columns of a table."""

    families: tuple[str, ...]  # of each number column
    n_bins: int
    brackets: dict[int, QuantileBrackets | None]  # by column; None before the first pass

    @classmethod
    def start(cls, settings: BayesSettings, n_numbers: int) -> "QuantileSearch":
        families = settings.families(n_numbers)
        columns = [column for column, family in enumerate(families) if family in ("bins", "kde")]
        return cls(families, settings.n_bins, dict.fromkeys(columns))

    @property
    def finished(self) -> bool:
        return not self._unfinished_columns()

    @property
    def cut_points(self) -> CutPoints:
        return tuple(map(self._cut_points_of, range(len(self.families))))

    def histograms(self, numbers: np.ndarray, weights: np.ndarray | None = None) -> Histograms:
        """What one part of the rows adds to the current pass."""
        columns = self._unfinished_columns()
        # With several buckets for each quantile, every pass narrows the search.
        max_buckets = max(_MAX_BUCKETS // max(len(columns), 8), 4 * MAX_BINS)
        return {
            column: _histogram(numbers[:, column], weights, self.brackets[column], max_buckets)
            for column in columns
        }

    def narrowed(self, histograms: Histograms) -> "QuantileSearch":
        """After a pass, given the merged histograms of all the rows."""
        brackets = dict(self.brackets)
        for column, histogram in histograms.items():
            previous = brackets[column]
            if previous is None:
                brackets[column] = QuantileBrackets.of(histogram, self._n_intervals(column))
            else:
                brackets[column] = previous.narrowed(histogram)
        return replace(self, brackets=brackets)

    def completed(
        self, numbers: np.ndarray, weights: np.ndarray | None, threads: int
    ) -> "QuantileSearch":
        """Finish in one pass, given all the rows at once: each value can have its own bucket."""
        columns = self._unfinished_columns()

        def exact_brackets(column: int) -> QuantileBrackets:
            whole = _histogram(numbers[:, column], weights, None, len(numbers))
            return QuantileBrackets.of(whole, self._n_intervals(column))

        def find(chunk: slice) -> list[QuantileBrackets]:
            return list(map(exact_brackets, columns[chunk]))

        chunk_size = max(1, _CHUNK_CELLS // max(len(numbers), 1))
        chunks = map_chunks(find, len(columns), chunk_size, threads, say("Finding quantiles"))
        exact = dict(zip(columns, chain.from_iterable(chunks), strict=True))
        return replace(self, brackets=self.brackets | exact)

    def _n_intervals(self, column: int) -> int:
        return self.n_bins if self.families[column] == "bins" else kde.N_INTERVALS

    def _unfinished_columns(self) -> list[int]:
        return [
            column
            for column, brackets in self.brackets.items()
            if brackets is None or not brackets.is_exact
        ]

    def _cut_points_of(self, column: int) -> np.ndarray:
        brackets = self.brackets.get(column)
        if brackets is None or is_constant(np.array(brackets.minimum), np.array(brackets.maximum)):
            return np.empty(0)
        return brackets.bin_edges() if self.families[column] == "bins" else brackets.knots()


def _histogram(
    values: np.ndarray,
    weights: np.ndarray | None,
    brackets: QuantileBrackets | None,
    max_buckets: int,
) -> RadixHistogram:
    values = np.ascontiguousarray(values)
    wanted = ~np.isnan(values) if brackets is None else brackets.contains(values)
    if weights is None:
        return RadixHistogram.of(values[wanted], None, max_buckets)
    wanted &= weights > 0
    return RadixHistogram.of(values[wanted], weights[wanted], max_buckets)
