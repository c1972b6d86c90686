"""What every explanation has: the prediction, its flags, and a text, HTML and JSON form."""

import math
import shutil
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from nearbayes.core.messages import say
from nearbayes.core.messages.layout import Bold, percent
from nearbayes.core.messages.page import Page, as_html, as_text
from nearbayes.data.decoding import Value
from nearbayes.data.rows import Rows
from nearbayes.data.schema import Schema
from nearbayes.models.decision import DecisionRule

MAX_CLASSES = 5  # in the text form


class RaisedFlag(NamedTuple):
    flag: str  # as `predict` writes it, with any column
    name: str
    reason: str


@dataclass(frozen=True)
class Instance:
    """The row that is being explained, and what was predicted for it."""

    schema: Schema
    classes: np.ndarray
    first_row: int  # the number that training rows are counted from
    row: Rows
    values: dict[str, Value]  # by column name, in the order of `row`
    probabilities: np.ndarray
    prediction: int
    raised_flags: list[RaisedFlag]
    focus: int  # the class to explain: the predicted one, unless the user asked for another
    rule: DecisionRule | None

    def label(self, code: int) -> Any:
        """As a plain Python value."""
        return self.classes[code : code + 1].tolist()[0]

    def name(self, code: int) -> str:
        return str(self.classes[code])

    def by_label(self, by_code: np.ndarray) -> dict[Any, float | None]:
        """For JSON, which has no infinity: the log of 0 is None."""
        numbers = (number if math.isfinite(number) else None for number in by_code.tolist())
        return dict(zip(self.classes.tolist(), numbers, strict=True))

    def ranking(self, scores: np.ndarray) -> list[int]:
        """The focus, the predicted class, then the others from the likeliest down.

        `scores` orders the classes whose probabilities underflow to 0.
        """
        codes = np.arange(len(scores))
        sort_keys = (-scores, -self.probabilities, codes != self.prediction, codes != self.focus)
        return np.lexsort(sort_keys).tolist()


@dataclass(frozen=True, repr=False, eq=False)
class Explanation(ABC):
    """Why a row got its prediction. Print it, show it in a notebook, or call `to_dict`."""

    _instance: Instance

    @property
    def prediction(self) -> Any:
        return self._instance.label(self._instance.prediction)

    @property
    def probabilities(self) -> dict[Any, float | None]:
        return self._instance.by_label(self._instance.probabilities)

    @property
    def flags(self) -> str:
        return ";".join(raised.flag for raised in self._instance.raised_flags)

    def to_dict(self) -> dict[str, Any]:
        """Every figure, unrounded and with none left out."""
        result = {
            "prediction": self.prediction,
            "probabilities": self.probabilities,
            "flags": self.flags,
            "class": self._instance.label(self._instance.focus),
        }
        prediction_set = self._prediction_set()
        if prediction_set is not None:
            result["prediction_set"] = prediction_set
        result["values"] = dict(self._instance.values)
        return result | self._parts()

    def to_text(self, *, steps: bool = False, width: int | None = None) -> str:
        """With `steps`, the calculation follows the reasons."""
        return "\n".join(as_text(self.page(steps), width or shutil.get_terminal_size().columns))

    def page(self, steps: bool = False) -> Page:
        page = [*self._heading(), "", *self._reasons()]
        if steps:
            page += ["", Bold(say("Step by step")), *self._steps()]
        return page

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        return as_html(self.page())

    @abstractmethod
    def _parts(self) -> dict[str, Any]:
        """The entries of `to_dict` that belong to this kind of model."""

    @abstractmethod
    def _reasons(self) -> Page:
        """What favoured the class that is being explained."""

    @abstractmethod
    def _steps(self) -> Page:
        """The calculation that gives the probabilities."""

    def _heading(self) -> Page:
        instance = self._instance
        probabilities = instance.probabilities
        title = say(
            "Prediction: {label} ({probability})",
            label=instance.name(instance.prediction),
            probability=percent(probabilities[instance.prediction]),
        )
        page: Page = [Bold(title)]
        others = [code for code in instance.ranking(probabilities) if code != instance.prediction]
        runners_up = [
            f"{instance.name(code)} {percent(probabilities[code])}"
            for code in others[: MAX_CLASSES - 1]
            if probabilities[code]
        ]
        if runners_up:
            page.append(say("Other classes: {classes}", classes=", ".join(runners_up)))
        if instance.rule:
            page += instance.rule.in_words(list(map(str, instance.classes)))
        prediction_set = self._prediction_set()
        if prediction_set is not None:
            labels = ", ".join(map(str, prediction_set))
            page.append(say("Prediction set: {classes}", classes=labels))
        for raised in instance.raised_flags:
            page.append(say("Flag {flag}: {reason}", flag=raised.name, reason=raised.reason))
        return page

    def _prediction_set(self) -> list[Any] | None:
        instance = self._instance
        sets = instance.rule.sets(instance.probabilities[None]) if instance.rule else None
        return None if sets is None else instance.classes[sets[0]].tolist()
