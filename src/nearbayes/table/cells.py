"""The one step that turns a column of cells into numbers, dates or categories."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from nearbayes.errors import InputError, notify
from nearbayes.messages import say
from nearbayes.table import spelling
from nearbayes.table.evidence import VARIETY, Evidence, Kind
from nearbayes.table.rules import Conventions, Rule, choose_rule, shown_conventions

MISSING = ("?", "？", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NAN", "null", "NULL", "Null")
_SHOWN = 5
_CODE = r"^(?:0\d+|\d{16,})$"


@dataclass(frozen=True)
class Strays:
    """Words among numbers or dates, which were read as blanks: the first few, and where."""

    count: int = 0
    words: tuple[str, ...] = ()
    places: tuple[str, ...] = ()

    def __add__(self, other: "Strays") -> "Strays":
        words = tuple(dict.fromkeys(self.words + other.words))
        return Strays(
            self.count + other.count, words[:_SHOWN], (self.places + other.places)[:_SHOWN]
        )

    def notice(self, column: str) -> str:
        return say(
            "Column {column}: read {words} as blank ({places}; {count} in all). "
            "To keep words, use --categorical (categorical= in Python).",
            column=column,
            words=", ".join(repr(word[:40]) for word in self.words),
            places=", ".join(self.places),
            count=self.count,
        )


@dataclass(frozen=True)
class TypedColumn:
    values: pl.Series  # Float64, String, Date or Datetime; null is blank
    kind: Kind
    strays: Strays | None
    conventions: Conventions  # those given, updated by what the cells showed


class Cells:
    """One column of one batch. `stored` has the numbers that a workbook kept as numbers."""

    def __init__(
        self, written: pl.Series, missing: tuple[str, ...] | None, stored: pl.Series | None = None
    ) -> None:
        self._written = written
        self._missing = ["", *(MISSING if missing is None else missing)]
        self._sentinels = pl.Series(missing or [], dtype=pl.String).cast(pl.Float64, strict=False)
        self._stored = (
            written.cast(pl.Float64).fill_nan(None) if written.dtype.is_numeric() else stored
        )

    def evidence(self) -> Evidence:
        if self._written.dtype in (pl.Date, pl.Datetime):
            count = self._written.count()
            return Evidence(count, dates=count, timed=_has_time(self._written))
        return self._plain_evidence() + self._spelled_evidence()

    def typed(self, rule: Rule, place: Callable[[int], str]) -> tuple[pl.Series, Strays | None]:
        """The values, and the filled cells that gave none. `place` names a row for messages."""
        name = self._written.name
        if rule.kind == "category":
            return self._categories(), None
        values = self._numbers(rule.decimals) if rule.kind == "number" else self._dates(rule)
        if rule.kind == "number" and (infinite := values.is_infinite()).any():
            row = infinite.arg_true()[0]
            cell = str(self._written[row]).strip()
            raise InputError(
                f"Column {name!r}, {place(row)}: {cell!r} is infinite, and no distance or density "
                f"can use that. Correct the cell, or read it as blank with --missing={cell} "
                "(missing= in Python)."
            )
        strays = None
        if values.null_count() > self._written.null_count():
            text = self._categories()
            rows = (values.is_null() & text.is_not_null() & ~self._is_sentinel(text)).arg_true()
            if len(rows):
                words = text.gather(rows).unique(maintain_order=True).head(_SHOWN)
                strays = Strays(len(rows), tuple(words), tuple(map(place, rows.head(_SHOWN))))
        return values.alias(name), strays

    @cached_property
    def _plain(self) -> pl.Series:
        """The numbers that need no second look, which in most files is all of them."""
        if self._stored is not None:
            return self._stored
        text = self._written
        if text.dtype != pl.String or not text.head(100).cast(pl.Float64, strict=False).count():
            return pl.Series(dtype=pl.Float64).extend_constant(None, len(text))
        numbers = text.cast(pl.Float64, strict=False)
        return numbers.fill_nan(None) if numbers.is_nan().any() else numbers

    @cached_property
    def _spelled(self) -> pl.DataFrame:
        """Each distinct filled cell that is not a plain number: cell, count and trimmed text."""
        rest = self._written.clear()
        if self._plain.null_count() > self._written.null_count():
            rest = (
                self._written.filter(self._plain.is_null())
                if self._plain.count()
                else self._written
            )
        counts = as_text(rest).alias("cell").value_counts()
        counts = counts.with_columns(text=pl.col("cell").str.strip_chars())
        return counts.filter(~pl.col("text").is_in(self._missing))

    @property
    def _all_plain(self) -> bool:
        return self._plain.null_count() == self._written.null_count()

    def _plain_evidence(self) -> Evidence:
        numbers = self._without_sentinels(self._plain).drop_nulls()
        if numbers.is_empty():
            return Evidence()
        distinct = set(numbers.head(4 * VARIETY).to_list())
        if len(distinct) < VARIETY < len(numbers):
            distinct = set(numbers.unique().head(VARIETY).to_list())
        found = Evidence(len(numbers), len(numbers), distinct_numbers=frozenset(distinct))
        if self._stored is not None:
            return found + Evidence(measured=not all(number.is_integer() for number in distinct))
        text = self._written if self._all_plain else self._written.filter(self._plain.is_not_null())
        return found + _digit_evidence(text)

    def _spelled_evidence(self) -> Evidence:
        if self._all_plain:
            return Evidence()
        cells = self._spelled
        found = Evidence(int(cells["count"].sum()))
        hopeful = cells["text"].str.contains(r"\d|∞|(?i)^[+-]?inf") & (
            cells["text"].str.len_bytes() < 64
        )
        words = cells["text"].filter(~hopeful)
        if hopeful.any():
            text, counts = (
                spelling.narrow(cells["text"].filter(hopeful)),
                cells["count"].filter(hopeful),
            )
            point, comma = (spelling.parse_numbers(text, mark) for mark in ".,")
            numbers = point.fill_null(comma)
            others = numbers.is_null()
            words = words.append(text.filter(others))
            found += Evidence(
                numbers=int(counts.filter(~others).sum()),
                distinct_numbers=frozenset(numbers.drop_nulls().unique().head(VARIETY)),
                marks=_proved({".": point, ",": comma}),
                doubtful_number=_least(text.filter(point != comma)),
                code=_least(text.filter(text.str.contains(_CODE))),
                measured=bool((numbers != numbers.floor()).any()),
            )
            found += _date_evidence(text.filter(others), counts.filter(others))
        return found + Evidence(distinct_words=frozenset(words.unique().head(VARIETY)))

    def _categories(self) -> pl.Series:
        text = as_text(self._written)
        distinct = text.unique().drop_nulls()
        if (distinct.str.strip_chars() != distinct).any() or distinct.is_in(self._missing).any():
            text = text.str.strip_chars()
            return text.set(text.is_in(self._missing), None)
        return text

    def _numbers(self, decimals: str) -> pl.Series:
        def parse(text: pl.Series) -> pl.Series:
            numbers = spelling.parse_numbers(text, decimals[0])
            if len(decimals) > 1 and numbers.has_nulls():
                return numbers.fill_null(spelling.parse_numbers(text, decimals[1]))
            return numbers

        if decimals[0] == "," and self._stored is None:  # 1.234 is no longer plain.
            return self._without_sentinels(_each_distinct(self._categories(), parse))
        numbers = self._plain
        if not self._all_plain and len(self._spelled):
            parsed = parse(spelling.narrow(self._spelled["text"]))
            spelled = as_text(self._written).replace_strict(
                self._spelled["cell"], parsed, default=None
            )
            numbers = numbers.fill_null(spelled)
        return self._without_sentinels(numbers)

    def _dates(self, rule: Rule) -> pl.Series:
        def parse(text: pl.Series) -> pl.Series:
            from_numbers = spelling.dates_from_numbers(text.cast(pl.Float64, strict=False))
            return spelling.parse_dates(text, rule.date_order).fill_null(from_numbers)

        if self._written.dtype in (pl.Date, pl.Datetime):
            dates = self._written.cast(pl.Datetime("us"))
        else:
            dates = _each_distinct(self._categories(), parse)
        return dates if rule.timed else dates.cast(pl.Date)

    def _is_sentinel(self, cells: pl.Series) -> pl.Series:
        """Whether each cell equals a number given as a blank, as -999.0 equals -999."""
        return (
            cells.cast(pl.Float64, strict=False).is_in(self._sentinels.to_list()).fill_null(False)
        )

    def _without_sentinels(self, numbers: pl.Series) -> pl.Series:
        return numbers.set(self._is_sentinel(numbers), None) if self._sentinels.count() else numbers


def as_text(cells: pl.Series) -> pl.Series:
    """Cells of any type as text. A stored 3.0 is 3, as it was before a blank made it a float."""
    if cells.dtype.is_float():
        return cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return cells.cast(pl.String)


def type_column(
    cells: pl.Series,
    conventions: Conventions | None = None,
    *,
    kind: Kind | None = None,
    place: Callable[[int], str] = "row {}".format,
) -> TypedColumn:
    """Type a column on its own, with a notice for strays. `conventions` settle doubtful cells."""
    conventions = conventions or Conventions()
    column = Cells(cells, conventions.missing)
    evidence = Evidence() if kind == "category" else column.evidence()
    rule = choose_rule(cells.name, evidence, kind, Conventions(), conventions)
    values, strays = column.typed(rule, place)
    if strays:
        notify(strays.notice(cells.name))
    return TypedColumn(values, rule.kind, strays, shown_conventions([evidence], conventions))


def _digit_evidence(text: pl.Series) -> Evidence:
    """What plain numbers show by their spelling."""
    for part in (text.head(20), text):  # The first few cells nearly always settle it.
        pointed = part.filter(part.str.contains(".", literal=True))
        if not pointed.str.contains(spelling.EITHER_MARK).all():
            return Evidence(marks=frozenset("."), measured=True)
    if len(pointed):
        return Evidence(doubtful_number=pointed[0], measured=True)
    return Evidence(code=_least(text.filter(text.str.contains(_CODE))))


def _date_evidence(text: pl.Series, counts: pl.Series) -> Evidence:
    hopeful = text.str.contains(r"\d{4}|\d\D+\d+\D+\d\d|\d\W?[A-Za-z]{3,9}\W+\d\d")
    if not hopeful.any():
        return Evidence()
    text, counts = text.filter(hopeful), counts.filter(hopeful)
    day_first = spelling.parse_dates(text, "dmy")
    year_last = text.str.contains(r"^\D*\d\d?[-/.] ?\d").any()
    month_first = spelling.parse_dates(text, "mdy") if year_last else day_first
    dates = day_first.fill_null(month_first)
    return Evidence(
        dates=int(counts.filter(dates.is_not_null()).sum()),
        orders=_proved({"dmy": day_first, "mdy": month_first}),
        doubtful_date=_least(text.filter(day_first != month_first)),
        timed=_has_time(dates),
    )


def _proved(readings: dict[str, pl.Series]) -> frozenset[str]:
    """Of two ways to read the same cells, those that alone can read some cell."""
    first, second = (values.is_not_null().to_numpy() for values in readings.values())
    alone = (np.any(first & ~second), np.any(second & ~first))
    return frozenset(way for way, proved in zip(readings, alone, strict=True) if proved)


def _least(text: pl.Series) -> str:
    return str(text.min() or "")


def _has_time(dates: pl.Series) -> bool:
    return dates.dtype == pl.Datetime and bool((dates != dates.dt.truncate("1d")).any())


def _each_distinct(text: pl.Series, parse: Callable[[pl.Series], pl.Series]) -> pl.Series:
    distinct = text.unique()
    parsed = parse(spelling.narrow(distinct))
    return text.replace_strict(distinct, parsed, default=None, return_dtype=parsed.dtype)
