"""Odd cells: unreadable ones, sentinels, other units, and values that their rows contradict."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from nearbayes.core.messages import say
from nearbayes.data.decoding import cell_text
from nearbayes.data.duplicates import merge_groups
from nearbayes.data.rows import Rows
from nearbayes.data.schema import Column
from nearbayes.models.fill.model import CellPredictions, out_of_fold_cells
from nearbayes.pipeline.review.entries import LIKELY, Entry, Problem
from nearbayes.pipeline.review.noise import contradiction_log_odds
from nearbayes.pipeline.review.numbers import FaultScores, NumberColumn
from nearbayes.pipeline.review.table import ReviewedTable

_UNREADABLE_SCORE = 0.99
_CELL_PRIOR = 0.001  # that a number is a stray value
_ROW_PRIOR = 0.01  # that any of a row's is, which limits the above in a wide table
_MAX_COUNTED_ERROR = 2  # so that a fault does not hide the others
_MIN_MODELLED_ROWS = 30
_MAX_CELLS_FOR_FIVE_FOLDS = 100_000
_NORMAL_QUANTILE = 1.28  # below which lie 80% of the sizes of normal residuals


def unreadable_entries(table: ReviewedTable) -> Iterator[Entry]:
    for name, words in table.unreadable.items():
        positions = words.is_not_null().arg_true()
        for position, word in zip(positions, words.gather(positions), strict=True):
            reason = say(
                "{word!r} cannot be read as the rest of its column is, so it counts as a blank.",
                word=cell_text(word),
            )
            row = table.row_numbers[position]
            yield Entry(row, "cell", name, _UNREADABLE_SCORE, say("retype or leave blank"), reason)


def check_sentinels(table: ReviewedTable) -> tuple[list[Entry], ReviewedTable]:
    """With the table in which they are blank, so that they mislead no other check."""
    entries: list[Entry] = []
    rows = table.rows
    is_sentinel = np.zeros((len(rows), rows.n_dense), bool)
    for position, column in enumerate(table.schema.number_columns):
        values = rows.numbers[:, position]
        scores = NumberColumn(column, values).sentinel_scores()
        entries += sentinel_entries("cell", column, values, scores, table.row_numbers)
        is_sentinel[:, position] = scores > 0
    return entries, table.with_rows(rows.blanked(is_sentinel))


def sentinel_entries(
    problem: Problem, column: Column, values: np.ndarray, scores: np.ndarray, rows: np.ndarray
) -> Iterator[Entry]:
    """`rows` has the row number of each value."""
    others = values[(scores == 0) & ~np.isnan(values)]
    for value in np.unique(values[scores > 0]).tolist():
        reason = say(
            "{value} probably stands for a blank: the other values run from {low} to {high}.",
            value=cell_text(value),
            low=cell_text(others.min()),
            high=cell_text(others.max()),
        )
        for position in np.flatnonzero(values == value):
            suggestion = say("leave blank")
            yield Entry(rows[position], problem, column.name, scores[position], suggestion, reason)


def check_cells(
    table: ReviewedTable, copies: np.ndarray, min_score: float
) -> tuple[list[Entry], ReviewedTable]:
    """With the table in which the likely faults are blank.

    One wrong cell makes its row contradict the others too. So a row gets an entry for its oddest
    cell, and for any other that is odd whatever the row holds.
    """
    rows = table.rows
    if not rows.n_dense:
        return [], table
    prior = min(_CELL_PRIOR, _ROW_PRIOR / rows.n_dense)
    numbers = [
        table.number_column(column, values)
        for column, values in zip(table.schema.number_columns, rows.columns(), strict=False)
    ]
    predictions = _predictions(table, numbers, copies)
    log_odds = np.full((len(rows), rows.n_dense), -np.inf)
    is_odd_alone = np.zeros(log_odds.shape, bool)
    blanks = rows.with_bags().blanks()
    blanks = blanks[:, blanks.any(axis=0)]
    fault_scores = {}
    for position, column in enumerate(numbers):
        if column.can_be_judged:
            is_odd_alone[:, position] = column.judge_alone(prior).scores >= LIKELY
            centers, scales = _expectation(column, predictions, position, blanks)
            fault_scores[position] = column.judge(centers, scales, prior)
            log_odds[:, position] = fault_scores[position].log_odds
    for position, codes in enumerate(rows.codes.T, len(numbers)):
        of_column = CellPredictions(*(array[:, position] for array in predictions))
        log_odds[:, position] = contradiction_log_odds(codes, of_column, prior / _CELL_PRIOR)

    is_listed = is_odd_alone.copy()
    is_listed[np.arange(len(rows)), log_odds.round(6).argmax(axis=1)] = True
    scores = np.exp(-np.logaddexp(0, -log_odds))
    is_listed &= (scores >= min_score) & (scores > 0)
    entries = []
    for index, position in np.argwhere(is_listed).tolist():
        expected = predictions.expected[index, position]
        row = table.row_numbers[index]
        if position < len(numbers):
            column = numbers[position]
            estimate, reason = _number_wording(
                column, index, expected, is_odd_alone[index, position]
            )
            entry = number_entry(
                "cell", column, fault_scores[position], index, row, estimate, reason
            )
        else:
            level_column = table.schema.dense_columns[position]
            code = rows.codes[index, position - len(numbers)]
            entry = _level_entry(level_column, code, int(expected), row, scores[index, position])
        entries.append(entry)
    return entries, table.with_rows(rows.blanked(is_listed & is_odd_alone & (scores >= LIKELY)))


def number_entry(
    problem: Problem,
    numbers: NumberColumn,
    fault_scores: FaultScores,
    index: int,
    row: int,
    estimate: str,
    reason: str,
) -> Entry:
    """It suggests the `estimate`, unless another unit or sign explains the value."""
    factor = fault_scores.factors[index]
    corrected = numbers.text(numbers.values[index] / factor)
    if factor == 1:
        corrected = estimate
    elif factor < 0:
        reason = say("{reason} With the other sign it would fit.", reason=reason)
    elif factor > 1:
        reason = say(
            "{reason} Divided by {factor:.5g} it would fit, so it may be in another unit.",
            reason=reason,
            factor=factor,
        )
    else:
        reason = say(
            "{reason} Multiplied by {factor:.5g} it would fit, so it may be in another unit.",
            reason=reason,
            factor=1 / factor,
        )
    return Entry(row, problem, numbers.column.name, fault_scores.scores[index], corrected, reason)


def _predictions(
    table: ReviewedTable, numbers: list[NumberColumn], copies: np.ndarray
) -> CellPredictions:
    """Out of fold, and for the numbers on their transformed scales."""
    rows = table.rows
    if len(rows) < _MIN_MODELLED_ROWS or rows.n_dense < 2:
        return CellPredictions.unasked(rows)
    transformed = rows.numbers.copy()
    for position, column in enumerate(numbers):
        if column.can_be_judged:
            transformed[:, position] = column.transformed(column.values)
    examples = replace(
        table.examples,
        rows=Rows(transformed, rows.codes, rows.levels),
        groups=merge_groups(table.examples.groups, copies),
    )
    n_folds = 5 if len(rows) * rows.n_dense <= _MAX_CELLS_FOR_FIVE_FOLDS else 2
    return out_of_fold_cells(examples, table.threads, n_folds)


def _expectation(
    column: NumberColumn, predictions: CellPredictions, position: int, blanks: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each value's centre and scale: those of the whole column, unless its row says more."""
    expected = predictions.expected[:, position]
    is_known = ~np.isnan(expected)
    centers = np.where(is_known, expected, column.center)
    scales = np.full(len(centers), column.spread)
    if is_known.any():
        spreads = predictions.spreads[is_known, position] / column.spread
        errors = np.abs(column.transformed(column.values) - centers)[is_known] / column.spread
        # A local spread rests on a few rows, so it is shrunk to the usual one, and then calibrated.
        spreads = np.hypot(spreads, max(np.median(spreads), 1e-6))
        spreads *= np.quantile(errors / spreads, 0.8) / _NORMAL_QUANTILE
        scales[is_known] *= np.maximum(spreads, _errors_beside_blanks(errors, blanks[is_known]))
    return centers, scales


def _errors_beside_blanks(errors: np.ndarray, blanks: np.ndarray) -> np.ndarray:
    """For each row, the usual error where a column that it lacks is blank. It is 0 if it has all.

    `errors` are in units of the column's spread. Each mean starts from one error of 1, which is
    what a row that said nothing would give.
    """
    squares = np.square(np.minimum(errors, _MAX_COUNTED_ERROR))
    by_column = np.sqrt((squares @ blanks + 1) / (blanks.sum(axis=0) + 1))
    return (blanks * by_column).max(axis=1, initial=0)


def _number_wording(
    column: NumberColumn, index: int, expected: float, is_odd_alone: bool
) -> tuple[str, str]:
    """The estimate, and the reason."""
    value = column.exact_text(column.values[index])
    center = column.center if np.isnan(expected) else expected
    estimate = column.text(float(column.restored(np.array(center))))
    if is_odd_alone or np.isnan(expected):
        low, high = map(column.text, column.usual_range)
        if low == high:
            return estimate, say(
                "It is {value}, but nine in ten values are {usual}.", value=value, usual=low
            )
        return estimate, say(
            "It is {value}, but nine in ten values lie between {low} and {high}.",
            value=value,
            low=low,
            high=high,
        )
    return estimate, say(
        "It is {value}, but the rest of its row points to about {estimate}.",
        value=value,
        estimate=estimate,
    )


def _level_entry(column: Column, code: int, expected: int, row: int, score: float) -> Entry:
    reason = say(
        "It is {level!r}, but rows like it nearly always have {expected!r}.",
        level=cell_text(column.levels[code]),
        expected=cell_text(column.levels[expected]),
    )
    return Entry(row, "cell", column.name, score, column.levels[expected], reason)
