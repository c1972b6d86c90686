"""The penalty of the main effects, which falls step by step until the validation loss rises."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nearbayes.models.out_of_fold import Fold
from nearbayes.models.scorecard.basis import Basis
from nearbayes.models.scorecard.binned import BinnedExamples
from nearbayes.models.scorecard.least_squares import MAX_FUNCTIONS, RidgeRegression
from nearbayes.models.scorecard.main_effects import MainEffects, PenalizedRegression
from nearbayes.models.scorecard.turns import take_turns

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
    """No fold waits for the others, so on threads one may take a step that proves needless."""
    fits: list[list[MainEffects]] = [[] for _ in folds]
    fold_losses: list[list[float]] = [[] for _ in folds]

    def follow_path(number: int) -> Iterator[None]:
        regression = make_regression(examples, folds[number].training, basis)
        validation = examples[folds[number].validation]
        for l2_regularization in L2_PATH:
            if _has_risen(_losses_until_rise(fold_losses)):
                return
            fits[number].append(regression.fit(l2_regularization, TUNING_MAX_ITER))
            fold_losses[number].append(fits[number][-1].total_loss(validation))
            yield

    take_turns(map(follow_path, range(len(folds))), threads)
    losses = _losses_until_rise(fold_losses)
    best = len(losses) - 2 if _has_risen(losses) else len(losses) - 1
    return RegularizationPath(
        L2_PATH[0] / L2_STEP ** _interpolated_argmin(losses),
        [path[best] for path in fits],
        [path[max(best - 1, 0)] for path in fits],
    )


def _losses_until_rise(fold_losses: list[list[float]]) -> list[float]:
    """The total loss of each step that every fold has taken, up to the first that gains nothing."""
    losses: list[float] = []
    for of_step in zip(*fold_losses, strict=False):
        losses.append(sum(of_step))
        if _has_risen(losses):
            break
    return losses


def _has_risen(losses: list[float]) -> bool:
    return len(losses) > 1 and losses[-1] >= losses[-2]


def _interpolated_argmin(losses: list[float]) -> float:
    """By a parabola through the least and its neighbours, so that no near tie causes a jump."""
    best = int(np.argmin(losses))
    if best in (0, len(losses) - 1):
        return best
    before, least, after = losses[best - 1 : best + 2]
    return best + (before - after) / (before - 2 * least + after) / 2
