"""Read a file or folder in two passes: one to settle the columns, and one to type them."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from copy import copy
from dataclasses import replace
from itertools import chain, starmap
from typing import Any

import numpy as np
import polars as pl

from nearbayes.cells.column import UnparsedCells, merge_unparsed, warn_unparsed
from nearbayes.cells.counts import CellCounts
from nearbayes.cells.inference import Conventions, TypeInference
from nearbayes.cells.matching import level_key
from nearbayes.cells.variants import respelled, tell_respelled, usual_spellings
from nearbayes.core import progress
from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.core.threads import map_ahead
from nearbayes.data.schema import Column, Schema
from nearbayes.io.formats.part import Block, Part
from nearbayes.io.inputs import Input, InputFiles
from nearbayes.io.options import ReadOptions
from nearbayes.io.parsed import Parsed
from nearbayes.io.passes import BlockCells, PartReader
from nearbayes.io.table import TypedTable, as_labels

Each = Callable[..., Iterable[Any]]


class TableScan:
    """A table on disk whose columns are settled. Iterate, as often as needed, for its blocks.

    Memory is bounded by a few blocks, unless `keep` holds all the cells, as `whole` needs anyway.
    Given `each`, a cluster's map, its workers make the first pass over the parts of a folder.
    A model's `classes` help to tell its columns apart in a file that has no header.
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
        keep: bool = False,
        each: Each | None = None,
        in_memory: bool = False,
        map_files: Each | None = None,
    ) -> None:
        keep = keep or in_memory
        each = each or map_files
        files = path if isinstance(path, InputFiles) else InputFiles(path)
        given, trained = options.conventions, schema.conventions if schema else Conventions()
        missing, labels = trained.blanks(given), frozenset(map(level_key, classes))
        self._reader = PartReader(options, schema, target, labelled, missing, keep, labels)
        self._inputs, self._several, self._keep = files.inputs, len(files.inputs) > 1, keep
        self._kept: list[BlockCells] = []
        self._parsed = Parsed()
        self.strays: dict[str, UnparsedCells] = {}  # known once it has been gone through
        self._start, self._strays_told = 0, False
        self.read_by_workers = bool(each) and self._several
        _reuse_freed_memory()
        found = self._survey(each if self._several else None)
        if not self.rows:
            raise InputError(
                say(
                    "{file} is empty: it has no rows of data. Check that it is the right file; if "
                    "its only row is data, use --no-header (header=False in Python).",
                    file=files.name,
                )
            )
        self.roles = roles = self._reader.roles
        given = replace(given, missing=self._reader.missing, headers=self._reader.heading.headers)
        features = {name: found[name] for name in roles.features}
        self.plan = TypeInference(
            features, roles.kinds, given, trained, new_rows=schema is not None
        )
        self._usual = self._usual_spellings(found)
        self.description = self._describe(files.name)

    def __iter__(self) -> Iterator[TypedTable]:
        done = self._start
        strays: dict[str, UnparsedCells] = {}
        for cells in self._kept or starmap(self._reader.cells, self._blocks()):
            table = self._typed(cells, done)
            done, strays = done + len(table), merge_unparsed([strays, table.strays])
            yield table
        self.strays = strays
        if not self._strays_told:
            self._strays_told = True
            warn_unparsed(strays)

    def whole(self) -> TypedTable:
        return TypedTable.joined(list(self))

    read_all = whole

    @property
    def unparsed(self) -> dict[str, UnparsedCells]:
        return self.strays

    def by_file(self) -> list["TableScan"]:
        """A scan of each file that has rows. It can go to another process, and gives no notices."""
        scans, start = [], 0
        for source, rows in zip(self._inputs, self._sizes, strict=True):
            scan = copy(self)
            scan._inputs, scan._sizes = [source], [rows]
            scan._kept = [] if self._several else self._kept
            scan._start, scan.rows, scan._strays_told = start, rows, True
            scans += [scan] if rows else []
            start += rows
        return scans

    @property
    def schema(self) -> Schema:
        """The features and the label, with the levels of categories still to be found."""
        target, names = self.roles.target, list(self.roles.sources)
        return Schema(
            tuple(Column(name, rule.kind) for name, rule in self.plan.rules.items()),
            tuple(self.plan.rules),
            target,
            None if target is None else names.index(target),
            self._reader.heading.has_header,
            self.plan.conventions,
        )

    def _blocks(self) -> Iterator[tuple[Block, Part]]:
        for source in self._inputs:
            yield from self._parsed.blocks(source.path) or self._reader.read(source)

    def _survey(self, each: Each | None) -> dict[str, CellCounts]:
        if each:  # The first part settles the roles for all the workers.
            next(chain.from_iterable(map(self._reader.read, self._inputs)), None)
        evidence: dict[str, CellCounts] = defaultdict(CellCounts)
        sizes = []
        with progress.task(say("Reading"), len(self._inputs) if self._several else None) as advance:
            for found, rows in (each or map)(self._survey_file, self._inputs):
                for name, more in found.items():
                    evidence[name] += more
                sizes.append(rows)
                advance(self._several)
        self._sizes, self.rows = sizes, sum(sizes)
        return evidence

    def _survey_file(self, source: Input) -> tuple[dict[str, CellCounts], int]:
        def examine(
            read: tuple[int, tuple[Block, Part]],
        ) -> tuple[BlockCells, dict[str, CellCounts]]:
            number, cells = read[0], self._reader.cells(*read[1])
            if not self._keep and (number or self._several):
                self._parsed.add(source.path, number, cells.block, cells.part)
            found = cells.evidence(self._reader.roles)
            for name in self._reader.respellable():
                counts = cells.spellings(self._reader.roles, name)
                if counts is None or counts:
                    found[name] = replace(found.get(name, CellCounts()), spellings=counts)
            return cells, found

        evidence, rows = defaultdict[str, CellCounts](CellCounts), 0
        blocks = enumerate(self._reader.read(source, quiet=False))
        for cells, found in map_ahead(examine, blocks, 1 if self._keep else pl.thread_pool_size()):
            for name, more in found.items():
                evidence[name] += more
            # A lone block is kept in any case, so that a small file never goes to the disk.
            if self._keep or not (rows or self._several):
                self._kept.append(cells)
            elif self._kept:
                first = self._kept.pop()
                self._parsed.add(source.path, 0, first.block, first.part)
            rows += len(cells.block)
        return evidence, rows

    def _usual_spellings(self, evidence: dict[str, CellCounts]) -> dict[str, dict[str, str]]:
        found = {}
        for name in self._reader.respellable():
            labels = name == self.roles.target
            counts = evidence[name].spellings
            if not counts or not (labels or self.plan.rules[name].kind == "category"):
                continue
            if usual := usual_spellings(counts, labels=labels):
                found[name] = usual
                tell_respelled(name, usual)
        return found

    def _typed(self, cells: BlockCells, done: int) -> TypedTable:
        block, part = cells.block, cells.part

        def place(row: int) -> str:
            return (part.where if self._several else part.place)(block.lines[row])

        columns, strays = {}, {}
        for name, source in self.roles.sources.items():
            if name == self.roles.target:
                columns[name] = as_labels(block.cells[source], source in block.recast)
            else:
                columns[name], strays[name] = cells.columns[source].typed(
                    self.plan.rules[name], place
                )
        for name, usual in self._usual.items():
            columns[name] = respelled(columns[name], usual)
        return TypedTable(
            pl.DataFrame(columns),
            block.cells,
            self.roles.target,
            block.lines,
            done + np.arange(len(block)),
            self._reader.heading.has_header,
            self.plan.conventions,
            {name: found for name, found in strays.items() if found},
            self.description,
            bool(block.recast),
            block.recast,
            block.verbatim,
        )

    def _describe(self, name: str) -> str:
        heading, target = self._reader.heading, self.roles.target
        notes = [say("{count} parts", count=len(self._inputs))] if self._several else []
        notes += [*heading.notes, *self.plan.notes()]
        notes += [say("labels in {column}", column=target)] if target else []
        return say(
            "Read {file}: {rows:,} rows, {columns:,} columns ({notes}).",
            file=name,
            rows=self.rows,
            columns=len(heading.names),
            notes=say(", ").join(notes),
        )


def _reuse_freed_memory() -> None:
    """glibc gives each block's buffers back to the system, and faults them in again for the next.

    That is a fifth of a pass. It stops once it has seen a larger one freed, even one never touched.
    """
    bytes(31_000_000)
