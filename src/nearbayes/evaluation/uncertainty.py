"""Standard errors and intervals that stay valid when rows are weighted or grouped."""

import math
from dataclasses import dataclass

import numpy as np

from nearbayes.data.examples import effective_sample_size

_Z_95 = 1.959963984540054
_MANY_UNITS = 50  # From here, Student's t is within 3% of z.


@dataclass(frozen=True, eq=False)
class Estimate:
    """A statistic with its influence values, as in the infinitesimal jackknife.

    To first order, the statistic's error is the sum of the influence values, of which there is one
    for each independent unit: a row, or a group of rows. Two statistics of the same rows can
    therefore be subtracted, which gives a paired test.
    """

    value: float
    influence: np.ndarray

    @classmethod
    def of(cls, value: float, row_influence: np.ndarray, groups: np.ndarray | None) -> "Estimate":
        """A row's influence is its weight times the statistic's derivative in that weight."""
        if groups is None:
            return cls(float(value), row_influence)
        return cls(float(value), np.bincount(groups, row_influence))

    @classmethod
    def mean(cls, values: np.ndarray, weights: np.ndarray, groups: np.ndarray | None) -> "Estimate":
        shares = weights / weights.sum()
        mean = shares @ values
        return cls.of(mean, shares * (values - mean), groups)

    def __add__(self, other: "Estimate") -> "Estimate":
        return Estimate(self.value + other.value, self.influence + other.influence)

    def __mul__(self, factor: float) -> "Estimate":
        return Estimate(self.value * factor, self.influence * factor)

    def __sub__(self, other: "Estimate") -> "Estimate":
        return self + other * -1

    def log(self) -> "Estimate":
        """Of a statistic that is never negative, by the delta method."""
        if self.value <= 0:
            return Estimate(-math.inf, 0 * self.influence)
        return Estimate(math.log(self.value), self.influence / self.value)

    def sqrt(self) -> "Estimate":
        """Of a statistic that is never negative, by the delta method."""
        if self.value <= 0:
            return Estimate(0.0, 0 * self.influence)
        root = math.sqrt(self.value)
        return Estimate(root, self.influence / (2 * root))

    @property
    def variance(self) -> float:
        n_units = len(self.influence)
        if n_units < 2:
            return math.inf
        return float(self.influence @ self.influence) * n_units / (n_units - 1)

    @property
    def p_value(self) -> float:
        """Of a two-sided t-test that the statistic is 0."""
        if abs(self.value) < 1e-12 or math.isnan(self.value) or len(self.influence) < 2:
            return 1.0
        # Wallace's approximation turns t into z, and errs by under 0.1 from 3 units up.
        freedom = len(self.influence) - 1
        t_squared = self.value**2 / max(self.variance, 1e-30)
        z = math.sqrt(freedom * math.log1p(t_squared / freedom)) * _wallace_factor(freedom)
        return math.erfc(z / math.sqrt(2))

    def effective_trials(self, if_degenerate: float) -> float:
        """Of a proportion: the number of Bernoulli trials that would give it this variance.

        A proportion of 0 or 1 has no variance to go by, and gets `if_degenerate`.
        """
        bernoulli_variance = self.value * (1 - self.value)
        if not bernoulli_variance > 1e-12:
            return if_degenerate
        return max(1, bernoulli_variance / max(self.variance, 1e-30))


def small_sample_factor(weights: np.ndarray, groups: np.ndarray | None) -> float:
    """(z / t)², by which a sample size shrinks if it rests on few groups or heavy rows."""
    if groups is None and weights.min() == weights.max():
        return 1.0
    unit_weights = weights if groups is None else np.bincount(groups, weights)
    freedom = effective_sample_size(unit_weights, len(unit_weights)) - 1
    return (_Z_95 / t_quantile(freedom)) ** 2


def t_quantile(freedom: float) -> float:
    """The standard errors on each side of a 95% interval, by Wallace's approximation."""
    if freedom >= _MANY_UNITS:
        return _Z_95
    freedom = max(1.0, freedom)
    z = _Z_95 / _wallace_factor(freedom)
    return math.sqrt(freedom * math.expm1(z**2 / freedom))


def wilson_interval(proportion: float, n_trials: float) -> tuple[float, float]:
    """The 95% interval of a proportion. It stays sensible with few rows, or with no errors."""
    if math.isnan(proportion):
        return proportion, proportion
    shrinkage = _Z_95**2 / n_trials
    centre = (proportion + shrinkage / 2) / (1 + shrinkage)
    variance = shrinkage * (proportion * (1 - proportion) + shrinkage / 4)
    half_width = math.sqrt(variance) / (1 + shrinkage)
    low = centre - half_width if proportion > 0 else 0.0  # Rounding would miss the very ends.
    high = centre + half_width if proportion < 1 else 1.0
    return max(0.0, low), min(1.0, high)


def _wallace_factor(freedom: float) -> float:
    return 1 - 2 / (8 * freedom + 3)
