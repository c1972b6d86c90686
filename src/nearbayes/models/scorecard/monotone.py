"""Monotone constraints, which hold for every row because every part of the raw scores obeys them.

1. The smooth curve of a monotone column is a sum of rising ramps (`basis`).
2. Each tree is monotone alone. Its splits count only gains in the right direction (`boosting`),
   and `pooled_leaves` removes what is still out of order.
3. A mean of monotone models is monotone. So are a tree's main effects and pairs, if they are its
   means under weights that are a product of one for each column (`purification`).
4. The marginal effects, for rows with unknown cells, are `isotonic`.
5. `without_reversals` makes up for rounding, and so gives the guarantee in whole points.

A constraint compares the ranges of a number. Unknown and blank cells have no place in that order.
"""

from collections.abc import Sequence

import numpy as np

from nearbayes.models.formula import FIRST_VALUE_BIN, LookupTable
from nearbayes.models.scorecard.binned import BinnedExamples
from nearbayes.models.scorecard.main_effects import MainEffects

STARTING_SHARE = 0.5  # of a monotone column's smooth curve, from which boosting starts


def with_room_for_trees(main_effects: MainEffects, examples: BinnedExamples) -> MainEffects:
    """With flatter monotone curves, since a tree can make those steeper but never less steep."""
    is_monotone = np.repeat(examples.directions.any(axis=1), examples.n_bins)
    if not is_monotone.any():
        return main_effects
    removed = main_effects.values * is_monotone[:, None] * np.float32(1 - STARTING_SHARE)
    mean_removed = examples.flat_counts() @ removed / examples.weights.sum(dtype=float)
    intercept = (main_effects.intercept + mean_removed).astype(np.float32)
    return MainEffects(main_effects.values - removed, intercept)


def ordered_leaf_pairs(leaf_bits: dict[int, np.ndarray], directions: np.ndarray) -> np.ndarray:
    """(2, pairs): leaves whose first output must be no higher than those in the second line.

    `leaf_bits` has what each bin adds to a leaf's index, for each column of a tree.
    """
    pairs = [np.empty((2, 0), np.intp)]
    for column, bits in leaf_bits.items():
        if not directions[column, 0]:
            continue
        of_ranges = bits[FIRST_VALUE_BIN:]
        steps = np.flatnonzero(of_ranges[1:] != of_ranges[:-1])
        leaves = np.array([of_ranges[steps], of_ranges[steps + 1]], np.intp)
        for other, other_bits in leaf_bits.items():
            if other != column:
                leaves = np.add.outer(leaves, np.flatnonzero(np.bincount(other_bits)))
        pairs.append(leaves.reshape(2, -1)[:: int(directions[column, 0])])
    return np.concatenate(pairs, axis=1)


def pooled_leaves(values: np.ndarray, weights: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Pool adjacent violators, the worst first, until the `ordered_leaf_pairs` are in order.

    `values` and `weights` are (leaves,). A pool gets the weighted mean of its leaves.
    """
    lower, upper = pairs
    pools = np.arange(len(values))
    values = values.copy()
    while len(lower):
        violations = values[lower] - values[upper]
        worst = violations.argmax()
        if violations[worst] <= 0:
            break
        is_pooled = (pools == pools[lower[worst]]) | (pools == pools[upper[worst]])
        pools[is_pooled] = pools[lower[worst]]
        pooled_weights = weights[is_pooled]
        values[is_pooled] = values[is_pooled] @ pooled_weights / pooled_weights.sum()
    return values


def isotonic(values: np.ndarray, weights: np.ndarray, direction: float) -> np.ndarray:
    """The nearest sequence, by weighted least squares, that never moves against the direction."""
    means: list[float] = []
    totals: list[float] = []
    lengths: list[int] = []
    for mean, total in zip((values * direction).tolist(), weights.tolist(), strict=True):
        length = 1
        while means and means[-1] > mean:
            previous = totals.pop()
            mean = (means.pop() * previous + mean * total) / (previous + total)
            total += previous
            length += lengths.pop()
        means.append(mean)
        totals.append(total)
        lengths.append(length)
    return np.repeat(means, lengths) * direction


def without_reversals(
    curve: LookupTable, interactions: Sequence[LookupTable], directions: np.ndarray
) -> LookupTable:
    """The curve, with any step made steep enough to outweigh the interactions in every row.

    `directions` has one for each output. A row's step from one range to the next is the curve's
    plus one from each table, which is at least the table's least over all its other cells.
    """
    (column,) = curve.columns
    least_steps = np.diff(curve.values[FIRST_VALUE_BIN:], axis=0) * directions
    for table in interactions:
        if column in table.columns:
            axis = table.columns.index(column)
            groups = table.groups[axis][FIRST_VALUE_BIN:]
            steps = np.flatnonzero(groups[1:] != groups[:-1])
            by_group = np.moveaxis(table.values, axis, 0)
            by_group = by_group.reshape(len(by_group), -1, len(directions))
            changes = by_group[groups[steps + 1]] - by_group[groups[steps]]
            least_steps[steps] += (changes * directions).min(axis=1)
    values = curve.values.copy()
    shortfalls = (-least_steps).clip(0)
    values[FIRST_VALUE_BIN + 1 :] += (shortfalls.cumsum(axis=0) * directions).astype(values.dtype)
    return curve._replace(values=values)
