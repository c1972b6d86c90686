"""Metrics of predicted classes, all computed from counts that add up over batches of rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nearbayes.evaluation.uncertainty import wilson_interval
from nearbayes.models.decision import DecisionRule, decide
from nearbayes.pipeline.predictions import Assessment

# Otherwise one certain mistake, which kNN makes whenever its neighbours agree, costs infinity.
PROBABILITY_FLOOR = 0.001
LISTED_MISTAKES = 10


class ClassPredictions(NamedTuple):
    probabilities: np.ndarray  # (rows, classes)
    predictions: np.ndarray  # class codes
    sets: np.ndarray | None = None  # (rows, classes)
    # With --accuracy: a mask of the rows that are answered. The others too have a prediction here,
    # so that no score leaves them out unless it says so.
    answered: np.ndarray | None = None

    @classmethod
    def of(cls, probabilities: np.ndarray) -> "ClassPredictions":
        return cls(probabilities, decide(probabilities))

    @classmethod
    def by_rule(cls, probabilities: np.ndarray, rule: DecisionRule | None) -> "ClassPredictions":
        if rule is None:
            return cls.of(probabilities)
        predictions = rule.decide(probabilities)
        return cls(
            probabilities, predictions, rule.sets(probabilities), rule.answered(probabilities)
        )

    @property
    def n_columns(self) -> int:
        return self.probabilities.shape[1]

    @property
    def confidence(self) -> np.ndarray:
        return self.probabilities[np.arange(len(self.predictions)), self.predictions]

    def as_assessment(self) -> Assessment:
        """Without flags."""
        return Assessment(
            self.predictions, self.probabilities, [], self.sets, answered=self.answered
        )

    def take(self, rows: np.ndarray) -> "ClassPredictions":
        sets = None if self.sets is None else self.sets[rows]
        answered = None if self.answered is None else self.answered[rows]
        return ClassPredictions(self.probabilities[rows], self.predictions[rows], sets, answered)

    def recoded(self, codes: np.ndarray, n_classes: int) -> "ClassPredictions":
        """Widened to `n_classes`, where class i becomes `codes[i]`. The others get zeros."""

        def widened(values: np.ndarray) -> np.ndarray:
            wide = np.zeros((len(values), n_classes), values.dtype)
            wide[:, codes] = values
            return wide

        sets = None if self.sets is None else widened(self.sets)
        predictions = codes[self.predictions]
        return ClassPredictions(widened(self.probabilities), predictions, sets, self.answered)

    def log_losses(self, labels: np.ndarray) -> np.ndarray:
        floored = np.maximum(self.probabilities, PROBABILITY_FLOOR)
        return -np.log(floored[np.arange(len(labels)), labels] / floored.sum(axis=1))


@dataclass(frozen=True)
class ClassMetrics:
    """One model's results. A proportion of no rows, such as an absent class's recall, is NaN."""

    confusion: np.ndarray  # rows by (true class, predicted class)
    weighted_confusion: np.ndarray  # the same by weight; every proportion is computed from this
    total_log_loss: float
    covered: np.ndarray  # by true class: the weight of the rows whose prediction set holds it
    set_sizes: np.ndarray  # by true class: the weighted sum of the sets' sizes
    # `weighted_confusion` of only the answered rows, if a rule may leave some unanswered.
    answered_confusion: np.ndarray | None = None
    efficiency: float = 1.0  # the effective sample size, as a share of the rows

    @classmethod
    def of(
        cls, labels: np.ndarray, predicted: ClassPredictions, weights: np.ndarray | None = None
    ) -> "ClassMetrics":
        n_classes = predicted.probabilities.shape[1]
        cells = labels.astype(np.int64) * n_classes + predicted.predictions
        confusion = np.bincount(cells, minlength=n_classes**2).reshape(n_classes, n_classes)
        weighted_confusion = confusion
        if weights is None:
            weights = np.ones(len(labels))
        else:
            weighted_confusion = np.bincount(cells, weights, n_classes**2).reshape(confusion.shape)
        covered: np.ndarray = np.zeros(n_classes)
        set_sizes: np.ndarray = np.zeros(n_classes)
        if predicted.sets is not None:
            holds_label = predicted.sets[np.arange(len(labels)), labels]
            covered = np.bincount(labels, weights * holds_label, n_classes)
            set_sizes = np.bincount(labels, weights * predicted.sets.sum(axis=1), n_classes)
        total_log_loss = float((weights * predicted.log_losses(labels)).sum())
        answered = None
        if predicted.answered is not None:
            answered = np.bincount(cells, weights * predicted.answered, n_classes**2)
            answered = answered.reshape(confusion.shape)
        return cls(confusion, weighted_confusion, total_log_loss, covered, set_sizes, answered)

    def __add__(self, other: "ClassMetrics") -> "ClassMetrics":
        return ClassMetrics(
            self.confusion + other.confusion,
            self.weighted_confusion + other.weighted_confusion,
            self.total_log_loss + other.total_log_loss,
            self.covered + other.covered,
            self.set_sizes + other.set_sizes,
            self._answered + other._answered if self.abstains else None,
        )

    @property
    def rows(self) -> int:
        return int(self.confusion.sum())

    @property
    def weight(self) -> float:
        return float(self.weighted_confusion.sum())

    @property
    def class_rows(self) -> np.ndarray:
        return self.confusion.sum(axis=1)

    @property
    def class_weights(self) -> np.ndarray:
        return self.weighted_confusion.sum(axis=1)

    @property
    def errors(self) -> int:
        return self.rows - int(self.confusion.trace())

    @property
    def error_rate(self) -> float:
        return float((self.weight - self.weighted_confusion.trace()) / self.weight)

    @property
    def accuracy(self) -> float:
        return float(self.weighted_confusion.trace() / self.weight)

    @property
    def accuracy_interval(self) -> tuple[float, float]:
        return wilson_interval(min(self.accuracy, 1), self.rows * self.efficiency)

    @property
    def balanced_accuracy(self) -> float:
        """The mean recall of the classes that were tested."""
        return float(np.nanmean(self.recall))

    @property
    def log_loss(self) -> float:
        return self.total_log_loss / self.weight

    @property
    def precision(self) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            return self.weighted_confusion.diagonal() / self.weighted_confusion.sum(axis=0)

    @property
    def recall(self) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            return self.weighted_confusion.diagonal() / self.class_weights

    @property
    def has_sets(self) -> bool:
        return bool(self.set_sizes.any())

    @property
    def abstains(self) -> bool:
        return self.answered_confusion is not None

    @property
    def _answered(self) -> np.ndarray:
        answered = self.answered_confusion
        return self.weighted_confusion if answered is None else answered

    @property
    def answered_share(self) -> float:
        return float(self._answered.sum() / self.weight)

    @property
    def answered_by_class(self) -> np.ndarray:
        """The share of each true class's rows that are answered."""
        with np.errstate(invalid="ignore"):
            return self._answered.sum(axis=1) / self.class_weights

    @property
    def answered_accuracy(self) -> float:
        return float(self._answered.trace() / (self._answered.sum() or np.nan))

    def cost(self, costs: np.ndarray) -> float:
        """The mean cost of a row."""
        return float((self.weighted_confusion * costs).sum() / self.weight)

    def coverage(self, code: int | slice = slice(None)) -> tuple[float, float]:
        """How often the sets hold the true label, and their mean size: overall, or in one class."""
        weight = self.class_weights[code].sum() or np.nan
        return float(self.covered[code].sum() / weight), float(self.set_sizes[code].sum() / weight)

    def by_lowest_recall(self) -> np.ndarray:
        """Class codes. Of equal recall the larger class comes first, and untested ones last."""
        return np.lexsort((-self.class_rows, self.recall))

    def commonest_mistakes(self, limit: int) -> list[tuple[int, int, int]]:
        """(true class, predicted class, rows), commonest first."""
        true, predicted = np.nonzero(self.confusion - np.diag(self.confusion.diagonal()))
        counts = self.confusion[true, predicted]
        order = np.argsort(-counts, kind="stable")[:limit]
        return [(int(true[i]), int(predicted[i]), int(counts[i])) for i in order]


@dataclass(frozen=True)
class PairedMetrics:
    """Several models' results on the same rows. Those of different rows add up."""

    scores: dict[str, ClassMetrics]
    both_right: np.ndarray  # rows by (model, model), in the order of `scores`
    first_wrong: dict[str, list[int]]  # by model: the numbers of the first rows that it got wrong

    @classmethod
    def of(
        cls,
        labels: np.ndarray,
        by_model: Mapping[str, ClassPredictions],
        weights: np.ndarray | None = None,
        row_numbers: np.ndarray | None = None,
    ) -> "PairedMetrics":
        if row_numbers is None:
            row_numbers = np.arange(len(labels))
        right = np.array([model.predictions == labels for model in by_model.values()], np.int64)
        scores = {name: ClassMetrics.of(labels, model, weights) for name, model in by_model.items()}
        first_wrong = {
            name: row_numbers[is_right == 0][:LISTED_MISTAKES].tolist()
            for name, is_right in zip(by_model, right, strict=True)
        }
        return cls(scores, right @ right.T, first_wrong)

    def __add__(self, other: "PairedMetrics") -> "PairedMetrics":
        scores = {name: metrics + other.scores[name] for name, metrics in self.scores.items()}
        first_wrong = {
            name: sorted(rows + other.first_wrong[name])[:LISTED_MISTAKES]
            for name, rows in self.first_wrong.items()
        }
        return PairedMetrics(scores, self.both_right + other.both_right, first_wrong)

    def only_right(self, model: str, rival: str) -> int:
        """How many rows `model` got right and `rival` got wrong."""
        names = list(self.scores)
        i = names.index(model)
        j = names.index(rival)
        return int(self.both_right[i, i] - self.both_right[i, j])
