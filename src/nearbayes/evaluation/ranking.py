"""How well probabilities put a class's rows first, whatever the threshold."""

from collections.abc import Iterator
from dataclasses import dataclass
from operator import add
from typing import Any, NamedTuple

import numpy as np

from nearbayes.evaluation.estimates import Estimate, few_units, wilson
from nearbayes.models.decision import THRESHOLD_TOLERANCE, ThresholdCurve

TOP = 0.1  # The share of the rows that lift is of.
_THRESHOLDS = (0.9, 0.7, 0.5, 0.3, 0.2, 0.1, 0.05, 0.02, 0.01, 0.005, 0.002, 0.001)


class Step(NamedTuple):
    """What answering the positive class from a threshold up would do."""

    threshold: float
    share: float  # of all the rows
    recall: float
    precision: float


@dataclass(frozen=True, eq=False)
class Ranking:
    """Of the positive class, or the mean of each against the rest. NaN if only one was tested."""

    auc: Estimate
    average_precision: Estimate
    found_in_top: Estimate
    fewest: int  # rows or groups on the smaller side
    curve: ThresholdCurve | None  # of the positive class
    worth: float = 1.0  # of a trial, which is less among few groups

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
        present = np.unique(labels)
        sought = [c for c in present.tolist() if positive in (None, c) and len(present) > 1]
        if not sought:
            unknown = Estimate.of(np.nan, 0 * weights, groups)
            return cls(unknown, unknown, unknown, 0, None)
        totals: list[Estimate] = []
        fewest = 0
        for code in sought:
            hits = labels == code
            curve = ThresholdCurve.of(probabilities[:, code], hits, weights)
            found = [
                Estimate.of(value, weights * slopes, groups) * (1 / len(sought))
                for value, slopes in (f(curve, hits) for f in (_auc, _average_precision, _top))
            ]
            totals = list(map(add, totals, found)) if totals else found
            units = np.arange(len(hits)) if groups is None else groups
            fewest += min(int(np.count_nonzero(np.bincount(units, side))) for side in (hits, ~hits))
        auc, precision, top = totals
        own = None if positive is None else curve
        return cls(auc, precision, top, fewest, own, few_units(weights, groups))

    @property
    def lift(self) -> float:
        return self.found_in_top.value / TOP

    def interval(self, share: Estimate) -> tuple[float, float]:
        return wilson(min(share.value, 1), share.trials(self.fewest) * self.worth)

    def as_json(self) -> dict[str, Any]:
        return {
            "auc": self.auc.value,
            "auc_interval": self.interval(self.auc),
            "average_precision": self.average_precision.value,
            "average_precision_interval": self.interval(self.average_precision),
            "lift": self.lift,
            "lift_interval": [end / TOP for end in self.interval(self.found_in_top)],
        }

    def steps(self) -> Iterator[Step]:
        """At round thresholds, down to a third of the class's share. No two answer alike."""
        if not (curve := self.curve):
            return
        last = -1
        for threshold in _THRESHOLDS:
            at = int(np.count_nonzero(curve.thresholds >= threshold - THRESHOLD_TOLERANCE)) - 1
            if last < at and threshold >= curve.precision[-1] / 3:
                yield Step(threshold, curve.share[at], curve.recall[at], curve.precision[at])
                last = at


# Each gives its figure, and that figure's slope in each row's weight.


def _auc(curve: ThresholdCurve, hits: np.ndarray) -> tuple[float, np.ndarray]:
    """The share of (positive, other) pairs in the right order. The slopes are DeLong's."""
    others = curve.answered - curve.found

    def above(running: np.ndarray) -> np.ndarray:
        """The share of a side that is above each step. A tie counts half."""
        return (running - np.diff(running, prepend=0) / 2) / running[-1]

    beats, beaten = 1 - above(others), above(curve.found)
    auc = np.diff(curve.recall, prepend=0) @ beats
    slopes = ((beats - auc) / curve.found[-1], (beaten - auc) / others[-1])
    return auc, np.where(hits, *(side[curve.steps] for side in slopes))


def _average_precision(curve: ThresholdCurve, hits: np.ndarray) -> tuple[float, np.ndarray]:
    """A row moves the precision of its step and each later one, by (hit - precision) / rows."""
    gained, precision, steps = np.diff(curve.recall, prepend=0), curve.precision, curve.steps
    average = gained @ precision
    raised, lowered = (
        (gained * each / curve.answered)[::-1].cumsum()[::-1][steps] for each in (1, precision)
    )
    return average, hits * ((precision[steps] - average) / curve.found[-1] + raised) - lowered


def _top(curve: ThresholdCurve, hits: np.ndarray) -> tuple[float, np.ndarray]:
    """A row that enters the top pushes out others, which are hits as often as those at its edge."""
    recall, sizes = curve.recall_in_top(TOP), np.diff(curve.share, prepend=0)
    inside = ((TOP - curve.share + sizes) / sizes.clip(1e-300)).clip(0, 1)[curve.steps]
    edge = (curve.recall_in_top(1.5 * TOP) - curve.recall_in_top(TOP / 2)) / TOP
    pushed = edge * (inside - TOP) / curve.answered[-1]
    return recall, hits * (inside - recall) / curve.found[-1] - pushed
