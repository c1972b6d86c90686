"""Number columns as one normal density for each class."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nearbayes.bayes.family import Batch, sum_in_order
from nearbayes.bayes.moments import Moments
from nearbayes.bayes.tables import ColumnTable, GaussianTable
from nearbayes.state import State
from nearbayes.table.rows import is_constant

_FLOAT = np.finfo(np.float64)
_LOG_ROOT_TWO_PI = 0.5 * np.log(2 * np.pi)
_FARTHEST = 1e140  # in spreads; the squares of any number of these still add up to a float


class _Curves(NamedTuple):
    """Arrays of (columns, classes), but for `used`."""

    used: np.ndarray
    mean: np.ndarray
    residue: np.ndarray
    spread: np.ndarray
    borrowed: np.ndarray


@dataclass(frozen=True)
class Gaussians:
    moments: Moments
    ddof: float

    @classmethod
    def of(cls, batch: Batch, ddof: float, threads: int) -> "Gaussians":
        return cls(Moments.of(batch, threads), ddof)

    def merged(self, other: "Gaussians") -> "Gaussians":
        return Gaussians(self.moments.merged(other.moments), self.ddof)

    def recoded(self, class_map: np.ndarray, n_classes: int) -> "Gaussians":
        return Gaussians(self.moments.recoded(class_map, n_classes), self.ddof)

    def terms(self, cells: np.ndarray) -> np.ndarray:
        curves = self._curves
        z = _in_spreads(cells[:, :, None], curves.mean, curves.residue, curves.spread)
        terms = -0.5 * z**2 - np.log(curves.spread) - _LOG_ROOT_TWO_PI
        return np.where(self._counted(cells), terms, 0)

    def scores(self, cells: np.ndarray, compiled: bool) -> np.ndarray:
        """Quick, but minus infinity or NaN where a square overflows: see `far_scores`."""
        used, coefficients = self._coefficients
        if compiled:
            from nearbayes.kernels.bayes import gaussian_scores

            return gaussian_scores(cells, used, coefficients)
        if not len(used):
            return np.zeros((coefficients.shape[2], len(cells)))
        mean, scale, shift, height = coefficients[..., None]
        x = cells.T[used][:, None]
        with np.errstate(over="ignore", invalid="ignore"):
            z = (x - mean) * scale - shift
            return sum_in_order(np.where(x == x, height - z * z, 0))

    def far_scores(self, cells: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Whole scores for rows far from every class, given those from all else.

        Out there the squares overflow, or are so large that their differences are lost. So each
        class is measured against a rival, and the best becomes the rival until none beats it.
        """
        rivals = others.argmax(axis=0)
        for _ in others:
            scores = others + self._scores_against(cells, rivals)
            if ((best := scores.argmax(axis=0)) == rivals).all():
                break
            rivals = best
        return scores

    def _scores_against(self, cells: np.ndarray, rivals: np.ndarray) -> np.ndarray:
        """A difference of squares as (a - b)(a + b), where a - b may not depend on the cell."""
        _, mean, residue, spread, _ = self._curves
        rival_mean, rival_residue, rival_spread = (
            array.T[rivals][:, :, None] for array in (mean, residue, spread)
        )
        with np.errstate(over="ignore"):
            reach = 1e-20 * _FARTHEST * spread.max(axis=1)
            x = np.clip(cells, mean.min(axis=1) - reach, mean.max(axis=1) + reach)[:, :, None]
        z = _in_spreads(x, mean, residue, spread)
        rival_z = _in_spreads(x, rival_mean, rival_residue, rival_spread)
        # Spreads this close differ by the order of the training rows, which must not decide.
        alike = np.abs(spread - rival_spread) <= 1e-11 * spread
        apart = _in_spreads(rival_mean, mean, residue - rival_residue, spread)
        gap = np.where(alike, apart, z - rival_z)
        terms = np.log(rival_spread) - np.log(spread) - 0.5 * gap * (z + rival_z)
        return sum_in_order(np.where(self._counted(cells), terms, 0).transpose(1, 2, 0))

    def tables(self) -> list[ColumnTable]:
        columns = zip(self.moments.count.T, *self._curves, strict=True)
        return [
            GaussianTable(bool(used), count, mean, spread * used, borrowed)
            for count, used, mean, _, spread, borrowed in columns
        ]

    def state(self) -> State:
        return self.moments.state()

    @classmethod
    def restore(cls, state: State, n_classes: int, n_columns: int, ddof: float) -> "Gaussians":
        return cls(Moments.restore(state, n_classes, n_columns), ddof)

    def _counted(self, cells: np.ndarray) -> np.ndarray:
        return (~np.isnan(cells) & self._curves.used)[:, :, None]

    @cached_property
    def _curves(self) -> _Curves:
        pooled = self.moments.pooled()
        used = ~is_constant(pooled.low, pooled.high)
        absent = self.moments.count == 0
        count, mean, residue, spread, low, high = np.where(
            absent, np.array(pooled.arrays)[:, None], self.moments.arrays
        )
        # The margin keeps ten weights of 0.1 from totalling more than 1 in some orders.
        varies = ~is_constant(low, high) & (count > self.ddof * (1 + 1e-9))
        with np.errstate(all="ignore"):
            spread = np.where(varies, spread * np.sqrt(count / (count - self.ddof)), np.inf)
        narrowest = np.minimum(spread.min(axis=0), pooled.spread)
        spread = np.where(varies, spread, np.where(absent, pooled.spread, narrowest / 2))
        spread = np.clip(spread, _FLOAT.smallest_subnormal, _FLOAT.max)
        return _Curves(used, mean.T, residue.T, spread.T, (absent | ~varies).T)

    @cached_property
    def _coefficients(self) -> tuple[np.ndarray, np.ndarray]:
        """The used columns, and for them a term as `height - ((x - mean) * scale - shift) ** 2`."""
        used = np.flatnonzero(self._curves.used)
        mean, residue, spread = (array[used] for array in self._curves[1:4])
        # At the ends of float64 this form could overflow unseen. NaN hands the row on instead.
        safe = (spread > _FLOAT.tiny) & (np.maximum(np.abs(mean), spread) < 1e305)
        scale = np.sqrt(0.5) / np.where(safe, spread, np.nan)
        height = np.log(spread.min(axis=1, keepdims=True)) - np.log(spread)
        return used, np.array([mean, scale, residue * scale, height], order="C")


def _in_spreads(
    x: np.ndarray, mean: np.ndarray, residue: np.ndarray, spread: np.ndarray
) -> np.ndarray:
    """How many spreads `x` lies above the mean. Finite for any `x` but a blank."""
    with np.errstate(over="ignore"):
        gap = (x - mean) - residue
        z = np.where(np.isinf(gap), (x / 2 - mean / 2) / spread * 2, gap / spread)
    return np.clip(z, -_FARTHEST, _FARTHEST)
