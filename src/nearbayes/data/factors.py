"""Factorizing, as in pandas: category columns become their distinct values and indices into those.

Only the distinct values are then matched against a model's levels, and `recode` turns the indices
into codes. `IntegerLookup` does all of that in one pass, for categories that come as whole numbers.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nearbayes import kernels
from nearbayes.cells.levels import LevelMatcher
from nearbayes.core.codes import BLANK, UNSEEN
from nearbayes.core.messages import say
from nearbayes.core.threads import map_chunks

CHUNK_CELLS = 1 << 21
_MAX_TABLE_CELLS = 1 << 24
_MIN_ROWS_TO_SORT = 100  # A dict is faster for fewer.
_MIN_CELLS_TO_TRANSLATE_COMPILED = 10_000
# What NumPy takes for each cell.
_SORT_SECONDS = 3e-8
_RECODE_SECONDS = 3e-9
_TRANSLATE_SECONDS = 5e-9


@dataclass(frozen=True)
class Factors:
    indices: np.ndarray  # (n_rows, n_columns) int32, C-ordered; BLANK, or a key of `values`
    values: list[dict[int, Any]]  # for each column, the values that occur in it, by index

    @classmethod
    def stack(cls, columns: Sequence[tuple[np.ndarray, list[Any]]]) -> "Factors":
        """From each column's indices and distinct values."""
        n_rows = len(columns[0][0])
        indices = np.empty((n_rows, len(columns)), np.int32)
        for position, (column_indices, _) in enumerate(columns):
            indices[:, position] = column_indices
        return cls(indices, [dict(enumerate(values)) for _, values in columns])


def is_blank(item: Any) -> bool:
    """None, NaN, or pandas's NA or NaT."""
    if isinstance(item, float | np.floating | np.datetime64):
        return bool(item != item)
    return item is None or type(item).__name__ in ("NAType", "NaTType")


def factorize_items(items: Sequence[Any]) -> tuple[np.ndarray, list[Any]]:
    """An index for each Python object, and the distinct ones in order of appearance."""
    index_of = dict.fromkeys(items, BLANK)
    values = [item for item in index_of if not is_blank(item)]
    index_of.update(zip(values, range(len(values)), strict=True))
    return np.fromiter(map(index_of.__getitem__, items), np.int32, len(items)), values


def factorize_by_sorting(column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """An index for each cell of an array, and its distinct values, rising. NaN is blank."""
    values, indices = np.unique(column, return_inverse=True)
    is_filled = values == values
    return np.where(is_filled[indices], indices, BLANK), values[is_filled]


def factorize_numbers(block: np.ndarray, threads: int) -> Factors:
    """Of a two-dimensional array of numbers or booleans."""
    if len(block) < _MIN_ROWS_TO_SORT:
        return Factors.stack([factorize_items(column) for column in block.T.tolist()])
    backend = kernels.choose_backend(_SORT_SECONDS * block.size)
    return _factorize_block(backend, block, threads)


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

    backend = kernels.NUMPY
    if indices.size > CHUNK_CELLS:
        backend = kernels.choose_backend(_RECODE_SECONDS * indices.size)

    def recode_chunk(chunk: slice) -> None:
        _look_up(backend, indices[chunk], table, starts)

    map_chunks(recode_chunk, len(indices), rows_per_chunk(indices), threads, say("Encoding"))
    return indices


def rows_per_chunk(block: np.ndarray) -> int:
    return max(1, CHUNK_CELLS // max(1, block.shape[1]))


@dataclass(frozen=True)
class IntegerLookup:
    """A table from whole number to level code, for each category column."""

    lowest: int
    table: np.ndarray  # (n_columns, numbers from `lowest` up); the first and the last are UNSEEN

    @classmethod
    def of(cls, matchers: Sequence[LevelMatcher]) -> "IntegerLookup | None":
        """None unless every level that spells a number spells a whole one, in a narrow range."""
        numbers_by_column = [matcher.numbers() for matcher in matchers]
        all_numbers = set().union(*numbers_by_column)
        if not all_numbers or not all(map(_fits_int32, all_numbers)):
            return None
        lowest = int(min(all_numbers)) - 1
        span = int(max(all_numbers)) + 2 - lowest
        if len(matchers) * span > _MAX_TABLE_CELLS:
            return None
        table = np.full((len(matchers), span), UNSEEN, np.int32)
        for codes, matcher, numbers in zip(table, matchers, numbers_by_column, strict=True):
            offsets = [int(number) - lowest for number in numbers]
            codes[offsets] = [matcher.code(number) for number in numbers]
        return cls(lowest, table)

    def encode(self, block: np.ndarray, threads: int) -> np.ndarray:
        codes = np.empty(block.shape, np.int32)
        backend = kernels.NUMPY
        if block.size > _MIN_CELLS_TO_TRANSLATE_COMPILED:
            backend = kernels.choose_backend(_TRANSLATE_SECONDS * block.size)

        def translate_chunk(chunk: slice) -> None:
            _translate(backend, block[chunk], self.lowest, self.table, codes[chunk])

        map_chunks(translate_chunk, len(block), rows_per_chunk(block), threads, say("Encoding"))
        return codes


def _fits_int32(number: float) -> bool:
    return abs(number) < 2**31 and number == int(number)


def _as_kernel_input(chunk: np.ndarray) -> np.ndarray:
    """As int64 or float64, so that two compiled versions serve every type."""
    dtype = np.int64 if np.can_cast(chunk.dtype, np.int64) else np.float64
    return kernels.as_input(np.ascontiguousarray(chunk, dtype))


@kernels.dispatch("encoding.look_up")
def _look_up(indices: np.ndarray, table: np.ndarray, starts: np.ndarray) -> None:
    indices[:] = table[indices + starts]


@kernels.dispatch("encoding.translate_numbers")
def _translate(block: np.ndarray, lowest: int, table: np.ndarray, codes: np.ndarray) -> None:
    n_columns, span = table.shape
    # A number outside the table lands on one of its ends, which are UNSEEN. So does NaN.
    clipped = np.fmin(np.fmax(block, lowest, dtype=np.float64), lowest + span - 1)
    whole = clipped.astype(np.intp)
    codes[:] = table[np.arange(n_columns), whole - lowest]
    if block.dtype.kind == "f":
        codes[whole != block] = UNSEEN
        codes[np.isnan(block)] = BLANK


@_translate.adapter
def _translate_compiled(
    kernel: Any, block: np.ndarray, lowest: int, table: np.ndarray, codes: np.ndarray
) -> None:
    kernel(_as_kernel_input(block), lowest, table, codes)


@kernels.dispatch("encoding.mark_offsets")
def _factorize_block(block: np.ndarray, threads: int) -> Factors:
    columns = map(factorize_by_sorting, block.T)
    return Factors.stack([(indices, values.tolist()) for indices, values in columns])


@_factorize_block.adapter
def _factorize_block_compiled(kernel: Any, block: np.ndarray, threads: int) -> Factors:
    factors = _factorize_by_offset(kernel, block, threads)
    return factors or _factorize_block(kernels.NUMPY, block, threads)


def _factorize_by_offset(mark_offsets: Any, block: np.ndarray, threads: int) -> Factors | None:
    """In one pass, if all are whole numbers in a narrow range, which is guessed from a sample."""
    sample = block[:: max(1, len(block) // 1000)].astype(np.float64)
    low = np.nanmin(sample, initial=np.inf)
    high = np.nanmax(sample, initial=-np.inf)
    if not -(2**31) < low <= high < 2**31:
        return None
    margin = int(high - low) + 256
    # Starting from 0 leaves codes that are already 0, 1, 2, ... with nothing to recode.
    lowest = 0 if 0 <= low < margin else int(low) - margin
    span = int(high) + margin - lowest
    if block.shape[1] * span > _MAX_TABLE_CELLS:
        return None
    indices = np.empty(block.shape, np.int32)
    seen = np.zeros((block.shape[1], span), np.bool_)

    def mark_chunk(chunk: slice) -> bool:
        # Threads that all wrote to `seen` would fight over its cache lines.
        seen_in_chunk = np.zeros_like(seen)
        fits = mark_offsets(_as_kernel_input(block[chunk]), lowest, indices[chunk], seen_in_chunk)
        seen[seen_in_chunk] = True
        return bool(fits)

    if not all(map_chunks(mark_chunk, len(block), rows_per_chunk(block), threads, say("Encoding"))):
        return None
    values = []
    for offsets in map(np.flatnonzero, seen):
        numbers = (offsets + lowest).astype(block.dtype)
        values.append(dict(zip(offsets.tolist(), numbers.tolist(), strict=True)))
    return Factors(indices, values)
