"""Cosine distance as a Euclidean search: between rows of length 1, 1 - cosine is distance² / 2.

A row of zeros has no direction, and is at distance 1 from every row, even another of zeros.
Two more columns arrange that. Every other row holds 0 in both.
"""

import numpy as np

ADDED_COLUMNS = 2
_ORTHOGONAL = np.sqrt(2)  # the distance between orthogonal unit vectors


def as_points(rows: np.ndarray) -> np.ndarray:
    """Finite rows, ready to index. A row of zeros points along an axis that no query uses."""
    points, is_zero = _unit_vectors(rows)
    points[is_zero, -2] = 1
    return points


def as_queries(rows: np.ndarray) -> np.ndarray:
    """A NaN counts as 0. A row of zeros skips all but the last column, so every point ties."""
    blank = np.isnan(rows)
    queries, is_zero = _unit_vectors(np.where(blank, 0, rows) if blank.any() else rows)
    queries[is_zero, :-1] = np.nan
    queries[is_zero, -1] = _ORTHOGONAL
    return queries


def from_euclidean(distances: np.ndarray) -> np.ndarray:
    """1 - cosine. Squaring the root of 2 would miss 1 by a last digit."""
    return np.where(distances == _ORTHOGONAL, 1, np.minimum(np.square(distances) / 2, 2))


def _unit_vectors(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows at length 1, with two more columns of zeros, and a mask of the rows of zeros."""
    vectors = np.zeros((len(rows), rows.shape[1] + ADDED_COLUMNS))
    # Dividing by the largest value first keeps squares in range, and makes multiples identical.
    largest = np.maximum(rows.max(axis=1, initial=0), -rows.min(axis=1, initial=0))
    is_zero = largest == 0
    np.divide(rows, np.where(is_zero, 1, largest)[:, None], out=vectors[:, :-2], dtype=np.float64)
    vectors /= np.sqrt(np.einsum("ij,ij->i", vectors, vectors) + is_zero)[:, None]
    return vectors, is_zero
