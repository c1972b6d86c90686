"""Exact search over a fixed set of points, on whichever engine will finish first."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from nearbayes import kernels
from nearbayes.messages import say
from nearbayes.search.direct import DirectSearch, estimated_seconds
from nearbayes.search.neighborhoods import Neighborhoods, Space
from nearbayes.search.repeats import originals, worth_collapsing
from nearbayes.threads import map_chunks

if TYPE_CHECKING:
    from nearbayes.search.tree import TreeSearch

# Turns some queries' neighbourhoods into arrays that have one row for each of those queries.
Reduce = Callable[[Neighborhoods], tuple[np.ndarray, ...]]


class Index:
    """Finite float points, in the `Space` that the other arguments describe.

    Identical points are searched as one, unless their `tags` (class codes, say) differ.
    """

    def __init__(
        self,
        points: np.ndarray,
        weights: np.ndarray | None = None,
        manhattan: bool = False,
        *,
        categories: int = 0,
        tags: np.ndarray | None = None,
    ) -> None:
        self.shape = rows, columns = points.shape
        weights = np.ones(columns) if weights is None else np.array(weights, np.float64)
        self._arguments = weights, manhattan, categories, tags
        self.space = _within_range(points, Space(weights, columns - categories, manhattan))
        self.tags = tags
        # Anyone who builds an index has a few dozen queries in mind.
        self._engine: DirectSearch | TreeSearch = (
            self._compiled(points)
            if kernels.worth_loading(estimated_seconds(32, rows, columns))
            else DirectSearch(points, self.space)
        )

    def map(
        self, queries: np.ndarray, k: int, reduce: Reduce, threads: int, *, collapse: bool = False
    ) -> tuple[np.ndarray, ...]:
        """Search for float64 queries a chunk at a time, and join what `reduce` makes of each.

        With `collapse`, identical queries are searched once and share the result.
        """
        return self._map(self._engine_for(queries), queries, k, reduce, threads, collapse)

    def nearest(self, queries: np.ndarray, k: int, threads: int) -> tuple[np.ndarray, ...]:
        """The distances and numbers of exactly k rows, by distance and then row number."""
        engine = self._engine_for(queries)
        return self._map(engine, queries, k, lambda found: engine.first(found, k), threads, True)

    def __getstate__(self) -> tuple[Any, ...]:
        # The packed form suits one processor only.
        return self._engine.points(), *self._arguments

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        Index.__init__(self, *state[:3], categories=state[3], tags=state[4])

    def _compiled(self, points: np.ndarray) -> "TreeSearch":
        from nearbayes.search.tree import TreeSearch

        return TreeSearch(points, self.space, self.tags)

    def _engine_for(self, queries: np.ndarray) -> "DirectSearch | TreeSearch":
        engine = self._engine
        if isinstance(engine, DirectSearch) and kernels.worth_loading(
            estimated_seconds(len(queries), *self.shape)
        ):
            engine = self._engine = self._compiled(np.ascontiguousarray(engine.points()))
        return engine

    def _map(
        self,
        engine: "DirectSearch | TreeSearch",
        queries: np.ndarray,
        k: int,
        reduce: Reduce,
        threads: int,
        collapse: bool,
    ) -> tuple[np.ndarray, ...]:
        total = len(queries)
        if total == 0:
            one = self._map(engine, np.zeros((1, queries.shape[1])), k, reduce, 1, False)
            return tuple(array[:0] for array in one)
        order, size = engine.plan(queries, k, threads)
        if order is None:
            order = np.arange(total)
            if total <= size:
                parts = [reduce(found) for found in engine.search(queries, order, k)]
                return parts[0] if len(parts) == 1 else _joined(parts)
        firsts = originals(queries) if collapse and worth_collapsing(queries) else None
        if firsts is not None:
            order = order[firsts[order] == order]

        def work(chunk: slice) -> list[tuple[np.ndarray, ...]]:
            return [reduce(found) for found in engine.search(queries, order[chunk], k)]

        chunks = map_chunks(work, len(order), size, threads, say("Searching"))
        places = np.empty(total, np.intp)
        places[order] = np.arange(len(order))
        places = places if firsts is None else places[firsts]
        joined = _joined([part for chunk in chunks for part in chunk])
        return tuple(array.take(places, axis=0) for array in joined)


def _joined(parts: list[tuple[np.ndarray, ...]]) -> tuple[np.ndarray, ...]:
    return tuple(np.concatenate(arrays) for arrays in zip(*parts, strict=True))


def _within_range(points: np.ndarray, space: Space) -> Space:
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
