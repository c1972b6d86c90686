"""Formats with named, typed columns: their base class, and Parquet, Arrow and SQLite."""

import base64
import json
import os
import re
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import numpy as np
import polars as pl

from nearbayes.cells.column import excess_bytes
from nearbayes.cells.conventions import Kind
from nearbayes.cells.levels import level_text
from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.core.messages.wording import quoted_list
from nearbayes.data.sources.frames import is_number_list
from nearbayes.io.formats import limits
from nearbayes.io.formats.base import FileMetadata, FileReader, RawBatch

BATCH_CELLS = 750_000
_DTYPE_BY_PYTHON_TYPES = {
    frozenset({int}): pl.Int64,
    frozenset({float}): pl.Float64,
    frozenset({int, float}): pl.Float64,
    frozenset({bool}): pl.Boolean,
    frozenset({str}): pl.String,
}
_SCALAR_DTYPES = (pl.String, pl.Boolean, pl.Date, pl.Datetime, pl.Categorical, pl.Enum)
_SQLITE_TABLES = "SELECT name, type FROM sqlite_master WHERE type IN ('table', 'view')"


class ColumnarReader(FileReader):
    @abstractmethod
    def scan(self) -> pl.LazyFrame:
        """The whole table. It is collected in batches."""

    def diagnose(self) -> None:
        """Called after polars has failed, to raise a more helpful error if there is one."""

    def stored_numbers(self, cells: pl.DataFrame, first_row: int) -> pl.DataFrame | None:
        """For a batch with columns of mixed types, the cells that the file stores as numbers."""
        return None

    def read_metadata(self) -> FileMetadata:
        with self._input_errors():
            self._frame = self.scan()
            schema = self._frame.collect_schema()
        limits.check_columns(len(schema), self.name)
        categorical = [name for name in schema if schema[name] in (pl.Categorical, pl.Enum)]
        kinds: dict[str, Kind] = dict.fromkeys(categorical, "category")
        return FileMetadata(self.name, schema.names(), [self.TITLE], kinds)

    def batches(self, maybe_numeric: set[int]) -> Iterator[RawBatch]:
        size = rows_per_batch(len(self.metadata.names))
        first_row = 0
        with self._input_errors():
            for frame in self._frame.collect_batches(chunk_size=size, lazy=True):
                cells = pl.DataFrame([_to_scalars(column) for column in frame])
                lines = first_row + 1 + np.arange(len(cells))
                yield RawBatch(cells, lines, stored_numbers=self.stored_numbers(cells, first_row))
                first_row += len(cells)

    @contextmanager
    def _input_errors(self) -> Iterator[None]:
        try:
            yield
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            self.diagnose()
            raise self.unreadable_error(error) from error


class ParquetReader(ColumnarReader):
    TITLE = "Parquet"
    SIGNATURE = rb"PAR1\x15"
    SUFFIXES = "parquet pq"

    @staticmethod
    def cells_per_byte(path: Path, start: bytes) -> float:
        frame = _scan_parquet(path)
        return _count_rows(frame) * len(frame.collect_schema()) / path.stat().st_size

    @classmethod
    def text_per_byte(cls, path: Path, start: bytes) -> float:
        frame = _scan_parquet(path)
        head = frame.select(pl.col(pl.String)).head(1000).collect()
        bytes_per_row = sum(excess_bytes(column).sum() for column in head) / max(1, len(head))
        return float(bytes_per_row * _count_rows(frame) / path.stat().st_size)

    def scan(self) -> pl.LazyFrame:
        return _scan_parquet(self.path)


class ArrowReader(ColumnarReader):
    TITLE = "Arrow"
    SIGNATURE = rb"ARROW1\0\0|\xff\xff\xff\xff"  # a file, or a stream
    SUFFIXES = "arrow arrows feather ipc"

    @staticmethod
    def cells_per_byte(path: Path, start: bytes) -> float:
        return 0.2

    def scan(self) -> pl.LazyFrame:
        with self.path.open("rb") as stream:
            start = stream.read(1 << 20)
        _allow_utc_offsets(start)
        if start.startswith(b"ARROW1"):
            frame = pl.scan_ipc(self.path, glob=False)
        else:
            frame = pl.read_ipc_stream(self.path.read_bytes()).lazy()
        return _move_pandas_index(frame, start)


class SqliteReader(ColumnarReader):
    TITLE = "SQLite"
    SIGNATURE = rb"SQLite format 3\0"
    SUFFIXES = ""

    @staticmethod
    def cells_per_byte(path: Path, start: bytes) -> float:
        return 0.12

    def scan(self) -> pl.LazyFrame:
        import sqlite3

        try:
            with closing(sqlite3.connect(f"{self.path.as_uri()}?mode=ro", uri=True)) as database:
                table = self._choose_table(dict(database.execute(_SQLITE_TABLES)))
                escaped = table.replace('"', '""')
                cursor = database.execute(f'SELECT * FROM "{escaped}"')
                rows = cursor.fetchall()
                names = [column[0] for column in cursor.description]
        except sqlite3.Error as error:
            raise self.unreadable_error(error) from error
        columns = [
            series_from_objects(name, [row[position] for row in rows])
            for position, name in enumerate(names)
        ]
        return pl.LazyFrame(columns)

    def _choose_table(self, types: dict[str, str]) -> str:
        """The table or view that the user named or numbered, or else the only table."""
        names = [name for name in types if not name.startswith("sqlite_")]
        if self.options.sheet in (None, ""):
            matches = [name for name in names if types[name] == "table"]
        else:
            wanted = str(self.options.sheet).casefold()
            numbered = enumerate(names, 1)
            matches = [
                name for number, name in numbered if wanted in (name.casefold(), str(number))
            ]
        if len(matches) != 1:
            raise InputError(
                say(
                    "{file} is an SQLite database. Choose a table with --sheet (sheet= in Python): "
                    "{names}.",
                    file=self.name,
                    names=quoted_list(names, 20),
                )
            )
        return matches[0]


def rows_per_batch(n_columns: int) -> int:
    return max(1000, BATCH_CELLS // max(1, n_columns))


def series_from_objects(name: str, values: Sequence[object]) -> pl.Series:
    """Python values as a column of their common type, or else of text."""
    types = set(map(type, values)) - {type(None)}
    if dtype := _DTYPE_BY_PYTHON_TYPES.get(frozenset(types)):
        with suppress(OverflowError, TypeError):  # An integer may be too large.
            return pl.Series(name, values, dtype)
    return _text_series(name, values)


def _text_series(name: str, values: Sequence[object]) -> pl.Series:
    text = [None if value is None else level_text(value) for value in values]
    return pl.Series(name, text, pl.String)


def _to_scalars(column: pl.Series) -> pl.Series:
    """Bytes, times, lists and other types that `RawColumn` does not take become text."""
    time_zone = getattr(column.dtype, "time_zone", None) or ""
    if time_zone.startswith(("+", "-")):
        return column.cast(pl.Datetime("us")).dt.replace_time_zone("UTC")
    if column.dtype.is_numeric() or column.dtype in _SCALAR_DTYPES:
        return column
    if is_number_list(column.dtype):  # Python would take ten times as long over vectors.
        numbers = column.cast(pl.List(pl.String)).list.eval(pl.element().fill_null("None"))
        return ("[" + numbers.list.join(", ") + "]").alias(column.name)
    return _text_series(column.name, column.to_list())


def _count_rows(frame: pl.LazyFrame) -> int:
    return frame.select(pl.len()).collect().item()


def _scan_parquet(path: Path) -> pl.LazyFrame:
    with path.open("rb") as stream:
        metadata = pl.read_parquet_metadata(stream)
    _allow_utc_offsets(base64.b64decode(metadata.get("ARROW:schema", "")))
    frame = pl.scan_parquet(path, glob=False)
    return _move_pandas_index(frame, metadata.get("pandas", "").encode())


def _allow_utc_offsets(arrow_schema: bytes) -> None:
    """Unless told otherwise, polars panics at a time zone such as +05:30."""
    if re.search(rb"\x06\0\0\0[-+]\d\d:\d\d\0", arrow_schema):
        os.environ["POLARS_IGNORE_TIMEZONE_PARSE_ERROR"] = "1"


def _move_pandas_index(frame: pl.LazyFrame, metadata: bytes) -> pl.LazyFrame:
    """pandas saves its index last, where it would pass for the target.

    A named index is moved to the front, and an unnamed one is dropped.
    """
    frame = frame.select(pl.exclude(r"^__(index_level_\d+|null_dask_index)__$"))
    match = re.search(rb'"index_columns": ?(\[(?:"(?:[^"\\]|\\.)*",? ?)+\])', metadata)
    index_names = json.loads(match[1]) if match else []
    names = sorted(frame.collect_schema(), key=lambda name: name not in index_names)
    return frame.select(pl.selectors.by_name(*names))
