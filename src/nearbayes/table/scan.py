"""Read a file or folder in two passes: one to settle the columns, and one to type them."""

import os
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from nearbayes import progress
from nearbayes.errors import InputError, NearbayesWarning, notify
from nearbayes.messages import say
from nearbayes.table.cells import Cells, Conventions, Strays, as_text
from nearbayes.table.evidence import Evidence
from nearbayes.table.files.grid import Block
from nearbayes.table.files.layout import Expected
from nearbayes.table.files.options import ReadOptions
from nearbayes.table.files.part import Part
from nearbayes.table.files.paths import inputs
from nearbayes.table.matching import find_columns
from nearbayes.table.roles import Roles, expected_by, model_roles, training_roles
from nearbayes.table.rules import choose_rule, shown_conventions
from nearbayes.table.schema import Schema
from nearbayes.table.table import NO_LABEL, Table


@dataclass
class _Batch:
    block: Block
    place: Callable[[int], str]
    missing: tuple[str, ...] | None

    @cached_property
    def columns(self) -> dict[str, Cells]:
        stored = self.block.stored
        return {
            column.name: Cells(
                column, self.missing, None if stored is None else stored[column.name]
            )
            for column in self.block.cells
        }


class Scan:
    """A table on disk whose columns are settled. Iterate, as often as needed, for its batches.

    Memory is bounded by one batch, unless `keep` holds the cells for `whole`.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        options: ReadOptions,
        schema: Schema | None = None,
        *,
        target: str | int | None = -1,
        labelled: bool = False,
        keep: bool = False,
    ) -> None:
        self._inputs = inputs(path)
        self._name = self._inputs[0].name if len(self._inputs) == 1 else str(path)
        self._options, self._schema, self._target, self._labelled = (
            options,
            schema,
            target,
            labelled,
        )
        trained = schema.conventions if schema else Conventions()
        self._missing = trained.missing if options.missing is None else options.missing
        self._keep = keep
        self._first: Part | None = None
        self._kept: list[_Batch] | None = []
        self._strays_told = False
        self.rows = 0
        evidence = self._survey()
        given = options.conventions
        likely = shown_conventions(evidence.values(), trained)
        self._rules = {
            name: choose_rule(name, evidence[name], self._roles.kinds.get(name), given, likely)
            for name in self._roles.sources
            if name != self._roles.target
        }
        self.conventions = self._settled(evidence, likely)
        self.description = self._describe()

    def __iter__(self) -> Iterator[Table]:
        done = 0
        strays: dict[str, Strays] = defaultdict(Strays)
        for batch in self._kept or self._batches(first_pass=False):
            table = self._typed(batch, done)
            done += len(table)
            for name, found in table.strays.items():
                strays[name] += found
            yield table
        if not self._strays_told:
            self._strays_told = True
            for name, found in strays.items():
                notify(found.notice(name))

    def whole(self) -> Table:
        first, *rest = tables = list(self)
        if not rest:
            return first
        cells = [table.cells for table in tables]
        if any(frame.schema != first.cells.schema for frame in cells):
            cells = [pl.DataFrame([as_text(column) for column in frame]) for frame in cells]
        strays: dict[str, Strays] = defaultdict(Strays)
        for table in tables:
            for name, found in table.strays.items():
                strays[name] += found
        return replace(
            first,
            frame=pl.concat(table.frame for table in tables),
            cells=pl.concat(cells),
            lines=np.concatenate([table.lines for table in tables]),
            row_numbers=np.arange(self.rows),
            strays=dict(strays),
        )

    def _survey(self) -> dict[str, Evidence]:
        evidence: dict[str, Evidence] = defaultdict(Evidence)
        for batch in self._batches(first_pass=True):
            for name, source in self._roles.sources.items():
                if name != self._roles.target and self._roles.kinds.get(name) != "category":
                    evidence[name] += batch.columns[source].evidence()
            # A lone batch is kept in any case, so that a small file is read once.
            keep = self._kept is not None and (self._keep or not self.rows)
            self._kept = [*(self._kept or []), batch] if keep else None
            self.rows += len(batch.block)
        if not self.rows:
            raise InputError(
                f"{self._name} is empty: it has no rows of data. Check that it is the right file; "
                "if its only row is data, use --no-header (header=False in Python)."
            )
        return evidence

    def _batches(self, first_pass: bool) -> Iterator[_Batch]:
        expected = expected_by(self._schema) if self._schema else Expected()
        for source in self._inputs:
            with source.unpacked() as path:
                with (
                    nullcontext()
                    if first_pass
                    else warnings.catch_warnings(action="ignore", category=NearbayesWarning)
                ):
                    part = Part(path, source.name, self._options, expected)
                if not part.names:
                    continue
                if self._first is None:
                    self._first, self._roles = part, self._assign_roles(part)
                names = self._names_in(part, self._first)
                if not self._schema:
                    expected = Expected(
                        tuple(self._first.names), len(names), self._first.has_header
                    )
                blocks = filter(len, part.blocks)
                for block in _joined(blocks) if self._keep else blocks:
                    cells, stored = block.cells, block.stored
                    block = Block(
                        _renamed(cells, names),
                        block.lines,
                        stored=None if stored is None else _renamed(stored, names),
                    )
                    yield _Batch(block, self._placer(part, block.lines), self._missing)
                if first_pass:
                    part.notify_remarks()

    def _assign_roles(self, part: Part) -> Roles:
        if self._schema is None:
            return training_roles(part.names, self._options, self._target)
        return model_roles(part.names, part.has_header, self._schema, self._labelled, part.name)

    def _names_in(self, part: Part, first: Part) -> dict[str, str]:
        """For each column of the table, its name in `part`."""
        found = find_columns(first.names, part.names)
        if not part.has_header:
            found = dict(zip(first.names, part.names, strict=False))
        if not len(found) == len(first.names) == len(part.names):
            lacking = [name for name in first.names if name not in found]
            extra = [name for name in part.names if name not in found.values()]
            raise InputError(
                f"The columns of {part.name} differ from those of {first.name} (absent: "
                f"{', '.join(lacking[:5]) or 'none'}; extra: {', '.join(extra[:5]) or 'none'}). "
                "Make them agree, or move that file out of the folder."
            )
        return dict(zip(self._roles.written, found.values(), strict=True))

    def _placer(self, part: Part, lines: np.ndarray) -> Callable[[int], str]:
        def place(row: int) -> str:
            number = lines[row]
            where = (
                say("line {number}", number=number)
                if part.has_lines
                else say("row {number}", number=number)
            )
            return f"{part.name}, {where}" if len(self._inputs) > 1 else where

        return place

    def _typed(self, batch: _Batch, done: int) -> Table:
        assert self._first is not None
        columns, strays = {}, {}
        for name, source in self._roles.sources.items():
            if name == self._roles.target:
                labels = as_text(batch.block.cells[source]).str.strip_chars()
                columns[name] = labels.set(labels.is_in(NO_LABEL), None)
                continue
            columns[name], found = batch.columns[source].typed(self._rules[name], batch.place)
            if found:
                strays[name] = found
        return Table(
            pl.DataFrame(columns),
            batch.block.cells,
            self._roles.target,
            batch.block.lines,
            done + np.arange(len(batch.block)),
            self._first.has_header,
            self.conventions,
            strays,
            self.description,
        )

    def _settled(self, evidence: dict[str, Evidence], likely: Conventions) -> Conventions:
        """The conventions in force, guesses included, so that new rows are read the same way."""
        decimal, order = (
            self._options.decimal or likely.decimal,
            self._options.date_order or likely.date_order,
        )
        for name, rule in self._rules.items():
            if rule.kind == "number" and evidence[name].doubtful_number:
                decimal = decimal or rule.decimals[0]
            if rule.kind == "date" and evidence[name].doubtful_date:
                order = order or rule.date_order
        return Conventions(decimal, order, self._missing)

    def _describe(self) -> str:
        assert self._first is not None
        notes = list(self._first.notes)
        if len(self._inputs) > 1:
            notes.insert(0, say("{count} parts", count=len(self._inputs)))
        if any(rule.kind == "number" and rule.decimals[0] == "," for rule in self._rules.values()):
            notes.append(say("decimal comma"))
        if self.conventions.date_order and any(
            rule.kind == "date" for rule in self._rules.values()
        ):
            notes.append(say("dates as {order}", order=self.conventions.date_order))
        if self._roles.target:
            notes.append(say("labels in {column}", column=self._roles.target))
        return say(
            "Read {file}: {rows:,} rows, {columns:,} columns ({notes}).",
            file=self._name,
            rows=self.rows,
            columns=len(self._first.names),
            notes=", ".join(notes),
        )


def _renamed(frame: pl.DataFrame, names: dict[str, str]) -> pl.DataFrame:
    if list(names) == list(names.values()) == frame.columns:
        return frame
    return pl.DataFrame({name: frame[source] for name, source in names.items()})


def _joined(blocks: Iterator[Block]) -> list[Block]:
    """One file's blocks as one, since typing costs a little for each block and column."""
    held = []
    with progress.task(say("Reading rows")) as advance:
        for block in blocks:
            held.append(block)
            advance(len(block))
    if len(held) < 2:
        return held
    cells = pl.concat(block.cells for block in held)
    return [Block(cells, np.concatenate([block.lines for block in held]))]
