"""The document-term matrix, with the helpers and saved formats of sparse arrays."""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from nearbayes.core.fields import Array, Format, Known, Limit, limit_value
from nearbayes.core.state import State, require

SORTED_KEYS = Array(np.uint64, None, increasing=True)


class TokenMatrix(NamedTuple):
    """A document-term matrix, whose columns are known by their tokens' keys."""

    matrix: csr_array  # (rows, keys): counts, or a sparse matrix's values; no zero is stored
    keys: np.ndarray  # uint64, in any order; a key may occur in no row

    @property
    def sizes(self) -> np.ndarray:
        """How many distinct tokens each row has."""
        return np.diff(self.matrix.indptr)

    @property
    def document_frequency(self) -> np.ndarray:
        """How many rows contain each key."""
        return np.bincount(self.matrix.indices, minlength=len(self.keys))

    def binary(self) -> "TokenMatrix":
        """With 1 for every token that a row contains."""
        return TokenMatrix(with_values(self.matrix, np.ones(self.matrix.nnz)), self.keys)

    def select_rows(self, rows: slice | np.ndarray) -> "TokenMatrix":
        return TokenMatrix(self.matrix[rows], self.keys)

    def select_tokens(self, mask: np.ndarray) -> "TokenMatrix":
        """The columns of the keys in this mask, sorted by key."""
        columns = np.flatnonzero(mask)
        columns = columns[np.argsort(self.keys[columns])]
        new_columns = np.full(len(mask), -1, np.int32)
        new_columns[columns] = np.arange(len(columns))
        matrix = self._with_indices(new_columns[self.matrix.indices], len(columns))
        return TokenMatrix(matrix, self.keys[columns])

    def aligned_to(self, sorted_keys: np.ndarray) -> csr_array:
        """(rows, sorted_keys). Other tokens are dropped."""
        indices = self.matrix.indices
        # Look up the entries or the keys, whichever are fewer.
        if len(indices) < len(self.keys):
            new_indices = find_keys(sorted_keys, self.keys[indices])
        else:
            new_indices = find_keys(sorted_keys, self.keys)[indices]
        return self._with_indices(new_indices, len(sorted_keys))

    def _with_indices(self, indices: np.ndarray, width: int) -> csr_array:
        """With each entry moved to this column, or dropped if that is -1."""
        kept = np.flatnonzero(indices >= 0)
        indptr = kept.searchsorted(self.matrix.indptr)
        shape = (self.matrix.shape[0], width)
        return csr_array((self.matrix.data[kept], indices[kept], indptr), shape)


def with_values(matrix: csr_array, values: np.ndarray) -> csr_array:
    """The same sparsity pattern, with other values."""
    return csr_array((values, matrix.indices, matrix.indptr), matrix.shape)


def one_hot(codes: np.ndarray, weights: np.ndarray | None, n_codes: int) -> csr_array:
    """(rows, n_codes), with each row's weight, or else 1, in the column of its code."""
    values = np.ones(len(codes)) if weights is None else np.array(weights, float)
    return csr_array((values, codes, np.arange(len(codes) + 1)), (len(codes), n_codes))


def row_sums(values: np.ndarray, indptr: np.ndarray) -> np.ndarray:
    """The sum of each CSR row's integer values. Unsigned ones wrap around."""
    sums = values.cumsum()
    return np.diff(np.append(sums.dtype.type(0), sums)[indptr])


def find_keys(sorted_keys: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """The position of each key in `sorted_keys`, or -1."""
    if not len(sorted_keys):
        return np.full(len(keys), -1)
    # Binary searches that are made in order share their cache lines.
    order = np.argsort(keys)
    positions = np.empty(len(keys), np.intp)
    positions[order] = sorted_keys.searchsorted(keys[order]).clip(max=len(sorted_keys) - 1)
    return np.where(sorted_keys[positions] == keys, positions, -1)


def look_up_rows(table: csr_array, sorted_keys: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """The dense row of each key, in a table that has one for each of `sorted_keys`, or zeros."""
    positions = find_keys(sorted_keys, keys)
    is_known = positions >= 0
    rows = np.zeros((len(keys), table.shape[1]))
    rows[is_known] = table[positions[is_known]].toarray()
    return rows


def n_keys(known: Known) -> int:
    """The size of a saved table that has a row for each of its record's `keys`."""
    return len(known["keys"])


class SparseArray(Format):
    """Of a float64 CSR array, whose values are saved as `dtype`. SciPy checks no bounds itself."""

    def __init__(
        self, height: Any, width: Limit, dtype: type = np.float64, low: Limit | None = None
    ) -> None:
        self._width = width
        self._dtype = dtype
        self._sizes = Array(np.int32, height, low=0)
        self._columns = Array(np.int32, None, low=0, below=width)
        self._values = Array(dtype, None, low=low)

    def encode(self, value: csr_array, kind: Any) -> State:
        return {
            "sizes": np.diff(value.indptr).astype(np.int32),
            "columns": value.indices.astype(np.int32),
            "values": value.data.astype(self._dtype),
        }

    def decode(self, saved: State, kind: Any, known: Known, name: str) -> csr_array:
        sizes = self._sizes.decode(saved["sizes"], kind, known, name)
        columns = self._columns.decode(saved["columns"], kind, known, name)
        values = self._values.decode(saved["values"], kind, known, name)
        require(sizes.sum() == len(columns) == len(values), f"its {name!r} has the wrong length")
        width = limit_value(self._width, known)
        indptr = np.append(0, sizes.cumsum())
        return csr_array((values.astype(np.float64), columns, indptr), (len(sizes), width))
