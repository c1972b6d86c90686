"""BLAS has one thread while any caller asks for that, and is as it was afterwards."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
import scipy.optimize  # noqa: F401  (Its BLAS is counted too.)
from threadpoolctl import threadpool_info, threadpool_limits

from nearbayes.core.blas import one_blas_thread


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@pytest.fixture(autouse=True)
def two_blas_threads():
    """Set by a thread that then ends, since no other may change them while it lives."""
    with ThreadPoolExecutor(1) as thread:
        limit = thread.submit(threadpool_limits, 2, "blas").result()
    if blas_threads() != {2}:
        pytest.skip("this BLAS has no limit for the whole process")
    yield
    with limit:
        pass  # Leaving the block restores the limits, and lets other threads set them.


@pytest.mark.parametrize("first_to_leave", [0, 1])
def test_the_last_of_overlapping_callers_lifts_the_limit(first_to_leave):
    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as other:
        callers = [(one, ExitStack()), (other, ExitStack())]
        for thread, block in callers:
            thread.submit(block.enter_context, one_blas_thread()).result()
        thread, block = callers.pop(first_to_leave)
        thread.submit(block.close).result()
        assert blas_threads() == {1}
        thread, block = callers.pop()
        thread.submit(block.close).result()
        assert blas_threads() == {2}


def test_the_limit_holds_inside_the_users_own():
    with threadpool_limits(2, "blas"):
        with one_blas_thread():
            assert blas_threads() == {1}
        assert blas_threads() == {2}


def test_an_error_lifts_the_limit():
    with pytest.raises(KeyError), one_blas_thread(), one_blas_thread():
        raise KeyError
    assert blas_threads() == {2}
