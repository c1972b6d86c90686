"""Parquet and JSON Lines, which name their columns and declare their numbers."""

import codecs
import glob
import json
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import numpy as np
import polars as pl

from nearbayes.errors import InputError
from nearbayes.table.files import limits
from nearbayes.table.files.grid import HEAD_ROWS, Block

BLOCK_CELLS = 750_000
_PLAIN = (pl.String, pl.Boolean, pl.Date, pl.Datetime, pl.Categorical, pl.Enum)


class Columnar:
    def __init__(self, path: Path, name: str, form: str) -> None:
        self._path, self._name, self.form = path, name, form
        with self._explained():
            self._frame = self._parquet() if form == "Parquet" else self._json()
            schema = self._frame.collect_schema()
        self.names = schema.names()
        self.categories = [name for name in schema if schema[name] in (pl.Categorical, pl.Enum)]
        self.notices: list[str] = []
        limits.check_columns(len(self.names), name)

    def blocks(self) -> Iterator[Block]:
        size, done = max(1000, BLOCK_CELLS // max(1, len(self.names))), 0
        with self._explained():
            for frame in self._frame.collect_batches(chunk_size=size, lazy=True):
                cells = pl.DataFrame([_flat(column) for column in frame])
                yield Block(cells, done + 1 + np.arange(len(cells)))
                done += len(cells)

    def _parquet(self) -> pl.LazyFrame:
        """pandas appends its index, where it would pass for the label. A named one goes first."""
        frame = pl.scan_parquet(self._path, glob=False)
        frame = frame.select(pl.exclude(r"^__(index_level_\d+|null_dask_index)__$"))
        with self._path.open("rb") as stream:
            index = json.loads(pl.read_parquet_metadata(stream).get("pandas", "{}"))
        names = frame.collect_schema().names()
        names.sort(key=lambda name: name not in index.get("index_columns", ()))
        return frame.select(pl.selectors.by_name(*names))

    def _json(self) -> pl.LazyFrame:
        with self._path.open("rb") as stream:
            start = stream.read(256)
        source: str | bytes = glob.escape(str(self._path))
        if not start.lstrip().startswith(b"{"):  # An array, or a mark that polars would trip on.
            source = self._path.read_bytes().removeprefix(codecs.BOM_UTF8).lstrip()
            if source.startswith(b"["):
                return pl.read_json(source, infer_schema_length=None).lazy()
        frame = pl.scan_ndjson(source, infer_schema_length=None)
        # Writers leave out blank keys, so the fullest record knows the order of the columns best.
        fullest = max(islice(self._json_records(), HEAD_ROWS), key=len)
        others = [name for name in frame.collect_schema() if name not in fullest]
        return frame.select(pl.selectors.by_name(*others, *fullest))

    def _json_records(self) -> Iterator[dict[str, object]]:
        with self._path.open("rb") as stream:
            lines = iter(lambda: stream.readline(limits.MAX_LINE_CHARACTERS), b"")
            for number, line in enumerate(lines, 1):
                try:
                    record = json.loads(line) if line.strip() else {}
                except (ValueError, RecursionError):
                    record = None
                if not isinstance(record, dict):
                    raise InputError(
                        f"{self._name}, line {number} is not a JSON object. "
                        'JSON Lines has one whole record on each line: {"mass": 3650, ...}.'
                    )
                yield record

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            if self.form != "Parquet":
                for _ in self._json_records():  # This names the line, if one is to blame.
                    pass
            raise InputError(
                f"{self._name} cannot be read as {self.form}: {str(error).splitlines()[0]}. "
                "Export it again."
            ) from error


def _flat(column: pl.Series) -> pl.Series:
    """Lists, records and other values that no cell can hold become their text."""
    if column.dtype.is_numeric() or column.dtype in _PLAIN:
        return column
    text = [None if value is None else str(value) for value in column.to_list()]
    return pl.Series(column.name, text, dtype=pl.String)
