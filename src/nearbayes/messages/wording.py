"""Phrases that more than one command prints."""

from collections.abc import Sequence

from nearbayes.messages import say


def column_kind(kind: str) -> str:
    return {
        "number": say("number"),
        "category": say("category"),
        "date": say("date"),
        "text": say("text"),
    }[kind]


def value_range(low: float | str, high: float | str) -> str:
    low, high = (end if isinstance(end, str) else f"{end:.12g}" for end in (low, high))
    return say("{low} to {high}", low=low, high=high)


def listed(items: Sequence[object], most: int = 5) -> str:
    """The first few, each as Python would quote it."""
    return ", ".join([*map(repr, items[:most]), *["…"] * (len(items) > most)])
