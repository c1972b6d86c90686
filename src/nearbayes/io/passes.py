"""One pass over a file: its blocks of cells, under the names of the table's first part."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np
import polars as pl

from nearbayes.cells.column import MISSING_VALUES, RawColumn, starts_with_numbers
from nearbayes.cells.counts import CellCounts, point_evidence
from nearbayes.cells.enums import Coder
from nearbayes.cells.matching import chosen_names
from nearbayes.cells.names import suggests_time
from nearbayes.core import progress
from nearbayes.core.errors import notify
from nearbayes.core.messages import say
from nearbayes.core.threads import map_chunks
from nearbayes.data.schema import Schema
from nearbayes.io.formats.part import Block, Expected, Heading, Part
from nearbayes.io.formats.verbatim import Verbatim
from nearbayes.io.inputs import Input
from nearbayes.io.options import ReadOptions
from nearbayes.io.roles import (
    Roles,
    doubt_label_column,
    expected_by,
    model_roles,
    names_in_part,
    training_roles,
)
from nearbayes.io.table import NO_LABEL

_CELLS_A_TASK = 200_000


class BlockCells:
    """A block's columns. What the first pass parsed of them is there for the second."""

    def __init__(self, block: Block, part: Part, missing: tuple[str, ...] | None) -> None:
        self.block, self.part = block, part
        stored = {} if block.stored is None else block.stored.to_dict()
        self.columns = {
            c.name: RawColumn(c, missing, stored.get(c.name), c.name in block.recast)
            for c in block.cells
        }

    def evidence(self, roles: Roles) -> dict[str, CellCounts]:
        names, found = roles.parsed, {}

        def survey(chunk: slice) -> None:
            for name in names[chunk]:
                found[name] = self.columns[source := roles.sources[name]].evidence()
                if source in self.block.pointed:
                    found[name] += point_evidence(found[name].numbers)

        size = max(1, _CELLS_A_TASK // len(self.block))
        map_chunks(survey, len(names), size, pl.thread_pool_size(), say("Reading columns"))
        return found

    def spellings(self, roles: Roles, name: str) -> Counter[str] | None:
        source = roles.sources[name]
        if name == roles.target:
            return RawColumn(self.block.cells[source], NO_LABEL).spellings(numbers_too=True)
        return self.columns[source].spellings()


@dataclass
class PartReader:
    """The first part that has columns settles `heading` and `roles` for all of them."""

    options: ReadOptions
    schema: Schema | None
    target: str | int | None
    labelled: bool
    missing: tuple[str, ...] | None
    joined: bool  # whether to give a file in as few blocks as can be
    labels: frozenset[str]  # as in `Expected`

    def __post_init__(self) -> None:
        self.heading = Heading("", [], [])
        self.roles = Roles({}, {}, None, [])
        self._coder = Coder()

    def cells(self, block: Block, part: Part) -> BlockCells:
        """Unless the table is held whole, each pass would hash its text again, so it is coded."""
        if not self.joined and block.stored is None:
            block = self._coded(block)
        return BlockCells(block, part, self.missing)

    def read(self, source: Input, *, quiet: bool = True) -> Iterator[tuple[Block, Part]]:
        first, schema = self.heading, self.schema
        expected = Expected(tuple(first.names), len(first.names), first.has_header)
        if schema:
            expected = replace(expected_by(schema, self.labelled, self.labels), verbatim=True)
        with source.opened(self.options, expected) as part:
            if not part.heading.names:
                return
            if not first.names:
                self.heading = first = part.heading
                if (
                    not schema
                    and self.missing is None
                    and not first.levels.isdisjoint(MISSING_VALUES)
                ):
                    # A level that the file declares, such as NA, is a value.
                    self.missing = tuple(
                        word for word in MISSING_VALUES if word not in first.levels
                    )
                self.roles = (
                    model_roles(first, schema, self.labelled)
                    if schema
                    else training_roles(first, self.options, self.target)
                )
            found = dict(zip(part.heading.names, part.positions(), strict=True))
            own = map(found.__getitem__, names_in_part(part.heading, first))
            positions = dict(zip(self.roles.written, own, strict=True))
            floats = {positions[self.roles.sources[name]] for name in self._plain_numbers()}
            blocks = (block.named(positions) for block in part.blocks(floats) if len(block))
            for number, block in enumerate(_joined(blocks) if self.joined else blocks):
                if schema and not (number or quiet):
                    doubt_label_column(part.heading, block.cells, schema, self.labels)
                yield block, part
            for notice in [] if quiet else part.notices:
                notify(notice)

    def respellable(self) -> list[str]:
        """The columns in which no and No are to be one value. New rows are matched instead."""
        if self.schema or self.options.keep_case:
            return []
        apart = chosen_names(self.options.ignored, self.heading.names, "--ignore")
        kinds = self.roles.kinds
        return [
            name
            for name in self.roles.sources
            if name == self.roles.target
            or (name not in apart and kinds.get(name, "category") == "category")
        ]

    def _plain_numbers(self) -> list[str]:
        """The features whose cells, if they look like plain numbers, are those numbers."""
        schema = self.schema
        if self.options.decimal == ",":
            return []
        if not schema:  # 2023.10 may be a month.
            return [name for name in self.roles.parsed if not suggests_time(name)]
        numbers = (name for name in self.roles.parsed if self.roles.kinds[name] == "number")
        return [name for name in numbers if schema.conventions.notation(name, "number") != ","]

    def _coded(self, block: Block) -> Block:
        columns, recast = block.cells.get_columns(), set(block.recast)
        parsed = {self.roles.sources[name] for name in self.roles.parsed}
        for at, text in enumerate(columns):
            if text.dtype == pl.String and not (text.name in parsed and starts_with_numbers(text)):
                columns[at] = self._coder.coded(text)
                recast |= set() if columns[at] is text else {text.name}
        if recast == block.recast:
            return block
        return replace(block, cells=pl.DataFrame(columns), recast=recast)


def _joined(blocks: Iterator[Block]) -> Iterator[Block]:
    """Runs of like blocks as one, since typing costs a little for each block and column."""
    read = []
    with progress.task(say("Reading rows")) as advance:
        for block in blocks:
            read.append(block)
            advance(len(block))
    for _, like in groupby(read, lambda b: (b.cells.dtypes, not b.verbatim, b.stored is None)):
        run = list(like)
        lines = np.concatenate([block.lines for block in run])
        cells = pl.concat(block.cells for block in run)
        verbatim = Verbatim.joined([block.verbatim for block in run])
        numbers = [block.stored for block in run if block.stored is not None]
        stored = pl.concat(numbers) if numbers else None
        yield replace(run[0], cells=cells, lines=lines, stored=stored, verbatim=verbatim)
