"""kNN density estimation: k / (n V), where V is the volume of the ball to the k-th neighbour."""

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
        self._points = points.copy()
        self._k = int(k)
        self._index = ExactIndex(self._points, copy=False)

    def log_density(self, queries: np.ndarray, threads: int) -> np.ndarray:
        """One for each query.

        Where k or more points lie on the query itself, the ball has no volume. It then grows to
        the nearest other point, and k grows to one more than the copies. If all points are equal,
        the density there is infinite.
        """
        n_points, n_columns = self._points.shape
        radii, n_inside = self._index.map(queries, self._k, self._balls, threads, collapse=True)
        no_volume = np.flatnonzero(radii == 0)
        if len(no_volume) and self._distinct_index.shape[0] > 1:
            distances, _ = self._distinct_index.nearest(queries[no_volume], 2, threads)
            radii[no_volume] = distances[:, 1]
        log_unit_volume = n_columns / 2 * math.log(math.pi) - math.lgamma(n_columns / 2 + 1)
        with np.errstate(divide="ignore"):
            return np.log(n_inside / n_points) - log_unit_volume - n_columns * np.log(radii)

    def _balls(self, neighborhoods: Neighborhoods) -> tuple[np.ndarray, np.ndarray]:
        """The radius of each query's ball, and how many points it counts as holding."""
        cumulative = neighborhoods.counts.cumsum()
        points_before = np.append(0, cumulative)[neighborhoods.starts]
        radii = neighborhoods.distances[cumulative.searchsorted(points_before[:-1] + self._k)]
        return radii, np.where(radii == 0, np.diff(points_before) + 1, self._k)

    @cached_property
    def _distinct_index(self) -> ExactIndex:
        return ExactIndex(np.unique(self._points + 0.0, axis=0))  # Adding 0 turns -0.0 into 0.0.
