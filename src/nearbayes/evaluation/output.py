"""A whole evaluation, as text or HTML for a person, or as JSON for a program."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from nearbayes.core.messages import layout, page, say
from nearbayes.core.messages.layout import Bold, percent
from nearbayes.core.messages.page import Page, TextTable
from nearbayes.evaluation import wording
from nearbayes.evaluation.comparison import BASELINE
from nearbayes.evaluation.metrics import ClassMetrics
from nearbayes.evaluation.results import EvaluationResult
from nearbayes.evaluation.wording import MAX_CLASSES_IN_FULL

_CLASSES_AT_A_GLANCE = 6  # With more, the confusion matrix is followed by its largest cells.
_LISTED_MISTAKES = 5
_NAME_WIDTH = 32


def as_json(result: EvaluationResult) -> dict[str, Any]:
    output = _one_test_as_json(result) | {"latest": None, "overlap": None}
    stricter = result.stricter
    if not stricter:
        return output
    ordinary = _models_as_json(stricter.ordinary)
    strict = _models_as_json(stricter.strict) if stricter.strict else None
    verdict = {"leads": stricter.leads, "text": " ".join(stricter.sentences())}
    if stricter.overlap:
        output["overlap"] = verdict | {
            "rows": stricter.overlap.rows,
            "copies": stricter.overlap.copies,
            "shared_groups": stricter.overlap.shared_groups,
            "earlier": stricter.overlap.earlier,
            "rest": strict,
            "all": ordinary,
        }
    elif stricter.strict:
        time = stricter.strict.design.time
        output["latest"] = verdict | {"time": time, "models": strict, "random": ordinary}
    return output


def metrics_as_json(metrics: ClassMetrics, classes: tuple[str, ...]) -> dict[str, Any]:
    def sets(code: int | slice) -> dict[str, float]:
        if not metrics.has_sets:
            return {}
        coverage, size = metrics.coverage(code)
        return {"coverage": coverage, "mean_set_size": size}

    by_class = zip(classes, metrics.class_rows, metrics.precision, metrics.recall, strict=True)
    return {
        "rows": metrics.rows,
        "errors": metrics.errors,
        "error_rate": metrics.error_rate,
        "accuracy": metrics.accuracy,
        "accuracy_interval": metrics.accuracy_interval,
        "balanced_accuracy": metrics.balanced_accuracy,
        "log_loss": metrics.log_loss,
        "classes": {
            name: {"rows": rows, "precision": precision, "recall": recall} | sets(code)
            for code, (name, rows, precision, recall) in enumerate(by_class)
        },
        "confusion": metrics.confusion,
        **sets(slice(None)),
    }


def as_html(result: EvaluationResult) -> str:
    blocks = _page(result)
    if len(result.classes) <= MAX_CLASSES_IN_FULL:
        matrix = result.scores[result.verdict.best].confusion.tolist()
        rows = [[name, *map(str, row)] for name, row in zip(result.classes, matrix, strict=True)]
        blocks.append(say("Confusion matrix (true class down, predicted across):"))
        blocks.append(TextTable(["", *result.classes], rows, "<>"))
    return page.as_html(blocks)


def as_text(result: EvaluationResult, width: int) -> Iterator[str]:
    metrics = result.scores[result.verdict.best]
    names = [layout.clip(name, _NAME_WIDTH) for name in result.classes]
    yield from page.as_text(_page(result), width)
    if len(names) <= MAX_CLASSES_IN_FULL:
        yield ""
        yield from _confusion_matrix(metrics, names, width)
    if len(names) > _CLASSES_AT_A_GLANCE and metrics.errors:
        yield ""
        yield from _commonest_mistakes(metrics, names)


def _one_test_as_json(result: EvaluationResult) -> dict[str, Any]:
    split = asdict(result.split_options) if result.split_options else None
    if split and split["holdout"]:
        split["folds"] = None
    verdict = result.verdict
    positive = result.task.positive
    return {
        "target": result.target,
        "classes": result.classes,
        "positive": None if positive is None else result.classes[positive],
        "split": split,
        "design": {name: getattr(result.design, name) for name in ("group", "time", "weight")},
        "copies": result.copies,
        "models": _models_as_json(result),
        "verdict": asdict(verdict) | {"winner": verdict.winner, "text": str(verdict)},
    }


def _models_as_json(result: EvaluationResult) -> dict[str, Any]:
    models = {}
    for name, metrics in result.scores.items():
        model = metrics_as_json(metrics, result.classes) | result.rankings[name].as_json()
        if result.task.costs is not None:
            model["cost"] = metrics.cost(result.task.costs)
        model["thresholds"] = [] if name == BASELINE else wording.thresholds(result, name)
        model["first_wrong_rows"] = _first_wrong_rows(result, name)
        for setting, values in result.chosen.get(name, {}).items():
            model[f"chosen_{setting}"] = values
        models[name] = model
    return models


def _page(result: EvaluationResult) -> Page:
    best = result.verdict.best
    blocks: Page = [result.method, *wording.stricter_test(result), ""]
    blocks += [wording.comparison(result), ""]
    blocks += [Bold(result.verdict), *wording.in_plain_words(result)]
    blocks += [*_chosen_settings(result), *wording.prediction_sets(result), ""]
    thresholds = wording.threshold_table(result)
    if thresholds and result.verdict.basis != "accuracy":
        blocks += [wording.threshold_caption(result), thresholds, ""]
    blocks += [_errors(result, best), "", *wording.by_class(result.scores[best], result.classes)]
    return blocks


def _first_wrong_rows(result: EvaluationResult, model: str) -> list[int]:
    return [row + 1 for row in result.totals.first_wrong[model]]


def _chosen_settings(result: EvaluationResult) -> Iterator[str]:
    for model, settings in result.chosen.items():
        for setting, values in settings.items():
            facts = {
                "model": model,
                "setting": say("threshold") if setting == "threshold" else setting,
                "low": f"{min(values):.3g}",
                "high": f"{max(values):.3g}",
            }
            if facts["low"] == facts["high"]:
                yield say("{model} chose {setting} = {low}.", **facts)
            else:
                yield say("{model} chose {setting} from {low} to {high}, fold by fold.", **facts)


def _errors(result: EvaluationResult, model: str) -> str:
    metrics = result.scores[model]
    wrong = [str(row) for row in _first_wrong_rows(result, model)]
    if metrics.errors > len(wrong):
        wrong.append("...")
    facts = {
        "model": model,
        "errors": metrics.errors,
        "rows": metrics.rows,
        "rate": percent(metrics.error_rate),
        "wrong": ", ".join(wrong),
    }
    if metrics.errors == 0:
        return say("{model} made 0 errors of {rows:,}.", **facts)
    if metrics.errors == 1:
        return say("{model} made 1 error of {rows:,} ({rate}): row {wrong}", **facts)
    return say("{model} made {errors:,} errors of {rows:,} ({rate}): rows {wrong}", **facts)


def _confusion_matrix(metrics: ClassMetrics, names: list[str], width: int) -> Iterator[str]:
    """Headed by names if they fit. Otherwise the classes are numbered, and the gaps narrow."""
    cells = [[str(count) if count else "." for count in row] for row in metrics.confusion.tolist()]

    def needed_width(side: list[str], top: list[str]) -> int:
        columns = layout.widths([top, *cells])
        return max(map(layout.cell_len, side)) + sum(columns) + len(layout.GAP) * len(columns)

    side = names
    top = names
    numbers = [str(number) for number in range(1, len(names) + 1)]
    numbered = [f"{number:>2} {name}" for number, name in zip(numbers, names, strict=True)]
    if needed_width(side, top) > max(width, needed_width(numbered, numbers)):
        side = numbered
        top = numbers
    gap = layout.GAP if needed_width(side, top) <= width else " "
    yield say("Confusion matrix (true class down, predicted across):")
    rows = [[name, *row] for name, row in zip(side, cells, strict=True)]
    yield from layout.wide_table(["", *top], rows, width, gap)


def _commonest_mistakes(metrics: ClassMetrics, names: list[str]) -> Iterator[str]:
    yield say("Commonest mistakes:")
    mistakes = metrics.commonest_mistakes(_LISTED_MISTAKES)
    rows = [[names[true], names[predicted], f"{count:,}"] for true, predicted, count in mistakes]
    yield from layout.table([say("true"), say("predicted"), say("rows")], rows, "<<>")
