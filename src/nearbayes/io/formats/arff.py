"""Weka's ARFF, dense or sparse, and KEEL's variant of it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import polars as pl

from nearbayes.cells.column import MISSING_VALUES
from nearbayes.cells.conventions import Kind
from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.io.formats import limits
from nearbayes.io.formats.base import FileMetadata, LineReader, RawBatch
from nearbayes.io.formats.columnar import rows_per_batch
from nearbayes.io.formats.dates import to_iso_dates
from nearbayes.io.formats.decoding import file_encoding
from nearbayes.io.formats.layout import unique_names

_QUOTED = r"""'(?:[^'\\]|\\.|'')*+'|"(?:[^"\\]|\\.)*+\""""
_TOKEN = re.compile(rf"{_QUOTED}|%.*|[^\s,%]+")
_COMMA_SEPARATED_CELL = re.compile(rf"(?:^|,)\s*({_QUOTED}|[^,]*)")
_ATTRIBUTE = re.compile(rf"(?i)@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\{{|[a-z]+)(.*)")
_ROW_WEIGHT = re.compile(r"[,\s]\s*\{\s*[\d.eE+-]+\s*\}$")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_NOMINAL = "{"  # A nominal attribute lists its levels in braces where the others name a type.
_KINDS: dict[str, Kind] = {
    **dict.fromkeys(["numeric", "real", "integer"], "number"),
    **dict.fromkeys([_NOMINAL, "string"], "category"),
    "date": "date",
}
_MISSING_TOKENS = ("?", "<null>")  # The second is KEEL's.
_JAVA_FIELD = re.compile(r"'([^']*)'|([A-Za-z])\2*|%")
# By a field of Java's SimpleDateFormat, or else by its letter.
_STRPTIME_CODES = {
    "yy": "%y",
    "y": "%Y",
    "MMMM": "%B",
    "MMM": "%b",
    "M": "%m",
    "d": "%d",
    "D": "%j",
    "H": "%H",
    "h": "%I",
    "a": "%p",
    "m": "%M",
    "s": "%S",
    "S": "%f",
    "%": "%%",
    "EEEE": "%A",
    "E": "%a",
    "X": "%z",
    "Z": "%z",
    "z": "%Z",
}


@dataclass(frozen=True)
class _Attribute:
    """A column's declaration."""

    name: str
    kind: Kind
    sparse_default: str | None = None  # the value that a sparse row leaves out
    date_format: str = ""
    levels: tuple[str, ...] = ()

    def to_text(self, values: tuple[str | None, ...]) -> pl.Series:
        cells = pl.Series(values, dtype=pl.String).str.strip_chars()
        return to_iso_dates(cells, self.date_format) if self.date_format else cells

    def to_numbers(self, text: pl.Series) -> pl.Series:
        """The format's decimal mark is the point, whatever another column or a model has."""
        numbers = text if self.kind == "number" else text.clear(len(text))
        return numbers.cast(pl.Float64, strict=False)


class ArffReader(LineReader):
    TITLE = "ARFF"
    SIGNATURE = rb"(?i)(?:\s*+%[^\r\n]*+)*+\s*+@(?:relation\b[^\r\n]*+\s*+[@%]|attribute\s)"
    SUFFIXES = "arff"

    @staticmethod
    def cells_per_byte(path: Path, start: bytes) -> float:
        header, _, rows = start.lower().partition(b"@data")
        return header.count(b"@attribute") * rows.count(b"\n") / len(rows) if rows else 0.3

    def read_metadata(self) -> FileMetadata:
        encoding = file_encoding(self.path, self.name, self.options.encoding)
        self._encoding = encoding.name
        self._attributes: list[_Attribute] = []
        self._has_weights = False
        inputs: list[str] = []  # KEEL declares these, and the outputs.
        outputs = None
        for number, line in self.text_lines(self._encoding, comment="%"):
            self._last_header_line = number
            keyword = line.split()[0].lower()
            if keyword.startswith("@data"):
                break
            if keyword == "@attribute":
                self._attributes.append(self._parse_attribute(line, number))
                limits.check_columns(len(self._attributes), self.name)
            elif keyword in ("@input", "@inputs"):
                inputs = _words(line)[1:]
            elif keyword in ("@output", "@outputs"):
                outputs = _words(line)[1:]

        declared_names = dict(enumerate(attribute.name for attribute in self._attributes))
        names = unique_names(declared_names)
        kinds = {name: self._attributes[position].kind for position, name in names.items()}
        if outputs is None:
            outputs = [
                name for name in kinds if name.lower() == "class" and kinds[name] == "category"
            ]
        target = next((name for name in outputs if name in kinds), None)
        unused = []
        if inputs and set(inputs) <= kinds.keys():
            used = {*inputs, target or list(kinds)[-1]}
            unused = [name for name in kinds if name not in used]
        return FileMetadata(
            self.name,
            list(kinds),
            [self.TITLE, encoding.note] if encoding.sample else [self.TITLE],
            kinds,
            target=target,
            unused=unused,
            levels=self._levels_that_look_missing(),
        )

    def batches(self, maybe_numeric: set[int]) -> Iterator[RawBatch]:
        n_columns = len(self._attributes)
        max_values = self.path.stat().st_size // 2
        n_rows = 0
        data_lines = self._data_lines()
        while lines := dict(islice(data_lines, rows_per_batch(n_columns))):
            n_rows += len(lines)
            limits.check_dense_size(n_rows, n_columns, max_values, self.name)
            rows = (self._parse_row(line, number) for number, line in lines.items())
            cells = {}
            numbers = {}
            for position, values in enumerate(zip(*rows, strict=True)):
                attribute = self._attributes[position]
                text = attribute.to_text(values)
                cells[str(position)] = text
                numbers[str(position)] = attribute.to_numbers(text)
            line_numbers = np.array(list(lines))
            yield RawBatch(pl.DataFrame(cells), line_numbers, stored_numbers=pl.DataFrame(numbers))
        if self._has_weights:
            self.notices.append(
                say("{file}: the weights of its rows were ignored.", file=self.name)
            )

    def _data_lines(self) -> Iterator[tuple[int, str]]:
        lines = self.text_lines(self._encoding, comment="%")
        return ((number, line) for number, line in lines if number > self._last_header_line)

    def _levels_that_look_missing(self) -> frozenset[str]:
        """Such as NA. A string attribute declares no levels, so its own are sought in the rows."""
        levels = {level for attribute in self._attributes for level in attribute.levels}
        string_positions = [
            position
            for position, attribute in enumerate(self._attributes)
            if attribute.kind == "category" and not attribute.levels
        ]
        if string_positions:
            missing_value = re.compile("|".join(map(re.escape, MISSING_VALUES)))
            for number, line in self._data_lines():
                if missing_value.search(line):
                    row = self._parse_row(line, number)
                    cells = (row[position] for position in string_positions)
                    levels.update(cell for cell in cells if cell and cell in MISSING_VALUES)
        return frozenset(levels.intersection(MISSING_VALUES))

    def _parse_attribute(self, line: str, number: int) -> _Attribute:
        match = _ATTRIBUTE.match(line)
        if not match or match[2].lower() not in _KINDS:
            raise InputError(
                say(
                    "{place}: this attribute is not numeric, nominal, string or date. "
                    "Remove it, or save the table as CSV.",
                    place=self.locate_with_file(number),
                )
            )
        name = _unquote(match[1])
        type_name = match[2].lower()
        kind = _KINDS[type_name]
        arguments = _words(match[3].rpartition("}")[0] or match[3])
        first = arguments[0] if arguments else ""
        if type_name == _NOMINAL:
            return _Attribute(name, kind, sparse_default=first, levels=tuple(arguments))
        if kind == "date":
            return _Attribute(name, kind, date_format=_JAVA_FIELD.sub(_strptime_code, first))
        return _Attribute(name, kind, sparse_default="0" if kind == "number" else None)

    def _parse_row(self, line: str, number: int) -> list[str | None]:
        n_columns = len(self._attributes)
        if line.endswith("}") and (weight := _ROW_WEIGHT.search(line)):
            line = line[: weight.start()]
            self._has_weights = True
        if line.startswith("{"):
            return self._parse_sparse_row(_tokens(line[1:].rpartition("}")[0]), number)
        tokens = [] if re.search("['\"%]", line) else line.split(",")
        if len(tokens) != n_columns:  # Weka also separates cells with spaces.
            tokens = _tokens(line)
        if len(tokens) != n_columns:  # KEEL allows spaces inside a cell.
            tokens = _COMMA_SEPARATED_CELL.findall(line)
        if len(tokens) != n_columns:
            raise self.row_length_error(number, len(tokens), n_columns)
        return list(map(_cell, tokens))

    def _parse_sparse_row(self, tokens: list[str], number: int) -> list[str | None]:
        row = [attribute.sparse_default for attribute in self._attributes]
        indices = tokens[::2]
        in_range = all(index.isdecimal() and int(index) < len(row) for index in indices)
        if len(tokens) % 2 or not in_range:
            raise InputError(
                say(
                    "{place}: a sparse row holds pairs of an index below {width} and a value. "
                    "Correct it.",
                    place=self.locate_with_file(number),
                    width=len(row),
                )
            )
        for index, token in zip(indices, tokens[1::2], strict=True):
            row[int(index)] = _cell(token)
        return row


def _tokens(text: str) -> list[str]:
    """With their quotes, and without any comment."""
    return [token for token in _TOKEN.findall(text) if not token.startswith("%")]


def _words(text: str) -> list[str]:
    return list(map(_unquote, _tokens(text)))


def _cell(token: str) -> str | None:
    """Only an unquoted ? is missing."""
    token = token.strip()
    return None if token in _MISSING_TOKENS else _unquote(token)


def _unquote(token: str) -> str:
    if len(token) < 2 or token[0] not in "'\"" or token[-1] != token[0]:
        return token
    return re.sub(r"\\(.)|'(')", _unescape, token[1:-1])


def _unescape(match: re.Match[str]) -> str:
    """A doubled quote, or a character after a backslash."""
    return match[2] or _ESCAPES.get(match[1], match[1])


def _strptime_code(field: re.Match[str]) -> str:
    if field[1] is not None:  # Quoted text stands for itself.
        return field[1].replace("%", "%%") or "'"
    return _STRPTIME_CODES.get(field[0]) or _STRPTIME_CODES.get(field[0][0], field[0])
