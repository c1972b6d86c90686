"""What a model hands to the model file, and the checks it makes on getting it back.

Kernels do not check bounds, so nothing from a file reaches one unchecked.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from nearbayes.core.errors import ModelFileError
from nearbayes.core.messages import current_language, say

# JSON values and plain NumPy arrays, nested in dicts and lists to any depth.
State = dict[str, Any]
Number = TypeVar("Number", int, float)


class _Damage(ModelFileError):
    """What is wrong, for `damage_reported` to put in a sentence."""


def require(condition: object, problem: str) -> None:
    if not condition:
        raise _Damage(problem)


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


def checked_number(state: State, key: str, kind: type[Number]) -> Number:
    """One of a model's constants, which is above 0."""
    require(0 < state[key] < 1e9 and kind(state[key]) > 0, f"its {key!r} is out of range")
    return kind(state[key])


def checked_counts(state: State, key: str, *shape: int | None) -> np.ndarray:
    counts = checked_array(state, key, np.float64, *shape)
    require((counts >= 0).all() and np.isfinite(counts).all(), f"its {key!r} are not all counts")
    return counts


@contextmanager
def damage_reported(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise ModelFileError(
            say("{path} is damaged, or too large for this machine.", path=path)
        ) from None
    except Exception as error:  # Bytes that were not written as a model can break anything.
        if type(error) is ModelFileError:
            raise
        # The details are for whoever debugs it, and are in English only.
        detailed = isinstance(error, _Damage) and current_language.get() == "en"
        problem = error if detailed else say("it is cut short or altered")
        raise ModelFileError(
            say(
                "The model file {path} is damaged: {problem}. Copy it again, or fit the model "
                "again.",
                path=path,
                problem=problem,
            )
        ) from error
