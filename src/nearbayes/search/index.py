"""Exact search over a fixed set of points, on whichever engine will finish first."""

from collections.abc import Callable, Iterator
from itertools import chain
from threading import Lock
from typing import TYPE_CHECKING, Any

import numpy as np

from nearbayes import kernels
from nearbayes.core.messages import say
from nearbayes.core.threads import map_chunks
from nearbayes.search.brute_force import BruteForceSearch, estimated_seconds
from nearbayes.search.duplicates import originals, worth_collapsing
from nearbayes.search.neighborhoods import MetricSpace, Neighborhoods, Part

if TYPE_CHECKING:
    from nearbayes.search.engines import Compiled

# Turns some queries' neighbourhoods into arrays that have one row for each of those queries.
Reducer = Callable[[Neighborhoods], tuple[np.ndarray, ...]]

_WIDE = 24
_BRIEF_SECONDS = 2e-3  # A shorter build is not worth putting off.


class ExactIndex:
    """Finite float points, in the `MetricSpace` that the other arguments describe.

    Identical points are searched as one, unless their `tags` (class codes, say) differ.
    Without `copy` it keeps the points themselves, which must then never change.
    """

    # Some engines have a short cut to `nearest`. It gives None unless the queries are few and
    # none is infinite, and it takes either type of float.
    nearest_at_once: Callable[..., tuple[np.ndarray, np.ndarray] | None] | None = None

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
        self.shape = rows, columns = points.shape
        weights = np.ones(columns) if weights is None else np.array(weights, np.float64)
        self._arguments = weights, manhattan, categories, tags
        self.space = _within_range(points, MetricSpace(weights, columns - categories, manhattan))
        self.tags = tags
        points = _aligned_copy(points) if copy else np.ascontiguousarray(points)
        self._engine: BruteForceSearch | Compiled = BruteForceSearch(points, self.space)
        self._building = Lock()
        # A tree is built once scanning has taken as long as building would. That is soon, unless
        # BLAS can scan wide rows. Anyone who makes an index has a few dozen queries in mind.
        building = rows * (1.5e-7 + 1e-8 * columns)
        put_off = columns >= _WIDE and not manhattan and building > _BRIEF_SECONDS
        self._unpaid = building if put_off else 0
        self._engine_for(0 if put_off else 32, k=1, threads=1)

    def map(
        self, queries: np.ndarray, k: int, reduce: Reducer, threads: int, *, collapse: bool = False
    ) -> tuple[np.ndarray, ...]:
        """Search for float64 queries a chunk at a time, and join what `reduce` makes of each.

        With `collapse`, identical queries are searched once and share the result.
        """
        engine = self._engine_for(len(queries), k, threads)

        def reduced(queries: np.ndarray, chosen: np.ndarray, k: int) -> Iterator[Part]:
            return ((found.queries, reduce(found)) for found in engine.search(queries, chosen, k))

        return _gather(engine, reduced, queries, k, threads, collapse)

    def nearest(self, queries: np.ndarray, k: int, threads: int) -> tuple[np.ndarray, ...]:
        """The distances and numbers of exactly k rows, by distance and then row number."""
        if self.nearest_at_once and (answer := self.nearest_at_once(queries, k, threads)):
            return answer
        engine = self._engine_for(len(queries), k, threads)
        return _gather(engine, engine.nearest, queries, k, threads, collapse=True)

    def __getstate__(self) -> tuple[Any, ...]:
        # The packed form suits one processor only.
        return self._engine.points(), *self._arguments

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        ExactIndex.__init__(self, *state[:3], categories=state[3], tags=state[4])

    def _engine_for(self, queries: int, k: int, threads: int) -> "BruteForceSearch | Compiled":
        if isinstance(self._engine, BruteForceSearch) and queries:
            seconds = estimated_seconds(queries, self.shape[0], self.space, k)
            self._unpaid -= seconds
            if kernels.worth_loading(seconds) and self._unpaid < 0:
                from nearbayes.search.engines import build

                with self._building:
                    if isinstance(self._engine, BruteForceSearch):
                        self._engine = build(self._engine.points(), self.space, self.tags, threads)
                        self.nearest_at_once = getattr(self._engine, "nearest_at_once", None)
        return self._engine


def _gather(
    engine: "BruteForceSearch | Compiled",
    answer: Callable[[np.ndarray, np.ndarray, int], Iterator[Part]],
    queries: np.ndarray,
    k: int,
    threads: int,
    collapse: bool,
) -> tuple[np.ndarray, ...]:
    """Have all the queries answered as the engine plans, and put the parts in their order."""
    total = len(queries)
    if total == 0:
        one = _gather(engine, answer, np.zeros((1, queries.shape[1])), k, 1, False)
        return tuple(array[:0] for array in one)
    order, size = engine.plan(queries, k, threads)
    firsts = None
    if order is None and total <= size:
        parts = list(answer(queries, np.arange(total), k))
        if len(parts) == 1:
            return parts[0][1]
    else:
        chosen = np.arange(total) if order is None else order
        if collapse and worth_collapsing(queries):
            firsts = originals(queries)
            chosen = chosen[firsts[chosen] == chosen]

        def work(chunk: slice) -> list[Part]:
            return list(answer(queries, chosen[chunk], k))

        parts = list(chain(*map_chunks(work, len(chosen), size, threads, say("Searching"))))
    answered, places = np.concatenate([some for some, _ in parts]), np.empty(total, np.intp)
    places[answered] = np.arange(len(answered))
    places = places if firsts is None else places[firsts]
    joined = map(np.concatenate, zip(*(arrays for _, arrays in parts), strict=True))
    return tuple(array.take(places, axis=0) for array in joined)


def _aligned_copy(points: np.ndarray) -> np.ndarray:
    """So that a row lies on as few cache lines as it can."""
    copy = kernels.aligned_zeros(points.shape, points.dtype)
    copy[:] = points
    return copy


def _within_range(points: np.ndarray, space: MetricSpace) -> MetricSpace:
    """The same space, in a unit in which squares of typical differences are ordinary floats."""
    if not space.numbers:
        return space
    weights = space.weights[: space.numbers]
    sample = points[:: len(points) // 16 + 1, : space.numbers].astype(np.float64) / 2
    with np.errstate(over="ignore"):
        gaps = (np.abs(sample[1:] - sample[:-1]) * weights).max(axis=1)
        gaps = np.sort(gaps[gaps > 0])
        if not len(gaps):
            halves = points[:, : space.numbers].astype(np.float64) / 2
            gaps = (np.ptp(halves, axis=0) * weights).max(keepdims=True)
    exponent = int(np.clip(np.frexp(gaps[len(gaps) // 2])[1], -1000, 1000))
    has_categories = space.numbers < len(space.weights)
    if abs(exponent) < 20 or (has_categories and exponent < 0):
        return space
    power = np.where(np.arange(len(space.weights)) < space.numbers, 1, 1 if space.manhattan else 2)
    return space._replace(weights=np.ldexp(space.weights, -exponent * power), unit=2.0**exponent)
