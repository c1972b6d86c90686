"""Scores, all computed from tallies that add up over batches of rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nearbayes.evaluation.estimates import wilson
from nearbayes.models.decision import decide

# Otherwise one certain mistake, which kNN makes whenever its neighbours agree, costs infinity.
PROBABILITY_FLOOR = 0.001


class Answers(NamedTuple):
    probabilities: np.ndarray  # (rows, classes)
    predictions: np.ndarray  # class codes
    sets: np.ndarray | None = None  # (rows, classes)

    @classmethod
    def of(cls, probabilities: np.ndarray) -> "Answers":
        return cls(probabilities, decide(probabilities))

    @property
    def confidence(self) -> np.ndarray:
        return self.probabilities[np.arange(len(self.predictions)), self.predictions]

    def at(self, rows: np.ndarray) -> "Answers":
        sets = None if self.sets is None else self.sets[rows]
        return Answers(self.probabilities[rows], self.predictions[rows], sets)

    def losses(self, labels: np.ndarray) -> np.ndarray:
        floored = np.maximum(self.probabilities, PROBABILITY_FLOOR)
        return -np.log(floored[np.arange(len(labels)), labels] / floored.sum(axis=1))


@dataclass(frozen=True)
class Scores:
    """One model's results. A share of no rows, such as an absent class's recall, is NaN."""

    confusion: np.ndarray  # rows by (true class, predicted class)
    weighed: np.ndarray  # the same by weight, which every share goes by
    total_loss: float
    sets: np.ndarray  # by true class: the weight that its sets hold it in, and their weighted size
    worth: float = 1.0  # of a row, beside one that is independent and unweighted

    def __add__(self, other: "Scores") -> "Scores":
        return Scores(
            self.confusion + other.confusion,
            self.weighed + other.weighed,
            self.total_loss + other.total_loss,
            self.sets + other.sets,
        )

    @classmethod
    def of(
        cls, labels: np.ndarray, answers: Answers, weights: np.ndarray | None = None
    ) -> "Scores":
        classes = answers.probabilities.shape[1]
        pairs = labels.astype(np.int64) * classes + answers.predictions
        confusion = weighed = np.bincount(pairs, minlength=classes**2).reshape(classes, classes)
        if weights is None:
            weights = np.ones(len(labels))
        else:
            weighed = np.bincount(pairs, weights, classes**2).reshape(classes, classes)
        sets = np.zeros((2, classes))
        if answers.sets is not None:
            by_row = answers.sets[np.arange(len(labels)), labels], answers.sets.sum(axis=1)
            sets[:] = [np.bincount(labels, weights * each, classes) for each in by_row]
        return cls(confusion, weighed, float((weights * answers.losses(labels)).sum()), sets)

    @property
    def rows(self) -> int:
        return int(self.confusion.sum())

    @property
    def weight(self) -> float:
        return float(self.weighed.sum())

    @property
    def class_weights(self) -> np.ndarray:
        return self.weighed.sum(axis=1)

    @property
    def errors(self) -> int:
        return self.rows - int(self.confusion.trace())

    @property
    def error_rate(self) -> float:
        return float((self.weight - self.weighed.trace()) / self.weight)

    @property
    def accuracy(self) -> float:
        return float(self.weighed.trace() / self.weight)

    @property
    def accuracy_interval(self) -> tuple[float, float]:
        return wilson(min(self.accuracy, 1), self.rows * self.worth)

    @property
    def balanced_accuracy(self) -> float:
        """The mean recall of the classes that were tested."""
        return float(np.nanmean(self.recall))

    @property
    def log_loss(self) -> float:
        return self.total_loss / self.weight

    @property
    def class_rows(self) -> np.ndarray:
        return self.confusion.sum(axis=1)

    @property
    def precision(self) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            return self.weighed.diagonal() / self.weighed.sum(axis=0)

    @property
    def recall(self) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            return self.weighed.diagonal() / self.class_weights

    def cost(self, costs: np.ndarray) -> float:
        """Of the average row."""
        return float((self.weighed * costs).sum() / self.weight)

    def coverage(self, code: int | slice = slice(None)) -> tuple[float, float]:
        """How often the sets hold the truth, and their mean size: in all, or in one class."""
        held, size = (own[code].sum() for own in self.sets)
        weight = self.class_weights[code].sum() or np.nan
        return float(held / weight), float(size / weight)

    def commonest_mistakes(self, limit: int) -> list[tuple[int, int, int]]:
        """(true class, predicted class, rows), commonest first."""
        true, predicted = np.nonzero(self.confusion - np.diag(self.confusion.diagonal()))
        rows = self.confusion[true, predicted]
        order = np.argsort(-rows, kind="stable")[:limit]
        return [(int(true[i]), int(predicted[i]), int(rows[i])) for i in order]


@dataclass(frozen=True)
class Tally:
    """Several models' results on the same rows. Tallies of different rows add."""

    scores: dict[str, Scores]
    both_right: np.ndarray  # rows by (model, model), in the order of `scores`

    def __add__(self, other: "Tally") -> "Tally":
        scores = {name: mine + other.scores[name] for name, mine in self.scores.items()}
        return Tally(scores, self.both_right + other.both_right)

    @classmethod
    def of(
        cls, labels: np.ndarray, answers: Mapping[str, Answers], weights: np.ndarray | None = None
    ) -> "Tally":
        right = np.array([own.predictions == labels for own in answers.values()], np.int64)
        scores = {name: Scores.of(labels, own, weights) for name, own in answers.items()}
        return cls(scores, right @ right.T)

    def only_right(self, model: str, rival: str) -> int:
        """How many rows `model` got right and `rival` got wrong."""
        i, j = map(list(self.scores).index, (model, rival))
        return int(self.both_right[i, i] - self.both_right[i, j])
