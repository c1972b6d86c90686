"""A model that keeps no rows, as plain arithmetic for another program to do.

    score = log prior + trust x (tables / points + bells + ramps) + backoff x marginals / points

The probabilities are the softmax of the scores. If every class is ruled out, they are the prior.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

# Every column's first two bins. Its ranges of numbers, or its levels, follow.
UNKNOWN, BLANK_BIN, FIRST = 0, 1, 2
RULED_OUT = -1e250  # for the log of 0, which few databases can write
TIE = 1e-10

ByColumn = np.ndarray | Mapping[int, np.ndarray]  # each column's bins


class Table(NamedTuple):
    """A lookup table over one to three columns. Along each, it sorts the bins into groups.

    Group 0 is the unknown bin. There the table holds what its other columns say together, so one
    of three columns has a table for each pair on those three faces, and every other face is 0.
    """

    columns: tuple[int, ...]
    groups: tuple[np.ndarray, ...]  # for each of its columns, the group of each bin
    values: np.ndarray  # an axis of groups for each column, then one of classes

    @classmethod
    def curve(cls, column: int, values: np.ndarray) -> "Table":
        """Over one column, with a group for each bin."""
        return cls((column,), (np.arange(len(values)),), values)

    def line_numbers(self, bins: ByColumn) -> np.ndarray:
        line: Any = np.intp(0)
        for column, groups, size in zip(self.columns, self.groups, self.values.shape, strict=False):
            line = line * size + groups.take(bins[column])
        return line

    def look_up(self, bins: ByColumn) -> np.ndarray:
        """(rows, classes)"""
        return self.lines.take(self.line_numbers(bins), axis=0)

    @property
    def lines(self) -> np.ndarray:
        """(cells, classes)"""
        return self.values.reshape(-1, self.values.shape[-1])

    @property
    def offsets(self) -> list[np.ndarray]:
        """For each column, what each bin adds to the number of a row's line."""
        strides = np.cumprod([1, *self.values.shape[-2:0:-1]])[::-1]
        return [own * stride for own, stride in zip(self.groups, strides, strict=True)]


class Bell(NamedTuple):
    """Each class's log density: `-log(spread) - ((x - mean) / spread) ** 2 / 2`. A blank has 0."""

    column: int
    means: np.ndarray
    spreads: np.ndarray


class Ramp(NamedTuple):
    """The log of a line through the heights, level beyond the ends. A blank has 0.

    The column is cut at the inner knots.
    """

    column: int
    knots: np.ndarray
    heights: np.ndarray  # (knots, classes)


class BlankPatterns(NamedTuple):
    """A row's pattern is the sum of the weights of its blank cells.

    Unless it is one of `usual`, each of those cells whose weight is not 0 is unknown.
    """

    weights: np.ndarray  # by column: whole numbers from 0, whose sum fits in 32 bits
    usual: np.ndarray  # ascending; it always has 0


class Marginals(NamedTuple):
    """What each column says alone, for a row with unknown cells.

    backoff = (1 - trust) / (1 + the redundancies of the columns that are not unknown)
    """

    curves: tuple[Table, ...]  # one for each column, in whole points, 0 at the unknown bin
    redundancies: np.ndarray  # by column, from 0 up


@dataclass(frozen=True)
class Formula:
    log_prior: np.ndarray
    cuts: tuple[np.ndarray, ...]  # for each number column; a range includes its upper edge
    blanks: np.ndarray  # for each column, the bin of a blank cell
    fading: np.ndarray  # for each column, what its being unknown adds to the log of the trust
    precedence: np.ndarray  # the classes, in the order that wins a tie
    tables: tuple[Table, ...]
    points: int = 1
    bells: tuple[Bell, ...] = ()
    ramps: tuple[Ramp, ...] = ()
    blank_patterns: BlankPatterns | None = None
    marginals: Marginals | None = None
