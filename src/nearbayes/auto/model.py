"""The blend: a class's score is its log prior plus each member's evidence times its weight."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from numbers import Integral
from typing import NamedTuple

import numpy as np

from nearbayes.auto.bells import Bells
from nearbayes.auto.blend import log_shares, log_softmax
from nearbayes.auto.features import Features
from nearbayes.auto.naive import WeightedBayes
from nearbayes.auto.neighbors import MANHATTAN, SHARPNESSES, Neighbors, Reach, SimilarRow
from nearbayes.auto.training import Learned, train
from nearbayes.errors import InputError
from nearbayes.messages import say
from nearbayes.state import State, checked_array, require
from nearbayes.table.rows import Rows, restore_rows
from nearbayes.threads import map_chunks

MEMBER_NAMES = ("naive_bayes", "covariance_bayes", "weighted_neighbors", "projected_neighbors")
SIMILAR_ROWS = 5
_TIE = 1e-9
_CELLS_AT_ONCE = 2**19


@dataclass(frozen=True)
class AutoSettings:
    random_state: int = 0

    def __post_init__(self) -> None:
        seed = self.random_state
        if isinstance(seed, bool) or not isinstance(seed, Integral) or not 0 <= int(seed) < 2**64:
            raise InputError(
                f"The seed (--seed, random_state) is {seed!r}. Give a whole number from 0 up."
            )
        object.__setattr__(self, "random_state", int(seed))


class Member(NamedTuple):
    name: str  # One of MEMBER_NAMES.
    weight: float
    k: int | None = None  # How many equal votes a neighbour member's fading ones amount to.
    equally_good: tuple[int, int] | None = None  # The range of k that did as well.


class Evidence(NamedTuple):
    """The scores, split two ways. Their softmax is the probabilities.

    scores = log_prior + members.sum(axis=1) = log_prior + columns.sum(axis=1) + neighbors
    """

    scores: np.ndarray  # (rows, classes)
    log_prior: np.ndarray  # (classes,)
    members: np.ndarray  # (rows, members, classes), weights applied
    columns: np.ndarray  # (rows, columns, classes): the two Bayes members, by column
    neighbors: np.ndarray  # (rows, classes): the two neighbour members
    similar: list[list[SimilarRow]]  # Nearest first, by the neighbour member of more weight.


class AutoModel:
    def __init__(
        self,
        rows: Rows,
        labels: np.ndarray,
        n_classes: int,
        settings: AutoSettings,
        features: Features,
        learned: Learned,
        weights: np.ndarray,
        reaches: list[Reach],
    ) -> None:
        self.rows, self.labels, self.settings = rows, labels, settings
        self.log_prior = log_shares(labels, n_classes)
        self._features, self._weights, self._reaches = features, weights, reaches
        self._bayes, self._bells, spaces = learned
        self._neighbors = [
            Neighbors(features, axes, manhattan, rows, labels, self.log_prior)
            for axes, manhattan in zip(spaces, MANHATTAN, strict=True)
        ]

    @classmethod
    def fit(
        cls, rows: Rows, labels: np.ndarray, n_classes: int, settings: AutoSettings, threads: int
    ) -> "AutoModel":
        trained = train(rows, labels, n_classes, settings.random_state, threads)
        return cls(rows.copy(), labels.copy(), n_classes, settings, *trained)

    @property
    def members(self) -> list[Member]:
        members = list(map(Member, MEMBER_NAMES, self._weights.tolist()))
        return members[:2] + [
            member._replace(k=reach.k, equally_good=reach.equally_good)
            for member, reach in zip(members[2:], self._reaches, strict=True)
        ]

    @property
    def column_weights(self) -> tuple[np.ndarray, np.ndarray]:
        """Each column's weight in naive Bayes, and its typical share of the weighted distance."""
        features = self._features
        bayes = np.bincount(features.term_columns, self._bayes.weights, features.n_columns)
        costs = self._neighbors[0].axes.sum(axis=1) * features.typical_gaps
        shares = np.bincount(features.coordinate_columns, costs, features.n_columns)
        return bayes, shares / (shares.sum() or 1)

    def probabilities(self, rows: Rows, threads: int) -> np.ndarray:
        return self._map(self._blend, rows, threads)

    def opinions(self, rows: Rows, threads: int) -> tuple[np.ndarray, np.ndarray]:
        """The probabilities, and the share of the weight whose members prefer another class."""

        def with_dissent(evidence: np.ndarray) -> np.ndarray:
            probabilities, alone = self._blend(evidence), self.log_prior + evidence
            for_winner = alone[np.arange(len(alone)), :, probabilities.argmax(axis=1)]
            against = (self._weights * (alone.max(axis=2) > for_winner + _TIE)).sum(axis=1)
            return np.column_stack([probabilities, against / (self._weights.sum() or 1)])

        both = self._map(with_dissent, rows, threads)
        return both[:, :-1].copy(), both[:, -1]

    def evidence(self, rows: Rows, threads: int) -> Evidence:
        members = self._member_evidence(rows, threads) * self._weights[:, None]
        points = self._features.coordinates(rows)
        columns = self._weights[0] * self._bayes.column_evidence(rows)
        bells = self._weights[1] * self._bells.coordinate_evidence(points)
        for at, column in enumerate(self._features.coordinate_columns[self._bells.used]):
            columns[:, column] += bells[:, at]
        space = int(self._weights[2:].round(6).argmax())
        sharpness = self._reaches[space].sharpness
        similar = self._neighbors[space].similar_rows(points, sharpness, SIMILAR_ROWS, threads)
        scores = self.log_prior + members.sum(axis=1)
        return Evidence(
            scores, self.log_prior, members, columns, members[:, 2:].sum(axis=1), similar
        )

    def _map(
        self, finish: Callable[[np.ndarray], np.ndarray], rows: Rows, threads: int
    ) -> np.ndarray:
        """Apply `finish` to the members' evidence, a chunk of rows at a time."""

        def work(chunk: slice) -> np.ndarray:
            return finish(self._member_evidence(rows[chunk], threads))

        for space in np.flatnonzero(self._weights[2:]):
            self._neighbors[space].index(threads)  # Now, or each thread would build its own.
        width = len(self._features.coordinate_columns) + len(self.log_prior)
        size = max(256, _CELLS_AT_ONCE // width)
        return np.concatenate(map_chunks(work, len(rows), size, threads, say("Predicting")))

    def _member_evidence(self, rows: Rows, threads: int) -> np.ndarray:
        """A member of weight 0 is not asked."""
        wanted = self._weights > 0
        evidence = np.zeros((len(rows), len(wanted), len(self.log_prior)))
        points = self._features.coordinates(rows)
        if wanted[0]:
            evidence[:, 0] = self._bayes.evidence(rows)
        if wanted[1]:
            evidence[:, 1] = self._bells.evidence(points)
        for space in np.flatnonzero(wanted[2:]):
            sharpness = [self._reaches[space].sharpness]
            votes, _ = self._neighbors[space].evidence(points, sharpness, threads)
            evidence[:, 2 + space] = votes[:, 0]
        return evidence

    def _blend(self, evidence: np.ndarray) -> np.ndarray:
        """Probabilities whose first maximum is the winner: of tied classes, the commonest."""
        scores = self.log_prior + (evidence * self._weights[:, None]).sum(axis=1)
        shares = np.exp(log_softmax(scores))
        largest = shares.max(axis=1)
        tied = shares >= largest[:, None] - _TIE
        rows = np.flatnonzero(tied.sum(axis=1) > 1)
        winners = np.where(tied[rows], self.log_prior, -np.inf).argmax(axis=1)
        shares[rows, winners] = np.nextafter(largest[rows], 2)
        return shares

    def state(self) -> State:
        return {
            "settings": asdict(self.settings),
            "numbers": self.rows.numbers,
            "codes": self.rows.codes,
            "labels": self.labels,
            "features": self._features.state(),
            "bayes": self._bayes.state(),
            "bells": self._bells.state(),
            "weights": self._weights,
            "spaces": [
                {"axes": neighbors.axes, **reach._asdict()}
                for neighbors, reach in zip(self._neighbors, self._reaches, strict=True)
            ],
        }

    @classmethod
    def restore(
        cls, state: State, n_numbers: int, levels: tuple[int, ...], n_classes: int
    ) -> "AutoModel":
        rows, labels = restore_rows(state, n_numbers, levels, n_classes)
        weights = checked_array(state, "weights", np.float64, len(MEMBER_NAMES))
        require((np.isfinite(weights) & (weights >= 0)).all(), "a weight is out of range")

        features = Features.restore(state["features"], n_numbers, tuple(levels))
        width = len(features.coordinate_columns)
        require(len(state["spaces"]) == 2, "it has the wrong number of members")
        spaces, reaches = [], []
        for space in state["spaces"]:
            axes = checked_array(space, "axes", np.float64, width, None)
            require(axes.shape[1] and (np.abs(axes) < 1e9).all(), "a distance is out of range")
            require(space["sharpness"] in SHARPNESSES, "its votes are out of range")
            low, high = map(int, space["equally_good"])
            spaces.append(axes)
            reaches.append(Reach(space["sharpness"], int(space["k"]), (low, high)))
        learned = Learned(
            WeightedBayes.restore(state["bayes"], features, n_classes),
            Bells.restore(state["bells"], width, n_classes),
            tuple(spaces),
        )
        settings = AutoSettings(**state["settings"])
        return cls(rows, labels, n_classes, settings, features, learned, weights, reaches)
