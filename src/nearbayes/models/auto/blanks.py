"""Filling blank numbers from the rest of their row.

The average is a poor stand-in where columns move together: it makes a row that could not exist,
and the members that use correlations would read a great deal into that.
"""

import numpy as np

from nearbayes.models.auto.rounding import on_grid

MAX_NUMBERS = 128  # Among more columns than this, one blank hardly matters.
_CELLS_AT_ONCE = 2**20


def fit_precision(heights: np.ndarray) -> np.ndarray:
    """The inverse of the shrunk covariance of standardised columns, in which NaN is blank."""
    n, d = heights.shape
    if d > MAX_NUMBERS:
        return np.zeros((0, 0))
    filled = np.nan_to_num(heights)
    return on_grid(np.linalg.inv(filled.T @ filled / n + (0.01 + d / n) * np.eye(d)))


def fill(heights: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """Replace each NaN by its expected value given the row's other cells, were they all normal."""
    blank = np.isnan(heights)
    filled = np.where(blank, 0, heights)
    counts = blank.sum(axis=1)
    for count in np.unique(counts[counts > 0]) if len(precision) else ():
        alike = np.flatnonzero(counts == count)
        size = _CELLS_AT_ONCE // count**2
        for rows in np.split(alike, range(size, len(alike), size)):
            columns = np.nonzero(blank[rows])[1].reshape(-1, count)
            pulls = np.take_along_axis(filled[rows] @ precision, columns, axis=1)
            among = precision[columns[:, :, None], columns[:, None, :]]
            filled[rows[:, None], columns] = -np.linalg.solve(among, pulls[..., None])[..., 0]
    return on_grid(filled)
