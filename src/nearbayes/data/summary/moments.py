"""Counts, means, standard deviations and ranges by class, which merge and stay accurate.

Groups are merged by the pairwise formulas of Chan, Golub and LeVeque. A large table is summed in
one pass around each class's first value (the shifted-data algorithm), and any column in which that
lost digits is done again exactly. The results hold at any magnitude or offset of the values.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from types import ModuleType
from typing import Annotated

import numpy as np

from nearbayes import kernels
from nearbayes.core.codes import count_codes
from nearbayes.core.fields import Array, Known
from nearbayes.core.messages import say
from nearbayes.core.state import require
from nearbayes.core.threads import map_chunks
from nearbayes.kernels import as_input, padded_zeros

MAX_EXACT_CELLS = 50_000  # Up to here, the exact method takes no longer than one pass does.
_CHUNK_CELLS = 1 << 21
_MAX_CHUNK_ROWS = 1 << 16
_NUMPY_SECONDS_PER_CELL = 8e-9

_SHAPE = ("n_classes", "n_summarized_columns")


@dataclass(frozen=True)
class LabelledCells:
    """Some columns of the training rows, with each row's class or stratum."""

    cells: np.ndarray  # (n_rows, n_columns)
    labels: np.ndarray
    weights: np.ndarray  # all above 0
    n_classes: int

    def __getitem__(self, chunk: slice) -> "LabelledCells":
        return LabelledCells(
            self.cells[chunk], self.labels[chunk], self.weights[chunk], self.n_classes
        )

    def classes(self) -> Iterator[tuple[int, np.ndarray]]:
        """Each class that has rows, and their positions in increasing order."""
        narrow = self.labels.astype(np.min_scalar_type(self.n_classes))  # which sorts by radix
        ends = np.cumsum(count_codes(narrow))
        groups = np.split(np.argsort(narrow, kind="stable"), ends[:-1])
        return ((label, rows) for label, rows in enumerate(groups) if len(rows))

    def chunk_rows(self, at_least: int) -> int:
        """How many rows to summarize at a time. It ignores threads, so they change no rounding."""
        return max(_CHUNK_CELLS // self.cells.shape[1], at_least, 1)


@dataclass(frozen=True)
class Moments:
    """Arrays of (n_classes, n_columns). Where the count is 0, so is all else but the range."""

    count: Annotated[np.ndarray, Array(float, *_SHAPE, low=0)]  # the weight of the filled cells
    mean: Annotated[np.ndarray, Array(float, *_SHAPE)]
    # The true mean less the rounded one. At an offset of 1e15, all of the detail is here.
    mean_remainder: Annotated[np.ndarray, Array(float, *_SHAPE)]
    # With ddof=0. It is kept in place of the variance, which could overflow.
    std: Annotated[np.ndarray, Array(float, *_SHAPE, low=0)]
    low: Annotated[np.ndarray, Array(float, *_SHAPE, infinite=True)]
    high: Annotated[np.ndarray, Array(float, *_SHAPE, infinite=True)]

    @classmethod
    def of(cls, labelled: LabelledCells, threads: int) -> "Moments":
        n_rows, n_columns = labelled.cells.shape
        if not n_columns:
            return cls(*np.zeros((6, labelled.n_classes, 0)))
        summarize: Callable[[LabelledCells], Moments] = _exact_moments
        if labelled.cells.size > MAX_EXACT_CELLS:
            backend = kernels.choose_backend(_NUMPY_SECONDS_PER_CELL * labelled.cells.size)
            summarize = partial(_one_pass_moments, backend)
        chunk_size = min(labelled.chunk_rows(16 * labelled.n_classes), _MAX_CHUNK_ROWS)
        parts = map_chunks(
            lambda chunk: summarize(labelled[chunk]), n_rows, chunk_size, threads, say("Fitting")
        )
        if len(parts) == 1:
            return parts[0]
        return _merge_groups(*np.stack([part.arrays for part in parts], axis=1))

    @property
    def arrays(self) -> tuple[np.ndarray, ...]:
        return self.count, self.mean, self.mean_remainder, self.std, self.low, self.high

    def merged(self, other: "Moments") -> "Moments":
        return _merge_groups(*np.stack([self.arrays, other.arrays], axis=1))

    def pooled(self) -> "Moments":
        """All classes as one, in arrays of (n_columns,)."""
        return _merge_groups(*self.arrays)

    def recoded(self, class_map: np.ndarray, n_classes: int) -> "Moments":
        """`class_map` gives the new code of each old class."""
        move = partial(scatter_rows, positions=class_map, length=n_classes)
        count, mean, mean_remainder, std = map(move, self.arrays[:4])
        low = move(self.low, empty=np.inf)
        high = move(self.high, empty=-np.inf)
        return Moments(count, mean, mean_remainder, std, low, high)

    def validate(self, known: Known) -> None:
        has_range = np.isfinite(self.low) & np.isfinite(self.high) & (self.low <= self.high)
        is_empty = (self.low == np.inf) & (self.high == -np.inf)
        fits = np.where(self.count > 0, has_range, is_empty)
        require(fits.all(), "its ranges do not fit its counts")


def scatter_rows(
    array: np.ndarray, positions: np.ndarray, length: int, empty: float = 0
) -> np.ndarray:
    """Move each entry of the first axis to its position in a longer one."""
    result = np.full((length, *array.shape[1:]), empty, dtype=np.float64)
    result[positions] = array
    return result


def _merge_groups(
    count: np.ndarray,
    mean: np.ndarray,
    mean_remainder: np.ndarray,
    std: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
) -> Moments:
    """Merge the groups that lie along the first axis."""
    total = count.sum(axis=0)
    share = count / np.where(total > 0, total, 1)
    low = low.min(axis=0)
    high = high.max(axis=0)
    # In units of a power of two near the largest value, no square overflows and no bit is lost.
    exponent = np.frexp(np.where(total > 0, np.maximum(-low, high), 0))[1]
    mean, mean_remainder, std = (np.ldexp(part, -exponent) for part in (mean, mean_remainder, std))
    origin = np.take_along_axis(mean, count.argmax(axis=0)[None], axis=0)[0]
    offsets = (mean - origin) + mean_remainder
    shift = (share * offsets).sum(axis=0)
    std = np.sqrt((share * (std**2 + (offsets - shift) ** 2)).sum(axis=0))
    mean, mean_remainder = _two_sum(origin, shift)
    mean, mean_remainder, std = (np.ldexp(part, exponent) for part in (mean, mean_remainder, std))
    return Moments(total, mean, mean_remainder, std, low, high)


def _two_sum(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rounded sum, and what the rounding dropped (Knuth)."""
    total = a + b
    rounded_b = total - a
    return total, (a - (total - rounded_b)) + (b - rounded_b)


def _exact_moments(labelled: LabelledCells) -> Moments:
    """Each cell is a group with no spread, and a class is its cells merged."""
    arrays = np.zeros((6, labelled.n_classes, labelled.cells.shape[1]))
    moments = Moments(*arrays)
    moments.low[:] = np.inf
    moments.high[:] = -np.inf
    zero = np.zeros(1)
    for label, rows in labelled.classes():
        cells = labelled.cells[rows]
        filled = ~np.isnan(cells)
        of_class = _merge_groups(
            count=filled * labelled.weights[rows, None],
            mean=np.where(filled, cells, 0),
            mean_remainder=zero,
            std=zero,
            low=np.where(filled, cells, np.inf),
            high=np.where(filled, cells, -np.inf),
        )
        arrays[:, label] = of_class.arrays
    return moments


def _one_pass_moments(backend: kernels.Backend, labelled: LabelledCells) -> Moments:
    n_columns = labelled.cells.shape[1]
    sums = padded_zeros(6, labelled.n_classes, n_columns)
    _, first, _, _, low, high = sums
    first[:] = np.nan
    low[:] = np.inf
    high[:] = -np.inf
    _sum_around_first(backend, labelled, sums)
    count, first, total, squares, low, high = sums[:, :, :n_columns] + 0.0  # No -0.0 is left.
    with np.errstate(all="ignore"):
        divisor = np.where(count > 0, count, 1)
        shift = total / divisor
        mean_square = squares / divisor
        variance = mean_square - shift**2
        mean, mean_remainder = _two_sum(np.where(count > 0, first, 0), shift)
        moments = Moments(count, mean, mean_remainder, np.sqrt(variance), low, high)
        in_range = (np.minimum(squares, variance) > 1e-280) & (mean_square < 1e280)
        # The subtraction may cancel two digits of the variance, and no more.
        is_accurate = (low >= high) | (in_range & (variance > 1e-2 * mean_square))
    inaccurate = ~is_accurate.all(axis=0)
    if inaccurate.any():
        cells = labelled.cells[:, inaccurate]
        exact = _exact_moments(
            LabelledCells(cells, labelled.labels, labelled.weights, labelled.n_classes)
        )
        for array, exact_array in zip(moments.arrays, exact.arrays, strict=True):
            array[:, inaccurate] = exact_array
    return moments


@kernels.dispatch("bayes")
def _sum_around_first(labelled: LabelledCells, sums: np.ndarray) -> None:
    """Fill `sums` with each class's count, first value, sum and squares around it, low and high.

    It adds in the kernel's order, so a model's bits do not depend on the backend.
    """
    n_columns = labelled.cells.shape[1]
    unweighted = (labelled.weights == 1).all()
    for label, rows in labelled.classes():
        count, first, total, squares, low, high = sums[:, label, :n_columns]
        cells = labelled.cells.take(rows, axis=0).T.copy()
        weights = labelled.weights[rows]
        np.fmin.reduce(cells, axis=1, initial=np.inf, out=low)
        np.fmax.reduce(cells, axis=1, initial=-np.inf, out=high)
        blank = np.isnan(cells)
        first[:] = cells[np.arange(n_columns), blank.argmin(axis=1)]
        with np.errstate(all="ignore"):
            shifted = np.subtract(cells, first[:, None], out=cells)
            if blank.any():
                shifted[blank] = 0
                count[:] = _sequential_sums(~blank * weights)
            else:
                count[:] = _sequential_sums(weights[None])
            weighted = shifted if unweighted else weights * shifted
            squares[:] = _sequential_sums(weighted * shifted)
            total[:] = _sequential_sums(weighted)


@_sum_around_first.adapter
def _sum_around_first_compiled(
    module: ModuleType, labelled: LabelledCells, sums: np.ndarray
) -> None:
    cells, labels, weights = map(as_input, (labelled.cells, labelled.labels, labelled.weights))
    heads = np.empty(labelled.n_classes, np.int64)
    following = np.empty(module.TILE, np.int64)
    module.sum_around_first(cells, labels, weights, heads, following, sums)


def _sequential_sums(lines: np.ndarray) -> np.ndarray:
    """The sum of each line, from left to right, where `sum` would add in pairs."""
    return -np.subtract.reduce(lines, axis=1, initial=0.0)
