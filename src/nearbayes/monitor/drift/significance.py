"""Could two samples differ so by chance? Each is a share or a set of shares, and a size.

The training rows are a sample too, so a small table proves little however large the batch.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

_MOST_SKEW = 0.25  # of a mean rank, for the normal curve to hold far into its tail


def of_shares(one: ArrayLike, other: ArrayLike, size: float, other_size: float) -> np.ndarray:
    """exp(-G / 2) for each pair of shares. Unlike chi-squared, it holds for tiny counts."""
    first, second = np.clip(one, 0, 1), np.clip(other, 0, 1)
    pooled = (first * size + second * other_size) / ((size + other_size) or 1)
    return np.exp(-size * _divergence(first, pooled) - other_size * _divergence(second, pooled))


def of_ranks(one: np.ndarray, other: np.ndarray, size: float, other_size: float) -> float:
    """Mann and Whitney's two-sided test, on shares of buckets that are in order."""
    total = size + other_size
    pooled = (one * size + other * other_size) / total
    ranks = np.cumsum(pooled) - pooled / 2 - 0.5
    variance = float(pooled @ ranks**2)
    if (
        total <= 1
        or min(size, other_size) * (_MOST_SKEW**2 * variance**3) <= (pooled @ ranks**3) ** 2
    ):
        return 1.0
    error = math.sqrt(variance * total / (total - 1) * (1 / size + 1 / other_size))
    return math.erfc(abs(float((other - one) @ ranks)) / error / math.sqrt(2))


def of_means(gap: float, reach: float, size: float, other_size: float) -> float:
    """Bernstein's bound. The `gap` and the values' `reach` are in standard deviations."""
    return min(1.0, 2 * math.exp(-gap / (2 / gap + 2 * reach / 3) / (1 / size + 1 / other_size)))


def far_apart(one: ArrayLike, other: ArrayLike) -> np.ndarray:
    """Whether shares differ enough to care: by 5 points, or by 1 and half as much again."""
    low, high = np.minimum(one, other), np.maximum(one, other)
    gap = high - low
    return (gap >= 0.05) | ((gap >= 0.01) & (gap >= np.minimum(low, 1 - high) / 2))


def _divergence(share: np.ndarray, base: np.ndarray) -> np.ndarray:
    def term(p: np.ndarray, q: np.ndarray) -> np.ndarray:
        return p * np.log(np.maximum(p, 1e-15) / np.maximum(q, 1e-15))

    return (term(share, base) + term(1 - share, 1 - base)).clip(0)
