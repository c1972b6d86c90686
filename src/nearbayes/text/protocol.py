"""What a text column and a sparse matrix have in common. Importing this does not load SciPy."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, Self

import numpy as np

from nearbayes.core.codes import RowIndex
from nearbayes.core.fields import Format, Known, decode, encode
from nearbayes.core.state import State

if TYPE_CHECKING:
    from nearbayes.text.matrix import TokenMatrix


class TokenColumn(Protocol):
    """A column whose cells are bags of tokens: texts, or the rows of a sparse matrix."""

    kind: ClassVar[str]  # "text" or "sparse"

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
    def keys(self) -> np.ndarray:
        """A hash of each row's token counts. That of a blank is 0."""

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


class ColumnFormat(Format):
    """Of a `TokenColumn` in a sequence. It needs `n_rows` and `text_kinds` to be known."""

    def encode(self, value: TokenColumn, kind: Any) -> State:
        return encode(value.compacted())

    def decode(self, saved: State, kind: Any, known: Known, name: str) -> TokenColumn:
        from nearbayes.text.columns import SparseColumn, TextColumn

        if known.text_kinds[known.position] == "text":
            return decode(TextColumn, saved, known)
        return decode(SparseColumn, saved, known)
