"""The sentences and tables of an evaluation whose target is a number."""

import math

from nearbayes.core.messages import say
from nearbayes.core.messages.layout import NOTHING, amount, percent
from nearbayes.core.messages.page import TextTable
from nearbayes.evaluation.results import RegressionResult

LISTED_MISSES = 5
_COVERAGE_SLACK = 0.02  # Intervals that fall short of their coverage by less are not remarked on.


def figure(value: float, decimals: int = 3) -> str:
    """A score that has no unit, such as AUC or R²."""
    if math.isnan(value):
        return NOTHING
    return f"{value:z.{decimals}f}" if abs(value) < 1e6 else f"{value:.1e}"


def amount_range(low: float, high: float, like: float) -> str:
    """Of an amount that is never negative."""
    return NOTHING if math.isnan(low) else f"{amount(low, like)}-{amount(high, like)}"


def comparison_row(result: RegressionResult, model: str) -> dict[str, str]:
    """By heading."""
    metrics = result.scores[model]
    like = result.scores[result.verdict.best].rmse
    return {
        "RMSE": amount(metrics.rmse, like),
        say("95% interval"): amount_range(*result.intervals[model]["rmse"], like),
        "MAE": amount(metrics.mae, like),
        "R²": figure(metrics.r2),
        say("coverage"): percent(metrics.coverage),
        say("mean width"): amount(metrics.mean_width, like),
    }


def in_plain_words(result: RegressionResult) -> list[str]:
    """How far off the best model is, and whether its prediction intervals hold."""
    best = result.verdict.best
    metrics = result.scores[best]
    asked = result.task.coverage
    sentences = [
        say(
            "{model} is off by {mae} on average (MAE), where {target} averages {mean}.",
            model=best,
            mae=amount(metrics.mae),
            target=result.target,
            mean=amount(metrics.mean),
        ),
        say(
            "Its {asked:g}% prediction intervals hold the actual number in {share} of the rows "
            "(coverage), and are {width} wide on average.",
            asked=100 * asked,
            share=percent(metrics.coverage),
            width=amount(metrics.mean_width),
        ),
    ]
    _, highest = result.intervals[best]["coverage"]
    if highest < asked and metrics.coverage < asked - _COVERAGE_SLACK:
        sentences.append(say("That is clearly too few, so the intervals are too narrow here."))
    return sentences


def worst_misses(result: RegressionResult) -> TextTable | None:
    """Of the best model. None if it made no error."""
    best = result.verdict.best
    tested = result.tested
    predicted = tested.by_model[best]
    like = result.scores[best].rmse
    rows = []
    for position in result.worst_misses(best, LISTED_MISSES):
        amounts = [tested.y[position], *(values[position] for values in predicted)]
        number = str(tested.row_numbers[position] + 1)
        rows.append([number, *(amount(value, like) for value in amounts)])
    header = [
        say("row number"),
        say("actual number"),
        say("predicted number"),
        say("lower"),
        say("upper"),
    ]
    return TextTable(header, rows, ">") if rows else None
