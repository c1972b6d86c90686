"""The one step that turns a column of cells into numbers, dates or categories."""

import math
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import compress

import numpy as np
import polars as pl

from nearbayes.cells import parsing
from nearbayes.cells.counts import (
    VARIETY,
    CellCounts,
    digit_evidence,
    has_time,
    number_evidence,
    spelled_evidence,
)
from nearbayes.cells.enums import enum_counts, enum_values
from nearbayes.cells.inference import ColumnParser
from nearbayes.cells.names import suggests_time
from nearbayes.cells.unreadable import UNPARSED
from nearbayes.cells.variants import MOST_SPELLINGS
from nearbayes.core.errors import InputError, notify
from nearbayes.core.forks import require_polars
from nearbayes.core.messages import say

MISSING_VALUES = (
    "?",
    "？",
    "NA",
    "N/A",
    "n/a",
    "#N/A",
    "NaN",
    "nan",
    "NAN",
    "null",
    "NULL",
    "Null",
)
ORDINARY_BYTES = 20
_SHOWN = 5
_TRUTHS = {"false": 0.0, "true": 1.0}
_FEW_CELLS = 2000  # for Python to look at sooner than polars would start


@dataclass(frozen=True)
class UnparsedCells:
    """Words among numbers or dates, which were read as blanks: the first few, and where."""

    count: int = 0
    words: tuple[str, ...] = ()
    places: tuple[str, ...] = ()

    def __add__(self, other: "UnparsedCells") -> "UnparsedCells":
        words, places = tuple(dict.fromkeys(self.words + other.words)), self.places + other.places
        return UnparsedCells(self.count + other.count, words[:_SHOWN], places[:_SHOWN])

    def notice(self, column: str) -> str:
        return say(
            "Column {column}: read {words} as blank ({places}; {count} in all). "
            "To keep words, use --categorical (categorical= in Python).",
            column=column,
            words=", ".join(repr(word[:40]) for word in self.words),
            places=", ".join(self.places),
            count=self.count,
        )


def merge_unparsed(found: Iterable[dict[str, UnparsedCells]]) -> dict[str, UnparsedCells]:
    """Those of several batches, by column."""
    total: dict[str, UnparsedCells] = {}
    for strays in found:
        for name, more in strays.items():
            total[name] = total.get(name, UnparsedCells()) + more
    return total


def warn_unparsed(strays: dict[str, UnparsedCells]) -> None:
    for name, found in strays.items():
        notify(found.notice(name))


class RawColumn:
    """One column of one batch. `stored` has the numbers that a workbook kept as numbers.

    If `compact`, the cells are whole numbers or an Enum, and their values stay so where they can.
    """

    def __init__(
        self,
        written: pl.Series,
        missing: tuple[str, ...] | None,
        stored: pl.Series | None = None,
        compact: bool = False,
    ) -> None:
        require_polars()
        self._default_blanks, self._compact = missing is None, compact
        # polars takes a name such as * for a pattern, so the work is done under a plain one.
        self._name, self._written = written.name, written.alias("cell")
        self._missing = ["", *(MISSING_VALUES if missing is None else missing)]
        self._stored = self._written if written.dtype.is_numeric() else stored
        # Numbers given as blanks are compared by value, so that -999 stands for -999.0 too.
        self._sentinels = _floats(pl.Series(missing)).drop_nulls().to_list() if missing else []

    def evidence(self) -> CellCounts:
        text = self._written
        if text.dtype in (pl.Date, pl.Datetime):
            return CellCounts(
                text.count(), dates=text.count(), rows=len(text), timed=has_time(text)
            )
        if (words := self._words) is not None:
            return CellCounts(
                text.count(), distinct_words=frozenset(words[:VARIETY]), rows=len(text)
            )
        found = number_evidence(self._without_sentinels(self._plain))
        if self._stored is None and found.numbers:
            found += digit_evidence(text, self._plain)
            if found.measured and suggests_time(self._name):
                found += CellCounts(months=int(text.str.contains(parsing.YEAR_POINT_MONTH).sum()))
        if not self._all_plain:
            spelled = self._spelled.filter(~pl.col("text").is_in(self._missing))
            found += spelled_evidence(spelled["text"], spelled["count"])
            found += CellCounts(has_na=self._default_blanks and "NA" in self._spelled["text"])
        return found

    count_cells = evidence

    def spellings(self, *, numbers_too: bool = False) -> Counter[str] | None:
        """How often each value is written, numbers and dates apart. None if there are too many."""
        text = self._written
        found = Counter[str]()
        if text.dtype.is_temporal() or (text.dtype.is_numeric() and not numbers_too):
            return found
        if text.dtype == pl.Enum:
            cells = zip(enum_values(text).to_list(), enum_counts(text).tolist(), strict=True)
        elif text.dtype == pl.String and self._words is not None:
            return Counter(filter(None, text.to_list()))
        elif not numbers_too and self._all_plain:
            return found
        else:
            counts = text.value_counts().drop_nulls() if numbers_too else self._spelled
            if len(counts) > 2 * MOST_SPELLINGS:  # Trimming may yet halve them.
                return None
            cells = zip(as_text(counts["cell"]).to_list(), counts["count"].to_list(), strict=True)
        for cell, count in cells:
            if count and cell and cell.strip() not in self._missing:
                found[cell.strip()] += count
        return found

    def typed(
        self, rule: ColumnParser, place: Callable[[int], str]
    ) -> tuple[pl.Series, UnparsedCells | None]:
        """The values, and the filled cells that gave none. `place` names a row for messages."""
        if rule.kind == "category":
            is_coded = self._compact and self._written.dtype == pl.Enum
            return (self._coded_text if is_coded else self._text).alias(self._name), None
        values = self._numbers(rule) if rule.kind == "number" else self._dates(rule)
        if rule.kind == "number" and not _all_finite(values) and values.is_infinite().any():
            row = values.is_infinite().arg_true()[0]
            cell = str(self._written[row]).strip()
            raise InputError(
                say(
                    "Column {column!r}, {place}: {cell!r} is infinite, and no distance or density "
                    "can use that. Correct the cell, or read it as blank with --missing={cell} "
                    "(missing= in Python).",
                    column=self._name,
                    place=place(row),
                    cell=cell,
                )
            )
        if values.null_count() == self._written.null_count():
            return values.alias(self._name), None
        rows, strays = self._strays(values, place)
        if strays and rule.new_rows:
            values = values.cast(pl.Float64).clone().scatter(rows, UNPARSED)
        return values.alias(self._name), strays

    parse = typed

    @cached_property
    def _words(self) -> tuple[str, ...] | None:
        """The distinct cells, if they are quickly found, and no more than words as they stand."""
        text = self._written
        if text.dtype == pl.Enum:
            words = tuple(compress(enum_values(text).to_list(), enum_counts(text)))
        elif text.dtype == pl.String and len(text) < _FEW_CELLS and not self._plain.count():
            words = tuple(sorted(set(text.to_list()) - {None}))
        else:
            return None
        return words if _are_mere_words(words, tuple(self._missing)) else None

    @cached_property
    def _text(self) -> pl.Series:
        """The cells trimmed, with null for the blanks."""
        if self._written.dtype == pl.Enum:
            return as_text(self._coded_text)
        text = as_text(self._written)
        if vars(self).get("_words"):
            return text
        counted = "_spelled" in vars(self) and not self._plain.count()
        distinct = self._spelled["cell"] if counted else text.unique()
        return text if _is_tidy(distinct, self._missing) else self._tidied(text)

    @cached_property
    def _coded_text(self) -> pl.Series:
        if _are_tidy(tuple((values := enum_values(self._written)).to_list()), tuple(self._missing)):
            return self._written
        values = self._tidied(values)
        return values.cast(pl.Enum(values.drop_nulls().unique())).gather(
            self._written.to_physical()
        )

    def _tidied(self, text: pl.Series) -> pl.Series:
        text = text.str.strip_chars()
        return text.set(text.is_in(self._missing), None)

    @cached_property
    def _plain(self) -> pl.Series:
        """The numbers that need no second look, which in most files is all of them."""
        if self._stored is not None:
            return self._stored if self._compact and not self._sentinels else _floats(self._stored)
        text = self._written
        if text.dtype == pl.String and starts_with_numbers(text):
            return _floats(text)
        return text.clear().cast(pl.Float64).clear(len(text))

    @property
    def _all_plain(self) -> bool:
        return self._plain.null_count() == self._written.null_count()

    @cached_property
    def _spelled(self) -> pl.DataFrame:
        """Each distinct cell that is not a plain number: cell, count and trimmed text."""
        rest = self._written.filter(self._plain.is_null()) if self._plain.count() else self._written
        if rest.dtype == pl.Enum:
            counts = pl.DataFrame({"cell": enum_values(rest), "count": enum_counts(rest)})
            counts = counts.filter(counts["count"] > 0)
        else:
            counts = as_text(rest).value_counts().drop_nulls()
        return counts.with_columns(text=pl.col("cell").str.strip_chars())

    def _numbers(self, rule: ColumnParser) -> pl.Series:
        def parse(text: pl.Series) -> pl.Series:
            text = parsing.without_unit(
                parsing.without_bound(parsing.to_half_width(text)), rule.units
            )
            numbers = parsing.parse_numbers(text, rule.decimals[0])
            if len(rule.decimals) > 1 and numbers.has_nulls():
                numbers = numbers.fill_null(parsing.parse_numbers(text, rule.decimals[1]))
            if rule.new_rows and numbers.has_nulls():
                truths = text.str.to_lowercase().replace_strict(_TRUTHS, default=None)
                numbers = numbers.fill_null(truths)
            return numbers

        if rule.decimals[0] == "," and self._stored is None:  # 1.234 is no longer plain.
            return self._without_sentinels(parsing.each_distinct(self._text, parse))
        numbers = self._plain
        if not self._all_plain:
            rest = self._text.set(numbers.is_not_null(), None)
            numbers = numbers.fill_null(parsing.each_distinct(rest, parse))
        return self._without_sentinels(numbers)

    def _dates(self, rule: ColumnParser) -> pl.Series:
        def parse(text: pl.Series) -> pl.Series:
            text = parsing.to_half_width(text)
            dates = parsing.dates_from_numbers(_floats(text))
            for order in rule.date_orders:
                if dates.null_count() > text.null_count():
                    dates = dates.fill_null(parsing.parse_dates(text, order))
            return dates

        if self._written.dtype in (pl.Date, pl.Datetime):
            dates = self._written.cast(pl.Datetime("us"))
        else:
            dates = parsing.each_distinct(self._text, parse)
        return dates if rule.timed else dates.cast(pl.Date)

    def _strays(
        self, values: pl.Series, place: Callable[[int], str]
    ) -> tuple[pl.Series, UnparsedCells | None]:
        rows = values.is_null().arg_true()
        words = as_text(self._written.gather(rows)).str.strip_chars()
        stray = ~words.is_in(self._missing) & ~_floats(words).is_in(self._sentinels).fill_null(
            False
        )
        rows, words = rows.filter(stray), words.filter(stray).unique(maintain_order=True)
        if rows.is_empty():
            return rows, None
        return rows, UnparsedCells(
            len(rows), tuple(words[:_SHOWN]), tuple(map(place, rows[:_SHOWN]))
        )

    def _without_sentinels(self, numbers: pl.Series) -> pl.Series:
        if not self._sentinels:
            return numbers
        return numbers.set(numbers.is_in(self._sentinels).fill_null(False), None)


def as_text(cells: pl.Series) -> pl.Series:
    """RawColumn of any type as text. A stored 3.0 is 3, as it was before a blank made it a float."""
    if cells.dtype.is_float():
        text = cells.alias("").fill_nan(None).cast(pl.String).str.strip_suffix(".0")
        return text.alias(cells.name)
    return cells.cast(pl.String)


def excess_bytes(text: pl.Series) -> np.ndarray:
    """For each cell, the bytes past twice the size of an ordinary cell."""
    sizes = np.nan_to_num(text.alias("").str.len_bytes().to_numpy()).astype(np.int64)
    return (sizes - 2 * ORDINARY_BYTES).clip(0)


def _is_tidy(text: pl.Series, missing: list[str]) -> bool:
    return not ((text.str.strip_chars() != text).any() or text.is_in(missing).any())


@lru_cache(64)
def _are_tidy(values: tuple[str, ...], missing: tuple[str, ...]) -> bool:
    """Every block of a column asks the same."""
    return _is_tidy(pl.Series(values, dtype=pl.String), list(missing))


@lru_cache(64)
def _are_mere_words(values: tuple[str, ...], missing: tuple[str, ...]) -> bool:
    """Asked of every block, and of every column of a survey or a genome."""
    text = pl.Series(values, dtype=pl.String)
    return _are_tidy(values, missing) and not text.str.contains(parsing.MAYBE_VALUE).any()


def starts_with_numbers(text: pl.Series) -> bool:
    return bool(text[:100].cast(pl.Float64, strict=False).count())


def _floats(cells: pl.Series) -> pl.Series:
    numbers = cells.cast(pl.Float64, strict=False)
    return numbers if _all_finite(numbers) else numbers.fill_nan(None)


def _all_finite(numbers: pl.Series) -> bool:
    """True only if so. A sum starts far sooner than an expression, which tells in a wide table."""
    return numbers.dtype.is_integer() or math.isfinite(numbers.sum())
