"""Purification: from trees to tables, with every main effect moved into its column's curve.

This is the functional ANOVA decomposition, as in explainable boosting machines. A tree's values
are projected by weighted least squares on a constant, then single columns, then pairs. What is
left for a pair or a triple averages 0 along each of its columns. No prediction changes.
"""

from collections.abc import Iterable, Sequence
from functools import cache, reduce
from itertools import combinations, product
from math import prod
from typing import NamedTuple

import numpy as np

from nearbayes.models.formula import BLANK_BIN, FIRST_VALUE_BIN, UNKNOWN_BIN, LookupTable
from nearbayes.models.scorecard.binned import BinnedExamples
from nearbayes.models.scorecard.boosting import ObliviousTree, leaf_bits
from nearbayes.models.scorecard.main_effects import MainEffects

PSEUDO_COUNT = 0.1  # added to every cell's weight, so that an empty cell is fitted too
MAX_VARIANTS = 64  # of one table among duplicate columns, to bound the size of the model
# Relative L2 penalties on components of 0, 1 and 2 columns. They rise so steeply that a component
# takes only what those of fewer columns cannot.
_PENALTIES = np.array([1e-9, 1e-6, 1e-3])

Axes = tuple[int, ...]


class AdditiveFit(NamedTuple):
    """A scorecard in floats and in canonical order. Every table averages about 0."""

    intercept: np.ndarray  # (outputs,)
    curves: list[LookupTable]  # one for each column
    interactions: list[LookupTable]

    @property
    def tables(self) -> list[LookupTable]:
        return [*self.curves, *self.interactions]


def purify(
    training: BinnedExamples, main_effects: MainEffects, trees: Iterable[ObliviousTree]
) -> AdditiveFit:
    intercept = main_effects.intercept.astype(float)
    curves = np.split(main_effects.values.astype(float), np.cumsum(training.n_bins)[:-1])
    monotone_columns = set(np.flatnonzero(training.directions[:, 0]).tolist())
    interactions = []
    for tree in trees:
        table, cell_weights = _as_table(tree)
        cell_weights = cell_weights + PSEUDO_COUNT
        if not monotone_columns.isdisjoint(table.columns):
            cell_weights = _product_of_margins(cell_weights)
        components = _decompose(table.values, cell_weights)
        intercept += components[()].ravel()
        for axis, column in enumerate(table.columns):
            by_group = components[(axis,)].reshape(-1, training.n_outputs)
            curves[column] += by_group.take(table.groups[axis], axis=0)
        if len(table.columns) > 1:
            interactions.append(_pure_interaction(table, components))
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


def _as_table(tree: ObliviousTree) -> tuple[LookupTable, np.ndarray]:
    """The tree with an axis for each of its columns, and the training weight in each cell.

    Bins that fall on the same side of every split of their column form one group.
    """
    bits_by_column = leaf_bits(tree.splits)
    groups = []
    leaves = np.zeros((), np.intp)
    for bits in bits_by_column.values():
        occurs = np.bincount(bits) > 0
        groups.append((occurs.cumsum() - 1).take(bits))
        leaves = np.add.outer(leaves, occurs.nonzero()[0])
    table = LookupTable(tuple(bits_by_column), tuple(groups), tree.leaf_values[leaves])
    return table, tree.leaf_weights[leaves]


def _product_of_margins(cell_weights: np.ndarray) -> np.ndarray:
    """Under these weights, each component of a monotone tree is a plain mean, and so monotone."""
    axes = set(range(cell_weights.ndim))
    shares = cell_weights / cell_weights.sum(dtype=float)
    margins = [shares.sum(axis=tuple(axes - {axis}), keepdims=True) for axis in axes]
    return reduce(np.multiply, margins)


def _decompose(values: np.ndarray, cell_weights: np.ndarray) -> dict[Axes, np.ndarray]:
    """The components that span at most two axes. Each broadcasts against `values`."""
    design, penalties, shapes = _design(cell_weights.shape)
    weighted = design.T * cell_weights.ravel()
    gram = weighted @ design
    gram.flat[:: len(gram) + 1] += penalties * gram.diagonal()
    coefficients = np.linalg.solve(gram, weighted @ values.reshape(cell_weights.size, -1))
    components = {}
    start = 0
    for axes, shape in shapes.items():
        components[axes] = coefficients[start : start + prod(shape)].reshape(*shape, -1)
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


def _pure_interaction(table: LookupTable, components: dict[Axes, np.ndarray]) -> LookupTable:
    """The table less its constant and main effects, with a new group 0 for unknown cells.

    Where one of three columns is unknown, it holds the component of the other two.
    """
    *sizes, n_outputs = table.values.shape
    additive = sum(component for axes, component in components.items() if len(axes) < 2)
    values = np.zeros([size + 1 for size in sizes] + [n_outputs], np.float32)
    known = slice(1, None)
    unknown = slice(1)
    values[(known,) * len(sizes)] = table.values - additive
    if len(sizes) == 3:
        for pair in combinations(range(3), 2):
            face = tuple(known if axis in pair else unknown for axis in range(3))
            values[face] = components[pair]
    groups = tuple(of_bins.astype(np.uint8) + 1 for of_bins in table.groups)
    for of_bins in groups:
        of_bins[UNKNOWN_BIN] = 0
    return LookupTable(table.columns, groups, values)
