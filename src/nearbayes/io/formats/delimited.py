"""CSV and other delimited text. `fast_split` takes the regular batches, and `csv` any others."""

import codecs
import csv
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import TextIO

import numpy as np
import polars as pl

from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.io.formats import fast_split, limits
from nearbayes.io.formats.base import HEAD_ROWS, RawBatch, not_text_error
from nearbayes.io.formats.decoding import file_encoding
from nearbayes.io.formats.dialect import NO_SEPARATOR, is_free_text, sniff_dialect
from nearbayes.io.formats.grid import GridReader
from nearbayes.io.formats.header import GridRow

BATCH_CHARACTERS = 4_000_000
_HEAD_CHARACTERS = 200_000
_MARKUP = re.compile(r"(?i)\s*<(?:!doctype|\?xml|html|table|meta)\b")
_EXCEL_SEPARATOR_LINE = re.compile(r'(?i)"?sep=(.)"?[,;\t]*\n?')
_SINGLE_NUMBER = re.compile(r'\s*(?:"[-+\d.,]+"|[-+\d.]+)\s*')
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")  # The surrogates stand for bytes that did not decode.


class DelimitedReader(GridReader):
    SIGNATURE = b""
    SUFFIXES = "csv tsv tab txt"

    def read_head(self) -> tuple[list[GridRow], list[str]]:
        hints = self.hints
        encoding = file_encoding(self.path, self.name, self.options.encoding)
        self._encoding = encoding.name
        # polars wants UTF-8 bytes. A file that has them is opened as Latin-1, which passes bytes
        # through unchanged at little cost. Text from the stream is encoded with `_to_utf_8`.
        is_utf_8 = codecs.lookup(encoding.name).name == "utf-8"
        self._stream_encoding = "latin_1" if is_utf_8 else encoding.name
        self._utf_8_codec = "latin_1" if is_utf_8 else "utf_8"
        with self._open() as stream:
            self._head_lines = self._read_head_lines(stream)
            self._refuse_markup()
            declared_separator = self._take_separator_line()
            self._is_free_text = hints.single_text and is_free_text(
                self._head_lines, hints.names, hints.class_keys
            )
            separator = self.options.separator or declared_separator
            if separator is None and self._expects_one_column():
                separator = NO_SEPARATOR
            quote = "" if self.options.quote == "none" else self.options.quote
            self._dialect = sniff_dialect(self._head_lines, separator, quote)
            self._head = list(self._split_rows(self._head_lines, 1, stream))
        self.comma_separated = "," in self._dialect.separator
        self.marks_empty_cells = not self._dialect.is_whitespace

        # Only a folder's first file is described, so a later one reports its own guess. Names
        # beyond ASCII that match the first file's show that the guess is right.
        is_later_file = bool(hints.names) and not hints.input_names
        if encoding.sample and is_later_file and "".join(hints.names).isascii():
            self.notices.append(say("{file}: {note}.", file=self.name, note=encoding.note))
        return self._head, [encoding.note, self._dialect.description]

    def grid_batches(
        self, first_line: int, n_columns: int, maybe_numeric: set[int]
    ) -> Iterator[RawBatch]:
        is_large = self.path.stat().st_size >= BATCH_CHARACTERS // 8
        first_rows = [row.cells for row in self._head if row.line >= first_line][:20]
        attempts = fast_split.types_to_try(first_rows, maybe_numeric if is_large else set())
        # Each column of a batch has a fixed cost, so a wide table is read in larger batches.
        size = BATCH_CHARACTERS * min(1 + n_columns // 200, 4)
        with self._open() as stream:
            for line in range(1, first_line):
                self._read_line(stream, line)
            self._next_line = first_line
            while text := stream.read(size):
                text += self._read_to_line_end(stream, self._next_line, text)
                data = self._to_utf_8(text)
                batch = self._split_with_polars(data, n_columns, attempts[0])
                while batch is None and attempts[0]:
                    # Types that failed, say on a word among numbers, are not tried again.
                    del attempts[0]
                    batch = self._split_with_polars(data, n_columns, attempts[0])
                yield self._split_with_csv(data, n_columns, stream) if batch is None else batch

    def _refuse_markup(self) -> None:
        if _MARKUP.match("".join(self._head_lines[:9])):
            raise InputError(
                say(
                    "{file} is a web page or XML, as some programs' .xls exports are. Open it "
                    "in a spreadsheet, and save it as xlsx or CSV.",
                    file=self.name,
                )
            )

    def _take_separator_line(self) -> str | None:
        """Excel states the separator in a first line such as sep=; which then counts as empty."""
        match = _EXCEL_SEPARATOR_LINE.fullmatch("".join(self._head_lines[:1]))
        if not match:
            return None
        self._head_lines[0] = "\n"
        return match[1]

    def _expects_one_column(self) -> bool:
        """Whether the hints show that a comma in a line is part of its only cell."""
        hints = self.hints
        lines = self._head_lines
        is_only_name = hints.names == ("".join(lines[:1]).strip(),)
        if self._is_free_text or is_only_name:
            return True
        n_single_numbers = sum(bool(_SINGLE_NUMBER.fullmatch(line)) for line in lines)
        return hints.n_columns == len(hints.number_names) == 1 and 2 * n_single_numbers > len(lines)

    def _split_with_polars(
        self, data: bytes, n_columns: int, types: fast_split.NumberTypes
    ) -> RawBatch | None:
        if types and self._repeats_numeric_header(data, types):
            return None
        batch = fast_split.split_batch(
            data, self._dialect, n_columns, types, self._next_line, self.hints.pass_through
        )
        if batch is not None:
            self._next_line += len(batch)
        return batch

    def _repeats_numeric_header(self, data: bytes, types: fast_split.NumberTypes) -> bool:
        """Parsed as numbers, a repeat of names such as 0, 1, 2 would pass for data."""
        header = self._layout.header
        if header is None:
            return False
        if not fast_split.are_plain_numbers(header.cells[int(position)] for position in types):
            return False
        return self._head_lines[header.line - 1].strip().encode(errors="surrogateescape") in data

    def _split_with_csv(self, data: bytes, n_columns: int, stream: TextIO) -> RawBatch:
        """Split row by row. Any cells past `n_columns` are joined in one more column."""
        lines = io.StringIO(data.decode(errors="surrogateescape"), newline="\n").readlines()
        full_rows = (row for row in self._head if len(row.cells) == n_columns)
        full_line = next((self._head_lines[row.line - 1] for row in full_rows), "")
        first_line = self._next_line
        line_numbers = []
        row_lengths = []
        all_cells = []
        for line, cells in self._split_rows(lines, first_line, stream):
            if self._dialect.is_whitespace and 1 < len(cells) < n_columns:
                cells = self._dialect.align(lines[line - first_line], full_line) or cells
            if not cells:
                if n_columns != 1:
                    continue
                cells = [""]  # In a single column, an empty line is a missing value.
            line_numbers.append(line)
            row_lengths.append(len(cells))
            all_cells += cells[:n_columns]
            all_cells += [""] * (n_columns - len(cells))
            all_cells.append("".join(cells[n_columns:]))
        stride = n_columns + 1
        columns = {str(position): all_cells[position::stride] for position in range(stride)}
        frame = pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String))
        frame = frame.select(pl.all().replace("", None))
        return RawBatch(frame, np.array(line_numbers, np.int64), np.array(row_lengths, np.int64))

    def _split_rows(self, lines: list[str], first_line: int, stream: TextIO) -> Iterator[GridRow]:
        """The rows that start in `lines`. One with an open quote continues into `stream`."""
        self._check_text("".join(lines), first_line)
        self._next_line = first_line
        row_lines: list[str] = []

        def feed() -> Iterator[str]:
            later_lines = iter(lambda: self._read_line(stream, self._next_line), "")
            for line in chain(lines, later_lines):
                row_lines.append(line)
                yield line
            raise self._open_quote_error()

        rows = self._dialect.split(feed())
        while self._next_line < first_line + len(lines):
            try:
                cells = next(rows)
            except csv.Error:
                raise limits.long_cell_error(self._location) from None
            if len(row_lines) > 1:
                self._check_multiline_row(row_lines, cells)
            elif len(row_lines[0]) > limits.MAX_COLUMNS:
                limits.check_columns(len(cells), self._location)
                if max(map(len, cells), default=0) > limits.MAX_CELL_CHARACTERS:
                    raise limits.long_cell_error(self._location)
            yield GridRow(self._next_line, cells)
            self._next_line += len(row_lines)
            row_lines.clear()

    def _check_multiline_row(self, lines: list[str], cells: list[str]) -> None:
        """A cell may hold line breaks, but a stray quote must not swallow rows unnoticed."""
        self._check_text("".join(lines), self._next_line)
        separator = self._dialect.separator[0]
        unpadded = (line.replace(f'" {separator}', f'"{separator}') for line in lines)
        try:
            next(self._dialect.split(unpadded, strict=True))
        except csv.Error:
            raise self._open_quote_error() from None
        look_like_rows = all(line.count(separator) == len(cells) - 1 for line in lines)
        if not look_like_rows:
            return
        # In prose, a comma comes before a space or ends the line.
        as_in_prose = any(f"{separator} " in line.replace("\n", " ") for line in lines)
        if len(lines) > 2 and len(cells) > 1 and not as_in_prose and self.options.quote is None:
            raise InputError(
                say(
                    "{place}: a quote swallows {count} lines that look like rows. If they are, use "
                    "--quote none (quote= in Python). If they are one cell, use --quote '\"'.",
                    place=self._location,
                    count=len(lines),
                )
            )
        min_cells = 2 if separator == "\t" else 3
        if (self._is_free_text or len(cells) >= min_cells) and not self.notices:
            self.notices.append(
                say(
                    "{place}: a quoted cell runs over {count} lines that look like rows. "
                    "If they are, use --quote none (quote= in Python).",
                    place=self._location,
                    count=len(lines),
                )
            )

    def _read_head_lines(self, stream: TextIO) -> list[str]:
        """The first lines. Those that the user skips are empty, so line numbers still hold."""
        lines: list[str] = []
        while len(lines) < (self.options.skip or 0) and self._read_line(stream, len(lines) + 1):
            lines.append("\n")
        n_characters = 0
        n_rows = 0
        while n_rows < HEAD_ROWS and (n_characters < _HEAD_CHARACTERS or n_rows < 5):
            number = len(lines) + 1
            line = self._read_line(stream, number)
            if not line:
                break
            self._check_text(line, number)
            if len(line) > limits.MAX_COLUMNS and '"' not in line:  # Refuse it before sniffing.
                n_separators = max(line.count(separator) for separator in ",;\t|")
                limits.check_columns(n_separators + 1, self.locate_with_file(number))
            lines.append(line)
            n_characters += len(line)
            if not line.startswith("#"):
                n_rows += 1
        return lines

    def _read_line(self, stream: TextIO, line: int) -> str:
        data = self._to_utf_8(self._read_to_line_end(stream, line))
        return data.decode(errors="surrogateescape")

    def _read_to_line_end(self, stream: TextIO, line: int, already_read: str = "") -> str:
        """`line` is the number of the line on which `already_read` starts."""
        text = stream.readline(limits.MAX_LINE_CHARACTERS)
        if len(text) == limits.MAX_LINE_CHARACTERS:
            line += already_read.count("\n")
            self._check_text(text, line)
            raise InputError(
                say(
                    "{place} is longer than the limit of {limit:,} characters. A table has one row "
                    "on each line.",
                    place=self.locate_with_file(line),
                    limit=limits.MAX_LINE_CHARACTERS,
                )
            )
        return text

    def _to_utf_8(self, text: str) -> bytes:
        return text.encode(self._utf_8_codec, "surrogateescape")

    @contextmanager
    def _open(self) -> Iterator[TextIO]:
        """The text, after any byte-order mark."""
        try:
            with self.path.open(encoding=self._stream_encoding, errors="surrogateescape") as stream:
                byte_order_mark = codecs.BOM_UTF8.decode(self._utf_8_codec)
                if stream.read(len(byte_order_mark)) != byte_order_mark:
                    stream.seek(0)
                yield stream
        except UnicodeError:
            raise not_text_error(self.name, self._encoding) from None

    def _check_text(self, text: str, first_line: int) -> None:
        if text.isascii() and "\0" not in text:
            return
        if match := _NOT_TEXT.search(text):
            line = first_line + text.count("\n", 0, match.start())
            raise not_text_error(self.locate_with_file(line), self._encoding)

    @property
    def _location(self) -> str:
        """Of the row that is being split."""
        return self.locate_with_file(self._next_line)

    def _open_quote_error(self) -> InputError:
        return InputError(
            say(
                "{place}: a quote opens and is never closed. If quotes are only text in this file, "
                "use --quote none (quote= in Python). Inside a quoted cell, write a quote twice.",
                place=self._location,
            )
        )
