"""What the report says only of a number: its first screen, its errors and its intervals."""

import numpy as np

from nearbayes.core.messages import say
from nearbayes.core.messages.layout import amount, percent, percent_range
from nearbayes.core.messages.page import TextTable
from nearbayes.evaluation import number_wording
from nearbayes.evaluation.comparison import BASELINE
from nearbayes.evaluation.report import number_charts
from nearbayes.evaluation.report.blocks import (
    Block,
    Chart,
    MarkedTable,
    Note,
    Overview,
    Section,
    Tile,
    short,
)
from nearbayes.evaluation.results import EvaluationResult, RegressionResult
from nearbayes.evaluation.segments import by_prediction

_ERROR_SHARES = (0.5, 0.8, 0.9, 0.99, 1.0)


def overview(result: RegressionResult) -> Overview:
    best = result.verdict.best
    scores = result.scores[best]
    headline = say(
        "The model predicts “{target}”, a number, with an average error of {mae}.",
        target=short(result.target),
        mae=amount(scores.mae),
    )
    asked = say("target: {share}", share=percent(result.task.coverage))
    tiles = [
        Tile(say("average error"), amount(scores.mae), "MAE"),
        Tile("RMSE", amount(scores.rmse), say("stresses big errors")),
        Tile("R²", number_wording.figure(scores.r2), say("1 is perfect")),
        Tile(say("intervals that hold"), percent(scores.coverage), asked),
        Tile(say("width of an interval"), amount(scores.mean_width), say("on average")),
    ]
    guess = say(
        "“{target}” averages {mean}, and always predicting the average would be off by {mae}.",
        target=short(result.target),
        mean=amount(scores.mean),
        mae=amount(result.scores[BASELINE].mae),
    )
    _, *on_intervals = number_wording.in_plain_words(result)
    introduction = say("The model gives each row a number and a range.")
    return Overview(headline, tiles, [[guess, introduction, *on_intervals]])


def errors(result: RegressionResult) -> Section:
    best = result.verdict.best
    scores = result.scores[best]
    tested = result.tested
    predicted = tested.by_model[best]
    misses = predicted.errors(tested.y)
    scatter = Chart(
        number_charts.predicted_against_actual(
            predicted.predictions, tested.y, predicted.covers(tested.y), result.target
        ),
        say(
            "Chart of the actual number against the predicted one, with an R² of {r2}.",
            r2=number_wording.figure(scores.r2),
        ),
        say("Each dot is a row. Above the dashed line, the prediction was too low."),
        say("Predicted against actual"),
    )
    histogram = Chart(
        number_charts.error_histogram(misses, tested.weights),
        say("Histogram of the errors."),
        say(
            "The errors average {bias} (bias). The largest are counted in the two end bars.",
            bias=amount(scores.bias, scores.rmse, signed=True),
        ),
        say("Errors by size"),
    )
    sizes = np.quantile(
        np.abs(misses), _ERROR_SHARES, weights=tested.weights, method="inverted_cdf"
    )
    header = [say("share of rows"), *(f"{share:.0%}" for share in _ERROR_SHARES)]
    limits = [say("off by at most"), *(amount(size, scores.rmse) for size in sizes)]
    by_size = TextTable(header, [limits], "<>")
    return Section("errors", say("How far off it is"), [[scatter, histogram], by_size])


def intervals(result: RegressionResult) -> Section:
    best = result.verdict.best
    like = result.scores[best].rmse
    fifths = by_prediction(result).segments
    rows = [[fifth.label, *_interval_cells(fifth.result, best, like)] for fifth in fifths]
    rows.append([say("all rows"), *_interval_cells(result, best, like)])
    header = [say("predicted number"), say("rows"), say("coverage"), say("95% interval")]
    header += [say("mean width"), "MAE", say("bias")]
    blocks: list[Block] = [
        say(
            "The intervals are meant to hold the actual number in {share} of the rows, whether the "
            "prediction is small or large. The table checks each fifth of the predictions, "
            "between round limits.",
            share=percent(result.task.coverage),
        ),
        MarkedTable(TextTable(header, rows, "<>"), len(rows) - 1),
        Note(
            say(
                "The 95% interval is the range in which the coverage could lie by chance. A "
                "positive bias means that the predictions are too high."
            )
        ),
    ]
    return Section("intervals", say("Whether its intervals hold"), blocks)


def _interval_cells(part: EvaluationResult, best: str, like: float) -> list[str]:
    assert isinstance(part, RegressionResult)
    scores = part.scores[best]
    return [
        f"{scores.rows:,}",
        percent(scores.coverage),
        percent_range(*part.intervals[best]["coverage"]),
        amount(scores.mean_width, like),
        amount(scores.mae, like),
        amount(scores.bias, like, signed=True),
    ]
