"""Each column's error on hidden cells, beside that of its mean or its commonest level."""

from collections.abc import Callable
from typing import Annotated, NamedTuple

import numpy as np

from nearbayes.core import progress
from nearbayes.core.fields import Between
from nearbayes.core.messages import say
from nearbayes.data.examples import Examples
from nearbayes.data.rows import Rows
from nearbayes.models.fill.model import CellModel, fold_models, observed_cells

MIN_HIDDEN_CELLS = 300  # Further folds are tested for a column until it has this many.
MAX_HIDDEN_CELLS = 2000  # of a column in one fold
_MIN_EXCESS_BLANKS = 0.2


class ColumnError(NamedTuple):
    """The RMSE of a number, or the error rate of a category. None if no cell could be hidden."""

    error: Annotated[float, Between(0)] | None
    baseline_error: Annotated[float, Between(0)] | None
    hidden_cells: Annotated[int, Between(0)]


def hidden_cell_errors(
    rows: Rows, rounded: Callable[[np.ndarray], np.ndarray], threads: int
) -> tuple[ColumnError, ...]:
    """By cross-validation: neither the model nor the baseline has seen the row of a hidden cell.

    `rounded` turns (rows, columns) of predictions into the values that would be filled in.
    """
    is_known = observed_cells(rows)
    companions = _companions(~is_known)
    n_numbers = rows.numbers.shape[1]
    n_hidden = np.zeros(rows.n_dense, int)
    misses: list[list[np.ndarray]] = [[] for _ in range(rows.n_dense)]
    with progress.task(say("Measuring the errors on hidden cells")):
        for model, tested in fold_models(Examples(rows), threads):
            hidden = is_known[tested] & (n_hidden < MIN_HIDDEN_CELLS)
            hidden &= hidden.cumsum(axis=0) <= MAX_HIDDEN_CELLS
            hidden &= observed_cells(model.table.rows).any(axis=0)
            fold = rows[tested]
            filled = rounded(_predictions(model, fold, hidden, ~is_known, companions, threads))
            pairs = zip(fold.columns(), model.table.rows.columns(), strict=True)
            for column, (cells, training) in enumerate(pairs):
                if (mask := hidden[:, column]).any():
                    guesses = np.broadcast_arrays(filled[mask, column], _baseline(training))
                    misses[column].append(np.stack(guesses) - cells[mask])
            n_hidden += hidden.sum(axis=0)
            if (n_hidden >= MIN_HIDDEN_CELLS).all():
                break
    return tuple(_error(parts, column < n_numbers) for column, parts in enumerate(misses))


def _companions(is_blank: np.ndarray) -> np.ndarray:
    """(columns, columns): in each row, a mask of those that tend to be blank when that one is."""
    blanks = is_blank.astype(float)
    counts = blanks.sum(axis=0)
    together = blanks.T @ blanks
    with_blank = together / counts.clip(1)[:, None]
    otherwise = (counts - together) / (len(blanks) - counts).clip(1)[:, None]
    standard_errors = np.sqrt(otherwise * (1 - otherwise) / counts.clip(1)[:, None])
    companions = with_blank - otherwise > _MIN_EXCESS_BLANKS + 2 * standard_errors
    np.fill_diagonal(companions, False)
    return companions


def _predictions(
    model: CellModel,
    rows: Rows,
    hidden: np.ndarray,
    training_blanks: np.ndarray,
    companions: np.ndarray,
    threads: int,
) -> np.ndarray:
    """A column's companions are hidden with it, as they are in the rows where it is really blank.

    If height and weight go missing together, a test that knew the weight would flatter the height.
    """
    has_companions = companions.any(axis=1)
    expected = model.predict(rows, hidden & ~has_companions, threads).expected
    for column in np.flatnonzero(has_companions):
        tested = np.flatnonzero(hidden[:, column])
        patterns = training_blanks[training_blanks[:, column]] & companions[column]
        blanked = rows[tested].blanked(patterns[np.arange(len(tested)) % len(patterns)])
        wanted = np.zeros((len(tested), rows.n_dense), bool)
        wanted[:, column] = True
        expected[tested, column] = model.predict(blanked, wanted, threads).expected[:, column]
    return expected


def _baseline(cells: np.ndarray) -> float:
    """The mean number, or the commonest code."""
    if cells.dtype.kind == "i":
        return float(np.bincount(cells[cells >= 0]).argmax())
    values = cells[~np.isnan(cells)]
    return float((values / len(values)).sum().clip(values.min(), values.max()))


def _error(parts: list[np.ndarray], is_number: bool) -> ColumnError:
    """Each part is (2, cells): the model's guesses and the baseline's, less the true cells."""
    if not parts:
        return ColumnError(None, None, 0)
    misses = np.hstack(parts)
    n_cells = misses.shape[1]
    if is_number:  # `hypot` cannot overflow, as a sum of squares can.
        errors = np.hypot.reduce(np.abs(misses) / np.sqrt(n_cells), axis=1)
    else:
        errors = (misses != 0).mean(axis=1)
    return ColumnError(float(errors[0]), float(errors[1]), n_cells)
