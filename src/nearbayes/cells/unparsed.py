"""Unparsed cells: words in a column of numbers or dates. They become missing, with a warning."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from nearbayes.core.errors import notify
from nearbayes.core.messages import say

MAX_EXAMPLES = 5

# In new rows an unparsed cell is missing to a model, but also deserves a flag. So it is a NaN with
# a payload, like R's NA, which stays with its row through any frame or array.
_UNPARSED_BITS = np.uint64(0x7FF8_0000_0000_0BAD)
UNPARSED = float(_UNPARSED_BITS.view(np.float64))


def is_unparsed(numbers: np.ndarray) -> np.ndarray:
    return np.asarray(numbers, np.float64).view(np.uint64) == _UNPARSED_BITS


@dataclass(frozen=True)
class UnparsedCells:
    """How many cells of one column did not parse, with the first few and their locations."""

    count: int = 0
    words: tuple[str, ...] = ()
    locations: tuple[str, ...] = ()

    def __add__(self, other: "UnparsedCells") -> "UnparsedCells":
        words = tuple(dict.fromkeys(self.words + other.words))
        locations = self.locations + other.locations
        count = self.count + other.count
        return UnparsedCells(count, words[:MAX_EXAMPLES], locations[:MAX_EXAMPLES])

    def notice(self, column: str) -> str:
        return say(
            "Column {column}: read {words} as blank ({places}; {count} in all). "
            "To keep words, use --categorical (categorical= in Python).",
            column=column,
            words=", ".join(repr(word[:40]) for word in self.words),
            places=", ".join(self.locations),
            count=self.count,
        )


def merge_unparsed(batches: Iterable[dict[str, UnparsedCells]]) -> dict[str, UnparsedCells]:
    """Add up the unparsed cells of several batches, by column."""
    total: dict[str, UnparsedCells] = {}
    for batch in batches:
        for name, cells in batch.items():
            total[name] = total.get(name, UnparsedCells()) + cells
    return total


def warn_unparsed(unparsed: dict[str, UnparsedCells]) -> None:
    for name, cells in unparsed.items():
        notify(cells.notice(name))
