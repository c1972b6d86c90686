"""The summary as one HTML page that needs no other file, no script and no network."""

import html
import io
import re
import warnings
from itertools import count
from typing import Any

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
from nearbayes.evaluation import wording
from nearbayes.evaluation.comparison import BASELINE, model_name
from nearbayes.evaluation.report import column_charts, score_charts
from nearbayes.evaluation.report.chart_data import MAX_CLASSES, largest
from nearbayes.evaluation.report.summary import Mistake, ReportSummary
from nearbayes.evaluation.results import EvaluationResult
from nearbayes.text.placeholders import SPELLINGS

_MAX_LISTED_COLUMNS = 100
_MAX_LISTED_CLASSES = 10
_MAX_IMPORTANCE_BARS = 15
_MAX_EXPLANATION_BYTES = 600_000


def render_report(summary: ReportSummary, title: str) -> str:
    evaluation = summary.evaluation
    best = evaluation.verdict.best
    baseline_code = evaluation.tested.by_model[BASELINE].predictions[0]
    chart_numbers = count()
    environment = template_environment("nearbayes.evaluation.report")
    environment.filters.update(percent=percent, clip=clip, count="{:,}".format)
    with progress.task(say("Drawing")), warnings.catch_warnings(), style.context("default"):
        # The reader's browser draws the text, so a font that is absent here does not matter.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        return environment.get_template("page.html").render(
            vars(summary),
            say=say,
            column_kind=column_kind,
            value_range=value_range,
            wording=wording,
            svg=lambda figure: _inline_svg(figure, next(chart_numbers)),
            MAX_CLASSES=MAX_CLASSES,
            title=title,
            language=current_language.get(),
            version=__version__,
            best=best,
            scores=evaluation.scores[best],
            baseline=evaluation.scores[BASELINE],
            baseline_label=evaluation.classes[baseline_code],
            hardest=_hardest_classes(evaluation),
            columns=_listed_columns(summary),
            mistakes=_mistakes_that_fit(summary),
            **_score_charts(evaluation),
            **_column_charts(summary),
        )


def _score_charts(evaluation: EvaluationResult) -> dict[str, Any]:
    """If there is a positive class, the curves are about that class."""
    rankings = evaluation.rankings
    scores = evaluation.scores
    if evaluation.verdict.basis == "accuracy" or not rankings[BASELINE].n_minority:
        comparison = score_charts.accuracy({model_name(name): scores[name] for name in scores})
    else:
        comparison = score_charts.auc({model_name(name): rankings[name] for name in rankings})
    confusion = scores[evaluation.verdict.best].confusion
    charts: dict[str, Any] = {
        "comparison_chart": comparison,
        "confusion_chart": score_charts.confusion(confusion, evaluation.classes),
    }

    curves = {
        name: ranking.curve
        for name, ranking in rankings.items()
        if ranking.curve and name != BASELINE
    }
    if curves:
        positive = evaluation.classes[evaluation.task.positive or 0]
        return charts | {
            "positive": positive,
            "gains_chart": score_charts.cumulative_gains(curves, positive),
            "precision_chart": score_charts.precision_recall(curves, positive),
            "calibration_chart": score_charts.class_calibration(curves, positive),
        }
    test_rows = evaluation.tested
    predictions = {
        name: (test_rows.labels, model_predictions)
        for name, model_predictions in test_rows.by_model.items()
        if name != BASELINE
    }
    calibration = score_charts.confidence_calibration(predictions)
    return charts | {"positive": None, "calibration_chart": calibration}


def _column_charts(summary: ReportSummary) -> dict[str, Any]:
    """Only those for which the summary has data. The long series are drawn as they are rendered."""
    charts: dict[str, Any] = {
        "distribution_charts": map(column_charts.distribution, summary.distributions)
    }
    if summary.importance:
        leading = summary.importance[:_MAX_IMPORTANCE_BARS]
        charts["importance_chart"] = score_charts.permutation_importance(leading)
    if summary.k_choice:
        charts["k_chart"] = score_charts.error_by_k(summary.k_choice)
    if summary.regions:
        charts["regions_chart"] = column_charts.decision_regions(summary.regions)
    if summary.term_plots:
        charts["main_effect_charts"] = column_charts.main_effects(summary.term_plots)
        charts["interaction_charts"] = column_charts.interactions(summary.term_plots)
    return charts


def _hardest_classes(evaluation: EvaluationResult) -> list[int]:
    """Of the classes that were tested, those with the lowest recall, lowest first."""
    scores = evaluation.scores[evaluation.verdict.best]
    order = scores.by_lowest_recall()
    return order[scores.class_rows[order] > 0][:_MAX_LISTED_CLASSES].tolist()


def _listed_columns(summary: ReportSummary) -> list[ColumnAudit]:
    """Of very many, those that were left out and the most informative, in the table's order."""
    columns = summary.audit.columns
    priorities = np.array([summary.information.get(column.name, 1) for column in columns])
    return [columns[index] for index in largest(priorities, _MAX_LISTED_COLUMNS)]


def _mistakes_that_fit(summary: ReportSummary) -> list[tuple[Mistake, Markup]]:
    """The first mistakes, each with its explanation as HTML, up to a size in bytes."""
    spellings = {ord(symbol): html.escape(spelling) for symbol, spelling in SPELLINGS.items()}
    explained = []
    n_bytes = 0
    for mistake in summary.mistakes:
        explanation = mistake.explanation._repr_html_().translate(spellings)
        n_bytes += len(explanation.encode())
        if n_bytes > _MAX_EXPLANATION_BYTES:
            break
        explained.append((mistake, Markup(explanation)))
    return explained


def _inline_svg(figure: Figure, chart_number: int) -> Markup:
    """Text stays text. The number keeps this chart's ids apart from the others' in the page."""
    buffer = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": str(chart_number)}):
        figure.savefig(buffer, format="svg", dpi=150)
    svg = re.sub(r"(?s)^.*?(?=<svg)|<metadata>.*?</metadata>", "", buffer.getvalue())
    return Markup(re.sub(r'(?<=<g) id="[^"]*"', "", svg))
