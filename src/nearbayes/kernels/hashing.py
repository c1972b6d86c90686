"""A key for each row, about as fast as memory can be read. `watch.keys` has the twin."""

import numpy as np

from nearbayes.kernels.compiler import kernel, step

_BLANK_BITS = np.uint64(0x7FF0000000000000)
_LOW, _HALF = np.uint64(0xFFFFFFFF), np.uint64(32)


@step
def _product(low: np.uint64, high: np.uint64, salt: np.uint64) -> np.uint64:
    return ((low + salt) & _LOW) * ((high + (salt >> _HALF)) & _LOW)


@kernel
def hash_rows(numbers: np.ndarray, codes: np.ndarray, salts: np.ndarray, keys: np.ndarray) -> None:
    n_numbers = numbers.shape[1]
    code_salts = salts[n_numbers:]
    for row in range(len(keys)):
        key = np.uint64(0x9E3779B97F4A7C15)
        for column in range(n_numbers):
            value = numbers[row, column]
            bits = np.float64(value + 0.0).view(np.uint64) if value == value else _BLANK_BITS
            key += _product(bits, bits >> _HALF, salts[column])
        for column in range(codes.shape[1]):
            code = np.uint64(np.uint32(codes[row, column]))
            key += _product(code, code, code_salts[column])
        key = (key ^ (key >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        key = (key ^ (key >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        keys[row] = key ^ (key >> np.uint64(31))
