"""A key for each row by its content, cheap enough for every `fit` to pay for.

It is the sum, over the cells, of the product of each one's salted halves (UMAC's NH hash).
Reading the numbers is nearly all the cost, so training sums them while it looks for infinity.
"""

from collections.abc import Callable, Sequence

import numpy as np

from nearbayes import kernels
from nearbayes.core.hashing import hash_integers, hash_string
from nearbayes.core.messages import say
from nearbayes.core.threads import map_chunks
from nearbayes.data.hashing import bag_hashes
from nearbayes.data.rows import Rows
from nearbayes.data.schema import Column, Schema

_SECONDS_A_CELL = 5e-9
_KERNEL_CELLS, _NUMPY_CELLS = 1 << 21, 1 << 15


def row_keys(rows: Rows, schema: Schema, threads: int = 1) -> np.ndarray:
    known = rows.blocks[0].sums
    sums = number_sums(rows.numbers, schema, threads)[0] if known is None else known
    sums = sums + bag_hashes(rows) if rows.bags else sums
    salts, keys = _salts(schema.category_columns), np.empty(len(rows), np.uint64)
    finish: Callable[..., None] = _finish_keys
    cells = _NUMPY_CELLS
    if kernels.worth_loading(_SECONDS_A_CELL * (rows.codes.size + len(rows))):
        from nearbayes.kernels.hashing import finish_keys

        finish, cells = finish_keys, _KERNEL_CELLS

    def work(chunk: slice) -> None:
        finish(sums[chunk], rows.codes[chunk], salts, keys[chunk])

    map_chunks(work, len(rows), cells // (len(salts) + 1) + 1, threads, say("Sampling"))
    return keys


def number_sums(numbers: np.ndarray, schema: Schema, threads: int) -> tuple[np.ndarray, bool]:
    """The numbers' part of each row's key, and whether any of them is infinite."""
    salts, sums = _salts(schema.number_columns), np.zeros(len(numbers), np.uint64)
    if not numbers.size:
        return sums, False
    add_up: Callable[..., bool] = _sum_numbers
    cells = _NUMPY_CELLS
    if kernels.worth_loading(_SECONDS_A_CELL * numbers.size):
        from nearbayes.kernels.hashing import sum_numbers

        add_up, cells = sum_numbers, _KERNEL_CELLS

    def work(chunk: slice) -> bool:
        return add_up(kernels.as_input(numbers[chunk]), salts, sums[chunk])

    size = cells // len(salts) + 1
    return sums, any(map_chunks(work, len(numbers), size, threads, say("Checking")))


def _salts(columns: Sequence[Column]) -> np.ndarray:
    return np.array([hash_string(column.name) for column in columns], np.uint64)


def _sum_numbers(numbers: np.ndarray, salts: np.ndarray, sums: np.ndarray) -> bool:
    # Every blank gets the same bits, and so do 0.0 and -0.0.
    sums[:] = _products((np.fmin(numbers, np.inf, order="C") + 0.0).view(np.uint32), salts)
    return bool(np.isinf(numbers).any())


def _finish_keys(sums: np.ndarray, codes: np.ndarray, salts: np.ndarray, keys: np.ndarray) -> None:
    keys[:] = hash_integers(sums + _products(codes.view(np.uint32).repeat(2, axis=1), salts))


def _products(halves: np.ndarray, salts: np.ndarray) -> np.ndarray:
    halves = halves + salts.view(np.uint32)
    return np.einsum("ij,ij->i", halves[:, ::2], halves[:, 1::2], dtype=np.uint64)
