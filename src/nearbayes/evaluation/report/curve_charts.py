"""Charts of the columns: distributions by class, decision regions, and a scorecard's terms."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import LinearSegmentedColormap, to_rgba_array
from matplotlib.dates import AutoDateFormatter, AutoDateLocator
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from rich.cells import cell_len

from nearbayes.core.messages import say
from nearbayes.evaluation.report.chart_data import ClassHistograms, ColumnAxis, DecisionRegions
from nearbayes.evaluation.report.style import (
    ACCENT,
    FAINT,
    LIGHT_ACCENT,
    MUTED,
    SLANTED,
    WIDTH,
    WRONG,
    chart,
    colors,
    legend_below,
    percent_ticks,
    shorten,
    shorten_all,
)
from nearbayes.models.description import InteractionPlot, MainEffectPlot, TermPlots

_MAX_COLORED_CLASSES = 8
_MAX_MAIN_EFFECTS = 24
_MAX_INTERACTIONS = 4
_BAND_WIDTH = len("2025-01-16 to 2025-02-15")
# Unlike the classes' colours, which may be in the next chart.
_LEVEL_COLORS = ("#3d4f7c", "#d9b36c", "#9c6b98", "#8fb8c9", "#a8483e", "#b7c48a", "#e3b5b0")
_DIVERGING = LinearSegmentedColormap.from_list("contribution", [WRONG, "white", ACCENT])


def distribution(histograms: ClassHistograms) -> Figure:
    """One line for each class: a histogram of numbers, or a stacked bar of levels."""
    n_classes = len(histograms.classes)
    line_height = np.clip(1.5 / n_classes, 0.18, 0.5)
    with chart(0.75 + n_classes * line_height) as (figure, axes):
        if histograms.axis.column.kind == "category":
            _draw_stacked_bars(figure, axes, histograms)
        else:
            _draw_histograms(axes, histograms)
        _set_title(figure, shorten(histograms.axis.column.name, 44))
        axes.set_yticks(range(n_classes), shorten_all(histograms.classes))
        axes.set_ylim(n_classes - 0.5, -0.5)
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
    legend_below(figure, bars, names)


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


def main_effects(plots: TermPlots) -> Iterator[Figure]:
    """All on one scale, so that they can be compared."""
    effects = plots.curves[:_MAX_MAIN_EFFECTS]
    limit = 1.1 * max((np.abs(effect.contributions).max() for effect in effects), default=0)
    return (_main_effect(effect, plots.classes, limit) for effect in effects)


def _main_effect(effect: MainEffectPlot, classes: list[str], limit: float) -> Figure:
    is_category = effect.edges is None
    height = 0.85 + 0.2 * len(effect.bands) if is_category else 2.0
    with chart(height) as (figure, axes):
        _set_title(figure, shorten(effect.name, 44))
        draw = _draw_dots if is_category else _draw_steps
        handles = draw(axes, effect, colors(len(classes)), limit)
        if len(classes) > 1:
            legend_below(figure, handles, classes)
    return figure


def _draw_steps(axes: Axes, effect: MainEffectPlot, palette: list[str], limit: float) -> list:
    axes.axhline(0, color=MUTED, linewidth=0.6)
    axes.set(ylim=(-limit, limit), ylabel=say("log odds"))
    axes.margins(x=0)
    axes.locator_params(axis="x", nbins=5)  # More would overlap if the numbers are long.
    if effect.is_date:
        _set_date_ticks(axes.xaxis)
    return [
        axes.stairs(values, effect.edges, baseline=None, color=color, linewidth=1.4)
        for values, color in zip(effect.contributions.T, palette, strict=True)
    ]


def _draw_dots(axes: Axes, effect: MainEffectPlot, palette: list[str], limit: float) -> list:
    lines = range(len(effect.bands))
    axes.axvline(0, color=MUTED, linewidth=0.6)
    axes.set_yticks(lines, shorten_all(effect.bands, _BAND_WIDTH))
    axes.set(xlim=(-limit, limit), ylim=(len(lines) - 0.5, -0.5), xlabel=say("log odds"))
    axes.grid(axis="y")
    return [
        axes.plot(values, lines, "o", color=color, markersize=5)[0]
        for values, color in zip(effect.contributions.T, palette, strict=True)
    ]


def interactions(plots: TermPlots) -> Iterator[Figure]:
    return map(_interaction, plots.interactions[:_MAX_INTERACTIONS])


def _interaction(interaction: InteractionPlot) -> Figure:
    """A heat map, with the last column along x. The first of three splits y into blocks."""
    *y_bands, x_bands = interaction.bands
    grid = interaction.contributions.reshape(-1, len(x_bands))
    x_labels = shorten_all(x_bands, _BAND_WIDTH)
    y_labels = shorten_all(y_bands[-1], _BAND_WIDTH)
    block_size = len(y_labels)
    if len(y_bands) == 2:
        blocks = shorten_all(y_bands[0], _BAND_WIDTH)
        y_labels = [f"{block}; {label}" for block in blocks for label in y_labels]
    limit = 1.5 * np.nanmax(np.abs(grid), initial=0.1)
    # In inches. Long labels enlarge the figure, so that the cells do not shrink.
    height = 1.5 + 0.26 * len(y_labels) + 0.05 * max(0, max(map(cell_len, x_labels)) - 18)
    width = WIDTH + 0.07 * max(0, max(map(cell_len, y_labels)) - 30)
    with chart(height, width) as (figure, axes):
        axes.pcolormesh(grid, cmap=_DIVERGING, vmin=-limit, vmax=limit, edgecolors="white")
        for (row, column), value in np.ndenumerate(grid):
            text = "·" if np.isnan(value) else f"{value:+z.2f}"
            axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", fontsize=8)
        for start in range(block_size, len(y_labels), block_size):
            axes.axhline(start, color=MUTED, linewidth=0.6)
        axes.set_xticks(np.arange(len(x_bands)) + 0.5, x_labels, **SLANTED)
        axes.set_yticks(np.arange(len(y_labels)) + 0.5, y_labels)
        axes.invert_yaxis()
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
        axes.set_xlabel(shorten(interaction.names[-1], 30), loc="right")
        axes.set_ylabel(";\n".join(shorten_all(interaction.names[:-1], 8 + 2 * len(y_labels))))
        _set_title(figure, say("Log odds of {label}", label=shorten(interaction.label)))
    return figure


def _set_title(figure: Figure, title: str) -> None:
    figure.suptitle(title, x=0.01, ha="left", size=10, weight="bold")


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
        _set_date_ticks(axis)
    else:
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=column_axis.is_discrete))


def _set_date_ticks(axis: Axis) -> None:
    locator = AutoDateLocator(minticks=2, maxticks=4)  # Like us, it counts days from 1970.
    axis.set_major_locator(locator)
    axis.set_major_formatter(AutoDateFormatter(locator))
