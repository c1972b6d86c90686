"""A table from whole number to level, so that an array of category numbers is encoded at once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nearbayes import kernels
from nearbayes.cells.matching import LevelMatcher
from nearbayes.core.codes import BLANK, UNSEEN
from nearbayes.core.messages import say
from nearbayes.core.threads import map_chunks
from nearbayes.data.factors import TABLE_CELLS, chunk_rows, for_kernel


@dataclass(frozen=True)
class IntegerCodes:
    lowest: int
    table: np.ndarray  # (columns, numbers from `lowest` up); the first and the last are UNSEEN

    @classmethod
    def of(cls, matchers: Sequence[LevelMatcher]) -> "IntegerCodes | None":
        """None unless every level that spells a number spells a whole one, in a narrow range."""
        spelled = [matcher.numbers() for matcher in matchers]
        numbers = set().union(*spelled)
        if not numbers or not all(abs(n) < 2**31 and n == int(n) for n in numbers):
            return None
        lowest = int(min(numbers)) - 1
        shape = (len(matchers), int(max(numbers)) + 2 - lowest)
        if shape[0] * shape[1] > TABLE_CELLS:
            return None
        table = np.full(shape, UNSEEN, np.int32)
        for row, matcher, own in zip(table, matchers, spelled, strict=True):
            row[[int(n) - lowest for n in own]] = [matcher.code(n) for n in own]
        return cls(lowest, table)

    def encode(self, block: np.ndarray, threads: int) -> np.ndarray:
        codes = np.empty(block.shape, np.int32)
        compiled = block.size > 10_000 and kernels.worth_loading(5e-9 * block.size)

        def translate(chunk: slice) -> None:
            if compiled:
                from nearbayes.kernels.encoding import translate_numbers

                translate_numbers(for_kernel(block[chunk]), self.lowest, self.table, codes[chunk])
            else:
                codes[chunk] = self._translated(block[chunk])

        map_chunks(translate, len(block), chunk_rows(block), threads, say("Encoding"))
        return codes

    def _translated(self, block: np.ndarray) -> np.ndarray:
        columns, span = self.table.shape
        inside = np.fmin(np.fmax(block, self.lowest, dtype=np.float64), self.lowest + span - 1)
        whole = inside.astype(np.intp)
        codes = self.table[np.arange(columns), whole - self.lowest]
        if block.dtype.kind == "f":
            codes[whole != block] = UNSEEN
            codes[np.isnan(block)] = BLANK
        return codes
