"""Where the table is among a file's first rows: titles, the header, units and the first data."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from itertools import pairwise, takewhile

from nearbayes.table.files.dialect import is_value
from nearbayes.table.files.header import HeaderFinder, Record, uncommented, usual_length
from nearbayes.table.files.part import Expected

_RULE = re.compile(r"[-=_+:|\s]*(?:---|===)[-=_+:|\s]*")


@dataclass(frozen=True)
class Layout:
    columns: dict[int, str]  # names by position; the positions left out are empty margins
    header: Record | None
    titles: list[Record]
    units: list[Record]
    first_line: int  # of the data
    length: int  # the most cells that a row may have
    width: int  # the cells that most rows have, trailing separators counted
    doubtful: bool = False  # the first row of data may be a header after all


def is_void(cells: list[str]) -> bool:
    """Whether a row is empty, or is a rule drawn in dashes."""
    text = "".join(cells).strip(" \t\x1a\u3000\u00a0")
    return not text or _RULE.fullmatch(text) is not None


def find_layout(head: list[Record], header: bool | None, expected: Expected) -> Layout | None:
    """None if there are no rows."""
    rows = [Record(line, [cell.lstrip("\ufeff").strip() for cell in cells]) for line, cells in head]
    rows = [row for row in rows if not is_void(row.cells)]
    if not rows:
        return None
    finder = HeaderFinder(rows, expected)
    start, at = finder.start, None if header is False else finder.header()
    if at is None and not header:
        layout = _without_header(rows[:start], rows[start:], expected)
        return replace(layout, doubtful=header is None and finder.is_doubtful(rows[start]))
    at = start if at is None else at
    units = list(takewhile(finder.is_units, rows[at + 1 : at + 4]))
    return _with_header(rows[:at], rows[at], units, rows[at + 1 + len(units) :])


def _with_header(
    titles: list[Record], header: Record, units: list[Record], data: list[Record]
) -> Layout:
    width = usual_length(data or [header])
    names = uncommented(header.cells, width)
    if len(names) == width - 1 and _has_row_names(data, width):
        names = ["", *names]
    # A header of two tiers has some names only in the tier above or below.
    tiers = units[:1] + [
        row for row in titles[-1:] if row.line == header.line - 1 and row.filled > 1
    ]
    for tier in tiers:
        spare = tier.cells + [""] * len(names)
        names = [name or other for name, other in zip(names, spare, strict=False)]
    filled = Counter(at for row in data for at, cell in enumerate(row.cells) if cell)
    last = max(at for at, name in enumerate(names) if name)
    # An unnamed column right of the table would become the label, so remarks there are a margin.
    kept = {
        at: " ".join(name.split("\n"))
        for at, name in enumerate(names)
        if name or filled[at] > (len(data) / 2 if at > last else 0)
    }
    first_line = data[0].line if data else (units or [header])[-1].line + 1
    first_line += 0 if data else sum(cell.count("\n") for cell in header.cells)
    header = Record(header.line, names)
    return Layout(
        _distinct(kept), header, titles, units, first_line, len(names), max(width, len(names))
    )


def _without_header(titles: list[Record], data: list[Record], expected: Expected) -> Layout:
    length = usual_length(data)
    filled = {at for row in data for at, cell in enumerate(row.cells) if cell}
    if expected.width:  # Cells count by position, so a blank one at either end must stay.
        length = max(length, min(expected.width + 1, max(len(row.cells) for row in data)))
    stop = min(length, max(max(filled) + 1, expected.width))
    start = min(min(filled), max(0, stop - expected.width))
    columns = {at: f"x{at - start + 1}" for at in range(start, stop)}
    return Layout(columns, None, titles, [], data[0].line, length, length)


def _has_row_names(data: list[Record], width: int) -> bool:
    """R leaves its row names out of the header. An unquoted 38,4 on each line must not pass."""
    full = [row.cells for row in data if len(row.cells) == width]
    firsts = [cells[0] for cells in full]
    if not (2 * len(full) > len(data) and len(set(firsts)) == len(firsts) > 1):
        return False
    if not all(map(str.isdecimal, firsts)):
        return any(cells[-1] for cells in full) and not any(map(is_value, firsts))
    counted = all(int(a) + 1 == int(b) for a, b in pairwise(firsts))
    split_number = all(cells[1].isdecimal() for cells in full)
    return any(cells[-1] for cells in full) and (counted or not split_number)


def _distinct(names: dict[int, str]) -> dict[int, str]:
    """Name the unnamed and number the repeated, leaving every other name as it is."""
    taken, given = set(names.values()), {}
    seen: set[str] = set()
    for order, (at, name) in enumerate(names.items(), 1):
        if not name or name in seen:
            stem = name or ("index" if order == 1 else f"x{order}")
            name, copy = stem, 1
            while name in taken:
                name = f"{stem}_{(copy := copy + 1)}"
        given[at] = name
        seen.add(name)
        taken.add(name)
    return given
