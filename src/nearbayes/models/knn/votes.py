"""From neighbourhoods to class probabilities.

Classes with tied votes are ranked by their nearest row, then by their size, then by their code.
"""

from dataclasses import dataclass
from functools import cached_property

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
        """By k and row, whether the prediction is wrong, and its Brier score."""
        is_true = np.arange(responses.shape[2])[:, None, None] == y
        by_class = np.moveaxis(responses, 2, 0)
        # Ties have been broken, so only the predicted class has the largest probability.
        is_right = (is_true & (by_class == by_class.max(axis=0))).any(axis=0)
        residuals = by_class - is_true
        return ~is_right, np.einsum("ckq,ckq->kq", residuals, residuals)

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
        self._labels = labels
        self._n_queries = len(neighborhoods.queries)
        self._n_classes = len(rule.class_counts)

    def responses(self, k: int) -> np.ndarray:
        if self._every_row_votes(k) and not self._rule.by_distance:
            votes = self._sum_votes(slice(None), self._query_ids, self._n_queries)
        else:
            votes = self._votes_by_k(np.array([k]))[:, 0]
        # NumPy's order of summation depends on the layout, which must not vary with the batch.
        return self._as_probabilities(np.ascontiguousarray(votes.T))

    def responses_by_k(self, ks: np.ndarray) -> np.ndarray:
        # The classes stay outermost in memory, where NumPy is far quicker to reduce over them.
        votes = self._votes_by_k(ks).reshape(self._n_classes, -1)
        return self._as_probabilities(votes.T).reshape(len(ks), self._n_queries, -1)

    def _votes_by_k(self, ks: np.ndarray) -> np.ndarray:
        """(classes, ks, queries)."""
        ties = self.tie_groups(ks[:, None])
        # The starts of its tie groups cut a query's entries into one segment for each k, and the
        # rest. At any k, the segments so far have whole votes.
        edges = np.vstack([self._starts[:-1], ties.starts, self._starts[1:]])
        lengths = np.diff(edges, axis=0)
        segments = np.arange(lengths.size).reshape(lengths.shape)
        entry_segments = segments.T.repeat(lengths.T.ravel())
        by_segment = self._sum_votes(slice(None), entry_segments, lengths.size)
        whole_votes = by_segment.reshape(-1, *lengths.shape)[:, :-1].cumsum(axis=1)

        tied = ranges(ties.starts.ravel(), ties.stops.ravel())
        groups = np.arange(ties.starts.size).repeat((ties.stops - ties.starts).ravel())
        votes = self._sum_votes(tied, groups, ties.starts.size).reshape(whole_votes.shape)
        votes *= ties.fractions
        votes += whole_votes
        return votes

    def _as_probabilities(self, votes: np.ndarray) -> np.ndarray:
        """`votes` has a row for each query, or for each k and query."""
        if self._rule.class_weights is not None:
            weighted = votes * self._rule.class_weights
            # If every voter's class has weight 0, the unweighted votes stand.
            votes = np.where(weighted.any(axis=1, keepdims=True), weighted, votes)
        shares = votes / votes.sum(axis=1, keepdims=True)
        return break_ties(shares, self._tie_winners, VOTE_TOLERANCE)

    def _tie_winners(self, rows: np.ndarray, is_tied: np.ndarray) -> np.ndarray:
        """The class with the nearest row, then the commonest, then the first."""
        queries = rows % self._n_queries
        nearest = np.where(is_tied, self._nearest_by_class[queries], np.inf)
        is_tied = is_tied & (nearest <= nearest.min(axis=1, keepdims=True) * (1 + TIE_TOLERANCE))
        class_counts = np.where(is_tied, self._rule.class_counts, -1)
        if self._query_labels is not None:
            class_counts[np.arange(len(queries)), self._query_labels[queries]] -= 1
        return class_counts.argmax(axis=1)

    def _sum_votes(self, entries: np.ndarray | slice, bins: np.ndarray, n_bins: int) -> np.ndarray:
        """(classes, bins), if each row of these entries has a whole vote in its entry's bin."""
        cells = np.multiply(self._labels[entries], n_bins, dtype=np.intp) + bins
        votes = self._counts[entries]
        if self._weights is not None:
            votes = votes * self._weights[entries]
        size = self._n_classes * n_bins
        if not self._rule.by_distance:
            return np.bincount(cells, votes, size).reshape(-1, n_bins)
        high_bits, low_bits = self._distance_weights
        sums = np.bincount(cells, votes * high_bits[entries], size)
        sums = sums + np.bincount(cells, votes * low_bits[entries], size)
        return sums.reshape(-1, n_bins)

    @cached_property
    def _distance_weights(self) -> tuple[np.ndarray, np.ndarray]:
        """In two parts of 30 bits each. Their sums are exact, so order cannot change them."""
        weights = self._inverse_distances
        high_bits = np.rint(weights * 2.0**30) / 2.0**30
        return high_bits, np.rint((weights - high_bits) * 2.0**60) / 2.0**60

    @cached_property
    def _nearest_by_class(self) -> np.ndarray:
        """(queries, classes): the distance to each class's nearest row."""
        nearest = np.full((self._n_queries, self._n_classes), np.inf)
        has_rows = self._counts > 0
        cells = self._query_ids * self._n_classes + self._labels
        np.minimum.at(nearest.reshape(-1), cells[has_rows], self._distances[has_rows])
        return nearest
