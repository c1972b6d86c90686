"""Where the table is among a file's first rows: titles, the header, units and the first data."""

import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import pairwise, takewhile
from typing import Literal

from nearbayes.cells.conventions import Kind
from nearbayes.io.formats.base import SchemaHints
from nearbayes.io.formats.dialect import looks_numeric
from nearbayes.io.formats.header import GridRow, HeaderFinder, strip_comment_mark, usual_length
from nearbayes.io.options import ReadOptions

# A guess about a row that the user should hear of. `grid.py` has the words for each.
RowIssue = Literal[
    "units",
    "header may be data",
    "data may be header",
    "unnamed first column",
    "totals",
    "totals kept",
    "note",
    "repeated header",
    "margin",
    "short row",
]

_HORIZONTAL_RULE = re.compile(r"[_+:|\s]*[-=][-=_+:|\s]*")
# Orange and Qualtrics write headers of three rows. Orange's are names, types and flags.
_TYPED_HEADER_ROWS = 3
_ORANGE_KINDS: dict[str, Kind] = {
    **dict.fromkeys(["c", "continuous"], "number"),
    **dict.fromkeys(["d", "discrete", "s", "string", "text"], "category"),
    **dict.fromkeys(["t", "time"], "date"),
}
_ORANGE_TARGET_FLAGS = {"c", "class"}
_ORANGE_UNUSED_FLAGS = {"m", "meta", "i", "ignore", "w", "weight"}


@dataclass(frozen=True)
class TypedHeader:
    """What a header of three rows declares about the columns, by position."""

    kinds: dict[int, Kind] = field(default_factory=dict)
    target: int | None = None
    unused: list[int] = field(default_factory=list)


@dataclass(frozen=True)
class TableLayout:
    columns: dict[int, str]  # names by position; the other positions are empty margins
    header: GridRow | None
    titles: list[GridRow]
    first_line: int  # of the data
    max_length: int  # A row with a filled cell beyond this many is an error.
    width: int  # the cells that most rows have, counting trailing separators
    issues: list[tuple[RowIssue, int]]  # each with its line
    typed_header: TypedHeader = field(default_factory=TypedHeader)


def is_empty_row(cells: list[str]) -> bool:
    """Whether a row is empty, or is a line drawn in dashes. One dash in a cell is a value."""
    trimmed = (cell.strip(" \t\x1a\u3000\u00a0") for cell in cells)
    filled = [cell for cell in trimmed if cell]
    has_long_dashes = any("---" in cell or "===" in cell for cell in filled)
    return not filled or (has_long_dashes and all(map(_HORIZONTAL_RULE.fullmatch, filled)))


def find_layout(
    head: list[GridRow], options: ReadOptions, hints: SchemaHints, comma_separated: bool
) -> TableLayout | None:
    """None if there are no rows."""
    all_rows = [_trim(row) for row in head if row.line > (options.skip or 0)]
    rows = _non_empty(all_rows)
    if not rows:
        return None
    finder = HeaderFinder(rows, hints)
    typed_header = None
    if options.header is not False and options.header_rows in (None, _TYPED_HEADER_ROWS):
        typed_header = _parse_typed_header([row for row in all_rows if row.line >= rows[0].line])
    index = 0 if typed_header else _header_index(finder, options)
    if index is None:
        return _headerless_layout(all_rows, finder, options, hints)

    header = rows[index]
    titles = rows[:index]
    issues: list[tuple[RowIssue, int]] = []
    n_header_rows = _TYPED_HEADER_ROWS if typed_header else options.header_rows
    if n_header_rows:
        subheaders = [row for row in all_rows if row.line > header.line][: n_header_rows - 1]
        fallbacks = [] if typed_header else subheaders
    else:
        next_rows = rows[index + 1 : index + 4]
        subheaders = list(takewhile(lambda row: finder.continues_header(header, row), next_rows))
        issues += [("units", row.line) for row in subheaders]
        # A header of two tiers has some of its names only in the row below or above.
        fallbacks = subheaders[:1]
        if titles and titles[-1].line == header.line - 1 and titles[-1].n_filled > 1:
            fallbacks.append(titles[-1])
    is_unsure = (hints.keep_all_rows and not hints.has_header) or finder.may_be_data(header)
    if is_unsure and options.header is None:
        issues.append(("header may be data", header.line))

    last_header = subheaders[-1] if subheaders else header
    below = [row for row in all_rows if row.line > last_header.line]
    data = _non_empty(below)
    if first_rows := below if hints.keep_all_rows else data:
        first_line = first_rows[0].line
    else:
        first_line = last_header.line + 1 + "".join(last_header.cells).count("\n")

    width = usual_length(data or [header])
    names = strip_comment_mark(header.cells, width)
    if len(names) == width - 1 and _has_row_names(data, width, comma_separated):
        names = ["", *names]
        if len({row.cells[0] for row in data}) < len(data):
            issues.append(("unnamed first column", header.line))
    for row in fallbacks:
        for position, cell in enumerate(row.cells[: len(names)]):
            names[position] = names[position] or cell
    return TableLayout(
        columns=_named_columns(names, data),
        header=GridRow(header.line, names),
        titles=titles,
        first_line=first_line,
        max_length=len(names),
        width=max(width, len(names)),
        issues=issues,
        typed_header=typed_header or TypedHeader(),
    )


def unique_names(names: dict[int, str]) -> dict[int, str]:
    """Name the unnamed columns and number the repeats, leaving every other name as it is."""
    reserved = set(names.values())
    used: set[str] = set()
    unique = {}
    for number, (position, name) in enumerate(names.items(), 1):
        if not name or name in used:
            stem = name or ("index" if number == 1 else f"x{number}")
            name = stem
            suffix = 1
            while name in reserved:
                suffix += 1
                name = f"{stem}_{suffix}"
        unique[position] = name
        used.add(name)
        reserved.add(name)
    return unique


def _trim(row: GridRow) -> GridRow:
    return GridRow(row.line, [cell.lstrip("\ufeff").strip() for cell in row.cells])


def _non_empty(rows: list[GridRow]) -> list[GridRow]:
    return [row for row in rows if not is_empty_row(row.cells)]


def _header_index(finder: HeaderFinder, options: ReadOptions) -> int | None:
    if options.header is False:
        return None
    if options.skip is not None:
        return 0 if options.header or finder.first_row_is_header() else None
    index = None if options.header_rows else finder.find_header()
    if index is None and options.header:
        return finder.first_row_under_titles()
    return index


def _named_columns(names: list[str], data: list[GridRow]) -> dict[int, str]:
    """The columns that have a name or hold data."""
    n_filled = Counter(position for row in data for position, cell in enumerate(row.cells) if cell)
    last_named = max((position for position, name in enumerate(names) if name), default=-1)
    n_gaps = sum(
        not names[position] and n_filled[position] > 0 for position in range(1, last_named)
    )
    is_survey = n_gaps > 1
    columns = {}
    for position, name in enumerate(names):
        # Occasional remarks to the right of the table would become the target, so they are dropped.
        # A survey is the exception, since it leaves many columns unnamed.
        may_be_margin = position > last_named and not is_survey
        if name or n_filled[position] > (len(data) / 2 if may_be_margin else 0):
            columns[position] = name.replace("\n", " ")
    return unique_names(columns)


def _headerless_layout(
    all_rows: list[GridRow], finder: HeaderFinder, options: ReadOptions, hints: SchemaHints
) -> TableLayout:
    rows = _non_empty(all_rows)
    first = rows[finder.start if options.skip is None else 0]
    may_be_header = options.header is None and finder.may_be_header(first)
    if hints.keep_all_rows and options.skip is None:
        first = _first_complete_row(all_rows, first)
    data = [row for row in rows if row.line >= first.line]

    length = usual_length(data)
    n_expected = len(options.names) if options.names else hints.n_columns
    if n_expected:  # Columns are matched by position, so an empty one at either end must stay.
        longest = max(len(row.cells) for row in data)
        length = max(length, min(n_expected + 1, longest))
    filled = {position for row in data for position, cell in enumerate(row.cells) if cell}
    stop = min(length, max(max(filled) + 1, n_expected))
    start = min(min(filled), max(0, stop - n_expected))
    return TableLayout(
        columns={position: f"x{position - start + 1}" for position in range(start, stop)},
        header=None,
        titles=[row for row in rows if row.line < first.line],
        first_line=first.line,
        max_length=length,
        width=length,
        issues=[("data may be header", first.line)] if may_be_header else [],
    )


def _first_complete_row(all_rows: list[GridRow], first_data: GridRow) -> GridRow:
    """Above rows to predict that have no header, a line with as many cells is not a title."""
    length = usual_length([row for row in all_rows if row.line >= first_data.line])
    for row in all_rows:
        is_complete = len(row.cells) >= length and not row.cells[0].startswith("# ")
        if is_complete and row.line < first_data.line:
            return row
    return first_data


def _has_row_names(data: list[GridRow], width: int, comma_separated: bool) -> bool:
    """R leaves its row names out of the header. An unquoted 38,4 on each line looks the same."""
    full_rows = [row.cells for row in data if len(row.cells) == width]
    if 2 * len(full_rows) <= len(data) or not any(cells[-1] for cells in full_rows):
        return False
    names = [cells[0] for cells in full_rows]
    all_distinct = len(set(names)) == len(names)
    # Two such columns side by side may be the halves of one number.
    may_be_half = [
        comma_separated and all(map(str.isdecimal, column))
        for column in zip(*full_rows, strict=True)
    ]
    if all(map(str.isdecimal, names)):
        steps = {int(lower) - int(upper) for upper, lower in pairwise(names)}
        return all_distinct and (steps == {1} or not may_be_half[1])
    if 2 * sum(map(looks_numeric, names)) >= len(names):
        return False
    has_split_number = any(left and right for left, right in pairwise(may_be_half))
    return (all_distinct and len(names) > 1) or not has_split_number


def _parse_typed_header(rows: list[GridRow]) -> TypedHeader | None:
    """None if the first rows are not a header of Orange or Qualtrics."""
    if len(rows) < _TYPED_HEADER_ROWS:
        return None
    _, types, third, *data = (row.cells for row in rows)
    if third and third[0].startswith('{"ImportId"'):  # Qualtrics declares nothing of use.
        return TypedHeader()
    if not _are_orange_types(types):
        return None
    flags = list(map(_orange_flags, third))
    all_flagged = len(flags) >= len(types) and all(flags)
    unknown_flags = set().union(*flags) - _ORANGE_TARGET_FLAGS - _ORANGE_UNUSED_FLAGS
    # If later rows look like types too, the letters are levels of a category.
    if all_flagged or unknown_flags or any(map(_are_orange_types, data[:20])):
        return None
    kinds: dict[int, Kind] = {
        position: _ORANGE_KINDS.get(cell, "category") for position, cell in enumerate(types) if cell
    }
    targets = [position for position, words in enumerate(flags) if words & _ORANGE_TARGET_FLAGS]
    unused = [position for position, words in enumerate(flags) if words & _ORANGE_UNUSED_FLAGS]
    return TypedHeader(kinds, targets[0] if targets else None, unused)


def _orange_flags(cell: str) -> set[str]:
    """The words of a cell, without attributes of the form key=value."""
    return {word for word in re.findall(r"(?:\\.|\S)+", cell) if "=" not in word}


def _are_orange_types(cells: list[str]) -> bool:
    """A type is a keyword, or empty, or the levels with spaces between. One must be a keyword."""
    others = [cell for cell in cells if cell not in _ORANGE_KINDS]
    return len(others) < len(cells) and all(not cell or " " in cell for cell in others)
