"""The only Numba code, and the dispatcher that chooses between it and NumPy.

Importing a module of kernels imports Numba, which takes longer than a small job does in plain
NumPy. So every kernel has a NumPy twin, and a caller chooses a backend once for each job:

    @kernels.dispatch("encoding.look_up")
    def _look_up(indices, table, starts): ...  # the NumPy twin

    backend = kernels.choose_backend(numpy_seconds=3e-9 * indices.size)
    _look_up(backend, indices, table, starts)

The kernel's module is imported by the first call on the Numba backend, and not before.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property, partial, update_wrapper
from importlib import import_module
from math import prod
from typing import Any, Concatenate, Generic, NamedTuple, ParamSpec, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from nearbayes.kernels import cache, warmup

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

# The time to import Numba and load some cached kernels. 0 forces kernels, and infinity bars them.
LOADING_SECONDS = 0.5
_COMPILING_TO_LOADING_RATIO = 20  # measured on the kernels of a search
_SIMD_LANES = 8
_CACHE_LINE_BYTES = 64

_total_numpy_seconds = 0.0  # the estimates of all jobs so far
_compiled_in_foreground = False  # whether a long job has waited for its kernels to compile
_forced = ContextVar("forced", default=False)


class Backend(NamedTuple):
    """What a job runs on: `NUMPY` or `NUMBA`."""

    compiled: bool

    def __bool__(self) -> bool:
        raise TypeError("A backend has no truth value. Read its `compiled`.")


NUMPY = Backend(compiled=False)
NUMBA = Backend(compiled=True)


def choose_backend(numpy_seconds: float) -> Backend:
    """The backend for a job that is estimated to take `numpy_seconds` in NumPy.

    A job waits for the kernels only if it would still finish sooner. Once shorter jobs have
    together cost as much as loading would, the kernels are warmed up in the background, and NumPy
    answers until they are ready.
    """
    global _total_numpy_seconds, _compiled_in_foreground
    if jit_is_disabled():
        return NUMPY
    _total_numpy_seconds += numpy_seconds
    if _total_numpy_seconds < LOADING_SECONDS:
        return NUMBA if _forced.get() else NUMPY
    if warmup.is_warm or not LOADING_SECONDS or _forced.get():
        return NUMBA
    if numpy_seconds >= LOADING_SECONDS:
        if cache.complete_folder():
            warmup.load()
            return NUMBA
        if numpy_seconds >= _COMPILING_TO_LOADING_RATIO * LOADING_SECONDS:
            _compiled_in_foreground = True
        if _compiled_in_foreground:
            return NUMBA
    warmup.start()
    return NUMPY


def expect(numpy_seconds: float) -> None:
    """Announce work of many short jobs, which would together take `numpy_seconds` in NumPy.

    If that is worth the kernels, the jobs get them from the start, and not only once they have
    spent the time of loading in NumPy. Nothing waits here for a compiler.
    """
    if numpy_seconds >= LOADING_SECONDS:
        choose_backend(LOADING_SECONDS)


class Dispatcher(Generic[Parameters, Result]):
    """A NumPy function and its kernel. A call takes the backend, and then their arguments."""

    def __init__(self, target: str, numpy_twin: Callable[Parameters, Result]) -> None:
        self._target = target
        self._numpy_twin = numpy_twin
        self._adapter: Callable[..., Result] | None = None
        update_wrapper(self, numpy_twin, updated=())

    def __call__(
        self, backend: Backend, /, *args: Parameters.args, **kwargs: Parameters.kwargs
    ) -> Result:
        function = self._compiled if backend.compiled else self._numpy_twin
        return function(*args, **kwargs)

    def adapter(
        self, function: Callable[Concatenate[Any, Parameters], Result]
    ) -> Callable[Concatenate[Any, Parameters], Result]:
        """Register the caller of a kernel that needs other arguments than its twin does.

        On the Numba backend, `function` gets the target and then the twin's arguments.
        """
        self._adapter = function
        return function

    @cached_property
    def _compiled(self) -> Callable[..., Result]:
        module_name, _, kernel_name = self._target.partition(".")
        target: Any = import_module(f"{__name__}.{module_name}")
        if kernel_name:
            target = getattr(target, kernel_name)
        return partial(self._adapter, target) if self._adapter else target


def dispatch(
    target: str,
) -> Callable[[Callable[Parameters, Result]], Dispatcher[Parameters, Result]]:
    """Make a function the NumPy twin of `target`, which is "module.kernel" in this package.

    For an adapter that needs several of a module's kernels or constants, it is just "module".
    """
    return lambda numpy_twin: Dispatcher(target, numpy_twin)


def jit_is_disabled() -> bool:
    """Numba would then leave the kernels as Python, which cannot run their intrinsics."""
    return os.environ.get("NUMBA_DISABLE_JIT", "0") not in ("", "0")


@contextmanager
def compiling_all() -> Iterator[None]:
    """Run the block's jobs on Numba. They must call every kernel, so the cache is then complete."""
    global _total_numpy_seconds
    token = _forced.set(True)
    try:
        with warmup.compile_lock():
            yield
            cache.mark_complete()
    finally:
        _forced.reset(token)
    warmup.load()
    _total_numpy_seconds += LOADING_SECONDS


def as_input(array: np.ndarray) -> np.ndarray:
    """Contiguous and read-only, since Numba compiles a kernel again for each kind of array."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike = np.float64) -> np.ndarray:
    """Zeros that start on a cache line, so that no SIMD vector straddles two lines."""
    size = prod(shape)
    buffer = np.zeros(size + 16, dtype)
    start = -buffer.ctypes.data % _CACHE_LINE_BYTES // buffer.itemsize
    return buffer[start : start + size].reshape(shape)


def padded_zeros(*shape: int, dtype: DTypeLike = np.float64) -> np.ndarray:
    """Aligned zeros whose last axis is padded to whole SIMD vectors."""
    n_vectors = -(-shape[-1] // _SIMD_LANES)
    return aligned_zeros((*shape[:-1], n_vectors * _SIMD_LANES), dtype)
