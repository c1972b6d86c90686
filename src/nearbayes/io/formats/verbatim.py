"""Cells that were read in a quicker form than text, and the way back to what was written."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl


@dataclass(frozen=True)
class Verbatim:
    """Each row as its line, which has every cell and no quotes."""

    text: bytes | pl.Series  # They are split only when needed: in one piece, they copy sooner.
    separator: str

    @classmethod
    def of(cls, data: bytes, separator: str, absent: np.ndarray) -> "Verbatim":
        """`absent` counts the cells that each line lacks."""
        whole = cls(data, separator)
        if not absent.any():
            return whole
        counts, which = np.unique(absent, return_inverse=True)
        padding = pl.Series([separator * count for count in counts.tolist()]).gather(which)
        return cls(whole.lines + padding, separator)

    @cached_property
    def lines(self) -> pl.Series:
        return pl.read_lines(self.text).to_series() if isinstance(self.text, bytes) else self.text

    @staticmethod
    def joined(parts: Sequence["Verbatim | None"]) -> "Verbatim | None":
        """None unless all are there, with one separator."""
        known = [part for part in parts if part]
        if len(known) < len(parts) or len({part.separator for part in known}) > 1:
            return None
        return Verbatim(pl.concat(part.lines for part in known), known[0].separator)

    def __getitem__(self, rows: np.ndarray) -> "Verbatim":
        return Verbatim(self.lines.gather(rows), self.separator)


def as_written(
    cells: pl.DataFrame, recast: Collection[str], verbatim: Verbatim | None
) -> pl.DataFrame:
    """`recast` names the whole numbers and Enums that stand for text."""
    if verbatim and pl.Float64 in cells.dtypes:
        split = verbatim.lines.str.split_exact(verbatim.separator, cells.width - 1).struct.unnest()
        split = split.select(pl.all().replace("", None))
        split.columns = cells.columns
        return split
    if not recast:
        return cells
    return pl.DataFrame([c.cast(pl.String) if c.name in recast else c for c in cells])
