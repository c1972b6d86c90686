"""Header detection: which of a file's first rows holds the names.

Each row is compared with the columns as a whole. A header's cells are unlike their columns, such
as words over numbers. A data row's cells are like them. The rules are stated in
docs/reference/files.md, under "Finding the table".
"""

import re
from collections import Counter
from collections.abc import Callable
from itertools import accumulate, pairwise, zip_longest
from typing import NamedTuple

from nearbayes.cells.column import MISSING_VALUES
from nearbayes.cells.names import find_columns
from nearbayes.io.formats.base import SchemaHints
from nearbayes.io.formats.dialect import looks_numeric

_YEAR = re.compile(r"(?:19|20)\d\d(?:\D.*)?")
_COMMENT = re.compile(r"^(?:#+ (?!of )|##|// )")
_CAPTION = re.compile(r"#|.*[:：]$")
_BRACKETED = re.compile(r"[(\[（].*[)\]）]")
_SENTENCE = re.compile(r"^(?:\S+ +){3}\S|^(?:[^\u3040-\u9fff]{0,20}[\u3040-\u9fff]){8}")
_PUNCTUATED = re.compile(r"[，。！？!?]|[\u3040-\u9fff],|, ")
_MAX_TITLE_ROWS = 30
_LONG_TABLE_ROWS = 20


class GridRow(NamedTuple):
    line: int  # where it starts, from 1
    cells: list[str]

    @property
    def n_filled(self) -> int:
        return sum(map(bool, self.cells))


class _CellClasses(NamedTuple):
    """The positions of a row's cells, by how they compare with the rest of their columns."""

    words: list[int]  # unlike: a word in a numeric column
    rare_words: list[int]  # unlike: a word seen nowhere else, in a column whose words repeat
    numbers: list[int]  # like: a number or a date in a numeric column
    levels: list[int]  # like: a word that its column repeats, or that the model knows


class HeaderFinder:
    """Works on a file's first rows, trimmed and not empty. An `index` is a position among them.

    Attributes:
        start: The index of the first row of the table. Those above it are titles.
    """

    def __init__(self, rows: list[GridRow], hints: SchemaHints) -> None:
        self._rows = rows
        self._hints = hints
        self._usual_filled = _usual_filled(rows)
        self._table_rows = [row for row in rows if self._is_table_row(row)] or rows
        self._length = usual_length(self._table_rows)
        self._sample = _without_repeated_header(self._table_rows)
        self._sampled_lines = {row.line for row in self._sample}
        self._value_counts = [
            Counter(cell for cell in column if cell and cell not in MISSING_VALUES)
            for column in zip_longest(*(row.cells for row in self._sample))
        ]
        self._is_numeric = list(map(_is_numeric_column, self._value_counts))
        self.start = next(
            index
            for index, row in enumerate(rows)
            if row is self._table_rows[0] or (len(row.cells) >= self._length and self._is_data(row))
        )

    def find_header(self) -> int | None:
        """The row with the expected names, or else the best row of names above the data."""
        expected = self._row_of_expected_names()
        if expected is not None:
            return expected
        best = self._best_row_of_names()
        if best is None:
            return self._survey_header_above(self.start)
        above = self._survey_header_above(best)
        if above is None or not any(self._rows[above].cells[2:]):  # Two cells may be a title.
            return best
        return above if self._fills_gaps(self._rows[above], self._rows[best]) else best

    def first_row_is_header(self) -> bool:
        """For a table whose first row the user has given."""
        first = self._rows[0]
        by_default = self._hints.has_header and not self._is_data(first)
        return self._row_of_expected_names() == 0 or by_default or self._is_names(first)

    def first_row_under_titles(self) -> int:
        """For a header that the user says is there: skip only one-cell titles and comments."""
        min_filled = min(2, self._usual_filled)
        for index, row in enumerate(self._rows[: self.start]):
            if row.n_filled >= min_filled and not self._is_comment(row):
                return index
        return self.start

    def continues_header(self, header: GridRow, row: GridRow) -> bool:
        """Whether a row under the header is part of it. Rows to predict are never units."""
        is_units = not self._hints.keep_all_rows and self._is_units(row, header)
        return is_units or self._fills_gaps(header, row)

    def may_be_header(self, row: GridRow) -> bool:
        """Whether a first row that is taken for data has cells unlike their columns."""
        classes = self._classify(row)
        only_prose = not (classes.levels or classes.numbers) and self._has_prose(row)
        return bool(classes.words or classes.rare_words or only_prose) and not self._hints.names

    def may_be_data(self, header: GridRow) -> bool:
        """A long question and a name look just like a text and a label that no other row has."""
        classes = self._classify(header)
        rests_on_one_word = len(classes.rare_words) == 1 and not classes.words
        return rests_on_one_word and self._has_prose(header) and not self._hints.names

    def _row_of_expected_names(self) -> int | None:
        """The first row with most of them. Numeric names could be data, so need all to match."""
        names = self._hints.names
        if not names:
            return None
        words = [name for name in names if not looks_numeric(name)]
        for index, row in enumerate(self._rows[: self.start + 5]):
            matches = find_columns(names, list(dict.fromkeys(row.cells)))
            n_words = sum(name in matches and not self._hints.is_level(name) for name in words)
            if 2 * n_words > len(words):
                return index
            if index == self.start and len(matches) == len(names) > len(words):
                return index
        return None

    def _best_row_of_names(self) -> int | None:
        best = None
        for index, row in enumerate(self._rows[: self.start + _MAX_TITLE_ROWS]):
            if self._is_data(row):
                if best is None and (below := self._names_under_numbers(index)):
                    return below
                is_complete = row.n_filled >= self._usual_filled and not self._is_comment(row)
                if is_complete or (self._is_table_row(row) and len(row.cells) == self._length):
                    break
            elif self._is_table_row(row) or self._is_commented_header(index):
                by_default = best is None and index <= self.start and self._hints.has_header
                if by_default or (self._is_names(row) and self._outranks(index, best)):
                    best = index
        return best

    def _names_under_numbers(self, index: int) -> int | None:
        """A row or two of column numbers or codes may stand above a row that is plainly names."""
        if self._hints.names:
            return None
        for below in range(index + 1, min(index + 3, len(self._rows) - 2)):
            row = self._rows[below]
            classes = self._classify(row)
            all_distinct = len(set(row.cells) - {""}) == row.n_filled >= self._usual_filled
            words_over_all_numbers = len(classes.words) == sum(self._is_numeric) > 1
            if all_distinct and words_over_all_numbers and not classes.levels:
                return below
        return None

    def _outranks(self, index: int, best: int | None) -> bool:
        """A later row of names wins if it is fuller, or if the earlier one looks like a title."""
        if best is None:
            return True
        row = self._rows[index]
        earlier = self._rows[best]
        classes = self._classify(row)
        if classes.numbers and not classes.words and len(earlier.cells) == len(row.cells) - 1:
            return False  # The earlier one is a header that leaves out a column of row names.
        if any(earlier.cells[self._length :]) and row.n_filled == self._length:
            return True
        if _count_names(row) != _count_names(earlier):
            return _count_names(row) > _count_names(earlier)
        neighbours = self._rows[index - 1 : index + 2]
        gaps = [lower.line - upper.line for upper, lower in pairwise(neighbours)]
        is_set_apart = gaps[0] > gaps[-1] and self._is_units(row, earlier)
        return is_set_apart or bool(_CAPTION.match(earlier.cells[0]))

    def _survey_header_above(self, index: int) -> int | None:
        """A survey's upper header names only the first column of each question."""
        if index == 0:
            return None
        row = self._rows[index - 1]
        classes = self._classify(row)
        is_title = _CAPTION.match(row.cells[0]) or self._rows[index].line > row.line + 1
        if is_title or classes.numbers or classes.levels:
            return None
        spans_table = len(row.cells) >= self._length and row.n_filled > 1 and row.cells[0]
        return index - 1 if spans_table else None

    def _fills_gaps(self, header: GridRow, row: GridRow) -> bool:
        """A survey's lower header is empty under the first name, and has words under every gap."""
        gaps = [position for position, name in enumerate(header.cells[: self._length]) if not name]
        if not gaps or row.cells[0]:
            return False
        fills_all = all(position < len(row.cells) and row.cells[position] for position in gaps)
        numbers = set(self._classify(row).numbers)
        if len(gaps) > 1:  # The answers to choose from may be numbers.
            numbers -= set(gaps)
        return fills_all and not numbers

    def _is_units(self, row: GridRow, header: GridRow) -> bool:
        """Words over numbers, cells in brackets, or years under a merged name."""
        classes = self._classify(row)
        if classes.numbers:
            only_numbers = len(classes.numbers) == row.n_filled < self._usual_filled
            return only_numbers and self._is_sequence(row, classes.numbers)
        only_repeats_header = all(
            position < len(header.cells) and row.cells[position] == header.cells[position]
            for position in classes.levels
        )
        all_bracketed = all(_BRACKETED.fullmatch(cell) for cell in row.cells if cell)
        return bool(classes.words or all_bracketed) and only_repeats_header

    def _is_names(self, row: GridRow) -> bool:
        """Whether more of its cells are unlike their columns than like them."""
        words, rare_words, numbers, levels = self._classify(row)
        heads_table = row is self._table_rows[0] and not numbers and not self._hints.names
        n_over_numbers = len(words) + sum(self._is_numeric[position] for position in levels)
        if heads_table and words and n_over_numbers == sum(self._is_numeric):
            return (
                True  # Even if a name is also a level, as "smoker" is over smoker and non-smoker.
            )
        n_unlike = len(words) + len(rare_words)
        n_like = len(levels)
        if not self._numbers_may_be_names(row, numbers):
            n_like += len(numbers)
        if n_unlike == n_like > 0 and self._hints.has_header:
            return bool(words) or (heads_table and len(self._sample) > _LONG_TABLE_ROWS)
        return n_unlike > n_like

    def _is_data(self, row: GridRow) -> bool:
        """Whether it has levels, numbers or prose where the other rows do, and is not names."""
        classes = self._classify(row)
        is_like_columns = (
            classes.levels
            or (classes.numbers and not self._is_sequence(row, classes.numbers))
            or self._has_prose(row)
        )
        return bool(is_like_columns) and not self._is_names(row)

    def _has_prose(self, row: GridRow) -> bool:
        """Whether it is complete, and has a sentence in a column of mostly distinct sentences."""
        if self._hints.single_text and self._length == 1:  # The model knows that this is text.
            text = row.cells[0]
            return len(text.split()) > 2 or bool(_SENTENCE.search(text) or _PUNCTUATED.search(text))
        return row.n_filled == self._length and any(
            _SENTENCE.search(cell) and _is_prose_column(counts)
            for cell, counts in zip(row.cells, self._value_counts, strict=False)
        )

    def _classify(self, row: GridRow) -> _CellClasses:
        classes = _CellClasses([], [], [], [])
        self_count = 1 if row.line in self._sampled_lines else 0
        for position, (cell, counts) in enumerate(zip(row.cells, self._value_counts, strict=False)):
            if not cell or cell in MISSING_VALUES:
                continue
            if self._is_numeric[position] and looks_numeric(cell):
                classes.numbers.append(position)
            elif counts[cell] > self_count or self._hints.is_level(cell):
                classes.levels.append(position)
            elif self._is_numeric[position]:
                classes.words.append(position)
            elif sum(count for count in counts.values() if count > 1) > 0.7 * counts.total():
                classes.rare_words.append(position)
        return classes

    def _is_sequence(self, row: GridRow, positions: list[int]) -> bool:
        """Whether these cells are years in order, or 0, 1, 2, ..., as no other row's are."""
        return self._alone_matches(row, positions, [_are_years, _count_from_zero])

    def _numbers_may_be_names(self, row: GridRow, positions: list[int]) -> bool:
        """They are a sequence, increase as wavelengths do, or are the only integers."""
        all_distinct = len({row.cells[position] for position in positions}) == len(positions)
        only_integers = all(
            list(filter(str.isdecimal, self._value_counts[position])) == [row.cells[position]]
            for position in positions
        )
        if all_distinct and only_integers:
            return True
        return self._alone_matches(row, positions, [_are_years, _count_from_zero, _increase])

    def _alone_matches(
        self, row: GridRow, positions: list[int], tests: list[Callable[[list[str]], bool]]
    ) -> bool:
        """Whether the cells at these positions pass one of the tests in this row only."""

        def select(cells: list[str]) -> list[str]:
            return [cells[position] for position in positions if position < len(cells)]

        others = [
            select(other.cells) for other in self._table_rows[:20] if other.cells != row.cells
        ]
        all_repeat = all(self._value_counts[column][row.cells[column]] > 1 for column in positions)
        if all_repeat or not others:
            return False
        return any(test(select(row.cells)) and not any(map(test, others)) for test in tests)

    def _is_table_row(self, row: GridRow) -> bool:
        """Whether it has more than half the usual cells, and is not a title or a comment."""
        values = set(row.cells) - {""}
        repeats_one_word = len(values) == 1 < row.n_filled and not looks_numeric(min(values))
        if row is self._rows[0] and repeats_one_word:
            # A merged title can be saved in each of its cells.
            return any(values.intersection(other.cells) for other in self._rows[1:])
        return 2 * row.n_filled > self._usual_filled and not self._is_comment(row)

    def _is_comment(self, row: GridRow) -> bool:
        if row.cells[0] == "#":  # This is also a name for a column of row numbers.
            return row.n_filled != self._usual_filled
        return _COMMENT.match(row.cells[0]) is not None

    def _is_commented_header(self, index: int) -> bool:
        """NumPy writes its header as the last comment."""
        row, *below = self._rows[index : index + 2]
        n_names = sum(map(bool, strip_comment_mark(row.cells, self._length)))
        is_last_comment = self._is_comment(row) and not any(map(self._is_comment, below))
        return is_last_comment and max(2, self._usual_filled) <= n_names <= self._length


def strip_comment_mark(cells: list[str], n_columns: int) -> list[str]:
    if cells[0] == "#" and len(cells) == n_columns + 1:
        return cells[1:]
    return [_COMMENT.sub("", cells[0]), *cells[1:]]


def usual_length(rows: list[GridRow]) -> int:
    """The most common number of cells. Rows of one cell, often titles, count half."""
    lengths = Counter(len(row.cells) for row in rows)
    return max(lengths, key=lambda length: (lengths[length] * min(length, 2), length))


def _usual_filled(rows: list[GridRow]) -> int:
    """The median of filled cells a row, weighted by cells so that titles cannot outweigh data."""
    sizes = sorted(row.n_filled for row in rows if not row.cells[0].startswith("#")) or [1]
    half = sum(sizes) / 2
    return next(size for size, total in zip(sizes, accumulate(sizes), strict=True) if total > half)


def _without_repeated_header(rows: list[GridRow]) -> list[GridRow]:
    """Files joined end to end repeat their header, which must not make it look like data."""
    first = rows[0]
    others = [row for row in rows if row.cells != first.cells]
    n_repeats = len(rows) - 1 - len(others)
    repeats_are_rare = 8 * n_repeats < len(rows) - 1
    has_numbers = [any(map(looks_numeric, row.cells)) for row in rows[:3]]
    words_over_numbers = any(has_numbers) and not has_numbers[0]
    return [first, *others] if repeats_are_rare or words_over_numbers else rows


def _count_names(row: GridRow) -> int:
    """An empty first cell counts, since pandas leaves its index unnamed."""
    return row.n_filled if row.cells[0] else row.n_filled + 1


def _is_numeric_column(counts: Counter[str]) -> bool:
    n_numeric = sum(count for cell, count in counts.items() if looks_numeric(cell))
    return 0 < counts.total() <= 2 * n_numeric


def _is_prose_column(counts: Counter[str]) -> bool:
    n_distinct_sentences = sum(bool(_SENTENCE.search(cell)) for cell in counts)
    return 2 * n_distinct_sentences > counts.total() > 2


def _are_years(cells: list[str]) -> bool:
    ordered = sorted(set(cells))
    return len(cells) > 1 and cells in (ordered, ordered[::-1]) and all(map(_YEAR.fullmatch, cells))


def _count_from_zero(cells: list[str]) -> bool:
    return len(cells) > 2 and cells == [str(number) for number in range(len(cells))]


def _increase(cells: list[str]) -> bool:
    """In equal steps, or else too many times for chance."""
    if len(cells) < 3 or not all(re.fullmatch(r"\d+\.?\d*", cell) for cell in cells):
        return False
    steps = {round(float(right) - float(left), 9) for left, right in pairwise(cells)}
    return min(steps) > 0 and (len(steps) == 1 or len(cells) > 5)
