"""What --accuracy does: how many rows each model answers, and how accurately.

Every other score is of all the rows, each with its likeliest class, so that none is flattered by
the rows that were left unanswered.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nearbayes.core.messages import say
from nearbayes.core.messages.layout import percent, percent_range
from nearbayes.core.messages.page import Page, TextTable
from nearbayes.evaluation.comparison import BASELINE, model_name
from nearbayes.evaluation.metrics import ClassMetrics, ClassPredictions
from nearbayes.evaluation.number_metrics import Interval
from nearbayes.evaluation.results import ClassificationResult, EvaluationResult
from nearbayes.evaluation.tested_rows import TestedRows
from nearbayes.evaluation.uncertainty import wilson_interval
from nearbayes.models.decision import ThresholdCurve

SHARES = (1.0, 0.9, 0.8, 0.7, 0.5, 0.25)  # of the rows, at which the trade is shown


def accuracy_at(
    tested: TestedRows[ClassPredictions], model: str, shares: Sequence[float] | np.ndarray
) -> np.ndarray:
    """The model's accuracy on each share of the rows, taking those that it is surest of.

    This is the accuracy-coverage curve of selective classification. Rows that tie at the edge of
    a share count in part.
    """
    predicted = tested.by_model[model]
    is_right = predicted.predictions == tested.y
    curve = ThresholdCurve.of(predicted.probabilities.max(axis=1), is_right, tested.weights)
    right_shares = curve.true_positives / curve.predicted_positives[-1]
    right_within = np.interp(shares, np.r_[0, curve.share], np.r_[0, right_shares])
    return np.minimum(right_within / np.asarray(shares), 1)


def accuracy_interval(result: ClassificationResult, model: str) -> Interval:
    """The 95% interval of the accuracy of the answered rows."""
    tested = result.tested
    answered = tested[np.flatnonzero(tested.by_model[model].answered)]
    if not len(answered.y):
        return np.nan, np.nan
    metrics = result.scores[model]
    n_rows = metrics.rows * len(answered.y) / len(tested.y)  # `tested` may be a sample.
    return wilson_interval(min(metrics.answered_accuracy, 1), n_rows * answered.efficiency(model))


def as_json(result: ClassificationResult, model: str) -> dict[str, Any]:
    """Empty if the model answers every row."""
    if not result.scores[model].abstains:
        return {}
    trade = zip(SHARES, accuracy_at(result.tested, model, SHARES), strict=True)
    return {
        "answered_accuracy_interval": accuracy_interval(result, model),
        "accuracy_by_share": [{"answered": share, "accuracy": value} for share, value in trade],
    }


def in_words(metrics: ClassMetrics, model: str) -> str:
    if not metrics.answered_share:
        return say("{model} answers none of these rows.", model=model)
    return say(
        "{model} answers {share} of the rows, and {accuracy} of those answers are right.",
        model=model,
        share=percent(metrics.answered_share),
        accuracy=percent(metrics.answered_accuracy),
    )


def page(result: EvaluationResult) -> Page:
    """Empty if every model answers every row."""
    if not isinstance(result, ClassificationResult):
        return []
    models = [name for name, metrics in result.scores.items() if metrics.abstains]
    if not models:
        return []
    return [
        say("With --accuracy, a model answers only the rows that it is sure enough of:"),
        _answered_table(result, models),
        *_shortfalls(result, models),
        say("Every other score is of all the rows, as if each had its likeliest class."),
        "",
        say("Accuracy if each model answered a share of the rows, those that it is surest of:"),
        _trade_table(result, [name for name in models if name != BASELINE]),
    ]


def _answered_table(result: ClassificationResult, models: list[str]) -> TextTable:
    header = [say("model"), say("answered"), say("their accuracy"), say("95% interval")]
    rows = []
    for name in models:
        metrics = result.scores[name]
        shares = [percent(metrics.answered_share), percent(metrics.answered_accuracy)]
        rows.append([model_name(name), *shares, percent_range(*accuracy_interval(result, name))])
    return TextTable(header, rows, "<>")


def _shortfalls(result: ClassificationResult, models: list[str]) -> list[str]:
    asked = result.task.decision.accuracy or 0
    return [
        say(
            "{model} clearly falls short of the {asked} asked for.",
            model=name,
            asked=percent(asked),
        )
        for name in models
        if name != BASELINE and accuracy_interval(result, name)[1] < asked
    ]


def _trade_table(result: ClassificationResult, models: list[str]) -> TextTable:
    by_model = [accuracy_at(result.tested, name, SHARES) for name in models]
    rows = [
        [f"{share:.0%}", *map(percent, accuracies)]
        for share, *accuracies in zip(SHARES, *by_model, strict=True)
    ]
    return TextTable([say("answered"), *models], rows, ">")
