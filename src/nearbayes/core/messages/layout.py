"""Text for a terminal: wrapping, tables and figures. A Chinese character is two cells wide."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal

from rich.cells import cell_len, set_cell_size

GAP = "  "
NOTHING = "-"  # shown for a figure that is missing

# Control characters move the cursor or start escape sequences; the rest reorder or break a line.
UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


class Bold(str):
    """A line to emphasise. It is a type and not markup, so no user's text can imitate it."""


def printable(text: str) -> str:
    """Spell out, as Python would, every character that a terminal would obey."""
    return UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def clip(text: str, width: int) -> str:
    text = printable(text)
    return text if cell_len(text) <= width else set_cell_size(text, width - 1).rstrip() + "…"


def wrap(text: str, width: int) -> list[str]:
    """Break at spaces, or between Chinese characters, which have none."""
    lines = [""]
    for word in re.findall(r" *(?:[^ \u3000-\u9fff]+|.)[，。、；：）]?", printable(text)):
        if lines[-1] and cell_len(lines[-1] + word) > width:
            lines.append(word.lstrip(" "))
        else:
            lines[-1] += word
    return lines


def wrap_each(texts: Iterable[str], width: int) -> list[str]:
    return [line for text in texts for line in wrap(text, width)]


def table(header: Sequence[str], rows: Sequence[Sequence[str]], align: str) -> list[str]:
    """A heading and rows. `align` has "<" or ">" for each column, and its last sign repeats."""
    cells = [[printable(cell) for cell in row] for row in (header, *rows)]
    sizes = widths(cells)
    heading, *lines = (line(row, sizes, align) for row in cells)
    return [Bold(heading), *lines]


def wide_table(
    header: Sequence[str], rows: Sequence[Sequence[str]], width: int, gap: str = GAP
) -> Iterator[str]:
    """Row names and figures. Columns past `width` continue below, under the names again."""
    cells = [[printable(cell) for cell in row] for row in (header, *rows)]
    sizes = widths(cells)
    blocks = [[0]]  # the columns that are printed side by side
    used = sizes[0]
    for column in range(1, len(sizes)):
        if len(blocks[-1]) > 1 and used + len(gap) + sizes[column] > width:
            blocks.append([0])
            used = sizes[0]
        blocks[-1].append(column)
        used += len(gap) + sizes[column]
    for block in blocks:
        if block is not blocks[0]:
            yield ""
        block_sizes = [sizes[column] for column in block]
        block_rows = [[row[column] for column in block] for row in cells]
        heading, *lines = (line(row, block_sizes, "<>", gap) for row in block_rows)
        yield Bold(heading)
        yield from lines


def widths(rows: Sequence[Sequence[str]]) -> list[int]:
    return [max(map(cell_len, column)) for column in zip(*rows, strict=True)]


def room_after(rows: Sequence[Sequence[str]], width: int) -> int:
    """The width that is left for one more column."""
    return width - sum(size + len(GAP) for size in widths(rows))


def line(cells: Sequence[str], sizes: Sequence[int], align: str, gap: str = GAP) -> str:
    padded = []
    for cell, size, side in zip(cells, sizes, align.ljust(len(cells), align[-1]), strict=True):
        padding = " " * (size - cell_len(cell))
        padded.append(cell + padding if side == "<" else padding + cell)
    return gap.join(padded).rstrip(" ")


def percent(fraction: float) -> str:
    """To one decimal, but never rounded to a perfect or an empty score."""
    if math.isnan(fraction):
        return NOTHING
    if 0 < fraction < 0.0005:
        return "<0.1%"
    return ">99.9%" if 0.9995 <= fraction < 1 else f"{fraction:.1%}"


def percent_range(low: float, high: float) -> str:
    """Plainly rounded, since a dash before ">" would read as an arrow."""
    return NOTHING if math.isnan(low) else f"{low:.1%}-{high:.1%}"


def number(value: float, digits: int) -> str:
    """To `digits` significant digits or the whole integer part. Only extremes get an exponent."""
    if math.isnan(value):
        return NOTHING
    return f"{value:.0f}" if 10 ** (digits - 1) <= abs(value) < 1e15 else f"{value:.{digits}g}"


def amount(value: float, like: float | None = None, *, signed: bool = False) -> str:
    """A number in the target's units, such as 184,250 or 3.142 or 0.0001234.

    It has four significant digits, or its whole integer part. Given `like`, it has the decimals
    that this other amount would have, so that the figures of a table line up.
    """
    if math.isnan(value):
        return NOTHING
    sign = "+" if signed else ""
    size = abs(like or value)
    if not 0 < size < math.inf:
        return f"{value:{sign}z.0f}"
    exponent = Decimal(f"{size:.3e}").adjusted()  # after rounding, so that 9.9999 is 10.00
    if value and not (-6 <= exponent < 15 and abs(value) < 1e15):
        return f"{value:{sign}.3e}"
    decimals = max(0, 3 - exponent) if exponent >= -6 else 0
    text = f"{value:{sign}z,.{decimals}f}"
    return text if like or not decimals else text.rstrip("0").rstrip(".")
