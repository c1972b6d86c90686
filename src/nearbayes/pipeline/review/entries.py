"""The entries of a review. Each check scores its own by the probability that they are faults."""

from collections.abc import Iterable
from functools import reduce
from numbers import Real
from typing import Literal, NamedTuple

import polars as pl

from nearbayes.core.errors import InputError
from nearbayes.core.messages import say

Problem = Literal["label", "duplicate", "conflict", "cell", "spelling"]

MIN_SCORE = 0.05
LIKELY = 0.5
_SCORE_DECIMALS = 6  # Rounding hides the order in which the rows were added up.
_COLUMN_TYPES = {
    "row": pl.Int64,
    "problem": pl.String,
    "column": pl.String,
    "score": pl.Float64,
    "suggestion": pl.String,
    "reason": pl.String,
}


class Entry(NamedTuple):
    row: int  # as the user counts
    problem: Problem
    column: str | None  # None for a whole row
    score: float
    suggestion: str  # the value to write, or else what to do
    reason: str


def checked_min_score(min_score: object) -> float:
    if not isinstance(min_score, Real) or not 0 <= float(min_score) <= 1:
        raise InputError(
            say("--min-score (min_score=) is {value!r}. Give 0 to 1.", value=min_score)
        )
    return float(min_score)


def ranked(entries: Iterable[Entry], min_score: float) -> pl.DataFrame:
    """Those that score at least `min_score`, the surest first."""
    frame = pl.DataFrame(list(entries), _COLUMN_TYPES, orient="row")
    frame = frame.with_columns(pl.col("score").round(_SCORE_DECIMALS))
    frame = frame.filter(pl.col("score") >= min_score)
    return frame.sort(-pl.col("score"), "row", "problem", "column")


def joined(items: Iterable[str]) -> str:
    """With commas, of which Chinese has a kind of its own for lists."""
    return reduce(lambda names, name: say("{names}, {name}", names=names, name=name), items)


def listed_rows(rows: list[int], limit: int = 3) -> str:
    """Such as "row 4", "rows 4, 9" or "rows 4, 9, 12 and 30 more"."""
    shown = joined(map(str, rows[:limit]))
    if len(rows) == 1:
        return say("row {row}", row=shown)
    if len(rows) <= limit:
        return say("rows {rows}", rows=shown)
    return say("rows {rows} and {count:,} more", rows=shown, count=len(rows) - limit)
