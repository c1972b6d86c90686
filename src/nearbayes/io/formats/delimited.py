"""Delimited text. polars splits the regular blocks, and the csv module any others."""

import codecs
import csv
import io
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import TextIO

import numpy as np
import polars as pl

from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.io.formats import limits, numerals
from nearbayes.io.formats.decoding import file_encoding, not_text
from nearbayes.io.formats.dialect import NONE, detect_dialect, is_prose
from nearbayes.io.formats.header import Record
from nearbayes.io.formats.laid_out import LaidOut
from nearbayes.io.formats.part import HEAD_ROWS, Block
from nearbayes.io.formats.verbatim import Verbatim

BLOCK_CHARACTERS = 4_000_000
_HEAD_CHARACTERS = 200_000
_MARKUP = re.compile(r"(?i)\s*<(?:!doctype|\?xml|html|table|meta)\b")
_LONE_NUMBER = re.compile(r'\s*(?:"[-+\d.,]+"|[-+\d.]+)\s*')
_AS_IF_COMPRESSED = re.compile(rb"x[\x01^\x9c\xda]")  # polars would try to inflate it.
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")  # The second kind are bytes that did not decode.


class DelimitedText(LaidOut):
    SIGNATURE, SUFFIXES = b"", "csv tsv tab txt"

    def first_rows(self) -> tuple[list[Record], list[str]]:
        options, names = self.options, self.expected.names
        encoding = file_encoding(self.path, self.name, options.encoding)
        self._encoding = encoding.name
        # Latin-1 carries UTF-8 bytes through unchanged, and saves decoding what polars will split.
        self._carrier = "latin_1" if codecs.lookup(self._encoding).name == "utf-8" else "utf_8"
        with self._open() as stream:
            self._lines = self._first_lines(stream)
            if _MARKUP.match("".join(self._lines[:9])):
                raise InputError(
                    say(
                        "{file} is a web page or XML, as some programs' .xls exports are. Open it "
                        "in a spreadsheet, and save it as xlsx or CSV.",
                        file=self.name,
                    )
                )
            declared = re.fullmatch(r'"?sep=(.)"?[,;\t]*\n?', "".join(self._lines[:1]), re.I)
            if declared:  # Excel's way to state the separator
                self._lines[0] = "\n"
            separator = options.separator or (declared[1] if declared else None)
            if len(names) == 1 and "".join(self._lines[:1]).strip() == names[0]:
                separator = separator or NONE
            lone_numbers = sum(bool(_LONE_NUMBER.fullmatch(line)) for line in self._lines)
            expects_one_number = self.expected.width == len(self.expected.numbers) == 1
            if expects_one_number and 2 * lone_numbers > len(self._lines):
                separator = separator or NONE  # A comma in one row is a typo.
            self._is_prose = self.expected.one_text and is_prose(
                self._lines, names, self.expected.labels
            )
            if self._is_prose:
                separator = separator or NONE
            quote = "" if options.quote == "none" else options.quote
            self._dialect = detect_dialect(self._lines, separator, quote)
            self.head = list(self._records(self._lines, 1, stream))
        self.commas = "," in self._dialect.separator
        self.keeps_blanks = not self._dialect.aligned
        # Only a folder's first part is described. Names that match show that the guess is right.
        is_later_part = names and not self.expected.inputs
        if encoding.sample and is_later_part and "".join(names).isascii():
            self.notices.append(say("{file}: {note}.", file=self.name, note=encoding.note))
        return self.head, [encoding.note, self._dialect.name]

    def raw_blocks(self, first_line: int, width: int, floats: set[int]) -> Iterator[Block]:
        is_large = self.path.stat().st_size >= BLOCK_CHARACTERS // 8
        rows = [record.cells for record in self.head if record.line >= first_line][:20]
        tries = numerals.likely_types(rows, floats if is_large else set())
        # Each column of a block costs a little, so a wide table comes in larger ones.
        size = BLOCK_CHARACTERS * min(1 + width // 200, 4)
        with self._open() as stream:
            for line in range(1, first_line):
                self._read_line(stream, line)
            self._next_line = first_line
            while text := stream.read(size):
                data = self._bytes(text + self._rest_of_line(stream, self._next_line, text))
                while (block := self._split_regular(data, width, tries[0])) is None and tries[0]:
                    del tries[0]  # A word among the numbers, say, and more may follow.
                yield self._split_any(data, width, stream) if block is None else block

    def _split_regular(self, data: bytes, width: int, types: numerals.Types) -> Block | None:
        """Split at full speed, if every line is one row of at most `width` cells."""
        separator, quote = self._dialect.separator, self._dialect.quote or None
        if not self._dialect.regular or b"\0" in data or _AS_IF_COMPRESSED.match(data):
            return None
        has_quotes = b'"' in data
        if has_quotes and self.expected.verbatim:  # Only a line without them gives its cells back.
            types = {name: dtype for name, dtype in types.items() if dtype != pl.Float64}
        pointed = numerals.of_kind(types, pl.Float64)
        whole = types.keys() - pointed
        if whole and not numerals.whole_numbers_are_bare(data, separator):
            return None
        if types and self._hides_the_header(data, types):
            return None
        names = [str(column) for column in range(width)]
        schema = dict.fromkeys(names, pl.String) | types
        try:
            cells = pl.read_csv(
                data, has_header=False, separator=separator, quote_char=quote, schema=schema
            )
        except pl.exceptions.PolarsError:
            return None
        if quote and has_quotes:
            lines = _count_lines(data)
            if lines != len(cells) or _count(data, '"') % 2 or f'{separator} "'.encode() in data:
                return None
        lengths = np.full(len(cells), width)
        if (unsure := cells[names[-1]].is_null().arg_true()).len():  # A short row ends in null too.
            lines_of_text = pl.read_lines(data).to_series().gather(unsure)
            unquoted = lines_of_text.str.replace_all('"[^"]*"', "") if quote else lines_of_text
            lengths[unsure.to_numpy()] = unquoted.str.count_matches(separator, literal=True) + 1
        step = limits.MAX_CELL_CHARACTERS // 2
        if any(data.find(b"\n", at, at + step) < 0 for at in range(0, len(data) - step, step)):
            longest = cells.select(pl.col(pl.String).str.len_chars().max().fill_null(0))
            if any(column[0] > limits.MAX_CELL_CHARACTERS for column in longest):
                return None
        verbatim = None
        if self.expected.verbatim and types and not has_quotes:
            finite = all(math.isfinite(cells[name].sum()) for name in pointed)
            if not finite or _count_lines(data) != len(cells):
                return None
            verbatim = Verbatim.of(data, separator, width - lengths)
        first, self._next_line = self._next_line, self._next_line + len(cells)
        numbers = np.arange(first, self._next_line)
        return Block(cells, numbers, lengths, None, pointed, whole, verbatim)

    def _hides_the_header(self, data: bytes, types: numerals.Types) -> bool:
        """A repeat of names such as 0, 1, 2 would pass for numbers."""
        header = self._layout.header
        names = [] if header is None else [header.cells[int(at)] for at in types]
        if header is None or not numerals.all_plain(names):
            return False
        return self._lines[header.line - 1].strip().encode(errors="surrogateescape") in data

    def _split_any(self, data: bytes, width: int, stream: TextIO) -> Block:
        """Split row by row. Cells past `width` are joined in one more column."""
        lines = io.StringIO(data.decode(errors="surrogateescape"), newline="\n").readlines()
        full = (record.line for record in self.head if len(record.cells) == width)
        ruler = next((self._lines[line - 1] for line in full), "")
        first, numbers, lengths, flat = self._next_line, [], [], []
        for line, cells in self._records(lines, first, stream):
            if self._dialect.aligned and 1 < len(cells) < width:
                cells = self._dialect.line_up(lines[line - first], ruler) or cells
            if cells := cells or [""] * (width == 1):  # In a lone column, an empty line is a blank.
                numbers.append(line)
                lengths.append(len(cells))
                flat += cells[:width]
                flat += [""] * (width - len(cells)) + ["".join(cells[width:])]
        columns = {str(column): flat[column :: width + 1] for column in range(width + 1)}
        frame = pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String))
        frame = frame.select(pl.all().replace("", None))
        return Block(frame, np.array(numbers, np.int64), np.array(lengths, np.int64))

    def _records(self, lines: list[str], first: int, stream: TextIO) -> Iterator[Record]:
        """The rows that start in `lines`. One with an open quote goes on into `stream`."""
        self._check_text("".join(lines), first)
        self._next_line = first
        taken: list[str] = []

        def feed() -> Iterator[str]:
            more = iter(lambda: self._read_line(stream, self._next_line), "")
            for line in chain(lines, more):
                taken.append(line)
                yield line
            raise self._open_quote()

        rows = self._dialect.split(feed())
        while self._next_line < first + len(lines):
            try:
                cells = next(rows)
            except csv.Error:
                raise limits.long_cell(self.where(self._next_line)) from None
            if len(taken) > 1:
                self._check_spanning(taken, cells)
            elif len(taken[0]) > limits.MAX_COLUMNS:
                limits.check_columns(len(cells), self.where(self._next_line))
                if max(map(len, cells), default=0) > limits.MAX_CELL_CHARACTERS:
                    raise limits.long_cell(self.where(self._next_line))
            yield Record(self._next_line, cells)
            self._next_line += len(taken)
            taken.clear()

    def _check_spanning(self, lines: list[str], cells: list[str]) -> None:
        """A cell may hold line breaks, but a stray quote must not swallow rows unnoticed."""
        self._check_text("".join(lines), self._next_line)
        separator = self._dialect.separator[0]
        try:
            next(
                self._dialect.split(
                    (line.replace(f'" {separator}', f'"{separator}') for line in lines), strict=True
                )
            )
        except csv.Error:
            raise self._open_quote() from None
        if not all(line.count(separator) == len(cells) - 1 for line in lines):
            return
        # In prose, a comma comes before a space or ends the line.
        as_in_prose = any(f"{separator} " in line.replace("\n", " ") for line in lines)
        if len(lines) > 2 and len(cells) > 1 and not as_in_prose and self.options.quote is None:
            raise InputError(
                say(
                    "{place}: a quote swallows {count} lines that look like rows. If they are, use "
                    "--quote none (quote= in Python). If they are one cell, use --quote '\"'.",
                    place=self.where(self._next_line),
                    count=len(lines),
                )
            )
        if (self._is_prose or len(cells) > (1 if separator == "\t" else 2)) and not self.notices:
            self.notices.append(
                say(
                    "{place}: a quoted cell runs over {count} lines that look like rows. "
                    "If they are, use --quote none (quote= in Python).",
                    place=self.where(self._next_line),
                    count=len(lines),
                )
            )

    def _first_lines(self, stream: TextIO) -> list[str]:
        lines: list[str] = []
        size = rows = 0
        while len(lines) < (self.options.skip or 0) and self._read_line(stream, len(lines) + 1):
            lines.append("\n")
        while rows < HEAD_ROWS and (size < _HEAD_CHARACTERS or rows < 5):
            if not (line := self._read_line(stream, len(lines) + 1)):
                break
            self._check_text(line, len(lines) + 1)
            lines.append(line)
            size, rows = size + len(line), rows + (not line.startswith("#"))
            if len(line) > limits.MAX_COLUMNS:  # Refuse before any splitting is tried.
                most = max(line.count(mark) for mark in ",;\t|")
                limits.check_columns(most + 1 if '"' not in line else 0, self.where(len(lines)))
        return lines

    def _read_line(self, stream: TextIO, line: int) -> str:
        return self._bytes(self._rest_of_line(stream, line)).decode(errors="surrogateescape")

    def _bytes(self, text: str) -> bytes:
        return text.encode(self._carrier, "surrogateescape")

    def _rest_of_line(self, stream: TextIO, line: int, before: str = "") -> str:
        text = stream.readline(limits.MAX_LINE_CHARACTERS)
        if len(text) == limits.MAX_LINE_CHARACTERS:
            line += before.count("\n")
            self._check_text(text, line)
            raise InputError(
                say(
                    "{place} is longer than the limit of {limit:,} characters. A table has one row "
                    "on each line.",
                    place=self.where(line),
                    limit=limits.MAX_LINE_CHARACTERS,
                )
            )
        return text

    @contextmanager
    def _open(self) -> Iterator[TextIO]:
        try:
            encoding = self._carrier if self._carrier == "latin_1" else self._encoding
            with self.path.open(encoding=encoding, errors="surrogateescape") as stream:
                mark = codecs.BOM_UTF8.decode(self._carrier)
                if stream.read(len(mark)) != mark:
                    stream.seek(0)
                yield stream
        except UnicodeError as error:
            raise not_text(f"{self.name} ({error})", self._encoding) from None

    def _check_text(self, text: str, first_line: int) -> None:
        if ("\0" in text or not text.isascii()) and (found := _NOT_TEXT.search(text)):
            line = first_line + text.count("\n", 0, found.start())
            raise not_text(self.where(line), self._encoding)

    def _open_quote(self) -> InputError:
        return InputError(
            say(
                "{place}: a quote opens and is never closed. If quotes are only text in this file, "
                "use --quote none (quote= in Python). Inside a quoted cell, write a quote twice.",
                place=self.where(self._next_line),
            )
        )


def _count_lines(data: bytes) -> int:
    return _count(data, "\n") + (not data.endswith(b"\n"))


def _count(data: bytes, character: str) -> int:
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(character)))
