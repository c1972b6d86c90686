"""A file to learn from, and the way from it to a saved model."""

from dataclasses import dataclass
from functools import cached_property

from nearbayes.core import progress
from nearbayes.core.errors import InputError, notify
from nearbayes.core.messages import say
from nearbayes.core.runner import Runner
from nearbayes.data.audit.screening import ColumnOverrides
from nearbayes.data.design import Design
from nearbayes.data.schema import Schema
from nearbayes.data.target import Task
from nearbayes.io.inputs import InputFiles
from nearbayes.io.options import ReadOptions
from nearbayes.io.scan import TableScan
from nearbayes.pipeline import storage
from nearbayes.pipeline.audit import Auditor
from nearbayes.pipeline.dataset import Dataset
from nearbayes.pipeline.fitted import FittedModel
from nearbayes.pipeline.fitting import ModelSpec
from nearbayes.pipeline.resources import Processors, needs_memory, require_memory, should_stream


@dataclass(frozen=True)
class TableFile:
    """A path, with all that the user said about how to read it."""

    path: str
    options: ReadOptions
    target: str | int | None = -1
    overrides: ColumnOverrides = ColumnOverrides()  # noqa: RUF009  (It is a tuple.)
    design: Design = Design()  # noqa: RUF009

    @cached_property
    def files(self) -> InputFiles:
        return InputFiles(self.path)

    def scan(self, streaming_on: Runner | None = None, like: Schema | None = None) -> TableScan:
        """Held whole, unless it streams on a runner. With `like`, its rows are a model's test."""
        scan = TableScan(
            self.files,
            self.options,
            like,
            target=self.target,
            labelled=True,
            in_memory=streaming_on is None,
            map_files=streaming_on.map if streaming_on else None,
        )
        progress.remark(scan.description)
        if like is None and scan.roles.target is not None:
            self.overrides.check_not_naming(scan.roles.target, scan.roles.file_columns)
        return scan

    @property
    def assumed_task(self) -> Task:
        """For choosing how to scan, before the scan has found the task.

        Prediction sets need the rows in memory and intervals do not. A streaming scan can still be
        read whole, so the choice that keeps both open is that of a number.
        """
        return self.options.task or "regress"

    def dataset(self, scan: TableScan, runner: Runner, streams: bool) -> Dataset:
        if streams:
            return Dataset.of_scan(scan, self.design, runner)
        return Dataset.of_table(scan.read_all(), self.design, runner.threads)


def fit_file(file: TableFile, spec: ModelSpec, output: str, processors: Processors) -> FittedModel:
    if file.overrides.encoder is not None and (refusal := spec.kind.encoder_refusal()):
        raise InputError(refusal)  # before a download and minutes of encoding
    if file.design.id is not None and not spec.kind.bytes_per_cell:
        raise InputError(
            say(
                "--id is kept with a model's training rows, and the {model} model keeps none. "
                "Use --ignore for that column, or choose --model knn or auto.",
                model=spec.kind.name,
            )
        )
    streams = _streams(file, spec, processors, file.assumed_task)
    if processors.has_cluster and not streams:
        notify(
            say(
                "The {model} model is fitted in this process, without the cluster.",
                model=spec.kind.name,
            )
        )
        processors = Processors(processors.threads)
    with processors.runner() as runner, storage.new_folder(output) as folder:
        scan = file.scan(runner if streams else None)
        streams = streams and _streams(file, spec, processors, scan.task)
        dataset = file.dataset(scan, runner, streams)
        with progress.task(say("Fitting")):
            audited = Auditor(dataset, file.overrides).audited(spec.kind.uses_missingness)
            fitted = spec.fit(audited, runner.threads, folder)
            storage.save(fitted, output, runner.threads)
    return fitted


def _streams(file: TableFile, spec: ModelSpec, processors: Processors, task: Task) -> bool:
    """Raises if the table can neither stream nor be held."""
    obstacle = spec.option_needing_memory(file.design, task)
    if processors.has_cluster:
        streams = spec.kind.can_stream
    else:
        streams = should_stream(file.files, [spec.kind], obstacle, has_cluster=False)
    if streams and obstacle:
        raise needs_memory(obstacle)
    if not streams:
        require_memory(file.files, spec.kind.name, spec.kind.bytes_per_cell)
    return streams
