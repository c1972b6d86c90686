"""What a column's cells show about its kind and its conventions.

CellCounts adds up, so a table read in batches is typed exactly as it would be in one piece.
"""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import polars as pl

from nearbayes.cells import parsing
from nearbayes.cells.ambiguity import Tally
from nearbayes.cells.variants import MOST_SPELLINGS

Kind = Literal["number", "category", "date"]

# Distinct values are counted this far, which is enough to tell a measurement from a code.
VARIETY = 60
_FEW = 20  # cells, among which one that is odd may well be meant
_LEAST_OF_LENGTH = np.array([0, 0, *10.0 ** np.arange(1, 15), np.inf])
_LIST = r"^\d\d?(?:, ?\d\d?){2,}$"
_SHORT_YEAR_FIRST = r"^\d\d[-/.](?:0?[1-9]|1[0-2])[-/.](?:[0-2]\d|3[01])\b"
_CODE = r"^(?:0[0-9]+|[0-9]{16,})$"


@dataclass(frozen=True)
class CellCounts:
    filled: int = 0
    numbers: int = 0
    percents: int = 0
    dates: int = 0
    distinct_numbers: frozenset[float] = frozenset()
    distinct_words: frozenset[str] = frozenset()
    rows: int = 0
    units: Counter[str] = field(default_factory=Counter)  # as in 3650 g and $5
    marks: Counter[str] = field(default_factory=Counter)  # cells that prove a decimal mark: 1,5
    orders: Counter[str] = field(default_factory=Counter)  # cells that prove an order: 31/01/2024
    examples: dict[str, str] = field(default_factory=dict)  # of those cells, for each way
    doubtful_numbers: int = 0  # cells that either mark would read, such as 1,234
    doubtful_number: str = ""  # one of them
    doubtful_dates: int = 0
    doubtful_date: str = ""
    dotted_dates: int = 0  # doubtful ones such as 01.02.2024
    short_years: int = 0  # dates that could also start with their year, such as 24/01/15
    seasons: int = 0  # dates that could also be two years running, such as 2009-10
    periods: int = 0  # dates such as 2024Q1 and Jan-24
    months: int = 0  # numbers such as 2023.10, under a name that suggests time
    bounds: int = 0  # such as >5. They count as words, since they may be levels.
    bound: str = ""
    has_na: bool = False  # NA was read as blank, by default
    lists: int = 0  # such as 1,2,4, which shows that 1,2 is no decimal
    a_list: str = ""
    codes: int = 0  # digits that a float would not keep: 007, or more than 15
    code: str = ""
    measured: bool = False  # some number has a fraction
    timed: bool = False
    spellings: Counter[str] | None = field(default_factory=Counter)  # None if there are too many

    def __add__(self, other: "CellCounts") -> "CellCounts":
        merged: dict[str, Any] = dict(vars(self))
        for name, theirs in vars(other).items():
            if not theirs:
                continue
            mine = merged[name]
            if not mine or isinstance(mine, bool | str):
                merged[name] = mine or theirs
            elif isinstance(mine, frozenset):
                merged[name] = mine if len(mine) >= VARIETY else mine | theirs
            else:
                merged[name] = theirs | mine if type(mine) is dict else mine + theirs
        uncounted = self.spellings is None or other.spellings is None
        if uncounted or len(merged["spellings"]) > MOST_SPELLINGS:
            merged["spellings"] = None
        return CellCounts(**merged)

    @property
    def kind(self) -> Kind:
        if self.dates > self.seasons and self._mostly(self.dates, share=0.25):
            return "date"
        if self.months and self._mostly(self.months, share=0.02):
            return "date"
        return "number" if self.mostly_numbers and not self.objection else "category"

    def tally(self, kind: Kind) -> Tally:
        if kind == "number":
            return Tally(self.marks, self.doubtful_numbers, self.rows, ".")
        guess = "dmy" if 2 * self.dotted_dates > self.doubtful_dates else "mdy"
        # A guess at the order is little better than a coin, so one cell counts for more.
        return Tally(self.orders, self.doubtful_dates, self.rows, guess, _FEW)

    @property
    def unit(self) -> str:
        """The one that nearly all the cells with a unit have."""
        for unit, count in self.units.most_common(1):
            others = self.units.total() - count
            if others < count and others <= max(1, 0.05 * self.units.total()):
                return unit
        return ""

    @property
    def objection(self) -> str:
        """Codes, lists or mixed units, which show that the numbers are not amounts."""
        if self.units and not self.unit:
            return ", ".join(sorted(self.units))
        typos = int(self.numbers > _FEW)
        if self.lists > typos and len(self.distinct_numbers) < VARIETY:
            return self.a_list
        fractions = self.marks.total() + self.doubtful_numbers
        measured = self.measured and not (typos and fractions == 1)
        return self.code if self.codes > typos and not measured else ""

    @property
    def mostly_numbers(self) -> bool:
        """Whether the words are strays among measurements, and not levels as in 2, 4, more."""
        numbers = min(len(self.distinct_numbers), VARIETY)
        words = min(len(self.distinct_words), VARIETY)
        if numbers > 10 and self._mostly(self.numbers + self.bounds, share=0.1):
            return True
        if self._mostly(self.numbers, share=0.05):
            return True
        varied = numbers >= max(5, 3 * words)
        return varied and (2 * self.numbers >= self.filled or numbers == VARIETY)

    def _mostly(self, count: int, share: float) -> bool:
        others = self.filled - count
        return others == 0 or (others < count and others <= max(1, share * self.filled))


def number_evidence(numbers: pl.Series) -> CellCounts:
    """What floats show by their values."""
    if not (count := numbers.count()):
        return CellCounts(rows=len(numbers))
    distinct = set(numbers[: 4 * VARIETY].to_list()) - {None}
    if len(distinct) < VARIETY and len(numbers) > 4 * VARIETY:
        distinct = set(numbers.unique()[: VARIETY + 1].to_list()) - {None}
    measured = any(number % 1 for number in distinct)
    return CellCounts(
        count, count, distinct_numbers=frozenset(distinct), rows=len(numbers), measured=measured
    )


def digit_evidence(text: pl.Series, numbers: pl.Series) -> CellCounts:
    """What plain numbers show by their spelling."""
    # The first few cells nearly always settle it, and Python is quicker to start than polars.
    first = zip(text[:_FEW].to_list(), numbers[:_FEW].to_list(), strict=True)
    proofs = [cell for cell, number in first if number is not None and parsing.proves_point(cell)]
    if len(proofs) > 0.75 * min(_FEW, len(text)):
        return point_evidence(numbers.count(), proofs[0])
    # A whole number written in no more digits than it needs has neither a point nor a zero first.
    lengths, values = np.nan_to_num(text.str.len_bytes().to_numpy()), numbers.to_numpy()
    odd = np.abs(values) < _LEAST_OF_LENGTH.take(lengths.astype(int) - (values < 0), mode="clip")
    if not odd.any():
        return CellCounts()
    text = text.filter(odd)
    codes = text.filter(text.str.contains(_CODE))
    found = CellCounts(codes=len(codes), code=_least(codes))
    pointed = text.filter(text.str.contains(".", literal=True))
    if pointed.is_empty():
        return found
    doubtful = pointed.str.contains(parsing.POINT_OR_THOUSANDS)
    found += point_evidence(int((~doubtful).sum()), _least(pointed.filter(~doubtful)))
    return found + CellCounts(
        doubtful_numbers=int(doubtful.sum()), doubtful_number=_least(pointed.filter(doubtful))
    )


def point_evidence(count: int, example: str = "") -> CellCounts:
    examples = {".": example} if example else {}
    return CellCounts(marks=+Counter({".": count}), examples=examples, measured=True)


def spelled_evidence(text: pl.Series, counts: pl.Series) -> CellCounts:
    """What any other cells show. `text` is distinct, trimmed and filled."""
    found = CellCounts(int(counts.sum()))
    hopeful = text.str.contains(parsing.MAYBE_VALUE)
    words = text.filter(~hopeful)
    if hopeful.any():
        text, counts = parsing.to_half_width(text.filter(hopeful)), counts.filter(hopeful)
        unbounded = parsing.without_bound(text)
        units = parsing.units_of(unbounded)
        bare = unbounded.str.replace(parsing.UNIT, "$1") if units.count() else unbounded
        point, comma = (parsing.parse_numbers(bare, mark) for mark in ".,")
        numbers = point.fill_null(comma)
        others = numbers.is_null()
        bounds = ~others & (unbounded != text)
        exact = ~others & ~bounds
        codes = text.str.contains(_CODE)
        lists = others & text.str.contains(_LIST)
        words = words.append(text.filter(~exact))
        marks, examples = _proofs({".": point, ",": comma}, text, counts)
        found += CellCounts(
            numbers=_count(counts, exact),
            distinct_numbers=frozenset(numbers.filter(exact).unique()[:VARIETY]),
            units=Counter(
                {u: _count(counts, ~others & (units == u)) for u in _distinct(units, ~others)}
            ),
            percents=_count(counts, exact & text.str.ends_with("%")),
            marks=marks,
            examples=examples,
            doubtful_numbers=_count(counts, point != comma),
            doubtful_number=_least(text.filter(point != comma)),
            bounds=_count(counts, bounds),
            bound=_least(text.filter(bounds)),
            codes=_count(counts, codes),
            code=_least(text.filter(codes)),
            lists=_count(counts, lists),
            a_list=_least(text.filter(lists)),
            measured=bool((numbers != numbers.floor()).any()),
        )
        dated = others & text.str.contains(parsing.MAYBE_DATE)
        if dated.any():
            found += _date_evidence(text.filter(dated), counts.filter(dated))
    return found + CellCounts(distinct_words=frozenset(words.unique()[:VARIETY]))


def has_time(dates: pl.Series) -> bool:
    """By the clock of UTC, in which dates are kept."""
    return dates.dtype == pl.Datetime and bool((dates.dt.epoch("us") % 86_400_000_000 != 0).any())


def _date_evidence(text: pl.Series, counts: pl.Series) -> CellCounts:
    day_first = parsing.parse_dates(text, "dmy")
    year_last = text.str.contains(r"^\D*\d\d?[-/.] ?\d").any()
    month_first = parsing.parse_dates(text, "mdy") if year_last else day_first
    dates = day_first.fill_null(month_first)
    year, following = (
        text.str.extract(parsing.SEASON, n).cast(pl.Int8, strict=False) for n in (1, 2)
    )
    doubtful = day_first != month_first
    orders, examples = _proofs({"dmy": day_first, "mdy": month_first}, text, counts)
    return CellCounts(
        dates=_count(counts, dates.is_not_null()),
        orders=orders,
        examples=examples,
        doubtful_dates=_count(counts, doubtful),
        doubtful_date=_least(text.filter(doubtful)),
        dotted_dates=_count(counts, doubtful & text.str.contains(r"^\d\d?\.")),
        short_years=_count(counts, text.str.contains(_SHORT_YEAR_FIRST)),
        seasons=_count(counts, (year + 1 == following) & dates.is_not_null()),
        periods=_count(counts, text.str.contains(parsing.PERIOD)),
        timed=has_time(dates),
    )


def _proofs(
    readings: dict[str, pl.Series], text: pl.Series, counts: pl.Series
) -> tuple[Counter[str], dict[str, str]]:
    """For each of two ways to read the cells, how many it alone can read, and one of them."""
    proofs = Counter[str]()
    examples = {}
    for way, other in zip(readings, reversed(readings), strict=True):
        alone = readings[way].is_not_null() & readings[other].is_null()
        if alone.any():
            proofs[way] = _count(counts, alone)
            examples[way] = _least(text.filter(alone))
    return proofs, examples


def _count(counts: pl.Series, chosen: pl.Series) -> int:
    return int(counts.filter(chosen).sum())


def _distinct(text: pl.Series, chosen: pl.Series) -> list[str]:
    return text.filter(chosen).drop_nulls().unique().to_list()


def _least(text: pl.Series) -> str:
    return str(text.min() or "")
