"""Category codes for a block of small whole numbers, without sorting or hashing."""

import numpy as np

from nearbayes.kernels.jit import kernel


@kernel
def mark_offsets(values: np.ndarray, lowest: int, offsets: np.ndarray, seen: np.ndarray) -> bool:
    """Write `values - lowest` to `offsets`, -1 for NaN, and mark `seen[column, offset]`.

    Gives up, returning False, at a value that is not whole or has no place in `seen`.
    """
    highest = lowest + seen.shape[1] - 1
    for row in range(values.shape[0]):
        for column in range(values.shape[1]):
            value = values[row, column]
            if lowest <= value <= highest and value == np.int64(value):
                offset = np.uint64(np.int64(value) - lowest)
                offsets[row, column] = offset
                seen[column, offset] = True
            elif value != value:
                offsets[row, column] = -1
            else:
                return False
    return True


@kernel
def look_up(indices: np.ndarray, table: np.ndarray, starts: np.ndarray) -> None:
    """Replace each index by `table[starts[column] + index]`."""
    for row in range(indices.shape[0]):
        for column in range(indices.shape[1]):
            indices[row, column] = table[np.uint64(starts[column] + indices[row, column])]


@kernel
def translate_numbers(
    values: np.ndarray, lowest: int, table: np.ndarray, codes: np.ndarray
) -> None:
    """Write `table[column, value - lowest]`, or -1 for NaN, or -2 where there is no such entry."""
    highest = lowest + table.shape[1] - 1
    for row in range(values.shape[0]):
        for column in range(values.shape[1]):
            value = values[row, column]
            if lowest <= value <= highest and value == np.int64(value):
                codes[row, column] = table[column, np.uint64(np.int64(value) - lowest)]
            else:
                codes[row, column] = -2 if value == value else -1
