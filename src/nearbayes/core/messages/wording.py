"""Phrases that more than one command prints."""

import math
from collections.abc import Iterable, Sequence

from nearbayes.core.messages import say


def column_kind(kind: str) -> str:
    return {
        "number": say("number"),
        "category": say("category"),
        "date": say("date"),
        "text": say("text"),
        "sparse": say("sparse"),
    }[kind]


def value_range(low: float | str, high: float | str) -> str:
    if not (isinstance(low, str) or isinstance(high, str)):
        span = high - low
        low, high = _rounded(low, span), _rounded(high, span)
    return say("{low} to {high}", low=low, high=high)


def _rounded(end: float, span: float) -> str:
    """As a person would: to four figures, or more if it takes them to tell the ends apart."""
    if end and 0 < span < math.inf:
        end = round(end, max(0, 3 - math.floor(math.log10(min(span, abs(end))))))
    return f"{end:.12g}"


def join_with_and(names: Iterable[str]) -> str:
    *others, last = names
    return say(", ").join(others) + say(" and ") + last if others else last


def quoted_list(items: Sequence[object], most: int = 5) -> str:
    """The first few, each as Python would quote it."""
    return ", ".join([*map(repr, items[:most]), *["…"] * (len(items) > most)])
