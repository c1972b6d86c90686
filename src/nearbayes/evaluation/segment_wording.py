"""The best model's scores by segment, as a table and sentences."""

from nearbayes.core.messages import say
from nearbayes.core.messages.layout import amount, clip, percent, percent_range
from nearbayes.core.messages.page import Page, TextTable
from nearbayes.core.messages.wording import join_with_and
from nearbayes.evaluation.number_wording import amount_range, figure
from nearbayes.evaluation.results import ClassificationResult, EvaluationResult, RegressionResult
from nearbayes.evaluation.segments import MIN_EVENTS, MIN_ROWS, Segment, Segmentation

_LABEL_WIDTH = 40


def page(result: EvaluationResult, segmentation: Segmentation) -> Page:
    best = result.verdict.best
    caption = say("{model} by {column}:", model=best, column=segmentation.column)
    return [caption, table(result, segmentation), *_findings(result, segmentation.segments)]


def table(result: EvaluationResult, segmentation: Segmentation) -> TextTable:
    rows = []
    for segment in segmentation.segments:
        cells = _cells(result, segment.result)
        n_rows = f"{len(segment.result.tested.y):,}"
        rows.append([segment.label, f"* {n_rows}" if segment.is_small else n_rows, *cells.values()])
    return TextTable([segmentation.column, say("rows"), *cells], rows, "<>")


def small_segments_note(result: EvaluationResult, segments: list[Segment]) -> list[str]:
    if not any(segment.is_small for segment in segments):
        return []
    if result.verdict.basis != "ranking":
        return [say("* Fewer than {rows} rows, which is too few to judge by.", rows=MIN_ROWS)]
    note = say(
        "* Fewer than {rows} rows, or than {events} of the rarer class, which is too few to judge "
        "by.",
        rows=MIN_ROWS,
        events=MIN_EVENTS,
    )
    return [note]


def _findings(result: EvaluationResult, segments: list[Segment]) -> list[str]:
    sentences = small_segments_note(result, segments)
    best = result.verdict.best
    worse = [
        say("“{label}”", label=clip(segment.label, _LABEL_WIDTH))
        for segment in segments
        if segment.is_worse
    ]
    if worse:
        finding = say(
            "{model} does clearly worse on {segments} than on the other rows.",
            model=best,
            segments=join_with_and(worse),
        )
        sentences.append(finding)
    elif len(segments) > 1 and not any(segment.is_small for segment in segments):
        sentences.append(say("No segment does clearly worse than the other rows."))
    elif len(segments) > 1 and not all(segment.is_small for segment in segments):
        sentences.append(say("None of the larger segments does clearly worse than the other rows."))
    return sentences


def _cells(whole: EvaluationResult, part: EvaluationResult) -> dict[str, str]:
    """By heading."""
    if isinstance(part, RegressionResult):
        return _number_cells(whole, part)
    assert isinstance(part, ClassificationResult)
    return _class_cells(whole, part)


def _number_cells(whole: EvaluationResult, part: RegressionResult) -> dict[str, str]:
    best = whole.verdict.best
    metrics = part.scores[best]
    like = whole.scores[best].rmse
    return {
        "RMSE": amount(metrics.rmse, like),
        say("95% interval"): amount_range(*part.intervals[best]["rmse"], like),
        "MAE": amount(metrics.mae, like),
        say("bias"): amount(metrics.bias, like, signed=True),
        say("coverage"): percent(metrics.coverage),
    }


def _class_cells(whole: EvaluationResult, part: ClassificationResult) -> dict[str, str]:
    best = whole.verdict.best
    basis = whole.verdict.basis
    metrics = part.scores[best]
    positive = part.task.positive
    cells = {}
    if basis == "ranking":
        ranking = part.rankings[best]
        cells["AUC"] = figure(ranking.auc.value)
        cells[say("95% interval")] = "-".join(map(figure, ranking.interval(ranking.auc)))
        if not ranking.n_minority:
            cells[say("95% interval")] = cells["AUC"]
    else:
        cells[say("accuracy")] = percent(metrics.accuracy)
        cells[say("95% interval")] = percent_range(*metrics.accuracy_interval)
    if part.task.costs is not None:
        cells[say("cost a row")] = amount(metrics.cost(part.task.costs), part.task.costs.max())
    if positive is not None:
        heading = say("“{label}” rate", label=clip(part.classes[positive], _LABEL_WIDTH))
        cells[heading] = percent(metrics.class_weights[positive] / metrics.weight)
        cells[say("recall")] = percent(metrics.recall[positive])
        cells[say("precision")] = percent(metrics.precision[positive])
    else:
        cells[say("log loss")] = figure(metrics.log_loss)
    if metrics.has_sets:
        cells[say("coverage")] = percent(metrics.coverage()[0])
    if metrics.abstains:
        cells[say("answered")] = percent(metrics.answered_share)
        cells[say("their accuracy")] = percent(metrics.answered_accuracy)
    return cells
