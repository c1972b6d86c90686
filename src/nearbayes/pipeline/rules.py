"""From what the user asks for, such as a recall, to the decision rule that gives it."""

import math
from collections.abc import Callable
from dataclasses import astuple, dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from nearbayes.cells.levels import level_text
from nearbayes.core.errors import InputError, notify
from nearbayes.core.messages import say
from nearbayes.core.messages.layout import percent
from nearbayes.core.messages.wording import join_with_and, quoted_list
from nearbayes.data.examples import effective_sample_size
from nearbayes.data.labels import class_code
from nearbayes.data.schema import Schema
from nearbayes.models.decision import DecisionRule, ThresholdCurve, rarer_class
from nearbayes.models.out_of_fold import OutOfFold
from nearbayes.models.points import PointScale
from nearbayes.pipeline.costs import cost_matrix, read_costs

_THRESHOLD_OPTIONS = ("threshold", "costs", "recall", "precision", "top")
_RULE_OPTIONS = (*_THRESHOLD_OPTIONS, "accuracy")
_TUNED_OPTIONS = ("recall", "precision", "top", "accuracy", "coverage")
_ALLOWED_ENDS = {"threshold": (0, 1), "recall": (1,), "precision": (1,)}
_MIN_ALERTS = 10  # A precision among fewer rows is luck.
_NEARLY_ALL = 0.9  # A rule that uses less of its budget than this says so.
_ROUNDING = 1e-9


class UnreachableTarget(InputError):
    """This model cannot meet a target such as a recall, though another model might."""


@dataclass(frozen=True)
class DecisionOptions:
    positive: Any = None  # a label
    threshold: float | None = None
    costs: Any = None
    recall: float | None = None
    precision: float | None = None
    top: float | None = None
    coverage: float | None = None  # of the prediction sets, or of a numeric target's intervals
    accuracy: float | None = None
    points: Any = None

    def __post_init__(self) -> None:
        rules = [f"--{name}" for name in _RULE_OPTIONS if name in self.given]
        if len(rules) > 1:
            raise InputError(
                say("{names} are different rules. Give one.", names=join_with_and(rules))
            )
        for name in self.given.keys() & {"threshold", *_TUNED_OPTIONS}:
            object.__setattr__(self, name, _checked_share(name, getattr(self, name)))
        if self.costs is not None:
            object.__setattr__(self, "costs", read_costs(self.costs))
        if self.points is not None:
            object.__setattr__(self, "points", astuple(PointScale.parse(self.points)))

    @property
    def given(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}

    @property
    def tuned_flags(self) -> list[str]:
        """The flags that can only be met by tuning on out-of-fold predictions."""
        return [f"--{name}" for name in _TUNED_OPTIONS if name in self.given]

    @property
    def has_threshold(self) -> bool:
        """A matrix of costs has none, and neither has an accuracy."""
        if self.costs is not None:
            return isinstance(self.costs, tuple)
        return any(name in self.given for name in _THRESHOLD_OPTIONS)

    def check_task(self, schema: Schema) -> None:
        """A numeric target takes only a coverage."""
        for name in self.given:
            if name != "coverage":
                require_classes(schema, f"--{name}")

    def by_label(self, classes: np.ndarray, counts: np.ndarray) -> "DecisionOptions":
        """With no default left open, so that they mean the same in a fold as in the whole table."""
        positive = self.positive_code(classes, counts)
        labels = classes.tolist()
        costs = self.costs
        if costs is not None and not isinstance(costs, tuple):
            matrix = cost_matrix(costs, classes, positive).tolist()
            rows = (dict(zip(labels, row, strict=True)) for row in matrix)
            costs = dict(zip(labels, rows, strict=True))
        return replace(self, positive=None if positive is None else labels[positive], costs=costs)

    def positive_code(self, classes: np.ndarray, counts: np.ndarray) -> int | None:
        """The class that was named. Otherwise, of two classes, the rarer or else the later."""
        if self.positive is not None:
            return class_code(classes, self.positive, "--positive")
        if len(classes) == 2:
            return rarer_class(counts)
        if self.has_threshold or self.points:
            raise InputError(
                say(
                    "Name the class to find with --positive (positive= in Python): {names}.",
                    names=quoted_list(classes.tolist(), 10),
                )
            )
        return None

    def fit_rule(
        self, classes: np.ndarray, counts: np.ndarray, out_of_fold: Callable[[], OutOfFold[Any]]
    ) -> DecisionRule:
        """`out_of_fold` is called only if some option has to be tuned."""
        positive = self.positive_code(classes, counts)
        threshold = self.threshold
        costs = None
        cutoffs = None
        min_confidence = None
        if self.costs is not None:
            costs = cost_matrix(self.costs, classes, positive)
        if isinstance(self.costs, tuple):
            miss, false_alarm = self.costs
            threshold = false_alarm / (miss + false_alarm)
        if self.tuned_flags:
            validation = out_of_fold()
            if self.has_threshold and threshold is None:
                scores = validation.responses[:, positive]
                curve = ThresholdCurve.of(scores, validation.labels == positive, validation.weights)
                threshold = self._tuned_threshold(curve, str(classes[positive]))
            if self.accuracy:
                min_confidence = _min_confidence(validation, self.accuracy)
            if self.coverage:
                cutoffs = _conformal_cutoffs(validation, self.coverage, classes)
        names = np.array([level_text(label) for label in classes.tolist()], object)
        arguments = self.by_label(names, counts).given
        points = PointScale(*self.points) if self.points else None
        return DecisionRule(positive, threshold, costs, cutoffs, arguments, min_confidence, points)

    def _tuned_threshold(self, curve: ThresholdCurve, label: str) -> float:
        """Halfway from the lowest probability that is picked to the next one down."""
        if not curve.true_positives[-1] or len(curve.thresholds) < 2:
            raise UnreachableTarget(
                say(
                    "The held-out rows cannot set a threshold for {label}: they have none of it, "
                    "or all get one probability. Use --threshold.",
                    label=label,
                )
            )
        if self.recall:
            step = _step_for_recall(curve, self.recall, label)
        elif self.precision:
            step = _step_for_precision(curve, self.precision)
        else:
            step = _step_for_budget(curve, self.top or 0)
        return float(curve.thresholds[step : step + 2].mean())


def require_classes(schema: Schema, option: str) -> None:
    if schema.is_regression:
        raise InputError(
            say(
                "{option} needs classes, but the target is a number. Drop it, or fit with --task "
                "classify if the numbers stand for classes.",
                option=option,
            )
        )


def _checked_share(name: str, share: object) -> float:
    if isinstance(share, Real) and (0 < float(share) < 1 or share in _ALLOWED_ENDS.get(name, ())):
        return float(share)
    raise InputError(
        say(
            "--{name} is {share!r}. Give a share between 0 and 1, such as 0.8.",
            name=name,
            share=share,
        )
    )


# A curve's last step picks every row, which is no rule, so each search below leaves it out.


def _step_for_recall(curve: ThresholdCurve, target: float, label: str) -> int:
    recall = curve.recall[:-1]
    steps = np.flatnonzero(recall >= target - _ROUNDING)
    if len(steps):
        return int(steps[0])
    nearest = say(
        "a recall of {share}, short of answering {label} for every row",
        share=percent(recall[-1]),
        label=label,
    )
    raise _unreachable("--recall", target, nearest)


def _step_for_precision(curve: ThresholdCurve, target: float) -> int:
    recall = curve.recall[:-1]
    precision = curve.precision[:-1]
    n_alerts = np.bincount(curve.steps).cumsum()[:-1]
    alerts_for_half = n_alerts[recall >= 0.5].min(initial=n_alerts[-1])
    has_enough_alerts = n_alerts >= min(_MIN_ALERTS, alerts_for_half)
    steps = np.flatnonzero(has_enough_alerts & (precision >= target - _ROUNDING))
    if len(steps):
        return int(steps[-1])
    best = int(np.where(has_enough_alerts, precision, -1).argmax())
    nearest = say(
        "a precision of {share}, at a recall of {recall}",
        share=percent(precision[best]),
        recall=percent(recall[best]),
    )
    raise _unreachable("--precision", target, nearest)


def _step_for_budget(curve: ThresholdCurve, target: float) -> int:
    steps = np.flatnonzero(curve.share[:-1] <= target + _ROUNDING)
    if not len(steps):
        nearest = say(
            "{share} of the rows, which tie for the highest probability",
            share=percent(curve.share[0]),
        )
        raise _unreachable("--top", target, nearest)
    step = int(steps[-1])
    if curve.share[step] < _NEARLY_ALL * target:
        notify(
            say(
                "--top {target:g} picks about {share} of the rows. The next rows tie, and "
                "taking them too would make it {more}.",
                target=target,
                share=percent(curve.share[step]),
                more=percent(curve.share[step + 1]),
            )
        )
    return step


def _min_confidence(validation: OutOfFold[Any], target: float) -> float:
    """The lowest probability from which the answers are this accurate.

    Accuracy on the held-out rows flatters the cutoff that was chosen by it. So, as in conformal
    risk control, they are counted with one more row, whose answer is wrong.
    """
    probabilities = validation.responses
    is_right = probabilities.argmax(axis=1) == validation.labels
    curve = ThresholdCurve.of(probabilities.max(axis=1), is_right, validation.weights)
    n_rows = effective_sample_size(validation.weights, len(validation))
    one_row = curve.predicted_positives[-1] / n_rows
    accuracies = curve.true_positives / (curve.predicted_positives + one_row)
    steps = np.flatnonzero(accuracies >= target - _ROUNDING)
    if not len(steps):
        best = int(accuracies.argmax())
        nearest = say(
            "an accuracy of {accuracy}, on {share} of the rows",
            accuracy=percent(math.floor(1000 * accuracies[best]) / 1000),
            share=percent(curve.share[best]),
        )
        raise _unreachable("--accuracy", target, nearest)
    step = int(steps[-1])
    is_every_row = step == len(accuracies) - 1
    return 0.0 if is_every_row else float(curve.thresholds[step : step + 2].mean())


def _unreachable(option: str, target: float, nearest: str) -> UnreachableTarget:
    return UnreachableTarget(
        say(
            "{option} {target:g} cannot be met on held-out rows. The nearest is {best}.",
            option=option,
            target=target,
            best=nearest,
        )
    )


def _conformal_cutoffs(
    validation: OutOfFold[Any], coverage: float, classes: np.ndarray
) -> np.ndarray:
    """Class-conditional (Mondrian) conformal prediction: each class has its own cutoff."""
    n_rows = effective_sample_size(validation.weights, len(validation.labels))
    highest_coverage = n_rows / (n_rows + 1)
    if highest_coverage < coverage - 1e-12:
        raise UnreachableTarget(
            say(
                "--coverage {target:g} cannot be met: {rows:,.0f} held-out rows can guarantee "
                "{share} at most.",
                target=coverage,
                rows=n_rows,
                share=percent(highest_coverage),
            )
        )
    cutoffs = [_class_cutoff(validation, code, coverage) for code in range(len(classes))]
    too_rare = [str(classes[code]) for code, cutoff in enumerate(cutoffs) if cutoff is None]
    if too_rare:
        notify(
            say(
                "These classes have too few held-out rows or groups for --coverage {target:g}, so "
                "they are in every prediction set: {names}.",
                target=coverage,
                names=quoted_list(too_rare),
            )
        )
    return np.array([cutoff or 0.0 for cutoff in cutoffs])


def _class_cutoff(validation: OutOfFold[Any], code: int, coverage: float) -> float | None:
    """The conformal quantile of one class, or None if its rows are too few to have one.

    A new row is equally likely to fall in any of the n + 1 gaps among n exchangeable ones, so the
    cutoff must admit a share of coverage * (n + 1) / n of them.
    """
    members = np.flatnonzero(validation.labels == code)
    if not len(members):
        return None
    weights = np.ones(len(members)) if validation.weights is None else validation.weights[members]
    unit_weights = weights
    if validation.groups is not None:  # The rows of a group are not independent, and count once.
        unit_weights = np.bincount(validation.groups[members], weights)
    size = effective_sample_size(unit_weights, len(unit_weights))
    curve = ThresholdCurve.of(
        validation.responses[members, code], np.ones(len(members), bool), weights
    )
    steps = np.flatnonzero(curve.share >= coverage * (size + 1) / size - 1e-12)
    return float(curve.thresholds[steps[0]]) if len(steps) else None
