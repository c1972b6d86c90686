"""Judging the numbers of one column: is each as expected, a sentinel, in another unit, or stray?"""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit, gammaln, logsumexp

from nearbayes.cells.number_style import NumberStyle
from nearbayes.data.decoding import cell_text, cell_value
from nearbayes.data.precision import count_decimals
from nearbayes.data.schema import Column

MIN_VALUES = 10
_NINES = re.compile(
    r"-?9{2,}(\.9+)?|-9|-?9{2,}[78]|-?(8{3,}|7{3,})|-(88|77|32768)|65535|2147483647"
)
# Relative to that of a stray value.
_PRIORS_BY_UNIT: dict[float, float] = {
    **dict.fromkeys((10, 100, 1000, 10_000), 0.1),
    2.54: 0.02,  # inches
    **dict.fromkeys((2.20462, 3.28084, 12, 60), 0.005),  # pounds, feet, months and minutes
}
_PRIORS_BY_FACTOR = {
    -1: 0.3,
    **_PRIORS_BY_UNIT,
    **{1 / factor: prior for factor, prior in _PRIORS_BY_UNIT.items()},
}
_FACTORS = np.array(list(_PRIORS_BY_FACTOR))
_FACTOR_PRIORS = np.array(list(_PRIORS_BY_FACTOR.values()))
_DEGREES_OF_FREEDOM = (2, 3, 5, 10, 20)
_NORMAL_RANGE = 3.29  # from the 5% quantile to the 95% one
_LINEAR_MARGIN = 0.1  # of skewness, by which an asinh scale must be better
_MAX_STRAY_SHARE = 0.02
_UNIT_EVIDENCE = 3  # the odds from which a factor is named, and not only an estimate given
_LEARNING_ROUNDS = 4
_MIXED_UNITS_SHARE = 0.01
_CLEAR_SHARE = 0.9
_CANDIDATE_ODDS = 1e-3
_MAX_Z = 1e100  # Its square is finite.


@dataclass(frozen=True, eq=False)
class FaultScores:
    """For each value of a column."""

    log_odds: np.ndarray  # that it is a fault; -inf for a blank
    factors: np.ndarray  # by which it seems to have been multiplied, or 1

    @cached_property
    def scores(self) -> np.ndarray:
        return expit(self.log_odds)


@dataclass(frozen=True, eq=False)
class NumberColumn:
    column: Column
    values: np.ndarray  # NaN is blank.
    find_style: Callable[[], NumberStyle | None] = lambda: None  # Only an entry needs it.

    @cached_property
    def ordered(self) -> np.ndarray:
        """The values that are not blank."""
        return np.sort(self.values[~np.isnan(self.values)])

    @cached_property
    def _distinct(self) -> tuple[np.ndarray, np.ndarray]:
        return np.unique(self.ordered, return_counts=True)

    @property
    def can_be_judged(self) -> bool:
        return len(self.ordered) >= MIN_VALUES and self.ordered[0] < self.ordered[-1]

    # Sentinels

    def sentinel_scores(self) -> np.ndarray:
        """For each value, the probability that it stands for a blank. Most have 0.

        A sentinel is a customary code that lies beyond a gap at either end of the other values.
        """
        scores = np.zeros(len(self.values))
        if not self.can_be_judged or self.column.kind != "number":
            return scores
        distinct, counts = self._distinct
        ends = np.unique(np.r_[distinct[:3], distinct[-3:]]).tolist()
        nines = [value for value in ends if _NINES.fullmatch(f"{value:.12g}")]
        for value in nines + [value for value in ends if value in (0, -1)]:
            others = self.ordered[(self.ordered != value) & ~np.isin(self.ordered, nines)]
            count = int(counts[distinct.searchsorted(value)])
            scores[self.values == value] = _sentinel_score(value, count, others)
        return scores

    # A scale on which the values are about symmetric

    @cached_property
    def _asinh_scale(self) -> float | None:
        """The a of asinh(x / a), which is linear below a and logarithmic above. None is linear."""
        sizes = np.abs(self.ordered[self.ordered != 0])
        if self.column.kind != "number" or not len(sizes):
            return None
        amounts = self.ordered[self.ordered != 0] if self._is_often_zero else self.ordered
        quantiles = np.quantile(amounts, [0.05, 0.5, 0.95], method="nearest")
        scales = np.quantile(sizes, [0.5, 0.1]) * [1, 0.5]
        if quantiles[0] == quantiles[1] < quantiles[2]:  # No scale can make these symmetric.
            return float(scales[0])
        skews = [_skew(quantiles) - _LINEAR_MARGIN]
        skews += [_skew(np.arcsinh(quantiles / scale)) for scale in scales]
        return [None, *scales.tolist()][int(np.argmin(np.round(skews, 9)))]

    def transformed(self, values: np.ndarray) -> np.ndarray:
        return values if self._asinh_scale is None else np.arcsinh(values / self._asinh_scale)

    def restored(self, transformed: np.ndarray) -> np.ndarray:
        return (
            transformed if self._asinh_scale is None else np.sinh(transformed) * self._asinh_scale
        )

    @cached_property
    def center(self) -> float:
        return float(np.median(self.transformed(self.ordered)))

    @cached_property
    def spread(self) -> float:
        """A robust standard deviation. It is 0 only for a constant."""
        transformed = self.transformed(self.ordered)
        low, high = np.quantile(transformed, [0.05, 0.95])
        return float(max((high - low) / _NORMAL_RANGE, self._least_spread))

    @cached_property
    def _least_spread(self) -> float:
        """Where most cells hold one value, such as 0, the others say how far values may be."""
        distinct, counts = self._distinct
        transformed = self.transformed(distinct)
        step = np.quantile(np.diff(transformed), 0.5, method="lower") / 2
        if not self._has_usual_value:
            return float(step)
        distances = np.abs(transformed - transformed[counts.argmax()]).repeat(counts)
        return float(max(step, np.quantile(distances[distances > 0], 0.75, method="lower") / 2))

    @property
    def _is_often_zero(self) -> bool:
        return bool(4 * np.count_nonzero(self.ordered == 0) >= len(self.ordered))

    @property
    def _has_usual_value(self) -> bool:
        return bool(4 * self._distinct[1].max() >= len(self.ordered))

    # Stray values and units

    def judge_alone(self, prior: float) -> FaultScores:
        """By the column's own distribution."""
        n_values = len(self.values)
        return self.judge(np.full(n_values, self.center), np.full(n_values, self.spread), prior)

    def judge(self, centers: np.ndarray, scales: np.ndarray, prior: float) -> FaultScores:
        """Bayes' rule, given what each value should be and how closely, on the transformed scale.

        A sound value follows Student's t about its centre, with tails as heavy as the column's
        residuals need. With probability `prior` a value is stray, and follows a Cauchy distribution
        about the column's median. Or it is a sound value times one of `_FACTORS`.
        """
        filled = np.flatnonzero(~np.isnan(self.values))
        transformed = self.transformed(self.values[filled])
        centers = centers[filled]
        scales = np.maximum(scales[filled], max(self._least_spread, 0.01 * self.spread))
        log_stray = math.log(prior) + _log_t(transformed - self.center, self.spread, 1)
        by_tails = {df: _log_t(transformed - centers, scales, df) for df in _DEGREES_OF_FREEDOM}
        # The stray values are allowed for generously, or they would make the tails heavy.
        df = max(by_tails, key=lambda df: np.logaddexp(by_tails[df], log_stray + 2).sum())
        log_odds = log_stray - by_tails[df]

        # If many values would be stray, the column is just like that.
        allowed = 3 + _MAX_STRAY_SHARE * len(filled)
        damping = 4 * math.log(max(1, expit(log_odds).sum() / allowed))
        is_candidate = log_odds > math.log(_CANDIDATE_ODDS)
        log_odds -= damping
        factors = np.ones(len(filled))
        # Beside many zeros, any large value would fit once it was divided.
        has_units = self.column.kind == "number" and not self._is_often_zero
        if has_units and is_candidate.any():
            values = self.values[filled[is_candidate]]
            ratios = self._log_factor_densities(
                values, centers[is_candidate], scales[is_candidate], df
            )
            ratios -= by_tails[df][is_candidate]
            log_odds[is_candidate], factors[is_candidate] = _with_factors(
                log_odds[is_candidate], ratios, prior, len(filled)
            )
        fault_scores = FaultScores(np.full(len(self.values), -np.inf), np.ones(len(self.values)))
        fault_scores.log_odds[filled] = log_odds
        fault_scores.factors[filled] = factors
        return fault_scores

    def _log_factor_densities(
        self, values: np.ndarray, centers: np.ndarray, scales: np.ndarray, df: int
    ) -> np.ndarray:
        """(factors, values): on the transformed scale, were each a sound one times the factor."""
        low, high = self.ordered[[0, -1]]
        with np.errstate(over="ignore"):
            originals = values / _FACTORS[:, None]
        is_possible = (originals >= low) & (originals <= high) & (values != 0)
        originals = originals.clip(low, high)
        densities = _log_t(self.transformed(originals) - centers, scales, df)
        densities -= np.log(np.abs(_FACTORS[:, None]))
        if self._asinh_scale is not None:  # The derivative of asinh(x / a) is 1 / hypot(x, a).
            densities += np.log(
                np.hypot(values, self._asinh_scale) / np.hypot(originals, self._asinh_scale)
            )
        return np.where(is_possible, densities, -np.inf)

    # Showing

    @cached_property
    def _decimals(self) -> int | None:
        return count_decimals(self.ordered)

    @cached_property
    def usual_range(self) -> list[float]:
        return list(np.quantile(self.ordered, [0.05, 0.95], method="nearest"))

    def text(self, value: float) -> str:
        """An estimate, written as the column's values are."""
        value = float(value)
        rounded = value if self._decimals is None else round(value, self._decimals)
        return self.exact_text(rounded + 0.0)

    def exact_text(self, value: float) -> str:
        """In the column's notation, such as 1,5 or 12%, so that it can be found or typed there."""
        if self._style is None:
            return cell_text(cell_value(self.column, value))
        return self._style.write(np.array([value]))[0]

    @cached_property
    def _style(self) -> NumberStyle | None:
        return self.find_style() if self.column.kind == "number" else None


def _with_factors(
    log_odds: np.ndarray, log_ratios: np.ndarray, prior: float, n_values: int
) -> tuple[np.ndarray, np.ndarray]:
    """The odds of any fault, and the factor of each value, given the odds that it is stray.

    A unit is seldom wrong only once, so each factor's prior is learned from the column's other
    values, by a few rounds of expectation maximisation. It starts high, to find a column in two
    units, and stays so only if the factor clearly explains several values.
    """
    first_priors = prior * _FACTOR_PRIORS[:, None]
    priors = first_priors + _MIXED_UNITS_SHARE
    for _ in range(_LEARNING_ROUNDS):
        by_factor = np.log(priors) + log_ratios
        total = np.logaddexp(log_odds, logsumexp(by_factor, axis=0))
        shares = np.exp(by_factor - np.logaddexp(0, total))
        shares *= shares > _CLEAR_SHARE
        priors = first_priors + (shares.sum(axis=1, keepdims=True) - shares) / (2 * n_values)
    is_clear = by_factor.max(axis=0) > log_odds + math.log(_UNIT_EVIDENCE)
    return total, np.where(is_clear, _FACTORS[by_factor.argmax(axis=0)], 1)


def _sentinel_score(value: float, count: int, others: np.ndarray) -> float:
    """`others` are the column's other values, in order."""
    if len(others) < MIN_VALUES / 2:
        return 0
    low, high = np.quantile(others, [0.01, 0.99], method="nearest")
    span = (high - low) or abs(high)
    gap = max(low - value, value - high)
    if gap <= 0:
        return 0
    is_wrong_sign = value < 0 <= low
    if value in (0, -1):
        # They also end scales and counts, so they must be many steps from the next value.
        steps = np.diff(np.unique(others))
        if others[0] < 0 or len(steps) < 4 or count > len(others):
            return 0
        if is_wrong_sign:
            return 0.9
        is_apart = others[0] - value > max(0.2 * span, 5 * np.median(steps))
        return 0.7 if is_apart and count > 1 and 4 * count < len(others) else 0
    # The last value of a long tail may be 999 by chance, but not several times.
    needed = 0 if is_wrong_sign else (0.5 if count > 2 else 2)
    is_outermost = value < others[0] or value > others[-1]
    return 0.99 if gap > (needed if is_outermost else 4) * span else 0


def _skew(quantiles: np.ndarray) -> float:
    """The size of Bowley's skewness, from 0 to 1."""
    low, middle, high = quantiles / 2
    return float(abs(high + low - 2 * middle) / (high - low)) if high > low else 0.0


def _log_t(residuals: np.ndarray, scales: np.ndarray | float, df: int) -> np.ndarray:
    """The log density of Student's t."""
    constant = gammaln((df + 1) / 2) - gammaln(df / 2) - math.log(df * math.pi) / 2
    with np.errstate(over="ignore"):
        z = np.minimum(np.abs(residuals) / scales, _MAX_Z)
    return constant - np.log(scales) - (df + 1) / 2 * np.log1p(np.square(z) / df)
