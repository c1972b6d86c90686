"""Differences between highly correlated number columns, as extra inputs for the trees.

Two such columns lie along a diagonal, and what tells their rows apart is the distance from it.
A tree splits one column at a time, so it could only approach that by a long staircase.
"""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from nearbayes.core.fields import Array
from nearbayes.core.hashing import hash_integers
from nearbayes.data.rows import Rows

MIN_CORRELATION = 0.8  # of ranks, in absolute value
MAX_DIFFERENCES = 32
MAX_COLUMNS = 512  # among which pairs are sought
SAMPLE_ROWS = 2000
_STEPS_PER_SCALE = 2.0**20
_MAX_STEPS = 2.0**60


@dataclass(frozen=True)
class Differences:
    """Each is `(first - center) / scale - (second - center) / scale`, rounded.

    The scales follow a robust line through the pair, so rows right on it get exactly 0.
    """

    n_numbers_given: int
    columns: Annotated[np.ndarray, Array(np.int64, "n_differences", 2, low=0, below="n_numbers")]
    centers: Annotated[np.ndarray, Array(float, "n_differences", 2)]
    scales: Annotated[np.ndarray, Array(float, "n_differences", 2)]

    @classmethod
    def fit(cls, rows: Rows, hashes: np.ndarray) -> "Differences":
        """The rows must be in the order of their hashes, so that the first are a sample."""
        numbers = rows.numbers[:SAMPLE_ROWS]
        columns = _correlated_pairs(numbers, hashes[:SAMPLE_ROWS])
        lines = np.array([_fit_line(numbers[:, pair]) for pair in columns]).reshape(-1, 2, 2)
        is_usable = np.isfinite(lines).all(axis=(1, 2)) & lines[:, 1].all(axis=1)
        centers, scales = lines[is_usable].swapaxes(0, 1)
        return cls(numbers.shape[1], columns[is_usable], centers, scales)

    def dimensions(self) -> dict[str, int]:
        """The fields after this one describe the extended rows."""
        return {"n_numbers": self.n_numbers_given + len(self.columns)}

    def extended(self, rows: Rows) -> Rows:
        """With the differences after the other numbers. One is blank if either of its cells is."""
        with np.errstate(all="ignore"):
            scaled = (rows.numbers[:, self.columns] - self.centers) / self.scales
            steps = (scaled[..., 0] - scaled[..., 1]) * _STEPS_PER_SCALE
        # Rounded, so that a change of units breaks no tie. The odd offset avoids exact halves.
        steps = np.floor(steps.clip(-_MAX_STEPS, _MAX_STEPS) + 0.318)
        return Rows(np.hstack([rows.numbers, steps]), rows.codes, rows.levels)

    def sources(self, n_columns: int) -> np.ndarray:
        """(extended columns, 2): the columns that each is made of, which may be one twice."""
        originals = np.repeat(np.arange(n_columns)[:, None], 2, axis=1)
        return np.insert(originals, [self.n_numbers_given], self.columns, axis=0)


def _correlated_pairs(numbers: np.ndarray, hashes: np.ndarray) -> np.ndarray:
    """(pairs, 2), by falling Spearman correlation. Neither order depends on the columns' own."""
    ranks = np.zeros(numbers.shape, np.int64)
    is_candidate = np.zeros(numbers.shape[1], bool)
    for column, values in enumerate(numbers.T):
        is_filled = ~np.isnan(values)
        _, codes, counts = np.unique(values[is_filled], return_inverse=True, return_counts=True)
        # Twice the centred ranks are whole numbers, so their products are exact.
        ranks[is_filled, column] = (2 * counts.cumsum() - counts - len(codes))[codes]
        is_candidate[column] = len(counts) > 2

    fingerprints = hash_integers(hashes[:, None] + ranks.astype(np.uint64)).sum(axis=0)
    _, order, n_alike = np.unique(fingerprints, return_index=True, return_counts=True)
    # Of columns with the same ranks, none could be chosen but by its position.
    order = order[(n_alike == 1) & is_candidate[order]][:MAX_COLUMNS]

    ordered = ranks[:, order].astype(float)
    products = ordered.T @ ordered
    norms = np.sqrt(products.diagonal())
    correlations = np.triu(np.abs(products) / np.outer(norms, norms), 1)
    is_correlated = correlations > MIN_CORRELATION
    strongest = np.argsort(-correlations[is_correlated], kind="stable")[:MAX_DIFFERENCES]
    return order[np.argwhere(is_correlated)[strongest]]


def _fit_line(pair: np.ndarray) -> np.ndarray:
    """The centres and the scales of two columns, or NaN if they never change together.

    As in the Theil-Sen estimator, the slope is the median of those between pairs of rows.
    """
    pair = pair[~np.isnan(pair).any(axis=1)]
    with np.errstate(all="ignore"):
        steps = np.diff(pair, axis=0)
        steps = steps[steps.all(axis=1)]
        if not len(steps):
            return np.full((2, 2), np.nan)
        slope = np.median(steps[:, 0] / steps[:, 1])
        scale = np.median(np.abs(steps[:, 0]))
        second_center = np.median(pair[:, 1])
        first_center = np.median(pair[:, 0] - slope * (pair[:, 1] - second_center))
        return np.array([[first_center, second_center], [scale, scale / slope]])
