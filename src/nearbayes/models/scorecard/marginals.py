"""What each column says of the class by itself: log(P(class | bin) / P(class)), from counts.

The tables hold a column's effect given the others, which misleads once the others are unknown.
"""

import numpy as np

from nearbayes.models.formula import FIRST_VALUE_BIN, UNKNOWN_BIN
from nearbayes.models.scorecard.binned import Binned, credibility

PRIOR_ROWS = 4.0  # Every bin starts with at least so many, in the classes' proportions.
BANDWIDTH = 0.04  # of the kernel along a number column's ranks, at 500 rows


def marginal_curves(rows: Binned) -> list[np.ndarray]:
    """For each column, (bins, classes), adding up to 0 over the classes."""
    prior = rows.prior
    curves = []
    for column, heights in enumerate(rows.heights):
        counts = rows.class_counts(column).T
        counts[UNKNOWN_BIN] = 0
        prior_rows = PRIOR_ROWS
        if heights is not None:
            counts[FIRST_VALUE_BIN:] = _smoothed(counts[FIRST_VALUE_BIN:])
        elif counts.any():
            # Empirical Bayes: the more that chance explains, the more every level is shrunk.
            rows_per_level = counts.sum() / np.count_nonzero(counts.any(axis=1))
            prior_rows = max(prior_rows, rows_per_level * (1 / credibility(counts.T) - 1))
        curve = np.log(counts / prior + prior_rows)
        curves.append(curve - curve.mean(axis=1, keepdims=True))
    return curves


def _smoothed(counts: np.ndarray) -> np.ndarray:
    """With a Gaussian kernel over ranks, stretched in the tails, where rare classes live."""
    totals = counts.sum(axis=1)
    if not totals.any():
        return counts
    ranks = (np.cumsum(totals) - totals / 2) / totals.sum()
    places = np.arcsin(np.sqrt(ranks.clip(0, 1))) * 2 / np.pi
    width = BANDWIDTH * (totals.sum() / 500) ** -0.2
    return np.exp(-0.5 * np.square((places[:, None] - places) / width)) @ counts
