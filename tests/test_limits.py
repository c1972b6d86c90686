"""Memory and threads stay within bounds."""

import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.optimize  # noqa: F401  (Its BLAS is counted too.)
from threadpoolctl import threadpool_info, threadpool_limits

from nearbayes import AutoClassifier
from nearbayes.search.brute_force import BruteForceSearch
from nearbayes.search.neighborhoods import MetricSpace

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::nearbayes.NearbayesWarning")]


@pytest.mark.parametrize("classes", [1000, 2000])
def test_many_classes_take_auto_little_memory(classes):
    X = np.random.default_rng(0).normal(size=(2000, 10))
    y = np.arange(2000) % classes
    AutoClassifier().fit(X, y % 2).predict(X)  # Libraries and kernels are not what is measured.
    tracemalloc.start()
    try:
        answers = AutoClassifier(n_jobs=1).fit(X, y).predict_proba(X)
        assert tracemalloc.get_traced_memory()[1] < 2 * answers.nbytes + 110e6
    finally:
        tracemalloc.stop()


def test_fits_at_once_leave_blas_as_it_was():
    X = np.random.default_rng(0).normal(size=(400, 3))
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda n: AutoClassifier().fit(X[:n], X[:n, 0] > 0), [60, 200, 400]))
        assert {p["num_threads"] for p in threadpool_info() if p["user_api"] == "blas"} == {2}


def test_a_search_in_numpy_hands_on_its_results_in_bulk():
    """Scoring 25 values of k has a fixed cost, which was once paid for every two rows."""
    points = np.random.default_rng(0).normal(size=(6000, 2))
    engine = BruteForceSearch(points, MetricSpace(np.ones(2), 2, False))
    _, size = engine.plan(points, 50, 1)
    assert size > 100 and len(list(engine.search(points, np.arange(size), 50))) == 1
