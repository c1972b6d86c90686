"""Dictionary encoding of repetitive text as a polars Enum, so that each cell is hashed once."""

from itertools import compress

import numpy as np
import polars as pl

_MIN_CATEGORY_LIMIT = 256  # This many values are worth encoding in a batch of any size.


class EnumEncoder:
    """Remembers each column's categories, since the next batch seldom has others."""

    def __init__(self) -> None:
        self._dtypes: dict[str, pl.Enum | None] = {}  # None for a column with too many values

    def encode(self, text: pl.Series) -> pl.Series:
        """The column as an Enum, or the same object if few of its cells repeat."""
        dtype = self._dtypes.get(text.name, pl.Enum([]))
        if dtype is None:
            return text
        encoded = text.cast(dtype, strict=False)
        if encoded.null_count() == text.null_count():
            return encoded

        max_categories = max(_MIN_CATEGORY_LIMIT, len(text) // 4)
        known = dtype.categories
        new = text.filter(encoded.is_null()).drop_nulls().unique()
        if len(known) + len(new) <= max_categories:
            categories = pl.concat([known, new.alias(known.name)])
        else:
            categories = text.drop_nulls().unique()
        if len(categories) > max_categories:
            self._dtypes[text.name] = None
            return text
        dtype = pl.Enum(categories)
        self._dtypes[text.name] = dtype
        return text.cast(dtype)


def enum_values(column: pl.Series) -> pl.Series:
    """Every value that a text column may hold: an Enum's categories, or else the cells."""
    return column.dtype.categories if isinstance(column.dtype, pl.Enum) else column


def enum_counts(column: pl.Series) -> np.ndarray:
    """How many cells hold each category. Some counts may be zero."""
    codes = column.to_physical()
    if codes.has_nulls():
        codes = codes.drop_nulls()
    return np.bincount(codes.to_numpy(), minlength=len(enum_values(column)))


def factorize_enum(column: pl.Series) -> tuple[np.ndarray, list[str]]:
    """As `pandas.factorize`: each cell's index (-1 for null), and the categories that occur."""
    occurs = enum_counts(column) > 0
    codes = column.to_physical().cast(pl.Int32)
    if codes.has_nulls():
        codes = codes.fill_null(-1)
    indices = codes.to_numpy()
    if not occurs.all():
        renumbered = np.append(occurs.cumsum() - 1, -1).astype(np.int32)
        indices = renumbered.take(indices)
    return indices, list(compress(enum_values(column).to_list(), occurs))


def decode_enums(frame: pl.DataFrame) -> pl.DataFrame:
    """The frame with each Enum column as String."""
    if not any(isinstance(dtype, pl.Enum) for dtype in frame.dtypes):
        return frame
    return pl.DataFrame(
        [column.cast(pl.String) if column.dtype == pl.Enum else column for column in frame]
    )
