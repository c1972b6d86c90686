"""From a table to a comparison of models, and from that to the report."""

import os
import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from nearbayes.errors import InputError
from nearbayes.evaluation import summary
from nearbayes.evaluation.outcome import Outcome
from nearbayes.evaluation.splits import Splitting
from nearbayes.evaluation.trials import Trial
from nearbayes.jobs.inputs import Processors, TableFile
from nearbayes.messages import say
from nearbayes.messages.page import as_plain
from nearbayes.runner import Runner
from nearbayes.scale.memory import require_room, streams
from nearbayes.scale.parts import Parts
from nearbayes.table.schema import Schema
from nearbayes.table.table import Table
from nearbayes.table.writing import atomic_path


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation:
    """Print it, show it in a notebook, take its figures from `to_dict`, or `save` its report."""

    _outcome: Outcome
    _trial: Trial
    _tables: list[Table]  # the training table, then any of test rows; none if they streamed
    _threads: int
    _title: str = ""

    def to_dict(self) -> dict[str, Any]:
        """What `nearbayes evaluate --json` prints."""
        return as_plain(summary.as_json(self._outcome))

    def to_text(self, *, width: int | None = None) -> str:
        return "\n".join(self._lines(width or shutil.get_terminal_size().columns))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page that `nearbayes report` does."""
        check_page_name(path)
        # Imported late, so that neither --help nor a mistake in the file waits for matplotlib.
        from nearbayes.report.page import render
        from nearbayes.report.summary import summarize

        found = summarize(self._tables, self._trial, self._outcome, self._threads)
        with atomic_path(path) as scratch:
            scratch.write_text(render(found, self._title), "utf-8")

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        return summary.as_html(self._outcome)

    def _lines(self, width: int) -> list[str]:
        return list(summary.as_text(self._outcome, width))


def check_page_name(path: str | os.PathLike[str]) -> None:
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise InputError(
            say("The report is a web page, not {path}. End the name in .html.", path=path)
        )


def evaluate_file(
    file: TableFile, trial: Trial, test: Splitting | str, processors: Processors
) -> Evaluation:
    """`test` is how to split the file, or the path of another to test on."""
    if file.path == test == "-":
        raise InputError(say("FILE and --test cannot both be standard input. Save one to a file."))
    kinds, tables = [model.kind for model in trial.models.values()], []
    in_parts = not trial.keep and streams(file.files, kinds, processors.cluster)
    if not in_parts:
        require_room(file.files, kinds)
    # A report travels, and the folders of this computer are none of its readers' business.
    name = "" if file.path == "-" else Path(file.path).absolute().name

    def read(file: TableFile, runner: Runner, like: Schema | None = None) -> Parts:
        if in_parts:
            return Parts.of(file.scan(runner, like), runner)
        table = file.scan(None, like).whole()
        description = table.description.replace(str(Path(file.path)), name, 1)
        tables.append(replace(table, description=description))
        return Parts.whole(table, runner)

    with processors.runner() as runner:
        parts = read(file, runner)
        if isinstance(test, Splitting):
            outcome = trial.split(parts, test, runner)
        else:
            outcome = trial.against(
                parts, lambda like: read(replace(file, path=test), runner, like)
            )
    return Evaluation(outcome, trial, tables, runner.threads, name)
