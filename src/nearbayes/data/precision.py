"""How many decimals a column's numbers have, so that an estimate can be rounded like them."""

import numpy as np

MAX_DECIMALS = 12
_PRECISE_SHARE = 0.9  # of a column's distinct values, which its precision must write exactly


def count_decimals(cells: np.ndarray) -> int | None:
    """The fewest that write nearly all the values, or None if they have no last decimal.

    It is 0 only if all of them are whole.
    """
    values = np.unique(cells[~np.isnan(cells)])
    if (values == values.round()).all():
        return 0
    with np.errstate(over="ignore", invalid="ignore"):
        if np.array_equal(values.astype(np.float32), values):  # 0.1 may have been held in 32 bits.
            values = values.astype(np.float32)
        for decimals in range(1, MAX_DECIMALS + 1):
            rounded = values.astype(np.float64).round(decimals).astype(values.dtype)
            if np.isclose(rounded, values, rtol=1e-15, atol=0).mean() >= _PRECISE_SHARE:
                return decimals
    return None
