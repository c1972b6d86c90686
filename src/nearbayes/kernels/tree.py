"""The search tree: a kd-tree whose leaves are runs of rows, packed for the vector screens."""

from typing import NamedTuple

import numpy as np
from numba import float32, int32, int64, uint64

from nearbayes.kernels.compiler import kernel, step
from nearbayes.kernels.vectors import BYTE_EDGE, LANES

# The fields of a node. Its children are `CHILD` and `CHILD + 1`; a leaf has 0 there.
START, STOP, CHILD, COLUMN = range(4)
# A cut leaves at least a sixteenth on each side, so 2^31 rows need fewer levels than this.
MAX_DEPTH = 340
# Screen coordinates are clipped here, so that a float32 sum of their squares stays finite.
FARTHEST = 1e15
BLANK = -1  # The code of a blank category.


class Tree(NamedTuple):
    """Distinct rows in tree order. A panel is LANES consecutive rows, stored column by column."""

    points: np.ndarray  # (rows, columns) as given: numbers, then category codes
    rows: np.ndarray  # each point's first row number
    counts: np.ndarray  # how many rows it stands for; empty if no row repeats
    numbers: int  # how many columns are numbers
    manhattan: bool
    weights: np.ndarray  # what multiplies a number's difference, or a category's mismatch
    centers: np.ndarray  # the origin of screen coordinates
    nodes: np.ndarray  # (nodes, 4)
    cuts: np.ndarray  # a node's second child holds the values from here up
    boxes: np.ndarray  # (nodes, 2, columns) float32: lowest and highest screen coordinates
    floats: np.ndarray  # (panels, columns, LANES) float32 screen coordinates


class Grid(NamedTuple):
    """Screen coordinates rounded to bytes. It has no panels where only floats are used."""

    origin: np.ndarray
    density: float  # grid steps in one unit of screen coordinates
    error: float  # the farthest that rounding moved any row, in steps
    words: np.ndarray  # (panels, columns / 4, LANES) int32: four bytes, each BYTE_EDGE too high
    half_norms: np.ndarray  # (panels, LANES) int32: half a row's squared length, rounded down


@step
def clip(value: float, edge: float) -> float:
    """NaN stays NaN."""
    return edge if value > edge else -edge if value < -edge else value


@step
def screen_coordinate(value: float, center: float, weight: float) -> np.float32:
    return float32(clip((value - center) * weight, FARTHEST))


@step
def _move_to_front(
    keys: np.ndarray, order: np.ndarray, start: int, stop: int, pivot: float, equal_too: bool
) -> int:
    """Partition around `pivot` with no branch to mispredict, and return where the front ends."""
    front = uint64(start)
    for at in range(uint64(start), uint64(stop)):
        key, row = keys[at], order[at]
        keys[at], order[at] = keys[front], order[front]
        keys[front], order[front] = key, row
        front += uint64((key < pivot) | (equal_too & (key == pivot)))
    return int64(front)


@step
def _select(keys: np.ndarray, order: np.ndarray, start: int, stop: int, rank: int) -> tuple:
    """Quickselect. Returns the run of keys that equal the one of this rank."""
    draw, equal_too, pivot = rank, False, 0.0
    while True:
        if not equal_too:
            draw = (draw * 1103515245 + 12345) & 0x7FFFFFFF
            size = stop - start
            a = keys[start + draw % size]
            b = keys[start + (draw + size // 3) % size]
            c = keys[start + (draw + 2 * size // 3) % size]
            low, high = (a, b) if a < b else (b, a)
            pivot = low if c < low else high if c > high else c
        front = _move_to_front(keys, order, start, stop, pivot, equal_too)
        if rank < front:
            if equal_too:
                return start, front
            stop, equal_too = front, False
        else:
            # Nothing was below the pivot: only splitting off its equals makes progress.
            start, equal_too = front, front == start


@kernel
def grow(
    points: np.ndarray,
    numbers: int,
    weights: np.ndarray,
    leaf_rows: int,
    order: np.ndarray,
    nodes: np.ndarray,
    cuts: np.ndarray,
    keys: np.ndarray,
    spreads: np.ndarray,
) -> int:
    """Rearrange the row numbers in `order` into a tree, and return its number of nodes.

    `nodes` and `spreads` start as zeros; `keys` is scratch.
    """
    nodes[0, STOP] = len(order)
    node, count = -1, 1
    while node + 1 < count:
        node += 1
        start, stop = int64(nodes[node, START]), int64(nodes[node, STOP])
        size = stop - start
        if size <= leaf_rows:
            continue

        # Cut the column on which a sample of pairs differs most.
        for at in range(start, start + size // 2, size // 64 + 1):
            one, other = order[at], order[at + size // 2]
            for column in range(numbers):
                spreads[column] += abs(points[one, column] - points[other, column])
            for column in range(numbers, len(spreads)):
                spreads[column] += points[one, column] != points[other, column]
        widest, most = 0, 0.0
        for column in range(len(spreads)):
            if spreads[column] * weights[column] > most:
                widest, most = column, spreads[column] * weights[column]
            spreads[column] = 0
        for at in range(start, stop):
            keys[at] = points[order[at], widest]

        # Whole panels scan fastest, but a cut between two values keeps the boxes apart.
        middle = start + size // 2
        if size >= 2 * LANES:
            middle = (middle + LANES // 2) // LANES * LANES
        first, end = _select(keys, order, start, stop, middle)
        cuts[node] = keys[middle]
        least = size // 16 if size > 4 * leaf_rows else leaf_rows // 4
        if first - start >= least and first - start >= stop - end:
            middle = first
        elif stop - end >= least:
            middle = end
            cuts[node] = np.nextafter(cuts[node], np.inf)

        nodes[node, CHILD], nodes[node, COLUMN] = count, widest
        nodes[count, START], nodes[count, STOP] = start, middle
        nodes[count + 1, START], nodes[count + 1, STOP] = middle, stop
        count += 2
    return count


@kernel
def pack_floats(tree: Tree) -> None:
    """Fill the panels and boxes."""
    columns = len(tree.weights)
    for node in range(len(tree.nodes) - 1, -1, -1):
        child = tree.nodes[node, CHILD]
        if child:
            for column in range(columns):
                a, b = tree.boxes[child, 0, column], tree.boxes[child + 1, 0, column]
                tree.boxes[node, 0, column] = a if a < b else b
                a, b = tree.boxes[child, 1, column], tree.boxes[child + 1, 1, column]
                tree.boxes[node, 1, column] = a if a > b else b
            continue
        start, stop = uint64(tree.nodes[node, START]), uint64(tree.nodes[node, STOP])
        for column in range(columns):
            tree.boxes[node, 0, column], tree.boxes[node, 1, column] = np.inf, -np.inf
        # Eight rows at a time: more wide rows than that evict each other from the cache.
        for first in range(start, stop, uint64(8)):
            for column in range(columns):
                center = tree.centers[column]
                weight = tree.weights[column] if column < tree.numbers else 1.0
                low, high = tree.boxes[node, 0, column], tree.boxes[node, 1, column]
                for at in range(first, min(first + uint64(8), stop)):
                    value = screen_coordinate(tree.points[at, column], center, weight)
                    tree.floats[at // uint64(LANES), column, at % uint64(LANES)] = value
                    low, high = value if value < low else low, value if value > high else high
                tree.boxes[node, 0, column], tree.boxes[node, 1, column] = low, high


@step
def round_to_grid(coordinate: float, origin: float, density: float) -> tuple:
    """The nearest grid value, and the square of what rounding changed.

    Clipping to the grid's edge counts as no error: it can only bring two points closer.
    """
    exact = clip((coordinate - origin) * density, BYTE_EDGE)
    rounded = np.rint(exact)
    return int32(rounded), (exact - rounded) * (exact - rounded)


@kernel
def pack_bytes(floats: np.ndarray, grid: Grid, errors: np.ndarray) -> None:
    """Fill the grid's panels, and each row's squared rounding error. All start as zeros."""
    for panel in range(len(floats)):
        for column in range(floats.shape[1]):
            origin, word, shift = grid.origin[column], column >> 2, 8 * (column & 3)
            for lane in range(LANES):
                value, error = round_to_grid(floats[panel, column, lane], origin, grid.density)
                grid.words[panel, word, lane] |= (value + BYTE_EDGE) << shift
                grid.half_norms[panel, lane] += value * value
                errors[panel, lane] += error
        for lane in range(LANES):
            grid.half_norms[panel, lane] >>= 1


@step
def find_home(tree: Tree, queries: np.ndarray, query: int, rows: int) -> int:
    """Follow a query down the tree, while both sides of a cut have that many rows."""
    node = 0
    while tree.nodes[node, CHILD]:
        child = tree.nodes[node, CHILD]
        cut = tree.nodes[child, STOP]
        if cut - tree.nodes[node, START] < rows or tree.nodes[node, STOP] - cut < rows:
            break
        node = child + (queries[query, tree.nodes[node, COLUMN]] >= tree.cuts[node])
    return node


@kernel
def locate(tree: Tree, queries: np.ndarray, places: np.ndarray) -> None:
    """Write where each query's own leaf starts. Queries sorted by that share most of their work."""
    for query in range(len(queries)):
        places[query] = tree.nodes[find_home(tree, queries, query, int64(0)), START]
