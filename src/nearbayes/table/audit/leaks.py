"""Signs that rows are not independent, so that a random split would flatter every model."""

import re

import numpy as np

from nearbayes.messages import say
from nearbayes.table.audit.pitfalls import majorities
from nearbayes.table.audit.screening import cells_by_column, name_words, named_as_identifier
from nearbayes.table.design import Design
from nearbayes.table.rows import Rows
from nearbayes.table.schema import Column, Schema

_SUBJECT = re.compile(
    r"(patient|subject|person|participant|respondent|user|customer|client|member|student|employee|"
    r"household|account|device|speaker)( name)?|(患者|病人|用户|客户|会员|学生|员工)(姓名)?|姓名"
)
_CODE = re.compile(r".*(code|代码|编码|型号|邮编)")  # of a product or a place, as a rule
_TIME = re.compile(r"(.* )?(year|date|time|timestamp|epoch|ts)|.*(日期|时间|年份|年度|时间戳)")
_OF_THE_SUBJECT = re.compile(r".*(birth|born|dob|built|founded|model year|出生|生日).*")
# Years, dates written as 20240131, and seconds or milliseconds since 1970.
_CLOCKS = ((1900, 2100), (19e6, 21e6), (5e8, 5e9), (5e11, 5e12))
_MOST_CELLS = 2_000_000  # In a larger table, only columns whose names suggest it are judged.


def leaks(schema: Schema, rows: Rows, labels: np.ndarray, design: Design) -> list[str]:
    """At most one warning of each kind, and none that the groups or times already answer."""
    subjects, stamps = [], []
    by_content = len(rows) * len(schema.columns) <= _MOST_CELLS
    for column, cells in cells_by_column(schema, rows):
        if design.group is None and _names_subjects(column, cells, labels, by_content):
            subjects.append(column.name)
        if design.time is None and column.kind != "category" and _may_be_a_stamp(column):
            filled = cells[~np.isnan(cells)]
            if len(np.unique(filled)) >= 5 and is_time_stamp(column, filled.min(), filled.max()):
                stamps.append(column.name)
    return [
        *(
            say(
                "Column {name!r} looks like an identifier that repeats. Rows of one subject on "
                "both sides of a split make scores look better than they are: use --group {name} "
                "(groups= in Python).",
                name=name,
            )
            for name in subjects[:1]
        ),
        *(
            say(
                "Column {name!r} looks like a time stamp. If the model will be used on later rows, "
                "test it that way: use --time {name} (times= in Python).",
                name=name,
            )
            for name in stamps[:1]
        ),
    ]


def is_time_stamp(column: Column, lowest: float, highest: float) -> bool:
    """Whether a number or date column says when a row was recorded."""
    on_a_clock = any(first <= lowest and highest <= last for first, last in _CLOCKS)
    return _may_be_a_stamp(column) and (column.kind == "date" or on_a_clock)


def _may_be_a_stamp(column: Column) -> bool:
    words = name_words(column.name)
    return bool(column.kind == "date" or _TIME.fullmatch(words)) and not _OF_THE_SUBJECT.fullmatch(
        words
    )


def _names_subjects(
    column: Column, cells: np.ndarray, labels: np.ndarray, by_content: bool
) -> bool:
    """Many values that each recur, under such a name or with one label for each and no order."""
    words = name_words(column.name)
    named = bool(_SUBJECT.fullmatch(words)) or (
        named_as_identifier(column.name) and not _CODE.fullmatch(words)
    )
    if column.kind == "date" or not (named or by_content) or (cells[:100] % 1 > 0).any():
        return False
    filled = cells >= 0 if column.kind == "category" else cells % 1 == 0
    cells, labels = cells[filled], labels[filled]
    values, subjects = np.unique(cells, return_inverse=True)
    if not (10 if named else 20) <= len(values) <= len(cells) / 1.2:
        return False
    if named:
        return True
    sizes, commonest, winners = majorities(subjects, labels)
    guessing = 1 - np.bincount(labels).max() / len(labels)
    alike = (sizes - commonest).sum() < 0.1 * guessing * (len(labels) - len(values))
    # In a measurement, neighbouring values share a label too.
    unordered = column.kind == "category" or np.mean(winners[1:] != winners[:-1]) > guessing / 2
    return bool(alike and unordered and np.median(sizes) >= 2)
