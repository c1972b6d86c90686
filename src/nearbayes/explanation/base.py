"""What every explanation has: the verdict, the doubts about it, and its three forms."""

import math
import shutil
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from nearbayes.classifier import Classifier
from nearbayes.classifier.flags import Flag
from nearbayes.explanation.cells import Value, cell_text, cell_value
from nearbayes.explanation.page import Page, as_html, as_text
from nearbayes.messages import say
from nearbayes.messages.layout import Bold, percent
from nearbayes.table.rows import Rows

MOST_CLASSES = 5


@dataclass(frozen=True)
class Case:
    """One row, and what the classifier made of it."""

    classifier: Classifier
    first_row: int
    row: Rows
    values: dict[str, Value]
    probabilities: np.ndarray
    flags: list[Flag]

    def by_label(self, figures: np.ndarray) -> dict[Any, float | None]:
        """JSON has no infinity, so the log of 0 is None."""
        finite = (figure if math.isfinite(figure) else None for figure in figures.tolist())
        return dict(zip(self.classifier.classes.tolist(), finite, strict=True))

    def label(self, code: int) -> Any:
        return self.classifier.classes[code : code + 1].tolist()[0]

    def name(self, code: int) -> str:
        return str(self.classifier.classes[code])

    def ranking(self, scores: np.ndarray) -> list[int]:
        """The classes, likeliest first. `scores` orders those whose probabilities underflow."""
        return np.lexsort((-scores, -self.probabilities)).tolist()


@dataclass(frozen=True, repr=False, eq=False)
class Explanation(ABC):
    """Print it, show it in a notebook, or take its figures from `to_dict`."""

    _case: Case

    @property
    def prediction(self) -> Any:
        return self._case.label(int(self._case.probabilities.argmax()))

    @property
    def probabilities(self) -> dict[Any, float | None]:
        return self._case.by_label(self._case.probabilities)

    @property
    def flags(self) -> str:
        return ";".join(map(str, self._case.flags))

    def to_dict(self) -> dict[str, Any]:
        """Every figure, unrounded and with none left out."""
        return {
            "prediction": self.prediction,
            "probabilities": self.probabilities,
            "flags": self.flags,
            "values": dict(self._case.values),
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
        case, shares = self._case, self._case.probabilities
        winner, *others = case.ranking(shares)[:MOST_CLASSES]
        label, share = case.name(winner), percent(shares[winner])
        page: Page = [Bold(say("Prediction: {label} ({share})", label=label, share=share))]
        if rivals := [f"{case.name(at)} {percent(shares[at])}" for at in others if shares[at]]:
            page.append(say("Next: {classes}", classes=", ".join(rivals)))
        return page

    def _doubts(self) -> Page:
        return [
            say("Flag {flag}: {reason}", flag=flag.name, reason=self._doubt(flag))
            for flag in self._case.flags
        ]

    def _doubt(self, flag: Flag) -> str:
        if flag.column is None:
            return {
                "far_from_training": self._remoteness(),
                "mostly_blank": say("most of this row is blank."),
                "close_call": say("another class is almost as likely."),
                "models_disagree": say("much of the blend prefers another class."),
                "no_class_fits": say("every class is ruled out, so the answer is the prior."),
            }[flag.name]
        classifier, values = self._case.classifier, self._case.values
        cell = {"column": flag.column, "value": cell_text(values[flag.column])}
        if flag.name == "unseen_category":
            return say("{column} is {value}, which no training row has.", **cell)
        at, seen = list(values).index(flag.column), classifier.limits().census.pooled
        column = classifier.schema.number_columns[at]
        low, high = (cell_text(cell_value(column, end[at])) for end in (seen.low, seen.high))
        return say("{column} is {value}; training has {low} to {high}.", low=low, high=high, **cell)

    def _remoteness(self) -> str:
        case, limits = self._case, self._case.classifier.limits()
        broken = limits.broken_pairs(case.row.numbers)[0]
        if limits.pairs is None or not broken.any():
            return say("no training row is like this one.")
        cells = [f"{name} = {cell_text(value)}" for name, value in case.values.items()]
        one, other = (cells[at] for at in limits.pairs.columns[broken.argmax()])
        return say("{one} does not go with {other}.", one=one, other=other)
