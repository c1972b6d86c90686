"""Duplicate rows. Searching for one of each keeps huge groups of ties cheap."""

from collections.abc import Callable

import numpy as np

from nearbayes import kernels

_MAX_ROWS_UNMERGED = 64


@kernels.dispatch("duplicates.find_first_occurrences")
def first_occurrences(rows: np.ndarray, tags: np.ndarray | None = None) -> np.ndarray:
    """For each row, the number of the first row that has the same bits and the same tag.

    Merging duplicates only saves time. In NumPy it would not, so there each row stands for itself.
    """
    return np.arange(len(rows), dtype=np.int32)


@first_occurrences.adapter
def _first_occurrences_compiled(
    kernel: Callable[..., None], rows: np.ndarray, tags: np.ndarray | None = None
) -> np.ndarray:
    tags = np.zeros(len(rows), np.int32) if tags is None else tags.astype(np.int32, copy=False)
    hash_table = np.zeros(1 << (3 * len(rows) // 2).bit_length(), np.int32)
    first_rows = np.empty(len(rows), np.int32)
    kernel(kernels.as_input(rows).view(np.uint32), kernels.as_input(tags), hash_table, first_rows)
    return first_rows


def merging_backend(n_rows: int) -> kernels.Backend:
    """Duplicates are merged if the kernels are ready. That is never a reason to wait for them."""
    return kernels.choose_backend(0) if n_rows > _MAX_ROWS_UNMERGED else kernels.NUMPY


def unique_rows(rows: np.ndarray, tags: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Row numbers that stand for all the rows, and for how many each stands."""
    counts = np.bincount(first_occurrences(merging_backend(len(rows)), rows, tags))
    first_rows = np.flatnonzero(counts)
    return first_rows, counts[first_rows]
