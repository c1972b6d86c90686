"""Steps on rows of different lengths that lie end to end, and on sorted keys."""

import numpy as np


def ranges(starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """`np.arange` for each pair, joined."""
    lengths = stops - starts
    return np.arange(lengths.sum()) + (stops - lengths.cumsum()).repeat(lengths)


def row_sums(values: np.ndarray, firsts: np.ndarray) -> np.ndarray:
    """Of whole numbers. `firsts` has each row's first value, then their number."""
    sums = values.cumsum()
    return np.diff(np.append(sums.dtype.type(0), sums)[firsts])


def places_among(known: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Where each key is among the sorted `known`, or -1."""
    if not len(known):
        return np.full(len(keys), -1)
    order, places = np.argsort(keys), np.empty(len(keys), np.intp)
    # In order, the searches share their cache lines.
    places[order] = known.searchsorted(keys[order]).clip(max=len(known) - 1)
    return np.where(known[places] == keys, places, -1)
