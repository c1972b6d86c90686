"""Which of a file's first rows is the header. Each rule is one that docs/files.md states."""

import re
from collections import Counter
from itertools import pairwise, zip_longest
from typing import NamedTuple

from nearbayes.cells.column import MISSING_VALUES
from nearbayes.cells.matching import find_columns
from nearbayes.io.formats.dialect import is_value
from nearbayes.io.formats.part import Expected

_YEAR = re.compile(r"(?:19|20)\d\d(?:\D.*)?")
_COMMENT = re.compile(r"^(?:#+ (?!of )|##|// )")
_CAPTION = re.compile(r"#|.*[:：]$")
_BRACKETED = re.compile(r"[(\[（].*[)\]）]")
_SENTENCE = re.compile(r"^(?:\S+ +){3}\S|^(?:[^\u3040-\u9fff]{0,20}[\u3040-\u9fff]){8}")
_PUNCTUATED = re.compile(r"[，。！？!?]|[\u3040-\u9fff],|, ")
_MOST_TITLES = 30
_LONG_TABLE = 20


class Record(NamedTuple):
    line: int  # where it starts, from 1
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


class _Signs(NamedTuple):
    """A row's cells, sorted by how they compare with the rest of their columns."""

    words: list[int]  # a word, in a column of numbers
    strangers: list[int]  # a word seen nowhere else, in a column whose words mostly repeat
    numbers: list[int]  # a number or date, in a column of them
    repeats: list[int]  # a word that its column repeats, or that the model knows


class HeaderFinder:
    def __init__(self, rows: list[Record], expected: Expected) -> None:
        self._rows, self._expected = rows, expected
        # The median over cells, not rows, so that many short titles do not outweigh the table.
        sizes = sorted(row.filled for row in rows if not row.cells[0].startswith("#")) or [1]
        half = sum(sizes) / 2
        self._usually_filled = next(size for size in sizes if (half := half - size) < 0)
        self._full = [row for row in rows if self._is_full(row)] or rows
        self._length = usual_length(self._full)
        self._sample = _without_repeated_header(self._full)
        self._sampled = {row.line for row in self._sample}
        self._columns = [
            Counter(cell for cell in column if cell and cell not in MISSING_VALUES)
            for column in zip_longest(*(row.cells for row in self._sample))
        ]
        self._numeric = [
            0 < column.total() <= 2 * sum(n for cell, n in column.items() if is_value(cell))
            for column in self._columns
        ]
        self.start = next(  # Above it are titles: short rows that are not data.
            at
            for at, row in enumerate(rows)
            if row is self._full[0] or (len(row.cells) >= self._length and self._is_data(row))
        )

    def header(self) -> int | None:
        """The row with the expected names, or else the best row of names above the data."""
        if (best := self._row_of_expected_names()) is not None:
            return best
        if (best := self._best_names()) is None:
            return self._gappy_header(self.start)
        above = self._gappy_header(best)
        if above is None or not any(self._rows[above].cells[2:]):  # Two cells may be a title.
            return best
        return above if self._fills_gaps(self._rows[above], self._rows[best]) else best

    def _best_names(self) -> int | None:
        best = None
        for at, row in enumerate(self._rows[: self.start + _MOST_TITLES]):
            if self._is_data(row):
                if best is None and (below := self._names_under_numbers(at)):
                    return below
                is_complete = row.filled >= self._usually_filled and not self._is_comment(row)
                if is_complete or (self._is_full(row) and len(row.cells) == self._length):
                    break
            elif self._is_full(row) or self._is_commented_header(at):
                first_by_default = best is None and at <= self.start and self._expected.named
                if first_by_default or (self._is_names(row) and self._outranks(at, best)):
                    best = at
        return best

    def _names_under_numbers(self, at: int) -> int | None:
        """A row or two of column numbers or codes may stand above a row that is plainly names."""
        for below in range(at + 1, min(at + 3, len(self._rows) - 2)):
            row = self._rows[below]
            signs = self._signs(row)
            names = set(row.cells) - {""}
            distinct = len(names) == row.filled >= self._usually_filled
            if distinct and len(signs.words) == sum(self._numeric) > 1 and not signs.repeats:
                return None if self._expected.names else below
        return None

    def opens_with_names(self) -> bool:
        """For a table whose first row is known."""
        first = self._rows[0]
        by_default = self._expected.named and not self._is_data(first)
        return self._row_of_expected_names() == 0 or by_default or self._is_names(first)

    def first_of_several_cells(self) -> int:
        """Where a header starts that the user says is there: under any lone titles and comments."""
        least = min(2, self._usually_filled)
        rows = enumerate(self._rows[: self.start])
        return next(
            (at for at, r in rows if r.filled >= least and not self._is_comment(r)), self.start
        )

    def continues(self, header: Record, row: Record) -> bool:
        """Whether a row under the header belongs to it. A new row must plainly do so."""
        is_units = not self._expected.every_row and self._is_units(row, header)
        return is_units or self._fills_gaps(header, row)

    def _is_units(self, row: Record, header: Record) -> bool:
        """Words over numbers, cells in brackets, or years under a merged name."""
        signs = self._signs(row)
        if signs.numbers:
            only_numbers = len(signs.numbers) == row.filled < self._usually_filled
            return only_numbers and self._run_as_names(row, signs.numbers)
        repeats = [at for at in signs.repeats if [row.cells[at]] != header.cells[at : at + 1]]
        bracketed = all(map(_BRACKETED.fullmatch, filter(None, row.cells)))
        return bool(signs.words or bracketed) and not repeats

    def _fills_gaps(self, header: Record, row: Record) -> bool:
        """A survey's second header: blank under the first name, and words under every gap."""
        gaps = [at for at, name in enumerate(header.cells[: self._length]) if not name]
        fills = all(at < len(row.cells) and row.cells[at] for at in gaps)
        numbers = set(self._signs(row).numbers) - set(gaps if len(gaps) > 1 else ())
        return bool(gaps) and fills and not row.cells[0] and not numbers

    def _gappy_header(self, below: int) -> int | None:
        """A survey names only the first column of each question, in the row above `below`."""
        if not below:
            return None
        row, signs = self._rows[below - 1], self._signs(self._rows[below - 1])
        title = _CAPTION.match(row.cells[0]) or self._rows[below].line > row.line + 1
        spans = len(row.cells) >= self._length and row.filled > 1 and row.cells[0]
        return below - 1 if spans and not (title or signs.numbers or signs.repeats) else None

    def is_doubtful(self, row: Record) -> bool:
        """Whether a first row that is taken for data has a word that the other rows belie."""
        signs = self._signs(row)
        only_prose = not (signs.repeats or signs.numbers) and self._is_prose(row)
        return bool(signs.words or signs.strangers or only_prose) and not self._expected.names

    def may_be_data(self, header: Record) -> bool:
        """A question and a name look just like a text and a label that no other row has."""
        signs = self._signs(header)
        by_one_word = len(signs.strangers) == 1 and not signs.words
        return by_one_word and self._is_prose(header) and not self._expected.names

    def _is_names(self, row: Record) -> bool:
        """More of its cells are unlike their columns than like them."""
        words, strangers, numbers, repeats = self._signs(row)
        heads_the_table = row is self._full[0] and not numbers and not self._expected.names
        over_numbers = len(words) + sum(self._numeric[at] for at in repeats)
        if heads_the_table and words and over_numbers == sum(self._numeric):
            return True  # Even if a name is a value too, as in "smoker" over smoker and non-smoker.
        unlike = len(words) + len(strangers)
        like = len(repeats) + (0 if self._could_be_names(row, numbers) else len(numbers))
        if unlike == like > 0 and self._expected.named:
            return bool(words) or (heads_the_table and len(self._sample) > _LONG_TABLE)
        return unlike > like

    def _is_data(self, row: Record) -> bool:
        """It is not names, and has numbers where the other rows do or repeats their words."""
        _, _, numbers, repeats = self._signs(row)
        fits = repeats or (numbers and not self._run_as_names(row, numbers)) or self._is_prose(row)
        return bool(fits) and not self._is_names(row)

    def _is_prose(self, row: Record) -> bool:
        """It is complete, and has a sentence in a column of sentences that seldom repeat."""
        if self._expected.one_text and self._length == 1:  # The model knows the column's kind.
            text = row.cells[0]
            return len(text.split()) > 2 or bool(_SENTENCE.search(text) or _PUNCTUATED.search(text))
        return row.filled == self._length and any(
            _SENTENCE.search(cell)
            and 2 * sum(bool(_SENTENCE.search(other)) for other in column) > column.total() > 2
            for cell, column in zip(row.cells, self._columns, strict=False)
        )

    def _signs(self, row: Record) -> _Signs:
        signs, own = _Signs([], [], [], []), row.line in self._sampled
        for at, (cell, column) in enumerate(zip(row.cells, self._columns, strict=False)):
            if not cell or cell in MISSING_VALUES:
                continue
            if self._numeric[at] and is_value(cell):
                signs.numbers.append(at)
            elif column[cell] > own or self._expected.is_level(cell):
                signs.repeats.append(at)
            elif self._numeric[at]:
                signs.words.append(at)
            elif sum(n for n in column.values() if n > 1) > 0.7 * column.total():
                signs.strangers.append(at)
        return signs

    def _run_as_names(self, row: Record, places: list[int], *, rising: bool = False) -> bool:
        """Its numbers are years in order, or 0, 1, 2, and those of the other rows are not."""
        own, *others = (
            [other.cells[at] for at in places if at < len(other.cells)]
            for other in (row, *(other for other in self._full[:20] if other.cells != row.cells))
        )
        new = any(self._columns[at][row.cells[at]] <= 1 for at in places)
        ways = [_rise] if rising else [_are_years, _count_from_zero]
        return new and bool(others) and any(way(own) and not any(map(way, others)) for way in ways)

    def _could_be_names(self, row: Record, places: list[int]) -> bool:
        """Its numbers run, or rise as wavelengths do, or are whole above columns of fractions."""
        whole = len({row.cells[at] for at in places}) == len(places) and all(
            list(filter(str.isdecimal, self._columns[at])) == [row.cells[at]] for at in places
        )
        return whole or any(self._run_as_names(row, places, rising=way) for way in (False, True))

    def _outranks(self, at: int, best: int | None) -> bool:
        """A later row of names wins if it is fuller, or if the earlier one stands as a title."""
        if best is None:
            return True
        row, earlier = self._rows[at], self._rows[best]
        signs = self._signs(row)
        if signs.numbers and not signs.words and len(earlier.cells) == len(row.cells) - 1:
            return False  # The header leaves out a column of row names.
        if any(earlier.cells[self._length :]) and row.filled == self._length:
            return True
        more = row.filled + (not row.cells[0]) - earlier.filled - (not earlier.cells[0])
        gaps = [b.line - a.line for a, b in pairwise(self._rows[at - 1 : at + 2])]
        set_apart = gaps[0] > gaps[-1] and self._is_units(row, earlier)
        return more > 0 or (more == 0 and (set_apart or bool(_CAPTION.match(earlier.cells[0]))))

    def _row_of_expected_names(self) -> int | None:
        """It holds most of them. Names that are numbers could be data, so all must be there."""
        names = self._expected.names
        words = [name for name in names if not is_value(name)]
        for at, row in enumerate(self._rows[: self.start + 5] if names else []):
            found = find_columns(names, list(dict.fromkeys(row.cells)))
            named = sum(name in found and not self._expected.is_level(name) for name in words)
            if 2 * named > len(words) or (
                at == self.start and len(found) == len(names) > len(words)
            ):
                return at
        return None

    def _is_full(self, row: Record) -> bool:
        words = set(row.cells) - {""}
        if row is self._rows[0] and len(words) == 1 < row.filled and not is_value(min(words)):
            # A merged title can be saved in each of its cells.
            return any(words.intersection(other.cells) for other in self._rows[1:])
        return 2 * row.filled > self._usually_filled and not self._is_comment(row)

    def _is_comment(self, row: Record) -> bool:
        if row.cells[0] == "#":  # This is also a name for a column of row numbers.
            return row.filled != self._usually_filled
        return _COMMENT.match(row.cells[0]) is not None

    def _is_commented_header(self, at: int) -> bool:
        """NumPy writes its header as the last comment."""
        row, *below = self._rows[at : at + 2]
        names = sum(map(bool, uncommented(row.cells, self._length)))
        last = self._is_comment(row) and not any(map(self._is_comment, below))
        return last and max(2, self._usually_filled) <= names <= self._length


def uncommented(cells: list[str], width: int) -> list[str]:
    if cells[0] == "#" and len(cells) == width + 1:
        return cells[1:]
    return [_COMMENT.sub("", cells[0]), *cells[1:]]


def usual_length(rows: list[Record]) -> int:
    lengths = Counter(len(row.cells) for row in rows)
    return max(lengths, key=lambda length: (lengths[length] * min(length, 2), length))


def _without_repeated_header(rows: list[Record]) -> list[Record]:
    """Files joined end to end repeat their header, which must not make it look like data."""
    others = [row for row in rows if row.cells != rows[0].cells]
    has_values = [any(map(is_value, row.cells)) for row in rows[:3]]
    rare = 8 * (len(rows) - 1 - len(others)) < len(rows) - 1
    return [rows[0], *others] if rare or has_values[0] < any(has_values) else rows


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
