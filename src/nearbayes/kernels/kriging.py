"""Kriging on each query's nearest points. The twin is `auto.local_solves`, which has the method.

Both take the same steps in the same order, so they agree to the last bit.
"""

import numpy as np
from numba import uint64

from nearbayes.kernels.jit import inlined, kernel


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

    The scratch arrays are `coordinates`, (dimensions, k + 1), and `system`, (k + 2, k + 2).
    """
    k = uint64(neighbors.shape[1])
    last = k + uint64(1)
    for query in range(uint64(len(queries))):
        for position in range(k):
            point = uint64(neighbors[query, position])
            for axis in range(uint64(len(coordinates))):
                coordinates[axis, position] = points[point, axis]
            system[position, last] = targets[point]
        for axis in range(uint64(len(coordinates))):
            coordinates[axis, k] = queries[query, axis]
        for position in range(k):
            _write_correlations(coordinates, position, smoothness, system)
            system[position, position] += noises[uint64(neighbors[query, position])]
        system[k, k] = 1
        system[k, last] = 0
        system[last, last] = 0

        _eliminate(system, k)
        _substitute_back(system, k, weights[query])
        corners[query, 0] = system[k, k]
        corners[query, 1] = system[k, last]
        corners[query, 2] = system[last, last]


@inlined
def _write_correlations(
    coordinates: np.ndarray, row: int, smoothness: float, system: np.ndarray
) -> None:
    """With itself, the later neighbours and the query."""
    end = uint64(coordinates.shape[1])
    for column in range(row, end):
        system[row, column] = 0
    for axis in range(uint64(len(coordinates))):
        origin = coordinates[axis, row]
        for column in range(row, end):
            difference = coordinates[axis, column] - origin
            system[row, column] += difference * difference
    for column in range(row, end):
        distance = np.sqrt(system[row, column])
        base = 16 / (16 + distance)
        decay = base * base
        decay *= decay
        decay *= decay
        decay *= decay
        system[row, column] = decay * (1 + smoothness * (distance * base))


@inlined
def _eliminate(system: np.ndarray, k: int) -> None:
    size = uint64(len(system))
    for pivot in range(k):
        pivot_row = system[pivot]
        reciprocal = 1 / pivot_row[pivot]
        for row in range(pivot + uint64(1), size):
            factor = pivot_row[row] * reciprocal
            updated = system[row]
            for column in range(row, size):
                updated[column] -= factor * pivot_row[column]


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
