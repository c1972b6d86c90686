"""What the encoder asks of a table, and the simplest table: an array of numbers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from nearbayes.cells.inference import Conventions
from nearbayes.cells.matching import level_text
from nearbayes.data.factors import Factors, factorize_numbers
from nearbayes.data.schema import Column, ColumnKind, Kind, Schema

if TYPE_CHECKING:
    from nearbayes.text.protocol import TokenColumn

MICROSECONDS_A_DAY = 86_400_000_000


class Source(ABC):
    """Columns are asked for in blocks, by position, as a call for each is slow on a wide table."""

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

    def bag(self, position: int, column: Column, schema: Schema) -> "TokenColumn":
        from nearbayes.text.columns import token_column

        factors = self.factors([position], schema, 1)
        values = factors.values[0]
        cells = (values.get(at, "") for at in range(max(values, default=-1) + 1))
        texts = [cell if type(cell) is str else level_text(cell) for cell in cells]
        return token_column(column, factors.indices[:, 0], texts)

    def uniform_block(self, positions: list[int]) -> np.ndarray | None:
        """These columns as they are, if all hold numbers or booleans of one NumPy type."""
        return None


class ArraySource(Source):
    def __init__(self, array: np.ndarray) -> None:
        self.array = array
        self.height, self.width = array.shape

    def kinds(self) -> list[Kind]:
        kind: Kind = "category" if self.array.dtype == bool else "number"
        return [kind] * self.width

    def numbers(self, positions: list[int], schema: Schema) -> np.ndarray:
        return np.ascontiguousarray(self.uniform_block(positions), np.float64)

    def factors(self, positions: list[int], schema: Schema, threads: int) -> Factors:
        return factorize_numbers(self.uniform_block(positions), threads)

    def uniform_block(self, positions: list[int]) -> np.ndarray:
        whole = len(positions) == self.width and positions == sorted(positions)
        return self.array if whole else self.array.take(positions, axis=1)
