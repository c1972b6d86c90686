"""The cells that mean each level of a category, listed for a program that can only look them up.

The column's matcher decides every entry, so an export reads a listed cell as `predict` does.
"""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nearbayes.cells.matching import level_key
from nearbayes.data.schema import Column

BLANK, UNSEEN = -1, -2  # beside the codes of the levels
EXACT_WHOLE = 2**53  # Past this, a double stands for several whole numbers.


@dataclass(frozen=True)
class Spellings:
    column: Column
    blanks: tuple[str, ...]

    def code(self, text: str) -> int:
        if text in self.blanks and text not in self.column.level_codes:
            return BLANK
        code = self.column.matcher.code(text)
        return code if code >= 0 else UNSEEN

    @cached_property
    def texts(self) -> dict[str, int]:
        """The levels and their usual variants, some of which may be unseen, and the blanks."""
        truths = (key for key in self.column.matcher.truths if isinstance(key, str))
        variants = (text for level in (*self.column.levels, *truths) for text in _variants(level))
        return {text: self.code(text) for text in (*variants, *self.blanks)}

    @cached_property
    def numbers(self) -> dict[float, int]:
        """For a cell that is stored as a double."""
        return self._by_value(float)

    @cached_property
    def singles(self) -> dict[float, int]:
        """For a cell that is stored as a 32-bit float. Empty if six digits tell each level."""
        if all(value == float(f"{value:.6g}") for value in self.numbers):
            return {}
        return self._by_value(lambda value: float(np.float32(value)))

    @cached_property
    def shared_numbers(self) -> list[float]:
        """Those that several levels spell, as 1.1 and 1.10 do."""
        return [value for value, code in self.numbers.items() if code == UNSEEN]

    def _by_value(self, stored: Callable[[float], float]) -> dict[float, int]:
        matcher = self.column.matcher
        known = set(matcher.numbers())
        codes = defaultdict(set)
        with np.errstate(over="ignore"):
            for value in matcher.numbers():
                codes[stored(value)].add(matcher.code(value))
            for level, code in self.column.level_codes.items():
                if (spelled := spelled_number(level)) in known:
                    codes[stored(spelled)].add(code)
        return {value: _only(found) for value, found in codes.items() if np.isfinite(value)}


def spelled_number(text: str) -> float:
    """NaN if it spells none."""
    try:
        return float(text)
    except ValueError:
        return np.nan


def _only(codes: set[int]) -> int:
    return min(codes) if len(codes) == 1 and min(codes) >= 0 else UNSEEN


def _variants(level: str) -> Iterable[str]:
    for text in (level, unicodedata.normalize("NFKC", level), level_key(level)):
        yield from (text, text.lower(), text.upper(), text.title(), text.capitalize())
    if level.removeprefix("-").isdecimal():
        yield f"{level}.0"
    if level_key(midnight := f"{level} 00:00:00") == level and "-" in level[1:]:
        yield midnight
