"""Searching where no tree helps: the cost of every pair, a few queries at a time."""

import math
from collections.abc import Callable
from itertools import pairwise

import numpy as np

from nearbayes import kernels
from nearbayes.core.messages import say
from nearbayes.core.runner import Result
from nearbayes.core.threads import map_chunks, one_blas_thread

_SECONDS_A_PAIR = 2e-8


def in_chunks(
    work: Callable[[slice, bool], Result], queries: int, rows: int, threads: int
) -> list[Result]:
    """`work` is also told whether to use the kernels."""
    compiled = kernels.worth_loading(_SECONDS_A_PAIR * queries * rows)
    # Enough queries to share each reading of the rows, if their costs still fit in memory.
    size = max((1 << 19) // (rows + 1), min(16, (1 << 23) // (rows + 1)), 1)
    if queries <= size:
        return [work(slice(0, queries), compiled)]
    with one_blas_thread():
        return map_chunks(lambda at: work(at, compiled), queries, size, threads, say("Searching"))


def lowest(
    costs: np.ndarray, k: int, reach: Callable[[np.ndarray], np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """The query and row of each cost within `reach` of its query's k-th lowest, in order."""
    queries, rows = costs.shape
    # The k-th of a sample is no lower, and is found in a fraction of the time.
    step = max(1, math.isqrt(rows // k) // 6)
    bounds = np.partition(costs[:, ::step], k - 1)[:, k - 1]
    found = np.flatnonzero(costs <= reach(bounds)[:, None])
    owners, near = found // rows, costs.ravel()[found]
    starts = owners.searchsorted(np.arange(queries + 1)).tolist()
    each = (near[start:end] for start, end in pairwise(starts))
    kth = np.array([np.partition(own, k - 1)[k - 1] if len(own) >= k else np.inf for own in each])
    return np.divmod(found[near <= reach(kth)[owners]], rows)
