import os
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest

from nearbayes import InputError, KNNClassifier, NaiveBayesClassifier, evaluate, language
from nearbayes.core import processes, reuse
from nearbayes.evaluation import fold_scheduling, fold_testing
from nearbayes.evaluation.fold_scheduling import _Scheduler

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def table():
    random = np.random.default_rng(0)
    X = random.normal(size=(90, 2))
    return X, X[:, 0] + random.normal(size=90) > 0


@pytest.fixture
def sent(monkeypatch):
    """The tasks that a worker was sent. This process takes none until the worker has one."""
    tasks = []
    started = threading.Event()
    run_on = _Scheduler._run_on
    results = _Scheduler.results

    def recorded(self, worker, task):
        tasks.append((task, worker._process))
        started.set()
        return run_on(self, worker, task)

    def once_started(self, names):
        assert self._processes == 1 or started.wait(120)
        return results(self, names)

    monkeypatch.setattr(fold_scheduling, "WORKER_DELAY_SECONDS", 0)
    monkeypatch.setattr(_Scheduler, "_run_on", recorded)
    monkeypatch.setattr(_Scheduler, "results", once_started)
    return tasks


def leave_to_the_worker(monkeypatch, is_theirs):
    """This process waits while the next task is one of these."""
    take = _Scheduler._take

    def patient(self, is_done):
        if threading.current_thread() is threading.main_thread():
            with self._changed:
                self._changed.wait_for(
                    lambda: is_done() or not is_theirs(min(self._waiting, default=None)), 120
                )
        return take(self, is_done)

    monkeypatch.setattr(_Scheduler, "_take", patient)


def test_a_worker_gives_the_same_results_and_its_work_is_reused(table, sent, monkeypatch):
    def run(n_jobs):
        options = {"folds": 2, "recall": 0.7, "n_jobs": n_jobs}
        evaluation = evaluate(*table, model=["knn", "scorecard", "auto"], **options)
        rows = evaluation.predictions("scorecard").to_dicts()
        return evaluation.to_dict(), evaluation.importance("scorecard").to_dicts(), rows

    lookups = []
    digest = reuse._digest

    def recorded(call):
        lookups.append(digest(call) in reuse._known.get())
        return digest(call)

    monkeypatch.setattr(reuse, "_digest", recorded)
    expected = run(1)
    assert not sent
    n_reused = sum(lookups)
    assert n_reused
    lookups.clear()

    # The worker fits kNN and the scorecard, and then leaves auto to this process.
    take = _Scheduler._take

    def before_auto(self, is_done):
        if threading.current_thread() is threading.main_thread():
            return take(self, is_done)
        return take(self, lambda: is_done() or min(self._waiting).model == 2)

    monkeypatch.setattr(_Scheduler, "_take", before_auto)
    leave_to_the_worker(monkeypatch, lambda task: task and task.model < 2)
    assert run(2) == expected
    assert [task for task, _ in sent] == [(0, 0), (0, 1), (1, 0), (1, 1)]
    assert sum(lookups) == n_reused
    assert all(process.returncode is not None for _, process in sent)


def test_a_workers_refusal_is_given_in_the_users_language(table, sent, monkeypatch):
    def refusal(n_jobs):
        models = {"wide": KNNClassifier(n_neighbors=80), "bayes": NaiveBayesClassifier()}
        with language("zh"), pytest.raises(InputError) as error:
            evaluate(*table, model=models, folds=2, n_jobs=n_jobs)
        return str(error.value)

    expected = refusal(1)
    leave_to_the_worker(monkeypatch, lambda task: True)
    assert refusal(2) == expected
    assert not expected.isascii()
    assert (0, 1) not in [task for task, _ in sent]


def test_the_task_of_a_worker_that_dies_is_run_here(table, sent, monkeypatch):
    expected = evaluate(*table, model="bayes", n_jobs=1).to_dict()
    run_on = _Scheduler._run_on

    def killed(self, worker, task):
        worker.kill()
        return run_on(self, worker, task)

    monkeypatch.setattr(_Scheduler, "_run_on", killed)
    assert evaluate(*table, model="bayes", n_jobs=2).to_dict() == expected
    assert len(sent) == 1


@pytest.mark.parametrize("obstacle", ["memory", "embedded Python", "one fold"])
def test_no_worker_is_started_where_it_cannot_help(table, obstacle, monkeypatch):
    counts = []
    workers = _Scheduler.workers
    monkeypatch.setattr(
        _Scheduler, "workers", lambda self: counts.append(self._processes) or workers(self)
    )
    monkeypatch.setattr(fold_testing, "memory_limit", lambda: 1e11)
    evaluate(*table, model="bayes", n_jobs=8)
    if obstacle == "memory":
        monkeypatch.setattr(fold_testing, "memory_limit", lambda: 1.5e9)
    if obstacle == "embedded Python":
        monkeypatch.setattr(sys, "executable", "/usr/bin/uwsgi")
    evaluate(*table, model="bayes", n_jobs=8, holdout=0.3 if obstacle == "one fold" else None)
    assert counts == [5, 1]


def test_what_a_worker_prints_does_not_spoil_its_answer():
    worker = processes.WorkerProcess({})
    try:
        assert worker.call(os.write, 1, b"noise").replayed() == 5
        with pytest.raises(ZeroDivisionError):
            worker.call(divmod, 1, 0).replayed()
    finally:
        worker.close()


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_busy_worker_ends_when_its_parent_is_killed():
    script = """
import os, time
from nearbayes.core.processes import WorkerProcess
worker = WorkerProcess({})
print(worker.call(os.getpid).result, flush=True)
worker.call(time.sleep, 600)
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        pid = int(parent.stdout.readline())
        time.sleep(0.1)
        parent.send_signal(signal.SIGKILL)

    def is_running():
        try:
            return bool(os.readlink(f"/proc/{pid}/exe"))  # noqa: PTH115
        except OSError:
            return False

    for _ in range(600):
        if not is_running():
            break
        time.sleep(0.05)
    assert not is_running()
