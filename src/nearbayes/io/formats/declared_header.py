"""Headers of three rows that a program wrote, and that say so: Orange's and Qualtrics's."""

import re
from dataclasses import dataclass, field

from nearbayes.cells.counts import Kind

_ORANGE_KINDS: dict[str, Kind] = {
    **dict.fromkeys(["c", "continuous"], "number"),
    **dict.fromkeys(["d", "discrete", "s", "string", "text"], "category"),
    **dict.fromkeys(["t", "time"], "date"),
}
_LABEL, _UNUSED = {"c", "class"}, {"m", "meta", "i", "ignore", "w", "weight"}
DECLARED_ROWS = 3


@dataclass(frozen=True)
class Declared:
    """What a header says of the columns at these positions."""

    kinds: dict[int, Kind] = field(default_factory=dict)
    label: int | None = None
    unused: list[int] = field(default_factory=list)


def declared_header(rows: list[list[str]]) -> Declared | None:
    """None if the first rows are no such header."""
    if len(rows) < DECLARED_ROWS:
        return None
    _, types, third, *data = rows
    if third and third[0].startswith('{"ImportId"'):
        return Declared()
    flags = [{w for w in re.findall(r"(?:\\.|\S)+", cell) if "=" not in w} for cell in third]
    all_flagged = len(flags) >= len(types) and all(flags)
    if not _are_types(types) or all_flagged or set().union(*flags) - _LABEL - _UNUSED:
        return None
    if any(map(_are_types, data[:20])):  # Then they are letters that stand for categories.
        return None
    return Declared(
        {at: _ORANGE_KINDS.get(cell, "category") for at, cell in enumerate(types) if cell},
        next((at for at, words in enumerate(flags) if words & _LABEL), None),
        [at for at, words in enumerate(flags) if words & _UNUSED],
    )


def _are_types(cells: list[str]) -> bool:
    """Beside the keywords, a type may be blank, or list the levels with spaces between."""
    others = [cell for cell in cells if cell not in _ORANGE_KINDS]
    return len(others) < len(cells) and all(not cell or " " in cell for cell in others)
