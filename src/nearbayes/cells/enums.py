"""Text that repeats, as an Enum. Each cell is then hashed once, whatever is later asked of it."""

from itertools import compress

import numpy as np
import polars as pl

_FEW = 256  # values are worth coding in any number of rows


class Coder:
    """Remembers each column's values, as the next block seldom has others."""

    def __init__(self) -> None:
        self._known: dict[str, pl.Enum | None] = {}  # None if there were too many

    def coded(self, text: pl.Series) -> pl.Series:
        """Unchanged, if few of the cells repeat."""
        if (known := self._known.get(text.name, pl.Enum([]))) is None:
            return text
        coded, most = text.cast(known, strict=False), max(_FEW, len(text) // 4)
        if coded.null_count() == text.null_count():
            return coded
        values = text.filter(coded.is_null()).drop_nulls().unique()
        if len(values) + len(known.categories) <= most:
            values = pl.concat([known.categories, values.alias(known.categories.name)])
        else:
            values = text.drop_nulls().unique()
        known = self._known[text.name] = pl.Enum(values) if len(values) <= most else None
        return text if known is None else text.cast(known)


def enum_values(column: pl.Series) -> pl.Series:
    """Every value that some text may have: its cells, or an Enum's few."""
    return column.dtype.categories if isinstance(column.dtype, pl.Enum) else column


def enum_counts(coded: pl.Series) -> np.ndarray:
    """The cells that hold each of an Enum's values, which may be none."""
    codes = coded.to_physical()
    codes = codes.drop_nulls() if codes.has_nulls() else codes
    return np.bincount(codes.to_numpy(), minlength=len(enum_values(coded)))


def factorize_enum(coded: pl.Series) -> tuple[np.ndarray, list[str]]:
    """The values that an Enum's cells hold, and an index into them for each cell; -1 for null."""
    held = enum_counts(coded) > 0
    codes = coded.to_physical().cast(pl.Int32)
    indices = (codes.fill_null(-1) if codes.has_nulls() else codes).to_numpy()
    if not held.all():
        indices = np.append(held.cumsum() - 1, -1).astype(np.int32).take(indices)
    return indices, list(compress(enum_values(coded).to_list(), held))


def decode_enums(frame: pl.DataFrame) -> pl.DataFrame:
    if not any(isinstance(dtype, pl.Enum) for dtype in frame.dtypes):
        return frame
    return pl.DataFrame([c.cast(pl.String) if c.dtype == pl.Enum else c for c in frame])
