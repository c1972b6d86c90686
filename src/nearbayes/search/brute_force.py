"""Search in plain NumPy, for jobs that would end before the kernels or a tree were ready."""

from collections.abc import Iterator

import numpy as np

from nearbayes.core.codes import BLANK
from nearbayes.search.candidates import find_candidates
from nearbayes.search.neighborhoods import NO_DUPLICATES, ChunkResult, MetricSpace, Neighborhoods

_CHUNK_CELLS = 2**16
_CHUNK_QUERIES = 512
_CHUNK_ENTRIES = 2**17
_KERNEL_LANES = 8  # `simd.FLOAT64_LANES`, which cannot be imported without Numba


def estimated_seconds(n_queries: int, n_points: int, space: MetricSpace, k: int) -> float:
    """The time of a brute-force search on one core, for rows without many ties."""
    n_columns = len(space.weights)
    n_categories = space.n_categories
    n_batches = 1 + n_queries // _batch_size(space)
    # In nanoseconds.
    scoring_a_pair = (
        0.7 + space.n_numbers * (0.6 if space.manhattan else 0.025) + 0.3 * n_categories
    )
    reranking_a_query = (k + 4) * (550 + 4 * n_columns)
    preparing_points = (1.5 * n_columns + 10 * n_categories + 5) * n_points * n_batches
    nanoseconds = n_queries * (n_points * scoring_a_pair + reranking_a_query) + preparing_points
    return 3e-4 + 5e-5 * n_categories + nanoseconds / 1e9


def column_rdists(
    space: MetricSpace, column: int, queries: np.ndarray, values: np.ndarray
) -> np.ndarray:
    """(queries, values): what one column adds to the rdist to points that hold these values."""
    query_values = queries[:, column, None]
    weight = space.weights[column]
    if column < space.n_numbers:
        return _number_terms(query_values, values, weight, space.manhattan)
    to_blank = queries[:, column + space.n_categories, None]
    return _category_terms(query_values, values, weight, to_blank)


class BruteForceSearch:
    """A `SearchEngine` that scores every pair in float32, and re-ranks the candidates."""

    def __init__(self, points: np.ndarray, space: MetricSpace) -> None:
        self._points = points
        self._space = space
        # Centred on a sample's medians, float32 keeps its digits for the differences.
        sample = np.sort(points[:: len(points) // 32 + 1, : space.n_numbers], axis=0)
        self._centers = sample[len(sample) // 2]

    def points(self) -> np.ndarray:
        return self._points

    def plan(self, queries: np.ndarray, k: int, threads: int) -> tuple[None, int]:
        return None, _CHUNK_QUERIES

    def search(self, queries: np.ndarray, selected: np.ndarray, k: int) -> Iterator[Neighborhoods]:
        """Several batches of queries are yielded together, since each yield has a fixed cost."""
        batch_size = min(_batch_size(self._space), _CHUNK_ENTRIES // k + 1, len(selected))
        results = []
        n_entries = 0
        start = 0
        stop = 0
        while stop < len(selected):
            batch = queries[selected[stop : stop + batch_size]]
            candidates = find_candidates(self._points, self._space, self._centers, batch, k)
            if candidates is None:
                batch_size = -(-len(batch) // 4)
                continue
            sizes, rows, distances = self._rerank(batch, *candidates, k)
            results.append((sizes, rows, distances))
            n_entries += len(rows)
            stop += len(batch)
            if n_entries > _CHUNK_ENTRIES or stop == len(selected):
                yield _join(selected[start:stop], results)
                results = []
                n_entries = 0
                start = stop

    def nearest(self, queries: np.ndarray, selected: np.ndarray, k: int) -> Iterator[ChunkResult]:
        for neighbors in self.search(queries, selected, k):
            entries = neighbors.starts[:-1, None] + np.arange(k)
            yield neighbors.queries, (neighbors.distances[entries], neighbors.rows[entries])

    def _rerank(
        self, queries: np.ndarray, pair_queries: np.ndarray, rows: np.ndarray, k: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Keep the candidates up to the k-th distance: each query's count, rows and distances."""
        # The sort by distance is stable, and leaves tied rows in this order.
        n_points = len(self._points)
        pair_queries, rows = np.divmod(np.sort(pair_queries * n_points + rows), n_points)
        chunk_size = _CHUNK_CELLS // queries.shape[1] + 1
        with np.errstate(over="ignore"):
            chunks = []
            for start in range(0, len(rows), chunk_size):
                chunk_queries = queries.take(pair_queries[start : start + chunk_size], axis=0)
                chunk_points = self._points.take(rows[start : start + chunk_size], axis=0)
                chunks.append(self._exact_rdists(chunk_queries, chunk_points))
            rdists = np.concatenate(chunks)
            distances = self._space.distances(rdists)
            order = np.lexsort((distances, pair_queries.astype(np.int16)))
            pair_queries = pair_queries[order]
            rdists = rdists[order]
            starts = pair_queries.searchsorted(np.arange(len(queries)))
            # Different rdists can have one root, so the k-th in this order may not be the largest.
            radii = rdists[starts[:, None] + np.arange(k)].max(axis=1) * self._space.tie_ratio
        kept = rdists <= radii[pair_queries]
        return np.bincount(pair_queries[kept]), rows[order[kept]], distances[order[kept]]

    def _exact_rdists(self, queries: np.ndarray, points: np.ndarray) -> np.ndarray:
        """From each query to its point. Summed as the kernel's lanes are, to give the same bits."""
        weights, n_numbers, manhattan, _ = self._space
        to_blanks = queries[:, len(weights) :]
        terms = _number_terms(
            queries[:, :n_numbers], points[:, :n_numbers], weights[:n_numbers], manhattan
        )
        n_vectors, n_left_over = divmod(n_numbers, _KERNEL_LANES)
        n_in_vectors = n_vectors * _KERNEL_LANES
        vectors = terms[:, :n_in_vectors].reshape(len(terms), n_vectors, _KERNEL_LANES)
        # Along any axis but the last, NumPy adds in plain order.
        lanes = vectors.sum(axis=1).T.copy()
        lanes[:n_left_over] += terms.T[n_in_vectors:]
        for category, column in enumerate(range(n_numbers, len(weights))):
            lanes[category % _KERNEL_LANES] += _category_terms(
                queries[:, column], points[:, column], weights[column], to_blanks[:, category]
            )
        for half in (4, 2, 1):
            lanes = lanes[:half] + lanes[half:]
        return lanes[0]


def _batch_size(space: MetricSpace) -> int:
    """How many queries share the cost of converting the points to float32."""
    return min(128 + 8 * len(space.weights), _CHUNK_QUERIES)


def _join(
    queries: np.ndarray, results: list[tuple[np.ndarray, np.ndarray, np.ndarray]]
) -> Neighborhoods:
    sizes, rows, distances = map(np.concatenate, zip(*results, strict=True))
    starts = np.append(0, sizes.cumsum())
    counts = np.ones(len(rows), np.int32)
    return Neighborhoods(queries, starts, rows, counts, distances, NO_DUPLICATES)


def _number_terms(
    query_values: np.ndarray, point_values: np.ndarray, weights: np.ndarray, manhattan: bool
) -> np.ndarray:
    """A NaN, from a blank or from a weight of 0 times an infinite difference, becomes 0."""
    with np.errstate(over="ignore", invalid="ignore"):
        terms = query_values - point_values
        terms *= weights
        if manhattan:
            np.abs(terms, out=terms)
        else:
            np.square(terms, out=terms)
    return np.fmax(terms, 0, out=terms)


def _category_terms(
    query_codes: np.ndarray, point_codes: np.ndarray, weights: np.ndarray, to_blanks: np.ndarray
) -> np.ndarray:
    mismatches = np.where(point_codes == BLANK, to_blanks, query_codes != point_codes)
    return np.where(np.isnan(query_codes), 0, mismatches * weights)
