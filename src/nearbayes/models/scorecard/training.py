"""The recipe: choose hyperparameters by cross-validation, and then fit a bag to every row.

1. Follow the main effects' regularisation path until the validation loss rises.
2. Boost from one step before the best, with early stopping.
3. Weigh the trees, and their interactions, by how far the folds agree that they help.
4. Boost several times on all the rows, each with its own samples, and take the mean.
5. Calibrate for unknown cells, with the folds' models and their validation rows.

The mean of the folds' own models would save step 4, but its log loss is measurably higher. A card
of coarse bins and no interactions needs only one regression.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from nearbayes import kernels
from nearbayes.core.blas import one_blas_thread
from nearbayes.core.reuse import computed_once
from nearbayes.data.examples import Examples
from nearbayes.data.folds import inner_folds
from nearbayes.kernels.split_search import LANES
from nearbayes.models.blend import effective_weights
from nearbayes.models.formula import UNKNOWN_BIN, LookupTable
from nearbayes.models.losses import Loss
from nearbayes.models.out_of_fold import Fold, OutOfFold, score_folds
from nearbayes.models.scorecard.agreement import BoostingWeights, FoldLosses
from nearbayes.models.scorecard.bagging import BAG_ROUNDS_MULTIPLIER, MAX_BAG_SIZE, TreeFitter
from nearbayes.models.scorecard.basis import Basis, make_basis
from nearbayes.models.scorecard.binned import BinnedExamples, bin_canonically
from nearbayes.models.scorecard.binning import BinMapper
from nearbayes.models.scorecard.boosting import ForcedSplits
from nearbayes.models.scorecard.card import (
    FINE_POINTS_PER_UNIT,
    MAX_POINTS,
    POINTS_PER_UNIT,
    NaiveBayesBackoff,
    Scorecard,
)
from nearbayes.models.scorecard.coarse_binning import coarse_mapper
from nearbayes.models.scorecard.constraints import UNCONSTRAINED, Constraints
from nearbayes.models.scorecard.main_effects import MainEffects
from nearbayes.models.scorecard.missing_values import FoldFit, fit_backoff, intercept_shifts
from nearbayes.models.scorecard.monotone import with_room_for_trees, without_reversals
from nearbayes.models.scorecard.purification import (
    AdditiveFit,
    purify,
    share_among_duplicates,
    sum_tables,
)
from nearbayes.models.scorecard.regularization import (
    FINAL_MAX_ITER,
    L2_PATH,
    L2_STEP,
    make_regression,
    regularization_path,
)
from nearbayes.models.scorecard.standardization import TargetScale

TIMES_ENOUGH = 2  # Thresholds need more validation rows than tuning does. See `inner_folds`.
MIN_VALIDATION_ROWS = 500  # of `first_folds`
# With fewer rows, a step is mostly Python, and threads lose time by waiting for the GIL.
MIN_ROWS_FOR_THREADS = 2500

MAX_FORCED_INTERACTIONS = 8
# Its few coefficients need no tuning, which would also reuse the rows that chose the bins.
STEP_TABLE_L2_REGULARIZATION = 8.0


class Hyperparameters(NamedTuple):
    l2_regularization: float = L2_PATH[-1]  # of the main effects, when they stand alone
    n_rounds: int = 0  # of each member of the bag, at the usual learning rate
    interactions: Sequence[ForcedSplits] = ()  # that tuning hit on, for the first trees to try
    weights: BoostingWeights = BoostingWeights()


def fit_scorecard(
    examples: Examples,
    hashes: np.ndarray,
    loss: Loss,
    seed: int,
    folds: list[Fold] | None = None,
    max_bag_size: int = MAX_BAG_SIZE,
    constraints: Constraints = UNCONSTRAINED,
    threads: int = 1,
) -> tuple[Scorecard, OutOfFold[Any] | None]:
    """A scorecard of the number and category columns, and its out-of-fold contributions.

    Those are scores without the baseline. The examples must be in the order of their hashes, as
    `shuffle_by_content` leaves them. A caller with `folds` of its own gets predictions for those.
    """
    if folds is None:
        folds = list(map(Fold._make, inner_folds(examples, hashes, TIMES_ENOUGH)))
    if not examples.rows.n_dense:
        card = _constant_card(examples, loss)
        zeros = [np.zeros((len(fold.validation), len(card.baseline))) for fold in folds]
        return card, score_folds(examples, folds, zeros, lambda scores, _: scores)
    examples = examples.without_bags
    with one_blas_thread():
        trainer = ScorecardTrainer(examples, hashes, loss, seed, constraints, threads)
        hyperparameters, fold_fits = trainer.tune(folds)
        fit = trainer.fit(hyperparameters, max_bag_size)
        if constraints.is_plain:
            card = trainer.scorecard(fit)
        else:
            card = trainer.calibrated_scorecard(fit, fold_fits)
            card = replace(card, mapper=card.mapper.with_patterns(examples.rows))
        return card, score_folds(examples, folds, fold_fits, trainer.validation_contributions)


def _constant_card(examples: Examples, loss: Loss) -> Scorecard:
    assert examples.target is not None
    weights = effective_weights(examples)
    baseline = loss.baseline(examples.y, examples.target.n_outputs, weights)
    card = Scorecard.constant(loss, baseline)
    if not examples.is_regression:
        return card
    return replace(
        card, points_per_unit=FINE_POINTS_PER_UNIT / TargetScale.of(examples.y, weights).unit
    )


class ScorecardTrainer:
    """It bins the rows once, for tuning and for the final fit.

    An evaluation's scorecard and auto share the steps that are `computed_once`. Those take only
    the binned rows, which are the same whatever the unit of a numeric target.
    """

    def __init__(
        self,
        examples: Examples,
        hashes: np.ndarray,
        loss: Loss,
        seed: int,
        constraints: Constraints = UNCONSTRAINED,
        threads: int = 1,
    ) -> None:
        if not constraints.is_step_table:
            kernels.expect(_numpy_seconds(examples))
        if constraints.max_bins:
            self._mapper = coarse_mapper(examples, hashes, loss, constraints)
        else:
            self._mapper = BinMapper.fit(examples, hashes)
        self._examples, self._order = bin_canonically(
            examples, hashes, self._mapper, loss, constraints
        )
        self._constraints = constraints
        self._basis = make_basis(self._examples)
        self._seed = seed
        self._loss = loss
        self._threads = threads if len(examples) >= MIN_ROWS_FOR_THREADS else 1
        self._trees = TreeFitter(self._examples, constraints.max_order, seed)
        # With finer points, `without_reversals` has less rounding to make up for.
        is_fine = examples.is_regression or constraints.is_monotone
        self._points_per_unit = FINE_POINTS_PER_UNIT if is_fine else POINTS_PER_UNIT

    def tune(self, folds: list[Fold]) -> tuple[Hyperparameters, list[FoldFit]]:
        """The hyperparameters with the least validation loss, and each fold's model with them."""
        if self._constraints.is_step_table:
            return Hyperparameters(), [
                FoldFit(self._step_table(fold.training), fold, self._examples[fold.validation])
                for fold in folds
            ]
        if not folds:  # Each class has one row, group or time.
            return Hyperparameters(), []
        inputs = self._examples, self._basis, self._trees, self._order.duplicates, folds
        return computed_once(_tune, *inputs, threads=self._threads)

    def fit(
        self, hyperparameters: Hyperparameters, max_bag_size: int = MAX_BAG_SIZE
    ) -> AdditiveFit:
        """The model of all the rows, with no tuning."""
        examples = self._examples
        if self._constraints.is_step_table:
            return self._step_table(np.arange(len(examples)))
        l2_regularization = hyperparameters.l2_regularization
        smoother, best = computed_once(_fit_main_effects, examples, self._basis, l2_regularization)
        smooth = purify(examples, best, ())
        if not hyperparameters.weights.trees or not hyperparameters.n_rounds:
            return self._shared(smooth)
        start = with_room_for_trees(smoother, examples)
        trees = self._trees.bag(
            start,
            hyperparameters.n_rounds,
            hyperparameters.interactions,
            max_bag_size,
            self._threads,
        )
        boosted = purify(examples, start, trees)
        return self._shared(hyperparameters.weights.combine(smooth, boosted))

    def validation_contributions(self, fitted: FoldFit, fold: Fold) -> np.ndarray:
        """(validation rows, outputs): what the fold's model adds to the baseline of all rows."""
        tables = sum_tables(fitted.fit.tables, fitted.validation.bins)
        contributions = tables + (fitted.fit.intercept - self._examples.baseline)
        return contributions[:, self._order.output_positions] * self._order.scale.unit

    def scorecard(self, fit: AdditiveFit) -> Scorecard:
        """In which an unknown cell scores nothing, and leaves the other points as they are."""
        examples = self._examples
        shifts = intercept_shifts(examples, fit)
        curves = []
        counts = []
        for column, position in enumerate(self._order.column_positions):
            values = fit.curves[position].values + shifts[position]
            values[UNKNOWN_BIN] = 0
            curves.append(LookupTable.main_effect(position, values))
            counts.append(examples.counts(position)[self._order.bin_positions[column]])
        interactions = self._to_points(fit.interactions)
        return Scorecard(
            self._loss,
            self._mapper,
            self._order.scale.restore(examples.baseline[self._order.output_positions]),
            tuple(self._curve_points(curve, interactions) for curve in curves),
            interactions,
            log_shrinkage=np.zeros(examples.n_columns),
            flat_bin_shares=np.concatenate(counts) / counts[0].sum(),
            points_per_unit=self._points_per_unit / self._order.scale.unit,
        )

    def calibrated_scorecard(self, fit: AdditiveFit, folds: list[FoldFit]) -> Scorecard:
        """Which backs off to naive Bayes as cells go unknown, if there are folds to fit that on."""
        card = self.scorecard(fit)
        if not folds:
            return card
        folds = folds[: len(first_folds(fitted.fold for fitted in folds))]
        is_varying = self._mapper.is_varying[self._order.columns]
        fitted = fit_backoff(self._examples, fit, folds, is_varying, self._seed)
        positions = self._order.column_positions
        marginals = tuple(
            self._curve_points(LookupTable.main_effect(position, fitted.marginals[position]), ())
            for position in positions
        )
        shared = np.array([fitted.log_shrinkage[group].mean() for group in self._order.duplicates])
        backoff = NaiveBayesBackoff(marginals, fitted.redundancies[positions])
        return replace(card, log_shrinkage=shared[positions], backoff=backoff)

    def _step_table(self, rows: np.ndarray) -> AdditiveFit:
        regression = make_regression(self._examples, rows, self._basis)
        main_effects = regression.fit(STEP_TABLE_L2_REGULARIZATION, FINAL_MAX_ITER)
        return self._shared(purify(self._examples[rows], main_effects, ()))

    def _shared(self, fit: AdditiveFit) -> AdditiveFit:
        return share_among_duplicates(fit, self._order.duplicates)

    def _curve_points(self, curve: LookupTable, interactions: Sequence[LookupTable]) -> LookupTable:
        """As `_to_points`, and monotone if it must be, with these interactions in points."""
        directions = self._examples.directions[curve.columns[0], self._order.output_positions]
        (points,) = self._to_points([curve])
        return without_reversals(points, interactions, directions) if directions.any() else points

    def _to_points(self, tables: Sequence[LookupTable]) -> tuple[LookupTable, ...]:
        """From floats in canonical order to whole points in the order of the examples."""
        if not tables:
            return ()
        originals = list(map(self._order.to_original, tables))
        values = np.concatenate([table.flat_values for table in originals], dtype=float)
        centered = self._examples.loss.centered(values)
        points = (centered * self._points_per_unit).round().clip(-MAX_POINTS, MAX_POINTS)
        ends = np.cumsum([table.values.size for table in originals])
        by_table = np.split(points.astype(np.int32).ravel(), ends[:-1])
        return tuple(
            LookupTable(columns, groups, flat.reshape(values.shape))
            for (columns, groups, values), flat in zip(originals, by_table, strict=True)
        )


def _numpy_seconds(examples: Examples) -> float:
    """An estimate for a whole fit without the kernels."""
    assert examples.target is not None
    n_scored_outputs = min(examples.target.n_outputs, LANES)
    return 1e-5 * len(examples) * examples.rows.n_dense * n_scored_outputs


def _tune(
    examples: BinnedExamples,
    basis: Basis,
    trees: TreeFitter,
    duplicates: list[range],
    folds: list[Fold],
    threads: int,
) -> tuple[Hyperparameters, list[FoldFit]]:
    path = regularization_path(examples, basis, folds, threads)
    # Smoother curves than the best leave the sharp parts to the trees.
    starts = [with_room_for_trees(curves, examples) for curves in path.smoother]
    stopped = trees.stop_early(folds, starts, threads)
    validations = [examples[fold.validation] for fold in folds]
    smooth = []
    boosted = []
    for number, fold in enumerate(folds):
        training = examples[fold.training]
        smooth.append(purify(training, path.best[number], ()))
        boosted.append(purify(training, starts[number], stopped.trees[number]))
    losses = list(map(FoldLosses.of, smooth, boosted, validations))
    weights = BoostingWeights.of(losses, examples.is_regression)
    fits = [
        share_among_duplicates(fit, duplicates) for fit in map(weights.combine, smooth, boosted)
    ]
    hyperparameters = Hyperparameters(
        path.l2_regularization,
        len(stopped.trees[0]) * BAG_ROUNDS_MULTIPLIER,
        stopped.interactions[:MAX_FORCED_INTERACTIONS],
        weights,
    )
    return hyperparameters, list(map(FoldFit, fits, folds, validations))


def _fit_main_effects(
    examples: BinnedExamples, basis: Basis, l2_regularization: float
) -> tuple[MainEffects, MainEffects]:
    """Of all the rows: one step of the path before this penalty, and then at it."""
    regression = make_regression(examples, np.arange(len(examples)), basis)
    smoother = regression.fit(l2_regularization * L2_STEP, FINAL_MAX_ITER)
    return smoother, regression.fit(l2_regularization, FINAL_MAX_ITER)


def first_folds(folds: Iterable[Fold]) -> list[Fold]:
    used = []
    n_validation = 0
    for fold in folds:
        used.append(fold)
        n_validation += len(fold.validation)
        if n_validation >= MIN_VALIDATION_ROWS:
            break
    return used
