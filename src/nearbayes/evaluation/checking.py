"""From new rows to a verdict on whether they are like the training rows, a batch at a time."""

import os
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nearbayes.cells.matching import find_columns
from nearbayes.core import progress
from nearbayes.core.errors import InputError
from nearbayes.core.messages import layout, page, say
from nearbayes.core.messages.layout import Bold, percent
from nearbayes.core.messages.page import Page, TextTable
from nearbayes.data.design import metadata_of_new_rows, zero_weights_error
from nearbayes.data.encoder import encode
from nearbayes.data.hashing import value_hashes
from nearbayes.data.rows import Rows
from nearbayes.evaluation.batch_metrics import BatchMetrics
from nearbayes.evaluation.evaluate import check_page_name
from nearbayes.evaluation.metrics import ClassPredictions
from nearbayes.io.options import ReadOptions
from nearbayes.io.replacing import check_replaceable
from nearbayes.io.table import as_labels
from nearbayes.io.writing import atomic_path
from nearbayes.models.decision import DecisionRule
from nearbayes.monitor.drift import detection
from nearbayes.monitor.drift.batch import BatchSummary
from nearbayes.monitor.drift.report import DriftReport, describe_drift, named_bars
from nearbayes.monitor.drift.report import format_share as share
from nearbayes.pipeline.dataset import notify_of_unlabelled
from nearbayes.pipeline.fitted import FittedModel
from nearbayes.pipeline.prediction_file import in_large_batches, new_rows

_MAX_LISTED_COLUMNS = 10


@dataclass(frozen=True, repr=False, eq=False)
class Check:
    """Print it, show it in a notebook, take its figures from `to_dict`, or `save` its page."""

    _found: DriftReport
    _marking: BatchMetrics
    _title: str = ""

    @property
    def changed(self) -> list[str]:
        """The columns that changed enough to matter, by their effect on the answers."""
        return [change.column.name for change in self._found.changed_columns]

    @property
    def matters(self) -> bool:
        """Whether a column, the mix of predictions or the errors changed enough to matter."""
        return self._found.matters

    def to_dict(self) -> dict[str, Any]:
        """What `nearbayes check --json` prints."""
        return page.as_json_types(self._found.as_json() | self._marking.as_json())

    def to_text(self, *, width: int | None = None) -> str:
        return "\n".join(self._lines(width or shutil.get_terminal_size().columns))

    def save(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Write the page that `nearbayes check -o` does. `force` replaces any file."""
        check_page_name(path)
        check_replaceable(path, force=force)
        from nearbayes.evaluation.report.drift_page import render_drift_page

        with atomic_path(path) as scratch:
            scratch.write_text(
                render_drift_page(self._found, self._marking.page(), self._title), "utf-8"
            )

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        return page.as_html(self._page())

    def _lines(self, width: int) -> list[str]:
        return list(page.as_text(self._page(), width))

    def _page(self) -> Page:
        found, notes = self._found, list(self._found.notes())
        counts = {"rows": found.rows, "columns": len(found.columns), "changed": len(self.changed)}
        tally = say("Rows: {rows:,}. Columns that changed: {changed:,} of {columns:,}.", **counts)
        sections: list[Page] = [
            [Bold(found.verdict), tally],
            *_column_lists(found),
            [_predictions(found)],
            self._marking.page(),
            [*notes],
        ]
        return [block for section in sections if section for block in ("", *section)][1:]


def check(
    classifier: FittedModel,
    parts: Iterable[tuple[Any, Any, Any]],
    threads: int,
    title: str = "",
    sample_weight: Any = None,
) -> Check:
    """Each part is some rows, their labels or None, and the rows with any other columns."""
    profile, schema, classes = (
        classifier.profile(threads),
        classifier.schema,
        classifier.class_names,
    )
    rule = classifier.rule or DecisionRule()
    batch, marking = BatchSummary(profile, schema, len(classes)), BatchMetrics(classifier)

    def answer(rows: Rows) -> ClassPredictions:
        probabilities = classifier.model.probabilities(rows, threads)
        return ClassPredictions(probabilities, rule.decide(probabilities), rule.sets(probabilities))

    for X, y, cells in parts:
        if len(rows := encode(X, schema, threads)):
            # A file's rows are numbered from 1, and a frame's from 0.
            first = batch.rows + (cells is not X)
            answers, beside = (
                answer(rows),
                metadata_of_new_rows(cells, schema, len(rows), sample_weight, first),
            )
            batch.add(X, rows, answers.predictions, beside, threads)
            if y is not None:
                marking.add(y, answers, beside, value_hashes(rows, schema=schema))
    if not batch.rows:
        raise InputError(say("There are no rows to check. Give some new rows."))
    if not batch.weight:
        raise zero_weights_error()
    if marking.n_labelled:
        notify_of_unlabelled(batch.rows - marking.n_unlabelled, batch.rows)
    scores, habits = marking.metrics, profile.habits
    worse = scores and detection.errs_more(habits, batch, scores.error_rate, scores.rows)
    found = DriftReport(
        profile,
        classes,
        batch.rows,
        detection.column_changes(profile, schema, batch, lambda rows: answer(rows).predictions),
        batch.predictions / batch.weight,
        detection.moved_class(habits, batch),
        scores.error_rate if scores and worse else None,
        marking.has_many_new_labels,
    )
    return Check(found, marking, title)


def check_file(classifier: FittedModel, path: str, options: ReadOptions, threads: int) -> Check:
    """The file's labels are used if it has the label column."""
    tables, total = new_rows(path, options, classifier)
    target = classifier.schema.target or "label"

    def parts() -> Iterator[tuple[Any, Any, Any]]:
        for table in in_large_batches(tables) if classifier.model.files else tables:
            spare = [name for name in table.cells.columns if name not in classifier.schema.inputs]
            column = find_columns([target], spare).get(target)
            labels = None if column is None else as_labels(table.cells[column])
            yield table.frame, labels, table.cells
            advance(len(table))

    with progress.task(say("Checking"), total) as advance:
        return check(
            classifier, parts(), threads, "" if path == "-" else Path(path).absolute().name
        )


def _column_lists(found: DriftReport) -> Iterator[Page]:
    slight = [c for c in found.columns if not c.matters and (c.findings or c.new_values)]
    changed = say("Changed, with the share of the answers that each change alters:")
    if all(change.measure for change in found.changed_columns):  # No effect is known for those.
        changed = say("Changed:")
    for heading, some in (
        (changed, found.changed_columns),
        (say("Also seen, but with too little effect or evidence to matter:"), slight),
    ):
        lines: Page = [heading]
        for change in some[:_MAX_LISTED_COLUMNS]:
            name = layout.clip(change.column.name, 40)
            line = say("{column}: {change}.", column=name, change=describe_drift(change))
            weighed = change.matters and not change.measure
            lines.append(f"{share(change.effect):>6}  {line}" if weighed else f"  {line}")
        if some[_MAX_LISTED_COLUMNS:]:
            lines.append(
                say("{count:,} more: --json has all.", count=len(some[_MAX_LISTED_COLUMNS:]))
            )
        yield lines if some else []


def _predictions(found: DriftReport) -> TextTable:
    habits = found.profile.habits
    rows = [
        [bar.label, percent(bar.training) if habits else layout.NOTHING, percent(bar.batch)]
        for bar in named_bars(tuple(found.classes), found.mixes)
    ]
    return TextTable([say("predicted"), say("training"), say("this batch")], rows, "<>")
