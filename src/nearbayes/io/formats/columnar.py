"""Formats that name their columns and declare their numbers, and Parquet and Arrow among them."""

import base64
import json
import os
import re
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import polars as pl

from nearbayes.cells.column import excess_bytes
from nearbayes.cells.counts import Kind
from nearbayes.cells.matching import level_text
from nearbayes.io.formats import limits
from nearbayes.io.formats.part import Block, Heading, Part

BLOCK_CELLS = 750_000
_DTYPES = {
    frozenset({int}): pl.Int64,
    frozenset({float}): pl.Float64,
    frozenset({int, float}): pl.Float64,
    frozenset({bool}): pl.Boolean,
    frozenset({str}): pl.String,
}
_PLAIN = (pl.String, pl.Boolean, pl.Date, pl.Datetime, pl.Categorical, pl.Enum)


class Columnar(Part):
    @abstractmethod
    def scan(self) -> pl.LazyFrame: ...

    def explain(self) -> None:
        """Raise a better error than polars gave, if there is one."""

    def stored(self, cells: pl.DataFrame, start: int) -> pl.DataFrame | None:
        """For the rows from `start`, the numbers that the file stores in columns of text."""
        return None

    def open(self) -> Heading:
        with self._explained():
            self._frame = self.scan()
            schema = self._frame.collect_schema()
        limits.check_columns(len(schema), self.name)
        coded = [name for name in schema if schema[name] in (pl.Categorical, pl.Enum)]
        kinds: dict[str, Kind] = dict.fromkeys(coded, "category")
        return Heading(self.name, schema.names(), [self.TITLE], kinds)

    def blocks(self, floats: set[int]) -> Iterator[Block]:
        size, done = block_rows(len(self.heading.names)), 0
        with self._explained():
            for frame in self._frame.collect_batches(chunk_size=size, lazy=True):
                cells = pl.DataFrame([_flat(column) for column in frame])
                lines = done + 1 + np.arange(len(cells))
                yield Block(cells, lines, stored=self.stored(cells, done))
                done += len(cells)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            self.explain()
            raise self.unreadable(error) from error


class Parquet(Columnar):
    TITLE, SIGNATURE, SUFFIXES = "Parquet", rb"PAR1\x15", "parquet pq"

    @staticmethod
    def cells_a_byte(path: Path, start: bytes) -> float:
        frame = _scan_parquet(path)
        return _count_rows(frame) * len(frame.collect_schema()) / path.stat().st_size

    @classmethod
    def text_a_byte(cls, path: Path, start: bytes) -> float:
        frame = _scan_parquet(path)
        some, rows = frame.select(pl.col(pl.String)).head(1000).collect(), _count_rows(frame)
        text = sum(excess_bytes(column).sum() for column in some)
        return float(text / max(1, len(some)) * rows / path.stat().st_size)

    def scan(self) -> pl.LazyFrame:
        return _scan_parquet(self.path)


class Arrow(Columnar):
    TITLE, SUFFIXES = "Arrow", "arrow arrows feather ipc"
    SIGNATURE = rb"ARROW1\0\0|\xff\xff\xff\xff"  # a file, or a stream

    @staticmethod
    def cells_a_byte(path: Path, start: bytes) -> float:
        return 0.2

    def scan(self) -> pl.LazyFrame:
        with self.path.open("rb") as stream:
            start = stream.read(1 << 20)
        _allow_offsets(start)
        if start.startswith(b"ARROW1"):
            return _index_first(pl.scan_ipc(self.path, glob=False), start)
        return _index_first(pl.read_ipc_stream(self.path.read_bytes()).lazy(), start)


def _count_rows(frame: pl.LazyFrame) -> int:
    return frame.select(pl.len()).collect().item()


def block_rows(width: int) -> int:
    return max(1000, BLOCK_CELLS // max(1, width))


def column_of(name: str, values: Sequence[object]) -> pl.Series:
    """Python's values as a column: of numbers if all are, and otherwise of text."""
    types = set(map(type, values)) - {type(None)}
    if dtype := _DTYPES.get(frozenset(types)):
        with suppress(OverflowError, TypeError):  # A whole number may be too long.
            return pl.Series(name, values, dtype)
    return pl.Series(name, [None if v is None else level_text(v) for v in values], pl.String)


def _scan_parquet(path: Path) -> pl.LazyFrame:
    with path.open("rb") as stream:
        metadata = pl.read_parquet_metadata(stream)
    _allow_offsets(base64.b64decode(metadata.get("ARROW:schema", "")))
    return _index_first(pl.scan_parquet(path, glob=False), metadata.get("pandas", "").encode())


def _allow_offsets(arrow_schema: bytes) -> None:
    """Unless told otherwise, polars panics at a time zone such as +05:30."""
    if re.search(rb"\x06\0\0\0[-+]\d\d:\d\d\0", arrow_schema):
        os.environ["POLARS_IGNORE_TIMEZONE_PARSE_ERROR"] = "1"


def _index_first(frame: pl.LazyFrame, metadata: bytes) -> pl.LazyFrame:
    """pandas appends its index, where it would pass for the label. A named one goes first."""
    frame = frame.select(pl.exclude(r"^__(index_level_\d+|null_dask_index)__$"))
    found = re.search(rb'"index_columns": ?(\[(?:"(?:[^"\\]|\\.)*",? ?)+\])', metadata)
    index = json.loads(found[1]) if found else []
    names = sorted(frame.collect_schema(), key=lambda name: name not in index)
    return frame.select(pl.selectors.by_name(*names))


def _flat(column: pl.Series) -> pl.Series:
    """Bytes, times, lists and other values that no cell can hold become their text."""
    if (getattr(column.dtype, "time_zone", None) or "").startswith(("+", "-")):
        return column.cast(pl.Datetime("us")).dt.replace_time_zone("UTC")
    if column.dtype.is_numeric() or column.dtype in _PLAIN:
        return column
    text = [None if value is None else level_text(value) for value in column.to_list()]
    return pl.Series(column.name, text, dtype=pl.String)
