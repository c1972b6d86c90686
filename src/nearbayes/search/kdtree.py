"""What every compiled engine starts from: the distinct rows, in the order of a kd-tree."""

from typing import NamedTuple

import numpy as np

from nearbayes.kernels import as_input
from nearbayes.kernels.duplicates import link_duplicates
from nearbayes.kernels.search import kdtree
from nearbayes.kernels.search.kdtree import FloatMatrix
from nearbayes.kernels.simd import FLOAT64_LANES
from nearbayes.search.neighborhoods import NO_DUPLICATES, MetricSpace

_EMPTY_FLOAT64 = as_input(np.zeros((0, 0), np.float64))
_EMPTY_FLOAT32 = as_input(np.zeros((0, 0), np.float32))


def as_float_matrix(matrix: np.ndarray) -> FloatMatrix:
    if matrix.dtype == np.float32:
        return FloatMatrix(_EMPTY_FLOAT64, as_input(matrix))
    return FloatMatrix(as_input(matrix), _EMPTY_FLOAT32)


def row_numbers(array: np.ndarray) -> np.ndarray:
    return np.arange(len(array), dtype=np.int32)


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def distinct_rows(first_rows: np.ndarray) -> np.ndarray:
    return np.flatnonzero(first_rows == row_numbers(first_rows)).astype(np.int32)


def duplicates_of(rows: np.ndarray, first_rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The `counts` and `next_duplicate` of a `TreeLayout` that has the distinct `rows`."""
    if len(rows) == len(first_rows):
        return NO_DUPLICATES, NO_DUPLICATES
    next_duplicate = np.zeros(len(first_rows), np.int32)
    link_duplicates(first_rows, next_duplicate)
    return np.bincount(first_rows)[rows].astype(np.int32), next_duplicate


class TreeLayout(NamedTuple):
    """The nodes of a kd-tree, and the rows that its points stand for."""

    rows: np.ndarray  # each point's first row number
    counts: np.ndarray  # how many rows each point stands for; empty if there are no duplicates
    next_duplicate: np.ndarray  # as in `Neighborhoods`
    nodes: np.ndarray
    thresholds: np.ndarray  # by node, the value that it splits at

    @classmethod
    def build(
        cls,
        first_rows: np.ndarray,
        values: np.ndarray,
        space: MetricSpace,
        leaf_size: int,
        panel_size: int,
    ) -> "TreeLayout":
        """Split the distinct rows by their `values`. `first_rows` is from `first_occurrences`."""
        rows = distinct_rows(first_rows)
        max_nodes = 8 * len(rows) // leaf_size + 1  # A leaf is at least a quarter full.
        nodes = np.zeros((max_nodes, kdtree.N_NODE_FIELDS), np.int32)
        thresholds = np.zeros(max_nodes)
        scratch = np.empty(len(rows)), np.empty(len(space.weights) + FLOAT64_LANES)
        n_nodes = kdtree.build_tree(
            as_float_matrix(values),
            space.n_numbers,
            space.weights,
            leaf_size,
            panel_size,
            rows,
            nodes,
            thresholds,
            *scratch,
        )
        counts, next_duplicate = duplicates_of(rows, first_rows)
        return cls(
            rows, counts, next_duplicate, nodes[:n_nodes].copy(), thresholds[:n_nodes].copy()
        )

    def bounding_boxes(self, values: np.ndarray) -> np.ndarray:
        """(nodes, 2, columns): the lowest and highest of the `values` under each node."""
        n_columns = values.shape[1]
        boxes = np.empty((len(self.nodes), 2, round_up(n_columns, FLOAT64_LANES)))
        kdtree.bounding_boxes(as_float_matrix(values), self.rows, self.nodes, boxes)
        return np.ascontiguousarray(boxes[:, :, :n_columns])

    def home_nodes(self, queries: np.ndarray, selected: np.ndarray, k: int) -> np.ndarray:
        """For each selected query, the smallest node around it that has well over k points."""
        home_nodes = np.empty(len(selected), np.int32)
        min_size = 3 * k // 2
        kdtree.find_home_nodes(
            self.nodes, self.thresholds, as_float_matrix(queries), selected, min_size, home_nodes
        )
        return home_nodes

    def query_order(self, queries: np.ndarray, keys: np.ndarray | None = None) -> np.ndarray:
        """Sort queries by leaf and then by any `keys`, so that neighbours share their work."""
        leaves = self.home_nodes(queries, row_numbers(queries), 0)
        starts = self.nodes[leaves, kdtree.START]
        return np.argsort(starts) if keys is None else np.lexsort((keys, starts))
