"""Each column's contribution to kNN's predicted number, as a Shapley value.

The value of a set of columns is the prediction that kNN makes when only they count in the distance,
as if the row's other cells were blank. With no column every training row is tied, so the value is
the mean target. A column's Shapley value is the change that it makes when it joins the set,
averaged over all the orders in which the columns can join.

With many columns the average is over a sample of orders, each with its reverse. The changes along
any one order add up to the prediction less the mean, so the estimates do too.
"""

from collections.abc import Callable
from math import comb
from typing import NamedTuple

import numpy as np

from nearbayes.data.rows import Rows
from nearbayes.models.knn.index import MixedIndex, neighborhoods_of_pairs
from nearbayes.models.knn.selection import NeighborRule, weigh_neighbors
from nearbayes.search.neighborhoods import TIE_TOLERANCE

# Each set of columns costs a pass over the training rows.
_MAX_DISTANCES = 1 << 23
_MIN_SETS = 64
_MAX_SETS = 512
_CHUNK_DISTANCES = 1 << 20
_MAX_COST = 1e290  # An infinite cost times 0 would be NaN.

# From masks of (sets, columns) to the value of each set.
_SetValues = Callable[[np.ndarray], np.ndarray]


class ColumnContributions(NamedTuple):
    base_value: float
    by_column: np.ndarray
    is_exact: bool  # or else estimated from a sample of orders


def column_contributions(
    index: MixedIndex, rule: NeighborRule, k: int, row: Rows, prediction: float
) -> ColumnContributions:
    training = index.examples
    costs = index.column_costs(row, np.arange(len(training))[None])[0].clip(max=_MAX_COST)
    weights = np.ones(len(training)) if training.weights is None else training.weights
    mean = (weights / weights.sum()) @ training.y
    base_value = float(mean.clip(training.y.min(), training.y.max()))
    # A column that costs nothing changes no distance. The others are put in an order of their own,
    # so that the table's order does not decide the sample.
    totals = costs.sum(axis=0)
    columns = np.flatnonzero(totals)
    columns = columns[np.argsort(np.log(totals[columns]).round(9), kind="stable")]
    costs = costs[:, columns]

    def values_of(masks: np.ndarray) -> np.ndarray:
        values = np.where(masks.any(axis=1), prediction, base_value)
        partial = np.flatnonzero(masks.any(axis=1) & ~masks.all(axis=1))
        chunk_size = _CHUNK_DISTANCES // len(training) + 1
        for start in range(0, len(partial), chunk_size):
            sets = partial[start : start + chunk_size]
            values[sets] = _predictions(index, rule, k, masks[sets] @ costs.T)
        return values

    max_sets = min(max(_MAX_DISTANCES // len(training), _MIN_SETS), _MAX_SETS)
    is_exact = 2 ** len(columns) <= max_sets
    by_column = np.zeros(len(totals))
    if is_exact:
        by_column[columns] = _over_all_sets(values_of, len(columns))
    else:
        by_column[columns] = _over_sampled_orders(values_of, len(columns), max_sets)
    return ColumnContributions(base_value, by_column, is_exact)


def _predictions(index: MixedIndex, rule: NeighborRule, k: int, costs: np.ndarray) -> np.ndarray:
    """From the summed costs of (sets, training rows)."""
    kth_costs = np.partition(costs, k - 1)[:, k - 1, None]
    # A cost may be the square of a distance.
    sets, rows = np.nonzero(costs <= kth_costs * (1 + 3 * TIE_TOLERANCE))
    distances = index.metric.distances(costs[sets, rows])
    neighborhoods = neighborhoods_of_pairs(np.arange(len(costs)), sets, rows, distances, k)
    return weigh_neighbors(neighborhoods, rule, index.examples).responses(k)[:, 0]


def _over_all_sets(values_of: _SetValues, n_columns: int) -> np.ndarray:
    """Set i holds the columns whose bits are set in i."""
    masks = (np.arange(2**n_columns)[:, None] >> np.arange(n_columns) & 1).astype(bool)
    values = values_of(masks)
    # The share of the orders in which a column joins one given set of each size.
    shares = np.array([1 / (n_columns * comb(n_columns - 1, size)) for size in range(n_columns)])
    sizes = masks.sum(axis=1)
    contributions = np.empty(n_columns)
    for column in range(n_columns):
        without = np.flatnonzero(~masks[:, column])
        changes = values[without + 2**column] - values[without]
        contributions[column] = shares[sizes[without]] @ changes
    return contributions


def _over_sampled_orders(values_of: _SetValues, n_columns: int, max_sets: int) -> np.ndarray:
    random = np.random.default_rng(0)
    n_pairs = max(max_sets // (2 * n_columns), 1)
    contributions = np.zeros(n_columns)
    for _ in range(n_pairs):
        order = random.permutation(n_columns)  # each column's turn
        for turns in (order, n_columns - 1 - order):
            values = values_of(turns < np.arange(n_columns + 1)[:, None])
            contributions += np.diff(values)[turns] / (2 * n_pairs)
    return contributions
