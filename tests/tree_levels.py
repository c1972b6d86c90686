"""One step of the split search, for the tests of the kernel and of monotone splits."""

import numpy as np

from nearbayes.models.scorecard.histograms import Levels, SplitLimits, grow_levels


def third_level(backend, orders, candidates, rows, leaves, pairs, scratch):
    """The order, threshold and gain that split four leaves best, with an L2 penalty of 1."""
    n_columns = len(orders.columns)
    limits = SplitLimits(n_columns, 1.0, -np.inf, np.float32(1))
    is_used = np.zeros(n_columns, bool)
    levels = Levels.empty(3)
    problem = orders, limits, candidates, is_used, rows, leaves, pairs, scratch
    assert grow_levels(backend, *problem, levels, 2) == 3
    return tuple(part[2] for part in levels)
