"""The result of `check` as one HTML page that needs no other file, no script and no network."""

from markupsafe import Markup

from nearbayes import __version__
from nearbayes.core.messages import current_language, say
from nearbayes.core.messages.layout import clip
from nearbayes.core.messages.page import Page, as_html
from nearbayes.core.messages.templates import template_environment
from nearbayes.monitor.drift.report import DriftReport, column_bars, describe_drift, format_share

_MAX_CHARTS = 12
_MAX_LISTED_COLUMNS = 100


def render_drift_page(report: DriftReport, scores: Page, title: str) -> str:
    """`scores` is empty unless the batch has labels."""
    environment = template_environment("nearbayes.evaluation.report")
    environment.filters.update(
        share=format_share, clip=clip, describe=describe_drift, bars=column_bars
    )
    return environment.get_template("drift_page.html").render(
        say=say,
        title=title,
        language=current_language.get(),
        version=__version__,
        report=report,
        charted=report.changed_columns[:_MAX_CHARTS],
        listed=report.columns[:_MAX_LISTED_COLUMNS],
        scores=Markup(as_html(scores)) if scores else None,
    )
