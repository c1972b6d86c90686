"""Charts of how well a number is predicted."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullLocator

from nearbayes.core.messages import say
from nearbayes.evaluation.report.style import (
    ACCENT,
    MAX_DRAWN,
    MUTED,
    WRONG,
    chart,
    legend_below,
    number_ticks,
    percent_ticks,
    shorten,
    tick_text,
)

_MAX_POINTS = 3_000
_SKEW_FOR_LOG_SCALE = 10  # the largest number over the median
_ERROR_BINS = 31
_ERROR_QUANTILE = 0.99  # Larger errors are counted in the two end bins.


def predicted_against_actual(
    predicted: np.ndarray, actual: np.ndarray, is_covered: np.ndarray, target: str
) -> Figure:
    """Of very many rows it draws a sample. Skewed positive numbers get logarithmic axes."""
    sample = np.random.default_rng(0).permutation(len(actual))[:_MAX_POINTS]
    points = np.column_stack([predicted, actual])[sample].clip(-MAX_DRAWN, MAX_DRAWN)
    is_covered = is_covered[sample]
    low = points.min()
    high = points.max()
    with chart(3.1) as (figure, axes):
        size = np.clip(6_000 / len(points), 5, 20)
        style: dict[str, Any] = {"s": size, "alpha": 0.6, "linewidths": 0, "rasterized": True}
        axes.scatter(*points[is_covered].T, color=ACCENT, **style)
        axes.scatter(*points[~is_covered].T, color=WRONG, **style)
        (ideal,) = axes.plot([low, high], [low, high], "--", color=MUTED, linewidth=0.8)
        if low > 0 and high > _SKEW_FOR_LOG_SCALE * np.median(points):
            _set_log_scales(axes, high / low)
        else:
            number_ticks(axes.xaxis)
            number_ticks(axes.yaxis)
        name = shorten(target)
        axes.set_xlabel(say("predicted {target}", target=name))
        axes.set_ylabel(say("actual {target}", target=name))
        axes.grid()
        names = [say("in interval"), say("outside"), say("ideal")]
        dots = [Line2D([], [], marker="o", linestyle="", color=color) for color in (ACCENT, WRONG)]
        legend_below(figure, [*dots, ideal], names)
    return figure


def _set_log_scales(axes: Axes, ratio: float) -> None:
    axes.set(xscale="log", yscale="log")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(LogLocator(subs=(1, 3) if ratio < 300 else (1,), numticks=5))
        axis.set_major_formatter(tick_text)
        axis.set_minor_locator(NullLocator())


def error_histogram(errors: np.ndarray, weights: np.ndarray) -> Figure:
    sizes = np.abs(errors).clip(0, MAX_DRAWN)
    limit = np.quantile(sizes, _ERROR_QUANTILE) or sizes.max() or 1
    in_limits = errors.clip(-limit, limit) / limit
    shares, edges = np.histogram(in_limits, _ERROR_BINS, (-1, 1), weights=weights / weights.sum())
    with chart(3.1) as (figure, axes):
        axes.stairs(shares, edges * limit, fill=True, color=ACCENT)
        axes.axvline(0, color=MUTED, linewidth=0.8, linestyle="--")
        axes.set(xlabel=say("error (predicted − actual)"), ylabel=say("share of rows"))
        number_ticks(axes.xaxis)
        percent_ticks(axes.yaxis)
        axes.grid(axis="y")
    return figure
