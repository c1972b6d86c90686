"""From neighbourhoods to class probabilities. The order of the training rows decides nothing.

Rows tied at the k-th distance share the votes that are left. Classes with tied votes are ranked by
their nearest row, then by their size, then by their code.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import NamedTuple

import numpy as np

from nearbayes.data.examples import Examples
from nearbayes.models.losses import break_ties
from nearbayes.search.neighborhoods import TIE_TOLERANCE, Neighborhoods

VOTE_TOLERANCE = 1e-12  # Shares of the vote that are this close are tied.


@dataclass(frozen=True)
class VotingRule:
    class_counts: np.ndarray
    class_weights: np.ndarray | None = None
    by_distance: bool = False  # whether a vote is weighted by 1 / distance


class TieGroups(NamedTuple):
    """For each query, the range of entries that are tied at its k-th distance."""

    starts: np.ndarray
    stops: np.ndarray
    fractions: np.ndarray  # of a whole vote, for each row in the group


class NeighborVotes:
    """The votes in some neighbourhoods. `labels` and `weights` are those of their entries.

    With `query_labels` this is leave-one-out: each query is a training row, and does not vote on
    itself. The search must then have been for one more neighbour than will vote.
    """

    def __init__(
        self,
        neighborhoods: Neighborhoods,
        rule: VotingRule,
        labels: np.ndarray,
        weights: np.ndarray | None = None,
        query_labels: np.ndarray | None = None,
        query_weights: np.ndarray | None = None,
    ) -> None:
        self._rule = rule
        self._weights = weights
        self._query_labels = query_labels
        self._shape = (len(neighborhoods.queries), len(rule.class_counts))
        self._starts = neighborhoods.starts
        self._query_ids = neighborhoods.entry_queries
        self._distances = neighborhoods.distances
        self._counts = neighborhoods.counts
        self._cells = self._query_ids * self._shape[1] + labels  # in a flat (queries, classes)
        if query_labels is not None:
            # Rows of one label and weight at distance 0 are interchangeable, so any is left out.
            is_copy = (self._distances == 0) & (labels == query_labels[self._query_ids])
            if query_weights is not None:
                is_copy &= weights == query_weights[self._query_ids]
            copies = np.flatnonzero(is_copy)
            _, first_copies = np.unique(self._query_ids[copies], return_index=True)
            self._counts = self._counts.copy()
            self._counts[copies[first_copies]] -= 1

    @classmethod
    def of(
        cls,
        neighborhoods: Neighborhoods,
        rule: VotingRule,
        training: Examples,
        left_out: Examples | None = None,
    ) -> "NeighborVotes":
        """For leave-one-out, `left_out` has all the queries of the search."""
        labels = training.labels[neighborhoods.rows]
        weights = None if training.weights is None else training.weights[neighborhoods.rows]
        if left_out is None:
            return cls(neighborhoods, rule, labels, weights)
        queries = neighborhoods.queries
        query_weights = None if left_out.weights is None else left_out.weights[queries]
        return cls(neighborhoods, rule, labels, weights, left_out.labels[queries], query_weights)

    def probabilities(self, k: int) -> np.ndarray:
        """(queries, classes), for a search that was made for this many voters."""
        every_row_votes = self._counts.sum() == k * self._shape[0]
        if every_row_votes and not self._rule.by_distance:
            return self._as_probabilities(self._sum_votes(slice(None)))
        return next(self.probabilities_by_k([k]))

    def probabilities_by_k(self, ks: Iterable[int]) -> Iterator[np.ndarray]:
        """For each of the increasing `ks`, at little more than the cost of the last."""
        whole_votes = np.zeros(self._shape)
        summed_up_to = self._starts[:-1]
        for k in ks:
            ties = self.tie_groups(k)
            whole_votes += self._sum_votes(_ranges(summed_up_to, ties.starts))
            summed_up_to = ties.starts
            votes = self._sum_votes(_ranges(ties.starts, ties.stops))
            votes *= ties.fractions[:, None]
            votes += whole_votes
            yield self._as_probabilities(votes)

    def tie_groups(self, k: int) -> TieGroups:
        rows_before = self._rows_before
        last_rows = rows_before[self._starts[:-1]] + k
        kth_entries = rows_before.searchsorted(last_rows) - 1
        next_runs = self._run_starts.searchsorted(kth_entries, "right")
        starts = self._run_starts[next_runs - 1]
        stops = self._run_starts[next_runs]
        # Ties do not chain: where a run's ends are not tied, only part of it is in the group.
        distances = self._distances
        is_chained = distances[stops - 1] > distances[starts] * (1 + TIE_TOLERANCE)
        for query in np.flatnonzero(is_chained):
            run = distances[starts[query] : stops[query]]
            kth = distances[kth_entries[query]]
            stops[query] = starts[query] + run.searchsorted(kth * (1 + TIE_TOLERANCE), "right")
            starts[query] += run.searchsorted(kth * (1 - TIE_TOLERANCE))
        votes_left = last_rows - rows_before[starts]
        return TieGroups(starts, stops, votes_left / (rows_before[stops] - rows_before[starts]))

    def _as_probabilities(self, votes: np.ndarray) -> np.ndarray:
        if self._rule.class_weights is not None:
            weighted = votes * self._rule.class_weights
            # If every voter's class has weight 0, the unweighted votes stand.
            votes = np.where(weighted.any(axis=1, keepdims=True), weighted, votes)
        shares = votes / votes.sum(axis=1, keepdims=True)
        return break_ties(shares, self._tie_winners, VOTE_TOLERANCE)

    def _tie_winners(self, queries: np.ndarray, is_tied: np.ndarray) -> np.ndarray:
        """The class with the nearest row, then the commonest, then the first."""
        nearest = np.where(is_tied, self._nearest_by_class[queries], np.inf)
        is_tied = is_tied & (nearest <= nearest.min(axis=1, keepdims=True) * (1 + TIE_TOLERANCE))
        class_counts = np.where(is_tied, self._rule.class_counts, -1)
        if self._query_labels is not None:
            class_counts[np.arange(len(queries)), self._query_labels[queries]] -= 1
        return class_counts.argmax(axis=1)

    def _sum_votes(self, entries: np.ndarray | slice) -> np.ndarray:
        """(queries, classes), if each row of these entries has a whole vote."""
        cells = self._cells[entries]
        votes = self._counts[entries]
        if self._weights is not None:
            votes = votes * self._weights[entries]
        size = prod(self._shape)
        if not self._rule.by_distance:
            return np.bincount(cells, votes, size).reshape(self._shape)
        high_bits, low_bits = self._distance_weights
        sums = np.bincount(cells, votes * high_bits[entries], size)
        sums = sums + np.bincount(cells, votes * low_bits[entries], size)
        return sums.reshape(self._shape)

    @cached_property
    def _distance_weights(self) -> tuple[np.ndarray, np.ndarray]:
        """The nearest distance over each entry's. If any rows are at 0, only they have weight.

        It comes in two parts of 30 bits each. Their sums are exact, so order cannot change them.
        """
        nearest = self._nearest_by_class.min(axis=1)[self._query_ids]
        is_farther = self._distances > nearest
        weights = np.divide(nearest, self._distances, out=np.ones(len(nearest)), where=is_farther)
        high_bits = np.rint(weights * 2.0**30) / 2.0**30
        return high_bits, np.rint((weights - high_bits) * 2.0**60) / 2.0**60

    @cached_property
    def _nearest_by_class(self) -> np.ndarray:
        """(queries, classes): the distance to each class's nearest row."""
        nearest = np.full(self._shape, np.inf)
        has_rows = self._counts > 0
        np.minimum.at(nearest.reshape(-1), self._cells[has_rows], self._distances[has_rows])
        return nearest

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


def _ranges(starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """`np.arange(start, stop)` for each pair, concatenated."""
    lengths = stops - starts
    ends = lengths.cumsum()
    return np.arange(ends[-1]) + (stops - ends).repeat(lengths)
