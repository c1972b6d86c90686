"""k nearest neighbours as a scikit-learn classifier."""

from typing import Any, cast

import numpy as np

from nearbayes.core.threads import thread_count
from nearbayes.data.audit.screening import ColumnOverrides
from nearbayes.data.encoder import encode
from nearbayes.data.schema import Schema
from nearbayes.estimators.arguments import by_class
from nearbayes.estimators.base import TableClassifier
from nearbayes.models.knn.base import BaseKNN
from nearbayes.models.knn.settings import KNNSettings
from nearbayes.pipeline.dataset import Dataset


class KNNClassifier(TableClassifier):
    """Exact k nearest neighbours on numbers, categories, text and blanks.

    Parameters
    ----------
    n_neighbors : int or "auto"
        How many rows vote. "auto" chooses by leave-one-out; `n_neighbors_` has the result.
    weights : "uniform" or "distance"
        With "distance", each vote is multiplied by 1/distance.
    metric : "euclidean", "manhattan" or "cosine"
    scale : "minmax", "standard" or None
        Divide a number column's differences by its range, its standard deviation, or nothing.
        A sparse matrix is never scaled.
    categorical : names, positions, a mask or "all"
        Columns to treat as categories although they hold numbers or sentences.
    text : names, positions, a mask or "all"
        Columns to read word by word, beside those that it finds to be text.
    class_weight : dict by label, "balanced" or None
        Multiplies each class's votes.
    positive, threshold, costs, recall, precision, top, coverage
        The decision rule and the prediction sets: see `TableClassifier`.
    n_jobs : int
        Threads; -1 is all of them. It never changes an answer.
    """

    _kind = KNNSettings

    def __init__(
        self,
        n_neighbors: int | str = 5,
        *,
        weights: str = "uniform",
        metric: str = "euclidean",
        scale: str | None = "minmax",
        categorical: Any = None,
        text: Any = None,
        class_weight: Any = None,
        positive: Any = None,
        threshold: float | None = None,
        costs: Any = None,
        recall: float | None = None,
        precision: float | None = None,
        top: float | None = None,
        coverage: float | None = None,
        n_jobs: int | None = -1,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.metric = metric
        self.scale = scale
        self.categorical = categorical
        self.text = text
        self.class_weight = class_weight
        self._keep_aim(positive, threshold, costs, recall, precision, top, coverage)
        self.n_jobs = n_jobs

    def _columns_for(self, training: Dataset) -> Dataset:
        return training.without_design().with_texts(ColumnOverrides(categorical=self.categorical))

    def _settings(self, schema: Schema, classes: np.ndarray) -> KNNSettings:
        return KNNSettings(
            n_neighbors=self.n_neighbors,
            weights=self.weights,
            metric=self.metric,
            scale=self.scale,
            class_weight=by_class(self.class_weight, classes, "class_weight", 1.0),
        )

    @property
    def n_neighbors_(self) -> int:
        """The k in use: the one given, or the one chosen."""
        return self._vote().k

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> tuple[np.ndarray, np.ndarray] | np.ndarray:
        """Distances to each row's nearest training rows and their numbers, nearest first.

        Without `X`, the neighbours of each training row among the others.
        """
        classifier, threads = self._fitted(), thread_count(self.n_jobs)
        k = self.n_neighbors_ if n_neighbors is None else n_neighbors
        rows = None if X is None else encode(X, classifier.schema, threads)
        distances, neighbors = self._vote().kneighbors(rows, k, threads)
        return (distances, neighbors) if return_distance else neighbors

    def _vote(self) -> BaseKNN:
        return cast(BaseKNN, self._fitted().model)
