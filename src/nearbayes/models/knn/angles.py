"""A search whose distance is half the Euclidean square: the cosine distance, for unit rows."""

import numpy as np

from nearbayes.search.index import ExactIndex, Reducer
from nearbayes.search.neighborhoods import TIE_TOLERANCE, Neighborhoods

# Rounding leaves rows that point the same way up to 1e-15 apart, and ties go by ratios. Lifting a
# query this far off the points ties them: (1e-15 / _LIFT)² is 2e-11, which is well under TIE.
_LIFT = 2.0**-32


class AngleIndex(ExactIndex):
    def map(
        self, queries: np.ndarray, k: int, reduce: Reducer, threads: int, *, collapse: bool = False
    ) -> tuple[np.ndarray, ...]:
        def converted(found: Neighborhoods) -> tuple[np.ndarray, ...]:
            return reduce(found._replace(distances=_half_squares(found.distances)))

        if self.space.numbers:  # The last of them is 0 in every point.
            queries, last = queries.copy(), self.space.numbers - 1
            queries[:, last] = np.maximum(queries[:, last], _LIFT)
        return super().map(queries, k, converted, threads, collapse=collapse)

    def nearest(self, queries: np.ndarray, k: int, threads: int) -> tuple[np.ndarray, ...]:
        distances, rows = super().nearest(queries, k, threads)
        return _half_squares(distances), rows


def _half_squares(distances: np.ndarray) -> np.ndarray:
    """Squaring the root of 2 would miss 1 by a last digit."""
    cases = [distances == np.sqrt(2), distances <= _LIFT * (1 + TIE_TOLERANCE)]
    return np.select(cases, [1, 0], np.square(distances) / 2)
