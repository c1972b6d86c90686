"""Where the training rows lay, and so where a new row stops being familiar.

The bounds give a plausible range for each number column, overall and within each stratum. A model
that keeps its rows also has a `Proximity`, which bounds the row as a whole.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Annotated

import numpy as np

from nearbayes.core.fields import Array, Deferred, Length
from nearbayes.data.audit.dependence import is_time_stamp
from nearbayes.data.rows import Rows, is_constant
from nearbayes.data.schema import Schema
from nearbayes.data.summary.moments import Moments
from nearbayes.data.summary.table import TableSummary
from nearbayes.monitor.proximity import Proximity

if TYPE_CHECKING:
    from nearbayes.monitor.vocabulary import WordSummary

_MIN_OPEN_ENDED_LEVELS = 10
_MIN_RARE_CELL_SHARE = 0.2  # of an open-ended column, in levels of one or two rows
# A time stamp may be this many training spans ahead, or a date this many days. Beyond that, it is
# more likely a mistake.
_MAX_SPANS_AHEAD = 10
_MAX_DAYS_AHEAD = 730


@dataclass(frozen=True)
class FlagThresholds:
    """They are saved with a model, so that a change here leaves its flags as they were."""

    min_margin: float = 0.25  # the share of a column's range that is added at each end
    max_tail_factor: float = 3  # by which a long tail multiplies the margin on its side
    max_shrinkage: float = 5  # how many times smaller than the lowest a positive number may be
    min_filled_share: float = 0.5  # of the cells that the average training row has filled
    close_ratio: float = 2 / 3  # of the runner-up's probability to the winner's: 2 votes to 3
    max_unknown_share: float = 0.5  # of a text's words


def _word_summary_class() -> type["WordSummary"]:
    """Imported only for a table with texts, since it needs SciPy."""
    from nearbayes.monitor.vocabulary import WordSummary

    return WordSummary


@dataclass(frozen=True, eq=False)
class TrainingBounds:
    summary: TableSummary
    # By category column: whether so many cells are rare that an unseen value is ordinary.
    open_ended: Annotated[np.ndarray, Array(bool, "n_categories")]
    words: Annotated[
        tuple[Annotated["WordSummary", Deferred(_word_summary_class)], ...], Length("n_texts")
    ]
    # By number column: how late a time stamp may be, or -inf. None if there is no time stamp.
    horizons: Annotated[np.ndarray, Array(float, "n_numbers", infinite=True)] | None = None
    proximity: Proximity | None = None
    thresholds: FlagThresholds = field(default_factory=FlagThresholds)

    @classmethod
    def of(
        cls, summary: TableSummary, schema: Schema, proximity: Proximity | None = None
    ) -> "TrainingBounds":
        open_ended = np.array(list(map(_is_open_ended, summary.level_counts)), bool)
        words = tuple(_word_summary_class().of(vocabulary) for vocabulary in summary.vocabularies)
        return cls(summary, open_ended, words, _horizons(summary.pooled, schema), proximity)

    def without_future(self, rows: Rows) -> Rows:
        """With a blank for each time stamp that is later than training's, as a new row's is."""
        if self.horizons is None:
            return rows
        later = (rows.numbers > self.summary.pooled.high) & (rows.numbers <= self.horizons)
        if not later.any():
            return rows
        numbers = np.where(later, np.nan, rows.numbers)
        return Rows(numbers, rows.codes, rows.levels, bags=rows.bags)

    @property
    def min_filled_cells(self) -> float:
        mean_filled = self.summary.n_filled / self.summary.n_rows
        return mean_filled * self.thresholds.min_filled_share - 1e-9  # less a margin for rounding

    @property
    def close_ratio(self) -> float:
        return self.thresholds.close_ratio - 1e-9  # less a margin for rounding

    def column_ranges(self, is_date: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The lowest and highest plausible value of each number column."""
        pooled = self.summary.pooled
        low, high = _widened(pooled, self._margins(pooled))
        # In a skewed column the margin reaches past zero, and would let kilograms pass for grams.
        has_true_zero = ~is_date & (pooled.count > 0)
        shrinkage = self.thresholds.max_shrinkage
        positive = has_true_zero & (pooled.low > 0)
        negative = has_true_zero & (pooled.high < 0)
        low = np.where(positive, np.maximum(low, pooled.low / shrinkage), low)
        high = np.where(negative, np.minimum(high, pooled.high / shrinkage), high)
        return low, high

    @cached_property
    def stratum_ranges(self) -> tuple[np.ndarray, np.ndarray]:
        """The same within each stratum, in arrays of (n_strata, n_numbers)."""
        moments = self.summary.moments
        pooled = self.summary.pooled
        # A small stratum has shown little of its range, so it borrows from the column's.
        borrowed = self._margins(pooled)[:, None] / np.sqrt(moments.count.clip(1))
        margins = np.maximum(self._margins(moments), borrowed)
        margins[..., is_constant(pooled.low, pooled.high)] = np.inf  # No model reads these.
        return _widened(moments, margins)

    def _margins(self, moments: Moments) -> np.ndarray:
        """The margins below and above each range, stacked on a new first axis.

        A margin is a share of the range. It is larger where few values set the range, where many
        columns each have a chance to stray, and on the side of a long tail.
        """
        with np.errstate(all="ignore"):
            width = moments.high - moments.low
            n_columns = width.shape[-1]
            share = self.thresholds.min_margin + np.sqrt(2 / moments.count.clip(1))
            share *= max(1, np.log2(max(1, n_columns)) / 3)
            mean = moments.mean + moments.mean_remainder
            tail_factors = width / 2 / np.array([moments.high - mean, mean - moments.low])
            tail_factors = np.fmax(tail_factors, 1).clip(max=self.thresholds.max_tail_factor)
            return np.where(moments.count > 0, width * share * tail_factors, np.inf)


def _widened(moments: Moments, margins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Never by less than rounding could move a value. With no values, the range is unbounded."""
    with np.errstate(over="ignore", invalid="ignore"):
        rounding = 2e-15 * np.maximum(np.abs(moments.low), np.abs(moments.high))
        below, above = np.maximum(margins, rounding)
        return np.fmax(moments.low - below, -np.inf), np.fmin(moments.high + above, np.inf)


def _is_open_ended(level_counts: np.ndarray) -> bool:
    if len(level_counts) < _MIN_OPEN_ENDED_LEVELS:
        return False
    n_rare_cells = level_counts[level_counts <= 2].sum()
    return bool(n_rare_cells >= _MIN_RARE_CELL_SHARE * level_counts.sum())


def _horizons(pooled: Moments, schema: Schema) -> np.ndarray | None:
    horizons = np.full(len(schema.number_columns), -np.inf)
    for position, column in enumerate(schema.number_columns):
        low = float(pooled.low[position])
        high = float(pooled.high[position])
        if low <= high and (column.name == schema.time or is_time_stamp(column, low, high)):
            min_ahead = _MAX_DAYS_AHEAD if column.kind == "date" else 0
            horizons[position] = high + max(_MAX_SPANS_AHEAD * (high - low), min_ahead)
    return horizons if (horizons > -np.inf).any() else None
