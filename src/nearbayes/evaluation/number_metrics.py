"""Metrics of predicted numbers, all computed from means that merge over batches of rows."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from nearbayes.data.examples import effective_sample_size
from nearbayes.data.rows import Rows
from nearbayes.evaluation.uncertainty import Estimate, t_quantile, wilson_interval
from nearbayes.pipeline.fitted import FittedModel
from nearbayes.pipeline.predictions import Assessment

Interval = tuple[float, float]

# A difference of this share of the numbers themselves is taken for rounding.
ROUNDING = 1e-12
# The variance of a squared and of an absolute normal error, over the square of its mean.
_RELATIVE_VARIANCE_OF_SQUARES = 2
_RELATIVE_VARIANCE_OF_SIZES = math.pi / 2 - 1
_MIN_UNITS = 3  # The t interval of two rows or groups spans many orders of magnitude.
_UNKNOWN = (math.nan, math.nan)


class NumberPredictions(NamedTuple):
    """Each row's predicted number and the ends of its interval, in the target's unit."""

    predictions: np.ndarray
    lower: np.ndarray
    upper: np.ndarray

    @classmethod
    def of(cls, fitted: FittedModel, rows: Rows, threads: int) -> "NumberPredictions":
        predictions, intervals = fitted.with_intervals(rows, threads)
        return cls(predictions, intervals[:, 0], intervals[:, 1])

    @property
    def n_columns(self) -> int:
        return len(self)

    def as_assessment(self) -> Assessment:
        """Without flags."""
        return Assessment.of_numbers(self.predictions, np.column_stack([self.lower, self.upper]))

    def take(self, rows: np.ndarray) -> "NumberPredictions":
        return NumberPredictions(self.predictions[rows], self.lower[rows], self.upper[rows])

    def errors(self, y: np.ndarray) -> np.ndarray:
        """Positive where the prediction is too high."""
        errors = self.predictions - y
        return np.where(np.abs(errors) <= ROUNDING * np.abs(y), 0.0, errors)

    def covers(self, y: np.ndarray) -> np.ndarray:
        margin = ROUNDING * np.abs(y)
        return (self.lower <= y + margin) & (y - margin <= self.upper)


@dataclass(frozen=True)
class NumberMetrics:
    """One model's results. Every mean is weighted."""

    rows: int
    weight: float
    mean: float  # of the actual numbers
    deviation: float  # their standard deviation
    rmse: float
    mae: float
    bias: float  # the mean of predicted less actual
    coverage: float  # the share of the rows whose interval holds the actual number
    mean_width: float

    @classmethod
    def of(
        cls, y: np.ndarray, predicted: NumberPredictions, weights: np.ndarray | None = None
    ) -> "NumberMetrics":
        if weights is None:
            weights = np.ones(len(y))
        shares = weights / weights.sum()
        mean = weighted_mean(y, shares)
        errors = predicted.errors(y)
        return cls(
            rows=len(y),
            weight=float(weights.sum()),
            mean=mean,
            deviation=root_mean_square(y - mean, shares),
            rmse=root_mean_square(errors, shares),
            mae=weighted_mean(np.abs(errors), shares),
            bias=weighted_mean(errors, shares),
            coverage=weighted_mean(predicted.covers(y), shares),
            mean_width=weighted_mean(predicted.upper - predicted.lower, shares),
        )

    def __add__(self, other: "NumberMetrics") -> "NumberMetrics":
        weight = self.weight + other.weight
        shares = np.array([self.weight, other.weight]) / weight

        def of_both(name: str) -> np.ndarray:
            return np.array([getattr(self, name), getattr(other, name)])

        mean = weighted_mean(of_both("mean"), shares)
        # The law of total variance: the variance within the two parts, plus that between them.
        deviations = np.hypot(of_both("deviation"), of_both("mean") - mean)
        return NumberMetrics(
            rows=self.rows + other.rows,
            weight=weight,
            mean=mean,
            deviation=root_mean_square(deviations, shares),
            rmse=root_mean_square(of_both("rmse"), shares),
            mae=weighted_mean(of_both("mae"), shares),
            bias=weighted_mean(of_both("bias"), shares),
            coverage=weighted_mean(of_both("coverage"), shares),
            mean_width=weighted_mean(of_both("mean_width"), shares),
        )

    @property
    def r2(self) -> float:
        """NaN if the actual numbers are all equal, since there is then nothing to explain."""
        if not self.deviation:
            return math.nan
        ratio = self.rmse / self.deviation
        return 1 - ratio * ratio

    def as_json(self, intervals: Mapping[str, Interval] | None = None) -> dict[str, Any]:
        names = ("rows", "rmse", "mae", "r2", "bias", "coverage", "mean_width")
        figures = {name: getattr(self, name) for name in names}
        return figures | {f"{name}_interval": ends for name, ends in (intervals or {}).items()}


@dataclass(frozen=True)
class NumberTotals:
    """Several models' results on the same rows. Those of different rows add up."""

    scores: dict[str, NumberMetrics]

    def __add__(self, other: "NumberTotals") -> "NumberTotals":
        return NumberTotals(
            {name: metrics + other.scores[name] for name, metrics in self.scores.items()}
        )


def weighted_mean(values: np.ndarray, shares: np.ndarray) -> float:
    """Clipped to the values' range, so that the mean of a constant is exactly that constant."""
    return float(np.clip(shares @ values, values.min(), values.max()))


def root_mean_square(values: np.ndarray, shares: np.ndarray) -> float:
    unit = unit_of(values)
    return unit * math.sqrt(shares @ np.square(values / unit))


def unit_of(*arrays: np.ndarray) -> float:
    """A size to divide these values by, so that their squares neither overflow nor vanish."""
    return float(max(np.abs(values).max() for values in arrays)) or 1.0


def score_intervals(
    y: np.ndarray,
    predicted: NumberPredictions,
    weights: np.ndarray,
    groups: np.ndarray | None,
    totals: NumberMetrics | None = None,
) -> dict[str, Interval]:
    """The 95% intervals of the RMSE, MAE, R², bias and coverage. `groups` are codes from 0.

    A mean of squared or absolute errors is positive and skewed, so its interval is a t interval on
    the log scale, by the delta method. If the rows are a sample, `totals` has the scores of all
    the rows, and the intervals are put around those.
    """
    metrics = totals or NumberMetrics.of(y, predicted, weights)
    unit_weights = weights if groups is None else np.bincount(groups, weights)
    n_units = effective_sample_size(unit_weights, len(unit_weights))
    n_rows = effective_sample_size(weights, len(weights))
    if len(unit_weights) < _MIN_UNITS:
        return dict.fromkeys(("rmse", "mae", "r2", "bias", "coverage"), _UNKNOWN)
    t = t_quantile(n_units - 1)

    def log_mean(values: np.ndarray) -> Estimate:
        return Estimate.mean(values, weights, groups).log()

    def factor(log_variance: float) -> float:
        return math.exp(t * math.sqrt(log_variance))

    errors = predicted.errors(y)
    unit = unit_of(errors)
    log_mse = log_mean(np.square(errors / unit))
    log_mae = log_mean(np.abs(errors / unit))
    deviations = y - metrics.mean
    log_unexplained = log_mse - log_mean(np.square(deviations / unit_of(deviations)))
    # A few rows often lack the large errors, and so vary too little. Normal errors set a floor.
    least_variance = _RELATIVE_VARIANCE_OF_SQUARES / n_rows
    rmse_factor = math.sqrt(factor(max(log_mse.variance, least_variance)))
    mae_factor = factor(max(log_mae.variance, _RELATIVE_VARIANCE_OF_SIZES / n_rows))
    r2_factor = factor(log_unexplained.variance)
    unexplained = 1 - metrics.r2
    bias_margin = t * unit * math.sqrt(Estimate.mean(errors / unit, weights, groups).variance)
    covered = Estimate.mean(predicted.covers(y), weights, groups)
    n_trials = min(n_rows, covered.effective_trials(n_units))
    return {
        "rmse": (metrics.rmse / rmse_factor, metrics.rmse * rmse_factor),
        "mae": (metrics.mae / mae_factor, metrics.mae * mae_factor),
        "r2": (1 - unexplained * r2_factor, 1 - unexplained / r2_factor),
        "bias": (metrics.bias - bias_margin, metrics.bias + bias_margin),
        "coverage": wilson_interval(metrics.coverage, n_trials),
    }
