"""The options that move the work to a Dask cluster."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Annotated

from nearbayes.cli.options import General
from nearbayes.cli.parsing import Option, whole_number
from nearbayes.errors import InputError
from nearbayes.scale.runner import Runner

_cluster = partial(Option, section="cluster (needs the dask extra)")


@dataclass(frozen=True)
class ClusterOptions:
    workers: Annotated[
        int | None, _cluster("Start N on this machine.", type=whole_number(1), metavar="N")
    ] = None
    scheduler: Annotated[str | None, _cluster("Join a running cluster.", metavar="ADDRESS")] = None

    def __post_init__(self) -> None:
        if self.workers and self.scheduler is not None:
            raise InputError("--workers starts a cluster and --scheduler joins one. Give one.")
        if self.scheduler == "":
            raise InputError("--scheduler is empty. Give an address, such as tcp://HOST:8786.")

    @property
    def given(self) -> bool:
        return bool(self.workers or self.scheduler)

    def runner(self, general: General) -> AbstractContextManager[Runner]:
        if not self.given:
            return nullcontext(Runner(general.thread_count))
        from nearbayes.scale import cluster

        if self.workers:
            return cluster.started(self.workers, general.threads)
        return cluster.joined(str(self.scheduler), general.threads)
