"""From neighbourhoods to class probabilities.

Classes with tied votes are ranked by their nearest row, then by their size, then by their code.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np

from nearbayes.core.codes import ranges
from nearbayes.models.knn.weights import NeighborWeights
from nearbayes.models.losses import break_ties
from nearbayes.search.neighborhoods import TIE_TOLERANCE, Neighborhoods

VOTE_TOLERANCE = 1e-12  # Shares of the vote that are this close are tied.


@dataclass(frozen=True)
class VotingRule:
    class_counts: np.ndarray
    class_weights: np.ndarray | None = None
    by_distance: bool = False  # whether a vote is weighted by 1 / distance

    def weigh(
        self,
        neighborhoods: Neighborhoods,
        y: np.ndarray,
        weights: np.ndarray | None = None,
        query_y: np.ndarray | None = None,
        query_weights: np.ndarray | None = None,
    ) -> "NeighborVotes":
        return NeighborVotes(neighborhoods, self, y, weights, query_y, query_weights)

    def losses(self, responses: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Whether each row's prediction is wrong, and its Brier score."""
        residuals = responses.copy()
        residuals[np.arange(len(y)), y] -= 1
        return responses.argmax(axis=1) != y, np.einsum("ij,ij->i", residuals, residuals)

    def summarize(self, errors: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The means of the `losses`, rounded so that the order of a sum cannot decide a tie."""
        return errors.round(12), scores.round(12)


class NeighborVotes(NeighborWeights):
    def __init__(
        self,
        neighborhoods: Neighborhoods,
        rule: VotingRule,
        labels: np.ndarray,
        weights: np.ndarray | None = None,
        query_labels: np.ndarray | None = None,
        query_weights: np.ndarray | None = None,
    ) -> None:
        super().__init__(neighborhoods, labels, weights, query_labels, query_weights)
        self._rule = rule
        self._query_labels = query_labels
        self._shape = (len(neighborhoods.queries), len(rule.class_counts))
        self._cells = self._query_ids * self._shape[1] + labels  # in a flat (queries, classes)

    def responses(self, k: int) -> np.ndarray:
        if self._every_row_votes(k) and not self._rule.by_distance:
            return self._as_probabilities(self._sum_votes(slice(None)))
        return next(self.responses_by_k([k]))

    def responses_by_k(self, ks: Iterable[int]) -> Iterator[np.ndarray]:
        whole_votes = np.zeros(self._shape)
        summed_up_to = self._starts[:-1]
        for k in ks:
            ties = self.tie_groups(k)
            whole_votes += self._sum_votes(ranges(summed_up_to, ties.starts))
            summed_up_to = ties.starts
            votes = self._sum_votes(ranges(ties.starts, ties.stops))
            votes *= ties.fractions[:, None]
            votes += whole_votes
            yield self._as_probabilities(votes)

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
        """In two parts of 30 bits each. Their sums are exact, so order cannot change them."""
        weights = self._inverse_distances
        high_bits = np.rint(weights * 2.0**30) / 2.0**30
        return high_bits, np.rint((weights - high_bits) * 2.0**60) / 2.0**60

    @cached_property
    def _nearest_by_class(self) -> np.ndarray:
        """(queries, classes): the distance to each class's nearest row."""
        nearest = np.full(self._shape, np.inf)
        has_rows = self._counts > 0
        np.minimum.at(nearest.reshape(-1), self._cells[has_rows], self._distances[has_rows])
        return nearest
