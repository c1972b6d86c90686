"""The sections on the columns: which the model relies on, their words, and what they hold."""

import numpy as np

from nearbayes.core.messages import say
from nearbayes.core.messages.layout import clip
from nearbayes.core.messages.page import TextTable
from nearbayes.core.messages.wording import column_kind, value_range
from nearbayes.data.audit.report import ColumnAudit
from nearbayes.evaluation import wording
from nearbayes.evaluation.report.blocks import Block, MarkedTable, Note, Section, short
from nearbayes.evaluation.report.style import MAX_CLASSES, largest
from nearbayes.evaluation.report.summary import ReportSummary

_MAX_IMPORTANCES = 12
_MAX_LISTED_COLUMNS = 100
_MAX_LISTED_LEVELS = 3
_LEVEL_WIDTH = 24


def importance(summary: ReportSummary) -> Section | None:
    leading = summary.importance[:_MAX_IMPORTANCES]
    if len(leading) < 2:
        return None
    result = summary.evaluation
    rises = np.array([rise for _, rise, _ in leading]).clip(0)
    bars = (rises / (rises.max() or 1)).tolist()
    blocks: list[Block] = [
        wording.importance_caption(result.verdict.best, result.is_saved),
        MarkedTable(wording.importance_table(result, leading), bars=bars),
    ]
    n_others = len(summary.fitted.schema.columns) - len(leading)
    if n_others > 0:
        blocks.append(Note(say("Other columns not listed: {count:,}.", count=n_others)))
    return Section("importance", say("Which columns it relies on"), blocks)


def words(summary: ReportSummary) -> Section | None:
    classes = summary.fitted.class_names
    if not classes:
        return None
    codes = largest(summary.fitted.model.class_counts, MAX_CLASSES)
    by_column = zip(
        summary.fitted.schema.bag_columns, summary.description.context.top_words, strict=True
    )
    tables: list[Block] = []
    for column, top_words in by_column:
        if column.kind != "vector":
            rows = [[short(classes[code]), say(", ").join(top_words[code])] for code in codes]
            tables.append(TextTable([summary.evaluation.target, column.name], rows, "<"))
    if not tables:
        return None
    introduction = say(
        "These words are far more common in a class's texts than in the other texts. Check that "
        "none merely gives the label away."
    )
    if len(classes) > MAX_CLASSES:
        note = say("Only the {count} commonest classes are shown.", count=MAX_CLASSES)
        tables.append(Note(note))
    return Section(
        "words", say("The most distinctive words of each class"), [introduction, *tables]
    )


def columns(summary: ReportSummary) -> Section:
    audit = summary.audit
    listed = _listed_columns(summary)
    header = [say("column"), say("kind"), say("blanks"), say("values")]
    rows = [_column_row(column) for column in [audit.target, *listed] if column.used]
    introduction = say(
        "The model predicts the highlighted column from {used:,} of the {count:,} others.",
        used=sum(column.used for column in audit.columns),
        count=len(audit.columns),
    )
    blocks: list[Block] = [introduction, MarkedTable(TextTable(header, rows, "<<><"), 0)]
    left_out = [[short(column.name), column.reason] for column in listed if not column.used]
    if left_out:
        blocks.append(TextTable([say("left out"), say("why")], left_out, "<"))
    if n_others := len(audit.columns) - len(listed):
        blocks.append(Note(say("{count:,} more: see `nearbayes inspect`.", count=n_others)))
    return Section("columns", say("The columns"), blocks)


def _listed_columns(summary: ReportSummary) -> list[ColumnAudit]:
    """Of very many, those that were left out and the most important, in the table's order."""
    columns = summary.audit.columns
    rises = {name: rise for name, rise, _ in summary.importance}
    priorities = [rises.get(column.name, -np.inf) if column.used else np.inf for column in columns]
    return [columns[index] for index in largest(np.array(priorities), _MAX_LISTED_COLUMNS)]


def _column_row(column: ColumnAudit) -> list[str]:
    return [short(column.name), column_kind(column.kind), f"{column.missing:,}", _values(column)]


def _values(column: ColumnAudit) -> str:
    if column.range:
        return value_range(*column.range)
    if column.length:
        return say("{count:,} numbers each", count=column.length)
    commonest = column.commonest[:_MAX_LISTED_LEVELS]
    levels = [f"{clip(level, _LEVEL_WIDTH)}\xa0({n_rows:,})" for level, n_rows in commonest]
    if not levels:
        return say("{count:,} distinct", count=column.distinct)
    if column.distinct > len(levels):
        levels.append(say("and {count:,} more", count=column.distinct - len(levels)))
    return say(", ").join(levels)
