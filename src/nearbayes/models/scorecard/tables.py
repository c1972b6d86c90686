"""A scorecard's lookup tables: packed for summing, split into terms, and in the model file."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, combinations, pairwise
from math import prod
from typing import Any

import numpy as np

from nearbayes import kernels
from nearbayes.core.fields import Array, Format, Known
from nearbayes.core.state import State, require
from nearbayes.models.formula import BinsByColumn, LookupTable
from nearbayes.models.scorecard.constraints import MAX_ORDER

_CHUNK_POINTS = 1 << 16


@dataclass(frozen=True)
class PackedTables:
    """Many tables in three flat arrays.

    A row's cell in a table is the sum of `offsets[start + bins[column]]` over the table's three
    columns and starts. A table of fewer columns reads zeros for the others. Points are whole
    numbers, so their sum is exact and the same in any order.

    If the loss ignores a shift of all outputs, the points are relative to the first output, which
    is then left out. That halves the work for two classes.
    """

    layout: np.ndarray  # (tables, 2, 3): the columns, then the starts
    offsets: np.ndarray
    points: np.ndarray  # float32, (cells, outputs from `first_output` on, padded)
    first_output: int
    n_outputs: int

    @classmethod
    def of(cls, tables: Sequence[LookupTable], is_shift_invariant: bool) -> "PackedTables":
        groups = [of_bins for table in tables for of_bins in table.groups]
        sizes = np.array(list(map(len, groups)))
        n_zeros = sizes.max()
        is_axis = np.arange(MAX_ORDER) < np.array([[len(table.columns)] for table in tables])
        shapes = np.ones(is_axis.shape, np.int64)
        shapes[is_axis] = [size for table in tables for size in table.values.shape[:-1]]
        layout = np.zeros((len(tables), 2, MAX_ORDER), np.int64)
        layout[:, 0][is_axis] = [column for table in tables for column in table.columns]
        layout[:, 0] = np.where(is_axis, layout[:, 0], layout[:, 0, :1])
        layout[:, 1][is_axis] = n_zeros + sizes.cumsum() - sizes

        table_sizes = shapes.prod(axis=1)
        strides = table_sizes[:, None] // shapes.cumprod(axis=1)
        first_cells = np.zeros_like(shapes)  # The first axis also leads to its table.
        first_cells[:, 0] = table_sizes.cumsum() - table_sizes
        flat_offsets = np.concatenate([np.zeros(n_zeros, np.int32), *groups], dtype=np.int32)
        flat_offsets[n_zeros:] *= strides[is_axis].astype(np.int32).repeat(sizes)
        flat_offsets[n_zeros:] += first_cells[is_axis].astype(np.int32).repeat(sizes)

        values = np.concatenate([table.flat_values for table in tables])
        n_cells, n_outputs = values.shape
        if is_shift_invariant:
            values = values[:, 1:] - values[:, :1]
        n_summed = values.shape[1]
        if n_summed == 1:
            points = np.zeros((n_cells, 1), np.float32)
        else:
            points = kernels.padded_zeros(n_cells, n_summed, dtype=np.float32)
        points[:, :n_summed] = values
        return cls(layout, flat_offsets, points, n_outputs - n_summed, n_outputs)

    def total(self, bins: np.ndarray, backend: kernels.Backend) -> np.ndarray:
        """(outputs, rows), for `bins` of (columns, rows)."""
        sums = np.zeros((bins.shape[1], self.points.shape[1]), np.float32)
        _sum_points(backend, bins, self.layout, self.offsets, self.points, sums)
        totals = np.zeros((self.n_outputs, len(sums)))
        totals[self.first_output :] = sums[:, : self.n_outputs - self.first_output].T
        return totals

    def choose_backend(self, n_rows: int) -> kernels.Backend:
        seconds_per_lookup = 1.2e-8 + 5e-10 * self.points.shape[1]
        return kernels.choose_backend(3e-5 + n_rows * len(self.layout) * seconds_per_lookup)


@kernels.dispatch("scorecard.sum_points")
def _sum_points(
    bins: np.ndarray, layout: np.ndarray, offsets: np.ndarray, points: np.ndarray, sums: np.ndarray
) -> None:
    chunk_size = 1 + _CHUNK_POINTS // (sums.size + 1)
    for first in range(0, len(layout), chunk_size):
        columns, starts = layout[first : first + chunk_size].transpose(1, 2, 0)
        cells = offsets.take(bins[columns] + starts[..., None]).sum(axis=0)
        sums += points.take(cells, axis=0).sum(axis=0)


class PackedTerms:
    """The tables of many terms, packed so that any one term can be summed over many rows."""

    def __init__(self, terms: dict[tuple[int, ...], list[LookupTable]], n_rows: int) -> None:
        # Each reads the bins of its own columns alone.
        tables = [
            LookupTable(tuple(range(len(columns))), groups, values)
            for of_term in terms.values()
            for columns, groups, values in of_term
        ]
        self._packed = PackedTables.of(tables, is_shift_invariant=False)
        self._backend = self._packed.choose_backend(n_rows)
        bounds = pairwise(accumulate(map(len, terms.values()), initial=0))
        self._spans = dict(zip(terms, (slice(*pair) for pair in bounds), strict=True))

    def points(self, columns: tuple[int, ...], bins: BinsByColumn) -> np.ndarray:
        """(..., outputs). The bins of the columns broadcast together."""
        stacked = np.array(np.broadcast_arrays(*(bins[column] for column in columns)), np.int32)
        term = replace(self._packed, layout=self._packed.layout[self._spans[columns]])
        totals = term.total(stacked.reshape(len(columns), -1), self._backend)
        return np.ascontiguousarray(totals.T).reshape(*stacked.shape[1:], -1)


def group_into_terms(tables: Sequence[LookupTable]) -> dict[tuple[int, ...], list[LookupTable]]:
    """By set of columns, the tables that add up to its main effect or pure interaction."""
    terms: dict[tuple[int, ...], list[LookupTable]] = {}
    for table in tables:
        for part in _separate_pairs(table):
            terms.setdefault(part.columns, []).append(part)
    return terms


def _separate_pairs(table: LookupTable) -> Iterator[LookupTable]:
    """Tables that add up to it, of which each is 0 wherever one of its columns is unknown."""
    columns, groups, remainder = table
    if len(columns) == 3:
        for first, second in combinations(range(3), 2):
            third = 3 - first - second
            face = table.values.take([0], axis=third)
            remainder = remainder - face
            pair = columns[first], columns[second]
            yield LookupTable(pair, (groups[first], groups[second]), face.squeeze(third))
    yield LookupTable(columns, groups, remainder)


class MainEffectsFormat(Format):
    """A table for each column, saved as one array of all their `values`."""

    def __init__(self, values: Array, n_bins: Callable[[Known], np.ndarray]) -> None:
        self._values = values
        self._n_bins = n_bins

    def encode(self, value: Sequence[LookupTable], kind: Any) -> np.ndarray:
        return self._values.encode(_joined_values(value), np.ndarray)

    def decode(self, saved: Any, kind: Any, known: Known, name: str) -> tuple[LookupTable, ...]:
        values = self._values.decode(saved, np.ndarray, known, name)
        n_bins = self._n_bins(known)
        require(len(values) == n_bins.sum() * known.n_outputs, "its tables do not add up")
        by_column = np.split(values.reshape(-1, known.n_outputs), np.cumsum(n_bins))[:-1]
        return tuple(LookupTable.main_effect(*numbered) for numbered in enumerate(by_column))


class InteractionsFormat(Format):
    """Tables of two or three columns, joined, since hundreds of records would be slow to load."""

    _COLUMNS = Array(np.int64, None, MAX_ORDER)  # padded with -1
    _GROUPS = Array(np.uint8, None)

    def __init__(self, values: Array, n_bins: Callable[[Known], np.ndarray]) -> None:
        self._values = values
        self._n_bins = n_bins

    def encode(self, value: Sequence[LookupTable], kind: Any) -> State:
        columns = np.full((len(value), MAX_ORDER), -1, np.int64)
        groups = [np.zeros(0, np.uint8)]
        for position, table in enumerate(value):
            columns[position, : len(table.columns)] = table.columns
            groups.extend(table.groups)
        values = self._values.encode(_joined_values(value), np.ndarray)
        return {"columns": columns, "groups": np.concatenate(groups), "values": values}

    def decode(self, saved: State, kind: Any, known: Known, name: str) -> tuple[LookupTable, ...]:
        padded_columns = self._COLUMNS.decode(saved["columns"], np.ndarray, known, name)
        unread_groups = self._GROUPS.decode(saved["groups"], np.ndarray, known, name)
        unread_values = self._values.decode(saved["values"], np.ndarray, known, name)
        n_bins = self._n_bins(known).tolist()
        damaged = "its tables do not add up"
        tables = []
        for padded in padded_columns.tolist():
            columns = tuple(padded[:2] if padded[2] < 0 else padded)
            require(all(low < high for low, high in pairwise((-1, *columns, len(n_bins)))), damaged)
            groups = []
            for column in columns:
                require(len(unread_groups) >= n_bins[column], damaged)
                groups.append(unread_groups[: n_bins[column]])
                unread_groups = unread_groups[n_bins[column] :]
            shape = [int(of_bins.max()) + 1 for of_bins in groups] + [known.n_outputs]
            require(len(unread_values) >= prod(shape), damaged)
            values = unread_values[: prod(shape)].reshape(shape)
            unread_values = unread_values[prod(shape) :]
            tables.append(LookupTable(columns, tuple(groups), values))
        require(not len(unread_groups) and not len(unread_values), damaged)
        return tuple(tables)


def _joined_values(tables: Sequence[LookupTable]) -> np.ndarray:
    return np.concatenate([np.zeros(0, np.int32), *(table.values.ravel() for table in tables)])
