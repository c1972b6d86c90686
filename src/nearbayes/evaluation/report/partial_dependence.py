"""Partial dependence (Friedman, 2001): the mean response when one column is set to a value."""

from typing import NamedTuple

import numpy as np

from nearbayes.core.codes import BLANK
from nearbayes.core.messages import say
from nearbayes.data.rows import Rows
from nearbayes.data.schema import Column
from nearbayes.pipeline.fitted import FittedModel

_MAX_ROWS = 100
_QUANTILES = np.linspace(0.01, 0.99, 25)
_MAX_LEVELS = 8


class PartialDependence(NamedTuple):
    column: Column
    numbers: np.ndarray  # the values that a number or date column was set to, rising
    levels: list[str]  # or those of a category column
    responses: np.ndarray  # (values, outputs)
    blank: np.ndarray | None  # (outputs,), if a number or date column has blanks


def spread_sample(responses: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Rows at evenly spaced quantiles of the response, whose mean is close to that of all."""
    order = np.lexsort(responses.T)
    shares = (np.arange(_MAX_ROWS) + 0.5) / _MAX_ROWS
    return order[np.searchsorted(np.cumsum(weights[order]), shares * weights.sum())]


def partial_dependence(
    fitted: FittedModel, rows: Rows, sample: np.ndarray, name: str, threads: int
) -> PartialDependence | None:
    """Averaged over `rows[sample]`. A text, or a column of one value, has none."""
    columns = fitted.schema.dense_columns
    names = [column.name for column in columns]
    if name not in names:
        return None
    position = names.index(name)
    column = columns[position]
    cells = list(rows.columns())[position]
    values = _commonest_codes(cells) if column.kind == "category" else _quantiles(cells)
    if len(values) < 2:
        return None
    responses = _mean_responses(fitted, rows, sample, position, values, threads)
    if column.kind == "category":
        levels = [say("(blank)") if code == BLANK else column.levels[code] for code in values]
        return PartialDependence(column, np.empty(0), levels, responses, None)
    if np.isnan(values[-1]):
        return PartialDependence(column, values[:-1], [], responses[:-1], responses[-1])
    return PartialDependence(column, values, [], responses, None)


def _commonest_codes(codes: np.ndarray) -> np.ndarray:
    known, counts = np.unique(codes[codes >= BLANK], return_counts=True)
    return known[np.argsort(-counts, kind="stable")[:_MAX_LEVELS]]


def _quantiles(numbers: np.ndarray) -> np.ndarray:
    """Values that occur, and then NaN if any is blank."""
    filled = numbers[~np.isnan(numbers)]
    if not len(filled):
        return filled
    values = np.unique(np.quantile(filled, _QUANTILES, method="nearest"))
    return np.append(values, np.nan) if len(filled) < len(numbers) else values


def _mean_responses(
    fitted: FittedModel,
    rows: Rows,
    sample: np.ndarray,
    position: int,
    values: np.ndarray,
    threads: int,
) -> np.ndarray:
    """(values, outputs)."""
    copies = rows[np.tile(sample, len(values))]
    n_numbers = rows.numbers.shape[1]
    if position < n_numbers:
        copies.numbers[:, position] = np.repeat(values, len(sample))
    else:
        copies.codes[:, position - n_numbers] = np.repeat(values, len(sample))
    responses = fitted.model.responses(copies, threads)
    return responses.reshape(len(values), len(sample), -1).mean(axis=1)
