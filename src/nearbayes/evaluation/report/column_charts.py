"""Charts of the columns themselves."""

import numpy as np
from matplotlib.axis import Axis as Ruler
from matplotlib.colors import to_rgba_array
from matplotlib.dates import AutoDateFormatter, AutoDateLocator
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from rich.cells import cell_len

from nearbayes.core.messages import say
from nearbayes.evaluation.report.style import (
    ACCENT,
    FAINT,
    LIGHT_ACCENT,
    MUTED,
    SLANTED,
    chart,
    colors,
    legend_below,
    percent_ticks,
    short,
)
from nearbayes.evaluation.report.views import Axis, Distribution, Regions

_COLORED_CLASSES = 8
# Unlike the classes' colours, which may be in the next chart.
_LEVEL_COLORS = ("#3d4f7c", "#d9b36c", "#9c6b98", "#8fb8c9", "#a8483e", "#b7c48a", "#e3b5b0")


def distribution(found: Distribution) -> Figure:
    """A line for each class: a histogram of numbers, or a bar of levels."""
    axis, count = found.axis, len(found.classes)
    with chart(0.75 + count * np.clip(1.5 / count, 0.18, 0.5)) as (figure, axes):
        if axis.column.kind == "category":
            names = [axis.column.levels[code] for code in axis.levels]
            rest = 1 - found.shares.sum(axis=1) - found.blanks
            parts = [
                *zip(names, found.shares.T, _LEVEL_COLORS, strict=False),
                (say("(other)"), rest, MUTED),
                (say("(blank)"), found.blanks, FAINT),
            ]
            parts = [part for part in parts if part[1].max() > 1e-9]
            left, bars = np.zeros(count), []
            for _, shares, shade in parts:
                bars.append(axes.barh(range(count), shares, 0.75, left, color=shade, ec="white"))
                left = left + shares
            axes.set_xlim(0, 1)
            percent_ticks(axes.xaxis)
            legend_below(figure, bars, [name for name, _, _ in parts])
        else:
            fills = colors(count) if count <= _COLORED_CLASSES else [ACCENT, LIGHT_ACCENT] * count
            for at, (shares, fill) in enumerate(zip(found.shares, fills, strict=False)):
                floor, heights = at + 0.45, 0.85 * shares / (shares.max() or 1)
                axes.stairs(floor - heights, axis.edges, baseline=floor, fill=True, color=fill)
                axes.axhline(floor, color=FAINT, linewidth=0.6, zorder=0)
            axes.set_xlim(*axis.edges[[0, -1]])
            _rule(axes.xaxis, axis)
        figure.suptitle(short([axis.column.name], 44)[0], x=0.01, ha="left", size=10, weight="bold")
        axes.set_yticks(range(count), short(found.classes))
        axes.set_ylim(count - 0.5, -0.5)
        axes.tick_params(axis="y", length=0)
        axes.spines["left"].set_visible(False)
    return figure


def regions(found: Regions) -> Figure:
    palette = to_rgba_array(colors(len(found.classes)))
    generator = np.random.default_rng(0)
    points = [_spread(axis, found.drawn, generator) for axis in found.axes]
    across, up = (*found.edges, np.array([-0.5, 0.5]))[:2]
    if len(points) == 1:
        points.append(generator.uniform(-0.4, 0.4, len(found.drawn)))
    with chart(1.7 * len(found.axes) + 0.3, 5.0) as (figure, axes):
        axes.imshow(
            1 - 0.2 * (1 - palette[found.winners.T, :3]),
            extent=(across[0], across[-1], up[0], up[-1]),
            origin="lower",
            aspect="auto",
            interpolation="none",
        )
        axes.scatter(
            points[0],
            points[1],
            s=np.clip(8_000 / len(found.drawn), 7, 24),
            c=palette[found.labels[found.drawn]],
            edgecolors="white",
            linewidths=0.3,
            rasterized=True,
            clip_on=False,
        )
        axes.set(xlim=across[[0, -1]], ylim=up[[0, -1]])
        axes.yaxis.set_visible(len(found.axes) == 2)
        for ruler, axis in zip((axes.xaxis, axes.yaxis), found.axes, strict=False):
            ruler.set_label_text(short([axis.column.name], 40)[0])
            _rule(ruler, axis)
        dots = [Line2D([], [], marker="o", linestyle="", color=color) for color in palette]
        legend_below(figure, dots, found.classes)
    return figure


def _rule(ruler: Ruler, axis: Axis) -> None:
    """Ticks in the column's own terms."""
    if axis.column.kind == "category":
        names = short([axis.column.levels[code] for code in axis.levels], 16)
        crowded = ruler is ruler.axes.xaxis and len(names) * (max(map(cell_len, names)) + 1) > 50
        ruler.set_ticks(range(len(names)), names, **(SLANTED if crowded else {}))
    elif axis.column.kind == "date":
        dates = AutoDateLocator(minticks=2, maxticks=4)  # It too counts days from 1970.
        ruler.set_major_locator(dates)
        ruler.set_major_formatter(AutoDateFormatter(dates))
    else:
        ruler.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=axis.stepped))


def _spread(axis: Axis, rows: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """Levels and whole numbers are jittered, or equal rows would hide each other."""
    reach = 0.35 if axis.stepped else 0
    return axis.places[rows] + generator.uniform(-reach, reach, len(rows))
