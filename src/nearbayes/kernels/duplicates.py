"""Finding duplicate rows with a hash table."""

import numpy as np

from nearbayes.kernels.jit import kernel

_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)  # the multiplier of Fibonacci hashing
_HALF_BITS = np.uint64(32)


@kernel
def find_first_occurrences(
    words: np.ndarray, tags: np.ndarray, table: np.ndarray, first_rows: np.ndarray
) -> None:
    """Fill `first_rows` with the first row that has the same tag and the same bits as each row.

    `words` is the rows viewed as uint32. `table` is a hash table with linear probing. It starts as
    zeros, and its length is a power of two above 1.5 times the rows.
    """
    n_rows, n_words = words.shape
    slot_mask = len(table) - 1
    # Hashing every row before probing lets the processor wait on several probes at once.
    for row in range(n_rows):
        digest = np.uint64(tags[row])
        # The products are of 32-bit numbers, which every processor can vectorise.
        for column in range(np.uint64(n_words)):
            salted = words[row, column] ^ np.uint32(column * _GOLDEN_RATIO)
            mixed = np.uint32(salted * np.uint32(_GOLDEN_RATIO))
            mixed = np.uint32(mixed ^ (words[row, column] >> np.uint32(15)))
            digest += np.uint64(mixed) * np.uint64(np.uint32(~mixed ^ np.uint32(_GOLDEN_RATIO)))
        digest ^= digest >> _HALF_BITS
        first_rows[row] = np.int64((digest * _GOLDEN_RATIO) >> _HALF_BITS) & slot_mask
    for row in range(n_rows):
        slot = np.int64(first_rows[row])
        while table[slot]:
            earlier = table[slot] - 1
            same = tags[earlier] == tags[row]
            column = 0
            while same and column < n_words:
                same = words[earlier, column] == words[row, column]
                column += 1
            if same:
                break
            slot = (slot + 1) & slot_mask
        if not table[slot]:
            table[slot] = row + 1
        first_rows[row] = table[slot] - 1


@kernel
def link_duplicates(first_rows: np.ndarray, next_duplicate: np.ndarray) -> None:
    """Link each row's duplicates in rising order. `next_duplicate` starts as 0, a list's end."""
    for row in range(len(first_rows) - 1, 0, -1):
        first_row = first_rows[row]
        if first_row != row:
            next_duplicate[row] = next_duplicate[first_row]
            next_duplicate[first_row] = row
