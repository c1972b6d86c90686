"""From the evidence of a column's cells to a rule for reading them, with a notice of each guess."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from nearbayes.errors import InputError, notify
from nearbayes.messages import say
from nearbayes.table.cells.evidence import Evidence, Kind


@dataclass(frozen=True)
class Conventions:
    """How cells are written. None stands for "not known", or for the default blanks."""

    decimal: str | None = None
    date_order: str | None = None
    missing: tuple[str, ...] | None = None
    units: dict[str, str] = field(default_factory=dict)  # by column: kg or $, if its cells say so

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
        if self.missing is not None:
            several = isinstance(self.missing, Iterable) and not isinstance(self.missing, str)
            words = self.missing if several else [self.missing]
            object.__setattr__(self, "missing", tuple(str(word).strip() for word in words))

    def blanks(self, given: "Conventions") -> tuple[str, ...] | None:
        return self.missing if given.missing is None else given.missing


@dataclass(frozen=True)
class Rule:
    """How to read one column."""

    kind: Kind
    decimals: str = ".,"  # the marks to try, in order
    unit: str = ""  # to drop from the end of each number
    date_order: str = "mdy"
    timed: bool = False


def choose_rule(
    name: str, evidence: Evidence, kind: Kind | None, given: Conventions, likely: Conventions
) -> Rule:
    """Settle a column by what was `given`, then by its own cells, then by what is `likely`."""
    if kind is None and evidence.kind == "category":
        _explain_category(name, evidence)
    kind = kind or evidence.kind
    if kind == "number" and evidence.dates > evidence.numbers:
        raise InputError(
            say(
                "Column {column!r} holds dates, but is a number column. If the training file "
                "had Excel's counts of days, format them as dates and fit again.",
                column=name,
            )
        )
    if kind == "number":
        decimals = given.decimal or _decimals(name, evidence, likely.decimal)
        return Rule(kind, decimals, _unit(name, evidence, likely.units.get(name)))
    if kind == "date":
        order = given.date_order or _date_order(name, evidence, likely.date_order)
        if evidence.short_years >= evidence.dates > 0 and order != "ymd" and not given.date_order:
            notify(
                say(
                    "Column {column}: dates of the form 15/03/24 were read with the year last. "
                    "If it comes first, use --date-order ymd (date_order= in Python).",
                    column=name,
                )
            )
        return Rule(kind, date_order=order, timed=evidence.timed or evidence.measured)
    return Rule(kind)


def shown_conventions(columns: Mapping[str, Evidence], otherwise: Conventions) -> Conventions:
    """The conventions on which these columns agree."""
    marks: set[str] = set()
    orders: set[str] = set()
    units = {}
    for name, evidence in columns.items():
        if len(signs := evidence.units | evidence.currencies) == 1:
            [units[name]] = signs
        marks |= evidence.marks if evidence.mostly_numbers else set()
        orders |= evidence.orders if evidence.kind == "date" else set()
    # No cell can prove that a two-digit year comes first, so none overrules it.
    ordered = len(orders) == 1 and otherwise.date_order != "ymd"
    return Conventions(
        marks.pop() if len(marks) == 1 else otherwise.decimal,
        orders.pop() if ordered else otherwise.date_order,
        otherwise.missing,
        units | otherwise.units,
    )


class Plan:
    """How to read a table: a rule for each column, and the conventions that follow from them."""

    def __init__(
        self,
        evidence: Mapping[str, Evidence],
        kinds: Mapping[str, Kind],
        given: Conventions,
        trained: Conventions,
    ) -> None:
        likely = shown_conventions(evidence, trained)
        self.rules = {
            n: choose_rule(n, e, kinds.get(n), given, likely) for n, e in evidence.items()
        }
        if not given.decimal:
            _notify_odd_commas(
                {n: e for n, e in evidence.items() if self.rules[n].kind == "number"}
            )
        decimal, order = given.decimal or likely.decimal, given.date_order or likely.date_order
        self.guessed: list[str] = []  # the conventions that nothing settled
        for name, rule in self.rules.items():
            if rule.kind == "number" and evidence[name].doubtful_number and not decimal:
                decimal, self.guessed = rule.decimals[0], [*self.guessed, "decimal"]
            if rule.kind == "date" and evidence[name].doubtful_date and not order:
                order, self.guessed = rule.date_order, [*self.guessed, "date_order"]
        self.conventions = Conventions(decimal, order, trained.blanks(given), likely.units)

    def notes(self) -> Iterator[str]:
        rules, order = self.rules.values(), self.conventions.date_order
        if any(rule.kind == "number" and rule.decimals[0] == "," for rule in rules):
            yield say("decimal comma")
        elif "decimal" in self.guessed:
            yield say("decimal point assumed: see --decimal")
        if order and any(rule.kind == "date" for rule in rules):
            yield say("dates as {order}", order=order)


def check_unit(column: str, found: Iterable[str], known: str | None) -> None:
    if known and (others := set(found) - {known}):
        raise InputError(
            say(
                "Column {column!r} has numbers in {unit}, but the model learned it in {known}. "
                "Convert them to {known}.",
                column=column,
                unit=min(others),
                known=known,
            )
        )


def _notify_odd_commas(columns: Mapping[str, Evidence]) -> None:
    """Beside columns with decimal points, 1,2 may well be two answers to one question."""
    if any(evidence.marks == {"."} for evidence in columns.values()):
        for name in (name for name, evidence in columns.items() if evidence.marks == {","}):
            notify(
                say(
                    "Column {column} was read with decimal commas, though others have points. "
                    "If its cells are lists, use --categorical (categorical= in Python).",
                    column=name,
                )
            )


def _decimals(name: str, evidence: Evidence, likely: str | None) -> str:
    mark = next(iter(evidence.marks)) if len(evidence.marks) == 1 else likely
    if len(evidence.marks) > 1:
        notify(
            say(
                "Column {column} mixes decimal points and decimal commas, and both were read. "
                "To allow only one, use --decimal (decimal= in Python).",
                column=name,
            )
        )
    # A guess is worth a notice only where it makes a number a thousand times larger.
    if {None: ",", ",": "."}.get(mark, "none") in evidence.doubtful_number:
        notify(
            say(
                "Column {column}: the mark in {cell} was read as a thousands separator. "
                "If it is a decimal mark, give it as --decimal (decimal= in Python).",
                column=name,
                cell=evidence.doubtful_number,
            )
        )
    return ",." if mark == "," and (evidence.doubtful_number or evidence.marks) else ".,"


def _unit(name: str, evidence: Evidence, known: str | None) -> str:
    check_unit(name, evidence.units | evidence.currencies, known)
    if 0 < evidence.percents < evidence.numbers:
        notify(
            say(
                "Column {column} has a percent sign on only some numbers. 5% was read as 0.05, "
                "and 5 as 5.",
                column=name,
            )
        )
    if len(evidence.units) != 1:
        return ""
    [unit] = evidence.units
    notify(say("Column {column} was read as numbers in {unit}.", column=name, unit=unit))
    return unit


def _date_order(name: str, evidence: Evidence, likely: str | None) -> str:
    if likely == "ymd":
        return likely
    if len(evidence.orders) > 1:
        raise InputError(
            say(
                "Column {name!r} has some dates with the day first and some with the month first. "
                "Correct them, or choose with --date-order dmy or mdy (date_order= in Python), and "
                "the others are read as blank.",
                name=name,
            )
        )
    order = next(iter(evidence.orders), likely)
    if order is None and evidence.doubtful_date:
        order = "dmy" if "." in evidence.doubtful_date[:3] else "mdy"
        notify(
            say(
                "Column {column}: day and month cannot be told apart in dates such as {cell}, "
                "which were read as {order}. To change that, use --date-order "
                "(date_order= in Python).",
                column=name,
                cell=evidence.doubtful_date,
                order=order,
            )
        )
    return order or "mdy"


def _explain_category(name: str, evidence: Evidence) -> None:
    """Say why a column that is largely numbers was not read as such, or why it lost NA."""
    words = evidence.distinct_words
    if evidence.has_na and words and all(re.fullmatch("[A-Z]{2,5}", word) for word in words):
        notify(
            say(
                "Column {column}: NA was read as blank, though it looks like the other values. "
                "To keep it, name the blanks with --missing (missing= in Python).",
                column=name,
            )
        )
    numerous = 2 * evidence.numbers > evidence.filled and len(evidence.distinct_numbers) > 10
    if evidence.mostly_numbers or numerous:
        notify(
            say(
                "Column {column} was read as categories because it holds {example!r}. "
                "If it holds amounts, use --numeric (numeric= in Python).",
                column=name,
                example=(evidence.objection or min(evidence.distinct_words, default=""))[:40],
            )
        )
