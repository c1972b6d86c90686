"""The rows under the header, without those that are not data: blanks, totals and footnotes."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property

import numpy as np
import polars as pl

from nearbayes.cells.parsing import parse_numbers
from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.io.formats.dialect import is_value
from nearbayes.io.formats.layout import Layout, is_void
from nearbayes.io.formats.part import Block, Expected

_TOTAL_WORDS = (
    r"(?:grand |sub-? ?)?totals?|sum|summe|gesamt|(?:本[页月年期])?[合总小共總累] *[计計]|汇总|总和"
)
_QUALIFIED = r"\s*(?:[:：(（].*)?"
_TOTAL = re.compile(rf"(?i)(?:{_TOTAL_WORDS}){_QUALIFIED}")
_MEAN = re.compile(rf"(?i)(?:average|avg|mean|平均[值分数]?|均值){_QUALIFIED}")
_STATISTIC = re.compile(rf"(?i)(?:median|count|(?:max|min)imum|最[高低大小][值分数]?){_QUALIFIED}")
_NOTE = re.compile(
    r"(?i)[*†]|# |\(\d+ rows?\)|"
    r"(?:data )?(?:source|note)s?\s*:|(?:备?注|说明|(?:数据|资料)?来源|制表人?)\s*[:：]"
)
# How a first cell starts if its row needs a closer look. Ordinary rows never reach Python.
_SUSPECT = rf"[#\x1a]|:?[-=+]{{3}}|(?i:{_TOTAL_WORDS})(?:[\s:：(（]|$)"
_BLANK = r"^[\s\x1a]*$"
_LONGEST_FOOTER = 200

# Called with why a row was left out or padded, and its line.
Remark = Callable[[str, int], None]


class Body:
    """One block of rows under the header."""

    def __init__(self, block: Block, layout: Layout, expected: Expected, remark: Remark) -> None:
        self._is_level, self._every_row = expected.is_level, expected.every_row
        self._block, self._layout, self._remark = block, layout, remark
        self._first, self._last = min(layout.columns), max(layout.columns)

    def without_interruptions(self) -> Block:
        """Drop empty rows, comments, subtotals and copies of the header, wherever they are."""
        rows, dropped = self._suspects(), []
        for row, written in zip(rows, self._block.cells[rows].iter_rows(), strict=True):
            texts = _trimmed(written)
            if is_void(texts):
                dropped += [] if self._is_blank_new_row(row, texts) else [row]
            elif reason := self._interruption(row, texts):
                kept = self._every_row and reason != "header" and not self._is_misfit(row)
                dropped += [] if kept else [row]
                if not kept or reason == "summary":
                    self._remark("kept" if kept else reason, int(self._block.lines[row]))
        return self._block.without(dropped)

    def without_footer(self) -> Block:
        """Drop the totals and notes under the last row of data. A known level is neither."""
        found = {}
        for row in range(len(self._block) - 1, 0, -1)[:_LONGEST_FOOTER]:
            if not (reason := self._footer(row)):
                break
            found[row] = reason
        for row in sorted(found):
            self._remark(found[row], int(self._block.lines[row]))
        return self._block.without(list(found))

    def checked(self, where: Callable[[int], str], keeps_blanks: bool) -> Block:
        """A row with a cell too many or too few may have its cells under the wrong names."""
        block, lengths = self._block, self._block.lengths
        for at in sorted(set(range(block.cells.width)) - set(self._layout.columns)):
            for row in (~block.cells.to_series(at).str.contains(_BLANK)).arg_true():
                if lengths is not None and at > self._last and lengths[row] > self._layout.length:
                    raise InputError(
                        say(
                            "{place} has {count} cells where the table has {width}. Remove the "
                            "extra ones, put quotes around a cell that holds the separator, or "
                            "name the right one with --separator (separator= in Python); space "
                            "stands for runs of spaces and tabs.",
                            place=where(block.lines[row]),
                            count=lengths[row],
                            width=self._layout.length,
                        )
                    )
                self._remark("margin", int(block.lines[row]))
        for row in [] if lengths is None else np.flatnonzero(lengths <= self._last).tolist():
            if not keeps_blanks:
                raise InputError(
                    say(
                        "{place} has fewer cells than the table's {width}, and spaces do not show "
                        "which are blank. Write ? in each blank cell, and put quotes around a name "
                        "that holds a space.",
                        place=where(block.lines[row]),
                        width=self._last + 1,
                    )
                )
            self._remark("short", int(block.lines[row]))
        return block

    def _suspects(self) -> pl.Series:
        cells, header = self._block.cells, self._layout.header
        first, last = cells.to_series(self._first), cells.to_series(self._last)
        name = header.cells[self._first] if header else ""
        rows = first.is_null().arg_true()
        if first.dtype == pl.String:
            starts = rf"{_SUSPECT}|\x{{feff}}?{pl.escape_regex(name)}\s*$"
            rows = first.str.contains(rf"^\s*(?:$|{starts})").fill_null(True).arg_true()
        if rows.is_empty():
            return rows
        # A blank first cell is common in data. It matters in an empty row, or in pandas' header.
        first, last = (
            column.gather(rows).cast(pl.String).fill_null("") for column in (first, last)
        )
        unnamed = last == (header.cells[self._last] if header else "")
        return rows.filter(~first.str.contains(_BLANK) | last.str.contains(_BLANK) | unnamed)

    def _is_blank_new_row(self, row: int, texts: list[str]) -> bool:
        """It has all its cells, and is not the rule under the header or DOS's end mark."""
        if not self._every_row or self._is_misfit(row) or "\x1a" in texts:
            return False
        underlines = any(texts) and self._block.lines[row] == self._layout.first_line
        return not underlines or any(map(self._is_level, texts))

    def _interruption(self, row: int, texts: list[str]) -> str | None:
        header, columns, first = self._layout.header, self._layout.columns, texts[self._first]
        if header and all(texts[at].lstrip("\ufeff") == header.cells[at] for at in columns):
            return "header"
        if first.startswith("#") and not re.match(r"#(?:\d|[A-Z/0]+[!?]?$)", first):
            alone = sum(map(bool, texts)) == 1 < len(columns)
            prose = first.startswith("# ") and (alone or self._first not in self._text_columns)
            return "note" if prose or self._is_misfit(row) else None
        if _TOTAL.fullmatch(first) and any(map(is_value, texts)):
            # "Total" may be a real category, but not among numbers, or with its fellows blank.
            others = [texts[at] for at in self._text_columns if at != self._first]
            if self._first not in self._text_columns or (others and not any(others)):
                return "summary"
        return None

    def _footer(self, row: int) -> str | None:
        texts = _trimmed(self._block.cells.row(row))
        filled = {at: text for at, text in enumerate(texts) if text}
        words = {at: text for at, text in filled.items() if not is_value(text)}
        if any(self._occurs_above(at, row) or self._is_level(word) for at, word in words.items()):
            return None
        if self._every_row:
            is_note = self._is_misfit(row) and _NOTE.match(texts[self._first])
            return "note" if is_note else None
        if words and self._names_a_summary(row, words, filled):
            return "summary"
        if min(filled) in words and self._first < self._last and self._is_note(row, filled):
            return "note"
        return "summary" if row > 2 and self._adds_up(row, filled) else None

    def _names_a_summary(self, row: int, words: dict[int, str], filled: dict[int, str]) -> bool:
        at, word = next(iter(words.items()))
        total, mean = _TOTAL.fullmatch(word), _MEAN.fullmatch(word)
        # In the last column, "average" is more likely a rare label.
        statistic = (mean or _STATISTIC.fullmatch(word)) and len(words) == 1 and at < self._last
        if not (total or statistic) or len(filled) == len(words) > 1:
            return False
        out_of_place = at not in self._text_columns or set(self._text_columns) - set(filled)
        if out_of_place or len(filled) == 1 or not (total or mean):
            return True
        # Among other categories the word may be one more, so the numbers must bear it out.
        return all(
            value >= above.max() if total else abs(value - above.mean()) <= _rounding(text)
            for text, value, above in self._numbers(row, filled)
        )

    def _is_note(self, row: int, filled: dict[int, str]) -> bool:
        at, first = next(iter(filled.items()))
        misfit, among_numbers = self._is_misfit(row), at not in self._text_columns
        if len(filled) == 1:
            apart = self._block.lines[row] > self._block.lines[row - 1] + 1
            return bool(misfit or apart or among_numbers or re.search(r"[*:：。]|\s.*\s", first))
        sparse = 2 * len(filled) <= len(self._layout.columns)
        prose = _NOTE.match(first) or (among_numbers and re.search(r"[:：]|\s.*\s", first))
        return bool(prose) and (misfit or sparse or among_numbers)

    def _adds_up(self, row: int, filled: dict[int, str]) -> bool:
        """Whether the row's numbers are the sums of their columns, two at least."""
        sums = [
            value > above.max() and np.isclose(value, above.sum(), rtol=1e-6, atol=0)
            for _, value, above in self._numbers(row, filled)
            if np.count_nonzero(above) > 2
        ]
        return len(sums) > 1 and all(sums)

    def _numbers(self, row: int, filled: dict[int, str]) -> Iterator[tuple[str, float, np.ndarray]]:
        """The row's first few numbers, as written and as read, each with those above it."""
        for at in [at for at in filled if is_value(filled[at])][:4]:
            cells = self._block.cells.to_series(at)[: row + 1]
            numbers = cells.cast(pl.Float64, strict=False)
            if numbers[row] is None:
                mark = "," if "," in filled[at][-3:] else "."
                numbers = parse_numbers(cells.str.strip_chars(), mark)
            above = numbers[:row].drop_nulls().to_numpy()
            if numbers[row] is not None and len(above) and np.isfinite(above).all():
                yield filled[at], numbers[row], above

    def _occurs_above(self, at: int, row: int) -> bool:
        column = self._block.cells.to_series(at)
        return bool((column[:row] == column[row]).any())

    def _is_misfit(self, row: int) -> bool:
        lengths = self._block.lengths
        return lengths is not None and not self._last < lengths[row] <= self._layout.width

    @cached_property
    def _text_columns(self) -> list[int]:
        sample = self._block.cells.head(20)
        columns = {
            at: [*filter(None, _trimmed(sample.to_series(at)))] for at in self._layout.columns
        }
        return [at for at, cells in columns.items() if 2 * sum(map(is_value, cells)) < len(cells)]


def _trimmed(cells: Iterable[object]) -> list[str]:
    return ["" if cell is None else str(cell).strip() for cell in cells]


def _rounding(number: str) -> float:
    """The most by which a number written so can be off."""
    decimals = re.search(r"[.,](\d+)\D*$", number)
    return 0.51 * 10.0 ** -min(9, len(decimals[1]) if decimals else 0)
