"""Search on the compiled kernels: packing the rows, sizing the work and lending it memory."""

from collections.abc import Iterator

import numpy as np

from nearbayes.kernels import aligned_zeros
from nearbayes.kernels import tree as packing
from nearbayes.kernels.repeats import link_copies
from nearbayes.kernels.screens import TILE, Group
from nearbayes.kernels.search import Walk, search
from nearbayes.kernels.tally import Found, Tally, take_first
from nearbayes.kernels.tree import MAX_DEPTH, Grid, Tree
from nearbayes.kernels.vectors import BYTE_EDGE, EXACT_LANES, LANES
from nearbayes.search.neighborhoods import NO_COPIES, Neighborhoods, Space
from nearbayes.search.repeats import originals, read_only

# With fewer columns the tree leaves little to scan; with more, a byte score overflows int32.
BYTE_COLUMNS = range(6, 16_384)
_SMALL_GROUP = 64
_ENTRIES_KEPT = 2**16  # Scratch space with a shorter log is kept for the next search.
_LOG_ENTRIES = 2**21  # Past this many tied rows, fewer queries are searched together.

Scratch = tuple[Group, Tally, Walk]


class TreeSearch:
    def __init__(self, points: np.ndarray, space: Space, tags: np.ndarray | None) -> None:
        self._space = space
        self._size, columns = points.shape
        self._leaf_rows = 64 if columns < 6 else 256 if columns < 12 else 512
        self._group_size = _SMALL_GROUP if columns < 12 else 1024
        firsts = originals(points, tags)
        rows = np.flatnonzero(firsts == np.arange(self._size, dtype=np.int32)).astype(np.int32)
        nodes, cuts = _grow(points, space, self._leaf_rows, rows)
        self._next_copy = counts = NO_COPIES
        if len(rows) < self._size:
            counts = np.bincount(firsts)[rows].astype(np.int32)
            self._next_copy = np.zeros(self._size, np.int32)
            link_copies(firsts, self._next_copy)
        # Centred on a typical row, float32 keeps its digits for the differences.
        sample = np.sort(points[rows[:: len(rows) // 256 + 1]], axis=0).astype(np.float64)
        centers = np.where(np.arange(columns) < space.numbers, sample[len(sample) // 2], 0)
        boxes = np.empty((len(nodes), 2, columns), np.float32)
        floats = aligned_zeros((-(-len(rows) // LANES), columns, LANES), np.float32)
        self._tree = Tree(
            points.take(rows, axis=0), rows, counts, space.numbers, space.manhattan,
            space.weights, centers, nodes, cuts, boxes, floats,
        )  # fmt: skip
        packing.pack_floats(self._tree)
        self._grid = _round_to_bytes(self._tree, sample)
        self._spare: list[tuple[tuple[int, int, int], Scratch]] = []

    def points(self) -> np.ndarray:
        """The rows as they were given."""
        points = np.empty((self._size, len(self._space.weights)), self._tree.points.dtype)
        points[self._tree.rows] = self._tree.points
        for row in np.flatnonzero(self._next_copy):
            points[self._next_copy[row]] = points[row]
        return points

    def plan(self, queries: np.ndarray, k: int, threads: int) -> tuple[np.ndarray | None, int]:
        """The order in which to take the queries, if any is better, and how many at a time."""
        total, cells = len(queries), self._tree.points.size
        # Where the tree prunes well, time goes by k more than by the table's size.
        scanned = cells if len(self._grid.origin) or cells < 10**5 else max(cells // 64, 10**5)
        # Below about half a millisecond, waking a thread costs more than it saves.
        worth_sharing = total > TILE and total * (scanned + 20_000 * k) > 2**26
        if total <= _SMALL_GROUP and not worth_sharing:
            return None, total
        places = np.empty(total, np.int32)
        packing.locate(self._tree, read_only(queries), places)
        # A chunk stays short enough for Ctrl-C and progress even if nothing can be pruned.
        most = min(max(2**35 // cells, 64), 2**17 // k + 1, 4096)
        chunks = -(-total // most)
        chunks = -(-chunks // threads) * threads if worth_sharing else chunks
        return np.argsort(places), -(-total // chunks)

    def search(self, queries: np.ndarray, chosen: np.ndarray, k: int) -> Iterator[Neighborhoods]:
        queries = read_only(queries.take(chosen, axis=0))
        group_size = min(self._group_size, max(len(chosen), _SMALL_GROUP), 2**17 // k + 1)
        room = 2 * k + 32  # For each query's answer. Ties can need any amount more.
        while len(chosen):
            size = min(len(chosen), 8 * group_size) * room
            found = Found(
                np.empty(len(chosen) + 1, np.int64), np.empty(size, np.int32),
                np.empty(size, np.int32), np.empty(size),
            )  # fmt: skip
            shape = group_size, k, 8 * group_size * room + TILE * self._leaf_rows
            scratch = self._borrow(shape)
            done = search(self._tree, self._grid, queries, *scratch, found)
            if shape[2] < _ENTRIES_KEPT:
                self._spare.append((shape, scratch))
            if done:
                end = found.starts[done]
                yield Neighborhoods(
                    chosen[:done], found.starts[: done + 1], found.rows[:end], found.counts[:end],
                    self._space.distances(found.costs[:end]), self._next_copy,
                )  # fmt: skip
                queries, chosen = queries[done:], chosen[done:]
            else:
                room *= 4
                if 4 * shape[2] > _LOG_ENTRIES:
                    group_size = -(-group_size // 4)

    @staticmethod
    def first(found: Neighborhoods, k: int) -> tuple[np.ndarray, np.ndarray]:
        shape = len(found.queries), k
        distances, rows = np.empty(shape), np.empty(shape, np.int64)
        take_first(found.starts, found.rows, found.distances, found.next_copy, distances, rows)
        return distances, rows

    def _borrow(self, shape: tuple[int, int, int]) -> Scratch:
        """Scratch space. For a few queries, allocating it would take longer than searching."""
        try:
            spare_shape, scratch = self._spare.pop()
            if spare_shape == shape:
                return scratch
        except IndexError:
            pass
        size, k, entries = shape
        lanes = -(-size // LANES) * LANES
        width = 2 * len(self._space.weights) - self._space.numbers
        float_bounds, panels = np.zeros(lanes, np.float32), self._leaf_rows // LANES + 1
        group = Group(
            # The extra cache line keeps a query's columns from sharing one cache set.
            floats=aligned_zeros((width, lanes + 16), np.float32),
            slack=np.empty(size),
            float_bounds=float_bounds,
            float_bound_bits=float_bounds.view(np.int32),
            words=np.zeros((size, self._grid.words.shape[1]), np.int32),
            grid_slack=np.empty(size),
            offsets=np.empty(size),
            byte_bounds=np.empty(size, np.int32),
            likely_bounds=np.empty(size),
            scores=aligned_zeros((panels, TILE, LANES), np.int32),
            hits=np.empty(panels * TILE + 1, np.int64),
        )
        tally = Tally(
            k,
            self._space.tie,
            best=aligned_zeros((size, -(-k // EXACT_LANES) * EXACT_LANES), np.float64),
            owners=np.empty(entries, np.int32),
            points=np.empty(entries, np.int32),
            costs=np.empty(entries),
            slots=np.empty(size * (k + 1) + 1, np.int64),
        )
        walk = Walk(
            homes=np.empty((size, 2), np.int32),
            patience=np.empty(size, np.int64),
            stack=np.empty(size + MAX_DEPTH, np.int64),
            waiting=np.zeros(size + TILE, np.int64),
            # The more columns, the wider the slack, and the more rows pass by it alone.
            put_off=np.empty((size * min(4 * len(self._grid.origin), 1024), 3), np.int32),
        )
        return group, tally, walk


def _grow(
    points: np.ndarray, space: Space, leaf_rows: int, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    most = 8 * len(rows) // leaf_rows + 1  # A leaf is at least a quarter full.
    nodes, cuts = np.zeros((most, 4), np.int32), np.zeros(most)
    scratch = np.empty(len(rows)), np.zeros(len(space.weights))
    count = packing.grow(
        read_only(points), space.numbers, space.weights, leaf_rows, rows, nodes, cuts, *scratch
    )
    return nodes[:count].copy(), cuts[:count].copy()


def _round_to_bytes(tree: Tree, sample: np.ndarray) -> Grid:
    panels, columns, _ = tree.floats.shape
    if tree.manhattan or tree.numbers < columns or columns not in BYTE_COLUMNS:
        return Grid(
            np.zeros(0), 1.0, 0.0, np.zeros((0, 0, LANES), np.int32), np.zeros((0, LANES), np.int32)
        )
    # The grid spans a little more than the bulk of the sample; rows beyond it are clipped.
    trim = min(1, len(sample) // 16)
    with np.errstate(over="ignore"):
        bulk = np.clip((sample[[trim, -1 - trim]] - tree.centers) * tree.weights, *tree.boxes[0])
    margin = 0.15 * (bulk[1] - bulk[0]).max() or np.inf
    low, high = np.clip([bulk[0] - margin, bulk[1] + margin], *tree.boxes[0])
    words = aligned_zeros((panels, -(-columns // 4), LANES), np.int32)
    density = 2 * BYTE_EDGE / max(float((high - low).max()), 1e-12)
    grid = Grid((low + high) / 2, density, 0.0, words, aligned_zeros((panels, LANES), np.int32))
    errors = np.zeros((panels, LANES))
    packing.pack_bytes(tree.floats, grid, errors)
    # The 1e-6 of a step covers the float64 rounding of all grid arithmetic.
    return grid._replace(error=float(np.sqrt(errors.ravel()[: len(tree.rows)].max())) + 1e-6)
