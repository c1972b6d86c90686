"""Columns of delimited text that polars can parse as numbers while it splits the rows.

That saves making a string of each cell, but the spelling is lost. So it is done only where the
spelling could tell nothing more, and any block that casts doubt on that is split as text.
"""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from nearbayes.cells.parsing import proves_point

Types = dict[str, type[pl.DataType]]  # by the column's position

_PLAIN = re.compile(r"(?:-?\d*\.?\d+(?:[eE][-+]?\d+)?)?")
_WHOLE = re.compile(r"(?:0|-?[1-9][0-9]{0,8})?")
_STRETCH = 1 << 17  # bytes, whose masks stay in the cache


def likely_types(rows: Sequence[Sequence[str]], wanted: set[int]) -> list[Types]:
    """What to try, going by the first rows: the quickest first, and last no numbers at all."""
    decimals: Types = {}
    narrow: Types = {}
    for at, cells in enumerate(zip(*rows, strict=False)):
        if at not in wanted or not any(cells):
            continue
        if all(map(_WHOLE.fullmatch, cells)):
            narrow[str(at)] = pl.Int16 if max(map(len, cells)) < 4 else pl.Int32
        elif sum(map(proves_point, cells)) > 2 and all(map(_PLAIN.fullmatch, cells)):
            decimals[str(at)] = pl.Float64
    tries = [decimals | narrow, decimals | dict.fromkeys(narrow, pl.Int32), decimals, {}]
    return [types for at, types in enumerate(tries) if types not in tries[:at]]


def of_kind(types: Types, *kinds: type[pl.DataType]) -> set[str]:
    return {name for name, dtype in types.items() if dtype in kinds}


def all_plain(names: Iterable[str]) -> bool:
    return all(map(_PLAIN.fullmatch, names))


def whole_numbers_are_bare(data: bytes, separator: str) -> bool:
    """Whether no cell is like 007, +7, -0, "" or 7 and a space, so a number gives its text."""
    text = np.frombuffer(b"".join([b"\n", data, b"\n\n\n"]), np.uint8)
    present = {mark for mark in '+-" \t\v\f' if mark != separator and mark.encode() in data}
    stretches = (text[at : at + _STRETCH + 3] for at in range(0, len(data), _STRETCH))
    return not any(_has_odd_cell(stretch, separator, present) for stretch in stretches)


def _has_odd_cell(text: np.ndarray, separator: str, present: set[str]) -> bool:
    before, first, second, third = (slice(at, at - 3 or None) for at in range(4))
    edge, zero = (text == ord(separator)) | (text == ord("\n")), text == ord("0")
    odd = zero[first] & (text[second] - np.uint8(ord("0")) < 10)
    if '"' in present:
        edge |= (quote := text == ord('"'))
        odd |= quote[first] & quote[second] & edge[third]
    if "+" in present:
        odd |= text[first] == ord("+")
    if "-" in present:
        odd |= (text[first] == ord("-")) & zero[second] & (text[third] != ord("."))
    if any(map(str.isspace, present)):
        space = (text <= ord(" ")) & ~edge
        if (space[first] & edge[second]).any():
            return True
        odd |= space[first]
    return bool((odd & edge[before]).any())
