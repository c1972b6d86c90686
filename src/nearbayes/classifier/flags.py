"""Reasons not to trust a prediction."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from nearbayes.classifier.limits import Limits, filled_categories
from nearbayes.table.rows import UNSEEN, Rows
from nearbayes.table.schema import Column, Schema

_CLOSE = 2 / 3 - 1e-9  # The runner-up's probability over the winner's: 3 votes to 2 is close.
_DISSENT = 0.4  # The share of the blend's weight that must prefer another class.


class Flag(NamedTuple):
    name: str
    raised: np.ndarray  # a mask of the rows
    column: str | None = None  # the one to blame

    def __str__(self) -> str:
        return self.name if self.column is None else f"{self.name}:{self.column}"


def out_of_range(schema: Schema, rows: Rows, limits: Limits) -> Iterator[Flag]:
    dates = np.array([column.kind == "date" for column in schema.number_columns], bool)
    outside = _outside(rows.numbers, *limits.column_fences(dates))
    return _by_column("out_of_range", outside, schema.number_columns)


def unseen_categories(schema: Schema, rows: Rows) -> Iterator[Flag]:
    return _by_column("unseen_category", rows.codes == UNSEEN, schema.category_columns)


def outside_every_class(rows: Rows, limits: Limits, predictions: np.ndarray) -> np.ndarray:
    low, high = limits.class_fences
    # Most rows are within the predicted class's, so few are left to try against the others.
    far: np.ndarray = np.any(_outside(rows.numbers, low[predictions], high[predictions]), axis=1)
    for fences in zip(low, high, strict=True):
        if not len(left := np.flatnonzero(far)):
            break
        far[left] = _outside(rows.numbers[left], *fences).any(axis=1)
    return far


def mostly_blank(rows: Rows, limits: Limits) -> Flag:
    filled = (~np.isnan(rows.numbers)).sum(axis=1) + filled_categories(rows)
    return Flag("mostly_blank", filled < limits.fewest_filled)


def close_call(probabilities: np.ndarray) -> Flag:
    contenders = probabilities >= _CLOSE * probabilities.max(axis=1, keepdims=True)
    return Flag("close_call", contenders.sum(axis=1) > 1)


def models_disagree(dissent: np.ndarray) -> Flag:
    return Flag("models_disagree", dissent > _DISSENT)


def joined(flags: Iterable[Flag], n_rows: int) -> list[str]:
    """One string a row: its flags with ";" between them."""
    texts = [""] * n_rows
    for flag in flags:
        text = str(flag)
        for row in np.flatnonzero(flag.raised).tolist():
            texts[row] = f"{texts[row]};{text}" if texts[row] else text
    return texts


def _outside(numbers: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    return (numbers < low) | (numbers > high)  # A blank is neither.


def _by_column(name: str, cells: np.ndarray, columns: tuple[Column, ...]) -> Iterator[Flag]:
    for position in np.flatnonzero(cells.any(axis=0)):
        yield Flag(name, cells[:, position], columns[position].name)
