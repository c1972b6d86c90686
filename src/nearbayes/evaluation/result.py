"""From a table to a comparison of models, and from that to the report."""

import os
import shutil
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nearbayes.cells.matching import find_columns
from nearbayes.core.errors import InputError, notices_collected
from nearbayes.core.messages import say
from nearbayes.core.messages.page import as_json_types
from nearbayes.core.messages.wording import quoted_list
from nearbayes.core.runner import Runner
from nearbayes.data.design import Design, reinstate_columns
from nearbayes.data.schema import Column, Schema
from nearbayes.evaluation import summary
from nearbayes.evaluation.comparison import BASELINE
from nearbayes.evaluation.importance import Importance, importance
from nearbayes.evaluation.outcome import Outcome
from nearbayes.evaluation.splits import Splitting
from nearbayes.evaluation.trials import Trial
from nearbayes.io.replacing import check_replaceable
from nearbayes.io.scan import TableScan
from nearbayes.io.table import TypedTable
from nearbayes.io.writing import atomic_path
from nearbayes.monitor.flags import join_flags
from nearbayes.pipeline.assessment import Assessment
from nearbayes.pipeline.dataset.memory import require_room, streams
from nearbayes.pipeline.dataset.parts import Parts
from nearbayes.pipeline.jobs.inputs import Processors, TableFile
from nearbayes.pipeline.jobs.prediction import side_by_side


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation:
    """Print it, show it in a notebook, take its figures from `to_dict`, or `save` its report."""

    _outcome: Outcome
    _trial: Trial
    _training: Parts
    _tables: list[TypedTable]  # the training table, then any of test rows; none if they streamed
    _threads: int
    _title: str = ""

    def predictions(self, model: str | None = None) -> pl.DataFrame:
        """The tested rows, each with its answer from a model that had not seen it.

        The columns are those of `nearbayes predict --probabilities`. By default, of the best model.
        """
        outcome = self._outcome
        if outcome.stricter and outcome.stricter.overlap:
            outcome = outcome.stricter.ordinary  # Every row of a test file gets its answer.
        model = self._model(model)
        table = self._tested(outcome)
        probabilities, predictions, sets = outcome.held_out.answers[model]
        found = Assessment(predictions, probabilities, [], sets)
        flags, features = np.full(len(table), "", object), table.frame.drop(outcome.target)
        for fold, fitted in enumerate(outcome.classifiers):
            if model in fitted:
                own = outcome.held_out.folds == fold
                raised = fitted[model].assess(features.filter(own), self._threads).raised
                flags[own] = join_flags(raised, int(own.sum()))
        answers = found.polars_table(pl.Series(outcome.classes), by_class=True)
        return side_by_side(table.cells, answers.with_columns(flags=pl.Series(flags.tolist())))

    def importance(self, model: str | None = None) -> pl.DataFrame:
        """Each column's rise in held-out log loss when it is shuffled, by default in the best."""
        found = importance(self._outcome, self._tested().frame, self._model(model), self._threads)
        return pl.DataFrame(found, Importance._fields, orient="row")

    def to_dict(self) -> dict[str, Any]:
        """What `nearbayes evaluate --json` prints."""
        return as_json_types(summary.as_json(self._outcome))

    def to_text(self, *, width: int | None = None) -> str:
        return "\n".join(self._lines(width or shutil.get_terminal_size().columns))

    def save(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Write the page that `nearbayes report` does.

        Only an empty file or an earlier output is replaced, unless `force`.
        """
        check_page_name(path)
        check_replaceable(path, force=force)
        # Imported late, so that neither --help nor a mistake in the file waits for matplotlib.
        from nearbayes.evaluation.report.page import render_report
        from nearbayes.evaluation.report.summary import summarize

        found = summarize(
            self._tables[0],
            self._training,
            self._tested(),
            self._trial,
            self._outcome,
            self._threads,
        )
        with atomic_path(path) as scratch:
            scratch.write_text(render_report(found, self._title), "utf-8")

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        return summary.as_html(self._outcome)

    def _model(self, name: str | None) -> str:
        names = [name for name in self._outcome.scores if name != BASELINE]
        if name is not None and name not in names:
            raise InputError(
                say(
                    "No model named {name!r} was tested. There are: {names}.",
                    name=name,
                    names=quoted_list(names),
                )
            )
        return name or self._outcome.verdict.best

    def _tested(self, outcome: Outcome | None = None) -> TypedTable:
        table = self._tables[-1]
        row_numbers = (outcome or self._outcome).held_out.row_numbers
        return table.take(table.row_numbers.searchsorted(row_numbers))

    def _lines(self, width: int) -> list[str]:
        return list(summary.as_text(self._outcome, width))


def check_page_name(path: str | os.PathLike[str]) -> None:
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise InputError(
            say("The report is a web page, not {path}. End the name in .html.", path=path)
        )


def evaluate_file(
    file: TableFile,
    trial: Trial,
    test: Splitting | str,
    processors: Processors,
    held_for: str | None = None,
) -> Evaluation:
    """`test` is how to split the file, or the path of another to test on.

    `held_for` names the option, if any, that needs the rows and classifiers afterwards.
    """
    trial = replace(trial, keep=held_for is not None)
    if file.path == test == "-":
        raise InputError(say("FILE and --test cannot both be standard input. Save one to a file."))
    kinds, tables = [model.kind for model in trial.models.values()], []
    obstacles = [held_for, *(model.obstacle(file.design) for model in trial.models.values())]
    in_parts = streams(file.files, kinds, next(filter(None, obstacles), None), processors.cluster)
    if not in_parts:
        for kind in kinds:
            require_room(file.files, kind.name, kind.bytes_per_cell)
    # A report travels, and the folders of this computer are none of its readers' business.
    name = "" if file.path == "-" else Path(file.path).absolute().name

    def scan(file: TableFile, runner: Runner, like: Schema | None = None) -> TableScan:
        return file.scan(runner if in_parts else None, like)

    def as_parts(scanned: TableScan, design: Design, runner: Runner) -> Parts:
        if in_parts:
            return Parts.of(scanned, runner).designed(design)
        table = scanned.whole()
        description = table.description.replace(str(Path(file.path)), name, 1)
        tables.append(replace(table, description=description))
        return Parts.whole(table, runner).designed(design)

    def read_test(runner: Runner, schema: Schema, optional: list[Column]) -> Parts:
        test_file = replace(file, path=str(test))
        scanned = scan(test_file, runner, schema)
        present = find_columns([column.name for column in optional], scanned.roles.written)
        wider = reinstate_columns(schema, (column for column in optional if column.name in present))
        if wider != schema:
            with notices_collected():  # The first reading gave them.
                scanned = scan(test_file, runner, wider)
        return as_parts(scanned, file.design._replace(time=None), runner)

    with processors.runner() as runner:
        parts = as_parts(scan(file, runner), file.design, runner)
        if isinstance(test, Splitting):
            outcome = trial.split(parts, test, runner)
        else:
            outcome = trial.against(parts, partial(read_test, runner))
    return Evaluation(outcome, trial, parts, tables, runner.threads, name)
