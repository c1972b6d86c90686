"""The recipe: choose hyperparameters by cross-validation, and then fit a bag to every row.

1. Follow the main effects' regularisation path until the validation loss rises.
2. Boost from one step before the best, with early stopping.
3. Weigh the trees, and their interactions, by how far the folds agree that they help.
4. Boost several times on all the rows, each with its own samples, and take the mean.
5. Calibrate for unknown cells, with the folds' models and their validation rows.

The mean of the folds' own models would save step 4, but its log loss is measurably higher.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from nearbayes.core import progress
from nearbayes.core.messages import say
from nearbayes.core.threads import one_blas_thread
from nearbayes.data.examples import Examples
from nearbayes.data.folds import inner_folds
from nearbayes.models.blend import effective_weights
from nearbayes.models.formula import UNKNOWN_BIN, LookupTable
from nearbayes.models.losses import Loss
from nearbayes.models.out_of_fold import Fold, OutOfFold, score_folds
from nearbayes.models.scorecard.agreement import BoostingWeights
from nearbayes.models.scorecard.basis import Basis, make_basis
from nearbayes.models.scorecard.binned import BinnedExamples, bin_canonically
from nearbayes.models.scorecard.binning import BinMapper
from nearbayes.models.scorecard.boosting import Booster, ForcedSplits, ObliviousTree
from nearbayes.models.scorecard.card import (
    FINE_POINTS_PER_UNIT,
    MAX_POINTS,
    POINTS_PER_UNIT,
    NaiveBayesBackoff,
    Scorecard,
)
from nearbayes.models.scorecard.coarse_binning import coarse_mapper
from nearbayes.models.scorecard.constraints import UNCONSTRAINED, Constraints
from nearbayes.models.scorecard.least_squares import MAX_FUNCTIONS, RidgeRegression
from nearbayes.models.scorecard.main_effects import MainEffects, PenalizedRegression
from nearbayes.models.scorecard.missing_values import FoldFit, fit_backoff, intercept_shifts
from nearbayes.models.scorecard.monotone import without_reversals
from nearbayes.models.scorecard.purification import AdditiveFit, purify, share_among_duplicates

TIMES_ENOUGH = 2  # Thresholds need more validation rows than tuning does. See `inner_folds`.
MIN_VALIDATION_ROWS = 500  # of `first_folds`

L2_STEP = 4.0
L2_PATH = tuple(2.0 * L2_STEP**power for power in range(5, -3, -1))
TUNING_MAX_ITER = 8
FINAL_MAX_ITER = 25
MAX_REGRESSION_ROWS = 40_000  # Enough for a few coefficients a column.

LEARNING_RATE_OF_CLASSES = 0.28
LEARNING_RATE_OF_NUMBER = 0.4
# A mean of models of all the rows overfits later than one model of a fold's training rows does.
BAG_ROUNDS_MULTIPLIER = 2
MAX_BAG_SIZE = 6
MAX_TUNING_ROUNDS = 250
MAX_TREES = 800
MAX_TREES_PER_OUTPUT = 600
MAX_TREE_OUTPUTS = 30_000  # trees times outputs
PATIENCE = 25
EXPLORATION_ROUNDS = 25  # with random first splits, once patience has run out
TOLERANCE = 0.0005  # A smaller relative fall in the loss does not count as an improvement.
LOSS_TEMPERATURE = 2.0  # A round whose total loss is so much higher is e times less likely best.
MAX_FORCED_INTERACTIONS = 8


class Hyperparameters(NamedTuple):
    l2_regularization: float = L2_PATH[-1]  # of the main effects, when they stand alone
    n_rounds: int = 0  # of each member of the bag, at the usual learning rate
    interactions: Sequence[ForcedSplits] = ()  # that tuning hit on, for the first trees to try
    weights: BoostingWeights = BoostingWeights()


# Its few coefficients need no tuning, which would also reuse the rows that chose the bins.
STEP_TABLE = Hyperparameters(l2_regularization=8.0)


class _RegularizationPath(NamedTuple):
    l2_regularization: float  # at the least validation loss, which may lie between two steps
    best: list[MainEffects]  # by fold, at the best step
    smoother: list[MainEffects]  # by fold, at the step before it, if there is one


class _EarlyStopping(NamedTuple):
    trees: list[list[ObliviousTree]]  # by fold, up to the best round
    interactions: list[ForcedSplits]


def fit_scorecard(
    examples: Examples,
    hashes: np.ndarray,
    loss: Loss,
    seed: int,
    folds: list[Fold] | None = None,
    max_bag_size: int = MAX_BAG_SIZE,
    constraints: Constraints = UNCONSTRAINED,
) -> tuple[Scorecard, OutOfFold[Any] | None]:
    """A scorecard of the number and category columns, and its out-of-fold contributions.

    Those are scores without the baseline. The examples must be in the order of their hashes, as
    `shuffle_by_content` leaves them. A caller with `folds` of its own gets predictions for those.
    """
    if folds is None:
        folds = list(map(Fold._make, inner_folds(examples, hashes, TIMES_ENOUGH)))
    if not examples.rows.n_dense:
        target = examples.target
        assert target is not None
        baseline = loss.baseline(target.values, target.n_outputs, effective_weights(examples))
        zeros = [np.zeros((len(fold.validation), target.n_outputs)) for fold in folds]
        out_of_fold = score_folds(examples, folds, zeros, lambda scores, _: scores)
        return Scorecard.constant(loss, baseline), out_of_fold
    examples = examples.without_bags
    with one_blas_thread():
        trainer = ScorecardTrainer(examples, hashes, loss, seed, constraints)
        hyperparameters, fold_fits = trainer.tune(folds)
        fit = trainer.fit(hyperparameters, max_bag_size)
        if constraints.is_plain:
            card = trainer.scorecard(fit)
        else:
            card = trainer.calibrated_scorecard(fit, fold_fits)
            card = replace(card, mapper=card.mapper.with_patterns(examples.rows))
        return card, score_folds(examples, folds, fold_fits, trainer.validation_contributions)


class ScorecardTrainer:
    """It bins the rows once, for tuning and for the final fit."""

    def __init__(
        self,
        examples: Examples,
        hashes: np.ndarray,
        loss: Loss,
        seed: int,
        constraints: Constraints = UNCONSTRAINED,
    ) -> None:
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
        self._learning_rate = (
            LEARNING_RATE_OF_NUMBER if examples.is_regression else LEARNING_RATE_OF_CLASSES
        )
        # With finer points, `without_reversals` has less rounding to make up for.
        is_fine = examples.is_regression or constraints.is_monotone
        self._points_per_unit = FINE_POINTS_PER_UNIT if is_fine else POINTS_PER_UNIT

    def tune(self, folds: list[Fold]) -> tuple[Hyperparameters, list[FoldFit]]:
        """The hyperparameters with the least validation loss, and each fold's model with them."""
        if self._constraints.is_step_table:
            return STEP_TABLE, [self._step_table_fold(fold) for fold in folds]
        if not folds:  # Each class has one row, group or time.
            return Hyperparameters(), []
        path = self._regularization_path(folds)
        # Smoother curves than the best leave the sharp parts to the trees.
        stopped = self._boost_with_early_stopping(folds, path.smoother)
        validations = [self._examples[fold.validation] for fold in folds]
        smooth = []
        boosted = []
        for number, fold in enumerate(folds):
            training = self._examples[fold.training]
            smooth.append(purify(training, path.best[number], ()))
            boosted.append(purify(training, path.smoother[number], stopped.trees[number]))
        weights = BoostingWeights.of(smooth, boosted, validations)
        fits = map(self._shared, map(weights.combine, smooth, boosted))
        hyperparameters = Hyperparameters(
            path.l2_regularization,
            len(stopped.trees[0]) * BAG_ROUNDS_MULTIPLIER,
            stopped.interactions[:MAX_FORCED_INTERACTIONS],
            weights,
        )
        return hyperparameters, list(map(FoldFit, fits, folds, validations))

    def fit(
        self, hyperparameters: Hyperparameters, max_bag_size: int = MAX_BAG_SIZE
    ) -> AdditiveFit:
        """The model of all the rows, with no tuning."""
        examples = self._examples
        subsample = examples[np.arange(min(len(examples), MAX_REGRESSION_ROWS))]
        regression = _regression(subsample, self._basis)
        if self._constraints.is_step_table:
            main_effects = regression.fit(hyperparameters.l2_regularization, FINAL_MAX_ITER)
            return self._shared(purify(examples, main_effects, ()))
        smoother = regression.fit(hyperparameters.l2_regularization * L2_STEP, FINAL_MAX_ITER)
        best = regression.fit(hyperparameters.l2_regularization, FINAL_MAX_ITER)
        smooth = purify(examples, best, ())
        if not hyperparameters.weights.trees or not hyperparameters.n_rounds:
            return self._shared(smooth)
        trees = self._bag_trees(smoother, hyperparameters, max_bag_size)
        boosted = purify(examples, smoother, trees)
        return self._shared(hyperparameters.weights.combine(smooth, boosted))

    def validation_contributions(self, fitted: FoldFit, fold: Fold) -> np.ndarray:
        """(validation rows, outputs): what the fold's model adds to the baseline of all rows."""
        tables = sum(table.look_up(fitted.validation.bins) for table in fitted.fit.tables)
        contributions = tables + (fitted.fit.intercept - self._examples.baseline)
        return contributions[:, self._order.output_positions] * self._examples.scale.unit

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
        interactions = tuple(map(self._to_points, fit.interactions))
        return Scorecard(
            self._loss,
            self._mapper,
            examples.scale.restore(examples.baseline[self._order.output_positions]),
            tuple(self._curve_points(curve, interactions) for curve in curves),
            interactions,
            log_shrinkage=np.zeros(examples.n_columns),
            flat_bin_shares=np.concatenate(counts) / counts[0].sum(),
            points_per_unit=self._points_per_unit / examples.scale.unit,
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

    def _step_table_fold(self, fold: Fold) -> FoldFit:
        training = self._examples[fold.training[:MAX_REGRESSION_ROWS]]
        regression = _regression(training, self._basis)
        main_effects = regression.fit(STEP_TABLE.l2_regularization, FINAL_MAX_ITER)
        fit = self._shared(purify(training, main_effects, ()))
        return FoldFit(fit, fold, self._examples[fold.validation])

    def _regularization_path(self, folds: list[Fold]) -> _RegularizationPath:
        regressions = [
            _regression(self._examples[training[:MAX_REGRESSION_ROWS]], self._basis)
            for training, _ in folds
        ]
        validations = [self._examples[validation] for _, validation in folds]
        losses: list[float] = []
        last_two: list[list[MainEffects]] = []
        for l2_regularization in L2_PATH:
            fits = [
                regression.fit(l2_regularization, TUNING_MAX_ITER) for regression in regressions
            ]
            losses.append(sum(map(MainEffects.total_loss, fits, validations)))
            if last_two and losses[-1] >= losses[-2]:
                break
            last_two = [*last_two[-1:], fits]
        l2_regularization = L2_PATH[0] / L2_STEP ** _interpolated_argmin(losses)
        return _RegularizationPath(l2_regularization, last_two[-1], last_two[0])

    def _boost_with_early_stopping(
        self, folds: list[Fold], main_effects: list[MainEffects]
    ) -> _EarlyStopping:
        """The folds advance together, and stop by the sum of their validation losses."""
        boosters: list[Booster] = []
        for (training, validation), start in zip(folds, main_effects, strict=True):
            examples = self._examples[np.concatenate([training, validation])]
            seed = self._member_seed(len(boosters))
            boosters.append(
                Booster(
                    examples,
                    len(training),
                    start,
                    self._learning_rate,
                    seed,
                    max_columns=self._constraints.max_order,
                )
            )
        trees: list[list[ObliviousTree]] = [[] for _ in folds]
        best_round = 0
        best_loss = sum(booster.validation_loss() for booster in boosters)
        losses = [best_loss]
        with progress.task(say("Tuning, round")) as advance:
            for n_rounds in range(_max_rounds(self._examples)):
                # Patience is longer after a long run, and shorter if several folds damp the noise.
                overdue = (n_rounds - best_round * 1.125) * np.sqrt(len(folds)) - PATIENCE
                if overdue >= EXPLORATION_ROUNDS:
                    break
                for booster, fold_trees in zip(boosters, trees, strict=True):
                    if overdue >= 0:
                        booster.force_random_splits()
                    fold_trees.append(booster.boost())
                loss = sum(booster.validation_loss() for booster in boosters)
                losses.append(loss)
                if loss < best_loss * (1 - TOLERANCE):
                    best_round = n_rounds + 1
                    best_loss = loss
                advance(1)
        validation = self._examples[np.concatenate([fold.validation for fold in folds])]
        n_kept = _soft_argmin(np.array(losses) / validation.dispersion(best_loss))
        best_trees = [fold_trees[:n_kept] for fold_trees in trees]
        return _EarlyStopping(best_trees, boosters[0].interactions)

    def _bag_trees(
        self, main_effects: MainEffects, hyperparameters: Hyperparameters, max_bag_size: int
    ) -> Iterator[ObliviousTree]:
        """The trees of every member, scaled so that their sum is the members' mean."""
        examples = self._examples
        n_members, n_rounds = _bag_shape(
            hyperparameters.n_rounds, _max_trees(examples), max_bag_size
        )
        learning_rate = self._learning_rate * hyperparameters.n_rounds / n_rounds
        with progress.task(say("Fitting"), n_members * n_rounds) as advance:
            for member in range(n_members):
                booster = Booster(
                    examples,
                    len(examples),
                    main_effects,
                    learning_rate,
                    self._member_seed(member),
                    hyperparameters.interactions,
                    self._constraints.max_order,
                )
                for _ in range(n_rounds):
                    tree = booster.boost()
                    yield tree._replace(leaf_values=tree.leaf_values / n_members)
                    advance(1)

    def _member_seed(self, member: int) -> int:
        return self._seed * MAX_BAG_SIZE + member

    def _shared(self, fit: AdditiveFit) -> AdditiveFit:
        return share_among_duplicates(fit, self._order.duplicates)

    def _curve_points(self, curve: LookupTable, interactions: Sequence[LookupTable]) -> LookupTable:
        """As `_to_points`, and monotone if it must be, with these interactions in points."""
        directions = self._examples.directions[curve.columns[0], self._order.output_positions]
        points = self._to_points(curve)
        return without_reversals(points, interactions, directions) if directions.any() else points

    def _to_points(self, table: LookupTable) -> LookupTable:
        """From floats in canonical order to whole points in the order of the examples."""
        table = self._order.to_original(table)
        centered = self._examples.loss.centered(table.values.astype(float))
        points = (centered * self._points_per_unit).round().clip(-MAX_POINTS, MAX_POINTS)
        return table._replace(values=points.astype(np.int32))


def _regression(training: BinnedExamples, basis: Basis) -> PenalizedRegression | RidgeRegression:
    if training.is_regression and len(basis.kinds) <= MAX_FUNCTIONS:
        return RidgeRegression(training, basis)
    return PenalizedRegression(training, basis)


def _max_rounds(examples: BinnedExamples) -> int:
    """Of tuning. Fewer for a small table, which overfits sooner."""
    for_rows = 40 + len(examples) * _n_free_outputs(examples) // 65
    return min(for_rows, MAX_TUNING_ROUNDS, _max_trees(examples) // BAG_ROUNDS_MULTIPLIER)


def _max_trees(examples: BinnedExamples) -> int:
    """Of the whole bag, which bounds the time to predict and the size of the model."""
    for_speed = MAX_TREES_PER_OUTPUT * _n_free_outputs(examples)
    return min(for_speed, MAX_TREES, MAX_TREE_OUTPUTS // examples.n_outputs)


def _n_free_outputs(examples: BinnedExamples) -> int:
    return examples.n_outputs - 1 if examples.loss.is_shift_invariant else examples.n_outputs


def _bag_shape(n_rounds: int, max_trees: int, max_bag_size: int) -> tuple[int, int]:
    """How many members fit, and the rounds of each. Trees to spare allow shorter steps."""
    n_members = int(np.clip(max_trees // n_rounds, 1, max_bag_size))
    if n_members == max_bag_size:
        return n_members, n_rounds
    return n_members, max_trees // n_members


def _interpolated_argmin(losses: list[float]) -> float:
    """By a parabola through the least and its neighbours, so that no near tie causes a jump."""
    best = int(np.argmin(losses))
    if best in (0, len(losses) - 1):
        return best
    before, least, after = losses[best - 1 : best + 2]
    return best + (before - after) / (before - 2 * least + after) / 2


def _soft_argmin(losses: np.ndarray) -> int:
    """The mean of the rounds, weighted by how near each is to the least loss.

    The validation loss is flat near its least, so the best round itself is mostly chance.
    """
    weights = np.exp((losses.min() - losses) / LOSS_TEMPERATURE)
    return round(np.average(np.arange(len(losses)), weights=weights))


def first_folds(folds: Iterable[Fold]) -> list[Fold]:
    used = []
    n_validation = 0
    for fold in folds:
        used.append(fold)
        n_validation += len(fold.validation)
        if n_validation >= MIN_VALIDATION_ROWS:
            break
    return used
