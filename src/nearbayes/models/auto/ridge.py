"""Ridge regression, as a trend for kriging. It follows a straight line exactly, as bins cannot.

    minimise  sum of weight · (y - intercept - basis @ coefficients)² + l2 |coefficients|²

The basis is each number's standard score, each of the `Features`, and optionally the square and
cube of each number's feature. The penalty is the one with the least leave-one-out error.
"""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from nearbayes.core.fields import Array, Between, Known, Shared
from nearbayes.models.auto.features import Features
from nearbayes.models.auto.member import MemberInput, Subsample
from nearbayes.models.auto.transforms import quantize, rescaled, top_indices
from nearbayes.models.blend import effective_weights

L2_PATH = 10.0 ** np.arange(-8, 1.1, 0.5)  # per row
MAX_BASIS_FUNCTIONS = 512  # Those most correlated with the target are kept.
# A line goes on past the training range, by this share of its width. So a typo does bounded harm.
EXTRAPOLATION = 0.5
_COEFFICIENT_SCALE = 2.0**6  # Coefficients are quantized so much more finely than features.


def _n_functions(known: Known) -> int:
    return known.features.n_features + known.degree * len(known.features.numbers)


@dataclass(frozen=True, eq=False)
class RidgeTrend:
    features: Annotated[Features, Shared()]
    degree: Annotated[int, Between(1, 3)]
    # The mean and the standard deviation of each number, once `rescaled`.
    centers: Annotated[np.ndarray, Array(float, "n_numbers", low=-2, high=2)]
    deviations: Annotated[np.ndarray, Array(float, "n_numbers", low=1e-100)]
    means: Annotated[np.ndarray, Array(float, _n_functions, low=-1e9, high=1e9)]
    coefficients: Annotated[np.ndarray, Array(float, _n_functions, low=-1e9, high=1e9)]

    @classmethod
    def fit(cls, features: Features, subsample: Subsample, degree: int) -> "RidgeTrend":
        """The target must be standardised, since the trend is 0 for the mean row."""
        examples = subsample.examples
        numbers = np.ma.masked_invalid(rescaled(features.numbers, examples.rows.numbers, 0))
        centers = numbers.mean(axis=0).filled(0)
        deviations = numbers.std(axis=0).filled(0)
        deviations[deviations < 1e-100] = 1
        unfitted = cls(features, degree, centers, deviations, np.empty(0), np.empty(0))

        basis = unfitted._basis(MemberInput(examples.rows, subsample.points))
        weights = effective_weights(examples)
        means = quantize(np.average(basis, axis=0, weights=weights))
        coefficients = ridge_coefficients(basis - means, examples.y, weights)
        coefficients = quantize(coefficients * _COEFFICIENT_SCALE) / _COEFFICIENT_SCALE
        return cls(features, degree, centers, deviations, means, coefficients)

    def by_column(self, inputs: MemberInput) -> np.ndarray:
        """(rows, columns)"""
        features = self.features
        terms = (self._basis(inputs) - self.means) * self.coefficients
        n_numbers = len(features.numbers)
        of_features, of_numbers = np.hsplit(terms, [features.n_features])
        by_column = features.sum_by_column(of_features[..., None], np.arange(features.n_features))
        by_power = of_numbers.reshape(len(terms), self.degree, n_numbers)
        by_column[:, :n_numbers, 0] += by_power.sum(axis=1)
        return by_column[..., 0]

    def standard_scores(self, inputs: MemberInput) -> np.ndarray:
        """(rows, numbers), quantized. Blanks are imputed."""
        numbers = rescaled(self.features.numbers, inputs.rows.numbers, EXTRAPOLATION)
        scores = (numbers - self.centers) / self.deviations
        return np.where(np.isnan(scores), inputs.points[:, : len(self.centers)], quantize(scores))

    def _basis(self, inputs: MemberInput) -> np.ndarray:
        z_scores = inputs.points[:, : len(self.centers)]
        blocks = [inputs.points, self.standard_scores(inputs)]
        power = z_scores
        for exponent in range(2, self.degree + 1):
            power = power * z_scores
            blocks.append(quantize(power / 3 ** (exponent - 2)))
        return np.hstack(blocks)


def ridge_coefficients(basis: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """With the penalty of the least leave-one-out error. The basis must be centred."""
    roots = np.sqrt(weights)
    design = basis * roots[:, None]
    targets = (y - np.average(y, weights=weights)) * roots
    norms = np.linalg.norm(design, axis=0)
    kept = top_indices(np.abs(targets @ design) / norms.clip(1e-9), MAX_BASIS_FUNCTIONS)
    design = design[:, kept]

    # In the eigenvectors' coordinates, every penalty's fit and leverages are a matrix product.
    eigenvalues, eigenvectors = _principal_axes(design)
    rotated = design @ eigenvectors
    reciprocals = 1 / (eigenvalues.clip(0)[:, None] + weights.sum() * L2_PATH)
    solutions = (targets @ rotated)[:, None] * reciprocals
    leverages = np.square(rotated) @ reciprocals + (weights / weights.sum())[:, None]
    residuals = (targets[:, None] - rotated @ solutions) / (1 - leverages).clip(1e-12)
    errors = np.square(residuals).mean(axis=0)
    best = np.flatnonzero(errors <= errors.min() * (1 + 1e-6))[-1]

    coefficients = np.zeros(basis.shape[1])
    coefficients[kept] = eigenvectors @ solutions[:, best]
    return coefficients


def _principal_axes(design: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The eigenvalues and eigenvectors of designᵀ design, by whichever way is quicker."""
    if len(design) >= design.shape[1] / 2:
        return np.linalg.eigh(design.T @ design)
    eigenvectors, singular_values, _ = np.linalg.svd(design.T, full_matrices=False)
    return np.square(singular_values), eigenvectors
