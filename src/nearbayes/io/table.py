"""A table that was read from a file, and what is known about where it came from."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from nearbayes.cells.column import RawColumn, UnparsedCells, as_text, merge_unparsed
from nearbayes.cells.enums import decode_enums
from nearbayes.cells.inference import ColumnParser, Conventions
from nearbayes.core.errors import InputError, notify
from nearbayes.core.messages import say
from nearbayes.io.formats.verbatim import Verbatim, as_written

NO_LABEL = ("?", "？")


def as_labels(cells: pl.Series, compact: bool = False) -> pl.Series:
    """Labels stay as written, and only an empty cell or ? is none."""
    return RawColumn(cells, NO_LABEL, compact=compact).typed(ColumnParser("category"), str)[0]


def to_standard_types(values: pl.DataFrame) -> pl.DataFrame:
    """Some of a table's `values`, in the types of its `frame`."""
    if any(dtype.is_integer() for dtype in values.dtypes):
        values = pl.DataFrame([c.cast(pl.Float64) if c.dtype.is_integer() else c for c in values])
    return decode_enums(values)


def _unmarked(column: pl.Series) -> pl.Series:
    return column.alias("").fill_nan(None).alias(column.name) if column.dtype.is_float() else column


@dataclass(frozen=True)
class TypedTable:
    """Where speed matters, take `values` and `held`. Otherwise `frame` and `cells` are simpler."""

    values: pl.DataFrame  # typed; for new rows, the model's columns (and label) under its names
    held: pl.DataFrame  # every input column, in the form that it was read in
    target: str | None  # the label column of `frame`; null where a row has no label
    lines: np.ndarray  # each row's line in its file, from 1
    row_numbers: np.ndarray  # each row's position among all the data rows, from 0
    has_header: bool
    conventions: Conventions
    strays: dict[str, UnparsedCells]  # by column, for those that have any
    description: str  # one line on what was read and assumed
    compact: bool = False  # whether `values` may have whole numbers for floats, and Enums for text
    recast: Collection[str] = ()  # the columns of `held` that stand so for text
    verbatim: Verbatim | None = None

    @property
    def unparsed(self) -> dict[str, UnparsedCells]:
        return self.strays

    @property
    def raw_cells(self) -> pl.DataFrame:
        return self.held

    @property
    def raw_lines(self) -> Verbatim | None:
        return self.verbatim

    def __len__(self) -> int:
        return len(self.lines)

    @cached_property
    def frame(self) -> pl.DataFrame:
        """`values` with each number as Float64, each category as String, and strays as null."""
        frame = to_standard_types(self.values) if self.compact else self.values
        if not self.strays:
            return frame
        return pl.DataFrame([_unmarked(c) if c.name in self.strays else c for c in frame])

    @cached_property
    def cells(self) -> pl.DataFrame:
        """Every input column; for new rows just as written, to pass through."""
        return as_written(self.held, self.recast, self.verbatim)

    @staticmethod
    def joined(tables: list["TypedTable"]) -> "TypedTable":
        """Batches of one scan, as one."""
        if len(tables) == 1:
            return tables[0]
        cells = [table.cells for table in tables]
        if any(frame.schema != cells[0].schema for frame in cells):
            cells = [pl.DataFrame([as_text(column) for column in frame]) for frame in cells]
        return replace(
            tables[0],
            values=pl.concat(to_standard_types(table.values) for table in tables),
            held=pl.concat(cells),
            recast=(),
            verbatim=None,
            lines=np.concatenate([table.lines for table in tables]),
            row_numbers=np.concatenate([table.row_numbers for table in tables]),
            strays=merge_unparsed(table.strays for table in tables),
        )

    def take(self, indices: np.ndarray) -> "TypedTable":
        return replace(
            self,
            values=self.values[indices],
            held=self.held[indices],
            verbatim=self.verbatim and self.verbatim[indices],
            lines=self.lines[indices],
            row_numbers=self.row_numbers[indices],
        )

    def labelled(self) -> "TypedTable":
        """The rows that have a label, with a notice of how many do not."""
        if self.target is None or not self.values[self.target].has_nulls():
            return self
        blank = self.values[self.target].is_null().to_numpy()
        if blank.all():
            raise InputError(
                say(
                    "The label column {column!r} is empty. Name the right one with --target "
                    "(target= in Python).",
                    column=self.target,
                )
            )
        notify(
            say(
                "Rows with no label in {column} were left out: {count}, the first on line {line}.",
                column=self.target,
                count=int(blank.sum()),
                line=int(self.lines[blank][0]),
            )
        )
        return self.take(np.flatnonzero(~blank))
