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

_MAX_TEXT_LENGTH = 60
_MAX_EXACT_NUMBER_LENGTH = 13
_SECONDS_PER_DAY = 86_400


def cell_values(schema: Schema, rows: Rows) -> list[dict[str, Value]]:
    """For each row, its cells by column name, in the order of `Rows`."""
    records = []
    for numbers, codes in zip(rows.numbers.tolist(), rows.codes.tolist(), strict=True):
        cells = zip(schema.dense_columns, numbers + codes, strict=True)
        records.append({column.name: cell_value(column, cell) for column, cell in cells})
    for column, bag in zip(schema.bag_columns, rows.bags, strict=True):
        for record, text in zip(records, bag.cells(), strict=True):
            record[column.name] = text
    return records


def as_frame(schema: Schema, rows: Rows) -> pl.DataFrame:
    """The rows as a frame, in the types that a file's columns are read in."""
    series = {}
    for column, cells in zip(schema.dense_columns, rows.columns(), strict=True):
        series[column.name] = _as_series(column, cells)
    for column, bag in zip(schema.bag_columns, rows.bags, strict=True):
        series[column.name] = pl.Series(bag.cells(), dtype=pl.String)
    return pl.DataFrame({column.name: series[column.name] for column in schema.columns})


def cell_value(column: Column, cell: float) -> Value:
    """A number, a date as ISO text, or a level. A blank or an unseen level is None."""
    if column.kind == "category":
        return column.levels[int(cell)] if cell >= 0 else None
    if math.isnan(cell):
        return None
    if column.kind == "date":
        with suppress(OverflowError):  # A number given for a date may lie beyond any calendar.
            return date_text(cell)
    return cell


def cell_text(value: Value) -> str:
    """A value, short enough to show in a table."""
    if value is None:
        return say("(blank)")
    if isinstance(value, str):
        if len(value) <= _MAX_TEXT_LENGTH:
            return value
        return value[: _MAX_TEXT_LENGTH - 1].rstrip() + "…"
    exact = f"{value:.15g}"
    if len(exact) <= _MAX_EXACT_NUMBER_LENGTH or abs(value) >= 1e6:
        return exact
    return f"{value:.6g}"


def date_text(days: float) -> str:
    """A number of days since 1970 as ISO text, with the time of day only if there is one."""
    moment = datetime(1970, 1, 1) + timedelta(seconds=round(days * _SECONDS_PER_DAY))
    return moment.isoformat(" ").removesuffix(" 00:00:00")


def _as_series(column: Column, cells: np.ndarray) -> pl.Series:
    if column.kind == "category":
        return pl.Series([*column.levels, None], dtype=pl.String).gather(cells)  # BLANK is -1.
    numbers = pl.Series(cells, nan_to_null=True)
    if column.kind == "number":
        return numbers
    microseconds = (numbers * (_SECONDS_PER_DAY * 1e6)).round().cast(pl.Int64)
    moments = microseconds.cast(pl.Datetime("us"))
    has_time_of_day = (cells % 1 > 0).any()
    return moments if has_time_of_day else moments.cast(pl.Date)
