"""The `Evaluation` that users get, and the way to it from a file."""

import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nearbayes.cells.names import find_columns
from nearbayes.core.errors import InputError, notices_collected, notify
from nearbayes.core.messages import say
from nearbayes.core.messages.page import as_json_types
from nearbayes.core.messages.wording import quoted_list
from nearbayes.core.runner import Runner
from nearbayes.data.design import reinstate_columns
from nearbayes.data.schema import Column, Schema
from nearbayes.data.target import Task
from nearbayes.evaluation import output
from nearbayes.evaluation.comparison import BASELINE
from nearbayes.evaluation.cross_validation import Evaluator, ReadTest
from nearbayes.evaluation.importance import field_names, importance
from nearbayes.evaluation.results import EvaluationResult
from nearbayes.evaluation.segments import Segmentation, segment_cells
from nearbayes.evaluation.splits import SplitOptions
from nearbayes.io.overwriting import atomic_path, check_replaceable
from nearbayes.monitor.flags import join_flags
from nearbayes.pipeline.dataset import Dataset
from nearbayes.pipeline.predictions import side_by_side
from nearbayes.pipeline.resources import Processors, require_memory, should_stream
from nearbayes.pipeline.training_file import TableFile


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation:
    """Print it, show it in a notebook, take its figures from `to_dict`, or `save` its report."""

    _result: EvaluationResult
    _evaluator: Evaluator | None  # None for a model that was already fitted
    _training: Dataset
    _test: Dataset  # the same as `_training`, unless the test rows came from a table of their own
    _threads: int
    _title: str = ""

    def predictions(self, model: str | None = None) -> pl.DataFrame:
        """The tested rows, each with the prediction of a model that had not seen it.

        The columns are those of `nearbayes predict --probabilities`. By default, of the best model.
        """
        model = self._model_named(model)
        result = self._result
        if result.stricter and result.stricter.overlap:
            result = result.stricter.ordinary  # Every row of a test file gets its prediction.
        tested = result.tested
        frame, cells = self._test.cells_at(tested.row_numbers)
        features = frame.drop(result.target)
        flags = np.full(len(frame), "", object)
        scores = np.full(len(frame), np.nan)
        for fold, fitted in enumerate(result.fold_models):
            if model in fitted:
                in_fold = tested.folds == fold
                assessment = fitted[model].assess(features.filter(in_fold), self._threads)
                flags[in_fold] = join_flags(assessment.flags, int(in_fold.sum()))
                if assessment.scores is not None:
                    scores[in_fold] = assessment.scores
        assessment = tested.by_model[model].as_assessment()
        if not np.isnan(scores).all():
            assessment = replace(assessment, scores=scores)
        labels = pl.Series(result.classes, dtype=pl.String)
        table = assessment.polars_table(labels, by_class=not result.is_regression)
        return side_by_side(cells, table.with_columns(flags=pl.Series(flags.tolist())))

    def importance(self, model: str | None = None) -> pl.DataFrame:
        """Each column's permutation importance, by default in the best model."""
        model = self._model_named(model)
        importances = importance(self._result, self._tested_frame(), model, self._threads)
        return pl.DataFrame(importances, field_names(self._result), orient="row")

    def to_dict(self) -> dict[str, Any]:
        """What `nearbayes evaluate --json` prints."""
        return as_json_types(output.as_json(self._result))

    def to_text(self, *, width: int | None = None) -> str:
        return "\n".join(self._lines(width or shutil.get_terminal_size().columns))

    def save(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Write the page that `nearbayes report` does.

        Only an empty file or an earlier output is replaced, unless `force`.
        """
        check_page_name(path)
        check_replaceable(path, force=force)
        for warning in self._result.warnings:
            notify(warning)
        # Imported late, so that neither --help nor a mistake in the file waits for matplotlib.
        from nearbayes.evaluation.report.page import render_report
        from nearbayes.evaluation.report.summary import summarize

        tested = self._tested_frame()
        summary = summarize(self._training, tested, self._evaluator, self._result, self._threads)
        with atomic_path(path) as scratch:
            scratch.write_text(render_report(summary, self._title), "utf-8")

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        return output.as_html(self._result)

    def _lines(self, width: int) -> list[str]:
        return list(output.as_text(self._result, width))

    def _model_named(self, name: str | None) -> str:
        names = [model for model in self._result.scores if model != BASELINE]
        if name is not None and name not in names:
            raise InputError(
                say(
                    "No model named {name!r} was tested. There are: {names}.",
                    name=name,
                    names=quoted_list(names),
                )
            )
        return name or self._result.verdict.best

    def _tested_frame(self) -> pl.DataFrame:
        return self._test.cells_at(self._result.tested.row_numbers)[0]


def evaluate_dataset(
    dataset: Dataset,
    evaluator: Evaluator,
    test: SplitOptions | ReadTest,
    runner: Runner,
    segment: Sequence[str] = (),
) -> Evaluation:
    """`test` is how to split the dataset, or how to read another to test on."""
    evaluator = evaluator.suited_to(dataset.schema)
    read = []

    def checked(rows: Dataset) -> Dataset:
        """A misspelt segment is reported before the work, not after it."""
        segment_cells(rows, segment, np.empty(0, np.int64))
        read.append(rows)
        return rows

    if isinstance(test, SplitOptions):
        result = evaluator.cross_validate(checked(dataset), test, runner)
    else:
        result = evaluator.test_on(
            dataset, lambda schema, optional: checked(test(schema, optional))
        )
    ignored: Any = evaluator.overrides.ignore if dataset.source else None  # names, for a file
    result = with_segments(result, read[0], segment, ignored or ())
    return Evaluation(result, evaluator, dataset, read[0], runner.threads)


def with_segments(
    result: EvaluationResult, test: Dataset, names: Sequence[str], ignored: Sequence[str] = ()
) -> EvaluationResult:
    if not names:
        return result
    columns = segment_cells(test, names, result.tested.row_numbers, ignored)
    return replace(result, segments=tuple(Segmentation.of(result, cells) for cells in columns))


def evaluate_file(
    file: TableFile,
    evaluator: Evaluator,
    test: SplitOptions | str,
    processors: Processors,
    needs_memory_for: str | None = None,
    segment: Sequence[str] = (),
) -> Evaluation:
    """`test` is how to split the file, or the path of another to test on.

    `needs_memory_for` names the option, if any, that uses the rows and the models afterwards.
    """
    if file.path == test == "-":
        raise InputError(say("FILE and --test cannot both be standard input. Save one to a file."))
    evaluator = replace(evaluator, keeps_models=needs_memory_for is not None)
    if segment:
        needs_memory_for = needs_memory_for or "--segment"
    streams = _streams(file, evaluator, processors, needs_memory_for, file.assumed_task)
    with processors.runner() as runner:
        scan = file.scan(runner if streams else None)
        streams = streams and _streams(file, evaluator, processors, needs_memory_for, scan.task)
        dataset = short_description(file.dataset(scan, runner, streams), file.path)
        if isinstance(test, SplitOptions):
            evaluation = evaluate_dataset(dataset, evaluator, test, runner, segment)
        else:
            test_file = replace(file, path=test, design=file.design._replace(time=None))
            read_test = partial(_read_test_file, test_file, runner, streams)
            evaluation = evaluate_dataset(dataset, evaluator, read_test, runner, segment)
    return replace(evaluation, _title=title_of(file.path))


def title_of(path: str) -> str:
    """A report travels, and the folders of this computer are none of its readers' business."""
    return "" if path == "-" else Path(path).absolute().name


def short_description(dataset: Dataset, path: str) -> Dataset:
    """With only the title of its file in the line that says what was read."""
    if not dataset.source:
        return dataset
    description = dataset.description.replace(str(Path(path)), title_of(path), 1)
    return replace(dataset, source=replace(dataset.source, description=description))


def check_page_name(path: str | os.PathLike[str]) -> None:
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise InputError(
            say("The report is a web page, not {path}. End the name in .html.", path=path)
        )


def _streams(
    file: TableFile,
    evaluator: Evaluator,
    processors: Processors,
    needs_memory_for: str | None,
    task: Task,
) -> bool:
    """Raises if the table can neither stream nor be held."""
    specs = evaluator.models.values()
    flags = [spec.option_needing_memory(file.design, task) for spec in specs]
    obstacle = next(filter(None, [needs_memory_for, *flags]), None)
    kinds = [spec.kind for spec in specs]
    if should_stream(file.files, kinds, obstacle, processors.has_cluster):
        return True
    for kind in kinds:
        require_memory(file.files, kind.name, kind.bytes_per_cell)
    return False


def _read_test_file(
    file: TableFile, runner: Runner, streams: bool, schema: Schema, optional: list[Column]
) -> Dataset:
    streaming_on = runner if streams else None
    scan = file.scan(streaming_on, schema)
    present = find_columns([column.name for column in optional], scan.roles.file_columns)
    wider = reinstate_columns(schema, [column for column in optional if column.name in present])
    if wider != schema:
        with notices_collected():  # The first reading gave them.
            scan = file.scan(streaming_on, wider)
    return file.dataset(scan, runner, streams)
