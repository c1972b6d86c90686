"""The audit as `inspect` shows it: each column, with what `fit` would decide and warn of."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nearbayes.data.arrays import encode_target, target_of
from nearbayes.data.audit.screening import (
    ColumnOverrides,
    cells_by_column,
    level_counts,
    with_texts,
)
from nearbayes.data.audit.steps import AuditResult
from nearbayes.data.audit.target import TargetCounts, target_problem, task_notice
from nearbayes.data.decoding import date_text
from nearbayes.data.design import Design
from nearbayes.data.encoder import fit_encode, keep_rows
from nearbayes.data.examples import Examples
from nearbayes.data.rows import Rows
from nearbayes.data.schema import Column, LeftOut, Schema
from nearbayes.data.target import Task

_MAX_COMMONEST = 5
_WITHHELD_CAUSES = ("ignored", "identifier", "group", "text")  # Such values may identify people.


@dataclass(frozen=True)
class ColumnAudit:
    name: str
    kind: str  # "number", "category", "date", "text", "sparse" or "vector"
    missing: int
    distinct: int
    range: tuple[float, float] | tuple[str, str] | None = None  # of numbers, or of ISO dates
    commonest: tuple[tuple[str, int], ...] = ()  # of categories and text: values and their counts
    left_out: LeftOut | None = None
    length: int | None = None  # of a vector

    @property
    def used(self) -> bool:
        return self.left_out is None

    @property
    def reason(self) -> str:
        """Why the column is left out. It is empty if the column is used."""
        return self.left_out.reason if self.left_out else ""


@dataclass(frozen=True)
class Audit:
    rows: int
    columns: tuple[ColumnAudit, ...]  # the features, in the table's order
    target: ColumnAudit
    warnings: tuple[str, ...]


def audit(
    frame: Any,
    labels: Any,
    *,
    use: Any = (),
    ignore: Any = (),
    text: Any = (),
    categorical: Any = (),
    task: Task | None = None,
    is_regression: bool = False,
    design: Design | None = None,
    blank_is_level: bool = True,
    advises_on_splits: bool = True,
) -> Audit:
    """The audit to show to a person. `pipeline.audit` applies the same decisions to a dataset.

    The figures are of every row of `frame`, and the decisions of the rows that have a label.
    `is_regression` is how the labels were read, and `task` is the user's choice, if they made one.
    """
    design = design or Design()
    overrides = ColumnOverrides(use, ignore, text, categorical, task=task)
    name = str(getattr(labels, "name", ""))
    table_schema, table_rows = fit_encode(frame)
    table_schema = replace(
        table_schema, target=name, task="regress" if is_regression else "classify"
    )
    classes, values, is_labelled = encode_target(labels, table_schema, len(table_rows))
    assert classes is not None
    labelled = np.flatnonzero(is_labelled)
    target = target_of(values[labelled], classes, table_schema)

    schema = table_schema
    rows = table_rows
    if 0 < len(labelled) < len(rows):
        schema, rows = keep_rows(schema, rows, labelled)
    schema, rows = with_texts(schema, rows, overrides)
    examples = Examples(rows, target if len(labelled) else None)
    result = AuditResult.of(schema, examples, overrides, design, blank_is_level=blank_is_level)
    warnings = _warnings(result, classes, overrides, advises_on_splits)

    audited = {column.name: column for column in schema.columns}
    left_out_by_name = {column.name: column for column in result.left_out}
    columns = tuple(
        replace(
            _as_kind_of(column, audited[column.name]), left_out=left_out_by_name.get(column.name)
        )
        for column in _describe_columns(table_schema, table_rows)
    )
    target_column = Column(
        name, "number" if is_regression else "category", tuple(map(str, classes))
    )
    return Audit(len(table_rows), columns, _describe(target_column, values), tuple(warnings))


def withheld_names(columns: Iterable[ColumnAudit]) -> set[str]:
    """The columns whose values must not be shown, since they may identify people."""
    return {column.name for column in columns if _is_withheld(column)}


def redacted(column: ColumnAudit) -> ColumnAudit:
    """Fit to be shown. Its counts stay, and a text has the placeholders that a model reads."""
    if _is_withheld(column):
        return replace(column, range=None, commonest=())
    if column.kind != "text":
        return column
    from nearbayes.text.placeholders import masked, spelled_out

    texts = tuple((spelled_out(masked(text)), n_rows) for text, n_rows in column.commonest)
    return replace(column, commonest=texts)


def _warnings(
    result: AuditResult, classes: np.ndarray, overrides: ColumnOverrides, advises_on_splits: bool
) -> list[str]:
    """A target that `fit` would refuse is a warning here, in place of those that depend on it."""
    schema = result.schema
    target = result.examples.target
    if target is None:
        return result.warnings(None, advises_on_splits=False)
    counts = TargetCounts.of(target, classes)
    if problem := target_problem(schema, result.examples.rows, counts, overrides):
        return [*result.warnings(None, advises_on_splits=False), problem]
    doubt = task_notice(schema, counts, overrides)
    return [*filter(None, [doubt]), *result.warnings(counts, advises_on_splits)]


def _as_kind_of(described: ColumnAudit, column: Column) -> ColumnAudit:
    if column.kind == "vector":
        return replace(described, kind=column.kind, commonest=(), length=column.width)
    return replace(described, kind=column.kind)


def _is_withheld(column: ColumnAudit) -> bool:
    return column.left_out is not None and column.left_out.cause in _WITHHELD_CAUSES


def _describe_columns(schema: Schema, rows: Rows) -> list[ColumnAudit]:
    """In the table's order."""
    by_name = {}
    for column, cells in cells_by_column(schema, rows):
        by_name[column.name] = _describe(column, cells)
    for column, bag in zip(schema.bag_columns, rows.bags, strict=True):
        n_distinct = len(np.unique(bag.keys[~bag.blank]))
        by_name[column.name] = ColumnAudit(
            column.name, column.kind, int(bag.blank.sum()), n_distinct
        )
    return [by_name[name] for name in schema.inputs]


def _describe(column: Column, cells: np.ndarray) -> ColumnAudit:
    if column.kind == "category":
        counts = level_counts(column, cells)
        top_codes = np.argsort(-counts, kind="stable")[:_MAX_COMMONEST]
        commonest = tuple((column.levels[code], int(counts[code])) for code in top_codes)
        n_missing = len(cells) - int(counts.sum())
        return ColumnAudit(column.name, column.kind, n_missing, len(counts), commonest=commonest)
    blank = np.isnan(cells)
    values = np.unique(cells[~blank])
    described = ColumnAudit(column.name, column.kind, int(blank.sum()), len(values))
    if not len(values):
        return described
    low, high = values[[0, -1]].tolist()
    if column.kind == "date":
        return replace(described, range=(date_text(low), date_text(high)))
    return replace(described, range=(low, high))
