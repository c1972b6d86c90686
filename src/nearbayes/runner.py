"""Where work is done. This one does it here; `scale.cluster.Cluster` does it on Dask's workers."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

Result = TypeVar("Result")


@dataclass
class Runner:
    threads: int = 1  # for each task
    workers: int = 1
    remote: bool = False  # whether tasks run in other processes

    def map(self, work: Callable[[Any], Result], items: Iterable[Any]) -> Iterator[Result]:
        """The results in the order of the items, of which only a few are held at a time."""
        return map(work, items)
