"""Labels and categories that a file spells in several ways, such as no and No."""

import re
from collections import Counter, defaultdict

import polars as pl

from nearbayes.cells.enums import enum_values
from nearbayes.core.errors import notify
from nearbayes.core.messages import say

MOST_SPELLINGS = 10_000  # A column with more holds identifiers or texts.
_SHOWN = 5
_NARROW = {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)}
_SHORT_WORDS = {"no", "ok", "on", "up", "ja", "si", "sí", "да"}
_GENOTYPE = re.compile(r"(?:([a-z])[/|]?\1[ /;]?)+")
_WHOLE = re.compile(r"(-?\d+)\.0+")


def usual_spellings(counts: Counter[str], *, labels: bool) -> dict[str, str]:
    """For each rarer spelling of a value, the commonest one. A tie goes to the first in order."""
    if not labels and len(counts) > 20 and 2 * len(counts) > counts.total():
        return {}  # Identifiers or texts.
    tidied = {spelling: _tidied(spelling, labels) for spelling in counts}
    if len({text.casefold() for text in tidied.values()}) == len(counts):
        return {}
    caseless = _caseless(set(tidied.values()))
    groups = defaultdict(list)
    for spelling in sorted(counts, key=lambda spelling: (-counts[spelling], spelling)):
        text = tidied[spelling]
        groups[text.casefold() if text.casefold() in caseless else text].append(spelling)
    return {rarer: usual for usual, *others in groups.values() for rarer in others}


def respelled(text: pl.Series, usual: dict[str, str]) -> pl.Series:
    values = enum_values(text).alias("").replace(usual)
    if text.dtype == pl.Enum:
        values = values.cast(pl.Enum(values.unique(maintain_order=True))).gather(text.to_physical())
    return values.alias(text.name)


def tell_respelled(column: str, usual: dict[str, str]) -> None:
    pairs = [f"{rarer[:40]!r} → {usual[rarer][:40]!r}" for rarer in sorted(usual)]
    notify(
        say(
            "Column {column}: spellings that differ only in case or form were read as one: "
            "{pairs}. To keep them apart, use --keep-case (keep_case= in Python).",
            column=column,
            pairs=", ".join(pairs[:_SHOWN] + ["..."] * (len(pairs) > _SHOWN)),
        )
    )


def _tidied(spelling: str, is_label: bool) -> str:
    text = " ".join(spelling.translate(_NARROW).split())
    return whole[1] if is_label and (whole := _WHOLE.fullmatch(text)) else text


def _caseless(values: set[str]) -> set[str]:
    """In lower case, the words that occur in several cases. None in a column of codes."""
    folded = Counter(value.casefold() for value in values)
    varied = {text for text, count in folded.items() if count > 1}
    words = set(filter(_is_word, varied))
    if not words or 2 * len(words) < len(varied) or _are_codes(values):
        return set()
    return words


def _is_word(text: str) -> bool:
    """Case tells a from A, and Aa from aa."""
    letters = sum(character.islower() for character in text)
    return text in _SHORT_WORDS or (letters > 2 and not _GENOTYPE.fullmatch(text))


def _are_codes(values: set[str]) -> bool:
    """Whether the values have one length, and many have capitals where a word would not."""
    irregular = sum(
        value not in (value.lower(), value.upper(), value.capitalize())
        for value in values
        if value.isalnum()
    )
    commonest_length = max(Counter(map(len, values)).values())
    return irregular >= max(2, len(values) / 4) and commonest_length >= 0.9 * len(values)
