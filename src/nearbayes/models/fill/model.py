"""The model of every number and category given the rest of its row, and its out-of-fold test."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np

from nearbayes.core import progress
from nearbayes.core.blas import one_blas_thread
from nearbayes.core.fields import Length
from nearbayes.core.messages import say
from nearbayes.core.threads import map_chunks
from nearbayes.data.examples import Examples
from nearbayes.data.folds import deal_folds
from nearbayes.data.rows import Rows
from nearbayes.data.sampling import shuffle_by_content
from nearbayes.models.fill.column import ColumnBlend, ColumnPredictor, Estimates
from nearbayes.models.fill.features import ColumnFeatures, NumberFeatures
from nearbayes.models.fill.table import FeatureTable

MAX_TRAINING_ROWS = 50_000
MAX_TRAINING_CELLS = 2_000_000
_MIN_TRAINING_ROWS = 2000  # however wide the table is


class CellPredictions(NamedTuple):
    """What the rest of its row says of each cell. Each is (rows, dense columns), or NaN if unasked.

    `spreads` is only for numbers, and the last two only for categories.
    """

    expected: np.ndarray  # a number in its column's units, or the code of the likeliest level
    spreads: np.ndarray  # the likely size of the error, as a standard deviation
    confidences: np.ndarray  # the probability of the likeliest level
    probabilities: np.ndarray  # that of the cell's own level, and NaN for a blank

    @classmethod
    def unasked(cls, rows: Rows) -> "CellPredictions":
        return cls(*np.full((len(cls._fields), len(rows), rows.n_dense), np.nan))


@dataclass(frozen=True, eq=False)
class CellModel:
    table: FeatureTable
    blends: Annotated[tuple[ColumnBlend, ...], Length("n_columns")]

    @classmethod
    def fit(cls, rows: Rows, threads: int) -> "CellModel":
        """On the numbers and categories of all the rows, or of a sample of very many."""
        order, _ = shuffle_by_content(Examples(rows.with_bags()), seed=0)
        return cls.fit_shuffled(rows.with_bags()[order[: max_training_rows(rows.n_dense)]], threads)

    @classmethod
    def fit_shuffled(cls, rows: Rows, threads: int) -> "CellModel":
        with one_blas_thread():
            table = FeatureTable.fit(rows)
            relevances = table.relevances()

            def fit_column(chunk: slice) -> ColumnBlend:
                return ColumnPredictor.fit_blend(table, chunk.start, relevances[chunk.start])

            blends = map_chunks(fit_column, rows.n_dense, 1, threads, say("Learning the columns"))
        return cls(table, tuple(blends))

    def predict(self, rows: Rows, wanted: np.ndarray, threads: int) -> CellPredictions:
        """For the cells of a (rows, dense columns) mask. A cell has no say in its own result."""
        table = self.table
        encoded = table.encode(rows)
        predictions = CellPredictions.unasked(rows)

        def predict_column(chunk: slice) -> None:
            column = chunk.start
            position = table.order[column]
            asked = np.flatnonzero(wanted[:, position])
            if not len(asked) or not len(table.observed(column)):
                return
            predictor = ColumnPredictor(table, column, self.blends[column])
            for start in range(0, len(asked), predictor.chunk_size):
                part = asked[start : start + predictor.chunk_size]
                estimates = predictor.predict(encoded.take(part))
                results = _results(table.columns[column], estimates, encoded.cells[column][part])
                for array, values in zip(predictions, results, strict=True):
                    array[part, position] = values

        with one_blas_thread():
            map_chunks(predict_column, rows.n_dense, 1, threads, say("Predicting cells"))
        return predictions


def max_training_rows(n_columns: int) -> int:
    return min(MAX_TRAINING_ROWS, max(_MIN_TRAINING_ROWS, MAX_TRAINING_CELLS // n_columns))


def observed_cells(rows: Rows) -> np.ndarray:
    """(rows, dense columns): a mask of the numbers, and of the levels that training knew."""
    return np.hstack([~np.isnan(rows.numbers), rows.codes >= 0])


def fold_models(
    examples: Examples, threads: int, n_folds: int = 5
) -> Iterator[tuple[CellModel, np.ndarray]]:
    """For each fold, a model of the other rows, and the fold's positions in a pseudo-random order.

    Duplicate rows, and the rows of a group, stay in one fold.
    """
    rows = examples.rows.with_bags()
    order, hashes = shuffle_by_content(Examples(rows), seed=0)
    groups = None if examples.groups is None else examples.groups[order]
    folds = deal_folds(hashes, np.zeros(len(rows), np.int32), groups, n_folds=n_folds)
    for fold in folds.usable():
        training, tested = folds.masks(fold)
        sample = order[training][: max_training_rows(rows.n_dense)]
        yield CellModel.fit_shuffled(rows[sample], threads), order[tested]


def out_of_fold_cells(examples: Examples, threads: int, n_folds: int = 5) -> CellPredictions:
    """For each observed number and category, by a model that never saw its row."""
    rows = examples.rows.with_bags()
    predictions = CellPredictions.unasked(rows)
    with progress.task(say("Checking each cell against its row"), len(rows)) as advance:
        for model, tested in fold_models(examples, threads, n_folds):
            fold = model.predict(rows[tested], observed_cells(rows[tested]), threads)
            for array, values in zip(predictions, fold, strict=True):
                array[tested] = values
            advance(len(tested))
    return predictions


def _results(
    features: ColumnFeatures, estimates: Estimates, cells: np.ndarray
) -> tuple[np.ndarray | float, ...]:
    """The fields of `CellPredictions`, for one column."""
    if isinstance(features, NumberFeatures):
        spreads = estimates.spreads * features.scale * features.unit
        return features.numbers(estimates.outputs[:, 0]), spreads, np.nan, np.nan
    probabilities = estimates.outputs.clip(0)
    probabilities /= probabilities.sum(axis=1, keepdims=True)
    of_cells = np.where(cells >= 0, probabilities[np.arange(len(cells)), cells.clip(0)], np.nan)
    return probabilities.argmax(axis=1), np.nan, probabilities.max(axis=1), of_cells
