"""Calibration for rows with unknown cells, which score no points.

A row of unknown cells must get the baseline, so the gap between that and the intercept is shared
out among the curves. And the tables hold each column's effect given the others, so as columns go
unknown the raw scores back off from them to naive Bayes, damped for the columns' redundancy:

    raw scores = baseline + shrinkage * tables + (1 - shrinkage) * naive
    naive = scale * sum((1 + redundancy) * marginal) / (1 + sum(redundancy))

The sums run over the known columns, so one column alone is not damped. Each unknown column
multiplies the shrinkage by a factor. The factors, the scale and the redundancies minimise the loss
of validation rows whose cells are masked at random.
"""

from typing import NamedTuple

import numpy as np
from scipy import optimize

from nearbayes.models.formula import BLANK_BIN, FIRST_VALUE_BIN, UNKNOWN_BIN, LookupTable
from nearbayes.models.losses import Loss
from nearbayes.models.out_of_fold import Fold
from nearbayes.models.scorecard.binned import BinnedExamples, shrinkage_factor
from nearbayes.models.scorecard.monotone import isotonic
from nearbayes.models.scorecard.purification import AdditiveFit
from nearbayes.models.scorecard.tables import PackedTables

MAX_MASKED_ROWS = 3000
MAX_MASKED_SCORES = 200_000  # rows times outputs
MAX_MASKS_PER_ROW = 8
SCALE_L2_REGULARIZATION = 50.0  # on the log of the scale
L2_REGULARIZATION = 2.0  # on the logs of the other parameters, relative to these defaults:
DEFAULT_LOG_SHRINKAGE = -4.0  # of all the columns together
DEFAULT_REDUNDANCIES = np.array([0.02, 0.3])  # of any column, and what the strongest adds to that
MIN_LOG_SHRINKAGE = -8.0
MARGINAL_SMOOTHING = 4.0  # Every bin starts with at least so many rows, in the prior's proportions.
MARGINAL_BANDWIDTH = 0.04  # of the kernel along a number column's ranks, at 500 rows
_QUANTUM = 2.0**-16  # Sums of its multiples are exact in any order.


class FoldFit(NamedTuple):
    """A scorecard that was fitted to one fold."""

    fit: AdditiveFit
    fold: Fold
    validation: BinnedExamples


class BackoffFit(NamedTuple):
    """Each is by column."""

    log_shrinkage: np.ndarray
    redundancies: np.ndarray
    marginals: list[np.ndarray]  # already multiplied by the scale, and by 1 + the redundancy


class _MaskedRows(NamedTuple):
    """Validation rows with some cells masked. The last axis of each array is the rows."""

    tables: np.ndarray  # (outputs, rows)
    marginals: np.ndarray  # (2, outputs, rows): their plain sum, and their sum weighted by strength
    is_known: np.ndarray  # (columns, rows), as floats
    y: np.ndarray
    weights: np.ndarray


def intercept_shifts(examples: BinnedExamples, fit: AdditiveFit) -> np.ndarray:
    """(columns, outputs): what to add to each curve. A column with no effect stays at 0."""
    return np.outer(_importances(examples, fit), fit.intercept - examples.baseline)


def fit_backoff(
    examples: BinnedExamples,
    fit: AdditiveFit,
    folds: list[FoldFit],
    is_varying: np.ndarray,
    seed: int,
) -> BackoffFit:
    """Only varying columns can lose a cell: in a tick box, a blank is a value."""
    importances = _importances(examples, fit)
    marginals = _marginal_effects(examples)
    variances = [_variance(examples, column, curve) for column, curve in enumerate(marginals)]
    strengths = np.sqrt(variances)
    strengths /= strengths.max() or 1

    random = np.random.default_rng(seed)
    rows_per_fold = min(MAX_MASKED_ROWS, MAX_MASKED_SCORES // examples.n_outputs) // len(folds) + 1
    parts = []
    for fold in folds:
        validation = _mask_cells(fold.validation, rows_per_fold, is_varying, random)
        parts.append(_score_masked(examples, fold, validation, importances, strengths))
    masked = _MaskedRows(*(np.concatenate(arrays, axis=-1) for arrays in zip(*parts, strict=True)))

    objective = _BackoffObjective(examples.loss, examples.baseline, masked, importances, strengths)
    start = np.zeros(len(objective.penalties))
    result = optimize.minimize(
        objective,
        start,
        jac=True,
        method="L-BFGS-B",
        bounds=optimize.Bounds(start - 5, start + 5),
        options={"maxiter": 20, "ftol": 1e-5},
    )
    scale, coefficients, log_shrinkage = objective.unpack(result.x)
    redundancies = _quantize(coefficients @ objective.redundancy_basis)
    scaled_marginals = [
        marginal * scale * (1 + redundancy)
        for marginal, redundancy in zip(marginals, redundancies, strict=True)
    ]
    log_shrinkage = _quantize(log_shrinkage.clip(MIN_LOG_SHRINKAGE))
    return BackoffFit(log_shrinkage, redundancies, scaled_marginals)


class _BackoffObjective:
    """The penalised loss of the masked rows, and its gradient.

    The parameters are logs of ratios to the defaults: one for the scale, two for the redundancy
    (linear in a column's strength), one for all the log shrinkages, and one for each column's.
    """

    def __init__(
        self,
        loss: Loss,
        baseline: np.ndarray,
        masked: _MaskedRows,
        importances: np.ndarray,
        strengths: np.ndarray,
    ) -> None:
        self._loss = loss
        self._baseline = baseline
        self._masked = masked
        self._importances = importances
        self._weights = masked.weights / masked.weights.mean()
        self._is_unknown = 1 - masked.is_known
        self.redundancy_basis = np.array([np.ones(len(strengths)), strengths])
        self._basis_sums = self.redundancy_basis @ masked.is_known
        self.penalties = np.full(4 + len(importances), L2_REGULARIZATION)
        self.penalties[0] = SCALE_L2_REGULARIZATION

    def unpack(self, parameters: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """The scale, the redundancy's two coefficients, and each column's log shrinkage."""
        scale = np.exp(parameters[0])
        coefficients = DEFAULT_REDUNDANCIES * np.exp(parameters[1:3])
        ratios = np.exp(parameters[3] + parameters[4:])
        return scale, coefficients, DEFAULT_LOG_SHRINKAGE * self._importances * ratios

    def __call__(self, parameters: np.ndarray) -> tuple[float, np.ndarray]:
        masked = self._masked
        scale, coefficients, log_shrinkage = self.unpack(parameters)
        shrinkage = np.exp(log_shrinkage @ self._is_unknown)
        damping = 1 + coefficients @ self._basis_sums
        marginals = scale * masked.marginals
        naive = (marginals[0] + np.tensordot(coefficients, marginals, 1)) / damping
        raw_scores = self._baseline[:, None] + shrinkage * masked.tables + (1 - shrinkage) * naive
        total_loss = self._weights @ self._loss.loss(masked.y, raw_scores.T)
        penalty = (self.penalties * parameters) @ parameters / 2

        # The chain rule, from the gradients of the raw scores to each kind of parameter.
        predictions = self._loss.link(raw_scores.T)
        gradients = np.multiply(
            self._loss.gradients(masked.y, predictions).T, self._weights, order="C"
        )
        of_shrinkage = (gradients * (masked.tables - naive)).sum(axis=0)
        of_columns = self._is_unknown @ (of_shrinkage * shrinkage) * log_shrinkage
        of_naive = (gradients * naive).sum(axis=0)
        of_scale = of_naive @ (1 - shrinkage)
        by_row = (gradients * marginals).sum(axis=1) - of_naive * self._basis_sums
        of_coefficients = by_row @ ((1 - shrinkage) / damping) * coefficients
        gradient = np.r_[of_scale, of_coefficients, of_columns.sum(), of_columns]
        return total_loss + penalty, gradient + self.penalties * parameters


def _mask_cells(
    validation: BinnedExamples, max_rows: int, is_varying: np.ndarray, random: np.random.Generator
) -> BinnedExamples:
    """A copy with random cells unknown. The rows of a small fold are repeated."""
    n_rows = min(max_rows, MAX_MASKS_PER_ROW * len(validation))
    repeated = validation[np.arange(n_rows) % len(validation)]
    # Rows that lose few cells, and rows that keep few, are both common.
    mask = random.random(repeated.bins.shape) < random.beta(0.6, 0.6, n_rows)
    # The row's pattern of blanks is now new, so those that it had are unknown too.
    mask |= (repeated.bins == BLANK_BIN) & mask.any(axis=0)
    repeated.bins[mask & is_varying[:, None]] = UNKNOWN_BIN
    return repeated


def _score_masked(
    examples: BinnedExamples,
    fold: FoldFit,
    validation: BinnedExamples,
    importances: np.ndarray,
    strengths: np.ndarray,
) -> _MaskedRows:
    bins = validation.bins
    is_known = (bins != UNKNOWN_BIN).astype(float)
    packed = PackedTables.of(
        list(map(_round_to_1024ths, fold.fit.tables)), examples.loss.is_shift_invariant
    )
    tables = np.outer(fold.fit.intercept - examples.baseline, importances @ is_known)
    tables += packed.total(bins, packed.choose_backend(len(validation)))
    marginals = np.zeros((2, *tables.shape))
    for column, curve in enumerate(_marginal_effects(examples[fold.fold.training])):
        contributions = curve[bins[column]].T
        marginals[0] += contributions
        marginals[1] += contributions * strengths[column]
    return _MaskedRows(tables, marginals, is_known, validation.target.values, validation.weights)


def _marginal_effects(examples: BinnedExamples) -> list[np.ndarray]:
    """For each column, (bins, outputs): its smoothed effect when no other column is known."""
    effect = _mean_deviations if examples.is_regression else _log_lifts
    curves = [effect(examples, column) for column in range(examples.n_columns)]
    for column, output in np.argwhere(examples.directions):
        of_ranges = curves[column][FIRST_VALUE_BIN:, output]
        weights = examples.counts(column)[FIRST_VALUE_BIN:] + 1e-9
        of_ranges[:] = isotonic(of_ranges, weights, examples.directions[column, output])
    return curves


def _log_lifts(examples: BinnedExamples, column: int) -> np.ndarray:
    """log(P(class | bin) / P(class)), centred."""
    counts = examples.stratum_counts(column).T
    counts[UNKNOWN_BIN] = 0
    totals = counts.sum(axis=1)
    smoothing = MARGINAL_SMOOTHING
    if examples.bin_centers[column] is not None:
        counts = _smooth_over_ranks(counts, totals)
    else:
        smoothing = _level_smoothing(totals, shrinkage_factor(counts.T))
    curve = np.log(counts / examples.stratum_shares + smoothing)
    return curve - curve.mean(axis=1, keepdims=True)


def _mean_deviations(examples: BinnedExamples, column: int) -> np.ndarray:
    """E(y | bin) - E(y)"""
    totals = examples.counts(column)
    moments = np.c_[totals, examples.deviation_sums(column)]
    moments[UNKNOWN_BIN] = 0
    smoothing = MARGINAL_SMOOTHING
    if examples.bin_centers[column] is not None:
        moments = _smooth_over_ranks(moments, totals)
    else:
        smoothing = _level_smoothing(moments[:, 0], examples.level_shrinkage(column))
    return moments[:, 1:] / (moments[:, :1] + smoothing)


def _level_smoothing(totals: np.ndarray, shrinkage: float) -> float:
    """Empirical Bayes: the more that chance explains, the more every level is shrunk."""
    rows_per_level = totals.sum() / (np.count_nonzero(totals) or 1)
    return max(MARGINAL_SMOOTHING, rows_per_level * (1 / shrinkage - 1))


def _smooth_over_ranks(sums: np.ndarray, bin_totals: np.ndarray) -> np.ndarray:
    """With a Gaussian kernel. Ranks are stretched in the tails, where rare classes live."""
    totals = bin_totals[FIRST_VALUE_BIN:]
    if not totals.any():
        return sums
    ranks = (np.cumsum(totals) - totals / 2) / totals.sum()
    positions = np.arcsin(np.sqrt(ranks.clip(0, 1))) * 2 / np.pi
    bandwidth = MARGINAL_BANDWIDTH * (totals.sum() / 500) ** -0.2
    kernel = np.exp(-0.5 * np.square((positions[:, None] - positions) / bandwidth))
    return np.vstack([sums[:FIRST_VALUE_BIN], kernel @ sums[FIRST_VALUE_BIN:]])


def _importances(examples: BinnedExamples, fit: AdditiveFit) -> np.ndarray:
    """About what share of the raw scores' variance each column has."""
    variances = np.zeros(examples.n_columns)
    for column, curve in enumerate(fit.curves):
        variances[column] = _variance(examples, column, curve.values)
    for table in fit.interactions:
        mean_square = np.square(table.values).sum() / table.values.size
        for column in table.columns:
            variances[column] += mean_square
    return variances / (variances.sum() or 1)


def _variance(examples: BinnedExamples, column: int, curve: np.ndarray) -> float:
    mean_squares = np.square(examples.loss.centered(curve)).mean(axis=1)
    return np.average(mean_squares, weights=examples.counts(column))


def _round_to_1024ths(table: LookupTable) -> LookupTable:
    """So that the sum of the tables is exact on either backend."""
    return table._replace(values=(table.values * 1024).round() / 1024)


def _quantize(values: np.ndarray) -> np.ndarray:
    return (values / _QUANTUM).round() * _QUANTUM
