"""Parquet and JSON Lines, which name their columns and declare their numbers."""

import codecs
import glob
import json
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import numpy as np
import polars as pl

from nearbayes.errors import InputError
from nearbayes.table.cells.evidence import Kind
from nearbayes.table.files import limits
from nearbayes.table.files.part import HEAD_ROWS, Block, Heading, Part

BLOCK_CELLS = 750_000
_PLAIN = (pl.String, pl.Boolean, pl.Date, pl.Datetime, pl.Categorical, pl.Enum)


class Columnar(Part):
    """A format that polars can scan."""

    TITLE: str

    @abstractmethod
    def scan(self) -> pl.LazyFrame: ...

    def open(self) -> Heading:
        with self._explained():
            self._frame = self.scan()
            schema = self._frame.collect_schema()
        limits.check_columns(len(schema), self.name)
        coded = [name for name in schema if schema[name] in (pl.Categorical, pl.Enum)]
        kinds: dict[str, Kind] = dict.fromkeys(coded, "category")
        return Heading(self.name, schema.names(), [self.TITLE], kinds)

    def blocks(self, floats: set[int]) -> Iterator[Block]:
        size, done = max(1000, BLOCK_CELLS // max(1, len(self.heading.names))), 0
        with self._explained():
            for frame in self._frame.collect_batches(chunk_size=size, lazy=True):
                cells = pl.DataFrame([_flat(column) for column in frame])
                yield Block(cells, done + 1 + np.arange(len(cells)))
                done += len(cells)

    def explain(self) -> None:
        """Raise a better error than polars gave, if there is one."""

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            self.explain()
            raise InputError(
                f"{self.name} cannot be read as {self.TITLE}: {str(error).splitlines()[0]}. "
                "Export it again."
            ) from error


class Parquet(Columnar):
    TITLE, SIGNATURE, SUFFIXES = "Parquet", rb"PAR1\x15", "parquet pq"

    @staticmethod
    def cells_a_byte(path: Path, start: bytes) -> float:
        frame = pl.scan_parquet(path, glob=False)
        rows = frame.select(pl.len()).collect().item()
        return rows * len(frame.collect_schema()) / path.stat().st_size

    def scan(self) -> pl.LazyFrame:
        """pandas appends its index, where it would pass for the label. A named one goes first."""
        frame = pl.scan_parquet(self.path, glob=False)
        frame = frame.select(pl.exclude(r"^__(index_level_\d+|null_dask_index)__$"))
        with self.path.open("rb") as stream:
            index = json.loads(pl.read_parquet_metadata(stream).get("pandas", "{}"))
        names = frame.collect_schema().names()
        names.sort(key=lambda name: name not in index.get("index_columns", ()))
        return frame.select(pl.selectors.by_name(*names))


class JsonLines(Columnar):
    TITLE, SIGNATURE, SUFFIXES = "JSON Lines", rb'\s*\[?\s*\{\s*"', "jsonl ndjson"

    def explain(self) -> None:
        for _ in self._records():
            pass

    def scan(self) -> pl.LazyFrame:
        with self.path.open("rb") as stream:
            start = stream.read(256)
        source: str | bytes = glob.escape(str(self.path))
        if not start.lstrip().startswith(b"{"):  # An array, or a mark that polars would trip on.
            source = self.path.read_bytes().removeprefix(codecs.BOM_UTF8).lstrip()
            if source.startswith(b"["):
                return pl.read_json(source, infer_schema_length=None).lazy()
        frame = pl.scan_ndjson(source, infer_schema_length=None)
        # Writers leave out blank keys, so the fullest record knows the order of the columns best.
        fullest = max(islice(self._records(), HEAD_ROWS), key=len)
        others = [name for name in frame.collect_schema() if name not in fullest]
        return frame.select(pl.selectors.by_name(*others, *fullest))

    def _records(self) -> Iterator[dict[str, object]]:
        with self.path.open("rb") as stream:
            lines = iter(lambda: stream.readline(limits.MAX_LINE_CHARACTERS), b"")
            for number, line in enumerate(lines, 1):
                try:
                    record = json.loads(line) if line.strip() else {}
                except (ValueError, RecursionError):
                    record = None
                if not isinstance(record, dict):
                    raise InputError(
                        f"{self.name}, line {number} is not a JSON object. "
                        'JSON Lines has one whole record on each line: {"mass": 3650, ...}.'
                    )
                yield record


def _flat(column: pl.Series) -> pl.Series:
    """Lists, records and other values that no cell can hold become their text."""
    if column.dtype.is_numeric() or column.dtype in _PLAIN:
        return column
    text = [None if value is None else str(value) for value in column.to_list()]
    return pl.Series(column.name, text, dtype=pl.String)
