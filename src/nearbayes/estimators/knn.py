"""k nearest neighbours as a scikit-learn classifier and regressor."""

import os
from typing import Any, cast

import numpy as np

from nearbayes.data.audit.screening import ColumnOverrides
from nearbayes.data.encoder import encode
from nearbayes.data.schema import Schema
from nearbayes.estimators.base import SimilarRowsMixin
from nearbayes.estimators.classifier import TableClassifier
from nearbayes.estimators.docstrings import with_shared_entries
from nearbayes.estimators.parameters import in_class_order
from nearbayes.estimators.regressor import TableRegressor
from nearbayes.models.knn.base import BaseKNN
from nearbayes.models.knn.settings import KNNSettings
from nearbayes.pipeline.dataset import Dataset


class KNNEstimator(SimilarRowsMixin):
    """What the classifier and the regressor share."""

    _kind = KNNSettings
    n_neighbors: int | str
    weights: str
    metric: str
    scale: str | None

    def _select_columns(self, dataset: Dataset) -> Dataset:
        return dataset.without_design().with_texts(ColumnOverrides(categorical=self.categorical))

    def _settings(self, schema: Schema, classes: np.ndarray) -> KNNSettings:
        class_weight = getattr(self, "class_weight", None)  # A regressor has none.
        return KNNSettings(
            n_neighbors=self.n_neighbors,
            weights=self.weights,
            metric=self.metric,
            scale=self.scale,
            class_weight=in_class_order(class_weight, classes, "class_weight", 1.0),
        )

    @property
    def n_neighbors_(self) -> int:
        """The k in use: the one given, or the one chosen."""
        return self._knn_model().k

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> tuple[np.ndarray, np.ndarray] | np.ndarray:
        """Find each row's nearest training rows, ordered by distance and then by index.

        Parameters
        ----------
        X : table of shape (n_queries, n_features), default=None
            None finds the neighbours of each training row among the others.
        n_neighbors : int, default=None
            None is `n_neighbors_`.
        return_distance : bool, default=True

        Returns
        -------
        distances : ndarray of shape (n_queries, n_neighbors)
            Only if `return_distance`.
        indices : ndarray of shape (n_queries, n_neighbors)
            Positions in the training table.
        """
        k = self.n_neighbors_ if n_neighbors is None else n_neighbors
        rows = None if X is None else encode(X, self._fitted().schema, self._threads)
        distances, indices = self._knn_model().kneighbors(rows, k, self._threads)
        return (distances, indices) if return_distance else indices

    def _knn_model(self) -> BaseKNN:
        return cast(BaseKNN, self._fitted().model)


@with_shared_entries
class KNNClassifier(TableClassifier, KNNEstimator):
    """Exact k nearest neighbours on numbers, dates, categories, text and missing values.

    Parameters
    ----------
    n_neighbors : int or "auto", default=5
        How many neighbours vote. "auto" chooses by leave-one-out cross-validation.
    weights : {"uniform", "distance"}, default="uniform"
        With "distance", each vote is multiplied by 1 / distance.
    $distance
    $column_kinds
    $encoder
    $id
    class_weight : dict by label or "balanced", default=None
        Multiplies each class's votes. "balanced" is inversely proportional to its frequency.
    $decision_rule
    $n_jobs

    Attributes
    ----------
    n_neighbors_ : int
        The k in use: the one given, or the one chosen.
    $class_attributes
    $feature_attributes

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from nearbayes import KNNClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> KNNClassifier().fit(X, y).predict([[5.0, 3.4, 1.5, 0.2]])
    array([0])
    """

    def __init__(
        self,
        n_neighbors: int | str = 5,
        *,
        weights: str = "uniform",
        metric: str = "euclidean",
        scale: str | None = "minmax",
        categorical: Any = None,
        text: Any = None,
        encoder: str | os.PathLike[str] | None = None,
        id: str | int | None = None,
        class_weight: Any = None,
        positive: Any = None,
        threshold: float | None = None,
        costs: Any = None,
        recall: float | None = None,
        precision: float | None = None,
        top: float | None = None,
        accuracy: float | None = None,
        coverage: float | None = None,
        points: tuple[float, float, float] | None = None,
        n_jobs: int | None = -1,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.metric = metric
        self.scale = scale
        self.categorical = categorical
        self.text = text
        self.encoder = encoder
        self.id = id
        self.class_weight = class_weight
        self.positive = positive
        self.threshold = threshold
        self.costs = costs
        self.recall = recall
        self.precision = precision
        self.top = top
        self.accuracy = accuracy
        self.coverage = coverage
        self.points = points
        self.n_jobs = n_jobs


@with_shared_entries
class KNNRegressor(TableRegressor, KNNEstimator):
    """The mean target of the exact k nearest neighbours, in the same distance as `KNNClassifier`.

    Parameters
    ----------
    n_neighbors : int or "auto", default=5
        How many neighbours are averaged. "auto" chooses by leave-one-out cross-validation.
    weights : {"uniform", "distance"}, default="uniform"
        With "distance", each neighbour is weighted by 1 / distance.
    $distance
    $column_kinds
    $encoder
    $id
    $interval
    $n_jobs

    Attributes
    ----------
    n_neighbors_ : int
        The k in use: the one given, or the one chosen.
    $feature_attributes

    Examples
    --------
    >>> from nearbayes import KNNRegressor
    >>> X, y = [[50], [60], [100], [110]], [200, 240, 400, 460]
    >>> KNNRegressor(2).fit(X, y).predict([[104]])
    array([430.])
    """

    def __init__(
        self,
        n_neighbors: int | str = 5,
        *,
        weights: str = "uniform",
        metric: str = "euclidean",
        scale: str | None = "minmax",
        categorical: Any = None,
        text: Any = None,
        encoder: str | os.PathLike[str] | None = None,
        id: str | int | None = None,
        coverage: float = 0.9,
        n_jobs: int | None = -1,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.metric = metric
        self.scale = scale
        self.categorical = categorical
        self.text = text
        self.encoder = encoder
        self.id = id
        self.coverage = coverage
        self.n_jobs = n_jobs
