"""The sections on the model as a whole: its worst mistakes, and how it compares with the others."""

from nearbayes.core.messages import say
from nearbayes.core.messages.layout import percent
from nearbayes.evaluation import wording
from nearbayes.evaluation.comparison import BASELINE
from nearbayes.evaluation.report.blocks import Block, Heading, MarkedTable, Note, Section, short
from nearbayes.evaluation.report.summary import Mistake, ReportSummary, is_stricter_test_a_warning
from nearbayes.evaluation.results import EvaluationResult


def mistakes(summary: ReportSummary) -> Section | None:
    if not summary.mistakes:
        return None
    blocks: list[Block] = [
        say(
            "Each mistake is explained by the model that made it. Check these rows first: a "
            "confident mistake often means a wrong label."
        )
    ]
    for mistake in summary.mistakes:
        blocks.append(Heading(_mistake_heading(summary.evaluation, mistake)))
        blocks += mistake.explanation.brief_page()
    return Section("mistakes", say("Its most confident mistakes"), blocks)


def _mistake_heading(result: EvaluationResult, mistake: Mistake) -> str:
    predicted = result.tested.by_model[result.verdict.best]
    return say(
        "Row {row} is labelled “{label}”, but was predicted to be “{predicted}” ({probability}).",
        row=mistake.row,
        label=short(result.classes[result.tested.labels[mistake.position]]),
        predicted=short(result.classes[predicted.predictions[mistake.position]]),
        probability=percent(predicted.confidence[mistake.position]),
    )


def comparison(result: EvaluationResult) -> Section:
    best = result.verdict.best
    names = list(result.scores)
    blocks: list[Block] = [
        result.method,
        MarkedTable(wording.comparison(result), names.index(best)),
        str(result.verdict),
    ]
    if not is_stricter_test_a_warning(result):
        blocks += wording.stricter_test(result)
    descriptions = _model_descriptions()
    blocks += [Note(descriptions[name]) for name in names if name in descriptions]
    blocks += map(Note, _metric_descriptions(result))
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
