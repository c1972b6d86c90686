"""The rows under the header, without those that are not data: blanks, totals and footnotes."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import chain, pairwise

import numpy as np
import polars as pl

from nearbayes.errors import InputError
from nearbayes.table.files.dialect import is_value
from nearbayes.table.files.grid import Block, Grid
from nearbayes.table.files.layout import Layout, is_void
from nearbayes.table.spelling import parse_numbers

_TOTAL = r"(?:grand |sub-? ?)?totals?|sum|summe|gesamt|[合总小共總] *[计計]|汇总|总和"
_SUMMARY = re.compile(
    rf"(?i)(?:{_TOTAL}|average|avg|mean|median|count|平均值?|均值)\s*(?:[:：(（].*)?"
)
_NOTE = re.compile(
    r"(?i)[*#†]|(?:data )?(?:source|note)s?\s*:|(?:备?注|说明|(?:数据|资料)?来源|制表人?)\s*[:：]"
)
# A first cell that calls for a look at the whole row. It keeps ordinary rows out of Python.
_SUSPECT = rf"(?i)^\s*(?:$|#|\x1a|:?[-=+]{{3}}|(?:{_TOTAL})\s*[:：]?\s*$)"
_LAST_ROWS = 200

# Called with what was left out or padded ("summary", "note", "header", "margin", "short") and where.
Remark = Callable[[str, int], None]


def body(grid: Grid, layout: Layout, name: str, remark: Remark) -> Iterator[Block]:
    """Blocks of data rows, with the table's columns under their names."""
    blocks = (
        _Rows(block, layout, remark).without_interruptions()
        for block in grid.blocks(layout.first_line, layout.width)
    )
    for block, following in pairwise(chain(filter(len, blocks), [None])):
        assert block is not None
        if following is None:
            block = _Rows(block, layout, remark).without_footer()
        _check_lengths(block, layout, name, remark, grid.keeps_blanks)
        if len(block):
            cells, stored = (
                None
                if frame is None
                else pl.DataFrame(
                    {name: frame.to_series(at) for at, name in layout.columns.items()}
                )
                for frame in (block.cells, block.stored)
            )
            assert cells is not None
            yield Block(cells, block.lines, stored=stored)


class _Rows:
    def __init__(self, block: Block, layout: Layout, remark: Remark) -> None:
        self._block, self._layout, self._remark = block, layout, remark
        self._first = min(layout.columns)

    def without_interruptions(self) -> Block:
        """Drop empty rows, comments, subtotals and copies of the header, wherever they are."""
        cells, header = self._block.cells, self._layout.header
        first = cells.to_series(self._first)
        suspect = first.str.contains(_SUSPECT).fill_null(True)
        if header:
            suspect |= first.str.contains(header.cells[self._first] or "\0", literal=True)
        rows = suspect.arg_true()
        dropped = []
        for row, written in zip(rows, cells[rows].iter_rows(), strict=True):
            texts = _trimmed(written)
            if is_void(texts):
                dropped.append(row)
            elif texts[self._first] and (reason := self._interruption(row, texts)):
                dropped.append(row)
                self._remark(reason, int(self._block.lines[row]))
        return self._block.without(dropped)

    def without_footer(self) -> Block:
        """Drop the totals and notes under the last row of data."""
        stop = len(self._block)
        found = []
        while (
            stop > 1 and len(self._block) - stop < _LAST_ROWS and (reason := self._footer(stop - 1))
        ):
            stop -= 1
            found.append((reason, int(self._block.lines[stop])))
        for reason, line in reversed(found):
            self._remark(reason, line)
        return self._block.without(list(range(stop, len(self._block))))

    def _interruption(self, row: int, texts: list[str]) -> str | None:
        header, first = self._layout.header, texts[self._first]
        if header and all(
            texts[at].lstrip("\ufeff") == header.cells[at] for at in self._layout.columns
        ):
            return "header"
        if first.startswith("#") and first not in ("#N/A", "#") or first == "#":
            alone = sum(map(bool, texts)) == 1 < len(self._layout.columns)
            return "note" if self._is_misfit(row) or (alone and " " in first) else None
        if _SUMMARY.fullmatch(first) and any(map(is_value, texts)):
            # "Total" may be a real category, but not among numbers, or with its fellows blank.
            others = [texts[at] for at in self._text_columns if at != self._first]
            if self._first not in self._text_columns or (others and not any(others)):
                return "summary"
        return None

    def _footer(self, row: int) -> str | None:
        texts = _trimmed(self._block.cells.row(row))
        filled = {at: text for at, text in enumerate(texts) if text}
        words = {at: text for at, text in filled.items() if not is_value(text)}
        if any(self._occurs_above(at, text, row) for at, text in words.items()):
            return None
        at, first = next(iter(filled.items()))
        if words and len(words) < len(filled) and all(map(_SUMMARY.fullmatch, words.values())):
            # Alone in the last column, a word such as "average" is more likely a rare label.
            if min(words) < max(self._layout.columns) or re.fullmatch(f"(?i){_TOTAL}", first):
                return "summary"
        if at in words and len(self._layout.columns) > 1:
            apart = self._block.lines[row] > self._block.lines[row - 1] + 1
            prose = at not in self._text_columns or re.search(r"[:：。]|\s.*\s", first)
            if len(filled) == 1 and (prose or apart or self._is_misfit(row)):
                return "note"
            if _NOTE.match(first) and (self._is_misfit(row) or 2 * len(filled) <= len(texts)):
                return "note"
            if self._is_misfit(row) and at not in self._text_columns and len(words) > 1:
                return "note"
        return "summary" if self._adds_up(row, filled) else None

    def _adds_up(self, row: int, filled: dict[int, str]) -> bool:
        """Whether the row's numbers are the sums of their columns, two at least."""
        matched = 0
        for at in [at for at in filled if at not in self._text_columns][:4] if row > 2 else []:
            text = self._block.cells.to_series(at)[: row + 1]
            numbers = text.cast(pl.Float64, strict=False)
            if numbers[row] is None:
                numbers = parse_numbers(
                    text.str.strip_chars(), "," if "," in filled[at][-3:] else "."
                )
            total, above = numbers[row], numbers[:row].drop_nulls().to_numpy()
            if total is None or np.count_nonzero(above) < 3 or not np.isfinite(above).all():
                continue
            if not np.isclose(total, above.sum(), rtol=1e-6, atol=0) or total <= above.max():
                return False
            matched += 1
        return matched > 1

    def _occurs_above(self, at: int, text: str, row: int) -> bool:
        return bool((self._block.cells.to_series(at)[:row] == self._block.cells[row, at]).any())

    def _is_misfit(self, row: int) -> bool:
        lengths = self._block.lengths
        return (
            lengths is not None
            and not max(self._layout.columns) < lengths[row] <= self._layout.width
        )

    @cached_property
    def _text_columns(self) -> list[int]:
        sample = self._block.cells.head(20)
        columns = {
            at: list(filter(None, _trimmed(sample.to_series(at)))) for at in self._layout.columns
        }
        return [at for at, cells in columns.items() if 2 * sum(map(is_value, cells)) < len(cells)]


def _check_lengths(
    block: Block, layout: Layout, name: str, remark: Remark, keeps_blanks: bool
) -> None:
    """A row with a cell too many or too few may have its cells under the wrong names."""
    needed = max(layout.columns) + 1
    for at in set(range(block.cells.width)) - set(layout.columns):
        filled = (block.cells.to_series(at).str.strip_chars() != "").fill_null(False).to_numpy()
        for row in np.flatnonzero(filled):
            if block.lengths is not None and at >= needed and block.lengths[row] > layout.length:
                raise InputError(
                    f"{name}, line {block.lines[row]} has {block.lengths[row]} cells where the table "
                    f"has {layout.length}. Remove the extra ones, put quotes around a cell that "
                    "holds the separator, or name the right one with --separator (separator= in Python)."
                )
            remark("margin", int(block.lines[row]))
    if block.lengths is not None:
        for row in np.flatnonzero(block.lengths < needed):
            if not keeps_blanks:
                raise InputError(
                    f"{name}, line {block.lines[row]} has {block.lengths[row]} cells where the table "
                    f"has {needed}, and spaces do not show which are blank. Write ? in each blank "
                    "cell, and put quotes around a name that holds a space."
                )
            remark("short", int(block.lines[row]))


def _trimmed(cells: Iterable[str | None]) -> list[str]:
    return [cell.strip() if cell else "" for cell in cells]
