"""The engines for few columns of numbers, whose kernels cost little to call."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from nearbayes.kernels import aligned_zeros
from nearbayes.kernels.search.kdtree import MAX_DEPTH
from nearbayes.kernels.search.low_dimensional import (
    LEAF_SIZE,
    LowDimensionalTree,
    search_low_dimensional,
)
from nearbayes.kernels.search.one_column import SortedColumn, search_one_column
from nearbayes.kernels.simd import FLOAT64_LANES
from nearbayes.search.kdtree import TreeLayout, distinct_rows, duplicates_of, round_up
from nearbayes.search.neighborhoods import ChunkResult, MetricSpace, Neighborhoods

_CHUNK_ENTRIES = 2**15  # Their results stay in the cache.
# Work is queries x (k + 8) x 2^columns, and 2^16 of it takes about a quarter of a millisecond.
_MIN_WORK_FOR_THREADS = 2**16
_MIN_WORK_FOR_SORTING = 2**19
_MIN_SCRATCH_SIZE = 6 * MAX_DEPTH
_NO_OUTPUTS = np.empty((0, 0)), np.empty((0, 0), np.int64)


class LowDimensionalSearch:
    """A `SearchEngine` on a plain kd-tree. `first_rows` is from `first_occurrences`."""

    _kernel: Callable[..., int] = staticmethod(search_low_dimensional)

    def __init__(self, points: np.ndarray, space: MetricSpace, first_rows: np.ndarray) -> None:
        self._space = space
        self._n_rows, self._n_columns = points.shape
        structure = self._build(points, first_rows)
        self._rows = structure.rows
        self._next_duplicate = structure.next_duplicate
        self._fields = tuple(structure)  # Numba takes a plain tuple more quickly.
        self._spare_scratch: list[tuple[np.ndarray, np.ndarray]] = []

    def _build(
        self, points: np.ndarray, first_rows: np.ndarray
    ) -> LowDimensionalTree | SortedColumn:
        """What the kernel searches. It also sets `_values`, the points as (points, columns)."""
        space = self._space
        layout = TreeLayout.build(first_rows, points, space, LEAF_SIZE, LEAF_SIZE)
        self._layout = layout
        n_points = len(layout.rows)
        # The kernel reads LEAF_SIZE values from the start of a leaf, however short that is.
        columns = aligned_zeros((self._n_columns, round_up(n_points, FLOAT64_LANES) + LEAF_SIZE))
        self._values = columns.T[:n_points]
        self._values[:] = points.take(layout.rows, axis=0)
        return LowDimensionalTree(
            columns,
            layout.rows,
            np.pad(layout.counts, (0, LEAF_SIZE if len(layout.counts) else 0)),
            layout.next_duplicate,
            space.manhattan,
            space.tie_ratio,
            space.unit,
            space.weights,
            layout.nodes,
            layout.thresholds,
            layout.bounding_boxes(points),
        )

    def _query_order(self, queries: np.ndarray) -> np.ndarray:
        return self._layout.query_order(queries)

    def points(self) -> np.ndarray:
        """Rebuilt from the kernel's values, so that the engine need not keep a second copy."""
        points = np.empty((self._n_rows, self._n_columns))
        points[self._rows] = self._values
        for row in np.flatnonzero(self._next_duplicate):
            points[self._next_duplicate[row]] = points[row]
        return points

    def plan(self, queries: np.ndarray, k: int, threads: int) -> tuple[np.ndarray | None, int]:
        n_queries = len(queries)
        work = n_queries * (k + 8) << self._n_columns
        if work < _MIN_WORK_FOR_THREADS:
            return None, n_queries
        if work < _MIN_WORK_FOR_SORTING:
            return None, -(-n_queries // threads)
        max_chunk_size = min(_CHUNK_ENTRIES // k + 1, 4096)
        n_chunks = round_up(-(-n_queries // max_chunk_size), threads)
        return self._query_order(queries), -(-n_queries // n_chunks)

    def search(self, queries: np.ndarray, selected: np.ndarray, k: int) -> Iterator[Neighborhoods]:
        queries = queries.take(selected, axis=0)
        scratch_size = 2 * (len(selected) + 8) * k + _MIN_SCRATCH_SIZE
        while len(selected):
            floats, integers = _allocate_scratch(scratch_size)
            n_done = self._kernel(self._fields, queries, k, floats, integers, *_NO_OUTPUTS)
            if n_done:
                starts = integers[-3, : n_done + 1].astype(np.int64)
                rows, counts = integers[-2:, : starts[-1]]
                distances = self._space.distances(floats[-1, : starts[-1]])
                yield Neighborhoods(
                    selected[:n_done], starts, rows, counts, distances, self._next_duplicate
                )
                queries = queries[n_done:]
                selected = selected[n_done:]
            if not n_done or scratch_size < _CHUNK_ENTRIES:  # Ties can need any amount of room.
                scratch_size *= 4

    def nearest(self, queries: np.ndarray, selected: np.ndarray, k: int) -> Iterator[ChunkResult]:
        queries = queries.take(selected, axis=0).astype(np.float64, copy=False)
        scratch_size = len(selected) + 16 * k + _MIN_SCRATCH_SIZE
        distances = np.empty((len(selected), k))
        rows = np.empty((len(selected), k), np.int64)
        n_done = 0
        while n_done < len(selected):
            floats, integers = _allocate_scratch(scratch_size)
            outputs = distances[n_done:], rows[n_done:]
            n_done += self._kernel(self._fields, queries[n_done:], k, floats, integers, *outputs)
            scratch_size = min(4 * scratch_size, scratch_size + self._n_rows)
        yield selected, (distances, rows)

    def fast_nearest(
        self, queries: np.ndarray, k: int, threads: int
    ) -> tuple[np.ndarray, np.ndarray] | None:
        """The fast path that `ExactIndex` describes."""
        n_queries = len(queries)
        work = n_queries * (k + 8) << self._n_columns
        max_work = _MIN_WORK_FOR_THREADS if threads > 1 else _MIN_WORK_FOR_SORTING
        if not 0 < work < max_work or n_queries + k > _MIN_SCRATCH_SIZE:
            return None
        try:
            scratch = self._spare_scratch.pop()  # atomic, so safe among threads
        except IndexError:
            scratch = _allocate_scratch(_MIN_SCRATCH_SIZE)
        floats, integers = scratch
        distances = np.empty((n_queries, k))
        rows = np.empty((n_queries, k), np.int64)
        queries = queries.astype(float, "C")
        n_done = self._kernel(self._fields, queries, k, floats, integers, distances, rows)
        max_radius = floats[-1, 0]  # read before another thread can take the scratch
        self._spare_scratch.append(scratch)
        # An infinite radius may come from an infinite query, which the caller should look into.
        if n_done < n_queries or math.isinf(max_radius):
            return None
        return distances, rows


class OneColumnSearch(LowDimensionalSearch):
    """In one column, sorting the points does the work of the tree."""

    _kernel = staticmethod(search_one_column)

    def _build(self, points: np.ndarray, first_rows: np.ndarray) -> SortedColumn:
        space = self._space
        rows = distinct_rows(first_rows)
        rows = rows[np.argsort(points[rows, 0])]
        values = np.concatenate([[-np.inf], points[rows, 0], [np.inf]])
        self._values = values[1:-1, None]
        counts, next_duplicate = duplicates_of(rows, first_rows)
        return SortedColumn(
            values,
            rows,
            counts,
            next_duplicate,
            space.manhattan,
            space.tie_ratio,
            space.unit,
            float(space.weights[0]),
        )

    def _query_order(self, queries: np.ndarray) -> np.ndarray:
        return np.argsort(queries[:, 0])


def _allocate_scratch(size: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row must have room for the queries, for k, and for a path down the tree."""
    size = round_up(size, 16) + 16
    return aligned_zeros((4, size)), np.empty((8, size), np.int32)
