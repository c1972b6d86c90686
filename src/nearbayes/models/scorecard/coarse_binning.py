"""A few bins for each column, chosen for what they add to the other columns.

1. Cut each number finely, at round edges, and fit the smooth main effects to those bins.
2. Take a Newton step in each fine bin. With its curve's value, that is its mean partial residual.
   A number's steps are shrunk as far as they are noise, or its bins would zigzag.
3. Divide the fine bins into runs, by dynamic programming, to minimise

       sum(Hessian * (partial residual - the mean of its run)²) + penalty * runs

   The levels of a category are first sorted by their effects. A column of no use gets one bin.
"""

from dataclasses import replace

import numpy as np

from nearbayes.data.bins import NumberBins
from nearbayes.data.examples import Examples
from nearbayes.models.formula import FIRST_VALUE_BIN, UNKNOWN_BIN
from nearbayes.models.losses import Loss
from nearbayes.models.scorecard.basis import make_basis
from nearbayes.models.scorecard.binned import BinnedExamples, bin_canonically
from nearbayes.models.scorecard.binning import MIN_ROWS_PER_BIN, BinMapper, LevelBins
from nearbayes.models.scorecard.constraints import MAX_RANGES, Constraints
from nearbayes.models.scorecard.main_effects import MainEffects, PenalizedRegression, loss_of
from nearbayes.models.scorecard.monotone import isotonic
from nearbayes.models.scorecard.one_hot import one_hot_chunks, products_backend
from nearbayes.models.scorecard.round_edges import round_bins

MIN_BIN_SHARE = 0.05  # or half of 1 / max_bins, if that is less
# What each further range or group must gain, in chi². Ranges have been smoothed already.
RANGE_PENALTY = 1.0
GROUP_PENALTY = 3.0
COLUMN_PENALTY = 2.0  # besides, for a column to be divided at all
MIN_STEP_SHARE = 0.3  # of the Newton step, since the smooth curve cannot show a threshold
MIN_FINE_BINS = 40
MAX_FINE_LEVEL_BINS = 100
# Grouping rarer levels by their targets would learn those rows by heart, so they stay together.
MIN_ROWS_PER_LEVEL = 8
LEVEL_SMOOTHING = 2.0  # added to the Hessian of each level, to sort them
MIN_LEVEL_Z_SCORE = 2.0
L2_REGULARIZATION = 40.0
MAX_ITER = 8
MAX_ROWS = 100_000


def coarse_mapper(
    examples: Examples, hashes: np.ndarray, loss: Loss, constraints: Constraints
) -> BinMapper:
    """The examples must be in the order of their hashes."""
    max_bins = constraints.max_bins
    assert max_bins
    n_fine = int(np.clip(4 * max_bins, MIN_FINE_BINS, MAX_RANGES - 1))
    number_bins = tuple(
        round_bins(column, n_fine, position in constraints.dates)
        for position, column in enumerate(examples.rows.numbers.T)
    )
    fine = BinMapper.with_number_bins(number_bins, examples, hashes)
    binned, order = bin_canonically(examples, hashes, fine, loss, constraints)
    sample = binned[np.arange(min(len(binned), MAX_ROWS))]
    main_effects = PenalizedRegression(sample, make_basis(sample)).fit(L2_REGULARIZATION, MAX_ITER)
    merger = _BinMerger(binned, main_effects, max_bins)

    coarse_numbers = []
    coarse_levels = []
    for column, position in enumerate(order.column_positions):
        if column < len(number_bins):
            starts = merger.range_starts(position)
            coarse_numbers.append(NumberBins(fine.edges[column][starts[1:] - 1]))
        else:
            groups = np.r_[
                UNKNOWN_BIN, UNKNOWN_BIN, FIRST_VALUE_BIN + merger.level_groups(position)
            ]
            level_bins = fine.level_bins.by_column[column - len(number_bins)]
            coarse_levels.append(groups[order.bin_positions[column][level_bins]].astype(np.int32))
    return replace(
        fine, number_bins=tuple(coarse_numbers), level_bins=LevelBins(tuple(coarse_levels))
    )


class _BinMerger:
    """Its arrays are in canonical order, and leave out the bins for unknown and blank cells."""

    def __init__(self, examples: BinnedExamples, main_effects: MainEffects, max_bins: int) -> None:
        self._examples = examples
        self._max_bins = max_bins
        min_share = min(MIN_BIN_SHARE, 0.5 / max_bins)
        self._min_weight = min_share * examples.weights.sum(dtype=float)

        gradients = np.zeros(main_effects.values.shape)
        hessians = np.zeros(len(gradients))
        total_loss = 0.0
        loss = examples.loss
        backend = products_backend(examples, 1)
        for one_hot in one_hot_chunks(examples):
            weights = one_hot.weights
            predictions = main_effects.predict(backend, one_hot, loss)
            total_loss += loss_of(predictions, one_hot, loss)
            row_gradients = loss.gradients(one_hot.y, predictions) * weights[:, None]
            gradients += one_hot.transposed @ row_gradients
            hessians += one_hot.transposed @ (loss.hessians(predictions).mean(axis=1) * weights)
        # Classes move apart, which adds to the curvature.
        hessians *= examples.n_outputs / max(examples.n_free_outputs, 1)
        hessians += 1e-9  # An empty bin then stays on its curve.
        residuals = main_effects.values - gradients / hessians[:, None]
        self._dispersion = examples.dispersion(total_loss)

        def by_column(array: np.ndarray) -> list[np.ndarray]:
            parts = np.split(array, np.cumsum(examples.n_bins)[:-1])
            return [part[FIRST_VALUE_BIN:] for part in parts]

        self._curves = by_column(main_effects.values)
        self._residuals = by_column(residuals)
        self._hessians = by_column(hessians)

    def range_starts(self, column: int) -> np.ndarray:
        """The first fine range of each coarse one."""
        curve = self._curves[column]
        hessians = self._hessians[column]
        steps = self._residuals[column] - curve
        # The James-Stein factor: the share of those steps that is not noise.
        chi_squared = hessians @ np.square(steps).sum(axis=1) / self._dispersion
        freedom = len(steps) * self._examples.n_free_outputs
        residuals = curve + steps * max(1 - freedom / (chi_squared or 1), MIN_STEP_SHARE)
        if self._examples.directions[column].any():
            by_output = zip(residuals.T, self._examples.directions[column], strict=True)
            residuals = np.transpose([isotonic(line, hessians, sign) for line, sign in by_output])
        sums = residuals * hessians[:, None]
        return self._best_runs(sums, hessians, *self._sizes(column), penalty=RANGE_PENALTY)

    def level_groups(self, column: int) -> np.ndarray:
        """The group of each level's bin, from 0."""
        rows, weights = self._sizes(column)
        if not len(rows):
            return np.zeros(0, int)
        hessians = self._hessians[column]
        sums = self._residuals[column] * hessians[:, None]
        sums -= np.outer(hessians, sums.sum(axis=0) / hessians.sum())
        is_frequent = rows >= min(MIN_ROWS_PER_LEVEL, len(self._examples) / 50)
        pools = np.cumsum(is_frequent) * is_frequent  # Pool 0 has all the rare levels.
        pool_sums = _sums_by(pools, sums)
        pool_hessians = _sums_by(pools, hessians)
        if not self._differ_beyond_chance(pool_sums, pool_hessians):
            return np.zeros(len(rows), int)
        means = pool_sums / (pool_hessians[:, None] + LEVEL_SMOOTHING)
        # With many classes, along the direction in which the levels differ most.
        axis = np.linalg.eigh(means.T @ pool_sums)[1][:, -1]
        ascending = np.argsort(means @ axis, kind="stable")
        ranks = np.arange(len(ascending))
        if len(ranks) > MAX_FINE_LEVEL_BINS:  # Neighbouring pools then share a rank.
            shares = np.cumsum(_sums_by(pools, weights)[ascending]) / weights.sum()
            n_ranks = max(MAX_FINE_LEVEL_BINS, self._max_bins)
            ranks = np.unique((shares * n_ranks).astype(int), return_inverse=True)[1]
        level_ranks = ranks[np.argsort(ascending)][pools]
        by_rank = (_sums_by(level_ranks, array) for array in (sums, hessians, rows, weights))
        return (
            self._best_runs(*by_rank, penalty=GROUP_PENALTY).searchsorted(level_ranks, side="right")
            - 1
        )

    def _differ_beyond_chance(self, sums: np.ndarray, hessians: np.ndarray) -> bool:
        """A chi-squared test. Sorted by their luck, even levels of noise would seem to differ."""
        is_used = hessians > 0
        chi_squared = (np.square(sums[is_used]) / hessians[is_used, None]).sum() / self._dispersion
        freedom = (np.count_nonzero(is_used) - 1) * self._examples.n_free_outputs
        return bool(chi_squared > freedom + MIN_LEVEL_Z_SCORE * np.sqrt(2 * freedom))

    def _sizes(self, column: int) -> tuple[np.ndarray, np.ndarray]:
        """The number of rows in each bin, and their weight."""
        examples = self._examples
        rows = np.bincount(examples.bins[column], minlength=examples.n_bins[column])
        return rows[FIRST_VALUE_BIN:], examples.counts(column)[FIRST_VALUE_BIN:]

    def _best_runs(
        self,
        sums: np.ndarray,
        hessians: np.ndarray,
        rows: np.ndarray,
        weights: np.ndarray,
        *,
        penalty: float,
    ) -> np.ndarray:
        is_allowed = _run_totals(weights) >= self._min_weight
        is_allowed &= _run_totals(rows) >= MIN_ROWS_PER_BIN
        squares = sum(np.square(_run_totals(of_output)) for of_output in sums.T)
        gains = squares / np.where(is_allowed, _run_totals(hessians), 1)
        gains = gains / self._dispersion - penalty
        gains[0, -1] += COLUMN_PENALTY
        return best_partition(np.where(is_allowed, gains, -np.inf), self._max_bins)


def best_partition(gains: np.ndarray, max_runs: int) -> np.ndarray:
    """The starts of the runs with the highest total, or of one run if no partition is allowed.

    `gains[start, stop]` is that of the run of items from `start` up to `stop`, or minus infinity.
    """
    totals = gains[0]  # of the best partition of the items before each stop
    last_starts = []
    for _ in range(max_runs - 1):
        candidates = totals[:, None] + gains
        candidates[0] = gains[0]
        last_starts.append(candidates.argmax(axis=0))
        totals = candidates.max(axis=0)
    starts = [len(gains) - 1]
    for by_stop in reversed(last_starts):
        starts.append(by_stop[starts[-1]])
    return np.unique([0, *starts[1:]])


def _run_totals(values: np.ndarray) -> np.ndarray:
    """(starts, stops)"""
    cumulative = np.concatenate([[0], np.cumsum(values)])
    return cumulative - cumulative[:, None]


def _sums_by(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    sums = np.zeros((groups.max() + 1, *values.shape[1:]))
    np.add.at(sums, groups, values)
    return sums
