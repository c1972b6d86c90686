"""Finding the columns that make rows depend on each other: a time stamp, or a repeating identifier.

With either, a random split leaks information into the validation rows, and flatters every model.
"""

import re
from collections.abc import Collection, Iterator
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from nearbayes.cells.names import name_words, suggests_time
from nearbayes.core.codes import dense_codes
from nearbayes.core.errors import InputError, notices_collected
from nearbayes.core.messages import say
from nearbayes.data.audit.screening import (
    Summaries,
    cells_by_column,
    holds_identifiers,
    named_as_identifier,
)
from nearbayes.data.audit.warnings import group_modes
from nearbayes.data.design import Design, parse_times
from nearbayes.data.rows import Rows
from nearbayes.data.schema import Column, Schema

# Matched against the result of `name_words`.
_SUBJECT_NAME = re.compile(
    r"id|pid|uid|uuid|guid|mrn|编号|姓名|"
    r"(patient|subject|subj|person|individual|participant|respondent|user|customer|cust|client|"
    r"member|student|employee|applicant|borrower|household|family|account|device|speaker|animal)"
    r"( ?(id|name|no|nr|num|number|code|key))?|"
    r"(患者|病人|受试者|用户|客户|会员|学生|员工|账户|设备) ?(姓名|编号|编码|号|id)?|"
    r"学号|工号|账号|病历号|住院号"
)
# New rows will have the same products, places and kinds, so these are ordinary categories.
_CATEGORY_NAME = re.compile(
    r".*(code|代码|编码|型号|邮编)|"
    r".*(category|type|class|status|level|grade|channel|brand|product|item|department|region|zone|"
    r"area|district|city|county|state|country|类别|类型|品牌|商品|产品|部门|地区|城市|渠道).*"
)
# A date of birth describes the subject, and does not say when the row was recorded.
_ATTRIBUTE_DATE_NAME = re.compile(r".*(birth|born|dob|built|founded|model year|出生|生日).*")

_FRACTION = re.compile(r"-?\d*\.\d+")
_STARTS_WITH_A_DATE = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|\d{4}(-\d\d$|年)")
# The ranges in which a number can be a time.
_TIME_RANGES = (
    (1900, 2100),  # years
    (25_569, 60_000),  # Excel's days, from 1970 to 2064
    (190_001, 210_053),  # 202401: a year and its month or week
    (19e6, 21e6),  # 20240131
    (19e12, 21e12),  # 20240131235959
    *((5e8 * unit, 5e9 * unit) for unit in (1, 1e3, 1e6, 1e9)),  # Unix time, from s to ns
)
_MIN_DISTINCT_TIMES = 3

_MAX_SCANNED_CELLS = 2_000_000  # In a larger table, a number column must be named as an identifier.
_MIN_GROUPS = 10
_MIN_GROUPS_WITHOUT_NAME = 20
_MIN_MEAN_GROUP_SIZE = 1.2
_MAX_MEAN_GROUP_SIZE = 30  # of an identifier that is known only by its cells
_MIN_ATTRIBUTES = 2
_MAX_WITHIN_GROUP_VARIANCE = 0.1  # as a share of the variance of the target's ranks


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
        """What the user of a model that is fitted with this design should know."""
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
                "use --time {name} (times= in Python), so that it is tuned on later rows too.",
                name=self.time.name,
            )


class _Evidence(IntEnum):
    """That a column is an identifier, from the weakest to the strongest."""

    NONE = 0
    CELLS = 1  # Each value keeps to one target value, or to one value of other columns.
    IDENTIFIER_NAME = 2
    SUBJECT = 3  # by its name, or by values such as phone numbers


def find_dependence(
    schema: Schema,
    rows: Rows,
    target_codes: np.ndarray,
    design: Design,
    summaries: Summaries | None = None,
) -> Dependence:
    """If the rows are a sample, `summaries` are those of the whole table."""
    by_name = {column.name: column for column in schema.columns}
    group = by_name.get(design.group or "")
    time = by_name.get(design.time or "")
    is_subject = group is not None
    if design.time is None and design.find_time:
        time = _find_time_stamp(schema, rows, design)
    if design.group is None and design.find_group:
        excluded = set(design.causes)
        if time:
            excluded.add(time.name)
        group, is_subject = _find_repeating_identifier(
            schema, rows, target_codes, excluded, summaries
        )
    return Dependence(group, time, is_subject)


def is_time_stamp(column: Column, low: float, high: float) -> bool:
    """Whether a number or date column with this range says when a row was recorded."""
    if _ATTRIBUTE_DATE_NAME.fullmatch(name_words(column.name)):
        return False
    may_be_times = any(first <= low and high <= last for first, last in _TIME_RANGES)
    return column.kind == "date" or (may_be_times and suggests_time(column.name))


def _find_time_stamp(schema: Schema, rows: Rows, design: Design) -> Column | None:
    """Of several, the one with the fewest blanks, and then the most distinct values."""
    candidates = []
    for column, cells in cells_by_column(schema, rows):
        if column.name in design.causes:
            continue
        times = _times_in(column, cells)
        if len(times) < len(cells) / 2:
            continue
        n_distinct = len(np.unique(times))
        if n_distinct >= _MIN_DISTINCT_TIMES:
            candidates.append((len(times), n_distinct, column.name, column))
    return max(candidates)[-1] if candidates else None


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


def _find_repeating_identifier(
    schema: Schema,
    rows: Rows,
    target_codes: np.ndarray,
    excluded: Collection[str],
    summaries: Summaries | None,
) -> tuple[Column | None, bool]:
    """The likeliest one, and whether it surely names subjects.

    Of equally likely ones it is that with the fewest values, whose groups are the largest.
    """
    candidates = []
    scans_all = len(rows) * len(schema.columns) <= _MAX_SCANNED_CELLS
    for column, cells in cells_by_column(schema, rows):
        if column.name in excluded or column.kind == "date" or _has_fractions(column, cells):
            continue
        evidence = _evidence_in_name(column.name)
        if (scans_all or column.kind == "category") and holds_identifiers(column, cells):
            evidence = _Evidence.SUBJECT
        if not (evidence or scans_all):
            continue
        filled = cells >= 0 if column.kind == "category" else cells % 1 == 0
        values, groups = np.unique(cells[filled], return_inverse=True)
        n_groups = len(values)
        n_filled = len(groups)
        if summaries and summaries[column.name].n_distinct:
            n_groups = summaries[column.name].n_distinct
            n_filled = summaries[column.name].n_filled
        min_groups = _MIN_GROUPS if evidence else _MIN_GROUPS_WITHOUT_NAME
        if not min_groups <= n_groups <= n_filled / _MIN_MEAN_GROUP_SIZE:
            continue
        if not evidence and _cells_suggest_identifier(
            column, groups, rows, target_codes, filled, schema.is_regression
        ):
            evidence = _Evidence.CELLS
        if evidence:
            candidates.append((evidence, -n_groups, column.name, column))
    if not candidates:
        return None, False
    evidence, _, _, column = max(candidates)
    return column, evidence == _Evidence.SUBJECT and len(schema.columns) > 1


def _has_fractions(column: Column, cells: np.ndarray) -> bool:
    """A measurement is no identifier, even if the user has it read as categories."""
    if column.kind == "category":
        return any(map(_FRACTION.fullmatch, column.levels[:100]))
    return bool((cells[:100] % 1 > 0).any())


def _evidence_in_name(name: str) -> _Evidence:
    words = name_words(name)
    if _SUBJECT_NAME.fullmatch(words):
        return _Evidence.SUBJECT
    if named_as_identifier(name) and not _CATEGORY_NAME.fullmatch(words):
        return _Evidence.IDENTIFIER_NAME
    return _Evidence.NONE


def _cells_suggest_identifier(
    column: Column,
    groups: np.ndarray,
    rows: Rows,
    target_codes: np.ndarray,
    filled: np.ndarray,
    is_regression: bool,
) -> bool:
    """Many small groups, within which the target or several other columns do not change."""
    sizes = np.bincount(groups)
    if np.median(sizes) < 2 or sizes.mean() > _MAX_MEAN_GROUP_SIZE:
        return False
    ordered = column.kind != "category"
    if _is_group_attribute(target_codes[filled], groups, ordered):
        return True
    if _CATEGORY_NAME.fullmatch(name_words(column.name)):
        return False
    if is_regression and _varies_between_groups(target_codes[filled], groups, ordered):
        return True
    attributes = (_is_group_attribute(cells[filled], groups, ordered) for cells in rows.columns())
    return sum(attributes) >= _MIN_ATTRIBUTES


def _varies_between_groups(ranks: np.ndarray, groups: np.ndarray, ordered: bool) -> bool:
    """Whether an amount hardly differs within a group, although it varies in the table."""
    means = np.bincount(groups, ranks) / np.bincount(groups)
    within = np.square(ranks - means[groups]).sum() / (len(ranks) - len(means))
    if within >= _MAX_WITHIN_GROUP_VARIANCE * ranks.var():
        return False
    # Adjacent values of a measurement have like means. An identifier's differ as any two do, with
    # a mean square of twice the variance.
    return not ordered or bool(np.square(np.diff(means)).mean() > means.var())


def _is_group_attribute(cells: np.ndarray, groups: np.ndarray, ordered: bool) -> bool:
    """Whether these cells nearly never differ within a group, although they vary in the table."""
    codes = dense_codes(cells)
    if codes.max() >= groups.max():
        return False  # It is the identifier itself, or another name for it.
    sizes, mode_counts, modes = group_modes(groups, codes)
    majority_error_rate = 1 - np.bincount(codes).max() / len(codes)
    expected_exceptions = majority_error_rate * (len(codes) - len(sizes))
    if expected_exceptions < 5 or (sizes - mode_counts).sum() >= 0.1 * expected_exceptions:
        return False
    # Adjacent values of a measurement share their attributes too. An identifier's do not.
    return not ordered or bool(np.mean(modes[1:] != modes[:-1]) > majority_error_rate / 2)
