"""How much each neighbour counts, whatever the target. The order of the rows decides nothing.

Each row that is nearer than the k-th distance has one vote, and the rows tied at that distance
share the votes that are left.
"""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nearbayes.search.neighborhoods import TIE_TOLERANCE, Neighborhoods


class TieGroups(NamedTuple):
    """For each query, the range of entries that are tied at its k-th distance.

    For several values of k, each array is (ks, queries).
    """

    starts: np.ndarray
    stops: np.ndarray
    fractions: np.ndarray  # of a whole vote, for each row in the group


class NeighborWeights(ABC):
    """Some neighbourhoods. `y` and `weights` are the targets and sample weights of their entries.

    With `query_y` this is leave-one-out: each query is a training row, and does not vote on itself.
    The search must then have been for one more neighbour than will vote.
    """

    def __init__(
        self,
        neighborhoods: Neighborhoods,
        y: np.ndarray,
        weights: np.ndarray | None,
        query_y: np.ndarray | None,
        query_weights: np.ndarray | None,
    ) -> None:
        self._weights = weights
        self._starts = neighborhoods.starts
        self._query_ids = neighborhoods.entry_queries
        self._distances = neighborhoods.distances
        self._counts = neighborhoods.counts
        if query_y is not None:
            # Rows of one target and weight at distance 0 are interchangeable, so any is left out.
            is_copy = (self._distances == 0) & (y == query_y[self._query_ids])
            if query_weights is not None:
                is_copy &= weights == query_weights[self._query_ids]
            copies = np.flatnonzero(is_copy)
            _, first_copies = np.unique(self._query_ids[copies], return_index=True)
            self._counts = self._counts.copy()
            self._counts[copies[first_copies]] -= 1

    @abstractmethod
    def responses(self, k: int) -> np.ndarray:
        """(queries, outputs), for a search that was made for this many voters."""

    @abstractmethod
    def responses_by_k(self, ks: np.ndarray) -> np.ndarray:
        """(ks, queries, outputs) for increasing `ks`, from one pass over the entries."""

    def responses_and_spreads(self, k: int) -> tuple[np.ndarray, ...]:
        """Only a numeric target has spreads, so for classes this is the responses alone."""
        return (self.responses(k),)

    def tie_groups(self, k: int | np.ndarray) -> TieGroups:
        """`k` may be a column of several values."""
        rows_before = self._rows_before
        last_rows = rows_before[self._starts[:-1]] + k
        kth_entries = rows_before.searchsorted(last_rows) - 1
        next_runs = self._run_starts.searchsorted(kth_entries, "right")
        starts = self._run_starts[next_runs - 1]
        stops = self._run_starts[next_runs]
        # Ties do not chain: where a run's ends are not tied, only part of it is in the group.
        distances = self._distances
        is_chained = distances[stops - 1] > distances[starts] * (1 + TIE_TOLERANCE)
        for group in np.flatnonzero(is_chained):
            start = starts.flat[group]
            run = distances[start : stops.flat[group]]
            kth = distances[kth_entries.flat[group]]
            stops.flat[group] = start + run.searchsorted(kth * (1 + TIE_TOLERANCE), "right")
            starts.flat[group] = start + run.searchsorted(kth * (1 - TIE_TOLERANCE))
        votes_left = last_rows - rows_before[starts]
        return TieGroups(starts, stops, votes_left / (rows_before[stops] - rows_before[starts]))

    def _every_row_votes(self, k: int) -> bool:
        """Whether no query has rows that must share a vote."""
        return bool(self._counts.sum() == k * (len(self._starts) - 1))

    @cached_property
    def _inverse_distances(self) -> np.ndarray:
        """The nearest distance over each entry's. If any rows are at 0, only they have weight."""
        distances = np.where(self._counts > 0, self._distances, np.inf)
        nearest = np.minimum.reduceat(distances, self._starts[:-1])[self._query_ids]
        is_farther = self._distances > nearest
        return np.divide(nearest, self._distances, out=np.ones(len(nearest)), where=is_farther)

    @cached_property
    def _rows_before(self) -> np.ndarray:
        """For each entry and the end, how many rows the earlier entries stand for."""
        return np.concatenate(([0], self._counts.cumsum(dtype=np.int64)))

    @cached_property
    def _run_starts(self) -> np.ndarray:
        """Where each run of entries starts, in which every one is tied with the one before."""
        is_start = np.ones(len(self._distances) + 1, bool)
        is_start[1:-1] = self._distances[:-1] < self._distances[1:] * (1 - TIE_TOLERANCE)
        is_start[self._starts] = True
        return np.flatnonzero(is_start)
