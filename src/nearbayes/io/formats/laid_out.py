"""Text files and sheets, in which the table has to be found among titles, totals and notes."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from nearbayes.core.messages import say
from nearbayes.io.formats.body import Body
from nearbayes.io.formats.header import Record
from nearbayes.io.formats.layout import find_layout
from nearbayes.io.formats.part import HEAD_ROWS, Block, Heading, Part


class LaidOut(Part):
    keeps_blanks = True  # False if a blank cell leaves no trace, as between runs of spaces
    commas = False  # whether they separate the cells, and so may have split a number

    @abstractmethod
    def first_rows(self) -> tuple[list[Record], list[str]]:
        """The rows to study, and notes on what was assumed."""

    @abstractmethod
    def raw_blocks(self, first_line: int, width: int, floats: set[int]) -> Iterator[Block]:
        """Every row from `first_line` on, in at least `width` columns."""

    def open(self) -> Heading:
        head, notes = self.first_rows()
        if (layout := find_layout(head, self.options, self.expected, self.commas)) is None:
            return Heading(self.name, [], notes)
        self._layout = layout
        if self._header_is_data():
            options = replace(self.options, header=False)
            self._layout = layout = find_layout(head, options, self.expected, self.commas) or layout
        header = layout.header
        notes += [say("header on line {line}", line=header.line) if header else say("no header")]
        if layout.titles:
            notes.append(say("title rows skipped: {count}", count=len(layout.titles)))
        names, declared = layout.columns, layout.declared
        written = dict(enumerate(header.cells if header else []))
        return Heading(
            self.name,
            list(names.values()),
            notes,
            {names[at]: kind for at, kind in declared.kinds.items() if at in names},
            header is not None,
            None if declared.label is None else names.get(declared.label),
            [names[at] for at in declared.unused if at in names],
            headers={n: written[at] for at, n in names.items() if written.get(at, n) != n},
        )

    def _header_is_data(self) -> bool:
        """A text with a rare label looks like a header, until a later row has that label too."""
        layout = self._layout
        header = layout.header
        if not header or self.expected.names or ("taken", header.line) not in layout.remarks:
            return False
        matches = pl.sum_horizontal(
            pl.nth(at).str.strip_chars() == cell for at, cell in enumerate(header.cells) if cell
        )
        some_but_not_all = matches.is_between(1, header.filled - 1).any()
        blocks = self.raw_blocks(layout.first_line, max(layout.width, len(header.cells)), set())
        return any(block.cells.cast(pl.String).select(some_but_not_all).item() for block in blocks)

    def positions(self) -> list[int]:
        return list(self._layout.columns)

    def place(self, line: int) -> str:
        return say("line {number}", number=line)

    def blocks(self, floats: set[int]) -> Iterator[Block]:
        layout, held = self._layout, None  # One is held back, as only the last can end in a footer.
        counts: Counter[str] = Counter()
        first_lines: dict[str, int] = {}

        def remark(reason: str, line: int) -> None:
            counts[reason] += 1
            first_lines.setdefault(reason, line)

        def body(block: Block) -> Body:
            return Body(block, layout, self.expected, remark)

        for reason, line in layout.remarks:
            remark(reason, line)
        for block in self.raw_blocks(layout.first_line, layout.width, floats):
            if len(block := body(block).without_interruptions()):
                if held is not None:
                    yield body(held).checked(self.where, self.keeps_blanks)
                held = block
        if held is not None:
            yield body(body(held).without_footer()).checked(self.where, self.keeps_blanks)
        self.notices += [self._notice(why, first_lines[why], n) for why, n in counts.items()]

    def _notice(self, reason: str, line: int, count: int) -> str:
        told = {
            "units": say(
                "left out as units or a second header; if it is data, use --header-rows 1"
            ),
            "taken": say("read as a header; if it is data, use --no-header"),
            "shifted": say("one name too few, so the first column was taken to have none"),
            "kept": say("looks like totals, but was read as a row"),
            "doubtful": say("read as data; if it names the columns, use --header"),
            "summary": say("left out as totals"),
            "note": say("left out as a comment or footnote"),
            "header": say("left out as a repeat of the header"),
            "margin": say("cells outside the named columns were ignored"),
            "short": say("too few cells, so the last columns were read as blank"),
        }[reason]
        more = say(" and {count} more", count=count - 1) if count > 1 else ""
        return say(
            "{file}, line {line}{more}: {reason}.",
            file=self.name,
            line=line,
            more=more,
            reason=told,
        )


class HeldRows(LaidOut):
    """A format that is loaded whole."""

    @abstractmethod
    def load(self) -> tuple[pl.DataFrame, pl.DataFrame | None, list[str]]:
        """The cells as text, any numbers stored beside them, and notes. Columns are 0, 1, ..."""

    def first_rows(self) -> tuple[list[Record], list[str]]:
        self._cells, self._stored, notes = self.load()
        skip = self.options.skip or 0
        rows = self._cells.slice(skip, HEAD_ROWS).fill_null("").iter_rows()
        return [Record(line, list(row)) for line, row in enumerate(rows, skip + 1)], notes

    def raw_blocks(self, first_line: int, width: int, floats: set[int]) -> Iterator[Block]:
        def body(frame: pl.DataFrame, dtype: type[pl.DataType]) -> pl.DataFrame:
            absent = (pl.lit(None, dtype).alias(str(at)) for at in range(frame.width, width))
            return frame[first_line - 1 :].with_columns(absent)

        cells = body(self._cells, pl.String)
        stored = None if self._stored is None else body(self._stored, pl.Float64)
        yield Block(cells, first_line + np.arange(len(cells)), stored=stored)
