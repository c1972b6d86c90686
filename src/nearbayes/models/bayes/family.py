"""A family is one way to model a column's distribution in each class, such as a Gaussian.

Each family class holds the sufficient statistics of all the columns that are modelled its way. The
`Distribution` records give one column's parameters in the user's units, with the classes first.
"""

from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np

from nearbayes.kernels import Backend


class Family(Protocol):
    """`cells` is an array of (rows, columns), or one text column. A family is never changed."""

    def merged(self, other: Self) -> Self:
        """The statistics of both sets of rows together."""

    def recoded(self, class_map: np.ndarray, n_classes: int) -> Self:
        """The same statistics, with class `i` now `class_map[i]` of `n_classes`."""

    def log_likelihoods(self, cells: Any) -> np.ndarray:
        """(rows, columns, classes). A blank or an unseen level has zeros."""

    def scores(self, cells: Any, backend: Backend) -> np.ndarray:
        """Their sum over the columns in a new array of (classes, rows), up to a constant per row.

        The bits are the same on either backend, and whatever the other rows are.
        """

    def distributions(self) -> list["Distribution"]:
        """One for each column."""


@dataclass(frozen=True)
class Distribution:
    used: bool  # False for a constant column, which has no effect


@dataclass(frozen=True)
class CategoricalDistribution(Distribution):
    """`probabilities` is `numerators / denominators`: the counts after additive smoothing.

    A level that no training row has, such as one only in rows of weight 0, has no effect.
    """

    counts: np.ndarray  # (classes, levels)
    numerators: np.ndarray  # (classes, levels)
    denominators: np.ndarray  # (classes,)
    probabilities: np.ndarray  # (classes, levels)


@dataclass(frozen=True)
class BinnedDistribution(CategoricalDistribution):
    edges: np.ndarray  # a value's level is np.searchsorted(edges, value)


@dataclass(frozen=True)
class GaussianDistribution(Distribution):
    counts: np.ndarray  # of filled cells
    means: np.ndarray
    stds: np.ndarray  # the standard deviations that predictions use
    borrowed: np.ndarray  # whether a class had no variance of its own to estimate


@dataclass(frozen=True)
class KernelDistribution(Distribution):
    counts: np.ndarray  # of filled cells
    quartiles: np.ndarray  # (classes, 3), to the nearest knot
    bandwidths: np.ndarray  # as a share of the rows
    knots: np.ndarray
    ratios: np.ndarray  # (classes, knots): the class's density over that of all rows


@dataclass(frozen=True)
class CountDistribution(Distribution):
    family: str
    probabilities: np.ndarray | None  # of a number column; a text has them for each word


def sum_in_order(array: np.ndarray) -> np.ndarray:
    """Sum over the first axis from first to last, as a kernel's loop does.

    NumPy does so itself, except along adjacent values, which it adds in pairs.
    """
    if array[0].size == 1:
        return np.cumsum(array, axis=0)[-1]
    return np.add.reduce(np.ascontiguousarray(array), axis=0)


def split_by_column(counts: np.ndarray, sizes: list[int] | tuple[int, ...]) -> list[np.ndarray]:
    """Views of an array in which the columns' levels or knots lie side by side."""
    return np.split(counts, np.cumsum(sizes)[:-1], axis=-1)
