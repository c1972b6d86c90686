"""Which way to read the cells that can be read in two, such as 1,234 and 01/02/2024.

The cells that only one way can read are counted, so that a typo is outvoted.
"""

from collections import Counter
from collections.abc import Mapping
from enum import IntEnum
from typing import NamedTuple

OTHER_WAY = {".": ",", ",": ".", "dmy": "mdy", "mdy": "dmy"}


class Verdict(IntEnum):
    """On reading a column the other way. One more row moves it by one step at most."""

    KEEP = 0
    UNCLEAR = 1
    SWITCH = 2


class Tally(NamedTuple):
    proofs: Counter[str]  # for each way, the cells that it alone can read
    doubtful: int  # the cells that the two ways read differently
    rows: int
    guess: str  # the way to take if nothing tells
    few_rows: int = 2  # among so few, a lone cell is not taken for a typo

    @property
    def leader(self) -> str | None:
        other = OTHER_WAY[self.guess]
        if self.proofs[other] == self.proofs[self.guess]:
            return None
        return max(self.guess, other, key=self.proofs.__getitem__)

    @property
    def shown(self) -> str | None:
        """The way that most cells prove, unless they could be typos."""
        return self.leader if self.leader and not self.are_typos(self.leader) else None

    @property
    def mixed(self) -> bool:
        return len(self.proofs) > 1 and not any(map(self.are_typos, self.proofs))

    def are_typos(self, way: str) -> bool:
        """Whether the cells that prove `way` are too few to speak for the column."""
        count = self.proofs[way]
        opposed = self.proofs[OTHER_WAY[way]]
        if count == 1 and self.rows > (2 if opposed else self.few_rows):
            return True
        return 4 * count <= opposed or 50 * count <= self.proofs.total() + self.doubtful

    def verdict(self, usual: str) -> Verdict:
        other = OTHER_WAY[usual]
        if self.are_typos(other):
            return Verdict.KEEP
        count = self.proofs[other]
        share = count / (self.proofs.total() + self.doubtful)
        enough = count > 2 * self.proofs[usual] and share >= (0.25 if count < 8 else 0.05)
        one_fewer = self._replace(proofs=self.proofs - Counter([other]), rows=self.rows - 1)
        one_opposed = self._replace(proofs=self.proofs + Counter([usual]), rows=self.rows + 1)
        if enough and not one_fewer.are_typos(other) and not one_opposed.are_typos(other):
            return Verdict.SWITCH
        return Verdict.UNCLEAR


def training_ways(tallies: Mapping[str, Tally]) -> dict[str, str | None]:
    """Each column's way by its cells, or else by the other columns if they agree."""
    shown = {name: tally.shown for name, tally in tallies.items()}
    ways = set(shown.values()) - {None}
    agreed = ways.pop() if len(ways) == 1 else None
    return {name: way or agreed for name, way in shown.items()}


def verdicts(tallies: Mapping[str, Tally], usual: Mapping[str, str]) -> dict[str, Verdict]:
    """For new rows. Columns of one `usual` way switch together, unless their cells object."""
    alone = {name: tally.verdict(usual[name]) for name, tally in tallies.items()}
    strongest = dict.fromkeys(usual.values(), Verdict.KEEP)
    for name, verdict in alone.items():
        strongest[usual[name]] = max(strongest[usual[name]], verdict)

    def together(name: str) -> Verdict:
        objections = tallies[name].proofs[usual[name]]
        allowed = Verdict(min(Verdict.SWITCH, max(Verdict.KEEP, 3 - objections)))
        return max(alone[name], min(strongest[usual[name]], allowed))

    return {name: together(name) for name in tallies}
