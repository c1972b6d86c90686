"""What every explanation has: the prediction, its flags, and a text, HTML and JSON form."""

import math
import shutil
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from nearbayes.core.messages import say
from nearbayes.core.messages.layout import Bold, amount, percent
from nearbayes.core.messages.page import Page, as_html, as_text
from nearbayes.data.decoding import Value
from nearbayes.data.rows import Rows
from nearbayes.data.schema import Schema
from nearbayes.models.decision import DecisionRule
from nearbayes.models.losses import SCORE_TIE

MAX_CLASSES = 5  # in the text form
BRIEF_ROWS = 3  # the nearest rows in a brief page
_ROUNDING = 1e-9  # A relative difference this small is only the error of the arithmetic.


class RaisedFlag(NamedTuple):
    flag: str  # as `predict` writes it, with any column
    name: str
    reason: str


class Interval(NamedTuple):
    lower: float
    upper: float
    coverage: float


@dataclass(frozen=True)
class Instance:
    """The row that is being explained, and what was predicted for it.

    A numeric target has one output, so there `prediction` and `focus` are 0.
    """

    schema: Schema
    classes: np.ndarray
    first_row: int  # the number that training rows are counted from
    row: Rows
    values: dict[str, Value]  # by column name, in the order of `row`
    responses: np.ndarray  # (outputs,)
    prediction: int
    raised_flags: list[RaisedFlag]
    focus: int  # the class to explain: the predicted one, unless the user asked for another
    rule: DecisionRule | None
    interval: Interval | None = None
    score: float | None = None  # on the model's scale of points
    is_answered: bool = True  # False if the rule leaves the row to a person

    @property
    def is_regression(self) -> bool:
        return self.schema.is_regression

    @property
    def number(self) -> float:
        """The response of a regressor."""
        return float(self.responses[0])

    def label(self, y: Any) -> Any:
        """A class code's label, or a number of the target, as a plain Python value."""
        return float(y) if self.is_regression else self.classes[y : y + 1].tolist()[0]

    def name(self, y: Any) -> str:
        """The same as text."""
        return amount(y) if self.is_regression else str(self.classes[y])

    def by_label(self, by_output: np.ndarray) -> Any:
        """For JSON: a figure for each class, in which the log of 0 is None, or else one number."""
        numbers = [number if math.isfinite(number) else None for number in by_output.tolist()]
        if self.is_regression:
            return numbers[0]
        return dict(zip(self.classes.tolist(), numbers, strict=True))

    def ranking(self, scores: np.ndarray) -> list[int]:
        """The focus, the predicted class, then the others from the likeliest down.

        `scores` orders the classes whose probabilities underflow to 0.
        """
        codes = np.arange(len(scores))
        sort_keys = (-scores, -self.responses, codes != self.prediction, codes != self.focus)
        return np.lexsort(sort_keys).tolist()


def effect(contributions: np.ndarray, compared: Sequence[int]) -> Any:
    """Contributions of (..., outputs) as one figure each.

    It is the log odds between two `compared` classes, or with one output the contribution itself.
    It is NaN if both classes have probability 0.
    """
    if len(compared) == 1:
        return contributions[..., compared[0]]
    with np.errstate(invalid="ignore"):
        return contributions[..., compared[0]] - contributions[..., compared[1]]


@dataclass(frozen=True, repr=False, eq=False)
class Explanation(ABC):
    """Why a row got its prediction. Print it, show it in a notebook, or call `to_dict`."""

    _instance: Instance

    @property
    def prediction(self) -> Any:
        """The label or the number. None if the rule leaves the row to a person."""
        instance = self._instance
        if instance.is_regression:
            return instance.number
        return instance.label(instance.prediction) if instance.is_answered else None

    @property
    def probabilities(self) -> dict[Any, float | None]:
        if self._instance.is_regression:
            raise AttributeError(say("A predicted number has no probabilities. Use interval."))
        return self._instance.by_label(self._instance.responses)

    @property
    def interval(self) -> tuple[float, float] | None:
        """The lower and upper end, for a predicted number."""
        interval = self._instance.interval
        return None if interval is None else (interval.lower, interval.upper)

    @property
    def flags(self) -> str:
        return ";".join(raised.flag for raised in self._instance.raised_flags)

    def to_dict(self) -> dict[str, Any]:
        """Every figure, unrounded and with none left out."""
        instance = self._instance
        result = {"prediction": self.prediction}
        if instance.is_regression:
            result |= instance.interval._asdict() if instance.interval else {}
            result["flags"] = self.flags
        else:
            result["probabilities"] = self.probabilities
            result["flags"] = self.flags
            result["class"] = instance.label(instance.focus)
        optional = {"score": instance.score, "prediction_set": self._prediction_set()}
        result |= {key: value for key, value in optional.items() if value is not None}
        result["values"] = dict(instance.values)
        return result | self._parts()

    def to_text(self, *, steps: bool = False, width: int | None = None) -> str:
        """With `steps`, the calculation follows the reasons."""
        return "\n".join(as_text(self.page(steps), width or shutil.get_terminal_size().columns))

    def page(self, steps: bool = False) -> Page:
        page = [*self._heading(), "", *self._reasons()]
        if steps:
            page += ["", Bold(say("Step by step")), *self._steps()]
        return page

    def brief_page(self) -> Page:
        """The main reasons alone, with no heading, for a report that shows several rows."""
        return self._reasons()

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        return as_html(self.page())

    @abstractmethod
    def _parts(self) -> dict[str, Any]:
        """The entries of `to_dict` that belong to this kind of model."""

    @abstractmethod
    def _reasons(self) -> Page:
        """What favoured the class that is being explained, or moved the predicted number."""

    @abstractmethod
    def _steps(self) -> Page:
        """The calculation that gives the responses."""

    def _heading(self) -> Page:
        instance = self._instance
        page = self._number_heading() if instance.is_regression else self._class_heading()
        for raised in instance.raised_flags:
            page.append(say("Flag {flag}: {reason}", flag=raised.name, reason=raised.reason))
        return page

    def _number_heading(self) -> Page:
        instance = self._instance
        interval = instance.interval
        width = interval.upper - interval.lower if interval else 0
        like = precision_for(instance.number, width)
        page: Page = [Bold(say("Prediction: {amount}", amount=amount(instance.number, like)))]
        if interval:
            sentence = say(
                "{coverage:g}% interval: {lower} to {upper}",
                coverage=100 * interval.coverage,
                lower=amount(interval.lower, like),
                upper=amount(interval.upper, like),
            )
            page.append(sentence)
        return page

    def _class_heading(self) -> Page:
        instance = self._instance
        probabilities = instance.responses
        page: Page = [Bold(self._class_title())]
        if instance.rule:
            page += instance.rule.in_words(list(map(str, instance.classes)))
        others = [code for code in instance.ranking(probabilities) if code != instance.prediction]
        runners_up = [
            f"{instance.name(code)} {percent(probabilities[code])}"
            for code in others[: MAX_CLASSES - 1]
            if probabilities[code]
        ]
        if runners_up:
            page.append(say("Other classes: {classes}", classes=say(", ").join(runners_up)))
        if instance.score is not None:
            page.append(say("Score: {score:.2f}", score=instance.score))
        prediction_set = self._prediction_set()
        if prediction_set is not None:
            labels = say(", ").join(map(str, prediction_set))
            page.append(say("Prediction set: {classes}", classes=labels))
        return page

    def _class_title(self) -> str:
        instance = self._instance
        label = instance.name(instance.prediction)
        probability = percent(instance.responses[instance.prediction])
        likeliest = int(instance.responses.argmax())
        if not instance.is_answered:
            return say(
                "No prediction: the rule leaves this row to a person. The likeliest is {label} "
                "({probability}).",
                label=label,
                probability=probability,
            )
        if instance.responses[instance.prediction] < instance.responses[likeliest] - SCORE_TIE:
            return say(
                "Prediction: {label} ({probability}), chosen by the rule although {likeliest} is "
                "likelier",
                label=label,
                probability=probability,
                likeliest=instance.name(likeliest),
            )
        return say("Prediction: {label} ({probability})", label=label, probability=probability)

    def _prediction_set(self) -> list[Any] | None:
        instance = self._instance
        if instance.is_regression or not instance.rule:
            return None
        sets = instance.rule.sets(instance.responses[None])
        return None if sets is None else instance.classes[sets[0]].tolist()


def precision_for(size: float, difference: float) -> float:
    """The `like` with which amounts of this size show three digits of a difference among them."""
    size = abs(size)
    if not _ROUNDING * size < difference < math.inf:
        return size
    return min(size, 10 * difference) if size > difference else difference
