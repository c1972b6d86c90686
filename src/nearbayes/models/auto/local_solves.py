"""Simple kriging on each query's k nearest points: the posterior of a local Gaussian process.

With K the neighbours' correlations plus their noise, c their correlations with the query, and y
their targets, the weights are K⁻¹c. Gaussian elimination of the first k rows of the upper triangle

    K  c  y
       1  0
          0

leaves 1 - cᵀK⁻¹c, -cᵀK⁻¹y and -yᵀK⁻¹y in its corner. K is positive definite, so it needs no pivots.

The steps use only operations that IEEE 754 rounds exactly, and the kernel takes them in the same
order. So an answer has the same bits on either backend, and in any batch.
"""

from types import ModuleType
from typing import NamedTuple

import numpy as np

from nearbayes import kernels

DECAY_POWER = 16
_MIN_DISTANCE = 1e-3  # The Laplace kernel has a corner at 0.
_CHUNK_CELLS = 2**19
_NUMPY_SECONDS_PER_UPDATE = 3e-9
_NUMPY_SECONDS_PER_PAIR = 1e-8


class DistinctPoints(NamedTuple):
    """Distinct points at which the target was observed."""

    points: np.ndarray  # (points, dimensions), quantized
    targets: np.ndarray
    noises: np.ndarray  # the variance of each target's noise, where the process has variance 1


class LocalPosterior(NamedTuple):
    """For each query."""

    weights: np.ndarray  # (queries, k)
    means: np.ndarray
    variances: np.ndarray  # of the process, as a share of its prior variance
    signal_variances: np.ndarray  # that prior variance, by maximum likelihood on the neighbours


def decay_terms(distances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """u = 1 / (1 + distance / 16), and u¹⁶, which is close to exp(-distance)."""
    base = DECAY_POWER / (DECAY_POWER + distances)
    decay = base * base
    for _ in range(3):
        decay *= decay
    return base, decay


def correlations(distances: np.ndarray, smoothness: float) -> np.ndarray:
    """u¹⁶ (1 + smoothness · distance · u), with u as in `decay_terms`.

    A smoothness of 0 gives the Laplace kernel and 1 the Matérn 3/2 kernel, each averaged over a
    gamma distribution of widths. So it is positive definite, and needs no exponential.
    """
    base, decay = decay_terms(distances)
    return decay * (1 + smoothness * (distances * base))


def correlations_and_derivatives(points: np.ndarray, smoothness: float) -> np.ndarray:
    """(3, points, points): the correlations, and their derivatives by smoothness and by distance.

    The last is negated, and divided by the distance:

        u¹⁷ ((1 - smoothness) / distance + 17/16 smoothness u)
    """
    squares = squared_distances(points)
    backend = kernels.choose_backend(_NUMPY_SECONDS_PER_PAIR * squares.size)
    outputs = np.empty((3, squares.size))
    _correlations_and_derivatives(backend, squares.ravel(), smoothness, _MIN_DISTANCE, *outputs)
    return outputs.reshape(3, *squares.shape)


@kernels.dispatch("kriging.correlations_and_derivatives")
def _correlations_and_derivatives(
    squares: np.ndarray,
    smoothness: float,
    min_distance: float,
    values: np.ndarray,
    by_smoothness: np.ndarray,
    by_distance: np.ndarray,
) -> None:
    distances = np.sqrt(squares)
    base, decay = decay_terms(distances)
    bend = distances * base
    np.multiply(decay, 1 + smoothness * bend, out=values)
    np.multiply(decay, bend, out=by_smoothness)
    sharp = (1 - smoothness) / np.maximum(distances, min_distance)
    np.multiply(decay * base, sharp + smoothness * (1 + 1 / DECAY_POWER) * base, out=by_distance)


def squared_distances(points: np.ndarray) -> np.ndarray:
    """From (..., points, dimensions) to (..., points, points). Exact if they are quantized."""
    squares = points @ points.swapaxes(-1, -2)
    norms = squares.diagonal(axis1=-1, axis2=-2).copy()
    squares *= -2
    squares += norms[..., None]
    squares += norms[..., None, :]
    return np.maximum(squares, 0, out=squares)


def krige(
    distinct: DistinctPoints, queries: np.ndarray, neighbors: np.ndarray, smoothness: float
) -> LocalPosterior:
    """`neighbors` is (queries, k), positions among the distinct points."""
    k = neighbors.shape[1]
    backend = kernels.choose_backend(_NUMPY_SECONDS_PER_UPDATE * len(queries) * k**3 / 3)
    weights = np.empty(neighbors.shape)
    corners = np.empty((len(queries), 3))
    _solve(backend, distinct, queries, neighbors, smoothness, weights, corners)
    return LocalPosterior(weights, -corners[:, 1], corners[:, 0].clip(0), -corners[:, 2] / k)


@kernels.dispatch("kriging")
def _solve(
    distinct: DistinctPoints,
    queries: np.ndarray,
    neighbors: np.ndarray,
    smoothness: float,
    weights: np.ndarray,
    corners: np.ndarray,
) -> None:
    k = neighbors.shape[1]
    chunk_size = 1 + _CHUNK_CELLS // (k * max(k, queries.shape[1]))
    for start in range(0, len(queries), chunk_size):
        chunk = slice(start, start + chunk_size)
        systems = _systems(distinct, queries[chunk], neighbors[chunk], smoothness)
        # Row by row, which subtracts the same products in the same order as pivot by pivot does.
        reciprocals = np.empty((k, systems.shape[2]))
        for row in range(k + 2):
            above = systems[: min(row, k), row:]
            factors = above[:, 0] * reciprocals[:row]
            terms = np.empty((1 + len(above), *above.shape[1:]))
            terms[0] = systems[row, row:]
            np.multiply(factors[:, None], above, out=terms[1:])
            systems[row, row:] = np.subtract.reduce(terms)
            if row < k:
                reciprocals[row] = 1 / systems[row, row]
        solution = systems[:k, k]
        for pivot in reversed(range(k)):
            solution[pivot] /= systems[pivot, pivot]
            solution[:pivot] -= solution[pivot] * systems[:pivot, pivot]
        weights[chunk] = solution.T
        corners[chunk] = systems[[k, k, k + 1], [k, k + 1, k + 1]].T


@_solve.adapter
def _solve_compiled(
    module: ModuleType,
    distinct: DistinctPoints,
    queries: np.ndarray,
    neighbors: np.ndarray,
    smoothness: float,
    weights: np.ndarray,
    corners: np.ndarray,
) -> None:
    k = neighbors.shape[1]
    inputs = map(kernels.as_input, (*distinct, queries, neighbors.astype(np.int64, copy=False)))
    coordinates = np.zeros((queries.shape[1], k + 1 + module.PADDING))
    system = np.empty((k + 2, k + 2 + module.PADDING))
    module.solve(*inputs, smoothness, coordinates, system, weights, corners)


def _systems(
    distinct: DistinctPoints, queries: np.ndarray, neighbors: np.ndarray, smoothness: float
) -> np.ndarray:
    """(k + 2, k + 2, queries), so that each step runs along the queries."""
    n_queries, k = neighbors.shape
    points = np.concatenate([distinct.points[neighbors], queries[:, None]], axis=1)
    distances = np.sqrt(squared_distances(points))
    systems = np.zeros((k + 2, k + 2, n_queries))
    systems[:-1, :-1] = correlations(distances, smoothness).transpose(1, 2, 0)
    diagonal = np.arange(k)
    systems[diagonal, diagonal] += distinct.noises[neighbors.T]
    systems[:k, -1] = distinct.targets[neighbors.T]
    return systems
