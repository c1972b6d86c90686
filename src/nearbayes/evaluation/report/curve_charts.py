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
    set_title,
    shorten,
    shorten_all,
)

_LEVEL_WIDTH = len("2025-01-16 to 2025-02-15")


class Curve(NamedTuple):
    """A scorecard's steps, or a model's partial dependence."""

    name: str
    is_date: bool
    numbers: np.ndarray  # a point for each value, or one more if they are the edges of steps
    levels: list[str]  # in place of numbers
    values: np.ndarray  # (points, steps or levels; lines)
    blank: np.ndarray | None  # (lines,): the values for a blank number


class CurveScale(NamedTuple):
    """What the curves of one section share, so that they can be compared."""

    label: str
    limits: tuple[float, float]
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
        blanks = [curve.blank for curve in curves if curve.blank is not None]
        values = np.concatenate([*(curve.values.ravel() for curve in curves), *blanks])
        low = values.min()
        high = values.max()
        margin = 0.08 * (high - low) or 0.01 * abs(high) or 0.01
        return cls(label, (low - margin, high + margin), set_ticks, lines)


def curve_chart(curve: Curve, scale: CurveScale) -> Figure:
    height = max(1.0 + 0.2 * len(curve.levels), 1.5) if curve.levels else 2.1
    with chart(height) as (figure, axes):
        set_title(figure, shorten(curve.name, 40))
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
    axes.set(ylim=scale.limits, ylabel=shorten(scale.label, 26))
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
    axes.set(xlim=scale.limits, ylim=(len(lines) - 0.5, -0.5), xlabel=shorten(scale.label, 30))
    axes.grid()
    scale.set_ticks(axes.xaxis)
    return [
        axes.plot(values, lines, "o", color=color, markersize=5)[0]
        for values, color in zip(curve.values.T, colors(curve.values.shape[1]), strict=True)
    ]
