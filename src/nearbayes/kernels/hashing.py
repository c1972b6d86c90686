"""The value hash of each row, about as fast as memory can be read. See `data.hashing`."""

import numpy as np

from nearbayes.kernels.jit import kernel

_INFINITY_BITS = np.uint64(0x7FF0000000000000)
_EXPONENT_AND_QUIET_BITS = np.uint64(0x7FF8000000000000)


@kernel
def sum_numbers(numbers: np.ndarray, multipliers: np.ndarray, sums: np.ndarray) -> bool:
    """Write each row's sum of terms to `sums`, and return `has_infinity_or_snan(numbers)`."""
    found = False
    for row in range(len(sums)):
        total = np.uint64(0)
        for column in range(numbers.shape[1]):
            value = numbers[row, column]
            found |= np.float64(value).view(np.uint64) & _EXPONENT_AND_QUIET_BITS == _INFINITY_BITS
            bits = np.float64(value + 0.0).view(np.uint64) if value == value else _INFINITY_BITS
            folded = bits ^ (bits >> np.uint64(32)) ^ (bits >> np.uint64(52))
            total += folded * multipliers[column]
        sums[row] = total
    return found


@kernel
def finish_hashes(
    sums: np.ndarray, codes: np.ndarray, multipliers: np.ndarray, hashes: np.ndarray
) -> None:
    """Add the terms of the category codes to `sums`, and write their SplitMix64 to `hashes`."""
    for row in range(len(hashes)):
        total = sums[row] + np.uint64(0x9E3779B97F4A7C15)
        for column in range(codes.shape[1]):
            total += np.uint64(np.int64(codes[row, column])) * multipliers[column]
        total = (total ^ (total >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        total = (total ^ (total >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        hashes[row] = total ^ (total >> np.uint64(31))
