"""Finding an identifier that repeats: a column that says whose each row is."""

import re
from collections.abc import Collection, Mapping
from enum import IntEnum

import numpy as np

from nearbayes.cells.names import name_words
from nearbayes.data.audit.screening import cells_by_column, holds_identifiers, named_as_identifier
from nearbayes.data.audit.warnings import majorities
from nearbayes.data.rows import Rows
from nearbayes.data.schema import Column, Schema
from nearbayes.data.summary.column import ColumnSummary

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
_MOST_CELLS = 2_000_000  # In a larger table, only columns whose names suggest it are judged.
_FEWEST_NAMED = 10
_FEWEST_UNNAMED = 20
_LEAST_MEAN_ROWS = 1.2
_MOST_MEAN_ROWS = 30  # of a subject that only its cells give away
_FEWEST_ATTRIBUTES = 2


class _Evidence(IntEnum):
    NONE = 0
    CELLS = 1  # Each value keeps to one label, or to one value of other columns.
    IDENTIFIER_NAME = 2
    SUBJECT = 3  # by its name, or by values such as phone numbers


def repeating_identifier(
    schema: Schema,
    rows: Rows,
    labels: np.ndarray,
    taken: Collection[str],
    facts: Mapping[str, ColumnSummary] | None,
) -> tuple[Column | None, bool]:
    """The likeliest one that is not `taken`, and whether it surely names subjects.

    Of equally likely ones it is that with the fewest values, whose groups are the largest.
    """
    ranked = []
    may_scan = len(rows) * len(schema.columns) <= _MOST_CELLS
    for column, cells in cells_by_column(schema, rows):
        if column.name in taken or column.kind == "date":
            continue
        evidence = _by_name(column.name)
        if (cells[:100] % 1 > 0).any():
            continue
        if (may_scan or column.kind == "category") and holds_identifiers(column, cells):
            evidence = _Evidence.SUBJECT
        if not (evidence or may_scan):
            continue
        filled = cells >= 0 if column.kind == "category" else cells % 1 == 0
        values, groups = np.unique(cells[filled], return_inverse=True)
        distinct = len(values)
        count = len(groups)
        if facts and facts[column.name].n_distinct:
            distinct = facts[column.name].n_distinct
            count = facts[column.name].n_filled
        fewest = _FEWEST_NAMED if evidence else _FEWEST_UNNAMED
        if not fewest <= distinct <= count / _LEAST_MEAN_ROWS:
            continue
        if not evidence and _cells_suggest_it(column, groups, rows, labels, filled):
            evidence = _Evidence.CELLS
        if evidence:
            ranked.append((evidence, -distinct, column.name, column))
    if not ranked:
        return None, False
    evidence, _, _, column = max(ranked)
    return column, evidence == _Evidence.SUBJECT and len(schema.columns) > 1


def _by_name(name: str) -> _Evidence:
    words = name_words(name)
    if _SUBJECT_NAME.fullmatch(words):
        return _Evidence.SUBJECT
    if named_as_identifier(name) and not _CATEGORY_NAME.fullmatch(words):
        return _Evidence.IDENTIFIER_NAME
    return _Evidence.NONE


def _cells_suggest_it(
    column: Column, groups: np.ndarray, rows: Rows, labels: np.ndarray, filled: np.ndarray
) -> bool:
    """Many small groups, within which the label or several other columns do not change."""
    sizes = np.bincount(groups)
    if np.median(sizes) < 2 or sizes.mean() > _MOST_MEAN_ROWS:
        return False
    ordered = column.kind != "category"
    if _is_attribute(labels[filled], groups, ordered):
        return True
    if _CATEGORY_NAME.fullmatch(name_words(column.name)):
        return False
    others = (cells[filled] for cells in rows.columns())
    return sum(_is_attribute(cells, groups, ordered) for cells in others) >= _FEWEST_ATTRIBUTES


def _is_attribute(cells: np.ndarray, groups: np.ndarray, ordered: bool) -> bool:
    """Whether these cells nearly never differ within a group, although they vary in the table."""
    codes = np.unique(cells, return_inverse=True)[1]
    if codes.max() >= groups.max():
        return False  # It is the column itself, or another name for it.
    sizes, commonest, modes = majorities(groups, codes)
    error_of_guessing = 1 - np.bincount(codes).max() / len(codes)
    expected_exceptions = error_of_guessing * (len(codes) - len(sizes))
    if expected_exceptions < 5 or (sizes - commonest).sum() >= 0.1 * expected_exceptions:
        return False
    # In a measurement, neighbouring values share their attributes too.
    return not ordered or bool(np.mean(modes[1:] != modes[:-1]) > error_of_guessing / 2)
