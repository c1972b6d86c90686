"""What listing similar rows needs of a model that keeps its training rows."""

from typing import Protocol, runtime_checkable

import numpy as np

from nearbayes.data.examples import Examples
from nearbayes.data.rows import Rows


class RowDistance(Protocol):
    """A model's own distance to its training rows, for listing similar rows."""

    examples: Examples

    def nearest(self, rows: Rows, k: int, threads: int) -> tuple[np.ndarray, ...]:
        """The distances and positions of k training rows, by distance and then position."""

    def column_costs(self, queries: Rows, positions: np.ndarray, threads: int = 1) -> np.ndarray:
        """(queries, k, columns): how much each column separates a query from each of its rows."""


@runtime_checkable
class ImputingDistance(RowDistance, Protocol):
    """One that fills in a query's blanks, where the plain distance skips them."""

    def on_columns(self, is_compared: np.ndarray) -> RowDistance:
        """The same distance on only those dense columns."""
