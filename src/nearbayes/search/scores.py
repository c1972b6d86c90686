"""Rough costs in NumPy: float32 scores from a matrix product, and a bound on their error.

With q and x for the centred and weighted coordinates of a query and a point, a Euclidean cost is
|q|² - 2 q.x + |x|², and a category's is its weight less a product of 0-or-1 marks. So a score, the
cost less a base that depends on the query alone, is the product of the point's terms and the
query's factors. Manhattan's absolute differences are added a column at a time.
"""

from typing import Literal

import numpy as np

from nearbayes.core.codes import BLANK
from nearbayes.search.neighborhoods import MetricSpace

_ROUNDING = 2.0**-24  # Of one float32 operation, relative.
_FARTHEST = 1e15  # Coordinates are clipped here, so that sums of their squares stay finite.
_GAPS_AT_ONCE = 2**16  # These and their scores stay in the cache.


class Scorer:
    """For some queries. `centers` is a typical row's numbers, in the type of the points."""

    def __init__(self, space: MetricSpace, centers: np.ndarray, queries: np.ndarray) -> None:
        self._space, self._centers = space, centers
        numbers, columns = space.numbers, len(space.weights)
        self._weights = space.weights[:numbers]
        self._weighted = bool((self._weights != 1).any())
        placed = self._place(queries, np.empty((len(queries), numbers), np.float32))
        self._filled = ~np.isnan(placed)
        self._gapped = np.flatnonzero(~self._filled.all(axis=0))
        self._placed = placed = _clip(placed)
        exact, factors = placed.astype(np.float64), [np.ones((len(queries), 1))]
        if space.manhattan:
            self._base, self._size = np.zeros(len(queries)), np.abs(exact).sum(axis=1)
        else:
            # The first term is the sum of squares, but for columns that some query skips.
            factors += [-2 * placed, self._filled[:, self._gapped]]
            self._base = self._size = np.vecdot(exact, exact)
        self._levels = []
        for column in range(numbers, columns):
            wanted, blank = queries[:, column, None], queries[:, column + columns - numbers, None]
            known = ~np.isnan(wanted)
            levels = np.array([*{*wanted[known].tolist(), BLANK}])
            weight = known * min(space.weights[column], _FARTHEST**2)
            relief = np.where(
                levels == wanted, 1, (levels == BLANK) * np.where(known, 1 - blank, 0)
            )
            factors.append(-relief * weight)
            self._base, self._size = self._base + weight[:, 0], self._size + weight[:, 0]
            self._levels.append(levels)
        self._factors = np.concatenate(factors, axis=1, dtype=np.float32).T
        self._terms = np.zeros((0, 0), np.float32)
        self.width = len(self._factors) + numbers * space.manhattan

    def score(self, points: np.ndarray, out: np.ndarray) -> None:
        """Fill `out`, of (points, queries)."""
        numbers, width = self._space.numbers, len(self._factors)
        if len(self._terms) != len(points):
            self._terms = np.zeros((len(points), width), np.float32, "F" if numbers < 16 else "C")
        terms, end = self._terms, 1
        if not self._space.manhattan:
            placed = self._place(points, terms[:, 1 : 1 + numbers])
            end += numbers + len(self._gapped)
            with np.errstate(over="ignore", invalid="ignore"):
                terms[:, 0] = np.einsum("ij,ij->i", placed, placed)
            if len(self._gapped) or not terms[:, 0].max() < _FARTHEST**2:
                squares = np.square(_clip(placed))
                terms[:, 1 + numbers : end] = squares[:, self._gapped]
                squares[:, self._gapped] = 0
                terms[:, 0] = squares.sum(axis=1)
        for codes, levels in zip(points.T[numbers:], self._levels, strict=True):
            np.equal(codes[:, None], levels, out=terms[:, end : end + len(levels)])
            end += len(levels)
        if width > 1:
            np.matmul(terms, self._factors, out=out)
        else:
            out[:] = 0
        if self._space.manhattan:
            self._add_absolute_gaps(points, out)

    def bounds(self, scores: np.ndarray, k: int) -> np.ndarray:
        """For each query, a score that no point within reach exceeds, given some points' scores.

        A score rounds at most n times along any path, counting the coordinates' own rounding. So it
        is off by at most nu times the sum of its parts' magnitudes, where u is _ROUNDING. For a
        point at distance r, that sum is at most (|q| + |x|)² ≤ (2|q| + r)² ≤ 5(|q|² + r²), or
        2|q| + r for Manhattan, plus twice the categories' weights. So with e = 6nu, which leaves
        room for products of errors and for rounding the bound, a cost c and its estimate differ by
        at most e(size + c). Underflow adds less than 1e-30.
        """
        error = 6 * _ROUNDING * (self.width + 8)
        slack = error * self._size + 1e-30
        kth = np.partition(scores.T.copy(), k - 1, axis=1)[:, k - 1]
        reach = (kth + self._base + slack) / max(1 - error, 0.5)
        bounds = reach * self._space.tie * (1 + error) + slack - self._base
        # Clipping only lowers costs, and short of this it has touched neither q nor the k points.
        unclipped = reach + self._size < (_FARTHEST / 4) ** (1 if self._space.manhattan else 2)
        return np.where(unclipped & (error < 0.1), bounds, np.inf).astype(np.float32)

    def _place(self, rows: np.ndarray, out: np.ndarray) -> np.ndarray:
        """Coordinates that are rounded to float32 only once."""
        values = rows[:, : self._space.numbers]
        order: Literal["F", "C"] = "F" if values.shape[1] < 16 else "C"  # Long runs are quicker.
        with np.errstate(over="ignore", invalid="ignore"):
            if not self._weighted:
                return np.subtract(values, self._centers, out=out, order=order)
            gaps = np.subtract(values, self._centers, dtype=np.float64, order=order)
            return np.multiply(gaps, self._weights, out=out, order=order)

    def _add_absolute_gaps(self, points: np.ndarray, scores: np.ndarray) -> None:
        """They are summed query by query, since NumPy is quickest along long runs."""
        placed = _clip(
            self._place(points, np.empty((len(points), self._space.numbers), np.float32, "F"))
        )
        size = _GAPS_AT_ONCE // len(points) + 1
        for start in range(0, len(self._placed), size):
            wanted, filled = self._placed[start : start + size], self._filled[start : start + size]
            gaps, sums = np.zeros((2, len(wanted), len(points)), np.float32)
            for column, values in enumerate(placed.T):
                np.abs(np.subtract(wanted[:, column, None], values, out=gaps), out=gaps)
                if len(self._gapped):
                    gaps[~filled[:, column]] = 0
                sums += gaps
            scores[:, start : start + size] += sums.T


def _clip(coordinates: np.ndarray) -> np.ndarray:
    """In place. NaN becomes 0."""
    coordinates[np.isnan(coordinates)] = 0
    return np.clip(coordinates, -_FARTHEST, _FARTHEST, out=coordinates)
