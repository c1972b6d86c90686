"""Search on the screens: packing the rows, and sizing the work."""

from collections.abc import Callable, Iterator
from typing import Any, cast

import numpy as np
from numba import typeof

from nearbayes.kernels import as_input
from nearbayes.kernels.checking import Asked, Sketch
from nearbayes.kernels.packing import Rounded
from nearbayes.kernels.screens import Floats, Grid, Group
from nearbayes.kernels.search import Walk, search
from nearbayes.kernels.tally import Found, Tally, take_first
from nearbayes.kernels.tree import Tree
from nearbayes.kernels.vectors import LANES, TILE
from nearbayes.search.frames import MOST_BYTE_COLUMNS, NO_REFUNDS, Frame, Lattice, with_refunds
from nearbayes.search.neighborhoods import Neighborhoods, Part, MetricSpace
from nearbayes.search.partition import Partition, as_cells, each_row
from nearbayes.search.scratch import Needs, allocate

_SMALL_GROUP = 64
_ENTRIES_KEPT = 2**16  # Scratch space with a shorter log is kept for the next search.
_LOG_ENTRIES = 2**21  # Past this many tied rows, fewer queries are searched together.

_NO_PANELS = np.zeros((0, 0, LANES), np.int32)
_NO_GRID = Grid(np.zeros(0, np.float32), 1.0, False, 0.0, _NO_PANELS, _NO_PANELS, NO_REFUNDS)
_NO_ROWS = Rounded(np.zeros((0, 0), np.int32), np.zeros((0, 0), np.int32), np.zeros(0))
_unchecked: list[Callable[..., int]] = []  # The compiled kernel, once there is one.


class TreeSearch:
    """Screens the rows' own columns. `firsts` is from `repeats.originals`."""

    _tree: Tree
    _frame: Frame

    def __init__(self, points: np.ndarray, space: MetricSpace, firsts: np.ndarray) -> None:
        columns = points.shape[1]
        by_bytes = space.numbers == columns <= MOST_BYTE_COLUMNS
        # Where scanning is cheap or pruning is rare, leaves and groups are large.
        scanning = by_bytes or columns >= 12
        self._leaf_rows = 512 if scanning else 256 if columns >= 6 else 64
        self._group_size = 1024 if scanning else _SMALL_GROUP
        self._plant(points, space, firsts, points, space)
        if by_bytes:
            cells, rows = self._tree.points, self._tree.rows
            self._lattice = Lattice.fit(self._frame, cells, rows, space.manhattan)
            self._grid = self._lattice.grid(cells, rows, projected=False)

    def points(self) -> np.ndarray:
        return self._points

    def plan(self, queries: np.ndarray, k: int, threads: int) -> tuple[np.ndarray | None, int]:
        """The order in which to take the queries, if any is better, and how many at a time."""
        total, byte_columns = len(queries), len(self._grid.origin)
        cells = len(self._tree.rows) * (byte_columns or len(self._space.weights))
        # Where the tree prunes well, time goes by k more than by the table's size.
        scanned = cells if byte_columns or cells < 10**5 else max(cells // 64, 10**5)
        # Below about half a millisecond, waking a thread costs more than it saves.
        worth_sharing = total > TILE and total * (scanned + 20_000 * k) > 2**26
        if total <= _SMALL_GROUP and not worth_sharing:
            return None, total
        # A chunk stays short enough for Ctrl-C and progress even if nothing can be pruned.
        most = min(max(2**36 // cells, 64), 2**18 // k + 1, 4096)
        chunks = -(-total // most)
        chunks = -(-chunks // threads) * threads if worth_sharing else chunks
        return self._order(queries), -(-total // chunks)

    def search(self, queries: np.ndarray, chosen: np.ndarray, k: int) -> Iterator[Neighborhoods]:
        queries, rows = as_input(queries.astype(np.float64, copy=False)), chosen.astype(np.int32)
        cells, rounded = as_cells(queries), _NO_ROWS
        coordinates = self._query_frame.place(cells, rows)
        if self._grid is not _NO_GRID:
            if self._grid.refunds is NO_REFUNDS and np.isnan(coordinates).any():
                self._grid = with_refunds(self._grid, self._space.manhattan)
            rounded = self._lattice.round(cells, rows, as_queries=True)
        homes = self._partition.homes(queries, rows, k)
        asked = Asked(queries, rows, coordinates, np.zeros(len(rows)), homes, rounded, _NO_ROWS)
        return self._answer(asked, chosen, k)

    def nearest(self, queries: np.ndarray, chosen: np.ndarray, k: int) -> Iterator[Part]:
        for found in self.search(queries, chosen, k):
            shape = len(found.queries), k
            distances, rows = np.empty(shape), np.empty(shape, np.int64)
            take_first(found.starts, found.rows, found.distances, found.next_copy, distances, rows)
            yield found.queries, (distances, rows)

    def _plant(
        self, points: np.ndarray, space: MetricSpace, firsts: np.ndarray, values: np.ndarray, seen: MetricSpace
    ) -> None:
        """Build the tree and the float screen on `values`, the points as they lie in `seen`."""
        self._points, self._space = points, space
        self._grid, self._sketch = _NO_GRID, Sketch(_NO_ROWS, 1.0, 1.0)
        self._spare: list[tuple[Needs, tuple[Group, Tally, Walk]]] = []
        self._partition = parts = Partition.grow(firsts, values, seen, self._leaf_rows, LANES)
        self._tree = Tree(
            as_cells(points), parts.rows, parts.counts, space.numbers, space.manhattan,
            space.weights, parts.nodes,
        )  # fmt: skip
        # Codes stay as they are, and a query's shares for a blank become costs.
        weights, category_weights = np.split(seen.weights, [seen.numbers])
        codes = np.ones(len(category_weights))
        self._query_frame = Frame(
            np.concatenate(
                [Frame.around(values, parts.rows, weights).centers, 0 * codes, 0 * codes]
            ),
            np.concatenate([weights, codes, category_weights]),
        )
        self._frame = frame = Frame(*(field[: values.shape[1]] for field in self._query_frame))
        # Placing keeps the order of values, so the boxes still hold their points.
        corners = parts.boxes(values).reshape(-1, values.shape[1])
        boxes = frame.place(as_cells(corners), each_row(corners)).reshape(len(parts.nodes), 2, -1)
        panels = frame.panels(as_cells(values), parts.rows)
        self._floats = Floats(seen.numbers, space.manhattan, seen.weights, boxes, panels)

    def _order(self, queries: np.ndarray) -> np.ndarray:
        return self._partition.order(queries)

    def _answer(self, asked: Asked, chosen: np.ndarray, k: int) -> Iterator[Neighborhoods]:
        group_size = min(self._group_size, max(len(chosen), _SMALL_GROUP), 2**17 // k + 1)
        room, skipped = 2 * k + 32, 0  # For each query's answer. Ties can need any amount more.
        screens = self._floats, self._grid, self._sketch
        while left := len(chosen) - skipped:
            size = min(left, 8 * group_size) * room
            found = Found(
                np.empty(left + 1, np.int64), np.empty(size, np.int32), np.empty(size, np.int32),
                np.empty(size),
            )  # fmt: skip
            needs = Needs(
                group_size, k, 8 * group_size * room, self._space.tie,
                len(self._query_frame.scales), len(self._grid.origin), self._leaf_rows,
            )  # fmt: skip
            scratch = self._borrow(needs)
            done = _search(self._tree, screens, asked, skipped, *scratch, found)
            if needs.entries < _ENTRIES_KEPT:
                self._spare.append((needs, scratch))
            if done:
                end = found.starts[done]
                yield Neighborhoods(
                    chosen[skipped : skipped + done], found.starts[: done + 1], found.rows[:end],
                    found.counts[:end], self._space.distances(found.costs[:end]),
                    self._partition.next_copy,
                )  # fmt: skip
                skipped += done
            else:
                room *= 4
                if 4 * needs.entries > _LOG_ENTRIES:
                    group_size = -(-group_size // 4)

    def _borrow(self, needs: Needs) -> tuple[Group, Tally, Walk]:
        """For a few queries, allocating scratch space would take longer than searching."""
        try:
            met, scratch = self._spare.pop()
        except IndexError:
            return allocate(needs)
        return scratch if met == needs else allocate(needs)


def _search(*arguments: Any) -> int:
    """Its arguments' types never vary, and Numba's check of them takes as long as a query."""
    if not _unchecked:
        types = tuple(map(typeof, arguments))
        _unchecked.append(cast(Any, search).compile(types))
    return _unchecked[0](*arguments)
