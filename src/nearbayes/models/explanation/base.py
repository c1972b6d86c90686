"""What every explanation has: the verdict, the doubts about it, and its three forms."""

import math
import shutil
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from nearbayes.core.messages import say
from nearbayes.core.messages.layout import Bold, percent
from nearbayes.core.messages.page import Page, as_html, as_text
from nearbayes.data.rows import Rows
from nearbayes.data.schema import Schema
from nearbayes.data.values import Value
from nearbayes.models.decision import DecisionRule

MAX_CLASSES = 5


class RaisedFlag(NamedTuple):
    flag: str  # as `predict` writes it
    name: str
    reason: str


@dataclass(frozen=True)
class Instance:
    """One row, and what the classifier made of it."""

    schema: Schema
    classes: np.ndarray
    first_row: int  # the number that training rows are counted from
    row: Rows
    values: dict[str, Value]
    probabilities: np.ndarray
    prediction: int
    doubts: list[RaisedFlag]
    focus: int  # the class whose reasons are given: the prediction, unless another was asked for
    rule: DecisionRule | None

    def by_label(self, figures: np.ndarray) -> dict[Any, float | None]:
        """JSON has no infinity, so the log of 0 is None."""
        finite = (figure if math.isfinite(figure) else None for figure in figures.tolist())
        return dict(zip(self.classes.tolist(), finite, strict=True))

    def label(self, code: int) -> Any:
        return self.classes[code : code + 1].tolist()[0]

    def name(self, code: int) -> str:
        return str(self.classes[code])

    def ranking(self, scores: np.ndarray) -> list[int]:
        """The focus, the prediction, then the likeliest. `scores` orders those that underflow."""
        codes = np.arange(len(scores))
        keys = -scores, -self.probabilities, codes != self.prediction, codes != self.focus
        return np.lexsort(keys).tolist()


@dataclass(frozen=True, repr=False, eq=False)
class Explanation(ABC):
    """Print it, show it in a notebook, or take its figures from `to_dict`."""

    _instance: Instance

    @property
    def prediction(self) -> Any:
        return self._instance.label(self._instance.prediction)

    @property
    def probabilities(self) -> dict[Any, float | None]:
        return self._instance.by_label(self._instance.probabilities)

    @property
    def flags(self) -> str:
        return ";".join(doubt.flag for doubt in self._instance.doubts)

    def to_dict(self) -> dict[str, Any]:
        """Every figure, unrounded and with none left out."""
        return {
            "prediction": self.prediction,
            "probabilities": self.probabilities,
            "flags": self.flags,
            "class": self._instance.label(self._instance.focus),
            **self._prediction_set(),
            "values": dict(self._instance.values),
            **self._parts(),
        }

    def to_text(self, *, steps: bool = False, width: int | None = None) -> str:
        """With `steps`, the arithmetic follows the reasons."""
        return "\n".join(as_text(self.page(steps), width or shutil.get_terminal_size().columns))

    def page(self, steps: bool = False) -> Page:
        arithmetic = ["", Bold(say("Step by step")), *self._steps()] if steps else []
        return [*self._verdict(), *self._doubts(), "", *self._reasons(), *arithmetic]

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        return as_html(self.page())

    @abstractmethod
    def _parts(self) -> dict[str, Any]: ...

    @abstractmethod
    def _reasons(self) -> Page: ...

    @abstractmethod
    def _steps(self) -> Page: ...

    def _verdict(self) -> Page:
        case, shares = self._instance, self._instance.probabilities
        winner = case.prediction
        others = [at for at in case.ranking(shares) if at != winner][: MAX_CLASSES - 1]
        label, share = case.name(winner), percent(shares[winner])
        page: Page = [Bold(say("Prediction: {label} ({share})", label=label, share=share))]
        if rivals := [f"{case.name(at)} {percent(shares[at])}" for at in others if shares[at]]:
            page.append(say("Next: {classes}", classes=", ".join(rivals)))
        page += case.rule.in_words(list(map(str, case.classes))) if case.rule else []
        for labels in self._prediction_set().values():
            page.append(say("Prediction set: {classes}", classes=", ".join(map(str, labels))))
        return page

    def _prediction_set(self) -> dict[str, list[Any]]:
        case = self._instance
        sets = case.rule.sets(case.probabilities[None]) if case.rule else None
        return {} if sets is None else {"prediction_set": case.classes[sets[0]].tolist()}

    def _doubts(self) -> Page:
        return [
            say("Flag {flag}: {reason}", flag=doubt.name, reason=doubt.reason)
            for doubt in self._instance.doubts
        ]
