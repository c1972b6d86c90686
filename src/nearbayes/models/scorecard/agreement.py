"""How far the folds agree that the trees, and their interactions, lower the validation loss.

    model = (1 - trees) * smooth curves + trees * (boosted curves + interactions * their tables)

A test that keeps all or nothing would leave a close case to the seed. So each weight rises
gradually with the evidence.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nearbayes.models.scorecard.binned import BinnedExamples
from nearbayes.models.scorecard.purification import AdditiveFit, sum_tables

# A gain is the share of the validation loss that is saved. These are the folds' mean gain, in
# standard errors, at which a weight leaves 0 and at which it reaches 1. They are lenient,
# because a bag of all the rows gains more from its trees than one fold model does.
TREE_EVIDENCE = (0.0, 1.0)
INTERACTION_EVIDENCE = (0.5, 1.5)
# With a numeric target, trees seldom do harm, and a few large errors often upset the folds.
NUMBER_EVIDENCE = (-2.0, 0.0)  # for both
# A few folds can agree by chance. And a gain of 3% is always enough, since a few confident
# mistakes can upset one fold of an easy table.
STANDARD_ERROR_BOUNDS = (0.001, 0.02)


class FoldLosses(NamedTuple):
    """Of one fold's validation rows."""

    smooth: float
    additive: float  # of the boosted curves without their interactions
    boosted: float

    @classmethod
    def of(
        cls, smooth: AdditiveFit, boosted: AdditiveFit, validation: BinnedExamples
    ) -> "FoldLosses":
        def total_loss(raw_scores: np.ndarray) -> float:
            losses = validation.loss.loss(validation.target.values, raw_scores)
            return float(losses @ validation.weights)

        additive = boosted.intercept + sum_tables(boosted.curves, validation.bins)
        return cls(
            total_loss(smooth.intercept + sum_tables(smooth.curves, validation.bins)),
            total_loss(additive),
            total_loss(additive + sum_tables(boosted.interactions, validation.bins)),
        )


class BoostingWeights(NamedTuple):
    """Each is from 0 to 1."""

    trees: float = 1
    interactions: float = 1

    @classmethod
    def of(cls, by_fold: Sequence[FoldLosses], is_regression: bool) -> "BoostingWeights":
        smooth_losses, additive_losses, boosted_losses = np.transpose(by_fold)
        of_trees = _evidence(smooth_losses, boosted_losses)
        of_interactions = _evidence(additive_losses, boosted_losses)
        if is_regression:
            return cls(*np.interp([of_trees, of_interactions], NUMBER_EVIDENCE, (0, 1)).tolist())
        return cls(
            float(np.interp(of_trees, TREE_EVIDENCE, (0, 1))),
            float(np.interp(of_interactions, INTERACTION_EVIDENCE, (0, 1))),
        )

    def combine(self, smooth: AdditiveFit, boosted: AdditiveFit) -> AdditiveFit:
        def mix(of_smooth: np.ndarray, of_boosted: np.ndarray) -> np.ndarray:
            return (1 - self.trees) * of_smooth + self.trees * of_boosted

        curves = [
            curve._replace(values=mix(curve.values, other.values))
            for curve, other in zip(smooth.curves, boosted.curves, strict=True)
        ]
        weight = self.trees * self.interactions
        kept = boosted.interactions if weight else []
        interactions = [table._replace(values=table.values * weight) for table in kept]
        return AdditiveFit(mix(smooth.intercept, boosted.intercept), curves, interactions)


def _evidence(losses_without: np.ndarray, losses_with: np.ndarray) -> float:
    """The t statistic of the folds' gains, with its standard error kept within bounds."""
    gains = (losses_without - losses_with) / (losses_without.mean() or 1)
    standard_error = gains.std(ddof=1) / np.sqrt(len(gains)) if len(gains) > 1 else 0
    return gains.mean() / np.clip(standard_error, *STANDARD_ERROR_BOUNDS)
