"""The domain of a model: where its training rows lay, and so where a new row stops being familiar.

Everything here merges, so rows that lie in parts give the domain that the whole would.
"""

from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from nearbayes.core.codes import UNSEEN
from nearbayes.core.state import State, checked_array, require
from nearbayes.data.audit.dependence import is_time_stamp
from nearbayes.data.rows import Rows, Shape, is_constant
from nearbayes.data.schema import Schema
from nearbayes.data.summary.moments import Moments
from nearbayes.data.summary.table import TableSummary
from nearbayes.monitor.pairs import Pairs, standard_scores

if TYPE_CHECKING:
    from nearbayes.monitor.vocabulary import WordSummary


@dataclass(frozen=True)
class Tolerances:
    """Saved with a model, so that a change here leaves its flags as they were."""

    margin: float = 0.25  # the least share of a range that may be added at each end
    tail: float = 3  # the most that a long tail multiplies the margin by
    shrinkage: float = 5  # how many times smaller than the least a positive number may be
    filled: float = 0.5  # the share of the usual filled cells that a row needs
    close: float = 2 / 3  # the runner-up's probability over the winner's: 3 votes to 2 is close
    unknown: float = 0.5  # the share of a text's words that may be new


@dataclass(frozen=True)
class TrainingBounds:
    """A model that keeps no rows has only the statistics."""

    statistics: TableSummary
    reach: float = np.inf  # how far a row may be from its nearest training row
    pairs: Pairs | None = None
    tolerances: Tolerances = field(default_factory=Tolerances)
    saved_open_ended: np.ndarray | None = None
    horizons: np.ndarray | None = None  # by number column: how late a time stamp may be, or -inf
    saved_vocabularies: tuple["WordSummary", ...] = ()

    def without_future(self, rows: Rows) -> Rows:
        """Blank where a time stamp is later than training's, as every new row's will be."""
        if self.horizons is None:
            return rows
        later = (rows.numbers > self.statistics.pooled.high) & (rows.numbers <= self.horizons)
        return rows.blanked(np.hstack([later, rows.codes < UNSEEN])) if later.any() else rows

    def with_horizons(self, schema: Schema) -> "TrainingBounds":
        """Ten times the span ahead, or two years. Beyond that, a date is more likely a mistake."""
        seen = self.statistics.pooled
        horizons = [
            high + max(10 * (high - low), 730 * (column.kind == "date"))
            if low <= high and (column.name == schema.time or is_time_stamp(column, low, high))
            else -np.inf
            for column, low, high in zip(
                schema.number_columns, seen.low.tolist(), seen.high.tolist(), strict=True
            )
        ]
        return (
            replace(self, horizons=np.array(horizons))
            if max(horizons, default=-np.inf) > -np.inf
            else self
        )

    @cached_property
    def open_ended(self) -> np.ndarray:
        saved = self.saved_open_ended
        return (
            np.array(
                [
                    len(n) >= 10 and n[n <= 2].sum() >= 0.2 * n.sum()
                    for n in self.statistics.level_counts
                ],
                bool,
            )
            if saved is None
            else saved
        )

    @cached_property
    def vocabularies(self) -> tuple["WordSummary", ...]:
        if not self.statistics.lexicons:
            return self.saved_vocabularies
        from nearbayes.monitor.vocabulary import WordSummary

        return tuple(map(WordSummary.of, self.statistics.lexicons))

    def broken_pairs(self, numbers: np.ndarray) -> np.ndarray:
        """(rows, pairs)"""
        if self.pairs is None or not len(self.pairs.columns):
            return np.zeros((len(numbers), 0), bool)
        return self.pairs.broken(standard_scores(numbers, self.statistics.pooled))

    @property
    def fewest_filled(self) -> float:
        """A share of the filled cells of the average training row, less a margin for rounding."""
        return self.statistics.n_filled / self.statistics.n_rows * self.tolerances.filled - 1e-9

    def column_fences(self, dates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The lowest and highest plausible value of each number column."""
        pooled = self.statistics.pooled
        low, high = _widened(pooled.low, pooled.high, _margins(pooled, self.tolerances))
        # In a skewed column the margin reaches past zero, and would let kilograms pass for grams.
        signed, shrinkage = dates | (pooled.count == 0), self.tolerances.shrinkage
        low = np.where(signed | (pooled.low <= 0), low, np.maximum(low, pooled.low / shrinkage))
        high = np.where(
            signed | (pooled.high >= 0), high, np.minimum(high, pooled.high / shrinkage)
        )
        return low, high

    @cached_property
    def class_fences(self) -> tuple[np.ndarray, np.ndarray]:
        """The same within each class, as (classes, number columns)."""
        moments, pooled = self.statistics.moments, self.statistics.pooled
        margins = np.maximum(
            _margins(moments, self.tolerances),
            _margins(pooled, self.tolerances)[:, None] / np.sqrt(moments.count.clip(1)),
        )
        margins[..., is_constant(pooled.low, pooled.high)] = np.inf  # No model reads these.
        return _widened(moments.low, moments.high, margins)

    def state(self) -> State:
        statistics = self.statistics
        return statistics.moments.state() | {
            "rows": statistics.n_rows,
            "filled": statistics.n_filled,
            "complete": statistics.complete,
            "open_ended": self.open_ended,
            "horizons": self.horizons,
            "reach": self.reach if self.pairs else None,
            "pairs": self.pairs and self.pairs.state(),
            "tolerances": asdict(self.tolerances),
            "vocabularies": list(map(vars, self.vocabularies)),
        }

    @classmethod
    def restore(cls, state: State, shape: Shape) -> "TrainingBounds":
        rows, filled = float(state["rows"]), float(state["filled"])
        require(rows > 0 and filled >= 0, "its counts are out of range")
        moments = Moments.restore(state, shape.n_classes, shape.n_numbers)
        complete = checked_array(state, "complete", bool, shape.n_columns)
        return cls(
            TableSummary(moments, rows, filled, complete, ()),
            np.inf if state["reach"] is None else float(state["reach"]),
            state["pairs"] and Pairs.restore(state["pairs"], shape.n_numbers),
            Tolerances(**{name: float(value) for name, value in state["tolerances"].items()}),
            checked_array(state, "open_ended", bool, len(shape.levels)),
            None
            if state["horizons"] is None
            else checked_array(state, "horizons", np.float64, shape.n_numbers),
            _restored_vocabularies(state, shape),
        )


def _restored_vocabularies(state: State, shape: Shape) -> tuple["WordSummary", ...]:
    if not shape.bags:
        return ()
    from nearbayes.monitor.vocabulary import WordSummary

    require(len(state["vocabularies"]) == len(shape.bags), "a word is missing")
    return tuple(WordSummary.restore(own, shape.n_classes) for own in state["vocabularies"])


def _margins(moments: Moments, tolerances: Tolerances) -> np.ndarray:
    """Below and above: a share of the range, which is larger where few values have had a say in
    it, where many columns each have a chance to stray, and on the side of a long tail.
    """
    with np.errstate(all="ignore"):
        size = moments.high - moments.low
        share = tolerances.margin + np.sqrt(2 / moments.count.clip(1))
        share *= max(1, np.log2(max(1, size.shape[-1])) / 3)
        mean = moments.mean + moments.mean_remainder
        tails = size / 2 / np.array([moments.high - mean, mean - moments.low])
        return np.where(
            moments.count > 0, size * share * np.fmax(tails, 1).clip(max=tolerances.tail), np.inf
        )


def _widened(
    low: np.ndarray, high: np.ndarray, margins: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Never by less than rounding could move a value. With no values, there is no fence."""
    with np.errstate(over="ignore", invalid="ignore"):
        margins = np.maximum(margins, 2e-15 * np.maximum(np.abs(low), np.abs(high)))
        return np.fmax(low - margins[0], -np.inf), np.fmin(high + margins[1], np.inf)
