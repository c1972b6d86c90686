"""A user's text with some stretches marked, for or against."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_WHOLE, _MARGIN = 400, 24  # characters: a longer text keeps only those around its marks


class Mark(NamedTuple):
    start: int
    end: int
    strength: float


class MarkedText(NamedTuple):
    text: str
    marks: list[Mark]  # in order, and apart

    def pieces(self) -> Iterator[tuple[str, float | None]]:
        """On one line, each with its strength if it is marked."""
        done = 0
        for start, end, strength in self.marks:
            yield self._between(done, start), None
            yield re.sub(r"\s+", " ", self.text[max(start, done) : end]), strength
            done = end
        yield self._between(done, len(self.text)), None

    def _between(self, start: int, end: int) -> str:
        gap = re.sub(r"\s+", " ", self.text[start:end])
        if len(self.text) <= _WHOLE or len(gap) <= 3 * _MARGIN:
            return gap
        # Without the words that the cuts fall in.
        before = re.sub(r" [!-~]*$", "", gap[:_MARGIN]) if start else ""
        after = re.sub(r"^[!-~]* ", "", gap[-_MARGIN:]) if end < len(self.text) else ""
        return f"{before} … {after}".lstrip(" " * (not start))
