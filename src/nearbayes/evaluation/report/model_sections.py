"""The sections on the model as a whole: what it is, where it fails, and how it compares."""

from nearbayes.core.messages import say
from nearbayes.core.messages.layout import amount, percent
from nearbayes.core.messages.page import PageBlock, TextTable
from nearbayes.core.messages.wording import join_sentences
from nearbayes.evaluation import segment_wording, wording
from nearbayes.evaluation.comparison import BASELINE
from nearbayes.evaluation.report.blocks import (
    Block,
    Heading,
    MarkedTable,
    Note,
    Section,
    short,
)
from nearbayes.evaluation.report.summary import Mistake, ReportSummary, is_stricter_test_a_warning
from nearbayes.evaluation.results import EvaluationResult
from nearbayes.pipeline.export.points_file import small_card_page

_MAX_EXPLANATION_COLUMNS = 6  # with headings. A table of contributions has fewer.


def provenance(result: EvaluationResult) -> list[str]:
    """For the first screen: which model the page is about, and how it was tested."""
    best = result.verdict.best
    if len(result.scores) > 2:
        return [say("The model is {model}, the best of those tested.", model=best), result.method]
    return [say("The model is {model}.", model=best), result.method]


def segments(result: EvaluationResult) -> Section | None:
    blocks: list[Block] = []
    for segmentation in result.segments:
        blocks += segment_wording.page(result, segmentation)
    return Section("segments", say("How it does in each segment"), blocks) if blocks else None


def saved_model(summary: ReportSummary) -> Section | None:
    if not summary.evaluation.is_saved:
        return None
    description = summary.description
    blocks: list[Block] = [
        join_sentences(description.headline()),
        *description.constraint_sentences(),
    ]
    settings = description.overview()["settings"].items()
    chosen = [f"{name}={value}" for name, value in settings if value is not None]
    blocks.append(Note(say("Settings: {settings}", settings=", ".join(chosen))))
    if points := small_card_page(summary.fitted):
        blocks += [Heading(say("The points table")), *points]
    return Section("saved", say("The saved model"), blocks)


def mistakes(summary: ReportSummary) -> Section | None:
    if not summary.mistakes:
        return None
    result = summary.evaluation
    if result.is_regression:
        title = say("Its worst misses")
        introduction = say(
            "Each miss is explained by the model that made it. Check these rows first: a large "
            "miss often means a wrong number in the table, or a fact that no column holds."
        )
    else:
        title = say("Its most confident mistakes")
        introduction = say(
            "Each mistake is explained by the model that made it. Check these rows first: a "
            "confident mistake often means a wrong label."
        )
    blocks: list[Block] = [introduction]
    for mistake in summary.mistakes:
        blocks.append(Heading(_mistake_heading(result, mistake)))
        blocks += map(_transposed_if_wide, mistake.explanation.brief_page())
    return Section("mistakes", title, blocks)


def _transposed_if_wide(block: PageBlock) -> PageBlock:
    """The few nearest rows fit the page, and are easier to compare, side by side."""
    if not isinstance(block, TextTable) or sum(map(bool, block.header)) <= _MAX_EXPLANATION_COLUMNS:
        return block
    (corner, *names), *rows = map(list, zip(block.header, *block.rows, strict=True))
    header = [f"{corner} {name}" if name[:1].isdigit() else name for name in names]
    return TextTable(["", *header], rows, "<")


def _mistake_heading(result: EvaluationResult, mistake: Mistake) -> str:
    best = result.verdict.best
    predicted = result.tested.by_model[best]
    position = mistake.position
    actual = result.tested.y[position]
    if result.is_regression:
        like = result.scores[best].rmse
        return say(
            "In row {row}, “{target}” is {actual}, but was predicted to be {predicted} (interval "
            "{lower} to {upper}).",
            target=short(result.target),
            row=mistake.row,
            actual=amount(actual, like),
            predicted=amount(predicted.predictions[position], like),
            lower=amount(predicted.lower[position], like),
            upper=amount(predicted.upper[position], like),
        )
    return say(
        "Row {row} is labelled “{label}”, but was predicted to be “{predicted}” ({probability}).",
        row=mistake.row,
        label=short(result.classes[actual]),
        predicted=short(result.classes[predicted.predictions[position]]),
        probability=percent(predicted.confidence[position]),
    )


def comparison(summary: ReportSummary) -> Section:
    result = summary.evaluation
    best = result.verdict.best
    names = list(result.scores)
    blocks: list[Block] = [
        MarkedTable(wording.comparison(result), names.index(best)),
        str(result.verdict),
    ]
    if not is_stricter_test_a_warning(result):
        blocks += wording.stricter_test(result)
    descriptions = _model_descriptions()
    blocks.append(
        Note(join_sentences(descriptions[name] for name in names if name in descriptions))
    )
    blocks.append(Note(join_sentences(_metric_descriptions(result))))
    for name, sentences in summary.rival_constraints.items():
        if sentences:
            blocks += [Heading(say("If you choose {model} instead", model=name)), *sentences]
    title = say("How the models compare") if len(names) > 2 else say("How it compares with a guess")
    return Section("models", title, blocks)


def _model_descriptions() -> dict[str, str]:
    return {
        BASELINE: say("The baseline gives every row the same answer."),
        "knn": say("knn (k nearest neighbours) answers from the most similar training rows."),
        "bayes": say("bayes (naive Bayes) adds up a separate contribution from each column."),
        "scorecard": say("scorecard adds up contributions that it looks up in tables."),
        "auto": say("auto blends several kinds of model, and learns how far to trust each."),
    }


def _metric_descriptions(result: EvaluationResult) -> list[str]:
    if result.is_regression:
        errors = say(
            "MAE is the mean size of an error. RMSE is the root of the mean squared error, in "
            "which large errors count more. R² is the share of the variance that the model "
            "explains. Coverage is the share of the rows whose prediction interval holds the "
            "actual number."
        )
        return [errors]
    shared = say(
        "Log loss measures the error of the probabilities, so lower is better. AUC is the chance "
        "that a row of a class gets a higher probability of that class than a row of another does: "
        "0.5 is a coin toss."
    )
    if result.verdict.basis == "accuracy":
        balanced = say(
            "Balanced accuracy is the mean of the accuracies within each class, so a rare class "
            "counts as much as a common one."
        )
        return [shared, balanced]
    ranking = say(
        "Average precision is the share of the model's alerts that are right, averaged over all "
        "thresholds. Lift is how many times more common the class is in the 10% of rows with the "
        "highest probability than in the whole table."
    )
    return [shared, ranking]
