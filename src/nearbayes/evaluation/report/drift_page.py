"""The result of `check` as one HTML page that needs no other file, no script and no network."""

from typing import TYPE_CHECKING

from nearbayes import __version__
from nearbayes.core.messages import current_language, say
from nearbayes.core.messages.layout import NOTHING, clip
from nearbayes.core.messages.page import Page, TextTable
from nearbayes.core.messages.templates import template_environment
from nearbayes.evaluation.report.tables import breakable, page_html, table_html
from nearbayes.monitor.drift.bars import bars_caption, column_bars
from nearbayes.monitor.drift.column_tests import ColumnDrift
from nearbayes.monitor.drift.report import DriftReport, describe_direction
from nearbayes.monitor.drift.wording import describe_drift, format_share

if TYPE_CHECKING:
    from nearbayes.evaluation.check import CheckSource

_MAX_CHARTS = 12
_MAX_LISTED_COLUMNS = 100


def render_drift_page(report: DriftReport, scores: Page, source: "CheckSource") -> str:
    """`scores` is empty unless the batch has true values."""
    environment = template_environment("nearbayes.evaluation.report")
    environment.filters.update(
        share=format_share,
        clip=clip,
        breakable=breakable,
        describe=describe_drift,
        direction=describe_direction,
        bars=column_bars,
        caption=bars_caption,
        effect=report.predictions.format_effect,
        table=table_html,
    )
    measured = [drift.effect for drift in report.changed_columns if not drift.measure]
    return environment.get_template("drift_page.html").render(
        say=say,
        language=current_language.get(),
        version=__version__,
        source=source,
        model=_model_in_words(source),
        report=report,
        largest_effect=max(measured, default=None),
        charted=report.changed_columns[:_MAX_CHARTS],
        columns=_column_table(report),
        n_unlisted=max(0, len(report.columns) - _MAX_LISTED_COLUMNS),
        scores=page_html(scores),
    )


def _model_in_words(source: "CheckSource") -> str:
    model = source.kind
    if source.target:
        model = say("{kind}, predicting {target}", kind=source.kind, target=source.target)
    if not source.model_name:
        return model
    return say("{name} ({model})", name=source.model_name, model=model)


def _column_table(report: DriftReport) -> TextTable:
    def row(drift: ColumnDrift) -> list[str]:
        is_measured = drift.findings and not drift.measure
        return [
            drift.column.name,
            drift.severity.word if drift.matters else NOTHING,
            report.predictions.format_effect(drift.effect) if is_measured else NOTHING,
            describe_drift(drift) or say("not significant"),
        ]

    header = [say("column"), say("severity"), say("effect"), say("change")]
    return TextTable(header, list(map(row, report.columns[:_MAX_LISTED_COLUMNS])), "<<><")
