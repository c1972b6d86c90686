"""`nearbayes check`: whether new rows have drifted from the training rows, a batch at a time."""

import os
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nearbayes.cells.names import find_columns
from nearbayes.core import progress
from nearbayes.core.errors import InputError
from nearbayes.core.messages import layout, page, say
from nearbayes.core.messages.layout import Bold, percent
from nearbayes.core.messages.page import Page, TextTable
from nearbayes.data.arrays import notify_of_unlabelled
from nearbayes.data.design import metadata_of_new_rows, zero_weights_error
from nearbayes.data.encoder import encode
from nearbayes.data.hashing import value_hashes
from nearbayes.data.rows import Rows
from nearbayes.evaluation.batch_metrics import BatchMetrics
from nearbayes.evaluation.evaluate import check_page_name
from nearbayes.evaluation.metrics import ClassPredictions
from nearbayes.io.options import ReadOptions
from nearbayes.io.overwriting import atomic_path, check_replaceable
from nearbayes.io.table import as_labels
from nearbayes.monitor.drift.batch import BatchSummary
from nearbayes.monitor.drift.column_tests import ColumnDrift
from nearbayes.monitor.drift.detection import detect_drift
from nearbayes.monitor.drift.report import DriftReport, describe_drift, format_share
from nearbayes.pipeline.fitted import FittedModel
from nearbayes.pipeline.prediction_file import in_large_batches, new_rows

_MAX_LISTED_COLUMNS = 10
_NAME_WIDTH = 40


@dataclass(frozen=True, repr=False, eq=False)
class Check:
    """Print it, show it in a notebook, take its figures from `to_dict`, or `save` its page."""

    _drift: DriftReport
    _metrics: BatchMetrics
    _title: str = ""

    @property
    def changed(self) -> list[str]:
        """The columns that drifted enough to matter, by their effect on the predictions."""
        return [drift.column.name for drift in self._drift.changed_columns]

    @property
    def matters(self) -> bool:
        """Whether a column, the predictions or the error rate drifted enough to matter."""
        return self._drift.matters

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

        html = render_drift_page(self._drift, self._metrics.page(), self._title)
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
            [_prediction_shares(report)],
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
    title: str = "",
    sample_weight: Any = None,
    first_row: int = 0,
) -> Check:
    """Predict the batches, and test them for drift. Messages number the rows from `first_row`."""
    schema = fitted.schema
    summary = BatchSummary(fitted.drift_reference(threads), schema, len(fitted.classes))
    metrics = BatchMetrics(fitted)

    def predict(rows: Rows) -> np.ndarray:
        return fitted.decide(fitted.model.responses(rows, threads))

    for X, y, cells in batches:
        rows = encode(X, schema, threads)
        if not len(rows):
            continue
        start = first_row + summary.n_rows
        metadata = metadata_of_new_rows(cells, schema, len(rows), sample_weight, start)
        predicted = ClassPredictions.by_rule(fitted.model.responses(rows, threads), fitted.rule)
        summary.add(X, rows, predicted.predictions, metadata, threads)
        if y is not None:
            metrics.add(y, predicted, metadata, value_hashes(rows, schema=schema))
    if not summary.n_rows:
        raise InputError(say("There are no rows to check. Give some new rows."))
    if not summary.weight:
        raise zero_weights_error()
    if metrics.n_labelled:
        notify_of_unlabelled(summary.n_rows - metrics.n_unlabelled, summary.n_rows)
    report = detect_drift(summary, predict, fitted.class_names, metrics.label_counts)
    return Check(report, metrics, title)


def check_file(fitted: FittedModel, path: str, options: ReadOptions, threads: int) -> Check:
    """The file's labels are used if it has the label column."""
    tables, n_rows = new_rows(path, options, fitted)
    if fitted.model.files:
        tables = in_large_batches(tables)
    target = fitted.schema.target or "label"

    def batches() -> Iterator[NewBatch]:
        for table in tables:
            others = [name for name in table.cells.columns if name not in fitted.schema.inputs]
            column = find_columns([target], others).get(target)
            labels = None if column is None else as_labels(table.cells[column])
            yield NewBatch(table.frame, labels, table.cells)
            advance(len(table))

    title = "" if path == "-" else Path(path).absolute().name
    with progress.task(say("Checking"), n_rows) as advance:
        return check(fitted, batches(), threads, title, first_row=1)


def _changed_columns(report: DriftReport) -> Page:
    drifts = report.changed_columns
    if all(drift.measure for drift in drifts):  # The effect of a text's drift is not known.
        return _column_list(say("Changed:"), drifts)
    heading = say("Changed, with the share of the predictions that each change alters:")
    return _column_list(heading, drifts)


def _slightly_changed_columns(report: DriftReport) -> Page:
    drifts = [drift for drift in report.columns if drift.findings or drift.unseen_values]
    heading = say("Also seen, but with too little effect or evidence to matter:")
    return _column_list(heading, [drift for drift in drifts if not drift.matters])


def _column_list(heading: str, drifts: list[ColumnDrift]) -> Page:
    if not drifts:
        return []
    lines: Page = [heading]
    for drift in drifts[:_MAX_LISTED_COLUMNS]:
        name = layout.clip(drift.column.name, _NAME_WIDTH)
        line = say("{column}: {change}.", column=name, change=describe_drift(drift))
        effect = f"{format_share(drift.effect):>6}" if drift.matters and not drift.measure else ""
        lines.append(f"{effect}  {line}")
    n_unlisted = len(drifts) - _MAX_LISTED_COLUMNS
    if n_unlisted > 0:
        lines.append(say("{count:,} more: --json has all.", count=n_unlisted))
    return lines


def _prediction_shares(report: DriftReport) -> TextTable:
    rows = []
    for bar in report.prediction_bars():
        training = percent(bar.training) if report.has_baseline else layout.NOTHING
        rows.append([bar.label, training, percent(bar.batch)])
    return TextTable([say("predicted"), say("training"), say("this batch")], rows, "<>")
