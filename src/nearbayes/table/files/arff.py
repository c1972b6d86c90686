"""Weka's ARFF, dense or sparse, and KEEL's variant of it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import polars as pl

from nearbayes.errors import InputError
from nearbayes.messages import say
from nearbayes.table.cells.evidence import Kind
from nearbayes.table.files import limits
from nearbayes.table.files.columnar import block_rows
from nearbayes.table.files.decoding import detect_encoding, not_text
from nearbayes.table.files.layout import distinct_names
from nearbayes.table.files.part import Block, Heading, Part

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
_JAVA_DATES = {"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m"}
_JAVA_DATES |= {"dd": "%d", "d": "%d", "HH": "%H", "mm": "%M", "ss": "%S", "SSS": "%3f", "'": ""}


@dataclass(frozen=True)
class _Attribute:
    name: str
    kind: Kind
    zero: str | None  # the value that a sparse row leaves out
    date_format: str


class Arff(Part):
    TITLE, SUFFIXES = "ARFF", "arff"
    SIGNATURE = rb"(?i)(?:\s*+%[^\r\n]*+)*+\s*+@(?:relation\b[^\r\n]*+\s*+[@%]|attribute\s)"

    @staticmethod
    def cells_a_byte(path: Path, start: bytes) -> float:
        head, _, rows = start.lower().partition(b"@data")
        return head.count(b"@attribute") * rows.count(b"\n") / len(rows) if rows else 0.3

    def open(self) -> Heading:
        self._encoding = self.options.encoding or detect_encoding(self.path)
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
        return Heading(self.name, names, [self.TITLE], kinds, label=label, unused=unused)

    def blocks(self, floats: set[int]) -> Iterator[Block]:
        lines = ((number, line) for number, line in self._lines() if number > self._data_line)
        self._weighted, width, done = False, len(self._attributes), 0
        while some := list(islice(lines, block_rows(width))):
            done += len(some)
            limits.check_filled_in(done, width, self.path.stat().st_size // 2, self.name)
            columns = zip(*(self._row(line, number) for number, line in some), strict=True)
            cells = {str(at): _column(c, self._attributes[at]) for at, c in enumerate(columns)}
            yield Block(pl.DataFrame(cells), np.array([number for number, _ in some]))
        if self._weighted:
            self.notices.append(
                say("{file}: the weights of its rows were ignored.", file=self.name)
            )

    def place(self, line: int) -> str:
        return say("line {number}", number=line)

    def _lines(self) -> Iterator[tuple[int, str]]:
        """Those that are not blank or comments, in which any bytes may stand."""
        with self.path.open(encoding=self._encoding, errors="surrogateescape") as stream:
            for number, line in enumerate(stream, 1):
                if (line := line.strip("\ufeff\x1a \t\n")).strip() and not line.startswith("%"):
                    if not line.isascii() and re.search("[\udc80-\udcff]", line):
                        raise not_text(self.where(number), self._encoding)
                    yield number, line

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
        first = next(iter(_words(found[3].rpartition("}")[0] or found[3])), "")
        zero = first if form == "{" else "0" if _KINDS[form] == "number" else None
        java = first if form == "date" else ""
        date_format = re.sub("|".join(_JAVA_DATES), lambda part: _JAVA_DATES[part[0]], java)
        return _Attribute(_unquoted(found[1]), _KINDS[form], zero, date_format)

    def _row(self, line: str, number: int) -> list[str | None]:
        width = len(self._attributes)
        if line.endswith("}") and (weight := _WEIGHT.search(line)):
            line, self._weighted = line[: weight.start()], True
        if line.startswith("{"):
            return self._sparse_row(_words(line[1:].rpartition("}")[0]), number)
        cells = [] if re.search("['\"%]", line) else line.split(",")
        # Weka also parts cells at spaces, while KEEL lets them stand inside a cell.
        if len(cells) != width and len(cells := _words(line)) != width:
            cells = [_unquoted(cell.strip()) for cell in _CELL.findall(line)]
        if len(cells) != width:
            raise self.miscounted(number, len(cells), width)
        return [*cells]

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
            row[int(at)] = value
        return row


def _words(text: str) -> list[str]:
    return [_unquoted(word) for word in _WORD.findall(text) if not word.startswith("%")]


def _unquoted(word: str) -> str:
    if len(word) < 2 or word[0] not in "'\"" or word[-1] != word[0]:
        return word
    return re.sub(r"\\(.)|'(')", lambda m: m[2] or _ESCAPES.get(m[1], m[1]), word[1:-1])


def _column(written: tuple[str | None, ...], attribute: _Attribute) -> pl.Series:
    cells = pl.Series(written, dtype=pl.String).str.strip_chars()
    cells = cells.set(cells.is_in(["?", "<null>"]).fill_null(False), None)
    if not attribute.date_format:
        return cells
    try:
        dates = cells.str.to_datetime(attribute.date_format, strict=False)
    except pl.exceptions.PolarsError:  # A format that is not known here is left to the guesses.
        return cells
    return dates.cast(pl.String).str.strip_suffix(".000000").fill_null(cells)
