"""The general engine: a kd-tree whose leaves are filtered in float32 or in bytes.

This module prepares the points and the queries, and sizes the work. The search itself is in
`kernels.search.traversal`.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, cast

import numpy as np
from numba import typeof

from nearbayes.kernels import aligned_zeros
from nearbayes.kernels.search.bounds import LISTS_START, FloatPoints, QuantizedPoints, QueryGroup
from nearbayes.kernels.search.byte_simd import SUMS_IN_HALVES
from nearbayes.kernels.search.candidates import N_QUEUE_FIELDS, FullCodes, QueryBatch
from nearbayes.kernels.search.coordinates import ByteCodes
from nearbayes.kernels.search.kdtree import MAX_DEPTH, FloatMatrix, KDTree
from nearbayes.kernels.search.top_k import SearchResults, TopK, take_first_k
from nearbayes.kernels.search.traversal import Traversal, search_filtered
from nearbayes.kernels.simd import FLOAT64_LANES, LANES, TILE
from nearbayes.search.kdtree import TreeLayout, as_float_matrix, round_up, row_numbers
from nearbayes.search.neighborhoods import ChunkResult, MetricSpace, Neighborhoods
from nearbayes.search.quantization import (
    MAX_BYTE_COLUMNS,
    NO_COLUMN_SCORES,
    CoordinateScaler,
    ScalarQuantizer,
    with_column_scores,
)

LARGE_LEAF_SIZE = 512
LARGE_GROUP_SIZE = 1024
_SMALL_GROUP_SIZE = 64
# Sums in halves need coarse codes. In this many columns they pass so many far points that finer
# codes, as a second filter, repay their memory.
_MIN_COLUMNS_TO_REFINE = 256
_MAX_REUSED_LOG_SIZE = 2**16  # Scratch space with a shorter log is kept for the next search.
_MAX_LOG_SIZE = 2**21  # Past this many tied points, fewer queries are searched together.

_NO_PANELS = np.zeros((0, 0, LANES), np.int32)
_NOT_QUANTIZED = QuantizedPoints(
    np.zeros(0, np.float32), 1.0, False, 0.0, 0, _NO_PANELS, _NO_PANELS, NO_COLUMN_SCORES
)
_NO_CODES = ByteCodes(np.zeros((0, 0), np.int32), np.zeros((0, 0), np.int32), np.zeros(0))
_compiled_search: Callable[..., int] | None = None

_Scratch = tuple[QueryGroup, TopK, Traversal]


class _ScratchShape(NamedTuple):
    group_size: int
    k: int
    log_size: int
    n_byte_columns: int


class FilteredSearch:
    """A `SearchEngine`. `first_rows` is from `first_occurrences`."""

    def __init__(self, points: np.ndarray, space: MetricSpace, first_rows: np.ndarray) -> None:
        n_columns = points.shape[1]
        uses_bytes = not space.n_categories and n_columns <= MAX_BYTE_COLUMNS
        # Where scanning is cheap or pruning is rare, leaves and groups are large.
        if uses_bytes or n_columns >= 12:
            self._leaf_size = LARGE_LEAF_SIZE
            self._group_size = LARGE_GROUP_SIZE
        else:
            self._leaf_size = 256 if n_columns >= 6 else 64
            self._group_size = _SMALL_GROUP_SIZE
        self._build_tree(points, space, first_rows, points, space)
        if uses_bytes:
            data = self._tree.data
            rows = self._tree.rows
            self._quantizer = ScalarQuantizer.fit(self._scaler, data, rows, space.manhattan)
            self._quantized = self._quantizer.encode_panels(data, rows, projected=False)
            if SUMS_IN_HALVES and not space.manhattan and n_columns >= _MIN_COLUMNS_TO_REFINE:
                self._add_full_codes(self._scaler, projected_fraction=1.0)

    def _build_tree(
        self,
        points: np.ndarray,
        space: MetricSpace,
        first_rows: np.ndarray,
        values: np.ndarray,
        tree_space: MetricSpace,
    ) -> None:
        """Build the tree and the float filter on `values`: the points, or their projection."""
        self._points = points
        self._space = space
        self._quantized = _NOT_QUANTIZED
        self._full_codes = FullCodes(_NO_CODES, 1.0, 1.0)
        self._spare_scratch: list[tuple[_ScratchShape, _Scratch]] = []
        layout = TreeLayout.build(first_rows, values, tree_space, self._leaf_size, LANES)
        self._layout: TreeLayout = layout
        self._tree: KDTree = KDTree(
            as_float_matrix(points),
            layout.rows,
            layout.counts,
            space.n_numbers,
            space.manhattan,
            space.weights,
            layout.nodes,
        )
        self._query_scaler = _fit_query_scaler(values, layout.rows, tree_space)
        n_columns = values.shape[1]
        centers, scales = self._query_scaler
        self._scaler: CoordinateScaler = CoordinateScaler(centers[:n_columns], scales[:n_columns])
        # Scaling keeps the order of values, so the scaled boxes still hold their points.
        corners = layout.bounding_boxes(values).reshape(-1, n_columns)
        scaled_corners = self._scaler.transform(as_float_matrix(corners), row_numbers(corners))
        self._floats = FloatPoints(
            tree_space.n_numbers,
            space.manhattan,
            tree_space.weights,
            boxes=scaled_corners.reshape(len(layout.nodes), 2, -1),
            panels=self._scaler.panels(as_float_matrix(values), layout.rows),
        )

    def _add_full_codes(self, scaler: CoordinateScaler, projected_fraction: float) -> None:
        """Add the second filter. `scaler` is for all the columns."""
        data = self._tree.data
        rows = self._tree.rows
        quantizer = ScalarQuantizer.fit(scaler, data, rows, manhattan=False, for_panels=False)
        self._full_quantizer = quantizer
        codes = quantizer.encode(data, rows, as_queries=False)
        self._full_codes = FullCodes(codes, quantizer.scale, projected_fraction)

    def _full_query_codes(self, data: FloatMatrix, rows: np.ndarray) -> ByteCodes:
        if self._full_codes.points is _NO_CODES:
            return _NO_CODES
        return self._full_quantizer.encode(data, rows, as_queries=False)

    def points(self) -> np.ndarray:
        return self._points

    def plan(self, queries: np.ndarray, k: int, threads: int) -> tuple[np.ndarray | None, int]:
        n_queries = len(queries)
        n_byte_columns = len(self._quantized.origin)
        n_cells = len(self._tree.rows) * (n_byte_columns or len(self._space.weights))
        # Where the tree prunes well, time goes by k more than by the table's size.
        n_scanned = n_cells if n_byte_columns or n_cells < 10**5 else max(n_cells // 64, 10**5)
        # Below about half a millisecond, waking a thread costs more than it saves.
        use_threads = n_queries > TILE and n_queries * (n_scanned + 20_000 * k) > 2**26
        if n_queries <= _SMALL_GROUP_SIZE and not use_threads:
            return None, n_queries
        # A chunk stays short enough for Ctrl-C and progress even if nothing can be pruned.
        max_chunk_size = min(max(2**36 // n_cells, 64), 2**18 // k + 1, 4096)
        n_chunks = -(-n_queries // max_chunk_size)
        if use_threads:
            n_chunks = round_up(n_chunks, threads)
        return self._query_order(queries), -(-n_queries // n_chunks)

    def search(self, queries: np.ndarray, selected: np.ndarray, k: int) -> Iterator[Neighborhoods]:
        data = as_float_matrix(queries)
        rows = selected.astype(np.int32)
        coordinates = self._query_scaler.transform(data, rows)
        codes = _NO_CODES
        full_codes = self._full_query_codes(data, rows)
        if self._quantized is not _NOT_QUANTIZED:
            is_blank = np.isnan(coordinates)
            if is_blank.any():
                self._prepare_for_blanks(full_codes, is_blank)
            codes = self._quantizer.encode(data, rows, as_queries=True)
        home_nodes = self._layout.home_nodes(queries, rows, k)
        no_errors = np.zeros(len(rows))
        batch = QueryBatch(data, rows, coordinates, no_errors, home_nodes, codes, full_codes)
        return self._search_batch(batch, selected, k)

    def _prepare_for_blanks(self, full_codes: ByteCodes, is_blank: np.ndarray) -> None:
        if self._quantized.column_scores is NO_COLUMN_SCORES:
            self._quantized = with_column_scores(self._quantized, self._space.manhattan)
        if full_codes is not _NO_CODES:
            # The second filter cannot skip a column, so it must let every point pass.
            full_codes.errors[is_blank.any(axis=1)] = np.inf

    def nearest(self, queries: np.ndarray, selected: np.ndarray, k: int) -> Iterator[ChunkResult]:
        for neighbors in self.search(queries, selected, k):
            distances = np.empty((len(neighbors.queries), k))
            rows = np.empty(distances.shape, np.int64)
            take_first_k(
                neighbors.starts,
                neighbors.rows,
                neighbors.distances,
                neighbors.next_duplicate,
                distances,
                rows,
            )
            yield neighbors.queries, (distances, rows)

    def _query_order(self, queries: np.ndarray) -> np.ndarray:
        return self._layout.query_order(queries)

    def _search_batch(
        self, batch: QueryBatch, selected: np.ndarray, k: int
    ) -> Iterator[Neighborhoods]:
        """Call the kernel until every query is answered. Ties can need any amount of room."""
        group_size = min(self._group_size, max(len(selected), _SMALL_GROUP_SIZE), 2**17 // k + 1)
        entries_per_query = 2 * k + 32
        filters = self._floats, self._quantized, self._full_codes
        n_done = 0
        while n_left := len(selected) - n_done:
            n_entries = min(n_left, 8 * group_size) * entries_per_query
            results = SearchResults(
                starts=np.empty(n_left + 1, np.int64),
                rows=np.empty(n_entries, np.int32),
                counts=np.empty(n_entries, np.int32),
                rdists=np.empty(n_entries),
            )
            log_size = 8 * group_size * entries_per_query
            shape = _ScratchShape(group_size, k, log_size, len(self._quantized.origin))
            scratch = self._take_scratch(shape)
            n_answered = _search_unchecked(self._tree, filters, batch, n_done, *scratch, results)
            if log_size < _MAX_REUSED_LOG_SIZE:
                self._spare_scratch.append((shape, scratch))
            if not n_answered:
                entries_per_query *= 4
                if 4 * log_size > _MAX_LOG_SIZE:
                    group_size = -(-group_size // 4)
                continue
            stop = results.starts[n_answered]
            yield Neighborhoods(
                selected[n_done : n_done + n_answered],
                results.starts[: n_answered + 1],
                results.rows[:stop],
                results.counts[:stop],
                self._space.distances(results.rdists[:stop]),
                self._layout.next_duplicate,
            )
            n_done += n_answered

    def _take_scratch(self, shape: _ScratchShape) -> _Scratch:
        """Reuse scratch space. For a few queries, allocating it takes longer than searching."""
        try:
            spare_shape, scratch = self._spare_scratch.pop()  # atomic, so safe among threads
        except IndexError:
            return self._allocate_scratch(shape)
        return scratch if spare_shape == shape else self._allocate_scratch(shape)

    def _allocate_scratch(self, shape: _ScratchShape) -> _Scratch:
        size, k, log_size, n_byte_columns = shape
        n_coordinates = len(self._query_scaler.scales)
        padded_size = round_up(size, LANES)
        bounds = np.zeros((2, padded_size), np.int32)
        group = QueryGroup(
            # The extra cache line keeps a query's columns from sharing one cache set.
            coordinates=aligned_zeros((n_coordinates, padded_size + 16), np.float32),
            float_errors=np.empty(size),
            quantization_errors=np.empty(size),
            bounds=bounds,
            float_bounds=bounds[0].view(np.float32),
            byte_bounds=bounds[1, :, None],
            likely_bounds=np.empty(size, np.int32),
            byte_budgets=np.empty(size, np.int64),
            special_columns=np.empty((size, LISTS_START + n_coordinates + 1), np.int32),
            scores=aligned_zeros((self._leaf_size // LANES + 1, TILE, LANES), np.int32),
        )
        top_k = TopK(
            k,
            self._space.tie_ratio,
            smallest=aligned_zeros((size, round_up(k, FLOAT64_LANES))),
            log_members=np.empty(log_size, np.int32),
            log_points=np.empty(log_size, np.int32),
            log_rdists=np.empty(log_size),
            bucket_starts=np.empty(size * (k + 1) + 1, np.int64),
        )
        # More columns make a larger quantisation error, which lets more far points pass.
        max_deferred = size * (min(3 * n_byte_columns, 768) + 4 * k)
        traversal = Traversal(
            home_ranges=np.empty((size, 2), np.int32),
            stack=np.empty(size + MAX_DEPTH, np.int64),
            visitors=np.zeros(size + TILE, np.int64),
            queue=np.empty((max_deferred + 3 * group.scores.size, N_QUEUE_FIELDS), np.int32),
            pending=np.empty((TILE, 2), np.int64),
        )
        return group, top_k, traversal


def _fit_query_scaler(values: np.ndarray, rows: np.ndarray, space: MetricSpace) -> CoordinateScaler:
    """Numbers are centred and weighted, codes stay, and the fractions for blanks become rdists."""
    number_weights, category_weights = np.split(space.weights, [space.n_numbers])
    number_centers = CoordinateScaler.fit(values, rows, number_weights).centers
    centers = np.concatenate([number_centers, np.zeros(2 * space.n_categories)])
    scales = np.concatenate([number_weights, np.ones(space.n_categories), category_weights])
    return CoordinateScaler(centers, scales)


def _search_unchecked(*arguments: Any) -> int:
    """Call the kernel without Numba's check of types, which never vary and take a query's time."""
    global _compiled_search
    if _compiled_search is None:
        _compiled_search = cast(Any, search_filtered).compile(tuple(map(typeof, arguments)))
    return _compiled_search(*arguments)
