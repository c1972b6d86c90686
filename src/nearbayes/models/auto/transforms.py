"""Preprocessing of number columns: a quantile transform, imputation, and exact rounding."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np

from nearbayes import kernels
from nearbayes.core.fields import Array, Known
from nearbayes.core.state import require
from nearbayes.data.rows import is_constant

QUANTUM = 2.0**-14
MAX_KNOTS = 256
MAX_FREQUENT_VALUES = 512
MIN_FREQUENT_COUNT = 8
MAX_IMPUTED_COLUMNS = 128  # Among more columns than this, one blank hardly matters.
_IMPUTATION_CHUNK_CELLS = 2**20
_NUMPY_SECONDS_PER_CELL = 8e-8


def quantize(values: np.ndarray) -> np.ndarray:
    """Round to multiples of QUANTUM, so that a matrix product of such values is exact in float64.

    BLAS adds in an order that depends on the batch size and the threads. When nothing rounds,
    the order cannot matter, and equal rows stay exactly equal.
    """
    steps = np.rint(values * (1 / QUANTUM))
    steps *= QUANTUM
    return steps


def top_indices(scores: np.ndarray, limit: int) -> np.ndarray:
    """The positions of at most `limit` top scores. Near-equal scores stay or go together."""
    if len(scores) <= limit:
        return np.arange(len(scores))
    best_excluded = np.sort(scores)[-limit - 1]
    return np.flatnonzero(scores > best_excluded + 1e-9 * abs(best_excluded))


@dataclass(frozen=True)
class NumberTransform:
    """Two piecewise-linear maps of a number column, both flat beyond the training range.

    At each knot, `ranks` has its quantile in 0..1, with the tails stretched, and `z_scores` has a
    robust standard score. `frequent_values` repeat often enough to count as categories too.
    """

    knots: Annotated[np.ndarray, Array(float, "n_knots", increasing=True)]
    ranks: Annotated[np.ndarray, Array(float, "n_knots", low=0)]
    z_scores: Annotated[np.ndarray, Array(float, "n_knots")]
    frequent_values: Annotated[np.ndarray, Array(float, None)]

    @classmethod
    def fit(cls, column: np.ndarray) -> "NumberTransform":
        filled = np.sort(column[~np.isnan(column)])
        n_rows = len(filled)
        if not n_rows or is_constant(filled[0], filled[-1]):
            return cls(np.zeros(1), np.zeros(1), np.zeros(1), np.zeros(0))
        values, counts = np.unique(filled, return_counts=True)
        ranks = (np.cumsum(counts) - counts / 2) / n_rows

        def standardize(by_value: np.ndarray) -> np.ndarray:
            centered = by_value - by_value @ counts / n_rows
            return centered / np.sqrt(np.square(centered) @ counts / n_rows)

        # Ranks tame skew and outliers; values keep the gaps between clusters. Take half of each.
        linear = standardize(_rescale(values, values)).clip(-4, 4)
        z_scores = standardize(standardize(ranks) + linear)

        kept = np.arange(len(values))
        if len(values) > MAX_KNOTS:
            positions = np.sin(np.linspace(0, np.pi / 2, MAX_KNOTS)) ** 2 * (n_rows - 1)
            kept = np.searchsorted(values, np.unique(filled[positions.round().astype(int)]))

        frequent = np.zeros(0, int)
        if len(values) > 2:  # Two values are told apart by their ranks.
            frequent = top_indices(counts, MAX_FREQUENT_VALUES)
            frequent = frequent[counts[frequent] >= MIN_FREQUENT_COUNT]
        stretched_ranks = _stretch_tails(ranks[kept], n_rows)
        return cls(values[kept], stretched_ranks, z_scores[kept], values[frequent])

    def validate(self, known: Known) -> None:
        require(0 < len(self.knots) <= MAX_KNOTS, "a column's curve is empty")

    def interpolate(self, knot_values: np.ndarray, column: np.ndarray) -> np.ndarray:
        """`knot_values` is `ranks` or `z_scores`. Blanks stay NaN."""
        scaled = _rescale(column.clip(self.knots[0], self.knots[-1]), self.knots)
        interpolated = np.interp(scaled, self._scaled_knots, knot_values)
        return np.where(np.isnan(column), np.nan, interpolated)

    def bin_centers(self, n_bins: int) -> np.ndarray:
        """The value in the middle of each rank bin, in no particular unit."""
        return np.interp((np.arange(n_bins) + 0.5) / n_bins, self.ranks, self._scaled_knots)

    @cached_property
    def kernel_arguments(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """This column's scaling, knots and z-scores, as `kernels.curves` takes them."""
        with np.errstate(over="ignore"):
            scale = np.ldexp(1.0, -_exponent(self.knots))
        shift = self.knots[len(self.knots) // 2] * scale
        scaling = np.array([self.knots[0], self.knots[-1], scale, shift])
        padding = 0, MAX_KNOTS + 1 - len(self.knots)
        knots = np.pad(self._scaled_knots, padding, constant_values=np.inf)
        return scaling, knots, np.pad(self.z_scores, padding)

    @cached_property
    def _scaled_knots(self) -> np.ndarray:
        return _rescale(self.knots, self.knots)


def z_scores_of(transforms: Sequence[NumberTransform], numbers: np.ndarray) -> np.ndarray:
    """(rows, number columns), quantized. Blanks stay NaN."""
    backend = kernels.NUMPY
    if numbers.size > 100 * len(transforms):
        backend = kernels.choose_backend(_NUMPY_SECONDS_PER_CELL * numbers.size)
    return quantize(_interpolate(backend, transforms, numbers))


def rescaled(
    transforms: Sequence[NumberTransform], numbers: np.ndarray, margin: float
) -> np.ndarray:
    """(rows, number columns), in a unit that puts each training range within ±1. Blanks stay NaN.

    Values are clipped to that range, widened on each side by `margin` times its width.
    """
    ranges = np.array([(number.knots[0], number.knots[-1]) for number in transforms]).reshape(-1, 2)
    _, exponents = np.frexp(np.abs(ranges).max(axis=1))
    lows, highs = np.ldexp(ranges.T, -exponents)
    with np.errstate(over="ignore"):
        scaled = np.ldexp(numbers, -exponents)
    # Centred first, so that a large offset costs no digits later.
    half_widths = (highs - lows) * (0.5 + margin)
    return (scaled - (lows + highs) / 2).clip(-half_widths, half_widths)


def fit_precision(z_scores: np.ndarray) -> np.ndarray:
    """The inverse of the columns' shrunk covariance, or an empty matrix if they are too many."""
    n_rows, n_columns = z_scores.shape
    if n_columns > MAX_IMPUTED_COLUMNS:
        return np.zeros((0, 0))
    filled = np.nan_to_num(z_scores)
    shrinkage = 0.01 + n_columns / n_rows
    return quantize(np.linalg.inv(filled.T @ filled / n_rows + shrinkage * np.eye(n_columns)))


def impute(z_scores: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """Replace each NaN by its Gaussian conditional mean, -inv(P[blank, blank]) (P x)[blank].

    The column's mean is a poor stand-in where columns are correlated: it makes a row that could
    not exist, and the members that use correlations would read a great deal into that.
    """
    is_blank = np.isnan(z_scores)
    if not is_blank.any():
        return quantize(z_scores)
    filled = np.where(is_blank, 0, z_scores)
    if not len(precision):
        return quantize(filled)
    for all_rows, all_columns in group_by_count(is_blank):
        chunk_size = _IMPUTATION_CHUNK_CELLS // all_columns.shape[1] ** 2
        for start in range(0, len(all_rows), chunk_size):
            rows = all_rows[start : start + chunk_size]
            columns = all_columns[start : start + chunk_size]
            right_sides = np.take_along_axis(filled[rows] @ precision, columns, axis=1)
            blocks = precision[columns[:, :, None], columns[:, None, :]]
            solutions = np.linalg.solve(blocks, right_sides[..., None])[..., 0]
            filled[rows[:, None], columns] = -solutions
    return quantize(filled)


def group_by_count(mask: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each count above 0: the rows with so many True cells, and (rows, count) their columns."""
    counts = mask.sum(axis=1)
    for count in np.unique(counts[counts > 0]):
        rows = np.flatnonzero(counts == count)
        yield rows, np.nonzero(mask[rows])[1].reshape(-1, count)


def _interpolate_columns(transforms: Sequence[NumberTransform], numbers: np.ndarray) -> np.ndarray:
    z_scores = np.empty(numbers.shape)
    for column, transform in enumerate(transforms):
        z_scores[:, column] = transform.interpolate(transform.z_scores, numbers[:, column])
    return z_scores


_interpolate = kernels.dispatch("curves.interpolate")(_interpolate_columns)


@_interpolate.adapter
def _interpolate_compiled(
    kernel: Callable[..., None], transforms: Sequence[NumberTransform], numbers: np.ndarray
) -> np.ndarray:
    by_column = [transform.kernel_arguments for transform in transforms]
    scalings, knots, knot_values = map(np.array, zip(*by_column, strict=True))
    if not np.isfinite(scalings).all():  # A scale overflows only for the very smallest floats.
        return _interpolate_columns(transforms, numbers)
    z_scores = np.empty(numbers.shape)
    scratch = np.empty(len(transforms), np.uint64)
    kernel(kernels.as_input(numbers), scalings, knots, knot_values, scratch, z_scores)
    return z_scores


def _stretch_tails(ranks: np.ndarray, n_rows: int) -> np.ndarray:
    """Rare classes live in the tails, so as rows allow, bins of equal width hold fewer there."""
    mix = np.clip(np.log10(n_rows / 500), 0, 1)
    return (1 - mix) * ranks + mix * np.arcsin(np.sqrt(ranks)) * 2 / np.pi


def _rescale(values: np.ndarray, ascending: np.ndarray) -> np.ndarray:
    """The values less the median of `ascending`, scaled so that nothing later overflows."""
    exponent = _exponent(ascending)
    return np.ldexp(values, -exponent) - np.ldexp(ascending[len(ascending) // 2], -exponent)


def _exponent(ascending: np.ndarray) -> int:
    return np.frexp(max(-ascending[0], ascending[-1]))[1]
