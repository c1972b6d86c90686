"""From a file to the audit of its columns."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from nearbayes.cells.column import UnparsedCells
from nearbayes.core.messages import layout, say
from nearbayes.core.messages.wording import column_kind, value_range
from nearbayes.data.audit.report import Audit, ColumnAudit, audit, redacted, withheld_names
from nearbayes.data.audit.screening import REQUESTED_CAUSES
from nearbayes.io.table import TypedTable
from nearbayes.pipeline.jobs.inputs import TableFile

_NAME_CELLS, _VALUE_CELLS = 32, 24


@dataclass(frozen=True)
class Inspection:
    table: TypedTable
    found: Audit
    columns: list[ColumnAudit]  # in the file's order, with the label

    @classmethod
    def of(cls, file: TableFile) -> "Inspection":
        typing_all = replace(file, options=replace(file.options, ignored=()))
        table = typing_all.scan().whole()
        target = str(table.target)
        found = audit(table.frame.drop(target), table.frame[target], **file.overrides._asdict())
        columns = list(map(redacted, found.columns))
        columns.insert(table.frame.columns.index(target), found.target)
        return cls(table, found, columns)

    @cached_property
    def _strays(self) -> dict[str, UnparsedCells]:
        withheld = withheld_names(self.columns)
        return {name: words for name, words in self.table.strays.items() if name not in withheld}

    def to_dict(self) -> dict[str, Any]:
        table, found, columns = self.table, self.found, self.columns
        strays = [words.notice(name) for name, words in self._strays.items()]
        return {
            "rows": found.rows,
            "target": table.target,
            "columns": [
                {
                    "name": column.name,
                    "kind": column.kind,
                    "missing": column.missing,
                    "distinct": column.distinct,
                    "range": column.range,
                    "commonest": dict(column.commonest),
                    "used": column.used,
                    "reason": column.reason or None,
                }
                for column in columns
            ],
            "warnings": [*strays, *found.warnings],
        }

    def lines(self, width: int) -> list[str]:
        found, columns = self.found, self.columns
        header = [say("column"), say("kind"), say("blanks"), say("distinct"), say("used")]
        rows = [
            [
                layout.clip(column.name, _NAME_CELLS),
                column_kind(column.kind),
                f"{column.missing:,}",
                f"{column.distinct:,}",
                say("label")
                if column is found.target
                else say("yes")
                if column.used
                else say("no"),
            ]
            for column in columns
        ]
        room = layout.room_after([header, *rows], width)
        for row, column in zip(rows, columns, strict=True):
            row.append(_values(column, room))
            if strays := self._strays.get(column.name):
                words = layout.clip(", ".join(strays.words), _VALUE_CELLS)
                row[-1] += say("; read as blank: {words}", words=words)
        lines = layout.table([*header, say("values")], rows, "<<>><<")

        remarks = [
            say("Left out {name!r}: {reason}.", name=column.name, reason=column.reason)
            for column in columns
            if not column.used
        ]
        if any(
            column.left_out and column.left_out.cause not in REQUESTED_CAUSES for column in columns
        ):
            remarks.append(say("To keep a column, name it in --use."))
        for paragraph in filter(None, (remarks, found.warnings)):
            lines += ["", *layout.wrap_each(paragraph, width)]
        return lines


def _values(column: ColumnAudit, room: int) -> str:
    """The range, or as many of the commonest values as there is room for."""
    if column.range:
        return value_range(*column.range)
    if column.distinct and not column.commonest and column.left_out:
        return say("(not shown)")
    values = [f"{layout.clip(text, _VALUE_CELLS)} ({rows:,})" for text, rows in column.commonest]
    while len(values) > 1 and layout.cell_len(", ".join(values)) + len(", ...") > room:
        values.pop()
    listed = ", ".join([*values, "..."] if len(values) < column.distinct else values)
    return layout.clip(listed, max(room, _VALUE_CELLS // 2))
