"""Typed values for a sheet. One that Excel cannot hold goes in as text."""

import math
from collections.abc import Iterator
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any

import polars as pl

EXCEL_DIGITS = 15
_FIRST_YEAR = 1900
_NANOSECONDS_A_MILLISECOND = 1_000_000


def excel_rows(batch: pl.DataFrame) -> Iterator[tuple[Any, ...]]:
    return zip(*map(_cells, batch), strict=True)


def _cells(column: pl.Series) -> list[Any]:
    column = column.alias("")
    if column.dtype == pl.Float32:  # Widened directly, 0.1 would be 0.10000000149.
        column = column.cast(pl.String).cast(pl.Float64)
    if isinstance(column.dtype, pl.Datetime):
        too_fine = column.dt.nanosecond() % _NANOSECONDS_A_MILLISECOND > 0
        if column.dtype.time_zone or too_fine.any():
            column = column.dt.to_string("iso:strict")
    return [cell if _fits(cell) else str(cell) for cell in column.to_list()]


def _fits(cell: Any) -> bool:
    if isinstance(cell, float):
        return math.isfinite(cell)
    if isinstance(cell, int):
        return abs(cell) < 10**EXCEL_DIGITS
    if isinstance(cell, Decimal):
        return Decimal(f"{float(cell):.{EXCEL_DIGITS}g}") == cell
    if isinstance(cell, date):
        return cell.year >= _FIRST_YEAR
    return not isinstance(cell, time | timedelta)  # The sheet's date format would add a day.
