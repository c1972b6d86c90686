"""Read a table in two passes: one to infer the types of its columns, and one to parse them."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from copy import copy
from dataclasses import replace
from itertools import chain, starmap
from typing import Any

import numpy as np
import polars as pl

from nearbayes.cells.conventions import Conventions
from nearbayes.cells.counts import CellCounts
from nearbayes.cells.inference import TypeInference
from nearbayes.cells.levels import (
    find_case_variants,
    level_key,
    replace_variants,
    warn_case_variants,
)
from nearbayes.cells.unparsed import UnparsedCells, merge_unparsed, warn_unparsed
from nearbayes.core import progress
from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.core.threads import map_ahead
from nearbayes.data.audit.task import infer_task
from nearbayes.data.schema import Column, Schema
from nearbayes.data.target import Task
from nearbayes.io.batches import BatchCache, BatchColumns, BatchReader
from nearbayes.io.formats.base import FileReader, RawBatch
from nearbayes.io.inputs import InputFile, InputFiles
from nearbayes.io.options import ReadOptions
from nearbayes.io.table import TypedTable, as_amounts, as_labels

MapFunction = Callable[..., Iterable[Any]]
TableCounts = dict[str, CellCounts]  # by column


class TableScan:
    """A table on disk whose types are known. Iterate over it, as often as needed, for its batches.

    Creating it makes the first pass.

    Args:
        path: A file, or a folder of parts.
        options: The user's overrides.
        schema: A fitted model's, to read new rows for it. None reads a training table.
        target: A training table's target, by name or position, or None if it has none.
        labelled: Whether new rows must come with their target.
        classes: The model's classes, which help to find its columns in a file with no header.
        in_memory: Keep all the cells, which suits `read_all`. Otherwise only a few batches are in
            memory at a time.
        map_files: A cluster's `map`, for its workers to make the first pass over a folder's parts.

    Attributes:
        rows: The number of rows.
        task: Whether the target is read as class labels or as numbers.
        description: One line on what was read and assumed.
        unparsed: By column. It is set by each complete iteration.
    """

    def __init__(
        self,
        path: str | os.PathLike[str] | InputFiles,
        options: ReadOptions,
        schema: Schema | None = None,
        *,
        target: str | int | None = -1,
        labelled: bool = False,
        classes: Iterable[str] = (),
        in_memory: bool = False,
        map_files: MapFunction | None = None,
    ) -> None:
        files = path if isinstance(path, InputFiles) else InputFiles(path)
        trained = schema.conventions if schema else Conventions()
        self._reader = BatchReader(
            options=options,
            schema=schema,
            target=target,
            labelled=labelled,
            class_keys=frozenset(map(level_key, classes)),
            missing=trained.missing_values(options.conventions),
            in_memory=in_memory,
        )
        self._inputs = files.inputs
        self._has_parts = len(files.inputs) > 1
        self._kept: list[BatchColumns] = []  # Empty, unless every batch stays in memory.
        self._cache = BatchCache()
        self._first_row = 0
        self._has_warned = False
        self.unparsed: dict[str, UnparsedCells] = {}
        self.read_by_workers = map_files is not None and self._has_parts

        _raise_malloc_threshold()
        counts, self._rows_by_file = self._first_pass(map_files if self._has_parts else None)
        self.rows = sum(self._rows_by_file)
        if not self.rows:
            raise InputError(
                say(
                    "{file} is empty: it has no rows of data. Check that it is the right file; if "
                    "its only row is data, use --no-header (header=False in Python).",
                    file=files.name,
                )
            )
        self.roles = self._reader.roles
        overrides = replace(
            options.conventions, missing=self._reader.missing, headers=self._reader.metadata.headers
        )
        self.task = self._task(counts)
        kinds = dict(self.roles.kinds)
        typed_counts = {name: counts[name] for name in self.roles.features}
        if self.roles.target is not None and self.task == "regress":
            typed_counts[self.roles.target] = counts[self.roles.target]
            kinds[self.roles.target] = "number"
        self.inference = TypeInference(
            typed_counts, kinds, overrides, trained, new_rows=schema is not None
        )
        self._case_variants = self._find_case_variants(counts)
        self.description = self._describe(files.name)

    def __iter__(self) -> Iterator[TypedTable]:
        first_row = self._first_row
        unparsed: dict[str, UnparsedCells] = {}
        for columns in self._kept or starmap(self._reader.to_columns, self._raw_batches()):
            table = self._parse(columns, first_row)
            first_row += len(table)
            unparsed = merge_unparsed([unparsed, table.unparsed])
            yield table
        self.unparsed = unparsed
        if not self._has_warned:
            self._has_warned = True
            warn_unparsed(unparsed)

    def read_all(self) -> TypedTable:
        return TypedTable.joined(list(self))

    def by_file(self) -> list["TableScan"]:
        """A scan of each file that has rows. These can be pickled, and give no warnings."""
        scans = []
        first_row = 0
        for source, n_rows in zip(self._inputs, self._rows_by_file, strict=True):
            if not n_rows:
                continue
            scan = copy(self)
            scan.rows = n_rows
            scan._inputs = [source]
            scan._rows_by_file = [n_rows]
            scan._kept = [] if self._has_parts else self._kept
            scan._first_row = first_row
            scan._has_warned = True
            scans.append(scan)
            first_row += n_rows
        return scans

    @property
    def schema(self) -> Schema:
        """The features and the target. The levels of categories are not known yet."""
        target = self.roles.target
        parsers = {name: self.inference.parsers[name] for name in self.roles.features}
        return Schema(
            columns=tuple(Column(name, parser.kind) for name, parser in parsers.items()),
            inputs=tuple(parsers),
            target=target,
            target_position=None if target is None else list(self.roles.sources).index(target),
            named=self._reader.metadata.has_header,
            conventions=self.inference.conventions,
            task=self.task,
        )

    def _task(self, counts: TableCounts) -> Task:
        target = self.roles.target
        if target is None or self.roles.task == "classify":
            return self.roles.task or "classify"
        cells = counts[target]
        if self.roles.task == "regress":
            if not self._reader.schema:
                _require_numbers(target, cells)
            return "regress"
        if cells.kind != "number":
            return "classify"
        if cells.spellings is None:  # There are more than a classifier takes.
            return "regress"
        labels = np.array(list(cells.spellings), object)
        return infer_task(labels, np.array(list(cells.spellings.values())))

    def _first_pass(self, map_files: MapFunction | None) -> tuple[TableCounts, list[int]]:
        """The counts of the whole table, and the number of rows in each file."""
        if map_files:  # Read one batch here, so that all the workers get the first file's roles.
            next(chain.from_iterable(map(self._reader.read, self._inputs)), None)
        counts: TableCounts = defaultdict(CellCounts)
        rows_by_file = []
        n_steps = len(self._inputs) if self._has_parts else None
        with progress.task(say("Reading"), n_steps) as advance:
            for file_counts, n_rows in (map_files or map)(self._count_file, self._inputs):
                _add_counts(counts, file_counts)
                rows_by_file.append(n_rows)
                advance(1 if self._has_parts else 0)
        return counts, rows_by_file

    def _count_file(self, source: InputFile) -> tuple[TableCounts, int]:
        """Also keeps the file's batches for the second pass, in memory or in the cache."""
        in_memory = self._reader.in_memory

        def stays_in_memory(index: int) -> bool:
            # A table of a single batch is always kept, so that a small file never goes to disk.
            return in_memory or (index == 0 and not self._has_parts)

        def count_batch(
            item: tuple[int, tuple[RawBatch, FileReader]],
        ) -> tuple[BatchColumns, TableCounts]:
            index, (batch, file) = item
            columns = self._reader.to_columns(batch, file)
            if not stays_in_memory(index):
                self._cache.add(source.path, index, columns.batch, file)
            return columns, self._count_columns(columns)

        counts: TableCounts = defaultdict(CellCounts)
        n_rows = 0
        batches = enumerate(self._reader.read(source, warn=True))
        counted = map_ahead(count_batch, batches, 1 if in_memory else pl.thread_pool_size())
        for index, (columns, batch_counts) in enumerate(counted):
            _add_counts(counts, batch_counts)
            n_rows += len(columns.batch)
            if stays_in_memory(index):
                self._kept.append(columns)
            elif self._kept:  # The first batch was not the only one after all.
                first = self._kept.pop()
                self._cache.add(source.path, 0, first.batch, first.file)
        return counts, n_rows

    def _count_columns(self, columns: BatchColumns) -> TableCounts:
        counts = columns.count_cells(self._reader.roles)
        roles = self._reader.roles
        names = set(self._reader.case_insensitive_columns())
        if roles.target is not None and roles.task is None:
            names.add(roles.target)
        for name in names:
            spellings = columns.count_spellings(roles, name)
            if spellings is None or spellings:
                counts[name] = replace(counts.get(name, CellCounts()), spellings=spellings)
        return counts

    def _find_case_variants(self, counts: TableCounts) -> dict[str, dict[str, str]]:
        variants = {}
        for name in self._reader.case_insensitive_columns():
            is_target = name == self.roles.target
            spellings = counts[name].spellings
            parser = self.inference.parsers.get(name)  # Class labels have none.
            if not spellings or (parser and parser.kind != "category"):
                continue
            if replacements := find_case_variants(spellings, is_target=is_target):
                variants[name] = replacements
                warn_case_variants(name, replacements)
        return variants

    def _raw_batches(self) -> Iterator[tuple[RawBatch, FileReader]]:
        for source in self._inputs:
            yield from self._cache.get(source.path) or self._reader.read(source)

    def _parse(self, columns: BatchColumns, first_row: int) -> TypedTable:
        batch = columns.batch
        locate_line = columns.file.locate_with_file if self._has_parts else columns.file.locate

        def locate(row: int) -> str:
            return locate_line(batch.lines[row])

        values = {}
        unparsed = {}
        for name, source in self.roles.sources.items():
            if name not in self.inference.parsers:
                values[name] = as_labels(batch.cells[source], source in batch.compact_columns)
                continue
            parser = self.inference.parsers[name]
            values[name], unparsed_cells = columns.columns[source].parse(parser, locate)
            if unparsed_cells:
                unparsed[name] = unparsed_cells
        if self.roles.target in self.inference.parsers:
            values[self.roles.target] = as_amounts(values[self.roles.target])
        for name, replacements in self._case_variants.items():
            values[name] = replace_variants(values[name], replacements)
        return TypedTable(
            values=pl.DataFrame([column.alias(name) for name, column in values.items()]),
            raw_cells=batch.cells,
            target=self.roles.target,
            lines=batch.lines,
            row_numbers=first_row + np.arange(len(batch)),
            has_header=self._reader.metadata.has_header,
            conventions=self.inference.conventions,
            unparsed=unparsed,
            description=self.description,
            compact=bool(batch.compact_columns),
            compact_columns=batch.compact_columns,
            raw_lines=batch.raw_lines,
            task=self.task,
        )

    def _describe(self, name: str) -> str:
        metadata = self._reader.metadata
        notes = [*metadata.notes, *self.inference.notes()]
        if self._has_parts:
            notes.insert(0, say("{count} parts", count=len(self._inputs)))
        if self.roles.target and self.task == "regress":
            notes.append(say("predicting a number: {column}", column=self.roles.target))
        elif self.roles.target:
            notes.append(say("labels in {column}", column=self.roles.target))
        return say(
            "Read {file}: {rows:,} rows, {columns:,} columns ({notes}).",
            file=name,
            rows=self.rows,
            columns=len(metadata.names),
            notes=say(", ").join(notes),
        )


def _require_numbers(target: str, cells: CellCounts) -> None:
    if 2 * (cells.n_numbers + cells.n_bounds) < cells.n_filled:
        raise InputError(
            say(
                "--task regress predicts a number, but most cells of {target!r} are not numbers. "
                "Choose another column with --target, or drop --task.",
                target=target,
            )
        )


def _add_counts(total: TableCounts, addition: TableCounts) -> None:
    for name, counts in addition.items():
        total[name] += counts


def _raise_malloc_threshold() -> None:
    """Make glibc keep the memory of a finished batch for the next one.

    By default it returns large buffers to the system and faults them in again, which costs a fifth
    of a pass. It raises its threshold once a larger buffer is freed, even one that was never used.
    """
    bytes(31_000_000)
