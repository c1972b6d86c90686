"""From a file of new rows to their predictions, a batch at a time, here or on workers."""

import secrets
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from nearbayes.cells.enums import decode_enums
from nearbayes.cells.unparsed import UnparsedCells, merge_unparsed, warn_unparsed
from nearbayes.core import progress, spool
from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.core.runner import Result, Runner
from nearbayes.io.csv_output import CsvChunk, CsvFormat, warn_escaped_formulas, write_csv
from nearbayes.io.inputs import InputFiles
from nearbayes.io.options import ReadOptions
from nearbayes.io.overwriting import atomic_folder
from nearbayes.io.reading import row_from_pairs
from nearbayes.io.scan import TableScan
from nearbayes.io.table import TypedTable
from nearbayes.models.explanation.base import Explanation
from nearbayes.pipeline.explanations import explain
from nearbayes.pipeline.fitted import FittedModel
from nearbayes.pipeline.predictions import side_by_side

_MIN_TASKS_PER_WORKER = 8  # so that none waits long for the others at the end
# With fewer, the rows are shared out more evenly than the files could be.
_MIN_FILES_PER_WORKER = 2
_MIN_TASK_ROWS = 100
_CELLS_PER_PASS = 1 << 22

NewRows = str | Mapping[str, str]  # a path, or one row's cells by name
# Turns a batch and its predictions into output.
Render = Callable[[TypedTable, pl.DataFrame], Result]


def new_rows(
    source: NewRows, options: ReadOptions, fitted: FittedModel, runner: Runner | None = None
) -> tuple[Iterable[TypedTable], int]:
    """Batches that were read as the model's training rows were, and how many rows they hold."""
    if not isinstance(source, str):
        return [row_from_pairs(dict(source), options, fitted.schema)], 1
    files = InputFiles(source)
    paths = [file.path for file in files.inputs]
    map_files = runner.map if runner and len(paths) > 1 and runner.shares(paths) else None
    scan = TableScan(files, options, fitted.schema, classes=fitted.class_names, map_files=map_files)
    progress.remark(scan.description)
    return scan, scan.rows


def explain_row(
    fitted: FittedModel,
    source: NewRows,
    row: int | None,
    label: str | None,
    options: ReadOptions,
    threads: int,
) -> Explanation:
    """Rows are counted from 1."""
    tables, n_rows = new_rows(source, options, fitted)
    if (row is None and n_rows > 1) or (row or 1) > n_rows:
        raise InputError(
            say(
                "{given} has {total:,} rows of data. Choose one with --row, counting from 1.",
                given=source,
                total=n_rows,
            )
        )
    frames = (table.frame.filter(table.row_numbers == (row or 1) - 1) for table in tables)
    # Labels from Python may be of any type, and JSON's keys are text.
    fitted = replace(fitted, classes=np.array(fitted.class_names, object))
    return explain(fitted, next(filter(len, frames)), threads, first_row=1, label=label)[0]


def render_frame(table: TypedTable, predictions: pl.DataFrame) -> pl.DataFrame:
    return side_by_side(table.cells, decode_enums(predictions))


def render_csv(text_format: CsvFormat, table: TypedTable, predictions: pl.DataFrame) -> CsvChunk:
    batch = side_by_side(table.raw_cells, predictions)
    if not table.raw_lines:
        return text_format.chunk(batch)
    copied = text_format.format_from_raw_lines(table.raw_lines, table.raw_cells.width, batch)
    return copied or text_format.chunk(side_by_side(table.cells, predictions))


def in_large_batches(tables: Iterable[TypedTable]) -> Iterator[TypedTable]:
    """For a sharded model, where each batch costs a pass over all its files."""
    pending: list[TypedTable] = []
    n_cells = 0
    for table in tables:
        if pending and (
            n_cells >= _CELLS_PER_PASS or table.cells.schema != pending[0].cells.schema
        ):
            yield TypedTable.joined(pending)
            pending = []
            n_cells = 0
        pending.append(table)
        n_cells += len(table) * table.cells.width
    yield TypedTable.joined(pending)


class _Output(NamedTuple):
    """Of one batch, or of one file of a folder."""

    content: Any
    n_rows: int
    n_flagged: int
    n_unanswered: int
    unparsed: dict[str, UnparsedCells]


@dataclass
class Predictor:
    """Turns batches of new rows into batches of output, and counts the rows."""

    by_class: bool = False  # whether to add each class's probability
    abstain: bool = False
    novelty: bool = False
    scratch: Path | None = None  # where workers may leave their output; by default, TMPDIR
    reasons: int | None = None  # how many reason codes to add
    rows: int = 0
    flagged: int = 0
    unanswered: int = 0  # by the model's rule

    def stream(
        self,
        fitted: FittedModel,
        tables: Iterable[TypedTable],
        n_rows: int,
        runner: Runner,
        render: Render[Result],
    ) -> Iterator[Result]:
        """Workers share out the model's shards if it has any, and else the files or the rows."""
        if self.novelty:  # Computed here once, and not on every worker.
            fitted = fitted.finalized(runner.threads)
        is_sharded = bool(fitted.model.files)
        if is_sharded:
            fitted = replace(fitted, model=fitted.model.with_runner(runner))
        predict = partial(self._predict, fitted, runner.threads, render)
        if is_sharded:
            outputs: Iterator[_Output] = map(predict, in_large_batches(tables))
        elif runner.remote:
            outputs = self._on_workers(predict, tables, n_rows, runner)
        else:
            outputs = runner.map_batches(predict, tables)
        with progress.task(say("Predicting"), n_rows) as advance:
            for output in outputs:
                self.rows += output.n_rows
                self.flagged += output.n_flagged
                self.unanswered += output.n_unanswered
                advance(output.n_rows)
                yield output.content

    def _on_workers(
        self,
        predict: Callable[[TypedTable], _Output],
        tables: Iterable[TypedTable],
        n_rows: int,
        runner: Runner,
    ) -> Iterator[_Output]:
        files = tables.by_file() if isinstance(tables, TableScan) and tables.read_by_workers else []
        with ExitStack() as stack:
            folder = None
            if len(files) >= _MIN_FILES_PER_WORKER * runner.workers:
                with suppress(OSError):
                    scratch = tempfile.TemporaryDirectory(
                        prefix=".nearbayes-", dir=self.scratch, ignore_cleanup_errors=True
                    )
                    folder = Path(stack.enter_context(scratch)).absolute()
            if folder and runner.shares([folder]):
                yield from _through_files(predict, files, folder, runner)
            else:
                size = max(_MIN_TASK_ROWS, n_rows // (_MIN_TASKS_PER_WORKER * runner.workers))
                yield from runner.map(predict, _in_small_batches(tables, size))

    def _predict(
        self, fitted: FittedModel, threads: int, render: Render[Any], table: TypedTable
    ) -> _Output:
        assessment = fitted.assess(table.values, threads, self.reasons)
        if self.novelty:
            assessment = replace(assessment, novelty=fitted.novelty(table.values, threads))
        predictions = assessment.coded_table(fitted.class_names, self.by_class)
        unflagged = predictions["flags"] == ""
        if self.abstain:
            answer = predictions.columns[: predictions.columns.index("flags")]
            predictions = predictions.with_columns(pl.when(unflagged).then(pl.col(answer)))
        n_flagged = int((~unflagged).sum())
        n_unanswered = 0 if assessment.answered is None else int((~assessment.answered).sum())
        content = render(table, predictions)
        return _Output(content, len(table), n_flagged, n_unanswered, table.unparsed)


def write_parts(
    predictor: Predictor,
    fitted: FittedModel,
    tables: Iterable[TypedTable],
    runner: Runner,
    text_format: CsvFormat,
    path: str,
) -> None:
    """Write a folder, with a file for each file of the input. The counts go to `predictor`."""
    files = tables.by_file() if isinstance(tables, TableScan) else [tables]
    if predictor.novelty:  # Computed here once, and not on every worker.
        fitted = fitted.finalized(runner.threads)
    with atomic_folder(path) as folder, progress.task(say("Predicting"), len(files)) as advance:
        read_by_workers = isinstance(tables, TableScan) and tables.read_by_workers
        # Workers take whole files if they can. Otherwise they share the work on each file.
        if read_by_workers and runner.shares([folder]) and not fitted.model.files:
            across_files = runner
            within_file = Runner(runner.threads)
        else:
            across_files = Runner(runner.threads)
            within_file = runner
        write = partial(_write_part, predictor, fitted, within_file, text_format, folder)
        outputs = []
        for output in across_files.map(write, enumerate(files)):
            outputs.append(output)
            advance(1)
    predictor.rows = sum(output.n_rows for output in outputs)
    predictor.flagged = sum(output.n_flagged for output in outputs)
    predictor.unanswered = sum(output.n_unanswered for output in outputs)
    warn_unparsed(merge_unparsed(output.unparsed for output in outputs))
    warn_escaped_formulas(sum(output.content for output in outputs))


def _write_part(
    predictor: Predictor,
    fitted: FittedModel,
    runner: Runner,
    text_format: CsvFormat,
    folder: Path,
    numbered_file: tuple[int, Iterable[TypedTable]],
) -> _Output:
    """The output's content is the number of cells that were escaped as formulas."""
    number, tables = numbered_file
    predictor = replace(predictor)  # So that it counts this file alone.
    n_rows = tables.rows if isinstance(tables, TableScan) else 1
    chunks = predictor.stream(fitted, tables, n_rows, runner, partial(render_csv, text_format))
    n_escaped = write_csv(chunks, text_format, folder / f"part-{number:05}.csv")
    unparsed = tables.unparsed if isinstance(tables, TableScan) else {}
    return _Output(n_escaped, predictor.rows, predictor.flagged, predictor.unanswered, unparsed)


def _in_small_batches(tables: Iterable[TypedTable], size: int) -> Iterator[TypedTable]:
    for table in tables:
        n_batches = -(-len(table) // size)
        for positions in np.array_split(np.arange(len(table)), n_batches):
            yield table.take(positions)


def _through_files(
    predict: Callable[[TypedTable], _Output], files: list[TableScan], folder: Path, runner: Runner
) -> Iterator[_Output]:
    """Workers leave their output in a shared folder, so their memory does not limit its size."""
    unparsed: dict[str, UnparsedCells] = {}
    for path, n_outputs in runner.map(partial(_spool_outputs, predict, folder), files):
        with path.open("rb") as file:
            for output in spool.read_items(file, n_outputs):
                unparsed = merge_unparsed([unparsed, output.unparsed])
                yield output
        path.unlink()
    warn_unparsed(unparsed)


def _spool_outputs(
    predict: Callable[[TypedTable], _Output], folder: Path, tables: TableScan
) -> tuple[Path, int]:
    """Under a new name each time, so that a task can safely run twice."""
    path = folder / secrets.token_hex(8)
    n_outputs = 0
    with path.open("wb") as file:
        for table in tables:
            spool.write_item(predict(table), file)
            n_outputs += 1
    return path, n_outputs
