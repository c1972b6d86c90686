"""Numbers and dates that came in as text get their types back, for xlsx and Parquet output."""

from collections.abc import Collection

import polars as pl

from nearbayes.errors import notices_collected
from nearbayes.table.cells.column import MISSING, Cells, as_text
from nearbayes.table.cells.evidence import Evidence
from nearbayes.table.cells.rules import Conventions, Plan, Rule

# A leading zero or plus, a unit or a sixteenth digit would be lost, so such a cell is not bare.
_BARE_NUMBER = r"^-?(?:0|[1-9]\d{0,14})?(?:[.,]\d+)*(?:[eE][-+]?\d\d?)?$"
_SHORTEST_DATE = len("1/2/2024")


class Retyper:
    """Sees every batch, and then types the columns in which no cell is a word or in doubt."""

    def __init__(self, text: Collection[str]) -> None:
        self._text = set(text)
        self._evidence: dict[str, Evidence] = {}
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
            if column.dtype == pl.String:
                cells = column.alias("").str.strip_chars()
                cells = cells.filter(~cells.is_in(["", *MISSING]))
                if not cells.str.contains(_BARE_NUMBER).all():
                    self._not_numbers.add(name)
                if cells.str.contains("[.,eE]").any():
                    self._fractional.add(name)
                if (cells.str.len_chars() < _SHORTEST_DATE).any():
                    self._not_dates.add(name)
            elif not column.dtype.is_integer():
                self._fractional.add(name)
            if name not in self._not_numbers or name not in self._not_dates:
                found = Cells(column, None).evidence()
                self._evidence[name] = self._evidence.get(name, Evidence()) + found

    def typed(self, batch: pl.DataFrame) -> pl.DataFrame:
        return pl.DataFrame([self._column(column) for column in batch])

    def _column(self, column: pl.Series) -> pl.Series:
        types = self._types[column.name]
        if pl.String() not in types and (len(types) == 1 or all(t.is_numeric() for t in types)):
            return column
        if (rule := self._rule(column.name)) is None:
            return as_text(column)
        values = Cells(column, None).typed(rule, str)[0]
        whole = rule.kind == "number" and column.name not in self._fractional
        return values.cast(pl.Int64) if whole else values

    def _rule(self, name: str) -> Rule | None:
        found = self._evidence.get(name, Evidence())
        numbers = name not in self._not_numbers and 0 < found.numbers == found.filled
        dates = name not in self._not_dates and 0 < found.dates == found.filled
        if found.kind == "category" or not (numbers or dates):
            return None
        # As in reading, a point is a decimal mark unless a cell shows otherwise.
        doubtful_comma = "," in found.doubtful_number and not found.marks
        doubtful_order = len(found.orders) > 1 or (found.doubtful_date and not found.orders)
        if doubtful_comma or doubtful_order or len(found.marks) > 1 or found.short_years:
            return None
        with notices_collected():
            return Plan({name: found}, {}, Conventions(), Conventions()).rules[name]
