"""Pieces of SQL that are the same in every dialect."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

FAN = 16  # Databases limit the depth of an expression, so long ones are trees this wide.


def case(subject: str, pairs: Iterable[tuple[object, object]], otherwise: object = "0") -> str:
    """With no `subject`, the first of each pair is a condition."""
    tests = " ".join(f"WHEN {key} THEN {value}" for key, value in pairs)
    if not tests:
        return str(otherwise)
    ending = "END" if otherwise == "NULL" else f"ELSE {otherwise} END"
    return " ".join(filter(None, ["CASE", subject, tests, ending]))


def when(condition: str, value: object, otherwise: object = "NULL") -> str:
    return case("", [(condition, value)], otherwise)


def coalesce(terms: Sequence[str]) -> str:
    return tree(terms, lambda few: f"COALESCE({', '.join(few)})")


def total(terms: Sequence[str]) -> str:
    return tree(terms or ["0"], lambda few: "(" + "\n    + ".join(few) + ")")


def tree(terms: Sequence[str], combine: Callable[[Sequence[str]], str]) -> str:
    while len(terms) > 1:
        groups = (terms[at : at + FAN] for at in range(0, len(terms), FAN))
        terms = [combine(few) if len(few) > 1 else few[0] for few in groups]
    return terms[0]


def number(value: Any) -> str:
    """An exponent marks a float, and the spare digit outweighs a parser's own rounding."""
    if isinstance(value, np.integer):
        return str(value)
    mantissa, exponent = f"{value:.17e}".split("e")
    return f"{mantissa.rstrip('0').rstrip('.')}e{int(exponent)}"
