"""Signs that rows are not independent, so that a random split would flatter every model."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from nearbayes.cells.names import name_words, suggests_time
from nearbayes.core.errors import InputError, notices_collected
from nearbayes.core.messages import say
from nearbayes.data.audit.screening import cells_by_column
from nearbayes.data.audit.subjects import repeating_identifier
from nearbayes.data.design import Design, parse_times
from nearbayes.data.rows import Rows
from nearbayes.data.schema import Column, Schema
from nearbayes.data.summary.column import ColumnSummary

_OF_THE_SUBJECT = re.compile(r".*(birth|born|dob|built|founded|model year|出生|生日).*")
_STARTS_WITH_A_DATE = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|\d{4}(-\d\d$|年)")
_CLOCKS = (
    (1900, 2100),  # years
    (25_569, 60_000),  # Excel's days, from 1970 to 2064
    (190_001, 210_053),  # 202401: a year and its month or week
    (19e6, 21e6),  # 20240131
    (19e12, 21e12),  # 20240131235959
    *((5e8 * unit, 5e9 * unit) for unit in (1, 1e3, 1e6, 1e9)),  # Unix time, from s to ns
)
_FEWEST_TIMES = 3


class Dependence(NamedTuple):
    """The columns that tie rows together, whether the user named them or the audit found them."""

    group: Column | None = None
    time: Column | None = None
    # Whether `group` names people or the like. Otherwise it may be a useful category.
    is_subject: bool = False

    def applied_to(self, design: Design) -> Design:
        """The design by which a model is fitted."""
        if design.group is None and self.group and self.is_subject:
            return design._replace(group=self.group.name)
        return design

    def notices(self, design: Design) -> Iterator[str]:
        """For a model that is fitted with no split: what its user should know."""
        if self.group and design.group is None and self.is_subject:
            yield say(
                "Column {name!r} is an identifier that repeats, so it groups the rows as --group "
                "would. To treat it as an ordinary column, use --no-group (groups=False in "
                "Python).",
                name=self.group.name,
            )
        elif self.group and design.group is None:
            yield say(
                "Column {name!r} looks like an identifier that repeats. If new rows will have "
                "other values of it, use --group {name} (groups= in Python).",
                name=self.group.name,
            )
        if self.time and design.time is None:
            yield say(
                "Column {name!r} looks like a time stamp. If the model will be used on later rows, "
                "tune it that way: use --time {name} (times= in Python).",
                name=self.time.name,
            )


def find_dependence(
    schema: Schema,
    rows: Rows,
    labels: np.ndarray,
    design: Design,
    facts: Mapping[str, ColumnSummary] | None = None,
) -> Dependence:
    """If the rows are a sample, `facts` are those of the whole table."""
    by_name = {column.name: column for column in schema.columns}
    group = by_name.get(design.group or "")
    time = by_name.get(design.time or "")
    is_subject = group is not None
    if design.time is None and design.find_time:
        time = _time_stamp(schema, rows, design)
    if design.group is None and design.find_group:
        taken = {*design.causes, *([time.name] if time else [])}
        group, is_subject = repeating_identifier(schema, rows, labels, taken, facts)
    return Dependence(group, time, is_subject)


def is_time_stamp(column: Column, lowest: float, highest: float) -> bool:
    """Whether a number or date column says when a row was recorded."""
    if _OF_THE_SUBJECT.fullmatch(name_words(column.name)):
        return False
    on_a_clock = any(first <= lowest and highest <= last for first, last in _CLOCKS)
    return column.kind == "date" or (on_a_clock and suggests_time(column.name))


def _time_stamp(schema: Schema, rows: Rows, design: Design) -> Column | None:
    """Of several, the one with the fewest blanks, and then the most values."""
    ranked = []
    for column, cells in cells_by_column(schema, rows):
        if column.name in design.causes:
            continue
        times = _times_in(column, cells)
        if len(times) < len(cells) / 2:
            continue
        distinct = len(np.unique(times))
        if distinct >= _FEWEST_TIMES:
            ranked.append((len(times), distinct, column.name, column))
    return max(ranked)[-1] if ranked else None


def _times_in(column: Column, cells: np.ndarray) -> np.ndarray:
    """The filled cells of a time stamp, and none of any other column."""
    nothing = np.empty(0)
    if column.kind == "category":
        # Other libraries leave dates as text, and so does the reader in an ignored column.
        first_level = next(iter(column.levels), "")
        if not (suggests_time(column.name) or _STARTS_WITH_A_DATE.match(first_level)):
            return nothing
        try:
            with notices_collected():
                kind, level_times = parse_times(column.levels)
        except InputError:
            return nothing
        column = Column(column.name, kind)
        times = level_times[cells[cells >= 0]]
    elif column.kind == "date" or suggests_time(column.name):
        times = cells
    else:
        return nothing
    times = times[~np.isnan(times)]
    return times if len(times) and is_time_stamp(column, times.min(), times.max()) else nothing
