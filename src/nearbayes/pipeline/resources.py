"""What a job may use: threads or a cluster, and the memory that decides whether it streams."""

import os
import sys
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

from nearbayes.core.errors import InputError, notify
from nearbayes.core.messages import say
from nearbayes.core.runner import Runner
from nearbayes.core.threads import thread_count
from nearbayes.io.inputs import InputFiles
from nearbayes.models.protocol import Settings

# Up to this size, one reading is quicker than streaming and takes no more memory.
STREAMED_CELLS = 4_000_000
_BYTES_PER_CELL_IN_MEMORY = 50
_CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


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
    def has_cluster(self) -> bool:
        return bool(self.workers or self.scheduler)

    @property
    def here(self) -> Runner:
        """This process, whether there is a cluster or not."""
        return Runner(thread_count(self.threads or -1))

    def runner(self) -> AbstractContextManager[Runner]:
        if not self.has_cluster:
            return nullcontext(self.here)
        from nearbayes.pipeline import cluster

        if self.workers:
            return cluster.started(self.workers, self.threads)
        return cluster.joined(str(self.scheduler), self.threads)


def should_stream(
    files: InputFiles, kinds: Iterable[type[Settings]], obstacle: str | None, has_cluster: bool
) -> bool:
    """Models that keep no rows stream, if the table is large or there are workers to share it.

    `obstacle` is an option that needs the rows in memory.
    """
    if not all(kind.can_stream and not kind.bytes_per_cell for kind in kinds):
        return False
    is_large = files.size_in_cells > STREAMED_CELLS
    if not obstacle:
        return has_cluster or is_large
    if is_large:
        require_memory(files, obstacle, _BYTES_PER_CELL_IN_MEMORY)
        notify(
            say("{option} cannot stream, so the whole table is read into memory.", option=obstacle)
        )
    return False


def needs_memory(option: str) -> InputError:
    return InputError(
        say(
            "{option} needs all the rows in memory, so this model cannot be fitted in parts. Leave "
            "it out, or fit without a cluster.",
            option=option,
        )
    )


def require_memory(files: InputFiles, name: str, bytes_per_cell: int) -> None:
    """Refuse a model or an option that holds the training rows, if they would not fit."""
    needed = files.size_in_cells * bytes_per_cell
    limit = memory_limit()
    if needed > limit:
        raise InputError(
            say(
                "{file} has about {cells:,.0f} cells, for which {name} needs about {needed:,.1f} "
                "GB of memory; there is {limit:,.1f} GB. Use --model bayes, which streams, or "
                "fewer rows; or shard kNN with `fit --model knn --workers N` (or --scheduler "
                "ADDRESS).",
                file=files.name,
                cells=files.estimated_cells,
                name=name,
                needed=needed / 1e9,
                limit=limit / 1e9,
            )
        )


def memory_limit() -> float:
    """The least of the machine's bytes, its container's and this process's. Unknown on Windows."""
    if sys.platform == "win32":
        return float("inf")
    import resource

    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    limits += [resource.getrlimit(name)[0] for name in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    for path in _CGROUP_LIMITS:
        with suppress(OSError, ValueError):  # There is none, or it is "max".
            limits.append(int(Path(path).read_text()))
    return min(limit for limit in limits if limit > 0)
