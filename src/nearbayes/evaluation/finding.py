"""An evaluation's sentences and tables on ranking, thresholds, sets and columns.

The terminal, a notebook and the report all show these.
"""

import math

import numpy as np

from nearbayes.core.messages import say
from nearbayes.core.messages.layout import NOTHING, clip, percent, percent_range
from nearbayes.core.messages.page import TextTable
from nearbayes.evaluation.comparison import BASELINE, model_name
from nearbayes.evaluation.importance import Importance
from nearbayes.evaluation.outcome import Outcome
from nearbayes.evaluation.ranking import Ranking, Step


def found_in_top(ranking: Ranking, label: str) -> str:
    return say(
        "The likeliest tenth of the rows holds {share:.0%} of all that are “{label}”.",
        label=clip(label, 60),
        share=ranking.found_in_top.value,
    )


def in_plain_words(result: Outcome) -> list[str]:
    """What the best model finds, and why accuracy is not the measure."""
    best, goal, said = result.verdict.best, result.goal, []
    scores, baseline = result.scores[best], result.scores[BASELINE]
    if result.rankings[best].curve and result.verdict.basis != "accuracy":
        label, code = goal.classes[goal.positive or 0], goal.positive
        said += [
            found_in_top(result.rankings[best], label),
            say(
                "“{label}” is {share} of the rows. The answers of {model} find {recall} of those.",
                label=clip(label, 60),
                share=percent(scores.class_weights[code].item() / scores.weight),
                model=best,
                recall=percent(scores.recall[code].item()),
            ),
        ]
        if not goal.aim.has_threshold and goal.costs is None:
            said.append(say("To find more, set a rule: --recall, --top, --costs or --threshold."))
    if result.verdict.beats_baseline and scores.log_loss > 1.02 * baseline.log_loss:
        said.append(
            say("The probabilities of {model} are worse than a constant guess.", model=best)
        )
    return said


def of_the_split(result: Outcome) -> list[str]:
    """What a stricter test found, if there was one."""
    return list(result.stricter.sentences()) if result.stricter else []


def comparison(result: Outcome) -> TextTable:
    """The scores that the verdict rests on come first."""
    scores, rankings, costs = result.scores.values(), result.rankings.values(), result.goal.costs
    loss = {say("log loss"): [f"{own.log_loss:.3f}" for own in scores]}
    auc = {"AUC": [_figure(own.auc.value) for own in rankings]}
    accuracy = {say("accuracy"): [percent(own.accuracy) for own in scores]}
    if result.verdict.basis == "accuracy":
        columns = {
            say("errors"): [f"{own.errors:,}" for own in scores],
            say("error rate"): [percent(own.error_rate) for own in scores],
            **accuracy,
            say("95% interval"): [percent_range(*own.accuracy_interval) for own in scores],
            say("balanced"): [percent(own.balanced_accuracy) for own in scores],
            **loss,
            **auc,
        }
    else:
        columns = (
            {}
            if costs is None
            else {say("cost a row"): [f"{own.cost(costs):,.{_decimals(costs)}f}" for own in scores]}
        )
        columns |= {
            **loss,
            **auc,
            say("95% interval"): ["-".join(map(_figure, r.interval(r.auc))) for r in rankings],
            say("avg precision"): [_figure(own.average_precision.value) for own in rankings],
            say("lift"): [_figure(own.lift, 1) for own in rankings],
            **accuracy,
        }
    rows = zip(map(model_name, result.scores), *columns.values(), strict=True)
    return TextTable([say("model"), *columns], list(map(list, rows)), "<>")


def thresholds(result: Outcome, model: str) -> list[dict[str, float]]:
    """Misses and false alarms are for each 1,000 rows, so that they go by weight too."""
    ranking, costs, positive = result.rankings[model], result.goal.costs, result.goal.positive

    def figures(step: Step) -> dict[str, float]:
        assert ranking.curve and positive is not None
        sought, hits = ranking.curve.precision[-1], step.share * step.precision
        missed, alarms = max(0, sought - hits), step.share - hits
        found = step._asdict() | {"missed": 1000 * missed, "false_alarms": 1000 * alarms}
        if costs is not None and len(costs) == 2:
            order = [positive, 1 - positive]
            shares = [[hits, missed], [alarms, 1 - sought - alarms]]
            found["cost"] = float((costs[order][:, order] * shares).sum())
        return found

    return list(map(figures, ranking.steps()))


def threshold_table(result: Outcome) -> TextTable | None:
    if not (steps := thresholds(result, result.verdict.best)):
        return None
    costs = result.goal.costs
    priced = [costs] if costs is not None and "cost" in steps[0] else []
    header = [say("threshold"), say("rows picked"), say("recall"), say("precision")]
    header += [say("missed"), say("false alarms"), *[say("cost a row")] * len(priced)]
    rows = [
        [
            f"{step['threshold']:g}",
            *(percent(step[key]) for key in ("share", "recall", "precision")),
            *(_figure(step[key], int(step[key] < 9.95)) for key in ("missed", "false_alarms")),
            *(f"{step['cost']:,.{_decimals(costs)}f}" for costs in priced),
        ]
        for step in steps
    ]
    return TextTable(header, rows, ">")


def threshold_caption(result: Outcome) -> str:
    return say(
        "If {model} answers “{label}” from a probability up (misses and false alarms in 1,000 "
        "rows):",
        model=result.verdict.best,
        label=clip(result.classes[result.goal.positive or 0], 60),
    )


def sets(result: Outcome, only: str | None = None) -> list[str]:
    said = []
    for name, scores in result.scores.items():
        if not scores.sets.any() or only not in (None, name):
            continue
        coverage, size = scores.coverage()
        by_class = [scores.coverage(code)[0] for code in range(len(result.classes))]
        least = int(np.nanargmin(by_class))
        said.append(
            say(
                "The prediction sets of {model} hold the true label in {share} of rows, and "
                "{size:.2f} labels on average. The least covered class is “{label}”, at {least}.",
                model=name,
                share=percent(coverage),
                size=size,
                label=clip(result.classes[least], 60),
                least=percent(by_class[least]),
            )
        )
    return said


def importance_table(found: list[Importance]) -> TextTable:
    rows = [[name, f"{rise:+z.3f}", f"{1.96 * error:.3f}"] for name, rise, error in found]
    return TextTable([say("column"), say("rise in log loss"), "±"], rows, "<>")


def importance_caption(model: str) -> str:
    return say(
        "How much worse {model} does on unseen rows when a column is shuffled. Columns that say "
        "the same cover for each other.",
        model=model,
    )


def _decimals(costs: np.ndarray) -> int:
    return max(0, 3 - math.floor(math.log10(costs.max())))


def _figure(value: float, decimals: int = 3) -> str:
    return NOTHING if math.isnan(value) else f"{value:.{decimals}f}"
