"""Numbers and dates that came in as text get their types back, for xlsx and Parquet output.

A column that only passes through may hold versions or codes, so it is typed only if writing its
values in one notation gives back every cell. One that a model reads is known to hold values.
"""

from collections.abc import Collection

import polars as pl

from nearbayes.cells.column import MISSING_VALUES, RawColumn, as_text
from nearbayes.cells.counts import CellCounts
from nearbayes.cells.inference import ColumnParser, Conventions, TypeInference
from nearbayes.core.errors import notices_collected
from nearbayes.io.excel_cells import EXCEL_DIGITS

# A leading zero or plus, a unit or a sixteenth digit would be lost, so such a cell is not bare.
_BARE_NUMBER = r"^-?(?:0|[1-9]\d{0,14})?(?:[.,]\d+)*(?:[eE][-+]?\d\d?)?$"
_SHORTEST_DATE = len("1/2/2024")
_ZONED = r"(?i):\d\d(?:[.,]\d+)?\s*(?:[-+]\d|z|utc|gmt)"

_WHOLE = "whole"
_NUMBER_NOTATIONS = {
    _WHOLE: r"^(?:0|-?[1-9][0-9]*)$",
    "shortest": r"^(?:0|-?[1-9][0-9]*|-?(?:0|[1-9][0-9]*)\.[0-9]*[1-9])$",  # 5 and 5.1
    "with a point": r"^-?(?:0|[1-9][0-9]*)\.(?:0|[0-9]*[1-9])$",  # 5.0 and 5.1
}
_DAYS = ("%Y-%m-%d", "%Y/%m/%d")
_CLOCKS = (" %H:%M", " %H:%M:%S", "T%H:%M", "T%H:%M:%S")
_NOTATIONS = (*_NUMBER_NOTATIONS, *_DAYS, *(day + clock for day in _DAYS for clock in _CLOCKS))


class Retyper:
    """Sees every batch, and then types the columns in which no cell is a word or in doubt."""

    def __init__(self, text: Collection[str], parsed: Collection[str], excel: bool) -> None:
        self._text = set(text)
        self._parsed = set(parsed)
        self._excel = excel
        self._notations: dict[str, list[str]] = {}  # those that give back every cell so far
        self._evidence: dict[str, CellCounts] = {}
        self._types: dict[str, set[pl.DataType]] = {}
        self._not_numbers: set[str] = set()
        self._not_dates: set[str] = set()
        self._fractional: set[str] = set()

    def see(self, batch: pl.DataFrame) -> None:
        for column in batch:
            name = column.name
            self._types.setdefault(name, set()).add(column.dtype)
            if name in self._text:
                continue
            if name not in self._parsed:
                self._see_notations(column)
                continue
            if column.dtype == pl.String:
                cells = column.alias("").str.strip_chars()
                cells = cells.filter(~cells.is_in(["", *MISSING_VALUES]))
                if not cells.str.contains(_BARE_NUMBER).all():
                    self._not_numbers.add(name)
                if cells.str.contains("[.,eE]").any():
                    self._fractional.add(name)
                if (cells.str.len_chars() < _SHORTEST_DATE).any() or cells.str.contains(
                    _ZONED
                ).any():
                    self._not_dates.add(name)
            elif not column.dtype.is_integer():
                self._fractional.add(name)
            if name not in self._not_numbers or name not in self._not_dates:
                found = RawColumn(column, None).evidence()
                self._evidence[name] = self._evidence.get(name, CellCounts()) + found

    def typed(self, batch: pl.DataFrame) -> pl.DataFrame:
        return pl.DataFrame([self._column(column) for column in batch])

    def _see_notations(self, column: pl.Series) -> None:
        if column.dtype != pl.String and not column.dtype.is_numeric():
            if column.null_count() < len(column):
                self._notations[column.name] = []
            return
        cells = as_text(column).alias("").replace("", None).drop_nulls()
        if len(cells):
            left = self._notations.get(column.name, _NOTATIONS)
            self._notations[column.name] = [each for each in left if self._keeps(cells, each)]

    def _keeps(self, cells: pl.Series, notation: str) -> bool:
        if notation not in _NUMBER_NOTATIONS:
            if not cells.str.contains("^[1-9][0-9]{3}[-/]").all():
                return False
            return _typed(cells, notation).dt.to_string(notation).equals(cells)
        if not cells.str.contains(_NUMBER_NOTATIONS[notation]).all():
            return False
        digits = cells.str.replace_all("[-.]", "").str.strip_chars_start("0").str.len_chars()
        long = cells.filter(digits > EXCEL_DIGITS)
        if long.is_empty():
            return True
        return not self._excel and long.cast(pl.Float64).cast(pl.String).equals(long)

    def _column(self, column: pl.Series) -> pl.Series:
        types = self._types[column.name]
        if pl.String() not in types and (len(types) == 1 or all(t.is_numeric() for t in types)):
            return column
        if notations := self._notations.get(column.name):
            return _typed(as_text(column).alias(""), notations[0]).alias(column.name)
        if (rule := self._rule(column.name)) is None:
            return as_text(column)
        values = RawColumn(column, None).typed(rule, str)[0]
        whole = rule.kind == "number" and column.name not in self._fractional
        return values.cast(pl.Int64) if whole else values

    def _rule(self, name: str) -> ColumnParser | None:
        found = self._evidence.get(name, CellCounts())
        numbers = name not in self._not_numbers and 0 < found.numbers == found.filled
        dates = name not in self._not_dates and 0 < found.dates == found.filled
        if found.kind == "category" or not (numbers or dates):
            return None
        # As in reading, a point is a decimal mark unless a cell shows otherwise.
        doubtful_comma = "," in found.doubtful_number and not found.marks
        doubtful_order = len(found.orders) > 1 or (found.doubtful_date and not found.orders)
        if doubtful_comma or doubtful_order or len(found.marks) > 1 or found.short_years:
            return None
        if found.periods:  # A quarter is not its first day.
            return None
        with notices_collected():
            return TypeInference({name: found}, {}, Conventions(), Conventions()).rules[name]


def _typed(cells: pl.Series, notation: str) -> pl.Series:
    if notation in _NUMBER_NOTATIONS:
        return cells.cast(pl.Int64 if notation == _WHOLE else pl.Float64, strict=False)
    if notation in _DAYS:
        return cells.str.to_date(notation, strict=False)
    return cells.str.to_datetime(notation, strict=False)
