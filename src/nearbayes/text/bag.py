"""A column whose cells are bags of tokens: texts, or the rows of a sparse matrix."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, Self

import numpy as np
from scipy.sparse import csr_array

from nearbayes.core.codes import RowIndex
from nearbayes.core.state import State, checked_array, require
from nearbayes.text.ragged import places_among


class Tokens(NamedTuple):
    matrix: csr_array  # (rows, keys): counts, or a sparse matrix's values; no zero is stored
    keys: np.ndarray  # some may be in no row

    @property
    def sizes(self) -> np.ndarray:
        """How many different tokens each row has."""
        return np.diff(self.matrix.indptr)

    @property
    def holders(self) -> np.ndarray:
        """How many rows have each key."""
        return np.bincount(self.matrix.indices, minlength=len(self.keys))

    def ones(self) -> "Tokens":
        return self._replace(matrix=with_values(self.matrix, np.ones(self.matrix.nnz)))

    def only(self, kept: np.ndarray) -> "Tokens":
        """By a mask of the keys. Those that are kept come sorted."""
        columns, places = np.flatnonzero(kept), np.full(len(kept), -1, np.int32)
        columns = columns[np.argsort(self.keys[columns])]
        places[columns] = np.arange(len(columns))
        return Tokens(self._moved(places[self.matrix.indices], len(columns)), self.keys[columns])

    def among(self, known: np.ndarray) -> csr_array:
        """With a column for each of these sorted keys, and without the other tokens."""
        columns = self.matrix.indices
        if len(columns) < len(self.keys):
            return self._moved(places_among(known, self.keys[columns]), len(known))
        return self._moved(places_among(known, self.keys)[columns], len(known))

    def _moved(self, columns: np.ndarray, width: int) -> csr_array:
        kept = np.flatnonzero(columns >= 0)
        arrays = self.matrix.data[kept], columns[kept], kept.searchsorted(self.matrix.indptr)
        return csr_array(arrays, (self.matrix.shape[0], width))


class Bag(Protocol):
    kind: str

    def __len__(self) -> int: ...

    def __getitem__(self, chosen: RowIndex) -> Self: ...

    def joined(self, others: Sequence[Self]) -> Self:
        """With the others' rows below. It holds on to little that its rows do not need."""

    @property
    def blank(self) -> np.ndarray: ...

    @property
    def given(self) -> np.ndarray:
        """False where new rows lack the column, which unlike a blank says nothing about them."""

    @property
    def tokens(self) -> Tokens: ...

    @property
    def keys(self) -> np.ndarray:
        """Rows share one if they have the same tokens, as often. That of a blank is 0."""

    def spellings(self, keys: np.ndarray) -> list[str]:
        """Of some of its words."""

    def cells(self) -> list[str | None]: ...

    def state(self) -> dict[str, np.ndarray]: ...


def with_values(matrix: csr_array, values: np.ndarray) -> csr_array:
    return csr_array((values, matrix.indices, matrix.indptr), matrix.shape)


def by_class(labels: np.ndarray, weights: np.ndarray | None, n_classes: int) -> csr_array:
    """(rows, classes), with each row's weight under its own class."""
    weights = np.ones(len(labels)) if weights is None else np.array(weights, float)
    return csr_array((weights, labels, np.arange(len(labels) + 1)), (len(labels), n_classes))


def matrix_state(matrix: csr_array, dtype: type = np.float64) -> dict[str, np.ndarray]:
    return {
        "sizes": np.diff(matrix.indptr).astype(np.int32),
        "columns": matrix.indices.astype(np.int32),
        "values": matrix.data.astype(dtype),
    }


def restored_matrix(state: State, height: int, width: int, dtype: type = np.float64) -> csr_array:
    """SciPy checks no bounds once it has a matrix."""
    sizes = checked_array(state, "sizes", np.int32, height)
    columns = checked_array(state, "columns", np.int32, sizes.sum())
    values = checked_array(state, "values", dtype, len(columns)).astype(np.float64)
    inside = (sizes >= 0).all() and ((columns >= 0) & (columns < width)).all()
    require(inside and np.isfinite(values).all(), "a sparse table is out of range")
    return csr_array((values, columns, np.append(0, sizes.cumsum())), (height, width))


def restored_keys(state: State, name: str = "keys") -> np.ndarray:
    keys = checked_array(state, name, np.uint64, None)
    require((keys[1:] > keys[:-1]).all(), "its words are out of order")
    return keys
