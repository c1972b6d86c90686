"""Dates whose pattern the file declares, respelled so that no guess can misread them."""

import re
from datetime import UTC, datetime

import polars as pl

_LAST_SHORT_YEAR = 2049  # as for any other year of two digits


def declared_dates(cells: pl.Series, pattern: str) -> pl.Series:
    """In ISO 8601. A cell that does not follow `pattern`, which is strptime's, stays as it is."""
    spellings = {cell: _iso(cell, pattern) for cell in cells.drop_nulls().unique()}
    return pl.Series(cells.name, [spellings.get(cell) for cell in cells], pl.String)


def _iso(cell: str, pattern: str) -> str:
    try:
        moment = datetime.strptime(cell, pattern)
        if "%y" in pattern and moment.year > _LAST_SHORT_YEAR:
            moment = moment.replace(year=moment.year - 100)
        if moment.tzinfo:
            moment = moment.astimezone(UTC).replace(tzinfo=None)
    except (ValueError, OverflowError, re.error):
        return cell
    is_time_of_day = not re.search("%[YymbBdj]", pattern)
    return str(moment.time() if is_time_of_day else moment)
