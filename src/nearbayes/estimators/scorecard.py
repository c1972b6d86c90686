"""The scorecard as a scikit-learn classifier and regressor."""

import os
from typing import Any

import numpy as np

from nearbayes.data.schema import Schema
from nearbayes.estimators.classifier import TableClassifier
from nearbayes.estimators.docstrings import with_shared_entries
from nearbayes.estimators.regressor import TableRegressor
from nearbayes.estimators.self_tuning import SelfTuningEstimator
from nearbayes.models.scorecard.settings import ScorecardSettings


class ScorecardEstimator(SelfTuningEstimator):
    """What the classifier and the regressor share."""

    _kind = ScorecardSettings
    monotone: Any
    max_order: int
    max_bins: int | None

    def _settings(self, schema: Schema, classes: np.ndarray) -> ScorecardSettings:
        return ScorecardSettings(self._seed, self.monotone, self.max_order, self.max_bins)


@with_shared_entries
class ScorecardClassifier(TableClassifier, ScorecardEstimator):
    """An additive model fitted by gradient boosting: a sum of small lookup tables.

    Each table is a main effect of one column, or an interaction of two or three. The model takes
    numbers, dates, categories, text and missing values, and needs no tuning. It keeps no training
    rows, so unless it reads text, `export` can write it as SQL, ONNX or a web page.

    It first audits the columns, and leaves out identifiers, constants and the like, with a warning.

    Parameters
    ----------
    $constraints
    $column_kinds
    $encoder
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
    AutoClassifier : Blends this model with nearest neighbours, trees and naive Bayes.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from nearbayes import ScorecardClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> ScorecardClassifier().fit(X, y).predict([[5.0, 3.4, 1.5, 0.2]])
    array([0])
    """

    def __init__(
        self,
        *,
        monotone: Any = None,
        max_order: int = 3,
        max_bins: int | None = None,
        categorical: Any = None,
        text: Any = None,
        encoder: str | os.PathLike[str] | None = None,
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
        self.monotone = monotone
        self.max_order = max_order
        self.max_bins = max_bins
        self.categorical = categorical
        self.text = text
        self.encoder = encoder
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
class ScorecardRegressor(TableRegressor, ScorecardEstimator):
    """An additive model of a number: a sum of small lookup tables, in the target's own unit.

    Each table is a main effect of one column, or an interaction of two or three. The model takes
    numbers, dates, categories, text and missing values, and needs no tuning. It keeps no training
    rows, so unless it reads text, `export` can write it as SQL, ONNX or a web page.

    It first audits the columns, and leaves out identifiers, constants and the like, with a warning.

    Parameters
    ----------
    $constraints
    $column_kinds
    $encoder
    $self_tuning
    $interval
    $n_jobs

    Attributes
    ----------
    $left_out
    $feature_attributes

    See Also
    --------
    AutoRegressor : Blends this model with kriging on the nearest rows.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from nearbayes import ScorecardRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> ScorecardRegressor().fit(X, y).predict_interval(X[:3]).shape
    (3, 2)
    """

    def __init__(
        self,
        *,
        monotone: Any = None,
        max_order: int = 3,
        max_bins: int | None = None,
        categorical: Any = None,
        text: Any = None,
        encoder: str | os.PathLike[str] | None = None,
        use: Any = None,
        random_state: int | None = 0,
        coverage: float = 0.9,
        n_jobs: int | None = -1,
    ) -> None:
        self.monotone = monotone
        self.max_order = max_order
        self.max_bins = max_bins
        self.categorical = categorical
        self.text = text
        self.encoder = encoder
        self.use = use
        self.random_state = random_state
        self.coverage = coverage
        self.n_jobs = n_jobs
