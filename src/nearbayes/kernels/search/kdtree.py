"""A kd-tree in arrays. Each node covers a contiguous range of points."""

from typing import NamedTuple

import numpy as np
from numba import int64, uint64

from nearbayes.kernels.jit import inlined, kernel
from nearbayes.kernels.simd import (
    FLOAT64_LANES,
    absolute,
    item,
    load_eight,
    load_masked,
    maximum,
    minimum,
    prefetch,
    store,
    where,
    zeros_float64,
)

# The columns of the array of nodes.
START = 0
STOP = 1
CHILD = 2  # The left child, which is odd. The right one follows it. A leaf has 0.
COLUMN = 3  # the column that the node splits on
PARENT = 4
N_NODE_FIELDS = 5
# A split leaves at least a sixteenth on each side, so 2^31 rows need fewer levels than this.
MAX_DEPTH = 340

_LANE_NUMBERS = np.arange(FLOAT64_LANES, dtype=np.float64)


class FloatMatrix(NamedTuple):
    """A matrix of either type, so that one compiled kernel serves both. The other is empty."""

    float64: np.ndarray
    float32: np.ndarray


class KDTree(NamedTuple):
    """The tree, and what an exact distance needs."""

    data: FloatMatrix  # all the rows, as given: numbers, then category codes
    rows: np.ndarray  # each point's first row number
    counts: np.ndarray  # how many rows each point stands for; empty if there are no duplicates
    n_numbers: int
    manhattan: bool
    weights: np.ndarray  # what multiplies a number's difference, or a category's mismatch
    nodes: np.ndarray  # (nodes, N_NODE_FIELDS)


class KDNode(NamedTuple):
    number: int
    start: int
    stop: int
    child: int
    column: int


@inlined
def read_node(nodes: np.ndarray, number: int) -> KDNode:
    start = int64(item(nodes, (number, START)))
    stop = int64(item(nodes, (number, STOP)))
    child = int64(item(nodes, (number, CHILD)))
    column = int64(item(nodes, (number, COLUMN)))
    return KDNode(number, start, stop, child, column)


@inlined
def prefetch_row(data: FloatMatrix, row: int) -> None:
    """Prefetch a row, or its first 4 kB, so that the waits for memory overlap."""
    column = 0
    stop = min(data.float64.shape[1], 512)
    while column < stop:
        prefetch(data.float64, (row, column))
        column += 8
    column = 0
    stop = min(data.float32.shape[1], 1024)
    while column < stop:
        prefetch(data.float32, (row, column))
        column += 16


@inlined
def _value(data: FloatMatrix, row: int, column: int) -> float:
    cell = row, column
    return item(data.float64, cell) if len(data.float64) else item(data.float32, cell)


@inlined
def _partition(
    keys: np.ndarray, rows: np.ndarray, start: int, stop: int, pivot: float, take_equal: bool
) -> int:
    """Lomuto's partition, without branches. Returns where the keys below the pivot end."""
    front = uint64(start)
    for position in range(uint64(start), uint64(stop)):
        key = keys[position]
        row = rows[position]
        keys[position] = keys[front]
        rows[position] = rows[front]
        keys[front] = key
        rows[front] = row
        front += uint64((key < pivot) | (take_equal & (key == pivot)))
    return int64(front)


@inlined
def _quickselect(
    keys: np.ndarray, rows: np.ndarray, start: int, stop: int, rank: int, tolerance: int
) -> tuple:
    """Returns the start and stop of the keys that equal the key of this rank, and that key.

    It stops early at a pivot within `tolerance` of the rank, and the range is then empty.
    """
    random = rank
    take_equal = False
    pivot = 0.0
    while True:
        if not take_equal:
            # The pivot is the median of three keys, drawn by a linear congruential generator.
            random = (random * 1103515245 + 12345) & 0x7FFFFFFF
            size = stop - start
            a = keys[start + random % size]
            b = keys[start + (random + size // 3) % size]
            c = keys[start + (random + 2 * size // 3) % size]
            low, high = (a, b) if a < b else (b, a)
            pivot = low if c < low else high if c > high else c
        front = _partition(keys, rows, start, stop, pivot, take_equal)
        if not take_equal and abs(rank - front) < tolerance:
            return front, front, pivot
        if rank < front:
            if take_equal:
                return start, front, pivot
            stop = front
            take_equal = False
        else:
            # If nothing was below the pivot, only splitting off its equals makes progress.
            take_equal = front == start
            start = front


@inlined
def _widest_column(
    data: FloatMatrix,
    n_numbers: int,
    weights: np.ndarray,
    rows: np.ndarray,
    start: int,
    stop: int,
    spreads: np.ndarray,
) -> int:
    """The column with the largest weighted spread, over a sample of up to 32 pairs of rows."""
    half = (stop - start) >> 1
    for column in range(0, len(weights), FLOAT64_LANES):
        remaining = len(weights) - column
        total = zeros_float64()
        is_number = load_eight(_LANE_NUMBERS, (0,)) <= n_numbers - column - 1
        for position in range(start, start + half, (half >> 5) + 1):
            first = load_masked(data, (item(rows, (position,)), column), remaining)
            second = load_masked(data, (item(rows, (position + half,)), column), remaining)
            differences = absolute(first - second)
            total = total + where(is_number, differences, minimum(differences, 1))
        store(spreads, (column,), total * load_masked(weights, (column,), remaining))
    widest = 0
    max_spread = 0.0
    for column in range(len(weights)):
        if item(spreads, (column,)) > max_spread:
            widest = column
            max_spread = item(spreads, (column,))
    return widest


@kernel
def build_tree(
    data: FloatMatrix,
    n_numbers: int,
    weights: np.ndarray,
    leaf_size: int,
    panel_size: int,
    rows: np.ndarray,
    nodes: np.ndarray,
    thresholds: np.ndarray,
    keys: np.ndarray,
    spreads: np.ndarray,
) -> int:
    """Reorder the row numbers in `rows` into a tree, and return its number of nodes.

    Each node splits near the median of its widest column. The left child holds values up to the
    threshold, and the right child values from there up. `nodes` starts as zeros. `keys` is
    scratch, and so is `spreads`, which is one SIMD vector longer than `weights`.
    """
    nodes[0, STOP] = len(rows)
    node = int64(0)
    n_nodes = int64(1)
    while node >= 0:
        start = int64(item(nodes, (node, START)))
        stop = int64(item(nodes, (node, STOP)))
        size = stop - start
        if size <= leaf_size:
            # Depth first, so that a subtree's rows stay in the cache: climb to a left child, and
            # go on with its sibling.
            while node and not node & 1:
                node = int64(item(nodes, (node, PARENT)))
            node = node + 1 if node else -1
            continue
        column = _widest_column(data, n_numbers, weights, rows, start, stop, spreads)
        for position in range(uint64(start), uint64(stop)):
            keys[position] = _value(data, item(rows, (position,)), column)

        # Whole panels scan fastest, but a split between two values keeps the boxes apart.
        split = start + size // 2
        if size >= 2 * panel_size:
            split = (split + panel_size // 2) & -panel_size
        # Far above the leaves, a split near the median will do, and takes fewer passes.
        tolerance = size >> 3 if size > 32 * leaf_size else 0
        ties_start, ties_stop, pivot = _quickselect(keys, rows, start, stop, split, tolerance)
        thresholds[node] = pivot
        min_child_size = size // 16 if size > 4 * leaf_size else leaf_size // 4
        if ties_start - start >= min_child_size and ties_start - start >= stop - ties_stop:
            split = ties_start
        elif stop - ties_stop >= min_child_size:
            split = ties_stop
            if ties_stop > ties_start:
                thresholds[node] = np.nextafter(pivot, np.inf)

        left = n_nodes
        right = n_nodes + 1
        nodes[node, CHILD] = left
        nodes[node, COLUMN] = column
        nodes[left, START] = start
        nodes[left, STOP] = split
        nodes[left, PARENT] = node
        nodes[right, START] = split
        nodes[right, STOP] = stop
        nodes[right, PARENT] = node
        node = left
        n_nodes += 2
    return n_nodes


@kernel
def bounding_boxes(
    data: FloatMatrix, rows: np.ndarray, nodes: np.ndarray, boxes: np.ndarray
) -> None:
    """Fill `boxes`, of (nodes, 2, padded columns), with each node's lowest and highest values."""
    n_columns = data.float64.shape[1] + data.float32.shape[1]
    for node in range(len(nodes) - 1, -1, -1):
        child = item(nodes, (node, CHILD))
        for column in range(0, n_columns, FLOAT64_LANES):
            if child:
                low = load_eight(boxes, (child, 0, column))
                high = load_eight(boxes, (child, 1, column))
                low = minimum(low, load_eight(boxes, (child + 1, 0, column)))
                high = maximum(high, load_eight(boxes, (child + 1, 1, column)))
            else:
                low = zeros_float64() + np.inf
                high = zeros_float64() - np.inf
                for point in range(item(nodes, (node, START)), item(nodes, (node, STOP))):
                    values = load_masked(data, (item(rows, (point,)), column), n_columns - column)
                    low = minimum(low, values)
                    high = maximum(high, values)
            store(boxes, (node, 0, column), low)
            store(boxes, (node, 1, column), high)


@kernel
def find_home_nodes(
    nodes: np.ndarray,
    thresholds: np.ndarray,
    queries: FloatMatrix,
    selected: np.ndarray,
    min_size: int,
    home_nodes: np.ndarray,
) -> None:
    """Follow each selected query down the tree, while both children have `min_size` points."""
    for query in range(uint64(len(selected))):
        node = int64(0)
        while item(nodes, (node, CHILD)):
            child = item(nodes, (node, CHILD))
            split = item(nodes, (child, STOP))
            left_size = split - item(nodes, (node, START))
            if left_size < min_size or item(nodes, (node, STOP)) - split < min_size:
                break
            value = _value(queries, selected[query], item(nodes, (node, COLUMN)))
            node = child + (value >= item(thresholds, (node,)))
        home_nodes[query] = node
