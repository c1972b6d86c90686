"""Flags: reasons not to trust a prediction. Each can put itself in words for one row."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from nearbayes.cells.unparsed import is_unparsed
from nearbayes.core.codes import UNSEEN
from nearbayes.core.messages import say
from nearbayes.data.decoding import Value, cell_text, cell_value
from nearbayes.data.rows import Rows
from nearbayes.data.schema import Schema
from nearbayes.models.decision import DecisionRule
from nearbayes.models.protocol import ModelFlag
from nearbayes.monitor.bounds import TrainingBounds

RowValues = dict[str, Value]  # by column name


class Flag(NamedTuple):
    name: str
    raised: np.ndarray  # a mask of the rows
    reason: Callable[[int, RowValues], str]  # given a row's position and its values
    column: str | None = None  # the one to blame

    @classmethod
    def of_model(cls, flag: ModelFlag) -> "Flag":
        return cls(flag.name, flag.raised, lambda *_: flag.reason())

    def __str__(self) -> str:
        return self.name if self.column is None else f"{self.name}:{self.column}"


def join_flags(flags: Iterable[Flag], n_rows: int) -> list[str]:
    """One string for each row: its flags, with ";" between them."""
    texts = [""] * n_rows
    for flag in flags:
        text = str(flag)
        for row in np.flatnonzero(flag.raised).tolist():
            texts[row] = f"{texts[row]};{text}" if texts[row] else text
    return texts


def out_of_range(schema: Schema, rows: Rows, bounds: TrainingBounds) -> Iterator[Flag]:
    columns = schema.number_columns
    pooled = bounds.summary.pooled
    is_date = np.array([column.kind == "date" for column in columns], bool)
    outside = _outside(rows.numbers, *bounds.column_ranges(is_date))

    def reason(position: int, row: int, values: RowValues) -> str:
        column = columns[position]
        return say(
            "{column} is {value}, but in training it ranged from {low} to {high}.",
            column=column.name,
            value=cell_text(values[column.name]),
            low=cell_text(cell_value(column, pooled.low[position])),
            high=cell_text(cell_value(column, pooled.high[position])),
        )

    for position in _marked_columns(outside):
        name = columns[position].name
        yield Flag("out_of_range", outside[:, position], partial(reason, position), name)


def unseen_categories(schema: Schema, rows: Rows, bounds: TrainingBounds) -> Iterator[Flag]:
    unseen = rows.codes == UNSEEN
    if not unseen.any():
        return
    unseen &= ~bounds.open_ended

    def reason(name: str, row: int, values: RowValues) -> str:
        value = cell_text(values[name])
        return say("{column} is {value}, which no training row has.", column=name, value=value)

    for position in _marked_columns(unseen):
        name = schema.category_columns[position].name
        yield Flag("unseen_category", unseen[:, position], partial(reason, name), name)


def unexpected_blanks(schema: Schema, rows: Rows, bounds: TrainingBounds) -> Iterator[Flag]:
    if not rows.has_blanks():
        return
    unexpected = rows.blanks() & bounds.summary.complete
    unreadable = is_unparsed(rows.numbers)
    n_numbers = unreadable.shape[1]
    unexpected[:, :n_numbers] |= unreadable

    def reason(position: int, row: int, values: RowValues) -> str:
        name = schema.encoded_columns[position].name
        if position < n_numbers and unreadable[row, position]:
            return say("{column} holds something that is not a number.", column=name)
        return say("{column} is blank, which it never was in training.", column=name)

    for position in _marked_columns(unexpected):
        name = schema.encoded_columns[position].name
        yield Flag("unexpected_blank", unexpected[:, position], partial(reason, position), name)


def unknown_words(schema: Schema, rows: Rows, bounds: TrainingBounds) -> Iterator[Flag]:
    def reason(
        name: str, n_known: np.ndarray, n_words: np.ndarray, row: int, values: RowValues
    ) -> str:
        if not n_words[row]:
            return say("{column} has no word in it.", column=name)
        return say(
            "the model knows only {known} of the {words} words in {column}.",
            column=name,
            known=int(n_known[row]),
            words=int(n_words[row]),
        )

    for column, bag, words in zip(schema.bag_columns, rows.bags, bounds.words, strict=True):
        if column.vector_width:  # An encoder knows words that the training texts lack.
            continue
        n_known, n_words = words.count_known_words(bag)
        raised = n_words - n_known > bounds.thresholds.max_unknown_share * n_words
        if column.kind == "text":
            raised |= (n_known == 0) & ~bag.blank
        explain = partial(reason, column.name, n_known, n_words)
        yield Flag("unknown_words", raised, explain, column.name)


def far_from_training(
    rows: Rows, bounds: TrainingBounds, likely_strata: np.ndarray, beyond_radius: np.ndarray | bool
) -> Flag:
    """`beyond_radius` marks the rows that the model found no training row near."""
    far = _outside_every_stratum(rows, bounds, likely_strata) | beyond_radius
    pairs = None if bounds.proximity is None else bounds.proximity.pairs
    if pairs is not None:
        violations = pairs.violations(rows.numbers, bounds.summary.pooled)
        far |= violations.any(axis=1)

    def reason(row: int, values: RowValues) -> str:
        if pairs is None or not violations[row].any():
            return say("no training row is like this one.")
        cells = [f"{name} = {cell_text(value)}" for name, value in values.items()]
        first, second = pairs.columns[violations[row].argmax()]
        return say(
            "{first} and {second} are an unusual combination.",
            first=cells[first],
            second=cells[second],
        )

    return Flag("far_from_training", far, reason)


def mostly_blank(rows: Rows, bounds: TrainingBounds) -> Flag:
    raised = rows.count_filled() < bounds.min_filled_cells
    return Flag("mostly_blank", raised, lambda *_: say("most of this row is blank."))


def close_call(probabilities: np.ndarray, rule: DecisionRule, bounds: TrainingBounds) -> Flag:
    by_class = np.asfortranarray(probabilities)  # NumPy is slow to reduce many short rows.
    raised = rule.close_calls(by_class, bounds.close_ratio)
    return Flag("close_call", raised, lambda *_: close_call_reason(rule))


def close_call_reason(rule: DecisionRule | None) -> str:
    if rule is None or (rule.threshold is None and rule.costs is None):
        return say("another class is almost as likely.")
    return say("the decision rule almost predicts another class.")


def _marked_columns(mask: np.ndarray) -> list[int]:
    """Faster than `mask.any(axis=0)`, because few cells are marked and the rows are short."""
    columns = np.flatnonzero(mask) % max(1, mask.shape[1])
    return np.flatnonzero(np.bincount(columns)).tolist()


def _outside(numbers: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    return (numbers < low) | (numbers > high)  # A blank is neither.


def _outside_every_stratum(
    rows: Rows, bounds: TrainingBounds, likely_strata: np.ndarray
) -> np.ndarray:
    lows, highs = bounds.stratum_ranges
    # Most rows are within the ranges of their likely stratum, so few are left to try on the others.
    outside = _outside(rows.numbers, lows.take(likely_strata, 0), highs.take(likely_strata, 0))
    far = np.zeros(len(rows), bool)
    far[np.flatnonzero(outside) // max(1, outside.shape[1])] = True
    for low, high in zip(lows, highs, strict=True):
        remaining = np.flatnonzero(far)
        if not len(remaining):
            break
        far[remaining] = _outside(rows.numbers[remaining], low, high).any(axis=1)
    return far
