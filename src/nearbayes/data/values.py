"""Encoded cells, back in the user's words and units."""

import math
from contextlib import suppress
from datetime import datetime, timedelta

import numpy as np
import polars as pl

from nearbayes.core.messages import say
from nearbayes.data.rows import Rows
from nearbayes.data.schema import Column, Schema

Value = float | str | None
_LONGEST = 60


def cell_values(schema: Schema, rows: Rows) -> list[dict[str, Value]]:
    """For each row, its cells by name, in the order of `Rows`."""
    columns = schema.dense_columns
    found = [
        {c.name: cell_value(c, cell) for c, cell in zip(columns, numbers + codes, strict=True)}
        for numbers, codes in zip(rows.numbers.tolist(), rows.codes.tolist(), strict=True)
    ]
    for column, bag in zip(schema.bag_columns, rows.bags, strict=True):
        for values, cell in zip(found, bag.cells(), strict=True):
            values[column.name] = cell
    return found


def as_frame(schema: Schema, rows: Rows) -> pl.DataFrame:
    """In the types that a file's columns are read in."""

    def typed(column: Column, cells: np.ndarray) -> pl.Series:
        if column.kind == "category":
            return pl.Series([*column.levels, None], dtype=pl.String).gather(cells)
        numbers = pl.Series(cells, nan_to_null=True)
        if column.kind == "number":
            return numbers
        moments = (numbers * 86_400e6).round().cast(pl.Int64).cast(pl.Datetime("us"))
        return moments if (cells % 1 > 0).any() else moments.cast(pl.Date)

    found = {c.name: typed(c, v) for c, v in zip(schema.dense_columns, rows.columns(), strict=True)}
    for column, bag in zip(schema.bag_columns, rows.bags, strict=True):
        found[column.name] = pl.Series(bag.cells(), dtype=pl.String)
    return pl.DataFrame({column.name: found[column.name] for column in schema.columns})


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
        return value if len(value) <= _LONGEST else value[: _LONGEST - 1].rstrip() + "…"
    exact = f"{value:.15g}"
    return exact if len(exact) <= 13 or abs(value) >= 1e6 else f"{value:.6g}"


def date_text(days: float) -> str:
    """A number of days since 1970 as ISO text, with the time of day only if there is one."""
    moment = datetime(1970, 1, 1) + timedelta(seconds=round(days * 86_400))
    return moment.isoformat(" ").removesuffix(" 00:00:00")
