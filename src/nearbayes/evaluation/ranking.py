"""Ranking metrics, which need no threshold: ROC AUC, average precision and lift."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from nearbayes.evaluation.uncertainty import Estimate, small_sample_factor, wilson_interval
from nearbayes.models.decision import THRESHOLD_TOLERANCE, ThresholdCurve

TOP = 0.1  # Lift is that of this share of the rows, with the highest probabilities.
_ROUND_THRESHOLDS = (0.9, 0.7, 0.5, 0.3, 0.2, 0.1, 0.05, 0.02, 0.01, 0.005, 0.002, 0.001)


class OperatingPoint(NamedTuple):
    """What predicting the positive class from a threshold up would do."""

    threshold: float
    share: float  # of all the rows
    recall: float
    precision: float


@dataclass(frozen=True, eq=False)
class Ranking:
    """Of the positive class, or else the macro average of each class against the rest.

    The metrics are NaN if only one class was tested.
    """

    auc: Estimate
    average_precision: Estimate
    recall_in_top: Estimate
    n_minority: int  # rows or groups on the smaller side
    curve: ThresholdCurve | None  # of the positive class
    size_factor: float = 1.0  # from `small_sample_factor`: it widens the intervals

    @classmethod
    def of(
        cls,
        labels: np.ndarray,
        probabilities: np.ndarray,
        positive: int | None,
        weights: np.ndarray | None = None,
        groups: np.ndarray | None = None,
    ) -> "Ranking":
        """`groups` are codes from 0."""
        weights = np.ones(len(labels)) if weights is None else weights / weights.mean()
        present = np.unique(labels).tolist()
        codes = [code for code in present if positive in (None, code)]
        if len(present) < 2 or not codes:
            unknown = Estimate.of(np.nan, 0 * weights, groups)
            return cls(unknown, unknown, unknown, 0, None)
        zero = Estimate.of(0, 0 * weights, groups)
        averages = dict.fromkeys(_METRICS, zero)
        units = np.arange(len(labels)) if groups is None else groups
        n_minority = 0
        for code in codes:
            is_positive = labels == code
            curve = ThresholdCurve.of(probabilities[:, code], is_positive, weights)
            for metric in _METRICS:
                value, derivatives = metric(curve, is_positive)
                estimate = Estimate.of(value, weights * derivatives, groups)
                averages[metric] += estimate * (1 / len(codes))
            n_positive = np.count_nonzero(np.bincount(units, is_positive))
            n_negative = np.count_nonzero(np.bincount(units, ~is_positive))
            n_minority += int(min(n_positive, n_negative))
        return cls(
            auc=averages[_auc],
            average_precision=averages[_average_precision],
            recall_in_top=averages[_recall_in_top],
            n_minority=n_minority,
            curve=None if positive is None else curve,
            size_factor=small_sample_factor(weights, groups),
        )

    @property
    def lift(self) -> float:
        return self.recall_in_top.value / TOP

    def interval(self, metric: Estimate) -> tuple[float, float]:
        """A Wilson interval on the effective sample size."""
        n_trials = metric.effective_trials(self.n_minority) * self.size_factor
        return wilson_interval(min(metric.value, 1), n_trials)

    def as_json(self) -> dict[str, Any]:
        return {
            "auc": self.auc.value,
            "auc_interval": self.interval(self.auc),
            "average_precision": self.average_precision.value,
            "average_precision_interval": self.interval(self.average_precision),
            "lift": self.lift,
            "lift_interval": [end / TOP for end in self.interval(self.recall_in_top)],
        }

    def operating_points(self) -> Iterator[OperatingPoint]:
        """At round thresholds, down to a third of the class's share. No two pick the same rows."""
        curve = self.curve
        if curve is None:
            return
        base_rate = curve.precision[-1]
        previous = -1
        for threshold in _ROUND_THRESHOLDS:
            step = int(np.count_nonzero(curve.thresholds >= threshold - THRESHOLD_TOLERANCE)) - 1
            if step > previous and threshold >= base_rate / 3:
                share = curve.share[step]
                yield OperatingPoint(threshold, share, curve.recall[step], curve.precision[step])
                previous = step


# Each metric returns its value, and its derivative in each row's weight.


def _auc(curve: ThresholdCurve, is_positive: np.ndarray) -> tuple[float, np.ndarray]:
    """The share of (positive, negative) pairs in the right order. The derivatives are DeLong's."""
    positives = curve.true_positives
    negatives = curve.predicted_positives - curve.true_positives

    def share_above(cumulative: np.ndarray) -> np.ndarray:
        """A tie counts half."""
        return (cumulative - np.diff(cumulative, prepend=0) / 2) / cumulative[-1]

    negatives_below = 1 - share_above(negatives)
    positives_above = share_above(positives)
    auc = np.diff(curve.recall, prepend=0) @ negatives_below
    of_positive = (negatives_below - auc) / positives[-1]
    of_negative = (positives_above - auc) / negatives[-1]
    return auc, np.where(is_positive, of_positive[curve.steps], of_negative[curve.steps])


def _average_precision(curve: ThresholdCurve, is_positive: np.ndarray) -> tuple[float, np.ndarray]:
    """A row moves the precision of its step, and of each later one, by (y - precision) / picked."""
    recall_gains = np.diff(curve.recall, prepend=0)
    precision = curve.precision
    average = recall_gains @ precision

    def from_each_row_on(by_step: np.ndarray) -> np.ndarray:
        return by_step[::-1].cumsum()[::-1][curve.steps]

    raised = from_each_row_on(recall_gains / curve.predicted_positives)
    lowered = from_each_row_on(recall_gains * precision / curve.predicted_positives)
    through_recall = (precision[curve.steps] - average) / curve.true_positives[-1]
    return average, is_positive * (through_recall + raised) - lowered


def _recall_in_top(curve: ThresholdCurve, is_positive: np.ndarray) -> tuple[float, np.ndarray]:
    """A row that gains weight in the top pushes out rows at its edge, and their positives."""
    recall = curve.recall_in_top(TOP)
    step_shares = np.diff(curve.share, prepend=0)
    share_before = curve.share - step_shares
    inside = ((TOP - share_before) / step_shares.clip(1e-300)).clip(0, 1)[curve.steps]
    slope_at_edge = (curve.recall_in_top(1.5 * TOP) - curve.recall_in_top(TOP / 2)) / TOP
    pushed_out = slope_at_edge * (inside - TOP) / curve.predicted_positives[-1]
    return recall, is_positive * (inside - recall) / curve.true_positives[-1] - pushed_out


_METRICS: tuple[Callable[[ThresholdCurve, np.ndarray], tuple[float, np.ndarray]], ...] = (
    _auc,
    _average_precision,
    _recall_in_top,
)
