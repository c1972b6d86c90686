"""Counts of what a column's cells look like: the input to type inference.

Counts add up, so a table that is read in batches gets exactly the types that it would in one piece.
"""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from nearbayes.cells import parsing
from nearbayes.cells.conventions import Kind, NotationVotes
from nearbayes.cells.levels import MAX_SPELLINGS
from nearbayes.core.codes import distinct_values

# Distinct values are collected up to this many, which is enough to tell measurements from codes.
MAX_DISTINCT = 60
_FEW_CELLS = 20  # Among so few, one odd cell may well be intended.
# By number of digits, the smallest integer with no leading zero. A float keeps only 15 digits.
_MIN_INTEGER_BY_LENGTH = np.array([0, 0, *10.0 ** np.arange(1, 15), np.inf])
CODE = r"^(?:0[0-9]+|[0-9]{16,})$"


@dataclass(frozen=True)
class CellCounts:
    """Of one column. See `conventions` for votes and ambiguous cells."""

    n_rows: int = 0
    n_filled: int = 0
    distinct_words: frozenset[str] = frozenset()
    spellings: Counter[str] | None = field(default_factory=Counter)  # None if there are too many
    has_na: bool = False  # whether NA was read as missing by default
    vote_examples: dict[str, str] = field(default_factory=dict)  # by notation

    n_numbers: int = 0
    distinct_numbers: frozenset[float] = frozenset()
    has_fractions: bool = False
    n_percents: int = 0
    units: Counter[str] = field(default_factory=Counter)  # as in 3650 g and $5
    decimal_votes: Counter[str] = field(default_factory=Counter)
    n_ambiguous_numbers: int = 0
    ambiguous_number: str = ""
    n_bounds: int = 0  # such as >5. They count as words, since they may be levels.
    bound_example: str = ""
    n_lists: int = 0  # such as 1,2,4, which shows that 1,2 is not a decimal
    list_example: str = ""
    n_codes: int = 0  # digits that a float would not keep: 007, or more than 15
    code_example: str = ""

    n_dates: int = 0
    has_times: bool = False
    order_votes: Counter[str] = field(default_factory=Counter)
    n_ambiguous_dates: int = 0
    ambiguous_date: str = ""
    n_dotted_dates: int = 0  # ambiguous ones such as 01.02.2024, which usually have the day first
    n_short_years: int = 0  # dates that could also start with their year, such as 24/01/15
    n_year_ranges: int = 0  # dates that could also be two consecutive years, such as 2009-10
    n_periods: int = 0  # dates such as 2024Q1 and Jan-24
    n_year_months: int = 0  # numbers such as 2023.10, under a name that suggests time

    def __add__(self, other: "CellCounts") -> "CellCounts":
        merged = dict(vars(self))
        for name, addition in vars(other).items():
            if addition:
                merged[name] = _merge_field(merged[name], addition)
        overflowed = self.spellings is None or other.spellings is None
        if overflowed or len(merged["spellings"]) > MAX_SPELLINGS:
            merged["spellings"] = None
        return CellCounts(**merged)

    @property
    def kind(self) -> Kind:
        """The inferred type."""
        if self.n_dates > self.n_year_ranges and self._is_most(self.n_dates, tolerance=0.25):
            return "date"
        if self.n_year_months and self._is_most(self.n_year_months, tolerance=0.02):
            return "date"
        return "number" if self.mostly_numbers and not self.non_quantity else "category"

    def notation_votes(self, kind: Kind) -> NotationVotes:
        if kind == "number":
            return NotationVotes(self.decimal_votes, self.n_ambiguous_numbers, self.n_rows, ".")
        default = "dmy" if 2 * self.n_dotted_dates > self.n_ambiguous_dates else "mdy"
        # The default order is little better than a coin toss, so a single vote counts for more.
        return NotationVotes(
            self.order_votes, self.n_ambiguous_dates, self.n_rows, default, few_rows=_FEW_CELLS
        )

    @property
    def unit(self) -> str:
        """The unit of nearly all the cells that have one, or ""."""
        if not self.units:
            return ""
        unit, count = self.units.most_common(1)[0]
        return unit if _nearly_all(count, self.units.total(), tolerance=0.05) else ""

    @property
    def non_quantity(self) -> str:
        """Mixed units, a list or a code, to show that the numbers are not quantities; or ""."""
        if self.units and not self.unit:
            return ", ".join(sorted(self.units))
        allowed_typos = 1 if self.n_numbers > _FEW_CELLS else 0
        if self.n_lists > allowed_typos and len(self.distinct_numbers) < MAX_DISTINCT:
            return self.list_example
        n_decimals = self.decimal_votes.total() + self.n_ambiguous_numbers
        fraction_is_typo = allowed_typos > 0 and n_decimals == 1
        are_measurements = self.has_fractions and not fraction_is_typo
        return self.code_example if self.n_codes > allowed_typos and not are_measurements else ""

    @property
    def mostly_numbers(self) -> bool:
        """Whether any words are mistakes among measurements, and not levels as in 2, 4, more."""
        n_distinct_numbers = min(len(self.distinct_numbers), MAX_DISTINCT)
        n_distinct_words = min(len(self.distinct_words), MAX_DISTINCT)
        if n_distinct_numbers > 10 and self._is_most(self.n_numbers + self.n_bounds, tolerance=0.1):
            return True
        if self._is_most(self.n_numbers, tolerance=0.05):
            return True
        if n_distinct_numbers < max(5, 3 * n_distinct_words):
            return False
        return 2 * self.n_numbers >= self.n_filled or n_distinct_numbers == MAX_DISTINCT

    def _is_most(self, count: int, tolerance: float) -> bool:
        return _nearly_all(count, self.n_filled, tolerance)


def _nearly_all(count: int, total: int, tolerance: float) -> bool:
    """Whether the rest are a minority, and at most one or the fraction `tolerance` of the total."""
    n_others = total - count
    return n_others == 0 or (n_others < count and n_others <= max(1, tolerance * total))


def _merge_field(current: Any, addition: Any) -> Any:
    """Counts add up, sets grow up to their limit, and the first example stays."""
    if not current:
        return addition
    if isinstance(current, bool | str):
        return current
    if isinstance(current, frozenset):
        return current if len(current) >= MAX_DISTINCT else current | addition
    if isinstance(current, int | Counter):
        return current + addition
    return addition | current


def count_values(numbers: pl.Series) -> CellCounts:
    """Count what numbers show by their values alone."""
    n_numbers = numbers.count()
    if not n_numbers:
        return CellCounts(n_rows=len(numbers))
    head_size = 4 * MAX_DISTINCT
    distinct = set(numbers[:head_size].to_list()) - {None}
    if len(distinct) < MAX_DISTINCT and len(numbers) > head_size:
        distinct = _first_distinct(numbers, MAX_DISTINCT + 1)
    return CellCounts(
        n_rows=len(numbers),
        n_filled=n_numbers,
        n_numbers=n_numbers,
        distinct_numbers=frozenset(distinct),
        has_fractions=any(number % 1 for number in distinct),
    )


def count_digits(text: pl.Series, numbers: pl.Series) -> CellCounts:
    """Count what plain numbers, those that polars can cast, show by how they are written."""
    # The first few cells nearly always decide it, and Python starts faster than polars.
    head = zip(text[:_FEW_CELLS].to_list(), numbers[:_FEW_CELLS].to_list(), strict=True)
    votes = [cell for cell, value in head if value is not None and parsing.votes_for_point(cell)]
    if len(votes) > 0.75 * min(_FEW_CELLS, len(text)):
        return count_point_votes(numbers.count(), votes[0])

    # A number that is small for the length of its text has a decimal point or a leading zero.
    values = numbers.to_numpy()
    n_digits = np.nan_to_num(text.str.len_bytes().to_numpy()).astype(int) - (values < 0)
    needs_look = np.abs(values) < _MIN_INTEGER_BY_LENGTH.take(n_digits, mode="clip")
    if not needs_look.any():
        return CellCounts()
    text = text.filter(needs_look)
    codes = text.filter(text.str.contains(CODE))
    counts = CellCounts(n_codes=len(codes), code_example=example_of(codes))
    decimals = text.filter(text.str.contains(".", literal=True))
    if decimals.is_empty():
        return counts
    is_ambiguous = decimals.str.contains(parsing.POINT_OR_THOUSANDS)
    ambiguous = decimals.filter(is_ambiguous)
    unambiguous = decimals.filter(~is_ambiguous)
    counts += count_point_votes(len(unambiguous), example_of(unambiguous))
    counts += CellCounts(n_ambiguous_numbers=len(ambiguous), ambiguous_number=example_of(ambiguous))
    return counts


def count_point_votes(n_votes: int, example: str = "") -> CellCounts:
    return CellCounts(
        decimal_votes=Counter({".": n_votes} if n_votes else {}),
        vote_examples={".": example} if example else {},
        has_fractions=True,
    )


def has_times(dates: pl.Series) -> bool:
    """Whether any is not at midnight in UTC, in which dates are kept."""
    if dates.dtype != pl.Datetime:
        return False
    return bool((dates.dt.epoch("us") % parsing.MICROSECONDS_PER_DAY != 0).any())


def example_of(text: pl.Series) -> str:
    """The first in sort order, so that a message does not depend on the order of hashing."""
    return str(text.min() or "")


def _first_distinct(numbers: pl.Series, count: int) -> set[float]:
    if numbers.dtype in (pl.Int16, pl.Int32):  # Small integers are counted faster than hashed.
        return set(distinct_values(filled_values(numbers))[:count].tolist())
    return set(numbers.unique()[:count].to_list()) - {None}


def filled_values(numbers: pl.Series) -> np.ndarray:
    return (numbers.drop_nulls() if numbers.has_nulls() else numbers).to_numpy()
