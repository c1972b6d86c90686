"""The only Numba code: arrays in, arrays out.

Importing any module of this package imports Numba, which takes longer than a small job does in
plain NumPy. So callers ask `worth_loading` first, and import a kernel inside the branch.
"""

from math import prod

import numpy as np
from numpy.typing import DTypeLike

LOADING_SECONDS = 0.6
_LANES = 8

_numpy_seconds = 0.0


def worth_loading(numpy_seconds: float) -> bool:
    """Whether a job estimated at `numpy_seconds` in NumPy should run on the kernels instead.

    Small jobs add up: once they have cost as much as loading would, the answer is always yes.
    """
    global _numpy_seconds
    _numpy_seconds += numpy_seconds
    return _numpy_seconds >= LOADING_SECONDS


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike = np.float64) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector straddles two."""
    room = np.zeros(prod(shape) + 16, dtype)
    return room[-room.ctypes.data % 64 // room.itemsize :][: prod(shape)].reshape(shape)


def lanes_of_zeros(*shape: int, dtype: DTypeLike = np.float64) -> np.ndarray:
    """Zeros for a kernel, with each line padded to whole vectors."""
    return aligned_zeros((*shape[:-1], -(-shape[-1] // _LANES) * _LANES), dtype)
