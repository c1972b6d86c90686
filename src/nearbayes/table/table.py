"""A table that was read from a file, and what is known about where it came from."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from nearbayes.errors import InputError, notify
from nearbayes.messages import say
from nearbayes.table.cells.column import Cells, Strays, all_strays, as_text
from nearbayes.table.cells.rules import Conventions, Rule


def as_labels(cells: pl.Series) -> pl.Series:
    """Labels stay as written, and only an empty cell or ? is none."""
    return Cells(cells, ("?", "？")).typed(Rule("category"), str)[0]


@dataclass(frozen=True)
class Table:
    frame: pl.DataFrame  # typed; for new rows, the model's columns (and label) under its names
    cells: pl.DataFrame  # every input column; for new rows just as written, to pass through
    target: str | None  # the label column of `frame`; null where a row has no label
    lines: np.ndarray  # each row's line in its file, from 1
    row_numbers: np.ndarray  # each row's position among all the data rows, from 0
    has_header: bool
    conventions: Conventions
    strays: dict[str, Strays]  # by column, for those that have any
    description: str  # one line on what was read and assumed

    def __len__(self) -> int:
        return len(self.lines)

    @staticmethod
    def joined(tables: list["Table"]) -> "Table":
        """Batches of one scan, as one."""
        cells = [table.cells for table in tables]
        if any(frame.schema != cells[0].schema for frame in cells):
            cells = [pl.DataFrame([as_text(column) for column in frame]) for frame in cells]
        return replace(
            tables[0],
            frame=pl.concat(table.frame for table in tables),
            cells=pl.concat(cells),
            lines=np.concatenate([table.lines for table in tables]),
            row_numbers=np.concatenate([table.row_numbers for table in tables]),
            strays=all_strays(table.strays for table in tables),
        )

    def take(self, indices: np.ndarray) -> "Table":
        return replace(
            self,
            frame=self.frame[indices],
            cells=self.cells[indices],
            lines=self.lines[indices],
            row_numbers=self.row_numbers[indices],
        )

    def labelled(self) -> "Table":
        """The rows that have a label, with a notice of how many do not."""
        if self.target is None or not self.frame[self.target].has_nulls():
            return self
        blank = self.frame[self.target].is_null().to_numpy()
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
