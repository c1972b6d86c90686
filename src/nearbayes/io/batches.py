"""Raw batches under the table's column names: reading them from files, and caching them on disk."""

import shutil
import tempfile
import weakref
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from threading import Lock
from typing import IO, Any

import numpy as np
import polars as pl

from nearbayes.cells.column import MISSING_VALUES, RawColumn, starts_with_numbers
from nearbayes.cells.counts import CellCounts, count_point_votes
from nearbayes.cells.enums import EnumEncoder
from nearbayes.cells.names import chosen_names, suggests_time
from nearbayes.core import progress, spool
from nearbayes.core.errors import notify
from nearbayes.core.messages import say
from nearbayes.core.threads import map_chunks
from nearbayes.data.schema import Schema
from nearbayes.io.formats.base import FileMetadata, FileReader, RawBatch, RawLines, SchemaHints
from nearbayes.io.inputs import InputFile
from nearbayes.io.layout_options import notify_of_unused_flags
from nearbayes.io.options import ReadOptions
from nearbayes.io.roles import (
    ColumnRoles,
    match_first_file,
    model_hints,
    model_roles,
    training_roles,
    warn_about_assumed_target,
)
from nearbayes.io.table import MISSING_LABELS

_CELLS_PER_TASK = 200_000
_MAX_CACHE_BYTES = 1_000_000_000  # The temporary folder may be in memory.
_MAX_FRACTION_OF_FREE_SPACE = 0.25
_CACHE_BYTES_PER_FILE_BYTE = 2  # roughly


class BatchColumns:
    """A batch as `RawColumn`s, which keep what the first pass computed for the second."""

    def __init__(self, batch: RawBatch, file: FileReader, missing: tuple[str, ...] | None) -> None:
        self.batch = batch
        self.file = file
        stored = {} if batch.stored_numbers is None else batch.stored_numbers.to_dict()
        self.columns = {
            name: RawColumn(cells, missing, stored.get(name), name in batch.compact_columns)
            for name, cells in batch.cells.to_dict().items()
        }

    def count_cells(self, roles: ColumnRoles) -> dict[str, CellCounts]:
        """For each column that may be numbers or dates."""
        names = roles.parsed_columns
        counts = {}

        def count_chunk(chunk: slice) -> None:
            for name in names[chunk]:
                source = roles.sources[name]
                counts[name] = self.columns[source].count_cells()
                if source in self.batch.float_columns:
                    counts[name] += count_point_votes(counts[name].n_numbers)

        size = max(1, _CELLS_PER_TASK // len(self.batch))
        map_chunks(count_chunk, len(names), size, pl.thread_pool_size(), say("Reading columns"))
        return counts

    def count_spellings(self, roles: ColumnRoles, name: str) -> Counter[str] | None:
        source = roles.sources[name]
        if name == roles.target:
            labels = RawColumn(self.batch.cells[source], MISSING_LABELS)
            return labels.count_spellings(include_numbers=True)
        return self.columns[source].count_spellings()


@dataclass
class BatchReader:
    """Reads the files of one table. `TableScan` documents the arguments.

    The first file that has columns sets `metadata` and `roles` for all of them.
    """

    options: ReadOptions
    schema: Schema | None
    target: str | int | None
    labelled: bool
    class_keys: frozenset[str]
    missing: tuple[str, ...] | None
    in_memory: bool

    def __post_init__(self) -> None:
        self.metadata = FileMetadata("", [], [])
        self.roles = ColumnRoles({}, {}, None, [])
        self._encoder = EnumEncoder()

    def read(
        self, source: InputFile, *, warn: bool = False
    ) -> Iterator[tuple[RawBatch, FileReader]]:
        """One pass over a file. Each batch comes with the reader that can locate its rows."""
        with source.open(self.options, self._hints()) as file:
            if not file.metadata.names:
                return
            if not self.metadata.names:
                self._set_roles(file.metadata)
            in_file = dict(zip(file.metadata.names, file.positions(), strict=True))
            names = match_first_file(file.metadata, self.metadata)
            positions = {
                column: in_file[name]
                for column, name in zip(self.roles.file_columns, names, strict=True)
            }
            maybe_numeric = {positions[self.roles.sources[name]] for name in self._castable()}
            batches: Iterator[RawBatch] = (
                batch.select(positions) for batch in file.batches(maybe_numeric) if len(batch)
            )
            if self.in_memory:
                batches = _concat_similar(batches)
            for index, batch in enumerate(batches):
                if warn and index == 0 and self.schema:
                    warn_about_assumed_target(
                        file.metadata, batch.cells, self.schema, self.class_keys
                    )
                yield batch, file
            if warn:
                notify_of_unused_flags(file)
                for notice in file.notices:
                    notify(notice)

    def to_columns(self, batch: RawBatch, file: FileReader) -> BatchColumns:
        # A streamed table would have its text hashed again in every pass, unless it is encoded.
        if not self.in_memory and batch.stored_numbers is None:
            batch = self._encode_text(batch)
        return BatchColumns(batch, file, self.missing)

    def case_insensitive_columns(self) -> list[str]:
        """Those in which no and No are to be one level. New rows are matched to levels instead."""
        if self.schema or self.options.keep_case:
            return []
        ignored = chosen_names(self.options.ignored, self.metadata.names, "--ignore")
        names = []
        for name in self.roles.sources:
            may_be_category = self.roles.kinds.get(name, "category") == "category"
            if name == self.roles.target or (may_be_category and name not in ignored):
                names.append(name)
        return names

    def _hints(self) -> SchemaHints:
        if self.schema:
            return model_hints(self.schema, self.labelled, self.class_keys)
        names = self.metadata.names
        return SchemaHints(tuple(names), len(names), self.metadata.has_header)

    def _set_roles(self, metadata: FileMetadata) -> None:
        self.metadata = metadata
        if self.schema:
            self.roles = model_roles(metadata, self.schema, self.labelled)
            return
        self.roles = training_roles(metadata, self.options, self.target)
        if self.missing is None and not metadata.levels.isdisjoint(MISSING_VALUES):
            # A level that the file declares, such as NA, is a value.
            self.missing = tuple(word for word in MISSING_VALUES if word not in metadata.levels)

    def _castable(self) -> list[str]:
        """The features in which a cell that looks like a plain number is that number."""
        names = self.roles.parsed_features
        if self.options.decimal == ",":
            return []
        if not self.schema:  # 2023.10 may be a month.
            return [name for name in names if not suggests_time(name)]
        conventions = self.schema.conventions
        numbers = (name for name in names if self.roles.kinds[name] == "number")
        return [name for name in numbers if conventions.notation(name, "number") != ","]

    def _encode_text(self, batch: RawBatch) -> RawBatch:
        """The batch with its repetitive text as Enums, apart from text that will become numbers."""
        parsed = {self.roles.sources[name] for name in self.roles.parsed_features}
        columns = batch.cells.to_dict()
        encoded = {}
        for name, text in columns.items():
            if text.dtype != pl.String or (name in parsed and starts_with_numbers(text)):
                continue
            column = self._encoder.encode(text)
            if column is not text:
                encoded[name] = column
        if not encoded:
            return batch
        cells = pl.DataFrame(list((columns | encoded).values()))
        return replace(batch, cells=cells, compact_columns=batch.compact_columns | set(encoded))


def _concat_similar(batches: Iterator[RawBatch]) -> Iterator[RawBatch]:
    """Join consecutive batches of the same types, since parsing has a fixed cost for each."""
    all_batches = []
    with progress.task(say("Reading rows")) as advance:
        for batch in batches:
            all_batches.append(batch)
            advance(len(batch))
    for _, group in groupby(all_batches, _representation):
        similar = list(group)
        stored = [batch.stored_numbers for batch in similar if batch.stored_numbers is not None]
        yield replace(
            similar[0],
            cells=pl.concat(batch.cells for batch in similar),
            lines=np.concatenate([batch.lines for batch in similar]),
            stored_numbers=pl.concat(stored) if stored else None,
            raw_lines=RawLines.concat([batch.raw_lines for batch in similar]),
        )


def _representation(batch: RawBatch) -> tuple[list[pl.DataType], bool, bool]:
    return batch.cells.dtypes, batch.raw_lines is None, batch.stored_numbers is None


class BatchCache:
    """The batches of a scan's first pass in a temporary file, so that later passes skip splitting.

    A file is cached whole or not at all. One that does not fit is simply read again.
    """

    def __init__(self, max_bytes: float = _MAX_CACHE_BYTES) -> None:
        self._max_bytes = max_bytes
        self._size = 0
        self._lock = Lock()
        self._offsets: dict[Path, dict[int, int] | None] = {}  # by batch; None if it did not fit
        self._readers: dict[Path, FileReader] = {}
        self._file: IO[bytes] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process has neither this temporary file nor a use for one."""
        return BatchCache, (0,)

    def add(self, path: Path, index: int, batch: RawBatch, reader: FileReader) -> None:
        """The batches of the file at `path` may come in any order, from any thread."""
        with self._lock:
            offsets = self._offsets.get(path, {})
            self._offsets[path] = None  # until this batch is safely written
            if offsets is None or not self._max_bytes:
                return
            try:
                file = self._file or self._open()
                # A file is begun only if all of it is likely to fit.
                expected_bytes = 0 if offsets else _CACHE_BYTES_PER_FILE_BYTE * path.stat().st_size
                if self._size + expected_bytes >= self._max_bytes:
                    return
                offsets[index] = file.seek(self._size)
                spool.write_item(batch, file)
                file.flush()
                self._size = file.tell()
                self._offsets[path] = offsets
                self._readers[path] = reader
            except OSError:
                self._max_bytes = 0
                self._offsets = {}

    def get(self, path: Path) -> Iterator[tuple[RawBatch, FileReader]] | None:
        offsets = self._offsets.get(path)
        file = self._file
        if not offsets or not file:
            return None
        batches = (next(spool.read_items(file, 1, offsets[index])) for index in range(len(offsets)))
        return ((batch, self._readers[path]) for batch in batches)

    def _open(self) -> IO[bytes]:
        free_bytes = shutil.disk_usage(tempfile.gettempdir()).free
        self._max_bytes = min(self._max_bytes, _MAX_FRACTION_OF_FREE_SPACE * free_bytes)
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, _close_quietly, self._file)
        return self._file


def _close_quietly(file: IO[bytes]) -> None:
    with suppress(OSError):  # On a full disk, closing tries the failed write again.
        file.close()
