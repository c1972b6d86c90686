"""A summary of each column, with what `fit` would decide about it and warn of."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nearbayes.data.audit.dependence import Dependence, find_dependence
from nearbayes.data.audit.screening import (
    ColumnOverrides,
    cells_by_column,
    level_counts,
    screen,
    with_texts,
)
from nearbayes.data.audit.target import target_problem
from nearbayes.data.audit.warnings import numeric_category_warnings, training_warnings
from nearbayes.data.decoding import date_text
from nearbayes.data.design import Design
from nearbayes.data.encoder import fit_encode, keep_rows, leave_out
from nearbayes.data.labels import encode_labels
from nearbayes.data.schema import Column, LeftOut

_COMMONEST = 5


@dataclass(frozen=True)
class ColumnAudit:
    name: str
    kind: str  # "number", "category", "date", "text" or "sparse"
    missing: int
    distinct: int
    range: tuple[float, float] | tuple[str, str] | None  # of numbers, or of dates as ISO text
    commonest: tuple[tuple[str, int], ...]  # of categories and text: values with their counts
    left_out: LeftOut | None

    @property
    def used(self) -> bool:
        return self.left_out is None

    @property
    def reason(self) -> str:
        """Why the column is left out; empty if it is used."""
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
    design: Design | None = None,
    blank_is_level: bool = True,
    advises_on_splits: bool = True,
) -> Audit:
    """Describe every row of the features in `frame`, and judge by those that have a label."""
    schema, rows = fit_encode(frame)
    classes, codes = encode_labels(labels)
    labelled = np.flatnonzero(codes >= 0)
    training = (
        keep_rows(schema, rows, labelled) if 0 < len(labelled) < len(rows) else (schema, rows)
    )
    training = with_texts(*training, ColumnOverrides(text=text, categorical=categorical))
    kinds = {column.name: column.kind for column in training[0].columns}
    design = design or Design()
    dependence = Dependence()
    if len(labelled):
        dependence = find_dependence(*training, codes[labelled], design)
    left_out = screen(
        *training,
        use=use,
        ignore=ignore,
        design=dependence.applied_to(design),
        blank_is_level=blank_is_level,
    )
    by_name = {column.name: column for column in left_out}
    summaries = {
        column.name: replace(
            _summary(column, cells, by_name.get(column.name)), kind=kinds[column.name]
        )
        for column, cells in cells_by_column(schema, rows)
    }
    for column, bag in zip(schema.bag_columns, rows.bags, strict=True):
        figures = 0, len(np.unique(bag.keys)), None, ()
        summaries[column.name] = ColumnAudit(
            column.name, column.kind, *figures, by_name.get(column.name)
        )
    target = Column(str(getattr(labels, "name", "")), "category", tuple(map(str, classes)))
    warnings = numeric_category_warnings(training[0])
    named, counts = replace(training[0], target=target.name), np.bincount(codes[labelled])
    if problem := target_problem(named, training[1], classes, counts, categorical):
        warnings.append(problem)
    elif len(labelled):
        warnings += training_warnings(*leave_out(*training, left_out), classes, codes[labelled])
        warnings += dependence.notices(design) if advises_on_splits else ()
    columns = tuple(summaries[name] for name in schema.inputs)
    return Audit(len(rows), columns, _summary(target, codes, None), tuple(warnings))


def _summary(column: Column, cells: np.ndarray, left_out: LeftOut | None) -> ColumnAudit:
    if column.kind == "category":
        counts = level_counts(column, cells)
        filled = int(counts.sum())
        first = np.argsort(-counts, kind="stable")[:_COMMONEST]
        commonest = tuple((column.levels[code], int(counts[code])) for code in first)
        missing = len(cells) - filled
        return ColumnAudit(
            column.name, column.kind, missing, len(counts), None, commonest, left_out
        )
    values = np.unique(cells[~np.isnan(cells)])
    ends: Any = tuple(values[[0, -1]].tolist()) if len(values) else None
    if ends and column.kind == "date":
        ends = tuple(map(date_text, ends))
    missing = int(np.isnan(cells).sum())
    return ColumnAudit(column.name, column.kind, missing, len(values), ends, (), left_out)


_WITHHELD = ("ignored", "identifier", "group", "text")


def withheld_names(columns: Iterable[ColumnAudit]) -> set[str]:
    return {c.name for c in columns if c.left_out and c.left_out.cause in _WITHHELD}


def redacted(column: ColumnAudit) -> ColumnAudit:
    """Its counts stay. A text is shown as a model reads it, with placeholders."""
    if withheld_names([column]):
        return replace(column, range=None, commonest=())
    if column.kind != "text":
        return column
    from nearbayes.text.placeholders import masked, spelled_out

    texts = tuple((spelled_out(masked(text)), rows) for text, rows in column.commonest)
    return replace(column, commonest=texts)
