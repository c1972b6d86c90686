"""Search in plain NumPy, for jobs that end before Numba would have loaded."""

from collections.abc import Iterator

import numpy as np

from nearbayes.search.neighborhoods import NO_COPIES, Neighborhoods, Space
from nearbayes.table.rows import BLANK

_PAIRS_AT_ONCE = 2**14  # Eight partial sums of this many pairs stay in the cache.
_QUERIES_AT_ONCE, _ENTRIES_AT_ONCE = 512, 2**17


def estimated_seconds(queries: int, rows: int, columns: int) -> float:
    pairs = queries * rows
    # The constant is generous, so that a stream of single rows soon moves to the kernels.
    return 1e-3 + (2e-9 * pairs + 5e-6 * (1 + pairs // _PAIRS_AT_ONCE)) * (columns + 4)


def column_costs(space: Space, column: int, queries: np.ndarray, values: np.ndarray) -> np.ndarray:
    """What one column costs between each query and each of the points' `values`."""
    wanted, weight = queries[:, column, None], space.weights[column]
    if column < space.numbers:
        with np.errstate(over="ignore", invalid="ignore"):
            costs = wanted - values
            costs *= weight
            (np.abs if space.manhattan else np.square)(costs, out=costs)
    else:
        blank = queries[:, column + len(space.weights) - space.numbers, None]
        costs = np.where(values == BLANK, blank, wanted != values) * weight
    costs[np.isnan(queries[:, column]) | (weight == 0)] = 0
    return costs


class DirectSearch:
    def __init__(self, points: np.ndarray, space: Space) -> None:
        self._columns = np.array(points.T, np.float64, order="C")
        self._space = space

    def points(self) -> np.ndarray:
        return self._columns.T

    def plan(self, queries: np.ndarray, k: int, threads: int) -> tuple[None, int]:
        """No order of queries is better than another, and this many are taken at a time."""
        return None, _QUERIES_AT_ONCE

    def search(self, queries: np.ndarray, chosen: np.ndarray, k: int) -> Iterator[Neighborhoods]:
        """Costs come a few queries at a time, but results go on in bulk: each has a fixed cost."""
        size = max(1, _PAIRS_AT_ONCE // self._columns.shape[1])
        found, first, entries = [], 0, 0
        for start in range(0, len(chosen), size):
            stop = min(start + size, len(chosen))
            found.append(self._within_reach(queries[chosen[start:stop]], k))
            entries += len(found[-1][1])
            if entries > _ENTRIES_AT_ONCE or stop == len(chosen):
                sizes, rows, distances = map(np.concatenate, zip(*found, strict=True))
                starts, counts = np.append(0, sizes.cumsum()), np.ones(len(rows), np.int32)
                yield Neighborhoods(chosen[first:stop], starts, rows, counts, distances, NO_COPIES)
                found, first, entries = [], stop, 0

    def _within_reach(self, queries: np.ndarray, k: int) -> tuple[np.ndarray, ...]:
        with np.errstate(over="ignore"):
            costs = self._costs(queries)
            limits = np.partition(costs, k - 1, axis=1)[:, k - 1, None] * self._space.tie
            owners, rows = np.nonzero(costs <= limits)
            distances = self._space.distances(costs[owners, rows])
        order = np.lexsort((distances, owners))
        return np.bincount(owners), rows[order], distances[order]

    @staticmethod
    def first(found: Neighborhoods, k: int) -> tuple[np.ndarray, np.ndarray]:
        entries = found.starts[:-1, None] + np.arange(k)
        return found.distances[entries], found.rows[entries]

    def _costs(self, queries: np.ndarray) -> np.ndarray:
        """Summed in the order of the kernel's eight lanes, so both give the same bits."""
        lanes: dict[int, np.ndarray] = {}
        for column, values in enumerate(self._columns):
            lane = (column if column < self._space.numbers else column - self._space.numbers) % 8
            costs = column_costs(self._space, column, queries, values)
            lanes[lane] = np.add(lanes[lane], costs, out=costs) if lane in lanes else costs
        for half in (4, 2, 1):
            for lane in range(half, 2 * half):
                if lane in lanes:
                    lanes[lane - half] += lanes.pop(lane)
        return lanes[0]
