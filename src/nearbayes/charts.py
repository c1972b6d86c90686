"""The report's charts, as matplotlib figures.

`X` and `y` are given as to `fit`. A `model` is a fitted classifier; score it on rows that it was
not fitted on. The figures are not registered with pyplot, so none has to be closed.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.figure import Figure

from nearbayes.cells.matching import column_positions
from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.core.threads import thread_count
from nearbayes.data.encoder import encode
from nearbayes.data.examples import Examples
from nearbayes.data.labels import encode_labels, match_classes
from nearbayes.evaluation.report import column_charts, ranking_charts, score_charts, views
from nearbayes.evaluation.scores import Answers, Scores
from nearbayes.models.decision import DecisionRule, ThresholdCurve
from nearbayes.pipeline.aims import Aim
from nearbayes.pipeline.fitted import Classifier
from nearbayes.pipeline.training import Training, prepare

if TYPE_CHECKING:
    from nearbayes.estimators import KNNClassifier
    from nearbayes.estimators.base import TableClassifier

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
    scores = {name: Scores.of(*_answers(model, X, y)[1:]) for name, model in _named(models)}
    return score_charts.comparison(scores)


def calibration(models: Mapping[str, "TableClassifier"], X: Any, y: Any) -> Figure:
    """How often each named model is right, against how sure it is."""
    answers = {name: _answers(model, X, y)[1:] for name, model in _named(models)}
    return score_charts.calibration(answers)


def gains(
    models: Mapping[str, "TableClassifier"], X: Any, y: Any, *, positive: Any = None
) -> Figure:
    """The share of a class that each named model finds, going down the rows from the likeliest."""
    return ranking_charts.gains(*_curves(models, X, y, positive))


def precision_recall(
    models: Mapping[str, "TableClassifier"], X: Any, y: Any, *, positive: Any = None
) -> Figure:
    """How often each named model's picks of a class are right, against how much of it they find."""
    return ranking_charts.precision_recall(*_curves(models, X, y, positive))


def confusion(model: "TableClassifier", X: Any, y: Any) -> Figure:
    """These rows by true and predicted class."""
    classes, labels, answers = _answers(model, X, y)
    return score_charts.confusion(Scores.of(labels, answers).confusion, list(classes))


def error_by_k(model: "KNNClassifier") -> Figure:
    """The leave-one-out error of each k, on the model's training rows."""
    if not (choice := _own(model).model.error_by_k(thread_count(model.n_jobs))):
        raise InputError(
            say("{kind} has no k to choose. Give a KNNClassifier.", kind=type(model).__name__)
        )
    return score_charts.error_by_k(choice)


def distribution(X: Any, y: Any, column: str | int) -> Figure:
    """One column, given by name or position, class by class."""
    training = prepare(X, y)
    inputs = training.schema.inputs
    (position,) = column_positions([column], inputs, "column")
    return column_charts.distribution(views.distribution(training, inputs[position]))


def regions(model: "TableClassifier", X: Any, y: Any) -> Figure:
    """These rows over what a model of one or two columns predicts at each point."""
    classifier = _own(model)
    schema = classifier.schema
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
    classes, labels = _coded(classifier.classes, y, len(rows))
    training = Training(schema, classes, Examples(rows, labels, len(classes)))
    return column_charts.regions(views.regions(classifier, training, thread_count(model.n_jobs)))


def _own(model: Any) -> Classifier:
    if not hasattr(model, "_fitted"):
        raise InputError(
            say("This chart needs a nearbayes classifier, not a {kind}.", kind=type(model).__name__)
        )
    return model._fitted()


def _named(models: Any) -> list[tuple[str, Any]]:
    if not isinstance(models, Mapping) or not models:
        raise InputError(say("Give the models as a dict by name, such as {{'knn': model}}."))
    return [(str(name), model) for name, model in models.items()]


def _curves(models: Any, X: Any, y: Any, positive: Any) -> tuple[dict[str, ThresholdCurve], str]:
    """By default, of the first model's positive class, or else the rarer of two."""
    curves = {}
    for name, model in _named(models):
        classes, labels, answers = _answers(model, X, y)
        aim = Aim(getattr(model, "positive", None) if positive is None else positive, threshold=0.5)
        code = aim.positive_among(classes, np.bincount(labels, minlength=len(classes))) or 0
        if not (labels == code).any():
            raise InputError(say("None of these rows is {label!r}.", label=classes[code]))
        curves[name] = ThresholdCurve.of(answers.probabilities[:, code], labels == code, None)
        positive = classes[code]
    return curves, positive


def _answers(model: Any, X: Any, y: Any) -> tuple[np.ndarray, np.ndarray, Answers]:
    """The classes, and each row's label and answer among them."""
    given = model.predict_proba(X)
    classes, labels = _coded(model.classes_, y, len(given))
    decide = model._fitted().decide if hasattr(model, "_fitted") else DecisionRule().decide
    padded = np.pad(given, [(0, 0), (0, len(classes) - given.shape[1])])
    return classes, labels, Answers(padded, decide(given))


def _coded(known: np.ndarray, y: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """The model's classes as text, then any that only `y` has; and each row's code among them."""
    found, codes = encode_labels(y)
    if not n_rows or len(codes) != n_rows or codes.min() < 0:
        raise InputError(
            say(
                "X has {n_rows:,} rows and y has {value:,} labels. Give some rows, each with its "
                "label.",
                n_rows=n_rows,
                value=np.count_nonzero(codes >= 0),
            )
        )
    places = match_classes(known, found)
    places[new := places < 0] = len(known) + np.arange(np.count_nonzero(places < 0))
    return np.array([*map(str, known), *map(str, found[new])], object), places[codes]
