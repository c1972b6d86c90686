"""A stray word in a new row's number column: blank to a model, and yet worth a flag.

It is a NaN with a payload, as R's NA is, so it stays with its row through any frame or array.
"""

import numpy as np

_BITS = np.uint64(0x7FF8_0000_0000_0BAD)
UNPARSED = float(_BITS.view(np.float64))


def is_unparsed(numbers: np.ndarray) -> np.ndarray:
    return np.asarray(numbers, np.float64).view(np.uint64) == _BITS
