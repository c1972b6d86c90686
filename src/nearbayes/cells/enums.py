"""Dictionary encoding of repetitive text as a polars Enum, so that each cell is hashed once."""

from itertools import compress

import numpy as np
import polars as pl

from nearbayes.core.codes import BLANK, count_codes

_MIN_CATEGORY_LIMIT = 256  # This many values are worth encoding in a batch of any size.
_NO_CATEGORIES = pl.Enum([])


class EnumEncoder:
    """Remembers each column's categories, since the next batch seldom has others."""

    def __init__(self) -> None:
        self._dtypes: dict[str, pl.Enum | None] = {}  # None for a column with too many values

    def encode(self, text: pl.Series) -> pl.Series:
        """The column as an Enum, or the same object if few of its cells repeat."""
        dtype = self._dtypes.get(text.name, _NO_CATEGORIES)
        if dtype is None:
            return text
        encoded = text.cast(dtype, strict=False)
        if encoded.null_count() == text.null_count():
            return encoded.rechunk()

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
        dtype = pl.Enum(categories.sort())  # as levels are, so that most codes need no change
        self._dtypes[text.name] = dtype
        return text.cast(dtype).rechunk()


def enum_values(column: pl.Series) -> pl.Series:
    """Every value that a text column may hold: an Enum's categories, or else the cells."""
    dtype = column.dtype
    return dtype.categories if isinstance(dtype, pl.Enum) else column


def enum_codes(column: pl.Series) -> np.ndarray:
    """Each cell's position among the categories, or BLANK, in any type of integer."""
    codes = column.to_physical()
    if codes.has_nulls():
        codes = codes.cast(pl.Int32).fill_null(BLANK)
    return codes.to_numpy()


def enum_counts(column: pl.Series) -> np.ndarray:
    """How many cells hold each category. Some counts may be zero."""
    return _count_categories(enum_codes(column), len(enum_values(column)))


def factorize_enum(column: pl.Series) -> tuple[np.ndarray, list[str]]:
    """As `pandas.factorize`: each cell's index or BLANK, and the categories that occur."""
    categories = enum_values(column).to_list()
    codes = enum_codes(column)
    occurs = _count_categories(codes, len(categories)) > 0
    if occurs.all():
        return codes.astype(np.int32), categories
    renumbered = np.append(occurs.cumsum() - 1, BLANK).astype(np.int32)
    return renumbered.take(codes), list(compress(categories, occurs))


def decode_enums(frame: pl.DataFrame) -> pl.DataFrame:
    """The frame with each Enum column as String."""
    are_enums = [isinstance(dtype, pl.Enum) for dtype in frame.dtypes]
    if not any(are_enums):
        return frame
    columns = zip(frame, are_enums, strict=True)
    return pl.DataFrame([cells.cast(pl.String) if is_enum else cells for cells, is_enum in columns])


def _count_categories(codes: np.ndarray, n_categories: int) -> np.ndarray:
    if codes.dtype.kind == "u":  # So none is blank.
        return count_codes(codes, n_categories)
    return count_codes(codes - BLANK, n_categories + 1)[1:]
