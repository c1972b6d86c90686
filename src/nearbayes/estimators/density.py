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
from nearbayes.estimators.base import not_fitted, set_feature_attributes
from nearbayes.estimators.docstrings import with_shared_entries
from nearbayes.models.knn.density import Density


class _NotNumbers(InputError, TypeError):
    """scikit-learn expects a TypeError."""


@with_shared_entries
class KNNDensity(DensityMixin, BaseEstimator):
    """The k-nearest-neighbour density estimate, k / (n V).

    V is the volume of the ball that reaches the k-th nearest of the n training rows. The density
    is in the data's own units, so every column must hold numbers, with none missing.

    Parameters
    ----------
    n_neighbors : int, default=5
        k. A larger one gives a smoother estimate.
    $n_jobs

    Attributes
    ----------
    $feature_attributes
    """

    def __init__(self, n_neighbors: int = 5, *, n_jobs: int | None = -1) -> None:
        self.n_neighbors = n_neighbors
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: None = None) -> Self:
        """Store the training rows.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
        y : None
            Ignored.

        Returns
        -------
        self
        """
        if isinstance(X, np.ndarray) and X.dtype == object:
            _require_scalars(X)
        schema, rows = fit_encode(X, threads=thread_count(self.n_jobs))
        if schema.bag_columns:
            raise InputError(
                say("A density needs number columns, and not text, vectors or a sparse matrix.")
            )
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
        set_feature_attributes(self, schema)
        return self

    def score_samples(self, X: Any) -> np.ndarray:
        """The log density at each row.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        if not hasattr(self, "_density"):
            raise not_fitted(self)
        threads = thread_count(self.n_jobs)
        rows = encode(X, self._schema, threads)
        return self._density.log_density(_points(self._schema, rows), threads)

    def score(self, X: Any, y: None = None) -> float:
        """The log-likelihood of `X`: the sum of `score_samples`. `y` is ignored."""
        return float(self.score_samples(X).sum())


def _points(schema: Schema, rows: Rows) -> np.ndarray:
    is_blank = np.isnan(rows.numbers)
    if is_blank.any():
        row, column = np.argwhere(is_blank)[0]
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
    for cell in cells.flat:
        if isinstance(cell, dict | list | set):
            kind = type(cell).__name__
            raise _NotNumbers(
                say("A cell is a {kind}: each argument must be a string or a number.", kind=kind)
            )
