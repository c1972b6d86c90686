"""Short chunks of work on a pool of threads.

Numba's own `parallel=True` dies after a fork or under concurrent callers, and one long call
ignores Ctrl-C. Kernels release the GIL instead, and are called here a chunk at a time.
"""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextvars import Context, ContextVar, copy_context
from functools import cache
from itertools import islice
from numbers import Integral
from threading import Event
from typing import Any, TypeVar

from nearbayes.core import progress
from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.core.outcome import Outcome

Item = TypeVar("Item")
Result = TypeVar("Result")

_MAX_ITEMS_AHEAD = 4  # Each holds its memory, and more would only wait for the caller.
# Set once nobody waits for a thread's work, as after Ctrl-C, which only the main thread hears.
# Work inside other work has an event for each.
_cancel_events: ContextVar[tuple[Event, ...]] = ContextVar("cancel_events", default=())


def raise_if_cancelled() -> None:
    """Call it often in long work, since the process cannot end while a thread is busy."""
    if any(event.is_set() for event in _cancel_events.get()):
        raise CancelledError


def thread_count(n_jobs: int | None) -> int:
    """Read `n_jobs` as scikit-learn does: None is one thread, -1 all, -2 all but one."""
    if n_jobs is None:
        return 1
    if not isinstance(n_jobs, int | Integral) or n_jobs == 0:
        raise InputError(
            say("n_jobs is {n_jobs!r}. Give a number of threads, or -1 for all.", n_jobs=n_jobs)
        )
    return int(n_jobs) if n_jobs > 0 else max(1, _processors() + 1 + int(n_jobs))


def map_chunks(
    work: Callable[[slice], Result],
    total: int,
    size: int,
    threads: int,
    label: str | None = "Working",
) -> list[Result]:
    """Call `work` on consecutive slices of `range(total)`, and return the results in order.

    With no `label`, it reports no progress.
    """
    raise_if_cancelled()
    if total <= size:
        return [work(slice(0, total))]
    starts = range(0, total, size)
    waiting = iter(starts)
    results: dict[int, Result] = {}
    stopped = Event()
    cancelled = Event()

    def take_chunks(advance: progress.Advance) -> None:
        try:
            # Checked before taking a chunk, so that a chunk once taken is always finished.
            while not stopped.is_set() and (start := next(waiting, None)) is not None:
                raise_if_cancelled()
                chunk = slice(start, min(start + size, total))
                results[start] = work(chunk)
                advance(chunk.stop - start)
        finally:
            stopped.set()

    with progress.task(label, total) as advance:
        futures = [
            _pool().submit(_cancellable_context(cancelled).run, take_chunks, advance)
            for _ in range(min(threads, len(starts)) - 1)
        ]
        try:
            # The caller works too, so it sees Ctrl-C between chunks and never waits on a busy pool.
            take_chunks(advance)
            for future in futures:
                if not future.cancel():
                    future.result()
        finally:
            cancelled.set()
    return [results[start] for start in starts]


def map_on_threads(
    work: Callable[[Item], Result], items: Sequence[Item], threads: int, label: str | None = None
) -> list[Result]:
    """For a few large items. Notices and errors come in the order that they would on one thread."""
    if not items:
        return []
    if threads <= 1:
        return map_chunks(lambda chunk: work(items[chunk.start]), len(items), 1, 1, label)
    first_failure = len(items)

    def attempt(chunk: slice) -> Outcome:
        nonlocal first_failure
        if chunk.start > first_failure:
            return Outcome(None, [], None)
        outcome = Outcome.of(work, items[chunk.start])
        if outcome.error:
            first_failure = min(first_failure, chunk.start)
        return outcome

    return [outcome.replayed() for outcome in map_chunks(attempt, len(items), 1, threads, label)]


def map_ahead(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Iterator[Result]:
    """`map`, with a few items worked on by other threads while the caller fetches the next.

    Results, notices and errors come in the order that they would on one thread. The first item is
    done alone, so whatever `work` sets up on first use is set up once.
    """
    items = iter(items)
    if threads <= 1:
        yield from map(work, items)
        return
    yield from map(work, islice(items, 1))
    running: deque[tuple[Future[Outcome], Outcome]] = deque()
    cancelled = Event()
    try:
        while True:
            fetched = Outcome.of(next, items)
            context = _cancellable_context(cancelled)
            running.append((_pool().submit(context.run, _apply_to_outcome, fetched, work), fetched))
            # Fetching ends with an error, if only StopIteration. Then all the results are due.
            max_running = 0 if fetched.error else min(threads, _MAX_ITEMS_AHEAD)
            while len(running) > max_running:
                future, item = running.popleft()
                # The caller may itself be in the pool, and so must not wait for a free thread.
                done = _apply_to_outcome(item, work) if future.cancel() else future.result()
                if done.error is fetched.error and isinstance(done.error, StopIteration):
                    done.give_notices()
                    return
                yield done.replayed()
    finally:
        cancelled.set()
        for future, _ in running:
            future.cancel()


def _cancellable_context(cancelled: Event) -> Context:
    context = copy_context()
    context.run(_cancel_events.set, (*_cancel_events.get(), cancelled))
    return context


def _apply_to_outcome(fetched: Outcome, work: Callable[[Any], Any]) -> Outcome:
    if fetched.error:
        return fetched
    done = Outcome.of(work, fetched.result)
    return done._replace(notices=fetched.notices + done.notices)


def _processors() -> int:
    """The usable cores, capped by OMP_NUM_THREADS, which joblib sets in each of its workers."""
    cores = os.cpu_count() or 1
    if hasattr(os, "sched_getaffinity"):
        cores = len(os.sched_getaffinity(0))
    limit = os.environ.get("OMP_NUM_THREADS", "")
    if limit.isdecimal() and int(limit):
        return min(cores, int(limit))
    return cores


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max(4, _processors()), thread_name_prefix="nearbayes")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # A child inherits no threads.
