"""What the classifiers share."""

import os
import warnings
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import DataConversionWarning, NotFittedError
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags, check_consistent_length

from nearbayes.core.errors import notify
from nearbayes.core.forks import require_polars
from nearbayes.core.messages import say
from nearbayes.core.threads import thread_count
from nearbayes.data.audit.target import check_given_labels
from nearbayes.data.encoder import encode
from nearbayes.data.labels import encode_labels, match_classes
from nearbayes.data.schema import Schema
from nearbayes.data.sources.frames import is_pandas
from nearbayes.estimators.arguments import to_json
from nearbayes.io.replacing import check_replaceable
from nearbayes.models.explanation.base import Explanation
from nearbayes.models.protocol import Settings
from nearbayes.pipeline import storage
from nearbayes.pipeline.audit import require_two_classes
from nearbayes.pipeline.dataset import Dataset, from_arrays, notify_of_unlabelled
from nearbayes.pipeline.explanations import explain
from nearbayes.pipeline.export import export
from nearbayes.pipeline.fitted import FittedModel
from nearbayes.pipeline.fitting import ModelSpec
from nearbayes.pipeline.rules import DecisionOptions

if TYPE_CHECKING:
    from nearbayes.evaluation.checking import Check


class TableClassifier(ClassifierMixin, BaseEstimator):
    """`X` is a pandas, polars or Arrow table, an array, a sparse matrix, a list of rows or texts.

    Every classifier takes these parameters, of which at most one may set a rule.

    Parameters
    ----------
    positive : a label
        The class to find. Of two classes, the default is the rarer.
    threshold : float
        A rule: answer `positive` from this probability up.
    costs : (miss, false alarm), or a matrix by true class and answer
        A rule: answer at the least expected cost. A matrix is a dict of dicts, a pandas frame, an
        array in the order of `classes_`, or the path of a file.
    recall, precision, top : float
        Rules: the threshold that meets this on held-out rows. `top` is a share of all the rows.
    coverage : float
        `assess` adds `prediction_set`, which holds the true label in this share of each class.
    """

    _kind: ClassVar[type[Settings]]
    categorical: Any
    text: Any
    n_jobs: int | None

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, times: Any = None
    ) -> Self:
        """The last three each have a value for each row, or name a column of `X`.

        Rows of one group stay on one side of every inner split, and with times each split trains
        on the past. Auto and the scorecard group by a subject's identifier that they find, and
        keep copies together, unless `groups` is False.
        """
        training = self._prepare(X, y, sample_weight=sample_weight, groups=groups, times=times)
        require_two_classes(training.classes)
        check_given_labels(training.classes, np.bincount(training.examples.labels))
        return self._fit(self._columns_for(training))

    def predict(self, X: Any, *, threshold: float | None = None) -> np.ndarray:
        """Each row's label, in the type that the training labels had.

        A `threshold` takes the place of the model's own rule.
        """
        return self._fitted().at_threshold(threshold).predict(X, thread_count(self.n_jobs))

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each row's probability of each of `classes_`. With no rule, the largest is the answer."""
        return self._fitted().probabilities(X, thread_count(self.n_jobs))

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The natural logs of `predict_proba`. Naive Bayes has them where that underflows."""
        classifier, threads = self._fitted(), thread_count(self.n_jobs)
        return classifier.model.log_probabilities(encode(X, classifier.schema, threads), threads)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy. As in `fit`, rows whose label is None or NaN are left out."""
        classifier, (labels, codes) = self._fitted(), encode_labels(y)
        predictions = classifier.decide(self.predict_proba(X))
        check_consistent_length(predictions, codes, sample_weight)
        kept = codes >= 0
        notify_of_unlabelled(int(kept.sum()), len(kept))
        weights = None if sample_weight is None else np.asarray(sample_weight)[kept]
        truth = match_classes(classifier.classes, labels)[codes[kept]]
        return accuracy_score(truth, predictions[kept], sample_weight=weights)

    def assess(self, X: Any, *, threshold: float | None = None) -> Any:
        """A table of each row's `prediction`, its `probability`, and `flags` if it is doubtful.

        It is a pandas frame with the index of `X` if `X` is one, and otherwise a polars frame.
        """
        classifier = self._fitted().at_threshold(threshold)
        found, labels = classifier.assess(X, thread_count(self.n_jobs)), classifier.classes
        if is_pandas(X, "DataFrame"):
            return found.pandas_table(labels, X.index)
        require_polars()
        return found.polars_table(pl.Series(labels.tolist() if labels.dtype == object else labels))

    def explain(self, X: Any, *, label: Any = None) -> list[Explanation]:
        """Why each row gets its label. Print one, show it in a notebook, or call its `to_dict`.

        With `label`, the reasons are for and against that class, whichever was predicted.
        """
        return explain(self._fitted(), X, thread_count(self.n_jobs), label=label)

    @property
    def threshold_(self) -> float | None:
        """The rule's, if it has one: given, implied by the costs, or chosen."""
        rule = self._fitted().rule
        return rule.threshold if rule else None

    def check(self, X: Any, y: Any = None, sample_weight: Any = None) -> "Check":
        """Whether these rows are like the training rows, and with `y`, how well the model does.

        Print the result, show it in a notebook, or use its `changed`, `to_dict` and `save`.
        The model's group and weight columns are obeyed if `X` has them.
        """
        from nearbayes.evaluation.checking import check

        threads = thread_count(self.n_jobs)
        return check(self._fitted(), [(X, y, X)], threads, sample_weight=sample_weight)

    def novelty(self, X: Any) -> np.ndarray:
        """For each row, a number that is higher the less it is like the training rows."""
        return self._fitted().novelty(X, thread_count(self.n_jobs))

    def save(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Write a model file, for `nearbayes.load` and for the command line.

        Only an empty file or an earlier model is replaced, unless `force`.
        """
        check_replaceable(path, force=force, model=True)
        storage.save(self._fitted(), path, thread_count(self.n_jobs))
        for notice in storage.disclosure(self._fitted(), path):
            notify(notice)

    def export(
        self,
        path: str | os.PathLike[str],
        *,
        dialect: str | None = None,
        table: str | None = None,
        force: bool = False,
    ) -> None:
        """Write a scorecard or naive Bayes model to a path that ends in .sql, .onnx or .html.

        SQL is one query over `table` ("data"), in a `dialect` ("duckdb"). Only an empty file
        or an earlier output is replaced, unless `force`.
        """
        check_replaceable(path, force=force)
        export(self._fitted(), path, dialect, table)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        tags.input_tags.sparse = True
        return tags

    def _settings(self, schema: Schema, classes: np.ndarray) -> Settings:
        """The parameters, with labels and column names turned into codes and positions."""
        raise NotImplementedError

    @property
    def _candidate(self) -> ModelSpec:
        return ModelSpec(
            self._kind,
            self._settings,
            DecisionOptions(*(getattr(self, field.name) for field in fields(DecisionOptions))),
        )

    def _fit(self, training: Dataset) -> Self:
        return self._finish(self._candidate.fit(training, thread_count(self.n_jobs)))

    def _columns_for(self, training: Dataset) -> Dataset:
        """With its texts found, and without the columns that it must not learn from."""
        raise NotImplementedError

    def _keep_aim(self, *values: Any) -> None:
        for field, value in zip(fields(DecisionOptions), values, strict=True):
            setattr(self, field.name, value)

    def _prepare(self, X: Any, y: Any, **more: Any) -> Dataset:
        training = from_arrays(
            X,
            y,
            categorical=self.categorical,
            text=self.text,
            threads=thread_count(self.n_jobs),
            **more,
        )
        if len(getattr(y, "shape", ())) == 2:
            message = "A column-vector y was passed when a 1d array was expected."
            warnings.warn(message, DataConversionWarning, stacklevel=3)
        return training

    def _finish(self, classifier: FittedModel) -> Self:
        """Keep a newly fitted classifier, with the arguments that `load` will give back."""
        return self._adopt(replace(classifier, arguments=self._arguments()))

    def _arguments(self) -> dict[str, Any]:
        return {name: to_json(name, value) for name, value in self.get_params(deep=False).items()}

    def _adopt(self, classifier: FittedModel) -> Self:
        self._classifier = classifier
        self.classes_ = classifier.classes
        describe_inputs(self, classifier.schema)
        return self

    def _fitted(self) -> FittedModel:
        try:
            return self._classifier
        except AttributeError:
            raise not_fitted(self) from None


def describe_inputs(estimator: BaseEstimator, schema: Schema) -> None:
    estimator.n_features_in_ = schema.width
    vars(estimator).pop("feature_names_in_", None)
    if schema.named:
        estimator.feature_names_in_ = np.array(schema.inputs, dtype=object)


def not_fitted(estimator: BaseEstimator) -> NotFittedError:
    return NotFittedError(
        say("This {kind} is not fitted yet. Call `fit` first.", kind=type(estimator).__name__)
    )
