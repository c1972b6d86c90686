"""Integer codes that stand for categories and for groups of rows, and ways to select rows."""

import numpy as np

# The levels of a category column have the codes 0, 1, 2, ...
BLANK = -1
UNSEEN = -2  # a level that training did not have

RowIndex = slice | np.ndarray  # a range, positions or a mask

# A group is large if it has this many times the median size, and this fraction of all rows.
_LARGE_GROUP_RATIO = 8
_LARGE_GROUP_FRACTION = 0.05

_MIN_FAST_PATH_LENGTH = 2000  # For fewer values, one general call of NumPy is the quickest.
_MAX_COMPARED_CODES = 24


def dense_codes(values: np.ndarray) -> np.ndarray:
    """The rank of each value among the distinct values, from 0."""
    if values.ndim > 1 or len(values) < _MIN_FAST_PATH_LENGTH:
        return np.unique(values, return_inverse=True)[1]
    if (offsets := _narrow_offsets(values)) is not None:
        ranks = (count_codes(offsets) > 0).cumsum() - 1
        return ranks.take(offsets)
    if values.dtype != np.uint64:
        return np.unique(values, return_inverse=True)[1]
    order, ordered = sort_hashes(values)
    codes = np.empty(len(values), np.intp)
    codes[order] = starts_of_runs(ordered).cumsum() - 1
    return codes


def distinct_values(values: np.ndarray) -> np.ndarray:
    """As `np.unique`, but integers in a narrow range are counted and not sorted."""
    offsets = _narrow_offsets(values) if len(values) >= _MIN_FAST_PATH_LENGTH else None
    if offsets is None:
        return np.unique(values)
    return np.flatnonzero(count_codes(offsets)).astype(values.dtype) + values.min()


def count_codes(codes: np.ndarray, n_codes: int = 0) -> np.ndarray:
    """As `np.bincount`: how often each code from 0 occurs, in at least `n_codes` counts."""
    if len(codes) < _MIN_FAST_PATH_LENGTH or codes.min() < 0:
        return np.bincount(codes, minlength=n_codes)
    n_codes = max(n_codes, int(codes.max()) + 1)
    if n_codes > _MAX_COMPARED_CODES:
        return np.bincount(codes, minlength=n_codes)
    # Bytes are compared a vector at a time, while each increment of a count waits for the last.
    narrow = codes.astype(np.uint8, copy=False)
    return np.array([np.count_nonzero(narrow == code) for code in range(n_codes)], np.intp)


def sort_hashes(hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The stable `argsort` of uint64 values, and the values in that order.

    NumPy sorts values many times faster than it sorts positions stably. So each position takes
    the place of its value's lowest bits, in which alone two hashes seldom differ.
    """
    position_mask = np.uint64((1 << len(hashes).bit_length()) - 1)
    keys = hashes & ~position_mask
    keys |= np.arange(len(hashes), dtype=np.uint64)
    keys.sort()
    keys &= position_mask
    order = keys.view(np.int64)
    ordered = hashes.take(order)
    if (ordered[1:] >= ordered[:-1]).all():
        return order, ordered
    correction = np.argsort(ordered, kind="stable")  # quick, as they are nearly in order
    return order[correction], ordered[correction]


def starts_of_runs(ordered: np.ndarray) -> np.ndarray:
    """A mask of the first of each run of equal values."""
    is_start = np.ones(len(ordered), bool)
    is_start[1:] = ordered[1:] != ordered[:-1]
    return is_start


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


def _narrow_offsets(values: np.ndarray) -> np.ndarray | None:
    """Each value less the lowest, if they are signed integers in a range not much wider than n."""
    if values.dtype.kind != "i":
        return None
    low = int(values.min())
    span = int(values.max()) - low
    if span > min(4 * len(values), np.iinfo(values.dtype).max):
        return None
    return values - low
