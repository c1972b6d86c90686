"""From neighbourhoods to votes and probabilities, with ties settled by the data alone."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np

from nearbayes.data.examples import Examples
from nearbayes.search.neighborhoods import TIE_TOLERANCE, Neighborhoods

VOTE_TIE = 1e-12


@dataclass(frozen=True)
class Voting:
    """The rules of the vote."""

    class_counts: np.ndarray
    class_weights: np.ndarray | None = None
    by_distance: bool = False


class Ballot:
    """The votes in some neighbourhoods, whose entries have these `labels`.

    With `own_labels`, each query is a training row of that label, and is left out of its own vote.
    The search must then have been for one more neighbour than will vote. `weights` are those of the
    entries' rows, and `own_weights` those of the queries.
    """

    def __init__(
        self,
        found: Neighborhoods,
        labels: np.ndarray,
        voting: Voting,
        own_labels: np.ndarray | None = None,
        weights: np.ndarray | None = None,
        own_weights: np.ndarray | None = None,
    ) -> None:
        self._voting, self._own_labels = voting, own_labels
        self._shape = len(found.queries), len(voting.class_counts)
        self._owners, self._distances, self._counts = found.owners, found.distances, found.counts
        self._starts, self._weights = found.starts, weights
        if own_labels is not None:
            # Rows of one label at distance 0 are interchangeable, so one stands for the query.
            alike = (self._distances == 0) & (labels == own_labels[self._owners])
            if own_weights is not None:
                alike &= weights == own_weights[self._owners]
            twins = np.flatnonzero(alike)
            self._counts = self._counts.copy()
            self._counts[twins[np.unique(self._owners[twins], return_index=True)[1]]] -= 1
        self._cells = self._owners * self._shape[1] + labels

    @classmethod
    def among(
        cls, found: Neighborhoods, known: Examples, voting: Voting, left_out: Examples | None = None
    ) -> "Ballot":
        """`left_out` has all the queries of the search, if they are among the `known` rows."""
        weights = None if known.weights is None else known.weights[found.rows]
        if left_out is None:
            return cls(found, known.labels[found.rows], voting, weights=weights)
        own = None if left_out.weights is None else left_out.weights[found.queries]
        labels = known.labels[found.rows]
        return cls(found, labels, voting, left_out.labels[found.queries], weights, own)

    def probabilities(self, k: int) -> np.ndarray:
        """For a search that was made with this k."""
        if not self._voting.by_distance and self._counts.sum() == k * self._shape[0]:
            return self.settle(self._tally(slice(None)))  # No tie spills over: one row, one vote.
        return self.settle(next(self.votes([k])))

    def votes(self, ks: Iterable[int]) -> Iterator[np.ndarray]:
        """Each class's votes for each of the rising `ks`, before class weights."""
        nearer, counted = np.zeros(self._shape), self._starts[:-1]
        for k in ks:
            first, end, share = self.tie_group(k)
            nearer += self._tally(_ranges(counted, first))
            counted = first
            votes = self._tally(_ranges(first, end))
            votes *= share[:, None]
            yield np.add(votes, nearer, out=votes)

    def tie_group(self, k: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each query, the entries at the k-th distance, and the vote of each of their rows."""
        before = self._rows_before
        wanted = before[self._starts[:-1]] + k
        last = before.searchsorted(wanted) - 1
        run = self._runs.searchsorted(last, "right")
        first, end = self._runs[run - 1], self._runs[run]
        # Ties do not chain: where a run's ends are not tied, only part of it is in the group.
        distances = self._distances
        for query in np.flatnonzero(distances[end - 1] > distances[first] * (1 + TIE_TOLERANCE)):
            among, reach = distances[first[query] : end[query]], distances[last[query]]
            end[query] = first[query] + among.searchsorted(reach * (1 + TIE_TOLERANCE), "right")
            first[query] += among.searchsorted(reach * (1 - TIE_TOLERANCE))
        return first, end, (wanted - before[first]) / (before[end] - before[first])

    def settle(self, votes: np.ndarray) -> np.ndarray:
        """Turn votes into probabilities whose first maximum is the winner."""
        if self._voting.class_weights is not None:
            weighted = votes * self._voting.class_weights
            votes = np.where(weighted.any(axis=1, keepdims=True), weighted, votes)
        shares = votes / votes.sum(axis=1, keepdims=True)
        largest = shares.max(axis=1, keepdims=True)
        tied = shares >= largest - VOTE_TIE
        if np.count_nonzero(tied) > len(tied):
            unsettled = np.flatnonzero(tied.sum(axis=1) > 1)
            winners = self._break_ties(unsettled, tied[unsettled])
            shares[unsettled, winners] = np.nextafter(largest[unsettled, 0], 2)
        return shares

    def _break_ties(self, queries: np.ndarray, tied: np.ndarray) -> np.ndarray:
        """The class with the nearest row, then the commonest, then the first."""
        nearest = np.where(tied, self._nearest[queries], np.inf)
        tied = tied & (nearest <= nearest.min(axis=1, keepdims=True) * (1 + TIE_TOLERANCE))
        commonness = np.where(tied, self._voting.class_counts, -1)
        if self._own_labels is not None:
            commonness[np.arange(len(queries)), self._own_labels[queries]] -= 1
        return commonness.argmax(axis=1)

    def _tally(self, entries: np.ndarray | slice) -> np.ndarray:
        cells, counts, size = self._cells[entries], self._counts[entries], prod(self._shape)
        if self._weights is not None:
            counts = counts * self._weights[entries]
        if not self._voting.by_distance:
            return np.bincount(cells, counts, size).reshape(self._shape)
        coarse, fine = (
            np.bincount(cells, counts * part[entries], size) for part in self._strengths
        )
        return (coarse + fine).reshape(self._shape)

    @cached_property
    def _strengths(self) -> tuple[np.ndarray, np.ndarray]:
        """1 / distance, over the nearest row's. That leaves only rows at 0 if there are any.

        It comes in two parts of 30 bits each. Their sums are exact, so order cannot change them.
        """
        nearest = self._nearest.min(axis=1)[self._owners]
        farther = self._distances > nearest
        strengths = np.divide(nearest, self._distances, out=np.ones(len(nearest)), where=farther)
        coarse = np.rint(strengths * 2.0**30) / 2.0**30
        return coarse, np.rint((strengths - coarse) * 2.0**60) / 2.0**60

    @cached_property
    def _nearest(self) -> np.ndarray:
        """The distance from each query to each class's nearest row."""
        nearest = np.full(self._shape, np.inf)
        present = self._counts > 0
        np.minimum.at(nearest.reshape(-1), self._cells[present], self._distances[present])
        return nearest

    @cached_property
    def _rows_before(self) -> np.ndarray:
        return np.concatenate(([0], self._counts.cumsum(dtype=np.int64)))

    @cached_property
    def _runs(self) -> np.ndarray:
        """Where each run of entries starts, in which every one is tied with the one before."""
        starts = np.ones(len(self._distances) + 1, bool)
        starts[1:-1] = self._distances[:-1] < self._distances[1:] * (1 - TIE_TOLERANCE)
        starts[self._starts] = True
        return np.flatnonzero(starts)


def _ranges(starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """`np.arange` for each pair, joined."""
    lengths = stops - starts
    ends = lengths.cumsum()
    return np.arange(ends[-1]) + (stops - ends).repeat(lengths)
