"""Whether a target holds classes or amounts, and so whether to classify or to regress.

A file's cells are text, so no type can tell. The tests read the distinct labels, `classes`, and
the number of rows of each, `counts`.
"""

from typing import Any, get_args

import numpy as np
import polars as pl

from nearbayes.cells import parsing
from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.data.factors import factorize_items
from nearbayes.data.labels import as_vector, encode_amounts
from nearbayes.data.target import Task

_MIN_DISTINCT_AMOUNTS = 6
_FEW_CLASSES = 20
_MAX_RUN_OF_CODES = 30
_MAX_DOUBTFUL_CLASSES = 100
_MAX_UNSEEN_SHARE = 0.05
_UNIT = r"(\d) ?[\p{L}&&[^万亿]]+$"  # in the syntax of polars


def check_task(task: object) -> None:
    if task not in (None, *get_args(Task)):
        raise InputError(say("--task (task=) is {task!r}. Give classify or regress.", task=task))


def infer_task(classes: np.ndarray, counts: np.ndarray) -> Task:
    if looks_continuous(classes, counts):
        return "regress"
    values, counts = _distinct_numbers(classes, counts)
    if not len(values):
        return "classify"
    # In a small table, values that seldom repeat could not be learned as classes.
    if len(values) > 2 and _are_scattered(values, counts):
        return "regress"
    # Nor could a few claims or purchases among many zeros.
    nonzero = values != 0
    if nonzero.sum() >= _MIN_DISTINCT_AMOUNTS and _are_scattered(values[nonzero], counts[nonzero]):
        return "regress"
    if len(values) <= _FEW_CLASSES:
        return "classify"
    # Counts thin out unevenly. Classes that are numbered by their size never rise again.
    are_counts = _is_smooth(counts) and (np.diff(counts) > 0).any()
    return "regress" if are_counts or _fill_a_range(values, counts) else "classify"


def task_of(y: Any) -> Task:
    """For a target from Python, where giving numbers as text insists that they are classes."""
    array = as_vector(y)
    if array.dtype == object:
        _, distinct = factorize_items(array.tolist())
        if not all(isinstance(item, int | float | np.number) for item in distinct):
            return "classify"
    elif array.dtype.kind not in "iuf":
        return "classify"
    amounts = encode_amounts(y)
    values, counts = np.unique(amounts[~np.isnan(amounts)], return_counts=True)
    # A classifier takes no fractions, unless they come as text.
    return "regress" if (values % 1).any() else infer_task(values, counts)


def doubt_about_task(task: Task, name: str, classes: np.ndarray, counts: np.ndarray) -> str:
    """A notice if the other task would suit these labels too. Otherwise it is empty."""
    values, counts = _distinct_numbers(classes, counts)
    if not len(values):
        return ""
    has_fractions = (values % 1).any()
    if task == "regress":
        repeat_often = counts.mean() >= 2
        if has_fractions or len(values) > _MAX_DOUBTFUL_CLASSES or not repeat_often:
            return ""
        return say(
            "The {count} whole numbers in {name!r} are taken for amounts. If they name classes, "
            "use --task classify (task= in Python).",
            count=len(values),
            name=name,
        )
    has_rare_values = counts.max() >= 5 * counts.min()
    may_be_scale = len(values) > 10 or (len(values) >= _MIN_DISTINCT_AMOUNTS and has_rare_values)
    if not (may_be_scale or (has_fractions and len(values) > 2)):
        return ""
    return say(
        "The {count} numbers in {name!r} are taken for classes. To predict them as amounts, use "
        "--task regress (task= in Python).",
        count=len(values),
        name=name,
    )


def looks_continuous(classes: np.ndarray, counts: np.ndarray) -> bool:
    """Whether the labels surely measure something, rather than name classes."""
    if len(classes) < _MIN_DISTINCT_AMOUNTS:
        return False
    values, counts = _distinct_numbers(classes, counts)
    are_many = len(values) > _FEW_CLASSES
    seldom_repeat = len(values) > counts.sum() / 2
    if (values % 1).any():
        return are_many or seldom_repeat
    if not are_many:
        return False
    if seldom_repeat:
        return True
    if are_numbered(values):
        return _is_smooth(counts) and _has_two_tails(counts)
    # The Good-Turing estimate of the probability that a new row's label was never seen.
    unseen_share = np.count_nonzero(counts == 1) / counts.sum()
    return bool(unseen_share > _MAX_UNSEEN_SHARE) or _is_smooth(counts)


def are_numbered(values: np.ndarray) -> bool:
    """Whether they run from 0 or 1, with few gaps."""
    return bool(values.min() in (0, 1) and len(values) >= 0.9 * values.max())


def _distinct_numbers(classes: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The labels' values, rising, and the rows of each. Both are empty if many labels are words."""
    numbers = _as_numbers(classes) if len(classes) else np.empty(0)
    usable = np.isfinite(numbers) & (counts > 0)
    if np.count_nonzero(np.isfinite(numbers)) < 0.9 * len(numbers):
        usable[:] = False
    values, inverse = np.unique(numbers[usable], return_inverse=True)
    return values, np.bincount(inverse, counts[usable])


def _as_numbers(classes: np.ndarray) -> np.ndarray:
    """NaN for a word, and for a code such as 007. A known or a shared unit is dropped."""
    if classes.dtype.kind in "iuf":
        return classes.astype(np.float64)
    text = parsing.to_half_width(pl.Series([str(label) for label in classes], dtype=pl.String))
    text = parsing.strip_bound(text).str.replace(parsing.UNIT, "$1")
    if text.str.extract(r"\d ?(\p{L}+)$").drop_nulls().n_unique() == 1:
        text = text.str.replace(_UNIT, "$1")
    numbers = parsing.parse_numbers(text, ".").fill_null(parsing.parse_numbers(text, ","))
    has_leading_zero = text.str.contains(r"^0\d+(\.|$)")
    return numbers.set(has_leading_zero, None).to_numpy()


def _are_scattered(values: np.ndarray, counts: np.ndarray) -> bool:
    """Whether they seldom repeat, and have fractions or lie too far apart to number classes."""
    n_rows = counts.sum()
    return bool(len(values) > n_rows / 2 and ((values % 1).any() or np.ptp(values) > n_rows))


def _fill_a_range(values: np.ndarray, counts: np.ndarray) -> bool:
    """Whether they run with few gaps, as ages and years do, from where no numbering would start.

    A short run of equally frequent values may still be codes, such as those of the letters.
    """
    low = values[0]
    starts_as_numbering = 0 <= low < 5 or (low >= 100 and low % 100 <= 1)
    may_be_codes = len(values) <= _MAX_RUN_OF_CODES and counts.max() < 3 * counts.min()
    has_few_gaps = len(values) >= 0.7 * (np.ptp(values) + 1)
    return bool(has_few_gaps and not (starts_as_numbering or may_be_codes))


def _is_smooth(counts: np.ndarray) -> bool:
    """Adjacent amounts are about as frequent, and some are rare. Adjacent codes are unrelated."""
    if counts.max() < 5 * counts.min():
        return False
    centred = np.log(counts) - np.log(counts).mean()
    autocorrelation = centred[1:] @ centred[:-1] / (centred @ centred)
    return bool(autocorrelation > max(0.3, 3 / np.sqrt(len(counts))))


def _has_two_tails(counts: np.ndarray) -> bool:
    """Classes that are numbered by their size have only one."""
    higher_end = max(counts[:2].mean(), counts[-2:].mean())
    return bool(3 * higher_end < np.quantile(counts, 0.75))
