"""Figures that know how far chance could move them, however the rows are weighted or grouped."""

import math
from dataclasses import dataclass

import numpy as np

from nearbayes.data.examples import effective_sample_size

_Z_95 = 1.959963984540054
_MANY_UNITS = 50  # From here, t is within 3% of z.


@dataclass(frozen=True, eq=False)
class Estimate:
    """The figure's error is about the sum of its `pulls`, one for each independent row or group."""

    value: float
    pulls: np.ndarray

    @classmethod
    def of(cls, value: float, pulls: np.ndarray, groups: np.ndarray | None) -> "Estimate":
        """From each row's pull: its weight, times the figure's slope in that weight."""
        return cls(float(value), pulls if groups is None else np.bincount(groups, pulls))

    @classmethod
    def mean(cls, values: np.ndarray, weights: np.ndarray, groups: np.ndarray | None) -> "Estimate":
        shares = weights / weights.sum()
        return cls.of(mean := shares @ values, shares * (values - mean), groups)

    def __add__(self, other: "Estimate") -> "Estimate":
        return Estimate(self.value + other.value, self.pulls + other.pulls)

    def __mul__(self, factor: float) -> "Estimate":
        return Estimate(self.value * factor, self.pulls * factor)

    def __sub__(self, other: "Estimate") -> "Estimate":
        return self + other * -1

    @property
    def variance(self) -> float:
        count = len(self.pulls)
        return float(self.pulls @ self.pulls) * count / (count - 1) if count > 1 else math.inf

    @property
    def p_value(self) -> float:
        """The chance of a figure this far from 0, if that is the truth. Student's, two-sided."""
        if abs(self.value) < 1e-12 or math.isnan(self.value) or len(self.pulls) < 2:
            return 1.0
        # Wallace's approximation turns t into z, and errs by under 0.1 from 3 groups up.
        freedom = len(self.pulls) - 1
        squared = self.value**2 / max(self.variance, 1e-30)
        z = math.sqrt(freedom * math.log1p(squared / freedom)) * (1 - 2 / (8 * freedom + 3))
        return math.erfc(z / math.sqrt(2))

    def trials(self, fewest: float) -> float:
        """Of a share: the coin tosses that would vary as much. At 0 or 1, `fewest`."""
        spread = self.value * (1 - self.value)
        return max(1, spread / max(self.variance, 1e-30)) if spread > 1e-12 else fewest


def few_units(weights: np.ndarray, groups: np.ndarray | None) -> float:
    """What trials are worth if a few groups or heavy rows gave their variance: (z / t) squared."""
    if groups is None and weights.min() == weights.max():
        return 1.0
    units = weights if groups is None else np.bincount(groups, weights)
    freedom = max(1.0, effective_sample_size(units, len(units)) - 1)
    if freedom >= _MANY_UNITS:
        return 1.0
    z = _Z_95 / (1 - 2 / (8 * freedom + 3))  # Wallace's approximation, the other way round.
    return _Z_95**2 / (freedom * math.expm1(z**2 / freedom))


def wilson(share: float, trials: float) -> tuple[float, float]:
    """The 95% interval of a share, which stays sensible with few rows or no errors."""
    if math.isnan(share):
        return share, share
    pull = _Z_95**2 / trials
    centre = (share + pull / 2) / (1 + pull)
    reach = math.sqrt(pull * (share * (1 - share) + pull / 4)) / (1 + pull)
    return max(0.0, centre - reach), min(1.0, centre + reach)
