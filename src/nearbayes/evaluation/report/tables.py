"""Tables as HTML that is whole on paper and on a phone, whatever the names in them."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from markupsafe import Markup
from rich.cells import cell_len

from nearbayes.core.messages.layout import clip
from nearbayes.core.messages.page import Page, TextTable, as_html

# Widths are in characters. These two are what base.css fits on A4, and on a screen of 360 px.
_PAPER_WIDTH = 92
_PHONE_WIDTH = 46
_PADDING = 2
_MAX_WORD_WIDTH = 20  # A longer word may be broken, at its own separators if it has any.
_BROKEN_WORD_WIDTH = 12  # of one that has none, as `.long` in base.css has it
_MAX_CELL_WIDTH = 200
_BREAKS = re.compile(" +|(?<=[，、；。])")
_SEPARATORS = re.compile(r"(?<=[_/])|(?<=\D[.:])|(?<=[a-z])(?=[A-Z])")


class _Column(NamedTuple):
    heading: str
    cells: list[str]
    is_figure: bool

    @property
    def width(self) -> int:
        """The least that it can take."""
        return max(map(_least_width, [self.heading, *self.cells])) + _PADDING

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

    Columns that paper has no room for continue below.
    """
    signs = table.align.ljust(len(table.header), table.align[-1])
    columns = []
    for position, heading in enumerate(table.header):
        cells = [clip(row[position].strip(), _MAX_CELL_WIDTH) for row in table.rows]
        columns.append(_Column(clip(heading, _MAX_CELL_WIDTH), cells, signs[position] == ">"))
    columns[1:] = [column for column in columns[1:] if not column.is_terminal_bar]
    return Markup("\n").join(_part_html(part, marked, bars) for part in _parts(columns))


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
        if len(part) > 1 and _width([*part, column]) > _PAPER_WIDTH:
            yield part
            part = [names]
        part.append(column)
    yield part


def _part_html(columns: list[_Column], marked: int | None, bars: Sequence[float]) -> Markup:
    stacks = _width(columns) > _PHONE_WIDTH
    headings = [_cell_html("th", column.heading, column, scope="col") for column in columns]
    names, *others = columns
    rows = []
    for index, name in enumerate(names.cells):
        cells = [_cell_html("th", name, names, scope="row")]
        for column in others:
            label = {"data-label": column.heading} if stacks else {}
            cells.append(_cell_html("td", column.cells[index], column, **label))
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


def _width(columns: list[_Column]) -> int:
    return sum(column.width for column in columns)


def _least_width(text: str) -> int:
    if _widest_word(text) <= _MAX_WORD_WIDTH:
        return _widest_word(text)
    widest = _widest_piece(text)
    return widest if widest <= _MAX_WORD_WIDTH else _BROKEN_WORD_WIDTH


def _widest_piece(text: str) -> int:
    return max(map(_widest_word, _SEPARATORS.split(text)))


def _widest_word(text: str) -> int:
    return max(map(cell_len, _BREAKS.split(text)))
