"""The engine for few columns of numbers: a plain kd-tree, on a kernel that costs little to call."""

import math
from collections.abc import Iterator

import numpy as np

from nearbayes.kernels import aligned_zeros
from nearbayes.kernels.search.kdtree import MAX_DEPTH
from nearbayes.kernels.search.low_dimensional import LowDimensionalTree, search_low_dimensional
from nearbayes.kernels.simd import FLOAT64_LANES
from nearbayes.search.kdtree import TreeLayout, round_up
from nearbayes.search.neighborhoods import ChunkResult, MetricSpace, Neighborhoods

_CHUNK_ENTRIES = 2**15  # Their results stay in the cache.
# Work is queries x (k + 8) x 2^columns, and 2^16 of it takes about half a millisecond.
_MIN_WORK_FOR_THREADS = 3 * 2**14
_MIN_WORK_FOR_SORTING = 2**19
_MIN_SCRATCH_SIZE = 6 * MAX_DEPTH
_NO_OUTPUTS = np.empty((0, 0)), np.empty((0, 0), np.int64)


class LowDimensionalSearch:
    """A `SearchEngine`. `first_rows` is from `first_occurrences`."""

    def __init__(self, points: np.ndarray, space: MetricSpace, first_rows: np.ndarray) -> None:
        self._space = space
        self._n_rows, self._n_columns = points.shape
        leaf_size = 16 if self._n_columns == 1 else 32
        layout = TreeLayout.build(first_rows, points, space, leaf_size, FLOAT64_LANES)
        self._layout = layout
        padded_rows = np.pad(layout.rows, (0, -len(layout.rows) % FLOAT64_LANES))
        by_panel = points.take(padded_rows, axis=0).reshape(-1, FLOAT64_LANES, self._n_columns)
        self._panels = aligned_zeros((len(by_panel), self._n_columns, FLOAT64_LANES))
        self._panels[:] = by_panel.swapaxes(1, 2)
        tree = LowDimensionalTree(
            self._panels,
            layout.rows,
            layout.counts,
            layout.next_duplicate,
            space.manhattan,
            space.tie_ratio,
            space.unit,
            space.weights,
            layout.nodes,
            layout.thresholds,
            layout.bounding_boxes(points),
        )
        self._tree = tuple(tree)  # Numba takes a plain tuple more quickly.
        self._spare_scratch: list[tuple[np.ndarray, np.ndarray]] = []

    def points(self) -> np.ndarray:
        """Rebuilt from the panels, so that the engine need not keep a second copy."""
        rows = self._layout.rows
        next_duplicate = self._layout.next_duplicate
        points = np.empty((self._n_rows, self._n_columns))
        points[rows] = self._panels.swapaxes(1, 2).reshape(-1, self._n_columns)[: len(rows)]
        for row in np.flatnonzero(next_duplicate):
            points[next_duplicate[row]] = points[row]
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
        return self._layout.query_order(queries), -(-n_queries // n_chunks)

    def search(self, queries: np.ndarray, selected: np.ndarray, k: int) -> Iterator[Neighborhoods]:
        queries = queries.take(selected, axis=0)
        scratch_size = 2 * (len(selected) + 8) * k + _MIN_SCRATCH_SIZE
        while len(selected):
            floats, integers = _allocate_scratch(scratch_size)
            n_done = search_low_dimensional(self._tree, queries, k, floats, integers, *_NO_OUTPUTS)
            if n_done:
                starts = integers[-3, : n_done + 1].astype(np.int64)
                rows, counts = integers[-2:, : starts[-1]]
                distances = self._space.distances(floats[-1, : starts[-1]])
                next_duplicate = self._layout.next_duplicate
                yield Neighborhoods(
                    selected[:n_done], starts, rows, counts, distances, next_duplicate
                )
                queries = queries[n_done:]
                selected = selected[n_done:]
            if not n_done or scratch_size < _CHUNK_ENTRIES:  # Ties can need any amount of room.
                scratch_size *= 4

    def nearest(self, queries: np.ndarray, selected: np.ndarray, k: int) -> Iterator[ChunkResult]:
        queries = queries.take(selected, axis=0)
        scratch_size = len(selected) + 16 * k + _MIN_SCRATCH_SIZE
        distances = np.empty((len(selected), k))
        rows = np.empty((len(selected), k), np.int64)
        n_done = 0
        while n_done < len(selected):
            floats, integers = _allocate_scratch(scratch_size)
            n_done += search_low_dimensional(
                self._tree, queries[n_done:], k, floats, integers, distances[n_done:], rows[n_done:]
            )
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
        n_done = search_low_dimensional(self._tree, queries, k, floats, integers, distances, rows)
        max_radius = floats[-1, 0]  # read before another thread can take the scratch
        self._spare_scratch.append(scratch)
        # An infinite radius may come from an infinite query, which the caller should look into.
        if n_done < n_queries or math.isinf(max_radius):
            return None
        return distances, rows


def _allocate_scratch(size: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row must have room for the queries, for k, and for a path down the tree."""
    size = round_up(size, 16) + 16
    return aligned_zeros((4, size)), np.empty((8, size), np.int32)
