"""One file of any format, opened: its column names, its rows, and what was assumed."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from nearbayes.errors import notify
from nearbayes.messages import say
from nearbayes.table.files.body import body
from nearbayes.table.files.columnar import Columnar
from nearbayes.table.files.delimited import DelimitedText
from nearbayes.table.files.grid import Block, Grid
from nearbayes.table.files.layout import Expected, find_layout
from nearbayes.table.files.options import ReadOptions


class Part:
    def __init__(self, path: Path, name: str, options: ReadOptions, expected: Expected) -> None:
        self.name = name
        self.names: list[str] = []
        self.notes: list[str] = []
        self.has_header = True
        self.blocks: Iterator[Block] = iter(())
        self._remarks: Counter[str] = Counter()
        self._first_lines: dict[str, int] = {}
        with path.open("rb") as stream:
            start = stream.read(256)
        form = "Parquet" if start.startswith(b"PAR1\x15") else None
        form = "JSON Lines" if re.match(rb'(?:\xef\xbb\xbf)?\s*\[?\s*\{\s*"', start) else form
        self.has_lines = form is None
        if form:
            columnar = Columnar(path, name, form)
            self.names, self.notes, self.blocks = columnar.names, [form], columnar.blocks()
        elif start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0\xa1\xb1")):
            from nearbayes.table.files.workbook import Sheet

            self._find_table(Sheet(path, name, options.sheet), options, expected)
        else:
            self._find_table(DelimitedText(path, name, options, expected.names), options, expected)

    def notify_remarks(self) -> None:
        """Say which rows were left out or padded, once the blocks have been read."""
        reasons = {
            "units": say("left out as units or a second header"),
            "summary": say("left out as totals"),
            "note": say("left out as a comment or footnote"),
            "header": say("left out as a repeat of the header"),
            "margin": say("cells outside the named columns were ignored"),
            "short": say("too few cells, so the last columns were read as blank"),
        }
        for reason, count in self._remarks.items():
            more = say(" and {count} more", count=count - 1) if count > 1 else ""
            notify(
                say(
                    "{file}, line {line}{more}: {reason}.",
                    file=self.name,
                    line=self._first_lines[reason],
                    more=more,
                    reason=reasons[reason],
                )
            )

    def _find_table(self, grid: Grid, options: ReadOptions, expected: Expected) -> None:
        layout = find_layout(grid.head, options.header, expected)
        if layout is None:
            return
        self.names = list(layout.columns.values())
        self.has_header = layout.header is not None
        self.notes = [
            *grid.notes,
            say("header on line {line}", line=layout.header.line)
            if layout.header
            else say("no header"),
        ]
        if layout.titles:
            self.notes.append(say("title rows skipped: {count}", count=len(layout.titles)))
        for row in layout.units:
            self._remark("units", row.line)
        self.blocks = body(grid, layout, self.name, self._remark)

    def _remark(self, reason: str, line: int) -> None:
        self._remarks[reason] += 1
        self._first_lines.setdefault(reason, line)
