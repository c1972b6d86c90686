"""Two-sample tests on summaries: could the reference and a batch differ this much by chance?

Each test returns a p-value, or a bound on one. Sizes are effective sample sizes, and need not be
whole. The reference is a sample too, so a small training table proves little however large the
batch is.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

_MAX_SKEWNESS = 0.25  # of a mean rank, for the normal approximation to hold far into its tail


def g_test(share: ArrayLike, other_share: ArrayLike, size: float, other_size: float) -> np.ndarray:
    """The bound exp(-G / 2) for each pair of proportions, where G is the G-test's statistic.

    Unlike the chi-squared approximation, it holds for tiny counts.
    """
    first = np.clip(share, 0, 1)
    second = np.clip(other_share, 0, 1)
    pooled = (first * size + second * other_size) / ((size + other_size) or 1)
    return np.exp(-size * _bernoulli_kl(first, pooled) - other_size * _bernoulli_kl(second, pooled))


def mann_whitney_test(
    shares: np.ndarray, other_shares: np.ndarray, size: float, other_size: float
) -> float:
    """The two-sided Mann-Whitney U test on two histograms with the same ordered bins.

    It uses the normal approximation, corrected for ties. Where that is unsound, it returns 1.
    """
    total = size + other_size
    pooled = (shares * size + other_shares * other_size) / total
    centred_ranks = np.cumsum(pooled) - pooled / 2 - 0.5
    variance = float(pooled @ centred_ranks**2)
    third_moment = pooled @ centred_ranks**3
    too_skewed = min(size, other_size) * (_MAX_SKEWNESS**2 * variance**3) <= third_moment**2
    if total <= 1 or too_skewed:
        return 1.0
    standard_error = math.sqrt(variance * total / (total - 1) * (1 / size + 1 / other_size))
    rank_difference = abs(float((other_shares - shares) @ centred_ranks))
    return math.erfc(rank_difference / standard_error / math.sqrt(2))


def compare_ordered_bins(
    counts: np.ndarray, batch_counts: np.ndarray, alpha: float
) -> tuple[bool, bool]:
    """Whether the values moved significantly, and whether they moved far.

    The cumulative shares are compared at every edge, as in the Kolmogorov-Smirnov test. The
    Mann-Whitney test adds power against a small shift of all the values.
    """
    sizes = float(counts.sum()), float(batch_counts.sum())
    shares = counts / sizes[0]
    batch_shares = batch_counts / sizes[1]
    cumulative = np.cumsum(shares)[:-1]
    batch_cumulative = np.cumsum(batch_shares)[:-1]
    # Tests at neighbouring edges are correlated, so they count as fewer tests than there are.
    significant = g_test(cumulative, batch_cumulative, *sizes) < alpha / np.sqrt(2 * len(shares))
    significant |= mann_whitney_test(shares, batch_shares, *sizes) < alpha / 2
    large = significant & is_large_difference(cumulative, batch_cumulative)
    return bool(significant.any()), bool(large.any())


def share_rose(before: float, now: float, size: float, batch_size: float, alpha: float) -> bool:
    """For a share of errors. Tuning flatters even out-of-fold ones, so it must rise by half."""
    return now >= 1.5 * before + 0.01 and bool(g_test(before, now, size, batch_size) < alpha)


def bernstein_bound(gap: float, value_range: float, size: float, other_size: float) -> float:
    """Bernstein's bound on the probability that two means are `gap` apart.

    `gap` and `value_range` are in standard deviations.
    """
    exponent = gap / (2 / gap + 2 * value_range / 3) / (1 / size + 1 / other_size)
    return min(1.0, 2 * math.exp(-exponent))


def is_large_difference(share: ArrayLike, other_share: ArrayLike) -> np.ndarray:
    """Whether proportions differ enough to care: by 5 points, or by 1 point and a factor of 1.5."""
    low = np.minimum(share, other_share)
    high = np.maximum(share, other_share)
    gap = high - low
    return (gap >= 0.05) | ((gap >= 0.01) & (gap >= np.minimum(low, 1 - high) / 2))


def _bernoulli_kl(share: np.ndarray, base: np.ndarray) -> np.ndarray:
    """The Kullback-Leibler divergence of one proportion from another."""

    def term(p: np.ndarray, q: np.ndarray) -> np.ndarray:
        return p * np.log(np.maximum(p, 1e-15) / np.maximum(q, 1e-15))

    return (term(share, base) + term(1 - share, 1 - base)).clip(0)
