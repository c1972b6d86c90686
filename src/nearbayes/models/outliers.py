"""Gross outliers in a numeric target, such as a price typed with three zeros too many.

Under squared error, one of them would outweigh all the other rows. So a fit clips them to the range
of the rest. Two kinds of large value are left alone: a long tail with no gap in it, and values that
the columns predict, such as those of a rare and dear category.
"""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from nearbayes.core.fields import Between, Known
from nearbayes.core.state import require
from nearbayes.data.examples import Examples
from nearbayes.data.target import NumericTarget
from nearbayes.models.blend import row_weights
from nearbayes.models.losses import SQUARED_ERROR, HalfSquaredError
from nearbayes.models.scorecard.standardization import TargetScale

MIN_ROWS = 20  # that differ from the median, to know what is usual
USUAL_QUANTILE = 0.9  # of their deviations from it
FENCE = 6  # times the usual deviation, which is ten standard deviations of a normal distribution
GAP = 3  # times the next smaller deviation
MIN_EXPLAINED_VARIANCE = 0.25  # of being an outlier, for the columns to predict it
_SAMPLE_ROWS = 2000  # of the outliers, and of the others
_MARGIN = 1 + 1e-9  # Whole numbers often lie right on a limit, where the unit must not decide.


@dataclass(frozen=True)
class RobustScale:
    """A target is clipped to these limits, and then standardised."""

    low: float
    high: float
    center: Annotated[float, Between("low", "high")]
    unit: Annotated[float, Between(1e-305, np.finfo(float).max)]
    nonnegative: bool

    @classmethod
    def fit(cls, examples: Examples, hashes: np.ndarray, seed: int) -> "RobustScale":
        """The examples must be in the order of their hashes."""
        low, high = target_limits(examples, hashes, seed)
        center, unit = TargetScale.of(examples.y.clip(low, high), row_weights(examples))
        return cls(low, high, min(max(center, low), high), unit, bool((examples.y >= 0).all()))

    def validate(self, known: Known) -> None:
        require(np.isfinite([self.low, self.high]).all(), "its target's range is not finite")

    @property
    def loss(self) -> HalfSquaredError:
        return HalfSquaredError(self.nonnegative)

    def standardized(self, examples: Examples) -> Examples:
        y = TargetScale(self.center, self.unit).standardize(examples.y.clip(self.low, self.high))
        return replace(examples, target=NumericTarget(y.astype(float)))


def target_limits(examples: Examples, hashes: np.ndarray, seed: int) -> tuple[float, float]:
    """The range of the target without its gross outliers.

    The examples must be in the order of their hashes.
    """
    y = examples.y
    deviations = y / 2 - np.median(y / 2)  # Halves cannot overflow.
    is_kept = np.ones(len(y), bool)
    if np.count_nonzero(deviations) >= MIN_ROWS:
        usual = np.quantile(np.abs(deviations[deviations != 0]), USUAL_QUANTILE, method="lower")
        for signed in (deviations, -deviations):
            is_outlier = _past_a_gap(signed, usual)
            if is_outlier.any() and not _is_predictable(is_outlier, examples, hashes, seed):
                is_kept &= ~is_outlier
    return float(y[is_kept].min()), float(y[is_kept].max())


def _past_a_gap(deviations: np.ndarray, usual: float) -> np.ndarray:
    """A mask of the deviations above the first wide gap that ends beyond the fence."""
    tail = np.r_[usual, np.sort(deviations[deviations > usual])]
    floors = np.maximum(tail[:-1], usual * (FENCE / GAP))
    starts = tail[1:][tail[1:] / (GAP * _MARGIN) > floors]
    return deviations >= starts.min(initial=np.inf)


def _is_predictable(
    is_outlier: np.ndarray, examples: Examples, hashes: np.ndarray, seed: int
) -> bool:
    """Whether a scorecard's out-of-fold predictions tell the outliers from the other rows."""
    from nearbayes.models.scorecard.training import fit_scorecard

    if np.count_nonzero(is_outlier) < 2:
        return False
    is_sampled = np.where(is_outlier, is_outlier.cumsum(), (~is_outlier).cumsum()) <= _SAMPLE_ROWS
    indicator = NumericTarget(is_outlier[is_sampled].astype(float))
    sample = Examples(examples.rows.with_bags()[is_sampled], indicator)
    card, record = fit_scorecard(sample, hashes[is_sampled], SQUARED_ERROR, seed, max_bag_size=1)
    if record is None:
        return False
    errors = record.labels - (card.baseline + record.scores)[:, 0]
    return bool(np.square(errors).mean() < (1 - MIN_EXPLAINED_VARIANCE) * record.labels.var())
