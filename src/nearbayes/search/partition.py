"""What both compiled engines start from: the distinct rows, in the order of a kd-tree."""

from typing import NamedTuple

import numpy as np

from nearbayes.kernels import as_input
from nearbayes.kernels import tree as kernel
from nearbayes.kernels.repeats import link_copies
from nearbayes.kernels.tree import Cells
from nearbayes.kernels.vectors import EXACT_LANES
from nearbayes.search.neighborhoods import NO_DUPLICATES, MetricSpace

_NO_DOUBLES, _NO_SINGLES = (as_input(np.zeros((0, 0), kind)) for kind in (np.float64, np.float32))


def as_cells(matrix: np.ndarray) -> Cells:
    if matrix.dtype == np.float32:
        return Cells(_NO_DOUBLES, as_input(matrix))
    return Cells(as_input(matrix), _NO_SINGLES)


def each_row(rows: np.ndarray) -> np.ndarray:
    return np.arange(len(rows), dtype=np.int32)


def rounded_up(count: int, unit: int) -> int:
    return -(-count // unit) * unit


class Partition(NamedTuple):
    rows: np.ndarray  # each point's first row number
    counts: np.ndarray  # how many rows it stands for; empty if no row repeats
    next_copy: np.ndarray  # as in `Neighborhoods`
    nodes: np.ndarray
    cuts: np.ndarray

    @classmethod
    def grow(
        cls,
        firsts: np.ndarray,
        values: np.ndarray,
        space: MetricSpace,
        leaf_rows: int,
        panel: int,
    ) -> "Partition":
        """Cut the rows by their `values`. `firsts` is from `repeats.originals`."""
        rows = np.flatnonzero(firsts == each_row(firsts)).astype(np.int32)
        most = 8 * len(rows) // leaf_rows + 1  # A leaf is at least a quarter full.
        nodes, cuts = np.zeros((most, len(kernel.FIELDS)), np.int32), np.zeros(most)
        scratch = np.empty(len(rows)), np.empty(len(space.weights) + EXACT_LANES)
        count = kernel.grow(
            as_cells(values),
            space.numbers,
            space.weights,
            leaf_rows,
            panel,
            rows,
            nodes,
            cuts,
            *scratch,
        )
        next_copy = counts = NO_DUPLICATES
        if len(rows) < len(firsts):
            counts = np.bincount(firsts)[rows].astype(np.int32)
            next_copy = np.zeros(len(firsts), np.int32)
            link_copies(firsts, next_copy)
        return cls(rows, counts, next_copy, nodes[:count].copy(), cuts[:count].copy())

    def boxes(self, values: np.ndarray) -> np.ndarray:
        """(nodes, 2, columns): the lowest and highest of the `values` under each node."""
        boxes = np.empty((len(self.nodes), 2, rounded_up(values.shape[1], EXACT_LANES)))
        kernel.enclose(as_cells(values), self.rows, self.nodes, boxes)
        return np.ascontiguousarray(boxes[:, :, : values.shape[1]])

    def homes(self, queries: np.ndarray, chosen: np.ndarray, k: int) -> np.ndarray:
        """For each chosen query, the smallest node around it that has well over k points."""
        homes = np.empty(len(chosen), np.int32)
        kernel.locate(self.nodes, self.cuts, as_input(queries), chosen, 3 * k // 2, homes)
        return homes

    def order(self, queries: np.ndarray) -> np.ndarray:
        """Queries that follow each other in this order share most of their work."""
        homes = self.homes(queries, each_row(queries), 0)
        return np.argsort(self.nodes[homes, kernel.START])
