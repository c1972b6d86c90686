"""Sentences and tables, laid out for a terminal or as HTML. Users' text stays text in both."""

from collections.abc import Iterator
from html import escape
from typing import NamedTuple

from nearbayes.messages import layout

_WIDEST_CELL = 32


class Grid(NamedTuple):
    header: list[str]
    rows: list[list[str]]
    align: str  # "<" or ">" for each column; the last sign repeats


Page = list[str | Grid]  # A `layout.Bold` sentence is emphasised.


def as_text(page: Page, width: int) -> Iterator[str]:
    for block in page:
        if isinstance(block, Grid):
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
        else:
            yield from map(type(block), layout.wrap(block, width))


def as_html(page: Page) -> str:
    blocks = (_table(block) if isinstance(block, Grid) else _sentence(block) for block in page)
    return f'<div class="nearbayes-explanation">{"".join(blocks)}</div>'


def _sentence(text: str) -> str:
    if isinstance(text, layout.Bold):
        return f"<p><strong>{_escaped(text)}</strong></p>"
    return f"<p>{_escaped(text)}</p>" if text else ""


def _table(grid: Grid) -> str:
    signs = grid.align.ljust(len(grid.header), grid.align[-1])
    sides = ["left" if sign == "<" else "right" for sign in signs]

    def line(tag: str, cells: list[str]) -> str:
        tagged = (
            f'<{tag} style="text-align:{side}">{_escaped(cell)}</{tag}>'
            for cell, side in zip(cells, sides, strict=True)
        )
        return f"<tr>{''.join(tagged)}</tr>"

    head, body = line("th", grid.header), "".join(line("td", row) for row in grid.rows)
    table = f"<table><thead>{head}</thead><tbody>{body}</tbody></table>"
    return f'<div style="overflow-x:auto">{table}</div>'


def _escaped(text: str) -> str:
    """A notebook typesets what lies between two dollar signs, unless an element parts them."""
    return escape(layout.printable(text)).replace("$", "<span>$</span>")
