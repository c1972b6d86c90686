"""Read a file or folder in two passes: one to settle the columns, and one to type them."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from copy import copy
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from nearbayes import progress
from nearbayes.errors import InputError, notify
from nearbayes.messages import say
from nearbayes.table.cells.column import Cells, Strays, all_strays
from nearbayes.table.cells.evidence import Evidence
from nearbayes.table.cells.rules import (
    Conventions,
    Rule,
    choose_rule,
    notify_odd_commas,
    shown_conventions,
)
from nearbayes.table.files.grid import Block
from nearbayes.table.files.layout import Expected
from nearbayes.table.files.options import ReadOptions
from nearbayes.table.files.part import Part
from nearbayes.table.files.paths import Files, Input
from nearbayes.table.roles import expected_by, model_roles, names_in_part, training_roles
from nearbayes.table.schema import Column, Schema
from nearbayes.table.table import NO_LABEL, Table
from nearbayes.threads import map_chunks

_CELLS_A_TASK = 200_000

Each = Callable[..., Iterable[Any]]


class _Batch:
    def __init__(self, block: Block, part: Part, missing: tuple[str, ...] | None) -> None:
        self.block, self.part = block, part
        stored = {} if block.stored is None else block.stored.to_dict()
        self.columns = {c.name: Cells(c, missing, stored.get(c.name)) for c in block.cells}

    def evidence(self, names: list[str]) -> list[Evidence]:
        def survey(chunk: slice) -> list[Evidence]:
            return [self.columns[name].evidence() for name in names[chunk]]

        size = max(1, _CELLS_A_TASK // len(self.block))
        found = map_chunks(survey, len(names), size, pl.thread_pool_size(), say("Reading columns"))
        return [evidence for chunk in found for evidence in chunk]


class Scan:
    """A table on disk whose columns are settled. Iterate, as often as needed, for its batches.

    Memory is bounded by one batch, unless `keep` holds all the cells, as `whole` needs anyway.
    Given `each`, a cluster's map, its workers make the first pass over the parts of a folder.
    """

    def __init__(
        self,
        path: str | os.PathLike[str] | Files,
        options: ReadOptions,
        schema: Schema | None = None,
        *,
        target: str | int | None = -1,
        labelled: bool = False,
        keep: bool = False,
        each: Each | None = None,
    ) -> None:
        files = path if isinstance(path, Files) else Files(path)
        self._name, self._inputs, self._several = files.name, files.inputs, len(files.inputs) > 1
        self._options, self._schema, self._keep = options, schema, keep
        self._target, self._labelled = target, labelled
        trained = schema.conventions if schema else Conventions()
        self._missing = trained.missing if options.missing is None else options.missing
        self._kept: list[_Batch] = []
        self._strays_told = False
        self._start = 0
        evidence = self._survey(each)
        likely = shown_conventions(evidence, trained)
        kinds, given = self._roles.kinds, options.conventions
        self._rules = {
            name: choose_rule(name, evidence[name], kinds.get(name), given, likely)
            for name in self._roles.features
        }
        if not given.decimal:
            notify_odd_commas(
                {n: evidence[n] for n, r in self._rules.items() if r.kind == "number"}
            )
        self.conventions = self._settled(evidence, likely)
        self.description = self._describe(
            guessed=self.conventions.decimal != (given.decimal or likely.decimal)
        )

    def __iter__(self) -> Iterator[Table]:
        done = self._start
        strays: dict[str, Strays] = {}
        for batch in self._kept or chain.from_iterable(map(self._batches, self._inputs)):
            table = self._typed(batch, done)
            done, strays = done + len(table), all_strays([strays, table.strays])
            yield table
        if not self._strays_told:
            self._strays_told = True
            for name, found in strays.items():
                notify(found.notice(name))

    def whole(self) -> Table:
        return Table.joined(list(self))

    def by_file(self) -> list["Scan"]:
        """A scan of each file that has rows. It can go to another process, and gives no notices."""
        scans, start = [], 0
        for source, rows in zip(self._inputs, self._sizes, strict=True):
            scan = copy(self)
            scan._inputs, scan._sizes, scan._kept = [source], [rows], []
            scan._start, scan.rows, scan._strays_told = start, rows, True
            scans += [scan] if rows else []
            start += rows
        return scans

    @property
    def schema(self) -> Schema:
        """The features and the label, with the levels of categories still to be found."""
        roles, names = self._roles, list(self._roles.sources)
        return Schema(
            tuple(Column(name, self._rules[name].kind) for name in roles.features),
            tuple(roles.features),
            roles.target,
            None if roles.target is None else names.index(roles.target),
            self._first.has_header,
            self.conventions,
        )

    def _survey(self, each: Each | None) -> dict[str, Evidence]:
        if each and self._several:  # The first part settles the roles for all the workers.
            next((batch for source in self._inputs for batch in self._batches(source)), None)
        else:
            each = map
        evidence: dict[str, Evidence] = defaultdict(Evidence)
        sizes = []
        with progress.task(say("Reading"), len(self._inputs) if self._several else None) as advance:
            for found, rows in each(self._survey_file, self._inputs):
                for name, more in found.items():
                    evidence[name] += more
                sizes.append(rows)
                advance(self._several)
        self._sizes, self.rows = sizes, sum(sizes)
        if not self.rows:
            raise InputError(
                f"{self._name} is empty: it has no rows of data. Check that it is the right file; "
                "if its only row is data, use --no-header (header=False in Python)."
            )
        return evidence

    def _survey_file(self, source: Input) -> tuple[dict[str, Evidence], int]:
        evidence: dict[str, Evidence] = defaultdict(Evidence)
        rows = 0
        for batch in self._batches(source, remark=True):
            roles = self._roles
            names = [name for name in roles.features if roles.kinds.get(name) != "category"]
            sources = [roles.sources[name] for name in names]
            for name, found in zip(names, batch.evidence(sources), strict=True):
                evidence[name] += found
            for name in batch.block.pointed:
                evidence[name] += Evidence(marks=frozenset("."))
            # A lone batch is kept in any case, so that a small file is read once.
            alone = not rows and not self._several
            self._kept = [*self._kept, batch] if self._keep or alone else []
            rows += len(batch.block)
        return evidence, rows

    def _batches(self, source: Input, remark: bool = False) -> Iterator[_Batch]:
        first = vars(self).get("_first")
        if self._schema:
            expected = expected_by(self._schema)
        elif first:
            expected = Expected(tuple(first.names), len(first.names), first.has_header)
        else:
            expected = Expected()
        with source.unpacked() as path:
            part = Part(path, source.name, self._options, expected)
            if not part.names:
                return
            if first is None:
                self._take_roles(part)
            names = dict(zip(self._roles.written, names_in_part(part, self._first), strict=True))
            blocks = part.blocks(names, self._may_skip_text)
            for block in _joined(blocks) if self._keep else blocks:
                yield _Batch(block, part, self._missing)
            if remark:
                part.notify_remarks()

    def _take_roles(self, part: Part) -> None:
        self._first = part
        self._may_skip_text: set[str] = set()
        if self._schema:
            self._roles = model_roles(part, self._schema, self._labelled)
            return
        self._roles = roles = training_roles(part, self._options, self._target)
        if self._options.decimal != ",":  # Only new rows pass their cells through.
            self._may_skip_text = {n for n in roles.features if roles.kinds.get(n) != "category"}

    def _typed(self, batch: _Batch, done: int) -> Table:
        block, roles = batch.block, self._roles

        def place(row: int) -> str:
            where = batch.part.place(block.lines[row])
            return f"{batch.part.name}, {where}" if self._several else where

        columns, strays = {}, {}
        for name, source in roles.sources.items():
            if name == roles.target:
                columns[name] = Cells(block.cells[source], NO_LABEL).typed(Rule("category"), place)[
                    0
                ]
                continue
            columns[name], found = batch.columns[source].typed(self._rules[name], place)
            if found:
                strays[name] = found
        return Table(
            pl.DataFrame(columns),
            block.cells,
            roles.target,
            block.lines,
            done + np.arange(len(block)),
            self._first.has_header,
            self.conventions,
            strays,
            self.description,
        )

    def _settled(self, evidence: dict[str, Evidence], likely: Conventions) -> Conventions:
        """The conventions in force, guesses included, so that new rows are read the same way."""
        decimal = self._options.decimal or likely.decimal
        order = self._options.date_order or likely.date_order
        for name, rule in self._rules.items():
            if rule.kind == "number" and evidence[name].doubtful_number:
                decimal = decimal or rule.decimals[0]
            if rule.kind == "date" and evidence[name].doubtful_date:
                order = order or rule.date_order
        return Conventions(decimal, order, self._missing, likely.units)

    def _describe(self, guessed: bool) -> str:
        rules, order = self._rules.values(), self.conventions.date_order
        notes = list(self._first.notes)
        if self._several:
            notes.insert(0, say("{count} parts", count=len(self._inputs)))
        if any(rule.kind == "number" and rule.decimals[0] == "," for rule in rules):
            notes.append(say("decimal comma"))
        elif guessed:
            notes.append(say("decimal point assumed: see --decimal"))
        if order and any(rule.kind == "date" for rule in rules):
            notes.append(say("dates as {order}", order=order))
        if self._roles.target:
            notes.append(say("labels in {column}", column=self._roles.target))
        return say(
            "Read {file}: {rows:,} rows, {columns:,} columns ({notes}).",
            file=self._name,
            rows=self.rows,
            columns=len(self._first.names),
            notes=say(", ").join(notes),
        )


def _joined(blocks: Iterator[Block]) -> list[Block]:
    """Runs of like blocks as one, since typing costs a little for each block and column."""
    runs: list[list[Block]] = []
    with progress.task(say("Reading rows")) as advance:
        for block in blocks:
            if not runs or block.pointed != runs[-1][0].pointed:
                runs.append([])
            runs[-1].append(block)
            advance(len(block))
    return [
        replace(
            run[0],
            cells=pl.concat(block.cells for block in run),
            lines=np.concatenate([block.lines for block in run]),
        )
        for run in runs
    ]
