"""Charts of how well classifiers do: confusion, ranking and calibration."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from rich.cells import cell_len

from nearbayes.core.messages import say
from nearbayes.evaluation.metrics import ClassPredictions
from nearbayes.evaluation.report.style import (
    ACCENT,
    FAINT,
    MAX_CLASSES,
    MUTED,
    SLANTED,
    WRONG,
    chart,
    colors,
    largest,
    legend_below,
    percent_ticks,
    shorten,
    shorten_all,
)
from nearbayes.models.decision import ThresholdCurve

XY = tuple[np.ndarray, np.ndarray]
Point = tuple[float, float]

_CURVE_POINTS = 401
_CONFIDENCE_BINS = 10
_MIN_ROWS_IN_CONFIDENCE_BIN = 15
# Closer together near 0, where most of a rare class's probabilities lie.
_PROBABILITY_EDGES = np.array([0.01, 0.03, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9])
_MIN_ROWS_IN_PROBABILITY_BIN = 25


def confusion(counts: np.ndarray, classes: Sequence[str], max_classes: int = MAX_CLASSES) -> Figure:
    """The confusion matrix. Of many classes, it keeps those that take part in the most errors."""
    errors = counts - np.diag(counts.diagonal())
    codes = largest(errors.sum(axis=0) + errors.sum(axis=1), max_classes)
    class_totals = counts.sum(axis=1, keepdims=True)[codes].clip(1)
    counts = counts[np.ix_(codes, codes)]
    names = shorten_all([classes[code] for code in codes])
    # The square root brings out small fractions, which is where the errors are.
    opacity = 0.9 * np.sqrt(counts / class_totals)
    image = np.where(np.eye(len(names), dtype=bool)[..., None], to_rgba(ACCENT), to_rgba(WRONG))
    image[..., 3] = np.where(counts, opacity.clip(0.08), 0)

    cell_inches = max(2.4 / len(names), 0.06 + 0.07 * len(f"{counts.max():,}"), 0.24)
    label_inches = 0.075 * max(map(cell_len, names))
    is_slanted = label_inches > cell_inches
    width = cell_inches * len(names) + label_inches + 0.6
    height = min(cell_inches, 0.6) * len(names) + 0.6
    if is_slanted:
        height += 0.7 * label_inches
    with chart(height, width) as (figure, axes):
        axes.imshow(image, aspect="auto", interpolation="none")
        for (true, predicted), count in np.ndenumerate(counts):
            if count:
                axes.text(
                    predicted,
                    true,
                    f"{count:,}",
                    ha="center",
                    va="center_baseline",
                    size=9 if cell_inches > 0.5 else 7.5,
                    color="white" if opacity[true, predicted] > 0.7 else None,
                )
        axes.set_xticks(range(len(names)), names, **(SLANTED if is_slanted else {}))
        axes.set_yticks(range(len(names)), names)
        borders = np.arange(len(names) + 1) - 0.5
        for draw in (axes.hlines, axes.vlines):
            draw(borders, borders[0], borders[-1], colors=FAINT, linewidth=0.6, clip_on=False)
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
        axes.set(xlabel=say("predicted"), ylabel=say("true"))
    return figure


def cumulative_gains(
    curves: Mapping[str, ThresholdCurve], label: str, rule: Point | None = None
) -> Figure:
    """Recall against the fraction of the rows that are selected. A dot marks the `rule`."""
    fractions = np.linspace(0, 1, _CURVE_POINTS)
    lines = {
        name: (fractions, np.interp(fractions, np.r_[0, curve.share], np.r_[0, curve.recall]))
        for name, curve in curves.items()
    }
    xlabel = say("rows selected, highest probability first")
    ylabel = say("recall of “{label}”", label=shorten(label))
    return _line_chart(lines, xlabel, ylabel, (0, 1), say("chance"), rule=rule)


def precision_recall(
    curves: Mapping[str, ThresholdCurve], label: str, rule: Point | None = None
) -> Figure:
    # A recall has the precision of the first threshold that reaches it, as in average precision.
    recalls = np.linspace(1e-9, 1, _CURVE_POINTS)
    lines = {
        name: (recalls, curve.precision[curve.recall.searchsorted(recalls - 1e-12)])
        for name, curve in curves.items()
    }
    prevalence = next(iter(curves.values())).precision[-1]
    xlabel = say("recall of “{label}”", label=shorten(label))
    chance = (prevalence, prevalence)
    return _line_chart(lines, xlabel, say("precision"), chance, say("chance"), rule=rule)


def accuracy_by_share(
    model: str, shares: np.ndarray, accuracies: np.ndarray, rule: Point
) -> Figure:
    """The accuracy-coverage curve: the rows that the model is surest of are answered first."""
    of_all = (accuracies[-1], accuracies[-1])
    xlabel = say("rows answered, surest first")
    lines = {model: (shares, accuracies)}
    figure = _line_chart(lines, xlabel, say("accuracy"), of_all, say("all rows"), rule=rule)
    margin = 0.1 * (1 - accuracies.min()) + 0.001
    figure.axes[0].set_ylim(accuracies.min() - margin, 1 + margin / 2)
    return figure


def class_calibration(curves: Mapping[str, ThresholdCurve], label: str) -> Figure:
    """A reliability diagram of one class's probability."""
    lines = {name: class_reliability(curve) for name, curve in curves.items()}
    xlabel = say("predicted probability of “{label}”", label=shorten(label))
    return _line_chart(lines, xlabel, say("observed frequency"), (0, 1), say("ideal"), "o-")


def confidence_calibration(
    predictions: Mapping[str, tuple[np.ndarray, ClassPredictions]],
) -> Figure:
    """A reliability diagram of the predicted class. Each model has (labels, its predictions)."""
    lines = {name: confidence_reliability(*pair) for name, pair in predictions.items()}
    lowest = min(0.9, *(np.min(points) for points in lines.values()))
    xlabel = say("probability of the predicted class")
    ylabel = say("observed accuracy")
    return _line_chart(lines, xlabel, ylabel, (0, 1), say("ideal"), "o-", low=lowest - 0.03)


def class_reliability(curve: ThresholdCurve) -> XY:
    """Each bin's mean probability and fraction of positives. A small bin joins the next."""
    bins = _PROBABILITY_EDGES.searchsorted(curve.thresholds)
    cumulative_rows = np.bincount(curve.steps).cumsum()
    bin_ends: list[int] = []
    n_binned = 0
    for end in np.flatnonzero(np.diff(bins)).tolist():
        n_in_bin = cumulative_rows[end] - n_binned
        n_after = cumulative_rows[-1] - cumulative_rows[end]
        if min(n_in_bin, n_after) >= _MIN_ROWS_IN_PROBABILITY_BIN:
            bin_ends.append(end)
            n_binned = cumulative_rows[end]
    bin_ends.append(-1)

    def by_bin(cumulative: np.ndarray) -> np.ndarray:
        return np.diff(cumulative[bin_ends], prepend=0)

    expected_positives = (np.diff(curve.predicted_positives, prepend=0) * curve.thresholds).cumsum()
    weights = by_bin(curve.predicted_positives)
    return by_bin(expected_positives) / weights, by_bin(curve.true_positives) / weights


def confidence_reliability(labels: np.ndarray, predictions: ClassPredictions) -> XY:
    """Each bin's mean confidence and accuracy, from the least confident up."""
    confidence = predictions.confidence
    is_correct = predictions.predictions == labels
    bins = np.minimum(confidence * _CONFIDENCE_BINS, _CONFIDENCE_BINS - 1).astype(int)
    # A bin of a few rows is noise, so it joins the next. A small last bin joins the one before.
    merged_bin = np.zeros(_CONFIDENCE_BINS, int)
    current = 0
    n_in_current = 0
    for index, n_rows in enumerate(np.bincount(bins)):
        n_remaining = int(np.count_nonzero(bins >= index))
        if min(n_in_current, n_remaining) >= _MIN_ROWS_IN_CONFIDENCE_BIN:
            current += 1
            n_in_current = 0
        merged_bin[index] = current
        n_in_current += n_rows
    bins = merged_bin[bins]
    sizes = np.bincount(bins)
    return np.bincount(bins, confidence) / sizes, np.bincount(bins, is_correct) / sizes


def _line_chart(
    lines: Mapping[str, XY],
    xlabel: str,
    ylabel: str,
    reference: tuple[float, float],
    reference_name: str,
    style: str = "-",
    low: float = -0.015,
    rule: Point | None = None,
) -> Figure:
    """Lines in the unit square, and a dashed one with the `reference` heights at x = 0 and 1."""
    with chart(2.9) as (figure, axes):
        handles = []
        for (x, y), color in zip(lines.values(), colors(len(lines)), strict=True):
            handles += axes.plot(x, y, style, color=color, linewidth=1.3, markersize=4)
        handles += axes.plot([0, 1], reference, "--", color=MUTED, linewidth=0.8, zorder=1)
        names = [*lines, reference_name]
        if rule:
            handles += axes.plot(*rule, "o", color=WRONG, clip_on=False)
            names.append(say("the rule"))
        axes.set(xlim=(low, 1.015), ylim=(low, 1.015), xlabel=xlabel, ylabel=ylabel)
        percent_ticks(axes.xaxis)
        percent_ticks(axes.yaxis)
        axes.grid()
        legend_below(figure, handles, names)
    return figure
