"""The user's `y`: as sorted classes and a code for each row, or as numbers."""

from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from nearbayes.cells.levels import LevelMatcher, level_text
from nearbayes.core.codes import BLANK, count_codes
from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.core.messages.wording import quoted_list
from nearbayes.data.factors import factorize_by_sorting, factorize_items
from nearbayes.data.sources.frames import factorize_polars, is_pandas

MAX_CLASSES = 10_000
NO_CLASSES = np.empty(0, object)  # those of a numeric target
MAX_AMOUNT = 1e100  # The sum of squared errors must stay finite.
_MAX_COUNTED_RANGE = 2**20


def encode_labels(y: Any) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes in the type given, and each row's int32 code; BLANK for None or NaN."""
    indices, classes = _factorize(y)
    if classes.dtype == object:
        classes = _unbox_numbers(classes)
    _check_classes(classes)
    try:
        order = np.argsort(classes)
    except TypeError:
        types = " and ".join(sorted({type(label).__name__ for label in classes}))
        raise InputError(
            say("The labels are of type {types}. Give them all as text.", types=types)
        ) from None
    if (order[1:] < order[:-1]).any():
        code_of_index = np.append(np.argsort(order), BLANK).astype(np.int32)
        indices = code_of_index[indices]
    return classes[order], indices


def encode_amounts(y: Any) -> np.ndarray:
    """A numeric target as a new float64 array, with NaN for None or NaN."""
    _require_given(y)
    if is_pandas(y, "Series") and not isinstance(y.dtype, np.dtype):
        y = y.to_numpy(object, na_value=None)
    array = as_vector(y)
    if array.dtype.kind == "c":
        raise InputError(say("Complex data not supported: the target must be real numbers."))
    if array.dtype.kind in "biuf":
        amounts = array.astype(np.float64)
    else:
        # NumPy would turn a date into a count of nanoseconds, so each item is looked at.
        items = array.tolist() if array.dtype.kind in "OUT" else list(map(str, array))
        amounts = np.array(list(map(_as_amount, items)), np.float64)
    too_large = amounts[np.abs(amounts) > MAX_AMOUNT]
    if len(too_large):
        raise InputError(
            say(
                "The target holds {value}, which is infinity or too large: the limit is {limit}. "
                "Correct that row, or leave its target blank.",
                value=too_large[0],
                limit=MAX_AMOUNT,
            )
        )
    return amounts + 0.0  # which turns -0.0 into 0.0


def require_one_per_row(values: np.ndarray, n_rows: int) -> None:
    if len(values) != n_rows:
        raise InputError(
            say(
                "X has {rows:,} rows but y has {labels:,} labels. Give one label a row.",
                rows=n_rows,
                labels=len(values),
            )
        )


def class_code(classes: np.ndarray, label: object, option: str) -> int:
    """The code of a label that the user gave to an option."""
    code = _matcher(classes).code(label)
    if code < 0:
        raise InputError(
            say(
                "{option} is {label!r}, which is not among the classes: {names}.",
                option=option,
                label=label,
                names=quoted_list([level_text(name) for name in classes.tolist()], 10),
            )
        )
    return code


def match_classes(classes: np.ndarray, test_classes: np.ndarray) -> np.ndarray:
    """For each class of some test rows, its code among a model's classes, or UNSEEN.

    They match as the levels of a category do, so that 1 finds 1.000000.
    """
    matcher = _matcher(classes)
    codes = np.array([matcher.code(label) for label in test_classes.tolist()], np.int32)
    if len(codes) and codes.max() < 0:
        raise InputError(
            say(
                "None of the test labels ({test_labels}) is one of the training labels "
                "({training_labels}). Spell them the same way.",
                test_labels=quoted_list(test_classes.tolist(), 3),
                training_labels=quoted_list(classes.tolist(), 3),
            )
        )
    return codes


def _matcher(classes: np.ndarray) -> LevelMatcher:
    return LevelMatcher({level_text(label): code for code, label in enumerate(classes.tolist())})


def _check_classes(classes: np.ndarray) -> None:
    if classes.dtype.kind == "c":
        raise InputError(say("Complex data not supported: labels must be text or whole numbers."))
    if classes.dtype.kind == "f":
        not_whole = classes[~np.isfinite(classes) | (classes != np.trunc(classes))]
        if len(not_whole):
            raise InputError(
                say(
                    "The labels are continuous numbers, such as {value}. To predict amounts, use "
                    "a regressor, such as AutoRegressor. If they do name classes, give them as "
                    "text.",
                    value=not_whole[0],
                )
            )
    if len(classes) > MAX_CLASSES:
        raise InputError(
            say(
                "The labels have {count:,} different values, and the limit is {max_classes:,} "
                "classes. Choose another label column (--target, or y).",
                count=len(classes),
                max_classes=MAX_CLASSES,
            )
        )


def _require_given(y: Any) -> None:
    if y is None:
        raise InputError(say("Fitting requires y to be passed, but the target y is None."))


def _as_amount(item: Any) -> float:
    if item is None:
        return np.nan
    try:
        return float(item)
    except (TypeError, ValueError):
        raise InputError(
            say(
                "The target holds {value!r}, which is not a number. To predict classes, use a "
                "classifier. To parse numbers such as $1,200, read the file with `read_table`.",
                value=item,
            )
        ) from None


def _factorize(y: Any) -> tuple[np.ndarray, np.ndarray]:
    """An int32 index for each row, and the distinct labels in any order."""
    _require_given(y)
    if is_pandas(y, "Series") and not (isinstance(y.dtype, np.dtype) and y.dtype != object):
        indices, distinct = y.factorize()
        return indices.astype(np.int32), np.asarray(distinct.to_numpy())
    if isinstance(y, pl.Series) and (y.has_nulls() or not y.dtype.is_numeric()):
        indices, labels = factorize_polars(y)
        return indices, _object_array(labels)

    array = as_vector(y)
    if array.dtype.kind in "OUST":
        try:
            indices, labels = factorize_items(array.tolist())
        except TypeError:
            raise InputError(say("Each label must be one text or whole number, or None.")) from None
        return indices, _object_array(labels).astype(array.dtype)
    indices, distinct = _factorize_by_counting(array) or factorize_by_sorting(array)
    return indices.astype(np.int32, copy=False), distinct


def as_vector(y: Any) -> np.ndarray:
    # NumPy would turn the list [1, "a"] into text, and NaN among text into "nan".
    array = np.asarray(y, dtype=object if isinstance(y, list | tuple) else None)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise InputError(
            say(
                "y should be a 1d array with one label for each row, but has shape {shape}.",
                shape=array.shape,
            )
        )
    return array


def _factorize_by_counting(array: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """Without sorting. None unless the labels are whole numbers in a narrow range."""
    if array.dtype.kind not in "biuf" or not len(array):
        return None
    low = array.min().item()
    high = array.max().item()
    if not (-(2**31) < low <= high < 2**31 and high - low < _MAX_COUNTED_RANGE):
        return None
    offsets = array.astype(np.int32)
    if array.dtype.kind == "f" and (offsets != array).any():
        return None
    if low:
        offsets -= int(low)
    seen = count_codes(offsets) > 0
    indices = offsets if seen.all() else (seen.cumsum(dtype=np.int32) - 1)[offsets]
    return indices, (np.flatnonzero(seen) + int(low)).astype(array.dtype)


def _object_array(labels: list[Any]) -> np.ndarray:
    return np.fromiter(labels, object, len(labels))


def _unbox_numbers(classes: np.ndarray) -> np.ndarray:
    """Numbers that came as Python objects, in an array that scikit-learn's metrics accept."""
    if all(isinstance(label, Real | np.bool_ | complex) for label in classes):
        return np.array(classes.tolist())
    return classes
