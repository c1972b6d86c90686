"""An evaluation, as text or HTML for a person, or JSON for a program."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import numpy as np

from nearbayes.core.messages import layout, page, say
from nearbayes.core.messages.layout import Bold, percent
from nearbayes.core.messages.page import Page, TextTable
from nearbayes.evaluation import finding
from nearbayes.evaluation.comparison import BASELINE
from nearbayes.evaluation.outcome import Outcome
from nearbayes.evaluation.scores import Scores

MOST_CLASSES_IN_FULL = 40
_CLASSES_AT_A_GLANCE = 6  # With more, the matrix is followed by its largest cells.
_LISTED = 10
_NAME_CELLS = 32


def as_json(result: Outcome) -> dict[str, Any]:
    found = _one_test_as_json(result) | {"latest": None, "overlap": None}
    if not (stricter := result.stricter):
        return found
    ordinary = _one_test_as_json(stricter.ordinary)
    strict = stricter.strict and _one_test_as_json(stricter.strict)
    both = {"leads": stricter.leads, "text": " ".join(stricter.sentences())}
    if overlap := stricter.overlap:
        found["overlap"] = both | {
            "rows": overlap.rows,
            "copies": overlap.copies,
            "shared_groups": overlap.shared_groups,
            "earlier": overlap.earlier,
            "rest": strict and strict["models"],
            "all": ordinary["models"],
        }
    elif strict:
        found["latest"] = both | {
            "time": strict["design"]["time"],
            "models": strict["models"],
            "random": ordinary["models"],
        }
    return found


def _one_test_as_json(result: Outcome) -> dict[str, Any]:
    verdict, goal = result.verdict, result.goal
    models = {
        name: scores_as_json(scores, result.classes)
        | result.rankings[name].as_json()
        | ({} if goal.costs is None else {"cost": scores.cost(goal.costs)})
        | {"thresholds": finding.thresholds(result, name) if name != BASELINE else []}
        | {"first_wrong_rows": _first_wrong_rows(result, name)}
        for name, scores in result.scores.items()
    }
    for name, settings in result.chosen.items():
        models[name] |= {f"chosen_{setting}": values for setting, values in settings.items()}
    split = result.splitting and asdict(result.splitting)
    if split and split["holdout"]:
        split["folds"] = None
    return {
        "target": result.target,
        "classes": result.classes,
        "positive": None if goal.positive is None else goal.classes[goal.positive],
        "split": split,
        "design": {name: getattr(result.design, name) for name in ("group", "time", "weight")},
        "copies": result.copies,
        "models": models,
        "verdict": asdict(verdict) | {"winner": verdict.winner, "text": str(verdict)},
    }


def as_html(result: Outcome) -> str:
    names, matrix = list(result.classes), result.scores[result.verdict.best].confusion
    rows = [[name, *map(str, row)] for name, row in zip(names, matrix.tolist(), strict=True)]
    confusion: Page = [
        say("Confusion matrix (true class down, predicted across):"),
        TextTable(["", *names], rows, "<>"),
    ]
    return page.as_html(_page(result) + confusion * (len(names) <= MOST_CLASSES_IN_FULL))


def as_text(result: Outcome, width: int) -> Iterator[str]:
    scores = result.scores[result.verdict.best]
    names = [layout.clip(name, _NAME_CELLS) for name in result.classes]
    yield from page.as_text(_page(result), width)
    if len(names) <= MOST_CLASSES_IN_FULL:
        yield ""
        yield from _confusion(scores, names, width)
    if len(names) > _CLASSES_AT_A_GLANCE and scores.errors:
        yield ""
        yield from _commonest_mistakes(scores, names)


def _page(result: Outcome) -> Page:
    best = result.verdict.best
    steps = finding.threshold_table(result) if result.verdict.basis != "accuracy" else None
    return [
        *(result.method, *finding.of_the_split(result), ""),
        *(finding.comparison(result), ""),
        *(Bold(result.verdict), *finding.in_plain_words(result)),
        *(*_choices(result), *finding.sets(result), ""),
        *((finding.threshold_caption(result), steps, "") if steps else ()),
        *(_errors(result, best), "", *by_class(result.scores[best], result.classes)),
    ]


def scores_as_json(scores: Scores, classes: tuple[str, ...]) -> dict[str, Any]:
    def sets(code: int | slice) -> dict[str, float]:
        names = ("coverage", "mean_set_size")
        return dict(zip(names, scores.coverage(code), strict=True)) if has_sets else {}

    has_sets = scores.sets.any()
    by_class = zip(classes, scores.class_rows, scores.precision, scores.recall, strict=True)
    return {
        "rows": scores.rows,
        "errors": scores.errors,
        "error_rate": scores.error_rate,
        "accuracy": scores.accuracy,
        "accuracy_interval": scores.accuracy_interval,
        "balanced_accuracy": scores.balanced_accuracy,
        "log_loss": scores.log_loss,
        "classes": {
            name: {"rows": rows, "precision": precision, "recall": recall} | sets(code)
            for code, (name, rows, precision, recall) in enumerate(by_class)
        },
        "confusion": scores.confusion,
        **sets(slice(None)),
    }


def _first_wrong_rows(result: Outcome, model: str) -> list[int]:
    return [row + 1 for row in result.marks.first_wrong[model]]


def _choices(result: Outcome) -> Iterator[str]:
    for model, settings in result.chosen.items():
        for setting, values in settings.items():
            low, high = (f"{value:.3g}" for value in (min(values), max(values)))
            said = {
                "model": model,
                "setting": say("threshold") if setting == "threshold" else setting,
                "low": low,
                "high": high,
            }
            if low == high:
                yield say("{model} chose {setting} = {low}.", **said)
            else:
                yield say("{model} chose {setting} from {low} to {high}, fold by fold.", **said)


def _errors(result: Outcome, model: str) -> str:
    scores = result.scores[model]
    wrong = [str(row) for row in _first_wrong_rows(result, model)]
    values = {
        "model": model,
        "errors": scores.errors,
        "rows": scores.rows,
        "rate": percent(scores.error_rate),
        "wrong": ", ".join([*wrong, "..."] if scores.errors > len(wrong) else wrong),
    }
    if scores.errors == 0:
        return say("{model} made 0 errors of {rows:,}.", **values)
    if scores.errors == 1:
        return say("{model} made 1 error of {rows:,} ({rate}): row {wrong}", **values)
    return say("{model} made {errors:,} errors of {rows:,} ({rate}): rows {wrong}", **values)


def by_class(scores: Scores, names: tuple[str, ...]) -> Iterator[str | TextTable]:
    shown = np.arange(len(names))
    if len(names) > MOST_CLASSES_IN_FULL:
        shown = np.lexsort((-scores.class_rows, scores.recall))[:_LISTED]
        yield say("Lowest recall among {count:,} classes (--json has all):", count=len(names))
    rows, precision, recall = scores.class_rows, scores.precision, scores.recall
    header = [say("class"), say("rows"), say("precision"), say("recall")]
    cells = [[names[c], f"{rows[c]:,}", percent(precision[c]), percent(recall[c])] for c in shown]
    if scores.sets.any():
        header.append(say("in its set"))
        for row, code in zip(cells, shown.tolist(), strict=True):
            row.append(percent(scores.coverage(code)[0]))
    yield TextTable(header, cells, "<>")


def _confusion(scores: Scores, names: list[str], width: int) -> Iterator[str]:
    """Headed by names if they fit. Otherwise the classes are numbered, and the gaps narrow."""
    cells = [[str(count) if count else "." for count in row] for row in scores.confusion.tolist()]

    def needed(side: list[str], top: list[str]) -> int:
        columns = layout.widths([top, *cells])
        return max(map(layout.cell_len, side)) + sum(columns) + len(layout.GAP) * len(columns)

    side, top = names, names
    numbers = [str(number) for number in range(1, len(names) + 1)]
    numbered = [f"{n:>2} {name}" for n, name in zip(numbers, names, strict=True)]
    if needed(side, top) > max(width, needed(numbered, numbers)):
        side, top = numbered, numbers
    gap = layout.GAP if needed(side, top) <= width else " "
    yield say("Confusion matrix (true class down, predicted across):")
    rows = [[name, *row] for name, row in zip(side, cells, strict=True)]
    yield from layout.wide_table(["", *top], rows, width, gap)


def _commonest_mistakes(scores: Scores, names: list[str]) -> Iterator[str]:
    yield say("Commonest mistakes:")
    mistakes = scores.commonest_mistakes(_LISTED // 2)
    rows = [[names[true], names[predicted], f"{count:,}"] for true, predicted, count in mistakes]
    yield from layout.table([say("true"), say("predicted"), say("rows")], rows, "<<>")
