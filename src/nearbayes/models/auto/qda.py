"""The member that models correlations: regularised quadratic discriminant analysis (QDA)."""

from dataclasses import dataclass
from functools import cached_property
from math import isqrt
from typing import Annotated, NamedTuple, Self

import numpy as np

from nearbayes.core.fields import Array, Between, Shared
from nearbayes.core.messages import say
from nearbayes.models.auto.features import Features
from nearbayes.models.auto.member import MemberInput, SeparatelyFitted, TrainingFold
from nearbayes.models.auto.transforms import group_by_count, quantize, top_indices
from nearbayes.models.blend import effective_weights

MAX_FEATURES = 64
DEGREES_OF_FREEDOM = 5
_MAX_COVARIANCE_CELLS = 2**18  # of all the classes together
_CHUNK_CELLS = 2**17


class _LogDensity(NamedTuple):
    """log density = constant - distance_terms - log_scales.sum(axis=2)"""

    squares: np.ndarray  # (classes, rows, features), adding up to the Mahalanobis distance²
    distance_terms: np.ndarray  # (classes, rows)
    log_scales: np.ndarray  # (classes, rows or 1, features)


@dataclass(frozen=True)
class StudentQDA(SeparatelyFitted):
    """A multivariate Student's t density for each class, with its mean and shrunk covariance.

    `whiteners` is covariance ** -1/2, and `log_scales` the diagonal of log(covariance) / 2. This
    symmetric (ZCA) whitening keeps each axis as near as it can be to its feature, which lets the
    log density be attributed to columns.
    """

    name = "covariance_bayes"

    features: Annotated[Features, Shared()]
    selected: Annotated[
        np.ndarray,
        Array(np.int64, "n_selected", low=0, below=lambda known: known.features.n_features),
    ]
    means: Annotated[np.ndarray, Array(float, "n_classes", "n_selected")]
    whiteners: Annotated[np.ndarray, Array(float, "n_classes", "n_selected", "n_selected")]
    log_scales: Annotated[np.ndarray, Array(float, "n_classes", "n_selected")]
    degrees_of_freedom: Annotated[float, Between(1e-9, 1e9)] = DEGREES_OF_FREEDOM

    @staticmethod
    def title() -> str:
        return say("Bayes with correlations")

    @classmethod
    def fit(cls, training: TrainingFold) -> Self:
        points = training.subsample.points
        examples = training.subsample.examples
        labels = examples.labels
        n_classes = examples.n_classes
        sample_weight = effective_weights(examples)
        total_weight = sample_weight.sum()
        class_weights = np.bincount(labels, sample_weight, n_classes)
        class_ends = np.bincount(labels, minlength=n_classes).cumsum()
        rows_by_class = np.split(np.argsort(labels, kind="stable"), class_ends[:-1])
        sums = np.array([sample_weight[rows] @ points[rows] for rows in rows_by_class])
        means = sums / class_weights.clip(1e-300)[:, None]

        # Keep the features with the largest share of their variance between the classes.
        variances = points.var(axis=0)
        overall_mean = class_weights @ means / total_weight
        between = class_weights @ np.square(means - overall_mean) / total_weight
        varying = np.flatnonzero(variances)
        max_features = min(MAX_FEATURES, isqrt(_MAX_COVARIANCE_CELLS // n_classes))
        selected = varying[top_indices(between[varying] / variances[varying], max_features)]
        means = means[:, selected]

        # Each class shrinks towards the pooled covariance, and that towards a sphere.
        residuals = (points[:, selected] - means[labels]) * np.sqrt(sample_weight)[:, None]
        scatters = np.array([residuals[rows].T @ residuals[rows] for rows in rows_by_class])
        pooled = scatters.sum(axis=0) / total_weight
        pooled += (0.002 + 0.5 * np.trace(pooled) / total_weight) * np.eye(len(selected))
        prior_rows = 1 + len(selected) / 5
        covariances = (scatters + prior_rows * pooled) / (class_weights + prior_rows)[:, None, None]

        eigenvalues, eigenvectors = np.linalg.eigh(covariances)
        whiteners = (eigenvectors / np.sqrt(eigenvalues)[:, None]) @ eigenvectors.transpose(0, 2, 1)
        log_scales = np.einsum("cij,cj->ci", np.square(eigenvectors), np.log(eigenvalues) / 2)
        return cls(training.features, selected, quantize(means), quantize(whiteners), log_scales)

    def contributions(self, inputs: MemberInput, threads: int) -> np.ndarray:
        log_densities = np.empty((len(inputs.points), len(self.means)))
        chunk_size = 1 + _CHUNK_CELLS // (self.means.size + 1)
        for start in range(0, len(log_densities), chunk_size):
            chunk = slice(start, start + chunk_size)
            density = self._log_density(inputs, chunk)
            log_densities[chunk] = (-density.distance_terms - density.log_scales.sum(axis=2)).T
        return log_densities - log_densities.mean(axis=1, keepdims=True)

    def column_contributions(self, inputs: MemberInput) -> np.ndarray:
        """The distance term is divided among the features by their shares of the distance²."""
        density = self._log_density(inputs, slice(None))
        totals = density.squares.sum(axis=2, keepdims=True)
        fractions = density.squares / np.where(totals > 0, totals, 1)
        by_class = -density.distance_terms[..., None] * fractions - density.log_scales
        by_row = by_class.transpose(1, 2, 0)
        centered = by_row - by_row.mean(axis=2, keepdims=True)
        return self.features.sum_by_column(centered, self.selected)

    def _log_density(self, inputs: MemberInput, chunk: slice) -> _LogDensity:
        points = np.ascontiguousarray(inputs.points[chunk, self.selected])
        residuals = points - self.means[:, None]
        log_scales = self.log_scales[:, None]
        is_known = np.ones(points.shape, bool)
        if inputs.unknown is not None:
            is_known = ~inputs.unknown[chunk, self.features.feature_columns[self.selected]]
            log_scales = self._marginalize(~is_known, residuals)
        squares = np.square(residuals @ self.whiteners)
        exponents = (is_known.sum(axis=1) + self.degrees_of_freedom) / 2
        distance_terms = exponents * np.log1p(squares.sum(axis=2) / self.degrees_of_freedom)
        if inputs.unknown is not None:
            squares *= is_known
        return _LogDensity(squares, distance_terms, log_scales)

    def _marginalize(self, unknown: np.ndarray, residuals: np.ndarray) -> np.ndarray:
        """Change `residuals` to give the marginal density of the known features; return its scales.

        With the unknown residuals at their conditional means, the Mahalanobis distance is that of
        the rest. With covariance S, precision P, known features k and unknown features u,

            conditional means = -P[u, u]⁻¹ P[u, k] r[k] = S[u, k] S[k, k]⁻¹ r[k]
            det S[k, k] = det P[u, u] det S

        so each row solves whichever system is the smaller.
        """
        residuals[:, unknown] = 0
        right_sides = residuals @ self._precisions
        # (rows, classes): the change in the log determinant, which the known features share.
        corrections = (unknown[:, None] * self.log_scales).sum(axis=2)
        n_known = (~unknown).sum(axis=1, keepdims=True)
        is_mostly_known = 2 * n_known >= unknown.shape[1]

        for rows, features in group_by_count(unknown & is_mostly_known):
            cells = np.s_[:, rows[:, None], features]
            solutions, log_determinants = _solve(self._precisions, features, right_sides[cells])
            residuals[cells] = quantize(-solutions)
            corrections[rows] += log_determinants.T / 2

        covariances, log_determinant = self._covariances
        for rows, features in group_by_count(~unknown & ~is_mostly_known):
            cells = np.s_[:, rows[:, None], features]
            solutions, log_determinants = _solve(covariances, features, residuals[cells])
            # A product for each row, so that its rounding does not depend on the batch.
            means = solutions[:, :, None] @ covariances.take(features, axis=1)
            residuals[:, rows] = quantize(means[:, :, 0])
            corrections[rows] += (log_determinants.T - log_determinant) / 2

        corrections /= n_known.clip(1)
        return (self.log_scales[:, None] + corrections.T[..., None]) * ~unknown

    @cached_property
    def _precisions(self) -> np.ndarray:
        return self.whiteners @ self.whiteners

    @cached_property
    def _covariances(self) -> tuple[np.ndarray, np.ndarray]:
        """With their log determinants."""
        return np.linalg.inv(self._precisions), -np.linalg.slogdet(self._precisions).logabsdet


def _solve(
    matrices: np.ndarray, features: np.ndarray, right_sides: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each class and row, the solution and the log determinant of the block of its features."""
    cells = features[:, :, None] * matrices.shape[2] + features[:, None, :]
    blocks = matrices.reshape(len(matrices), -1).take(cells, axis=1)
    solutions = np.linalg.solve(blocks, right_sides[..., None])[..., 0]
    return solutions, np.linalg.slogdet(blocks).logabsdet
