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
from nearbayes.evaluation.report import (
    class_sections,
    column_sections,
    curve_section,
    model_sections,
)
from nearbayes.evaluation.report.blocks import Section, block_html, join_sentences, short
from nearbayes.evaluation.report.opening import opening
from nearbayes.evaluation.report.summary import ReportSummary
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
            opening=opening(result),
            sections=_sections(summary),
        )
    return page.translate({ord(symbol): html.escape(text) for symbol, text in SPELLINGS.items()})


def _sections(summary: ReportSummary) -> list[Section]:
    """First what the model does, then what it rests on, and last how it was tested."""
    result = summary.evaluation
    sections = [
        class_sections.threshold(result),
        class_sections.confusion(result),
        column_sections.importance(summary),
        curve_section.curves(summary),
        column_sections.words(summary),
        model_sections.mistakes(summary),
        class_sections.calibration(result),
        model_sections.comparison(result),
        column_sections.columns(summary),
    ]
    return [section for section in sections if section]
