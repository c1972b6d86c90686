"""Rows that repeat. Searching for one of each keeps huge tie groups cheap."""

import numpy as np

from nearbayes import kernels


def originals(rows: np.ndarray, tags: np.ndarray | None = None) -> np.ndarray:
    """For each row, the number of the first that has the same bits and the same tag."""
    from nearbayes.kernels.repeats import find_originals

    tags = np.zeros(len(rows), np.int32) if tags is None else tags.astype(np.int32, copy=False)
    table = np.zeros(1 << (3 * len(rows) // 2).bit_length(), np.int32)
    found = np.empty(len(rows), np.int32)
    find_originals(kernels.as_input(rows).view(np.uint32), kernels.as_input(tags), table, found)
    return found


def worth_collapsing(rows: np.ndarray) -> bool:
    return len(rows) > 64 and kernels.worth_loading(0)


def unique_rows(rows: np.ndarray, tags: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Row numbers that stand for all the rows, and for how many each stands."""
    counts = (
        np.bincount(originals(rows, tags)) if worth_collapsing(rows) else np.ones(len(rows), int)
    )
    firsts = np.flatnonzero(counts)
    return firsts, counts[firsts]
