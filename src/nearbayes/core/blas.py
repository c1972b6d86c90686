"""Holding BLAS to one thread, where our own threads use the cores better."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from threading import Lock, Thread
from typing import Any

_lock = Lock()
_n_callers = 0
_process_limit: Any = None


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Some builds of BLAS have one limit for the process, and others have one for each thread."""
    libraries = _libraries()
    with _process_limited(libraries), libraries.limit(limits=1):
        yield


@cache
def _libraries() -> Any:
    import scipy.optimize  # noqa: F401  (Loads SciPy's own BLAS, so that it is limited too.)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def _process_limited(libraries: Any) -> Iterator[None]:
    """Callers may overlap, so the first sets the limit and the last lifts it."""
    global _n_callers
    with _lock:
        _n_callers += 1
    try:
        with _lock:
            if _process_limit is None:
                _on_new_thread(lambda: _set_limit(libraries))
        yield
    finally:
        with _lock:
            _n_callers -= 1
            if not _n_callers:
                _on_new_thread(_lift_limit)


def _set_limit(libraries: Any) -> None:
    global _process_limit
    _process_limit = libraries.limit(limits=1)


def _lift_limit() -> None:
    global _process_limit
    if _process_limit is not None:
        _process_limit.restore_original_limits()
    _process_limit = None


def _on_new_thread(work: Callable[[], None]) -> None:
    """While the thread that set OpenBLAS's limit lives, threadpoolctl lets no other change it."""
    thread = Thread(target=work)
    thread.start()
    thread.join()
