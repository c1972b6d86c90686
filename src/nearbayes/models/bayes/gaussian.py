"""Gaussian naive Bayes: one normal density for each class in each number column.

Nothing is added to the variances, so a column's unit has no effect. A class with no variance takes
half the smallest standard deviation in its column. Scores keep their digits at any offset or scale.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any, NamedTuple

import numpy as np

from nearbayes import kernels
from nearbayes.core.fields import Known, Shared
from nearbayes.core.state import require
from nearbayes.data.rows import is_constant
from nearbayes.data.summary.moments import LabelledCells, Moments
from nearbayes.kernels import Backend, as_input, padded_zeros
from nearbayes.models.bayes.family import Distribution, GaussianDistribution, sum_in_order

_FLOAT = np.finfo(np.float64)
_LOG_ROOT_TWO_PI = 0.5 * np.log(2 * np.pi)
_MAX_Z = 1e140  # The squares of any number of such z-scores still add up to a float.
_SAME_Z = 1e-11  # Densities this close differ only by the order of the training rows.


class _Normals(NamedTuple):
    """Arrays of (columns, classes)."""

    mean: np.ndarray
    mean_remainder: np.ndarray  # what rounding took from the mean
    std: np.ndarray

    def z_scores(self, x: np.ndarray) -> np.ndarray:
        """Finite for any `x` but a blank."""
        with np.errstate(over="ignore"):
            z = (x - self.mean - self.mean_remainder) / self.std
            overflowed = np.isinf(z)
            if overflowed.any():  # Perhaps only in the subtraction.
                z = np.where(overflowed, (x / 2 - self.mean / 2) / self.std * 2, z)
        return np.clip(z, -_MAX_Z, _MAX_Z, out=z)

    def log_densities(self, x: np.ndarray) -> np.ndarray:
        """0 for a blank."""
        logs = -0.5 * self.z_scores(x) ** 2
        logs -= np.log(self.std) + _LOG_ROOT_TWO_PI
        logs[np.isnan(logs)] = 0
        return logs


class _Parabolas(NamedTuple):
    """Log densities in the form quickest to add up: `height - ((x - origin - mean) * scale)**2`."""

    columns: np.ndarray
    origins: np.ndarray  # one for each column, which all its classes share
    coefficients: np.ndarray  # (classes, columns, 3): mean, scale and height


@dataclass(frozen=True)
class GaussianFamily:
    moments: Moments
    ddof: Annotated[float, Shared(lambda known: known.settings.ddof)]

    @classmethod
    def of(cls, labelled: LabelledCells, ddof: float, threads: int) -> "GaussianFamily":
        return cls(Moments.of(labelled, threads), ddof)

    def validate(self, known: Known) -> None:
        shape = (known.n_classes, known.n_family_columns)
        require(self.moments.count.shape == shape, "its moments have the wrong shape")

    def merged(self, other: "GaussianFamily") -> "GaussianFamily":
        return replace(self, moments=self.moments.merged(other.moments))

    def recoded(self, class_map: np.ndarray, n_classes: int) -> "GaussianFamily":
        return replace(self, moments=self.moments.recoded(class_map, n_classes))

    def log_likelihoods(self, cells: np.ndarray) -> np.ndarray:
        return np.where(self._used[:, None], self._normals.log_densities(cells[:, :, None]), 0)

    def scores(self, cells: np.ndarray, backend: Backend) -> np.ndarray:
        """Quick, but digits are lost when a row is far from every class: see `far_scores`."""
        scores = _sum_parabolas(backend, cells, self._parabolas)
        for column in self._ill_conditioned_columns:
            normals = _Normals(*(array[column, :, None] for array in self._normals))
            scores += normals.log_densities(cells[:, column].copy())
        return scores

    def far_scores(self, cells: np.ndarray, other_scores: np.ndarray) -> np.ndarray:
        """Whole scores for rows far from every class, given the prior's and other families' part.

        Out there the squares overflow, or are so large that their differences are lost. So each
        class is measured against a reference class, and the best becomes the reference until none
        beats it. That takes at most one round for each class.
        """
        references = other_scores.argmax(axis=0)
        for _ in range(len(other_scores)):
            scores = other_scores + self._scores_against(cells, references)
            best = scores.argmax(axis=0)
            if (best == references).all():
                break
            references = best
        return scores

    def distributions(self) -> list[Distribution]:
        counts = self.moments.count.T
        means, _, stds = self._normals
        borrowed = ((self.moments.count == 0) | ~self._varies).T
        return [
            GaussianDistribution(used, counts[j], means[j], stds[j] * used, borrowed[j])
            for j, used in enumerate(self._used.tolist())
        ]

    def _scores_against(self, cells: np.ndarray, references: np.ndarray) -> np.ndarray:
        """The difference of squares is (a - b)(a + b), where a - b may not depend on the cell."""
        normals = self._normals
        reference = _Normals(*(array.T[references][:, :, None] for array in normals))
        with np.errstate(over="ignore"):
            limit = 1e-20 * _MAX_Z * normals.std.max(axis=1)
            x = np.clip(cells, normals.mean.min(axis=1) - limit, normals.mean.max(axis=1) + limit)
        x = x[:, :, None]
        z = normals.z_scores(x)
        reference_z = reference.z_scores(x)
        same_std = np.abs(normals.std - reference.std) <= _SAME_Z * normals.std
        # With equal standard deviations, a - b is the z-score of the reference's mean.
        relative = normals._replace(
            mean_remainder=normals.mean_remainder - reference.mean_remainder
        )
        mean_gap = relative.z_scores(reference.mean)
        gap = np.where(same_std, mean_gap * (np.abs(mean_gap) > _SAME_Z), z - reference_z)
        log_ratios = np.log(reference.std) - np.log(normals.std) - 0.5 * gap * (z + reference_z)
        counted = ~np.isnan(x) & self._used[:, None]
        return sum_in_order(np.where(counted, log_ratios, 0).transpose(1, 2, 0))

    @cached_property
    def _pooled(self) -> Moments:
        return self.moments.pooled()

    @cached_property
    def _used(self) -> np.ndarray:
        return ~is_constant(self._pooled.low, self._pooled.high)

    @cached_property
    def _filled_in(self) -> Moments:
        """A class that has no filled cell in a column takes the moments of all classes."""
        pooled = np.array(self._pooled.arrays)[:, None]
        return Moments(*np.where(self.moments.count == 0, pooled, self.moments.arrays))

    @cached_property
    def _varies(self) -> np.ndarray:
        """(classes, columns): where a variance can be estimated."""
        moments = self._filled_in
        # The margin keeps ten weights of 0.1 from totalling more than 1 in some orders.
        return ~is_constant(moments.low, moments.high) & (moments.count > self.ddof * (1 + 1e-9))

    @cached_property
    def _normals(self) -> _Normals:
        moments = self._filled_in
        with np.errstate(all="ignore"):
            corrected = moments.std * np.sqrt(moments.count / (moments.count - self.ddof))
        estimated = np.where(self._varies, corrected, np.inf)
        smallest = np.minimum(estimated.min(axis=0), self._pooled.std)
        fallback = np.where(self.moments.count == 0, self._pooled.std, smallest / 2)
        std = np.where(self._varies, estimated, fallback)
        std = np.clip(std, _FLOAT.smallest_subnormal, _FLOAT.max)
        return _Normals(moments.mean.T, moments.mean_remainder.T, std.T)

    @cached_property
    def _parabolas(self) -> _Parabolas:
        mean, mean_remainder, std = self._normals
        # The narrowest class has most to lose by rounding, so its mean is the origin.
        origins = np.take_along_axis(mean, std.argmin(axis=1)[:, None], axis=1)
        with np.errstate(over="ignore", invalid="ignore"):
            offset = (mean - origins) + mean_remainder
            scale = np.sqrt(0.5) / std
            precise = (np.abs(offset) * scale < 1e4) & (np.maximum(np.abs(origins), std) < 1e303)
        height = np.log(std.min(axis=1, keepdims=True)) - np.log(std)
        columns = np.flatnonzero(self._used & precise.all(axis=1))
        coefficients = np.array([offset, scale, height])[:, columns].T.copy()
        return _Parabolas(columns, origins[columns, 0], coefficients)

    @cached_property
    def _ill_conditioned_columns(self) -> list[int]:
        """Those whose classes are too far apart to share an origin, or at the ends of float64."""
        return np.setdiff1d(np.flatnonzero(self._used), self._parabolas.columns).tolist()


@kernels.dispatch("bayes")
def _sum_parabolas(cells: np.ndarray, parabolas: _Parabolas) -> np.ndarray:
    """(classes, rows)"""
    columns, origins, coefficients = parabolas
    if not len(columns):
        return np.zeros((len(coefficients), len(cells)))
    mean, scale, height = coefficients.T[..., None]
    with np.errstate(over="ignore"):
        x = (cells.T[columns] - origins[:, None])[:, None]
        squares = np.subtract(x, mean, order="C")
        squares *= scale
        squares *= squares
        blank = np.isnan(x)
        if blank.any():  # In place of its square, a blank has the height, which then cancels.
            np.copyto(squares, height, where=blank)
        return sum_in_order(height) - sum_in_order(squares)


@_sum_parabolas.adapter
def _sum_parabolas_compiled(module: Any, cells: np.ndarray, parabolas: _Parabolas) -> np.ndarray:
    scores = np.empty((len(parabolas.coefficients), len(cells)))
    block = padded_zeros(len(parabolas.columns) + 1, module.BLOCK)
    module.sum_parabolas(as_input(cells), *parabolas, block, scores)
    return scores
