"""Counts, means and spreads that merge, and keep their digits at any size or offset."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from nearbayes import kernels
from nearbayes.core.messages import say
from nearbayes.core.state import State, checked_array, checked_counts, require
from nearbayes.core.threads import map_chunks
from nearbayes.kernels import as_input, padded_zeros

MAX_EXACT_CELLS = 50_000  # Up to here, the careful way costs nothing.
_CHUNK_CELLS = 1 << 21


@dataclass(frozen=True)
class LabelledCells:
    """Some columns of the training rows."""

    cells: np.ndarray  # (rows, columns)
    labels: np.ndarray
    weights: np.ndarray  # all above 0
    n_classes: int

    def __getitem__(self, chunk: slice) -> "LabelledCells":
        return LabelledCells(
            self.cells[chunk], self.labels[chunk], self.weights[chunk], self.n_classes
        )

    def classes(self) -> Iterator[tuple[int, np.ndarray]]:
        """Each class that has rows, and their positions in rising order."""
        narrow = self.labels.astype(np.min_scalar_type(self.n_classes))  # which sorts by radix
        ends = np.cumsum(np.bincount(self.labels))
        groups = np.split(np.argsort(narrow, kind="stable"), ends[:-1])
        return ((label, rows) for label, rows in enumerate(groups) if len(rows))

    def chunk_rows(self, at_least: int) -> int:
        """Rows to summarise at a time. Threads have no say, so they cannot change the rounding."""
        return max(_CHUNK_CELLS // self.cells.shape[1], at_least, 1)


@dataclass(frozen=True)
class Moments:
    """Arrays of (classes, columns). Where the count is 0, so is all else but the range."""

    count: np.ndarray
    mean: np.ndarray
    residue: np.ndarray  # what rounding took from the mean: at an offset of 1e15, all of the detail
    std: np.ndarray  # the root of the centred sum of squares over n; the sum could overflow
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(cls, labelled: LabelledCells, threads: int) -> "Moments":
        if not labelled.cells.shape[1]:
            return cls(*np.zeros((6, labelled.n_classes, 0)))
        summarise: Callable[[LabelledCells], Moments] = _by_class
        if labelled.cells.size > MAX_EXACT_CELLS:
            compiled = kernels.worth_loading(8e-9 * labelled.cells.size)
            summarise = partial(_in_one_pass, add_up=_sum_in_kernel if compiled else _sum_in_numpy)
        size = min(labelled.chunk_rows(16 * labelled.n_classes), 1 << 16)
        parts = map_chunks(
            lambda at: summarise(labelled[at]), len(labelled.cells), size, threads, say("Fitting")
        )
        return parts[0] if len(parts) == 1 else _combined(*np.stack([p.arrays for p in parts], 1))

    @property
    def arrays(self) -> tuple[np.ndarray, ...]:
        return self.count, self.mean, self.residue, self.std, self.low, self.high

    def merged(self, other: "Moments") -> "Moments":
        return _combined(*np.stack([self.arrays, other.arrays], axis=1))

    def pooled(self) -> "Moments":
        """All classes as one, in arrays of (columns,)."""
        return _combined(*self.arrays)

    def recoded(self, class_map: np.ndarray, n_classes: int) -> "Moments":
        move = partial(scatter_rows, places=class_map, length=n_classes)
        count, mean, residue, spread = map(move, self.arrays[:4])
        low, high = move(self.low, empty=np.inf), move(self.high, empty=-np.inf)
        return Moments(count, mean, residue, spread, low, high)

    def state(self) -> State:
        names = ("count", "mean", "residue", "spread", "low", "high")
        return dict(zip(names, self.arrays, strict=True))

    @classmethod
    def restore(cls, state: State, n_classes: int, n_columns: int) -> "Moments":
        shape = n_classes, n_columns
        count, spread = (checked_counts(state, key, *shape) for key in ("count", "spread"))
        mean, residue, low, high = (
            checked_array(state, key, np.float64, *shape)
            for key in ("mean", "residue", "low", "high")
        )
        ranged = np.isfinite(low) & np.isfinite(high) & (low <= high)
        empty = (low == np.inf) & (high == -np.inf)
        require(np.isfinite([mean, residue]).all(), "its means are not all numbers")
        require(np.where(count > 0, ranged, empty).all(), "its ranges do not fit its counts")
        return cls(count, mean, residue, spread, low, high)


def scatter_rows(
    array: np.ndarray, places: np.ndarray, length: int, empty: float = 0
) -> np.ndarray:
    """Move each entry of the first axis to its place in a longer one."""
    result = np.full((length, *array.shape[1:]), empty, dtype=np.float64)
    result[places] = array
    return result


def _combined(
    count: np.ndarray,
    mean: np.ndarray,
    residue: np.ndarray,
    spread: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
) -> Moments:
    """Merge groups along the first axis, counting in a power of two near the largest value."""
    total = count.sum(axis=0)
    share = count / np.where(total > 0, total, 1)
    low, high = low.min(axis=0), high.max(axis=0)
    exponent = np.frexp(np.where(total > 0, np.maximum(-low, high), 0))[1]
    mean, residue, spread = (np.ldexp(array, -exponent) for array in (mean, residue, spread))
    origin = np.take_along_axis(mean, count.argmax(axis=0)[None], axis=0)[0]
    offsets = (mean - origin) + residue
    shift = (share * offsets).sum(axis=0)
    variance = (share * (spread**2 + (offsets - shift) ** 2)).sum(axis=0)
    scaled = *_exact_sum(origin, shift), np.sqrt(variance)
    mean, residue, spread = (np.ldexp(array, exponent) for array in scaled)
    return Moments(total, mean, residue, spread, low, high)


def _exact_sum(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rounded sum, and what the rounding dropped (Knuth's two-sum)."""
    total = a + b
    kept = total - a
    return total, (a - (total - kept)) + (b - kept)


def _by_class(labelled: LabelledCells) -> Moments:
    """Each cell is a group of its own, with no spread, and a class is its cells merged."""
    arrays = np.zeros((6, labelled.n_classes, labelled.cells.shape[1]))
    arrays[4], arrays[5] = np.inf, -np.inf
    for label, rows in labelled.classes():
        cells = labelled.cells[rows]
        filled, zero = ~np.isnan(cells), np.zeros(1)
        values, low, high = (np.where(filled, cells, blank) for blank in (0, np.inf, -np.inf))
        count = filled * labelled.weights[rows, None]
        arrays[:, label] = _combined(count, values, zero, zero, low, high).arrays
    return Moments(*arrays)


def _sum_in_kernel(labelled: LabelledCells, sums: np.ndarray) -> None:
    from nearbayes.kernels.bayes import TILE, sum_around_first

    cells, labels, weights = map(as_input, (labelled.cells, labelled.labels, labelled.weights))
    chains = np.empty(labelled.n_classes, np.int64), np.empty(TILE, np.int64)
    sum_around_first(cells, labels, weights, *chains, sums)


def _sum_in_numpy(labelled: LabelledCells, sums: np.ndarray) -> None:
    """The kernel's sums in the kernel's order, so a model's bits do not depend on which ran."""
    n_columns, unweighted = labelled.cells.shape[1], (labelled.weights == 1).all()
    for label, rows in labelled.classes():
        count, first, total, squares, low, high = sums[:, label, :n_columns]
        cells, weights = labelled.cells.take(rows, axis=0).T.copy(), labelled.weights[rows]
        np.fmin.reduce(cells, axis=1, initial=np.inf, out=low)
        np.fmax.reduce(cells, axis=1, initial=-np.inf, out=high)
        blank = np.isnan(cells)
        first[:] = cells[np.arange(n_columns), blank.argmin(axis=1)]
        with np.errstate(all="ignore"):
            gaps = np.subtract(cells, first[:, None], out=cells)
            if blank.any():
                gaps[blank] = 0
                count[:] = _sums_in_order(~blank * weights)
            else:
                count[:] = weights.cumsum()[-1]
            weighted = gaps if unweighted else weights * gaps
            squares[:] = _sums_in_order(weighted * gaps)
            total[:] = _sums_in_order(weighted)


def _sums_in_order(lines: np.ndarray) -> np.ndarray:
    """Overwrites them. `sum` would add in pairs."""
    return np.cumsum(lines, axis=1, out=lines)[:, -1]


def _in_one_pass(
    labelled: LabelledCells, add_up: Callable[[LabelledCells, np.ndarray], None]
) -> Moments:
    """Sum around each class's first value, then redo the columns where that lost digits."""
    n_columns = labelled.cells.shape[1]
    sums = padded_zeros(6, labelled.n_classes, n_columns)
    sums[1], sums[4], sums[5] = np.nan, np.inf, -np.inf
    add_up(labelled, sums)
    count, first, total, squares, low, high = sums[:, :, :n_columns] + 0.0  # No -0.0
    with np.errstate(all="ignore"):
        divisor = np.where(count > 0, count, 1)
        shift, mean_square = total / divisor, squares / divisor
        variance = mean_square - shift**2
        mean, residue = _exact_sum(np.where(count > 0, first, 0), shift)
        moments = Moments(count, mean, residue, np.sqrt(variance), low, high)
        in_range = (np.minimum(squares, variance) > 1e-280) & (mean_square < 1e280)
        sound = (low >= high) | (in_range & (variance > 1e-2 * mean_square))
    if (redo := ~sound.all(axis=0)).any():
        again = _by_class(
            LabelledCells(
                labelled.cells[:, redo], labelled.labels, labelled.weights, labelled.n_classes
            )
        )
        for array, better in zip(moments.arrays, again.arrays, strict=True):
            array[:, redo] = better
    return moments
