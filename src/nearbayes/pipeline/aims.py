"""What the user wants of a model's answers, and the rule that gives it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from nearbayes.cells.matching import level_text
from nearbayes.core.errors import InputError, notify
from nearbayes.core.messages import say
from nearbayes.core.messages.layout import percent
from nearbayes.core.messages.wording import join_with_and, quoted_list
from nearbayes.data.examples import effective_sample_size
from nearbayes.data.labels import class_code
from nearbayes.models.decision import DecisionRule, ThresholdCurve
from nearbayes.pipeline.costs import cost_matrix, read_costs
from nearbayes.pipeline.out_of_fold import Unseen

_RULES = ("threshold", "costs", "recall", "precision", "top")
_TARGETS = ("recall", "precision", "top", "coverage")
_FEWEST_ANSWERS = 10  # A precision among fewer rows is luck.
_NEARLY_ALL = 0.9  # A rule that uses less of its budget than this says so.


class OutOfReach(InputError):
    """This model cannot meet the target, though another might."""


@dataclass(frozen=True)
class Aim:
    positive: Any = None  # a label
    threshold: float | None = None
    costs: Any = None
    recall: float | None = None
    precision: float | None = None
    top: float | None = None
    coverage: float | None = None

    def __post_init__(self) -> None:
        if len(rules := [f"--{name}" for name in _RULES if name in self.given]) > 1:
            names = join_with_and(rules)
            raise InputError(say("{names} are different rules. Give one.", names=names))
        for name in ("threshold", *_TARGETS):
            if (share := getattr(self, name)) is not None:
                ends = {"threshold": (0, 1), "recall": (1,), "precision": (1,)}.get(name, ())
                if not isinstance(share, Real) or not (0 < float(share) < 1 or share in ends):
                    raise InputError(
                        say(
                            "--{name} is {share!r}. Give a share between 0 and 1, such as 0.8.",
                            name=name,
                            share=share,
                        )
                    )
                object.__setattr__(self, name, float(share))
        if self.costs is not None:
            object.__setattr__(self, "costs", read_costs(self.costs))

    @property
    def given(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}

    @property
    def targets(self) -> list[str]:
        """The options that only held-out answers can settle."""
        return [f"--{name}" for name in _TARGETS if name in self.given]

    @property
    def has_threshold(self) -> bool:
        return isinstance(self.costs, tuple) or bool(self.given.keys() & {*_RULES} - {"costs"})

    def settled(self, classes: np.ndarray, counts: np.ndarray) -> "Aim":
        """With everything by label, so that it means the same in a fold as in the whole table."""
        positive, costs, labels = self.positive_among(classes, counts), self.costs, classes.tolist()
        if costs is not None and not isinstance(costs, tuple):
            matrix = cost_matrix(costs, classes, positive).tolist()
            costs = {
                t: dict(zip(labels, row, strict=True))
                for t, row in zip(labels, matrix, strict=True)
            }
        return replace(self, positive=None if positive is None else labels[positive], costs=costs)

    def positive_among(self, classes: np.ndarray, counts: np.ndarray) -> int | None:
        """Of two classes the rarer, or the later if neither is, unless one was named."""
        if self.positive is not None:
            return class_code(classes, self.positive, "--positive")
        if len(classes) != 2 and self.has_threshold:
            raise InputError(
                say(
                    "Name the class to find with --positive (positive= in Python): {names}.",
                    names=quoted_list(classes.tolist(), 10),
                )
            )
        return int(counts[1] <= counts[0]) if len(classes) == 2 else None

    def rule(
        self, classes: np.ndarray, counts: np.ndarray, held_out: Callable[[], Unseen]
    ) -> DecisionRule:
        positive = self.positive_among(classes, counts)
        threshold = self.threshold
        costs = cutoffs = None
        if self.costs is not None:
            costs = cost_matrix(self.costs, classes, positive)
        if isinstance(self.costs, tuple):
            threshold = self.costs[1] / sum(self.costs)
        if self.targets:
            unseen = held_out()
            if self.has_threshold and threshold is None:
                scores = unseen.probabilities[:, positive]
                curve = ThresholdCurve.of(scores, unseen.labels == positive, unseen.weights)
                threshold = self._threshold(curve, str(classes[positive]))
            if self.coverage:
                cutoffs = _cutoffs(unseen, self.coverage, classes)
        names = np.array([level_text(label) for label in classes.tolist()], object)
        asked = self.settled(names, counts).given
        return DecisionRule(positive, threshold, costs, cutoffs, asked)

    def _threshold(self, curve: ThresholdCurve, label: str) -> float:
        """Halfway to the next probability down. The last step answers every row, so is no rule."""
        if not curve.found[-1] or len(curve.thresholds) < 2:
            raise OutOfReach(
                say(
                    "The held-out rows cannot set a threshold for {label}: they have none of it, "
                    "or all get one probability. Use --threshold.",
                    label=label,
                )
            )
        recall, precision, share = curve.recall[:-1], curve.precision[:-1], curve.share[:-1]
        if self.recall:
            steps = np.flatnonzero(recall >= self.recall - 1e-9)[:1]
            best = say(
                "a recall of {share}, short of answering {label} for every row",
                share=percent(recall[-1]),
                label=label,
            )
        elif self.precision:
            rows = np.bincount(curve.steps).cumsum()[:-1]
            sound = rows >= min(
                _FEWEST_ANSWERS, rows[-1], rows[recall >= 0.5].min(initial=rows[-1])
            )
            steps = np.flatnonzero(sound & (precision >= self.precision - 1e-9))
            at = int(np.where(sound, precision, -1).argmax())
            best = say(
                "a precision of {share}, at a recall of {recall}",
                share=percent(precision[at]),
                recall=percent(recall[at]),
            )
        else:
            steps = np.flatnonzero(share <= (self.top or 0) + 1e-9)
            best = say(
                "{share} of the rows, which tie for the highest probability",
                share=percent(share[0]),
            )
        if not len(steps):
            (option,) = set(self.targets) - {"--coverage"}
            raise OutOfReach(
                say(
                    "{option} {target:g} cannot be met on held-out rows. The nearest is {best}.",
                    option=option,
                    target=self.given[option[2:]],
                    best=best,
                )
            )
        if self.top and share[steps[-1]] < _NEARLY_ALL * self.top:
            notify(
                say(
                    "--top {target:g} picks about {share} of the rows. The next rows tie, and "
                    "taking them too would make it {more}.",
                    target=self.top,
                    share=percent(share[steps[-1]]),
                    more=percent(curve.share[steps[-1] + 1]),
                )
            )
        return float(curve.thresholds[steps[-1] : steps[-1] + 2].mean())


def _cutoffs(unseen: Unseen, coverage: float, classes: np.ndarray) -> np.ndarray:
    """Class-conditional (Mondrian) conformal prediction: each class has a cutoff of its own."""
    rows = effective_sample_size(unseen.weights, len(unseen.labels))
    if rows / (rows + 1) < coverage - 1e-12:
        raise OutOfReach(
            say(
                "--coverage {target:g} cannot be met: {rows:,.0f} held-out rows can vouch for "
                "{share} at most.",
                target=coverage,
                rows=rows,
                share=percent(rows / (rows + 1)),
            )
        )
    cutoffs = [_class_cutoff(unseen, code, coverage) for code in range(len(classes))]
    if scarce := [str(classes[code]) for code, cutoff in enumerate(cutoffs) if cutoff is None]:
        notify(
            say(
                "These classes have too few held-out rows or groups for --coverage {target:g}, so "
                "they are in every prediction set: {names}.",
                target=coverage,
                names=quoted_list(scarce),
            )
        )
    return np.array([cutoff or 0.0 for cutoff in cutoffs])


def _class_cutoff(unseen: Unseen, code: int, coverage: float) -> float | None:
    """The conformal quantile: a new row is as likely to fall in any gap among the held-out ones."""
    members = np.flatnonzero(unseen.labels == code)
    if not len(members):
        return None
    weights = np.ones(len(members)) if unseen.weights is None else unseen.weights[members]
    # The rows of one group stand or fall together, so they count once.
    units = weights if unseen.groups is None else np.bincount(unseen.groups[members], weights)
    size = effective_sample_size(units, len(units))
    curve = ThresholdCurve.of(
        unseen.probabilities[members, code], np.ones(len(members), bool), weights
    )
    steps = np.flatnonzero(curve.share >= coverage * (size + 1) / size - 1e-12)
    return float(curve.thresholds[steps[0]]) if len(steps) else None
