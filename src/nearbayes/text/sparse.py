"""A sparse matrix as one column. Its tokens are the matrix's own columns, x1, x2 and so on.

In a frame, such as a wide libsvm file is read into, each row is written "1:0.5 17:2".
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import csr_array, vstack

from nearbayes.core.codes import RowIndex
from nearbayes.core.errors import InputError
from nearbayes.core.hashing import hash_integers
from nearbayes.core.messages import say
from nearbayes.core.state import State
from nearbayes.text.bag import Tokens, matrix_state, restored_matrix
from nearbayes.text.ragged import row_sums

_WIDTH = 2**31 - 1  # Of every matrix, so that any two join. It takes no room.
_KEY_SHIFT = np.uint64(2)  # It leaves the bits of a key's role clear, as a word's are.


@dataclass(frozen=True, eq=False)
class Sparse:
    kind = "sparse"

    matrix: csr_array  # float64, sorted, with no zero or repeat; column i is the one named xi
    width: int = 0  # how many columns it was said to have, from x1

    @classmethod
    def of(cls, given: Any, numbered: bool = False) -> "Sparse":
        """From any SciPy matrix. Its columns are x1, x2, ..., unless a file `numbered` them."""
        own = csr_array(given, dtype=np.float64, copy=True)
        own.sum_duplicates()
        own.eliminate_zeros()
        if len(wrong := np.flatnonzero(~np.isfinite(own.data))):
            row = own.indptr.searchsorted(wrong[0], "right") - 1
            raise InputError(
                say(
                    "Row {row} of the sparse matrix holds NaN or infinity. Give finite numbers.",
                    row=row,
                )
            )
        if own.shape[1] >= _WIDTH:
            raise InputError(
                say("A sparse matrix must have fewer than {limit:,} columns.", limit=_WIDTH)
            )
        arrays = own.data, own.indices if numbered else own.indices + 1, own.indptr
        return cls(csr_array(arrays, (own.shape[0], _WIDTH)), 0 if numbered else own.shape[1])

    @classmethod
    def parsed(cls, cells: pl.Series) -> "Sparse":
        entries = cells.fill_null("").str.extract_all(r"\S+")
        sizes = entries.list.len().to_numpy().astype(np.int64)
        flat = entries.filter(sizes > 0).explode(empty_as_null=False)
        halves = flat.str.splitn(":", 2).struct.unnest()
        columns, values = (half.cast(pl.Float64, strict=False).to_numpy() for half in halves)
        if len(
            odd := np.flatnonzero(
                np.isnan(values) | ~(columns % 1 == 0) | (columns < 0) | (columns >= _WIDTH - 1)
            )
        ):
            raise InputError(
                say(
                    "Column {name!r} holds {cell!r}. Give a column's number and its value, as in "
                    "17:0.5.",
                    name=cells.name,
                    cell=flat[int(odd[0])],
                )
            )
        arrays = values, columns.astype(np.int64), np.append(0, sizes.cumsum())
        return cls.of(csr_array(arrays, (len(cells), _WIDTH - 1)), numbered=True)

    def __len__(self) -> int:
        return self.matrix.shape[0]

    def __getitem__(self, chosen: RowIndex) -> "Sparse":
        return Sparse(self.matrix[np.arange(len(self))[chosen]], self.width)

    def joined(self, others: Sequence["Sparse"]) -> "Sparse":
        return Sparse(vstack([part.matrix for part in (self, *others)], "csr"), self.width)

    @property
    def blank(self) -> np.ndarray:
        """A row of zeros is as much an answer as any."""
        return np.zeros(len(self), bool)

    @property
    def given(self) -> np.ndarray:
        return ~self.blank

    @cached_property
    def tokens(self) -> Tokens:
        own = self.matrix
        columns, places = np.unique(own.indices, return_inverse=True)
        matrix = csr_array((own.data, places, own.indptr), (len(self), len(columns)))
        return Tokens(matrix, column_keys(columns))

    @cached_property
    def keys(self) -> np.ndarray:
        own = self.matrix
        return row_sums(
            hash_integers(hash_integers(own.indices) + own.data.view(np.uint64)), own.indptr
        )

    def spellings(self, keys: np.ndarray) -> list[str]:
        return column_names(keys)

    def cells(self) -> list[str | None]:
        each = zip(self.matrix.indices.tolist(), self.matrix.data.tolist(), strict=True)
        entries = [f"{column}:{value!r}".removesuffix(".0") for column, value in each]
        return [" ".join(entries[a:b]) for a, b in pairwise(self.matrix.indptr.tolist())]

    def state(self) -> dict[str, np.ndarray]:
        return matrix_state(self.matrix)

    @classmethod
    def restore(cls, state: State, n_rows: int) -> "Sparse":
        return cls(restored_matrix(state, n_rows, _WIDTH))


def column_numbers(keys: np.ndarray) -> np.ndarray:
    return (keys >> _KEY_SHIFT).astype(np.int64)


def column_keys(numbers: np.ndarray) -> np.ndarray:
    return numbers.astype(np.uint64) << _KEY_SHIFT


def column_names(keys: np.ndarray) -> list[str]:
    return [f"x{number}" for number in column_numbers(keys).tolist()]
