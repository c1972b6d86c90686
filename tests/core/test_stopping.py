"""A process cannot end while a worker thread is busy, so workers stop when their caller does."""

from concurrent.futures import CancelledError
from queue import Queue
from threading import Event, current_thread

import numpy as np
import pytest

from nearbayes.core.threads import map_chunks
from nearbayes.models.scorecard.settings import ScorecardSettings
from nearbayes.pipeline.dataset import from_arrays

pytestmark = pytest.mark.slow


def test_a_worker_gives_up_a_fit_once_its_caller_has_stopped():
    X = np.random.default_rng(0).normal(size=(100, 2))
    examples = from_arrays(X, X[:, 0] > 0).examples
    caller = current_thread()
    started = Event()
    stopped = Event()
    outcomes = Queue()

    def work(chunk):
        if current_thread() is caller:
            started.wait(60)
            raise SystemExit
        started.set()
        stopped.wait(60)
        try:
            outcomes.put(ScorecardSettings().fit(examples, 1))
        except CancelledError as error:
            outcomes.put(error)

    with pytest.raises(SystemExit):
        map_chunks(work, 2, 1, threads=2)
    stopped.set()
    assert isinstance(outcomes.get(timeout=60), CancelledError)
