"""A lookup table over one to three columns."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

MOST_COLUMNS = 3


class Table(NamedTuple):
    """Along each of its columns it sorts the bins into groups. Group 0 is the unknown bin alone.

    Where a column is unknown, the table holds what its other columns say together. So a table
    of three columns has, on those three faces, a table for each pair.
    """

    columns: tuple[int, ...]
    groups: tuple[np.ndarray, ...]  # for each of its columns, the group of each bin
    values: np.ndarray  # an axis of groups for each column, then one of classes

    @classmethod
    def curve(cls, column: int, values: np.ndarray) -> "Table":
        """Over one column, with a group for each bin."""
        return cls((column,), (np.arange(len(values)),), values)

    def cells(self, bins: np.ndarray) -> tuple[np.ndarray, ...]:
        return tuple(own[bins[at]] for at, own in zip(self.columns, self.groups, strict=True))

    def look_up(self, bins: np.ndarray) -> np.ndarray:
        """From (columns, rows) to (rows, classes)."""
        return self.values[self.cells(bins)]

    def parts(self) -> Iterator["Table"]:
        """Tables that add up to it, of which each is 0 wherever one of its columns is unknown."""
        joint = self.values
        for one, other in combinations(range(3), 2) if len(self.columns) == 3 else ():
            face = self.values.take([0], axis=3 - one - other)
            joint = joint - face
            yield Table(
                (self.columns[one], self.columns[other]),
                (self.groups[one], self.groups[other]),
                face.squeeze(3 - one - other),
            )
        yield self._replace(values=joint)


def terms_of(tables: Sequence[Table]) -> dict[tuple[int, ...], list[Table]]:
    """A term is all that some columns say jointly, and none of what fewer of them say."""
    terms: dict[tuple[int, ...], list[Table]] = {}
    for table in tables:
        for part in table.parts():
            terms.setdefault(part.columns, []).append(part)
    return terms
