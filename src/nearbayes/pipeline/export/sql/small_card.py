"""A small scorecard's terms as plain CASE expressions, with the lines of its points table.

Their figures are rounded as the table's are, to well within half of the model's own step. So
rounding to the nearest step recovers the model's whole numbers, and the answers are exact.
"""

from typing import NamedTuple

from nearbayes.data.schema import Column
from nearbayes.models.scorecard.round_edges import date_edge_text
from nearbayes.pipeline.export.model import BLANK_LEVEL
from nearbayes.pipeline.export.points_table import Condition, Measure, PointsTable, Term
from nearbayes.pipeline.export.sql.dialect import SqlDialect
from nearbayes.pipeline.export.sql.lookups import Lookup
from nearbayes.pipeline.export.sql.syntax import Stage, case, number

_TOTALS = {"points": "score", "log_odds": "log odds", "contribution": "predicted number"}
_MAX_NAME_BYTES = 60
_MAX_PLAIN_LENGTH = 15  # Databases read a decimal of this many digits as the nearest double.


class _TermLookup(NamedTuple):
    columns: tuple[int, ...]
    cases: Stage  # for each measure
    steps: dict[int, str]  # by output: the figure as a whole number of steps

    def stage(self) -> Stage:
        return self.cases

    def value(self, code: int) -> str | None:
        return self.steps.get(code)

    def share(self, column: int, code: int) -> str | None:
        value = self.value(code)
        return f"{value} / {len(self.columns)}" if value and len(self.columns) > 1 else value


class SmallCard:
    def __init__(self, table: PointsTable, dialect: SqlDialect) -> None:
        self._table = table
        self._dialect = dialect
        self._columns = table.model.columns
        self._measures = table.score_measures
        names = self._usable_names("nb__value_", [column.name for column in self._columns])
        self._values = list(map(dialect.identifier, names))

    def comment(self) -> str:
        """It has no text of the user's, which could end the comment."""
        base = self._table.model.formula.baseline
        if len(self._measures) > 1:
            bases = ", ".join(_plain(measure.of_base(base)) for measure in self._measures)
            meaning = f"Each class's raw score is its base ({bases}) plus its columns."
        else:
            (measure,) = self._measures
            name = _TOTALS[measure.header]
            meaning = f"The {name} is {_plain(measure.of_base(base))} plus those columns."
        return (
            "-- Each CASE that is named nb__term is one term of the points table, line for line,\n"
            f"-- and is returned as a column. {meaning}\n"
        )

    def value_stage(self) -> Stage:
        """Under each column's own name: its number, or its level as the table spells it."""
        literal = self._dialect.literal
        stage = {}
        for index, (name, column) in enumerate(zip(self._values, self._columns, strict=True)):
            stage[name] = f"nb__x{index}"
            if column.kind == "category":
                levels = [(BLANK_LEVEL, "NULL"), *enumerate(map(literal, column.levels))]
                stage[name] = case(f"nb__level{index}", levels, literal(_other_text(column)))
        return stage

    def lookups(self) -> list[Lookup]:
        lookups: list[Lookup] = []
        for index, term in enumerate(self._table.terms):
            cases = {}
            steps = {}
            for measure in self._measures:
                name = _term_name(index, measure)
                cases[name] = self._case(term, measure)
                steps[measure.output] = f"FLOOR({name} / {number(measure.step)} + 0.5)"
            lookups.append(_TermLookup(term.columns, cases, steps))
        return lookups

    def outputs(self) -> dict[str, str]:
        outputs = {}
        term_names = [term.name.replace(" × ", "_x_") for term in self._table.terms]
        for measure in self._measures:
            for index, name in enumerate(self._usable_names(f"{measure.header}_", term_names)):
                outputs[name] = _term_name(index, measure)
        return outputs

    def _usable_names(self, prefix: str, names: list[str]) -> list[str]:
        """With the prefix. A number from 1 replaces any name that the database would not take."""
        normalize = self._dialect.normalize_name
        numbered = [f"{prefix}{place}" for place in range(1, len(names) + 1)]
        taken = set(map(normalize, [*numbered, *self._table.model.fitted.schema.inputs]))
        usable = []
        for name, fallback in zip(names, numbered, strict=True):
            name = prefix + name
            is_allowed = self._dialect.allows_name(name) and len(name.encode()) <= _MAX_NAME_BYTES
            usable.append(name if is_allowed and normalize(name) not in taken else fallback)
            taken.add(normalize(usable[-1]))
        return usable

    def _case(self, term: Term, measure: Measure) -> str:
        lines = [
            f"\n    WHEN {' AND '.join(map(self._test, line.conditions))} "
            f"THEN {_plain(measure.of(line.values))}"
            for line in term.lines
        ]
        otherwise = "\n    ELSE 0" if len(term.columns) > 1 else ""
        return self._dialect.double.format(f"CASE{''.join(lines)}{otherwise}\n  END")

    def _test(self, condition: Condition) -> str:
        dialect = self._dialect
        column = self._columns[condition.column]
        value = self._values[condition.column]
        tests = [_range_test(column, value, low, high) for low, high in condition.ranges]
        levels = [*condition.levels, *[_other_text(column)] * condition.has_other]
        if levels:
            listed = ", ".join(map(dialect.literal, levels))
            tests.append(f"{dialect.exact_text.format(value)} IN ({listed})")
        if condition.has_blank:
            tests.append(f"{value} IS NULL")
        return tests[0] if len(tests) == 1 else f"({' OR '.join(tests)})"


def _term_name(index: int, measure: Measure) -> str:
    return f"nb__term{index}_{measure.output}"


def _range_test(column: Column, value: str, low: float | None, high: float | None) -> str:
    def edge(limit: float) -> str:
        return _plain(limit) + (f" /* {date_edge_text(limit)} */" if column.kind == "date" else "")

    tests = []
    if low is not None:
        tests.append(f"{value} > {edge(low)}")
    if high is not None:
        tests.append(f"{value} <= {edge(high)}")
    return " AND ".join(tests) or f"{value} IS NOT NULL"


def _other_text(column: Column) -> str:
    """What stands for an unseen category. It is none of the levels."""
    text = "(any other)"
    while text in map(str.strip, column.levels):
        text = f"({text})"
    return text


def _plain(value: float) -> str:
    text = repr(value).removesuffix(".0")
    return text if len(text) <= _MAX_PLAIN_LENGTH and "e" not in text else number(value)
