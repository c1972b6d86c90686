"""An evaluation's sentences and tables. The terminal, a notebook and the report all show these.

Those of a numeric target alone are in `number_wording`.
"""

import math
from collections.abc import Iterator

import numpy as np

from nearbayes.core.messages import say
from nearbayes.core.messages.layout import amount, clip, percent, percent_range
from nearbayes.core.messages.page import TextTable
from nearbayes.evaluation import abstention, number_wording
from nearbayes.evaluation.comparison import BASELINE, model_name
from nearbayes.evaluation.importance import Importance
from nearbayes.evaluation.metrics import ClassMetrics
from nearbayes.evaluation.number_wording import figure
from nearbayes.evaluation.ranking import OperatingPoint, Ranking
from nearbayes.evaluation.results import ClassificationResult, EvaluationResult, RegressionResult
from nearbayes.models.points import PointScale

MAX_CLASSES_IN_FULL = 40
_LISTED_CLASSES = 10
_LABEL_WIDTH = 60
_SAME_THRESHOLD = 1e-9


def recall_in_top(ranking: Ranking, label: str) -> str:
    return say(
        "The 10% of rows with the highest probability of “{label}” contain {share:.0%} of the rows "
        "that have that label.",
        label=clip(label, _LABEL_WIDTH),
        share=ranking.recall_in_top.value,
    )


def in_plain_words(result: EvaluationResult) -> list[str]:
    """What the best model does, beyond its scores."""
    if isinstance(result, RegressionResult):
        return number_wording.in_plain_words(result)
    assert isinstance(result, ClassificationResult)
    best = result.verdict.best
    metrics = result.scores[best]
    sentences = []
    if metrics.abstains:
        sentences.append(abstention.in_words(metrics, best))
    elif result.rankings[best].curve and result.verdict.basis != "accuracy":
        positive = result.task.positive or 0
        label = result.classes[positive]
        sentences.append(recall_in_top(result.rankings[best], label))
        sentences.append(_recall_and_precision(metrics, best, positive, label))
        if not result.task.decision.has_threshold and result.task.costs is None:
            sentences.append(
                say("To find more, set a rule: --recall, --top, --costs or --threshold.")
            )
    return [*sentences, *poor_probabilities(result)]


def poor_probabilities(result: ClassificationResult) -> list[str]:
    best = result.verdict.best
    is_poor = result.scores[best].log_loss > 1.02 * result.scores[BASELINE].log_loss
    if not (result.verdict.beats_baseline and is_poor):
        return []
    return [say("The probabilities of {model} are worse than a constant guess.", model=best)]


def _recall_and_precision(metrics: ClassMetrics, model: str, positive: int, label: str) -> str:
    facts = {
        "label": clip(label, _LABEL_WIDTH),
        "share": percent(metrics.class_weights[positive] / metrics.weight),
        "model": model,
    }
    if math.isnan(metrics.precision[positive]):
        return say("“{label}” is {share} of the rows, and {model} never predicts it.", **facts)
    return say(
        "“{label}” is {share} of the rows. {model} finds {recall} of them (recall), and "
        "{precision} of its alerts are right (precision).",
        recall=percent(metrics.recall[positive]),
        precision=percent(metrics.precision[positive]),
        **facts,
    )


def stricter_test(result: EvaluationResult) -> list[str]:
    """What a stricter test found, if there was one."""
    return list(result.stricter.sentences()) if result.stricter else []


def comparison(result: EvaluationResult) -> TextTable:
    """The metrics that the verdict rests on come first."""
    rows = {name: _comparison_row(result, name) for name in result.scores}
    header = [say("model"), *rows[BASELINE]]
    return TextTable(header, [[model_name(name), *rows[name].values()] for name in rows], "<>")


def _comparison_row(result: EvaluationResult, model: str) -> dict[str, str]:
    """By heading."""
    if isinstance(result, RegressionResult):
        return number_wording.comparison_row(result, model)
    assert isinstance(result, ClassificationResult)
    metrics = result.scores[model]
    ranking = result.rankings[model]
    if result.verdict.basis == "accuracy":
        return {
            say("errors"): f"{metrics.errors:,}",
            say("error rate"): percent(metrics.error_rate),
            say("accuracy"): percent(metrics.accuracy),
            say("95% interval"): percent_range(*metrics.accuracy_interval),
            say("balanced"): percent(metrics.balanced_accuracy),
            say("log loss"): f"{metrics.log_loss:.3f}",
            "AUC": figure(ranking.auc.value),
        }
    costs = result.task.costs
    cells = {} if costs is None else {say("cost a row"): cost_text(metrics.cost(costs), costs)}
    return cells | {
        say("log loss"): f"{metrics.log_loss:.3f}",
        "AUC": figure(ranking.auc.value),
        say("95% interval"): "-".join(map(figure, ranking.interval(ranking.auc))),
        say("avg precision"): figure(ranking.average_precision.value),
        say("lift"): figure(ranking.lift, 1),
        say("accuracy"): percent(metrics.accuracy),
    }


def thresholds(result: ClassificationResult, model: str) -> list[dict[str, float]]:
    """Misses and false alarms are for each 1,000 rows, so that they go by weight too."""
    return [_figures(result, model, point) for point in result.rankings[model].operating_points()]


def _figures(result: ClassificationResult, model: str, point: OperatingPoint) -> dict[str, float]:
    costs = result.task.costs
    positive = result.task.positive
    curve = result.rankings[model].curve
    assert curve and positive is not None
    base_rate = curve.precision[-1]
    true_positives = point.share * point.precision if point.share else 0.0
    missed = max(0, base_rate - true_positives)
    false_alarms = point.share - true_positives
    row = point._asdict() | {"missed": 1000 * missed, "false_alarms": 1000 * false_alarms}
    if costs is not None and len(costs) == 2:
        order = [positive, 1 - positive]
        confusion = [[true_positives, missed], [false_alarms, 1 - base_rate - false_alarms]]
        row["cost"] = float((costs[order][:, order] * confusion).sum())
    return row


def _shown_thresholds(result: ClassificationResult) -> tuple[list[dict[str, float]], int | None]:
    """The best model's, with the one that it uses among them, and the position of that one."""
    best = result.verdict.best
    points = thresholds(result, best)
    threshold = result.threshold(best)
    positive = result.task.positive
    if threshold is None or positive is None or not result.rankings[best].curve:
        return points, None
    # From the predictions themselves, since each fold may have had a threshold of its own.
    metrics = result.scores[best]
    share = metrics.weighted_confusion[:, positive].sum() / metrics.weight
    used = OperatingPoint(threshold, share, metrics.recall[positive], metrics.precision[positive])
    higher = [point for point in points if point["threshold"] > threshold + _SAME_THRESHOLD]
    lower = [point for point in points if point["threshold"] < threshold - _SAME_THRESHOLD]
    return [*higher, _figures(result, best, used), *lower], len(higher)


def threshold_row(result: ClassificationResult) -> int | None:
    """The row of `threshold_table` that is the best model's own threshold, if it has one."""
    return _shown_thresholds(result)[1]


def threshold_table(result: ClassificationResult, in_counts: bool = False) -> TextTable | None:
    """Misses and false alarms are per 1,000 rows, or with `in_counts` among the tested rows."""
    points, used = _shown_thresholds(result)
    if not points or result.scores[result.verdict.best].abstains:
        return None
    given_scale = result.task.decision.points
    scale = PointScale(*given_scale) if given_scale else None
    header = [say("threshold"), say("cut-off score")] if scale else [say("threshold")]
    header += [say("rows picked"), say("recall"), say("precision")]
    header += [say("missed"), say("false alarms")]
    if "cost" in points[0]:
        header.append(say("cost a row"))
    rows = []
    for point in points:
        row = [f"{point['threshold']:g}"]
        if scale:
            row.append(f"{scale.score_at(point['threshold']):.2f}")
        row += [percent(point[key]) for key in ("share", "recall", "precision")]
        for per_thousand in (point["missed"], point["false_alarms"]):
            count = per_thousand * len(result.tested.y) / 1000
            row.append(f"{count:,.0f}" if in_counts else _count(per_thousand))
        if "cost" in point:
            row.append(cost_text(point["cost"], np.asarray(result.task.costs)))
        rows.append(row)
    if used is not None and result.task.decision.has_threshold:
        rows[used][0] = say("(rule) {threshold:.3g}", threshold=points[used]["threshold"])
    return TextTable(header, rows, ">")


def threshold_caption(result: ClassificationResult, in_counts: bool = False) -> str:
    facts = {
        "model": result.verdict.best,
        "label": clip(result.classes[result.task.positive or 0], _LABEL_WIDTH),
    }
    if in_counts:
        return say(
            "If {model} predicts “{label}” whenever its probability reaches a threshold, on these "
            "{rows:,} rows:",
            rows=len(result.tested.y),
            **facts,
        )
    return say(
        "If {model} predicts “{label}” whenever its probability reaches a threshold (misses and "
        "false alarms are per 1,000 rows):",
        **facts,
    )


def prediction_sets(result: ClassificationResult, only: str | None = None) -> list[str]:
    sentences = []
    for model, metrics in result.scores.items():
        if not metrics.has_sets or only not in (None, model):
            continue
        coverage, size = metrics.coverage()
        by_class = [metrics.coverage(code)[0] for code in range(len(result.classes))]
        least = int(np.nanargmin(by_class))
        sentences.append(
            say(
                "The prediction sets of {model} hold the true label in {share} of rows, and "
                "{size:.2f} labels on average. The least covered class is “{label}”, at {least}.",
                model=model,
                share=percent(coverage),
                size=size,
                label=clip(result.classes[least], _LABEL_WIDTH),
                least=percent(by_class[least]),
            )
        )
    return sentences


def by_class(metrics: ClassMetrics, classes: tuple[str, ...]) -> Iterator[str | TextTable]:
    shown = list(range(len(classes)))
    if len(classes) > MAX_CLASSES_IN_FULL:
        shown = metrics.by_lowest_recall()[:_LISTED_CLASSES].tolist()
        yield say("Lowest recall among {count:,} classes (--json has all):", count=len(classes))
    header = [say("class"), say("rows"), say("precision"), say("recall")]
    if metrics.has_sets:
        header.append(say("coverage"))
    if metrics.abstains:
        header.append(say("answered"))
    rows = []
    for code in shown:
        row = [classes[code], f"{metrics.class_rows[code]:,}"]
        row += [percent(metrics.precision[code]), percent(metrics.recall[code])]
        if metrics.has_sets:
            row.append(percent(metrics.coverage(code)[0]))
        if metrics.abstains:
            row.append(percent(metrics.answered_by_class[code]))
        rows.append(row)
    yield TextTable(header, rows, "<>")


def importance_table(result: EvaluationResult, importances: list[Importance]) -> TextTable:
    if not result.is_regression:
        rows = [[name, f"{rise:+z.3f}", f"{1.96 * error:.3f}"] for name, rise, error in importances]
        return TextTable([say("column"), say("rise in log loss"), "±"], rows, "<>")
    like = result.scores[result.verdict.best].rmse
    rows = [
        [name, amount(rise, like, signed=True), amount(1.96 * error, like)]
        for name, rise, error in importances
    ]
    return TextTable([say("column"), say("rise in RMSE"), "±"], rows, "<>")


def importance_caption(model: str, is_saved: bool = False) -> str:
    if is_saved:
        return say(
            "Permutation importance is how much worse {model} does on these rows when a column is "
            "shuffled. Two columns that carry the same information can both look unimportant.",
            model=model,
        )
    return say(
        "Permutation importance is how much worse {model} does on unseen rows when a column is "
        "shuffled. Two columns that carry the same information can both look unimportant.",
        model=model,
    )


def cost_text(cost: float, costs: np.ndarray) -> str:
    """With four significant digits of the dearest mistake."""
    decimals = max(0, 3 - math.floor(math.log10(costs.max())))
    return f"{cost:,.{decimals}f}"


def _count(value: float) -> str:
    return figure(value, 1 if value < 9.95 else 0)
