"""Encoded cells, back in the user's words and units."""

import math
from contextlib import suppress

from nearbayes.messages import say
from nearbayes.table.audit.summary import date_text
from nearbayes.table.rows import Rows
from nearbayes.table.schema import Column, Schema

Value = float | str | None


def cell_values(schema: Schema, rows: Rows) -> list[dict[str, Value]]:
    """For each row, its cells by name, in the order of `Rows`."""
    columns = schema.encoded_columns
    return [
        {c.name: cell_value(c, cell) for c, cell in zip(columns, numbers + codes, strict=True)}
        for numbers, codes in zip(rows.numbers.tolist(), rows.codes.tolist(), strict=True)
    ]


def cell_value(column: Column, cell: float) -> Value:
    if column.kind == "category":
        return column.levels[int(cell)] if cell >= 0 else None
    if math.isnan(cell):
        return None
    if column.kind == "date":
        with suppress(OverflowError):  # A number given for a date may lie beyond any calendar.
            return date_text(cell)
    return cell


def cell_text(value: Value) -> str:
    if value is None:
        return say("(blank)")
    if isinstance(value, str):
        return value
    exact = f"{value:.15g}"
    return exact if len(exact) <= 13 or abs(value) >= 1e6 else f"{value:.6g}"
