"""Work on a Dask cluster.

A task gets all that it needs as arguments or from storage, and nothing is scattered. So when a
worker dies, the scheduler runs its tasks again, with the same results.
"""

import logging
import os
import pickle
import pkgutil
import signal
import sys
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from multiprocessing import resource_tracker
from pathlib import Path
from typing import Any

import cloudpickle

from nearbayes import __version__
from nearbayes.core.errors import InputError
from nearbayes.core.messages import current_language, language, say
from nearbayes.core.outcome import Outcome
from nearbayes.core.runner import Result, Runner
from nearbayes.core.threads import thread_count

try:
    import dask
    import distributed
except ImportError as error:
    raise InputError(
        say("A cluster needs the dask extra. Run: pip install 'nearbayes[dask]'")
    ) from error

PATIENCE_SECONDS = 10
_WORKER_BYTES = 500_000_000
_THREAD_LIMITS = ("POLARS_MAX_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS")


class Cluster(Runner):
    def __init__(self, client: distributed.Client, threads: int = 1) -> None:
        super().__init__(threads, max(1, sum(client.nthreads().values())), remote=True)
        self.client = client
        _check_versions(client)

    def map(self, work: Callable[[Any], Result], items: Iterable[Any]) -> Iterator[Result]:
        # Sent once and not with every task, since it may hold a whole model.
        shared = self._submit(pickle.loads, cloudpickle.dumps(work))
        running: deque[distributed.Future] = deque()
        try:
            for item in items:
                running.append(self._submit(_run, shared, item, current_language.get()))
                if len(running) > 2 * self.workers:
                    yield _result_of(running.popleft())
            while running:
                yield _result_of(running.popleft())
        finally:
            for future in (shared, *running):
                future.release()

    def shares(self, paths: Sequence[Path]) -> bool:
        try:
            states = self.client.run(_file_states, paths).values()
        except (OSError, ImportError):
            return False
        return list(states) == [_file_states(paths)] * len(states)

    def _submit(self, function: Callable[..., Any], *arguments: Any) -> distributed.Future:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self.client.compute(dask.delayed(function, pure=False)(*arguments))


def current() -> Cluster:
    """The cluster of the caller's own client."""
    try:
        return Cluster(distributed.get_client())
    except ValueError:
        raise InputError(
            say("There is no Dask cluster. Make a distributed.Client first.")
        ) from None


@contextmanager
def started(workers: int, threads: int | None) -> Iterator[Cluster]:
    """Processes on this machine, which listen on loopback only and end with the block."""
    threads = threads or max(1, thread_count(-1) // workers)
    max_workers = max(1, distributed.system.MEMORY_LIMIT // _WORKER_BYTES)
    if workers > max_workers:
        raise InputError(
            say(
                "--workers is {workers}, but there is memory for {most}. Give fewer.",
                workers=workers,
                most=max_workers,
            )
        )
    # A paused worker waits for stored results to shrink. There are none, so it would wait for ever.
    unpaused = dask.config.set({"distributed.worker.memory.pause": False})
    with unpaused, _silenced(), ExitStack() as stack:
        with _sigint_blocked():
            local = distributed.LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                processes=True,
                host="127.0.0.1",
                dashboard_address=None,
                scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # Its health check.
                memory_limit=distributed.system.MEMORY_LIMIT // workers,
                silence_logs=logging.CRITICAL,
                env=dict.fromkeys(_THREAD_LIMITS, str(threads)),
            )
            stack.enter_context(local)
        client = stack.enter_context(distributed.Client(local, set_as_default=False))
        yield Cluster(client, threads)


@contextmanager
def joined(address: str, threads: int | None) -> Iterator[Cluster]:
    """Someone else's cluster, which is left running."""
    with _silenced(), ExitStack() as stack:
        try:
            client = distributed.Client(address, timeout=PATIENCE_SECONDS, set_as_default=False)
            stack.enter_context(client).wait_for_workers(1, PATIENCE_SECONDS)
        except (OSError, ValueError, RuntimeError) as error:
            raise InputError(
                say(
                    "No Dask scheduler with workers answers at {address} ({error}). Check "
                    "--scheduler, or use --workers N to run on this machine.",
                    address=address,
                    error=error,
                )
            ) from error
        yield Cluster(client, threads or 1)


def _file_states(paths: Sequence[Path]) -> list[object]:
    return list(map(_file_state, paths))


def _file_state(path: Path) -> object:
    """What would differ for a stale copy of a file, or for another user."""
    if path.is_dir():
        return os.access(path, os.W_OK)
    status = path.stat()
    return os.access(path, os.R_OK), status.st_size, int(status.st_mtime)


def _check_versions(client: distributed.Client) -> None:
    """Refuse a cluster that has another version. The scheduler counts, as it unpickles tasks."""
    # A call to the standard library, so that it can be sent where nearbayes is absent.
    question = pkgutil.resolve_name, "nearbayes:__version__"
    try:
        versions = {client.run_on_scheduler(*question), *client.run(*question).values()}
    except ImportError:
        versions = {"none"}
    if others := versions - {__version__}:
        raise InputError(
            say(
                "The cluster's scheduler and workers all need nearbayes {version}, and some have "
                "another version ({value}). Install this one there.",
                version=__version__,
                value=min(others),
            )
        )


@contextmanager
def _silenced() -> Iterator[None]:
    """Dask logs whatever it recovers from. What it cannot recover from is raised."""
    with distributed.utils.silence_logging_cmgr(logging.CRITICAL):
        yield


@contextmanager
def _sigint_blocked() -> Iterator[None]:
    """A terminal sends Ctrl-C to the workers too, but it is for this process to stop them."""
    if sys.platform == "win32":
        yield
        return
    resource_tracker.ensure_running()  # Its first start would lift the mask.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _run(work: Callable[[Any], Any], item: Any, language_code: str) -> Outcome:
    """On a worker. Notices and mistakes in the input are results, for the user's process."""
    with language(language_code):
        outcome = Outcome.of(work, item)
    if outcome.error and not isinstance(outcome.error, InputError):
        raise outcome.error
    return outcome


def _result_of(future: distributed.Future) -> Any:
    try:
        outcome = future.result()
    except distributed.KilledWorker as error:
        raise InputError(
            say(
                "Every worker that took one part of the work died, most likely for lack of "
                "memory. Use fewer workers, or give each more memory."
            )
        ) from error
    except ImportError as error:
        raise InputError(
            say("{error} on a worker. Install this version of nearbayes there.", error=error)
        ) from error
    except distributed.client.FutureCancelledError as error:
        raise InputError(
            say("The cluster stopped before the work was done. Run it again.")
        ) from error
    return outcome.replayed()
