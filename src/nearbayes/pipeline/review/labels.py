"""Labels that are probably wrong, and numeric targets that lie far outside their intervals."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from nearbayes.core import progress
from nearbayes.core.codes import dense_codes
from nearbayes.core.errors import notices_collected
from nearbayes.core.messages import layout, say
from nearbayes.data.decoding import cell_text
from nearbayes.data.duplicates import duplicate_text_groups, merge_groups
from nearbayes.data.examples import Examples
from nearbayes.data.folds import MIN_VALIDATION_ROWS, N_INNER_FOLDS, deal_folds
from nearbayes.data.sampling import shuffle_by_content
from nearbayes.data.schema import Column
from nearbayes.models.auto.settings import AutoSettings
from nearbayes.models.intervals import DEFAULT_COVERAGE
from nearbayes.models.intervals.calibration import fit_intervals
from nearbayes.models.intervals.model import IntervalModel
from nearbayes.models.out_of_fold import Fold, OutOfFold, cross_validate
from nearbayes.models.protocol import Model, Predictions
from nearbayes.pipeline.review.cells import number_entry, sentinel_entries
from nearbayes.pipeline.review.entries import Entry, joined, listed_rows
from nearbayes.pipeline.review.noise import skill, wrong_level_probabilities
from nearbayes.pipeline.review.numbers import NumberColumn
from nearbayes.pipeline.review.table import ReviewedTable
from nearbayes.pipeline.similar.finder import RowFinder

_MIN_ROWS = 10
_MIN_SKILL = 0.05
_NEIGHBORS = 5
_TIME_BLOCKS = 20
_MAX_TRAINING_ROWS = 30_000
_TARGET_PRIOR = 0.004  # that a numeric target is a stray value
_GROSS_ERROR = 5  # times the size that four in five errors stay below
_NORMAL_QUANTILE = 1.645  # at the end of an interval of the default coverage


def check_labels(
    table: ReviewedTable, copies: np.ndarray, min_score: float
) -> tuple[list[Entry], list[str]]:
    """With a note on any rows that could not be checked. `copies` never predict each other."""
    positions, examples, classes = table.labelled
    examples = _with_held_out_groups(examples, copies[positions])
    row_numbers = table.row_numbers[positions]
    entries: list[Entry] = []
    if table.schema.is_regression:
        column = Column(str(table.schema.target), "number")
        sentinels = NumberColumn(column, examples.y).sentinel_scores()
        entries += sentinel_entries("label", column, examples.y, sentinels, row_numbers)
        examples = examples[sentinels == 0]
        row_numbers = row_numbers[sentinels == 0]

    notes = []
    n_unchecked = len(examples)
    if (record := _out_of_fold(examples, table.threads)) is not None:
        n_unchecked -= len(record)
        if table.schema.is_regression:
            entries += _number_entries(table, examples, record, row_numbers, min_score)
        else:
            names = classes.tolist()
            entries += _class_entries(table, examples, record, row_numbers, names, min_score)
            if skill(record.responses, record.labels) < _MIN_SKILL:
                notes.append(
                    say("The columns say too little about the labels to show which are wrong.")
                )
    if n_unchecked:
        notes.append(
            say(
                "Labels that were not checked, for lack of other rows to learn them from: "
                "{count:,}.",
                count=n_unchecked,
            )
        )
    return entries, notes


def _class_entries(
    table: ReviewedTable,
    examples: Examples,
    record: OutOfFold[Any],
    row_numbers: np.ndarray,
    classes: list[str],
    min_score: float,
) -> Iterator[Entry]:
    scores = wrong_level_probabilities(record.responses, record.labels)
    listed = np.flatnonzero(scores >= min_score)
    positions = record.positions[listed]
    neighbors = _neighbors(table, examples, positions)
    for index, position, nearest in zip(listed, positions, neighbors, strict=True):
        label = examples.labels[position]
        probabilities = record.responses[index]
        other = np.where(np.arange(len(classes)) == label, -1, probabilities).argmax()
        reason = say(
            "It is labelled {label!r}, which the other rows give {share}, against {other_share} "
            "for {other!r}.",
            label=cell_text(classes[label]),
            share=layout.percent(probabilities[label]),
            other=cell_text(classes[other]),
            other_share=layout.percent(probabilities[other]),
        )
        disagreeing = row_numbers[nearest[examples.labels[nearest] != label]].tolist()
        if disagreeing:
            reason = say(
                "{reason} Neighbours with another label: {count} of {k} ({rows}).",
                reason=reason,
                count=len(disagreeing),
                k=len(nearest),
                rows=listed_rows(disagreeing, _NEIGHBORS),
            )
        row = row_numbers[position]
        yield Entry(row, "label", table.schema.target, scores[index], classes[other], reason)


def _number_entries(
    table: ReviewedTable,
    examples: Examples,
    record: OutOfFold[Any],
    row_numbers: np.ndarray,
    min_score: float,
) -> Iterator[Entry]:
    assert record.rows is not None
    values = record.labels
    numbers = table.number_column(Column(str(table.schema.target), "number"), values)
    if not numbers.can_be_judged:
        return
    predicted = record.responses[:, 0]
    centers = numbers.transformed(predicted)
    errors = np.abs(numbers.transformed(values) - centers)
    intervals = _intervals_without_gross_errors(examples, record, errors)
    output = Predictions(record.responses, spreads=record.spreads)
    bounds = intervals.bounds(record.rows, output, DEFAULT_COVERAGE)
    lower = bounds[:, 0]
    upper = bounds[:, 1]
    ends = numbers.transformed(np.where(values < predicted, lower, upper))
    fault_scores = numbers.judge(centers, np.abs(ends - centers) / _NORMAL_QUANTILE, _TARGET_PRIOR)

    is_outside = (values < lower) | (values > upper)
    listed = np.flatnonzero(is_outside & (fault_scores.scores >= min_score))
    positions = record.positions[listed]
    neighbors = _neighbors(table, examples, positions)
    for index, position, nearest in zip(listed.tolist(), positions, neighbors, strict=True):
        reason = say(
            "It is {value}, but the other rows give a {coverage:.0%} interval of {low} to {high}. "
            "Its neighbours ({rows}) have {values}.",
            value=numbers.exact_text(values[index]),
            coverage=DEFAULT_COVERAGE,
            low=numbers.text(lower[index]),
            high=numbers.text(upper[index]),
            rows=listed_rows(row_numbers[nearest[:3]].tolist()),
            values=joined(map(numbers.exact_text, examples.y[nearest[:3]].tolist())),
        )
        estimate = numbers.text(predicted[index])
        row = row_numbers[position]
        yield number_entry("label", numbers, fault_scores, index, row, estimate, reason)


def _intervals_without_gross_errors(
    examples: Examples, record: OutOfFold[Any], errors: np.ndarray
) -> IntervalModel:
    """One would widen the intervals of the rows like it, and hide the lesser faults among them."""
    usual, high = np.quantile(errors, [0.8, 0.95])
    kept = errors <= max(_GROSS_ERROR * usual, high)
    sound = OutOfFold.of_responses(examples[record.positions[kept]], record.responses[kept])
    if record.spreads is not None:
        sound = replace(sound, spreads=record.spreads[kept])
    return fit_intervals(sound, nonnegative=bool((record.labels >= 0).all()))


def _with_held_out_groups(examples: Examples, copies: np.ndarray) -> Examples:
    """With times as blocks to hold out, since a split into past and future never tests the past."""
    blocks = None
    if examples.times is not None and np.ptp(examples.times):
        earlier = np.sort(examples.times).searchsorted(examples.times)
        blocks = earlier * _TIME_BLOCKS // len(examples)
    texts = duplicate_text_groups(examples.rows) if examples.rows.bags else None
    groups = merge_groups(examples.groups, blocks)
    groups = merge_groups(groups, merge_groups(copies, texts))
    return replace(examples, groups=None if groups is None else dense_codes(groups), times=None)


def _out_of_fold(examples: Examples, threads: int) -> OutOfFold[Any] | None:
    """Auto's prediction for every row, but those whose whole class is held out with them."""
    if len(examples) < _MIN_ROWS or not examples.target_codes.any():
        return None
    # The fits' notices are advice to someone who will use the model.
    with notices_collected(), progress.task(say("Checking the labels"), N_INNER_FOLDS) as advance:
        if len(examples) <= MIN_VALIDATION_ROWS and not examples.rows.bags:
            record = AutoSettings().fit(examples, threads).out_of_bag
            if record is not None:  # In a small table, auto predicts every row to tune itself.
                return record

        def fit(fold: Fold) -> Model:
            model = AutoSettings().fit(examples[fold.training], threads)
            advance(1)
            return model

        def predict(model: Model, fold: Fold) -> np.ndarray:
            return model.responses(examples.rows[fold.validation], threads)

        record = cross_validate(examples, _every_fold(examples), fit, predict)
    return None if record is None else record.with_responses(record.scores)


def _every_fold(examples: Examples) -> Iterator[Fold]:
    order, hashes = shuffle_by_content(examples, 0)
    strata = examples.strata[order]
    folds = deal_folds(hashes, strata, None if examples.groups is None else examples.groups[order])
    for fold in folds.usable():
        is_training, is_tested = folds.masks(fold)
        training = np.flatnonzero(is_training)[:_MAX_TRAINING_ROWS]
        is_tested &= np.isin(strata, strata[training])
        if is_tested.any():
            yield Fold(order[training], order[is_tested])


def _neighbors(table: ReviewedTable, examples: Examples, positions: np.ndarray) -> np.ndarray:
    """(positions, k): the nearest other rows of each."""
    if not len(positions):
        return np.zeros((0, _NEIGHBORS), np.intp)
    finder = RowFinder.of_rows(table.schema, examples)
    chunks = finder.search_others(positions, _NEIGHBORS, table.threads)
    return np.concatenate([chunk.positions for chunk in chunks])
