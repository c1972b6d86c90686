"""The distance that a member has learned, for finding similar rows and saying how they differ."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from nearbayes.core.messages import say
from nearbayes.core.threads import map_chunks
from nearbayes.data.examples import Examples
from nearbayes.data.rows import Rows
from nearbayes.models.auto.features import Features
from nearbayes.models.auto.member import MemberInput
from nearbayes.models.row_distance import ImputingDistance
from nearbayes.search.index import ExactIndex

CHUNK_ROWS = 2**13
_MAX_SERIAL_PRODUCTS = 200_000  # OpenBLAS starts threads above 262,144.


class LinearMap(NamedTuple):
    """Some rows' embedding, up to rounding, is `values @ matrix`."""

    values: np.ndarray  # (rows, terms)
    columns: np.ndarray  # the column that each term comes from
    matrix: np.ndarray  # (terms, dimensions)


@runtime_checkable
class Embedding(Protocol):
    """A member that places rows in a space of its own."""

    @property
    def manhattan(self) -> bool: ...

    def embed(self, inputs: MemberInput) -> np.ndarray:
        """(rows, dimensions)"""

    def linear_map(self, inputs: MemberInput) -> LinearMap: ...


@dataclass(frozen=True, eq=False)
class LearnedDistance(ImputingDistance):
    """Between rows and a model's training rows. A blank counts as its imputed value."""

    member: Embedding
    features: Features
    examples: Examples
    is_compared: np.ndarray | None = None  # by column; None for all

    def on_columns(self, is_compared: np.ndarray) -> "LearnedDistance":
        return replace(self, is_compared=is_compared)

    def nearest(self, rows: Rows, k: int, threads: int) -> tuple[np.ndarray, ...]:
        """The distances and positions of k training rows, by distance and then position."""
        return self._index.nearest(self._embed(rows, threads), k, threads)

    def column_costs(self, queries: Rows, positions: np.ndarray, threads: int = 1) -> np.ndarray:
        """(queries, k, columns): how far apart each column alone would put a query and its match.

        A Euclidean distance is squared.
        """
        of_queries, columns, matrix = self._linear_map(queries)
        matches = self.examples.rows[positions.ravel()]
        of_matches = self._linear_map(matches).values.reshape(*positions.shape, len(columns))
        differences = of_matches - of_queries[:, None]
        cost = np.abs if self.member.manhattan else np.square
        costs = np.zeros((*positions.shape, self.features.n_columns))
        for column in np.unique(columns):
            terms = columns == column
            costs[..., column] = cost(differences[..., terms] @ matrix[terms]).sum(axis=-1)
        return costs

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_index"}

    @cached_property
    def _index(self) -> ExactIndex:
        points = self._embed(self.examples.rows, threads=1)
        return ExactIndex(points, manhattan=self.member.manhattan, copy=False)

    def _inputs(self, rows: Rows) -> MemberInput:
        return MemberInput.of(self.features, rows.with_bags())

    def _linear_map(self, rows: Rows) -> LinearMap:
        values, columns, matrix = self.member.linear_map(self._inputs(rows))
        if self.is_compared is not None:
            matrix = matrix * self.is_compared[columns, None]
        return LinearMap(values, columns, matrix)

    def _embed(self, rows: Rows, threads: int) -> np.ndarray:
        def embed(chunk: slice) -> np.ndarray:
            if self.is_compared is None:
                return self.member.embed(self._inputs(rows[chunk]))
            values, _, matrix = self._linear_map(rows[chunk])
            return serial_matmul(values, matrix)

        return np.concatenate(map_chunks(embed, len(rows), CHUNK_ROWS, threads, say("Indexing")))


def serial_matmul(points: np.ndarray, projection: np.ndarray) -> np.ndarray:
    """In products too small for BLAS to share out, since its threads would fight the caller's.

    `one_blas_thread` would load SciPy, which takes longer than most predictions do.
    """
    product = np.empty((len(points), projection.shape[1]))
    chunk_size = max(_MAX_SERIAL_PRODUCTS // max(projection.size, 1), 128)
    for start in range(0, len(points), chunk_size):
        chunk = slice(start, start + chunk_size)
        np.matmul(points[chunk], projection, out=product[chunk])
    return product
