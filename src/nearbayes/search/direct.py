"""Search in plain NumPy, for jobs that end before Numba would have loaded."""

from collections.abc import Iterator

import numpy as np

from nearbayes.search.neighborhoods import NO_COPIES, Neighborhoods, Space
from nearbayes.table.rows import BLANK

_PAIRS_AT_ONCE = 2**14  # Eight partial sums of this many pairs stay in the cache.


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
        return None, max(1, _PAIRS_AT_ONCE // self._columns.shape[1])

    def search(self, queries: np.ndarray, chosen: np.ndarray, k: int) -> Iterator[Neighborhoods]:
        with np.errstate(over="ignore"):
            costs = self._costs(queries[chosen])
            limits = np.partition(costs, k - 1, axis=1)[:, k - 1, None] * self._space.tie
            owners, rows = np.nonzero(costs <= limits)
            distances = self._space.distances(costs[owners, rows])
        order = np.lexsort((distances, owners))
        starts = np.searchsorted(owners, np.arange(len(chosen) + 1))
        counts = np.ones(len(rows), np.int32)
        yield Neighborhoods(chosen, starts, rows[order], counts, distances[order], NO_COPIES)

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
