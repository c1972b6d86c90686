"""Sharing a few long jobs evenly among threads."""

from collections import deque
from collections.abc import Iterable, Iterator

from nearbayes.core.threads import map_on_threads


def take_turns(jobs: Iterable[Iterator[None]], threads: int) -> None:
    """Run generators to their ends. A thread takes one step of the job that has waited longest.

    Three jobs on two threads thus end together, where whole jobs would leave one thread idle.
    """
    waiting = deque(jobs)

    def take_steps(_: int) -> None:
        while True:
            try:
                job = waiting.popleft()
            except IndexError:  # Each job that is left has a thread already.
                return
            for _step in job:
                waiting.append(job)
                break

    map_on_threads(take_steps, range(min(threads, len(waiting))), threads)
