"""Purification: from trees to tables, with every main effect moved into its column's curve.

This is the functional ANOVA decomposition, as in explainable boosting machines. A tree's values
are projected by weighted least squares on a constant, then single columns, then pairs. What is
left for a pair or a triple averages 0 along each of its columns. No prediction changes.
"""

from collections.abc import Sequence
from functools import cache, reduce
from itertools import combinations, product
from math import prod
from typing import NamedTuple

import numpy as np
from scipy import sparse

from nearbayes.models.formula import BLANK_BIN, FIRST_VALUE_BIN, UNKNOWN_BIN, LookupTable
from nearbayes.models.scorecard.binned import BinnedExamples
from nearbayes.models.scorecard.boosting import ObliviousTree
from nearbayes.models.scorecard.main_effects import MainEffects
from nearbayes.models.scorecard.tree_tables import MAX_LEAVES, TreeTables

PSEUDO_COUNT = 0.1  # added to every cell's weight, so that an empty cell is fitted too
MAX_VARIANTS = 64  # of one table among duplicate columns, to bound the size of the model
# Relative L2 penalties on components of 0, 1 and 2 columns. They rise so steeply that a component
# takes only what those of fewer columns cannot.
_PENALTIES = np.array([1e-9, 1e-6, 1e-3])
_CHUNK_CELLS = 1 << 21

Axes = tuple[int, ...]


class AdditiveFit(NamedTuple):
    """A scorecard in floats and in canonical order. Every table averages about 0."""

    intercept: np.ndarray  # (outputs,)
    curves: list[LookupTable]  # one for each column
    interactions: list[LookupTable]

    @property
    def tables(self) -> list[LookupTable]:
        return [*self.curves, *self.interactions]


def sum_tables(tables: Sequence[LookupTable], bins: np.ndarray) -> np.ndarray | int:
    """(rows, outputs)"""
    indices = bins.astype(np.intp)  # `take` would convert them for each table.
    return sum(table.look_up(indices) for table in tables)


def purify(
    training: BinnedExamples, main_effects: MainEffects, trees: Sequence[ObliviousTree]
) -> AdditiveFit:
    intercept = main_effects.intercept.astype(float)
    curves = np.split(main_effects.values.astype(float), np.cumsum(training.n_bins)[:-1])
    interactions = []
    chunk_size = 1 + _CHUNK_CELLS // max(training.n_bins.max(), MAX_LEAVES * training.n_outputs)
    for start in range(0, len(trees), chunk_size):
        tables = TreeTables(trees[start : start + chunk_size])
        interactions += _move_main_effects(
            tables, training.directions[:, 0] != 0, intercept, curves
        )
    for column, curve in enumerate(curves):
        known = curve[UNKNOWN_BIN + 1 :]
        counts = training.counts(column)[UNKNOWN_BIN + 1 :]
        mean = counts @ known / (counts.sum() or 1)
        intercept += mean
        known -= mean
        is_unseen = counts == 0
        if training.fills_empty_ranges(column):
            is_unseen[FIRST_VALUE_BIN - BLANK_BIN :] = False
        known[is_unseen] = 0
        curve[UNKNOWN_BIN] = 0
    curve_tables = [LookupTable.main_effect(column, curve) for column, curve in enumerate(curves)]
    return AdditiveFit(intercept, curve_tables, interactions)


def share_among_duplicates(fit: AdditiveFit, duplicates: Sequence[range]) -> AdditiveFit:
    """Split each effect equally among identical columns. `duplicates[j]` includes j itself.

    Boosting gives it all to the first of them. A new row in which they differ, or in which one is
    blank, would then get a prediction that depends on the order of the columns.
    """
    if all(len(group) == 1 for group in duplicates):
        return fit
    means = {
        group: np.mean([fit.curves[column].values for column in group], axis=0)
        for group in set(duplicates)
    }
    curves = [
        LookupTable.main_effect(column, means[group]) for column, group in enumerate(duplicates)
    ]
    interactions = []
    for table in fit.interactions:
        choices = [duplicates[column] for column in table.columns]
        variants = [table.columns]
        if prod(map(len, choices)) <= MAX_VARIANTS:
            variants = [chosen for chosen in product(*choices) if len(set(chosen)) == len(chosen)]
        values = table.values / len(variants)
        interactions += [LookupTable(columns, table.groups, values) for columns in variants]
    return AdditiveFit(fit.intercept, curves, interactions)


def _move_main_effects(
    tables: TreeTables, is_monotone: np.ndarray, intercept: np.ndarray, curves: list[np.ndarray]
) -> list[LookupTable]:
    """Add the tables' constants and main effects in place, and return the interactions left."""
    is_monotone_axis = np.zeros(tables.n_axes, bool)
    for column, (axes, _) in tables.by_column.items():
        is_monotone_axis[axes] = is_monotone[column]
    by_group = np.zeros((tables.n_axes, tables.max_groups, len(intercept)))
    remainders: dict[int, np.ndarray] = {}
    for stack in tables.stacks():
        weights = stack.weights + PSEUDO_COUNT
        has_monotone = is_monotone_axis[stack.axes].any(axis=1)
        if has_monotone.any():
            weights = weights.astype(float)
            weights[has_monotone] = _product_of_margins(weights[has_monotone])
        components = _decompose(stack.values, weights)
        intercept += components[()].sum(axis=0).ravel()
        for axis, size in enumerate(weights.shape[1:]):
            main_effects = components[(axis,)].reshape(len(weights), size, -1)
            by_group[stack.axes[:, axis], :size] = main_effects
        if stack.axes.shape[1] > 1:
            pure = _pure_interactions(stack.values, components)
            remainders.update(zip(stack.trees, pure, strict=True))

    axis_groups: list[np.ndarray] = []
    for column, (axes, groups) in tables.by_column.items():
        curves[column] += _sum_by_bin(by_group[axes], groups)
        with_unknown = groups + 1
        with_unknown[:, UNKNOWN_BIN] = 0
        axis_groups.extend(with_unknown)
    return [
        LookupTable(
            tuple(axes), tuple(axis_groups[axis] for axis in axes.values()), remainders[tree]
        )
        for tree, axes in enumerate(tables.tree_axes)
        if tree in remainders
    ]


def _sum_by_bin(by_group: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """(bins, outputs), from values of (axes, groups, outputs) and groups of (axes, bins)."""
    n_axes, n_groups, n_outputs = by_group.shape
    indices = (groups.T + n_groups * np.arange(n_axes)).ravel()
    starts = np.arange(0, len(indices) + 1, n_axes)
    shape = groups.shape[1], n_axes * n_groups
    one_hot = sparse.csr_array((np.ones(len(indices)), indices, starts), shape)
    return one_hot @ by_group.reshape(-1, n_outputs)


def _product_of_margins(cell_weights: np.ndarray) -> np.ndarray:
    """Under these weights, each component of a monotone tree is a plain mean, and so monotone."""
    axes = set(range(1, cell_weights.ndim))
    shares = cell_weights / cell_weights.sum(axis=tuple(axes), keepdims=True)
    margins = [shares.sum(axis=tuple(axes - {axis}), keepdims=True) for axis in axes]
    return reduce(np.multiply, margins)


def _decompose(values: np.ndarray, cell_weights: np.ndarray) -> dict[Axes, np.ndarray]:
    """Of a stack of tables, the components of at most two axes. Each broadcasts against it."""
    n_tables = len(values)
    design, penalties, shapes = _design(cell_weights.shape[1:])
    weighted = design.T * cell_weights.reshape(n_tables, 1, -1)
    gram = weighted @ design
    diagonal = gram.reshape(n_tables, -1)[:, :: len(penalties) + 1]
    diagonal += penalties * diagonal
    coefficients = np.linalg.solve(gram, weighted @ values.reshape(n_tables, len(design), -1))
    components = {}
    start = 0
    for axes, shape in shapes.items():
        components[axes] = coefficients[:, start : start + prod(shape)].reshape(
            n_tables, *shape, -1
        )
        start += prod(shape)
    return components


@cache
def _design(table_shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray, dict[Axes, list[int]]]:
    """The one-hot design, (cells, coefficients), their penalties, and each component's shape."""
    shapes = {}
    blocks = []
    penalties = []
    for order, penalty in enumerate(_PENALTIES):
        for axes in combinations(range(len(table_shape)), order):
            shape = [size if axis in axes else 1 for axis, size in enumerate(table_shape)]
            one_hot = np.eye(prod(shape)).reshape(*shape, -1)
            blocks.append(np.broadcast_to(one_hot, (*table_shape, prod(shape))))
            penalties += [penalty] * prod(shape)
            shapes[axes] = shape
    design = np.concatenate(blocks, axis=-1).reshape(prod(table_shape), -1)
    return design, np.array(penalties), shapes


def _pure_interactions(values: np.ndarray, components: dict[Axes, np.ndarray]) -> np.ndarray:
    """The tables less their constants and main effects, with a new group 0 for unknown cells.

    Where one of three columns is unknown, a table holds the component of the other two.
    """
    n_tables, *sizes, n_outputs = values.shape
    additive = sum(component for axes, component in components.items() if len(axes) < 2)
    pure = np.zeros([n_tables, *(size + 1 for size in sizes), n_outputs], np.float32)
    known = slice(1, None)
    unknown = slice(1)
    pure[:, *[known] * len(sizes)] = values - additive
    if len(sizes) == 3:
        for pair in combinations(range(3), 2):
            face = [known if axis in pair else unknown for axis in range(3)]
            pure[:, *face] = components[pair]
    return pure
