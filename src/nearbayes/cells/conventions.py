"""How a table writes its numbers and dates, and the vote that decides it.

A *notation* is a decimal mark ("." or ",") or a date order ("dmy" or "mdy"). Cells such as 1,234
and 01/02/2024 are *ambiguous*: the two notations give different values. A cell that only one
notation can parse, such as 1,5 or 31/01/2024, is a *vote* for it. Votes are counted so that a
typo cannot change how the rest of its column is read.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Literal, NamedTuple

from nearbayes.core.errors import InputError
from nearbayes.core.messages import say

Kind = Literal["number", "category", "date"]

OTHER_NOTATION = {".": ",", ",": ".", "dmy": "mdy", "mdy": "dmy"}


@dataclass(frozen=True)
class Conventions:
    """How a table's cells are written. A model saves these fields, to read new rows alike."""

    decimal: str | None = None  # None if not known
    date_order: str | None = None
    missing: tuple[str, ...] | None = None  # None for the default missing values
    units: dict[str, str] = field(default_factory=dict)  # by column, such as kg or $
    by_column: dict[str, str] = field(default_factory=dict)  # notations, if the columns disagree
    headers: dict[str, str] = field(default_factory=dict)  # as written, for renamed columns

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(
                say(
                    "The decimal mark (--decimal) is '.' or ',', not {value!r}.", value=self.decimal
                )
            )
        if self.date_order not in (None, "dmy", "mdy", "ymd"):
            raise InputError(
                say(
                    "The date order (--date-order) is dmy, mdy or ymd, not {value!r}.",
                    value=self.date_order,
                )
            )
        if not set(self.by_column.values()) <= set(OTHER_NOTATION):
            raise ValueError(self.by_column)
        if self.missing is not None:
            is_list = isinstance(self.missing, Iterable) and not isinstance(self.missing, str)
            words = self.missing if is_list else [self.missing]
            object.__setattr__(self, "missing", tuple(str(word).strip() for word in words))

    def missing_values(self, overrides: "Conventions") -> tuple[str, ...] | None:
        return self.missing if overrides.missing is None else overrides.missing

    def table_notation(self, kind: Kind) -> str | None:
        """The decimal mark of the number columns, or the order of the date columns."""
        return self.decimal if kind == "number" else self.date_order

    def notation(self, name: str, kind: Kind) -> str | None:
        """One column's decimal mark or date order."""
        return self.by_column.get(name) or self.table_notation(kind)


class NotationChange(IntEnum):
    """Whether new rows are read in the other notation. One more row moves this one step at most.

    So one typo can lead to an error, but can never change another row's value in silence.
    """

    KEEP = 0
    UNCLEAR = 1
    SWITCH = 2


class NotationVotes(NamedTuple):
    """One column's votes between two notations."""

    votes: Counter[str]
    n_ambiguous: int
    n_rows: int
    default: str  # the notation to assume if there are no votes
    few_rows: int = 2  # In so few rows, a single unopposed vote is not taken for a typo.

    @property
    def leader(self) -> str | None:
        """The notation with more votes, or None for a tie."""
        other = OTHER_NOTATION[self.default]
        if self.votes[other] == self.votes[self.default]:
            return None
        return other if self.votes[other] > self.votes[self.default] else self.default

    @property
    def winner(self) -> str | None:
        """The leader, unless its votes could be typos."""
        if self.leader is None or self.are_typos(self.leader):
            return None
        return self.leader

    @property
    def is_mixed(self) -> bool:
        """Whether both notations have too many votes to be typos."""
        return len(self.votes) > 1 and not any(map(self.are_typos, self.votes))

    def are_typos(self, notation: str) -> bool:
        """Whether its votes are a single cell, are outvoted 4 to 1, or are at most 2% of all."""
        n_for = self.votes[notation]
        n_against = self.votes[OTHER_NOTATION[notation]]
        if n_for == 1 and self.n_rows > (2 if n_against else self.few_rows):
            return True
        return 4 * n_for <= n_against or 50 * n_for <= self.votes.total() + self.n_ambiguous

    def change_from(self, current: str) -> NotationChange:
        other = OTHER_NOTATION[current]
        if self.are_typos(other):
            return NotationChange.KEEP
        n_for = self.votes[other]
        fraction = n_for / (self.votes.total() + self.n_ambiguous)
        min_fraction = 0.25 if n_for < 8 else 0.05
        if n_for <= 2 * self.votes[current] or fraction < min_fraction:
            return NotationChange.UNCLEAR
        # SWITCH must be at least two rows away from KEEP.
        one_fewer = self._replace(votes=self.votes - Counter([other]), n_rows=self.n_rows - 1)
        one_against = self._replace(votes=self.votes + Counter([current]), n_rows=self.n_rows + 1)
        if one_fewer.are_typos(other) or one_against.are_typos(other):
            return NotationChange.UNCLEAR
        return NotationChange.SWITCH


def training_notations(columns: Mapping[str, NotationVotes]) -> dict[str, str | None]:
    """Each column's winner. A column with none follows the others, if they all agree."""
    winners = {name: votes.winner for name, votes in columns.items()}
    distinct = set(winners.values()) - {None}
    unanimous = distinct.pop() if len(distinct) == 1 else None
    return {name: winner or unanimous for name, winner in winners.items()}


def notation_changes(
    columns: Mapping[str, NotationVotes], current: Mapping[str, str]
) -> dict[str, NotationChange]:
    """For new rows. Columns that share a notation switch together, unless their cells object."""
    separate = {name: votes.change_from(current[name]) for name, votes in columns.items()}
    strongest = dict.fromkeys(current.values(), NotationChange.KEEP)
    for name, change in separate.items():
        strongest[current[name]] = max(strongest[current[name]], change)

    changes = {}
    for name, column in columns.items():
        n_objections = column.votes[current[name]]
        if n_objections < 2:
            allowed = NotationChange.SWITCH
        elif n_objections == 2:
            allowed = NotationChange.UNCLEAR
        else:
            allowed = NotationChange.KEEP
        following_others = min(strongest[current[name]], allowed)
        changes[name] = max(separate[name], following_others)
    return changes
