"""What every format provides: its first rows to study, and then its body in blocks."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np
import polars as pl

HEAD_ROWS = 200


class Record(NamedTuple):
    line: int  # where it starts, from 1
    cells: list[str]


@dataclass(frozen=True)
class Block:
    cells: pl.DataFrame
    lines: np.ndarray
    lengths: np.ndarray | None = None  # cells written on each line, where that can vary
    stored: pl.DataFrame | None = None  # beside `cells`: the numbers a workbook kept as numbers
    pointed: set[str] = field(default_factory=set)  # text with decimal points, already as floats

    def __len__(self) -> int:
        return len(self.lines)

    def without(self, rows: list[int]) -> "Block":
        if not rows:
            return self
        kept = np.ones(len(self), bool)
        kept[rows] = False
        return Block(
            self.cells.filter(kept),
            self.lines[kept],
            None if self.lengths is None else self.lengths[kept],
            None if self.stored is None else self.stored.filter(kept),
            self.pointed,
        )


class Grid(Protocol):
    """Rows of text in which the table has still to be found."""

    head: list[Record]
    notes: list[str]  # what was assumed
    notices: list[str]  # what deserves a warning, complete once the blocks are read
    keeps_blanks: bool  # False if a blank cell leaves no trace, as between runs of spaces

    def blocks(self, first_line: int, width: int, floats: set[int]) -> Iterator[Block]:
        """The rows from `first_line` on, in at least `width` columns.

        Those at the positions `floats` may come as Float64, and the rest come as text.
        """
