"""The report as one HTML page that needs no other file, no script and no network."""

import html
import warnings
from functools import partial
from itertools import count

from matplotlib import style

from nearbayes import __version__
from nearbayes.core import progress
from nearbayes.core.messages import current_language, say
from nearbayes.core.messages.layout import clip
from nearbayes.core.messages.templates import template_environment
from nearbayes.core.messages.wording import join_sentences
from nearbayes.evaluation.comparison import MIN_GAP
from nearbayes.evaluation.report import (
    class_overview,
    class_sections,
    column_sections,
    curve_section,
    model_sections,
    number_sections,
)
from nearbayes.evaluation.report.blocks import Overview, Section, block_html, short
from nearbayes.evaluation.report.summary import ReportSummary
from nearbayes.evaluation.results import ClassificationResult, EvaluationResult, RegressionResult
from nearbayes.evaluation.segments import MIN_EVENTS
from nearbayes.text.placeholders import SPELLINGS


def render_report(summary: ReportSummary, title: str) -> str:
    result = summary.evaluation
    environment = template_environment("nearbayes.evaluation.report")
    environment.filters.update(
        clip=clip, join_sentences=join_sentences, html=partial(block_html, chart_numbers=count())
    )
    with progress.task(say("Drawing")), warnings.catch_warnings(), style.context("default"):
        # The reader's browser draws the text, so a font that is absent here does not matter.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        page = environment.get_template("page.html").render(
            say=say,
            title=title,
            target=short(result.target),
            subject=say("predicting “{target}”", target=short(result.target)),
            language=current_language.get(),
            version=__version__,
            source=summary.source,
            warnings=summary.warnings,
            overview=_overview(result),
            sections=_sections(summary),
        )
    return page.translate({ord(symbol): html.escape(text) for symbol, text in SPELLINGS.items()})


def _overview(result: EvaluationResult) -> Overview:
    if isinstance(result, RegressionResult):
        overview = number_sections.overview(result)
    else:
        assert isinstance(result, ClassificationResult)
        overview = class_overview.overview(result)
    overview.paragraphs.append(model_sections.provenance(result))
    if result.verdict.beats_baseline:
        return overview
    return overview._replace(headline=_headline_of_no_winner(result))


def _headline_of_no_winner(result: EvaluationResult) -> str:
    """A model that seldom predicts the rarer class may still be a good guide to its risk."""
    target = short(result.target)
    if isinstance(result, ClassificationResult) and result.verdict.basis != "ranking":
        ranking = result.rankings[result.verdict.best]
        lowest_auc, _ = ranking.interval(ranking.auc)
        if ranking.n_minority >= MIN_EVENTS and lowest_auc > 0.5 + MIN_GAP:
            return say(
                "The model's answers for “{target}” are not clearly better than a guess, but it "
                "ranks the rows better than chance (AUC {auc:.2f}).",
                target=target,
                auc=ranking.auc.value,
            )
    return say("The model does not predict “{target}” clearly better than a guess.", target=target)


def _sections(summary: ReportSummary) -> list[Section]:
    """First what the model does, then what it rests on, and last how it was tested."""
    result = summary.evaluation
    sections = [
        *_score_sections(result),
        model_sections.segments(result),
        model_sections.saved_model(summary),
        column_sections.importance(summary),
        curve_section.curves(summary),
        column_sections.words(summary),
        model_sections.mistakes(summary),
        model_sections.comparison(summary),
        column_sections.columns(summary),
    ]
    return [section for section in sections if section]


def _score_sections(result: EvaluationResult) -> list[Section | None]:
    if isinstance(result, RegressionResult):
        return [number_sections.errors(result), number_sections.intervals(result)]
    assert isinstance(result, ClassificationResult)
    return [
        class_sections.answered(result),
        class_sections.threshold(result),
        class_sections.confusion(result),
        class_sections.calibration(result),
    ]
