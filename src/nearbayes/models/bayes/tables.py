"""A column's part of the model, in the user's units, for a person to read.

Arrays have the classes first. A column that is not `used` is constant and adds nothing.
"""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class CategoryTable:
    """`probabilities` is `numerators / denominators`, the smoothed counts as a teacher writes them.

    A level that no training row has, such as one only in rows of weight 0, adds nothing.
    """

    used: bool
    counts: np.ndarray  # (classes, levels)
    numerators: np.ndarray  # (classes, levels)
    denominators: np.ndarray  # (classes,)
    probabilities: np.ndarray  # (classes, levels)


@dataclass(frozen=True)
class BinsTable(CategoryTable):
    edges: np.ndarray  # a value's level is np.searchsorted(edges, value)


@dataclass(frozen=True)
class GaussianTable:
    used: bool
    counts: np.ndarray  # filled cells
    means: np.ndarray
    spreads: np.ndarray  # the standard deviations that predictions use
    borrowed: np.ndarray  # whether the spread comes from the column rather than from the class


@dataclass(frozen=True)
class KdeTable:
    used: bool
    counts: np.ndarray  # filled cells
    quartiles: np.ndarray  # (classes, 3), to the nearest knot
    bandwidths: np.ndarray  # as a share of the rows
    knots: np.ndarray
    ratios: np.ndarray  # (classes, knots): the class's density over that of all rows


@dataclass(frozen=True)
class CountsTable:
    used: bool
    family: str
    chances: np.ndarray | None  # of a number column; a text has one for each word


ColumnTable = CategoryTable | GaussianTable | KdeTable | CountsTable
