"""The parts that a report is made of, and their HTML."""

import io
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import matplotlib
from markupsafe import Markup
from matplotlib.figure import Figure

from nearbayes.core.messages.layout import clip, printable
from nearbayes.core.messages.page import PageBlock, TextTable
from nearbayes.core.messages.wording import join_sentences
from nearbayes.evaluation.report.style import THEME_VARIABLES
from nearbayes.evaluation.report.tables import breakable, page_html, table_html

_NAME_WIDTH = 60
_OPTION = re.compile(r"(?<![\w-])--[a-z][a-z-]{2,12}\b")


class Tile(NamedTuple):
    label: str
    figure: str
    remark: str = ""


class Overview(NamedTuple):
    """The first screen."""

    headline: str
    tiles: list[Tile]
    paragraphs: list[list[str]]  # of sentences


class Heading(str):
    """Within a section."""


class Note(str):
    """Small print, such as what a term means."""


class MarkedTable(NamedTuple):
    table: TextTable
    marked: int | None = None  # the row that stands out
    bars: Sequence[float] = ()  # each row's, from 0 to 1


class Chart(NamedTuple):
    figure: Figure
    alternative: str  # what it shows, for a reader who cannot see it
    caption: str = ""  # under it, and at the end of the alternative
    title: str = ""  # above it, where a long name can wrap


Block = PageBlock | MarkedTable | list[Chart]  # The charts of a list stand side by side.


class Section(NamedTuple):
    anchor: str
    title: str
    blocks: list[Block]


def short(name: str) -> str:
    """A column's or a class's name, to be used in a sentence."""
    return clip(name, _NAME_WIDTH)


def block_html(block: Block, chart_numbers: Iterator[int]) -> Markup:
    if isinstance(block, Heading):
        return Markup("<h3>{}</h3>").format(printable(block))
    if isinstance(block, Note):
        return Markup('<p class="note">{}</p>').format(printable(block))
    if isinstance(block, MarkedTable):
        return table_html(*block)
    if isinstance(block, list):
        figures = [_chart_html(chart, next(chart_numbers)) for chart in block]
        return Markup('<div class="grid">{}</div>').format(Markup().join(figures))
    if type(block) is str:
        return _paragraph_html(block) if block else Markup()
    return page_html([block])


def _paragraph_html(text: str) -> Markup:
    """An option is marked, or a line could end in its two hyphens."""
    escaped = Markup.escape(printable(text))
    return Markup("<p>{}</p>").format(Markup(_OPTION.sub(r"<code>\g<0></code>", str(escaped))))


def _chart_html(chart: Chart, chart_number: int) -> Markup:
    """Text stays text. The number keeps this chart's ids apart from the others' in the page."""
    buffer = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": str(chart_number)}):
        chart.figure.savefig(buffer, format="svg", dpi=150, transparent=True)
    svg = re.sub(r"(?s)^.*?<svg|<metadata>.*?</metadata>", "", buffer.getvalue())
    svg = re.sub(r'(?<=<g) id="[^"]*"', "", svg)
    svg = re.sub(r"<[^<>]*>", _in_theme_colors, svg)
    alternative = printable(join_sentences([chart.alternative, chart.caption]))
    html = Markup('<svg role="img" aria-label="{}"').format(alternative) + Markup(svg)
    if chart.title:
        html = Markup("<strong>{}</strong>").format(breakable(printable(chart.title))) + html
    if chart.caption:
        html += Markup("<figcaption>{}</figcaption>").format(printable(chart.caption))
    return Markup("<figure>{}</figure>").format(html)


def _in_theme_colors(tag: re.Match[str]) -> str:
    """The page's variables replace the fixed colours, so that a chart follows the dark theme."""
    text = tag[0]
    for color, variable in THEME_VARIABLES.items():
        text = text.replace(color, f"var({variable})")
    return text
