"""Search in plain NumPy, for jobs that would end before the kernels or a tree were ready."""

from collections.abc import Iterator

import numpy as np

from nearbayes.core.codes import BLANK
from nearbayes.search.neighborhoods import NO_DUPLICATES, MetricSpace, Neighborhoods, Part
from nearbayes.search.shortlist import shortlist

_CELLS_AT_ONCE = 2**16
_QUERIES_AT_ONCE, _ENTRIES_AT_ONCE = 512, 2**17
_LANES = 8


def estimated_seconds(queries: int, rows: int, space: MetricSpace, k: int) -> float:
    """On one core, for rows without many ties."""
    columns, categories = len(space.weights), len(space.weights) - space.numbers
    pair = 0.7 + space.numbers * (0.6 if space.manhattan else 0.025) + 0.3 * categories
    placing = (1.5 * columns + 10 * categories + 5) * rows * (1 + queries // _together(space))
    nanoseconds = queries * (rows * pair + (k + 4) * (550 + 4 * columns)) + placing
    return 3e-4 + 5e-5 * categories + nanoseconds / 1e9


def column_costs(
    space: MetricSpace, column: int, queries: np.ndarray, values: np.ndarray
) -> np.ndarray:
    """What one column costs between each query and each of the points' `values`."""
    wanted, weight = queries[:, column, None], space.weights[column]
    if column < space.numbers:
        return _number_costs(wanted, values, weight, space.manhattan)
    blank = queries[:, column + len(space.weights) - space.numbers, None]
    return _category_costs(wanted, values, weight, blank)


class BruteForceSearch:
    def __init__(self, points: np.ndarray, space: MetricSpace) -> None:
        self._points, self._space = points, space
        # Centred on a typical row, float32 keeps its digits for the differences.
        sample = np.sort(points[:: len(points) // 32 + 1, : space.numbers], axis=0)
        self._centers = sample[len(sample) // 2]

    def points(self) -> np.ndarray:
        return self._points

    def plan(self, queries: np.ndarray, k: int, threads: int) -> tuple[None, int]:
        """No order of queries is better than another, and this many are taken at a time."""
        return None, _QUERIES_AT_ONCE

    def search(self, queries: np.ndarray, chosen: np.ndarray, k: int) -> Iterator[Neighborhoods]:
        """Costs come a few queries at a time, but results go on in bulk: each has a fixed cost."""
        size = min(_together(self._space), _ENTRIES_AT_ONCE // k + 1, len(chosen))
        found, first, stop, entries = [], 0, 0, 0
        while stop < len(chosen):
            these = queries[chosen[stop : stop + size]]
            pairs = shortlist(self._points, self._space, self._centers, these, k)
            if pairs is None:
                size = -(-len(these) // 4)
                continue
            found.append(self._within_reach(these, *pairs, k))
            stop, entries = stop + len(these), entries + len(found[-1][1])
            if entries > _ENTRIES_AT_ONCE or stop == len(chosen):
                sizes, rows, distances = map(np.concatenate, zip(*found, strict=True))
                starts, counts = np.append(0, sizes.cumsum()), np.ones(len(rows), np.int32)
                yield Neighborhoods(
                    chosen[first:stop], starts, rows, counts, distances, NO_DUPLICATES
                )
                found, first, entries = [], stop, 0

    def nearest(self, queries: np.ndarray, chosen: np.ndarray, k: int) -> Iterator[Part]:
        for found in self.search(queries, chosen, k):
            entries = found.starts[:-1, None] + np.arange(k)
            yield found.queries, (found.distances[entries], found.rows[entries])

    def _within_reach(
        self, queries: np.ndarray, owners: np.ndarray, rows: np.ndarray, k: int
    ) -> tuple[np.ndarray, ...]:
        # The sort below is stable, and leaves tied rows in this order.
        owners, rows = np.divmod(np.sort(owners * len(self._points) + rows), len(self._points))
        size = _CELLS_AT_ONCE // queries.shape[1] + 1
        with np.errstate(over="ignore"):
            costs = np.concatenate([
                self._costs(queries.take(owners[some], 0), self._points.take(rows[some], 0))
                for some in (slice(at, at + size) for at in range(0, len(rows), size))
            ])  # fmt: skip
            distances = self._space.distances(costs)
            order = np.lexsort((distances, owners.astype(np.int16)))
            owners, costs = owners[order], costs[order]
            starts = owners.searchsorted(np.arange(len(queries)))
            # Costs that differ can have one root, so the k-th in this order may not be the highest.
            limits = costs[starts[:, None] + np.arange(k)].max(axis=1) * self._space.tie
        kept = costs <= limits[owners]
        return np.bincount(owners[kept]), rows[order[kept]], distances[order[kept]]

    def _costs(self, queries: np.ndarray, points: np.ndarray) -> np.ndarray:
        """Of each query with its point. Summed as the kernel's lanes are, to give the same bits."""
        weights, numbers, manhattan, _ = self._space
        wanted, blanks = queries[:, : len(weights)], queries[:, len(weights) :]
        costs = _number_costs(
            wanted[:, :numbers], points[:, :numbers], weights[:numbers], manhattan
        )
        whole = numbers // _LANES * _LANES
        # Along any axis but the last, NumPy adds in plain order.
        lanes = costs[:, :whole].reshape(len(costs), whole // _LANES, _LANES).sum(axis=1).T.copy()
        lanes[: numbers - whole] += costs.T[whole:]
        for column in range(numbers, len(weights)):
            lanes[(column - numbers) % _LANES] += _category_costs(
                wanted[:, column], points[:, column], weights[column], blanks[:, column - numbers]
            )
        for half in (4, 2, 1):
            lanes = lanes[:half] + lanes[half:]
        return lanes[0]


def _together(space: MetricSpace) -> int:
    """How many queries share the cost of making the points' coordinates."""
    return min(128 + 8 * len(space.weights), _QUERIES_AT_ONCE)


def _number_costs(
    wanted: np.ndarray, values: np.ndarray, weights: np.ndarray, manhattan: bool
) -> np.ndarray:
    """NaN, from a blank or from a weight of 0 for an infinite gap, costs 0."""
    with np.errstate(over="ignore", invalid="ignore"):
        costs = wanted - values
        costs *= weights
        (np.abs if manhattan else np.square)(costs, out=costs)
    return np.fmax(costs, 0, out=costs)


def _category_costs(
    wanted: np.ndarray, codes: np.ndarray, weights: np.ndarray, blanks: np.ndarray
) -> np.ndarray:
    return np.where(
        np.isnan(wanted), 0, np.where(codes == BLANK, blanks, wanted != codes) * weights
    )
