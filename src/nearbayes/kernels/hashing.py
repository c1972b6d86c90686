"""A key for each row, about as fast as memory can be read. `table.row_keys` has the twins."""

import numpy as np

from nearbayes.kernels.compiler import kernel, step

_BLANK_BITS = np.uint64(0x7FF0000000000000)
_LOW, _HALF = np.uint64(0xFFFFFFFF), np.uint64(32)


@step
def _product(low: np.uint64, high: np.uint64, salt: np.uint64) -> np.uint64:
    return ((low + salt) & _LOW) * ((high + (salt >> _HALF)) & _LOW)


@kernel
def sum_numbers(numbers: np.ndarray, salts: np.ndarray, sums: np.ndarray) -> bool:
    """Also tells whether any is infinite."""
    infinite = False
    for row in range(len(sums)):
        total = np.uint64(0)
        for column in range(numbers.shape[1]):
            value = numbers[row, column]
            infinite |= abs(value) == np.inf
            bits = np.float64(value + 0.0).view(np.uint64) if value == value else _BLANK_BITS
            total += _product(bits, bits >> _HALF, salts[column])
        sums[row] = total
    return infinite


@kernel
def finish_keys(sums: np.ndarray, codes: np.ndarray, salts: np.ndarray, keys: np.ndarray) -> None:
    for row in range(len(keys)):
        key = sums[row] + np.uint64(0x9E3779B97F4A7C15)
        for column in range(codes.shape[1]):
            code = np.uint64(np.uint32(codes[row, column]))
            key += _product(code, code, salts[column])
        key = (key ^ (key >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        key = (key ^ (key >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        keys[row] = key ^ (key >> np.uint64(31))
