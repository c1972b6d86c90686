"""A whole evaluation, as text or HTML for a person, or as JSON for a program."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from nearbayes.core.messages import layout, page, say
from nearbayes.core.messages.layout import Bold, percent
from nearbayes.core.messages.page import Page, TextTable
from nearbayes.core.messages.wording import join_sentences
from nearbayes.evaluation import abstention, number_wording, segment_wording, wording
from nearbayes.evaluation.comparison import BASELINE
from nearbayes.evaluation.metrics import LISTED_MISTAKES, ClassMetrics
from nearbayes.evaluation.results import ClassificationResult, EvaluationResult, RegressionResult
from nearbayes.evaluation.segments import Segment, by_prediction
from nearbayes.evaluation.wording import MAX_CLASSES_IN_FULL

_CLASSES_AT_A_GLANCE = 6  # With more, the confusion matrix is followed by its largest cells.
_LISTED_CONFUSIONS = 5
_NAME_WIDTH = 32


def as_json(result: EvaluationResult) -> dict[str, Any]:
    output = _one_test_as_json(result) | {"latest": None, "overlap": None}
    output["segments"] = {
        segmentation.column: list(map(_segment_as_json, segmentation.segments))
        for segmentation in result.segments
    }
    stricter = result.stricter
    if not stricter:
        return output
    ordinary = _models_as_json(stricter.ordinary)
    strict = _models_as_json(stricter.strict) if stricter.strict else None
    verdict = {"leads": stricter.leads, "text": join_sentences(stricter.sentences())}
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

    def answered(code: int) -> dict[str, float]:
        return {"answered": metrics.answered_by_class[code]} if metrics.abstains else {}

    overall = sets(slice(None))
    if metrics.abstains:
        overall["answered"] = metrics.answered_share
        overall["answered_accuracy"] = metrics.answered_accuracy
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
            name: {"rows": rows, "precision": precision, "recall": recall}
            | sets(code)
            | answered(code)
            for code, (name, rows, precision, recall) in enumerate(by_class)
        },
        "confusion": metrics.confusion,
        **overall,
    }


def as_html(result: EvaluationResult) -> str:
    blocks = _page(result)
    if isinstance(result, ClassificationResult) and len(result.classes) <= MAX_CLASSES_IN_FULL:
        matrix = result.scores[result.verdict.best].confusion.tolist()
        rows = [[name, *map(str, row)] for name, row in zip(result.classes, matrix, strict=True)]
        blocks.append(say("Confusion matrix (true class down, predicted across):"))
        blocks.append(TextTable(["", *result.classes], rows, "<>"))
    return page.as_html([*blocks, *segment_pages(result)])


def as_text(result: EvaluationResult, width: int) -> Iterator[str]:
    yield from page.as_text(_page(result), width)
    if isinstance(result, ClassificationResult):
        yield from _confusions(result, width)
    yield from page.as_text(segment_pages(result), width)


def segment_pages(result: EvaluationResult) -> Page:
    blocks: Page = []
    for segmentation in result.segments:
        blocks += ["", *segment_wording.page(result, segmentation)]
    return blocks


def _confusions(result: ClassificationResult, width: int) -> Iterator[str]:
    metrics = result.scores[result.verdict.best]
    names = [layout.clip(name, _NAME_WIDTH) for name in result.classes]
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
    positive = result.task.positive if isinstance(result, ClassificationResult) else None
    return {
        "target": result.target,
        "task": "regress" if result.is_regression else "classify",
        "classes": result.classes,
        "positive": None if positive is None else result.classes[positive],
        "split": split,
        "design": {name: getattr(result.design, name) for name in ("group", "time", "weight")},
        "copies": result.copies,
        "saved": result.is_saved,
        "warnings": result.warnings,
        "models": _models_as_json(result),
        "verdict": asdict(verdict) | {"winner": verdict.winner, "text": str(verdict)},
    }


def _models_as_json(result: EvaluationResult) -> dict[str, Any]:
    models = {}
    for name in result.scores:
        model = _scores_as_json(result, name)
        if isinstance(result, ClassificationResult):
            model["thresholds"] = [] if name == BASELINE else wording.thresholds(result, name)
            model["first_wrong_rows"] = _first_wrong_rows(result, name)
        elif isinstance(result, RegressionResult):
            worst = result.worst_misses(name, LISTED_MISTAKES)
            model["worst_rows"] = result.tested.row_numbers[worst] + 1
        for setting, values in result.chosen.get(name, {}).items():
            model[f"chosen_{setting}"] = values
        models[name] = model
    return models


def _scores_as_json(result: EvaluationResult, model: str) -> dict[str, Any]:
    if isinstance(result, RegressionResult):
        return result.scores[model].as_json(result.intervals[model])
    assert isinstance(result, ClassificationResult)
    metrics = result.scores[model]
    scores = metrics_as_json(metrics, result.classes) | result.rankings[model].as_json()
    if result.task.costs is not None:
        scores["cost"] = metrics.cost(result.task.costs)
    return scores | abstention.as_json(result, model)


def _segment_as_json(segment: Segment) -> dict[str, Any]:
    result = segment.result
    return {
        "segment": segment.label,
        "rows": len(result.tested.y),
        "small": segment.is_small,
        "worse": segment.is_worse,
        "models": {name: _scores_as_json(result, name) for name in result.scores},
    }


def _page(result: EvaluationResult) -> Page:
    blocks: Page = [result.method, *result.warnings, *wording.stricter_test(result), ""]
    blocks += [wording.comparison(result), ""]
    blocks += [Bold(result.verdict), *wording.in_plain_words(result), *_chosen_settings(result)]
    if isinstance(result, RegressionResult):
        return [*blocks, *_number_details(result)]
    assert isinstance(result, ClassificationResult)
    return [*blocks, *_class_details(result)]


def _number_details(result: RegressionResult) -> Page:
    best = result.verdict.best
    blocks: Page = []
    by_size = by_prediction(result)
    if sum(not segment.is_small for segment in by_size.segments) > 1:
        blocks += ["", say("{model} by the size of its prediction:", model=best)]
        blocks.append(segment_wording.table(result, by_size))
        blocks += segment_wording.small_segments_note(result, by_size.segments)
    if misses := number_wording.worst_misses(result):
        blocks += ["", say("The largest errors of {model}:", model=best), misses]
    return blocks


def _class_details(result: ClassificationResult) -> Page:
    best = result.verdict.best
    blocks: Page = [*wording.prediction_sets(result), ""]
    if trade := abstention.page(result):
        blocks += [*trade, ""]
    thresholds = wording.threshold_table(result)
    if thresholds and result.verdict.basis != "accuracy":
        blocks += [wording.threshold_caption(result), thresholds, ""]
    blocks += [_errors(result, best), "", *wording.by_class(result.scores[best], result.classes)]
    return blocks


def _first_wrong_rows(result: EvaluationResult, model: str) -> list[int]:
    return [row + 1 for row in result.totals.metrics.first_wrong[model]]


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
    mistakes = metrics.commonest_mistakes(_LISTED_CONFUSIONS)
    rows = [[names[true], names[predicted], f"{count:,}"] for true, predicted, count in mistakes]
    yield from layout.table([say("true"), say("predicted"), say("rows")], rows, "<<>")
