"""Whether a column holds vectors: lists of numbers that are all of one length.

A few odd cells do not make it another kind of column, so that they are reported as mistakes.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

import numpy as np

from nearbayes.data.factors import is_blank

_SAMPLE_SIZE = 200
_MIN_SHARE = 0.75  # of the sampled cells, that have the commonest length
_MIN_DISTINCT_PAIRS = 20  # Fewer are more likely intervals, such as "[0, 10]".


def holds_vectors(cells: Iterable[Any]) -> bool:
    """Of Python objects, by the first that are not blank."""
    filled = (cell for cell in cells if not is_blank(cell))
    first = next(filled, None)
    if isinstance(first, str) or not np.iterable(first):
        return False
    return _common_length([first, *islice(filled, _SAMPLE_SIZE)]) >= 2


def are_written_vectors(levels: Sequence[str]) -> bool:
    """Of a column's sorted distinct strings. A file's lists are read as such strings."""
    if not levels or not levels[len(levels) // 2].startswith("["):
        return False
    length = _common_length(levels[:: max(1, len(levels) // _SAMPLE_SIZE)])
    return length >= (2 if len(levels) >= _MIN_DISTINCT_PAIRS else 3)


def _common_length(cells: Sequence[Any]) -> int:
    """0 if they have none."""
    from nearbayes.text.vectors import parse_numbers

    parsed = list(map(parse_numbers, cells))
    lengths = Counter(
        0 if numbers is None else len(numbers)
        for numbers in parsed
        if numbers is None or not np.isnan(numbers).all()
    )
    length, count = max(lengths.items(), key=lambda item: item[1], default=(0, 0))
    return length if count >= _MIN_SHARE * lengths.total() else 0
