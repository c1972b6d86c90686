"""Charts of the columns: distributions by class, and decision regions."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from rich.cells import cell_len

from nearbayes.charts.column_data import ClassHistograms, ColumnAxis, DecisionRegions
from nearbayes.core.messages import say
from nearbayes.evaluation.report.style import (
    ACCENT,
    FAINT,
    LIGHT_ACCENT,
    MUTED,
    SLANTED,
    chart,
    colors,
    date_ticks,
    legend_below,
    percent_ticks,
    shorten,
    shorten_all,
)

_MAX_COLORED_CLASSES = 8
_LEVEL_COLORS = ("#3d4f7c", "#d9b36c", "#9c6b98", "#8fb8c9", "#a8483e", "#b7c48a", "#e3b5b0")


def distribution(histograms: ClassHistograms) -> Figure:
    """One line for each class: a histogram of numbers, or a stacked bar of levels."""
    n_classes = len(histograms.classes)
    line_height = np.clip(1.5 / n_classes, 0.18, 0.5)
    with chart(0.75 + n_classes * line_height) as (figure, axes):
        if histograms.axis.column.kind == "category":
            _draw_stacked_bars(figure, axes, histograms)
        else:
            _draw_histograms(axes, histograms)
        title = shorten(histograms.axis.column.name, 40)
        figure.suptitle(title, x=0.01, ha="left", size=10, weight="bold")
        axes.set_yticks(range(n_classes), shorten_all(histograms.classes))
        axes.set_ylim(n_classes - 0.5, -0.5)
        axes.set_ylabel(shorten(histograms.target) or say("label"))
        axes.tick_params(axis="y", length=0)
        axes.spines["left"].set_visible(False)
    return figure


def _draw_stacked_bars(figure: Figure, axes: Axes, histograms: ClassHistograms) -> None:
    levels = _level_names(histograms.axis)
    other = 1 - histograms.fractions.sum(axis=1) - histograms.blank_fractions
    segments = [
        *zip(levels, histograms.fractions.T, _LEVEL_COLORS, strict=False),
        (say("(other)"), other, MUTED),
        (say("(blank)"), histograms.blank_fractions, FAINT),
    ]
    left = np.zeros(len(histograms.classes))
    bars = []
    names = []
    for name, fractions, color in segments:
        if fractions.max() > 1e-9:
            bars.append(axes.barh(range(len(left)), fractions, 0.75, left, color=color, ec="white"))
            names.append(name)
            left = left + fractions
    axes.set_xlim(0, 1)
    percent_ticks(axes.xaxis)
    legend_below(figure, bars, names, title=histograms.axis.column.name)


def _draw_histograms(axes: Axes, histograms: ClassHistograms) -> None:
    edges = histograms.axis.edges
    n_classes = len(histograms.classes)
    palette = colors(n_classes) if n_classes <= _MAX_COLORED_CLASSES else [ACCENT, LIGHT_ACCENT]
    for line, fractions in enumerate(histograms.fractions):
        baseline = line + 0.45
        heights = 0.85 * fractions / (fractions.max() or 1)
        color = palette[line % len(palette)]
        axes.stairs(baseline - heights, edges, baseline=baseline, fill=True, color=color)
        axes.axhline(baseline, color=FAINT, linewidth=0.6, zorder=0)
    axes.set_xlim(edges[0], edges[-1])
    _set_ticks(axes.xaxis, histograms.axis)


def decision_regions(regions: DecisionRegions) -> Figure:
    """The rows as dots, over a background in the colour of the predicted class."""
    palette = to_rgba_array(colors(len(regions.classes)))
    generator = np.random.default_rng(0)
    x_edges = regions.edges[0]
    x = _jittered(regions.axes[0], regions.sample, generator)
    if len(regions.axes) == 2:
        y_edges = regions.edges[1]
        y = _jittered(regions.axes[1], regions.sample, generator)
    else:
        y_edges = np.array([-0.5, 0.5])
        y = generator.uniform(-0.4, 0.4, len(x))
    with chart(1.7 * len(regions.axes) + 0.3, 5.0) as (figure, axes):
        axes.imshow(
            1 - 0.2 * (1 - palette[regions.predictions.T, :3]),
            extent=(x_edges[0], x_edges[-1], y_edges[0], y_edges[-1]),
            origin="lower",
            aspect="auto",
            interpolation="none",
        )
        axes.scatter(
            x,
            y,
            s=np.clip(8_000 / len(x), 7, 24),
            c=palette[regions.labels[regions.sample]],
            edgecolors="white",
            linewidths=0.3,
            rasterized=True,
            clip_on=False,
        )
        axes.set(xlim=x_edges[[0, -1]], ylim=y_edges[[0, -1]])
        axes.yaxis.set_visible(len(regions.axes) == 2)
        for axis, column_axis in zip((axes.xaxis, axes.yaxis), regions.axes, strict=False):
            axis.set_label_text(shorten(column_axis.column.name, 40))
            _set_ticks(axis, column_axis)
        dots = [Line2D([], [], marker="o", linestyle="", color=color) for color in palette]
        legend_below(figure, dots, regions.classes)
    return figure


def _jittered(axis: ColumnAxis, rows: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """Levels and integers are jittered, or equal rows would hide each other."""
    jitter = 0.35 if axis.is_discrete else 0
    return axis.positions[rows] + generator.uniform(-jitter, jitter, len(rows))


def _level_names(axis: ColumnAxis) -> list[str]:
    return [axis.column.levels[code] for code in axis.levels]


def _set_ticks(axis: Axis, column_axis: ColumnAxis) -> None:
    """Level names, dates or numbers, by the column's kind."""
    if column_axis.column.kind == "category":
        names = shorten_all(_level_names(column_axis), 16)
        width = len(names) * (max(map(cell_len, names)) + 1)
        is_crowded = axis is axis.axes.xaxis and width > 50
        axis.set_ticks(range(len(names)), names, **(SLANTED if is_crowded else {}))
    elif column_axis.column.kind == "date":
        date_ticks(axis)
    else:
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=column_axis.is_discrete))
