"""What `nearbayes inspect` shows: the audit of a file's columns."""

from dataclasses import dataclass, replace
from typing import Any

from nearbayes.cells.unparsed import UnparsedCells
from nearbayes.core.messages import layout, say
from nearbayes.core.messages.wording import column_kind, value_range
from nearbayes.data.audit.report import Audit, ColumnAudit, audit, redacted, withheld_names
from nearbayes.data.audit.screening import REQUESTED_CAUSES
from nearbayes.pipeline.dataset import one_column_error
from nearbayes.pipeline.training_file import TableFile

_NAME_WIDTH = 32
_VALUE_WIDTH = 24


@dataclass(frozen=True)
class Inspection:
    audit: Audit
    columns: list[ColumnAudit]  # in the file's order, with the label
    unparsed: dict[str, UnparsedCells]  # of the columns whose values may be shown

    @classmethod
    def of(cls, file: TableFile) -> "Inspection":
        # Ignored columns are typed too, so that their kinds can be shown.
        table = replace(file, options=replace(file.options, ignored=())).scan().read_all()
        target = str(table.target)
        overrides = file.overrides
        features = table.frame.drop(target)
        if not features.width:
            raise one_column_error(target)
        result = audit(
            features,
            table.frame[target],
            **overrides.selections,
            task=overrides.task,
            is_regression=table.task == "regress",
        )
        columns = list(map(redacted, result.columns))
        columns.insert(table.frame.columns.index(target), result.target)
        withheld = withheld_names(columns)
        unparsed = {name: cells for name, cells in table.unparsed.items() if name not in withheld}
        return cls(result, columns, unparsed)

    def to_dict(self) -> dict[str, Any]:
        notices = [cells.notice(name) for name, cells in self.unparsed.items()]
        return {
            "rows": self.audit.rows,
            "target": self.audit.target.name,
            "task": "regress" if self.audit.target.kind == "number" else "classify",
            "columns": list(map(_as_json, self.columns)),
            "warnings": [*notices, *self.audit.warnings],
        }

    def lines(self, width: int) -> list[str]:
        lines = self._table(width)
        for paragraph in (self._left_out(), self.audit.warnings):
            if paragraph:
                lines += ["", *layout.wrap_each(paragraph, width)]
        return lines

    def _table(self, width: int) -> list[str]:
        header = [say("column"), say("kind"), say("blanks"), say("distinct"), say("used")]
        rows = [
            [
                layout.clip(column.name, _NAME_WIDTH),
                column_kind(column.kind),
                f"{column.missing:,}",
                f"{column.distinct:,}",
                self._role(column),
            ]
            for column in self.columns
        ]
        room = layout.room_after([header, *rows], width)
        for row, column in zip(rows, self.columns, strict=True):
            values = _values(column, room)
            if column.name in self.unparsed:
                words = layout.clip(", ".join(self.unparsed[column.name].words), _VALUE_WIDTH)
                values += say("; read as blank: {words}", words=words)
            row.append(values)
        return layout.table([*header, say("values")], rows, "<<>><<")

    def _role(self, column: ColumnAudit) -> str:
        if column is self.audit.target:
            return say("label")
        return say("yes") if column.used else say("no")

    def _left_out(self) -> list[str]:
        left_out = [column.left_out for column in self.columns if column.left_out]
        sentences = [
            say("Left out {name!r}: {reason}.", name=column.name, reason=column.reason)
            for column in left_out
        ]
        if any(column.cause not in REQUESTED_CAUSES for column in left_out):
            sentences.append(say("To keep a column, name it in --use."))
        return sentences


def _as_json(column: ColumnAudit) -> dict[str, Any]:
    return {
        "name": column.name,
        "kind": column.kind,
        "missing": column.missing,
        "distinct": column.distinct,
        "range": column.range,
        "commonest": dict(column.commonest),
        "used": column.used,
        "reason": column.reason or None,
    } | ({"length": column.length} if column.length else {})


def _values(column: ColumnAudit, room: int) -> str:
    """The range, or as many of the commonest values as there is room for."""
    if column.length:
        return say("{count:,} numbers each", count=column.length)
    if column.range:
        return value_range(*column.range)
    if column.distinct and not column.commonest and column.left_out:
        return say("(not shown)")
    values = [f"{layout.clip(text, _VALUE_WIDTH)} ({rows:,})" for text, rows in column.commonest]
    while len(values) > 1 and layout.cell_len(", ".join(values)) + len(", ...") > room:
        values.pop()
    if len(values) < column.distinct:
        values.append("...")
    return layout.clip(", ".join(values), max(room, _VALUE_WIDTH // 2))
