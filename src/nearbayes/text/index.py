"""Exact nearest-neighbour search among texts, sparse rows or vectors.

No tree helps in so many dimensions, so the search is by brute force: it estimates the cost of every
pair, a chunk of queries at a time, and then refines the few that may be among the k smallest.
Callers see only those few, as `Matches`.
"""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from nearbayes import kernels
from nearbayes.core.messages import say
from nearbayes.core.runner import Result
from nearbayes.core.threads import map_chunks, one_blas_thread
from nearbayes.kernels import Backend
from nearbayes.text.costs import ColumnCosts
from nearbayes.text.matrix import TokenMatrix
from nearbayes.text.vectors import VectorColumn

_NUMPY_SECONDS_PER_PAIR = 2e-8
# A chunk's costs should fit in the cache. But it should also have enough queries to share each
# pass over the rows, as long as their costs fit in memory.
_CACHED_PAIRS = 1 << 19
_PREFERRED_QUERIES = 16
_MAX_PAIRS = 1 << 23

# The exact costs of other columns between a chunk of the queries and all rows: (queries, rows).
ExtraCosts = Callable[[slice, Backend], np.ndarray]


class Matches(NamedTuple):
    """Pairs of a query and a row, in order of query and then of row."""

    chunk: slice  # the queries that were searched for
    query_ids: np.ndarray  # from 0, within the chunk
    rows: np.ndarray
    costs: np.ndarray

    @property
    def indptr(self) -> np.ndarray:
        """Where each query's pairs start, and then their number."""
        return self.query_ids.searchsorted(np.arange(self.chunk.stop - self.chunk.start + 1))


class SparseIndex:
    """Training rows with one or more token columns. The cost of a pair is the sum over those."""

    def __init__(self, columns: Sequence[ColumnCosts]) -> None:
        self._columns = columns

    def __len__(self) -> int:
        return len(self._columns[0])

    def search(
        self,
        queries: Sequence[TokenMatrix | VectorColumn],
        k: int,
        summarize: Callable[[Matches], Result],
        threads: int,
        *,
        extra_costs: ExtraCosts | None = None,
        tie_tolerance: float = 0.0,
        max_cost: float = math.inf,
    ) -> list[Result]:
        """Find each query's k cheapest rows, and give what `summarize` makes of each chunk's.

        `queries` has the tokens or the vectors of each column. Rows whose cost exceeds the k-th by
        no more than the fraction `tie_tolerance` match too, and with inexact estimates a few dearer
        ones may. No row matches whose estimate is above `max_cost`.
        """
        first = queries[0]
        n_queries = len(first) if isinstance(first, VectorColumn) else first.matrix.shape[0]
        backend = kernels.choose_backend(_NUMPY_SECONDS_PER_PAIR * n_queries * len(self))
        vectors = self._vectorize(queries)

        def search_chunk(chunk: slice) -> Result:
            chunk_vectors = [column_vectors[chunk] for column_vectors in vectors]
            estimates = []
            error: np.ndarray | float = 0.0
            for column, column_vectors in zip(self._columns, chunk_vectors, strict=True):
                column_estimates, column_error = column.estimate(column_vectors, backend)
                estimates.append(column_estimates)
                error = error + column_error
            extra = [extra_costs(chunk, backend)] if extra_costs else []

            def threshold(kth_estimates: np.ndarray) -> np.ndarray:
                # The k-th cost is at most the k-th estimate plus the error. A cost that is tied
                # with it has an estimate of at most one more error above that.
                bounds = (kth_estimates + error) * (1 + tie_tolerance) + error
                return np.minimum(bounds, max_cost)

            query_ids, rows = _select(reduce(np.add, [*extra, *estimates]), k, threshold)
            costs = np.zeros(len(rows))
            for column, column_vectors, estimate in zip(
                self._columns, chunk_vectors, estimates, strict=True
            ):
                costs += column.refine(column_vectors, query_ids, rows, estimate[query_ids, rows])
            if extra:
                costs += extra[0][query_ids, rows]
            return summarize(Matches(chunk, query_ids, rows, costs))

        return self._map_chunks(search_chunk, n_queries, threads)

    def column_costs(
        self, queries: Sequence[TokenMatrix | VectorColumn], positions: np.ndarray, threads: int
    ) -> np.ndarray:
        """(columns, queries, k): the exact costs from each query to its k rows in `positions`."""
        backend = kernels.choose_backend(_NUMPY_SECONDS_PER_PAIR * len(positions) * len(self))
        vectors = self._vectorize(queries)

        def measure_chunk(chunk: slice) -> np.ndarray:
            rows = positions[chunk].ravel()
            query_ids = np.arange(len(rows)) // positions.shape[1]
            costs = []
            for column, column_vectors in zip(self._columns, vectors, strict=True):
                chunk_vectors = column_vectors[chunk]
                estimates = column.estimate(chunk_vectors, backend)[0][query_ids, rows]
                costs.append(column.refine(chunk_vectors, query_ids, rows, estimates))
            return np.array(costs)

        chunks = self._map_chunks(measure_chunk, len(positions), threads)
        return np.hstack(chunks).reshape(-1, *positions.shape)

    def _vectorize(self, queries: Sequence[TokenMatrix | VectorColumn]) -> list[Any]:
        pairs = zip(self._columns, queries, strict=True)
        return [column.vectorize(tokens) for column, tokens in pairs]

    def _map_chunks(
        self, work: Callable[[slice], Result], n_queries: int, threads: int
    ) -> list[Result]:
        chunk_size = _chunk_size(len(self))
        if n_queries <= chunk_size:
            return [work(slice(0, n_queries))]
        with one_blas_thread():
            return map_chunks(work, n_queries, chunk_size, threads, say("Searching"))


def _chunk_size(n_rows: int) -> int:
    fits_cache = _CACHED_PAIRS // (n_rows + 1)
    fits_memory = _MAX_PAIRS // (n_rows + 1)
    return max(fits_cache, min(_PREFERRED_QUERIES, fits_memory), 1)


def _select(
    costs: np.ndarray, k: int, threshold: Callable[[np.ndarray], np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """The query and the row of every cost up to the `threshold` of its query's k-th smallest."""
    n_queries, n_rows = costs.shape
    if not n_rows:
        return np.empty(0, np.intp), np.empty(0, np.intp)
    # The k-th smallest of a sample is an upper bound, and takes a fraction of the time to find.
    stride = max(1, math.isqrt(n_rows // k) // 6)
    upper_bounds = np.partition(costs[:, ::stride], k - 1)[:, k - 1]
    candidates = np.flatnonzero(costs <= threshold(upper_bounds)[:, None])
    query_ids = candidates // n_rows
    candidate_costs = costs.ravel()[candidates]

    indptr = query_ids.searchsorted(np.arange(n_queries + 1)).tolist()
    kth_costs = np.full(n_queries, np.inf)
    for query, (start, stop) in enumerate(pairwise(indptr)):
        if stop - start >= k:
            kth_costs[query] = np.partition(candidate_costs[start:stop], k - 1)[k - 1]
    return np.divmod(candidates[candidate_costs <= threshold(kth_costs)[query_ids]], n_rows)
