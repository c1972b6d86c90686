"""What a column's cells show about its kind and its conventions.

Evidence adds up, so a table read in batches is typed exactly as it would be in one piece.
"""

from dataclasses import dataclass, fields
from typing import Any, Literal

import numpy as np
import polars as pl

from nearbayes.table.cells import spelling

Kind = Literal["number", "category", "date"]

# Distinct values are counted this far, which is enough to tell a measurement from a code.
VARIETY = 60
_LEAST_OF_LENGTH = np.array([0, 0, *10.0 ** np.arange(1, 15), np.inf])
_LIST = r"^\d\d?(?:, ?\d\d?){2,}$"
_SHORT_YEAR_FIRST = r"^\d\d[-/.](?:0?[1-9]|1[0-2])[-/.](?:[0-2]\d|3[01])\b"
_CODE = r"^(?:0[0-9]+|[0-9]{16,})$"


@dataclass(frozen=True)
class Evidence:
    filled: int = 0
    numbers: int = 0
    percents: int = 0
    dates: int = 0
    distinct_numbers: frozenset[float] = frozenset()
    distinct_words: frozenset[str] = frozenset()
    units: frozenset[str] = frozenset()  # written after the numbers, as in 3650 g
    currencies: frozenset[str] = frozenset()
    marks: frozenset[str] = frozenset()  # decimal marks proved by some cell, as by 1,5
    orders: frozenset[str] = frozenset()  # date orders proved by some cell, as by 31/01/2024
    doubtful_number: str = ""  # a cell that either mark would read, such as 1,234
    doubtful_date: str = ""
    short_years: int = 0  # dates that could also start with their year, such as 24/01/15
    seasons: int = 0  # dates that could also be two years running, such as 2009-10
    has_na: bool = False  # NA was read as blank, by default
    a_list: str = ""  # such as 1,2,4, which shows that 1,2 is no decimal
    code: str = ""  # digits that a float would not keep: 007, or more than 15
    measured: bool = False  # some number has a fraction, so the column holds no codes
    timed: bool = False

    def __add__(self, other: "Evidence") -> "Evidence":
        merged: dict[str, Any] = {}
        for field in fields(self):
            mine, theirs = getattr(self, field.name), getattr(other, field.name)
            if isinstance(mine, frozenset):
                merged[field.name] = mine if len(mine) >= VARIETY else mine | theirs
            else:
                merged[field.name] = mine + theirs if field.type is int else mine or theirs
        return Evidence(**merged)

    @property
    def kind(self) -> Kind:
        if self.dates > self.seasons and self._mostly(self.dates, share=0.25):
            return "date"
        return "number" if self.mostly_numbers and not self.objection else "category"

    @property
    def objection(self) -> str:
        """A code, a list or mixed units, which show that the numbers are not amounts."""
        for signs in (self.units, self.currencies):
            if len(signs) > 1:
                return ", ".join(sorted(signs))
        if self.a_list and len(self.distinct_numbers) < VARIETY:
            return self.a_list
        return "" if self.measured else self.code

    @property
    def mostly_numbers(self) -> bool:
        """Whether the words are strays among measurements, and not levels as in 2, 4, more."""
        numbers = min(len(self.distinct_numbers), VARIETY)
        words = min(len(self.distinct_words), VARIETY)
        if self._mostly(self.numbers, share=0.1 if numbers > 10 else 0.05):
            return True
        varied = numbers >= max(5, 3 * words)
        return varied and (2 * self.numbers >= self.filled or numbers == VARIETY)

    def _mostly(self, count: int, share: float) -> bool:
        others = self.filled - count
        return others == 0 or (others < count and others <= max(1, share * self.filled))


def number_evidence(numbers: pl.Series) -> Evidence:
    """What floats show by their values."""
    if not (count := numbers.count()):
        return Evidence()
    distinct = set(numbers[: 4 * VARIETY].to_list()) - {None}
    if len(distinct) < VARIETY and len(numbers) > 4 * VARIETY:
        distinct = set(numbers.unique()[: VARIETY + 1].to_list()) - {None}
    measured = any(number % 1 for number in distinct)
    return Evidence(count, count, distinct_numbers=frozenset(distinct), measured=measured)


def digit_evidence(text: pl.Series, numbers: pl.Series) -> Evidence:
    """What plain numbers show by their spelling."""
    # The first few cells nearly always settle it, and Python is quicker to start than polars.
    if any(cell and spelling.proves_point(cell) for cell in text[:20].to_list()):
        return Evidence(marks=frozenset("."), measured=True)
    # A whole number written in no more digits than it needs has neither a point nor a zero first.
    lengths, values = np.nan_to_num(text.str.len_bytes().to_numpy()), numbers.to_numpy()
    odd = np.abs(values) < _LEAST_OF_LENGTH.take(lengths.astype(int) - (values < 0), mode="clip")
    if not odd.any():
        return Evidence()
    text = text.filter(odd)
    pointed = text.filter(text.str.contains(".", literal=True))
    if pointed.is_empty():
        return Evidence(code=_least(text.filter(text.str.contains(_CODE))))
    if pointed.str.contains(spelling.POINT_OR_THOUSANDS).all():
        return Evidence(doubtful_number=pointed[0], measured=True)
    return Evidence(marks=frozenset("."), measured=True)


def spelled_evidence(text: pl.Series, counts: pl.Series) -> Evidence:
    """What any other cells show. `text` is distinct, trimmed and filled."""
    found = Evidence(int(counts.sum()))
    hopeful = text.str.contains(spelling.MAYBE_VALUE)
    words = text.filter(~hopeful)
    if hopeful.any():
        text, counts = spelling.narrow(text.filter(hopeful)), counts.filter(hopeful)
        units = text.str.extract(spelling.UNIT, 2)
        bare = text.str.replace(spelling.UNIT, "$1") if units.count() else text
        point, comma = (spelling.parse_numbers(bare, mark) for mark in ".,")
        numbers = point.fill_null(comma)
        others = numbers.is_null()
        words = words.append(text.filter(others))
        found += Evidence(
            numbers=int(counts.filter(~others).sum()),
            distinct_numbers=frozenset(numbers.drop_nulls().unique()[:VARIETY]),
            units=frozenset(units.filter(~others).drop_nulls().unique()),
            currencies=frozenset(
                text.filter(~others).str.extract(r"\p{Sc}", 0).drop_nulls().unique()
            ),
            percents=int(counts.filter(~others & text.str.ends_with("%")).sum()),
            marks=_proved({".": point, ",": comma}),
            doubtful_number=_least(text.filter(point != comma)),
            code=_least(text.filter(text.str.contains(_CODE))),
            a_list=_least(text.filter(others & text.str.contains(_LIST))),
            measured=bool((numbers != numbers.floor()).any()),
        )
        dated = others & text.str.contains(spelling.MAYBE_DATE)
        if dated.any():
            found += _date_evidence(text.filter(dated), counts.filter(dated))
    return found + Evidence(distinct_words=frozenset(words.unique()[:VARIETY]))


def has_time(dates: pl.Series) -> bool:
    """By the clock of UTC, in which dates are kept."""
    return dates.dtype == pl.Datetime and bool((dates.dt.epoch("us") % 86_400_000_000 != 0).any())


def _date_evidence(text: pl.Series, counts: pl.Series) -> Evidence:
    day_first = spelling.parse_dates(text, "dmy")
    year_last = text.str.contains(r"^\D*\d\d?[-/.] ?\d").any()
    month_first = spelling.parse_dates(text, "mdy") if year_last else day_first
    dates = day_first.fill_null(month_first)
    year, following = (
        text.str.extract(spelling.SEASON, n).cast(pl.Int8, strict=False) for n in (1, 2)
    )
    return Evidence(
        dates=int(counts.filter(dates.is_not_null()).sum()),
        orders=_proved({"dmy": day_first, "mdy": month_first}),
        doubtful_date=_least(text.filter(day_first != month_first)),
        short_years=int(counts.filter(text.str.contains(_SHORT_YEAR_FIRST)).sum()),
        seasons=int(counts.filter((year + 1 == following) & dates.is_not_null()).sum()),
        timed=has_time(dates),
    )


def _proved(readings: dict[str, pl.Series]) -> frozenset[str]:
    """Of two ways to read the same cells, those that alone can read some cell."""
    first, second = readings.values()
    either = first.fill_null(second).count()
    alone = (either > second.count(), either > first.count())
    return frozenset(way for way, proved in zip(readings, alone, strict=True) if proved)


def _least(text: pl.Series) -> str:
    return str(text.min() or "")
