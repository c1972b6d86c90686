"""How a row goes through the stages of a query.

A stage is a SELECT that computes named values from those before it. The query returns the table's
columns, whatever they are, and none of those values; no one way to do that is quick everywhere.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

PREFIX = "nb__"  # of each value's name, to keep it apart from the table's columns
Stage = dict[str, str]  # expressions by name

_NAME = re.compile(rf"{PREFIX}\w+")
_MOST_ARGUMENTS = 100  # A function in SQLite takes at most 127.


class Steps(NamedTuple):
    table: str
    stages: list[Stage]  # The first reads the table, as `source`.
    outputs: dict[str, str]  # expressions by quoted name

    def selections(self) -> list[Stage]:
        """Each stage with the earlier values that are still needed, and no others."""
        needed = _names_in(self.outputs.values())
        earlier = {name for stage in self.stages for name in stage}
        selections = []
        for stage in reversed(self.stages):
            earlier -= stage.keys()
            carried = sorted(needed & earlier)
            selections.append({name: name for name in carried} | stage)
            needed = {*carried, *_names_in(stage.values())}
        return selections[::-1]


def excluding(steps: Steps, keyword: str) -> str:
    """Carry the table's columns along. `keyword` leaves columns out of a star."""
    first, *later = steps.stages
    staged = f"SELECT *,{_listed(first)}\nFROM {steps.table} AS source"
    for at, stage in enumerate(later):
        staged = f"SELECT *,{_listed(stage)}\nFROM ({staged}) AS stage{at}"
    names = ", ".join(name for stage in steps.stages for name in stage)
    return f"SELECT * {keyword} ({names}),{_listed(steps.outputs)}\nFROM ({staged}) AS scored"


def lateral(steps: Steps) -> str:
    """For PostgreSQL, where OFFSET keeps a stage's expressions from being copied into each use."""
    first, *later = steps.selections()
    staged = f"SELECT{_listed(first)} OFFSET 0"
    for at, stage in enumerate(later):
        staged = f"SELECT{_listed(stage)}\nFROM ({staged}) AS stage{at} OFFSET 0"
    # Each test is always true, but the planner takes it to pass one row in 200. So it expects too
    # little work to compile the query, which can take minutes.
    tests = " AND ".join(f"LEAST(PG_COLUMN_SIZE(nb__row.*), {at}) = {at}" for at in (0, -1, -2))
    rows = f"SELECT * FROM {steps.table} AS nb__row WHERE {tests}"
    return (
        f"SELECT source.*,{_listed(steps.outputs)}\n"
        f"FROM ({rows}) AS source CROSS JOIN LATERAL ({staged}) AS scored"
    )


def through_json(steps: Steps) -> str:
    """SQLite has no lateral join, but a table-valued function may read the row beside it."""
    first, *later = steps.selections()
    # As common table expressions, because its parser has a short stack.
    stages = [f"stage0 AS (SELECT{_listed(first)})"] + [
        f"stage{at + 1} AS (SELECT{_listed(stage)}\nFROM stage{at} LIMIT -1 OFFSET 0)"
        for at, stage in enumerate(later)
    ]
    values = list(steps.outputs.values())
    lists = ", ".join(
        f"JSON_ARRAY({', '.join(values[at : at + _MOST_ARGUMENTS])})"
        for at in range(0, len(values), _MOST_ARGUMENTS)
    )
    unpacked = {
        name: "JSON_EXTRACT(scored.value, '$[{}][{}]')".format(*divmod(at, _MOST_ARGUMENTS))
        for at, name in enumerate(steps.outputs)
    }
    staged = ",\n".join(stages) + f"\nSELECT JSON_ARRAY(JSON_ARRAY({lists})) FROM stage{len(later)}"
    return (
        f"SELECT source.*,{_listed(unpacked)}\n"
        f"FROM {steps.table} AS source, JSON_EACH((WITH {staged})) AS scored"
    )


def joined(steps: Steps, key: str = "", fence: str = "") -> str:
    """Score the distinct rows, and join them back: on each cell, or on a `key` made of them all.

    DISTINCT keeps a stage's expressions from being copied into each use, unless a `fence` does.
    """
    cells = steps.stages[0]
    keys = {"nb__key": key.format(", ".join(cells.values()))} if key else cells
    first, *later = steps.selections()
    staged = f"SELECT DISTINCT{_listed(keys | first)}\nFROM {steps.table} AS source"
    select = "SELECT" if fence else "SELECT DISTINCT"
    for at, stage in enumerate(later):
        kept = {name: name for name in keys} | stage
        staged = f"{select}{_listed(kept)}\nFROM ({staged}) AS stage{at}{fence}"
    equals = "=" if key else "IS NOT DISTINCT FROM"
    same = "\n  AND ".join(f"scored.{name} {equals} ({value})" for name, value in keys.items())
    return (
        f"SELECT source.*,{_listed(steps.outputs)}\n"
        f"FROM {steps.table} AS source LEFT JOIN ({staged}) AS scored\nON {same}"
    )


def _names_in(expressions: Iterable[str]) -> set[str]:
    return {name for expression in expressions for name in _NAME.findall(expression)}


def _listed(stage: Stage) -> str:
    items = (
        f" {name}" if value == name else f"\n  {value} AS {name}" for name, value in stage.items()
    )
    return ",".join(items)
