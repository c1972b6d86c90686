"""The neighbour members: a soft vote among the nearest rows in a learned space."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nearbayes.auto.features import Features
from nearbayes.messages import say
from nearbayes.search.index import Index
from nearbayes.search.neighborhoods import Neighborhoods
from nearbayes.state import State
from nearbayes.table.rows import Rows
from nearbayes.threads import map_chunks

# Of the weighted and the projected space. Along the table's own columns, absolute differences
# forgive one odd cell; along mixed axes they would depend on an arbitrary rotation.
MANHATTAN = (True, False)
VOTERS = 48
SHARPNESSES = (1.0, 2.0, 3.5, 6.0, 10.0, 17.0, 30.0)
PRIOR_VOTES = 0.1  # Shared out by the prior, so that a class with no voter stays possible.
_ROWS_AT_ONCE = 2**13


class SimilarRow(NamedTuple):
    """A training row, or `count` rows of one label in one place, of which `row` is the first."""

    row: int
    count: int  # type: ignore[assignment]
    label: int
    distance: float  # In the learned space, so only its size beside the others means anything.
    vote: float  # The share of all the votes.


class Reach(NamedTuple):
    """How fast votes fade, and the number of equal votes that this typically amounts to."""

    sharpness: float
    k: int
    equally_good: tuple[int, int]


@dataclass
class Neighbors:
    features: Features
    axes: np.ndarray  # (coordinates, axes), on the grid
    manhattan: bool
    rows: Rows
    labels: np.ndarray
    log_prior: np.ndarray
    _index: Index | None = None

    def evidence(
        self, points: np.ndarray, sharpnesses: Sequence[float], threads: int
    ) -> tuple[np.ndarray, ...]:
        """log(P(class | votes) / P(class)) by row, sharpness and class; and each effective k."""
        prior = np.exp(self.log_prior)

        def tally(found: Neighborhoods) -> tuple[np.ndarray, np.ndarray]:
            n, owners = len(found.queries), found.owners
            cells = owners * len(prior) + self.labels[found.rows]
            evidence, ks = [], []
            for each in _votes(found, sharpnesses):
                votes = each * found.counts
                by_class = np.bincount(cells, votes, n * len(prior)).reshape(n, -1)
                total = by_class.sum(axis=1, keepdims=True)
                evidence.append(np.log((by_class / prior + PRIOR_VOTES) / (total + PRIOR_VOTES)))
                ks.append(np.square(total[:, 0]) / np.bincount(owners, votes * each))
            return np.stack(evidence, axis=1), np.stack(ks, axis=1)

        return self.index(threads).map(points @ self.axes, self._k, tally, threads, collapse=True)

    def similar_rows(
        self, points: np.ndarray, sharpness: float, most: int, threads: int
    ) -> list[list[SimilarRow]]:
        def listed(found: Neighborhoods) -> tuple[np.ndarray]:
            votes = _votes(found, [sharpness])[0] * found.counts
            lists = np.empty(len(found.queries), object)
            for query in range(len(lists)):
                own = slice(found.starts[query], found.starts[query + 1])
                lists[query] = self._merged(
                    found.rows[own], found.counts[own], found.distances[own], votes[own]
                )[:most]
            return (lists,)

        return list(self.index(threads).map(points @ self.axes, self._k, listed, threads)[0])

    def _merged(
        self, rows: np.ndarray, counts: np.ndarray, distances: np.ndarray, votes: np.ndarray
    ) -> list[SimilarRow]:
        """One entry for each distance and label, since only some engines collapse repeats."""
        order = np.argsort(rows)
        places = (distances + 1j * self.labels[rows])[order]
        _, firsts, groups = np.unique(places, return_index=True, return_inverse=True)
        firsts = order[firsts]
        fields = (
            rows[firsts],
            np.bincount(groups, counts[order]).astype(int),
            self.labels[rows[firsts]],
            distances[firsts],
            np.bincount(groups, votes[order]) / votes.sum(),
        )
        return list(map(SimilarRow, *(field.tolist() for field in fields)))

    @property
    def _k(self) -> int:
        return min(VOTERS, len(self.rows))

    def index(self, threads: int) -> Index:
        """Built on first use, and not pickled."""

        def place(chunk: slice) -> np.ndarray:
            return self.features.coordinates(self.rows[chunk]) @ self.axes

        if self._index is None:
            points = np.vstack(
                map_chunks(place, len(self.rows), _ROWS_AT_ONCE, threads, say("Indexing"))
            )
            self._index = Index(points, manhattan=self.manhattan, tags=self.labels)
        return self._index

    def __getstate__(self) -> State:
        return vars(self) | {"_index": None}


def choose_reach(
    evidence: np.ndarray, ks: np.ndarray, labels: np.ndarray, log_prior: np.ndarray
) -> Reach:
    """The sharpness with the best Brier score, given held-out rows' results for all of them."""
    errors = np.exp(evidence + log_prior)
    errors[np.arange(len(labels)), :, labels] -= 1
    brier = np.square(errors).sum(axis=2)
    best = int(brier.mean(axis=0).round(9).argmin())
    excess = brier - brier[:, [best]]
    good = excess.mean(axis=0) <= 1.96 * excess.std(axis=0) / np.sqrt(len(labels)) + 1e-9
    typical = np.median(ks, axis=0).round().astype(int)
    span = int(typical[good].min()), int(typical[good].max())
    return Reach(SHARPNESSES[best], int(typical[best]), span)


def _votes(found: Neighborhoods, sharpnesses: Sequence[float]) -> np.ndarray:
    """One row's vote for each sharpness and entry: 1 for the nearest, fading with distance²."""
    squares, owners, starts = np.square(found.distances), found.owners, found.starts[:-1]
    farthest = np.maximum.reduceat(squares, starts)
    beyond = (squares - squares[starts][owners]) / np.where(farthest > 0, farthest, 1)[owners]
    # Rounded, so that their sums are exact in any order.
    return np.rint(np.exp(-np.outer(sharpnesses, beyond)) * 2.0**24) / 2.0**24
