"""Pruning by bounding boxes, which spares the NumPy search most pairs when there are few columns.

Queries are put in the order of a kd-tree's leaves, so that a batch of them lies in a small box.
Only the points near that box can be their neighbours. The points themselves need no tree.
"""

import numpy as np

from nearbayes.search.neighborhoods import MetricSpace
from nearbayes.search.rdists import number_terms

LEAF_SIZE = 128


def boxes_pay(n_queries: int, n_points: int, space: MetricSpace) -> bool:
    """Whether a leaf's box, with a margin for its neighbours, leaves out most of the points.

    For that, each column must be cut into about four.
    """
    min_rows = LEAF_SIZE // 2 * 4**space.n_numbers
    return not space.n_categories and min(n_queries, n_points) >= min_rows


def leaf_order(queries: np.ndarray, space: MetricSpace) -> np.ndarray:
    """An order in which each run of `LEAF_SIZE` queries is close together. Blanks come last."""

    def split(members: np.ndarray) -> list[np.ndarray]:
        n_leaves = -(-len(members) // LEAF_SIZE)
        if n_leaves <= 1:
            return [members]
        values = columns.take(members, axis=1)
        widest = (np.ptp(values, axis=1) * space.weights).argmax()
        middle = n_leaves // 2 * LEAF_SIZE
        members = members[values[widest].argpartition(middle)]
        return split(members[:middle]) + split(members[middle:])

    columns = np.ascontiguousarray(queries.T)
    has_blank = np.isnan(columns).any(axis=0)
    with np.errstate(over="ignore", invalid="ignore"):
        leaves = split(np.flatnonzero(~has_blank))
    return np.concatenate([*leaves, np.flatnonzero(has_blank)])


def near_box(points: np.ndarray, space: MetricSpace, queries: np.ndarray, k: int) -> np.ndarray:
    """The positions, in order, of some points that include every neighbour of these queries.

    No query is farther from a point than the box's farthest corner is. So the k-th smallest rdist
    to such a corner bounds every query's k-th rdist, and a point that is farther than that from the
    whole box is no neighbour.

    Rounding is monotone, so each column's term bounds the computed term too. Only the order of the
    sum differs, by a few roundings, which a second factor of `tie_ratio` more than covers.
    """
    if np.isnan(queries).any():  # A query with a blank is in no box.
        return np.arange(len(points))
    to_box = np.zeros(len(points))
    to_far_corner = np.zeros(len(points))
    corners = np.array([queries.min(axis=0), queries.max(axis=0)])
    with np.errstate(over="ignore"):
        for values, ends, weight in zip(points.T, corners.T, space.weights, strict=True):
            to_box += number_terms(values.clip(*ends), values, weight, space.manhattan)
            to_ends = number_terms(ends[:, None], values, weight, space.manhattan)
            to_far_corner += to_ends.max(axis=0)
        radius = np.partition(to_far_corner, k - 1)[k - 1] * space.tie_ratio**2
    return np.flatnonzero(to_box <= radius)
