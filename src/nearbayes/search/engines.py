"""Choosing and building a compiled engine. Importing this imports Numba."""

import numpy as np

from nearbayes.kernels.narrow import MOST_COLUMNS
from nearbayes.search.axes import Axes
from nearbayes.search.duplicates import originals
from nearbayes.search.narrow import NarrowSearch
from nearbayes.search.neighborhoods import MetricSpace
from nearbayes.search.projected import ProjectedSearch
from nearbayes.search.tree import TreeSearch

Compiled = NarrowSearch | TreeSearch


def build(
    points: np.ndarray, space: MetricSpace, tags: np.ndarray | None, threads: int = 1
) -> Compiled:
    """It may keep `points`, which must not change afterwards."""
    firsts = originals(points, tags)
    if space.numbers == points.shape[1] <= MOST_COLUMNS:
        return NarrowSearch(points, space, firsts)
    if axes := Axes.learn(points, space):
        return ProjectedSearch(points, space, firsts, axes, threads)
    return TreeSearch(points, space, firsts)
