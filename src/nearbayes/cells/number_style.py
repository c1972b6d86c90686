"""Writing new numbers as the other cells of their column are written: 1,5 or $1,200 or 12.5%."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from nearbayes.cells import parsing

_MAX_EXAMPLES = 2000
_SEPARATORS = ".,' ’\u00a0\u202f\u2009"
_NUMBER = re.compile(rf"(\D*?)([.,]?\d(?:[\d{_SEPARATORS}]*\d)?)(\D*)")
_SCIENTIFIC = re.compile(r"[-+]?[\d.,]+[eE][-+]?\d+")
_FACTORS = {"%": 1e-2, "％": 1e-2, "‰": 1e-3, "万": 1e4, "亿": 1e8}


class _WrittenNumber(NamedTuple):
    prefix: str  # with any sign
    whole: str  # with any separators of thousands
    fraction: str
    suffix: str
    factor: float  # that the suffix stands for

    @classmethod
    def of(cls, cell: str, value: float, mark: str) -> "_WrittenNumber | None":
        """None unless the cell, read with this decimal mark, is that value."""
        match = _NUMBER.fullmatch(cell)
        if not match:
            return None
        prefix, digits, suffix = match.groups()
        whole, _, fraction = digits.partition(mark)
        if fraction and not fraction.isdecimal():
            return None
        factor = next((factor for sign, factor in _FACTORS.items() if sign in suffix), 1.0)
        magnitude = float(f"0{_digits(whole)}.{fraction}") * factor
        if not math.isclose(magnitude, abs(value), rel_tol=1e-9):
            return None
        return cls(prefix, whole, fraction, suffix, factor)


class NumberStyle:
    """The notation of one column.

    A new number takes its currency, unit and form of sign from the cell that is nearest to it in
    value, and its decimals, separators and leading zeros from the column as a whole.

    Args:
        cells: The column's text, without its blanks.
        values: The number that each of those was read as.
        mark: The decimal mark to use if no cell shows one.
    """

    def __init__(self, cells: Sequence[str], values: np.ndarray, mark: str) -> None:
        table = pl.DataFrame({"cell": pl.Series(cells, dtype=pl.String), "value": values})
        table = table.with_columns(pl.col("cell").str.strip_chars()).unique().sort("value", "cell")
        # A cell such as <5 says more than its value, so it is no example.
        table = table.filter(~parsing.to_half_width(table["cell"]).str.contains(parsing.BOUND))
        table = table.gather_every(table.height // _MAX_EXAMPLES + 1)
        self._cells = table["cell"].to_list()
        self._values = table["value"].to_numpy()
        readings = {
            candidate: [_WrittenNumber.of(cell, value, candidate) for cell, value in table.rows()]
            for candidate in (mark, "," if mark == "." else ".")
        }
        self._mark = min(readings, key=lambda candidate: readings[candidate].count(None))
        self._examples = readings[self._mark]
        written = list(filter(None, self._examples))
        self._decimals: dict[float, set[int]] = {}
        for number in written:
            self._decimals.setdefault(number.factor, set()).add(len(number.fraction))
        self._separator = _thousands_separator(written)
        widths = {len(number.whole) for number in written}
        self._width = widths.pop() if len(widths) == 1 and _has_leading_zeros(written) else 0

    def write(self, values: np.ndarray) -> list[str]:
        distinct, positions = np.unique(values, return_inverse=True)
        texts = list(map(self._text, distinct.tolist()))
        return [texts[position] for position in positions]

    def _text(self, value: float) -> str:
        if not self._cells:
            return self._plain(value)
        nearest = self._nearest(value)
        example = self._examples[nearest]
        if example is None:
            cell = self._cells[nearest]
            # For a form that is not made of one number, such as 1:30, the nearest cell is used.
            return self._plain(value) if _SCIENTIFIC.fullmatch(cell) else cell
        decimals = self._decimals[example.factor]
        magnitude = abs(value)
        if example.factor > 1:
            magnitude = round(magnitude / example.factor, max(decimals))
        elif example.factor < 1:
            magnitude = float(f"{magnitude / example.factor:.14g}")
        whole, _, fraction = np.format_float_positional(magnitude, trim="-").partition(".")
        if self._separator:
            whole = f"{int(whole):,}".replace(",", self._separator)
        fraction = fraction.ljust(min(decimals), "0")
        digits = whole.zfill(self._width) + (self._mark + fraction if fraction else "")
        if (value < 0) != (self._values[nearest] < 0):  # No cell shows how this sign is written.
            return "-" * (value < 0) + example.prefix.strip("+-−－(") + digits + _unsigned(example)
        return example.prefix + digits + example.suffix

    def _nearest(self, value: float) -> int:
        """The position of the nearest example, of the same sign if there is one."""
        above = min(int(self._values.searchsorted(value)), len(self._values) - 1)

        def gap(position: int) -> tuple[bool, float]:
            other = float(self._values[position])
            return (other < 0) != (value < 0), abs(other - value)

        return min(max(above - 1, 0), above, key=gap)

    def _plain(self, value: float) -> str:
        return repr(value).removesuffix(".0").replace(".", self._mark)


def _digits(text: str) -> str:
    return "".join(filter(str.isdecimal, text))


def _unsigned(number: _WrittenNumber) -> str:
    return number.suffix.rstrip("-)")


def _thousands_separator(numbers: list[_WrittenNumber]) -> str:
    """That of most of the numbers which are long enough for one. It may be none."""
    separators = Counter(
        next((character for character in number.whole if not character.isdecimal()), "")
        for number in numbers
        if len(number.whole) > 3
    )
    return separators.most_common(1)[0][0] if separators else ""


def _has_leading_zeros(numbers: list[_WrittenNumber]) -> bool:
    return any(len(number.whole) > 1 and number.whole[0] == "0" for number in numbers)
