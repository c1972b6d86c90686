"""The k-nearest-neighbour density as a scikit-learn estimator."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, DensityMixin

from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.core.threads import thread_count
from nearbayes.data.encoder import encode, fit_encode
from nearbayes.data.rows import Rows
from nearbayes.data.schema import Schema
from nearbayes.estimators.base import describe_inputs, not_fitted
from nearbayes.models.knn.density import Density


class _NotNumbers(InputError, TypeError):
    """scikit-learn expects a TypeError."""


class KNNDensity(DensityMixin, BaseEstimator):
    """The density k / (n V), where V is the volume of the ball that reaches the k-th neighbour.

    It is in the data's own units, so every column must hold numbers, with no blank.

    Parameters
    ----------
    n_neighbors : int
    n_jobs : int
        Threads; -1 is all of them. It never changes an answer.
    """

    def __init__(self, n_neighbors: int = 5, *, n_jobs: int | None = -1) -> None:
        self.n_neighbors = n_neighbors
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: None = None) -> Self:
        if isinstance(X, np.ndarray) and X.dtype == object:
            _require_scalars(X)
        schema, rows = fit_encode(X, threads=thread_count(self.n_jobs))
        if schema.bag_columns:
            raise InputError(say("A density needs dense numbers, and not text or a sparse matrix."))
        if schema.category_columns:
            raise InputError(
                say(
                    "Column {name!r} is a category, and a volume needs numbers. Drop the column, "
                    "or fit one density for each of its values.",
                    name=schema.category_columns[0].name,
                )
            )
        self._density = Density(_points(schema, rows), self.n_neighbors)
        self._schema = schema
        describe_inputs(self, schema)
        return self

    def score_samples(self, X: Any) -> np.ndarray:
        """The log density at each row."""
        if not hasattr(self, "_density"):
            raise not_fitted(self)
        threads = thread_count(self.n_jobs)
        rows = encode(X, self._schema, threads)
        return self._density.log_density(_points(self._schema, rows), threads)

    def score(self, X: Any, y: None = None) -> float:
        """The sum of the rows' log densities."""
        return float(self.score_samples(X).sum())


def _points(schema: Schema, rows: Rows) -> np.ndarray:
    if (blank := np.isnan(rows.numbers)).any():
        row, column = np.argwhere(blank)[0]
        raise InputError(
            say(
                "Row {row} of column {name!r} is blank (NaN), and a density needs every number. "
                "Fill the cell, or drop the row.",
                row=row,
                name=schema.number_columns[column].name,
            )
        )
    return rows.numbers


def _require_scalars(cells: np.ndarray) -> None:
    if odd := [type(cell).__name__ for cell in cells.flat if isinstance(cell, dict | list | set)]:
        raise _NotNumbers(
            say("A cell is a {kind}: each argument must be a string or a number.", kind=odd[0])
        )
