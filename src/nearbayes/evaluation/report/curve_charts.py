"""Charts of how a model's answer moves with one column."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure

from nearbayes.core.messages import say
from nearbayes.evaluation.report.style import (
    MAX_DRAWN,
    MUTED,
    chart,
    colors,
    date_ticks,
    legend_below,
    number_ticks,
    shorten,
    shorten_all,
)

# One scale for all would flatten a wiggle, and each its own would make noise look like an effect.
_MIN_RELATIVE_SPAN = 0.25
_LEVEL_WIDTH = len("> 2025-01-16 and ≤ 2025-02-15")


class Curve(NamedTuple):
    """A scorecard's steps, or a model's partial dependence."""

    name: str
    is_date: bool
    numbers: np.ndarray  # a point for each value, or one more if they are the edges of steps
    levels: list[str]  # in place of numbers
    values: np.ndarray  # (points, steps or levels; lines)
    blank: np.ndarray | None  # (lines,): the values for a blank number

    @property
    def extent(self) -> tuple[float, float]:
        values = self.values if self.blank is None else np.vstack([self.values, self.blank])
        return values.min(), values.max()


class CurveScale(NamedTuple):
    """What the curves of one section share."""

    label: str
    least_span: float
    set_ticks: Callable[[Axis], None]
    lines: list[str]  # their names, if there are several

    @classmethod
    def of(
        cls,
        curves: Sequence[Curve],
        label: str,
        set_ticks: Callable[[Axis], None],
        lines: list[str],
    ) -> "CurveScale":
        extents = np.array([curve.extent for curve in curves])
        widest = np.ptp(extents, axis=1).max() or np.abs(extents).max() or 1
        return cls(label, _MIN_RELATIVE_SPAN * widest, set_ticks, lines)

    def limits(self, curve: Curve) -> tuple[float, float]:
        low, high = curve.extent
        margin = max(0.08 * (high - low), (self.least_span - (high - low)) / 2)
        below = min(margin, low + 0.04 * self.least_span) if low >= 0 else margin  # Stay near 0.
        return low - below, high + 2 * margin - below


def curve_chart(curve: Curve, scale: CurveScale) -> Figure:
    height = 0.7 + 0.22 * len(curve.levels) if curve.levels else 2.0
    with chart(height) as (figure, axes):
        draw = _draw_dots if curve.levels else _draw_lines
        handles = draw(axes, curve, scale)
        names = list(scale.lines)
        if not names:
            handles = []
        if curve.blank is not None:
            for value, color in zip(curve.blank, colors(len(curve.blank)), strict=True):
                axes.axhline(value, color=color, linewidth=0.8, linestyle="--")
            handles += axes.plot([], [], "--", color=MUTED, linewidth=0.8)
            names.append(say("(blank)"))
        if names:
            legend_below(figure, handles, names)
    return figure


def _draw_lines(axes: Axes, curve: Curve, scale: CurveScale) -> list:
    numbers = curve.numbers.clip(-MAX_DRAWN, MAX_DRAWN)
    axes.set(ylim=scale.limits(curve), ylabel=shorten(scale.label, 24))
    axes.grid(axis="y")
    axes.margins(x=0.01)
    scale.set_ticks(axes.yaxis)
    handles: list = []
    for values, color in zip(curve.values.T, colors(curve.values.shape[1]), strict=True):
        if len(numbers) > len(values):
            handles.append(axes.stairs(values, numbers, baseline=None, color=color, linewidth=1.3))
        else:
            handles += axes.plot(numbers, values, ".-", color=color, linewidth=1.3, markersize=3)
    if curve.is_date:
        date_ticks(axes.xaxis)
    else:
        number_ticks(axes.xaxis)
    return handles


def _draw_dots(axes: Axes, curve: Curve, scale: CurveScale) -> list:
    lines = range(len(curve.levels))
    axes.set_yticks(lines, shorten_all(curve.levels, _LEVEL_WIDTH))
    axes.set(
        xlim=scale.limits(curve), ylim=(len(lines) - 0.5, -0.5), xlabel=shorten(scale.label, 30)
    )
    axes.grid()
    scale.set_ticks(axes.xaxis)
    return [
        axes.plot(values, lines, "o", color=color, markersize=5)[0]
        for values, color in zip(curve.values.T, colors(curve.values.shape[1]), strict=True)
    ]
