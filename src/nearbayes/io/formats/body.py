"""Among the rows under the header, drop those that are not data: empty rows, totals and notes."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property

import numpy as np
import polars as pl

from nearbayes.cells.parsing import parse_numbers
from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.io.formats.base import RawBatch, SchemaHints
from nearbayes.io.formats.dialect import looks_numeric
from nearbayes.io.formats.layout import RowIssue, TableLayout, is_empty_row

_TOTAL_WORDS = (
    r"(?:grand |sub-? ?)?totals?|sum|summe|gesamt|(?:本[页月年期])?[合总小共總累] *[计計]|汇总|总和"
)
_QUALIFIER = r"\s*(?:[:：(（].*)?"
_TOTAL = re.compile(rf"(?i)(?:{_TOTAL_WORDS}){_QUALIFIER}")
_MEAN = re.compile(rf"(?i)(?:average|avg|mean|平均[值分数]?|均值){_QUALIFIER}")
_STATISTIC = re.compile(rf"(?i)(?:median|count|(?:max|min)imum|最[高低大小][值分数]?){_QUALIFIER}")
_NOTE = re.compile(
    r"(?i)[*†]|# |\(\d+ rows?\)|"
    r"(?:data )?(?:source|note)s?\s*:|(?:备?注|说明|(?:数据|资料)?来源|制表人?)\s*[:：]"
)
_NOT_A_COMMENT = re.compile(r"#(?:\d|[A-Z/0]+[!?]?$)")  # #12, and Excel's errors such as #REF!
_SUSPECT_START = rf"[#\x1a]|:?[-=+]{{3}}|(?i:{_TOTAL_WORDS})(?:[\s:：(（]|$)"
_EMPTY_CELL = r"^[\s\x1a]*$"  # \x1a marks the end of a file in DOS.
_MAX_FOOTER_ROWS = 200


class RowFilter:
    """Examines one batch. It calls `report` with the issue and the line of each guess."""

    def __init__(
        self,
        batch: RawBatch,
        layout: TableLayout,
        hints: SchemaHints,
        report: Callable[[RowIssue, int], None],
    ) -> None:
        self._batch = batch
        self._layout = layout
        self._hints = hints
        self._report = report
        self._first_column = min(layout.columns)
        self._last_column = max(layout.columns)

    def drop_non_data(self) -> RawBatch:
        """Drop empty rows, comments, subtotals and repeats of the header, wherever they are."""
        suspects = self._suspect_rows()
        dropped = []
        for row, raw_cells in zip(suspects, self._batch.cells[suspects].iter_rows(), strict=True):
            cells = _trim(raw_cells)
            if is_empty_row(cells):
                if not self._is_empty_row_to_predict(row, cells):
                    dropped.append(row)
                continue
            issue = self._non_data_issue(row, cells)
            if issue is None:
                continue
            if not self._hints.keep_all_rows or issue == "repeated header" or self._is_ragged(row):
                dropped.append(row)
                self._report_row(issue, row)
            elif issue == "totals":
                self._report_row("totals kept", row)
        return self._batch.drop_rows(dropped)

    def drop_footer(self) -> RawBatch:
        """Drop the totals and notes under the last row of data."""
        issues = {}
        for row in range(len(self._batch) - 1, 0, -1)[:_MAX_FOOTER_ROWS]:
            issue = self._footer_issue(row)
            if issue is None:
                break
            issues[row] = issue
        for row in sorted(issues):
            self._report_row(issues[row], row)
        return self._batch.drop_rows(list(issues))

    def check_lengths(self, locate: Callable[[int], str], marks_empty_cells: bool) -> None:
        """A row with too many cells or too few may have them under the wrong names."""
        batch = self._batch
        lengths = batch.row_lengths
        margins = set(range(batch.cells.width)) - set(self._layout.columns)
        for position in sorted(margins):
            is_filled = ~batch.cells.to_series(position).str.contains(_EMPTY_CELL)
            is_right_margin = position > self._last_column
            for row in is_filled.arg_true():
                if (
                    is_right_margin
                    and lengths is not None
                    and lengths[row] > self._layout.max_length
                ):
                    raise InputError(
                        say(
                            "{place} has {count} cells where the table has {width}. Remove the "
                            "extra ones, put quotes around a cell that holds the separator, or "
                            "name the right one with --separator (separator= in Python); space "
                            "stands for runs of spaces and tabs.",
                            place=locate(batch.lines[row]),
                            count=lengths[row],
                            width=self._layout.max_length,
                        )
                    )
                self._report_row("margin", row)
        if lengths is None:
            return
        for row in np.flatnonzero(lengths <= self._last_column).tolist():
            if not marks_empty_cells:
                raise InputError(
                    say(
                        "{place} has fewer cells than the table's {width}, and spaces do not show "
                        "which are blank. Write ? in each blank cell, and put quotes around a name "
                        "that holds a space.",
                        place=locate(batch.lines[row]),
                        width=self._last_column + 1,
                    )
                )
            self._report_row("short row", row)

    def _report_row(self, issue: RowIssue, row: int) -> None:
        self._report(issue, int(self._batch.lines[row]))

    def _suspect_rows(self) -> pl.Series:
        """The rows that need a closer look. polars picks them, so that Python sees few rows."""
        header = self._layout.header
        first_name = header.cells[self._first_column] if header else ""
        last_name = header.cells[self._last_column] if header else ""
        first = self._batch.cells.to_series(self._first_column)
        last = self._batch.cells.to_series(self._last_column)
        if first.dtype == pl.String:
            starts = rf"{_SUSPECT_START}|\x{{feff}}?{pl.escape_regex(first_name)}\s*$"
            rows = first.str.contains(rf"^\s*(?:$|{starts})").fill_null(True).arg_true()
        else:
            rows = first.is_null().arg_true()
        if rows.is_empty():
            return rows
        # An empty first cell is common in data. It matters in an empty row, or in pandas' header.
        first = first.gather(rows).cast(pl.String).fill_null("")
        last = last.gather(rows).cast(pl.String).fill_null("")
        return rows.filter(
            ~first.str.contains(_EMPTY_CELL) | last.str.contains(_EMPTY_CELL) | (last == last_name)
        )

    def _is_empty_row_to_predict(self, row: int, cells: list[str]) -> bool:
        """It has all its separators, and is not the line under the header or DOS's end mark."""
        if not self._hints.keep_all_rows or self._is_ragged(row) or "\x1a" in cells:
            return False
        underlines_header = any(cells) and self._batch.lines[row] == self._layout.first_line
        return not underlines_header or any(map(self._hints.is_level, cells))

    def _non_data_issue(self, row: int, cells: list[str]) -> RowIssue | None:
        header = self._layout.header
        columns = self._layout.columns
        if header and all(
            cells[position].lstrip("\ufeff") == header.cells[position] for position in columns
        ):
            return "repeated header"
        first = cells[self._first_column]
        if first.startswith("#") and not _NOT_A_COMMENT.match(first):
            is_alone = sum(map(bool, cells)) == 1 < len(columns)
            among_numbers = self._first_column not in self._text_columns
            is_comment = first.startswith("# ") and (is_alone or among_numbers)
            return "note" if is_comment or self._is_ragged(row) else None
        if _TOTAL.fullmatch(first) and any(map(looks_numeric, cells)):
            # "Total" may be a real level, but not among numbers, or if the other text is empty.
            if self._first_column not in self._text_columns:
                return "totals"
            other_text = [
                cells[position] for position in self._text_columns if position != self._first_column
            ]
            if other_text and not any(other_text):
                return "totals"
        return None

    def _footer_issue(self, row: int) -> RowIssue | None:
        cells = _trim(self._batch.cells.row(row))
        filled = {position: cell for position, cell in enumerate(cells) if cell}
        words = {position: cell for position, cell in filled.items() if not looks_numeric(cell)}
        for position, word in words.items():
            if self._occurs_above(position, row) or self._hints.is_level(word):
                return None
        if self._hints.keep_all_rows:
            is_note = self._is_ragged(row) and _NOTE.match(cells[self._first_column])
            return "note" if is_note else None
        if words and self._is_labelled_summary(row, words, filled):
            return "totals"
        has_several_columns = self._first_column < self._last_column
        if min(filled) in words and has_several_columns and self._is_note(row, filled):
            return "note"
        return "totals" if row > 2 and self._holds_sums(row, filled) else None

    def _is_labelled_summary(self, row: int, words: dict[int, str], filled: dict[int, str]) -> bool:
        """Whether the row's first word, such as Total or Mean, says what its numbers are."""
        position, word = next(iter(words.items()))
        is_total = _TOTAL.fullmatch(word)
        is_mean = _MEAN.fullmatch(word)
        # In the last column, "average" is more likely a rare label.
        may_be_statistic = len(words) == 1 and position < self._last_column
        is_statistic = may_be_statistic and (is_mean or _STATISTIC.fullmatch(word))
        if not (is_total or is_statistic) or len(filled) == len(words) > 1:
            return False
        among_numbers = position not in self._text_columns
        lacks_text = not filled.keys() >= set(self._text_columns)
        if among_numbers or lacks_text or len(filled) == 1 or not (is_total or is_mean):
            return True
        # The word may be one more level of its column, so the numbers have to confirm it.
        numbers = self._numbers_with_column(row, filled)
        if is_total:
            return all(value >= above.max() for _, value, above in numbers)
        return all(
            abs(value - above.mean()) <= _rounding_error(text) for text, value, above in numbers
        )

    def _is_note(self, row: int, filled: dict[int, str]) -> bool:
        position, first = next(iter(filled.items()))
        among_numbers = position not in self._text_columns
        is_out_of_place = self._is_ragged(row) or among_numbers
        if len(filled) == 1:
            after_gap = self._batch.lines[row] > self._batch.lines[row - 1] + 1
            return bool(is_out_of_place or after_gap or re.search(r"[*:：。]|\s.*\s", first))
        is_sparse = 2 * len(filled) <= len(self._layout.columns)
        is_prose = _NOTE.match(first) or (among_numbers and re.search(r"[:：]|\s.*\s", first))
        return bool(is_prose) and (is_out_of_place or is_sparse)

    def _holds_sums(self, row: int, filled: dict[int, str]) -> bool:
        """Whether the row's numbers, two at least, are the sums of their columns."""
        are_sums = [
            value > above.max() and np.isclose(value, above.sum(), rtol=1e-6, atol=0)
            for _, value, above in self._numbers_with_column(row, filled)
            if np.count_nonzero(above) > 2
        ]
        return len(are_sums) > 1 and all(are_sums)

    def _numbers_with_column(
        self, row: int, filled: dict[int, str]
    ) -> Iterator[tuple[str, float, np.ndarray]]:
        """For the row's first few numbers: the text, the value, and the values above it."""
        positions = [position for position, cell in filled.items() if looks_numeric(cell)]
        for position in positions[:4]:
            cells = self._batch.cells.to_series(position)[: row + 1]
            numbers = cells.cast(pl.Float64, strict=False)
            if numbers[row] is None:
                decimal = "," if "," in filled[position][-3:] else "."
                numbers = parse_numbers(cells.str.strip_chars(), decimal)
            above = numbers[:row].drop_nulls().to_numpy()
            if numbers[row] is not None and len(above) and np.isfinite(above).all():
                yield filled[position], numbers[row], above

    def _occurs_above(self, position: int, row: int) -> bool:
        column = self._batch.cells.to_series(position)
        return bool((column[:row] == column[row]).any())

    def _is_ragged(self, row: int) -> bool:
        """Whether its line has too few cells or too many."""
        lengths = self._batch.row_lengths
        return lengths is not None and not self._last_column < lengths[row] <= self._layout.width

    @cached_property
    def _text_columns(self) -> list[int]:
        """The positions of the columns whose first cells are mostly words."""
        head = self._batch.cells.head(20)
        positions = []
        for position in self._layout.columns:
            cells = [cell for cell in _trim(head.to_series(position)) if cell]
            if 2 * sum(map(looks_numeric, cells)) < len(cells):
                positions.append(position)
        return positions


def _trim(cells: Iterable[object]) -> list[str]:
    return ["" if cell is None else str(cell).strip() for cell in cells]


def _rounding_error(number: str) -> float:
    """The most by which a number written with these decimals can be off."""
    decimals = re.search(r"[.,](\d+)\D*$", number)
    n_decimals = len(decimals[1]) if decimals else 0
    return 0.51 * 10.0 ** -min(9, n_decimals)
