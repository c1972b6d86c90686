"""What the classifiers share: classes, probabilities and decision rules."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import check_consistent_length

from nearbayes.core.codes import count_codes
from nearbayes.data.arrays import notify_of_unlabelled
from nearbayes.data.audit.target import check_given_labels
from nearbayes.data.design import checked_weights
from nearbayes.data.encoder import encode
from nearbayes.data.labels import encode_labels, match_classes
from nearbayes.estimators.base import TableEstimator
from nearbayes.models.explanation.base import Explanation
from nearbayes.pipeline.audit import require_two_classes
from nearbayes.pipeline.dataset import Dataset
from nearbayes.pipeline.explanations import explain
from nearbayes.pipeline.fitted import FittedModel


class TableClassifier(ClassifierMixin, TableEstimator):
    """The base of the four classifiers."""

    _task = "classify"

    def predict(self, X: Any, *, threshold: float | None = None) -> np.ndarray:
        """Predict each row's class: the most probable, unless the model has a decision rule.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
        threshold : float, default=None
            Predict the positive class from this probability up, in place of the model's own rule.

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels, in the type that the training labels had. With `accuracy=`, a row that is left
            to a person has None, or NaN among floats.
        """
        return self._fitted().at_threshold(threshold).predict(X, self._threads)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Predict each row's class probabilities.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of `classes_`.
        """
        return self._fitted().responses(X, self._threads)

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The natural logs of `predict_proba`. Naive Bayes gives them even where that underflows.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
        """
        fitted = self._fitted()
        rows = encode(X, fitted.schema, self._threads)
        return fitted.model.log_probabilities(rows, self._threads)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy of `predict`. With `accuracy=`, every row counts, with its likeliest class.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
            The true labels. As in `fit`, rows whose label is None or NaN are left out.
        sample_weight : array-like of shape (n_samples,), default=None

        Returns
        -------
        float
        """
        fitted = self._fitted()
        y_classes, codes = encode_labels(y)
        predictions = fitted.decide(self.predict_proba(X))
        check_consistent_length(predictions, codes)
        is_labelled = codes >= 0
        notify_of_unlabelled(int(is_labelled.sum()), len(is_labelled))
        if sample_weight is not None:
            sample_weight = checked_weights(sample_weight, np.arange(len(is_labelled)))[is_labelled]
        true_codes = match_classes(fitted.classes, y_classes)[codes[is_labelled]]
        return accuracy_score(true_codes, predictions[is_labelled], sample_weight=sample_weight)

    def assess(self, X: Any, *, threshold: float | None = None, reasons: int | None = None) -> Any:
        """Predict each row's class, with its probability and any reasons to doubt it.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
        threshold : float, default=None
            As for `predict`.
        reasons : int, default=None
            Add `reason_1` and so on: this many names of the columns that count most for the
            positive class, or else for the prediction.

        Returns
        -------
        DataFrame
            The columns `prediction`, `probability` and `flags`. `coverage` adds `prediction_set`,
            and `points` adds `score`. A pandas `X` gives a pandas frame with its index, and any
            other a polars frame.
        """
        return self._assessment_table(self._fitted().at_threshold(threshold), X, reasons)

    def explain(self, X: Any, *, label: Any = None) -> list[Explanation]:
        """Explain each row's prediction by its columns' contributions, or by its neighbours.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
        label : class label, default=None
            Give the reasons for and against this class, whichever was predicted.

        Returns
        -------
        list of Explanation
            One for each row. Print it, show it in a notebook, or call its `to_dict`.
        """
        return explain(self._fitted(), X, self._threads, label=label)

    @property
    def threshold_(self) -> float | None:
        """The decision threshold in use: given, implied by the costs, or tuned. It may be None."""
        rule = self._fitted().rule
        return rule.threshold if rule else None

    def _check_target(self, dataset: Dataset) -> None:
        require_two_classes(dataset.classes)
        check_given_labels(dataset.classes, count_codes(dataset.examples.labels))

    def _set_fitted(self, fitted: FittedModel) -> Self:
        self.classes_ = fitted.classes
        return super()._set_fitted(fitted)
