"""Labels as sorted classes and a code for each row."""

from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from nearbayes.cells.matching import LevelMatcher, level_text
from nearbayes.core.codes import BLANK
from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.core.messages.wording import quoted_list
from nearbayes.data.factors import factorize_items
from nearbayes.data.sources.frames import factorize_polars, is_pandas

MAX_CLASSES = 10_000


def encode_labels(y: Any) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes in the type given, and each row's int32 code; BLANK for None or NaN."""
    indices, values = _factorize(y)
    if values.dtype == object:
        values = _narrowed(values)
    if values.dtype.kind == "c":
        raise InputError(say("Complex data not supported: labels must be text or whole numbers."))
    if values.dtype.kind == "f":
        odd = values[~np.isfinite(values) | (values != np.trunc(values))]
        if len(odd):
            raise InputError(
                say(
                    "The labels are continuous numbers, such as {value}. nearbayes predicts "
                    "classes, not amounts: choose another label column (--target, or y), or cut "
                    "this one into ranges. If they do name classes, give them as text.",
                    value=odd[0],
                )
            )
    if len(values) > MAX_CLASSES:
        raise InputError(
            say(
                "The labels have {count:,} different values, and the limit is {max_classes:,} "
                "classes. Choose another label column (--target, or y).",
                count=len(values),
                max_classes=MAX_CLASSES,
            )
        )
    try:
        order = np.argsort(values)
    except TypeError:
        types = " and ".join(sorted({type(value).__name__ for value in values}))
        raise InputError(
            say("The labels are of type {types}. Give them all as text.", types=types)
        ) from None
    if (order[1:] < order[:-1]).any():
        indices = np.append(np.argsort(order), BLANK).astype(np.int32)[indices]
    return values[order], indices


def class_code(classes: np.ndarray, label: object, option: str) -> int:
    """Of a label that the user named."""
    names = [level_text(name) for name in classes.tolist()]
    if (code := LevelMatcher({name: at for at, name in enumerate(names)}).code(label)) < 0:
        raise InputError(
            say(
                "{option} is {label!r}, which is not among the classes: {names}.",
                option=option,
                label=label,
                names=quoted_list(names, 10),
            )
        )
    return code


def match_classes(classes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each of the labels of some test rows, its code among a model's classes, or UNSEEN.

    They match as categories do, so that 1 finds 1.000000.
    """
    matcher = LevelMatcher({level_text(label): code for code, label in enumerate(classes.tolist())})
    codes = np.array([matcher.code(label) for label in others.tolist()], np.int32)
    if len(codes) and codes.max() < 0:
        raise InputError(
            say(
                "None of the test labels ({names}) is one of the training labels ({names2}). "
                "Spell them alike.",
                names=quoted_list(others.tolist(), 3),
                names2=quoted_list(classes.tolist(), 3),
            )
        )
    return codes


def _factorize(y: Any) -> tuple[np.ndarray, np.ndarray]:
    """An index for each row, and the distinct labels in any order."""
    if y is None:
        raise InputError(say("Fitting requires y to be passed, but the target y is None."))
    if is_pandas(y, "Series") and not (isinstance(y.dtype, np.dtype) and y.dtype != object):
        indices, distinct = y.factorize()
        return indices.astype(np.int32), np.asarray(distinct.to_numpy())
    if isinstance(y, pl.Series) and (y.has_nulls() or not y.dtype.is_numeric()):
        indices, values = factorize_polars(y)
        return indices, _objects(values)
    # NumPy would turn the list [1, "a"] into text, and NaN beside text into "nan".
    array = np.asarray(y, dtype=object if isinstance(y, list | tuple) else None)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise InputError(
            say(
                "y should be a 1d array, one label a row, but has shape {shape}.", shape=array.shape
            )
        )
    if array.dtype.kind in "OUST":
        try:
            indices, values = factorize_items(array.tolist())
        except TypeError:
            raise InputError(say("Each label must be one text or whole number, or None.")) from None
        return indices, _objects(values).astype(array.dtype)
    return _counted(array) or _sorted(array)


def _counted(array: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """Whole numbers in a narrow range need no sorting."""
    if array.dtype.kind not in "biuf" or not len(array):
        return None
    low, high = array.min().item(), array.max().item()
    if not (-(2**31) < low <= high < 2**31 and high - low < 2**20):
        return None
    offsets = array.astype(np.int32)
    if array.dtype.kind == "f" and (offsets != array).any():
        return None
    if low:
        offsets -= int(low)
    seen = np.zeros(int(high - low) + 1, np.bool_)
    seen[offsets] = True
    indices = offsets if seen.all() else (seen.cumsum(dtype=np.int32) - 1)[offsets]
    return indices, (np.flatnonzero(seen) + int(low)).astype(array.dtype)


def _sorted(array: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    values, indices = np.unique(array, return_inverse=True)
    filled = values == values
    return np.where(filled[indices], indices, BLANK).astype(np.int32), values[filled]


def _objects(values: list[Any]) -> np.ndarray:
    return np.fromiter(values, object, len(values))


def _narrowed(values: np.ndarray) -> np.ndarray:
    """Numbers that came as Python objects, in an array that scikit-learn's metrics accept."""
    if all(isinstance(value, Real | np.bool_ | complex) for value in values):
        return np.array(values.tolist())
    return values
