"""Charts of how well models find one class, and of the columns that they lean on."""

from collections.abc import Callable, Mapping

import numpy as np
from matplotlib.figure import Figure

from nearbayes.core.messages import say
from nearbayes.evaluation.importance import Importance
from nearbayes.evaluation.report.style import (
    ACCENT,
    INK,
    MUTED,
    chart,
    colors,
    legend_below,
    percent_ticks,
    short,
)
from nearbayes.models.decision import ThresholdCurve

Line = tuple[np.ndarray, np.ndarray]

_POINTS = 400
_BANDS = np.array([0.01, 0.03, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9])
_LEAST_ROWS_IN_BAND = 25


def gains(curves: Mapping[str, ThresholdCurve], label: str) -> Figure:
    def line(curve: ThresholdCurve) -> Line:
        shares = np.linspace(0, 1, _POINTS + 1)
        return shares, np.interp(shares, np.r_[0, curve.share], np.r_[0, curve.recall])

    names = (
        say("rows looked at, likeliest first"),
        say("share of “{label}” found", label=_cut(label)),
    )
    return _lines(curves, line, [0, 1], say("chance"), names)


def precision_recall(curves: Mapping[str, ThresholdCurve], label: str) -> Figure:
    def line(curve: ThresholdCurve) -> Line:
        """Each recall has the precision of the first step that reaches it, as in the average."""
        recalls = np.linspace(1e-9, 1, _POINTS + 1)
        return recalls, curve.precision[curve.recall.searchsorted(recalls - 1e-12)]

    share = next(iter(curves.values())).precision[-1]
    names = say("share of “{label}” found", label=_cut(label)), say("picks that are right")
    return _lines(curves, line, [share, share], say("chance"), names)


def calibration(curves: Mapping[str, ThresholdCurve], label: str) -> Figure:
    names = say("probability given to “{label}”", label=_cut(label)), say("rows that were")
    return _lines(curves, reliability, [0, 1], say("ideal"), names, "o-")


def reliability(curve: ThresholdCurve) -> Line:
    """The mean probability and the share of hits in each band. A thin band joins the next."""
    bands, rows = _BANDS.searchsorted(curve.thresholds), np.bincount(curve.steps).cumsum()
    ends, taken = [], 0
    for end in np.flatnonzero(np.diff(bands)):
        if min(rows[end] - taken, rows[-1] - rows[end]) >= _LEAST_ROWS_IN_BAND:
            ends.append(end)
            taken = rows[end]
    claimed = (np.diff(curve.answered, prepend=0) * curve.thresholds).cumsum()
    weight, hits, claimed = (
        np.diff(running[np.r_[ends, -1].astype(int)], prepend=0)
        for running in (curve.answered, curve.found, claimed)
    )
    return claimed / weight, hits / weight


def importance(found: list[Importance]) -> Figure:
    names, rises, errors = zip(*found, strict=True)
    with chart(0.7 + 0.24 * len(found)) as (figure, axes):
        places, reach = range(len(found)), 1.96 * np.nan_to_num(errors, posinf=0)
        axes.barh(places, rises, 0.6, xerr=reach, color=ACCENT, error_kw={"lw": 0.8, "ecolor": INK})
        axes.set_yticks(places, short(names))
        axes.set(ylim=(len(found) - 0.5, -0.5), xlabel=say("rise in log loss"))
        axes.locator_params(axis="x", nbins=5)
        axes.grid(axis="x")
    return figure


def _lines(
    curves: Mapping[str, ThresholdCurve],
    line: Callable[[ThresholdCurve], Line],
    guide: list[float],
    guide_name: str,
    axis_names: tuple[str, str],
    style: str = "-",
) -> Figure:
    with chart(2.9) as (figure, axes):
        lines = []
        for curve, color in zip(curves.values(), colors(len(curves)), strict=True):
            lines += axes.plot(*line(curve), style, color=color, linewidth=1.3, markersize=4)
        lines += axes.plot([0, 1], guide, "--", color=MUTED, linewidth=0.8, zorder=1)
        axes.set(
            xlim=(-0.015, 1.015), ylim=(-0.015, 1.015), xlabel=axis_names[0], ylabel=axis_names[1]
        )
        percent_ticks(axes.xaxis)
        percent_ticks(axes.yaxis)
        axes.grid()
        legend_below(figure, lines, [*curves, guide_name])
    return figure


def _cut(label: str) -> str:
    return short([label])[0]
