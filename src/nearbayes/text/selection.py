"""Picking the few lowest of each query's costs, in little more than one pass over them."""

import math
from collections.abc import Callable

import numpy as np


def select_lowest(
    costs: np.ndarray, k: int, threshold: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """The flat positions, in order, of the costs up to the `threshold` of a bound on the k-th.

    Row r is in the group r % n_groups. The groups' minima belong to different rows, so the k-th
    smallest of them bounds the query's k-th cost. Only a group with a low enough minimum is read
    again, which is about k of them.
    """
    n_queries, n_rows = costs.shape
    if not n_rows:
        return np.empty(0, np.intp)
    # This balances the partition of the minima against reading k groups.
    group_size = max(1, math.isqrt(n_rows // k) // 2)
    n_groups = n_rows // group_size
    n_whole = n_groups * group_size
    minima = np.fmin.reduce(costs[:, :n_whole].reshape(n_queries, group_size, n_groups), axis=1)
    # Fewer rows are left over than `group_size`, and so than there are groups.
    longer = minima[:, : n_rows - n_whole]
    np.fmin(longer, costs[:, n_whole:], out=longer)
    thresholds = threshold(np.partition(minima, k - 1)[:, k - 1])

    query_ids, groups = np.divmod(np.flatnonzero(minima <= thresholds[:, None]), n_groups)
    rows = groups[:, None] + np.arange(0, n_rows, n_groups)
    pairs = rows + n_rows * query_ids[:, None]
    is_selected = costs.take(pairs, mode="clip") <= thresholds[query_ids, None]
    return np.sort(pairs[is_selected & (rows < n_rows)])
