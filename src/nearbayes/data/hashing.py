"""Two 64-bit hashes of a row's content, so that samples and folds need not go by row order.

The value hash can be computed one batch at a time, and is cheap enough for every `fit` to pay
for. It is a multilinear hash: the sum, modulo 2**64, of each cell's bits times a pseudo-random odd
multiplier of its column, mixed by SplitMix64.

The rank hash needs the whole table. In return it does not depend on the columns' names, order or
units, or on how levels and classes are spelled.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import polars as pl

from nearbayes import kernels
from nearbayes.cells.enums import enum_codes
from nearbayes.core.codes import UNSEEN, dense_codes
from nearbayes.core.hashing import hash_groups, hash_integers, hash_string
from nearbayes.core.messages import say
from nearbayes.core.threads import map_chunks
from nearbayes.data.rows import Rows
from nearbayes.data.schema import Schema

_NUMPY_SECONDS_PER_CELL = 5e-9
_KERNEL_CHUNK_CELLS = 1 << 21
_NUMPY_CHUNK_CELLS = 1 << 15  # so that the temporary arrays stay in the cache
_INFINITY_BITS = np.uint64(0x7FF0000000000000)
_EXPONENT_AND_QUIET_BITS = np.uint64(0x7FF8000000000000)


def value_hashes(
    rows: Rows,
    target_codes: np.ndarray | None = None,
    *,
    schema: Schema | None = None,
    threads: int = 1,
) -> np.ndarray:
    """(n_rows,) uint64, which rows share if they are equal in every cell and in `target_codes`.

    With a schema, a column's multiplier comes from its name, so column order does not matter, and
    the encoder's pass over the numbers is reused. Without one, it comes from the column's position.
    """
    n_numbers = rows.numbers.shape[1]
    if schema is None:
        multipliers = hash_integers(np.arange(rows.n_dense)) | np.uint64(1)
        sums = None
    else:
        multipliers = _multipliers(column.name for column in schema.dense_columns)
        sums = rows.number_hashes
    if sums is None:
        sums, _ = _number_sums(rows.numbers, multipliers[:n_numbers], threads)
    if rows.bags:
        sums = sums + bag_hashes(rows)
    if target_codes is not None:
        sums = sums + hash_integers(~target_codes.astype(np.int64))

    code_multipliers = multipliers[n_numbers:]
    hashes = np.empty(len(rows), np.uint64)
    backend = kernels.choose_backend(_NUMPY_SECONDS_PER_CELL * (rows.codes.size + len(rows)))

    def finish(chunk: slice) -> None:
        _finish_hashes(backend, sums[chunk], rows.codes[chunk], code_multipliers, hashes[chunk])

    chunk_size = _chunk_size(backend, len(code_multipliers) + 1)
    map_chunks(finish, len(rows), chunk_size, threads, say("Sampling"))
    return hashes


def frame_hashes(frame: pl.DataFrame) -> np.ndarray:
    """The value hash of rows that are not encoded yet. Column order does not matter.

    A string counts by its own hash, where an encoded row has the code of its level.
    """
    sums = np.zeros(frame.height, np.uint64)
    for column, multiplier in zip(frame, _multipliers(frame.columns), strict=True):
        dtype = column.dtype
        if dtype == pl.String:
            strings = column.fill_null("")
            distinct = strings.unique()
            hashes = pl.Series(map(hash_string, distinct), dtype=pl.UInt64)
            bits = strings.replace_strict(distinct, hashes).to_numpy()
        elif isinstance(dtype, pl.Enum):  # Its codes are arbitrary, so it counts as strings.
            texts = [*dtype.categories.to_list(), ""]  # BLANK finds the last.
            bits = np.array(list(map(hash_string, texts)), np.uint64).take(enum_codes(column))
        else:
            numbers = column if dtype.is_numeric() else column.to_physical()
            bits = _folded_bits(numbers.cast(pl.Float64).to_numpy())
        sums += bits * multiplier
    return hash_integers(sums)


def hash_numbers(numbers: np.ndarray, schema: Schema, threads: int) -> tuple[np.ndarray, bool]:
    """The number columns' part of each row's value hash, and `has_infinity_or_snan(numbers)`.

    Reading the numbers is nearly all the cost of both, so the encoder does them in one pass.
    """
    multipliers = _multipliers(column.name for column in schema.number_columns)
    return _number_sums(numbers, multipliers, threads)


def has_infinity_or_snan(numbers: np.ndarray) -> bool:
    """Whether any float64 is infinite or a signalling NaN, which is how R writes NA."""
    if np.count_nonzero(np.isfinite(numbers)) == numbers.size:  # quicker than `all` for one row
        return False
    return bool((numbers.view(np.uint64) & _EXPONENT_AND_QUIET_BITS == _INFINITY_BITS).any())


def bag_hashes(rows: Rows) -> np.ndarray:
    """A hash of each row's bags of words, in any column order. It is 0 if all are blank."""
    sums = np.zeros(len(rows), np.uint64)
    for bag in rows.bags:
        sums += bag.keys
    return sums


class RankedColumn(NamedTuple):
    """A column without its name, unit or spelling."""

    codes: np.ndarray  # from 0: the dense rank of a number, or any code of a level
    ordered: bool

    @classmethod
    def of(cls, cells: np.ndarray, ordered: bool) -> "RankedColumn":
        return cls(dense_codes(cells), ordered)


def rank_hashes(rows: Rows, strata: np.ndarray) -> np.ndarray:
    """(n_rows,) uint64, which do not depend on names, column order, units or spelling."""
    numbers = [RankedColumn.of(cells, ordered=True) for cells in rows.numbers.T]
    categories = [RankedColumn(codes - UNSEEN, ordered=False) for codes in rows.codes.T]
    return hash_ranked_columns(numbers + categories, strata) + bag_hashes(rows)


def hash_ranked_columns(columns: Iterable[RankedColumn], strata: np.ndarray) -> np.ndarray:
    """The rank hash, by colour refinement (as in the Weisfeiler-Lehman graph hash).

    A level, a stratum or a column may not be known by its name or position, so each is known by
    the sum of the coarse hashes of its rows. Rows share a hash if they are duplicates, or if only
    column order or spelling tells them apart. `columns` is iterated twice.
    """
    # The coarse hash knows a number by its rank, and a level only by its frequency.
    coarse = np.zeros(len(strata), np.uint64)
    for codes, ordered in columns:
        coarse += hash_integers(codes if ordered else ~np.bincount(codes)[codes])
    coarse = hash_integers(coarse)
    hashes = hash_groups(coarse, strata)
    coarse = hash_integers(coarse + hashes)

    for codes, ordered in columns:
        cell_hashes = hash_integers(codes) if ordered else hash_groups(coarse, codes)
        column_hash = hash_integers(cell_hashes + coarse).sum()
        hashes += hash_integers(cell_hashes + column_hash)
    return hashes


def _multipliers(names: Iterable[str]) -> np.ndarray:
    return np.array([hash_string(name) | 1 for name in names], np.uint64)


def _chunk_size(backend: kernels.Backend, n_columns: int) -> int:
    n_cells = _KERNEL_CHUNK_CELLS if backend.compiled else _NUMPY_CHUNK_CELLS
    return n_cells // n_columns + 1


def _number_sums(
    numbers: np.ndarray, multipliers: np.ndarray, threads: int
) -> tuple[np.ndarray, bool]:
    sums = np.zeros(len(numbers), np.uint64)
    if not numbers.size:
        return sums, False
    backend = kernels.choose_backend(_NUMPY_SECONDS_PER_CELL * numbers.size)

    def add_up(chunk: slice) -> bool:
        return _sum_numbers(backend, kernels.as_input(numbers[chunk]), multipliers, sums[chunk])

    chunk_size = _chunk_size(backend, len(multipliers))
    found = any(map_chunks(add_up, len(numbers), chunk_size, threads, say("Checking")))
    return sums, found


def _folded_bits(numbers: np.ndarray) -> np.ndarray:
    """The bits of each float64, with the high ones folded onto the low ones. It is one to one.

    A product modulo 2**64 only carries upwards. Small whole numbers differ in their top bits
    alone, so without the fold their sums would often collide.
    """
    with np.errstate(invalid="ignore"):
        canonical = numbers + 0.0  # -0.0 becomes 0.0, and a signalling NaN a quiet one.
    np.fmin(canonical, np.inf, out=canonical)  # Every quiet NaN gets the same bits.
    bits = canonical.view(np.uint64)
    folded = bits >> np.uint64(32)
    folded ^= bits
    bits >>= np.uint64(52)
    folded ^= bits
    return folded


@kernels.dispatch("hashing.sum_numbers")
def _sum_numbers(numbers: np.ndarray, multipliers: np.ndarray, sums: np.ndarray) -> bool:
    np.matmul(_folded_bits(numbers), multipliers, out=sums)
    return has_infinity_or_snan(numbers)


@kernels.dispatch("hashing.finish_hashes")
def _finish_hashes(
    sums: np.ndarray, codes: np.ndarray, multipliers: np.ndarray, hashes: np.ndarray
) -> None:
    hashes[:] = hash_integers(sums + codes.astype(np.uint64) @ multipliers)
