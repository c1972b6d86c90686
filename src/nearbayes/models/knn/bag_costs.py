"""What a text column or a sparse matrix costs between rows."""

from typing import Any, Protocol

import numpy as np
from scipy.sparse import csr_array

from nearbayes.text.bag import Bag, with_values
from nearbayes.text.cosine import CosineDistances, Rarity, Weighed
from nearbayes.text.sparse import Sparse

_EPSILON = np.finfo(float).eps
_ENTRIES_AT_ONCE = 1 << 22


class BagCosts(Protocol):
    """From queries to some training rows."""

    def prepared(self, queries: Any) -> Any:
        """A bag, in the form that the others take."""

    def rough(
        self, queries: Any, chunk: slice, compiled: bool
    ) -> tuple[np.ndarray, np.ndarray | float]:
        """(queries, rows), and for each query how far off they may be."""

    def exact(
        self, queries: Any, owners: np.ndarray, rows: np.ndarray, rough: np.ndarray
    ) -> np.ndarray:
        """For these pairs."""


class TextCosts:
    """1 less the cosine. A blank query skips the column, and a blank training text costs 1."""

    def __init__(self, rarity: Rarity, bag: Bag) -> None:
        self._rarity, self._distances = rarity, CosineDistances(rarity, bag.tokens)

    def prepared(self, queries: Bag) -> Weighed:
        return self._rarity.weighed(queries.tokens)

    def rough(self, queries: Weighed, chunk: slice, compiled: bool) -> tuple[np.ndarray, float]:
        return self._distances(queries.at(chunk), compiled), 0.0

    def exact(
        self, queries: Weighed, owners: np.ndarray, rows: np.ndarray, rough: np.ndarray
    ) -> np.ndarray:
        return rough


class SparseCosts:
    """What the same numbers would cost unscaled. It visits only the columns two rows share."""

    def __init__(self, metric: str, bag: Sparse) -> None:
        self._metric, self._keys = metric, bag.tokens.keys
        self._points = self._scaled(bag.matrix)
        self._by_column = with_values(bag.tokens.matrix, self._points.data).T.tocsr()
        self._sizes = self._size(self._points)

    def prepared(self, queries: Sparse) -> tuple[csr_array, csr_array]:
        points, tokens = self._scaled(queries.matrix), queries.tokens
        return points, tokens._replace(matrix=with_values(tokens.matrix, points.data)).among(
            self._keys
        )

    def rough(
        self, queries: tuple[csr_array, csr_array], chunk: slice, compiled: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        points, known = (each[chunk] for each in queries)
        sizes = self._size(points)[:, None]
        shared = (
            self._overlaps(known)
            if self._metric == "manhattan"
            else (known @ self._by_column).toarray()
        )
        # A sum of n terms is off by at most n epsilons of their total size. Each of the three here
        # has no more terms than the two rows, and a size of at most both rows' together. So has
        # the exact cost, with twice the size.
        terms = np.diff(points.indptr)[:, None] + np.diff(self._points.indptr).max(initial=0) + 4
        slack = 5 * terms * _EPSILON * (sizes + self._sizes.max(initial=0))
        if self._metric == "cosine":
            return np.subtract(1, shared, out=shared), slack[:, 0]
        shared *= -2
        shared += self._sizes
        return np.add(shared, sizes, out=shared), slack[:, 0]

    def exact(
        self,
        queries: tuple[csr_array, csr_array],
        owners: np.ndarray,
        rows: np.ndarray,
        rough: np.ndarray,
    ) -> np.ndarray:
        points, costs = queries[0], rough.copy()
        # At right angles a cosine is exactly 0, and there may be very many such pairs.
        pairs = np.flatnonzero(rough != 1) if self._metric == "cosine" else np.arange(len(rough))
        entries = np.diff(points.indptr)[owners[pairs]] + np.diff(self._points.indptr)[rows[pairs]]
        for some in np.array_split(pairs, entries.sum() // _ENTRIES_AT_ONCE + 1):
            gaps = self._size(points[owners[some]] - self._points[rows[some]])
            costs[some] = gaps / 2 if self._metric == "cosine" else gaps
        return costs

    def _overlaps(self, known: csr_array) -> np.ndarray:
        """|a - b| is |a| + |b| less twice the smaller, where they have one sign."""
        overlaps = np.empty((known.shape[0], len(self._sizes)))
        for line, start, end in zip(overlaps, known.indptr, known.indptr[1:], strict=False):
            theirs = self._by_column[known.indices[start:end]]
            mine = known.data[start:end].repeat(np.diff(theirs.indptr))
            smaller = np.minimum(np.abs(mine), theirs.data * np.sign(mine)).clip(0)
            line[:] = np.bincount(theirs.indices, smaller, len(line))
        return overlaps

    def _size(self, matrix: csr_array) -> np.ndarray:
        parts = np.abs(matrix.data) if self._metric == "manhattan" else np.square(matrix.data)
        return np.bincount(_owners(matrix), parts, matrix.shape[0])

    def _scaled(self, matrix: csr_array) -> csr_array:
        if self._metric != "cosine":
            return matrix
        # Dividing by the largest value first keeps squares in range, and makes multiples identical.
        owners, largest = _owners(matrix), np.zeros(matrix.shape[0])
        np.maximum.at(largest, owners, np.abs(matrix.data))
        matrix = with_values(matrix, matrix.data / largest[owners])
        return with_values(matrix, matrix.data / np.sqrt(self._size(matrix))[owners])


def _owners(matrix: csr_array) -> np.ndarray:
    return np.arange(matrix.shape[0]).repeat(np.diff(matrix.indptr))
