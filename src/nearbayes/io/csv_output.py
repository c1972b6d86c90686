"""CSV and TSV output. Each batch is formatted by itself, so any thread or worker can do that.

Formula escaping guards against CSV injection: a cell that a spreadsheet would run as a formula,
such as =1+1, gets a leading apostrophe.
"""

import codecs
import io
import os
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import IO, Literal, NamedTuple

import polars as pl

from nearbayes.cells.column import starts_with_numbers
from nearbayes.cells.enums import enum_values
from nearbayes.core.errors import notify
from nearbayes.core.messages import say
from nearbayes.io.formats.base import RawLines
from nearbayes.io.overwriting import atomic_path, write_errors

_FORMULA_START = r"^\s*[-+=@＝＋－＠]|^[\t\r]"
_HARMLESS = r"^\s*(?:[-+]?\p{Sc}?[.,]?\d[\d.,' ]*(?:[eE][-+]?\d+)? ?[%\p{Sc}]?|[-+=@＝＋－＠])?\s*$"
_COPY_BYTES = 1 << 22


class CsvChunk(NamedTuple):
    names: list[str]  # of the columns, for the header
    data: bytes
    n_escaped: int = 0


@dataclass(frozen=True)
class CsvFormat:
    separator: str
    escape_formulas: bool

    def header(self, names: list[str]) -> CsvChunk:
        escaped_names, n_escaped = self._prepare(pl.Series(names))
        empty = pl.DataFrame(schema=escaped_names.fill_null("").to_list())
        return CsvChunk(names, empty.write_csv(separator=self.separator).encode(), n_escaped)

    def chunk(self, batch: pl.DataFrame) -> CsvChunk:
        columns, n_escaped = zip(*map(self._prepare, batch), strict=True)
        data = self._to_bytes(pl.DataFrame(columns), "necessary")
        return CsvChunk(batch.columns, data, sum(n_escaped))

    def format_from_raw_lines(
        self, raw_lines: RawLines, n_input_columns: int, batch: pl.DataFrame
    ) -> CsvChunk | None:
        """A fast path for `chunk` that copies the lines of the input columns, and adds the rest.

        None if the result would differ from that of `chunk`.
        """
        if raw_lines.separator != self.separator:
            return None
        columns = batch.get_columns()
        added = columns[n_input_columns:]
        if any(self._needs_quotes(column) for column in added if _is_text(column)):
            return None
        if self.escape_formulas and any(map(_has_formulas, filter(_is_text, columns))):
            return None
        extended = pl.DataFrame([raw_lines.lines.alias(columns[0].name), *added])
        return CsvChunk(batch.columns, self._to_bytes(extended, "never"))

    def _needs_quotes(self, column: pl.Series) -> bool:
        return bool(enum_values(column).alias("").str.contains(f'[{self.separator}"\r\n]').any())

    def _prepare(self, column: pl.Series) -> tuple[pl.Series, int]:
        """The column as it is to be written, and how many of its cells were escaped."""
        if not _is_text(column):
            return column, 0
        text = column.alias("")
        n_escaped = 0
        if self.escape_formulas and _has_formulas(text):
            text = text.cast(pl.String)
            is_formula = _is_formula(text)
            text = ("'" + text).zip_with(is_formula, text)
            n_escaped = int(is_formula.sum())
        # polars would write an empty string as "", which some tools take literally.
        if (enum_values(text) == "").any():
            text = text.cast(pl.String).replace("", None)
        return text.alias(column.name), n_escaped

    def _to_bytes(self, batch: pl.DataFrame, quoting: Literal["necessary", "never"]) -> bytes:
        buffer = io.BytesIO()
        batch.write_csv(buffer, separator=self.separator, include_header=False, quote_style=quoting)
        return buffer.getvalue()


def write_csv(
    chunks: Iterable[CsvChunk], csv_format: CsvFormat, path: str | os.PathLike[str]
) -> int:
    """Write the chunks under a header. Returns how many cells were escaped. "-" is a pipe."""
    n_escaped = 0

    def with_header() -> Iterator[bytes]:
        nonlocal n_escaped
        for index, chunk in enumerate(chunks):
            if index == 0:
                header = csv_format.header(chunk.names)
                n_escaped += header.n_escaped
                yield header.data
            n_escaped += chunk.n_escaped
            yield chunk.data

    if str(path) == "-":
        _write_stdout(with_header())
    else:
        with atomic_path(path) as temporary:
            _write_file(with_header(), temporary)
    return n_escaped


def warn_escaped_formulas(n_escaped: int) -> None:
    if n_escaped:
        notify(
            say(
                "Cells that a spreadsheet would run as formulas were given a leading apostrophe: "
                "{count}. Use --raw to write them unchanged.",
                count=n_escaped,
            )
        )


def _write_stdout(chunks: Iterable[bytes]) -> None:
    for chunk in chunks:
        with write_errors(say("standard output")):
            sys.stdout.flush()
            rest = memoryview(chunk)
            while rest:  # An unbuffered stream may take only a part, and fail at the next.
                n_written = sys.stdout.buffer.write(rest) or 0
                rest = rest[n_written:]
            sys.stdout.buffer.flush()


def _write_file(chunks: Iterable[bytes], path: Path) -> None:
    """Excel needs a byte-order mark to show Chinese. ASCII gets none, since scripts trip on it."""
    may_need_mark = path.is_file()
    with path.open("r+b" if may_need_mark else "wb") as stream:
        for chunk in chunks:
            if may_need_mark and not chunk.isascii():
                _prepend(codecs.BOM_UTF8, stream)
                may_need_mark = False
            stream.write(chunk)


def _prepend(prefix: bytes, stream: IO[bytes]) -> None:
    """Make room by moving what is written so far, from its end backwards."""
    for end in range(stream.tell(), 0, -_COPY_BYTES):
        start = stream.seek(max(0, end - _COPY_BYTES))
        data = stream.read(end - start)
        stream.seek(start + len(prefix))
        stream.write(data)
    stream.seek(0)
    stream.write(prefix)
    stream.seek(0, os.SEEK_END)


def _is_text(column: pl.Series) -> bool:
    return column.dtype in (pl.String, pl.Enum)


def _has_formulas(column: pl.Series) -> bool:
    """For an Enum, a category counts even if no cell holds it."""
    if column.dtype == pl.Enum:
        return _any_formula(tuple(enum_values(column).to_list()))
    text = column.alias("")
    if starts_with_numbers(text):  # Parsing a cell is far faster than matching it.
        is_number = text.cast(pl.Float64, strict=False).is_finite().fill_null(False)
        text = text.filter(~is_number)
    return bool(_is_formula(text.filter(text.str.contains(_FORMULA_START))).any())


@lru_cache(64)
def _any_formula(values: tuple[str, ...]) -> bool:
    return bool(_is_formula(pl.Series(values, dtype=pl.String)).any())


def _is_formula(text: pl.Series) -> pl.Series:
    """A signed number, or a sign alone, is harmless."""
    return (text.str.contains(_FORMULA_START) & ~text.str.contains(_HARMLESS)).fill_null(False)
