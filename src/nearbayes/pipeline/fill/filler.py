"""A `CellModel` with what it takes to fill a table: the columns to leave alone, and precisions."""

from dataclasses import dataclass, field
from itertools import compress
from typing import Annotated, Any, NamedTuple

import numpy as np

from nearbayes.cells.levels import level_key, level_text
from nearbayes.cells.unparsed import is_unparsed
from nearbayes.core.codes import BLANK
from nearbayes.core.errors import InputError
from nearbayes.core.fields import Between, Length, Shared
from nearbayes.core.messages import say
from nearbayes.data.audit.dependence import find_dependence
from nearbayes.data.audit.screening import ColumnOverrides, screen
from nearbayes.data.decoding import cell_value
from nearbayes.data.precision import MAX_DECIMALS, count_decimals
from nearbayes.data.rows import Rows
from nearbayes.data.schema import Column, LeftOut, Schema
from nearbayes.models.fill.errors import ColumnError, hidden_cell_errors
from nearbayes.models.fill.model import CellModel
from nearbayes.pipeline.dataset import Dataset

_TICKS = {"1", "true", "t", "yes", "y", "x", "on", "checked", "是", "有", "√", "✓", "✔", "☑"}


class ColumnFill(NamedTuple):
    column: Column
    rows: np.ndarray  # the positions of its blanks
    values: np.ndarray  # for those: numbers, or the codes of levels
    cells: np.ndarray  # the whole column as it was encoded


@dataclass(eq=False)
class Filler:
    schema: Annotated[Schema, Shared()]  # It has only numbers, dates and categories.
    model: CellModel
    # Of each number column. None is for numbers that have no last decimal, which are not rounded.
    decimals: Annotated[
        tuple[Annotated[int, Between(0, MAX_DECIMALS)] | None, ...], Length("n_numbers")
    ]
    tick_boxes: tuple[str, ...]  # among the left-out columns
    typed_levels: tuple[str, ...] = ()  # the categories that were given as numbers or booleans
    arguments: dict[str, Any] = field(default_factory=dict)  # an `Imputer`'s parameters
    known_errors: Annotated[tuple[ColumnError, ...], Length("n_columns")] | None = None

    @classmethod
    def fit(cls, dataset: Dataset, overrides: ColumnOverrides, threads: int) -> "Filler":
        dataset = dataset.encoded().with_texts(overrides)
        left_out, tick_boxes = _left_out(dataset, overrides)
        if len(left_out) == len(dataset.schema.columns):
            reasons = (f"{column.name!r}: {column.reason}" for column in left_out[:5])
            raise InputError(
                say(
                    "There is no column of numbers or categories to fill ({reasons}). Name one "
                    "with --use or --categorical (`use` or `categorical` in Python).",
                    reasons="; ".join(reasons),
                )
            )
        dataset = dataset.without(left_out)
        rows = dataset.examples.rows
        decimals = tuple(map(count_decimals, rows.numbers.T))
        return cls(dataset.schema, CellModel.fit(rows, threads), decimals, tick_boxes)

    @property
    def fillable(self) -> list[Column]:
        """In the table's order. Dates only help to predict the others."""
        return [column for column in self.schema.columns if column.kind != "date"]

    @property
    def left_alone(self) -> dict[str, str]:
        """The reason for each column that is never filled, in the table's order."""
        reasons = {column.name: column.reason for column in self.schema.left_out}
        for name in self.tick_boxes:
            reasons[name] = say("it looks like a tick box, where a blank is an answer")
        for column in self.schema.columns:
            if column.kind == "date":
                reasons[column.name] = say("dates are not filled")
        return {name: reasons[name] for name in self.schema.inputs if name in reasons}

    def notices(self) -> list[str]:
        """Of the columns whose training blanks stay, though a number or a level might go there."""
        reasons = self.left_alone
        empty = [column.name for column in self.schema.left_out if column.cause == "empty"]
        return [
            say("The blanks of {name!r} are not filled: {reason}.", name=name, reason=reasons[name])
            for name in (*empty, *self.tick_boxes)
        ]

    def date_notices(self, rows: Rows) -> list[str]:
        """Of the date columns that have blanks in these rows."""
        has_blanks = np.isnan(rows.numbers).any(axis=0)
        return [
            say("The blanks of {name!r} stay, since dates are not filled.", name=column.name)
            for column in compress(self.schema.number_columns, has_blanks)
            if column.kind == "date"
        ]

    def fills(self, rows: Rows, threads: int, wanted: np.ndarray | None = None) -> list[ColumnFill]:
        """For each column that has blanks, in the table's order. `wanted` is a mask of the rows.

        A cell that could not be read as a number, and an unseen level, are not blanks.
        """
        columns = self.schema.dense_columns
        blank_numbers = np.isnan(rows.numbers) & ~is_unparsed(rows.numbers)
        is_blank = np.hstack([blank_numbers, rows.codes == BLANK])
        is_blank &= [column.kind != "date" for column in columns]
        if wanted is not None:
            is_blank[~wanted] = False
        expected = self._rounded(self.model.predict(rows, is_blank, threads).expected)
        fills = {}
        for column, cells, blanks, values in zip(
            columns, rows.columns(), is_blank.T, expected.T, strict=True
        ):
            positions = np.flatnonzero(blanks & ~np.isnan(values))
            if len(positions):
                filled = values[positions].astype(cells.dtype)
                fills[column.name] = ColumnFill(column, positions, filled, cells)
        return [fills[name] for name in self.schema.inputs if name in fills]

    def errors(self, threads: int) -> dict[str, dict[str, Any]]:
        """For each fillable column. They are measured when they are first asked for."""
        if self.known_errors is None:
            self.known_errors = hidden_cell_errors(self.model.table.rows, self._rounded, threads)
        by_column = dict(zip(self.schema.dense_columns, self.known_errors, strict=True))
        return {
            column.name: {
                "kind": column.kind,
                "metric": "rmse" if column.kind == "number" else "error_rate",
                **by_column[column]._asdict(),
            }
            for column in self.fillable
        }

    def _rounded(self, expected: np.ndarray) -> np.ndarray:
        """With each number at its column's precision, and within its range."""
        expected = expected.copy()
        training = self.model.table.rows.numbers
        for position, decimals in enumerate(self.decimals):
            values = expected[:, position]
            if decimals is not None:
                values = values.round(decimals) + 0.0  # Adding 0 turns -0 into 0.
            low = np.fmin.reduce(training[:, position])
            high = np.fmax.reduce(training[:, position])
            expected[:, position] = values.clip(low, high)
        return expected


def _left_out(
    dataset: Dataset, overrides: ColumnOverrides
) -> tuple[list[LeftOut], tuple[str, ...]]:
    """What the audit leaves out and all texts, and the names of the tick boxes among those.

    Any other constant column is kept, since its blanks are easy to fill.
    """
    schema = dataset.schema
    rows = dataset.examples.rows
    dependence = find_dependence(schema, rows, dataset.examples.target_codes, dataset.design)
    screened = screen(
        schema,
        rows,
        use=overrides.use,
        ignore=overrides.ignore,
        design=dependence.applied_to(dataset.design),
        blank_is_level=False,
    )
    causes = {column.name: column.cause for column in screened}
    tick_boxes = []
    blanks = rows.blanks().T
    for column, cells, is_blank in zip(schema.dense_columns, rows.columns(), blanks, strict=False):
        cause = causes.get(column.name)
        if is_blank.all():
            causes.setdefault(column.name, "empty")
        elif cause == "group":
            causes[column.name] = "identifier"
        elif cause == "constant" and _is_tick_box(column, cells, is_blank):
            tick_boxes.append(column.name)
        elif cause == "constant":
            del causes[column.name]
    for column in schema.bag_columns:
        causes.setdefault(column.name, "text")
    left_out = [LeftOut(name, causes[name]) for name in schema.inputs if name in causes]
    return left_out, tuple(tick_boxes)


def _is_tick_box(column: Column, cells: np.ndarray, is_blank: np.ndarray) -> bool:
    """Of a constant column: whether it is mostly blank, or has blanks and a mark such as yes."""
    mark = level_key(level_text(cell_value(column, cells[~is_blank][0])))
    return bool(is_blank.mean() > 0.5 or (is_blank.any() and mark in _TICKS))
