"""64-bit hashes of integers and strings, equal on every machine and in every version.

Sums of hashes wrap around modulo 2**64, which makes a sum a hash of an unordered collection.
"""

from hashlib import blake2b

import numpy as np

from nearbayes.core.codes import sort_hashes, starts_of_runs


def hash_integers(values: np.ndarray) -> np.ndarray:
    """SplitMix64: one to one, and every bit of the input affects every bit of the output."""
    hashes = values.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    hashes ^= hashes >> np.uint64(30)
    hashes *= np.uint64(0xBF58476D1CE4E5B9)
    hashes ^= hashes >> np.uint64(27)
    hashes *= np.uint64(0x94D049BB133111EB)
    return hashes ^ (hashes >> np.uint64(31))


def hash_string(text: str) -> int:
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest())


def hash_groups(hashes: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """For each row, the sum of the hashes of all rows in its group. Groups are codes from 0."""
    sums = np.zeros(groups.max() + 1, np.uint64)
    np.add.at(sums, groups, hashes)
    return sums[groups]


def occurrence_numbers(hashes: np.ndarray) -> np.ndarray:
    """0 for the first row with a hash, 1 for the second, and so on.

    Duplicate rows are interchangeable, so this tells them apart without letting row order matter.
    """
    order, ordered = sort_hashes(hashes.astype(np.uint64, copy=False))
    is_first = starts_of_runs(ordered)
    numbers = np.zeros(len(hashes), np.uint64)
    if not is_first.all():
        positions = np.arange(len(hashes))
        numbers[order] = positions - np.maximum.accumulate(positions * is_first)
    return numbers
