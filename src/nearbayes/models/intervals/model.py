"""The fitted intervals: from a row and its prediction to a lower and an upper bound.

    lower = prediction - scale(row) * width below(prediction, coverage)
    upper = prediction + scale(row) * width above(prediction, coverage)

The log of the scale is a sum of one small table for each of a few columns, and of a curve of the
model's own spread if it gives one. Nothing here holds a training row.
"""

import math
from dataclasses import dataclass, replace
from typing import Annotated, NamedTuple

import numpy as np

from nearbayes.core.codes import BLANK, UNSEEN
from nearbayes.core.fields import Array, Between, Known
from nearbayes.core.state import require
from nearbayes.data.rows import Rows
from nearbayes.models.formula import BLANK_BIN, FIRST_VALUE_BIN, UNKNOWN_BIN
from nearbayes.models.protocol import Predictions

COVERAGE_STEPS = 1000
MAX_LOG_SCALE = 20.0


@dataclass(frozen=True, eq=False)
class ScaleEffect:
    """What one column adds to the log of the scale."""

    column: Annotated[int, Between(0, lambda known: known.n_numbers + known.n_categories - 1)]
    # A bin includes its upper edge. A category column has none.
    edges: Annotated[np.ndarray, Array(float, None, increasing=True)]
    # By bin, as in a `Formula`: unknown, blank, and then the ranges or the levels.
    values: Annotated[np.ndarray, Array(float, None, low=-MAX_LOG_SCALE, high=MAX_LOG_SCALE)]

    def validate(self, known: Known) -> None:
        category = self.column - known.n_numbers
        n_values = len(self.edges) + 1 if category < 0 else known.levels[category]
        require(len(self.values) == FIRST_VALUE_BIN + n_values, "its intervals lack some bins")

    def look_up(self, rows: Rows) -> np.ndarray:
        return self.values[bins_of(rows, self.column, self.edges)]


class SpreadEffect(NamedTuple):
    """What the model's own spread adds to the log of the scale: a line through these points."""

    spreads: Annotated[np.ndarray, Array(float, "n_spreads", low=0)]
    values: Annotated[np.ndarray, Array(float, "n_spreads", low=-MAX_LOG_SCALE, high=MAX_LOG_SCALE)]

    def validate(self, known: Known) -> None:
        require(len(self.spreads), "its intervals have an empty curve")


class IntervalFormula(NamedTuple):
    """The intervals of one coverage, as plain arithmetic that the exporters translate too."""

    knots: np.ndarray  # predictions, rising
    widths: np.ndarray  # (knots, 2): below and above. They are linear between the knots.
    effects: tuple[ScaleEffect, ...]
    max_log_scale: float
    max_width: float  # on either side
    nonnegative: bool

    def bounds(self, rows: Rows, predictions: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        """(rows, 2). The `offsets` are added to the log of each row's scale."""
        log_scales = sum((effect.look_up(rows) for effect in self.effects), offsets)
        scales = np.exp(np.minimum(log_scales, self.max_log_scale))
        widths = [scales * np.interp(predictions, self.knots, side) for side in self.widths.T]
        below, above = np.minimum(widths, self.max_width)
        lower = np.maximum(predictions - below, 0 if self.nonnegative else -np.inf)
        return np.column_stack([lower, predictions + above])


@dataclass(frozen=True, eq=False)
class IntervalModel:
    """A family of nested intervals, and the member of it that gives each coverage."""

    knots: Annotated[np.ndarray, Array(float, "n_knots")]
    # By step, knot and side. They grow from 0 with the step, and go on growing past the last.
    widths: Annotated[np.ndarray, Array(float, "n_steps", "n_knots", 2, low=0)]
    # The fractional step that gives a coverage of 0, 1 / COVERAGE_STEPS, and so on up to 1.
    steps: Annotated[np.ndarray, Array(float, COVERAGE_STEPS + 1, low=0)]
    effects: tuple[ScaleEffect, ...]
    spread_effect: SpreadEffect | None
    max_log_scale: Annotated[float, Between(-MAX_LOG_SCALE, MAX_LOG_SCALE)]
    max_width: Annotated[float, Between(0)]  # the target's range, or any larger error
    nonnegative: bool
    n_calibration_rows: Annotated[float, Between(0)]  # the effective number; a group counts once

    def validate(self, known: Known) -> None:
        require(known.n_knots >= 1 and known.n_steps >= 2, "its intervals have no widths")
        require((np.diff(self.knots) >= 0).all(), "its intervals' knots are out of order")
        require((np.diff(self.widths, axis=0) >= 0).all(), "its intervals are not nested")

    @property
    def highest_coverage(self) -> float:
        """That can be guaranteed: a new row has the largest error of all once in n + 1 times."""
        return self.n_calibration_rows / (self.n_calibration_rows + 1)

    def formula(self, coverage: float) -> IntervalFormula:
        """It leaves out the `spread_effect`, which no model that can be exported has."""
        step = self.steps[math.ceil(round(coverage * COVERAGE_STEPS, 6))]
        start = min(int(step), len(self.widths) - 2)
        first, second = self.widths[start : start + 2]
        widths = first + (step - start) * (second - first)
        return IntervalFormula(
            self.knots, widths, self.effects, self.max_log_scale, self.max_width, self.nonnegative
        )

    def bounds(self, rows: Rows, output: Predictions, coverage: float) -> np.ndarray:
        """(rows, 2), given the model's `output` for these rows."""
        offsets = np.zeros(len(rows))
        if self.spread_effect is not None and output.spreads is not None:
            offsets = np.interp(output.spreads, *self.spread_effect)
        return self.formula(coverage).bounds(rows, output.responses[:, 0], offsets)

    def with_levels(self, masks: list[np.ndarray], n_numbers: int) -> "IntervalModel":
        """After the model has dropped the levels that each category column's mask leaves out."""
        effects = []
        for effect in self.effects:
            values = effect.values
            if effect.column >= n_numbers:
                values = values[np.r_[[True] * FIRST_VALUE_BIN, masks[effect.column - n_numbers]]]
            effects.append(replace(effect, values=values))
        return replace(self, effects=tuple(effects))


def bins_of(rows: Rows, column: int, edges: np.ndarray) -> np.ndarray:
    """Each row's bin in one dense column, numbered as in a `Formula`."""
    category = column - rows.numbers.shape[1]
    if category < 0:
        numbers = rows.numbers[:, column]
        return np.where(np.isnan(numbers), BLANK_BIN, FIRST_VALUE_BIN + edges.searchsorted(numbers))
    codes = rows.codes[:, category]
    return np.select(
        [codes == UNSEEN, codes == BLANK], [UNKNOWN_BIN, BLANK_BIN], FIRST_VALUE_BIN + codes
    )
