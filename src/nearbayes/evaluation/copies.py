"""The copies among the rows of tables that may stream."""

from collections.abc import Sequence
from operator import add

import numpy as np
import polars as pl

from nearbayes.core.codes import in_large_group
from nearbayes.core.errors import notices_collected
from nearbayes.core.hashing import hash_integers
from nearbayes.core.messages import say
from nearbayes.data import encoder
from nearbayes.data.duplicates import duplicate_groups, merge_groups, ungroup_except
from nearbayes.data.hashing import frame_hashes
from nearbayes.data.schema import BAG_KINDS, Column
from nearbayes.evaluation.columns import whole_columns
from nearbayes.pipeline.dataset.parts import Parts

_MOST_STREAMED_BYTES = 50_000_000  # Of more text than this, only exact copies are found.


def content_keys(frame: pl.DataFrame, columns: Sequence[Column]) -> np.ndarray:
    """Rows share one if they are equal in these columns, in any table."""
    cells = (frame[column.name] for column in columns)
    alike = [c.cast(pl.Datetime("us")) if c.dtype == pl.Date else c for c in cells]
    return frame_hashes(pl.DataFrame(alike))


def find_copies(
    tables: Sequence[Parts], columns: Sequence[Column], keys: np.ndarray, labels: np.ndarray
) -> np.ndarray | None:
    """A group for each row of the tables, or None if there are no copies.

    `keys` are the rows' `content_keys`.
    """
    texts = [column for column in columns if column.kind in BAG_KINDS]
    of_rows = duplicate_groups(keys, whole_columns(tables, columns), labels)
    return merge_groups(of_rows, _text_copies(tables, texts) if texts else None)


def _text_copies(tables: Sequence[Parts], columns: Sequence[Column]) -> np.ndarray:
    from nearbayes.text.near_duplicates import near_duplicate_hashes

    names = [column.name for column in columns]
    if _fits_in_memory(tables, names):
        frames = []
        for parts in tables:
            frames += parts.fold(say("Splitting"), lambda b: [_selected(b.X, names)], add)
        with notices_collected():  # The audit gave them.
            bags = encoder.fit_encode(pl.concat(frames), text="all")[1].bags
        keys = near_duplicate_hashes(bags)
        filled = keys != 0
    else:
        keys = sum(map(hash_integers, whole_columns(tables, columns)), np.zeros(1, np.uint64))
        filled = np.ones(len(keys), bool)
    groups = np.unique(keys, return_inverse=True)[1]
    return ungroup_except(groups, filled & ~in_large_group(groups))


def _fits_in_memory(tables: Sequence[Parts], names: list[str]) -> bool:
    sizes = (
        parts.fold(say("Splitting"), lambda b: _selected(b.X, names).estimated_size(), add)
        for parts in tables
        if not parts.in_memory
    )
    return sum(sizes) <= _MOST_STREAMED_BYTES


def _selected(frame: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    """`select` would take a name such as * for a pattern."""
    return pl.DataFrame([frame[name] for name in names])
