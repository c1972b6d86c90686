"""Text files and sheets, in which the table has to be found among titles, totals and notes."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Iterator

from nearbayes.messages import say
from nearbayes.table.files.body import Body
from nearbayes.table.files.header import Record
from nearbayes.table.files.layout import find_layout
from nearbayes.table.files.part import Block, Heading, Part


class LaidOut(Part):
    keeps_blanks = True  # False if a blank cell leaves no trace, as between runs of spaces

    @abstractmethod
    def first_rows(self) -> tuple[list[Record], list[str]]:
        """The rows to study, and notes on what was assumed."""

    @abstractmethod
    def raw_blocks(self, first_line: int, width: int, floats: set[int]) -> Iterator[Block]:
        """Every row from `first_line` on, in at least `width` columns."""

    def open(self) -> Heading:
        head, notes = self.first_rows()
        if (layout := find_layout(head, self.options.header, self.expected)) is None:
            return Heading(self.name, [], notes)
        self._layout, header = layout, layout.header
        notes += [say("header on line {line}", line=header.line) if header else say("no header")]
        if layout.titles:
            notes.append(say("title rows skipped: {count}", count=len(layout.titles)))
        return Heading(self.name, list(layout.columns.values()), notes, has_header=bool(header))

    def positions(self) -> dict[str, int]:
        return {name: at for at, name in self._layout.columns.items()}

    def place(self, line: int) -> str:
        return say("line {number}", number=line)

    def blocks(self, floats: set[int]) -> Iterator[Block]:
        layout, held = self._layout, None  # One is held back, as only the last can end in a footer.
        counts: Counter[str] = Counter()
        first_lines: dict[str, int] = {}

        def remark(reason: str, line: int) -> None:
            counts[reason] += 1
            first_lines.setdefault(reason, line)

        for row in layout.units:
            remark("units", row.line)
        if layout.doubtful:
            remark("doubtful", layout.first_line)
        for block in self.raw_blocks(layout.first_line, layout.width, floats):
            if len(block := Body(block, layout, remark).without_interruptions()):
                if held is not None:
                    yield Body(held, layout, remark).checked(self.name, self.keeps_blanks)
                held = block
        if held is not None:
            held = Body(held, layout, remark).without_footer(self.expected.is_level)
            yield Body(held, layout, remark).checked(self.name, self.keeps_blanks)
        self.notices += [self._notice(why, first_lines[why], n) for why, n in counts.items()]

    def _notice(self, reason: str, line: int, count: int) -> str:
        told = {
            "units": say("left out as units or a second header"),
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
