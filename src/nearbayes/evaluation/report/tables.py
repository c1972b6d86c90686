"""Tables as HTML that is whole on paper and on a phone, whatever the names in them."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from markupsafe import Markup
from rich.cells import cell_len

from nearbayes.core.messages.layout import clip
from nearbayes.core.messages.page import Page, TextTable, as_html


class _Viewport(NamedTuple):
    width: float
    padding: float  # of a cell, on both sides together
    heading_size: float


# In ems of a table's text, as base.css sets it on A4 and on a phone.
_PAPER = _Viewport(width=61, padding=1.2, heading_size=1)
_PHONE = _Viewport(width=29, padding=0.5, heading_size=0.85)
_BROKEN_WORD_EMS = 7  # the least width of a `.long` cell
# In characters. A longer word may be broken, at its own separators if it has any.
_MAX_WORD_WIDTH = 20
_MAX_CELL_WIDTH = 200
_BREAKS = re.compile(" +|(?<=[，、；。）])|(?=（)")
_SEPARATORS = re.compile(r"(?<=[_/])|(?<=\D[.:])|(?<=[a-z])(?=[A-Z])")


class _Column(NamedTuple):
    heading: str
    cells: list[str]
    is_figure: bool

    def least_width(self, viewport: _Viewport) -> float:
        heading = viewport.heading_size * _least_ems(self.heading)
        return max([heading, *map(_least_ems, self.cells)]) + viewport.padding

    @property
    def is_terminal_bar(self) -> bool:
        """Whether it is drawn in characters, which line up only in a terminal."""
        return not self.heading and not "".join(self.cells).strip("■│ ")


def page_html(page: Page) -> Markup:
    """As `as_html`, with tables that do not scroll."""
    return Markup("\n").join(
        table_html(block) if isinstance(block, TextTable) else Markup(as_html([block]))
        for block in page
        if block
    )


def table_html(table: TextTable, marked: int | None = None, bars: Sequence[float] = ()) -> Markup:
    """The row at `marked` stands out, and each ends in any bar of its own, from 0 to 1.

    Columns that paper has no room for continue below. A first column with gaps names groups of
    rows, as in a points table, and each name then gets a line of its own.
    """
    signs = table.align.ljust(len(table.header), table.align[-1])
    columns = []
    for position, heading in enumerate(table.header):
        cells = [clip(row[position].strip(), _MAX_CELL_WIDTH) for row in table.rows]
        columns.append(_Column(clip(heading, _MAX_CELL_WIDTH), cells, signs[position] == ">"))
    columns[1:] = [column for column in columns[1:] if not column.is_terminal_bar]
    groups = [""] * len(table.rows)
    if len(columns) > 2 and not all(columns[0].cells):
        groups = columns.pop(0).cells
    return Markup("\n").join(_part_html(part, marked, bars, groups) for part in _parts(columns))


def breakable(text: str) -> Markup:
    """Escaped, with a chance to break after each separator of a long name such as a_b_c."""
    if _widest_word(text) <= _MAX_WORD_WIDTH:
        return Markup.escape(text)
    return Markup("<wbr>").join(filter(None, _SEPARATORS.split(text)))


def _parts(columns: list[_Column]) -> Iterator[list[_Column]]:
    """Each starts with the first column, which names the rows."""
    names, *others = columns
    part = [names]
    for column in others:
        if len(part) > 1 and not _fit([*part, column], _PAPER):
            yield part
            part = [names]
        part.append(column)
    yield part


def _part_html(
    columns: list[_Column], marked: int | None, bars: Sequence[float], groups: list[str]
) -> Markup:
    stacks = not _fit(columns, _PHONE)
    headings = [_cell_html("th", column.heading, column, scope="col") for column in columns]
    names, *others = columns

    def label(column: _Column) -> dict[str, str]:
        """What a card shows in place of the heading."""
        return {"data-label": column.heading} if stacks else {}

    rows = []
    for index, name in enumerate(names.cells):
        if groups[index]:
            rows.append(_group_html(groups[index], len(columns)))
        cells = [_cell_html("th", name, names, scope="row", **label(names))]
        for column in others:
            cells.append(_cell_html("td", column.cells[index], column, **label(column)))
        if bars:
            cells.append(_bar_html(bars[index]))
        rows.append(_element("tr", cells, {"class": "marked" if index == marked else ""}))
    if bars:
        headings.append(_element("th", []))
    head = _element("thead", [_element("tr", headings)])
    classes = "whole-words stacks" if stacks else "whole-words"
    return _element("table", [head, _element("tbody", rows)], {"class": classes})


def _cell_html(tag: str, text: str, column: _Column, **attributes: str) -> Markup:
    classes = ["n"] if column.is_figure else []
    if _widest_piece(text) > _MAX_WORD_WIDTH:
        classes.append("long")
    return _element(tag, [breakable(text)], attributes | {"class": " ".join(classes)})


def _group_html(name: str, n_columns: int) -> Markup:
    cell = _element("th", [breakable(name)], {"colspan": str(n_columns), "class": "long"})
    return _element("tr", [cell], {"class": "group"})


def _bar_html(length: float) -> Markup:
    bar = _element("i", [], {"style": f"width: {length:.1%}"})
    return _element("td", [bar], {"class": "bar"})


def _element(
    tag: str, children: Sequence[Markup], attributes: dict[str, str] | None = None
) -> Markup:
    written = Markup().join(
        Markup(' {}="{}"').format(name, value)
        for name, value in (attributes or {}).items()
        if value
    )
    return Markup("<{0}{1}>{2}</{0}>").format(tag, written, Markup().join(children))


def _fit(columns: list[_Column], viewport: _Viewport) -> bool:
    return sum(column.least_width(viewport) for column in columns) <= viewport.width


def _least_ems(text: str) -> float:
    if _widest_piece(text) > _MAX_WORD_WIDTH:
        return _BROKEN_WORD_EMS
    pieces = [text] if _widest_word(text) <= _MAX_WORD_WIDTH else _SEPARATORS.split(text)
    return max(sum(map(_ems, word)) for piece in pieces for word in _BREAKS.split(piece))


def _ems(character: str) -> float:
    """Its width in DejaVu Sans, roughly. That is the widest of the usual system fonts."""
    if cell_len(character) > 1 or character in "%@MWmw":
        return 1
    if character in "fijlrt.,:;-()":
        return 0.4
    return 0.8 if character.isupper() or character in "+<>" else 0.66


def _widest_piece(text: str) -> int:
    return max(map(_widest_word, _SEPARATORS.split(text)))


def _widest_word(text: str) -> int:
    return max(map(cell_len, _BREAKS.split(text)))
