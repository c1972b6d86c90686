"""What the regressors share: predicted numbers and their intervals."""

from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score

from nearbayes.data.arrays import notify_of_unlabelled
from nearbayes.data.design import checked_weights
from nearbayes.data.labels import encode_amounts, require_one_per_row
from nearbayes.estimators.base import TableEstimator
from nearbayes.models.explanation.base import Explanation
from nearbayes.pipeline.explanations import explain


class TableRegressor(RegressorMixin, TableEstimator):
    """The base of the three regressors."""

    _task = "regress"

    def predict(self, X: Any) -> np.ndarray:
        """Predict each row's number. It is never negative if the training target never was.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return self._fitted().predict(X, self._threads)

    def predict_interval(self, X: Any, *, coverage: float | None = None) -> np.ndarray:
        """Predict a conformal interval for each row, whose width follows the row.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
        coverage : float, default=None
            The share of true values that the intervals should hold, in place of the model's own.

        Returns
        -------
        ndarray of shape (n_samples, 2)
            The lower and the upper ends.
        """
        return self._fitted().at_coverage(coverage).predict_interval(X, self._threads)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The R² of `predict`: the share of the variance of `y` that it explains.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
            The true values. As in `fit`, rows whose value is None or NaN are left out.
        sample_weight : array-like of shape (n_samples,), default=None

        Returns
        -------
        float
        """
        predictions = self.predict(X)
        actual = encode_amounts(y)
        require_one_per_row(actual, len(predictions))
        is_labelled = ~np.isnan(actual)
        notify_of_unlabelled(int(is_labelled.sum()), len(is_labelled))
        if sample_weight is not None:
            sample_weight = checked_weights(sample_weight, np.arange(len(is_labelled)))[is_labelled]
        return r2_score(actual[is_labelled], predictions[is_labelled], sample_weight=sample_weight)

    def assess(self, X: Any, *, coverage: float | None = None, reasons: int | None = None) -> Any:
        """Predict each row's number, with its interval and any reasons to doubt it.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
        coverage : float, default=None
            As for `predict_interval`.
        reasons : int, default=None
            Add `reason_1` and so on: this many names of the columns that count most for the
            prediction.

        Returns
        -------
        DataFrame
            The columns `prediction`, `lower`, `upper` and `flags`. A pandas `X` gives a pandas
            frame with its index, and any other a polars frame.
        """
        return self._assessment_table(self._fitted().at_coverage(coverage), X, reasons)

    def explain(self, X: Any) -> list[Explanation]:
        """Explain each row's prediction by its columns' contributions, and by comparable rows.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)

        Returns
        -------
        list of Explanation
            One for each row. Print it, show it in a notebook, or call its `to_dict`.
        """
        return explain(self._fitted(), X, self._threads)
