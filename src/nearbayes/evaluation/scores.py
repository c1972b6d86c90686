"""Scores, all computed from tallies that add up over batches of rows."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nearbayes.model.decision import decide

# Otherwise one certain mistake, which kNN makes whenever its neighbours agree, costs infinity.
PROBABILITY_FLOOR = 0.001
_Z_95 = 1.959963984540054


class Answers(NamedTuple):
    probabilities: np.ndarray  # (rows, classes)
    predictions: np.ndarray  # class codes

    @classmethod
    def of(cls, probabilities: np.ndarray) -> "Answers":
        return cls(probabilities, decide(probabilities))

    @property
    def confidence(self) -> np.ndarray:
        return self.probabilities[np.arange(len(self.predictions)), self.predictions]


@dataclass(frozen=True)
class Scores:
    """One model's results. A share of no rows, such as an absent class's recall, is NaN."""

    confusion: np.ndarray  # rows by (true class, predicted class)
    total_loss: float

    def __add__(self, other: "Scores") -> "Scores":
        return Scores(self.confusion + other.confusion, self.total_loss + other.total_loss)

    @classmethod
    def of(cls, labels: np.ndarray, answers: Answers) -> "Scores":
        probabilities, predictions = answers
        classes = probabilities.shape[1]
        pairs = labels.astype(np.int64) * classes + predictions
        confusion = np.bincount(pairs, minlength=classes**2).reshape(classes, classes)
        floored = np.maximum(probabilities, PROBABILITY_FLOOR)
        given_to_truth = floored[np.arange(len(labels)), labels] / floored.sum(axis=1)
        return cls(confusion, float(-np.log(given_to_truth).sum()))

    @property
    def rows(self) -> int:
        return int(self.confusion.sum())

    @property
    def errors(self) -> int:
        return self.rows - int(self.confusion.trace())

    @property
    def error_rate(self) -> float:
        return self.errors / self.rows

    @property
    def accuracy(self) -> float:
        return (self.rows - self.errors) / self.rows

    @property
    def accuracy_interval(self) -> tuple[float, float]:
        """Wilson's 95% interval, which stays sensible with few rows or no errors."""
        pull = _Z_95**2 / self.rows
        centre = (self.accuracy + pull / 2) / (1 + pull)
        reach = math.sqrt(pull * (self.accuracy * self.error_rate + pull / 4)) / (1 + pull)
        return max(0.0, centre - reach), min(1.0, centre + reach)

    @property
    def balanced_accuracy(self) -> float:
        """The mean recall of the classes that were tested."""
        return float(np.nanmean(self.recall))

    @property
    def log_loss(self) -> float:
        return self.total_loss / self.rows

    @property
    def class_rows(self) -> np.ndarray:
        return self.confusion.sum(axis=1)

    @property
    def precision(self) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            return self.confusion.diagonal() / self.confusion.sum(axis=0)

    @property
    def recall(self) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            return self.confusion.diagonal() / self.class_rows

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
    def of(cls, labels: np.ndarray, answers: Mapping[str, Answers]) -> "Tally":
        right = np.array([own.predictions == labels for own in answers.values()], np.int64)
        scores = {name: Scores.of(labels, own) for name, own in answers.items()}
        return cls(scores, right @ right.T)

    def only_right(self, model: str, rival: str) -> int:
        """How many rows `model` got right and `rival` got wrong."""
        i, j = map(list(self.scores).index, (model, rival))
        return int(self.both_right[i, i] - self.both_right[i, j])
