"""Charts of a scorecard's terms: each column's curve, and the strongest interactions."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.dates import AutoDateFormatter, AutoDateLocator
from matplotlib.figure import Figure

from nearbayes.core.messages import say
from nearbayes.evaluation.report.style import (
    ACCENT,
    MUTED,
    SLANTED,
    WRONG,
    chart,
    colors,
    legend_below,
    short,
)
from nearbayes.models.description import InteractionPlot, MainEffectPlot, TermPlots

MOST_CURVES, MOST_INTERACTIONS = 24, 4
_SHADES = LinearSegmentedColormap.from_list("evidence", [WRONG, "white", ACCENT])


def curves(drawings: TermPlots) -> Iterator[Figure]:
    """All on one scale, so that they can be compared."""
    shown = drawings.curves[:MOST_CURVES]
    reach = 1.1 * max((np.abs(curve.evidence).max() for curve in shown), default=0)
    return (_curve(curve, drawings.classes, reach) for curve in shown)


def interactions(drawings: TermPlots) -> Iterator[Figure]:
    return map(_interaction, drawings.interactions[:MOST_INTERACTIONS])


def _curve(curve: MainEffectPlot, classes: list[str], reach: float) -> Figure:
    height = 2.0 if curve.edges is not None else 0.85 + 0.2 * len(curve.bands)
    with chart(height) as (figure, axes):
        figure.suptitle(short([curve.name], 44)[0], x=0.01, ha="left", size=10, weight="bold")
        draw = _bands if curve.edges is None else _steps
        marks = draw(axes, curve, colors(len(classes)), reach)
        if len(classes) > 1:
            legend_below(figure, marks, classes)
        return figure


def _steps(axes: Axes, curve: MainEffectPlot, shades: list[str], reach: float) -> list[object]:
    axes.axhline(0, color=MUTED, linewidth=0.6)
    axes.set_ylim(-reach, reach)
    axes.set_ylabel(say("evidence"))
    axes.margins(x=0)
    if curve.is_date:
        axes.xaxis.set_major_locator(dates := AutoDateLocator(minticks=2, maxticks=4))
        axes.xaxis.set_major_formatter(AutoDateFormatter(dates))
    return [
        axes.stairs(line, curve.edges, baseline=None, color=shade, linewidth=1.4)
        for line, shade in zip(curve.evidence.T, shades, strict=True)
    ]


def _bands(axes: Axes, curve: MainEffectPlot, shades: list[str], reach: float) -> list[object]:
    places = range(len(curve.bands))
    axes.axvline(0, color=MUTED, linewidth=0.6)
    axes.set_yticks(places, short(curve.bands))
    axes.set(xlim=(-reach, reach), ylim=(len(places) - 0.5, -0.5), xlabel=say("evidence"))
    axes.grid(axis="y")
    return [
        axes.plot(line, places, "o", color=shade, markersize=5)[0]
        for line, shade in zip(curve.evidence.T, shades, strict=True)
    ]


def _interaction(found: InteractionPlot) -> Figure:
    """The last column runs across. The first of three parts the rows into blocks."""
    *down, across = found.bands
    grid, lines = found.evidence.reshape(-1, len(across)), short(down[-1], 18)
    if len(down) == 2:
        lines = [f"{block}; {line}" for block in short(down[0], 16) for line in lines]
    reach = 1.5 * np.nanmax(np.abs(grid), initial=0.1)
    with chart(1.5 + 0.26 * len(lines)) as (figure, axes):
        axes.pcolormesh(grid, cmap=_SHADES, vmin=-reach, vmax=reach, edgecolors="white")
        for (row, column), value in np.ndenumerate(grid):
            text = "·" if np.isnan(value) else f"{value:+z.2f}"
            axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", fontsize=8)
        for start in range(len(down[-1]), len(lines), len(down[-1])):
            axes.axhline(start, color=MUTED, linewidth=0.6)
        axes.set_xticks(np.arange(len(across)) + 0.5, short(across, 18), **SLANTED)
        axes.set_yticks(np.arange(len(lines)) + 0.5, lines)
        axes.invert_yaxis()
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
        first = short(found.names[:-1], 8 + 2 * len(lines))
        axes.set_xlabel(short(found.names[-1:], 30)[0], loc="right")
        axes.set_ylabel(";\n".join(first))
        title = say("Together, for {label}", label=short([found.label])[0])
        figure.suptitle(title, x=0.01, ha="left", size=10, weight="bold")
        return figure
