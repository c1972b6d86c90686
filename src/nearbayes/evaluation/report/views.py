"""Columns laid out for drawing: one by class, or two with a model's answer between the rows."""

import math
from dataclasses import dataclass

import numpy as np

from nearbayes.core.codes import UNSEEN
from nearbayes.data.audit.screening import cells_by_column, level_counts
from nearbayes.data.rows import Rows
from nearbayes.data.schema import Column
from nearbayes.pipeline.fitted import Classifier
from nearbayes.pipeline.training import Training

MOST_CLASSES = 30
_MOST_LEVELS, _MOST_BINS, _MOST_POINTS = 7, 32, 2_000
_GRID_CELLS = 120
_CALENDAR = (-719_162, 2_932_896.9)  # Years 1 to 9999, the last of which often stands for "never".


@dataclass(frozen=True, eq=False)
class Axis:
    """A column along a line. A category's commonest levels stand at 0, 1, 2, ..."""

    column: Column
    edges: np.ndarray  # of the bins, or between the levels
    levels: np.ndarray  # the codes of those that have a place
    places: np.ndarray  # of each row; NaN for a blank or a rare level

    @classmethod
    def of(cls, column: Column, cells: np.ndarray) -> "Axis":
        if column.kind != "category":
            edges = _bin_edges(cells[~np.isnan(cells)])
            if column.kind == "date":
                edges = np.unique(edges.clip(*_CALENDAR))
            return cls(column, edges, np.arange(0), cells.clip(edges[0], edges[-1]))
        levels = commonest(level_counts(column, cells), _MOST_LEVELS)
        places = np.full(len(column.levels) + 1, np.nan)  # BLANK is -1, and takes the spare place.
        places[levels] = np.arange(len(levels))
        return cls(column, np.arange(len(levels) + 1) - 0.5, levels, places[cells])

    @property
    def stepped(self) -> bool:
        """Whether each bin holds one level or one whole number."""
        return self.edges[1] - self.edges[0] == 1 and not (self.places % 1 > 0).any()


@dataclass(frozen=True, eq=False)
class Distribution:
    axis: Axis
    classes: list[str]
    shares: np.ndarray  # of each class's rows, by (class, bin or level)
    blanks: np.ndarray  # the share of each class's rows


@dataclass(frozen=True, eq=False)
class Regions:
    axes: list[Axis]  # across, and up if there are two columns
    edges: list[np.ndarray]  # of the grid, along each axis
    winners: np.ndarray  # the predicted class in each cell, by (across, up)
    classes: list[str]
    labels: np.ndarray
    drawn: np.ndarray  # the rows to draw


def commonest(counts: np.ndarray, most: int) -> np.ndarray:
    """The positions of the largest counts, in their own order."""
    return np.sort(np.argsort(-counts, kind="stable")[:most])


def distribution(training: Training, name: str) -> Distribution:
    column, cells = _columns(training)[name]
    axis = Axis.of(column, cells)
    blank = cells < 0 if column.kind == "category" else np.isnan(cells)
    shown = commonest(np.bincount(training.examples.labels), MOST_CLASSES)
    members = [training.examples.labels == code for code in shown]
    return Distribution(
        axis,
        [str(training.classes[code]) for code in shown],
        np.array([np.histogram(axis.places[rows], axis.edges)[0] / rows.sum() for rows in members]),
        np.array([blank[rows].mean() for rows in members]),
    )


def regions(classifier: Classifier, training: Training, threads: int) -> Regions:
    """For a classifier of one or two columns, and rows encoded as its own were."""
    columns = _columns(training)
    axes = [Axis.of(*column) for column in columns.values()]
    edges = [
        axis.edges if axis.stepped else np.linspace(axis.edges[0], axis.edges[-1], _GRID_CELLS + 1)
        for axis in axes
    ]
    steps = [
        axis.levels if len(axis.levels) else (cuts[1:] + cuts[:-1]) / 2
        for axis, cuts in zip(axes, edges, strict=True)
    ]
    grid = np.stack(np.meshgrid(*steps, indexing="ij"), axis=-1).reshape(-1, len(axes))
    split = len(training.schema.number_columns)
    numbers, codes = grid[:, :split].astype(np.float64), grid[:, split:].astype(np.int32)
    # A scorecard forgets the levels of a single row, so its codes may differ from the table's.
    in_both = zip(training.schema.category_columns, classifier.schema.category_columns, strict=True)
    for cells, (given, kept) in zip(codes.T, in_both, strict=True):
        cells[:] = [kept.level_codes.get(given.levels[code], UNSEEN) for code in cells]
    probabilities = classifier.model.probabilities(
        Rows.of(numbers, codes, classifier.schema.level_counts), threads
    )
    winners = classifier.decide(probabilities).reshape(len(steps[0]), -1)
    drawn = np.random.default_rng(0).permutation(len(training.examples.rows))[:_MOST_POINTS]
    return Regions(
        axes, edges, winners, list(map(str, training.classes)), training.examples.labels, drawn
    )


def _columns(training: Training) -> dict[str, tuple[Column, np.ndarray]]:
    return {pair[0].name: pair for pair in cells_by_column(training.schema, training.examples.rows)}


def _bin_edges(values: np.ndarray) -> np.ndarray:
    """Equal bins over all but the far values, which would squeeze the rest into one."""
    values = values.clip(-1e300, 1e300) if len(values) else np.zeros(1)  # So a range is finite.
    low, high = np.quantile(values, [0.05, 0.95], method="nearest")
    if reach := 2 * (high - low):
        values = values[(low - reach <= values) & (values <= high + reach)]
    low, high = values.min(), values.max()
    bins = min(_MOST_BINS, 6 + round(math.sqrt(len(values))))
    if (values == np.trunc(values)).all() and max(-low, high) < 2**50:
        # Otherwise some bins would hold more whole numbers than others, and look like peaks.
        width = math.ceil((high - low + 1) / bins)
        return np.arange(low - 0.5, high + width, width)
    margin = max((high - low) / bins / 2, 1e-9 * max(-low, high))
    return np.linspace(low - margin, high + margin, bins + 1)
