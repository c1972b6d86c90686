"""What every family of columns can do, and the few array steps that they share."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol, Self

import numpy as np

from nearbayes.kernels import aligned_zeros
from nearbayes.state import State, checked_array, require

if TYPE_CHECKING:
    from nearbayes.bayes.tables import ColumnTable

_CHUNK_CELLS = 1 << 21
_LANES = 8


@dataclass(frozen=True)
class Batch:
    """Training cells of one family's columns."""

    cells: np.ndarray  # (rows, columns)
    labels: np.ndarray
    weights: np.ndarray  # all above 0
    n_classes: int

    def __getitem__(self, chunk: slice) -> "Batch":
        return Batch(self.cells[chunk], self.labels[chunk], self.weights[chunk], self.n_classes)

    def chunk_rows(self, at_least: int) -> int:
        """Rows to summarise at a time. Threads have no say, so they cannot change the rounding."""
        return max(_CHUNK_CELLS // self.cells.shape[1], at_least, 1)


class Family(Protocol):
    """The statistics of all the columns that are modelled one way. Never changed once made."""

    def merged(self, other: Self) -> Self:
        """The statistics of both sets of rows together."""

    def recoded(self, class_map: np.ndarray, n_classes: int) -> Self:
        """The same statistics, with class `i` now `class_map[i]` of `n_classes`."""

    def terms(self, cells: np.ndarray) -> np.ndarray:
        """Log likelihoods, (rows, columns, classes)."""

    def scores(self, cells: np.ndarray, compiled: bool) -> np.ndarray:
        """The terms' sum in a new array of (classes, rows), up to a constant for each row.

        The bits are the same with or without the kernels, and whatever the other rows are.
        """

    def tables(self) -> list["ColumnTable"]: ...

    def state(self) -> State: ...


def sum_in_order(array: np.ndarray) -> np.ndarray:
    """Sum over the first axis from first to last, as a kernel's loop does.

    NumPy does so itself, except along adjacent values, which it adds in pairs.
    """
    if array[0].size == 1:
        return np.cumsum(array, axis=0)[-1]
    return np.add.reduce(np.ascontiguousarray(array), axis=0)


def lanes_of_zeros(*shape: int) -> np.ndarray:
    """Zeros for a kernel, with each line padded to whole vectors."""
    return aligned_zeros((*shape[:-1], -(-shape[-1] // _LANES) * _LANES))


def placed(array: np.ndarray, places: np.ndarray, length: int, empty: float = 0) -> np.ndarray:
    """Move each entry of the first axis to its place in a longer one."""
    result = np.full((length, *array.shape[1:]), empty, dtype=np.float64)
    result[places] = array
    return result


def checked_counts(state: State, key: str, *shape: int | None) -> np.ndarray:
    counts = checked_array(state, key, np.float64, *shape)
    require((counts >= 0).all() and np.isfinite(counts).all(), f"its {key!r} are not all counts")
    return counts


def joined(arrays: tuple[np.ndarray, ...]) -> np.ndarray:
    """Per-column arrays side by side, so that a wide model does not save thousands of them."""
    return np.concatenate(arrays, axis=-1)


def parted(array: np.ndarray, sizes: list[int] | tuple[int, ...]) -> tuple[np.ndarray, ...]:
    """Undo `joined`."""
    return tuple(np.split(array, np.cumsum(sizes)[:-1], axis=-1))
