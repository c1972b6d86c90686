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

Costs = tuple[float, float] | dict[Any, dict[Any, float]] | list[list[float]]


def read_costs(given: Any) -> Costs:
    """A miss and a false alarm; or a matrix by true class and answer, by label or in order."""
    written = given
    if isinstance(given, str) and re.fullmatch(r" *[\d.e+-]+ *[:：] *[\d.e+-]+ *", given):
        given = re.split("[:：]", given)
    elif isinstance(given, str | os.PathLike):
        if not Path(given).exists():
            raise _refusal(written)
        options = ReadOptions(header=True, categorical="all", missing=[])
        cells = read_file(given, options, target=None).frame
        given = {
            true: dict(zip(cells.columns[1:], row, strict=True)) for true, *row in cells.rows()
        }
    elif hasattr(given, "iloc") and given.ndim == 2:
        given = given.to_dict("index")
    try:
        if isinstance(given, Mapping):
            # A blank is no entry, so a mistake whose cost was forgotten does not become free.
            costs: Any = {
                true: {
                    answer: float(cost) for answer, cost in row.items() if cost not in (None, "")
                }
                for true, row in given.items()
            }
            figures = np.array([cost for row in costs.values() for cost in row.values()])
        else:
            figures = np.array(given, float)
            costs = tuple(figures.tolist()) if figures.shape == (2,) else figures.tolist()
    except (TypeError, ValueError, AttributeError):
        raise _refusal(written) from None
    usable = (
        figures.all() if isinstance(costs, tuple) else isinstance(costs, dict) or figures.ndim == 2
    )
    if not (usable and figures.any() and ((figures >= 0) & (figures < np.inf)).all()):
        raise _refusal(written)
    return costs


def cost_matrix(costs: Costs, classes: np.ndarray, positive: int | None) -> np.ndarray:
    """By (true class, answer). A right answer that has no entry is free."""
    size = len(classes)
    if isinstance(costs, tuple):
        sought = np.arange(size) == positive
        return costs[0] * np.outer(sought, ~sought) + costs[1] * np.outer(~sought, sought)
    if isinstance(costs, list):
        if np.shape(costs) != (size, size):
            raise InputError(
                say("costs needs a row and a column for each of {count} classes.", count=size)
            )
        return np.array(costs)
    labels = list(
        {*costs, *(answer for row in costs.values() for answer in row), *classes.tolist()}
    )
    codes = dict(zip(labels, match_classes(classes, np.array(labels, object)), strict=True))
    matrix = np.where(np.eye(size), 0, np.nan)
    for true, row in costs.items():
        for answer, cost in row.items():
            if min(codes[true], codes[answer]) >= 0:  # A fold may lack a class.
                matrix[codes[true], codes[answer]] = cost
    if np.isnan(matrix).any():
        true, answer = map(str, classes[np.argwhere(np.isnan(matrix))[0]])
        raise InputError(
            say(
                "The costs have no entry for answering {answer!r} when the truth is {true!r}. "
                "Give a row for each true class, and a column for each answer.",
                answer=answer,
                true=true,
            )
        )
    return matrix


def _refusal(given: object) -> InputError:
    return InputError(
        say(
            "The costs (--costs) are {given!r:.80}. Give MISS:ALARM, such as 9:1, or a file with a "
            "matrix of costs from 0 up: true classes down, answers across.",
            given=given,
        )
    )
