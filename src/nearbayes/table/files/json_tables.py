"""Tables in JSON: records, arrays of cells, and the shapes that pandas writes."""

import codecs
import glob
import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

import polars as pl

from nearbayes.errors import InputError
from nearbayes.messages import say
from nearbayes.table.files import limits
from nearbayes.table.files.columnar import Columnar, column_of
from nearbayes.table.files.laid_out import HeldRows
from nearbayes.table.files.part import HEAD_ROWS, Part

_STRING = rb'"(?:[^"\\]|\\.)*+"'
_KEY = re.compile(rb"[{,]\s*(" + _STRING + rb")\s*:")
_SAMPLE = 1 << 16
_NOT_JSON = {b"NaN": b"null", b"Infinity": b'"inf"', b"-Infinity": b'"-inf"'}  # Python writes them.


class JsonLines(Columnar):
    """An object on each line, or an array of objects."""

    TITLE, SIGNATURE, SUFFIXES = "JSON Lines", rb'\s*\[?(?:\s*\{\s*\},?)*\s*\{\s*"', "jsonl ndjson"

    def scan(self) -> pl.LazyFrame:
        with self.path.open("rb") as stream:
            start = stream.read(256)
        if start.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"["):
            return self._array()
        fullest = self._fullest_record()
        try:
            source = glob.escape(str(self.path)) if start.lstrip()[:1] == b"{" else self._standard()
            names = (frame := pl.scan_ndjson(source, infer_schema_length=None)).collect_schema()
        except pl.exceptions.PolarsError:
            frame = pl.scan_ndjson(self._standard(), infer_schema_length=None)
            names = frame.collect_schema()
        limits.check_columns(len(names), self.name)
        return frame.select(pl.selectors.by_name(*(n for n in names if n not in fullest), *fullest))

    def explain(self) -> None:
        for _ in _lines(self, dict):
            pass

    def _array(self) -> pl.LazyFrame:
        """polars is quicker for a large file whose records keep to the same keys."""
        text = self.path.read_bytes().removeprefix(codecs.BOM_UTF8)
        first, last = (set(_KEY.findall(end)) for end in (text[:_SAMPLE], text[-_SAMPLE:]))
        if len(text) > 2 * _SAMPLE and first == last:
            with suppress(pl.exceptions.PolarsError):
                return pl.read_json(text, infer_schema_length=None).lazy()
        return _from_records(_document(self), self.name)

    def _fullest_record(self) -> dict[str, Any]:
        """Writers leave out blank keys, so it knows the order of the columns best.

        Keys are counted on the way, since polars takes minutes over tens of thousands.
        """
        fullest: dict[str, Any] = {}
        keys, last_new, size = set[str](), 0, self.path.stat().st_size

        def may_be_new(number: int, line: bytes) -> bool:
            recent, long = number <= last_new + HEAD_ROWS, len(line) > limits.MAX_COLUMNS
            return recent or number % HEAD_ROWS == 0 or (long and line.count(b'":') > len(keys))

        for number, record in _lines(self, dict, may_be_new):
            if not keys.issuperset(record):
                keys.update(record)
                limits.check_columns(len(keys), self.name)
                last_new = number
            fullest = max(fullest, record, key=len)
        limits.check_filled_in(last_new, len(keys), size, self.name)
        return fullest

    def _standard(self) -> bytes:
        """The file without what polars would trip on."""
        text = self.path.read_bytes().removeprefix(codecs.BOM_UTF8).lstrip()
        return re.sub(_STRING + rb"|NaN|-?Infinity", lambda m: _NOT_JSON.get(m[0], m[0]), text)


class JsonDocument(Columnar):
    """One object that holds the whole table."""

    TITLE, SUFFIXES = "JSON", ""  # In a folder, a .json file is more often about the parts.

    @classmethod
    def recognises(cls, start: bytes) -> bool:
        nested = re.match(rb"\s*\{(?:\s*" + _STRING + rb"\s*:\s*[\[{]|[ \r]*\n\s*\")", start)
        return bool(nested) and not re.search(rb"\}\s*\n\s*\{", start)

    def scan(self) -> pl.LazyFrame:
        found = _document(self)
        values = list(found.values())
        tables = [v for v in values if isinstance(v, list) and v and isinstance(v[0], dict)]
        if isinstance(found.get("columns"), list) and _are(found.get("data"), list):
            names = list(map(str, found["columns"]))
            if all(len(row) == len(names) == len(set(names)) for row in found["data"]):
                records = [dict(zip(names, row, strict=True)) for row in found["data"]]
                return _from_records(records, self.name)
        elif len(tables) == 1:
            return _from_records(tables[0], self.name)
        elif _are(values, dict):
            return _from_records(values if _by_row(found) else _transposed(found), self.name)
        elif _are(values, list) and len(set(map(len, values))) == 1:
            limits.check_columns(len(found), self.name)
            return pl.LazyFrame([column_of(name, cells) for name, cells in found.items()])
        elif not _are(values, list | dict):
            return _from_records([found], self.name)
        raise _no_table(self.name)


class JsonArrays(HeldRows):
    """An array of cells on each line, or an array of such arrays. The first may be a header."""

    TITLE, SUFFIXES = "JSON", ""
    _NESTED = rb'(?:\xef\xbb\xbf)?\s*\[\s*\[\s*(?:["\d-]|null|true|false|NaN)'

    @classmethod
    def recognises(cls, start: bytes) -> bool:
        if not re.match(rb"\s*\[", start):
            return False
        first = _parsed(start.lstrip().partition(b"\n")[0])
        return isinstance(first, list) or re.match(cls._NESTED, start) is not None

    def load(self) -> tuple[pl.DataFrame, pl.DataFrame | None, list[str]]:
        rows = _parsed(self.path.read_bytes())
        if not _are(rows, list):
            rows = [row for _, row in _lines(self, list)]
        for number, row in enumerate(rows, 1):
            if len(row) != len(rows[0]):
                raise self.miscounted(number, len(row), len(rows[0]))
        limits.check_columns(len(rows[0]), self.name)
        columns = [column_of(str(at), cells) for at, cells in enumerate(zip(*rows, strict=True))]
        return pl.DataFrame(columns).cast(pl.String), None, [self.TITLE]

    place = Part.place


def _parsed(text: bytes) -> Any:
    try:
        return json.loads(text, parse_constant=lambda word: None if word == "NaN" else float(word))
    except (ValueError, RecursionError):
        return None


def _document(part: Part) -> Any:
    try:
        return json.loads(part.path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise part.unreadable(error) from error


def _lines(
    part: Part, kind: type, wanted: Callable[[int, bytes], bool] = lambda number, line: True
) -> Iterator[tuple[int, Any]]:
    with part.path.open("rb") as stream:
        lines = iter(lambda: stream.readline(limits.MAX_LINE_CHARACTERS), b"")
        for number, line in enumerate(lines, 1):
            if not wanted(number, line) or not line.removeprefix(codecs.BOM_UTF8).strip():
                continue
            if not isinstance(record := _parsed(line), kind):
                raise InputError(
                    say(
                        "{file}, line {line} is not a JSON {kind}. JSON Lines has one whole record "
                        "on each line.",
                        file=part.name,
                        line=number,
                        kind=say("object") if kind is dict else say("array"),
                    )
                )
            yield number, record


def _are(values: Any, kind: Any) -> bool:
    return isinstance(values, list) and bool(values) and all(isinstance(v, kind) for v in values)


def _by_row(table: dict[str, dict[str, Any]]) -> bool:
    """By default pandas writes columns. With orient="index", the outer keys count the rows."""
    inner = next(iter(table.values()))
    return all(map(str.isdecimal, table)) and not all(map(str.isdecimal, inner))


def _transposed(columns: dict[str, dict[str, Any]]) -> list[dict[str, Any]]:
    rows: dict[str, dict[str, Any]] = {}
    for name, cells in columns.items():
        for key, cell in cells.items():
            rows.setdefault(key, {})[name] = cell
    return list(rows.values())


def _from_records(records: Any, file: str) -> pl.LazyFrame:
    if not _are(records, dict):
        raise _no_table(file)
    fullest = max(records, key=len)
    names = [
        *(n for n in dict.fromkeys(chain.from_iterable(records)) if n not in fullest),
        *fullest,
    ]
    limits.check_columns(len(names), file)
    limits.check_filled_in(len(records), len(names), sum(map(len, records)), file)
    return pl.LazyFrame([column_of(name, [row.get(name) for row in records]) for name in names])


def _no_table(file: str) -> InputError:
    return InputError(
        say(
            "{file} is JSON, but not one table. Save it with one record on each line, as pandas "
            'does with orient="records", lines=True.',
            file=file,
        )
    )
