"""The filter of the brute-force search: float32 scores from a matrix product, with an error bound.

With q and x for the centred and weighted coordinates of a query and a point, a squared distance is
|q|² - 2 q.x + |x|². A category adds its weight, less a product of one-hot indicators. So a score,
which is the rdist less an offset that depends on the query alone, is the dot product of the point's
features and the query's coefficients. Manhattan's absolute differences are added column by column.
"""

from typing import Literal

import numpy as np

from nearbayes.core.codes import BLANK
from nearbayes.search.neighborhoods import MetricSpace

_UNIT_ROUNDOFF = 2.0**-24  # u: the relative error of one float32 operation
_MAX_COORDINATE = 1e15  # Coordinates are clipped here, so that sums of their squares stay finite.
_BLOCK_SCORES = 2**19
_BLOCK_FEATURES = 2**19
_BLOCK_DIFFERENCES = 2**16  # These and their sums stay in the cache.
_MAX_UNFILTERED_PAIRS = 2**9
_MAX_CANDIDATES = 2**21
_MIN_COLUMNS_ROW_MAJOR = 16  # NumPy is quickest along long runs, so fewer go column by column.


def find_candidates(
    points: np.ndarray, space: MetricSpace, centers: np.ndarray, queries: np.ndarray, k: int
) -> tuple[np.ndarray, np.ndarray] | None:
    """The query and the row of each candidate pair. Every neighbour is among them.

    Returns None if several queries together have too many candidates.
    """
    n_queries = len(queries)
    n_points = len(points)
    if n_queries * n_points <= _MAX_UNFILTERED_PAIRS:
        return np.divmod(np.arange(n_queries * n_points), n_points)
    scorer = _PairScorer(space, centers, queries)
    # The points are dealt into buckets. The k-th smallest of the buckets' minima is an upper bound
    # on the k-th smallest score, and is far cheaper to keep.
    n_buckets = min(n_points, 4 * k + 24)
    bucket_minima = np.full((n_buckets, n_queries), np.inf, np.float32)
    # A block of scores is cut into layers. Taking the minimum across them, and looking closer only
    # where that passes, is much quicker than comparing every score.
    n_layers = min(n_points // (16 * n_buckets) + 1, 12)
    block_size = min(_BLOCK_SCORES // n_queries, _BLOCK_FEATURES // scorer.n_terms, n_points)
    block_size = -(-block_size // (n_layers * n_buckets)) * n_layers * n_buckets
    scores = np.empty((block_size, n_queries), np.float32)
    layers = scores.reshape(n_layers, -1)
    bounds = np.full(n_queries, np.inf, np.float32)
    hits = []
    n_hits = 0
    n_hits_since_update = bucket_minima.size
    for start in range(0, n_points, block_size):
        block = points[start : start + block_size]
        scorer.score(block, scores[: len(block)])
        scores[len(block) :] = np.inf
        minima = layers.min(axis=0).reshape(-1, n_queries)
        block_bucket_minima = minima.reshape(-1, n_buckets, n_queries).min(axis=0)
        np.minimum(bucket_minima, block_bucket_minima, out=bucket_minima)
        bounds_are_stale = 2 * n_hits_since_update > n_queries * k
        if bounds_are_stale or np.count_nonzero(minima <= bounds) > bucket_minima.size:
            bounds = scorer.bounds(bucket_minima, k)
            n_hits_since_update = 0
        positions = _passing_positions(layers, minima, bounds)
        hits.append((positions + start * n_queries, scores.take(positions)))
        n_hits += len(positions)
        n_hits_since_update += len(positions)
        if n_hits > _MAX_CANDIDATES and n_queries > 1:
            return None
    positions, hit_scores = map(np.concatenate, zip(*hits, strict=True))
    rows, pair_queries = np.divmod(positions, n_queries)
    if len(hits) > 1:
        bounds = scorer.bounds(bucket_minima, k)
    kept = np.flatnonzero((hit_scores <= bounds[pair_queries]) & (rows < n_points))
    return pair_queries[kept], rows[kept]


def _passing_positions(layers: np.ndarray, minima: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """The flat positions, in a block of (points, queries), of the scores within their bounds."""
    promising = np.flatnonzero(minima <= bounds)
    passes = layers.take(promising, axis=1) <= bounds[promising % len(bounds)]
    layer, index = np.divmod(np.flatnonzero(passes), len(promising) or 1)
    return layer * layers.shape[1] + promising[index]


class _PairScorer:
    """Scores blocks of points for a batch of queries. `centers` has the type of the points.

    A point's features are |x|², then x, then x² for each column in which some query has a blank,
    and then the indicators of the categories. |x|² leaves out those columns. Under Manhattan the
    first feature is 0, and only the indicators follow it.
    """

    def __init__(self, space: MetricSpace, centers: np.ndarray, queries: np.ndarray) -> None:
        self._space = space
        self._centers = centers
        self._weights = space.weights[: space.n_numbers]
        self._is_weighted = bool((self._weights != 1).any())
        coordinates = self._scale(queries, np.empty((len(queries), space.n_numbers), np.float32))
        self._present = ~np.isnan(coordinates)
        self._blank_columns = np.flatnonzero(~self._present.all(axis=0))
        self._coordinates = _clip(coordinates)

        in_float64 = self._coordinates.astype(np.float64)
        coefficients = [np.ones((len(queries), 1))]
        if space.manhattan:
            self._offsets = np.zeros(len(queries))
            self._magnitudes = np.abs(in_float64).sum(axis=1)
        else:
            coefficients += [-2 * self._coordinates, self._present[:, self._blank_columns]]
            self._offsets = np.vecdot(in_float64, in_float64)
            self._magnitudes = self._offsets
        self._levels = []  # for each category, the codes that have an indicator
        for column in range(space.n_numbers, len(space.weights)):
            codes = queries[:, column, None]
            to_blank = queries[:, column + space.n_categories, None]
            present = ~np.isnan(codes)
            levels = np.array([*{*codes[present].tolist(), BLANK}])
            weight = present * min(space.weights[column], _MAX_COORDINATE**2)
            blank_similarity = (levels == BLANK) * np.where(present, 1 - to_blank, 0)
            similarity = np.where(levels == codes, 1, blank_similarity)
            coefficients.append(-similarity * weight)
            self._offsets = self._offsets + weight[:, 0]
            self._magnitudes = self._magnitudes + weight[:, 0]
            self._levels.append(levels)
        self._coefficients = np.concatenate(coefficients, axis=1, dtype=np.float32).T
        self._features = np.zeros((0, 0), np.float32)  # reused from block to block
        self.n_terms = len(self._coefficients) + (space.n_numbers if space.manhattan else 0)

    def score(self, points: np.ndarray, out: np.ndarray) -> None:
        """Fill `out`, of (points, queries)."""
        if len(self._coefficients) > 1:
            np.matmul(self._features_of(points), self._coefficients, out=out)
        else:
            out[:] = 0
        if self._space.manhattan:
            self._add_absolute_differences(points, out)

    def bounds(self, scores: np.ndarray, k: int) -> np.ndarray:
        """For each query, a score that no neighbour exceeds, given the scores of some points.

        A score rounds at most n times along any path, counting the coordinates' rounding. So it is
        off by at most nu times the sum of its terms' magnitudes. For a point at distance r, that
        sum is at most (|q| + |x|)² ≤ (2|q| + r)² ≤ 5(|q|² + r²), or 2|q| + r for Manhattan, plus
        twice the categories' weights. Take e = 6nu, which leaves room for products of errors and
        for rounding the bound. Then an rdist d and its estimate differ by at most e(m + d), where m
        is the query's magnitude. Underflow adds less than 1e-30.
        """
        relative_error = 6 * _UNIT_ROUNDOFF * (self.n_terms + 8)
        absolute_error = relative_error * self._magnitudes + 1e-30
        kth_scores = np.partition(scores.T.copy(), k - 1, axis=1)[:, k - 1]
        radii = (kth_scores + self._offsets + absolute_error) / max(1 - relative_error, 0.5)
        widened = radii * self._space.tie_ratio * (1 + relative_error)
        bounds = widened + absolute_error - self._offsets
        # Clipping only lowers rdists, and short of this it has touched neither q nor the k points.
        max_unclipped = (_MAX_COORDINATE / 4) ** (1 if self._space.manhattan else 2)
        is_valid = (radii + self._magnitudes < max_unclipped) & (relative_error < 0.1)
        return np.where(is_valid, bounds, np.inf).astype(np.float32)

    def _features_of(self, points: np.ndarray) -> np.ndarray:
        n_numbers = self._space.n_numbers
        if len(self._features) != len(points):
            shape = len(points), len(self._coefficients)
            self._features = np.zeros(shape, np.float32, self._memory_order())
        features = self._features
        stop = 1
        if not self._space.manhattan:
            coordinates = self._scale(points, features[:, 1 : 1 + n_numbers])
            stop += n_numbers + len(self._blank_columns)
            with np.errstate(over="ignore", invalid="ignore"):
                features[:, 0] = np.einsum("ij,ij->i", coordinates, coordinates)
            if len(self._blank_columns) or not features[:, 0].max() < _MAX_COORDINATE**2:
                squares = np.square(_clip(coordinates))
                features[:, 1 + n_numbers : stop] = squares[:, self._blank_columns]
                squares[:, self._blank_columns] = 0
                features[:, 0] = squares.sum(axis=1)
        for codes, levels in zip(points.T[n_numbers:], self._levels, strict=True):
            np.equal(codes[:, None], levels, out=features[:, stop : stop + len(levels)])
            stop += len(levels)
        return features

    def _memory_order(self) -> Literal["F", "C"]:
        return "F" if self._space.n_numbers < _MIN_COLUMNS_ROW_MAJOR else "C"

    def _scale(self, rows: np.ndarray, out: np.ndarray) -> np.ndarray:
        """Centred and weighted coordinates, rounded to float32 only once."""
        values = rows[:, : self._space.n_numbers]
        order = self._memory_order()
        with np.errstate(over="ignore", invalid="ignore"):
            if not self._is_weighted:
                return np.subtract(values, self._centers, out=out, order=order)
            centered = np.subtract(values, self._centers, dtype=np.float64, order=order)
            return np.multiply(centered, self._weights, out=out, order=order)

    def _add_absolute_differences(self, points: np.ndarray, scores: np.ndarray) -> None:
        """They are summed as (queries, points), since NumPy is quickest along long runs."""
        buffer = np.empty((len(points), self._space.n_numbers), np.float32, "F")
        point_coordinates = _clip(self._scale(points, buffer))
        chunk_size = _BLOCK_DIFFERENCES // len(points) + 1
        for start in range(0, len(self._coordinates), chunk_size):
            chunk = slice(start, start + chunk_size)
            queries = self._coordinates[chunk]
            present = self._present[chunk]
            differences, sums = np.zeros((2, len(queries), len(points)), np.float32)
            for column, values in enumerate(point_coordinates.T):
                np.subtract(queries[:, column, None], values, out=differences)
                np.abs(differences, out=differences)
                if len(self._blank_columns):
                    differences[~present[:, column]] = 0
                sums += differences
            scores[:, chunk] += sums.T


def _clip(coordinates: np.ndarray) -> np.ndarray:
    """In place. NaN becomes 0."""
    coordinates[np.isnan(coordinates)] = 0
    return np.clip(coordinates, -_MAX_COORDINATE, _MAX_COORDINATE, out=coordinates)
