"""Two habits that keep rounding error from deciding anything."""

import numpy as np

GRID = 2.0**-14


def on_grid(values: np.ndarray) -> np.ndarray:
    """Round to multiples of GRID, so that a matrix product of such values is exact in float64.

    BLAS adds in an order that depends on the batch size and the threads. When nothing rounds,
    the order cannot matter, and equal rows stay exactly equal.
    """
    return np.rint(values / GRID) * GRID


def strongest(scores: np.ndarray, limit: int) -> np.ndarray:
    """The positions of at most `limit` top scores. Near-equal scores stay or go together."""
    if len(scores) <= limit:
        return np.arange(len(scores))
    best_loser = np.sort(scores)[-limit - 1]
    return np.flatnonzero(scores > best_loser + 1e-9 * abs(best_loser))
