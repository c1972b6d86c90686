"""From probabilities to a predicted class, and the precision and recall of every threshold.

A decision rule changes the predicted class, and never the probabilities.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Annotated, Any

import numpy as np

from nearbayes.core.fields import Array, Between, Known
from nearbayes.core.messages import say
from nearbayes.core.messages.layout import percent
from nearbayes.core.state import require
from nearbayes.models.points import PointScale

# A vote of 1 in 10 must reach a threshold of 0.1, however either was rounded.
THRESHOLD_TOLERANCE = 1e-12


@dataclass(frozen=True, eq=False)
class DecisionRule:
    """A threshold decides if there is one, or else the costs. With neither, the likeliest wins."""

    # The class that the threshold applies to.
    positive: Annotated[int, Between(0, lambda known: known.n_classes - 1)] | None = None
    # From here up the positive class is predicted, and below it the likeliest of the others.
    threshold: Annotated[float, Between(0, 2)] | None = None
    # By (true class, predicted class). The class of least expected cost is predicted.
    costs: Annotated[np.ndarray, Array(float, "n_classes", "n_classes", low=0)] | None = None
    # The probability from which each class is in the prediction set.
    cutoffs: Annotated[np.ndarray, Array(float, "n_classes", low=0)] | None = None
    # What the user asked for, by parameter name.
    arguments: dict[str, Any] = field(default_factory=dict)
    # A row is answered only if its likeliest class has at least this probability.
    min_confidence: Annotated[float, Between(0, 2)] | None = None
    points: PointScale | None = None  # for a score of the positive class

    def validate(self, known: Known) -> None:
        needs_positive = self.threshold is not None or self.points is not None
        require(self.positive is not None or not needs_positive, "its rule names no class")

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        """Class codes. The classes lie along the last axis of `probabilities`."""
        if self.threshold is not None:
            likeliest_other = self._without_positive(probabilities).argmax(axis=-1)
            reached = probabilities[..., self.positive] >= self.threshold - THRESHOLD_TOLERANCE
            return np.where(reached, self.positive or 0, likeliest_other)
        if self.costs is not None:
            expected = self._expected_costs(probabilities)
            tolerance = THRESHOLD_TOLERANCE * self.costs.max()
            cheapest = expected <= expected.min(axis=-1, keepdims=True) + tolerance
            return np.where(cheapest, probabilities, -1).argmax(axis=-1)
        return probabilities.argmax(axis=-1)

    def answered(self, probabilities: np.ndarray) -> np.ndarray | None:
        """A mask of the rows that are sure enough to be answered. None if it never declines any."""
        if self.min_confidence is None:
            return None
        return probabilities.max(axis=-1) >= self.min_confidence - THRESHOLD_TOLERANCE

    def scores(self, probabilities: np.ndarray) -> np.ndarray | None:
        """Each row's points, if the rule has a scale of them."""
        if self.points is None:
            return None
        return self.points.scores(probabilities, self.positive or 0)

    def close_calls(self, probabilities: np.ndarray, ratio: float) -> np.ndarray:
        """Which rows' class would change if their odds moved by this ratio, which is below 1."""
        if self.threshold is not None:
            positive = probabilities[:, self.positive]
            # These two are equal exactly at the threshold.
            in_favour = positive * (1 - self.threshold)
            against = (1 - positive) * self.threshold
            near = np.minimum(in_favour, against) >= ratio * np.maximum(in_favour, against)
            others_close = _LIKELIEST.close_calls(self._without_positive(probabilities), ratio)
            return (near & (in_favour > 0)) | ((in_favour < against) & others_close)
        if self.costs is not None:
            expected = self._expected_costs(probabilities)
            contenders = ratio * expected <= expected.min(axis=1, keepdims=True)
        else:
            contenders = probabilities >= ratio * probabilities.max(axis=1, keepdims=True)
        return contenders.sum(axis=1) > 1

    def sets(self, probabilities: np.ndarray) -> np.ndarray | None:
        """(rows, classes): which are in each row's prediction set. The likeliest always is."""
        if self.cutoffs is None:
            return None
        largest = probabilities.max(axis=1, keepdims=True)
        return probabilities >= np.minimum(self.cutoffs, largest) - THRESHOLD_TOLERANCE

    def in_words(self, classes: list[str]) -> list[str]:
        """One sentence, or none if the likeliest class wins."""
        if self.threshold is not None:
            sentence = say(
                "Rule: predict {label} when its probability is at least {threshold}.",
                label=classes[self.positive or 0],
                threshold=percent(self.threshold),
            )
            return [sentence]
        if self.costs is not None:
            return [say("Rule: predict the class with the lowest expected cost.")]
        if self.min_confidence == 0:
            return [say("Rule: answer every row, since the model is accurate enough on them all.")]
        if self.min_confidence is not None:
            sentence = say(
                "Rule: answer when the likeliest class has a probability of at least {threshold}, "
                "and otherwise leave the prediction blank.",
                threshold=percent(self.min_confidence),
            )
            return [sentence]
        return []

    def points_in_words(self, classes: list[str]) -> list[str]:
        """What a score means, and the cut-off score that any threshold amounts to."""
        if self.points is None:
            return []
        label = classes[self.positive or 0]
        sentences = [self.points.in_words(label)]
        if self.threshold is not None and 0 < self.threshold < 1:
            sentence = say(
                "Cut-off: a score of {score:.2f} or less predicts {label}.",
                score=self.points.score_at(self.threshold),
                label=label,
            )
            sentences.append(sentence)
        return sentences

    def _without_positive(self, probabilities: np.ndarray) -> np.ndarray:
        is_positive = np.arange(probabilities.shape[-1]) == self.positive
        return np.where(is_positive, -1, probabilities)

    def _expected_costs(self, probabilities: np.ndarray) -> np.ndarray:
        return np.einsum("...t,tp->...p", probabilities, np.asarray(self.costs))


_LIKELIEST = DecisionRule()


def decide(probabilities: np.ndarray, rule: DecisionRule | None = None) -> np.ndarray:
    """Each row's class code. The model has settled any ties already, with `break_ties`."""
    return (rule or _LIKELIEST).decide(probabilities)


def rarer_class(counts: np.ndarray) -> int:
    """Of two classes, the one that is positive unless another is named. A tie goes to the later."""
    return int(counts[1] <= counts[0])


def format_prediction_set(labels: Iterable[str]) -> str:
    """A prediction set as one cell: a line of CSV, with semicolons between the labels."""
    return ";".join(map(_quoted_if_ambiguous, labels))


def _quoted_if_ambiguous(label: str) -> str:
    if ";" in label or label.startswith('"'):
        return '"' + label.replace('"', '""') + '"'
    return label


@dataclass(frozen=True, eq=False)
class ThresholdCurve:
    """Counts for one class at every threshold, from which ROC and precision-recall curves follow.

    There is one step for each distinct probability, from the highest down. Rows count by weight.
    """

    thresholds: np.ndarray
    true_positives: np.ndarray  # the positive rows at or above each threshold
    predicted_positives: np.ndarray  # all the rows at or above it
    steps: np.ndarray  # for each row, the position of its probability in `thresholds`

    @classmethod
    def of(
        cls, probabilities: np.ndarray, is_positive: np.ndarray, sample_weight: np.ndarray | None
    ) -> "ThresholdCurve":
        negated, steps = np.unique(-probabilities, return_inverse=True)
        if sample_weight is None:
            sample_weight = np.ones(len(probabilities))
        true_positives = np.bincount(steps, sample_weight * is_positive).cumsum()
        predicted_positives = np.bincount(steps, sample_weight).cumsum()
        return cls(-negated, true_positives, predicted_positives, steps)

    @property
    def recall(self) -> np.ndarray:
        return self.true_positives / self.true_positives[-1]

    @property
    def precision(self) -> np.ndarray:
        return self.true_positives / self.predicted_positives

    @property
    def share(self) -> np.ndarray:
        """The share of all the rows that are predicted positive."""
        return self.predicted_positives / self.predicted_positives[-1]

    def recall_in_top(self, share: float) -> float:
        """The recall in this share of the rows. Rows that tie at its edge count in part."""
        return float(np.interp(share, np.r_[0, self.share], np.r_[0, self.recall]))
