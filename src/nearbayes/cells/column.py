"""One column of raw cells: counting them for type inference, and parsing them."""

import math
from collections import Counter
from collections.abc import Callable
from functools import cached_property, lru_cache, partial
from itertools import compress
from typing import cast

import numpy as np
import polars as pl

from nearbayes.cells import parsing
from nearbayes.cells.counts import (
    MAX_DISTINCT,
    CellCounts,
    count_digits,
    count_values,
    has_times,
)
from nearbayes.cells.enums import enum_counts, enum_values
from nearbayes.cells.inference import ColumnParser
from nearbayes.cells.levels import MAX_SPELLINGS
from nearbayes.cells.names import suggests_time
from nearbayes.cells.text_counts import count_text
from nearbayes.cells.unparsed import MAX_EXAMPLES, UNPARSED, UnparsedCells
from nearbayes.core.errors import InputError
from nearbayes.core.forks import require_polars
from nearbayes.core.messages import say

MISSING_VALUES = (
    *("?", "？", "NA", "N/A", "n/a", "#N/A"),
    *("NaN", "nan", "NAN", "null", "NULL", "Null"),
)
TYPICAL_CELL_BYTES = 20
_BOOLEANS = {"false": 0.0, "true": 1.0}
_MAX_PYTHON_CELLS = 2000  # Python goes through so few faster than polars starts a query.


class RawColumn:
    """One column of one batch, as it was read. What counting computes is cached for parsing.

    Args:
        cells: Text, or the numbers or dates of a format that has types.
        missing: The missing values, or None for `MISSING_VALUES`.
        stored_numbers: For text, the cells that the file itself stores as numbers, as a workbook
            does. No convention applies to those.
        compact: Whether `cells` are integers or an Enum that `parse` may leave in that type.
    """

    def __init__(
        self,
        cells: pl.Series,
        missing: tuple[str, ...] | None,
        stored_numbers: pl.Series | None = None,
        compact: bool = False,
    ) -> None:
        require_polars()
        self._name = cells.name
        self._cells = cells.alias("cell")  # polars would take a name such as * for a pattern.
        self._dtype = cells.dtype  # polars builds and checks an Enum whenever it is asked for one.
        self._compact = compact
        self._stored_numbers = self._cells if self._dtype.is_numeric() else stored_numbers
        self._uses_default_missing = missing is None
        self._missing = ["", *(MISSING_VALUES if missing is None else missing)]
        # Numbers among the missing values are compared by value, so -999 also matches -999.0.
        self._sentinels = _numbers_among(tuple(missing)) if missing else []

    def count_cells(self) -> CellCounts:
        cells = self._cells
        if self._dtype in (pl.Date, pl.Datetime):
            return CellCounts(
                n_rows=len(cells),
                n_filled=cells.count(),
                n_dates=cells.count(),
                has_times=has_times(cells),
            )
        if self._plain_words is not None:
            words = frozenset(self._plain_words[:MAX_DISTINCT])
            return CellCounts(n_rows=len(cells), n_filled=cells.count(), distinct_words=words)

        counts = count_values(self._mask_sentinels(self._plain_numbers))
        if self._stored_numbers is None and counts.n_numbers:
            counts += count_digits(cells, self._plain_numbers)
            if counts.has_fractions and suggests_time(self._name):
                is_year_month = cells.str.contains(parsing.YEAR_POINT_MONTH)
                counts += CellCounts(n_year_months=int(is_year_month.sum()))
        if not self._all_plain_numbers:
            filled = self._other_cells.filter(~pl.col("text").is_in(self._missing))
            counts += count_text(filled["text"], filled["count"])
            has_na = self._uses_default_missing and "NA" in self._other_cells["text"]
            counts += CellCounts(has_na=has_na)
        return counts

    def count_spellings(self, *, include_numbers: bool = False) -> Counter[str] | None:
        """How often each trimmed cell occurs, but for numbers and dates. None if too many do."""
        cells = self._cells
        spellings = Counter[str]()
        if self._dtype.is_temporal() or (self._dtype.is_numeric() and not include_numbers):
            return spellings
        if self._dtype == pl.Enum:
            values = self._categories
            frequencies = self._enum_counts.tolist()
        elif self._dtype == pl.String and self._plain_words is not None:
            return Counter(filter(None, cells.to_list()))
        elif not include_numbers and self._all_plain_numbers:
            return spellings
        else:
            distinct = cells.value_counts().drop_nulls() if include_numbers else self._other_cells
            if len(distinct) > 2 * MAX_SPELLINGS:  # Trimming may yet merge half of them.
                return None
            values = tuple(as_text(distinct["cell"]).to_list())
            frequencies = distinct["count"].to_list()
        for value, frequency in zip(values, frequencies, strict=True):
            if frequency and value and value.strip() not in self._missing:
                spellings[value.strip()] += frequency
        return spellings

    def parse(
        self, parser: ColumnParser, locate: Callable[[int], str] = str
    ) -> tuple[pl.Series, UnparsedCells | None]:
        """The typed values, and any cells that did not parse. `locate` names a row in messages."""
        if parser.kind == "category":
            stays_enum = self._compact and self._dtype == pl.Enum
            levels = self._clean_enum if stays_enum else self._clean_text
            return levels.alias(self._name), None
        if parser.kind == "number":
            values = self._parse_numbers(parser)
            self._check_finite(values, locate)
        else:
            values = self._parse_dates(parser)
        if values.null_count() == self._cells.null_count():
            return values.alias(self._name), None
        rows, unparsed = self._find_unparsed(values, locate)
        if unparsed and parser.new_rows:
            values = values.cast(pl.Float64).clone().scatter(rows, UNPARSED)
        return values.alias(self._name), unparsed

    @cached_property
    def _categories(self) -> tuple[str, ...]:
        return tuple(cast(pl.Enum, self._dtype).categories.to_list())

    @cached_property
    def _enum_counts(self) -> np.ndarray:
        return enum_counts(self._cells)

    @cached_property
    def _plain_words(self) -> tuple[str, ...] | None:
        """A fast path: the distinct cells, if they are cheap to find and are all clean words."""
        cells = self._cells
        is_short_text = self._dtype == pl.String and len(cells) < _MAX_PYTHON_CELLS
        if self._dtype == pl.Enum:
            words = tuple(compress(self._categories, self._enum_counts))
        elif is_short_text and not self._plain_numbers.count():
            words = tuple(sorted(set(cells.to_list()) - {None}))
        else:
            return None
        return words if _are_plain_words(words, tuple(self._missing)) else None

    @cached_property
    def _plain_numbers(self) -> pl.Series:
        """The numbers that a simple cast gives, which in most files is all of them."""
        if self._stored_numbers is not None:
            stays_integer = self._compact and not self._sentinels
            return self._stored_numbers if stays_integer else _to_floats(self._stored_numbers)
        cells = self._cells
        if self._dtype == pl.String and starts_with_numbers(cells):
            return _to_floats(cells)
        return pl.Series("cell", dtype=pl.Float64).clear(len(cells))  # all null

    @property
    def _all_plain_numbers(self) -> bool:
        return self._plain_numbers.null_count() == self._cells.null_count()

    @cached_property
    def _other_cells(self) -> pl.DataFrame:
        """The distinct cells that are not plain numbers: "cell", "count" and the trimmed "text"."""
        cells = self._cells
        if self._plain_numbers.count():
            cells = cells.filter(self._plain_numbers.is_null())
        if self._dtype == pl.Enum:
            distinct = pl.DataFrame({"cell": enum_values(cells), "count": self._enum_counts})
            distinct = distinct.filter(distinct["count"] > 0)
        else:
            distinct = as_text(cells).value_counts().drop_nulls()
        return distinct.with_columns(text=pl.col("cell").str.strip_chars())

    @cached_property
    def _clean_text(self) -> pl.Series:
        """The cells as trimmed text, with null for missing values."""
        if self._dtype == pl.Enum:
            return as_text(self._clean_enum)
        text = as_text(self._cells)
        # Use what counting has cached, but do not compute it just for this.
        cached = vars(self)
        if cached.get("_plain_words"):
            return text
        if "_other_cells" in cached and not self._plain_numbers.count():
            distinct = self._other_cells["cell"]
        else:
            distinct = text.unique()
        return text if _is_clean(distinct, self._missing) else self._clean(text)

    @cached_property
    def _clean_enum(self) -> pl.Series:
        if _are_clean(self._categories, tuple(self._missing)):
            return self._cells
        cleaned = self._clean(enum_values(self._cells))
        dtype = pl.Enum(cleaned.drop_nulls().unique())
        return cleaned.cast(dtype).gather(self._cells.to_physical())

    def _clean(self, text: pl.Series) -> pl.Series:
        text = text.str.strip_chars()
        return text.set(text.is_in(self._missing), None)

    def _parse_numbers(self, parser: ColumnParser) -> pl.Series:
        parse = partial(_numbers_from_text, parser=parser)
        if parser.decimal_marks[0] == "," and self._stored_numbers is None:
            # With a decimal comma, a simple cast would misread 1.234.
            return self._mask_sentinels(self._parse_text(parse))
        if self._dtype == pl.Enum:  # None of its cells was taken for a plain number.
            return self._mask_sentinels(self._parse_text(parse))
        numbers = self._plain_numbers
        if not self._all_plain_numbers:
            rest = self._clean_text.set(numbers.is_not_null(), None)
            numbers = numbers.fill_null(parsing.parse_distinct(rest, parse))
        return self._mask_sentinels(numbers)

    def _parse_dates(self, parser: ColumnParser) -> pl.Series:
        if self._dtype in (pl.Date, pl.Datetime):
            dates = self._cells.cast(pl.Datetime("us"))
        else:
            parse = partial(_dates_from_text, parser=parser)
            dates = self._parse_text(parse)
        return dates if parser.has_times else dates.cast(pl.Date)

    def _parse_text(self, parse: Callable[[pl.Series], pl.Series]) -> pl.Series:
        if self._dtype != pl.Enum:
            return parsing.parse_distinct(self._clean_text, parse)
        cells = self._clean_enum
        return parse(enum_values(cells)).gather(cells.to_physical())

    def _check_finite(self, numbers: pl.Series, locate: Callable[[int], str]) -> None:
        if _has_finite_sum(numbers) or not numbers.is_infinite().any():
            return
        row = numbers.is_infinite().arg_true()[0]
        raise InputError(
            say(
                "Column {column!r}, {place}: {cell!r} is infinite, and the models need "
                "finite numbers. Correct the cell, or read it as blank with --missing={cell} "
                "(missing= in Python).",
                column=self._name,
                place=locate(row),
                cell=str(self._cells[row]).strip(),
            )
        )

    def _find_unparsed(
        self, values: pl.Series, locate: Callable[[int], str]
    ) -> tuple[pl.Series, UnparsedCells | None]:
        """The rows whose value is null though their cell is no missing value, and a summary."""
        null_rows = values.is_null().arg_true()
        text = as_text(self._cells.gather(null_rows)).str.strip_chars()
        is_sentinel = _to_floats(text).is_in(self._sentinels).fill_null(False)
        failed = ~text.is_in(self._missing) & ~is_sentinel
        rows = null_rows.filter(failed)
        if rows.is_empty():
            return rows, None
        words = text.filter(failed).unique(maintain_order=True)[:MAX_EXAMPLES]
        locations = map(locate, rows[:MAX_EXAMPLES])
        return rows, UnparsedCells(len(rows), tuple(words), tuple(locations))

    def _mask_sentinels(self, numbers: pl.Series) -> pl.Series:
        if not self._sentinels:
            return numbers
        return numbers.set(numbers.is_in(self._sentinels).fill_null(False), None)


def as_text(cells: pl.Series) -> pl.Series:
    """Cells of any type as text. 3.0 is "3", since a missing value may have made it a float."""
    if cells.dtype.is_float():
        text = cells.alias("").fill_nan(None).cast(pl.String).str.strip_suffix(".0")
        return text.alias(cells.name)
    return cells.cast(pl.String)


def excess_bytes(text: pl.Series) -> np.ndarray:
    """For each cell, its bytes beyond twice a typical cell's. Only free text has many."""
    if len(text) < _MAX_PYTHON_CELLS // 10:
        sizes = np.array([len((cell or "").encode()) for cell in text.to_list()], np.int64)
    else:
        sizes = np.nan_to_num(text.alias("").str.len_bytes().to_numpy()).astype(np.int64)
    return np.maximum(sizes - 2 * TYPICAL_CELL_BYTES, 0)


def starts_with_numbers(text: pl.Series) -> bool:
    """Whether any of the first cells is a plain number."""
    return bool(text[:100].cast(pl.Float64, strict=False).count())


def _numbers_from_text(text: pl.Series, parser: ColumnParser) -> pl.Series:
    text = parsing.strip_bound(parsing.to_half_width(text))
    text = parsing.strip_unit(text, parser.units)
    numbers = parsing.parse_numbers(text, parser.decimal_marks[0])
    if len(parser.decimal_marks) > 1 and numbers.has_nulls():
        numbers = numbers.fill_null(parsing.parse_numbers(text, parser.decimal_marks[1]))
    if parser.new_rows and numbers.has_nulls():
        booleans = text.str.to_lowercase().replace_strict(_BOOLEANS, default=None)
        numbers = numbers.fill_null(booleans)
    return numbers


def _dates_from_text(text: pl.Series, parser: ColumnParser) -> pl.Series:
    text = parsing.to_half_width(text)
    dates = parsing.dates_from_numbers(_to_floats(text))
    for order in parser.date_orders:
        if dates.null_count() > text.null_count():
            dates = dates.fill_null(parsing.parse_dates(text, order))
    return dates


def _is_clean(text: pl.Series, missing: list[str]) -> bool:
    """Whether no cell needs trimming or is a missing value."""
    return not ((text.str.strip_chars() != text).any() or text.is_in(missing).any())


# These three are cached because every batch of a column, and every column of a survey or a genome,
# tends to have the same values.
@lru_cache(64)
def _numbers_among(values: tuple[str, ...]) -> list[float]:
    return _to_floats(pl.Series(values)).drop_nulls().to_list()


@lru_cache(64)
def _are_clean(values: tuple[str, ...], missing: tuple[str, ...]) -> bool:
    return _is_clean(pl.Series(values, dtype=pl.String), list(missing))


@lru_cache(64)
def _are_plain_words(values: tuple[str, ...], missing: tuple[str, ...]) -> bool:
    text = pl.Series(values, dtype=pl.String)
    return _are_clean(values, missing) and not text.str.contains(parsing.MAYBE_VALUE).any()


def _to_floats(cells: pl.Series) -> pl.Series:
    """Null for NaN, and for a cell that is not a plain number."""
    numbers = cells.cast(pl.Float64, strict=False)
    return numbers if _has_finite_sum(numbers) else numbers.fill_nan(None)


def _has_finite_sum(numbers: pl.Series) -> bool:
    """If so, all are finite. A sum starts faster than an expression, which helps wide tables."""
    return numbers.dtype.is_integer() or math.isfinite(numbers.sum())
