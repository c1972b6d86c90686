"""Matching names and category values across letter case, spaces and full-width forms."""

import difflib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from nearbayes.core.codes import UNSEEN
from nearbayes.core.errors import InputError
from nearbayes.core.messages import say

_PADDED = re.compile(r"([-\d]+)(?:\.0+| 00:00:00)")
_NUMBER = re.compile(r"[-+]?(\d{1,40}(\.\d*)?|\.\d+)(e[-+]?\d+)?")
_LISTED_NAMES = 12
# Each pair is false and true, as `level_key` has them.
TRUTH_PAIRS = (("false", "true"), ("0", "1"), ("no", "yes"), ("n", "y"), ("f", "t"), ("否", "是"))


def _fold(text: str) -> str:
    """The form that two spellings of the same thing share."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def match_columns(
    wanted: Sequence[str], present: Sequence[str], *, where: str | None = None
) -> dict[str, str]:
    """For each wanted name, its spelling in `present`. An absent one is an error."""
    found = find_columns(wanted, present)
    absent = [name for name in wanted if name not in found]
    if absent:
        taken = set(found.values())
        spare = [name for name in present if name not in taken]
        raise InputError(_absence(absent, spare, present, where or say("the table")))
    return found


def find_columns(wanted: Sequence[str], present: Sequence[str]) -> dict[str, str]:
    """As `match_columns`, leaving out the names that are absent or could mean two columns."""
    exact = set(wanted).intersection(present)
    found = {name: name for name in wanted if name in exact}
    if len(found) < len(wanted):
        spare = _grouped((name for name in present if name not in exact), _name_key)
        unmatched = dict.fromkeys(name for name in wanted if name not in exact)
        for key, names in _grouped(unmatched, _name_key).items():
            if len(names) == len(spare[key]) == 1:
                found[names[0]] = spare[key][0]
    return {name: found[name] for name in wanted if name in found}


def column_position(column: object, names: Sequence[str], argument: str) -> int:
    """The position of a column that the user gave in `argument`, by name or by position."""
    if isinstance(column, str):
        where = say("the table ({argument})", argument=argument)
        return names.index(match_columns([column], names, where=where)[column])
    if isinstance(column, int | np.integer) and -len(names) <= column < len(names):
        return int(column) % len(names)
    raise InputError(
        say(
            "{argument} holds {column!r}. Give column names, or positions from 0 to {last}.",
            argument=argument,
            column=column,
            last=len(names) - 1,
        )
    )


def column_positions(chosen: Any, names: Sequence[str], argument: str) -> set[int]:
    """Read a choice of columns: one, several, a mask with an entry for each, or "all"."""
    if chosen is None:
        return set()
    if isinstance(chosen, str) and chosen == "all" and chosen not in names:
        return set(range(len(names)))
    items = [chosen] if isinstance(chosen, str) or not np.iterable(chosen) else list(chosen)
    if not any(isinstance(item, bool | np.bool_) for item in items):
        return {column_position(item, names, argument) for item in items}
    if len(items) != len(names):
        raise InputError(
            say(
                "{argument} is a mask of {given} for {count} columns. Give one entry a column, a "
                'list of names or positions, or "all".',
                argument=argument,
                given=len(items),
                count=len(names),
            )
        )
    return {position for position, item in enumerate(items) if item}


def chosen_names(chosen: Any, names: Sequence[str], argument: str) -> set[str]:
    return {names[position] for position in column_positions(chosen, names, argument)}


def level_text(value: object) -> str:
    """A category's value as text, so that 3, 3.0 and a file's "3" are one level."""
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


class LevelMatcher:
    """Finds the level that a value means."""

    def __init__(self, level_codes: dict[str, int]) -> None:
        self._exact = level_codes

    def code(self, value: object) -> int:
        """UNSEEN if no level could be meant, or several."""
        if (code := self._exact.get(level_text(value))) is not None:
            return code
        # A frame that holds 7 has forgotten whether its file said 7, 007 or 7.00.
        key = value if isinstance(value, int | float) else level_key(str(value))
        return self._loose.get(key, self.truths.get(key, UNSEEN))

    def numbers(self) -> list[float]:
        """The numbers that levels spell."""
        return [key for key in self._loose | self.truths if isinstance(key, int | float)]

    @cached_property
    def truths(self) -> dict[object, int]:
        """Codes by the other ways to write true and false, if the levels are one such pair.

        Beside a third level, such as "unknown", 1 and y could mean anything, and only true and
        false find yes and no.
        """
        keys = {level_key(level) for level in self._exact}
        for pair in TRUTH_PAIRS:
            if keys <= set(pair):
                spellings = [*TRUTH_PAIRS, (0, 1)]
            elif pair == ("no", "yes") and keys > set(pair):
                spellings = [TRUTH_PAIRS[0]]
            else:
                continue
            return {
                spelling: self._loose[level]
                for other in spellings
                for spelling, level in zip(other, pair, strict=True)
                if level in keys
            }
        return {}

    @property
    def boolean_codes(self) -> dict[object, int]:
        return self.truths

    @cached_property
    def _loose(self) -> dict[object, int]:
        """Codes by folded text, and by value for the levels that spell a number."""
        codes: dict[object, int] = {}
        for level, code in self._exact.items():
            text = level_key(level)
            for key in (text, _spelled_number(text)):
                codes[key] = UNSEEN if key in codes else code
        return codes


def _spelled_number(text: str) -> float | None:
    if _NUMBER.fullmatch(text):
        return int(text) if text.isdecimal() else float(text)
    return {"false": 0, "true": 1}.get(text)


def level_key(text: str) -> str:
    """Folded, and without the ".0" or the midnight that some programs write and others do not."""
    folded = _fold(text)
    return padded[1] if (padded := _PADDED.fullmatch(folded)) else folded


def _name_key(name: str) -> str:
    # A full-width bracket brings its own space, so "mass (g)" is retyped as "mass（g）".
    return _fold(name).replace(" ", "")


def _grouped(names: Iterable[str], key: Callable[[str], str]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for name in names:
        groups[key(name)].append(name)
    return groups


def _absence(absent: list[str], spare: list[str], present: Sequence[str], where: str) -> str:
    problem = say("There is no column {name!r} in {where}", name=absent[0], where=where)
    problem += say(", nor {names}", names=_listed(absent[1:])) if absent[1:] else ""
    by_key = _grouped(spare, _name_key)
    if nearest := difflib.get_close_matches(_name_key(absent[0]), by_key, n=1, cutoff=0.5):
        names = say(" or ").join(map(repr, by_key[nearest[0]]))
        return say(
            "{problem}. Did you mean {names}? Make the names agree.", problem=problem, names=names
        )
    return say(
        "{problem}. Its columns are {names}. Add the column, or correct the name.",
        problem=problem,
        names=_listed(present),
    )


def _listed(names: Sequence[str]) -> str:
    shown, more = ", ".join(map(repr, names[:_LISTED_NAMES])), len(names) - _LISTED_NAMES
    return say("{names} and {count:,} more", names=shown, count=more) if more > 0 else shown
