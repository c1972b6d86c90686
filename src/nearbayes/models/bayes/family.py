"""What every family of columns can do, and the few array steps that they share."""

from typing import TYPE_CHECKING, Protocol, Self

import numpy as np

from nearbayes.core.state import State

if TYPE_CHECKING:
    from nearbayes.models.bayes.tables import ColumnTable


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


def joined(arrays: tuple[np.ndarray, ...]) -> np.ndarray:
    """Per-column arrays side by side, so that a wide model does not save thousands of them."""
    return np.concatenate(arrays, axis=-1)


def parted(array: np.ndarray, sizes: list[int] | tuple[int, ...]) -> tuple[np.ndarray, ...]:
    """Undo `joined`."""
    return tuple(np.split(array, np.cumsum(sizes)[:-1], axis=-1))
