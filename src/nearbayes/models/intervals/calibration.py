"""Fitting the intervals to out-of-fold residuals, by cross-conformal prediction with nested sets.

1. `scale` models the size of the residuals from the prediction, the spread and the columns.
2. The residuals are divided by their scales. Near each of a few predictions, their quantiles give
   a family of nested intervals, which lean to one side if the residuals are skewed there.
3. A row's conformity score is the first step of that family whose interval holds its target. Steps
   1 and 2 are cross-fitted for this, so no row is scored by widths that were fitted to it.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from nearbayes.data.examples import Examples, effective_sample_size
from nearbayes.data.folds import deal_folds
from nearbayes.data.rows import Rows
from nearbayes.data.sampling import shuffle_by_content
from nearbayes.data.target import NumericTarget
from nearbayes.models.formula import BLANK_BIN, FIRST_VALUE_BIN, UNKNOWN_BIN
from nearbayes.models.intervals.model import (
    COVERAGE_STEPS,
    MAX_LOG_SCALE,
    IntervalModel,
    ScaleEffect,
    SpreadEffect,
)
from nearbayes.models.intervals.scale import BinnedColumn, fit_log_scale, select_columns
from nearbayes.models.intervals.unknown_cells import log_widenings
from nearbayes.models.out_of_fold import OutOfFold

_MAX_ROWS = 12_000
_MIN_ROWS_TO_CLIP = 20
_TAIL_QUANTILE = 0.99
_GROSS_ERROR = 5  # times the absolute residual at that quantile
_DECIMALS = 7  # of a number in units of the mean error. Rounding hides the target's own unit.
_MARGIN = 1 + 1e-5  # It covers that rounding, where many residuals tie at an interval's end.
_PREDICTION = 0  # These two come before the table's own number columns.
_SPREAD = 1
_N_ADDED = 2
_CURVE_BINS = 10
_COLUMN_BINS = 8
# The share of the residuals beyond each side of the interval, at each step after the first.
_TAILS = np.array([0.4, 0.3, 0.2, 0.15, 0.1, 0.075, 0.05, 0.035, 0.025, 0.01, 0.005, 0.001])
_LOCAL_ROWS = 400  # about how many rows a knot's quantiles should rest on
_MIN_BANDWIDTH = 0.06  # in ranks of the prediction, from 0 to 1
_SYMMETRIC_ROWS = 20  # So few residuals say nothing of their skew.
_LAPLACE_SHARE = 0.1
_COVERAGES = np.linspace(0, 1, COVERAGE_STEPS + 1)
_STANDARD_ERRORS = 2.5  # by which a fifth's coverage may fall short through chance


def fit_intervals(record: OutOfFold[Any], nonnegative: bool) -> IntervalModel:
    """`record` has its rows' cells. `nonnegative` is whether the target was never below 0."""
    differences = _without_gross_errors(record.target.values - record.responses[:, 0])
    errors = np.abs(differences)
    n_rows = _effective_rows(record)
    if not errors.any():
        steps = np.zeros(COVERAGE_STEPS + 1)
        widths = np.zeros((2, 1, 2))
        return IntervalModel(np.zeros(1), widths, steps, (), None, 0.0, 0.0, nonnegative, n_rows)
    unit = float(errors.max() * (errors / errors.max()).mean())  # A plain sum could overflow.
    residuals = _Residuals.of(record, differences, unit)
    family = residuals.fit_family(residuals.weights)
    scores = residuals.cross_fitted_scores(family)
    steps = np.maximum(
        _conformal_steps(scores, residuals.weights, n_rows),
        _steps_for_each_fifth(scores, residuals.weights, residuals.ranks),
    )
    knots, widths = _extended(residuals.knots, family.widths)
    widenings, max_widening = log_widenings(
        residuals.table_columns, residuals.predictions, residuals.values, residuals.weights
    )
    max_log_scale = max(float(family.log_scales.max()), max_widening)
    return IntervalModel(
        knots * unit,
        widths * unit,
        steps,
        residuals.effects(family, widenings),
        residuals.spread_effect(family, unit),
        min(max_log_scale, MAX_LOG_SCALE),
        float(max(np.ptp(record.target.values), errors.max())) * _MARGIN,
        nonnegative,
        n_rows,
    )


class _Family(NamedTuple):
    """Nested intervals."""

    tables: list[np.ndarray]  # of the log scale, for each of the residuals' `columns`
    log_scales: np.ndarray  # of each row, without the prediction's part, which is in the widths
    widths: np.ndarray  # (steps, knots, 2)


@dataclass(frozen=True, eq=False)
class _Residuals:
    """In units of their mean size, and in an order that depends only on the rows' content."""

    examples: Examples  # The prediction and the spread are columns, and the residual is the target.
    hashes: np.ndarray

    @classmethod
    def of(cls, record: OutOfFold[Any], differences: np.ndarray, unit: float) -> "_Residuals":
        assert record.rows is not None
        predictions = record.responses[:, 0]
        spreads = np.zeros(len(record)) if record.spreads is None else record.spreads
        added = (np.column_stack([predictions, spreads]) / unit).round(_DECIMALS)
        rows = Rows(np.hstack([added, record.rows.numbers]), record.rows.codes, record.rows.levels)
        residuals = (differences / unit).round(_DECIMALS)
        examples = Examples(rows, NumericTarget(residuals), record.weights, record.groups)
        examples = examples.with_normalized_weights()
        order, hashes = shuffle_by_content(examples, 0)
        return cls(examples[order[:_MAX_ROWS]], hashes[:_MAX_ROWS])

    @property
    def values(self) -> np.ndarray:
        return self.examples.y

    @property
    def predictions(self) -> np.ndarray:
        return self.examples.rows.numbers[:, _PREDICTION]

    @cached_property
    def weights(self) -> np.ndarray:
        """They add up to the effective number of rows."""
        weights = self.examples.weights
        if weights is None:
            return np.ones(len(self.examples))
        return weights * effective_sample_size(weights, len(weights)) / weights.sum()

    @cached_property
    def table_columns(self) -> list[BinnedColumn]:
        rows = self.examples.rows
        return [
            BinnedColumn.of(rows, column, _COLUMN_BINS) for column in range(_N_ADDED, rows.n_dense)
        ]

    @cached_property
    def columns(self) -> list[BinnedColumn]:
        """The prediction, the spread, and the table's columns that may add something to them."""
        rows = self.examples.rows
        curves = [BinnedColumn.of(rows, column, _CURVE_BINS) for column in range(_N_ADDED)]
        errors = np.abs(self.values)
        tables = fit_log_scale(curves, [0.0] * _N_ADDED, errors, self.weights)
        log_scales = _total(curves, tables)
        return curves + select_columns(self.table_columns, errors, self.weights, log_scales)

    @cached_property
    def knots(self) -> np.ndarray:
        return self._bin_means(_PREDICTION)

    @cached_property
    def ranks(self) -> np.ndarray:
        """Of the predictions, from 0 to 1."""
        return _middle_ranks(np.sort(self.predictions), self.predictions)

    @cached_property
    def kernels(self) -> np.ndarray:
        """(knots, rows): a Gaussian kernel on the ranks of the predictions."""
        bandwidth = _LOCAL_ROWS / self.weights.sum() / math.sqrt(2 * math.pi)
        knot_ranks = _middle_ranks(np.sort(self.predictions), self.knots)
        distances = (knot_ranks[:, None] - self.ranks) / max(bandwidth, _MIN_BANDWIDTH)
        return np.exp(-np.square(distances) / 2)

    def fit_family(self, weights: np.ndarray) -> _Family:
        """To the rows whose weight is not 0."""
        # The more columns are tried, the more evidence one needs, as in Bonferroni's correction.
        needed = math.log(1 + self.examples.rows.n_dense)
        min_evidence = [0.0] * _N_ADDED + [needed] * (len(self.columns) - _N_ADDED)
        tables = fit_log_scale(self.columns, min_evidence, np.abs(self.values), weights)
        spreads = self.examples.rows.numbers[:, _SPREAD]
        log_scales = np.interp(spreads, self._bin_means(_SPREAD), tables[_SPREAD][FIRST_VALUE_BIN:])
        log_scales += _total(self.columns[_N_ADDED:], tables[_N_ADDED:])
        knot_scales = np.exp(tables[_PREDICTION][FIRST_VALUE_BIN:])
        scales = np.exp(log_scales) * np.interp(self.predictions, self.knots, knot_scales)
        widths = self._local_widths(self.values / scales, weights)
        # A little of the Laplace distribution keeps the widths growing where the residuals end.
        mean_size = (weights @ np.abs(self.values)) / (weights @ scales)
        laplace = -mean_size * np.log(2 * np.r_[0.5, _TAILS])
        widths = (1 - _LAPLACE_SHARE) * widths + _LAPLACE_SHARE * laplace[:, None, None]
        return _Family(tables, log_scales, widths * knot_scales[:, None])

    def cross_fitted_scores(self, family: _Family) -> np.ndarray:
        """`family` is that of all the rows. It scores any that cannot be held out."""
        scores = self._scores(family, np.ones(len(self.examples), bool))
        folds = deal_folds(self.hashes, self.examples.strata, self.examples.groups)
        for fold in folds.usable():
            training, tested = folds.masks(fold)
            if self.values[training].any():
                scores[tested] = self._scores(self.fit_family(self.weights * training), tested)
        return scores

    def effects(self, family: _Family, widenings: dict[int, float]) -> tuple[ScaleEffect, ...]:
        """`widenings` is what each column adds when its cell is unknown."""
        tables = dict(zip(self.columns, family.tables, strict=True))
        effects = []
        for binned in self.table_columns:
            edges = binned.edges
            values = tables.get(binned, np.zeros(binned.n_bins)).copy()
            if len(edges) and not values.any():
                edges = edges[:0]
                values = values[: FIRST_VALUE_BIN + 1]
            values[UNKNOWN_BIN] = min(widenings.get(binned.column, 0), MAX_LOG_SCALE)
            if BLANK_BIN not in binned.used:
                values[BLANK_BIN] = values[UNKNOWN_BIN]
            if values.any():
                effects.append(ScaleEffect(binned.column - _N_ADDED, edges, values))
        return tuple(effects)

    def spread_effect(self, family: _Family, unit: float) -> SpreadEffect | None:
        values = family.tables[_SPREAD][FIRST_VALUE_BIN:]
        return SpreadEffect(self._bin_means(_SPREAD) * unit, values) if values.any() else None

    def _bin_means(self, column: int) -> np.ndarray:
        bins = self.columns[column].bins - FIRST_VALUE_BIN
        return np.bincount(bins, self.examples.rows.numbers[:, column]) / np.bincount(bins)

    def _local_widths(self, standardised: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """(steps, knots, 2): the quantiles of the scaled residuals near each knot."""
        mirrored_weight = (_SYMMETRIC_ROWS / max(weights.sum(), _SYMMETRIC_ROWS)) ** 2
        values = np.r_[standardised, -standardised]
        order = np.argsort(values, kind="stable")
        widths = np.zeros((1 + len(_TAILS), len(self.knots), 2))
        for knot, kernel in enumerate(weights * self.kernels):
            both = np.r_[kernel, mirrored_weight * kernel]
            widths[1:, knot, 0] = -_quantiles(values[order], both[order], _TAILS)
            widths[1:, knot, 1] = _quantiles(values[order], both[order], 1 - _TAILS)
        return widths.clip(0)

    def _scores(self, family: _Family, chosen: np.ndarray) -> np.ndarray:
        """For each chosen row, the fractional step at which its interval reaches its target."""
        residuals = self.values[chosen]
        needed = np.abs(residuals) * np.exp(-family.log_scales[chosen])
        widths = np.empty((len(residuals), len(family.widths)))
        for step, by_knot in enumerate(family.widths):
            below, above = (
                np.interp(self.predictions[chosen], self.knots, side) for side in by_knot.T
            )
            widths[:, step] = np.where(residuals < 0, below, above)
        starts = (widths[:, 1:-1] < needed[:, None]).sum(axis=1)
        first, second = np.take_along_axis(widths, starts[:, None] + [0, 1], axis=1).T
        return starts + (needed - first) / (second - first)


def _without_gross_errors(residuals: np.ndarray) -> np.ndarray:
    """Clipped far out in the tail, so that one mistyped target cannot widen every interval."""
    if len(residuals) < _MIN_ROWS_TO_CLIP:
        return residuals
    limit = _GROSS_ERROR * np.quantile(np.abs(residuals), _TAIL_QUANTILE, method="lower")
    return residuals.clip(-limit, limit) if limit else residuals


def _total(columns: list[BinnedColumn], tables: list[np.ndarray]) -> np.ndarray:
    parts = [table[column.bins] for column, table in zip(columns, tables, strict=True)]
    return np.sum(parts, axis=0)


def _middle_ranks(ordered: np.ndarray, values: np.ndarray) -> np.ndarray:
    """From 0 to 1. The margin keeps a mean of equal values among them."""
    margin = 10.0**-_DECIMALS / 2
    below = ordered.searchsorted(values - margin)
    return (below + ordered.searchsorted(values + margin, "right")) / (2 * len(ordered))


def _quantiles(ordered: np.ndarray, weights: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The first values at which the cumulative weight reaches each share."""
    cumulative = weights.cumsum()
    return ordered[cumulative.searchsorted((shares - 1e-9) * cumulative[-1])]


def _extended(knots: np.ndarray, widths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """With a far knot at each end, so that widths which grow towards that end go on growing."""
    if len(knots) < 3:
        return knots, widths
    middle = len(knots) // 2
    far_knots = []
    far_widths = []
    for end in (0, -1):
        ratios = widths[-1, end].sum() / widths[-1, middle].sum()
        far_knots.append(2 * knots[end] - knots[middle])
        far_widths.append(widths[:, [end]] * max(1, 2 - 1 / ratios))
    knots = np.r_[far_knots[0], knots, far_knots[1]]
    return knots, np.concatenate([far_widths[0], widths, far_widths[1]], axis=1)


def _effective_rows(record: OutOfFold[Any]) -> float:
    """The rows of a group are not independent, and count once."""
    weights = np.ones(len(record)) if record.weights is None else record.weights
    if record.groups is not None:
        weights = np.bincount(record.groups, weights)
    return round(effective_sample_size(weights, len(weights)), 6)


def _conformal_steps(scores: np.ndarray, weights: np.ndarray, n_rows: float) -> np.ndarray:
    """The conformal quantile of the scores, for each coverage from 0 to 1.

    A new row is equally likely to fall in any of the n + 1 gaps among n exchangeable ones, so the
    step must admit a share of coverage * (n + 1) / n of them. With a handful of large groups that
    would be the worst outlier of all, so a quarter of the misses are always left.
    """
    shares = np.minimum(_COVERAGES * (n_rows + 1) / n_rows, 1 - (1 - _COVERAGES) / 4)
    return _score_quantiles(scores, weights, shares)


def _steps_for_each_fifth(scores: np.ndarray, weights: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """The least steps at which no fifth of the predictions clearly falls short of each coverage.

    Rows that are predicted exactly, such as many zeros, are held by any interval. Without this
    floor they would make up the coverage, and leave all the misses to the other rows.
    """
    fifths = (5 * ranks).astype(np.intp)
    steps = np.zeros(len(_COVERAGES))
    for fifth in np.unique(fifths):
        members = fifths == fifth
        errors = np.sqrt(_COVERAGES * (1 - _COVERAGES) / weights[members].sum())
        shares = (_COVERAGES - _STANDARD_ERRORS * errors).clip(0)
        steps = np.maximum(steps, _score_quantiles(scores[members], weights[members], shares))
    return steps


def _score_quantiles(scores: np.ndarray, weights: np.ndarray, shares: np.ndarray) -> np.ndarray:
    order = np.argsort(scores, kind="stable")
    return _quantiles(scores[order], weights[order], shares) * _MARGIN
