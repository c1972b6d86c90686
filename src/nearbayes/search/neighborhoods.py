"""What all search engines share: the definition of a distance, and the result of a search."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np

# Distances this close, relative to their size, are tied.
TIE_TOLERANCE = 1e-9
NO_DUPLICATES = np.zeros(0, np.int32)

# Some queries' positions among all those of a search, and arrays that have a row for each.
ChunkResult = tuple[np.ndarray, tuple[np.ndarray, ...]]


class MetricSpace(NamedTuple):
    """A distance between points, which hold `n_numbers` numbers and then category codes.

    The reduced distance (rdist) is a sum over columns. A number adds its weighted difference,
    squared unless `manhattan`. A category adds its weight unless the codes are equal.

    A query has one more value for each category, after the others: the fraction of the weight that
    is added where a point's code is BLANK. A NaN in a query skips its column.
    """

    weights: np.ndarray
    n_numbers: int
    manhattan: bool
    unit: float = 1.0  # a power of two that was divided out, to keep rdists from overflowing

    @property
    def n_categories(self) -> int:
        return len(self.weights) - self.n_numbers

    @property
    def tie_ratio(self) -> float:
        """The largest ratio of two rdists that may be tied, with room for the root's rounding."""
        return 1 + (1.001 if self.manhattan else 2.002) * TIE_TOLERANCE

    def distances(self, rdists: np.ndarray) -> np.ndarray:
        distances = rdists if self.manhattan else np.sqrt(rdists)
        return distances if self.unit == 1 else distances * self.unit


class Neighborhoods(NamedTuple):
    """For some queries, every row up to the k-th distance, ties included, in CSR layout.

    Query i has the entries from `starts[i]` to `starts[i + 1]`, in order of distance up to the
    k-th. An entry stands for `counts` identical rows with one tag, of which `rows` is the first.
    """

    queries: np.ndarray  # positions among all the queries of the search
    starts: np.ndarray
    rows: np.ndarray
    counts: np.ndarray
    distances: np.ndarray
    next_duplicate: np.ndarray  # by row, the next identical one or 0; empty if every count is 1

    @property
    def entry_queries(self) -> np.ndarray:
        """For each entry, the i of its query."""
        return np.arange(len(self.queries)).repeat(self.starts[1:] - self.starts[:-1])

    def copies(self, row: int) -> Iterator[int]:
        """An entry's row, and then its duplicates."""
        yield row
        if not len(self.next_duplicate):
            return
        while row := int(self.next_duplicate[row]):
            yield row


class SearchEngine(Protocol):
    """One way of searching. It answers the `selected` rows of `queries`, in one or more chunks."""

    def points(self) -> np.ndarray:
        """The indexed rows, as they were given."""

    def plan(self, queries: np.ndarray, k: int, threads: int) -> tuple[np.ndarray | None, int]:
        """The order in which to take the queries, if any is better, and the chunk size."""

    def search(self, queries: np.ndarray, selected: np.ndarray, k: int) -> Iterator[Neighborhoods]:
        """Every row up to the k-th distance, ties included."""

    def nearest(self, queries: np.ndarray, selected: np.ndarray, k: int) -> Iterator[ChunkResult]:
        """The distances and numbers of exactly k rows, by distance and then row number."""
