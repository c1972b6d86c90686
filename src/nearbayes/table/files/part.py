"""One file of any format, opened: its column names, its rows, and what was assumed."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from nearbayes.errors import InputError, notify
from nearbayes.messages import say
from nearbayes.table.files.body import body
from nearbayes.table.files.columnar import Columnar
from nearbayes.table.files.delimited import DelimitedText
from nearbayes.table.files.grid import Block, Grid
from nearbayes.table.files.layout import Expected, Layout, find_layout
from nearbayes.table.files.options import ReadOptions


class Part:
    """The format is told from the first bytes, since extensions lie and pipes have none."""

    def __init__(self, path: Path, name: str, options: ReadOptions, expected: Expected) -> None:
        self.name = name
        self.names: list[str] = []  # none if the file is empty
        self.categories: list[str] = []  # the columns that the file itself declares so
        self.notes: list[str] = []
        self.has_header = True
        self._remarks: Counter[str] = Counter()
        self._first_lines: dict[str, int] = {}
        self._source: Columnar | Grid
        self._layout: Layout
        self._is_level = expected.is_level
        with path.open("rb") as stream:
            start = stream.read(256)
        parquet = start.startswith(b"PAR1\x15")
        if parquet or re.match(rb'(?:\xef\xbb\xbf)?\s*\[?\s*\{\s*"', start):
            self._source = columnar = Columnar(path, name, "Parquet" if parquet else "JSON Lines")
            self.names, self.categories = columnar.names, columnar.categories
            self.notes = [columnar.form]
        elif start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0\xa1\xb1")):
            from nearbayes.table.files.workbook import Sheet

            self._find_table(Sheet(path, name, options.sheet), options, expected)
        elif re.match(rb"(?i)(?:\xef\xbb\xbf)?\s*<(?:!doctype|\?xml|html|table|meta)\b", start):
            raise InputError(
                f"{name} is a web page or XML, as some programs' .xls exports are. "
                "Open it in a spreadsheet, and save it as xlsx or CSV."
            )
        else:
            self._find_table(DelimitedText(path, name, options, expected.names), options, expected)

    def blocks(self, names: dict[str, str], may_skip_text: set[str]) -> Iterator[Block]:
        """The data rows. `names` maps each wanted name to this file's, in the wanted order.

        The columns in `may_skip_text` can come as floats, where that is quicker and loses nothing.
        """
        source, positions = self._source, dict(enumerate(self.names))
        if isinstance(source, Columnar):
            blocks = source.blocks()
        else:
            positions = self._layout.columns
            theirs = {names[name] for name in may_skip_text}
            floats = {at for at, name in positions.items() if name in theirs}
            blocks = body(source, self._layout, floats, self.name, self._remark, self._is_level)
        found = {name: at for at, name in positions.items()}

        def named(frame: pl.DataFrame) -> pl.DataFrame:
            return pl.DataFrame({name: frame.to_series(found[own]) for name, own in names.items()})

        for block in filter(len, blocks):
            yield Block(
                named(block.cells),
                block.lines,
                stored=None if block.stored is None else named(block.stored),
                pointed={name for name, own in names.items() if str(found[own]) in block.pointed},
            )

    def place(self, line: int) -> str:
        if isinstance(self._source, Columnar):
            return say("row {number}", number=line)
        return say("line {number}", number=line)

    def notify_remarks(self) -> None:
        """Say what was left out or padded, once the blocks have been read."""
        for notice in self._source.notices:
            notify(notice)
        reasons = {
            "units": say("left out as units or a second header"),
            "doubtful": say("read as data; if it names the columns, use --header"),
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

    def __getstate__(self) -> dict[str, object]:
        # Another process needs only the heading, and an open workbook cannot be sent.
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def _find_table(self, grid: Grid, options: ReadOptions, expected: Expected) -> None:
        self._source = grid
        if (layout := find_layout(grid.head, options.header, expected)) is None:
            return
        self._layout, self.names = layout, list(layout.columns.values())
        self.has_header = layout.header is not None
        self.notes = list(grid.notes)
        if layout.header:
            self.notes.append(say("header on line {line}", line=layout.header.line))
        else:
            self.notes.append(say("no header"))
        if layout.titles:
            self.notes.append(say("title rows skipped: {count}", count=len(layout.titles)))
        for row in layout.units:
            self._remark("units", row.line)
        if layout.doubtful:
            self._remark("doubtful", layout.first_line)

    def _remark(self, reason: str, line: int) -> None:
        self._remarks[reason] += 1
        self._first_lines.setdefault(reason, line)
