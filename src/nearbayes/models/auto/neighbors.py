"""The neighbour members: a soft vote among the nearest rows in a learned space."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self, cast

import numpy as np

from nearbayes.core.messages import say
from nearbayes.core.state import State, checked_array, checked_number, require
from nearbayes.core.threads import map_chunks
from nearbayes.data.examples import Examples
from nearbayes.models.auto.member import Known, Lesson, Member, Trial, View
from nearbayes.models.auto.metric import learn_axes
from nearbayes.models.explanation.neighbors import Neighbor
from nearbayes.search.index import ExactIndex, Reducer
from nearbayes.search.neighborhoods import Neighborhoods

VOTERS = 48
SHARPNESSES = (1.0, 2.0, 3.5, 6.0, 10.0, 17.0, 30.0)
PRIOR_VOTES = 0.1  # Shared out by the prior, so that a class with no voter stays possible.
SIMILAR_ROWS = 5
SKIPPING_ROWS = 30_000  # Past this, a search that skips columns meets too many ties to be quick.
_ROWS_AT_ONCE = 2**13
_UNSHARED_PRODUCTS = 200_000  # OpenBLAS starts threads above 262,144.


@dataclass
class _Neighbors(Member):
    known: Known
    axes: np.ndarray  # (coordinates, axes), on the grid
    manhattan: bool
    skips_blanks: bool = False  # or else it searches at the guess in their place
    voters: int = VOTERS
    prior_votes: float = PRIOR_VOTES
    sharpness: float = SHARPNESSES[-1]  # how fast votes fade
    k: int = 1  # how many equal votes the fading ones typically amount to
    equally_good: tuple[int, int] = (1, 1)  # the range of k that did as well
    _index: ExactIndex | None = None

    def evidence(self, view: View, threads: int) -> np.ndarray:
        def tally(found: Neighborhoods) -> tuple[np.ndarray]:
            return (np.log(self._ratios(found, self._votes(found, self.sharpness))),)

        return self._search(view, tally, threads)[0]

    def trial(self, view: View, tested: Examples, threads: int) -> Trial:
        """The Brier score and the effective k, by row and sharpness."""

        def tally(found: Neighborhoods) -> tuple[np.ndarray, np.ndarray]:
            brier, ks = np.empty((2, len(found.queries), len(SHARPNESSES)))
            for at, sharpness in enumerate(SHARPNESSES):
                each = self._votes(found, sharpness)
                errors = self._ratios(found, each) * np.exp(self.known.log_prior)
                errors[np.arange(len(errors)), tested.labels[found.queries]] -= 1
                brier[:, at] = np.square(errors).sum(axis=1)
                total, squares = (
                    np.bincount(found.entry_queries, each**n * found.counts) for n in (1, 2)
                )
                ks[:, at] = total**2 / squares.clip(1e-300)
            return brier, ks

        brier, ks = self._search(view, tally, threads, collapse=False)
        return brier * (1 if tested.weights is None else tested.weights[:, None]), ks

    def tuned(self, trial: Trial) -> Self:
        """At the sharpness with the best Brier score."""
        brier, ks = trial
        best = int(brier.mean(axis=0).round(9).argmin())
        excess = brier - brier[:, [best]]
        good = excess.mean(axis=0) <= 1.96 * excess.std(axis=0) / np.sqrt(len(brier)) + 1e-9
        typical = np.median(ks, axis=0).round().astype(int)
        span = int(typical[good].min()), int(typical[good].max())
        return replace(self, sharpness=SHARPNESSES[best], k=int(typical[best]), equally_good=span)

    def similar_rows(self, view: View, threads: int) -> list[list[Neighbor]]:
        """A distance is in the learned space, so only its size beside the others means anything."""

        def listed(found: Neighborhoods) -> tuple[np.ndarray]:
            votes = self._votes(found, self.sharpness) * found.counts
            lists = np.empty(len(found.queries), object)
            for query in range(len(lists)):
                own = slice(found.starts[query], found.starts[query + 1])
                lists[query] = self._merged(
                    found.rows[own], found.counts[own], found.distances[own], votes[own]
                )[:SIMILAR_ROWS]
            return (lists,)

        return list(self._search(view, listed, threads, collapse=False)[0])

    def importance(self, view: View) -> np.ndarray:
        features, costs = self.known.features, np.square(self.axes).sum(axis=1)
        return np.bincount(
            features.coordinate_columns, costs * features.typical_gaps, features.n_columns
        )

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
            bool(state["skips_blanks"]),
            checked_number(state, "voters", int),
            checked_number(state, "prior_votes", float),
            checked_number(state, "sharpness", float),
            int(state["k"]),
            (low, high),
        )

    def __getstate__(self) -> State:
        return vars(self) | {"_index": None}

    def _votes(self, found: Neighborhoods, sharpness: float) -> np.ndarray:
        """One row's vote for each entry: 1 for the nearest, fading with distance²."""
        squares, owners, starts = np.square(found.distances), found.entry_queries, found.starts[:-1]
        farthest = np.maximum.reduceat(squares, starts)
        beyond = (squares - squares[starts][owners]) / np.where(farthest > 0, farthest, 1)[owners]
        weights = self.known.examples.weights
        votes = np.exp(-sharpness * beyond) * (1 if weights is None else weights[found.rows])
        # Rounded, so that their sums are exact in any order.
        return np.rint(votes * 2.0**24) / 2.0**24

    def _ratios(self, found: Neighborhoods, votes: np.ndarray) -> np.ndarray:
        """P(class | votes) / P(class), by query and class."""
        prior, n = np.exp(self.known.log_prior), len(found.queries)
        cells = found.entry_queries * len(prior) + self.known.examples.labels[found.rows]
        by_class = np.bincount(cells, votes * found.counts, n * len(prior)).reshape(n, -1)
        total = by_class.sum(axis=1, keepdims=True)
        return (by_class / prior + self.prior_votes) / (total + self.prior_votes)

    def _search(self, view: View, reduce: Reducer, threads: int, collapse: bool = True) -> Trial:
        queries, voters = view.points @ self.axes, min(self.voters, len(self.known.examples))
        if view.unknown is not None and self.skips_blanks:
            skipped = view.unknown[:, self.known.features.coordinate_columns] @ (self.axes != 0)
            queries[skipped & ~skipped.all(axis=1, keepdims=True)] = np.nan
        return self._searcher(threads).map(queries, voters, reduce, threads, collapse=collapse)

    def _merged(
        self, rows: np.ndarray, counts: np.ndarray, distances: np.ndarray, votes: np.ndarray
    ) -> list[Neighbor]:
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
            np.bincount(groups, votes[order]) / (votes.sum() or 1),
        )
        return list(map(Neighbor, *(field.tolist() for field in fields)))

    def _searcher(self, threads: int) -> ExactIndex:
        index_together([self], threads)
        return cast(ExactIndex, self._index)


def index_together(members: Iterable[Member], threads: int) -> None:
    """Index the training rows for the neighbour members among those of one model.

    The rows' coordinates take longer than a tree does, and are the same for every member.
    """
    waiting = [one for one in members if isinstance(one, _Neighbors) and one._index is None]
    if not waiting:
        return
    features, examples, _ = waiting[0].known
    points = [np.empty((len(examples), one.axes.shape[1])) for one in waiting]
    tags = examples.tags()

    def place(chunk: slice) -> None:
        coordinates = features.coordinates(examples.rows[chunk])
        for member, own in zip(waiting, points, strict=True):
            _multiply(coordinates, member.axes, own[chunk])

    def build(chunk: slice) -> None:
        for member, own in zip(waiting[chunk], points[chunk], strict=True):
            member._index = ExactIndex(own, manhattan=member.manhattan, tags=tags, copy=False)

    map_chunks(place, len(examples), _ROWS_AT_ONCE, threads, say("Indexing"))
    map_chunks(build, len(waiting), 1, threads, say("Indexing"))


def _multiply(rows: np.ndarray, axes: np.ndarray, out: np.ndarray) -> None:
    """In products too small for BLAS to share out, since its threads would fight the caller's.

    `one_blas_thread` would load SciPy, which takes longer than most predictions do.
    """
    size = max(_UNSHARED_PRODUCTS // max(axes.size, 1), 128)
    for start in range(0, len(rows), size):
        np.matmul(rows[start : start + size], axes, out=out[start : start + size])


class WeightedNeighbors(_Neighbors):
    """Along the table's own columns, where absolute differences forgive one odd cell."""

    name = "weighted_neighbors"

    @staticmethod
    def title() -> str:
        return say("neighbours, weighted columns")

    @classmethod
    def fit(cls, lesson: Lesson) -> Self:
        small = len(lesson.keys) <= SKIPPING_ROWS
        return cls(lesson.known, lesson.once(learn_axes)[0], manhattan=True, skips_blanks=small)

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
