"""A check as one HTML page that needs no other file, no script and no network."""

from markupsafe import Markup

from nearbayes import __version__
from nearbayes.core.messages import current_language, say
from nearbayes.core.messages.layout import clip
from nearbayes.core.messages.page import Page, as_html
from nearbayes.core.messages.templates import template_environment
from nearbayes.monitor.drift.report import (
    DriftReport,
    column_bars,
    describe_drift,
    format_share,
    named_bars,
)

_MOST_CHARTS, _MOST_LISTED = 12, 100


def render(found: DriftReport, scores: Page, title: str) -> str:
    environment = template_environment("nearbayes.evaluation.report")
    environment.filters.update(
        share=format_share, clip=clip, described=describe_drift, bars=column_bars
    )
    return environment.get_template("check_page.html").render(
        say=say,
        title=title,
        language=current_language.get(),
        version=__version__,
        found=found,
        charted=found.changed_columns[:_MOST_CHARTS],
        listed=found.columns[:_MOST_LISTED],
        predictions=named_bars(tuple(found.classes), found.mixes),
        scores=Markup(as_html(scores)) if scores else None,
    )
