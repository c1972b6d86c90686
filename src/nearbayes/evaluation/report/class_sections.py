"""The sections that only a classifier has: its rule, its confusions and its calibration."""

import numpy as np

from nearbayes.core.messages import say
from nearbayes.core.messages.layout import NOTHING, percent
from nearbayes.core.messages.page import TextTable
from nearbayes.core.messages.wording import join_sentences
from nearbayes.evaluation import abstention, wording
from nearbayes.evaluation.metrics import ClassMetrics
from nearbayes.evaluation.report import score_charts
from nearbayes.evaluation.report.blocks import Block, Chart, MarkedTable, Note, Section, short
from nearbayes.evaluation.results import ClassificationResult

_ANSWERED_SHARES = np.linspace(0.05, 1, 96)
_MAX_LISTED_CLASSES = 10
_MAX_CLASSES_IN_MATRIX = 8  # More could not be read on a phone.


def threshold(result: ClassificationResult) -> Section | None:
    best = result.verdict.best
    ranking = result.rankings[best]
    # Counts match the first screen's, but only rates can go by weight.
    in_counts = not np.ptp(result.tested.weights)
    table = wording.threshold_table(result, in_counts)
    if ranking.curve is None or table is None or result.scores[best].abstains:
        return None
    scores = result.scores[best]
    positive = result.task.positive or 0
    label = result.classes[positive]
    picked = scores.weighted_confusion[:, positive].sum() / scores.weight
    recall = scores.recall[positive]
    precision = scores.precision[positive]
    curves = {best: ranking.curve}
    gains = score_charts.cumulative_gains(curves, label, (picked, recall))
    precisions = score_charts.precision_recall(curves, label, (recall, precision))
    facts = {"picked": percent(picked), "recall": percent(recall), "precision": percent(precision)}
    gains_text = say(
        "Chart of recall against the share of rows picked. The rule picks {picked} and finds "
        "{recall}.",
        **facts,
    )
    precisions_text = say(
        "Chart of precision against recall. The rule has a precision of {precision} at a recall "
        "of {recall}.",
        **facts,
    )
    introduction = say(
        "A lower threshold finds more of the “{label}” rows (recall), but fewer of its alerts are "
        "right (precision).",
        label=short(label),
    )
    marked = wording.threshold_row(result)
    if marked is not None:
        introduction = join_sentences(
            [introduction, say("The highlighted row is the rule in use.")]
        )
    blocks: list[Block] = [
        introduction,
        wording.threshold_caption(result, in_counts),
        MarkedTable(table, marked),
        [
            Chart(gains, gains_text, wording.recall_in_top(ranking, label)),
            Chart(precisions, precisions_text),
        ],
    ]
    return Section("finding", say("What other thresholds would find"), blocks)


def answered(result: ClassificationResult) -> Section | None:
    """The trade that --accuracy makes."""
    best = result.verdict.best
    scores = result.scores[best]
    if not scores.abstains:
        return None
    accuracies = abstention.accuracy_at(result.tested, best, _ANSWERED_SHARES)
    rule = (scores.answered_share, scores.answered_accuracy)
    figure = score_charts.accuracy_by_share(best, _ANSWERED_SHARES, accuracies, rule)
    alternative = say("Chart of accuracy against the share of the rows that are answered.")
    chart = Chart(figure, alternative, abstention.in_words(scores, best))
    blocks: list[Block] = [[chart], *abstention.page(result)]
    return Section("answered", say("How many rows it can answer"), blocks)


def confusion(result: ClassificationResult) -> Section | None:
    """Of two classes, the first screen has said it all, unless the rule has more to it."""
    best = result.verdict.best
    scores = result.scores[best]
    classes = result.classes
    says_more = len(classes) > 2 or scores.has_sets or scores.abstains
    if result.rankings[best].curve and not says_more:
        return None
    blocks: list[Block] = [
        say(
            "Recall is the share of a class's rows that the model finds. Precision is the share of "
            "the rows predicted to be that class that really are."
        ),
        _hardest_classes(scores, classes),
    ]
    if len(classes) > _MAX_LISTED_CLASSES:
        blocks.append(
            Note(
                say(
                    "Of {count:,} classes, the table lists those with the lowest recall, and the "
                    "chart those in the most mistakes.",
                    count=len(classes),
                )
            )
        )
    figure = score_charts.confusion(scores.confusion, classes, _MAX_CLASSES_IN_MATRIX)
    alternative = say(
        "Confusion matrix of true against predicted classes, with {errors:,} errors in {rows:,} "
        "rows. The table above gives each class's commonest mistake.",
        errors=scores.errors,
        rows=scores.rows,
    )
    blocks.append([Chart(figure, alternative)])
    return Section("confusion", say("Which classes it confuses"), blocks)


def _hardest_classes(scores: ClassMetrics, classes: tuple[str, ...]) -> TextTable:
    """Of the classes that were tested, those with the lowest recall, lowest first."""
    header = [say("class"), say("rows"), say("recall"), say("precision")]
    if scores.has_sets:
        header.append(say("set coverage"))
    order = scores.by_lowest_recall()
    rows = []
    for code in order[scores.class_rows[order] > 0][:_MAX_LISTED_CLASSES].tolist():
        row = [short(classes[code]), f"{scores.class_rows[code]:,}"]
        row += [percent(scores.recall[code]), percent(scores.precision[code])]
        if scores.has_sets:
            row.append(percent(scores.coverage(code)[0]))
        mistakes = np.where(np.arange(len(classes)) == code, 0, scores.confusion[code])
        commonest = f"{short(classes[mistakes.argmax()])} ({mistakes.max():,})"
        rows.append([*row, commonest if mistakes.any() else NOTHING])
    align = "<".ljust(len(header), ">") + "<"
    return TextTable([*header, say("most often taken for")], rows, align)


def calibration(result: ClassificationResult) -> Section:
    best = result.verdict.best
    curve = result.rankings[best].curve
    if curve:
        label = result.classes[result.task.positive or 0]
        figure = score_charts.class_calibration({best: curve}, label)
        claimed, observed = score_charts.class_reliability(curve)
        introduction = say(
            "If a model is well calibrated, 20% of the rows to which it gives a 20% probability of "
            "“{label}” really are “{label}”. Below the dashed line, its probabilities are too "
            "high.",
            label=short(label),
        )
    else:
        predictions = (result.tested.y, result.tested.by_model[best])
        figure = score_charts.confidence_calibration({best: predictions})
        claimed, observed = score_charts.confidence_reliability(*predictions)
        introduction = say(
            "If a model is well calibrated, its predictions with a probability of 80% are right "
            "80% of the time. Below the dashed line, it is overconfident."
        )
    widest = np.abs(claimed - observed).argmax()
    gap = say(
        "The widest gap is where the model says {claimed}, and it happens in {observed} of rows.",
        claimed=percent(claimed[widest]),
        observed=percent(observed[widest]),
    )
    alternative = say("Chart of how often it happens against the predicted probability.")
    blocks: list[Block] = [introduction, [Chart(figure, alternative, gap)]]
    return Section("calibration", say("Whether its probabilities hold"), blocks)
