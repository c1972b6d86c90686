"""Counting the cells that are not plain numbers: words, dates, and numbers with signs or units.

What a cell looks like does not depend on how often it occurs. So the distinct cells are examined
first, and their frequencies are added up afterwards. The batches of a category column mostly have
the same distinct cells, which are then examined only once.
"""

from collections import Counter
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl

from nearbayes.cells import parsing
from nearbayes.cells.counts import CODE, MAX_DISTINCT, CellCounts, example_of, has_times

_MAX_CACHED_BYTES = 20_000  # of one column's distinct cells
_LIST = r"^\d\d?(?:, ?\d\d?){2,}$"
_SHORT_YEAR_FIRST = r"^\d\d[-/.](?:0?[1-9]|1[0-2])[-/.](?:[0-2]\d|3[01])\b"
_YEAR_RANGE = r"^\d\d(\d\d)[-/](\d\d)$"

_Positions = dict[str, np.ndarray]  # of some of the distinct cells, under each key


@dataclass(frozen=True)
class _CellPatterns:
    """Which of some distinct cells count towards each field of `CellCounts`."""

    examples: CellCounts  # the fields that do not depend on frequencies
    by_total: _Positions = field(default_factory=dict)  # for the fields that are integers
    by_counter: dict[str, _Positions] = field(default_factory=dict)  # and those that are Counters

    def __add__(self, other: "_CellPatterns") -> "_CellPatterns":
        """The two must be about different fields."""
        return _CellPatterns(
            self.examples + other.examples,
            self.by_total | other.by_total,
            self.by_counter | other.by_counter,
        )

    def counts(self, frequencies: np.ndarray) -> CellCounts:
        def totals(positions: _Positions) -> dict[str, Any]:
            return {key: int(frequencies[cells].sum()) for key, cells in positions.items()}

        fields = totals(self.by_total)
        for name, positions in self.by_counter.items():
            fields[name] = Counter(totals(positions))
        return replace(self.examples, n_filled=int(frequencies.sum()), **fields)


def count_text(text: pl.Series, frequencies: pl.Series) -> CellCounts:
    """`text` is distinct, trimmed and not missing."""
    is_small = text.estimated_size() <= _MAX_CACHED_BYTES
    patterns = _cached_patterns(tuple(text.to_list())) if is_small else _patterns(text)
    return patterns.counts(frequencies.to_numpy())


@lru_cache(64)
def _cached_patterns(cells: tuple[str, ...]) -> _CellPatterns:
    return _patterns(pl.Series("text", cells, pl.String))


def _patterns(text: pl.Series) -> _CellPatterns:
    patterns = _CellPatterns(CellCounts())
    may_parse = text.str.contains(parsing.MAYBE_VALUE)
    words = text.filter(~may_parse)
    if may_parse.any():
        candidates = parsing.to_half_width(text.filter(may_parse))
        patterns, non_numbers = _value_patterns(candidates, may_parse.arg_true())
        words = words.append(non_numbers)
    distinct_words = frozenset(words.unique()[:MAX_DISTINCT])
    return patterns + _CellPatterns(CellCounts(distinct_words=distinct_words))


def _value_patterns(text: pl.Series, positions: pl.Series) -> tuple[_CellPatterns, pl.Series]:
    """Try the cells as numbers and then as dates. Also returns those that are not numbers."""
    without_bound = parsing.strip_bound(text)
    units = parsing.extract_unit(without_bound)
    bare = without_bound.str.replace(parsing.UNIT, "$1") if units.count() else without_bound
    with_point = parsing.parse_numbers(bare, ".")
    with_comma = parsing.parse_numbers(bare, ",")
    numbers = with_point.fill_null(with_comma)

    parses = numbers.is_not_null()
    is_bound = parses & (without_bound != text)
    is_number = parses & ~is_bound
    is_ambiguous = with_point != with_comma
    is_code = text.str.contains(CODE)
    is_list = ~parses & text.str.contains(_LIST)
    distinct_units = units.filter(parses).drop_nulls().unique()
    has_unit = {unit: parses & (units == unit) for unit in distinct_units}
    is_vote = _votes({".": with_point, ",": with_comma})
    examples = CellCounts(
        distinct_numbers=frozenset(numbers.filter(is_number).unique()[:MAX_DISTINCT]),
        has_fractions=bool((numbers != numbers.floor()).any()),
        vote_examples=_vote_examples(text, is_vote),
        ambiguous_number=example_of(text.filter(is_ambiguous)),
        bound_example=example_of(text.filter(is_bound)),
        list_example=example_of(text.filter(is_list)),
        code_example=example_of(text.filter(is_code)),
    )
    masks = {
        "n_numbers": is_number,
        "n_percents": is_number & text.str.ends_with("%"),
        "n_ambiguous_numbers": is_ambiguous,
        "n_bounds": is_bound,
        "n_lists": is_list,
        "n_codes": is_code,
    }
    by_counter = {
        "units": _select(positions, has_unit),
        "decimal_votes": _select(positions, is_vote),
    }
    patterns = _CellPatterns(examples, _select(positions, masks), by_counter)
    may_be_date = ~parses & text.str.contains(parsing.MAYBE_DATE)
    if may_be_date.any():
        patterns += _date_patterns(text.filter(may_be_date), positions.filter(may_be_date))
    return patterns, text.filter(~is_number)


def _date_patterns(text: pl.Series, positions: pl.Series) -> _CellPatterns:
    day_first = parsing.parse_dates(text, "dmy")
    order_matters = text.str.contains(r"^\D*\d\d?[-/.] ?\d").any()
    month_first = parsing.parse_dates(text, "mdy") if order_matters else day_first
    dates = day_first.fill_null(month_first)
    is_ambiguous = day_first != month_first
    first_year = text.str.extract(_YEAR_RANGE, 1).cast(pl.Int8, strict=False)
    second_year = text.str.extract(_YEAR_RANGE, 2).cast(pl.Int8, strict=False)
    is_vote = _votes({"dmy": day_first, "mdy": month_first})
    examples = CellCounts(
        has_times=has_times(dates),
        vote_examples=_vote_examples(text, is_vote),
        ambiguous_date=example_of(text.filter(is_ambiguous)),
    )
    masks = {
        "n_dates": dates.is_not_null(),
        "n_ambiguous_dates": is_ambiguous,
        "n_dotted_dates": is_ambiguous & text.str.contains(r"^\d\d?\."),
        "n_short_years": text.str.contains(_SHORT_YEAR_FIRST),
        "n_year_ranges": (first_year + 1 == second_year) & dates.is_not_null(),
        "n_periods": text.str.contains(parsing.PERIOD),
    }
    by_counter = {"order_votes": _select(positions, is_vote)}
    return _CellPatterns(examples, _select(positions, masks), by_counter)


def _votes(parsed: dict[str, pl.Series]) -> dict[str, pl.Series]:
    """For each of two notations, a mask of the cells that only it has `parsed`, if any."""
    masks = {}
    for notation, other in zip(parsed, reversed(parsed), strict=True):
        is_vote = parsed[notation].is_not_null() & parsed[other].is_null()
        if is_vote.any():
            masks[notation] = is_vote
    return masks


def _vote_examples(text: pl.Series, is_vote: dict[str, pl.Series]) -> dict[str, str]:
    return {notation: example_of(text.filter(mask)) for notation, mask in is_vote.items()}


def _select(positions: pl.Series, masks: dict[str, pl.Series]) -> _Positions:
    return {key: positions.filter(mask).to_numpy() for key, mask in masks.items()}
