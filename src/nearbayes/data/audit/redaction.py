"""An audit that is fit to be shown: with no values of the columns that may identify people."""

from collections.abc import Iterable
from dataclasses import replace

from nearbayes.data.audit.summary import ColumnAudit

_WITHHELD = ("ignored", "identifier", "group", "text")


def withheld_names(columns: Iterable[ColumnAudit]) -> set[str]:
    return {c.name for c in columns if c.left_out and c.left_out.cause in _WITHHELD}


def redacted(column: ColumnAudit) -> ColumnAudit:
    """Its counts stay. A text is shown as a model reads it, with placeholders."""
    if withheld_names([column]):
        return replace(column, range=None, commonest=())
    if column.kind != "text":
        return column
    from nearbayes.text.placeholders import masked, spelled_out

    texts = tuple((spelled_out(masked(text)), rows) for text, rows in column.commonest)
    return replace(column, commonest=texts)
