"""Where tasks run: in this process, or on Dask's workers with the pipeline's `Cluster`."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from nearbayes.core.threads import map_ahead

Result = TypeVar("Result")


@dataclass
class Runner:
    """Runs tasks in this process. A subclass may send them to other processes."""

    threads: int = 1  # for each task
    workers: int = 1
    remote: bool = False  # whether tasks run in other processes

    def map(self, work: Callable[[Any], Result], items: Iterable[Any]) -> Iterator[Result]:
        """The results in the order of the items, of which only a few are held at a time."""
        return map(work, items)

    def shares(self, paths: Sequence[Path]) -> bool:
        """Whether there are workers, and all of them see these files and can write to folders."""
        return False

    def map_batches(self, work: Callable[[Any], Result], items: Iterable[Any]) -> Iterator[Result]:
        """Like `map`, but here on threads. Several of the items must fit in memory at once."""
        return self.map(work, items) if self.remote else map_ahead(work, items, self.threads)
