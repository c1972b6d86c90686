"""The only Numba code: arrays in, arrays out.

Importing a module of kernels imports Numba, which takes longer than a small job does in
plain NumPy. So callers ask `worth_loading` first, and import a kernel inside the branch.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from math import prod

import numpy as np
from numpy.typing import DTypeLike

from nearbayes.kernels import store, warming

LOADING_SECONDS = 0.5  # For Numba and some stored kernels. 0 forces them, and infinity bars them.
_COMPILING = 20  # takes this many times as long, for the kernels of a search
_LANES = 8

_numpy_seconds = 0.0
_waited = False  # whether a long job has had its kernels compiled
_forced = ContextVar("forced", default=False)


def jit_is_disabled() -> bool:
    """Numba would then leave the kernels as Python, which cannot run their intrinsics."""
    return os.environ.get("NUMBA_DISABLE_JIT", "0") not in ("", "0")


def worth_loading(numpy_seconds: float) -> bool:
    """Whether a job estimated at `numpy_seconds` in NumPy should run on the kernels instead.

    A job waits for them only if it would still finish sooner. Once shorter ones have cost as much
    as loading would, the kernels are made ready in the background, and NumPy answers until then.
    """
    global _numpy_seconds, _waited
    if jit_is_disabled():
        return False
    _numpy_seconds += numpy_seconds
    if _numpy_seconds < LOADING_SECONDS:
        return _forced.get()
    if warming.is_warm or not LOADING_SECONDS or _forced.get():
        return True
    if numpy_seconds >= LOADING_SECONDS:
        if store.complete_folder():
            warming.load()
            return True
        _waited |= numpy_seconds >= _COMPILING * LOADING_SECONDS
        if _waited:
            return True
    warming.start()
    return False


@contextmanager
def rehearsal() -> Iterator[None]:
    """The block's jobs all run on kernels. They must call every one, which is then ready."""
    global _numpy_seconds
    token = _forced.set(True)
    try:
        with warming.turn_to_compile():
            yield
            store.mark_complete()
    finally:
        _forced.reset(token)
    warming.load()
    _numpy_seconds += LOADING_SECONDS


def as_input(array: np.ndarray) -> np.ndarray:
    """Contiguous and read-only, since Numba compiles a kernel again for each kind of array."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike = np.float64) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector straddles two."""
    room = np.zeros(prod(shape) + 16, dtype)
    return room[-room.ctypes.data % 64 // room.itemsize :][: prod(shape)].reshape(shape)


def lanes_of_zeros(*shape: int, dtype: DTypeLike = np.float64) -> np.ndarray:
    """Zeros for a kernel, with each line padded to whole vectors."""
    return aligned_zeros((*shape[:-1], -(-shape[-1] // _LANES) * _LANES), dtype)
