"""The fast path for delimited text: polars splits a batch, and parses its numbers on the way.

That saves making a string of each cell, but loses how the numbers were written. So it is done only
where their text could tell type inference nothing more. Any batch in doubt is left to the caller.
"""

import math
import re
from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from nearbayes.cells.parsing import votes_for_point
from nearbayes.io.formats import limits
from nearbayes.io.formats.base import RawBatch, RawLines
from nearbayes.io.formats.dialect import CsvDialect

NumberTypes = dict[str, type[pl.DataType]]  # by the column's position, as text

_PLAIN_NUMBER = re.compile(r"(?:-?\d*\.?\d+(?:[eE][-+]?\d+)?)?")
_INTEGER = re.compile(r"(?:0|-?[1-9][0-9]{0,8})?")
_ZLIB_HEADER = re.compile(rb"x[\x01^\x9c\xda]")  # polars would try to decompress such text.
_CHUNK_BYTES = 1 << 17  # The masks of a chunk stay in the CPU cache.


def types_to_try(rows: Sequence[Sequence[str]], maybe_numeric: set[int]) -> list[NumberTypes]:
    """Judged from the first rows. The fastest comes first, and the last has no numbers at all."""
    floats: NumberTypes = {}
    integers: NumberTypes = {}
    for position, cells in enumerate(zip(*rows, strict=False)):
        if position not in maybe_numeric or not any(cells):
            continue
        if all(map(_INTEGER.fullmatch, cells)):
            integers[str(position)] = pl.Int16 if max(map(len, cells)) < 4 else pl.Int32
        elif sum(map(votes_for_point, cells)) > 2 and are_plain_numbers(cells):
            floats[str(position)] = pl.Float64
    attempts: list[NumberTypes] = []
    for types in (floats | integers, floats | dict.fromkeys(integers, pl.Int32), floats, {}):
        if types not in attempts:
            attempts.append(types)
    return attempts


def are_plain_numbers(cells: Iterable[str]) -> bool:
    return all(map(_PLAIN_NUMBER.fullmatch, cells))


def split_batch(
    data: bytes,
    dialect: CsvDialect,
    n_columns: int,
    types: NumberTypes,
    first_line: int,
    pass_through: bool,
) -> RawBatch | None:
    """Split UTF-8 `data`, if each line is one row of at most `n_columns` cells of these `types`.

    With `pass_through`, the text of every cell can be restored from the result.
    """
    if not dialect.suits_polars or b"\0" in data or _ZLIB_HEADER.match(data):
        return None
    separator = dialect.separator
    has_quotes = b'"' in data
    if has_quotes and pass_through:  # The text of a float is restored only from unquoted lines.
        types = {name: dtype for name, dtype in types.items() if dtype != pl.Float64}
    float_columns = {name for name, dtype in types.items() if dtype == pl.Float64}
    integer_columns = types.keys() - float_columns
    if integer_columns and not integers_round_trip(data, separator):
        return None

    schema = dict.fromkeys(map(str, range(n_columns)), pl.String) | types
    quote = dialect.quote if dialect.quote and has_quotes else None  # None splits faster.
    try:
        cells = pl.read_csv(
            data, has_header=False, separator=separator, quote_char=quote, schema=schema
        )
    except pl.exceptions.PolarsError:
        return None
    if quote and not _quotes_are_simple(data, separator, len(cells)):
        return None
    if _has_long_cell(data, cells):
        return None

    row_lengths = _row_lengths(data, cells, dialect)
    raw_lines = None
    if pass_through and types and not has_quotes:
        all_finite = all(math.isfinite(cells[name].sum()) for name in float_columns)
        if not all_finite or _count_lines(data) != len(cells):
            return None
        raw_lines = RawLines.padded(data, separator, n_columns - row_lengths)
    return RawBatch(
        cells,
        np.arange(first_line, first_line + len(cells)),
        row_lengths,
        float_columns=float_columns,
        compact_columns=integer_columns,
        raw_lines=raw_lines,
    )


def integers_round_trip(data: bytes, separator: str) -> bool:
    """Whether every integer gives back its text: no cell is like 007, +7, -0, "" or " 7"."""
    text = np.frombuffer(b"".join([b"\n", data, b"\n\n\n"]), np.uint8)
    present = {mark for mark in '+-" \t\v\f' if mark != separator and mark.encode() in data}
    chunks = (text[start : start + _CHUNK_BYTES + 3] for start in range(0, len(data), _CHUNK_BYTES))
    return not any(_has_lossy_cell(chunk, separator, present) for chunk in chunks)


def _has_lossy_cell(text: np.ndarray, separator: str, present: set[str]) -> bool:
    """Only the characters that are `present` are searched for."""
    # A sliding window of four bytes: a possible delimiter, and the first three of a cell.
    before = slice(0, -3)
    first = slice(1, -2)
    second = slice(2, -1)
    third = slice(3, None)
    is_delimiter = (text == ord(separator)) | (text == ord("\n"))
    is_zero = text == ord("0")
    second_is_digit = text[second] - np.uint8(ord("0")) < 10  # Smaller bytes wrap around.
    lossy = is_zero[first] & second_is_digit
    if '"' in present:
        is_quote = text == ord('"')
        is_delimiter |= is_quote
        lossy |= is_quote[first] & is_quote[second] & is_delimiter[third]
    if "+" in present:
        lossy |= text[first] == ord("+")
    if "-" in present:
        lossy |= (text[first] == ord("-")) & is_zero[second] & (text[third] != ord("."))
    if any(map(str.isspace, present)):
        is_space = (text <= ord(" ")) & ~is_delimiter
        if (is_space[first] & is_delimiter[second]).any():  # A trailing space.
            return True
        lossy |= is_space[first]
    return bool((lossy & is_delimiter[before]).any())


def _quotes_are_simple(data: bytes, separator: str, n_rows: int) -> bool:
    """Whether they are balanced, span no lines, and do not open after a space."""
    return (
        _count_lines(data) == n_rows
        and _count(data, '"') % 2 == 0
        and f'{separator} "'.encode() not in data
    )


def _has_long_cell(data: bytes, cells: pl.DataFrame) -> bool:
    # A cell over the limit covers a whole window of half that size, which then has no line break.
    window = limits.MAX_CELL_CHARACTERS // 2
    starts = range(0, len(data) - window, window)
    if all(data.find(b"\n", start, start + window) >= 0 for start in starts):
        return False
    longest = cells.select(pl.col(pl.String).str.len_chars().max().fill_null(0))
    return any(column[0] > limits.MAX_CELL_CHARACTERS for column in longest)


def _row_lengths(data: bytes, cells: pl.DataFrame, dialect: CsvDialect) -> np.ndarray:
    """polars pads a short row with nulls, so the lines of rows that end in null are counted."""
    lengths = np.full(len(cells), cells.width)
    last = cells.to_series(-1)
    if last.has_nulls():
        rows = last.is_null().arg_true()
        lines = pl.read_lines(data).to_series().gather(rows)
        if dialect.quote:
            lines = lines.str.replace_all('"[^"]*"', "")
        lengths[rows.to_numpy()] = lines.str.count_matches(dialect.separator, literal=True) + 1
    return lengths


def _count_lines(data: bytes) -> int:
    return _count(data, "\n") + (not data.endswith(b"\n"))


def _count(data: bytes, character: str) -> int:
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(character)))
