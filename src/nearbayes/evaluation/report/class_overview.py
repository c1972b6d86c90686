"""A classifier's first screen: what is predicted, how well, by which rule, and at what cost."""

import math
from statistics import fmean

import numpy as np

from nearbayes.core.messages import say
from nearbayes.core.messages.layout import percent, percent_range
from nearbayes.evaluation import wording
from nearbayes.evaluation.comparison import BASELINE
from nearbayes.evaluation.report.blocks import Overview, Tile, short
from nearbayes.evaluation.results import ClassificationResult
from nearbayes.models.decision import DecisionRule


def overview(result: ClassificationResult) -> Overview:
    best = result.verdict.best
    if result.scores[best].abstains:
        headline, tiles, paragraphs = _of_answered_rows(result)
    elif _is_about_alerts(result):
        headline, tiles, paragraphs = _of_alerts(result)
    else:
        headline, tiles, paragraphs = _of_accuracy(result)
    remarks = [*_costs(result), *wording.prediction_sets(result, best)]
    return Overview(headline, [*tiles, *_cost_tiles(result)], [*paragraphs, remarks])


def _of_answered_rows(result: ClassificationResult) -> Overview:
    best = result.verdict.best
    scores = result.scores[best]
    target = short(result.target)
    if scores.answered_share:
        headline = say(
            "The model answers {share} of the rows, and predicts “{target}” correctly for "
            "{accuracy} of those.",
            share=percent(scores.answered_share),
            target=target,
            accuracy=percent(scores.answered_accuracy),
        )
    else:
        headline = say("The model is not sure enough of “{target}” in any row.", target=target)
    predicted = result.tested.by_model[best]
    n_answered = np.count_nonzero(predicted.answered)
    n_wrong = np.count_nonzero(predicted.answered & (predicted.predictions != result.tested.y))
    n_rows = len(result.tested.y)
    of_rows = say("of {rows:,} rows", rows=n_rows)
    threshold = percent(fmean(rule.min_confidence or 0 for rule in _rules(result)))
    tiles = [
        Tile(say("threshold"), threshold, say("probability of the likeliest class")),
        Tile(say("answered"), f"{n_answered:,}", of_rows),
        Tile(say("wrong answers"), f"{n_wrong:,}", say("of {rows:,} rows", rows=n_answered)),
        Tile(say("left to a person"), f"{n_rows - n_answered:,}", of_rows),
    ]
    rule = say(
        "Rule: answer only when the likeliest class has a probability of at least {threshold}. "
        "That threshold was set for {asked} of the answers to be right (--accuracy). Answering "
        "every row would give {accuracy}.",
        threshold=threshold,
        asked=percent(result.task.decision.accuracy or 0),
        accuracy=percent(scores.accuracy),
    )
    return Overview(headline, tiles, [[rule]])


def _is_about_alerts(result: ClassificationResult) -> bool:
    """Whether the job is to find the rows of one class."""
    if result.rankings[result.verdict.best].curve is None:
        return False
    return result.verdict.basis != "accuracy" or result.task.decision.has_threshold


def _of_alerts(result: ClassificationResult) -> Overview:
    best = result.verdict.best
    scores = result.scores[best]
    positive = result.task.positive or 0
    facts = {"target": short(result.target), "label": short(result.classes[positive])}
    if math.isnan(scores.precision[positive]):
        headline = say("The model raises no alert that “{target}” is “{label}”.", **facts)
    else:
        headline = say(
            "The model finds {recall} of the rows where “{target}” is “{label}”, and {precision} "
            "of its alerts are right.",
            recall=percent(scores.recall[positive]),
            precision=percent(scores.precision[positive]),
            **facts,
        )
    prevalence = say(
        "“{target}” is “{label}” in {share} of the rows.",
        share=percent(scores.class_weights[positive] / scores.weight),
        **facts,
    )
    tiles = _alert_tiles(result)
    if result.task.costs is None:
        tiles.append(_auc_tile(result))
    return Overview(headline, tiles, [[prevalence, *_rule(result)]])


def _of_accuracy(result: ClassificationResult) -> Overview:
    scores = result.scores[result.verdict.best]
    facts = {"target": short(result.target), "accuracy": percent(scores.accuracy)}
    if result.includes_overlap or result.is_saved:
        headline = say(
            "The model predicts “{target}” correctly for {accuracy} of the test rows.", **facts
        )
    else:
        headline = say(
            "The model predicts “{target}” correctly for {accuracy} of unseen rows.", **facts
        )
    interval = say("95% interval: {range}", range=percent_range(*scores.accuracy_interval))
    tiles = [Tile(say("accuracy"), percent(scores.accuracy), interval)]
    if result.rankings[result.verdict.best].curve:
        tiles += _alert_tiles(result)
    else:
        hardest = scores.by_lowest_recall()[0]
        of_rows = say("of {rows:,} rows", rows=scores.rows)
        tiles.append(Tile(say("errors"), f"{scores.errors:,}", of_rows))
        tiles.append(Tile(say("classes"), f"{len(result.classes):,}"))
        if result.verdict.basis == "ranking":
            tiles.append(_auc_tile(result))
        if scores.errors:
            recall = percent(scores.recall[hardest])
            tiles.append(Tile(say("lowest recall"), recall, short(result.classes[hardest])))
    guess = say(
        "Always predicting “{label}” would have an accuracy of {accuracy}.",
        label=short(result.classes[result.tested.by_model[BASELINE].predictions[0]]),
        accuracy=percent(result.scores[BASELINE].accuracy),
    )
    return Overview(headline, tiles, [[guess, *_rule(result)]])


def _auc_tile(result: ClassificationResult) -> Tile:
    auc = result.rankings[result.verdict.best].auc.value
    return Tile("AUC", f"{auc:.3f}", say("0.5 is a guess"))


def _alert_tiles(result: ClassificationResult) -> list[Tile]:
    scores = result.scores[result.verdict.best]
    positive = result.task.positive or 0
    label = short(result.classes[positive])
    n_found = int(scores.confusion[positive, positive])
    n_positive = int(scores.class_rows[positive])
    n_alerts = int(scores.confusion[:, positive].sum())
    of_positives = say("of {rows:,} “{label}” rows", rows=n_positive, label=label)
    of_alerts = say("of {count:,} alerts", count=n_alerts)
    tiles = [
        Tile(say("found"), f"{n_found:,}", of_positives),
        Tile(say("missed"), f"{n_positive - n_found:,}", of_positives),
        Tile(say("false alarms"), f"{n_alerts - n_found:,}", of_alerts),
    ]
    threshold = result.threshold(result.verdict.best)
    if threshold is not None:
        remark = say("probability of “{label}”", label=label)
        tiles.insert(0, Tile(say("threshold"), percent(threshold), remark))
    return tiles


def _rules(result: ClassificationResult) -> list[DecisionRule]:
    """The best model's, in the folds where it has one."""
    best = result.verdict.best
    rules = [models[best].rule for models in result.fold_models if best in models]
    return list(filter(None, rules))


def _rule(result: ClassificationResult) -> list[str]:
    threshold = result.threshold(result.verdict.best)
    if threshold is None:
        if result.task.costs is not None:
            return [say("Rule: predict the class with the lowest expected cost.")]
        return [say("Rule: predict the likeliest class.")]
    sentences = [
        say(
            "Rule: raise an alert when the probability of “{label}” is at least {threshold}.",
            label=short(result.classes[result.task.positive or 0]),
            threshold=percent(threshold),
        ),
        *_purpose(result),
    ]
    by_fold = [rule.threshold for rule in _rules(result) if rule.threshold is not None]
    low = percent(min(by_fold, default=threshold))
    high = percent(max(by_fold, default=threshold))
    if low != high:
        sentences.append(
            say("It ranged from {low} to {high} over the folds of the test.", low=low, high=high)
        )
    return sentences


def _purpose(result: ClassificationResult) -> list[str]:
    """Why the threshold is where it is."""
    asked = result.task.decision
    if asked.recall:
        share = percent(asked.recall)
        return [say("That threshold was set to find {share} of such rows (--recall).", share=share)]
    if asked.precision:
        share = percent(asked.precision)
        return [
            say(
                "That threshold was set for {share} of alerts to be right (--precision).",
                share=share,
            )
        ]
    if asked.top:
        share = percent(asked.top)
        return [say("That threshold was set to pick {share} of the rows (--top).", share=share)]
    if isinstance(asked.costs, tuple):
        miss, false_alarm = asked.costs
        return [
            say(
                "That threshold follows from the costs: {miss:,.10g} for a miss, and "
                "{false_alarm:,.10g} for a false alarm.",
                miss=miss,
                false_alarm=false_alarm,
            )
        ]
    if asked.threshold is None and result.verdict.basis != "accuracy":
        return [say("To find more, set a rule: --recall, --top, --costs or --threshold.")]
    return []


def _cost_tiles(result: ClassificationResult) -> list[Tile]:
    costs = result.task.costs
    if costs is None:
        return []
    scores = result.scores[result.verdict.best]
    cost = scores.cost(costs)
    total = say(
        "{total} on these {rows:,} rows", total=_money(cost * scores.rows), rows=scores.rows
    )
    return [Tile(say("cost a row"), wording.cost_text(cost, costs), total)]


def _costs(result: ClassificationResult) -> list[str]:
    costs = result.task.costs
    if costs is None:
        return []
    sentence = say(
        "The model's mistakes cost {cost} a row. Giving every row the one cheapest answer would "
        "cost {baseline}.",
        cost=wording.cost_text(result.scores[result.verdict.best].cost(costs), costs),
        baseline=wording.cost_text(result.scores[BASELINE].cost(costs), costs),
    )
    return [sentence]


def _money(total: float) -> str:
    return f"{total:,.0f}" if total >= 100 else f"{total:.3g}"
