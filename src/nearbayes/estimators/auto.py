"""Auto as a scikit-learn classifier and regressor."""

import os
from typing import Any

import numpy as np

from nearbayes.data.schema import Schema
from nearbayes.estimators.base import SimilarRowsMixin
from nearbayes.estimators.classifier import TableClassifier
from nearbayes.estimators.docstrings import with_shared_entries
from nearbayes.estimators.regressor import TableRegressor
from nearbayes.estimators.self_tuning import SelfTuningEstimator
from nearbayes.models.auto.settings import AutoSettings


class AutoEstimator(SelfTuningEstimator, SimilarRowsMixin):
    """What the classifier and the regressor share."""

    _kind = AutoSettings

    def _settings(self, schema: Schema, classes: np.ndarray) -> AutoSettings:
        return AutoSettings(self._seed)


@with_shared_entries
class AutoClassifier(TableClassifier, AutoEstimator):
    """A blend of a scorecard, nearest neighbours, trees and naive Bayes, which tunes itself.

    The blend's weights are fitted to out-of-fold predictions. The model takes numbers, dates,
    categories, text and missing values, and keeps its training rows.

    It first audits the columns, and leaves out identifiers, constants and the like, with a warning.

    Parameters
    ----------
    $column_kinds
    $encoder
    $id
    $self_tuning
    $decision_rule
    $n_jobs

    Attributes
    ----------
    $class_attributes
    $left_out
    $feature_attributes

    See Also
    --------
    ScorecardClassifier : The additive part alone, which keeps no rows and can be exported.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from nearbayes import AutoClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> AutoClassifier().fit(X, y).predict([[5.0, 3.4, 1.5, 0.2]])
    array([0])
    """

    def __init__(
        self,
        *,
        categorical: Any = None,
        text: Any = None,
        encoder: str | os.PathLike[str] | None = None,
        id: str | int | None = None,
        use: Any = None,
        random_state: int | None = 0,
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
        self.categorical = categorical
        self.text = text
        self.encoder = encoder
        self.id = id
        self.use = use
        self.random_state = random_state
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
class AutoRegressor(TableRegressor, AutoEstimator):
    """A blend of a scorecard and of kriging on the nearest rows, in a learned distance.

    The blend's weights are fitted to out-of-fold predictions. The model takes numbers, dates,
    categories, text and missing values, and keeps its training rows.

    It first audits the columns, and leaves out identifiers, constants and the like, with a warning.

    Parameters
    ----------
    $column_kinds
    $encoder
    $id
    $self_tuning
    $interval
    $n_jobs

    Attributes
    ----------
    $left_out
    $feature_attributes

    See Also
    --------
    ScorecardRegressor : The additive part alone, which keeps no rows and can be exported.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from nearbayes import AutoRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> AutoRegressor().fit(X, y).predict_interval(X[:3]).shape
    (3, 2)
    """

    def __init__(
        self,
        *,
        categorical: Any = None,
        text: Any = None,
        encoder: str | os.PathLike[str] | None = None,
        id: str | int | None = None,
        use: Any = None,
        random_state: int | None = 0,
        coverage: float = 0.9,
        n_jobs: int | None = -1,
    ) -> None:
        self.categorical = categorical
        self.text = text
        self.encoder = encoder
        self.id = id
        self.use = use
        self.random_state = random_state
        self.coverage = coverage
        self.n_jobs = n_jobs
