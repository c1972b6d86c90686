"""From grids to tables, moving into the curves whatever single columns can carry.

A grid is split by least squares over its training rows: first a constant, then each column, then
each pair. What is left for a pair or a triple averages 0 along every one of its columns.
"""

from collections.abc import Iterable
from functools import cache
from itertools import combinations
from math import prod
from typing import NamedTuple

import numpy as np

from nearbayes.models.formula import UNKNOWN_BIN, LookupTable
from nearbayes.models.scorecard.binned import Binned
from nearbayes.models.scorecard.boosting import Grid
from nearbayes.models.scorecard.curves import Curves

EMPTY_CELL = 0.1  # rows, so that a cell with none has a say too
# By number of columns: a part costs a thousand times as much as one with a column fewer.
_COSTS = np.array([1e-9, 1e-6, 1e-3])


class Draft(NamedTuple):
    intercept: np.ndarray
    tables: list[LookupTable]  # each column's curve, then the interactions; all average about 0


def purified(rows: Binned, start: Curves, grids: Iterable[Grid]) -> Draft:
    intercept = start.intercept.astype(float)
    curves = np.split(start.values.astype(float), np.cumsum(rows.sizes)[:-1])
    interactions = []
    for grid in grids:
        (columns, groups, values), counts = _as_table(grid)
        parts = _parts(values, counts)
        for axis, column in enumerate(columns):
            curves[column] += parts[axis,].reshape(-1, rows.n_classes)[groups[axis]]
        intercept += parts[()].ravel()
        if len(columns) > 1:
            known = tuple(np.r_[0, own[1:] + 1].astype(np.uint8) for own in groups)
            interactions.append(LookupTable(columns, known, _joint(values, parts)))
    for column, curve in enumerate(curves):
        counts = rows.counts(column)[1:]
        mean = counts @ curve[1:] / (counts.sum() or 1)
        curve -= mean
        curve[UNKNOWN_BIN] = curve[1:][counts == 0] = 0
        intercept += mean
    return Draft(intercept, [*map(LookupTable.curve, range(len(curves)), curves), *interactions])


def _as_table(grid: Grid) -> tuple[LookupTable, np.ndarray]:
    """With no group yet for an unknown cell. Also the rows in each of its cells."""
    bits: dict[int, np.ndarray] = {}
    for place, (column, above) in enumerate(reversed(grid.cuts)):
        bits[column] = bits.get(column, 0) + (above << place)
    groups, cells = [], np.zeros((), np.intp)
    for own in bits.values():
        present = np.bincount(own) > 0
        groups.append((present.cumsum() - 1)[own])
        cells = np.add.outer(cells, present.nonzero()[0])
    return LookupTable(tuple(bits), tuple(groups), grid.values[cells]), grid.counts[cells]


def _parts(values: np.ndarray, counts: np.ndarray) -> dict[tuple[int, ...], np.ndarray]:
    """By the axes that it spans, each part of the values that spans at most two."""
    design, costs, shapes = _design(counts.shape)
    weighted = design.T * (counts.ravel() + EMPTY_CELL)
    normal = weighted @ design
    normal += np.diag(costs * normal.diagonal())
    solved = np.linalg.solve(normal, weighted @ values.reshape(counts.size, -1))
    parts, start = {}, 0
    for axes, shape in shapes.items():
        parts[axes] = solved[start : start + prod(shape)].reshape(*shape, -1)
        start += prod(shape)
    return parts


@cache
def _design(
    shape: tuple[int, ...],
) -> tuple[np.ndarray, np.ndarray, dict[tuple[int, ...], list[int]]]:
    """Which entry of each part each cell uses, each entry's cost, and the parts' shapes."""
    shapes = {
        axes: [size if axis in axes else 1 for axis, size in enumerate(shape)]
        for order in range(len(_COSTS))
        for axes in combinations(range(len(shape)), order)
    }
    marks = [
        np.broadcast_to(np.eye(prod(own)).reshape(*own, -1), (*shape, prod(own)))
        for own in shapes.values()
    ]
    costs = np.repeat([_COSTS[len(axes)] for axes in shapes], list(map(prod, shapes.values())))
    return np.concatenate(marks, axis=-1).reshape(prod(shape), -1), costs, shapes


def _joint(values: np.ndarray, parts: dict[tuple[int, ...], np.ndarray]) -> np.ndarray:
    """What no single column carries, with the pairs' parts where a third column is unknown."""
    n_axes = values.ndim - 1
    joint = np.zeros([size + 1 for size in values.shape[:-1]] + [values.shape[-1]], np.float32)
    joint[(slice(1, None),) * n_axes] = values - sum(
        p for axes, p in parts.items() if len(axes) < 2
    )
    for axes in combinations(range(3), 2) if n_axes == 3 else ():
        joint[tuple(slice(1, None) if axis in axes else slice(1) for axis in range(3))] = parts[
            axes
        ]
    return joint
