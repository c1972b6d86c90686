"""A page of sentences and tables, rendered for a terminal or as HTML. Users' text is escaped."""

import math
import re
from collections.abc import Iterator
from html import escape
from typing import Any, NamedTuple

from nearbayes.core.messages import layout

MAX_CELL_WIDTH = 32
# A text longer than this, in characters, keeps only some context around each highlight.
_MAX_FULL_TEXT_LENGTH = 400
_CONTEXT_LENGTH = 24
# Blue and orange, which most colour-blind readers tell apart.
_POSITIVE_RGB = "0,114,178"
_NEGATIVE_RGB = "230,120,0"
_NO_BREAK_SPACE = "\xa0"


class TextTable(NamedTuple):
    header: list[str]
    rows: list[list[str]]
    align: str  # "<" or ">" for each column; the last sign repeats


class Highlight(NamedTuple):
    start: int
    end: int
    strength: float  # positive or negative


class HighlightedText(NamedTuple):
    """A user's text in which some spans are highlighted."""

    text: str
    highlights: list[Highlight]  # in order
    like: float | None = None  # for amounts, as `layout.amount` takes it; None for log odds

    def figure(self, strength: float) -> str:
        if self.like is None:
            return f"{strength:+.2f}"
        return layout.amount(strength, self.like, signed=True)

    def spans(self) -> Iterator[tuple[str, float | None]]:
        """The text on one line, in spans. Each comes with its strength if it is highlighted."""
        position = 0
        for start, end, strength in self.highlights:
            yield self._context(position, start), None
            yield _collapse_spaces(self.text[max(start, position) : end]), strength
            position = end
        yield self._context(position, len(self.text)), None

    def _context(self, start: int, end: int) -> str:
        """The text between two highlights. If it is long, an ellipsis replaces its middle."""
        context = _collapse_spaces(self.text[start:end])
        if len(self.text) <= _MAX_FULL_TEXT_LENGTH or len(context) <= 3 * _CONTEXT_LENGTH:
            return context
        # A word that is cut through is dropped.
        tail = re.sub(r"^[!-~]* ", "", context[-_CONTEXT_LENGTH:]) if end < len(self.text) else ""
        if not start:
            return f"… {tail}"
        head = re.sub(r" [!-~]*$", "", context[:_CONTEXT_LENGTH])
        return f"{head} … {tail}"


PageBlock = str | TextTable | HighlightedText  # A `layout.Bold` sentence is emphasised.
Page = list[PageBlock]


def as_text(page: Page, width: int) -> Iterator[str]:
    for block in page:
        if isinstance(block, TextTable):
            yield from _table_as_text(block, width)
        elif isinstance(block, HighlightedText):
            yield from _highlights_as_text(block, width)
        elif isinstance(block, layout.Bold):
            yield from map(layout.Bold, layout.wrap(block, width))
        else:
            yield from layout.wrap(block, width)


def as_html(page: Page) -> str:
    parts = []
    for block in page:
        if isinstance(block, TextTable):
            parts.append(_table_as_html(block))
        elif isinstance(block, HighlightedText):
            parts.append(_highlights_as_html(block))
        elif isinstance(block, layout.Bold):
            parts.append(f"<p><strong>{_escaped(block)}</strong></p>")
        elif block:
            parts.append(f"<p>{_escaped(block)}</p>")
    return f'<div class="nearbayes-explanation">{"".join(parts)}</div>'


def _collapse_spaces(text: str) -> str:
    return re.sub(r"\s+", " ", text)


def _table_as_text(table: TextTable, width: int) -> Iterator[str]:
    header = [layout.clip(cell, MAX_CELL_WIDTH) for cell in table.header]
    rows = [[layout.clip(cell, MAX_CELL_WIDTH) for cell in row] for row in table.rows]
    if layout.room_after([header, *rows], width) >= -len(layout.GAP):
        yield from layout.table(header, rows, table.align)
    else:
        yield from layout.wide_table(header, rows, width)


def _highlights_as_text(block: HighlightedText, width: int) -> Iterator[str]:
    spans = [
        text if strength is None else f"⟦{text}{_NO_BREAK_SPACE}{block.figure(strength)}⟧"
        for text, strength in block.spans()
    ]
    for line in layout.wrap("".join(spans), width - len(layout.GAP)):
        yield layout.GAP + line.replace(_NO_BREAK_SPACE, " ")


def _table_as_html(table: TextTable) -> str:
    signs = table.align.ljust(len(table.header), table.align[-1])
    sides = ["left" if sign == "<" else "right" for sign in signs]

    def html_row(tag: str, cells: list[str]) -> str:
        elements = (
            f'<{tag} style="text-align:{side}">{_escaped(cell)}</{tag}>'
            for cell, side in zip(cells, sides, strict=True)
        )
        return f"<tr>{''.join(elements)}</tr>"

    head = html_row("th", table.header)
    body = "".join(html_row("td", row) for row in table.rows)
    html = f"<table><thead>{head}</thead><tbody>{body}</tbody></table>"
    return f'<div style="overflow-x:auto">{html}</div>'


def _highlights_as_html(block: HighlightedText) -> str:
    max_strength = max(abs(highlight.strength) for highlight in block.highlights)
    parts = []
    for text, strength in block.spans():
        if strength is None:
            parts.append(_escaped(text))
            continue
        rgb = _POSITIVE_RGB if strength > 0 else _NEGATIVE_RGB
        alpha = 0.12 + 0.38 * abs(strength) / max_strength
        style = f"background:rgba({rgb},{alpha:.2f});color:inherit;border-radius:3px;padding:0 2px"
        figure = f'<small style="color:inherit">{block.figure(strength)}</small>'
        parts.append(f'<mark style="{style}">{_escaped(text)} {figure}</mark>')
    return f'<blockquote style="line-height:1.9">{"".join(parts)}</blockquote>'


def _escaped(text: str) -> str:
    """A notebook typesets text between two dollar signs as maths, unless they are in elements."""
    return escape(layout.printable(text)).replace("$", "<span>$</span>")


def as_json_types(value: Any) -> Any:
    """The same data in JSON's types, which have no arrays, NaN or infinity."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: as_json_types(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_json_types(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
