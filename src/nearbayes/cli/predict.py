"""`nearbayes predict`"""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Annotated

import polars as pl

from nearbayes import progress, storage
from nearbayes.classifier import Classifier
from nearbayes.cli import prediction_table
from nearbayes.cli.cluster_options import ClusterOptions
from nearbayes.cli.new_rows import NewFile, Pairs, typed_row
from nearbayes.cli.options import General, ModelFile, Reading
from nearbayes.cli.parsing import Option
from nearbayes.cli.paths import check_output
from nearbayes.errors import InputError
from nearbayes.messages import say
from nearbayes.scale.prediction import answered
from nearbayes.scale.runner import Runner
from nearbayes.table.reading import Scan, row_from_pairs
from nearbayes.table.table import Table
from nearbayes.table.writing import write_table


def predict(
    model: ModelFile,
    file: NewFile = None,
    *,
    pairs: Pairs = None,
    output: Annotated[
        str | None,
        Option("Write a .csv, .tsv, .xlsx or .parquet.", "-o", "--output", metavar="OUT"),
    ] = None,
    probabilities: Annotated[
        bool, Option("Add a column p_LABEL for each class.", action="store_true")
    ] = False,
    abstain: Annotated[
        bool, Option("Leave a flagged row's prediction blank.", action="store_true")
    ] = False,
    raw: Annotated[
        bool, Option("Put no apostrophe before formula-like cells.", action="store_true")
    ] = False,
    reading: Reading,
    cluster: ClusterOptions,
    general: General,
) -> None:
    """Label new rows, each with a probability and flags."""
    cells = typed_row(file, pairs)
    output = None if output == "-" else output
    if output and general.json:
        raise InputError("--json prints to standard output. Drop -o, and redirect it with >.")
    if output:
        check_output(output, model, file)

    with general.applied(), cluster.runner(general) as runner:
        predictor = Predictor(storage.load(model), probabilities, abstain, runner.threads)
        schema = predictor.classifier.schema
        if file is None:
            batches = predictor.stream([row_from_pairs(cells, reading.options, schema)], 1, runner)
        else:
            scan = Scan(file, reading.options, schema)
            general.remark(scan.description)
            batches = predictor.stream(scan, scan.rows, runner)

        if general.json:
            prediction_table.show_json(batches)
        elif output is None and sys.stdout.isatty():
            prediction_table.show(batches, predictor.added_columns)
        else:
            write_table(batches, output or "-", raw=raw)
        if output:
            general.remark(
                say(
                    "Wrote {path} (rows: {rows:,}, flagged: {flagged:,}).",
                    path=output,
                    rows=predictor.rows,
                    flagged=predictor.flagged,
                )
            )


@dataclass
class Predictor:
    """Turns batches of new rows into batches of output, and counts them."""

    classifier: Classifier
    probabilities: bool
    abstain: bool
    threads: int
    rows: int = 0
    flagged: int = 0

    @property
    def added_columns(self) -> list[str]:
        classes = self.classifier.class_names if self.probabilities else []
        return ["prediction", "probability", "flags", *(f"p_{name}" for name in classes)]

    def stream(self, tables: Iterable[Table], total: int, runner: Runner) -> Iterator[pl.DataFrame]:
        with progress.task(say("Predicting"), total) as advance:
            for batch in answered(self.answer, self.classifier, tables, total, runner):
                self.rows += len(batch)
                self.flagged += int((batch["flags"] != "").sum())
                advance(len(batch))
                yield batch

    def answer(self, classifier: Classifier, table: Table) -> pl.DataFrame:
        found = classifier.assess(table.frame, self.threads)
        flags = pl.Series(found.flags, dtype=pl.String)
        answers = [
            pl.Series(classifier.class_names).gather(found.predictions),
            pl.Series(found.confidence),
        ]
        if self.abstain:
            answers = [column.set(flags != "", None) for column in answers]
        by_class = map(pl.Series, found.probabilities.T) if self.probabilities else ()
        added = dict(zip(self.added_columns, (*answers, flags, *by_class), strict=True))

        passed = {}
        taken = {*added, *table.cells.columns}
        for column in table.cells:
            name = column.name
            if name in added:
                while name in taken:
                    name += "_input"
                taken.add(name)
            passed[name] = column
        return pl.DataFrame(passed | added)
