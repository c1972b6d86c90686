"""Exact rdists in NumPy, which have the same bits as those of the kernels."""

import numpy as np

from nearbayes.core.codes import BLANK
from nearbayes.search.neighborhoods import MetricSpace

_KERNEL_LANES = 8  # `simd.FLOAT64_LANES`, which cannot be imported without Numba


def column_rdists(
    space: MetricSpace, column: int, queries: np.ndarray, values: np.ndarray
) -> np.ndarray:
    """(queries, values): what one column adds to the rdist to points that hold these values."""
    query_values = queries[:, column, None]
    weight = space.weights[column]
    if column < space.n_numbers:
        return number_terms(query_values, values, weight, space.manhattan)
    to_blank = queries[:, column + space.n_categories, None]
    return _category_terms(query_values, values, weight, to_blank)


def pair_rdists(space: MetricSpace, queries: np.ndarray, points: np.ndarray) -> np.ndarray:
    """From each query to its point, summed in the order of the kernel's lanes."""
    weights, n_numbers, manhattan, _ = space
    n_vectors = n_numbers // _KERNEL_LANES
    n_in_vectors = n_vectors * _KERNEL_LANES
    lanes: dict[int, np.ndarray] = {}  # An empty one would only add 0.
    if n_vectors:
        whole = slice(n_in_vectors)
        terms = number_terms(queries[:, whole], points[:, whole], weights[whole], manhattan)
        # Along any axis but the last, NumPy adds in plain order.
        lanes.update(enumerate(terms.reshape(-1, n_vectors, _KERNEL_LANES).sum(axis=1).T))
    for lane, column in enumerate(range(n_in_vectors, n_numbers)):
        terms = number_terms(queries[:, column], points[:, column], weights[column], manhattan)
        lanes[lane] = lanes.get(lane, 0) + terms
    for category, column in enumerate(range(n_numbers, len(weights))):
        to_blanks = queries[:, column + space.n_categories]
        terms = _category_terms(queries[:, column], points[:, column], weights[column], to_blanks)
        lane = category % _KERNEL_LANES
        lanes[lane] = lanes.get(lane, 0) + terms
    for half in (4, 2, 1):
        for lane in range(half, min(2 * half, len(lanes))):
            lanes[lane - half] += lanes.pop(lane)
    return lanes[0]


def number_terms(
    query_values: np.ndarray, point_values: np.ndarray, weights: np.ndarray, manhattan: bool
) -> np.ndarray:
    """A NaN, from a blank or from a weight of 0 times an infinite difference, becomes 0."""
    with np.errstate(over="ignore", invalid="ignore"):
        terms = query_values - point_values
        terms *= weights
        if manhattan:
            np.abs(terms, out=terms)
        else:
            np.square(terms, out=terms)
    return np.fmax(terms, 0, out=terms)


def _category_terms(
    query_codes: np.ndarray, point_codes: np.ndarray, weights: np.ndarray, to_blanks: np.ndarray
) -> np.ndarray:
    mismatches = np.where(point_codes == BLANK, to_blanks, query_codes != point_codes)
    return np.where(np.isnan(query_codes), 0, mismatches * weights)
