"""Number columns as one normal density for each class."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nearbayes.core.state import State
from nearbayes.data.rows import is_constant
from nearbayes.data.summary.moments import LabelledCells, Moments
from nearbayes.kernels import as_input, padded_zeros
from nearbayes.models.bayes.family import sum_in_order
from nearbayes.models.bayes.tables import ColumnTable, GaussianTable

_FLOAT = np.finfo(np.float64)
_LOG_ROOT_TWO_PI = 0.5 * np.log(2 * np.pi)
_FARTHEST = 1e140  # in spreads; the squares of any number of these still add up to a float
_ALIKE = 1e-11  # in spreads; curves this close differ only by the order of the training rows


class _Curves(NamedTuple):
    """Arrays of (columns, classes), but for `used`."""

    used: np.ndarray
    mean: np.ndarray
    residue: np.ndarray
    spread: np.ndarray
    borrowed: np.ndarray


class _Parabolas(NamedTuple):
    """Log densities in the form quickest to add up: `height - ((x - origin - mean) * scale)**2`."""

    columns: np.ndarray
    origins: np.ndarray
    curves: np.ndarray  # (classes, columns, 3): mean, scale and height

    def sum_in_kernel(self, cells: np.ndarray) -> np.ndarray:
        from nearbayes.kernels.bayes import BLOCK, sum_parabolas

        scores = np.empty((len(self.curves), len(cells)))
        block = padded_zeros(len(self.columns) + 1, BLOCK)
        sum_parabolas(as_input(cells), self.columns, self.origins, self.curves, block, scores)
        return scores

    def sum_in_numpy(self, cells: np.ndarray) -> np.ndarray:
        if not len(self.columns):
            return np.zeros((len(self.curves), len(cells)))
        mean, scale, height = self.curves.T[..., None]
        with np.errstate(over="ignore"):
            x = (cells.T[self.columns] - self.origins[:, None])[:, None]
            squares = np.subtract(x, mean, order="C")
            squares *= scale
            squares *= squares
            if (blank := np.isnan(x)).any():
                np.copyto(squares, height, where=blank)
            return sum_in_order(height) - sum_in_order(squares)


@dataclass(frozen=True)
class Gaussians:
    moments: Moments
    ddof: float

    @classmethod
    def of(cls, labelled: LabelledCells, ddof: float, threads: int) -> "Gaussians":
        return cls(Moments.of(labelled, threads), ddof)

    def merged(self, other: "Gaussians") -> "Gaussians":
        return Gaussians(self.moments.merged(other.moments), self.ddof)

    def recoded(self, class_map: np.ndarray, n_classes: int) -> "Gaussians":
        return Gaussians(self.moments.recoded(class_map, n_classes), self.ddof)

    def terms(self, cells: np.ndarray) -> np.ndarray:
        used, mean, residue, spread, _ = self._curves
        return np.where(used[:, None], _log_densities(cells[:, :, None], mean, residue, spread), 0)

    def scores(self, cells: np.ndarray, compiled: bool) -> np.ndarray:
        """Quick, but the digits go when a row is far from every class: see `far_scores`."""
        parabolas = self._parabolas
        scores = parabolas.sum_in_kernel(cells) if compiled else parabolas.sum_in_numpy(cells)
        for column in self._awkward:
            mean, residue, spread = (array[column, :, None] for array in self._curves[1:4])
            scores += _log_densities(cells[:, column].copy(), mean, residue, spread)
        return scores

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
        used, mean, residue, spread, _ = self._curves
        rival_mean, rival_residue, rival_spread = (
            array.T[rivals][:, :, None] for array in (mean, residue, spread)
        )
        with np.errstate(over="ignore"):
            reach = 1e-20 * _FARTHEST * spread.max(axis=1)
            x = np.clip(cells, mean.min(axis=1) - reach, mean.max(axis=1) + reach)[:, :, None]
        z = _in_spreads(x, mean, residue, spread)
        rival_z = _in_spreads(x, rival_mean, rival_residue, rival_spread)
        alike = np.abs(spread - rival_spread) <= _ALIKE * spread
        apart = _in_spreads(rival_mean, mean, residue - rival_residue, spread)
        gap = np.where(alike, apart * (np.abs(apart) > _ALIKE), z - rival_z)
        terms = np.log(rival_spread) - np.log(spread) - 0.5 * gap * (z + rival_z)
        counted = ~np.isnan(x) & used[:, None]
        return sum_in_order(np.where(counted, terms, 0).transpose(1, 2, 0))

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
        narrowest = np.minimum(spread.min(axis=0), pooled.std)
        spread = np.where(varies, spread, np.where(absent, pooled.std, narrowest / 2))
        spread = np.clip(spread, _FLOAT.smallest_subnormal, _FLOAT.max)
        return _Curves(used, mean.T, residue.T, spread.T, (absent | ~varies).T)

    @cached_property
    def _parabolas(self) -> _Parabolas:
        used, mean, residue, spread, _ = self._curves
        origins = np.take_along_axis(mean, spread.argmin(axis=1)[:, None], axis=1)
        with np.errstate(over="ignore", invalid="ignore"):
            mean, scale = (mean - origins) + residue, np.sqrt(0.5) / spread
            precise = (np.abs(mean) * scale < 1e4) & (np.maximum(np.abs(origins), spread) < 1e303)
        height = np.log(spread.min(axis=1, keepdims=True)) - np.log(spread)
        columns = np.flatnonzero(used & precise.all(axis=1))
        curves = np.array([mean, scale, height])[:, columns].T.copy()
        return _Parabolas(columns, origins[columns, 0], curves)

    @cached_property
    def _awkward(self) -> list[int]:
        """Columns whose classes are too far apart to share an origin, or at the ends of float64."""
        awkward = self._curves.used.copy()
        awkward[self._parabolas.columns] = False
        return np.flatnonzero(awkward).tolist()


def _log_densities(
    x: np.ndarray, mean: np.ndarray, residue: np.ndarray, spread: np.ndarray
) -> np.ndarray:
    terms = -0.5 * _in_spreads(x, mean, residue, spread) ** 2
    terms -= np.log(spread) + _LOG_ROOT_TWO_PI
    terms[np.isnan(terms)] = 0
    return terms


def _in_spreads(
    x: np.ndarray, mean: np.ndarray, residue: np.ndarray, spread: np.ndarray
) -> np.ndarray:
    """How many spreads `x` lies above the mean. Finite for any `x` but a blank."""
    with np.errstate(over="ignore"):
        z = (x - mean - residue) / spread
        if (overflowed := np.isinf(z)).any():  # Perhaps only in the subtraction.
            z = np.where(overflowed, (x / 2 - mean / 2) / spread * 2, z)
    return np.clip(z, -_FARTHEST, _FARTHEST, out=z)
