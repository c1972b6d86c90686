"""From a file of new rows to a table of answers, a batch at a time."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from nearbayes.cells.column import UnparsedCells, merge_unparsed, warn_unparsed
from nearbayes.cells.enums import decode_enums
from nearbayes.core import progress
from nearbayes.core.messages import say
from nearbayes.core.runner import Result, Runner
from nearbayes.io.csv_output import CsvChunk, CsvFormat
from nearbayes.io.inputs import InputFiles
from nearbayes.io.options import ReadOptions
from nearbayes.io.reading import row_from_pairs
from nearbayes.io.scan import TableScan
from nearbayes.io.table import TypedTable
from nearbayes.monitor.drift.memory import Memory
from nearbayes.pipeline.fitted import Classifier
from nearbayes.pipeline.handover import handed_over

_TASKS_A_WORKER = 8  # at least, so that none waits long for the others at the end
_PARTS_A_WORKER = 2  # With fewer, the rows are shared out more evenly than the parts could be.
_FEWEST_ROWS = 100
_CELLS_A_PASS = 1 << 22

Given = str | Mapping[str, str]  # a path, or one row's cells by name
Render = Callable[
    [TypedTable, pl.DataFrame], Result
]  # a batch and its answers, ready for the output


def new_rows(
    given: Given, options: ReadOptions, classifier: Classifier, runner: Runner | None = None
) -> tuple[Iterable[TypedTable], int]:
    """Batches that were read as the model's training rows were, and how many rows they hold."""
    if not isinstance(given, str):
        return [row_from_pairs(dict(given), options, classifier.schema)], 1
    files = InputFiles(given)
    paths = [source.path for source in files.inputs]
    each = runner.map if runner and len(paths) > 1 and runner.shares(paths) else None
    scan = TableScan(files, options, classifier.schema, classes=classifier.class_names, each=each)
    progress.remark(scan.description)
    return scan, scan.rows


def as_frame(table: TypedTable, answers: pl.DataFrame) -> pl.DataFrame:
    return side_by_side(table.cells, decode_enums(answers))


def as_chunk(form: CsvFormat, table: TypedTable, answers: pl.DataFrame) -> CsvChunk:
    batch = side_by_side(table.held, answers)
    if not table.verbatim:
        return form.chunk(batch)
    copied = form.format_from_raw_lines(table.verbatim, table.held.width, batch)
    return copied or form.chunk(side_by_side(table.cells, answers))


class _Answered(NamedTuple):
    output: Any
    rows: int
    flagged: int
    strays: dict[str, UnparsedCells]


@dataclass
class Predictor:
    """Turns batches of new rows into batches of output, and counts them."""

    by_class: bool = False
    abstain: bool = False
    novelty: bool = False
    scratch: Path | None = None  # where workers may leave their output; by default, TMPDIR
    rows: int = 0
    flagged: int = 0

    def stream(
        self,
        classifier: Classifier,
        tables: Iterable[TypedTable],
        total: int,
        runner: Runner,
        render: Render[Result],
    ) -> Iterator[Result]:
        """Workers share out the model's files if it has any, and else the parts or the rows."""
        if self.novelty:  # Learned here once, and not on every worker.
            classifier = replace(classifier, memory=Memory(classifier.profile(runner.threads)))
        if sharded := classifier.model.files:
            classifier = replace(classifier, model=classifier.model.worked_by(runner))
        answer = partial(self._answer, classifier, runner.threads, render)
        if sharded:
            batches: Iterator[_Answered] = map(answer, gathered(tables))
        elif runner.remote:
            batches = self._on_workers(answer, tables, total, runner)
        else:
            batches = runner.map_batches(answer, tables)
        with progress.task(say("Predicting"), total) as advance:
            for output, rows, flagged, _ in batches:
                self.rows, self.flagged = self.rows + rows, self.flagged + flagged
                advance(rows)
                yield output

    def _on_workers(
        self,
        answer: Callable[[TypedTable], _Answered],
        tables: Iterable[TypedTable],
        total: int,
        runner: Runner,
    ) -> Iterator[_Answered]:
        parts = tables.by_file() if isinstance(tables, TableScan) and tables.read_by_workers else []
        with ExitStack() as stack:
            folder = None
            if len(parts) >= _PARTS_A_WORKER * runner.workers:
                with suppress(OSError):
                    scratch = tempfile.TemporaryDirectory(
                        prefix=".nearbayes-", dir=self.scratch, ignore_cleanup_errors=True
                    )
                    folder = Path(stack.enter_context(scratch)).absolute()
            if not folder or not runner.shares([folder]):
                size = max(_FEWEST_ROWS, total // (_TASKS_A_WORKER * runner.workers))
                yield from runner.map(answer, _in_stretches(tables, size))
                return
            strays: dict[str, UnparsedCells] = {}
            for answered in handed_over(runner, partial(map, answer), parts, folder):
                strays = merge_unparsed([strays, answered.strays])
                yield answered
            warn_unparsed(strays)

    def _answer(
        self, classifier: Classifier, threads: int, render: Render[Any], table: TypedTable
    ) -> _Answered:
        found = classifier.assess(table.values, threads)
        if self.novelty:
            found = replace(found, novelty=classifier.novelty(table.values, threads))
        answers = found.coded_table(classifier.class_names, self.by_class)
        sure = answers["flags"] == ""
        if self.abstain:
            answers = answers.with_columns(pl.when(sure).then(pl.col("prediction", "probability")))
        return _Answered(render(table, answers), len(table), int((~sure).sum()), table.strays)


def _in_stretches(tables: Iterable[TypedTable], size: int) -> Iterator[TypedTable]:
    for table in tables:
        for stretch in np.array_split(np.arange(len(table)), -(-len(table) // size)):
            yield table.take(stretch)


def side_by_side(cells: pl.DataFrame, answers: pl.DataFrame) -> pl.DataFrame:
    """An input column gives way to an answer of the same name, and is kept under another."""
    names, taken = {}, {*answers.columns, *cells.columns}
    for name in (name for name in cells.columns if name in answers.columns):
        names[name] = name
        while names[name] in taken:
            names[name] += "_input"
        taken.add(names[name])
    return pl.DataFrame([*(c.alias(names.get(c.name, c.name)) for c in cells), *answers])


def gathered(tables: Iterable[TypedTable]) -> Iterator[TypedTable]:
    """Fewer, larger tables, since each costs a pass over all the model's files."""
    run: list[TypedTable] = []
    cells = 0
    for table in tables:
        if run and (cells >= _CELLS_A_PASS or table.cells.schema != run[0].cells.schema):
            yield TypedTable.joined(run)
            run, cells = [], 0
        run.append(table)
        cells += len(table) * table.cells.width
    yield TypedTable.joined(run)
