"""A numeric target is fitted in standard deviations from its mean, whatever its unit."""

from typing import NamedTuple

import numpy as np

_MIN_UNIT = 1e-300  # Points per unit must stay finite.
# Standardised values are rounded to this, which hides the last bits that another unit would alter.
_QUANTUM = 2.0**-20


class TargetScale(NamedTuple):
    """raw scores = center + unit * the scores that fitting sees."""

    center: float
    unit: float

    @classmethod
    def of(cls, y: np.ndarray, weights: np.ndarray | None) -> "TargetScale":
        if y.min() == y.max():
            return cls(float(y[0]), max(abs(float(y[0])), _MIN_UNIT) if y[0] else 1)
        magnitude = np.abs(y).max()  # Dividing by it first keeps the squares in range.
        scaled = y / magnitude
        mean = np.average(scaled, weights=weights)
        deviation = np.sqrt(np.average(np.square(scaled - mean), weights=weights))
        return cls(float(mean * magnitude), max(float(deviation * magnitude), _MIN_UNIT))

    def standardize(self, y: np.ndarray) -> np.ndarray:
        standardized = (y - self.center) / self.unit
        return ((standardized / _QUANTUM).round() * _QUANTUM).astype(np.float32)

    def restore(self, scores: np.ndarray) -> np.ndarray:
        return self.center + self.unit * scores


UNSCALED = TargetScale(0, 1)  # of classes
