"""Search in plain NumPy, for jobs that would end before the kernels or a tree were ready."""

from collections.abc import Iterator

import numpy as np

from nearbayes.search.boxes import LEAF_SIZE, boxes_pay, leaf_order, near_box
from nearbayes.search.candidates import find_candidates
from nearbayes.search.neighborhoods import NO_DUPLICATES, ChunkResult, MetricSpace, Neighborhoods
from nearbayes.search.rdists import pair_rdists

_CHUNK_CELLS = 2**16
_CHUNK_QUERIES = 512
_CHUNK_ENTRIES = 2**17


def estimated_seconds(n_queries: int, n_points: int, space: MetricSpace, k: int) -> float:
    """The time of a brute-force search on one core, for rows without many ties."""
    n_columns = len(space.weights)
    n_categories = space.n_categories
    n_batches = 1 + n_queries // _batch_size(space)
    # In nanoseconds.
    scoring_a_pair = (
        0.7 + space.n_numbers * (0.6 if space.manhattan else 0.025) + 0.3 * n_categories
    )
    if boxes_pay(n_queries, n_points, space):
        scoring_a_pair *= n_columns / 6
    reranking_a_query = (k + 4) * (200 + 4 * n_columns)
    preparing_points = (1.5 * n_columns + 10 * n_categories + 5) * n_points * n_batches
    nanoseconds = n_queries * (n_points * scoring_a_pair + reranking_a_query) + preparing_points
    return 3e-4 + 5e-5 * n_categories + nanoseconds / 1e9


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

    def plan(self, queries: np.ndarray, k: int, threads: int) -> tuple[np.ndarray | None, int]:
        if boxes_pay(len(queries), len(self._points), self._space):
            return leaf_order(queries, self._space), _CHUNK_QUERIES
        return None, _CHUNK_QUERIES

    def search(self, queries: np.ndarray, selected: np.ndarray, k: int) -> Iterator[Neighborhoods]:
        """Several batches of queries are yielded together, since each yield has a fixed cost."""
        uses_boxes = boxes_pay(len(queries), len(self._points), self._space)
        find = self._candidates_near_box if uses_boxes else self._candidates
        batch_size = LEAF_SIZE if uses_boxes else _batch_size(self._space)
        batch_size = min(batch_size, _CHUNK_ENTRIES // k + 1, len(selected))
        results = []
        n_entries = 0
        start = 0
        stop = 0
        while stop < len(selected):
            batch = queries[selected[stop : stop + batch_size]]
            candidates = find(batch, k)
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

    def _candidates(self, queries: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray] | None:
        return find_candidates(self._points, self._space, self._centers, queries, k)

    def _candidates_near_box(
        self, queries: np.ndarray, k: int
    ) -> tuple[np.ndarray, np.ndarray] | None:
        near = near_box(self._points, self._space, queries, k)
        points = self._points.take(near, axis=0)
        candidates = find_candidates(points, self._space, self._centers, queries, k)
        if candidates is None:
            return None
        pair_queries, positions = candidates
        return pair_queries, near[positions]

    def _rerank(
        self, queries: np.ndarray, pair_queries: np.ndarray, rows: np.ndarray, k: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Keep the candidates up to the k-th distance: each query's count, rows and distances."""
        chunk_size = _CHUNK_CELLS // queries.shape[1] + 1
        with np.errstate(over="ignore"):
            chunks = []
            for start in range(0, len(rows), chunk_size):
                chunk_queries = queries.take(pair_queries[start : start + chunk_size], axis=0)
                chunk_points = self._points.take(rows[start : start + chunk_size], axis=0)
                chunks.append(pair_rdists(self._space, chunk_queries, chunk_points))
            rdists = np.concatenate(chunks)
            distances = self._space.distances(rdists)
            order = _pair_order(pair_queries, distances, rows)
            pair_queries = pair_queries[order]
            rdists = rdists[order]
            starts = pair_queries.searchsorted(np.arange(len(queries)))
            # Different rdists can have one root, so the k-th in this order may not be the largest.
            radii = rdists[starts[:, None] + np.arange(k)].max(axis=1) * self._space.tie_ratio
        kept = rdists <= radii[pair_queries]
        return np.bincount(pair_queries[kept]), rows[order[kept]], distances[order[kept]]


def _pair_order(pair_queries: np.ndarray, distances: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """By query, distance and row. Two sorts that may use SIMD are quicker than `np.lexsort`."""
    distinct, ranks = np.unique(distances, return_inverse=True)
    # Several queries, at most 2**9, have under 2**23 pairs. So the key fits in 63 bits.
    return np.argsort((pair_queries * len(distinct) + ranks) * (rows.max() + 1) + rows)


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
