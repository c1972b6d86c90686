"""Tables in JSON: records, arrays of cells, and each `orient` that pandas writes."""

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
from nearbayes.io.formats.base import HEAD_ROWS, FileReader
from nearbayes.io.formats.columnar import ColumnarReader, series_from_objects
from nearbayes.io.formats.dates import to_iso_dates
from nearbayes.io.formats.grid import InMemoryGridReader

JsonObject = dict[str, Any]

_STRING = rb'"(?:[^"\\]|\\.)*+"'
_KEY = re.compile(rb"[{,]\s*(" + _STRING + rb")\s*:")
_NESTED_ARRAYS = rb'(?:\xef\xbb\xbf)?\s*\[\s*\[\s*(?:["\d-]|null|true|false|NaN)'
_SAMPLE_BYTES = 1 << 16
# Python writes these words, though they are not JSON.
_NON_STANDARD = {b"NaN": b"null", b"Infinity": b'"inf"', b"-Infinity": b'"-inf"'}
_AMBIGUOUS_NUMBER = r"^-?[1-9]\d{0,2}\.\d{3}$"  # As text, 1.234 could have a thousands separator.


class _RecordsReader(ColumnarReader):
    """Keeps the decimal point of a JSON number, even in a column that strings have made text."""

    @abstractmethod
    def records(self) -> Iterable[JsonObject]:
        """The rows, as Python's own parser reads them."""

    def stored_numbers(self, cells: pl.DataFrame, first_row: int) -> pl.DataFrame | None:
        text = (column.alias("") for column in cells if column.dtype == pl.String)
        if not any(column.str.contains(_AMBIGUOUS_NUMBER).any() for column in text):
            return None
        return self._all_floats.slice(first_row, len(cells))

    @cached_property
    def _all_floats(self) -> pl.DataFrame:
        names = self._frame.collect_schema().names()
        columns: dict[str, list[float | None]] = {name: [] for name in names}
        for record in self.records():
            for name, numbers in columns.items():
                numbers.append(_float_or_none(record.get(name)))
        return pl.DataFrame([pl.Series(name, columns[name], pl.Float64) for name in names])


class JsonLinesReader(_RecordsReader):
    """An object on each line, or an array of objects."""

    TITLE = "JSON Lines"
    SIGNATURE = rb'\s*\[?(?:\s*\{\s*\},?)*\s*\{\s*"'
    SUFFIXES = "jsonl ndjson"

    def scan(self) -> pl.LazyFrame:
        with self.path.open("rb") as stream:
            start = stream.read(256)
        self._is_array = start.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"[")
        if self._is_array:
            return self._read_array()
        fullest = self._fullest_record()
        starts_plainly = start.lstrip().startswith(b"{")
        try:
            source = glob.escape(str(self.path)) if starts_plainly else self._standard_json()
            frame = pl.scan_ndjson(source, infer_schema_length=None)
            names = frame.collect_schema().names()
        except pl.exceptions.PolarsError:
            frame = pl.scan_ndjson(self._standard_json(), infer_schema_length=None)
            names = frame.collect_schema().names()
        limits.check_columns(len(names), self.name)
        return frame.select(pl.selectors.by_name(*_column_order(names, fullest)))

    def records(self) -> Iterable[JsonObject]:
        if self._is_array:
            return _load_document(self)
        return (record for _, record in _load_lines(self, dict))

    def diagnose(self) -> None:
        for _ in _load_lines(self, dict):  # This raises at the first bad line.
            pass

    def _read_array(self) -> pl.LazyFrame:
        """polars is faster, for a large file whose records keep to the same keys."""
        text = self.path.read_bytes().removeprefix(codecs.BOM_UTF8)
        first_keys = set(_KEY.findall(text[:_SAMPLE_BYTES]))
        last_keys = set(_KEY.findall(text[-_SAMPLE_BYTES:]))
        if len(text) > 2 * _SAMPLE_BYTES and first_keys == last_keys:
            with suppress(pl.exceptions.PolarsError):
                return pl.read_json(text, infer_schema_length=None).lazy()
        return _frame_from_records(_load_document(self), self.name)

    def _fullest_record(self) -> JsonObject:
        """The sampled record with the most keys.

        This also checks the limits, since polars takes minutes over tens of thousands of keys.
        """
        fullest: JsonObject = {}
        keys: set[str] = set()
        last_line_with_new_key = 0

        def may_have_new_key(number: int, line: bytes) -> bool:
            if number <= last_line_with_new_key + HEAD_ROWS or number % HEAD_ROWS == 0:
                return True
            return len(line) > limits.MAX_COLUMNS and line.count(b'":') > len(keys)

        for number, record in _load_lines(self, dict, may_have_new_key):
            if not keys.issuperset(record):
                keys.update(record)
                limits.check_columns(len(keys), self.name)
                last_line_with_new_key = number
            fullest = max(fullest, record, key=len)
        file_size = self.path.stat().st_size
        limits.check_dense_size(last_line_with_new_key, len(keys), file_size, self.name)
        return fullest

    def _standard_json(self) -> bytes:
        """The file without what polars rejects: a byte-order mark, NaN and Infinity."""
        text = self.path.read_bytes().removeprefix(codecs.BOM_UTF8).lstrip()
        # Strings are matched too, so that the words inside them stay.
        pattern = _STRING + rb"|NaN|-?Infinity"
        return re.sub(pattern, lambda match: _NON_STANDARD.get(match[0], match[0]), text)


class JsonDocumentReader(_RecordsReader):
    """One object that holds the whole table."""

    TITLE = "JSON"
    SUFFIXES = ""  # In a folder, a .json file is more often metadata.

    @classmethod
    def recognises(cls, start: bytes) -> bool:
        is_nested = re.match(rb"\s*\{(?:\s*" + _STRING + rb"\s*:\s*[\[{]|[ \r]*\n\s*\")", start)
        return bool(is_nested) and not re.search(rb"\}\s*\n\s*\{", start)

    def scan(self) -> pl.LazyFrame:
        document = _load_document(self)
        frame = _frame_from_records(self._extract_records(document), self.name).collect()
        for field in _schema_fields(document):
            name = str(field.get("name"))
            if name in frame.columns:
                frame = frame.with_columns(_apply_field(frame[name], field))
        return frame.lazy()

    def records(self) -> Iterable[JsonObject]:
        return self._extract_records(_load_document(self))

    def _extract_records(self, document: JsonObject) -> list[JsonObject]:
        if isinstance(document.get("columns"), list) and _is_list_of(document.get("data"), list):
            names = list(map(str, document["columns"]))  # orient="split"
            rows = document["data"]
            if len(set(names)) < len(names) or any(len(row) != len(names) for row in rows):
                raise _not_a_table_error(self.name)
            return [dict(zip(names, row, strict=True)) for row in rows]
        values = list(document.values())
        lists = [value for value in values if isinstance(value, list) and value]
        tables = [items for items in lists if isinstance(items[0], dict)]
        if len(tables) == 1:  # orient="table", or records inside an envelope
            return tables[0]
        if _is_list_of(values, dict):
            return values if _is_keyed_by_row(document) else _transpose(document)
        if _is_list_of(values, list) and len(set(map(len, values))) == 1:  # a list for each column
            return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
        if not _is_list_of(values, list | dict):  # a single record
            return [document]
        raise _not_a_table_error(self.name)


class JsonArraysReader(InMemoryGridReader):
    """An array of cells on each line, or an array of such arrays. The first may be a header."""

    TITLE = "JSON"
    SUFFIXES = ""

    @classmethod
    def recognises(cls, start: bytes) -> bool:
        if not re.match(rb"\s*\[", start):
            return False
        first_line = _try_parse(start.lstrip().partition(b"\n")[0])
        return isinstance(first_line, list) or re.match(_NESTED_ARRAYS, start) is not None

    def load(self) -> tuple[pl.DataFrame, pl.DataFrame, list[str]]:
        rows = _try_parse(self.path.read_bytes())
        if not _is_list_of(rows, list):
            rows = [row for _, row in _load_lines(self, list)]
        n_columns = len(rows[0])
        for number, row in enumerate(rows, 1):
            if len(row) != n_columns:
                raise self.row_length_error(number, len(row), n_columns)
        limits.check_columns(n_columns, self.name)
        cells = []
        numbers = []
        for position, values in enumerate(zip(*rows, strict=True)):
            cells.append(series_from_objects(str(position), values))
            numbers.append(pl.Series(str(position), list(map(_float_or_none, values)), pl.Float64))
        return pl.DataFrame(cells).cast(pl.String), pl.DataFrame(numbers), [self.TITLE]

    def locate(self, line: int) -> str:
        return say("row {number}", number=line)


def _schema_fields(document: JsonObject) -> list[JsonObject]:
    """The fields of a Frictionless Table Schema, which pandas writes with orient="table"."""
    schema = document.get("schema")
    if isinstance(schema, dict) and _is_list_of(schema.get("fields"), dict):
        return schema["fields"]
    return []


def _apply_field(cells: pl.Series, field: JsonObject) -> pl.Series:
    constraints = field.get("constraints")
    if field.get("type") == "string" or (isinstance(constraints, dict) and "enum" in constraints):
        return as_text(cells).cast(pl.Categorical)
    if field.get("type") in ("date", "datetime") and "%" in str(field.get("format")):
        return to_iso_dates(as_text(cells), str(field["format"]))
    return cells


def _try_parse(text: bytes) -> Any:
    """None if it is not JSON."""
    try:
        return json.loads(text, parse_constant=lambda word: None if word == "NaN" else float(word))
    except (ValueError, RecursionError):
        return None


def _load_document(reader: FileReader) -> Any:
    try:
        return json.loads(reader.path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise reader.unreadable_error(error) from error


def _load_lines(
    reader: FileReader,
    row_type: type,
    is_wanted: Callable[[int, bytes], bool] = lambda number, line: True,
) -> Iterator[tuple[int, Any]]:
    """The number and the value of each line that is not empty."""
    with reader.path.open("rb") as stream:
        lines = iter(lambda: stream.readline(limits.MAX_LINE_CHARACTERS), b"")
        for number, line in enumerate(lines, 1):
            if not is_wanted(number, line) or not line.removeprefix(codecs.BOM_UTF8).strip():
                continue
            row = _try_parse(line)
            if not isinstance(row, row_type):
                raise InputError(
                    say(
                        "{file}, line {line} is not a JSON {kind}. JSON Lines has one whole record "
                        "on each line.",
                        file=reader.name,
                        line=number,
                        kind=say("object") if row_type is dict else say("array"),
                    )
                )
            yield number, row


def _float_or_none(value: object) -> float | None:
    return value if isinstance(value, float) else None


def _is_list_of(values: Any, item_type: Any) -> bool:
    """False for an empty list."""
    if not isinstance(values, list) or not values:
        return False
    return all(isinstance(value, item_type) for value in values)


def _is_keyed_by_row(table: dict[str, JsonObject]) -> bool:
    """By default pandas keys by column. With orient="index", the outer keys are row numbers."""
    inner_keys = next(iter(table.values()))
    return all(map(str.isdecimal, table)) and not all(map(str.isdecimal, inner_keys))


def _transpose(columns: dict[str, JsonObject]) -> list[JsonObject]:
    rows: dict[str, JsonObject] = {}
    for name, cells in columns.items():
        for key, cell in cells.items():
            rows.setdefault(key, {})[name] = cell
    return list(rows.values())


def _column_order(names: Iterable[str], fullest: JsonObject) -> list[str]:
    """Writers omit the keys of missing values, so the fullest record knows the order best.

    Keys that it lacks go first, since the last column is the default target.
    """
    return [*(name for name in names if name not in fullest), *fullest]


def _frame_from_records(records: Any, file: str) -> pl.LazyFrame:
    if not _is_list_of(records, dict):
        raise _not_a_table_error(file)
    all_keys = dict.fromkeys(chain.from_iterable(records))
    names = _column_order(all_keys, max(records, key=len))
    limits.check_columns(len(names), file)
    limits.check_dense_size(len(records), len(names), sum(map(len, records)), file)
    return pl.LazyFrame(
        [series_from_objects(name, [record.get(name) for record in records]) for name in names]
    )


def _not_a_table_error(file: str) -> InputError:
    return InputError(
        say(
            "{file} is JSON, but not one table. Save it with one record on each line, as pandas "
            'does with orient="records", lines=True.',
            file=file,
        )
    )
