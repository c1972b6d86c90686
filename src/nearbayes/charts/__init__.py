"""Charts of classifiers and their columns, as matplotlib figures in the style of the report.

`X` and `y` are given as to `fit`. A `model` is a fitted classifier; score it on rows that it was
not fitted on. The figures are not registered with pyplot, so none has to be closed.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.figure import Figure

from nearbayes.cells.names import column_positions
from nearbayes.charts import column_charts, column_data, model_charts
from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.core.threads import thread_count
from nearbayes.data.audit.target import check_given_labels
from nearbayes.data.encoder import encode
from nearbayes.data.examples import Examples
from nearbayes.data.labels import encode_labels, match_classes
from nearbayes.data.target import ClassTarget
from nearbayes.evaluation.metrics import ClassMetrics, ClassPredictions
from nearbayes.evaluation.report import score_charts
from nearbayes.models.decision import DecisionRule, ThresholdCurve
from nearbayes.pipeline.dataset import Dataset, from_arrays
from nearbayes.pipeline.fitted import FittedModel
from nearbayes.pipeline.rules import DecisionOptions

if TYPE_CHECKING:
    from nearbayes.estimators import KNNClassifier
    from nearbayes.estimators.classifier import TableClassifier

__all__ = [
    "calibration",
    "comparison",
    "confusion",
    "distribution",
    "error_by_k",
    "gains",
    "precision_recall",
    "regions",
]


def comparison(models: Mapping[str, "TableClassifier"], X: Any, y: Any) -> Figure:
    """Each named model's accuracy on these rows, with its 95% interval."""
    scores = {}
    for name, model in _named_models(models):
        _, labels, predictions = _predict(model, X, y)
        scores[name] = ClassMetrics.of(labels, predictions)
    return model_charts.accuracy(scores)


def calibration(models: Mapping[str, "TableClassifier"], X: Any, y: Any) -> Figure:
    """A reliability diagram: each named model's accuracy against its predicted probability."""
    predictions = {name: _predict(model, X, y)[1:] for name, model in _named_models(models)}
    return score_charts.confidence_calibration(predictions)


def gains(
    models: Mapping[str, "TableClassifier"], X: Any, y: Any, *, positive: Any = None
) -> Figure:
    """Cumulative gains: the recall of a class against the fraction of the rows selected.

    `positive` defaults to the first model's positive class, or else to the rarer of two.
    """
    return score_charts.cumulative_gains(*_threshold_curves(models, X, y, positive))


def precision_recall(
    models: Mapping[str, "TableClassifier"], X: Any, y: Any, *, positive: Any = None
) -> Figure:
    """Each named model's precision-recall curve for one class, which is chosen as in `gains`."""
    return score_charts.precision_recall(*_threshold_curves(models, X, y, positive))


def confusion(model: "TableClassifier", X: Any, y: Any) -> Figure:
    """The confusion matrix: these rows counted by true and predicted class."""
    classes, labels, predictions = _predict(model, X, y)
    return score_charts.confusion(ClassMetrics.of(labels, predictions).confusion, list(classes))


def error_by_k(model: "KNNClassifier") -> Figure:
    """The leave-one-out error of each k, on the model's training rows."""
    choice = _fitted_model(model).model.error_by_k(thread_count(model.n_jobs))
    if not choice:
        raise InputError(
            say("{kind} has no k to choose. Give a KNNClassifier.", kind=type(model).__name__)
        )
    return model_charts.error_by_k(choice)


def distribution(X: Any, y: Any, column: str | int) -> Figure:
    """The distribution of one column, given by name or position, in each class."""
    dataset = from_arrays(X, y)
    check_given_labels(dataset.classes, np.bincount(dataset.examples.labels))
    inputs = dataset.schema.inputs
    (position,) = column_positions([column], inputs, "column")
    return column_charts.distribution(column_data.class_histograms(dataset, inputs[position]))


def regions(model: "TableClassifier", X: Any, y: Any) -> Figure:
    """These rows over the decision regions of a model of one or two columns."""
    fitted = _fitted_model(model)
    schema = fitted.schema
    if schema.bag_columns:
        raise InputError(
            say("Regions cannot be drawn over text. Fit a model on two other columns.")
        )
    if len(schema.columns) > 2:
        raise InputError(
            say(
                "The model uses {count} columns, and regions are drawn in two. Fit one on the two "
                "columns that you want to see.",
                count=len(schema.columns),
            )
        )
    rows = encode(X, schema)
    classes, labels = _encode_labels(fitted.classes, y, len(rows))
    dataset = Dataset(schema, classes, Examples(rows, ClassTarget(labels, len(classes))))
    threads = thread_count(model.n_jobs)
    return column_charts.decision_regions(column_data.decision_regions(fitted, dataset, threads))


def _fitted_model(estimator: Any) -> FittedModel:
    if not hasattr(estimator, "_fitted"):
        kind = type(estimator).__name__
        raise InputError(say("This chart needs a nearbayes classifier, not a {kind}.", kind=kind))
    _require_classifier(estimator)
    return estimator._fitted()


def _require_classifier(model: Any) -> None:
    if not hasattr(model, "predict_proba"):
        raise InputError(
            say(
                "This chart needs a classifier with `predict_proba`, not a {kind}. For the charts "
                "of a regressor, use its `report`.",
                kind=type(model).__name__,
            )
        )


def _named_models(models: Any) -> list[tuple[str, Any]]:
    if not isinstance(models, Mapping) or not models:
        raise InputError(say("Give the models as a dict by name, such as {{'knn': model}}."))
    return [(str(name), model) for name, model in models.items()]


def _threshold_curves(
    models: Any, X: Any, y: Any, positive: Any
) -> tuple[dict[str, ThresholdCurve], str]:
    """Each model's curve, and the name of the class that they are about."""
    curves = {}
    for name, model in _named_models(models):
        classes, labels, predictions = _predict(model, X, y)
        if positive is None:
            positive = getattr(model, "positive", None)
        # Any threshold will do: it only makes the options require a positive class.
        options = DecisionOptions(positive, threshold=0.5)
        code = options.positive_code(classes, np.bincount(labels, minlength=len(classes))) or 0
        if not (labels == code).any():
            raise InputError(say("None of these rows is {label!r}.", label=classes[code]))
        curves[name] = ThresholdCurve.of(predictions.probabilities[:, code], labels == code, None)
        positive = classes[code]
    return curves, positive


def _predict(model: Any, X: Any, y: Any) -> tuple[np.ndarray, np.ndarray, ClassPredictions]:
    """The classes, each row's true code, and the predictions of any scikit-learn classifier."""
    _require_classifier(model)
    probabilities = model.predict_proba(X)
    classes, labels = _encode_labels(model.classes_, y, len(probabilities))
    decide = model._fitted().decide if hasattr(model, "_fitted") else DecisionRule().decide
    padded = np.pad(probabilities, [(0, 0), (0, len(classes) - probabilities.shape[1])])
    return classes, labels, ClassPredictions(padded, decide(probabilities))


def _encode_labels(model_classes: np.ndarray, y: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """The model's classes as text, then any that only `y` has; and each row's code among them."""
    y_classes, codes = encode_labels(y)
    if not n_rows or len(codes) != n_rows or codes.min() < 0:
        raise InputError(
            say(
                "X has {n_rows:,} rows and y has {n_labels:,} labels. Give some rows, each with "
                "its label.",
                n_rows=n_rows,
                n_labels=np.count_nonzero(codes >= 0),
            )
        )
    positions = match_classes(model_classes, y_classes)
    is_new = positions < 0
    positions[is_new] = len(model_classes) + np.arange(np.count_nonzero(is_new))
    classes = [str(label) for label in (*model_classes, *y_classes[is_new])]
    return np.array(classes, object), positions[codes]
