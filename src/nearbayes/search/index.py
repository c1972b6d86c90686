"""Exact search over a fixed set of points, on whichever engine will finish first."""

from collections.abc import Callable, Iterator
from itertools import chain
from threading import Lock
from typing import Any

import numpy as np

from nearbayes import kernels
from nearbayes.core.messages import say
from nearbayes.core.threads import map_chunks
from nearbayes.search.brute_force import BruteForceSearch, estimated_seconds
from nearbayes.search.duplicates import first_occurrences, merging_backend
from nearbayes.search.neighborhoods import ChunkResult, MetricSpace, Neighborhoods, SearchEngine

# Turns some queries' neighbourhoods into arrays that have one row for each of those queries.
Reducer = Callable[[Neighborhoods], tuple[np.ndarray, ...]]

# A tree is not built at once if BLAS scans the rows quickly, and building would take a while.
_MIN_COLUMNS_TO_DEFER = 24
_MIN_SECONDS_TO_DEFER = 2e-3
_EXPECTED_QUERIES = 32  # Anyone who makes an index has at least a few dozen queries in mind.


class ExactIndex:
    """An index of finite float points, in the `MetricSpace` that the other arguments describe.

    It starts with brute force, and moves to a compiled engine once that is the quicker way.
    Identical points are searched as one, unless their `tags` (class codes, say) differ.
    Without `copy` it keeps the points themselves, which must then never change.
    """

    # Some engines have a fast path for `nearest`, which takes either type of float. It gives None
    # unless the queries are few and none is infinite.
    fast_nearest: Callable[..., tuple[np.ndarray, np.ndarray] | None] | None = None

    def __init__(
        self,
        points: np.ndarray,
        weights: np.ndarray | None = None,
        manhattan: bool = False,
        *,
        categories: int = 0,
        tags: np.ndarray | None = None,
        copy: bool = True,
    ) -> None:
        self.shape = points.shape
        n_points, n_columns = points.shape
        weights = np.ones(n_columns) if weights is None else np.array(weights, np.float64)
        self._arguments = weights, manhattan, categories, tags
        self.space = _rescale(points, MetricSpace(weights, n_columns - categories, manhattan))
        self.tags = tags
        points = _aligned_copy(points) if copy else np.ascontiguousarray(points)
        self._engine: SearchEngine = BruteForceSearch(points, self.space)
        self._build_lock = Lock()

        # A deferred tree is built once brute force has taken as long as building would.
        build_seconds = n_points * (1.5e-7 + 1e-8 * n_columns)
        scans_quickly = n_columns >= _MIN_COLUMNS_TO_DEFER and not manhattan
        if scans_quickly and build_seconds > _MIN_SECONDS_TO_DEFER:
            self._seconds_until_build = build_seconds
        else:
            self._seconds_until_build = 0
            self._engine_for(_EXPECTED_QUERIES, k=1, threads=1)

    def map(
        self, queries: np.ndarray, k: int, reduce: Reducer, threads: int, *, collapse: bool = False
    ) -> tuple[np.ndarray, ...]:
        """Search for float64 queries a chunk at a time, and join what `reduce` makes of each.

        With `collapse`, identical queries are searched once and share the result.
        """
        engine = self._engine_for(len(queries), k, threads)

        def search(queries: np.ndarray, selected: np.ndarray, k: int) -> Iterator[ChunkResult]:
            for neighbors in engine.search(queries, selected, k):
                yield neighbors.queries, reduce(neighbors)

        return _search_in_chunks(engine, search, queries, k, threads, collapse)

    def nearest(self, queries: np.ndarray, k: int, threads: int) -> tuple[np.ndarray, ...]:
        """The distances and numbers of exactly k rows, by distance and then row number.

        The queries may be float32, which a compiled engine reads as they are.
        """
        if self.fast_nearest and (result := self.fast_nearest(queries, k, threads)):
            return result
        engine = self._engine_for(len(queries), k, threads)
        if isinstance(engine, BruteForceSearch):
            queries = queries.astype(np.float64, copy=False)
        return _search_in_chunks(engine, engine.nearest, queries, k, threads, collapse=True)

    def __getstate__(self) -> tuple[Any, ...]:
        # A compiled engine's layout suits one processor only, so only the points are pickled.
        return self._engine.points(), *self._arguments

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        points, weights, manhattan, categories, tags = state
        ExactIndex.__init__(self, points, weights, manhattan, categories=categories, tags=tags)

    def _engine_for(self, n_queries: int, k: int, threads: int) -> SearchEngine:
        if isinstance(self._engine, BruteForceSearch) and n_queries:
            seconds = estimated_seconds(n_queries, self.shape[0], self.space, k)
            self._seconds_until_build -= seconds
            if kernels.choose_backend(seconds).compiled and self._seconds_until_build < 0:
                self._build_compiled_engine(threads)
        return self._engine

    def _build_compiled_engine(self, threads: int) -> None:
        # The twin of brute force is a whole engine, whose modules import Numba.
        from nearbayes.search.engines import build_engine

        with self._build_lock:
            if isinstance(self._engine, BruteForceSearch):
                self._engine = build_engine(self._engine.points(), self.space, self.tags, threads)
                self.fast_nearest = getattr(self._engine, "fast_nearest", None)


def _search_in_chunks(
    engine: SearchEngine,
    search: Callable[[np.ndarray, np.ndarray, int], Iterator[ChunkResult]],
    queries: np.ndarray,
    k: int,
    threads: int,
    collapse: bool,
) -> tuple[np.ndarray, ...]:
    """Call `search` on the chunks that the engine plans, and put the results in query order."""
    n_queries = len(queries)
    if n_queries == 0:  # One dummy query gives the results their shapes and types.
        dummy = np.zeros((1, queries.shape[1]))
        arrays = _search_in_chunks(engine, search, dummy, k, threads=1, collapse=False)
        return tuple(array[:0] for array in arrays)
    order, chunk_size = engine.plan(queries, k, threads)
    if order is None and n_queries <= chunk_size:
        results = list(search(queries, np.arange(n_queries), k))
        return results[0][1] if len(results) == 1 else _join(results, n_queries, None)

    selected = np.arange(n_queries) if order is None else order
    first_rows = None
    backend = merging_backend(n_queries) if collapse else kernels.NUMPY
    if backend.compiled:
        first_rows = first_occurrences(backend, queries)
        selected = selected[first_rows[selected] == selected]

    def search_chunk(chunk: slice) -> list[ChunkResult]:
        return list(search(queries, selected[chunk], k))

    by_chunk = map_chunks(search_chunk, len(selected), chunk_size, threads, say("Searching"))
    return _join(list(chain.from_iterable(by_chunk)), n_queries, first_rows)


def _join(
    results: list[ChunkResult], n_queries: int, first_rows: np.ndarray | None
) -> tuple[np.ndarray, ...]:
    """A row for each query. With `first_rows`, a duplicate gets that of its first occurrence."""
    searched = np.concatenate([queries for queries, _ in results])
    positions = np.empty(n_queries, np.intp)
    positions[searched] = np.arange(len(searched))
    if first_rows is not None:
        positions = positions[first_rows]
    by_output = zip(*(arrays for _, arrays in results), strict=True)
    return tuple(np.concatenate(chunks).take(positions, axis=0) for chunks in by_output)


def _aligned_copy(points: np.ndarray) -> np.ndarray:
    """Aligned, so that a row lies on as few cache lines as it can."""
    copy = kernels.aligned_zeros(points.shape, points.dtype)
    copy[:] = points
    return copy


def _rescale(points: np.ndarray, space: MetricSpace) -> MetricSpace:
    """The same space, in a unit where squared differences neither overflow nor underflow."""
    if not space.n_numbers:
        return space
    exponent = _difference_exponent(points[:, : space.n_numbers], space.weights[: space.n_numbers])
    if abs(exponent) < 20 or (space.n_categories and exponent < 0):
        return space
    # A number's weight is squared with its difference, and a category's is not.
    powers = np.ones(len(space.weights), int)
    if not space.manhattan:
        powers[space.n_numbers :] = 2
    return space._replace(weights=np.ldexp(space.weights, -exponent * powers), unit=2.0**exponent)


def _difference_exponent(numbers: np.ndarray, weights: np.ndarray) -> int:
    """The binary exponent of a typical weighted difference between rows."""
    # Values are halved, so that a difference of two cannot overflow.
    sample = numbers[:: len(numbers) // 16 + 1].astype(np.float64) / 2
    with np.errstate(over="ignore"):
        differences = (np.abs(sample[1:] - sample[:-1]) * weights).max(axis=1)
        differences = np.sort(differences[differences > 0])
        if not len(differences):
            ranges = np.ptp(numbers.astype(np.float64) / 2, axis=0)
            differences = (ranges * weights).max(keepdims=True)
    _, exponent = np.frexp(differences[len(differences) // 2])
    return int(np.clip(exponent, -1000, 1000))
