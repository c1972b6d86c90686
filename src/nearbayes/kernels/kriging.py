"""Kriging on each query's nearest points. The twins in `auto.local_solves` have the method.

Both take the same steps in the same order, so they agree to the last bit.
"""

import numpy as np
from numba import uint64

from nearbayes.kernels.jit import inlined, kernel
from nearbayes.kernels.simd import item, load_eight, store

PADDING = 16  # columns at the end of a scratch array, so that a row goes in whole vectors


@kernel
def solve(
    points: np.ndarray,
    targets: np.ndarray,
    noises: np.ndarray,
    queries: np.ndarray,
    neighbors: np.ndarray,
    smoothness: float,
    coordinates: np.ndarray,
    system: np.ndarray,
    weights: np.ndarray,
    corners: np.ndarray,
) -> None:
    """Fill `weights` and `corners`.

    The scratch arrays are `coordinates`, (dimensions, k + 1), and `system`, (k + 2, k + 2), both
    with padding.
    """
    k = uint64(neighbors.shape[1])
    last = k + uint64(1)
    reciprocals = np.empty(k)
    factors = np.empty(k)
    for query in range(uint64(len(queries))):
        system[:] = 0
        for position in range(k):
            point = uint64(neighbors[query, position])
            for axis in range(uint64(len(coordinates))):
                coordinates[axis, position] = points[point, axis]
        for axis in range(uint64(len(coordinates))):
            coordinates[axis, k] = queries[query, axis]
        for position in range(k):
            point = uint64(neighbors[query, position])
            _write_correlations(coordinates, position, smoothness, system)
            system[position, position] += noises[point]
            system[position, last] = targets[point]
        system[k, k] = 1

        _eliminate(system, reciprocals, factors)
        _substitute_back(system, k, weights[query])
        corners[query, 0] = system[k, k]
        corners[query, 1] = system[k, last]
        corners[query, 2] = system[last, last]


@kernel
def correlations_and_derivatives(
    squares: np.ndarray,
    smoothness: float,
    min_distance: float,
    values: np.ndarray,
    by_smoothness: np.ndarray,
    by_distance: np.ndarray,
) -> None:
    """Fill the last three, in one pass over the squared distances. All four are flat."""
    for pair in range(uint64(len(squares))):
        distance = np.sqrt(squares[pair])
        base, decay = _decay_terms(distance)
        bend = distance * base
        values[pair] = decay * (1 + smoothness * bend)
        by_smoothness[pair] = decay * bend
        sharp = (1 - smoothness) / max(distance, min_distance)
        by_distance[pair] = decay * base * (sharp + smoothness * (17 / 16) * base)


@inlined
def _write_correlations(
    coordinates: np.ndarray, row: int, smoothness: float, system: np.ndarray
) -> None:
    """With itself, the later neighbours and the query."""
    end = uint64(len(system) - 1)
    for column in range(np.int64(row), np.int64(end), 8):
        difference = load_eight(coordinates, (0, column)) - item(coordinates, (0, row))
        squares = difference * difference
        for axis in range(1, len(coordinates)):
            difference = load_eight(coordinates, (axis, column)) - item(coordinates, (axis, row))
            squares = squares + difference * difference
        store(system, (row, column), squares)
    for column in range(row, end):
        distance = np.sqrt(system[row, column])
        base, decay = _decay_terms(distance)
        system[row, column] = decay * (1 + smoothness * (distance * base))


@inlined
def _decay_terms(distance: float) -> tuple[float, float]:
    base = 16 / (16 + distance)
    decay = base * base
    decay *= decay
    decay *= decay
    decay *= decay
    return base, decay


@inlined
def _eliminate(system: np.ndarray, reciprocals: np.ndarray, factors: np.ndarray) -> None:
    """Row by row, so that a part of a row stays in registers while it meets every pivot."""
    size = len(system)
    k = len(reciprocals)
    for row in range(size):
        n_pivots = min(row, k)
        for pivot in range(n_pivots):
            store(factors, (pivot,), item(system, (pivot, row)) * item(reciprocals, (pivot,)))
        for column in range(row, size, PADDING):
            left = load_eight(system, (row, column))
            right = load_eight(system, (row, column + 8))
            for pivot in range(n_pivots):
                factor = item(factors, (pivot,))
                left = left - load_eight(system, (pivot, column)) * factor
                right = right - load_eight(system, (pivot, column + 8)) * factor
            store(system, (row, column), left)
            store(system, (row, column + 8), right)
        if row < k:
            reciprocals[row] = 1 / system[row, row]


@inlined
def _substitute_back(system: np.ndarray, k: int, weights: np.ndarray) -> None:
    for row in range(k):
        weights[row] = system[row, k]
    for step in range(k):
        pivot = k - uint64(1) - step
        weight = weights[pivot] / system[pivot, pivot]
        weights[pivot] = weight
        for row in range(pivot):
            weights[row] -= weight * system[row, pivot]
