"""The terms that both search engines share: what a distance is, and what a search returns."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

# Distances this close, relative to their size, are tied.
TIE_TOLERANCE = 1e-9
NO_DUPLICATES = np.zeros(0, np.int32)

# Some queries' positions among all those of a search, and arrays that have a row for each.
Part = tuple[np.ndarray, tuple[np.ndarray, ...]]


class MetricSpace(NamedTuple):
    """A distance between points, which hold `numbers` numbers and then category codes.

    A number costs its weighted difference, squared unless `manhattan`. A category costs its weight
    unless the codes are equal. A query has one more value for each category, after the others: the
    share of the weight that a point's BLANK costs. A NaN in a query skips its column.
    """

    weights: np.ndarray
    numbers: int
    manhattan: bool
    unit: float = 1.0  # A power of two that was divided out, to keep costs from overflowing.

    @property
    def tie(self) -> float:
        """The largest ratio of two costs that may be tied, with room for the root's rounding."""
        return 1 + (1.001 if self.manhattan else 2.002) * TIE_TOLERANCE

    def distances(self, costs: np.ndarray) -> np.ndarray:
        distances = costs if self.manhattan else np.sqrt(costs)
        return distances if self.unit == 1 else distances * self.unit


class Neighborhoods(NamedTuple):
    """For some queries, every row up to the k-th distance, ties included.

    Query i has the entries from `starts[i]` to `starts[i + 1]`, in order of distance up to the
    k-th. An entry stands for `counts` identical rows with one tag, of which `rows` is the first.
    """

    queries: np.ndarray  # Positions among all the queries of the search.
    starts: np.ndarray
    rows: np.ndarray
    counts: np.ndarray
    distances: np.ndarray
    next_copy: np.ndarray  # By row, the next identical one or 0; empty if every count is 1.

    @property
    def owners(self) -> np.ndarray:
        """For each entry, the i of its query."""
        return np.arange(len(self.queries)).repeat(self.starts[1:] - self.starts[:-1])

    def copies(self, row: int) -> Iterator[int]:
        """The rows that an entry stands for."""
        yield row
        while len(self.next_copy) and (row := int(self.next_copy[row])):
            yield row
