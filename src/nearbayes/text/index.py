"""Exact nearest-neighbour search among texts, sparse rows or vectors.

No tree helps in so many dimensions. So the search estimates the cost of every pair, bounds each
query's k-th cost, and drops the rows beyond that. Only the few that are left get exact costs, and
callers see only those, as `Matches`.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from nearbayes import kernels
from nearbayes.core.blas import one_blas_thread
from nearbayes.core.messages import say
from nearbayes.core.runner import Result
from nearbayes.core.threads import map_chunks
from nearbayes.kernels import Backend
from nearbayes.text.costs import ColumnCosts, CosineCosts, DenseCosineCosts, Pairs
from nearbayes.text.matrix import TokenMatrix
from nearbayes.text.selection import select_lowest
from nearbayes.text.vectors import VectorColumn

_NUMPY_SECONDS_PER_PAIR = 2e-8
# A block's estimates should fit in the cache. But it should also have enough queries to share each
# pass over the rows, as long as their estimates fit in memory.
_CACHED_PAIRS = 1 << 19
_PREFERRED_QUERIES = 16
_MAX_PAIRS = 1 << 23
# A chunk is some blocks, which share the fixed cost of refining and summarizing. If all its pairs
# are tied, they all match.
_CHUNK_PAIRS = 1 << 21
_CHUNKS_PER_THREAD = 2

# The exact costs of other columns between a block of the queries and all rows: (queries, rows).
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


class _CostLimit(NamedTuple):
    """The highest cost that matches."""

    tie_tolerance: float
    max_cost: float

    def of(self, kth_costs: np.ndarray) -> np.ndarray:
        return np.minimum(kth_costs * (1 + self.tie_tolerance), self.max_cost)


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
        no more than the fraction `tie_tolerance` match too. No row above `max_cost` matches.
        """
        first = queries[0]
        n_queries = len(first) if isinstance(first, VectorColumn) else first.matrix.shape[0]
        backend = kernels.choose_backend(_NUMPY_SECONDS_PER_PAIR * n_queries * len(self))
        vectors = self._vectorize(queries)
        limit = _CostLimit(tie_tolerance, max_cost)
        column = self._columns[0]
        is_alone = len(self._columns) == 1 and not extra_costs

        def search_chunk(chunk: slice) -> Result:
            if is_alone and isinstance(column, CosineCosts):
                pairs = column.shortlist(vectors[0][chunk], k, tie_tolerance, max_cost, backend)
            else:
                pairs = self._shortlist(vectors, chunk, k, limit, extra_costs, backend)
            return summarize(_within_limit(Matches(chunk, *pairs), k, limit))

        chunk_size = _chunk_size(len(self), n_queries, threads)
        return self._map_chunks(search_chunk, n_queries, chunk_size, backend, threads)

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

        block_size = _block_size(len(self))
        chunks = self._map_chunks(measure_chunk, len(positions), block_size, backend, threads)
        return np.hstack(chunks).reshape(-1, *positions.shape)

    def _shortlist(
        self,
        vectors: list[Any],
        chunk: slice,
        k: int,
        limit: _CostLimit,
        extra_costs: ExtraCosts | None,
        backend: Backend,
    ) -> Pairs:
        """The chunk's matches and a few dearer pairs, from the sum of the columns' estimates."""

        def select_in(block: slice) -> tuple[np.ndarray, ...]:
            """The pairs' queries and rows, each column's estimates, and then any extra costs."""
            estimates = []
            error: np.ndarray | float = 0.0
            for column, column_vectors in zip(self._columns, vectors, strict=True):
                column_estimates, column_error = column.estimate(column_vectors[block], backend)
                estimates.append(column_estimates)
                error = error + column_error
            if extra_costs:
                estimates.append(extra_costs(block, backend))
            # The k-th cost is at most the k-th estimate plus the error. A cost within its limit has
            # an estimate of at most one more error above that.
            totals = reduce(np.add, estimates)
            pairs = select_lowest(totals, k, lambda kth: limit.of(kth + error) + error)
            query_ids, rows = np.divmod(pairs, len(self))
            return query_ids + block.start, rows, *(part.take(pairs) for part in estimates)

        blocks = map(select_in, _blocks(chunk, len(self)))
        query_ids, rows, *estimates = map(np.concatenate, zip(*blocks, strict=True))
        query_ids -= chunk.start
        costs = np.zeros(len(rows))
        for position, column in enumerate(self._columns):
            costs += column.refine(vectors[position][chunk], query_ids, rows, estimates[position])
        if extra_costs:
            costs += estimates[-1]
        return query_ids, rows, costs

    def _vectorize(self, queries: Sequence[TokenMatrix | VectorColumn]) -> list[Any]:
        pairs = zip(self._columns, queries, strict=True)
        return [column.vectorize(tokens) for column, tokens in pairs]

    def _map_chunks(
        self,
        work: Callable[[slice], Result],
        n_queries: int,
        chunk_size: int,
        backend: Backend,
        threads: int,
    ) -> list[Result]:
        # Limiting BLAS must first load SciPy's, which takes longer than a small search does.
        has_vectors = any(isinstance(column, DenseCosineCosts) for column in self._columns)
        must_limit = (has_vectors or not backend.compiled) and n_queries > _block_size(len(self))
        with one_blas_thread() if must_limit else nullcontext():
            return map_chunks(work, n_queries, chunk_size, threads, say("Searching"))


def _block_size(n_rows: int) -> int:
    fits_cache = _CACHED_PAIRS // (n_rows + 1)
    fits_memory = _MAX_PAIRS // (n_rows + 1)
    return max(fits_cache, min(_PREFERRED_QUERIES, fits_memory), 1)


def _chunk_size(n_rows: int, n_queries: int, threads: int) -> int:
    block_size = _block_size(n_rows)
    fits_memory = _CHUNK_PAIRS // (block_size * (n_rows + 1))
    busies_threads = n_queries // (block_size * _CHUNKS_PER_THREAD * threads)
    return block_size * max(min(fits_memory, busies_threads), 1)


def _blocks(chunk: slice, n_rows: int) -> list[slice]:
    """At least one, even of no queries."""
    size = _block_size(n_rows)
    starts = range(chunk.start, chunk.stop, size)
    return [slice(start, min(start + size, chunk.stop)) for start in starts] or [chunk]


def _within_limit(matches: Matches, k: int, limit: _CostLimit) -> Matches:
    chunk, query_ids, rows, costs = matches
    indptr = matches.indptr
    kth_costs = np.full(len(indptr) - 1, np.inf)  # It cuts none of k pairs or fewer.
    for query in np.flatnonzero(np.diff(indptr) > k).tolist():
        kth_costs[query] = np.partition(costs[indptr[query] : indptr[query + 1]], k - 1)[k - 1]
    kept = np.flatnonzero(costs <= limit.of(kth_costs)[query_ids])
    return Matches(chunk, query_ids[kept], rows[kept], costs[kept])
