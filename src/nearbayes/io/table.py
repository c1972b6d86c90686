"""A typed table, or one batch of it, with what is known about where it came from."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl

from nearbayes.cells.column import RawColumn, as_text
from nearbayes.cells.conventions import Conventions
from nearbayes.cells.enums import decode_enums
from nearbayes.cells.inference import ColumnParser
from nearbayes.cells.unparsed import UnparsedCells, merge_unparsed
from nearbayes.core.errors import InputError, notify
from nearbayes.core.messages import say
from nearbayes.data.target import Task
from nearbayes.io.formats.base import RawLines, restore_text

MISSING_LABELS = ("?", "？")  # NA and null may be classes.


@dataclass(frozen=True)
class TypedTable:
    """`frame` has the parsed columns, and `cells` has the columns as they were written.

    They are made from `values` and `raw_cells`, which are faster to use but may be compact: they
    may hold integers in place of floats, and Enums in place of text.
    """

    values: pl.DataFrame  # For new rows: the model's columns, under the model's names.
    raw_cells: pl.DataFrame  # every column of the file
    target: str | None  # a column of `values`, which is null where a row has no label
    lines: np.ndarray  # each row's line in its file, from 1
    row_numbers: np.ndarray  # each row's position in the whole table, from 0
    has_header: bool
    conventions: Conventions
    unparsed: dict[str, UnparsedCells] = field(default_factory=dict)  # for the columns with any
    description: str = ""  # one line on what was read and assumed
    compact: bool = False  # whether `values` may be
    compact_columns: Collection[str] = ()  # of `raw_cells`
    raw_lines: RawLines | None = None
    task: Task = "classify"  # Class labels are read as text, and a numeric target as numbers.

    def __len__(self) -> int:
        return len(self.lines)

    @cached_property
    def frame(self) -> pl.DataFrame:
        """Numbers are Float64, categories are String, and unparsed cells are null."""
        frame = to_standard_types(self.values) if self.compact else self.values
        if not self.unparsed:
            return frame
        return pl.DataFrame(
            [_nan_to_null(column) if column.name in self.unparsed else column for column in frame]
        )

    @cached_property
    def cells(self) -> pl.DataFrame:
        """Every column of the file. For new rows they are exactly as written, to pass through."""
        return restore_text(self.raw_cells, self.compact_columns, self.raw_lines)

    @staticmethod
    def joined(batches: list["TypedTable"]) -> "TypedTable":
        """Consecutive batches of one scan as one table."""
        if len(batches) == 1:
            return batches[0]
        cells = [batch.cells for batch in batches]
        if any(frame.schema != cells[0].schema for frame in cells):
            cells = [pl.DataFrame(list(map(as_text, frame))) for frame in cells]
        return replace(
            batches[0],
            values=pl.concat(to_standard_types(batch.values) for batch in batches),
            raw_cells=pl.concat(cells),
            lines=np.concatenate([batch.lines for batch in batches]),
            row_numbers=np.concatenate([batch.row_numbers for batch in batches]),
            unparsed=merge_unparsed(batch.unparsed for batch in batches),
            compact_columns=(),
            raw_lines=None,
        )

    def take(self, indices: np.ndarray) -> "TypedTable":
        return replace(
            self,
            values=self.values[indices],
            raw_cells=self.raw_cells[indices],
            lines=self.lines[indices],
            row_numbers=self.row_numbers[indices],
            raw_lines=None if self.raw_lines is None else self.raw_lines[indices],
        )

    def labelled(self) -> "TypedTable":
        """The rows that have a label, with a warning about the others. With no target, all rows."""
        if self.target is None or not self.values[self.target].has_nulls():
            return self
        is_unlabelled = self.values[self.target].is_null().to_numpy()
        if is_unlabelled.all():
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
                count=int(is_unlabelled.sum()),
                line=int(self.lines[is_unlabelled][0]),
            )
        )
        return self.take(np.flatnonzero(~is_unlabelled))


def as_labels(cells: pl.Series, compact: bool = False) -> pl.Series:
    """Labels are trimmed text. Only an empty cell or a question mark is missing."""
    labels, _ = RawColumn(cells, MISSING_LABELS, compact=compact).parse(ColumnParser("category"))
    return labels


def as_amounts(numbers: pl.Series) -> pl.Series:
    """A parsed numeric target, with null for each cell that was blank or did not parse."""
    return _nan_to_null(numbers.cast(pl.Float64))


def to_standard_types(values: pl.DataFrame) -> pl.DataFrame:
    """Compact values with Float64 for integers and String for Enums."""
    if any(dtype.is_integer() for dtype in values.dtypes):
        values = pl.DataFrame(
            [column.cast(pl.Float64) if column.dtype.is_integer() else column for column in values]
        )
    return decode_enums(values)


def _nan_to_null(column: pl.Series) -> pl.Series:
    if not column.dtype.is_float():
        return column
    return column.alias("").fill_nan(None).alias(column.name)
