"""Types for xlsx and Parquet output, where numbers and dates that came in as text get theirs back.

A column that only passes through may hold versions or codes. It is typed only if it round-trips:
writing its values in one format gives back every cell. A column that the model parses is known to
hold numbers or dates, so it may lose its formatting.
"""

from collections import defaultdict
from collections.abc import Collection

import polars as pl

from nearbayes.cells.column import MISSING_VALUES, RawColumn, as_text
from nearbayes.cells.conventions import Conventions
from nearbayes.cells.counts import CellCounts
from nearbayes.cells.inference import ColumnParser, TypeInference
from nearbayes.core.errors import notices_collected

EXCEL_DIGITS = 15

# This excludes what would be lost: a leading zero or plus, a unit, or a sixteenth digit.
_BARE_NUMBER = r"^-?(?:0|[1-9]\d{0,14})?(?:[.,]\d+)*(?:[eE][-+]?\d\d?)?$"
_MIN_DATE_LENGTH = len("1/2/2024")
_TIME_ZONE = r"(?i):\d\d(?:[.,]\d+)?\s*(?:[-+]\d|z|utc|gmt)"

_NUMBER_FORMATS = {
    "integer": r"^(?:0|-?[1-9][0-9]*)$",
    "shortest": r"^(?:0|-?[1-9][0-9]*|-?(?:0|[1-9][0-9]*)\.[0-9]*[1-9])$",  # 5 and 5.1
    "with a point": r"^-?(?:0|[1-9][0-9]*)\.(?:0|[0-9]*[1-9])$",  # 5.0 and 5.1
}
_DATE_FORMATS = ("%Y-%m-%d", "%Y/%m/%d")
_TIME_FORMATS = (" %H:%M", " %H:%M:%S", "T%H:%M", "T%H:%M:%S")
_DATETIME_FORMATS = tuple(date + time for date in _DATE_FORMATS for time in _TIME_FORMATS)
_ALL_FORMATS = (*_NUMBER_FORMATS, *_DATE_FORMATS, *_DATETIME_FORMATS)


class OutputTypes:
    """Call `observe` with every batch, and then `convert` with each.

    Args:
        text: The columns that always stay text.
        parsed: The columns that the model parses as numbers or dates.
        for_excel: Whether numbers are limited to `EXCEL_DIGITS`.
        vectors: The columns that the model reads as vectors. In Parquet they are lists again.
    """

    def __init__(
        self,
        text: Collection[str],
        parsed: Collection[str],
        for_excel: bool,
        vectors: Collection[str] = (),
    ) -> None:
        self._vectors = set() if for_excel else set(vectors)
        self._text = set(text)
        self._parsed = set(parsed)
        self._for_excel = for_excel
        self._dtypes: dict[str, set[pl.DataType]] = defaultdict(set)
        # Of the columns that pass through:
        self._round_trip_formats: dict[str, list[str]] = {}
        # Of the parsed columns:
        self._counts: dict[str, CellCounts] = defaultdict(CellCounts)
        self._not_numbers: set[str] = set()
        self._not_dates: set[str] = set()
        self._not_integers: set[str] = set()

    def observe(self, batch: pl.DataFrame) -> None:
        for column in batch:
            self._dtypes[column.name].add(column.dtype)
            if column.name in self._text or column.name in self._vectors:
                continue
            if column.name in self._parsed:
                self._observe_parsed(column)
            else:
                self._observe_pass_through(column)

    def convert(self, batch: pl.DataFrame) -> pl.DataFrame:
        return pl.DataFrame([self._convert_column(column) for column in batch])

    def _observe_parsed(self, column: pl.Series) -> None:
        name = column.name
        if column.dtype == pl.String:
            cells = column.alias("").str.strip_chars()
            cells = cells.filter(~cells.is_in(["", *MISSING_VALUES]))
            if not cells.str.contains(_BARE_NUMBER).all():
                self._not_numbers.add(name)
            if cells.str.contains("[.,eE]").any():
                self._not_integers.add(name)
            has_short_cell = (cells.str.len_chars() < _MIN_DATE_LENGTH).any()
            if has_short_cell or cells.str.contains(_TIME_ZONE).any():
                self._not_dates.add(name)
        elif not column.dtype.is_integer():
            self._not_integers.add(name)
        if name not in self._not_numbers or name not in self._not_dates:
            self._counts[name] += RawColumn(column, None).count_cells()

    def _observe_pass_through(self, column: pl.Series) -> None:
        if column.dtype != pl.String and not column.dtype.is_numeric():
            if column.count():
                self._round_trip_formats[column.name] = []
            return
        cells = as_text(column).alias("").replace("", None).drop_nulls()
        if len(cells):
            candidates = self._round_trip_formats.get(column.name, _ALL_FORMATS)
            self._round_trip_formats[column.name] = [
                cell_format for cell_format in candidates if self._round_trips(cells, cell_format)
            ]

    def _round_trips(self, cells: pl.Series, cell_format: str) -> bool:
        if cell_format not in _NUMBER_FORMATS:
            if not cells.str.contains("^[1-9][0-9]{3}[-/]").all():
                return False
            return _parse_as(cells, cell_format).dt.to_string(cell_format).equals(cells)
        if not cells.str.contains(_NUMBER_FORMATS[cell_format]).all():
            return False
        n_digits = cells.str.replace_all("[-.]", "").str.strip_chars_start("0").str.len_chars()
        long = cells.filter(n_digits > EXCEL_DIGITS)
        if long.is_empty():
            return True
        return not self._for_excel and long.cast(pl.Float64).cast(pl.String).equals(long)

    def _convert_column(self, column: pl.Series) -> pl.Series:
        name = column.name
        if name in self._vectors:
            return _as_number_lists(column)
        dtypes = self._dtypes[name]
        are_compatible = len(dtypes) == 1 or all(dtype.is_numeric() for dtype in dtypes)
        if pl.String() not in dtypes and are_compatible:
            return column
        if formats := self._round_trip_formats.get(name):
            return _parse_as(as_text(column).alias(""), formats[0]).alias(name)
        parser = self._certain_parser(name)
        if parser is None:
            return as_text(column)
        values, _ = RawColumn(column, None).parse(parser)
        is_integer = parser.kind == "number" and name not in self._not_integers
        return values.cast(pl.Int64) if is_integer else values

    def _certain_parser(self, name: str) -> ColumnParser | None:
        """None if any cell is a word, or would have to be guessed at."""
        counts = self._counts[name]
        all_numbers = name not in self._not_numbers and 0 < counts.n_numbers == counts.n_filled
        all_dates = name not in self._not_dates and 0 < counts.n_dates == counts.n_filled
        if counts.kind == "category" or not (all_numbers or all_dates):
            return None
        is_mixed = len(counts.decimal_votes) > 1 or len(counts.order_votes) > 1
        # As in reading, a point is a decimal mark unless a cell shows otherwise.
        guesses_comma = "," in counts.ambiguous_number and not counts.decimal_votes
        guesses_order = (counts.ambiguous_date and not counts.order_votes) or counts.n_short_years
        if is_mixed or guesses_comma or guesses_order:
            return None
        if counts.n_periods:  # A quarter is not the same as its first day.
            return None
        with notices_collected():
            return TypeInference({name: counts}, {}, Conventions(), Conventions()).parsers[name]


def _as_number_lists(column: pl.Series) -> pl.Series:
    """A cell with no number in it becomes null."""
    words = as_text(column).str.extract_all(r"[^\s,\[\]]+")
    lists = words.cast(pl.List(pl.Float64), strict=False)
    has_number = lists.list.drop_nulls().list.len() > 0
    return pl.select(pl.when(has_number).then(lists)).to_series().alias(column.name)


def _parse_as(cells: pl.Series, cell_format: str) -> pl.Series:
    if cell_format in _NUMBER_FORMATS:
        return cells.cast(pl.Int64 if cell_format == "integer" else pl.Float64, strict=False)
    if cell_format in _DATE_FORMATS:
        return cells.str.to_date(cell_format, strict=False)
    return cells.str.to_datetime(cell_format, strict=False)
