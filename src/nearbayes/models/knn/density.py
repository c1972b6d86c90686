"""The density k / (n V), where V is the volume of the ball that reaches the k-th neighbour."""

import math
from functools import cached_property

import numpy as np

from nearbayes.models.knn.settings import check_k
from nearbayes.search.index import ExactIndex
from nearbayes.search.neighborhoods import Neighborhoods


class Density:
    """Of finite float64 points, in their own units."""

    def __init__(self, points: np.ndarray, k: int) -> None:
        check_k(k, len(points))
        self._points, self._k = points.copy(), int(k)
        self._index = ExactIndex(self._points, copy=False)

    def log_density(self, queries: np.ndarray, threads: int) -> np.ndarray:
        """Where k or more points lie on the query itself, the ball has no volume. It then grows
        to the nearest other point, and k to one more than the copies. If all points are equal,
        the density there is infinite.
        """
        rows, columns = self._points.shape
        radii, inside = self._index.map(queries, self._k, self._ball, threads, collapse=True)
        empty = np.flatnonzero(radii == 0)
        if len(empty) and self._distinct.shape[0] > 1:
            radii[empty] = self._distinct.nearest(queries[empty], 2, threads)[0][:, 1]
        unit_ball = columns / 2 * math.log(math.pi) - math.lgamma(columns / 2 + 1)
        with np.errstate(divide="ignore"):
            return np.log(inside / rows) - unit_ball - columns * np.log(radii)

    def _ball(self, found: Neighborhoods) -> tuple[np.ndarray, np.ndarray]:
        before = np.concatenate(([0], found.counts.cumsum()))[found.starts]
        radii = found.distances[found.counts.cumsum().searchsorted(before[:-1] + self._k)]
        return radii, np.where(radii == 0, np.diff(before) + 1, self._k)

    @cached_property
    def _distinct(self) -> ExactIndex:
        return ExactIndex(np.unique(self._points + 0.0, axis=0))  # Adding 0 turns -0.0 into 0.0.
