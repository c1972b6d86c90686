"""A model that keeps no rows, as plain arithmetic that the exporters translate.

    scores = baseline
             + shrinkage * (tables / points_per_unit + gaussian_terms + piecewise_terms)
             + backoff * marginals / points_per_unit

A row's `shrinkage` is 1 and its `backoff` is 0 unless some of its cells are unknown. The
probabilities are the softmax of the scores, or the prior if every class has probability 0. A
regressor has one output, whose link is that of its loss.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

# Every column starts with these two bins. Its ranges of numbers, or its levels, follow.
UNKNOWN_BIN = 0
BLANK_BIN = 1
FIRST_VALUE_BIN = 2

LOG_ZERO = -1e250  # Few databases can write minus infinity.

BinsByColumn = np.ndarray | Mapping[int, np.ndarray]  # for each column, the bin of each row


class LookupTable(NamedTuple):
    """A main effect or an interaction of up to three columns, whose bins it sorts into groups.

    Group 0 is the unknown bin. There the table holds the interaction of its other columns alone:
    one of three columns has a table for each pair on those three faces, and 0 on every other face.
    """

    columns: tuple[int, ...]
    groups: tuple[np.ndarray, ...]  # for each of its columns, the group of each bin
    values: np.ndarray  # an axis of groups for each column, then one of outputs

    @classmethod
    def main_effect(cls, column: int, values: np.ndarray) -> "LookupTable":
        """A table of one column, with a group for each bin."""
        return cls((column,), (np.arange(len(values)),), values)

    def look_up(self, bins: BinsByColumn) -> np.ndarray:
        """(rows, outputs)"""
        return self.flat_values.take(self.flat_indices(bins), axis=0)

    @property
    def flat_values(self) -> np.ndarray:
        """(cells, outputs)"""
        return self.values.reshape(-1, self.values.shape[-1])

    def flat_indices(self, bins: BinsByColumn) -> np.ndarray:
        """Each row's position in `flat_values`."""
        index: Any = np.intp(0)
        for column, groups, size in zip(self.columns, self.groups, self.values.shape, strict=False):
            index = index * size + groups.take(bins[column])
        return index

    def sixths_for(self, column: int) -> "LookupTable":
        """Six times one column's share, which keeps whole points whole.

        Each pure interaction is shared equally among its columns. In a table of three, a column
        has half of each pair that it is in, and a third of what the pairs leave.
        """
        if len(self.columns) < 3:
            return self._replace(values=self.values * (6 // len(self.columns)))
        without = {name: self.values.take([0], axis) for axis, name in enumerate(self.columns)}
        pairs = sum(without.values())
        return self._replace(values=2 * (self.values - pairs) + 3 * (pairs - without[column]))

    @property
    def offsets(self) -> list[np.ndarray]:
        """For each column, what each of its bins adds to a row's flat index."""
        strides = np.cumprod([1, *self.values.shape[-2:0:-1]])[::-1]
        return [groups * stride for groups, stride in zip(self.groups, strides, strict=True)]


class GaussianTerm(NamedTuple):
    """Each class's log density, `-log(std) - ((x - mean) / std) ** 2 / 2`. A blank adds 0."""

    column: int
    means: np.ndarray
    spreads: np.ndarray  # standard deviations


class PiecewiseLinearTerm(NamedTuple):
    """The log of a line through the heights, which is level beyond its ends. A blank adds 0.

    The column's bin edges are the inner knots.
    """

    column: int
    knots: np.ndarray
    heights: np.ndarray  # (knots, classes)


class BlankPatterns(NamedTuple):
    """The combinations of blank cells that were common in training.

    A row's pattern is the sum of the weights of its blank cells. Unless the pattern is one of
    `usual`, each of those cells whose weight is not 0 goes to the unknown bin.
    """

    weights: np.ndarray  # by column: whole numbers from 0, whose sum fits in 32 bits
    usual: np.ndarray  # ascending, and always with 0


class Marginals(NamedTuple):
    """Each column's effect on its own, as in naive Bayes, for rows with unknown cells.

    backoff = (1 - shrinkage) / (1 + the sum of the redundancies of the known columns)
    """

    curves: tuple[LookupTable, ...]  # one for each column, in whole points, 0 at the unknown bin
    redundancies: np.ndarray  # by column, from 0 up


@dataclass(frozen=True)
class Formula:
    baseline: np.ndarray  # (outputs,): the log prior, or the base value
    cuts: tuple[np.ndarray, ...]  # each number column's bin edges; a bin includes its upper edge
    blanks: np.ndarray  # for each column, the bin of a blank cell
    log_shrinkage: np.ndarray  # by column; a row's is the sum over its unknown cells
    precedence: np.ndarray  # the classes, in the order that wins a tie
    tables: tuple[LookupTable, ...]
    points_per_unit: float = 1  # of raw score; a scorecard's tables hold whole points
    gaussian_terms: tuple[GaussianTerm, ...] = ()
    piecewise_terms: tuple[PiecewiseLinearTerm, ...] = ()
    blank_patterns: BlankPatterns | None = None
    marginals: Marginals | None = None

    @cached_property
    def density_terms(self) -> dict[int, GaussianTerm | PiecewiseLinearTerm]:
        """By column."""
        return {term.column: term for term in self.gaussian_terms + self.piecewise_terms}
