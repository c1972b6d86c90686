"""Answers as a folder, with a part for each part of the input. Workers write their own."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from nearbayes.cells.column import UnparsedCells, merge_unparsed, warn_unparsed
from nearbayes.core import progress
from nearbayes.core.messages import say
from nearbayes.core.runner import Runner
from nearbayes.io.csv_output import CsvFormat
from nearbayes.io.scan import TableScan
from nearbayes.io.table import TypedTable
from nearbayes.io.writing import atomic_folder, warn_escaped_formulas, write_csv
from nearbayes.pipeline.fitted import Classifier
from nearbayes.pipeline.jobs.prediction import Predictor, as_chunk


class _Written(NamedTuple):
    rows: int
    flagged: int
    defused: int
    strays: dict[str, UnparsedCells]


def write_parts(
    predictor: Predictor,
    classifier: Classifier,
    tables: Iterable[TypedTable],
    runner: Runner,
    form: CsvFormat,
    path: str,
) -> None:
    """The counts go to `predictor`."""
    parts = tables.by_file() if isinstance(tables, TableScan) else [tables]
    if predictor.novelty:  # Learned here once, and not on every worker.
        classifier.profile(runner.threads)
    with atomic_folder(path) as folder, progress.task(say("Predicting"), len(parts)) as advance:
        shared = (
            isinstance(tables, TableScan) and tables.read_by_workers and runner.shares([folder])
        )
        here = Runner(runner.threads)
        outer, inner = (runner, here) if shared and not classifier.model.files else (here, runner)
        written = []
        write = partial(_write, predictor, classifier, inner, form, folder)
        for part in outer.map(write, enumerate(parts)):
            written.append(part)
            advance(1)
    predictor.rows, predictor.flagged, defused = map(sum, list(zip(*written, strict=True))[:3])
    warn_unparsed(merge_unparsed(part.strays for part in written))
    warn_escaped_formulas(defused)


def _write(
    predictor: Predictor,
    classifier: Classifier,
    runner: Runner,
    form: CsvFormat,
    folder: Path,
    numbered: tuple[int, Iterable[TypedTable]],
) -> _Written:
    (number, part), own = numbered, replace(predictor)
    rows = part.rows if isinstance(part, TableScan) else 1
    chunks = own.stream(classifier, part, rows, runner, partial(as_chunk, form))
    defused = write_csv(chunks, form, folder / f"part-{number:05}.csv")
    return _Written(
        own.rows, own.flagged, defused, part.strays if isinstance(part, TableScan) else {}
    )
