"""From a file of new rows to a table of answers, a batch at a time."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from nearbayes import progress
from nearbayes.classifier.fitted import Classifier
from nearbayes.messages import say
from nearbayes.runner import Runner
from nearbayes.table.files.options import ReadOptions
from nearbayes.table.reading import row_from_pairs
from nearbayes.table.scan import Scan
from nearbayes.table.schema import Schema
from nearbayes.table.table import Table
from nearbayes.watch.memory import Memory

_TASKS_A_WORKER = 8  # at least, so that none waits long for the others at the end
_FEWEST_ROWS = 100
_CELLS_A_PASS = 1 << 22

Given = str | Mapping[str, str]  # a path, or one row's cells by name


def new_rows(given: Given, options: ReadOptions, schema: Schema) -> tuple[Iterable[Table], int]:
    """Batches that were read as the model's training rows were, and how many rows they hold."""
    if not isinstance(given, str):
        return [row_from_pairs(dict(given), options, schema)], 1
    scan = Scan(given, options, schema)
    progress.remark(scan.description)
    return scan, scan.rows


@dataclass
class Predictor:
    """Turns batches of new rows into batches of output, and counts them."""

    by_class: bool = False
    abstain: bool = False
    novelty: bool = False
    rows: int = 0
    flagged: int = 0

    def stream(
        self, classifier: Classifier, tables: Iterable[Table], total: int, runner: Runner
    ) -> Iterator[pl.DataFrame]:
        """Workers share out the model's files if it has any, and else the new rows."""
        if self.novelty:  # Learned here once, and not on every worker.
            classifier = replace(classifier, memory=Memory(classifier.profile(runner.threads)))
        if classifier.model.files:
            classifier = replace(classifier, model=classifier.model.worked_by(runner))
            tables, runner = gathered(tables), Runner(runner.threads)
        elif runner.remote:
            size = max(_FEWEST_ROWS, total // (_TASKS_A_WORKER * runner.workers))
            tables = (
                table.take(stretch)
                for table in tables
                for stretch in np.array_split(np.arange(len(table)), -(-len(table) // size))
            )
        with progress.task(say("Predicting"), total) as advance:
            for cells, answers in runner.map(
                partial(self._answer, classifier, runner.threads), tables
            ):
                self.rows += len(answers)
                self.flagged += int((answers["flags"] != "").sum())
                advance(len(answers))
                yield side_by_side(cells, answers)

    def _answer(
        self, classifier: Classifier, threads: int, table: Table
    ) -> tuple[pl.DataFrame, pl.DataFrame]:
        found = classifier.assess(table.frame, threads)
        if self.novelty:
            found = replace(found, novelty=classifier.novelty(table.frame, threads))
        answers = found.polars_table(pl.Series(classifier.class_names), self.by_class)
        if self.abstain:
            sure = pl.when(pl.col("flags") == "")
            answers = answers.with_columns(sure.then(pl.col("prediction", "probability")))
        return table.cells, answers


def side_by_side(cells: pl.DataFrame, answers: pl.DataFrame) -> pl.DataFrame:
    """An input column gives way to an answer of the same name, and is kept under another."""
    names, taken = {}, {*answers.columns, *cells.columns}
    for name in (name for name in cells.columns if name in answers.columns):
        names[name] = name
        while names[name] in taken:
            names[name] += "_input"
        taken.add(names[name])
    return pl.DataFrame([*(c.alias(names.get(c.name, c.name)) for c in cells), *answers])


def gathered(tables: Iterable[Table]) -> Iterator[Table]:
    """Fewer, larger tables, since each costs a pass over all the model's files."""
    run: list[Table] = []
    cells = 0
    for table in tables:
        if run and (cells >= _CELLS_A_PASS or table.cells.schema != run[0].cells.schema):
            yield Table.joined(run)
            run, cells = [], 0
        run.append(table)
        cells += len(table) * table.cells.width
    yield Table.joined(run)
