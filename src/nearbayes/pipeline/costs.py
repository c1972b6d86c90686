"""The costs of mistakes, from any of the forms in which a user gives them."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.data.labels import match_classes
from nearbayes.io.options import ReadOptions
from nearbayes.io.reading import read_file

CostsByLabel = dict[Any, dict[Any, float]]  # by true class, then by prediction
# Or the costs of a miss and of a false alarm; or a matrix in the order of the classes.
Costs = CostsByLabel | tuple[float, float] | list[list[float]]

_PAIR = re.compile(r" *([\d.e+-]+) *[:：] *([\d.e+-]+) *")


def read_costs(given: Any) -> Costs:
    """`given` is "9:1", a pair, a matrix, a dict of dicts, a pandas frame or a file's path."""
    try:
        costs = _parsed(given)
    except InputError:  # The reader's own message says more.
        raise
    except (TypeError, ValueError, AttributeError):
        raise _invalid(given) from None
    if isinstance(costs, dict):
        values = np.array([cost for row in costs.values() for cost in row.values()])
    else:
        values = np.array(costs)
    has_a_cost = values.all() if isinstance(costs, tuple) else values.any()
    if not (has_a_cost and ((values >= 0) & (values < np.inf)).all()):
        raise _invalid(given)
    return costs


def cost_matrix(costs: Costs, classes: np.ndarray, positive: int | None) -> np.ndarray:
    """(true class, prediction). A right prediction that has no entry is free."""
    n_classes = len(classes)
    if isinstance(costs, tuple):
        miss, false_alarm = costs
        is_positive = np.arange(n_classes) == positive
        misses = np.outer(is_positive, ~is_positive)
        return miss * misses + false_alarm * misses.T
    if isinstance(costs, dict):
        return _matrix_by_label(costs, classes)
    if np.shape(costs) != (n_classes, n_classes):
        raise InputError(
            say("costs needs a row and a column for each of {count} classes.", count=n_classes)
        )
    return np.array(costs)


def _parsed(given: Any) -> Costs:
    pair = _PAIR.fullmatch(given) if isinstance(given, str) else None
    if pair:
        return float(pair[1]), float(pair[2])
    if isinstance(given, str | os.PathLike):
        given = _read_matrix(given)
    elif hasattr(given, "iloc") and given.ndim == 2:
        given = given.to_dict("index")
    if isinstance(given, Mapping):
        return {true: _filled_costs(row) for true, row in given.items()}
    array = np.array(given, float)
    if array.shape == (2,):
        return float(array[0]), float(array[1])
    if array.ndim != 2:
        raise _invalid(given)
    return array.tolist()


def _read_matrix(path: str | os.PathLike[str]) -> dict[str, dict[str, str]]:
    if not Path(path).exists():
        raise _invalid(path)
    options = ReadOptions(header=True, categorical="all", missing=[])
    cells = read_file(path, options, target=None).frame
    predictions = cells.columns[1:]
    return {true: dict(zip(predictions, row, strict=True)) for true, *row in cells.rows()}


def _filled_costs(row: Mapping[Any, Any]) -> dict[Any, float]:
    """A blank is no entry, so a mistake whose cost was forgotten does not become free."""
    return {label: float(cost) for label, cost in row.items() if cost not in (None, "")}


def _matrix_by_label(costs: CostsByLabel, classes: np.ndarray) -> np.ndarray:
    predicted = {label for row in costs.values() for label in row}
    labels = list({*costs, *predicted, *classes.tolist()})
    codes = dict(zip(labels, match_classes(classes, np.array(labels, object)), strict=True))
    matrix = np.where(np.eye(len(classes)), 0, np.nan)
    for true, row in costs.items():
        for prediction, cost in row.items():
            if codes[true] >= 0 and codes[prediction] >= 0:  # A fold may lack a class.
                matrix[codes[true], codes[prediction]] = cost
    if np.isnan(matrix).any():
        true, prediction = map(str, classes[np.argwhere(np.isnan(matrix))[0]])
        raise InputError(
            say(
                "The costs have no entry for answering {answer!r} when the truth is {true!r}. "
                "Give a row for each true class, and a column for each answer.",
                answer=prediction,
                true=true,
            )
        )
    return matrix


def _invalid(given: object) -> InputError:
    return InputError(
        say(
            "The costs (--costs) are {given!r:.80}. Give MISS:ALARM, such as 9:1, or a file with a "
            "matrix of costs from 0 up: true classes down, answers across.",
            given=given,
        )
    )
