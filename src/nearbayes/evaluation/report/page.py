"""The summary as one HTML page that needs no other file, no script and no network."""

import html
import io
import re
import warnings
from itertools import count
from typing import Any

import jinja2
import matplotlib
import numpy as np
from markupsafe import Markup
from matplotlib import style
from matplotlib.figure import Figure

from nearbayes import __version__
from nearbayes.core import progress
from nearbayes.core.messages import current_language, say
from nearbayes.core.messages.layout import clip, percent
from nearbayes.core.messages.templates import template_environment
from nearbayes.core.messages.wording import column_kind, value_range
from nearbayes.data.audit.report import ColumnAudit
from nearbayes.evaluation import finding
from nearbayes.evaluation.comparison import BASELINE, model_name
from nearbayes.evaluation.outcome import Outcome
from nearbayes.evaluation.report import column_charts, ranking_charts, score_charts, term_charts
from nearbayes.evaluation.report.summary import Mistake, Summary
from nearbayes.evaluation.report.views import MOST_CLASSES, commonest
from nearbayes.text.placeholders import SPELLINGS

_MOST_COLUMNS, _MOST_BARS = 100, 15
_MOST_EXPLANATION_BYTES = 600_000


def render(summary: Summary, title: str) -> str:
    evaluation = summary.evaluation
    best, tested = evaluation.verdict.best, evaluation.held_out
    scores = evaluation.scores
    with progress.task(say("Drawing")), warnings.catch_warnings(), style.context("default"):
        # The reader's browser draws the text, so a font that is absent here does not matter.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        numbers = count()
        return (
            _environment()
            .get_template("page.html")
            .render(
                vars(summary),
                title=title,
                language=current_language.get(),
                version=__version__,
                best=best,
                scores=scores[best],
                baseline=scores[BASELINE],
                guess=evaluation.classes[tested.answers[BASELINE].predictions[0]],
                weakest=_weakest_classes(summary),
                columns=_listed_columns(summary),
                mistakes=_mistakes_that_fit(summary),
                svg=lambda figure: _svg(figure, next(numbers)),
                finding=finding,
                **_score_charts(evaluation),
                importance_chart=summary.importance
                and ranking_charts.importance(summary.importance[:_MOST_BARS]),
                confusion_chart=score_charts.confusion(scores[best].confusion, evaluation.classes),
                k_chart=summary.k_choice and score_charts.error_by_k(summary.k_choice),
                distribution_charts=map(column_charts.distribution, summary.distributions),
                term_charts=term_charts,
                regions_chart=summary.regions and column_charts.regions(summary.regions),
            )
        )


def _score_charts(evaluation: Outcome) -> dict[str, Any]:
    """With a class to find, they are about that class."""
    rankings, tested = evaluation.rankings, evaluation.held_out
    curves = {name: own.curve for name, own in rankings.items() if own.curve and name != BASELINE}
    label = evaluation.classes[evaluation.goal.positive or 0]
    if evaluation.verdict.basis == "accuracy" or not rankings[BASELINE].fewest:
        compared = score_charts.comparison({model_name(n): s for n, s in evaluation.scores.items()})
    else:
        compared = score_charts.auc({model_name(name): own for name, own in rankings.items()})
    answers = {n: (tested.labels, own) for n, own in tested.answers.items() if n != BASELINE}
    return {
        "positive": label if curves else None,
        "comparison_chart": compared,
        "gains_chart": curves and ranking_charts.gains(curves, label),
        "precision_chart": curves and ranking_charts.precision_recall(curves, label),
        "calibration_chart": ranking_charts.calibration(curves, label)
        if curves
        else score_charts.calibration(answers),
    }


def _environment() -> jinja2.Environment:
    environment = template_environment("nearbayes.evaluation.report")
    environment.filters.update(percent=percent, clip=clip, count="{:,}".format)
    environment.globals.update(
        say=say,
        model_name=model_name,
        column_kind=column_kind,
        value_range=value_range,
        MOST_CLASSES=MOST_CLASSES,
    )
    return environment


def _weakest_classes(summary: Summary) -> list[int]:
    """Of the classes that were tested, those with the lowest recall, lowest first."""
    scores = summary.evaluation.scores[summary.evaluation.verdict.best]
    order = np.lexsort((-scores.class_rows, scores.recall))
    return order[scores.class_rows[order] > 0][:10].tolist()


def _listed_columns(summary: Summary) -> list[ColumnAudit]:
    """Of very many, those that were left out and the most telling, in the table's order."""
    columns = summary.audit.columns
    worth = np.array([summary.telling.get(column.name, 1) for column in columns])
    return [columns[at] for at in commonest(worth, _MOST_COLUMNS)]


def _mistakes_that_fit(summary: Summary) -> list[tuple[Mistake, Markup]]:
    spellings = {ord(symbol): html.escape(spelling) for symbol, spelling in SPELLINGS.items()}
    texts = [each.explanation._repr_html_().translate(spellings) for each in summary.mistakes]
    fit = np.cumsum([len(text.encode()) for text in texts]) <= _MOST_EXPLANATION_BYTES
    return list(zip(summary.mistakes, map(Markup, texts[: fit.sum()]), strict=False))


def _svg(figure: Figure, number: int) -> Markup:
    """Text stays text. The number keeps this chart's ids apart from the others' in the page."""
    buffer = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": str(number)}):
        figure.savefig(buffer, format="svg", dpi=150)
    text = re.sub(r"(?s)^.*?(?=<svg)|<metadata>.*?</metadata>", "", buffer.getvalue())
    return Markup(re.sub(r'(?<=<g) id="[^"]*"', "", text))
