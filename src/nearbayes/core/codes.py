"""Integer codes that stand for categories and for groups of rows, and ways to select rows."""

import numpy as np

# The levels of a category column have the codes 0, 1, 2, ...
BLANK = -1
UNSEEN = -2  # a level that training did not have

RowIndex = slice | np.ndarray  # a range, positions or a mask

# A group is large if it has this many times the median size, and this fraction of all rows.
_LARGE_GROUP_RATIO = 8
_LARGE_GROUP_FRACTION = 0.05


def dense_codes(values: np.ndarray) -> np.ndarray:
    """The rank of each value among the distinct values, from 0."""
    return np.unique(values, return_inverse=True)[1]


def ranges(starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """`np.arange(start, stop)` for each pair, concatenated."""
    lengths = stops - starts
    return np.arange(lengths.sum()) + (stops - lengths.cumsum()).repeat(lengths)


def in_large_group(groups: np.ndarray) -> np.ndarray:
    """A mask of the rows whose group is so large that new rows will belong to it too.

    Such a group is a standard value, like "no comment", and not a set of accidental duplicates.
    """
    sizes = np.bincount(groups)
    median_size = np.median(sizes[sizes > 0])
    min_size = max(_LARGE_GROUP_RATIO * median_size, _LARGE_GROUP_FRACTION * len(groups))
    return sizes[groups] >= min_size


def connected_components(first: np.ndarray, second: np.ndarray, n_nodes: int) -> np.ndarray:
    """The component of each node of an undirected graph, given the two ends of every edge."""
    from scipy.sparse import coo_array, csgraph

    edges = coo_array((np.ones(len(first), bool), (first, second)), (n_nodes, n_nodes))
    _, components = csgraph.connected_components(edges, directed=False)
    return components.astype(np.intp)
