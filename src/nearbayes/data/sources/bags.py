"""Tables of one column: a list of texts, or a SciPy sparse matrix."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from nearbayes.core.messages import say
from nearbayes.data.factors import Factors
from nearbayes.data.schema import SPARSE_NAME, Column, ColumnKind, Schema
from nearbayes.data.sources.base import Source
from nearbayes.data.sources.objects import ObjectSource

if TYPE_CHECKING:
    from nearbayes.text.protocol import TokenColumn


class TextSource(ObjectSource):
    def __init__(self, texts: list[Any], name: Any = None) -> None:
        super().__init__([texts], len(texts), (name,) if isinstance(name, str) and name else None)

    def kinds(self) -> list[ColumnKind]:
        return ["text"]


def advice_on_words(cells: Iterable[Any]) -> str:
    """The end of an error, for whoever has cut their texts into lists of words."""
    lists = (c for c in cells if isinstance(c, list | tuple | np.ndarray) and np.iterable(c))
    if all(isinstance(word, str) for word in next(filter(len, lists), [None])):
        return say(" If these are the words of texts, give each text whole, as one string.")
    return ""


class SparseSource(Source):
    """It is never made dense, so it has no number or category column to give."""

    width, names = 1, (SPARSE_NAME,)

    def __init__(self, matrix: Any) -> None:
        self.matrix = matrix
        self.height, self.sparse_width = matrix.shape

    def kinds(self) -> list[ColumnKind]:
        return ["sparse"]

    def numbers(self, positions: list[int], schema: Schema) -> np.ndarray:
        raise TypeError("A sparse matrix has no number column.")

    def factors(self, positions: list[int], schema: Schema, threads: int) -> Factors:
        raise TypeError("A sparse matrix has no category column.")

    def bag(self, position: int, column: Column, schema: Schema) -> "TokenColumn":
        from nearbayes.text.columns import SparseColumn

        return SparseColumn.of(self.matrix)
