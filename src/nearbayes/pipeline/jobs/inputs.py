"""The table that a job learns from, and the processors that it runs on."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cached_property

from nearbayes.core import progress
from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.core.runner import Runner
from nearbayes.core.threads import thread_count
from nearbayes.data.audit.screening import ColumnOverrides
from nearbayes.data.design import Design
from nearbayes.data.schema import Schema
from nearbayes.io.inputs import InputFiles
from nearbayes.io.options import ReadOptions
from nearbayes.io.scan import TableScan


@dataclass(frozen=True)
class TableFile:
    path: str
    options: ReadOptions
    target: str | int = -1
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
            keep=streaming_on is None,
            each=streaming_on.map if streaming_on else None,
        )
        progress.remark(scan.description)
        return scan


@dataclass(frozen=True)
class Processors:
    threads: int | None = None
    workers: int | None = None
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if self.workers and self.scheduler is not None:
            raise InputError(say("--workers starts a cluster and --scheduler joins one. Give one."))
        if self.scheduler == "":
            raise InputError(say("--scheduler is empty. Give an address, such as tcp://HOST:8786."))

    @property
    def cluster(self) -> bool:
        return bool(self.workers or self.scheduler)

    @property
    def here(self) -> Runner:
        return Runner(thread_count(self.threads or -1))

    def runner(self) -> AbstractContextManager[Runner]:
        if not self.cluster:
            return nullcontext(self.here)
        from nearbayes.pipeline import cluster

        if self.workers:
            return cluster.started(self.workers, self.threads)
        return cluster.joined(str(self.scheduler), self.threads)
