"""Sentences and tables, laid out for a terminal or as HTML. Users' text stays text in both."""

import math
from collections.abc import Iterator
from html import escape
from itertools import starmap
from typing import Any, NamedTuple

from nearbayes.core.messages import layout
from nearbayes.core.messages.marks import MarkedText

_WIDEST_CELL = 32
_FOR, _AGAINST = "0,114,178", "230,120,0"  # blue and orange, which most eyes tell apart


class TextTable(NamedTuple):
    header: list[str]
    rows: list[list[str]]
    align: str  # "<" or ">" for each column; the last sign repeats


Page = list[str | TextTable | MarkedText]  # A `layout.Bold` sentence is emphasised.


def as_text(page: Page, width: int) -> Iterator[str]:
    for block in page:
        if isinstance(block, TextTable):
            header, *rows = (
                [layout.clip(cell, _WIDEST_CELL) for cell in row]
                for row in (block.header, *block.rows)
            )
            fits = layout.room_after([header, *rows], width) >= -len(layout.GAP)
            yield from (
                layout.table(header, rows, block.align)
                if fits
                else layout.wide_table(header, rows, width)
            )
        elif isinstance(block, MarkedText):
            # A mark's parts are kept on one line by a space that `wrap` does not break at.
            pieces = (t if s is None else f"⟦{t}\xa0{s:+.2f}⟧" for t, s in block.pieces())
            for line in layout.wrap("".join(pieces), width - len(layout.GAP)):
                yield layout.GAP + line.replace("\xa0", " ")
        else:
            yield from map(type(block), layout.wrap(block, width))


def as_html(page: Page) -> str:
    return f'<div class="nearbayes-explanation">{"".join(map(_block, page))}</div>'


def _block(block: str | TextTable | MarkedText) -> str:
    if isinstance(block, MarkedText):
        return _marked(block)
    return _table(block) if isinstance(block, TextTable) else _sentence(block)


def _marked(block: MarkedText) -> str:
    strongest = max(abs(mark.strength) for mark in block.marks)

    def piece(text: str, strength: float | None) -> str:
        if strength is None:
            return _escaped(text)
        shade = (
            f"{_FOR if strength > 0 else _AGAINST},{0.12 + 0.38 * abs(strength) / strongest:.2f}"
        )
        style = f"background:rgba({shade});color:inherit;border-radius:3px;padding:0 2px"
        figure = f'<small style="color:inherit">{strength:+.2f}</small>'
        return f'<mark style="{style}">{_escaped(text)} {figure}</mark>'

    pieces = "".join(starmap(piece, block.pieces()))
    return f'<blockquote style="line-height:1.9">{pieces}</blockquote>'


def _sentence(text: str) -> str:
    if isinstance(text, layout.Bold):
        return f"<p><strong>{_escaped(text)}</strong></p>"
    return f"<p>{_escaped(text)}</p>" if text else ""


def _table(block: TextTable) -> str:
    signs = block.align.ljust(len(block.header), block.align[-1])
    sides = ["left" if sign == "<" else "right" for sign in signs]

    def line(tag: str, cells: list[str]) -> str:
        tagged = (
            f'<{tag} style="text-align:{side}">{_escaped(cell)}</{tag}>'
            for cell, side in zip(cells, sides, strict=True)
        )
        return f"<tr>{''.join(tagged)}</tr>"

    head, body = line("th", block.header), "".join(line("td", row) for row in block.rows)
    table = f"<table><thead>{head}</thead><tbody>{body}</tbody></table>"
    return f'<div style="overflow-x:auto">{table}</div>'


def _escaped(text: str) -> str:
    """A notebook typesets what lies between two dollar signs, unless an element parts them."""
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
