"""Where the table is among a file's first rows: titles, the header, units and the first data."""

import math
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise, takewhile, zip_longest

from nearbayes.table.cells.column import MISSING
from nearbayes.table.files.dialect import is_value
from nearbayes.table.files.grid import Record
from nearbayes.table.matching import find_columns

_RULE = re.compile(r"[-=_+:|\s]*(?:---|===)[-=_+:|\s]*")
_YEAR = re.compile(r"(?:19|20)\d\d(?:\D.*)?")
_COMMENT = re.compile(r"^(?:#+ (?!of )|##|// )")
_CAPTION = re.compile(r"#|.*[:：]$")
_MOST_TITLES = 30
_BRACKETED = re.compile(r"[(\[（].*[)\]）]")


@dataclass(frozen=True)
class Expected:
    """What a model, or an earlier part of the same table, says that the file should hold."""

    names: tuple[str, ...] = ()
    width: int = 0
    named: bool = True
    is_level: Callable[[str], bool] = lambda cell: False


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
    profile = _Profile(rows, expected)
    at = None
    if header is not False:
        at = _named_header(rows, profile.start, expected)
        at = profile.likely_header() if at is None else at
        at = profile.start if at is None and header else at
    if at is None:
        layout = _without_header(rows[: profile.start], rows[profile.start :], expected)
        return replace(layout, doubtful=header is None and profile.is_odd(rows[profile.start]))
    units = list(takewhile(profile.is_units, rows[at + 1 : at + 4]))
    return _with_header(rows[:at], rows[at], units, rows[at + 1 + len(units) :])


class _Profile:
    """What each column usually holds, against which a row looks like data or like names."""

    def __init__(self, rows: list[Record], expected: Expected) -> None:
        self._rows, self._expected = rows, expected
        # The median over cells, not rows, so that many short titles do not outweigh the table.
        sizes = sorted(_filled(row) for row in rows if not row.cells[0].startswith("#")) or [1]
        half = sum(sizes) / 2
        self._usual = next(size for size in sizes if (half := half - size) < 0)
        self._full = [row for row in rows if self._is_full(row)] or rows
        # Files joined end to end repeat their header, which must not make it look like data.
        top, *below = self._full
        has_values = [any(map(is_value, row.cells)) for row in self._full[:3]]
        rare = 8 * sum(row.cells == top.cells for row in below) < len(below)
        header_like = rare or has_values[0] < any(has_values)
        sample = [top, *(row for row in below if row.cells != top.cells or not header_like)]
        self._sampled = {row.line for row in sample}
        self._columns = [
            Counter(cell for cell in column if cell and cell not in MISSING)
            for column in zip_longest(*(row.cells for row in sample))
        ]
        self._numeric = [
            0 < column.total() <= 2 * sum(n for cell, n in column.items() if is_value(cell))
            for column in self._columns
        ]
        self._length = _usual_length(self._full)
        self.start = next(
            at
            for at, row in enumerate(rows)
            if row is self._full[0] or (len(row.cells) >= self._length and self._score(row) < 0)
        )

    def likely_header(self) -> int | None:
        """The fullest row of names above the first complete row of data."""
        best = None
        for at, row in enumerate(self._rows[: self.start + _MOST_TITLES]):
            score = self._score(row)
            if score < 0 and _filled(row) >= self._usual and not self._is_comment(row):
                break
            if score < 0 or not (self._is_full(row) or self._is_commented_header(at)):
                continue
            if best is None:
                best = at if score > 0 or (self._expected.named and at <= self.start) else None
            elif score > 0 and self._displaces(at, best):
                best = at
        return best

    def is_units(self, row: Record) -> bool:
        words, values, known, _ = self._read(row)
        bracketed = all(map(_BRACKETED.fullmatch, filter(None, row.cells)))
        if values:  # Years, under a name that is merged across their columns.
            only_values = len(values) == _filled(row) < self._usual
            return only_values and not self._series_cost(values, row)
        return bool(words or bracketed) and not known

    def is_odd(self, row: Record) -> bool:
        """Whether a first row that is taken for data has a word that the other rows belie."""
        words, _, _, novelty = self._read(row)
        return bool(words or novelty > 0.7) and not self._expected.names

    def _displaces(self, at: int, best: int) -> bool:
        """Whether a later row of names is the header, and the earlier one a title after all."""
        row, earlier = self._rows[at], self._rows[best]
        words, values, _, _ = self._read(row)
        if values and not words and len(earlier.cells) == len(row.cells) - 1:
            return False  # The header leaves out a column of row names.
        if any(earlier.cells[self._length :]) and _filled(row) == self._length:
            return True
        more = _filled(row) + (not row.cells[0]) - _filled(earlier) - (not earlier.cells[0])
        gaps = [b.line - a.line for a, b in pairwise(self._rows[at - 1 : at + 2])]
        set_apart = gaps[0] > gaps[-1] and self.is_units(row)
        return more > 0 or (more == 0 and (set_apart or bool(_CAPTION.match(earlier.cells[0]))))

    def _is_full(self, row: Record) -> bool:
        words = set(row.cells) - {""}
        if row is self._rows[0] and len(words) == 1 < _filled(row) and not is_value(min(words)):
            # A merged title can be saved in each of its cells.
            return any(words.intersection(other.cells) for other in self._rows[1:])
        return 2 * _filled(row) > self._usual and not self._is_comment(row)

    def _is_comment(self, row: Record) -> bool:
        if row.cells[0] == "#":  # This is also a name for a column of row numbers.
            return _filled(row) != self._usual
        return _COMMENT.match(row.cells[0]) is not None

    def _is_commented_header(self, at: int) -> bool:
        """NumPy writes its header as the last comment."""
        row, *below = self._rows[at : at + 2]
        names = sum(map(bool, _uncommented(row.cells, self._length)))
        last = self._is_comment(row) and not any(map(self._is_comment, below))
        return last and max(2, self._usual) <= names <= self._length

    def _score(self, row: Record) -> float:
        """Above 0 for names, below 0 for data."""
        words, values, known, novelty = self._read(row)
        against = self._series_cost(values, row) if values else 0
        if row is self._full[0] and not values and not self._expected.names:
            # A name may be a value too, as in a column "smoker" of smoker and non-smoker.
            if words and words == sum(self._numeric):
                return words
            novelty = max(novelty, self._surprise(row))
        return 1.5 * words + novelty - against - known * (1.5 if any(self._numeric) else 3)

    def _read(self, row: Record) -> tuple[int, dict[int, str], int, float]:
        """Words over numbers, values among values, cells seen elsewhere, and the rest's oddness."""
        words, values, known, novelty = 0, {}, 0, 0.0
        own = row.line in self._sampled
        for at, (cell, column) in enumerate(zip(row.cells, self._columns, strict=False)):
            if not cell or cell in MISSING:
                continue
            if self._numeric[at] and is_value(cell):
                values[at] = cell
            elif column[cell] > own or self._expected.is_level(cell):
                known += 1
            elif self._numeric[at]:
                words += 1
            elif column.total() > 1:  # A new word says more where the others all repeat.
                novelty += sum(n for n in column.values() if n > 1) / column.total()
        return words, values, known, novelty

    def _surprise(self, row: Record) -> float:
        """Minus the log of the chance that a row of data has so many words seen nowhere else."""
        return sum(
            -math.log(list(column.values()).count(1) / column.total())
            for cell, column in zip(row.cells, self._columns, strict=False)
            if column[cell] == 1 and not is_value(cell)
        )

    def _series_cost(self, values: dict[int, str], row: Record) -> float:
        """Numbers count against a header, unless they run as years, wavelengths or 0, 1, 2 do."""
        cells = list(values.values())
        others = [
            [cell for at, cell in enumerate(other.cells) if at in values]
            for other in self._full[:20]
            if other.cells != row.cells
        ]
        new = any(self._columns[at][cell] <= 1 for at, cell in values.items())
        for runs, cost in ((_are_years, 0.0), (_count_from_zero, 0.0), (_rise, 0.5)):
            if new and others and runs(cells) and not any(map(runs, others)):
                return cost
        # A whole number over a column of fractions is as likely a name.
        return sum(
            0.25 if [other for other in self._columns[at] if other.isdecimal()] == [cell] else 1
            for at, cell in values.items()
        )


def _are_years(cells: list[str]) -> bool:
    ordered = sorted(set(cells))
    return len(cells) > 1 and cells in (ordered, ordered[::-1]) and all(map(_YEAR.fullmatch, cells))


def _count_from_zero(cells: list[str]) -> bool:
    return len(cells) > 2 and cells == [str(number) for number in range(len(cells))]


def _rise(cells: list[str]) -> bool:
    if len(cells) < 3 or not all(re.fullmatch(r"\d+\.?\d*", cell) for cell in cells):
        return False
    steps = {round(float(b) - float(a), 9) for a, b in pairwise(cells)}
    return min(steps) > 0 and (len(steps) == 1 or len(cells) > 5)


def _named_header(rows: list[Record], start: int, expected: Expected) -> int | None:
    """The row that holds most of the expected names. Names that are numbers could be data."""
    words = [name for name in expected.names if not is_value(name)]
    for at, row in enumerate(rows[: start + 5] if expected.names else []):
        found = find_columns(expected.names, list(dict.fromkeys(row.cells)))
        named = sum(name in found and not expected.is_level(name) for name in words)
        if 2 * named > len(words) or (
            at == start and len(found) == len(expected.names) > len(words)
        ):
            return at
    return None


def _with_header(
    titles: list[Record], header: Record, units: list[Record], data: list[Record]
) -> Layout:
    width = _usual_length(data or [header])
    names = _uncommented(header.cells, width)
    if len(names) == width - 1 and _has_row_names(data, width):
        names = ["", *names]
    # A header of two tiers has some names only in the tier above or below.
    tiers = units[:1] + [
        row for row in titles[-1:] if row.line == header.line - 1 and _filled(row) > 1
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
    length = _usual_length(data)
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


def _uncommented(cells: list[str], width: int) -> list[str]:
    if cells[0] == "#" and len(cells) == width + 1:
        return cells[1:]
    return [_COMMENT.sub("", cells[0]), *cells[1:]]


def _filled(row: Record) -> int:
    return sum(map(bool, row.cells))


def _usual_length(rows: list[Record]) -> int:
    lengths = Counter(len(row.cells) for row in rows)
    return max(lengths, key=lambda length: (lengths[length] * min(length, 2), length))
