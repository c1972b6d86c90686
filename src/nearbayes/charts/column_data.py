"""The data behind two charts: a column's distribution by class, and decision regions."""

import math
from dataclasses import dataclass

import numpy as np

from nearbayes.core.codes import UNSEEN
from nearbayes.data.rows import Rows
from nearbayes.data.schema import Column
from nearbayes.evaluation.report.style import DATE_RANGE, MAX_CLASSES, MAX_DRAWN, largest
from nearbayes.pipeline.dataset import Dataset
from nearbayes.pipeline.fitted import FittedModel

_MAX_LEVELS = 7
_MAX_BINS = 32
_MAX_POINTS = 2_000
_GRID_SIZE = 120


@dataclass(frozen=True, eq=False)
class ColumnAxis:
    """A column along an axis. A category's commonest levels stand at 0, 1, 2, ..."""

    column: Column
    edges: np.ndarray  # of the bins, or between the levels
    levels: np.ndarray  # the codes of the levels that are drawn
    positions: np.ndarray  # of each row; NaN for a blank or a rare level

    @classmethod
    def of(cls, column: Column, cells: np.ndarray) -> "ColumnAxis":
        if column.kind != "category":
            edges = _histogram_edges(cells[~np.isnan(cells)])
            if column.kind == "date":
                edges = np.unique(edges.clip(*DATE_RANGE))
            return cls(column, edges, np.arange(0), cells.clip(edges[0], edges[-1]))
        counts = np.bincount(cells[cells >= 0], minlength=len(column.levels))
        levels = largest(counts, _MAX_LEVELS)
        by_level = np.full(len(column.levels) + 1, np.nan)  # A blank's -1 takes the spare entry.
        by_level[levels] = np.arange(len(levels))
        return cls(column, np.arange(len(levels) + 1) - 0.5, levels, by_level[cells])

    @property
    def is_discrete(self) -> bool:
        """Whether each bin holds one level or one integer."""
        return self.edges[1] - self.edges[0] == 1 and not (self.positions % 1 > 0).any()


@dataclass(frozen=True, eq=False)
class ClassHistograms:
    axis: ColumnAxis
    target: str  # the name of the label's column, if it has one
    classes: list[str]
    fractions: np.ndarray  # of each class's rows, by (class, bin or level)
    blank_fractions: np.ndarray  # by class


@dataclass(frozen=True, eq=False)
class DecisionRegions:
    axes: list[ColumnAxis]  # x, and y if there are two columns
    edges: list[np.ndarray]  # of the grid, along each axis
    predictions: np.ndarray  # the class in each grid cell, by (x, y)
    classes: list[str]
    labels: np.ndarray
    sample: np.ndarray  # the rows to draw


def cells_by_name(dataset: Dataset) -> dict[str, tuple[Column, np.ndarray]]:
    """Each number, date or category column, with a view of its cells."""
    rows = dataset.examples.rows
    pairs = zip(dataset.schema.dense_columns, [*rows.numbers.T, *rows.codes.T], strict=True)
    return {column.name: (column, cells) for column, cells in pairs}


def class_histograms(dataset: Dataset, name: str) -> ClassHistograms:
    column, cells = cells_by_name(dataset)[name]
    axis = ColumnAxis.of(column, cells)
    is_blank = cells < 0 if column.kind == "category" else np.isnan(cells)
    labels = dataset.examples.labels
    codes = largest(np.bincount(labels), MAX_CLASSES)
    fractions = []
    blank_fractions = []
    for code in codes:
        in_class = labels == code
        counts, _ = np.histogram(axis.positions[in_class], axis.edges)
        fractions.append(counts / in_class.sum())
        blank_fractions.append(is_blank[in_class].mean())
    classes = [str(dataset.classes[code]) for code in codes]
    target = dataset.schema.target or ""
    return ClassHistograms(axis, target, classes, np.array(fractions), np.array(blank_fractions))


def decision_regions(fitted: FittedModel, dataset: Dataset, threads: int) -> DecisionRegions:
    """What a model of one or two columns predicts on a grid over the dataset's values."""
    axes = [ColumnAxis.of(column, cells) for column, cells in cells_by_name(dataset).values()]
    edges = []
    centers = []
    for axis in axes:
        grid_edges = axis.edges
        if not axis.is_discrete:
            grid_edges = np.linspace(axis.edges[0], axis.edges[-1], _GRID_SIZE + 1)
        edges.append(grid_edges)
        centers.append(axis.levels if len(axis.levels) else (grid_edges[1:] + grid_edges[:-1]) / 2)
    grid = np.stack(np.meshgrid(*centers, indexing="ij"), axis=-1).reshape(-1, len(axes))

    n_numbers = len(dataset.schema.number_columns)
    numbers = grid[:, :n_numbers].astype(np.float64)
    codes = grid[:, n_numbers:].astype(np.int32)
    # A scorecard forgets the levels of a single row, so its codes may differ from the dataset's.
    for index, column in enumerate(dataset.schema.category_columns):
        model_codes = fitted.schema.category_columns[index].level_codes
        codes[:, index] = [model_codes.get(column.levels[code], UNSEEN) for code in codes[:, index]]
    rows = Rows(numbers, codes, fitted.schema.level_counts)
    predictions = fitted.decide(fitted.model.responses(rows, threads))
    return DecisionRegions(
        axes=axes,
        edges=edges,
        predictions=predictions.reshape(len(centers[0]), -1),
        classes=[str(label) for label in dataset.classes],
        labels=dataset.examples.labels,
        sample=np.random.default_rng(0).permutation(len(dataset.examples.rows))[:_MAX_POINTS],
    )


def _histogram_edges(values: np.ndarray) -> np.ndarray:
    """Equal bins over all but the outliers, which would squeeze the rest into one."""
    values = values.clip(-MAX_DRAWN, MAX_DRAWN) if len(values) else np.zeros(1)
    low, high = np.quantile(values, [0.05, 0.95], method="nearest")
    fence = 2 * (high - low)
    if fence:
        values = values[(low - fence <= values) & (values <= high + fence)]
    low = values.min()
    high = values.max()
    n_bins = min(_MAX_BINS, 6 + round(math.sqrt(len(values))))
    if (values == np.trunc(values)).all() and max(-low, high) < 2**50:
        # Otherwise some bins would hold more integers than others, and look like peaks.
        width = math.ceil((high - low + 1) / n_bins)
        return np.arange(low - 0.5, high + width, width)
    margin = max((high - low) / n_bins / 2, 1e-9 * max(-low, high))
    return np.linspace(low - margin, high + margin, n_bins + 1)
