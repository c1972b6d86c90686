"""What the encoder asks of a table, and the two simplest tables: an array and a sparse matrix."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from nearbayes.cells.conventions import Conventions
from nearbayes.cells.levels import level_text
from nearbayes.data.factors import Factors, factorize_numbers, is_blank
from nearbayes.data.schema import SPARSE_NAME, Column, ColumnKind, Schema
from nearbayes.text.protocol import TokenColumn

MICROSECONDS_PER_DAY = 86_400_000_000


class Source(ABC):
    """The user's table, in whatever form it came.

    Columns are asked for in blocks, by position, since a call for each is slow on a wide table.
    """

    height: int
    width: int
    sparse_width: int = 0  # if its one column is a sparse matrix
    names: tuple[str, ...] | None = None
    named = False  # pandas numbers the columns that have no name, so `names` alone does not tell
    conventions = Conventions()  # of the file that it was read from, or found by `kinds` in text

    def names_or_numbers(self) -> tuple[str, ...]:
        return self.names or tuple(f"x{number}" for number in range(1, self.width + 1))

    @abstractmethod
    def kinds(self) -> Sequence[ColumnKind]:
        """The kind that each column has if the user does not say otherwise."""

    @abstractmethod
    def numbers(self, positions: list[int], schema: Schema) -> np.ndarray:
        """These columns as `schema.number_columns`: float64, C-ordered, with NaN for a blank."""

    @abstractmethod
    def factors(self, positions: list[int], schema: Schema, threads: int) -> Factors:
        """These columns as `schema.category_columns`."""

    @abstractmethod
    def cells(self, position: int) -> Iterable[Any]:
        """This column as Python objects, which may be lists or arrays."""

    def bag(self, position: int, column: Column, schema: Schema) -> TokenColumn:
        """This column as a bag of words. Each distinct text is tokenized once."""
        from nearbayes.text.columns import token_column
        from nearbayes.text.vectors import VectorColumn

        if column.kind == "vector":
            cells = [None if is_blank(cell) else cell for cell in self.cells(position)]
            return VectorColumn.of(cells, column.name, column.width, schema.blank_texts)
        factors = self.factors([position], schema, 1)
        values = factors.values[0]
        texts = [""] * (max(values, default=-1) + 1)
        for index, value in values.items():
            texts[index] = value if type(value) is str else level_text(value)
        return token_column(column, factors.indices[:, 0], texts)

    def uniform_block(self, positions: list[int]) -> np.ndarray | None:
        """These columns as they are, if all hold numbers or booleans of one NumPy type."""
        return None


class ArraySource(Source):
    """A two-dimensional NumPy array of numbers or booleans."""

    def __init__(self, array: np.ndarray) -> None:
        self.array = array
        self.height, self.width = array.shape

    def kinds(self) -> list[ColumnKind]:
        kind: ColumnKind = "category" if self.array.dtype == bool else "number"
        return [kind] * self.width

    def numbers(self, positions: list[int], schema: Schema) -> np.ndarray:
        return np.ascontiguousarray(self.uniform_block(positions), np.float64)

    def factors(self, positions: list[int], schema: Schema, threads: int) -> Factors:
        return factorize_numbers(self.uniform_block(positions), threads)

    def cells(self, position: int) -> Iterable[Any]:
        return self.array[:, position].tolist()

    def uniform_block(self, positions: list[int]) -> np.ndarray:
        is_whole_array = len(positions) == self.width and positions == sorted(positions)
        return self.array if is_whole_array else self.array.take(positions, axis=1)


class SparseSource(Source):
    """A SciPy sparse matrix, as one bag-of-words column. It is never made dense."""

    width = 1
    names = (SPARSE_NAME,)

    def __init__(self, matrix: Any) -> None:
        self.matrix = matrix
        self.height, self.sparse_width = matrix.shape

    def kinds(self) -> list[ColumnKind]:
        return ["sparse"]

    def numbers(self, positions: list[int], schema: Schema) -> np.ndarray:
        raise TypeError("A sparse matrix has no number column.")

    def factors(self, positions: list[int], schema: Schema, threads: int) -> Factors:
        raise TypeError("A sparse matrix has no category column.")

    def cells(self, position: int) -> Iterable[Any]:
        raise TypeError("A sparse matrix has no column of objects.")

    def bag(self, position: int, column: Column, schema: Schema) -> TokenColumn:
        from nearbayes.text.columns import SparseColumn

        return SparseColumn.of(self.matrix)
