"""What a column's cells show about its kind and its conventions.

Evidence adds up, so a table read in batches is typed exactly as it would be in one piece.
"""

from dataclasses import dataclass, fields
from typing import Literal

Kind = Literal["number", "category", "date"]

# Distinct values are counted this far, which is enough to tell a measurement from a code.
VARIETY = 60


@dataclass(frozen=True)
class Evidence:
    filled: int = 0
    numbers: int = 0
    dates: int = 0
    distinct_numbers: frozenset[float] = frozenset()
    distinct_words: frozenset[str] = frozenset()
    marks: frozenset[str] = frozenset()  # decimal marks proved by some cell, as by 1,5
    orders: frozenset[str] = frozenset()  # date orders proved by some cell, as by 31/01/2024
    doubtful_number: str = ""  # a cell that either mark would read, such as 1,234
    doubtful_date: str = ""
    code: str = ""  # digits that a float would not keep: 007, or more than 15
    measured: bool = False  # some number has a fraction, so the column holds no codes
    timed: bool = False

    def __add__(self, other: "Evidence") -> "Evidence":
        merged = {}
        for field in fields(self):
            mine, theirs = getattr(self, field.name), getattr(other, field.name)
            if isinstance(mine, frozenset):
                merged[field.name] = mine if len(mine) >= VARIETY else mine | theirs
            else:
                merged[field.name] = mine + theirs if field.type is int else mine or theirs
        return Evidence(**merged)

    @property
    def kind(self) -> Kind:
        if self.dates and self._mostly(self.dates, share=0.25):
            return "date"
        return "number" if self.mostly_numbers and not self.coded else "category"

    @property
    def coded(self) -> bool:
        return bool(self.code) and not self.measured

    @property
    def mostly_numbers(self) -> bool:
        """Whether the words are strays among measurements, and not levels as in 2, 4, more."""
        numbers = min(len(self.distinct_numbers), VARIETY)
        words = min(len(self.distinct_words), VARIETY)
        if self._mostly(self.numbers, share=0.1 if numbers > 10 else 0.05):
            return True
        varied = numbers >= max(5, 3 * words)
        return varied and (2 * self.numbers >= self.filled or numbers == VARIETY)

    def _mostly(self, count: int, share: float) -> bool:
        others = self.filled - count
        return others == 0 or (others < count and others <= max(1, share * self.filled))
