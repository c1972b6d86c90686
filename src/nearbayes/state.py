"""What a model hands to the model file, and the checks it makes on getting it back.

Kernels do not check bounds, so nothing from a file reaches one unchecked.
"""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from nearbayes.errors import ModelFileError

# JSON values and plain NumPy arrays, nested in dicts and lists to any depth.
State = dict[str, Any]


def require(condition: object, problem: str) -> None:
    if not condition:
        raise ModelFileError(problem)


def checked_array(state: State, key: str, dtype: DTypeLike, *shape: int | None) -> np.ndarray:
    """The array under `key`, if it has this type and shape. None in the shape allows any length."""
    array = state[key]
    require(
        isinstance(array, np.ndarray)
        and array.dtype == dtype
        and array.ndim == len(shape)
        and all(want in (None, got) for want, got in zip(shape, array.shape, strict=True)),
        f"its array {key!r} has the wrong type or shape",
    )
    return np.asarray(array, order="C")
