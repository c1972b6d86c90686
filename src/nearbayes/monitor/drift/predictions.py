"""Drift in the predictions and their errors: what classes and numbers have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from nearbayes.core.messages.page import TextTable
from nearbayes.monitor.drift.bars import ShareBar
from nearbayes.monitor.drift.severity import EffectScale, Severity

# The false alarm rate of the tests on the predictions, and again of those on their errors.
ALPHA = 0.005


class EffectiveSizes(NamedTuple):
    """Of the baseline and of the batch."""

    training: float
    batch: float

    def at_most(self, n_rows: int) -> "EffectiveSizes":
        """For a test on only so many of the batch's rows."""
        return EffectiveSizes(self.training, min(self.batch, n_rows))


class Effect(NamedTuple):
    """How the predictions differ from what they would be without a column's drift."""

    size: float  # the share of the rows whose answer changes, or the mean absolute change
    mean_change: float | None = None  # of a predicted number


class PredictionFinding(NamedTuple):
    """A significant and large change in the predictions or their errors."""

    sentence: str
    severity: Severity


@dataclass
class ShareCount:
    """The weighted share of some rows that are marked, such as the wrong ones."""

    n_rows: int = 0
    weight: float = 0.0
    marked: float = 0.0

    def add(self, is_marked: np.ndarray, weights: np.ndarray) -> None:
        self.n_rows += len(weights)
        self.weight += float(weights.sum())
        self.marked += float(weights[is_marked].sum())

    @property
    def share(self) -> float:
        return self.marked / (self.weight or 1)

    @property
    def unmarked_share(self) -> float:
        return (self.weight - self.marked) / (self.weight or 1)


class PredictionDrift(ABC):
    """A batch's predictions, counted as they stream past and compared with the baseline.

    The baseline is None if the model has none. The counts can then be shown, but not tested.
    """

    @abstractmethod
    def add(self, answers: np.ndarray, weights: np.ndarray) -> None:
        """`answers` are what `predict` gives: class codes, or numbers."""

    @property
    @abstractmethod
    def scale(self) -> EffectScale: ...

    @property
    @abstractmethod
    def min_effect(self) -> float:
        """From which a column's drift matters, however slight it is."""

    @abstractmethod
    def effect(self, answers: np.ndarray, undone: np.ndarray) -> Effect:
        """`undone` has the answers for the same rows without some column's drift."""

    @abstractmethod
    def is_harmed_by_time(self, answers: np.ndarray, undone: np.ndarray) -> bool:
        """Whether it matters that a time stamp has moved on, as time stamps do.

        Any other dates bring other neighbours, which disagree about as much as the model errs.
        """

    @abstractmethod
    def findings(self, sizes: EffectiveSizes) -> Iterator[PredictionFinding]: ...

    @abstractmethod
    def format_effect(self, size: float) -> str: ...

    @property
    @abstractmethod
    def effect_heading(self) -> str:
        """Above a list of changed columns and their effects."""

    @property
    @abstractmethod
    def effect_definition(self) -> str: ...

    @abstractmethod
    def bars(self) -> list[ShareBar]: ...

    @abstractmethod
    def table(self) -> TextTable: ...

    @abstractmethod
    def as_json(self) -> dict[str, Any]: ...
