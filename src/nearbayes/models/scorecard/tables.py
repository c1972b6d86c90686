"""A scorecard's lookup tables: packed for summing, split into terms, and in the model file."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise
from math import prod
from typing import Any

import numpy as np

from nearbayes import kernels
from nearbayes.core.fields import Array, Format, Known
from nearbayes.core.state import State, require
from nearbayes.models.formula import LookupTable
from nearbayes.models.losses import Loss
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
    def of(cls, tables: Sequence[LookupTable], loss: Loss) -> "PackedTables":
        layout = np.zeros((len(tables), 2, MAX_ORDER), np.int64)
        zeros = np.zeros(max(len(table.groups[0]) for table in tables), np.int64)
        offsets = [zeros]
        start = len(zeros)
        n_cells = 0
        for position, table in enumerate(tables):
            layout[position, 0] = table.columns[0]
            for axis, axis_offsets in enumerate(table.offsets):
                layout[position, :, axis] = table.columns[axis], start
                offsets.append(axis_offsets + n_cells if axis == 0 else axis_offsets)
                start += len(axis_offsets)
            n_cells += len(table.flat_values)

        values = np.concatenate([table.flat_values for table in tables])
        n_outputs = values.shape[1]
        if loss.is_shift_invariant:
            values = values[:, 1:] - values[:, :1]
        n_summed = values.shape[1]
        if n_summed == 1:
            points = np.zeros((n_cells, 1), np.float32)
        else:
            points = kernels.padded_zeros(n_cells, n_summed, dtype=np.float32)
        points[:, :n_summed] = values
        flat_offsets = np.concatenate(offsets, dtype=np.int32)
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
