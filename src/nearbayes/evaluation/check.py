"""`nearbayes check`: whether new rows have drifted from the training rows, a batch at a time."""

import os
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple

from nearbayes.cells.names import find_columns
from nearbayes.core import progress
from nearbayes.core.errors import InputError
from nearbayes.core.messages import layout, page, say
from nearbayes.core.messages.layout import Bold
from nearbayes.core.messages.page import Page
from nearbayes.data.arrays import notify_of_unlabelled
from nearbayes.data.design import metadata_of_new_rows, zero_weights_error
from nearbayes.data.encoder import encode
from nearbayes.evaluation.batch_metrics import BatchMetrics, batch_metrics
from nearbayes.evaluation.evaluate import check_page_name
from nearbayes.io.options import ReadOptions
from nearbayes.io.overwriting import atomic_path, check_replaceable
from nearbayes.io.reading import parse_target
from nearbayes.io.roles import target_name
from nearbayes.monitor.drift.batch import BatchSummary
from nearbayes.monitor.drift.column_tests import ColumnDrift
from nearbayes.monitor.drift.detection import detect_drift
from nearbayes.monitor.drift.report import DriftReport, describe_column
from nearbayes.pipeline.fitted import FittedModel
from nearbayes.pipeline.prediction_file import in_large_batches, new_rows

_MAX_LISTED_COLUMNS = 10
_MIN_EFFECT_WIDTH = 6


class CheckSource(NamedTuple):
    """What was checked against what, and when. The names of files are empty in Python."""

    kind: str  # of model
    target: str | None
    day: date
    rows_name: str = ""
    model_name: str = ""


@dataclass(frozen=True, repr=False, eq=False)
class Check:
    """Print it, show it in a notebook, take its figures from `to_dict`, or `save` its page."""

    _drift: DriftReport
    _metrics: BatchMetrics[Any]
    _source: CheckSource

    @property
    def changed(self) -> list[str]:
        """The columns that drifted enough to matter, by their effect on the predictions."""
        return [drift.column.name for drift in self._drift.changed_columns]

    @property
    def matters(self) -> bool:
        """Whether a column, the predictions or their errors drifted enough to matter."""
        return self._drift.matters

    @property
    def severity(self) -> str:
        """By the effect of the changes: "none", "minor", "moderate" or "major"."""
        return self._drift.severity.as_json

    def to_dict(self) -> dict[str, Any]:
        """What `nearbayes check --json` prints."""
        return page.as_json_types(self._drift.as_json() | self._metrics.as_json())

    def to_text(self, *, width: int | None = None) -> str:
        return "\n".join(self._lines(width or shutil.get_terminal_size().columns))

    def save(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Write the page that `nearbayes check -o` does. `force` replaces any file."""
        check_page_name(path)
        check_replaceable(path, force=force)
        from nearbayes.evaluation.report.drift_page import render_drift_page

        html = render_drift_page(self._drift, self._metrics.page(), self._source)
        with atomic_path(path) as scratch:
            scratch.write_text(html, "utf-8")

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        return page.as_html(self._page())

    def _lines(self, width: int) -> list[str]:
        return list(page.as_text(self._page(), width))

    def _page(self) -> Page:
        report = self._drift
        counts = say(
            "Rows: {rows:,}. Columns that changed: {changed:,} of {columns:,}.",
            rows=report.rows,
            changed=len(self.changed),
            columns=len(report.columns),
        )
        sections: list[Page] = [
            [Bold(report.verdict), counts],
            _changed_columns(report),
            _slightly_changed_columns(report),
            [report.predictions.table()],
            self._metrics.page(),
            list(report.notes()),
        ]
        blocks: Page = []
        for section in filter(None, sections):
            blocks += ["", *section] if blocks else section
        return blocks


class NewBatch(NamedTuple):
    X: Any
    y: Any  # None if the rows have no labels
    cells: Any  # the same rows with all their columns, among them any groups and weights


def check(
    fitted: FittedModel,
    batches: Iterable[NewBatch],
    threads: int,
    sample_weight: Any = None,
    first_row: int = 0,
) -> Check:
    """Predict the batches, and test them for drift. Messages number the rows from `first_row`."""
    schema = fitted.schema
    summary = BatchSummary(fitted.drift_reference(threads), schema)
    metrics = batch_metrics(fitted, threads)
    for X, y, cells in batches:
        rows = encode(X, schema, threads)
        if not len(rows):
            continue
        start = first_row + summary.n_rows
        metadata = metadata_of_new_rows(cells, schema, len(rows), sample_weight, start)
        summary.add(X, rows, metadata, threads)
        metrics.add(rows, y, metadata)
    if not summary.n_rows:
        raise InputError(say("There are no rows to check. Give some new rows."))
    if not summary.weight:
        raise zero_weights_error()
    if metrics.n_labelled:
        notify_of_unlabelled(metrics.n_labelled, summary.n_rows)
    report = detect_drift(summary, metrics.drift, metrics.answers)
    return Check(
        report, metrics, CheckSource(fitted.model.settings.name, schema.target, date.today())
    )


def check_file(
    fitted: FittedModel, path: str, options: ReadOptions, threads: int, model_path: str = ""
) -> Check:
    """The file's true values are used if it has the target column."""
    tables, n_rows = new_rows(path, options, fitted)
    if fitted.model.files:
        tables = in_large_batches(tables)
    target = target_name(fitted.schema)

    def batches() -> Iterator[NewBatch]:
        for table in tables:
            others = [name for name in table.cells.columns if name not in fitted.schema.inputs]
            column = find_columns([target], others).get(target)
            y = None if column is None else parse_target(table, column, fitted.schema, options)
            yield NewBatch(table.frame, y, table.cells)
            advance(len(table))

    with progress.task(say("Checking"), n_rows) as advance:
        result = check(fitted, batches(), threads, first_row=1)
    rows_name = "" if path == "-" else Path(path).absolute().name
    source = result._source._replace(rows_name=rows_name, model_name=Path(model_path).name)
    return replace(result, _source=source)


def _changed_columns(report: DriftReport) -> Page:
    drifts = report.changed_columns
    if not drifts:
        return []
    rows = []
    for drift in drifts:
        # The effect of a text's drift is not known.
        effect = "" if drift.measure else report.predictions.format_effect(drift.effect)
        rows.append([effect.rjust(_MIN_EFFECT_WIDTH), drift.severity.word])
    widths = layout.widths(rows)
    prefixes = [layout.line(row, widths, ">") + layout.GAP for row in rows]
    has_effects = not all(drift.measure for drift in drifts)
    heading = report.predictions.effect_heading if has_effects else say("Changed:")
    return [heading, *_column_lines(drifts, prefixes)]


def _slightly_changed_columns(report: DriftReport) -> Page:
    seen = [drift for drift in report.columns if drift.findings or drift.unseen_values]
    drifts = [drift for drift in seen if not drift.matters]
    if not drifts:
        return []
    heading = say("Also seen, but with too little effect or evidence to matter:")
    return [heading, *_column_lines(drifts, [layout.GAP] * len(drifts))]


def _column_lines(drifts: list[ColumnDrift], prefixes: list[str]) -> Page:
    listed = zip(prefixes, drifts[:_MAX_LISTED_COLUMNS], strict=False)
    lines: Page = [prefix + describe_column(drift) for prefix, drift in listed]
    n_unlisted = len(drifts) - _MAX_LISTED_COLUMNS
    if n_unlisted > 0:
        lines.append(say("{count:,} more: --json has all.", count=n_unlisted))
    return lines
