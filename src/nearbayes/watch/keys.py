"""A key for each row, by its content. `fit` pays for it, so a cell costs one multiplication."""

import numpy as np

from nearbayes import kernels
from nearbayes.messages import say
from nearbayes.table.hashing import scrambled, text_key
from nearbayes.table.rows import Rows
from nearbayes.table.schema import Schema
from nearbayes.threads import map_chunks


def row_keys(rows: Rows, schema: Schema, threads: int = 1) -> np.ndarray:
    """The sum, over the cells, of the product of each one's salted halves (UMAC's NH hash)."""
    salts = np.array([text_key(column.name) for column in schema.encoded_columns], np.uint64)
    keys = np.empty(len(rows), np.uint64)
    if kernels.worth_loading(1e-8 * len(rows) * len(salts)):
        from nearbayes.kernels.hashing import hash_rows

        cells = 1 << 21
    else:
        hash_rows, cells = _hash_rows, 1 << 15

    def work(chunk: slice) -> None:
        hash_rows(rows.numbers[chunk], rows.codes[chunk], salts, keys[chunk])

    map_chunks(work, len(rows), cells // len(salts) + 1, threads, say("Sampling"))
    return keys


def _hash_rows(numbers: np.ndarray, codes: np.ndarray, salts: np.ndarray, keys: np.ndarray) -> None:
    # Every blank gets the same bits, and so do 0.0 and -0.0.
    bits = (np.fmin(numbers, np.inf, order="C") + 0.0).view(np.uint32)
    halves = np.hstack([bits, codes.view(np.uint32).repeat(2, axis=1)]) + salts.view(np.uint32)
    keys[:] = scrambled(np.einsum("ij,ij->i", halves[:, ::2], halves[:, 1::2], dtype=np.uint64))
