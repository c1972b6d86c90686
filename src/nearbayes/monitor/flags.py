"""Reasons not to trust a prediction. Each knows how to put itself in words."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from nearbayes.cells.unreadable import is_unparsed
from nearbayes.core.codes import UNSEEN
from nearbayes.core.messages import say
from nearbayes.data.decoding import Value, cell_text, cell_value
from nearbayes.data.rows import Rows
from nearbayes.data.schema import Schema
from nearbayes.monitor.bounds import TrainingBounds

Values = dict[str, Value]


class Flag(NamedTuple):
    name: str
    raised: np.ndarray  # a mask of the rows
    reason: Callable[[int, Values], str]  # for the row at a position, given its cells
    column: str | None = None  # the one to blame

    def __str__(self) -> str:
        return self.name if self.column is None else f"{self.name}:{self.column}"


def out_of_range(schema: Schema, rows: Rows, domain: TrainingBounds) -> Iterator[Flag]:
    columns, seen = schema.number_columns, domain.statistics.pooled
    dates = np.array([column.kind == "date" for column in columns], bool)
    outside = _outside(rows.numbers, *domain.column_fences(dates))

    def reason(at: int, row: int, values: Values) -> str:
        low, high = (cell_text(cell_value(columns[at], end[at])) for end in (seen.low, seen.high))
        cell = {"column": columns[at].name, "value": cell_text(values[columns[at].name])}
        return say("{column} is {value}; training has {low} to {high}.", low=low, high=high, **cell)

    for at in _columns_with(outside):
        yield Flag("out_of_range", outside[:, at], partial(reason, at), columns[at].name)


def unseen_categories(schema: Schema, rows: Rows, domain: TrainingBounds) -> Iterator[Flag]:
    def reason(name: str, row: int, values: Values) -> str:
        value = cell_text(values[name])
        return say("{column} is {value}, which no training row has.", column=name, value=value)

    if not (unseen := rows.codes == UNSEEN).any():
        return
    unseen &= ~domain.open_ended
    for at in _columns_with(unseen):
        name = schema.category_columns[at].name
        yield Flag("unseen_category", unseen[:, at], partial(reason, name), name)


def unexpected_blanks(schema: Schema, rows: Rows, domain: TrainingBounds) -> Iterator[Flag]:
    def reason(at: int, row: int, values: Values) -> str:
        name = schema.encoded_columns[at].name
        if at < unreadable.shape[1] and unreadable[row, at]:
            return say("{column} holds something that is not a number.", column=name)
        return say("{column} is blank, which it never was in training.", column=name)

    if not rows.has_blanks():
        return
    blank = rows.blanks() & domain.statistics.complete
    unreadable = is_unparsed(rows.numbers)
    blank[:, : unreadable.shape[1]] |= unreadable
    for at in _columns_with(blank):
        name = schema.encoded_columns[at].name
        yield Flag("unexpected_blank", blank[:, at], partial(reason, at), name)


def unknown_words(schema: Schema, rows: Rows, domain: TrainingBounds) -> Iterator[Flag]:
    def reason(name: str, known: np.ndarray, words: np.ndarray, row: int, values: Values) -> str:
        if not words[row]:
            return say("{column} has no word in it.", column=name)
        figures = {"known": int(known[row]), "words": int(words[row])}
        return say(
            "the model knows only {known} of the {words} words in {column}.", column=name, **figures
        )

    for column, bag, vocabulary in zip(
        schema.bag_columns, rows.bags, domain.vocabularies, strict=True
    ):
        known, words = vocabulary.known_and_all(bag)
        raised = words - known > domain.tolerances.unknown * words
        raised |= (known == 0) & ~bag.blank & (column.kind == "text")
        yield Flag("unknown_words", raised, partial(reason, column.name, known, words), column.name)


def far_from_training(
    rows: Rows, domain: TrainingBounds, predictions: np.ndarray, remote: np.ndarray | bool
) -> Flag:
    """`remote` marks the rows that the model itself found no training row near."""
    broken = domain.broken_pairs(rows.numbers)

    def reason(row: int, values: Values) -> str:
        if domain.pairs is None or not broken[row].any():
            return say("no training row is like this one.")
        cells = [f"{name} = {cell_text(value)}" for name, value in values.items()]
        one, other = (cells[at] for at in domain.pairs.columns[broken[row].argmax()])
        return say("{one} does not go with {other}.", one=one, other=other)

    far = _outside_every_class(rows, domain, predictions) | broken.any(axis=1) | remote
    return Flag("far_from_training", far, reason)


def mostly_blank(rows: Rows, domain: TrainingBounds) -> Flag:
    raised = rows.count_filled() < domain.fewest_filled
    return Flag("mostly_blank", raised, lambda *_: say("most of this row is blank."))


def close_call(raised: np.ndarray, by_rule: bool) -> Flag:
    if by_rule:
        return Flag("close_call", raised, lambda *_: say("the rule almost gives another answer."))
    return Flag("close_call", raised, lambda *_: say("another class is almost as likely."))


def join_flags(flags: Iterable[Flag], n_rows: int) -> list[str]:
    """One string a row: its flags with ";" between them."""
    texts = [""] * n_rows
    for flag in flags:
        text = str(flag)
        for row in np.flatnonzero(flag.raised).tolist():
            texts[row] = f"{texts[row]};{text}" if texts[row] else text
    return texts


def _columns_with(mask: np.ndarray) -> list[int]:
    """Few cells are marked as a rule, and NumPy is slow to reduce many short rows."""
    return np.flatnonzero(np.bincount(np.flatnonzero(mask) % max(1, mask.shape[1]))).tolist()


def _outside(numbers: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    return (numbers < low) | (numbers > high)  # A blank is neither.


def _outside_every_class(rows: Rows, domain: TrainingBounds, predictions: np.ndarray) -> np.ndarray:
    low, high = domain.class_fences
    # Most rows are within the predicted class's, so few are left to try against the others.
    outside = _outside(rows.numbers, low.take(predictions, 0), high.take(predictions, 0))
    far = np.zeros(len(rows), bool)
    far[np.flatnonzero(outside) // max(1, outside.shape[1])] = True
    for fences in zip(low, high, strict=True):
        if not len(left := np.flatnonzero(far)):
            break
        far[left] = _outside(rows.numbers[left], *fences).any(axis=1)
    return far
