"""Search in few columns of numbers, on a kernel that costs little to call."""

import math
from collections.abc import Iterator

import numpy as np

from nearbayes.kernels import aligned_zeros
from nearbayes.kernels.narrow import NarrowTree, search_narrow
from nearbayes.kernels.tree import MAX_DEPTH
from nearbayes.kernels.vectors import EXACT_LANES
from nearbayes.search.neighborhoods import Neighborhoods, Part, MetricSpace
from nearbayes.search.partition import Partition, rounded_up

_ENTRIES_AT_ONCE = 2**15  # Their results stay in the cache.
# Work is counted so that 2^16 of it takes about half a millisecond.
_WORTH_SHARING, _WORTH_SORTING = 3 * 2**14, 2**19
_LEAST_ROOM = 6 * MAX_DEPTH
_NOT_WANTED = np.empty((0, 0)), np.empty((0, 0), np.int64)


class NarrowSearch:
    def __init__(self, points: np.ndarray, space: MetricSpace, firsts: np.ndarray) -> None:
        self._space, self._size, self._columns = space, *points.shape
        columns = self._columns
        self._partition = parts = Partition.grow(
            firsts, points, space, 16 if columns == 1 else 32, EXACT_LANES
        )
        ordered = points.take(np.pad(parts.rows, (0, -len(parts.rows) % EXACT_LANES)), axis=0)
        self._panels = aligned_zeros((len(ordered) // EXACT_LANES, columns, EXACT_LANES))
        self._panels[:] = ordered.reshape(-1, EXACT_LANES, columns).swapaxes(1, 2)
        self._tree = tuple(
            NarrowTree(
                self._panels, parts.rows, parts.counts, parts.next_copy, space.manhattan,
                space.tie, space.unit, space.weights, parts.nodes, parts.cuts, parts.boxes(points),
            )
        )  # fmt: skip
        self._spare: list[tuple[np.ndarray, np.ndarray]] = []

    def points(self) -> np.ndarray:
        """The rows as they were given."""
        rows, next_copy = self._partition.rows, self._partition.next_copy
        points = np.empty((self._size, self._columns))
        points[rows] = self._panels.swapaxes(1, 2).reshape(-1, points.shape[1])[: len(rows)]
        for row in np.flatnonzero(next_copy):
            points[next_copy[row]] = points[row]
        return points

    def plan(self, queries: np.ndarray, k: int, threads: int) -> tuple[np.ndarray | None, int]:
        """The order in which to take the queries, if any is better, and how many at a time."""
        total = len(queries)
        work = total * (k + 8) << self._columns
        if work < _WORTH_SORTING:
            return None, total if work < _WORTH_SHARING else -(-total // threads)
        chunks = rounded_up(-(-total // min(_ENTRIES_AT_ONCE // k + 1, 4096)), threads)
        return self._partition.order(queries), -(-total // chunks)

    def search(self, queries: np.ndarray, chosen: np.ndarray, k: int) -> Iterator[Neighborhoods]:
        queries = queries.take(chosen, axis=0)
        room = 2 * (len(chosen) + 8) * k + _LEAST_ROOM
        while len(chosen):
            reals, wholes = _scratch(room)
            done = search_narrow(self._tree, queries, k, reals, wholes, *_NOT_WANTED)
            if done:
                starts = wholes[-3, : done + 1].astype(np.int64)
                rows, counts = wholes[-2:, : starts[-1]]
                yield Neighborhoods(
                    chosen[:done], starts, rows, counts,
                    self._space.distances(reals[-1, : starts[-1]]), self._partition.next_copy,
                )  # fmt: skip
                queries, chosen = queries[done:], chosen[done:]
            if not done or room < _ENTRIES_AT_ONCE:  # Ties can need any amount.
                room *= 4

    def nearest(self, queries: np.ndarray, chosen: np.ndarray, k: int) -> Iterator[Part]:
        queries, room = queries.take(chosen, axis=0), len(chosen) + 16 * k + _LEAST_ROOM
        distances, rows, done = np.empty((len(chosen), k)), np.empty((len(chosen), k), np.int64), 0
        while done < len(chosen):
            left = queries[done:], k, *_scratch(room), distances[done:], rows[done:]
            done += search_narrow(self._tree, *left)
            room = min(4 * room, room + self._size)
        yield chosen, (distances, rows)

    def nearest_at_once(
        self, queries: np.ndarray, k: int, threads: int
    ) -> tuple[np.ndarray, np.ndarray] | None:
        """The short cut that `ExactIndex` describes."""
        total, most = len(queries), _WORTH_SHARING if threads > 1 else _WORTH_SORTING
        if not 0 < total * (k + 8) << self._columns < most or total + k > _LEAST_ROOM:
            return None
        try:
            reals, wholes = scratch = self._spare.pop()
        except IndexError:
            reals, wholes = scratch = _scratch(_LEAST_ROOM)
        answer = distances, rows = np.empty((total, k)), np.empty((total, k), np.int64)
        done = search_narrow(
            self._tree, queries.astype(float, "C"), k, reals, wholes, distances, rows
        )
        self._spare.append(scratch)
        # An infinite distance may come from an infinite query, which the caller should look into.
        return answer if done == total and not math.isinf(reals[-1, 0]) else None


def _scratch(room: int) -> tuple[np.ndarray, np.ndarray]:
    """A line must have room for the queries, for k, and for a path down the tree."""
    room = rounded_up(room, 16) + 16
    return aligned_zeros((4, room)), np.empty((8, room), np.int32)
