"""One step of the split search, for the tests of the kernel and of monotone splits."""

import numpy as np

from nearbayes.kernels.split_search import SplitLimits, SplitSearch, TreeSample


def third_level(grow_tree, orders, candidates, rows, leaves, outputs=(0,)):
    """The order, threshold and gain that split four leaves best, with an L2 penalty of 1.

    `grow_tree` takes the search and the sample. Each order is a column, and one more column holds
    the leaves, which two forced splits separate. `rows` is a run that may wrap around.
    """
    n_orders = len(orders.columns)
    bins = np.tile(leaves.astype(np.int32), (n_orders + 1, 1))
    limits = SplitLimits(n_orders + 1, 1.0, np.float32(1))
    search = SplitSearch.of(bins, len(leaves), orders, limits, 3, len(rows))
    sides = np.array([[0, 0, 1, 1], [0, 1, 0, 1]], np.uint8)
    has_column = np.isin(np.arange(n_orders + 1), candidates)
    forced = np.full(2, n_orders), sides
    sample = TreeSample(int(rows[0]), has_column, np.array(outputs), -np.inf, *forced)
    assert grow_tree(search, sample) == 3
    order, threshold, gain = (part[2] for part in search.levels)
    assert (search.leaves == 2 * leaves + (orders.row_ranks[order] > threshold)).all()
    assert not search.histograms.any()
    return order, threshold, gain
