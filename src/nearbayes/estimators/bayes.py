"""Naive Bayes as a scikit-learn classifier."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self, cast

import numpy as np

from nearbayes.cells.names import column_position
from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.data.audit.screening import ColumnOverrides, screen_identifiers
from nearbayes.data.encoder import level_maps
from nearbayes.data.labels import encode_labels
from nearbayes.data.schema import Schema
from nearbayes.estimators.base import LeftOutMixin
from nearbayes.estimators.classifier import TableClassifier
from nearbayes.estimators.docstrings import with_shared_entries
from nearbayes.estimators.parameters import in_class_order
from nearbayes.models.bayes.model import BayesModel
from nearbayes.models.bayes.settings import COUNTING, BayesSettings
from nearbayes.pipeline.audit import notify_of_left_out, require_a_column
from nearbayes.pipeline.dataset import Dataset
from nearbayes.pipeline.fitted import FittedModel
from nearbayes.pipeline.resources import needs_memory

# In a first batch with fewer rows, an ordinary category may never repeat, like an identifier.
_MIN_ROWS_TO_JUDGE = 100


@with_shared_entries
class NaiveBayesClassifier(TableClassifier, LeftOutMixin):
    """Naive Bayes on numbers, dates, categories, text and missing values, mixed in one model.

    Sample weights are frequencies: a row of weight 2 counts as two rows, and one of 0 as none.
    Columns that look like identifiers are left out, with a warning.

    Parameters
    ----------
    alpha : float, default=1.0
        Added to every count of a category, a bin or a word. 1 is Laplace smoothing; 0 is allowed.
    family : str, or dict of str by column name or position, default="gaussian"
        The distribution of a number column in each class: "gaussian", "bins" (a histogram) or
        "kde" (a kernel density), or for counts "multinomial", "complement" or "bernoulli". Text
        and a sparse matrix are always counts, by default multinomial.
    n_bins : int, default=10
        The greatest number of quantile bins, for the family "bins".
    priors : dict by label, or list in the order of `classes_`, default=None
        The prior probabilities, with a sum of 1. None is the classes' shares of the training rows.
    ddof : float, default=1
        A variance is divided by n - ddof. 1 matches R, and 0 matches scikit-learn.
    $column_kinds
    use : list of names or positions, boolean mask or "all", default=None
        Columns to keep although they look like identifiers.
    $decision_rule
    $n_jobs

    Attributes
    ----------
    $class_attributes
    $left_out
    $feature_attributes

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from nearbayes import NaiveBayesClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> NaiveBayesClassifier().fit(X, y).predict([[5.0, 3.4, 1.5, 0.2]])
    array([0])
    """

    _kind = BayesSettings

    def __init__(
        self,
        *,
        alpha: float = 1.0,
        family: str | Mapping[Any, str] = "gaussian",
        n_bins: int = 10,
        priors: Any = None,
        ddof: float = 1,
        categorical: Any = None,
        text: Any = None,
        use: Any = None,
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
        self.alpha = alpha
        self.family = family
        self.n_bins = n_bins
        self.priors = priors
        self.ddof = ddof
        self.categorical = categorical
        self.text = text
        self.use = use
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

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Update the model with one more batch of rows.

        A batch may have one class only, or bring new classes and categories. The first batch
        fixes each column's kind, bin edges and bandwidth. Of the model's parameters, only
        `priors` may change between batches.

        Parameters
        ----------
        X : table of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        classes : array-like, default=None
            Makes room in `classes_` for labels that have not come yet. It is never required.
        sample_weight : array-like of shape (n_samples,) or str, default=None

        Returns
        -------
        self
        """
        tuned_options = self._spec.decision.tuned_flags
        if tuned_options:
            raise needs_memory(tuned_options[0])
        previous = getattr(self, "_fitted_model", None)
        schema = previous.schema if previous else None
        batch = self._dataset(X, y, sample_weight=sample_weight, known=schema).without_design()
        if classes is not None:
            batch = batch.with_classes(encode_labels(classes)[0])
        if previous is None:
            few_rows = len(batch.examples) < _MIN_ROWS_TO_JUDGE
            return self._fit_dataset(self._without_identifiers(batch, few_rows))
        batch = batch.with_classes(previous.classes)
        fitted = self._spec.with_rule(self._updated(previous, batch), batch, 1)
        return self._set_fitted(self._with_parameters(fitted))

    def _updated(self, previous: FittedModel, batch: Dataset) -> FittedModel:
        """Recode the model for the batch's classes and levels, and add the batch's counts."""
        model = cast(BayesModel, previous.model)
        settings = self._settings(batch.schema, batch.classes)
        without_priors = replace(settings, priors=None)
        if without_priors != replace(model.settings, priors=None):
            raise InputError(
                say(
                    "The parameters were changed after the first batch, and partial_fit cannot "
                    "follow. Set them back, or start again with `fit`."
                )
            )
        class_map = np.searchsorted(batch.classes, previous.classes)
        model = replace(model, settings=without_priors).recoded(
            class_map,
            len(batch.classes),
            level_maps(previous.schema, batch.schema),
            batch.schema.level_counts,
            settings.priors,
        )
        model = model.updated(batch.examples, self._threads)
        monitor = previous.monitor.extended(
            batch.examples, previous.schema, batch.schema, class_map, self._threads
        )
        return FittedModel(batch.schema, batch.classes, model, monitor)

    def _select_columns(self, dataset: Dataset) -> Dataset:
        return self._without_identifiers(dataset.without_design(), few_rows=False)

    def _without_identifiers(self, dataset: Dataset, few_rows: bool) -> Dataset:
        overrides = ColumnOverrides(self.use, categorical=self.categorical)
        dataset = dataset.with_texts(overrides)
        left_out = screen_identifiers(dataset.schema, dataset.examples.rows, overrides, few_rows)
        if not left_out:
            return dataset
        require_a_column(dataset, left_out)
        notify_of_left_out(left_out)
        return dataset.without(left_out)

    def _settings(self, schema: Schema, classes: np.ndarray) -> BayesSettings:
        return BayesSettings(
            alpha=self.alpha,
            family=self._families(schema),
            n_bins=self.n_bins,
            priors=self._priors(classes),
            ddof=self.ddof,
        )

    def _priors(self, classes: np.ndarray) -> Any:
        priors = in_class_order(self.priors, classes, "priors")
        if hasattr(self.priors, "items") and len(priors) < len(self.priors):
            # Some classes have not come yet, or are not in this fold. The others keep their odds.
            BayesSettings(priors=tuple(dict(self.priors).values()))  # It validates them all.
            return tuple(prior / (sum(priors) or 1) for prior in priors)
        return priors

    def _families(self, schema: Schema) -> str | tuple[str, ...]:
        """One name for all columns, or one for each number column and then each text column."""
        if self.family in ("bins", "kde") and schema.shape(0).bags == ("sparse",):
            raise InputError(
                say("A sparse matrix holds counts. Give it multinomial, complement or bernoulli.")
            )
        if not isinstance(self.family, Mapping):
            return self.family
        categories = {column.name for column in schema.category_columns}
        text_families = {column.name: "multinomial" for column in schema.bag_columns}
        families = {column.name: "gaussian" for column in schema.number_columns} | text_families
        for column, family in self.family.items():
            name = schema.inputs[column_position(column, schema.inputs, "family")]
            if name in categories:
                raise InputError(
                    say(
                        "family names {name!r}, which is a category column. Name only number "
                        "columns.",
                        name=name,
                    )
                )
            if name in text_families and family not in COUNTING:
                raise InputError(
                    say(
                        "{name!r} is text. Give it multinomial, complement or bernoulli.", name=name
                    )
                )
            if name in families:  # The audit may have left it out.
                families[name] = family
        return tuple(families.values())
