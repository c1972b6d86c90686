"""Sharing the fits of a cross-validation among processes.

Threads gain little here, because the many short steps of a fit all wait for the GIL. A task is one
model in one fold. Tasks are taken in the order of the models, so that the first models finish
first. Those of one fold run one after another, since each may reuse the results of the last.

This process takes tasks too, and a worker takes none until it has started. So no job waits for a
worker, and one that is lost only returns its task.
"""

import math
import pickle
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from contextvars import copy_context
from threading import Condition, Thread
from typing import NamedTuple

import cloudpickle

from nearbayes.core.errors import InputError
from nearbayes.core.outcome import Outcome
from nearbayes.core.processes import WorkerLost, WorkerProcess
from nearbayes.core.reuse import KnownResults, reusing
from nearbayes.core.runner import Runner
from nearbayes.evaluation.fold_testing import FoldResult, SplitFitters
from nearbayes.kernels import cache, warmup

# Takes the names of the models, the fold and the number of threads.
RunFold = Callable[[Sequence[str], int, int], FoldResult]

# Starting a worker takes about a second. Work that ends this soon starts none.
WORKER_DELAY_SECONDS = 0.15

_run_fold_in_worker: RunFold


@contextmanager
def scheduled(
    run_fold: RunFold, models: Sequence[str], fitters: SplitFitters, runner: Runner | None
) -> Iterator[Callable[[Sequence[str]], Iterator[FoldResult]]]:
    """Gives a function from the names of some models to their results, fold by fold.

    For a table in memory it takes one model at a time. Any workers end with the block.
    """
    folds = range(len(fitters.split))
    threads = fitters.dataset.runner.threads
    if not fitters.dataset.in_memory:
        yield lambda names: (run_fold(names, fold, threads) for fold in folds)
    elif runner and runner.remote:
        yield lambda names: runner.map(lambda fold: run_fold(names, fold, threads), folds)
    else:
        scheduler = _Scheduler(run_fold, models, len(folds), threads, fitters.n_processes)
        with scheduler.workers():
            yield scheduler.results


class _Task(NamedTuple):
    model: int
    fold: int


class _Scheduler:
    def __init__(
        self, run_fold: RunFold, models: Sequence[str], n_folds: int, threads: int, processes: int
    ) -> None:
        self._run_fold = run_fold
        self._models = list(models)
        self._n_folds = n_folds
        self._threads = threads
        self._processes = processes
        self._known: list[KnownResults] = [{} for _ in range(n_folds)]
        self._changed = Condition()  # It guards all that follows.
        self._waiting = {_Task(m, fold) for m in range(len(models)) for fold in range(n_folds)}
        self._busy_folds: set[int] = set()
        self._outcomes: dict[_Task, Outcome] = {}
        self._workers: list[WorkerProcess] = []
        self._is_closed = False

    @contextmanager
    def workers(self) -> Iterator[None]:
        pickled = cloudpickle.dumps(self._run_fold) if self._processes > 1 else b""
        with ExitStack() as stack:
            for _ in range(self._processes - 1):
                thread = Thread(target=copy_context().run, args=(self._supply_worker, pickled))
                thread.start()
                stack.callback(thread.join)
                stack.callback(self._close)
            yield

    def results(self, names: Sequence[str]) -> Iterator[FoldResult]:
        """Of one model, by fold. Notices and errors come as they would from one process."""
        (name,) = names
        for fold in range(self._n_folds):
            yield self._outcome_of(_Task(self._models.index(name), fold)).replayed()

    def _outcome_of(self, wanted: _Task) -> Outcome:
        while task := self._take(lambda: wanted in self._outcomes):
            with reusing(self._known[task.fold]):
                self._finish(task, Outcome.of(self._run_fold, *self._arguments(task)))
        return self._outcomes.pop(wanted)

    def _take(self, is_done: Callable[[], bool]) -> _Task | None:
        """Wait for the first task whose fold is free, or else until the taker is done."""
        with self._changed:
            while not is_done():
                free = [task for task in self._waiting if task.fold not in self._busy_folds]
                if free:
                    task = min(free)
                    self._waiting.remove(task)
                    self._busy_folds.add(task.fold)
                    return task
                self._changed.wait()
        return None

    def _arguments(self, task: _Task) -> tuple[list[str], int, int]:
        """The last tasks get more threads, since the other processes have nothing left to take."""
        sharing = min(self._processes, len(self._waiting) + 1)
        return [self._models[task.model]], task.fold, math.ceil(self._threads / sharing)

    def _finish(self, task: _Task, outcome: Outcome | None) -> None:
        """With no outcome, the task is left for another process."""
        with self._changed:
            self._busy_folds.remove(task.fold)
            if outcome is None:
                self._waiting.add(task)
            else:
                self._outcomes[task] = outcome
                if outcome.error:  # Nobody will ask for the model's later folds.
                    later = range(task.fold + 1, self._n_folds)
                    self._waiting -= {_Task(task.model, fold) for fold in later}
            self._changed.notify_all()

    def _supply_worker(self, pickled: bytes) -> None:
        """On a thread: start a worker, and pass it tasks until either is at an end."""
        with suppress(WorkerLost):
            with self._changed:
                if self._changed.wait_for(lambda: self._is_closed, WORKER_DELAY_SECONDS):
                    return
                worker = WorkerProcess(self._worker_variables())
                self._workers.append(worker)
            with closing(worker):
                _result_from(worker.call(_prepare_worker, pickled))
                while task := self._take(lambda: self._is_closed or not self._waiting):
                    outcome = None
                    try:
                        outcome = self._run_on(worker, task)
                    finally:
                        self._finish(task, outcome)

    def _run_on(self, worker: WorkerProcess, task: _Task) -> Outcome:
        known = self._known[task.fold]
        outcome = worker.call(_run_in_worker, known, *self._arguments(task))
        if isinstance(outcome.error, InputError):
            return outcome
        result, known_now = _result_from(outcome)
        known.update(known_now)
        return outcome._replace(result=result)

    def _worker_variables(self) -> dict[str, str]:
        return {
            "POLARS_MAX_THREADS": str(math.ceil(self._threads / self._processes)),
            "OPENBLAS_NUM_THREADS": "1",
            "MKL_NUM_THREADS": "1",
            "NEARBAYES_BACKGROUND_COMPILE": "0",  # This process starts the compiler.
        }

    def _close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()
            for worker in self._workers:
                worker.kill()


def _result_from(outcome: Outcome) -> tuple[FoldResult, KnownResults]:
    """After an unexpected error the task is run again here, where the error has its traceback."""
    if outcome.error:
        raise WorkerLost from outcome.error
    return outcome.result


def _prepare_worker(pickled: bytes) -> None:
    global _run_fold_in_worker
    _run_fold_in_worker = pickle.loads(pickled)
    if cache.complete_folder():
        warmup.load()


def _run_in_worker(
    known: KnownResults, names: Sequence[str], fold: int, threads: int
) -> tuple[FoldResult, KnownResults]:
    with reusing(known):
        return _run_fold_in_worker(names, fold, threads), known
