"""Where work is done. This one does it here; `scale.cluster.Cluster` does it on Dask's workers."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from nearbayes.core.threads import map_ahead

Result = TypeVar("Result")


@dataclass
class Runner:
    threads: int = 1  # for each task
    workers: int = 1
    remote: bool = False  # whether tasks run in other processes

    def map(self, work: Callable[[Any], Result], items: Iterable[Any]) -> Iterator[Result]:
        """The results in the order of the items, of which only a few are held at a time."""
        return map(work, items)

    def shares(self, paths: Sequence[Path]) -> bool:
        """Whether there are workers, and they all have these very files and writable folders."""
        return False

    def map_batches(self, work: Callable[[Any], Result], items: Iterable[Any]) -> Iterator[Result]:
        """`map`, for items that are light enough for several to be worked on here at once."""
        return self.map(work, items) if self.remote else map_ahead(work, items, self.threads)
