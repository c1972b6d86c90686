"""How much wider an interval must be when a cell is of a kind that the held-out rows never had.

A blank in a column that was always filled, or an unseen level, hides that column's part of the
prediction, whose variance then adds to that of the error. The parts are those of an additive
surrogate: a ridge regression of the predictions on their means by each column's bins.
"""

import numpy as np

from nearbayes.models.intervals.scale import BinnedColumn

_MAX_COLUMNS = 60
_PENALTY = 0.02  # It shares a part out among the columns that repeat one another.
_MIN_WIDENING = 0.05
_INFLATION = 1.5  # of a hidden variance, since the surrogate misses the interactions


def log_widenings(
    columns: list[BinnedColumn], predictions: np.ndarray, residuals: np.ndarray, weights: np.ndarray
) -> tuple[dict[int, float], float]:
    """What to add to the log scale: by column if that one is unknown, and if they all are."""
    shares = weights / weights.sum()
    centred = predictions - shares @ predictions
    error_variance = shares @ np.square(residuals) / _INFLATION
    total = float(np.log1p(shares @ np.square(centred) / error_variance) / 2)
    tables = [_bin_means(column, centred, shares) for column in columns]
    variances = np.array(
        [
            shares @ np.square(table[column.bins])
            for column, table in zip(columns, tables, strict=True)
        ]
    )
    kept = np.argsort(-variances, kind="stable")[:_MAX_COLUMNS]
    kept = kept[variances[kept] > 1e-9 * error_variance]
    if not len(kept):
        return {}, total
    curves = np.array([tables[position][columns[position].bins] for position in kept])
    curves /= np.sqrt(variances[kept])[:, None]
    weighted = curves * shares
    gram = weighted @ curves.T + _PENALTY * np.eye(len(kept))
    deviations = np.linalg.solve(gram, weighted @ centred)
    widenings = np.log1p(np.square(deviations) / error_variance) / 2
    by_column = {
        columns[position].column: float(widening)
        for position, widening in zip(kept, widenings, strict=True)
        if widening > _MIN_WIDENING
    }
    return by_column, total


def _bin_means(column: BinnedColumn, values: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """0 for a bin of too few rows."""
    sums = np.bincount(column.bins, shares * values, column.n_bins)
    sizes = np.bincount(column.bins, shares, column.n_bins)
    means = np.zeros(column.n_bins)
    means[column.used] = sums[column.used] / sizes[column.used]
    return means
