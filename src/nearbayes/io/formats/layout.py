"""Where the table is among a file's first rows: titles, the header, units and the first data."""

import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import pairwise, takewhile

from nearbayes.io.formats.declared_header import DECLARED_ROWS, Declared, declared_header
from nearbayes.io.formats.dialect import is_value
from nearbayes.io.formats.header import HeaderFinder, Record, uncommented, usual_length
from nearbayes.io.formats.part import Expected
from nearbayes.io.options import ReadOptions

_RULE = re.compile(r"[_+:|\s]*[-=][-=_+:|\s]*")


@dataclass(frozen=True)
class Layout:
    columns: dict[int, str]  # names by position; the positions left out are empty margins
    header: Record | None
    titles: list[Record]
    first_line: int  # of the data
    length: int  # the most cells that a row may have
    width: int  # the cells that most rows have, trailing separators counted
    remarks: list[tuple[str, int]]  # the guesses that deserve a notice, and their lines
    declared: Declared = field(default_factory=Declared)


def is_void(cells: list[str]) -> bool:
    """Whether a row is empty, or is a rule drawn in dashes. One dash in a cell is a value."""
    filled = [text for cell in cells if (text := cell.strip(" \t\x1a\u3000\u00a0"))]
    long = any("---" in cell or "===" in cell for cell in filled)
    return not filled or (long and all(map(_RULE.fullmatch, filled)))


def find_layout(
    head: list[Record], options: ReadOptions, expected: Expected, commas: bool
) -> Layout | None:
    """None if there are no rows. `commas` is whether they separate the cells."""
    skip = options.skip or 0
    lines = [
        Record(n, [c.lstrip("\ufeff").strip() for c in cells]) for n, cells in head if n > skip
    ]
    if not (rows := [row for row in lines if not is_void(row.cells)]):
        return None
    finder = HeaderFinder(rows, expected)
    top = [row.cells for row in lines if row.line >= rows[0].line]
    declared = declared_header(top) if options.header is not False else None
    declared = declared if options.header_rows in (None, DECLARED_ROWS) else None
    if (at := 0 if declared else _header_row(finder, options)) is None:
        start = 0 if options.skip is not None else finder.start
        doubtful = options.header is None and finder.is_doubtful(rows[start])
        width = len(options.names) if options.names else expected.width
        if expected.every_row and options.skip is None:
            return _without_header(lines, _first_whole(lines, rows[start]), width, doubtful)
        return _without_header(lines, rows[start], width, doubtful)

    header, remarks = rows[at], []
    under = [row for row in lines if row.line > header.line]
    if count := DECLARED_ROWS if declared else options.header_rows:
        more = under[: count - 1]
    else:
        more = list(takewhile(lambda row: finder.continues(header, row), rows[at + 1 : at + 4]))
        remarks = [("units", row.line) for row in more]
    unsure = (expected.every_row and not expected.named) or finder.may_be_data(header)
    if unsure and options.header is None:
        remarks.append(("taken", header.line))
    # A header of two tiers has some names only in the tier below or above.
    above = [row for row in rows[:at][-1:] if row.line == header.line - 1 and row.filled > 1]
    tiers = [] if declared else more if count else more[:1] + above
    last = (more or [header])[-1]
    under = [row for row in under if row.line > last.line]
    data = [row for row in under if not is_void(row.cells)]
    first = next(iter(under if expected.every_row else data), None)
    first_line = first.line if first else last.line + 1 + "".join(last.cells).count("\n")

    width = usual_length(data or [header])
    names = uncommented(header.cells, width)
    if len(names) == width - 1 and _has_row_names(data, width, commas):
        names = ["", *names]
        if len({row.cells[0] for row in data}) < len(data):
            remarks.append(("shifted", header.line))
    for tier in tiers:
        spare = tier.cells + [""] * len(names)
        names = [name or other for name, other in zip(names, spare, strict=False)]
    return Layout(
        _named_columns(names, data),
        Record(header.line, names),
        rows[:at],
        first_line,
        len(names),
        max(width, len(names)),
        remarks,
        declared or Declared(),
    )


def _header_row(finder: HeaderFinder, options: ReadOptions) -> int | None:
    if options.header is False:
        return None
    if options.skip is not None:
        return 0 if options.header or finder.opens_with_names() else None
    found = None if options.header_rows else finder.header()
    return finder.first_of_several_cells() if found is None and options.header else found


def _named_columns(names: list[str], data: list[Record]) -> dict[int, str]:
    filled = Counter(at for row in data for at, cell in enumerate(row.cells) if cell)
    last = max((at for at, name in enumerate(names) if name), default=-1)
    # An unnamed column right of the table would become the label, so remarks there are a margin.
    # Not so in a survey, which leaves many columns unnamed.
    is_survey = sum(not names[at] and filled[at] > 0 for at in range(1, last)) > 1
    kept = {
        at: " ".join(name.split("\n"))
        for at, name in enumerate(names)
        if name or filled[at] > (len(data) / 2 if at > last and not is_survey else 0)
    }
    return distinct_names(kept)


def _first_whole(lines: list[Record], data: Record) -> Record:
    """Above new rows with no header, a line with as many cells is a row and not a title."""
    length = usual_length([row for row in lines if row.line >= data.line])
    whole = (row for row in lines if len(row.cells) >= length and row.cells[0][:2] != "# ")
    return min(data, next(whole, data))


def _without_header(lines: list[Record], first: Record, width: int, doubtful: bool) -> Layout:
    titles = [row for row in lines if row.line < first.line and not is_void(row.cells)]
    data = [row for row in lines if row.line >= first.line and not is_void(row.cells)]
    length = usual_length(data)
    filled = {at for row in data for at, cell in enumerate(row.cells) if cell}
    if width:  # Cells count by position, so a blank one at either end must stay.
        length = max(length, min(width + 1, max(len(row.cells) for row in data)))
    stop = min(length, max(max(filled) + 1, width))
    start = min(min(filled), max(0, stop - width))
    columns = {at: f"x{at - start + 1}" for at in range(start, stop)}
    remarks = [("doubtful", first.line)] if doubtful else []
    return Layout(columns, None, titles, first.line, length, length, remarks)


def _has_row_names(data: list[Record], width: int, commas: bool) -> bool:
    """R leaves its row names out of the header. An unquoted 38,4 on each line must not pass."""
    full = [row.cells for row in data if len(row.cells) == width]
    firsts = [cells[0] for cells in full]
    if 2 * len(full) <= len(data) or not any(cells[-1] for cells in full):
        return False
    distinct = len(set(firsts)) == len(firsts)
    digits = [commas and all(map(str.isdecimal, column)) for column in zip(*full, strict=True)]
    if all(map(str.isdecimal, firsts)):
        counted = len(firsts) > 1 and all(int(a) + 1 == int(b) for a, b in pairwise(firsts))
        return distinct and (counted or not digits[1])
    if 2 * sum(map(is_value, firsts)) >= len(firsts):
        return False
    return (distinct and len(firsts) > 1) or not any(a and b for a, b in pairwise(digits))


def distinct_names(names: dict[int, str]) -> dict[int, str]:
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
