"""How large a row's error is likely to be: an additive model of the log of the mean absolute error.

It is a gamma regression with a log link, fitted by backfitting with Fisher scoring. Each term is a
table of one binned column. Its values have a Gaussian prior whose variance is chosen by marginal
likelihood (empirical Bayes), so a column that says nothing about the errors drops out.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nearbayes.data.bins import tail_dense_bins
from nearbayes.data.rows import Rows
from nearbayes.models.formula import BLANK_BIN, FIRST_VALUE_BIN, UNKNOWN_BIN
from nearbayes.models.intervals.model import bins_of

_MIN_BIN_ROWS = 10
_MAX_LEVELS = 30
_MAX_COLUMNS = 8
_PASSES = 4
_MAX_RATIO = 6.0  # of an error to its scale, so that one outlier cannot widen a whole bin
_MAX_EFFECT = 3.0
_PRIOR_VARIANCES = np.geomspace(1e-3, 1, 13)
_ROUGHNESS = 0.3  # the prior variance of a curve's bends, as a share of that of its trend


@dataclass(frozen=True, eq=False)
class BinnedColumn:
    column: int
    edges: np.ndarray
    bins: np.ndarray  # of each row
    n_bins: int
    used: np.ndarray  # the bins that have enough rows for a value of their own
    covariance: np.ndarray  # (used, used): the prior's, up to a factor

    @classmethod
    def of(cls, rows: Rows, column: int, max_bins: int) -> "BinnedColumn":
        category = column - rows.numbers.shape[1]
        if category < 0:
            edges = tail_dense_bins(rows.numbers[:, column], max_bins, _MIN_BIN_ROWS).edges
            n_bins = FIRST_VALUE_BIN + len(edges) + 1
        else:
            edges = np.empty(0)
            n_bins = FIRST_VALUE_BIN + rows.levels[category]
        bins = bins_of(rows, column, edges)
        counts = np.bincount(bins, minlength=n_bins)
        counts[UNKNOWN_BIN] = 0
        too_few = np.sort(counts)[:-_MAX_LEVELS].max(initial=_MIN_BIN_ROWS - 1)
        used = np.flatnonzero(counts > too_few)
        covariance = np.eye(len(used))
        if category < 0 and len(edges):
            ranges = np.flatnonzero(used != BLANK_BIN)
            covariance[np.ix_(ranges, ranges)] = _smooth_covariance(counts[used[ranges]])
        return cls(column, edges, bins, n_bins, used, covariance)


class _Posterior(NamedTuple):
    values: np.ndarray  # by bin
    evidence: float  # the log Bayes factor against no effect


def select_columns(
    columns: list[BinnedColumn], errors: np.ndarray, weights: np.ndarray, log_scales: np.ndarray
) -> list[BinnedColumn]:
    """The few that say most about the errors beyond these scales, the best first."""
    gradients = _gradients(errors, weights, log_scales)
    variance = _variance(gradients, weights)
    evidence = [_posterior(column, gradients, weights, variance).evidence for column in columns]
    best = np.argsort(-np.round(evidence, 6), kind="stable")[:_MAX_COLUMNS]
    return [columns[position] for position in best if evidence[position] > 0]


def fit_log_scale(
    columns: list[BinnedColumn], min_evidence: list[float], errors: np.ndarray, weights: np.ndarray
) -> list[np.ndarray]:
    """Each column's values by bin. They are all 0 unless it has its `min_evidence`.

    `errors` are absolute. A row counts as `weights` rows, which may be 0.
    """
    tables = [np.zeros(column.n_bins) for column in columns]
    log_scales = np.zeros(len(errors))
    for _ in range(_PASSES):
        for position, column in enumerate(columns):
            gradients = _gradients(errors, weights, log_scales)
            current = tables[position][column.bins]
            variance = _variance(gradients, weights)
            values, evidence = _posterior(column, current + gradients, weights, variance)
            if evidence <= min_evidence[position]:
                values[:] = 0
            tables[position] = values.clip(-_MAX_EFFECT, _MAX_EFFECT)
            log_scales += tables[position][column.bins] - current
    return tables


def _gradients(errors: np.ndarray, weights: np.ndarray, log_scales: np.ndarray) -> np.ndarray:
    """Of the gamma log likelihood, with the best intercept. Their weighted mean is 0."""
    scales = np.exp(log_scales)
    mean_error = np.average(errors, weights=weights)
    if not mean_error:
        return np.zeros(len(errors))
    relative_scales = scales / np.average(scales, weights=weights)
    # Where most errors are 0 the rest are no outliers, so the limit is never below the usual one.
    limits = _MAX_RATIO * mean_error * np.maximum(relative_scales, 1)
    ratios = np.minimum(errors, limits) / scales
    return ratios / np.average(ratios, weights=weights) - 1


def _variance(gradients: np.ndarray, weights: np.ndarray) -> float:
    return max(float(np.average(np.square(gradients), weights=weights)), 0.1)


def _posterior(
    column: BinnedColumn, working: np.ndarray, weights: np.ndarray, variance: float
) -> _Posterior:
    """The posterior mean of a table, given `working` responses with noise of this variance.

    Each bin's mean is divided by its standard error. In the eigenvectors of the prior on that
    scale, the components are independent, and one of prior variance v shrinks by v / (1 + v).
    """
    values = np.zeros(column.n_bins)
    if len(column.used) < 2:
        return _Posterior(values, 0.0)
    centred = working - np.average(working, weights=weights)
    sizes = np.bincount(column.bins, weights, column.n_bins)[column.used].clip(1e-9)
    means = np.bincount(column.bins, weights * centred, column.n_bins)[column.used] / sizes
    precisions = np.sqrt(sizes / variance)
    # The intercept is fitted apart, so the prior is that of the values less their mean.
    centring = np.eye(len(sizes)) - sizes / sizes.sum()
    covariance = centring @ column.covariance @ centring.T
    eigenvalues, eigenvectors = np.linalg.eigh(covariance * np.outer(precisions, precisions))
    components = eigenvectors.T @ (precisions * means)
    priors = np.outer(_PRIOR_VARIANCES, eigenvalues.clip(0))
    shrinkage = priors / (1 + priors)
    log_likelihoods = (shrinkage * np.square(components) - np.log1p(priors)).sum(axis=1) / 2
    highest = log_likelihoods.max()
    likelihoods = np.exp(log_likelihoods - highest)
    mean_shrinkage = likelihoods @ shrinkage / likelihoods.sum()
    values[column.used] = eigenvectors @ (mean_shrinkage * components) / precisions
    return _Posterior(values, highest + math.log(likelihoods.mean()))


def _smooth_covariance(counts: np.ndarray) -> np.ndarray:
    """Of a line plus a Matérn 1/2 process, over the logits of the bins' middle ranks."""
    ranks = (counts.cumsum() - counts / 2) / counts.sum()
    positions = np.log(ranks / (1 - ranks)) / 1.8  # The logistic distribution's deviation is 1.8.
    distances = np.abs(positions[:, None] - positions)
    return np.outer(positions, positions) + _ROUGHNESS * np.exp(-distances)
