"""The scorecard's tables: as terms for a person to read, and in the model file."""

from collections.abc import Iterator, Sequence
from itertools import combinations, pairwise
from math import prod

import numpy as np

from nearbayes.core.state import State, checked_array, require
from nearbayes.models.formula import LookupTable

MOST_COLUMNS = 3


def terms_of(tables: Sequence[LookupTable]) -> dict[tuple[int, ...], list[LookupTable]]:
    """A term is all that some columns say jointly, and none of what fewer of them say."""
    terms: dict[tuple[int, ...], list[LookupTable]] = {}
    for table in tables:
        for part in _parts(table):
            terms.setdefault(part.columns, []).append(part)
    return terms


def _parts(table: LookupTable) -> Iterator[LookupTable]:
    """Tables that add up to it, of which each is 0 wherever one of its columns is unknown."""
    columns, groups, joint = table
    for one, other in combinations(range(3), 2) if len(columns) == 3 else ():
        face = table.values.take([0], axis=3 - one - other)
        joint = joint - face
        pair = columns[one], columns[other]
        yield LookupTable(pair, (groups[one], groups[other]), face.squeeze(3 - one - other))
    yield LookupTable(columns, groups, joint)


def tables_state(tables: Sequence[LookupTable]) -> State:
    """Of interactions, without their values. Joined, as a model file stores each array apart."""
    columns = np.full((len(tables), MOST_COLUMNS), -1, np.int64)
    for line, table in zip(columns, tables, strict=True):
        line[: len(table.columns)] = table.columns
    groups = [np.zeros(0, np.uint8), *(own for table in tables for own in table.groups)]
    return {"columns": columns, "groups": np.concatenate(groups)}


def restored_tables(state: State, values: np.ndarray, sizes: np.ndarray) -> tuple[LookupTable, ...]:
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
        tables.append(LookupTable(columns, groups, own.reshape(*shape, values.shape[1])))
    require(start == len(values), "its tables do not add up")
    return tuple(tables)
