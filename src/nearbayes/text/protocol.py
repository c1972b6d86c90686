"""What texts, sparse matrices and vectors have in common. Importing this does not load SciPy."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, Self

import numpy as np

from nearbayes.core.codes import RowIndex
from nearbayes.core.fields import Format, Known, decode, encode
from nearbayes.core.state import State, require

if TYPE_CHECKING:
    from nearbayes.text.matrix import TokenMatrix
    from nearbayes.text.vectors import VectorColumn


class TokenColumn(Protocol):
    """A column whose cells are bags of tokens (texts, or the rows of a sparse matrix) or vectors.

    An encoded text has both.
    """

    kind: ClassVar[str]  # "text", "sparse" or "vector"

    def __len__(self) -> int: ...

    def __getitem__(self, rows: RowIndex) -> Self: ...

    def joined(self, others: Sequence[Self]) -> Self:
        """With the others' rows below. It holds on to little that its rows do not need."""

    def compacted(self) -> Self:
        """Holding nothing of the rows that it was selected from."""

    @property
    def blank(self) -> np.ndarray: ...

    @property
    def given(self) -> np.ndarray:
        """False where new rows lack the column, which unlike a blank says nothing about them."""

    @property
    def tokens(self) -> "TokenMatrix": ...

    @property
    def vectors(self) -> "VectorColumn | None": ...

    @property
    def keys(self) -> np.ndarray:
        """A hash of each row's token counts, or else of its vector. That of a blank is 0."""

    def spellings(self, keys: np.ndarray) -> list[str]:
        """The words that have these token keys."""

    def cells(self) -> list[str | None]: ...


class ColumnSchema(Protocol):
    """What this package reads of a column of `data.schema`."""

    @property
    def name(self) -> str: ...

    @property
    def kind(self) -> str: ...

    @property
    def placeholders(self) -> bool: ...

    @property
    def width(self) -> int: ...


def vector_width(known: Known) -> int:
    """Of the column at the known position. It is 0 if that has no vectors."""
    return known.vector_widths[known.position] if known.get("vector_widths") else 0


class ColumnFormat(Format):
    """Of a `TokenColumn` in a sequence. It needs `n_rows` and `text_kinds` to be known."""

    def encode(self, value: TokenColumn, kind: Any) -> State:
        return encode(value.compacted())

    def decode(self, saved: State, kind: Any, known: Known, name: str) -> TokenColumn:
        from nearbayes.text.columns import SparseColumn, TextColumn
        from nearbayes.text.vectors import VectorColumn

        classes: dict[str, type[TokenColumn]] = {
            "text": TextColumn,
            "sparse": SparseColumn,
            "vector": VectorColumn,
        }
        column = decode(classes[known.text_kinds[known.position]], saved, known)
        require(column.vectors is not None or not vector_width(known), "its vectors are missing")
        return column
