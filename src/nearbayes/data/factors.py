"""Category columns as their distinct values, and an index into those for each cell."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nearbayes import kernels
from nearbayes.core.codes import BLANK
from nearbayes.core.messages import say
from nearbayes.core.threads import map_chunks

CHUNK_CELLS = 1 << 21
_SORT_SECONDS_A_CELL = 3e-8
TABLE_CELLS = 1 << 24


@dataclass(frozen=True)
class Factors:
    indices: np.ndarray  # int32, C-ordered, (rows, columns); BLANK, or a key of the column's values
    values: list[dict[int, Any]]  # for each column, the values that occur in it

    @classmethod
    def stack(cls, columns: Sequence[tuple[np.ndarray, list[Any]]]) -> "Factors":
        indices = np.empty((len(columns[0][0]), len(columns)), np.int32)
        for position, (column, _) in enumerate(columns):
            indices[:, position] = column
        return cls(indices, [dict(enumerate(values)) for _, values in columns])


def recode(indices: np.ndarray, codes: Sequence[Mapping[int, int]], threads: int = 1) -> np.ndarray:
    """Replace, in place, each column's indices by the codes that they map to. Blanks stay."""
    if all(index == code for column in codes for index, code in column.items()):
        return indices
    # One table for all columns, with a blank before each column's part for index -1 to find.
    sizes = np.array([max(column, default=-1) + 2 for column in codes])
    starts = sizes.cumsum() - sizes + 1
    table = np.full(sizes.sum(), BLANK, np.int32)
    for start, column in zip(starts.tolist(), codes, strict=True):
        table[[start + index for index in column]] = list(column.values())
    compiled = indices.size > CHUNK_CELLS and kernels.worth_loading(3e-9 * indices.size)

    def replace(chunk: slice) -> None:
        if compiled:
            from nearbayes.kernels.encoding import look_up

            look_up(indices[chunk], table, starts)
        else:
            indices[chunk] = table[indices[chunk] + starts]

    map_chunks(replace, len(indices), chunk_rows(indices), threads, say("Encoding"))
    return indices


def is_blank(item: Any) -> bool:
    """None, NaN, or pandas's NA or NaT."""
    if isinstance(item, float | np.floating | np.datetime64):
        return bool(item != item)
    return item is None or type(item).__name__ in ("NAType", "NaTType")


def factorize_items(items: Sequence[Any]) -> tuple[np.ndarray, list[Any]]:
    lookup = dict.fromkeys(items, BLANK)
    values = [item for item in lookup if not is_blank(item)]
    lookup.update(zip(values, range(len(values)), strict=True))
    return np.fromiter(map(lookup.__getitem__, items), np.int32, len(items)), values


def factorize_numbers(block: np.ndarray, threads: int) -> Factors:
    """A two-dimensional array of numbers or booleans."""
    if len(block) < 100:
        return Factors.stack([factorize_items(column) for column in block.T.tolist()])
    if kernels.worth_loading(_SORT_SECONDS_A_CELL * block.size) and (
        factors := _by_offset(block, threads)
    ):
        return factors
    return Factors.stack([_by_sorting(column) for column in block.T])


def chunk_rows(block: np.ndarray) -> int:
    return max(1, CHUNK_CELLS // max(1, block.shape[1]))


def for_kernel(chunk: np.ndarray) -> np.ndarray:
    """Two compiled versions serve every type. A chunk that is already of one is not copied."""
    dtype = np.int64 if np.can_cast(chunk.dtype, np.int64) else np.float64
    return kernels.as_input(np.ascontiguousarray(chunk, dtype))


def _by_sorting(column: np.ndarray) -> tuple[np.ndarray, list[Any]]:
    values, indices = np.unique(column, return_inverse=True)
    filled = values == values
    return np.where(filled[indices], indices, BLANK), values[filled].tolist()


def _by_offset(block: np.ndarray, threads: int) -> Factors | None:
    """One pass, for whole numbers in a narrow range. The range is guessed from a sample."""
    from nearbayes.kernels.encoding import mark_offsets

    sample = block[:: max(1, len(block) // 1000)].astype(np.float64)
    low, high = np.nanmin(sample, initial=np.inf), np.nanmax(sample, initial=-np.inf)
    if not -(2**31) < low <= high < 2**31:
        return None
    margin = int(high - low) + 256
    # Starting from 0 leaves codes that are already 0, 1, 2, ... with nothing to recode.
    lowest = 0 if 0 <= low < margin else int(low) - margin
    shape = (block.shape[1], int(high) + margin - lowest)
    if shape[0] * shape[1] > TABLE_CELLS:
        return None
    indices, seen = np.empty(block.shape, np.int32), np.zeros(shape, np.bool_)

    def mark(chunk: slice) -> bool:
        mine = np.zeros_like(seen)  # Threads that shared one would fight over its cache lines.
        fits = mark_offsets(for_kernel(block[chunk]), lowest, indices[chunk], mine)
        seen[mine] = True
        return fits

    if not all(map_chunks(mark, len(block), chunk_rows(block), threads, say("Encoding"))):
        return None
    values = []
    for offsets in map(np.flatnonzero, seen):
        found = (offsets + lowest).astype(block.dtype)
        values.append(dict(zip(offsets.tolist(), found.tolist(), strict=True)))
    return Factors(indices, values)
