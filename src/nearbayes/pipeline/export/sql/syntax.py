"""SQL text that is the same in every dialect: expressions, and the ways to chain stages.

A stage is a SELECT that computes named values from those of the stages before it. The query must
return the table's columns, whatever they are, and none of those values. No one way to do that is
fast in every database, so each dialect picks one of the four `nest_*` functions.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

PREFIX = "nb__"  # keeps the stages' names apart from the table's columns
FAN_OUT = 16  # Databases limit the depth of an expression, so a long one is a tree this wide.

Stage = dict[str, str]  # expressions by name

_STAGE_VALUE = re.compile(rf"{PREFIX}\w+")  # Any other is in quotes.
_MAX_ARGUMENTS = 100  # A function in SQLite takes at most 127.


def case(subject: str, branches: Iterable[tuple[object, object]], otherwise: object = "0") -> str:
    """A CASE expression. With an empty `subject`, each branch starts with a condition."""
    tests = " ".join(f"WHEN {key} THEN {value}" for key, value in branches)
    if not tests:
        return str(otherwise)
    opening = f"CASE {subject}" if subject else "CASE"
    ending = "END" if otherwise == "NULL" else f"ELSE {otherwise} END"
    return f"{opening} {tests} {ending}"


def when(condition: str, value: object, otherwise: object = "NULL") -> str:
    return case("", [(condition, value)], otherwise)


def at_least(value: str, minimum: float) -> str:
    return when(f"{value} < {number(minimum)}", number(minimum), value)


def at_most(value: str, maximum: float) -> str:
    return when(f"{value} > {number(maximum)}", number(maximum), value)


def coalesce(terms: Sequence[str]) -> str:
    return reduce_as_tree(terms, lambda group: f"COALESCE({', '.join(group)})")


def total(terms: Sequence[str]) -> str:
    return reduce_as_tree(terms or ["0"], lambda group: "(" + "\n    + ".join(group) + ")")


def reduce_as_tree(terms: Sequence[str], combine: Callable[[Sequence[str]], str]) -> str:
    while len(terms) > 1:
        groups = [terms[start : start + FAN_OUT] for start in range(0, len(terms), FAN_OUT)]
        terms = [combine(group) if len(group) > 1 else group[0] for group in groups]
    return terms[0]


def number(value: Any) -> str:
    """A literal. The exponent marks a float, and an 18th digit outweighs a parser's rounding."""
    if isinstance(value, np.integer):
        return str(value)
    mantissa, exponent = f"{value:.17e}".split("e")
    return f"{mantissa.rstrip('0').rstrip('.')}e{int(exponent)}"


class QueryPlan(NamedTuple):
    table: str
    stages: list[Stage]  # The first reads the table, under the alias `source`.
    outputs: dict[str, str]  # expressions by quoted name

    def select_lists(self) -> list[Stage]:
        """Each stage, preceded by just those earlier values that later stages still need."""
        earlier = {name for stage in self.stages for name in stage}
        quoted = [name for name in earlier if not name.startswith(PREFIX)]
        needed = _values_read_by(self.outputs.values(), quoted)
        select_lists = []
        for stage in reversed(self.stages):
            earlier -= stage.keys()
            carried = sorted(needed & earlier)
            select_lists.append({name: name for name in carried} | stage)
            needed = set(carried) | _values_read_by(stage.values(), quoted)
        return select_lists[::-1]


def nest_with_star(plan: QueryPlan, exclude_keyword: str) -> str:
    """Carry the table's columns through every stage, and drop the stages' values at the end."""
    first, *later = plan.stages
    nested = f"SELECT *,{_select_list(first)}\nFROM {plan.table} AS source"
    for index, stage in enumerate(later):
        nested = f"SELECT *,{_select_list(stage)}\nFROM ({nested}) AS stage{index}"
    names = ", ".join(name for stage in plan.stages for name in stage)
    return (
        f"SELECT * {exclude_keyword} ({names}),{_select_list(plan.outputs)}\n"
        f"FROM ({nested}) AS scored"
    )


def nest_in_lateral_join(plan: QueryPlan) -> str:
    """For PostgreSQL, where OFFSET 0 keeps a stage from being inlined into each of its uses."""
    first, *later = plan.select_lists()
    nested = f"SELECT{_select_list(first)} OFFSET 0"
    for index, stage in enumerate(later):
        nested = f"SELECT{_select_list(stage)}\nFROM ({nested}) AS stage{index} OFFSET 0"
    # Each filter is always true, but the planner takes it to pass one row in 200. So it expects
    # too little work to be worth JIT compilation, which can take minutes.
    filters = " AND ".join(f"LEAST(PG_COLUMN_SIZE(nb__row.*), {n}) = {n}" for n in (0, -1, -2))
    rows = f"SELECT * FROM {plan.table} AS nb__row WHERE {filters}"
    return (
        f"SELECT source.*,{_select_list(plan.outputs)}\n"
        f"FROM ({rows}) AS source CROSS JOIN LATERAL ({nested}) AS scored"
    )


def nest_in_json_each(plan: QueryPlan) -> str:
    """For SQLite, which has no lateral join, but lets a table-valued function read the row."""
    first, *later = plan.select_lists()
    # Common table expressions, because its parser has too short a stack for subqueries.
    tables = [f"stage0 AS (SELECT{_select_list(first)})"]
    for index, stage in enumerate(later):
        tables.append(
            f"stage{index + 1} AS (SELECT{_select_list(stage)}\n"
            f"FROM stage{index} LIMIT -1 OFFSET 0)"
        )
    values = list(plan.outputs.values())
    arrays = ", ".join(
        f"JSON_ARRAY({', '.join(values[start : start + _MAX_ARGUMENTS])})"
        for start in range(0, len(values), _MAX_ARGUMENTS)
    )
    unpacked = {}
    for index, name in enumerate(plan.outputs):
        array, position = divmod(index, _MAX_ARGUMENTS)
        unpacked[name] = f"JSON_EXTRACT(scored.value, '$[{array}][{position}]')"
    packed = f"SELECT JSON_ARRAY(JSON_ARRAY({arrays})) FROM stage{len(later)}"
    nested = ",\n".join(tables) + "\n" + packed
    return (
        f"SELECT source.*,{_select_list(unpacked)}\n"
        f"FROM {plan.table} AS source, JSON_EACH((WITH {nested})) AS scored"
    )


def nest_in_self_join(plan: QueryPlan, key: str = "", fence: str = "") -> str:
    """Score the distinct rows, and join them back to the table.

    The join is on every cell, or on one `key`, a template that combines them all. DISTINCT keeps a
    stage from being inlined into each of its uses, unless a `fence` clause does that instead.
    """
    cells = plan.stages[0]
    keys = {"nb__key": key.format(", ".join(cells.values()))} if key else cells
    first, *later = plan.select_lists()
    nested = f"SELECT DISTINCT{_select_list(keys | first)}\nFROM {plan.table} AS source"
    select = "SELECT" if fence else "SELECT DISTINCT"
    for index, stage in enumerate(later):
        with_keys = {name: name for name in keys} | stage
        nested = f"{select}{_select_list(with_keys)}\nFROM ({nested}) AS stage{index}{fence}"
    equals = "=" if key else "IS NOT DISTINCT FROM"
    conditions = [f"scored.{name} {equals} ({value})" for name, value in keys.items()]
    return (
        f"SELECT source.*,{_select_list(plan.outputs)}\n"
        f"FROM {plan.table} AS source LEFT JOIN ({nested}) AS scored\n"
        "ON " + "\n  AND ".join(conditions)
    )


def _values_read_by(expressions: Iterable[str], quoted: list[str]) -> set[str]:
    text = " ".join(expressions)
    return {*_STAGE_VALUE.findall(text), *(name for name in quoted if name in text)}


def _select_list(stage: Stage) -> str:
    items = [
        f" {name}" if value == name else f"\n  {value} AS {name}" for name, value in stage.items()
    ]
    return ",".join(items)
