"""The members' weights for a row with unknown cells.

A member that must do without a column is seldom well calibrated. So the weights are a
piecewise-linear function of how much of the row is missing, fitted on validation rows whose cells
are masked at random. It runs from the usual weights for a complete row to 0 for an empty one.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated

import numpy as np

from nearbayes.core.fields import Array
from nearbayes.core.hashing import hash_integers
from nearbayes.data.examples import Examples
from nearbayes.models.blend import dispersion, effective_weights, fit_blend_weights
from nearbayes.models.losses import Loss

_KNOTS = (0.15, 0.4, 0.7, 0.88, 0.97)
_L2_REGULARIZATION = 10.0  # towards weights that fall linearly


@dataclass(frozen=True)
class MissingValueWeights:
    # By column, adding up to 1. A row's missing fraction is the sum over its unknown cells.
    importance: Annotated[
        np.ndarray, Array(float, lambda known: known.features.n_columns, low=0, below=1e9)
    ]
    # Missing fractions, ascending.
    knots: Annotated[np.ndarray, Array(float, "n_knots", low=0, high=1)]
    weights: Annotated[
        np.ndarray, Array(float, "n_knots", lambda known: len(known.members), low=0, below=1e9)
    ]

    @classmethod
    def linear(cls, importance: np.ndarray, full_weights: np.ndarray) -> "MissingValueWeights":
        """`full_weights` are those of a complete row."""
        knots = np.array(_KNOTS)
        return cls(importance / (importance.sum() or 1), knots, np.outer(1 - knots, full_weights))

    def refitted(
        self,
        validation: Examples,
        unknown: np.ndarray,
        contributions: np.ndarray,
        loss: Loss,
        baseline: np.ndarray,
        full_weights: np.ndarray,
    ) -> "MissingValueWeights":
        """`contributions` is (members, rows, outputs), with the cells of `unknown` masked."""
        of_complete, *of_knots = self._hat_functions(unknown)[..., None]
        sources = np.concatenate([of_knot * contributions for of_knot in of_knots])
        offset = baseline + of_complete * np.tensordot(full_weights, contributions, 1)
        y = validation.y
        sample_weight = effective_weights(validation)
        default_scores = offset + np.tensordot(self.weights.ravel(), sources, 1)
        weights = fit_blend_weights(
            sources,
            y,
            offset,
            self.weights.ravel(),
            _L2_REGULARIZATION,
            sample_weight / dispersion(loss, y, default_scores, sample_weight),
            loss,
        )
        return replace(self, weights=weights.reshape(self.weights.shape))

    def row_weights(self, unknown: np.ndarray, full_weights: np.ndarray) -> np.ndarray:
        """(rows, members)"""
        by_knot = np.vstack([full_weights, self.weights])
        return (self._hat_functions(unknown)[..., None] * by_knot[:, None]).sum(axis=0)

    def missing_fractions(self, unknown: np.ndarray) -> np.ndarray:
        return (unknown * self.importance).sum(axis=1).round(9)

    def _hat_functions(self, unknown: np.ndarray) -> np.ndarray:
        """(1 + knots, rows): the interpolation weights of a missing fraction of 0, then of each."""
        missing_fractions = self.missing_fractions(unknown)
        knots = [0, *self.knots, 1]
        peaks = np.eye(len(knots))[:-1]
        return np.array([np.interp(missing_fractions, knots, peak) for peak in peaks])


class LazyMissingValueWeights(MissingValueWeights):
    """Its `weights` are fitted when first read: for an unknown cell, or to be saved.

    Many models meet neither, such as those of an evaluation's folds.
    """

    def __init__(
        self, linear: MissingValueWeights, refit: Callable[[], MissingValueWeights]
    ) -> None:
        vars(self).update(importance=linear.importance, knots=linear.knots)  # They are frozen.
        self._refit = refit

    @cached_property
    def weights(self) -> np.ndarray:
        fitted = self._refit()
        self._refit = lambda: fitted  # This lets go of the folds' members.
        return fitted.weights

    def __reduce__(self) -> tuple[type[MissingValueWeights], tuple[np.ndarray, ...]]:
        return MissingValueWeights, (self.importance, self.knots, self.weights)


def random_mask(row_hashes: np.ndarray, column_hashes: np.ndarray) -> np.ndarray:
    """(rows, columns). Each row has its own rate of masking, most often low or nearly 1."""
    rates = np.square(np.sin(hash_integers(~row_hashes) / 2.0**64 * np.pi * 0.45))
    return hash_integers(row_hashes[:, None] + column_hashes) / 2.0**64 < rates[:, None]
