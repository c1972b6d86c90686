"""What one token column adds to the distance between a query and a training row: its cost."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Protocol

import numpy as np
from scipy.sparse import csr_array

from nearbayes.kernels import Backend
from nearbayes.search import cosine
from nearbayes.text import inverted_index
from nearbayes.text.columns import SPARSE_WIDTH, column_numbers
from nearbayes.text.inverted_index import InvertedIndex, TextVectors
from nearbayes.text.matrix import TokenMatrix, with_values
from nearbayes.text.vectors import VectorColumn
from nearbayes.text.vocabulary import Vocabulary

_IDF_SCALE = 16  # A token's weight is its IDF times this, rounded to an integer.
_EPSILON = np.finfo(float).eps
_CHUNK_ENTRIES = 1 << 22

# The queries, rows and exact costs of some pairs, in order of query and then of row.
Pairs = tuple[np.ndarray, np.ndarray, np.ndarray]


class ColumnCosts(Protocol):
    """The costs from any queries to the training rows of one column."""

    def __len__(self) -> int:
        """The number of training rows."""

    def vectorize(self, queries: Any, /) -> Any:
        """Tokens or vectors, in the form that the other methods take. It can be sliced by row."""

    def estimate(self, queries: Any, backend: Backend) -> tuple[np.ndarray, np.ndarray | float]:
        """The costs of all pairs, as (queries, rows), and for each query a bound on their error."""

    def refine(
        self, queries: Any, query_ids: np.ndarray, rows: np.ndarray, estimates: np.ndarray
    ) -> np.ndarray:
        """The exact costs of the pairs (query_ids[i], rows[i])."""


class CosineCosts:
    """The cosine distance between texts, as binary TF-IDF vectors.

    Weights are integers, so every dot product is exact. Equal texts are then at exactly 0, and
    neither the order of the rows nor the way a product is computed can split a tie.

    A blank query is at `blank_cost` from every row. Any other is at 1 from a blank row.
    """

    def __init__(self, vocabulary: Vocabulary, tokens: TokenMatrix, blank_cost: float = 0) -> None:
        self._vocabulary = vocabulary
        self._blank_cost = blank_cost
        frequency = vocabulary.total_document_frequency
        self._token_squares = self._squared_weights(frequency)
        vectors = self.vectorize(tokens)
        self._squared_norms = vectors.squared_norms.clip(1)
        self._index = InvertedIndex.of(vectors, frequency / max(vocabulary.n_documents.sum(), 1))

    def __len__(self) -> int:
        return len(self._squared_norms)

    def vectorize(self, tokens: TokenMatrix) -> TextVectors:
        squares = tokens.aligned_to(self._vocabulary.keys)
        squares.data = self._token_squares[squares.indices]
        n_unknown = tokens.sizes - np.diff(squares.indptr)
        squared_norms = squares.sum(axis=1) + n_unknown * self._squared_weights(0)
        return TextVectors.of(squares, squared_norms)

    def estimate(self, queries: TextVectors, backend: Backend) -> tuple[np.ndarray, float]:
        """By multiplying with inverse norms, which spares each pair a root and a division."""
        backend = inverted_index.usable_backend(backend, queries)
        distances = inverted_index.estimate_cosine_distances(backend, self._index, queries)
        distances[queries.squared_norms == 0] = self._blank_cost
        # No value exceeds 1, so a rounding adds at most half an epsilon. An estimate has seven of
        # them (two roots, two inverses, two products, a difference), and the exact cost has four.
        return distances, 6 * _EPSILON

    def refine(
        self, queries: TextVectors, query_ids: np.ndarray, rows: np.ndarray, estimates: np.ndarray
    ) -> np.ndarray:
        norm_products = np.sqrt(queries.squared_norms[query_ids] * self._squared_norms[rows])
        # The dot product is an integer, and this is within 6 epsilons of `norm_products` of it.
        # That is under a half for any text of fewer than 2^30 tokens, whose squares are under 2^18.
        dot_products = np.rint((1 - estimates) * norm_products)
        return self._exact_costs(queries, query_ids, rows, dot_products)

    def shortlist(
        self, queries: TextVectors, k: int, tie_tolerance: float, max_cost: float, backend: Backend
    ) -> Pairs:
        """For a search of this column alone: the matches, and a few dearer pairs.

        It prunes each query's rows while they are in the cache, and stores no cost of the others.
        """
        error = inverted_index.FLOAT32_ERROR
        # No cost or cosine exceeds 1, so a share of one is at most that much. A row's cosine and
        # the k-th may each be off by the error.
        margin = tie_tolerance + 2 * error
        # An exact cost is off by at most 2 epsilons. The error is relative here, so that a limit
        # just under 1 still leaves out the many rows that share no token with the query.
        min_cosine = (1 - max_cost - 2 * _EPSILON) * (1 - error)
        blank_min_cosine = 0 if self._blank_cost <= max_cost else np.inf
        min_cosines = np.where(queries.squared_norms > 0, min_cosine, blank_min_cosine)
        backend = inverted_index.usable_backend(backend, queries)
        query_ids, rows, dot_products = inverted_index.shortlist(
            backend, self._index, queries, k, margin, min_cosines
        )
        return query_ids, rows, self._exact_costs(queries, query_ids, rows, dot_products)

    def _exact_costs(
        self, queries: TextVectors, query_ids: np.ndarray, rows: np.ndarray, products: np.ndarray
    ) -> np.ndarray:
        squared_norms = queries.squared_norms[query_ids]
        # The root of a rounded square is the number itself, so equal texts have a cosine of 1.
        cosines = products / np.sqrt(squared_norms.clip(1) * self._squared_norms[rows])
        return np.where(squared_norms > 0, 1 - cosines, self._blank_cost)

    def _squared_weights(self, document_frequency: np.ndarray | int) -> np.ndarray:
        return np.square(np.rint(_IDF_SCALE * self._vocabulary.idf(document_frequency)))


@dataclass(frozen=True, eq=False)
class _SparseVectors:
    points: csr_array  # (rows, SPARSE_WIDTH)
    aligned: csr_array  # (rows, the columns that the training rows use)

    def __getitem__(self, chunk: slice) -> "_SparseVectors":
        return _SparseVectors(self.points[chunk], self.aligned[chunk])


class VectorCosts:
    """The squared Euclidean, Manhattan or cosine distance between rows of a sparse matrix.

    An estimate visits only the columns that two rows share, by |a - b|² = |a|² + |b|² - 2 a·b and
    its analogues. That sum can cancel, so the exact cost is taken from the differences. Here a
    row's norm is its cost from zero: the sum of its squares, or for Manhattan of its sizes.
    """

    def __init__(self, metric: str, tokens: TokenMatrix) -> None:
        self._metric = metric
        self._keys = tokens.keys
        self._points = self._as_points(tokens)
        self._by_column = with_values(tokens.matrix, self._points.data).T.tocsr()
        self._point_norms = self._norms(self._points)

    def __len__(self) -> int:
        return len(self._point_norms)

    def vectorize(self, tokens: TokenMatrix) -> _SparseVectors:
        points = self._as_points(tokens)
        normalized = TokenMatrix(with_values(tokens.matrix, points.data), tokens.keys)
        return _SparseVectors(points, normalized.aligned_to(self._keys))

    def estimate(self, queries: _SparseVectors, backend: Backend) -> tuple[np.ndarray, np.ndarray]:
        query_norms = self._norms(queries.points)
        if self._metric == "manhattan":
            overlaps = self._manhattan_overlaps(queries.aligned)
        else:
            overlaps = (queries.aligned @ self._by_column).toarray()
        # A sum of n terms is off by at most n epsilons of their total size. Each of the three here
        # has no more terms than the two rows, and a size of at most both rows' norms together. So
        # has the exact cost, with twice the size.
        n_terms = np.diff(queries.points.indptr) + np.diff(self._points.indptr).max(initial=0) + 4
        errors = 5 * n_terms * _EPSILON * (query_norms + self._point_norms.max(initial=0))
        if self._metric == "cosine":
            return np.subtract(1, overlaps, out=overlaps), errors
        costs = np.multiply(overlaps, -2, out=overlaps)
        costs += self._point_norms
        costs += query_norms[:, None]
        return costs, errors

    def refine(
        self,
        queries: _SparseVectors,
        query_ids: np.ndarray,
        rows: np.ndarray,
        estimates: np.ndarray,
    ) -> np.ndarray:
        is_cosine = self._metric == "cosine"
        costs = estimates.copy()
        # Orthogonal rows are at exactly 1 already, and there may be very many such pairs.
        pairs = np.flatnonzero(estimates != 1) if is_cosine else np.arange(len(estimates))
        n_entries = np.diff(queries.points.indptr)[query_ids[pairs]].sum()
        n_entries += np.diff(self._points.indptr)[rows[pairs]].sum()
        for chunk in np.array_split(pairs, n_entries // _CHUNK_ENTRIES + 1):
            norms = self._norms(queries.points[query_ids[chunk]] - self._points[rows[chunk]])
            costs[chunk] = norms / 2 if is_cosine else norms
        return costs

    def _manhattan_overlaps(self, queries: csr_array) -> np.ndarray:
        """|a - b| = |a| + |b| - 2 overlap, where that is min(|a|, |b|) if they share a sign."""
        overlaps = np.empty((queries.shape[0], len(self)))
        for query, (start, stop) in enumerate(pairwise(queries.indptr)):
            columns = self._by_column[queries.indices[start:stop]]
            values = queries.data[start:stop].repeat(np.diff(columns.indptr))
            smaller = np.minimum(np.abs(values), columns.data * np.sign(values)).clip(0)
            overlaps[query] = np.bincount(columns.indices, smaller, len(self))
        return overlaps

    def _norms(self, matrix: csr_array) -> np.ndarray:
        terms = np.abs(matrix.data) if self._metric == "manhattan" else np.square(matrix.data)
        return np.bincount(_entry_rows(matrix), terms, matrix.shape[0])

    def _as_points(self, tokens: TokenMatrix) -> csr_array:
        """With the matrix's original columns, and for the cosine with rows of unit length."""
        matrix, keys = tokens
        columns = column_numbers(keys).astype(np.int32)[matrix.indices]
        points = csr_array((matrix.data, columns, matrix.indptr), (matrix.shape[0], SPARSE_WIDTH))
        if self._metric != "cosine":
            return points
        # Dividing by the largest value first keeps squares in range, and makes multiples identical.
        rows = _entry_rows(points)
        largest = np.zeros(points.shape[0])
        np.maximum.at(largest, rows, np.abs(points.data))
        points = with_values(points, points.data / largest[rows])
        return with_values(points, points.data / np.sqrt(self._norms(points))[rows])


class DenseCosineCosts:
    """The cosine distance between dense vectors.

    As with texts, a blank query is at 0 from every row, and any other is at 1 from a blank row.
    """

    def __init__(self, column: VectorColumn) -> None:
        self._points = self.vectorize(column)
        self._blank = column.blank

    def __len__(self) -> int:
        return len(self._points)

    def vectorize(self, column: VectorColumn) -> np.ndarray:
        """Of length 1, or all zeros for a blank."""
        return np.ascontiguousarray(cosine.as_points(column.to_array())[:, : column.width])

    def estimate(self, queries: np.ndarray, backend: Backend) -> tuple[np.ndarray, float]:
        costs = _are_filled(queries)[:, None] - queries @ self._points.T
        return costs, 5 * (queries.shape[1] + 4) * _EPSILON

    def refine(
        self, queries: np.ndarray, query_ids: np.ndarray, rows: np.ndarray, estimates: np.ndarray
    ) -> np.ndarray:
        costs = estimates.copy()  # Those of blanks are exact.
        pairs = np.flatnonzero(_are_filled(queries)[query_ids] & ~self._blank[rows])
        for chunk in np.array_split(pairs, len(pairs) * queries.shape[1] // _CHUNK_ENTRIES + 1):
            differences = queries[query_ids[chunk]] - self._points[rows[chunk]]
            costs[chunk] = np.square(differences).sum(axis=1) / 2
        return costs


def _are_filled(vectors: np.ndarray) -> np.ndarray:
    return np.count_nonzero(vectors, axis=1) > 0


def _entry_rows(matrix: csr_array) -> np.ndarray:
    return np.arange(matrix.shape[0]).repeat(np.diff(matrix.indptr))
