"""The levels of a category or a label, which files spell in several ways: no, No, 0, false.

In training, `find_case_variants` merges the spellings. Afterwards a `LevelMatcher` finds the level
that a new value means.
"""

import re
from collections import Counter, defaultdict
from functools import cached_property

import numpy as np
import polars as pl

from nearbayes.cells.enums import enum_values
from nearbayes.cells.names import normalize
from nearbayes.core.codes import UNSEEN
from nearbayes.core.errors import notify
from nearbayes.core.messages import say

# Each pair is false and true, as `level_key` spells them.
BOOLEAN_PAIRS = (
    ("false", "true"),
    ("0", "1"),
    ("no", "yes"),
    ("n", "y"),
    ("f", "t"),
    ("否", "是"),
)
MAX_SPELLINGS = 10_000  # A column with more distinct cells holds identifiers or free text.

_MAX_SHOWN_VARIANTS = 5
_TRAILING_ZEROS = re.compile(r"([-\d]+)(?:\.0+| 00:00:00)")
_NUMBER = re.compile(r"[-+]?(\d{1,40}(\.\d*)?|\.\d+)(e[-+]?\d+)?")
_WHOLE_FLOAT = re.compile(r"(-?\d+)\.0+")
_FULL_WIDTH_TO_ASCII = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_SHORT_WORDS = {"no", "ok", "on", "up", "ja", "si", "sí", "да"}
_GENOTYPE = re.compile(r"(?:([a-z])[/|]?\1[ /;]?)+")


def level_text(value: object) -> str:
    """A category's value as text, so that 3, 3.0 and a file's "3" are one level."""
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return str(value)


def level_key(text: str) -> str:
    """The normalized text, without the ".0" or the "00:00:00" that only some programs write."""
    normalized = normalize(text)
    match = _TRAILING_ZEROS.fullmatch(normalized)
    return match[1] if match else normalized


class LevelMatcher:
    """Finds a value's level: by exact text, then by `level_key` or number, then as a boolean."""

    def __init__(self, level_codes: dict[str, int]) -> None:
        self._exact_codes = level_codes

    def code(self, value: object) -> int:
        """The level's code, or UNSEEN if the value matches no level or several."""
        code = self._exact_codes.get(level_text(value))
        if code is not None:
            return code
        # A frame that holds the number 7 no longer knows whether its file said 7, 007 or 7.00.
        key = value if isinstance(value, int | float) else level_key(str(value))
        return self._loose_codes.get(key, self.boolean_codes.get(key, UNSEEN))

    def numbers(self) -> list[float]:
        """The numbers that match a level."""
        keys = self._loose_codes | self.boolean_codes
        return [key for key in keys if isinstance(key, int | float)]

    @cached_property
    def boolean_codes(self) -> dict[object, int]:
        """If the levels are one of `BOOLEAN_PAIRS`, their codes by every spelling of a boolean.

        Next to a third level, such as "unknown", 1 and y could mean anything. Then only true and
        false match yes and no.
        """
        keys = {level_key(level) for level in self._exact_codes}
        for pair in BOOLEAN_PAIRS:
            if keys <= set(pair):
                synonyms = [*BOOLEAN_PAIRS, (0, 1)]
            elif pair == ("no", "yes") and keys > set(pair):
                synonyms = [("false", "true")]
            else:
                continue
            codes: dict[object, int] = {}
            for synonym_pair in synonyms:
                for spelling, key in zip(synonym_pair, pair, strict=True):
                    if key in keys:
                        codes[spelling] = self._loose_codes[key]
            return codes
        return {}

    @cached_property
    def _loose_codes(self) -> dict[object, int]:
        """Codes by `level_key`, and by value for levels that are numbers. A clash is UNSEEN."""
        codes: dict[object, int] = {}
        for level, code in self._exact_codes.items():
            text = level_key(level)
            for key in (text, _as_number(text)):
                codes[key] = UNSEEN if key in codes else code
        return codes


def _as_number(text: str) -> float | None:
    if _NUMBER.fullmatch(text):
        return int(text) if text.isdecimal() else float(text)
    return {"false": 0, "true": 1}.get(text)


def find_case_variants(counts: Counter[str], *, is_target: bool) -> dict[str, str]:
    """Map each rarer spelling of a level to its most frequent one. Ties go by sort order.

    Spellings are of one level if they differ only in spacing, character width or, for words, case.
    """
    mostly_distinct = len(counts) > 20 and 2 * len(counts) > counts.total()
    if mostly_distinct and not is_target:  # Identifiers or free text.
        return {}
    cleaned = {spelling: _clean(spelling, is_target) for spelling in counts}
    if len({text.casefold() for text in cleaned.values()}) == len(counts):
        return {}
    case_insensitive = _case_insensitive_words(set(cleaned.values()))
    groups = defaultdict(list)
    for spelling in sorted(counts, key=lambda spelling: (-counts[spelling], spelling)):
        text = cleaned[spelling]
        key = text.casefold() if text.casefold() in case_insensitive else text
        groups[key].append(spelling)
    replacements: dict[str, str] = {}
    for most_frequent, *variants in groups.values():
        replacements |= dict.fromkeys(variants, most_frequent)
    return replacements


def replace_variants(column: pl.Series, replacements: dict[str, str]) -> pl.Series:
    """Apply the result of `find_case_variants` to a String or an Enum column."""
    values = enum_values(column).alias("").replace(replacements)
    if column.dtype == pl.Enum:
        merged_dtype = pl.Enum(values.unique(maintain_order=True))
        values = values.cast(merged_dtype).gather(column.to_physical())
    return values.alias(column.name)


def warn_case_variants(column: str, replacements: dict[str, str]) -> None:
    pairs = [
        f"{variant[:40]!r} → {level[:40]!r}" for variant, level in sorted(replacements.items())
    ]
    if len(pairs) > _MAX_SHOWN_VARIANTS:
        pairs = [*pairs[:_MAX_SHOWN_VARIANTS], "..."]
    notify(
        say(
            "Column {column}: spellings that differ only in case or form were read as one: "
            "{pairs}. To keep them apart, use --keep-case (keep_case= in Python).",
            column=column,
            pairs=", ".join(pairs),
        )
    )


def _clean(spelling: str, is_target: bool) -> str:
    """With ASCII for full-width characters and single spaces. As a label, 1.0 is 1."""
    text = " ".join(spelling.translate(_FULL_WIDTH_TO_ASCII).split())
    if is_target and (match := _WHOLE_FLOAT.fullmatch(text)):
        return match[1]
    return text


def _case_insensitive_words(values: set[str]) -> set[str]:
    """The words that occur in several cases, in lower case. Empty for a column of codes."""
    n_cases = Counter(value.casefold() for value in values)
    in_several_cases = {text for text, count in n_cases.items() if count > 1}
    words = set(filter(_is_word, in_several_cases))
    if not words or 2 * len(words) < len(in_several_cases) or _are_codes(values):
        return set()
    return words


def _is_word(text: str) -> bool:
    """Case is meaningful in short codes and genotypes: a is not A, and Aa is not aa."""
    n_letters = sum(character.islower() for character in text)
    return text in _SHORT_WORDS or (n_letters > 2 and not _GENOTYPE.fullmatch(text))


def _are_codes(values: set[str]) -> bool:
    """Whether the values have one length, and many have capitals where a word would not."""
    n_mixed_case = sum(
        value not in (value.lower(), value.upper(), value.capitalize())
        for value in values
        if value.isalnum()
    )
    n_of_usual_length = max(Counter(map(len, values)).values())
    return n_mixed_case >= max(2, len(values) / 4) and n_of_usual_length >= 0.9 * len(values)
