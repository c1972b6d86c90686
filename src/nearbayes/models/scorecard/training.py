"""The recipe: choose hyperparameters on validation rows, and then refit on every row.

1. Follow the main effects' regularisation path until the validation loss rises.
2. Boost from one step before the best, with early stopping. Keep the trees only if they help.
3. Refit on all the rows, with a smaller learning rate and correspondingly more rounds.
4. Calibrate for unknown cells, with the models of step 2 and their validation rows.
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
from nearbayes.models.scorecard.bagging import average, is_bag
from nearbayes.models.scorecard.binned import BinnedExamples, bin_canonically
from nearbayes.models.scorecard.binning import BinMapper
from nearbayes.models.scorecard.boosting import Booster, ForcedSplits, ObliviousTree
from nearbayes.models.scorecard.card import (
    MAX_POINTS,
    POINTS_PER_UNIT,
    NaiveBayesBackoff,
    Scorecard,
)
from nearbayes.models.scorecard.main_effects import MainEffects, PenalizedRegression, make_basis
from nearbayes.models.scorecard.missing_values import FoldFit, fit_backoff, intercept_shifts
from nearbayes.models.scorecard.purification import AdditiveFit, purify, share_among_duplicates

MIN_VALIDATION_ROWS = 500  # Folds are used until they have had so many.

L2_PATH = tuple(2.0 * 4.0**power for power in range(5, -3, -1))
TUNING_MAX_ITER = 8
FINAL_MAX_ITER = 25
MAX_REGRESSION_ROWS = 40_000  # Enough for a few coefficients a column.

LEARNING_RATE = 0.14
TUNING_RATE_MULTIPLIER = 2  # Tuning takes steps so many times as long, and so needs fewer.
REFIT_ROUNDS_MULTIPLIER = 1.3  # All the rows overfit later than a fold's training rows do.
PATIENCE = 25
EXPLORATION_ROUNDS = 25  # with random first splits, once patience has run out
TOLERANCE = 0.0005  # A smaller relative fall in the loss does not count as an improvement.
MIN_BOOSTING_GAIN = 0.005  # Unless the trees save this share of the loss, they are dropped.
MAX_FORCED_INTERACTIONS = 8


class Hyperparameters(NamedTuple):
    l2_regularization: float = L2_PATH[-1]  # of the main effects
    n_rounds: int = 0
    interactions: Sequence[ForcedSplits] = ()  # that tuning hit on, for the first trees to try


class _PathPoint(NamedTuple):
    l2_regularization: float
    main_effects: list[MainEffects]  # by fold
    validation_loss: float


class _EarlyStopping(NamedTuple):
    trees: list[list[ObliviousTree]]  # by fold, up to the best round
    validation_loss: float
    interactions: list[ForcedSplits]


def fit_scorecard(
    examples: Examples,
    hashes: np.ndarray,
    loss: Loss,
    seed: int,
    folds: list[Fold] | None = None,
) -> tuple[Scorecard, OutOfFold[Any] | None]:
    """A scorecard of the number and category columns, and its out-of-fold contributions.

    Those are scores without the baseline. The examples must be in the order of their hashes, as
    `shuffle_by_content` leaves them.
    """
    if folds is None:
        folds = bag_folds(examples, hashes)
    if not examples.rows.n_dense:
        target = examples.target
        assert target is not None
        baseline = loss.baseline(target.values, target.n_outputs, effective_weights(examples))
        zeros = [np.zeros((len(fold.validation), target.n_outputs)) for fold in folds]
        out_of_fold = score_folds(examples, folds, zeros, lambda scores, _: scores)
        return Scorecard.constant(loss, baseline), out_of_fold
    examples = examples.without_bags
    with one_blas_thread():
        trainer = ScorecardTrainer(examples, hashes, loss, seed)
        hyperparameters, fold_fits = trainer.tune(folds)
        card = trainer.calibrated_scorecard(
            trainer.final_fit(hyperparameters, fold_fits), fold_fits
        )
        card = replace(card, mapper=card.mapper.with_patterns(examples.rows))
        return card, score_folds(examples, folds, fold_fits, trainer.validation_contributions)


class ScorecardTrainer:
    """It bins the rows once, for tuning and for the final fit."""

    def __init__(self, examples: Examples, hashes: np.ndarray, loss: Loss, seed: int) -> None:
        self._mapper = BinMapper.fit(examples, hashes)
        self._examples, self._order = bin_canonically(examples, hashes, self._mapper, loss)
        self._basis = make_basis(self._examples)
        self._seed = seed

    def tune(self, folds: list[Fold]) -> tuple[Hyperparameters, list[FoldFit]]:
        """The hyperparameters with the least validation loss, and each fold's model with them."""
        if not folds:  # Each class has one row, group or time.
            return Hyperparameters(), []
        # Smoother curves than the best leave the sharp parts to the trees.
        smoother, best = self._regularization_path(folds)
        boosted = self._boost_with_early_stopping(folds, smoother.main_effects)
        start = smoother
        trees = boosted.trees
        if best.validation_loss * (1 - MIN_BOOSTING_GAIN) <= boosted.validation_loss:
            start = best
            trees = [[] for _ in folds]
        fold_fits = []
        for fold, (training, validation) in enumerate(folds):
            fit = self._purify(self._examples[training], start.main_effects[fold], trees[fold])
            fold_fits.append(FoldFit(fit, folds[fold], self._examples[validation]))
        n_rounds = round(len(trees[0]) * TUNING_RATE_MULTIPLIER * REFIT_ROUNDS_MULTIPLIER)
        interactions = boosted.interactions[:MAX_FORCED_INTERACTIONS]
        return Hyperparameters(start.l2_regularization, n_rounds, interactions), fold_fits

    def final_fit(self, hyperparameters: Hyperparameters, fold_fits: list[FoldFit]) -> AdditiveFit:
        """The mean of the folds' models if they make a bag, and otherwise a refit."""
        if is_bag([fitted.fold for fitted in fold_fits], len(self._examples)):
            return average([fitted.fit for fitted in fold_fits])
        return self.fit(hyperparameters)

    def fit(self, hyperparameters: Hyperparameters) -> AdditiveFit:
        """One model of all the rows, with no tuning."""
        examples = self._examples
        subsample = examples[np.arange(min(len(examples), MAX_REGRESSION_ROWS))]
        regression = PenalizedRegression(subsample, self._basis)
        main_effects = regression.fit(hyperparameters.l2_regularization, FINAL_MAX_ITER)
        return self._purify(examples, main_effects, self._boost(main_effects, hyperparameters))

    def validation_contributions(self, fitted: FoldFit, fold: Fold) -> np.ndarray:
        """(validation rows, outputs): what the fold's model adds to the baseline of all rows."""
        tables = sum(table.look_up(fitted.validation.bins) for table in fitted.fit.tables)
        contributions = tables + (fitted.fit.intercept - self._examples.baseline)
        return contributions[:, self._order.output_positions]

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
        return Scorecard(
            examples.loss,
            self._mapper,
            examples.baseline[self._order.output_positions],
            tuple(map(self._to_points, curves)),
            tuple(map(self._to_points, fit.interactions)),
            log_shrinkage=np.zeros(examples.n_columns),
            flat_bin_shares=np.concatenate(counts) / counts[0].sum(),
        )

    def calibrated_scorecard(self, fit: AdditiveFit, folds: list[FoldFit]) -> Scorecard:
        """Which backs off to naive Bayes as cells go unknown, if there are folds to fit that on."""
        card = self.scorecard(fit)
        if not folds:
            return card
        is_varying = self._mapper.is_varying[self._order.columns]
        fitted = fit_backoff(self._examples, fit, folds, is_varying, self._seed)
        positions = self._order.column_positions
        marginals = tuple(
            self._to_points(LookupTable.main_effect(position, fitted.marginals[position]))
            for position in positions
        )
        shared = np.array([fitted.log_shrinkage[group].mean() for group in self._order.duplicates])
        backoff = NaiveBayesBackoff(marginals, fitted.redundancies[positions])
        return replace(card, log_shrinkage=shared[positions], backoff=backoff)

    def _regularization_path(self, folds: list[Fold]) -> tuple[_PathPoint, _PathPoint]:
        """The point before the best, if there is one, and the best."""
        regressions = [
            PenalizedRegression(self._examples[training[:MAX_REGRESSION_ROWS]], self._basis)
            for training, _ in folds
        ]
        validations = [self._examples[validation] for _, validation in folds]
        last_two: list[_PathPoint] = []
        for l2_regularization in L2_PATH:
            fits = [
                regression.fit(l2_regularization, TUNING_MAX_ITER) for regression in regressions
            ]
            loss = sum(map(MainEffects.total_loss, fits, validations))
            if last_two and loss >= last_two[-1].validation_loss:
                break
            last_two = [*last_two[-1:], _PathPoint(l2_regularization, fits, loss)]
        return last_two[0], last_two[-1]

    def _boost_with_early_stopping(
        self, folds: list[Fold], main_effects: list[MainEffects]
    ) -> _EarlyStopping:
        """The folds advance together, and stop by the sum of their validation losses."""
        learning_rate = LEARNING_RATE * TUNING_RATE_MULTIPLIER
        boosters = []
        for (training, validation), start in zip(folds, main_effects, strict=True):
            examples = self._examples[np.concatenate([training, validation])]
            boosters.append(
                Booster(
                    examples, len(training), start, learning_rate, self._seed * 100 + len(boosters)
                )
            )
        trees: list[list[ObliviousTree]] = [[] for _ in folds]
        best_round = 0
        best_loss = sum(booster.validation_loss() for booster in boosters)
        multiplier = TUNING_RATE_MULTIPLIER * REFIT_ROUNDS_MULTIPLIER
        with progress.task(say("Tuning, round")) as advance:
            for n_rounds in range(int(_max_rounds(self._examples) // multiplier)):
                # Patience is longer after a long run, and shorter if several folds damp the noise.
                overdue = (n_rounds - best_round * 1.125) * np.sqrt(len(folds)) - PATIENCE
                if overdue >= EXPLORATION_ROUNDS:
                    break
                for booster, fold_trees in zip(boosters, trees, strict=True):
                    if overdue >= 0:
                        booster.force_random_splits()
                    fold_trees.append(booster.boost())
                loss = sum(booster.validation_loss() for booster in boosters)
                if loss < best_loss * (1 - TOLERANCE):
                    best_round = n_rounds + 1
                    best_loss = loss
                advance(1)
        best_trees = [fold_trees[:best_round] for fold_trees in trees]
        return _EarlyStopping(best_trees, best_loss, boosters[0].interactions)

    def _boost(
        self, main_effects: MainEffects, hyperparameters: Hyperparameters
    ) -> Iterator[ObliviousTree]:
        booster = Booster(
            self._examples,
            len(self._examples),
            main_effects,
            LEARNING_RATE,
            self._seed,
            hyperparameters.interactions,
        )
        with progress.task(say("Fitting"), hyperparameters.n_rounds) as advance:
            for _ in range(hyperparameters.n_rounds):
                yield booster.boost()
                advance(1)

    def _purify(
        self, training: BinnedExamples, main_effects: MainEffects, trees: Iterable[ObliviousTree]
    ) -> AdditiveFit:
        return share_among_duplicates(purify(training, main_effects, trees), self._order.duplicates)

    def _to_points(self, table: LookupTable) -> LookupTable:
        """From floats in canonical order to whole points in the order of the examples."""
        table = self._order.to_original(table)
        centered = self._examples.loss.centered(table.values.astype(float))
        points = (centered * POINTS_PER_UNIT).round().clip(-MAX_POINTS, MAX_POINTS)
        return table._replace(values=points.astype(np.int32))


def _max_rounds(examples: BinnedExamples) -> float:
    """Fewer for a small table, which overfits sooner, and for many outputs, to bound the size."""
    n_free_outputs = examples.n_outputs
    if examples.loss.is_shift_invariant:
        n_free_outputs -= 1
    return min(100 + len(examples) * n_free_outputs / 25, 700, 30_000 / examples.n_outputs)


def bag_folds(examples: Examples, hashes: np.ndarray) -> list[Fold]:
    """Every fold, if they make a bag. Otherwise just enough of them to tune on."""
    folds = list(map(Fold._make, inner_folds(examples, hashes, times_enough=len(examples))))
    if is_bag(folds, len(examples)):
        return folds
    return first_folds(map(Fold._make, inner_folds(examples, hashes)))


def first_folds(folds: Iterable[Fold]) -> list[Fold]:
    used = []
    n_validation = 0
    for fold in folds:
        used.append(fold)
        n_validation += len(fold.validation)
        if n_validation >= MIN_VALIDATION_ROWS:
            break
    return used
