"""A multivariate normal distribution of features with blanks, fitted by EM with a ridge.

With precision matrix P, the blank features M of a row have the covariance inv(P[M, M]) given its
other features O, and their mean moves by -inv(P[M, M]) P[M, O] (x[O] - mean[O]). So a row costs
the cube of its number of blanks, and not of its width.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np

from nearbayes.core.fields import Array, Known
from nearbayes.core.state import require
from nearbayes.core.threads import raise_if_cancelled

N_ROUNDS = 5
# The ridge is added to variances of about 1. The more features for each row, the larger it is.
MIN_RIDGE = 1e-3
RIDGE_PER_FEATURE_AND_ROW = 0.2
_CHUNK_ENTRIES = 1 << 20


@dataclass(frozen=True)
class JointGaussian:
    mean: Annotated[np.ndarray, Array(np.float64, "n_features")]
    covariance: Annotated[np.ndarray, Array(np.float64, "n_features", "n_features")]

    @classmethod
    def fit(cls, features: np.ndarray) -> "JointGaussian":
        """To (rows, features) that are centred, with NaN for a blank."""
        n_rows, width = features.shape
        ridge = (MIN_RIDGE + RIDGE_PER_FEATURE_AND_ROW * width / n_rows) * np.eye(width)
        is_blank = np.isnan(features)
        completed = np.where(is_blank, 0, features)
        # A blank starts at the mean, with all of its column's variance.
        variances = np.square(completed).sum(axis=0) / (~is_blank).sum(axis=0).clip(1)
        uncertainty = np.diag(variances * is_blank.sum(axis=0))
        for n_left in range(N_ROUNDS if is_blank.any() else 0, -1, -1):
            mean = completed.mean(axis=0)
            centred = completed - mean
            gaussian = cls(mean, (centred.T @ centred + uncertainty) / n_rows + ridge)
            if n_left:
                completed, uncertainty = gaussian._expectations(features)
                uncertainty -= ridge * is_blank.sum(axis=0)  # Or each round would add it again.
        return gaussian

    @cached_property
    def precision(self) -> np.ndarray:
        return np.linalg.inv(self.covariance)

    def marginal(self, positions: np.ndarray) -> "JointGaussian":
        return JointGaussian(self.mean[positions], self.covariance[np.ix_(positions, positions)])

    def completed(self, features: np.ndarray) -> np.ndarray:
        """With each NaN replaced by its mean, given the rest of its row."""
        centred = np.nan_to_num(features - self.mean)
        gradients = centred @ self.precision  # of the negative log density
        for rows, blanks, blocks in self._blank_blocks(features):
            centred[rows, blanks] = -np.linalg.solve(blocks, gradients[rows, blanks, None])[..., 0]
        return centred + self.mean

    def squared_distances(self, completed: np.ndarray) -> np.ndarray:
        """Mahalanobis's, from the mean. A feature that was completed adds nothing to them."""
        centred = completed - self.mean
        return (centred @ self.precision * centred).sum(axis=1)

    def coefficients(self, block: slice) -> np.ndarray:
        """(features, width): of the block's regression on the other features. Its own are 0."""
        coefficients = -np.linalg.solve(self.precision[block, block], self.precision[block]).T
        coefficients[block] = 0
        return coefficients

    def validate(self, known: Known) -> None:
        is_symmetric = np.allclose(self.covariance, self.covariance.T)
        is_valid = is_symmetric and (np.linalg.eigvalsh(self.covariance) > 0).all()
        require(is_valid, "its covariance is not positive definite")

    def _expectations(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The E step: the completed rows, and the sum of the covariances of their blanks."""
        width = len(self.mean)
        centred = np.nan_to_num(features - self.mean)
        gradients = centred @ self.precision
        total = np.zeros(width * width)
        for rows, blanks, blocks in self._blank_blocks(features):
            covariances = np.linalg.inv(blocks)
            centred[rows, blanks] = -(covariances @ gradients[rows, blanks, None])[..., 0]
            places = width * blanks[:, :, None] + blanks[:, None]
            np.add.at(total, places.ravel(), covariances.ravel())
        return centred + self.mean, total.reshape(width, width)

    def _blank_blocks(
        self, features: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """For rows with m blanks each: their (rows, 1) positions, M as (rows, m), and P[M, M]."""
        is_blank = np.isnan(features)
        counts = is_blank.sum(axis=1)
        for count in np.unique(counts[counts > 0]):
            positions = np.flatnonzero(counts == count)
            size = _CHUNK_ENTRIES // count**2 + 1
            for start in range(0, len(positions), size):
                raise_if_cancelled()
                rows = positions[start : start + size]
                blanks = is_blank[rows].nonzero()[1].reshape(len(rows), count)
                places = len(self.mean) * blanks[:, :, None] + blanks[:, None]
                yield rows[:, None], blanks, self.precision.take(places)
