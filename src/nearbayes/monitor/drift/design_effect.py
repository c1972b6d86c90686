"""Rows of one group resemble each other, and so carry less information than independent rows.

Kish's design effect says how much less. With an intraclass correlation `rho`, and `m` rows in the
average row's group, `n` rows have the effective sample size `n / (1 + (m - 1) * rho)`.
"""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from nearbayes.core.fields import Array, Between
from nearbayes.data.examples import Examples

# Rows that repeat are never taken to be fewer than this, so that a stuck feed is noticed.
MIN_EFFECTIVE_SIZE = 25
_MAX_GROUPS = 1 << 16


@dataclass(frozen=True, eq=False)
class IntraclassCorrelation:
    """The correlation between two training rows of one group."""

    n_peers: Annotated[float, Between(0)]  # the other rows in the average row's group: m - 1
    # One for each number and category column, and a last one for the target.
    correlations: Annotated[
        np.ndarray, Array(float, lambda known: known.n_numbers + known.n_categories + 1, low=0)
    ]

    @classmethod
    def of(cls, examples: Examples) -> "IntraclassCorrelation | None":
        """None unless some group has two rows."""
        groups = examples.groups
        if groups is None:
            return None
        n_pairs = _count_equal_pairs(groups)
        if not n_pairs:
            return None
        rows = examples.rows
        correlations = [_rank_correlation(values, groups, n_pairs) for values in rows.numbers.T]
        correlations += [_kappa(codes, groups, n_pairs) for codes in rows.codes.T]
        target_correlation = _rank_correlation if examples.is_regression else _kappa
        correlations.append(target_correlation(examples.y, groups, n_pairs))
        return cls(n_pairs / len(groups), np.clip(correlations, 0, 1))

    def averaged(self, other: "IntraclassCorrelation", share: float) -> "IntraclassCorrelation":
        """`other` was measured on this share of the rows."""
        return IntraclassCorrelation(
            (1 - share) * self.n_peers + share * other.n_peers,
            (1 - share) * self.correlations + share * other.correlations,
        )

    def effective_size(self, size: float, n_peers: float, column: int | None = None) -> float:
        """For one column, or else for predictions, which may follow the most correlated one."""
        correlation = self.correlations.max() if column is None else self.correlations[column]
        design_effect = 1 + n_peers * float(correlation)
        return max(size / design_effect, min(size, MIN_EFFECTIVE_SIZE))


@dataclass(frozen=True, eq=False)
class GroupSizes:
    """The row counts of the groups with the smallest hashes: a bottom-k sample, which merges."""

    hashes: np.ndarray  # increasing
    n_rows: np.ndarray

    @classmethod
    def of(cls, hashes: np.ndarray, n_rows: np.ndarray | None = None) -> "GroupSizes":
        distinct, inverse = np.unique(hashes, return_inverse=True)
        return cls(distinct[:_MAX_GROUPS], np.bincount(inverse, n_rows)[:_MAX_GROUPS])

    def merged(self, other: "GroupSizes") -> "GroupSizes":
        return self.of(np.append(self.hashes, other.hashes), np.append(self.n_rows, other.n_rows))

    @property
    def n_peers(self) -> float:
        """How many other rows are in the average row's group."""
        return float(np.average(self.n_rows - 1, weights=self.n_rows))


def _count_equal_pairs(values: np.ndarray) -> float:
    """The ordered pairs of different rows that have the same value."""
    counts = np.unique(values, return_counts=True)[1].astype(np.float64)
    return float(counts @ (counts - 1))


def _rank_correlation(values: np.ndarray, groups: np.ndarray, n_pairs: float) -> float:
    """The intraclass correlation of the values' ranks."""
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    centred_ranks = (counts.cumsum() - counts / 2)[inverse] - len(values) / 2
    sum_of_squares = float(centred_ranks @ centred_ranks)
    if not sum_of_squares:
        return 0.0
    group_sums = np.bincount(groups, centred_ranks)
    covariance = float(group_sums @ group_sums - sum_of_squares) / n_pairs
    return covariance / (sum_of_squares / len(values))


def _kappa(codes: np.ndarray, groups: np.ndarray, n_pairs: float) -> float:
    """Cohen's kappa: how much more often two rows of a group agree than any two rows do."""
    expected = _count_equal_pairs(codes) / (len(codes) * (len(codes) - 1))
    observed = _count_equal_pairs((groups.astype(np.int64) << 32) + codes) / n_pairs
    return (observed - expected) / (1 - expected) if expected < 1 else 0.0
