"""What listing similar rows needs of a model that keeps its training rows."""

from typing import Protocol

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
