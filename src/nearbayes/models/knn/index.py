"""Exact search among training rows of mixed types. It needs no target, and knows nothing of votes.

Rows with only dense columns become points for `search.ExactIndex`. Rows with texts, vectors or
a sparse matrix go to `text.SparseIndex`, with the dense columns as extra costs.
"""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Protocol, cast

import numpy as np

from nearbayes import kernels
from nearbayes.data.examples import Examples
from nearbayes.data.rows import Rows
from nearbayes.models.knn.metric import Metric
from nearbayes.search.index import ExactIndex, Reducer
from nearbayes.search.neighborhoods import (
    NO_DUPLICATES,
    TIE_TOLERANCE,
    MetricSpace,
    Neighborhoods,
)
from nearbayes.search.rdists import column_rdists

if TYPE_CHECKING:
    from nearbayes.text.index import Matches, SparseIndex
    from nearbayes.text.matrix import TokenMatrix
    from nearbayes.text.vectors import VectorColumn

N_NEIGHBOR_DISTANCES = 6  # that `neighbor_distances` gives for a row with no group
_MAX_NEIGHBOR_DISTANCES = 500
_LANDMARK_STRIDE = 12

# Rounding leaves unit rows that point the same way up to 1e-15 apart, and ties go by ratios.
# Lifting a query this far off the points ties them: (1e-15 / _LIFT)² is 2e-11, which is well under
# the tolerance.
_LIFT = 2.0**-32


class _Engine(Protocol):
    """As `ExactIndex`, but its queries are rows."""

    def map(
        self, rows: Rows, k: int, reduce: Reducer, threads: int, collapse: bool
    ) -> tuple[np.ndarray, ...]: ...

    def nearest(self, rows: Rows, k: int, threads: int) -> tuple[np.ndarray, ...]: ...


class MixedIndex:
    """Training rows under a `Metric`. Nothing is built until the first search.

    Equal rows are searched as one if they also have the same target value and weight.
    """

    def __init__(self, metric: Metric, examples: Examples) -> None:
        self.metric = metric
        self.examples = examples

    def map(
        self, rows: Rows, k: int, reduce: Reducer, threads: int, *, collapse: bool = False
    ) -> tuple[np.ndarray, ...]:
        """What `reduce` makes of the rows' neighbourhoods, which include all ties with the k-th.

        With `collapse`, equal rows may be searched for only once.
        """
        return self._engine.map(rows, k, reduce, threads, collapse)

    def nearest(self, rows: Rows, k: int, threads: int) -> tuple[np.ndarray, ...]:
        """The distances and positions of exactly k training rows, both as (rows, k)."""
        return self._engine.nearest(rows, k, threads)

    def nearest_others(self, k: int, threads: int) -> tuple[np.ndarray, ...]:
        """As `nearest`, for each training row among the others."""
        nearest = self.nearest(self.examples.rows, k + 1, threads)
        return without_query_rows(nearest, np.arange(len(self.examples)))

    def neighbor_distances(self, sample: Examples, threads: int) -> np.ndarray:
        """From each of some training rows to its nearest few; 0 for itself and its own group."""
        if not len(sample):
            return np.zeros((1, 1))
        groups = self.examples.groups
        if groups is None or sample.groups is None:
            k = min(N_NEIGHBOR_DISTANCES, len(self.examples))
            return self.nearest(sample.rows, k, threads)[0]
        # A new group will have none of its rows to be near, so the search looks past them.
        largest_group = int(np.bincount(groups).max())
        k = min(largest_group + N_NEIGHBOR_DISTANCES - 1, _MAX_NEIGHBOR_DISTANCES, len(groups))
        distances, positions = self.nearest(sample.rows, k, threads)
        is_counted = groups[positions] != sample.groups[:, None]
        is_counted[:, -1] = True
        return distances * is_counted

    def farther_than(self, rows: Rows, radius: float, threads: int) -> np.ndarray:
        """A mask of the rows that have no training row within the radius."""
        is_far = self._landmarks.nearest(rows, 1, threads)[0][:, 0] > radius
        if is_far.any():
            is_far[is_far] = self.nearest(rows[is_far], 1, threads)[0][:, 0] > radius
        return is_far

    def column_costs(self, queries: Rows, positions: np.ndarray, threads: int = 1) -> np.ndarray:
        """(queries, k, columns): what each column costs, for `positions` of (queries, k).

        A pair's costs sum to its distance, or to the square of that if it is Euclidean.
        """
        dense_rows = self.examples.rows.with_bags()[positions.ravel()]
        costs = self.metric.dense_costs(queries, dense_rows)
        if queries.bags:
            index = cast(_TokenEngine, self._engine).index
            costs = np.vstack(
                [costs, index.column_costs(_compared_parts(queries), positions, threads)]
            )
        return np.moveaxis(costs, 0, 2)

    def __reduce__(self) -> tuple[type, tuple[Metric, Examples]]:
        """A pickle holds nothing that was built."""
        return MixedIndex, (self.metric, self.examples)

    @cached_property
    def _engine(self) -> _Engine:
        if self.examples.rows.bags:
            return _TokenEngine(self.metric, self.examples.rows)
        engine_class = _CosineEngine if self.metric.name == "cosine" else _DenseEngine
        return engine_class(self.metric, self.examples)

    @cached_property
    def _landmarks(self) -> "MixedIndex":
        """A few training rows. Most new rows are near one, and need no search of the rest."""
        return MixedIndex(self.metric, self.examples[::_LANDMARK_STRIDE])


def without_query_rows(
    nearest: tuple[np.ndarray, ...], query_positions: np.ndarray
) -> tuple[np.ndarray, ...]:
    """The distances and positions of k other rows, from the k + 1 nearest to training rows."""
    distances, positions = nearest
    is_other = positions != query_positions[:, None]
    is_other[is_other.all(axis=1), -1] = False  # Earlier copies crowded the row itself out.
    k = positions.shape[1] - 1
    return distances[is_other].reshape(-1, k), positions[is_other].reshape(-1, k)


class _DenseEngine:
    def __init__(self, metric: Metric, examples: Examples) -> None:
        self._metric = metric
        self._index = ExactIndex(
            metric.points(examples.rows),
            metric.space.weights,
            metric.space.manhattan,
            categories=len(metric.varying_categories),
            tags=examples.tags(),
            copy=False,
        )

    def map(
        self, rows: Rows, k: int, reduce: Reducer, threads: int, collapse: bool
    ) -> tuple[np.ndarray, ...]:
        return self._index.map(self._metric.queries(rows), k, reduce, threads, collapse=collapse)

    def nearest(self, rows: Rows, k: int, threads: int) -> tuple[np.ndarray, ...]:
        return self._index.nearest(self._metric.queries(rows), k, threads)


class _CosineEngine(_DenseEngine):
    """Between unit vectors, the cosine distance is half the squared Euclidean distance."""

    def map(
        self, rows: Rows, k: int, reduce: Reducer, threads: int, collapse: bool
    ) -> tuple[np.ndarray, ...]:
        def reduce_cosines(neighborhoods: Neighborhoods) -> tuple[np.ndarray, ...]:
            return reduce(neighborhoods._replace(distances=_half_squares(neighborhoods.distances)))

        queries = self._metric.queries(rows)
        n_numbers = self._metric.space.n_numbers
        if n_numbers:  # The last of them is 0 in every point.
            queries[:, n_numbers - 1] = np.maximum(queries[:, n_numbers - 1], _LIFT)
        return self._index.map(queries, k, reduce_cosines, threads, collapse=collapse)

    def nearest(self, rows: Rows, k: int, threads: int) -> tuple[np.ndarray, ...]:
        distances, positions = super().nearest(rows, k, threads)
        return _half_squares(distances), positions


def _half_squares(distances: np.ndarray) -> np.ndarray:
    """Exact at 0 and at 1, which squaring the root of 2 would miss by a last digit."""
    is_orthogonal = distances == np.sqrt(2)
    is_parallel = distances <= _LIFT * (1 + TIE_TOLERANCE)
    return np.select([is_orthogonal, is_parallel], [1, 0], np.square(distances) / 2)


class _TokenEngine:
    def __init__(self, metric: Metric, rows: Rows) -> None:
        self._metric = metric
        self.index = _sparse_index(metric, rows)
        self._coordinates = np.array(metric.points(rows).T, order="C")

    def map(
        self, rows: Rows, k: int, reduce: Reducer, threads: int, collapse: bool
    ) -> tuple[np.ndarray, ...]:
        if not len(rows):
            # The results' shapes and types are learned from one made-up query.
            made_up = neighborhoods_of_pairs(
                np.arange(1), np.zeros(k, int), np.arange(k), np.zeros(k), k
            )
            return tuple(array[:0] for array in reduce(made_up))
        metric = self._metric
        dense_rows = rows.with_bags()

        def dense_costs(chunk: slice, backend: kernels.Backend) -> np.ndarray:
            queries = metric.queries(dense_rows[chunk])
            costs = _sum_dense_costs(backend, metric.space, queries, self._coordinates)
            return costs / 2 if metric.name == "cosine" else costs

        def reduce_matches(matches: "Matches") -> tuple[np.ndarray, ...]:
            queries = np.arange(matches.chunk.start, matches.chunk.stop)
            distances = metric.distances(matches.costs)
            return reduce(
                neighborhoods_of_pairs(queries, matches.query_ids, matches.rows, distances, k)
            )

        results = self.index.search(
            _compared_parts(rows),
            k,
            reduce_matches,
            threads,
            extra_costs=dense_costs if rows.n_dense else None,
            tie_tolerance=3 * TIE_TOLERANCE,  # A cost may be the square of a distance.
        )
        return tuple(map(np.concatenate, zip(*results, strict=True)))

    def nearest(self, rows: Rows, k: int, threads: int) -> tuple[np.ndarray, ...]:
        def first_k(neighborhoods: Neighborhoods) -> tuple[np.ndarray, np.ndarray]:
            entries = neighborhoods.starts[:-1, None] + np.arange(k)
            return neighborhoods.distances[entries], neighborhoods.rows[entries]

        return self.map(rows, k, first_k, threads, collapse=False)


def _compared_parts(rows: Rows) -> list["TokenMatrix | VectorColumn"]:
    """An encoded text is compared by its vector, and not by its words."""
    return [column.tokens if column.vectors is None else column.vectors for column in rows.bags]


def _sparse_index(metric: Metric, rows: Rows) -> "SparseIndex":
    from nearbayes.text.costs import ColumnCosts, CosineCosts, DenseCosineCosts, VectorCosts
    from nearbayes.text.index import SparseIndex

    columns: list[ColumnCosts] = []
    for vocabulary, column in zip(metric.vocabularies, rows.bags, strict=True):
        if column.vectors is not None:
            columns.append(DenseCosineCosts(column.vectors))
        elif vocabulary is None:
            columns.append(VectorCosts(metric.name, column.tokens))
        else:
            columns.append(CosineCosts(vocabulary, column.tokens))
    return SparseIndex(columns)


def neighborhoods_of_pairs(
    queries: np.ndarray, query_ids: np.ndarray, rows: np.ndarray, distances: np.ndarray, k: int
) -> Neighborhoods:
    """From pairs in order of `query_ids`, those up to each query's k-th distance, with ties."""
    order = np.lexsort((distances, query_ids))
    first_pairs = query_ids.searchsorted(np.arange(len(queries)))
    kth_distances = distances[order[first_pairs + k - 1]]
    order = order[distances[order] <= kth_distances[query_ids] * (1 + TIE_TOLERANCE)]
    starts = query_ids[order].searchsorted(np.arange(len(queries) + 1))
    counts = np.ones(len(order), np.int32)
    return Neighborhoods(queries, starts, rows[order], counts, distances[order], NO_DUPLICATES)


@kernels.dispatch("text_search.add_dense_costs")
def _sum_dense_costs(
    space: MetricSpace, queries: np.ndarray, coordinates: np.ndarray
) -> np.ndarray:
    """(queries, points). `coordinates` is the points, transposed."""
    costs = np.zeros((len(queries), coordinates.shape[1]))
    for column, values in enumerate(coordinates):
        costs += column_rdists(space, column, queries, values)
    return costs


@_sum_dense_costs.adapter
def _sum_dense_costs_compiled(
    kernel: Callable[..., None], space: MetricSpace, queries: np.ndarray, coordinates: np.ndarray
) -> np.ndarray:
    costs = np.zeros((len(queries), coordinates.shape[1]))
    writable = np.array(queries)  # A read-only array would be compiled for separately.
    kernel(writable, coordinates, space.weights, space.n_numbers, space.manhattan, costs)
    return costs
