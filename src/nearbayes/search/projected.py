"""The engine for wide rows that vary in few directions."""

from collections.abc import Iterator
from threading import Lock

import numpy as np

from nearbayes.kernels.search.candidates import QueryBatch
from nearbayes.search.filtered import LARGE_GROUP_SIZE, LARGE_LEAF_SIZE, FilteredSearch
from nearbayes.search.kdtree import as_float_matrix, row_numbers
from nearbayes.search.neighborhoods import MetricSpace, Neighborhoods
from nearbayes.search.pca import BLOCK_COMPONENTS, N_TREE_COMPONENTS, PrincipalComponents
from nearbayes.search.quantization import CoordinateScaler, ScalarQuantizer

_MAX_OUTLIERS = 32  # So many take about as long to search as an unprojected tree takes to build.


class ProjectedSearch(FilteredSearch):
    """Filters by a PCA projection, and then by the byte codes of all columns.

    The projection does not suit a query with a blank. Nor does it suit an outlier, whose residual
    is so large that most points pass the filter. Both go to an unprojected engine, built on demand.
    """

    def __init__(
        self,
        points: np.ndarray,
        space: MetricSpace,
        first_rows: np.ndarray,
        pca: PrincipalComponents,
        threads: int,
    ) -> None:
        self._pca = pca
        self._first_rows = first_rows
        self._leaf_size = LARGE_LEAF_SIZE
        self._group_size = LARGE_GROUP_SIZE
        data = as_float_matrix(points)
        squared_norms, for_tree, for_bytes = pca.transform(
            data, row_numbers(points), pca.for_tree, pca.for_bytes, threads=threads
        )
        tree_space = MetricSpace(np.ones(N_TREE_COMPONENTS), N_TREE_COMPONENTS, manhattan=False)
        self._build_tree(points, space, first_rows, for_tree, tree_space)

        rows = self._tree.rows
        projected = as_float_matrix(for_bytes)
        scaler = CoordinateScaler.fit(for_bytes, rows, np.ones(pca.for_bytes.n_components))
        self._quantizer = ScalarQuantizer.fit(
            scaler, projected, rows, manhattan=False, block_columns=BLOCK_COMPONENTS
        )
        self._quantized = self._quantizer.encode_panels(projected, rows, projected=True)
        self._add_full_codes(pca.scaler, pca.projected_fraction)

        self._max_residual = 2 * np.quantile(_squared_residuals(squared_norms, for_bytes), 0.99)
        self._n_outliers = 0.0  # so far, beyond an allowance of one query in fifty
        self._unprojected: FilteredSearch | None = None
        self._build_lock = Lock()

    def search(self, queries: np.ndarray, selected: np.ndarray, k: int) -> Iterator[Neighborhoods]:
        data = as_float_matrix(queries)
        rows = selected.astype(np.int32)
        pca = self._pca
        squared_norms, for_tree, for_bytes = pca.transform(data, rows, pca.for_tree, pca.for_bytes)
        unsuited = self._find_unsuited(squared_norms, for_bytes)
        if unsuited.any():
            yield from self._unprojected_engine().search(queries, selected[unsuited], k)
            if unsuited.all():
                return
            selected = selected[~unsuited]
            rows = rows[~unsuited]
            squared_norms = squared_norms[~unsuited]
            for_tree = for_tree[~unsuited]
            for_bytes = for_bytes[~unsuited]
        positions = row_numbers(rows)
        batch = QueryBatch(
            values=data,
            selected=rows,
            coordinates=self._scaler.transform(as_float_matrix(for_tree), positions),
            projection_errors=pca.error_bounds(squared_norms),
            home_nodes=self._layout.home_nodes(for_tree, positions, k),
            codes=self._quantizer.encode(as_float_matrix(for_bytes), positions, as_queries=True),
            full_codes=self._full_query_codes(data, rows),
        )
        yield from self._search_batch(batch, selected, k)

    def _query_order(self, queries: np.ndarray) -> np.ndarray:
        data = as_float_matrix(queries)
        pca = self._pca
        squared_norms, for_tree = pca.transform(data, row_numbers(queries), pca.for_tree)
        # A large residual goes with a large radius, and one such query keeps a whole tile scanning.
        return self._layout.query_order(for_tree, _squared_residuals(squared_norms, for_tree))

    def _find_unsuited(self, squared_norms: np.ndarray, projected: np.ndarray) -> np.ndarray:
        """A mask of the queries with a blank, and of the outliers once there have been many."""
        is_outlier = _squared_residuals(squared_norms, projected) > self._max_residual
        n_outliers = self._n_outliers + np.count_nonzero(is_outlier) - len(is_outlier) / 50
        self._n_outliers = max(n_outliers, 0)
        return np.isnan(squared_norms) | (is_outlier & (self._n_outliers > _MAX_OUTLIERS))

    def _unprojected_engine(self) -> FilteredSearch:
        with self._build_lock:
            if self._unprojected is None:
                self._unprojected = FilteredSearch(self._points, self._space, self._first_rows)
        return self._unprojected


def _squared_residuals(squared_norms: np.ndarray, projected: np.ndarray) -> np.ndarray:
    """The part of each row's squared norm that the projection misses."""
    return squared_norms - np.vecdot(projected, projected)
