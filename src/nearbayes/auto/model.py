"""The blend: a class's score is its log prior plus each member's evidence times its weight."""

from dataclasses import asdict, dataclass
from numbers import Integral
from typing import NamedTuple

import numpy as np

from nearbayes.auto.bells import Bells
from nearbayes.auto.blend import log_shares, log_softmax
from nearbayes.auto.features import Features
from nearbayes.auto.naive import WeightedBayes
from nearbayes.auto.neighbors import SHARPNESSES, Neighbors, Reach, SimilarRow
from nearbayes.auto.training import Learned, train
from nearbayes.errors import InputError
from nearbayes.state import State, checked_array, require
from nearbayes.table.rows import BLANK, Rows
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
        self._neighbors = [Neighbors(features, a, rows, labels, self.log_prior) for a in spaces]

    @classmethod
    def fit(
        cls, rows: Rows, labels: np.ndarray, n_classes: int, settings: AutoSettings, threads: int
    ) -> "AutoModel":
        trained = train(rows, labels, n_classes, settings.random_state, threads)
        own = Rows(rows.numbers.copy(), rows.codes.copy(), rows.levels)
        return cls(own, labels.copy(), n_classes, settings, *trained)

    @property
    def members(self) -> list[Member]:
        choices = [(), (), *((reach.k, reach.equally_good) for reach in self._reaches)]
        described = zip(MEMBER_NAMES, self._weights.tolist(), choices, strict=True)
        return [Member(name, weight, *choice) for name, weight, choice in described]

    @property
    def column_weights(self) -> tuple[np.ndarray, np.ndarray]:
        """Each column's weight in naive Bayes, and its share of the weighted squared distance."""
        features = self._features
        bayes = np.bincount(features.term_columns, self._bayes.weights, features.n_columns)
        costs = np.square(self._neighbors[0].axes).sum(axis=1) * features.coordinate_variances
        shares = np.bincount(features.coordinate_columns, costs, features.n_columns)
        return bayes, shares / (shares.sum() or 1)

    def probabilities(self, rows: Rows, threads: int) -> np.ndarray:
        def work(chunk: slice) -> np.ndarray:
            evidence = self._member_evidence(rows[chunk], self._weights > 0, threads)
            return self._settled(self.log_prior + (evidence * self._weights[:, None]).sum(axis=1))

        return np.concatenate(map_chunks(work, len(rows), self._chunk, 1, "Predicting"))

    def member_probabilities(self, rows: Rows, threads: int) -> np.ndarray:
        """(rows, members, classes): what each member would say alone, whatever its weight."""

        def work(chunk: slice) -> np.ndarray:
            evidence = self._member_evidence(rows[chunk], np.ones(len(MEMBER_NAMES), bool), threads)
            return np.exp(log_softmax(self.log_prior + evidence))

        return np.concatenate(map_chunks(work, len(rows), self._chunk, 1, "Predicting"))

    def evidence(self, rows: Rows, threads: int) -> Evidence:
        members = self._member_evidence(rows, self._weights > 0, threads) * self._weights[:, None]
        points = self._features.coordinates(rows)
        columns = self._weights[0] * self._bayes.column_evidence(rows)
        np.add.at(
            columns,
            (slice(None), self._features.coordinate_columns[self._bells.used]),
            self._weights[1] * self._bells.coordinate_evidence(points),
        )
        space = int(self._weights[2:].round(6).argmax())
        sharpness = self._reaches[space].sharpness
        similar = self._neighbors[space].similar_rows(points, sharpness, SIMILAR_ROWS, threads)
        scores = self.log_prior + members.sum(axis=1)
        return Evidence(
            scores, self.log_prior, members, columns, members[:, 2:].sum(axis=1), similar
        )

    @property
    def _chunk(self) -> int:
        width = len(self._features.coordinate_columns) + len(self.log_prior)
        return max(256, _CELLS_AT_ONCE // width)

    def _member_evidence(self, rows: Rows, wanted: np.ndarray, threads: int) -> np.ndarray:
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

    def _settled(self, scores: np.ndarray) -> np.ndarray:
        """Probabilities whose first maximum is the winner: of tied classes, the commonest."""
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
        labels = checked_array(state, "labels", np.int32, None)
        numbers = checked_array(state, "numbers", np.float64, len(labels), n_numbers)
        codes = checked_array(state, "codes", np.int32, len(labels), len(levels))
        require(len(labels), "it has no rows")
        require(((labels >= 0) & (labels < n_classes)).all(), "a label is out of range")
        require(((codes >= BLANK) & (codes < levels)).all(), "a category is out of range")
        require(not np.isinf(numbers).any(), "a number is infinite")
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
        rows, settings = Rows(numbers, codes, tuple(levels)), AutoSettings(**state["settings"])
        return cls(rows, labels, n_classes, settings, features, learned, weights, reaches)
