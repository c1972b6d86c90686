"""Column names: matching them across spellings, selecting by them, and what they suggest."""

import difflib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from nearbayes.core.errors import InputError
from nearbayes.core.messages import say

_MAX_LISTED_NAMES = 12
# Matched against the result of `name_words`.
_TIME_NAME = re.compile(
    r"(.* )?(year|yr|quarter|qtr|month|week|day|period|date|time|datetime|timestamp|epoch|ts|dt|"
    r"when|created|updated|modified|recorded|logged|ym|ymd|yyyymm|yyyymmdd|yearmonth|yearweek|"
    r"\w+ed (at|on)|as of)( (utc|local|s|ms|sec|seconds|unix|key|id|num|start|end))?|"
    r"(date|time|timestamp|epoch|unix) .*|\w+(date|timestamp)|(unix|start|end|event|create)time|"
    r".*(日期|时间|时刻|年份|年度|年月|月份|月度|季度|周次|账期|期间|时间戳)|[年月周日期]"
)


def normalize(text: str) -> str:
    """The text without differences of letter case, spacing or character width."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def name_words(name: str) -> str:
    """The name in lower case, with one space between its words: signUp_date is "sign up date"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", name))
    return " ".join(re.findall(r"[^\W_]+", spaced.lower()))


def suggests_time(name: str) -> bool:
    return bool(_TIME_NAME.fullmatch(name_words(name)))


def find_columns(wanted: Sequence[str], present: Sequence[str]) -> dict[str, str]:
    """Map each wanted name to its spelling in `present`, preferring an exact match.

    Names that are absent, or that could mean two columns, are left out.
    """
    exact = set(wanted).intersection(present)
    matches = {name: name for name in wanted if name in exact}
    if len(matches) < len(wanted):
        candidates = _group_by_key(name for name in present if name not in exact)
        unmatched = dict.fromkeys(name for name in wanted if name not in exact)
        for key, names in _group_by_key(unmatched).items():
            if len(names) == 1 and len(candidates[key]) == 1:
                matches[names[0]] = candidates[key][0]
    return {name: matches[name] for name in wanted if name in matches}


def match_columns(
    wanted: Sequence[str], present: Sequence[str], *, where: str | None = None
) -> dict[str, str]:
    """Like `find_columns`, but an absent name is an error. `where` names the table in it."""
    matches = find_columns(wanted, present)
    absent = [name for name in wanted if name not in matches]
    if absent:
        matched = set(matches.values())
        unmatched = [name for name in present if name not in matched]
        raise _absent_columns_error(absent, unmatched, present, where or say("the table"))
    return matches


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


def column_positions(selection: Any, names: Sequence[str], argument: str) -> set[int]:
    """The positions of a selection: one column, several, a boolean mask, "all" or None."""
    if selection is None:
        return set()
    if isinstance(selection, str) and selection == "all" and selection not in names:
        return set(range(len(names)))
    is_single = isinstance(selection, str) or not np.iterable(selection)
    items = [selection] if is_single else list(selection)
    is_mask = any(isinstance(item, bool | np.bool_) for item in items)
    if not is_mask:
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


def chosen_names(selection: Any, names: Sequence[str], argument: str) -> set[str]:
    """Like `column_positions`, but gives names."""
    return {names[position] for position in column_positions(selection, names, argument)}


def _name_key(name: str) -> str:
    # Spaces are dropped because a full-width bracket has its own: "mass (g)" becomes "mass（g）".
    return normalize(name).replace(" ", "")


def _group_by_key(names: Iterable[str]) -> defaultdict[str, list[str]]:
    groups = defaultdict(list)
    for name in names:
        groups[_name_key(name)].append(name)
    return groups


def _absent_columns_error(
    absent: list[str], unmatched: list[str], present: Sequence[str], where: str
) -> InputError:
    problem = say("There is no column {name!r} in {where}", name=absent[0], where=where)
    if len(absent) > 1:
        problem += say(", nor {names}", names=_list_names(absent[1:]))
    candidates = _group_by_key(unmatched)
    closest = difflib.get_close_matches(_name_key(absent[0]), candidates, n=1, cutoff=0.5)
    if closest:
        return InputError(
            say(
                "{problem}. Did you mean {names}? Make the names agree.",
                problem=problem,
                names=say(" or ").join(map(repr, candidates[closest[0]])),
            )
        )
    return InputError(
        say(
            "{problem}. Its columns are {names}. Add the column, or correct the name.",
            problem=problem,
            names=_list_names(present),
        )
    )


def _list_names(names: Sequence[str]) -> str:
    shown = ", ".join(map(repr, names[:_MAX_LISTED_NAMES]))
    if len(names) <= _MAX_LISTED_NAMES:
        return shown
    return say("{names} and {count:,} more", names=shown, count=len(names) - _MAX_LISTED_NAMES)
