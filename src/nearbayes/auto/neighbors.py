"""The neighbour members: a soft vote among the nearest rows in a learned space."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from nearbayes.auto.member import Known, Lesson, Member, Trial, View
from nearbayes.auto.metric import learn_axes
from nearbayes.explanation.neighbors import Voter
from nearbayes.messages import say
from nearbayes.search.index import Index
from nearbayes.search.neighborhoods import Neighborhoods
from nearbayes.state import State, checked_array, checked_number, require
from nearbayes.threads import map_chunks

VOTERS = 48
SHARPNESSES = (1.0, 2.0, 3.5, 6.0, 10.0, 17.0, 30.0)
PRIOR_VOTES = 0.1  # Shared out by the prior, so that a class with no voter stays possible.
SIMILAR_ROWS = 5
_ROWS_AT_ONCE = 2**13


@dataclass
class _Neighbors(Member):
    known: Known
    axes: np.ndarray  # (coordinates, axes), on the grid
    manhattan: bool
    voters: int = VOTERS
    prior_votes: float = PRIOR_VOTES
    sharpness: float = SHARPNESSES[-1]  # how fast votes fade
    k: int = 1  # how many equal votes the fading ones typically amount to
    equally_good: tuple[int, int] = (1, 1)  # the range of k that did as well
    _index: Index | None = field(default=None, init=False)

    def evidence(self, view: View, threads: int) -> np.ndarray:
        return self._tally(view, [self.sharpness], threads)[0][:, 0]

    def trial(self, view: View, threads: int) -> Trial:
        return self._tally(view, SHARPNESSES, threads)

    def tuned(self, trial: Trial, labels: np.ndarray) -> tuple[Self, np.ndarray]:
        """At the sharpness with the best Brier score."""
        evidence, ks = trial
        errors = np.exp(evidence + self.known.log_prior)
        errors[np.arange(len(labels)), :, labels] -= 1
        brier = np.square(errors).sum(axis=2)
        best = int(brier.mean(axis=0).round(9).argmin())
        excess = brier - brier[:, [best]]
        good = excess.mean(axis=0) <= 1.96 * excess.std(axis=0) / np.sqrt(len(labels)) + 1e-9
        typical = np.median(ks, axis=0).round().astype(int)
        span = int(typical[good].min()), int(typical[good].max())
        tuned = replace(self, sharpness=SHARPNESSES[best], k=int(typical[best]), equally_good=span)
        return tuned, evidence[:, best]

    def prepare(self, threads: int) -> None:
        self._searcher(threads)

    def similar_rows(self, view: View, threads: int) -> list[list[Voter]]:
        """A distance is in the learned space, so only its size beside the others means anything."""

        def listed(found: Neighborhoods) -> tuple[np.ndarray]:
            votes = _votes(found, [self.sharpness])[0] * found.counts
            lists = np.empty(len(found.queries), object)
            for query in range(len(lists)):
                own = slice(found.starts[query], found.starts[query + 1])
                lists[query] = self._merged(
                    found.rows[own], found.counts[own], found.distances[own], votes[own]
                )[:SIMILAR_ROWS]
            return (lists,)

        queries = view.points @ self.axes
        return list(self._searcher(threads).map(queries, self._n_voters, listed, threads)[0])

    def facts(self) -> State:
        return {"k": self.k, "equally_good": self.equally_good}

    def state(self) -> State:
        return {key: value for key, value in vars(self).items() if key not in ("known", "_index")}

    @classmethod
    def restore(cls, state: State, known: Known) -> Self:
        axes = checked_array(
            state, "axes", np.float64, len(known.features.coordinate_columns), None
        )
        require(axes.shape[1] and (np.abs(axes) < 1e9).all(), "a distance is out of range")
        low, high = map(int, state["equally_good"])
        return cls(
            known,
            axes,
            bool(state["manhattan"]),
            checked_number(state, "voters", int),
            checked_number(state, "prior_votes", float),
            checked_number(state, "sharpness", float),
            int(state["k"]),
            (low, high),
        )

    def __getstate__(self) -> State:
        return vars(self) | {"_index": None}

    def _tally(self, view: View, sharpnesses: Sequence[float], threads: int) -> Trial:
        """log(P(class | votes) / P(class)) by row, sharpness and class; and each effective k."""
        prior, labels, spare = (
            np.exp(self.known.log_prior),
            self.known.examples.labels,
            self.prior_votes,
        )

        def tally(found: Neighborhoods) -> tuple[np.ndarray, np.ndarray]:
            n, owners = len(found.queries), found.owners
            cells = owners * len(prior) + labels[found.rows]
            evidence, ks = [], []
            for each in _votes(found, sharpnesses):
                votes = each * found.counts
                by_class = np.bincount(cells, votes, n * len(prior)).reshape(n, -1)
                total = by_class.sum(axis=1, keepdims=True)
                evidence.append(np.log((by_class / prior + spare) / (total + spare)))
                ks.append(np.square(total[:, 0]) / np.bincount(owners, votes * each))
            return np.stack(evidence, axis=1), np.stack(ks, axis=1)

        queries = view.points @ self.axes
        return self._searcher(threads).map(queries, self._n_voters, tally, threads, collapse=True)

    def _merged(
        self, rows: np.ndarray, counts: np.ndarray, distances: np.ndarray, votes: np.ndarray
    ) -> list[Voter]:
        """One entry for each distance and label, since only some engines collapse repeats."""
        order, labels = np.argsort(rows), self.known.examples.labels
        places = (distances + 1j * labels[rows])[order]
        _, firsts, groups = np.unique(places, return_index=True, return_inverse=True)
        firsts = order[firsts]
        fields = (
            rows[firsts],
            np.bincount(groups, counts[order]).astype(int),
            labels[rows[firsts]],
            distances[firsts],
            np.bincount(groups, votes[order]) / votes.sum(),
        )
        return list(map(Voter, *(field.tolist() for field in fields)))

    @property
    def _n_voters(self) -> int:
        return min(self.voters, len(self.known.examples))

    def _searcher(self, threads: int) -> Index:
        features, examples, _ = self.known

        def place(chunk: slice) -> np.ndarray:
            return features.coordinates(examples.rows[chunk]) @ self.axes

        if self._index is None:
            points = map_chunks(place, len(examples), _ROWS_AT_ONCE, threads, say("Indexing"))
            self._index = Index(np.vstack(points), manhattan=self.manhattan, tags=examples.labels)
        return self._index


class WeightedNeighbors(_Neighbors):
    """Along the table's own columns, where absolute differences forgive one odd cell."""

    name = "weighted_neighbors"

    @staticmethod
    def title() -> str:
        return say("neighbours, weighted columns")

    @classmethod
    def fit(cls, lesson: Lesson) -> Self:
        return cls(lesson.known, lesson.once(learn_axes)[0], manhattan=True)

    def column_facts(self) -> dict[str, np.ndarray]:
        features = self.known.features
        costs = self.axes.sum(axis=1) * features.typical_gaps
        shares = np.bincount(features.coordinate_columns, costs, features.n_columns)
        return {"distance_share": shares / (shares.sum() or 1)}


class ProjectedNeighbors(_Neighbors):
    """Along mixed axes, where absolute differences would depend on an arbitrary rotation."""

    name = "projected_neighbors"

    @staticmethod
    def title() -> str:
        return say("neighbours, learned axes")

    @classmethod
    def fit(cls, lesson: Lesson) -> Self:
        return cls(lesson.known, lesson.once(learn_axes)[1], manhattan=False)


def _votes(found: Neighborhoods, sharpnesses: Sequence[float]) -> np.ndarray:
    """One row's vote for each sharpness and entry: 1 for the nearest, fading with distance²."""
    squares, owners, starts = np.square(found.distances), found.owners, found.starts[:-1]
    farthest = np.maximum.reduceat(squares, starts)
    beyond = (squares - squares[starts][owners]) / np.where(farthest > 0, farthest, 1)[owners]
    # Rounded, so that their sums are exact in any order.
    return np.rint(np.exp(-np.outer(sharpnesses, beyond)) * 2.0**24) / 2.0**24
