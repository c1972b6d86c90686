"""What every supervised estimator shares, whatever its target. See `classifier` and `regressor`."""

import os
import warnings
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator
from sklearn.exceptions import DataConversionWarning, NotFittedError
from sklearn.utils import Tags

from nearbayes.core.errors import notify
from nearbayes.core.forks import require_polars
from nearbayes.core.messages import say
from nearbayes.core.threads import thread_count
from nearbayes.data.schema import Schema
from nearbayes.data.sources.frames import is_pandas
from nearbayes.data.target import Task
from nearbayes.estimators.parameters import to_json
from nearbayes.io.overwriting import check_replaceable
from nearbayes.models.protocol import Settings
from nearbayes.pipeline import storage
from nearbayes.pipeline.audit import require_text_for
from nearbayes.pipeline.dataset import Dataset, from_arrays
from nearbayes.pipeline.export import export
from nearbayes.pipeline.fitted import FittedModel
from nearbayes.pipeline.fitting import ModelSpec
from nearbayes.pipeline.rules import DecisionOptions

if TYPE_CHECKING:
    from nearbayes.evaluation.check import Check
    from nearbayes.evaluation.evaluate import Evaluation


class TableEstimator(BaseEstimator):
    """A thin layer over a `FittedModel`.

    A subclass for a kind of target defines `_task` and the methods that predict. One for a model
    defines `_kind`, `_settings` and `_select_columns`.
    """

    _task: ClassVar[Task]
    _kind: ClassVar[type[Settings]]
    categorical: Any
    text: Any
    n_jobs: int | None

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, times: Any = None
    ) -> Self:
        """Fit the model. The inputs are not modified, and a failed fit keeps the earlier model.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            A pandas, polars or Arrow table, an array, a sparse matrix, or a list of rows, dicts or
            texts. Numbers, dates, categories, text and missing values need no preprocessing.
        y : array-like of shape (n_samples,)
            The target. Rows where it is None or NaN are left out, with a warning.
        sample_weight : array-like of shape (n_samples,) or str, default=None
            Each row's weight. Like `groups` and `times`, it may name a column of `X`, which is
            then not used as a feature.
        groups : array-like of shape (n_samples,), str or False, default=None
            Rows of one group stay on one side of every internal validation split. By default,
            auto and the scorecard group by a subject's identifier if they detect one, and keep
            duplicate rows together. False turns that off.
        times : array-like of shape (n_samples,) or str, default=None
            With times, every internal split trains on earlier rows and validates on later ones.

        Returns
        -------
        self
        """
        dataset = self._dataset(X, y, sample_weight=sample_weight, groups=groups, times=times)
        self._check_target(dataset)
        dataset = self._select_columns(dataset)
        encoder = getattr(self, "encoder", None)  # Naive Bayes takes none.
        require_text_for(encoder, dataset)
        return self._fit_dataset(dataset.with_encoder(encoder, self._threads))

    def check(self, X: Any, y: Any = None, sample_weight: Any = None) -> "Check":
        """Test new rows for drift: a change in their distribution since training.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            The model's group and weight columns are obeyed if `X` has them.
        y : array-like of shape (n_samples,), default=None
            With the true targets, the model is also scored on these rows.
        sample_weight : array-like of shape (n_samples,), default=None

        Returns
        -------
        Check
            Print it or show it in a notebook. It has `matters`, `changed`, `to_dict` and `save`.
        """
        from nearbayes.evaluation.check import NewBatch, check

        batch = NewBatch(X, y, cells=X)
        return check(self._fitted(), [batch], self._threads, sample_weight=sample_weight)

    def report(
        self,
        X: Any,
        y: Any,
        path: str | os.PathLike[str],
        *,
        segment: str | list[str] | None = None,
        sample_weight: Any = None,
        force: bool = False,
    ) -> "Evaluation":
        """Score this very model on these rows, and write its report. Nothing is fitted.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
            Rows that the model was not fitted to. A warning says if they look like those.
        y : array-like of shape (n_samples,)
        path : str or path-like
            The HTML file to write.
        segment : str or list of str, default=None
            Columns of `X` for each of whose levels or ranges the scores are also given.
        sample_weight : array-like of shape (n_samples,), default=None
            By default, the model's weight column is obeyed if `X` has it.
        force : bool, default=False
            Overwrite any file. Otherwise only an empty file or an earlier output is replaced.

        Returns
        -------
        Evaluation
            The same scores, to print or to take from `to_dict`.
        """
        from nearbayes.evaluation.saved import evaluate_on_arrays

        check_replaceable(path, force=force)
        evaluation = evaluate_on_arrays(self._fitted(), X, y, sample_weight, segment, self._threads)
        evaluation.save(path, force=force)
        return evaluation

    def novelty(self, X: Any) -> np.ndarray:
        """Score how unlike the training rows each row is.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)
            Higher is more unusual.
        """
        return self._fitted().novelty(X, self._threads)

    def save(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Write a model file, which `nearbayes.load` and the command line read.

        A file of kNN or auto holds the training rows, and a warning says so.

        Parameters
        ----------
        path : str or path-like
        force : bool, default=False
            Overwrite any file. Otherwise only an empty file or an earlier model is replaced.
        """
        check_replaceable(path, force=force, model=True)
        storage.save(self._fitted(), path, self._threads)
        for notice in storage.disclosure(self._fitted(), path):
            notify(notice)

    def export(
        self,
        path: str | os.PathLike[str],
        *,
        dialect: str | None = None,
        table: str | None = None,
        reasons: int | None = None,
        raw: bool = False,
        force: bool = False,
    ) -> None:
        """Write a scorecard or naive Bayes model in a form that runs without Python.

        Parameters
        ----------
        path : str or path-like
            Its suffix chooses the format: .sql, .onnx, .html, or .csv or .xlsx for the points
            table.
        dialect : str, default=None
            For SQL: the database, such as "sqlite", "postgres" or "mysql". None is "duckdb".
        table : str, default=None
            For SQL: the table that the query reads. None is "data".
        reasons : int, default=None
            For SQL and ONNX: add this many reason codes, as `assess` does.
        raw : bool, default=False
            For .csv: do not escape the cells that Excel would run as formulas.
        force : bool, default=False
            Overwrite any file. Otherwise only an empty file or an earlier output is replaced.
        """
        check_replaceable(path, force=force)
        export(self._fitted(), path, dialect, table, reasons, raw)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        tags.input_tags.sparse = True
        return tags

    @property
    def _spec(self) -> ModelSpec:
        """The parameters, in the form that the pipeline fits."""
        names = [field.name for field in fields(DecisionOptions) if hasattr(self, field.name)]
        options = DecisionOptions(**{name: getattr(self, name) for name in names})
        return ModelSpec(self._kind, self._settings, options)

    def _settings(self, schema: Schema, classes: np.ndarray) -> Settings:
        """The model's parameters, with labels and column names turned into codes and positions."""
        raise NotImplementedError

    def _check_target(self, dataset: Dataset) -> None:
        """Raise or warn if the target does not suit this estimator."""

    def _select_columns(self, dataset: Dataset) -> Dataset:
        """Detect the text columns, and drop the columns that must not be features."""
        raise NotImplementedError

    @property
    def _threads(self) -> int:
        return thread_count(self.n_jobs)

    def _dataset(self, X: Any, y: Any, **options: Any) -> Dataset:
        dataset = from_arrays(
            X,
            y,
            task=self._task,
            categorical=self.categorical,
            text=self.text,
            id=getattr(self, "id", None),  # Only a model that keeps its rows takes one.
            threads=self._threads,
            **options,
        )
        if len(getattr(y, "shape", ())) == 2:
            message = "A column-vector y was passed when a 1d array was expected."
            warnings.warn(message, DataConversionWarning, stacklevel=3)
        return dataset

    def _assessment_table(self, fitted: FittedModel, X: Any, reasons: int | None) -> Any:
        assessment = fitted.assess(X, self._threads, reasons=reasons)
        classes = fitted.classes
        if is_pandas(X, "DataFrame"):
            return assessment.pandas_table(classes, X.index)
        require_polars()
        labels = pl.Series(classes.tolist() if classes.dtype == object else classes)
        return assessment.polars_table(labels)

    def _fit_dataset(self, dataset: Dataset) -> Self:
        return self._set_fitted(self._with_parameters(self._spec.fit(dataset, self._threads)))

    def _with_parameters(self, fitted: FittedModel) -> FittedModel:
        """Record the parameters in the model, so that `load` can give them back."""
        return replace(fitted, arguments=self._arguments())

    def _arguments(self) -> dict[str, Any]:
        return {name: to_json(name, value) for name, value in self.get_params(deep=False).items()}

    def _set_fitted(self, fitted: FittedModel) -> Self:
        self._fitted_model = fitted
        set_feature_attributes(self, fitted.schema)
        return self

    def _fitted(self) -> FittedModel:
        if not hasattr(self, "_fitted_model"):
            raise not_fitted(self)
        return self._fitted_model


class SimilarRowsMixin(TableEstimator):
    """For an estimator that keeps its training rows."""

    def similar(self, queries: Any = None, k: int = 5) -> Any:
        """Find the most similar training rows, by the model's own distance.

        Parameters
        ----------
        queries : table or dict, default=None
            A dict is one row, and needs only some of the columns. None finds each training row's
            neighbours among the others.
        k : int, default=5
            How many matches each query gets.

        Returns
        -------
        DataFrame
            As from `nearbayes.similar`, and from pandas if `queries` is. A match's cells are its
            `id` if there is one, its target, and the columns that the model uses.
        """
        from nearbayes.pipeline.similar.frames import similar_training_rows

        return similar_training_rows(self._fitted(), queries, k, self._threads)


class LeftOutMixin(TableEstimator):
    """For an estimator that may leave columns out."""

    @property
    def left_out_(self) -> dict[str, str]:
        """The reason for each column that was left out, by name."""
        return {column.name: column.reason for column in self._fitted().schema.left_out}


def set_feature_attributes(estimator: BaseEstimator, schema: Schema) -> None:
    estimator.n_features_in_ = schema.width
    vars(estimator).pop("feature_names_in_", None)
    if schema.named:
        estimator.feature_names_in_ = np.array(schema.inputs, dtype=object)


def not_fitted(estimator: BaseEstimator) -> NotFittedError:
    return NotFittedError(
        say("This {kind} is not fitted yet. Call `fit` first.", kind=type(estimator).__name__)
    )
