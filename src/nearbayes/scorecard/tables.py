"""A lookup table over one to three columns."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, pairwise
from math import prod
from typing import NamedTuple

import numpy as np

from nearbayes.state import State, checked_array, require

MOST_COLUMNS = 3

ByColumn = np.ndarray | Mapping[int, np.ndarray]  # each column's bins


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

    def cells(self, bins: ByColumn) -> tuple[np.ndarray, ...]:
        return tuple(own[bins[at]] for at, own in zip(self.columns, self.groups, strict=True))

    def look_up(self, bins: ByColumn) -> np.ndarray:
        """(rows, classes)"""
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


def tables_state(tables: Sequence[Table]) -> State:
    """Of interactions, without their values. Joined, as a model file stores each array apart."""
    columns = np.full((len(tables), MOST_COLUMNS), -1, np.int64)
    for line, table in zip(columns, tables, strict=True):
        line[: len(table.columns)] = table.columns
    groups = [np.zeros(0, np.uint8), *(own for table in tables for own in table.groups)]
    return {"columns": columns, "groups": np.concatenate(groups)}


def restored_tables(state: State, values: np.ndarray, sizes: np.ndarray) -> tuple[Table, ...]:
    """`values` is every table's cells in turn, and `sizes` each column's number of bins."""
    padded = checked_array(state, "columns", np.int64, None, MOST_COLUMNS).tolist()
    every = [tuple(line[:2] if line[2] < 0 else line) for line in padded]
    rising = (a < b for columns in every for a, b in pairwise((-1, *columns, len(sizes))))
    require(all(rising), "its tables do not add up")
    lengths = [sizes[column] for columns in every for column in columns]
    joined = checked_array(state, "groups", np.uint8, sum(lengths))
    waiting, tables, start = iter(np.split(joined, np.cumsum(lengths, dtype=int))), [], 0
    for columns in every:
        groups = tuple(next(waiting) for _ in columns)
        shape = [int(own.max()) + 1 for own in groups]
        own = values[start : (start := start + prod(shape))]
        tables.append(Table(columns, groups, own.reshape(*shape, values.shape[1])))
    require(start == len(values), "its tables do not add up")
    return tuple(tables)
