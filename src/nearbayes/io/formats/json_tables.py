"""Tables in JSON: records, arrays of cells, and the shapes that pandas writes."""

import codecs
import glob
import json
import re
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import chain
from typing import Any

import polars as pl

from nearbayes.cells.column import as_text
from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.io.formats import limits
from nearbayes.io.formats.columnar import Columnar, column_of
from nearbayes.io.formats.declared_dates import declared_dates
from nearbayes.io.formats.laid_out import HeldRows
from nearbayes.io.formats.part import HEAD_ROWS, Part

_STRING = rb'"(?:[^"\\]|\\.)*+"'
_KEY = re.compile(rb"[{,]\s*(" + _STRING + rb")\s*:")
_SAMPLE = 1 << 16
_NOT_JSON = {b"NaN": b"null", b"Infinity": b'"inf"', b"-Infinity": b'"-inf"'}  # Python writes them.
_DOUBTFUL = r"^-?[1-9]\d{0,2}\.\d{3}$"  # As text, 1.234 could have a thousands separator.


class _Json(Columnar):
    """A number has a decimal point, even in a column that words or quoted numbers make text."""

    @abstractmethod
    def records(self) -> Iterable[dict[str, Any]]: ...

    def stored(self, cells: pl.DataFrame, start: int) -> pl.DataFrame | None:
        text = (column.alias("") for column in cells if column.dtype == pl.String)
        if not any(column.str.contains(_DOUBTFUL).any() for column in text):
            return None
        return self._numbers.slice(start, len(cells))

    @cached_property
    def _numbers(self) -> pl.DataFrame:
        columns: dict[str, list[float | None]] = {n: [] for n in self._frame.collect_schema()}
        for record in self.records():
            for name, numbers in columns.items():
                numbers.append(value if isinstance(value := record.get(name), float) else None)
        return pl.DataFrame([pl.Series(name, some, pl.Float64) for name, some in columns.items()])


class JsonLines(_Json):
    """An object on each line, or an array of objects."""

    TITLE, SIGNATURE, SUFFIXES = "JSON Lines", rb'\s*\[?(?:\s*\{\s*\},?)*\s*\{\s*"', "jsonl ndjson"

    def scan(self) -> pl.LazyFrame:
        with self.path.open("rb") as stream:
            start = stream.read(256)
        self._is_array = start.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"[")
        if self._is_array:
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

    def records(self) -> Iterable[dict[str, Any]]:
        return _document(self) if self._is_array else (record for _, record in _lines(self, dict))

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


class JsonDocument(_Json):
    """One object that holds the whole table."""

    TITLE, SUFFIXES = "JSON", ""  # In a folder, a .json file is more often about the parts.

    @classmethod
    def recognises(cls, start: bytes) -> bool:
        nested = re.match(rb"\s*\{(?:\s*" + _STRING + rb"\s*:\s*[\[{]|[ \r]*\n\s*\")", start)
        return bool(nested) and not re.search(rb"\}\s*\n\s*\{", start)

    def scan(self) -> pl.LazyFrame:
        found = _document(self)
        frame = _from_records(self._records_of(found), self.name).collect()
        schema = found.get("schema")
        fields = schema.get("fields") if isinstance(schema, dict) else None
        for field in fields if _are(fields, dict) and fields else ():
            if (name := str(field.get("name"))) in frame.columns:
                frame = frame.with_columns(_as_declared(frame[name], field))
        return frame.lazy()

    def records(self) -> Iterable[dict[str, Any]]:
        return self._records_of(_document(self))

    def _records_of(self, found: dict[str, Any]) -> list[dict[str, Any]]:
        values = list(found.values())
        tables = [v for v in values if isinstance(v, list) and v and isinstance(v[0], dict)]
        if isinstance(found.get("columns"), list) and _are(found.get("data"), list):
            names = list(map(str, found["columns"]))
            if all(len(row) == len(names) == len(set(names)) for row in found["data"]):
                return [dict(zip(names, row, strict=True)) for row in found["data"]]
        elif len(tables) == 1:
            return tables[0]
        elif _are(values, dict):
            return values if _by_row(found) else _transposed(found)
        elif _are(values, list) and len(set(map(len, values))) == 1:
            return [dict(zip(found, row, strict=True)) for row in zip(*values, strict=True)]
        elif not _are(values, list | dict):
            return [found]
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
        stored = [
            pl.Series(str(at), [c if isinstance(c, float) else None for c in cells], pl.Float64)
            for at, cells in enumerate(zip(*rows, strict=True))
        ]
        return pl.DataFrame(columns).cast(pl.String), pl.DataFrame(stored), [self.TITLE]

    place = Part.place


def _as_declared(cells: pl.Series, field: dict[str, Any]) -> pl.Series:
    """By a field of a Table Schema, which pandas writes with orient="table"."""
    constraints = field.get("constraints")
    if field.get("type") == "string" or (isinstance(constraints, dict) and "enum" in constraints):
        return as_text(cells).cast(pl.Categorical)
    if field.get("type") in ("date", "datetime") and "%" in str(field.get("format")):
        return declared_dates(as_text(cells), str(field["format"]))
    return cells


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
