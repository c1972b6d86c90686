"""Charts of how well models do."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from rich.cells import cell_len

from nearbayes.core.messages import say
from nearbayes.core.messages.layout import percent
from nearbayes.evaluation.ranking import Ranking
from nearbayes.evaluation.report.style import (
    ACCENT,
    FAINT,
    MUTED,
    SLANTED,
    WRONG,
    chart,
    colors,
    legend_below,
    percent_ticks,
    short,
)
from nearbayes.evaluation.report.views import MOST_CLASSES, commonest
from nearbayes.evaluation.scores import Answers, Scores
from nearbayes.models.protocol import KChoice

_CALIBRATION_BINS = 10
_LEAST_ROWS_IN_BIN = 15


def comparison(scores: Mapping[str, Scores]) -> Figure:
    shares = {name: (own.accuracy, own.accuracy_interval) for name, own in scores.items()}
    return _intervals(shares, say("accuracy, with its 95% interval"))


def auc(rankings: Mapping[str, Ranking]) -> Figure:
    shares = {name: (own.auc.value, own.interval(own.auc)) for name, own in rankings.items()}
    return _intervals(shares, say("pairs of rows in the right order (AUC), with its 95% interval"))


def _intervals(shares: Mapping[str, tuple[float, tuple[float, float]]], name: str) -> Figure:
    best = max(share for share, _ in shares.values())
    with chart(0.7 + 0.4 * len(shares)) as (figure, axes):
        for at, (share, interval) in enumerate(shares.values()):
            color = ACCENT if share == best else MUTED
            axes.plot(interval, [at, at], color=color, linewidth=2.5, alpha=0.5)
            axes.plot(share, at, "o", color=color, markersize=5)
            axes.text(share, at - 0.2, percent(share), ha="center")
        axes.set_yticks(range(len(shares)), short(list(shares)))
        axes.set(ylim=(len(shares) - 0.5, -0.7), xlabel=name)
        axes.margins(x=0.1)
        percent_ticks(axes.xaxis)
        axes.grid(axis="x")
    return figure


def confusion(counts: np.ndarray, classes: Sequence[str]) -> Figure:
    """Of many classes, those that take part in the most mistakes."""
    mistakes = counts - np.diag(counts.diagonal())
    shown = commonest(mistakes.sum(axis=0) + mistakes.sum(axis=1), MOST_CLASSES)
    totals = counts.sum(axis=1, keepdims=True)[shown].clip(1)
    counts, names = counts[np.ix_(shown, shown)], short([classes[code] for code in shown])
    # The root brings out the small shares, which is where the mistakes are.
    depth = 0.9 * np.sqrt(counts / totals)
    cells = np.where(np.eye(len(names), dtype=bool)[..., None], to_rgba(ACCENT), to_rgba(WRONG))
    cells[..., 3] = np.where(counts, depth.clip(0.08), 0)

    cell = max(2.4 / len(names), 0.06 + 0.07 * len(f"{counts.max():,}"), 0.24)
    label = 0.075 * max(map(cell_len, names))
    slanted = label > cell
    width = cell * len(names) + label + 0.6
    height = min(cell, 0.6) * len(names) + 0.6 + 0.7 * label * slanted
    with chart(height, width) as (figure, axes):
        axes.imshow(cells, aspect="auto", interpolation="none")
        for (true, predicted), count in np.ndenumerate(counts):
            if count:
                axes.text(
                    predicted,
                    true,
                    f"{count:,}",
                    ha="center",
                    va="center_baseline",
                    size=9 if cell > 0.5 else 7.5,
                    color="white" if depth[true, predicted] > 0.7 else None,
                )
        axes.set_xticks(range(len(names)), names, **(SLANTED if slanted else {}))
        axes.set_yticks(range(len(names)), names)
        borders = np.arange(len(names) + 1) - 0.5
        for lines in (axes.hlines, axes.vlines):
            lines(borders, borders[0], borders[-1], colors=FAINT, linewidth=0.6, clip_on=False)
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
        axes.set(xlabel=say("predicted"), ylabel=say("true"))
    return figure


def error_by_k(choice: KChoice) -> Figure:
    low, high = choice.equally_good
    with chart(2.9) as (figure, axes):
        band = axes.axvspan(low - 0.5, high + 0.5, color=ACCENT, alpha=0.1, linewidth=0)
        axes.plot(choice.ks, choice.errors, ".-", color=ACCENT, linewidth=1.2)
        (best,) = axes.plot(choice.best, min(choice.errors), "o", color=WRONG, clip_on=False)
        axes.set(xlabel=say("neighbours (k)"), ylabel=say("error rate"))
        axes.set_ylim(0, max(1.15 * max(choice.errors), 0.01))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
        percent_ticks(axes.yaxis)
        axes.grid(axis="y")
        names = [say("best: k = {k}", k=choice.best), say("as good, within chance")]
        legend_below(figure, [best, band], names)
    return figure


def calibration(answers: Mapping[str, tuple[np.ndarray, Answers]]) -> Figure:
    """Each model has the rows' labels, and its answers for them."""
    with chart(2.9) as (figure, axes):
        lines, lowest = [], 0.9
        for answer, color in zip(answers.values(), colors(len(answers)), strict=True):
            claimed, right = reliability(*answer)
            lines += axes.plot(claimed, right, "o-", color=color, linewidth=1.2, markersize=4)
            lowest = min(lowest, claimed.min(), right.min())
        lines += axes.plot([0, 1], [0, 1], "--", color=MUTED, linewidth=0.8, zorder=1)
        limits = (lowest - 0.03, 1.015)
        axes.set(xlim=limits, xlabel=say("probability given to the prediction"))
        axes.set(ylim=limits, ylabel=say("predictions that were right"))
        percent_ticks(axes.xaxis)
        percent_ticks(axes.yaxis)
        axes.grid()
        legend_below(figure, lines, [*answers, say("ideal")])
    return figure


def reliability(labels: np.ndarray, answers: Answers) -> tuple[np.ndarray, np.ndarray]:
    """The mean confidence and the accuracy of groups of predictions, least confident first."""
    confidence, right = answers.confidence, answers.predictions == labels
    bins = np.minimum(confidence * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(int)
    # A bin of a few rows is noise, so it joins the next; the last one's few join the one before.
    groups, group, held = np.zeros(_CALIBRATION_BINS, int), 0, 0
    for at, rows in enumerate(np.bincount(bins)):
        if held >= _LEAST_ROWS_IN_BIN and np.count_nonzero(bins >= at) >= _LEAST_ROWS_IN_BIN:
            group, held = group + 1, 0
        groups[at], held = group, held + rows
    sizes = np.bincount(groups[bins])
    return np.bincount(groups[bins], confidence) / sizes, np.bincount(groups[bins], right) / sizes
