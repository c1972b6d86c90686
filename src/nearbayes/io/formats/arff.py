"""Weka's ARFF, dense or sparse, and KEEL's variant of it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import polars as pl

from nearbayes.cells.column import MISSING_VALUES
from nearbayes.cells.counts import Kind
from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.io.formats import limits
from nearbayes.io.formats.columnar import block_rows
from nearbayes.io.formats.declared_dates import declared_dates
from nearbayes.io.formats.decoding import file_encoding, text_lines
from nearbayes.io.formats.layout import distinct_names
from nearbayes.io.formats.part import Block, Heading, Part

_QUOTED = r"""'(?:[^'\\]|\\.|'')*+'|"(?:[^"\\]|\\.)*+\""""
_WORD = re.compile(rf"{_QUOTED}|%.*|[^\s,%]+")
_CELL = re.compile(rf"(?:^|,)\s*({_QUOTED}|[^,]*)")
_ATTRIBUTE = re.compile(rf"(?i)@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\{{|[a-z]+)(.*)")
_WEIGHT = re.compile(r"[,\s]\s*\{\s*[\d.eE+-]+\s*\}$")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_KINDS: dict[str, Kind] = {
    **dict.fromkeys(["numeric", "real", "integer"], "number"),
    **dict.fromkeys(["{", "string"], "category"),
    "date": "date",
}
_BLANKS = ("?", "<null>")  # The second is KEEL's.
_JAVA_FIELD = re.compile(r"'([^']*)'|([A-Za-z])\2*|%")
# By a field of Java's SimpleDateFormat, or else by its letter.
_JAVA_DATES = {"yy": "%y", "y": "%Y", "MMMM": "%B", "MMM": "%b", "M": "%m", "d": "%d", "D": "%j"}
_JAVA_DATES |= {"H": "%H", "h": "%I", "a": "%p", "m": "%M", "s": "%S", "S": "%f", "%": "%%"}
_JAVA_DATES |= {"EEEE": "%A", "E": "%a", "X": "%z", "Z": "%z", "z": "%Z"}


@dataclass(frozen=True)
class _Attribute:
    name: str
    kind: Kind
    zero: str | None  # the value that a sparse row leaves out
    date_format: str
    levels: tuple[str, ...]


class Arff(Part):
    TITLE, SUFFIXES = "ARFF", "arff"
    SIGNATURE = rb"(?i)(?:\s*+%[^\r\n]*+)*+\s*+@(?:relation\b[^\r\n]*+\s*+[@%]|attribute\s)"

    @staticmethod
    def cells_a_byte(path: Path, start: bytes) -> float:
        head, _, rows = start.lower().partition(b"@data")
        return head.count(b"@attribute") * rows.count(b"\n") / len(rows) if rows else 0.3

    def open(self) -> Heading:
        encoding = file_encoding(self.path, self.name, self.options.encoding)
        self._encoding = encoding.name
        self._attributes: list[_Attribute] = []
        roles: dict[str, list[str]] = {}
        for number, line in self._lines():
            self._data_line = number
            keyword = line.split()[0].lower()
            if keyword.startswith("@data"):
                break
            if keyword == "@attribute":
                self._attributes.append(self._attribute(line, number))
                limits.check_columns(len(self._attributes), self.name)
            elif keyword in ("@input", "@inputs", "@output", "@outputs"):
                roles[keyword.rstrip("s")] = _words(line)[1:]
        names = list(distinct_names(dict(enumerate(a.name for a in self._attributes))).values())
        kinds = {name: a.kind for name, a in zip(names, self._attributes, strict=True)}
        classes = [name for name in names if name.lower() == "class" and kinds[name] == "category"]
        label = next((name for name in roles.get("@output", classes) if name in names), None)
        inputs = set(roles.get("@input", ()))
        used = {*inputs, label or names[-1]} if inputs and inputs <= set(names) else set(names)
        unused = [name for name in names if name not in used]
        notes = [self.TITLE, encoding.note] if encoding.sample else [self.TITLE]
        return Heading(self.name, names, notes, kinds, True, label, unused, self._levels())

    def _levels(self) -> frozenset[str]:
        """Those that are spelled like a blank. A string attribute's are found in the rows."""
        levels = {level for attribute in self._attributes for level in attribute.levels}
        strings = [
            at for at, a in enumerate(self._attributes) if a.kind == "category" and not a.levels
        ]
        maybe = re.compile("|".join(map(re.escape, MISSING_VALUES)))
        for number, line in self._lines() if strings else ():
            if number > self._data_line and maybe.search(line):
                row = self._row(line, number)
                levels.update(
                    cell for at in strings if (cell := row[at]) in MISSING_VALUES and cell
                )
        return frozenset(levels.intersection(MISSING_VALUES))

    def blocks(self, floats: set[int]) -> Iterator[Block]:
        lines = ((number, line) for number, line in self._lines() if number > self._data_line)
        self._weighted, width, done = False, len(self._attributes), 0
        while some := list(islice(lines, block_rows(width))):
            done += len(some)
            limits.check_filled_in(done, width, self.path.stat().st_size // 2, self.name)
            columns = zip(*(self._row(line, number) for number, line in some), strict=True)
            cells = {str(at): _column(c, self._attributes[at]) for at, c in enumerate(columns)}
            stored = {at: _numbers(cells[at], self._attributes[int(at)]) for at in cells}
            numbers = np.array([number for number, _ in some])
            yield Block(pl.DataFrame(cells), numbers, stored=pl.DataFrame(stored))
        if self._weighted:
            self.notices.append(
                say("{file}: the weights of its rows were ignored.", file=self.name)
            )

    def place(self, line: int) -> str:
        return say("line {number}", number=line)

    def _lines(self) -> Iterator[tuple[int, str]]:
        return text_lines(self.path, self.name, self._encoding, comment="%")

    def _attribute(self, line: str, number: int) -> _Attribute:
        found = _ATTRIBUTE.match(line)
        if not found or (form := found[2].lower()) not in _KINDS:
            raise InputError(
                say(
                    "{place}: this attribute is not numeric, nominal, string or date. "
                    "Remove it, or save the table as CSV.",
                    place=self.where(number),
                )
            )
        words = _words(found[3].rpartition("}")[0] or found[3])
        first = next(iter(words), "")
        zero = first if form == "{" else "0" if _KINDS[form] == "number" else None
        date_format = _JAVA_FIELD.sub(_strptime_field, first) if form == "date" else ""
        levels = tuple(words) if form == "{" else ()
        return _Attribute(_unquoted(found[1]), _KINDS[form], zero, date_format, levels)

    def _row(self, line: str, number: int) -> list[str | None]:
        width = len(self._attributes)
        if line.endswith("}") and (weight := _WEIGHT.search(line)):
            line, self._weighted = line[: weight.start()], True
        if line.startswith("{"):
            return self._sparse_row(_tokens(line[1:].rpartition("}")[0]), number)
        cells = [] if re.search("['\"%]", line) else line.split(",")
        # Weka also parts cells at spaces, while KEEL lets them stand inside a cell.
        if len(cells) != width and len(cells := _tokens(line)) != width:
            cells = _CELL.findall(line)
        if len(cells) != width:
            raise self.miscounted(number, len(cells), width)
        return list(map(_value, cells))

    def _sparse_row(self, words: list[str], number: int) -> list[str | None]:
        row, indices = [attribute.zero for attribute in self._attributes], words[::2]
        if len(words) % 2 or not all(at.isdecimal() and int(at) < len(row) for at in indices):
            raise InputError(
                say(
                    "{place}: a sparse row holds pairs of an index below {width} and a value. "
                    "Correct it.",
                    place=self.where(number),
                    width=len(row),
                )
            )
        for at, value in zip(indices, words[1::2], strict=True):
            row[int(at)] = _value(value)
        return row


def _tokens(text: str) -> list[str]:
    return [token for token in _WORD.findall(text) if not token.startswith("%")]


def _words(text: str) -> list[str]:
    return list(map(_unquoted, _tokens(text)))


def _value(token: str) -> str | None:
    """Only a bare ? is blank."""
    token = token.strip()
    return None if token in _BLANKS else _unquoted(token)


def _strptime_field(field: re.Match[str]) -> str:
    if field[1] is not None:  # Quoted text stands for itself.
        return field[1].replace("%", "%%") or "'"
    return _JAVA_DATES.get(field[0]) or _JAVA_DATES.get(field[0][0], field[0])


def _unquoted(word: str) -> str:
    if len(word) < 2 or word[0] not in "'\"" or word[-1] != word[0]:
        return word
    return re.sub(r"\\(.)|'(')", lambda m: m[2] or _ESCAPES.get(m[1], m[1]), word[1:-1])


def _column(written: tuple[str | None, ...], attribute: _Attribute) -> pl.Series:
    cells = pl.Series(written, dtype=pl.String).str.strip_chars()
    return declared_dates(cells, attribute.date_format) if attribute.date_format else cells


def _numbers(cells: pl.Series, attribute: _Attribute) -> pl.Series:
    """The format's decimal mark is the point, whatever another column or a model has."""
    numbers = cells if attribute.kind == "number" else cells.clear(len(cells))
    return numbers.cast(pl.Float64, strict=False)
