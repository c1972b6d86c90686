"""The penalty of the main effects, which falls step by step until the validation loss rises."""

from operator import methodcaller
from typing import NamedTuple

import numpy as np

from nearbayes.core.threads import map_on_threads
from nearbayes.models.out_of_fold import Fold
from nearbayes.models.scorecard.basis import Basis
from nearbayes.models.scorecard.binned import BinnedExamples
from nearbayes.models.scorecard.least_squares import MAX_FUNCTIONS, RidgeRegression
from nearbayes.models.scorecard.main_effects import MainEffects, PenalizedRegression

L2_STEP = 4.0
L2_PATH = tuple(2.0 * L2_STEP**power for power in range(5, -3, -1))
TUNING_MAX_ITER = 8
FINAL_MAX_ITER = 25
MAX_REGRESSION_ROWS = 40_000  # Enough for a few coefficients a column.


class RegularizationPath(NamedTuple):
    l2_regularization: float  # at the least validation loss, which may lie between two steps
    best: list[MainEffects]  # by fold, at the best step
    smoother: list[MainEffects]  # by fold, at the step before it, if there is one


def make_regression(
    examples: BinnedExamples, rows: np.ndarray, basis: Basis
) -> PenalizedRegression | RidgeRegression:
    """Of these rows, which are shuffled, so that the first of them are a sample."""
    training = examples[rows[:MAX_REGRESSION_ROWS]]
    if training.is_regression and len(basis.kinds) <= MAX_FUNCTIONS:
        return RidgeRegression(training, basis)
    return PenalizedRegression(training, basis)


def regularization_path(
    examples: BinnedExamples, basis: Basis, folds: list[Fold], threads: int
) -> RegularizationPath:
    regressions = [make_regression(examples, training, basis) for training, _ in folds]
    validations = [examples[validation] for _, validation in folds]
    losses: list[float] = []
    last_two: list[list[MainEffects]] = []
    for l2_regularization in L2_PATH:
        fit = methodcaller("fit", l2_regularization, TUNING_MAX_ITER)
        fits = map_on_threads(fit, regressions, threads)
        losses.append(sum(map(MainEffects.total_loss, fits, validations)))
        if last_two and losses[-1] >= losses[-2]:
            break
        last_two = [*last_two[-1:], fits]
    l2_regularization = L2_PATH[0] / L2_STEP ** _interpolated_argmin(losses)
    return RegularizationPath(l2_regularization, last_two[-1], last_two[0])


def _interpolated_argmin(losses: list[float]) -> float:
    """By a parabola through the least and its neighbours, so that no near tie causes a jump."""
    best = int(np.argmin(losses))
    if best in (0, len(losses) - 1):
        return best
    before, least, after = losses[best - 1 : best + 2]
    return best + (before - after) / (before - 2 * least + after) / 2
