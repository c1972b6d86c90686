"""From the evidence of a column's cells to a rule for reading them, with a notice of each guess."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from nearbayes.cells.ambiguity import OTHER_WAY, Verdict, training_ways, verdicts
from nearbayes.cells.counts import CellCounts, Kind
from nearbayes.core.errors import InputError, notify
from nearbayes.core.messages import say


@dataclass(frozen=True)
class Conventions:
    """How cells are written. None stands for "not known", or for the default blanks."""

    decimal: str | None = None
    date_order: str | None = None
    missing: tuple[str, ...] | None = None
    units: dict[str, str] = field(default_factory=dict)  # by column: kg or $, if its cells say so
    by_column: dict[str, str] = field(default_factory=dict)  # marks and orders, where they differ
    headers: dict[str, str] = field(default_factory=dict)  # as written, where a name differs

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
        if not set(self.by_column.values()) <= set(OTHER_WAY):
            raise ValueError(self.by_column)
        if self.missing is not None:
            several = isinstance(self.missing, Iterable) and not isinstance(self.missing, str)
            words = self.missing if several else [self.missing]
            object.__setattr__(self, "missing", tuple(str(word).strip() for word in words))

    def blanks(self, given: "Conventions") -> tuple[str, ...] | None:
        return self.missing if given.missing is None else given.missing

    def notation(self, name: str, kind: Kind) -> str | None:
        """A number column's decimal mark, or a date column's order."""
        return self.by_column.get(name) or (self.decimal if kind == "number" else self.date_order)


@dataclass(frozen=True)
class ColumnParser:
    """How to read one column."""

    kind: Kind
    decimals: str = ".,"  # the marks to try, in order
    units: tuple[str, ...] = ()  # to drop from each number. One in another unit is a stray.
    date_orders: tuple[str, ...] = ("mdy",)  # to try, in order
    timed: bool = False
    new_rows: bool = False  # then true and false are 1 and 0, and strays are marked


class TypeInference:
    """How to read a table: a rule for each column, and the conventions that follow from them.

    What was `given` always wins. So does what was `trained`, unless `new_rows` clearly differ.
    """

    def __init__(
        self,
        evidence: Mapping[str, CellCounts],
        kinds: Mapping[str, Kind],
        given: Conventions,
        trained: Conventions,
        new_rows: bool = False,
    ) -> None:
        self._given = given
        self._trained = trained
        self._new_rows = new_rows
        kind_of = {name: kinds.get(name) or found.kind for name, found in evidence.items()}
        numbers = {name: found for name, found in evidence.items() if kind_of[name] == "number"}
        dates = {name: found for name, found in evidence.items() if kind_of[name] == "date"}
        ways = self._ways(numbers, "number") | self._ways(dates, "date")
        self.rules: dict[str, ColumnParser] = {}
        for name, found in evidence.items():
            if name in numbers:
                self.rules[name] = self._number_rule(name, found, ways[name])
            elif name in dates:
                self.rules[name] = self._date_rule(name, found, ways[name])
            else:
                self.rules[name] = ColumnParser("category")
                if name not in kinds:
                    warn_about_category(name, found)
        if not given.decimal:
            _notify_odd_commas(numbers)
        self.guessed: list[str] = []  # the conventions that nothing settled
        decimal, marks = self._agreed("decimal", "number", numbers, ways)
        order, orders = self._agreed("date_order", "date", dates, ways)
        units = {name: found.unit for name, found in evidence.items() if found.unit}
        units |= trained.units
        self.conventions = Conventions(
            decimal, order, trained.blanks(given), units, marks | orders, given.headers
        )

    @property
    def parsers(self) -> dict[str, ColumnParser]:
        return self.rules

    def notes(self) -> Iterator[str]:
        rules, order = self.rules.values(), self.conventions.date_order
        if any(rule.kind == "number" and rule.decimals[0] == "," for rule in rules):
            yield say("decimal comma")
        elif "decimal" in self.guessed:
            yield say("decimal point assumed: see --decimal")
        if order and any(rule.kind == "date" for rule in rules):
            yield say("dates as {order}", order=order)

    def _ways(self, columns: Mapping[str, CellCounts], kind: Kind) -> dict[str, str | None]:
        """Each column's decimal mark or date order. None leaves it to a guess."""
        # No cell can prove that a two-digit year comes first, so none overrules it.
        if (fixed := self._given.notation("", kind)) or self._trained.notation("", kind) == "ymd":
            return dict.fromkeys(columns, fixed or "ymd")
        tallies = {name: found.tally(kind) for name, found in columns.items()}
        if not self._new_rows:
            for name, tally in tallies.items():
                if kind == "date" and tally.mixed:
                    raise _mixed_orders(name)
            return training_ways(tallies)
        ways = {name: self._trained.notation(name, kind) for name in columns}
        usual = {name: ways[name] or tally.guess for name, tally in tallies.items()}
        tallies |= {name: tallies[name]._replace(few_rows=2) for name in ways if ways[name]}
        for name, verdict in verdicts(tallies, usual).items():
            if verdict == Verdict.SWITCH:
                ways[name] = OTHER_WAY[usual[name]]
            elif verdict == Verdict.UNCLEAR and tallies[name].doubtful:
                raise _unclear(name, kind, OTHER_WAY[usual[name]], columns)
            elif verdict == Verdict.UNCLEAR:
                ways[name] = tallies[name].leader or ways[name]
        return ways

    def _agreed(
        self,
        setting: str,
        kind: Kind,
        columns: Mapping[str, CellCounts],
        ways: Mapping[str, str | None],
    ) -> tuple[str | None, dict[str, str]]:
        """The way in which all these columns were read, or else that of each."""
        taken = {}
        for name, found in columns.items():
            if way := ways[name]:
                taken[name] = way
            elif (tally := found.tally(kind)).doubtful:
                taken[name] = tally.guess
                self.guessed += [] if setting in self.guessed else [setting]
        if len(distinct := set(taken.values())) > 1:
            return None, taken
        return next(
            iter(distinct), self._given.notation("", kind) or self._trained.notation("", kind)
        ), {}

    def _number_rule(self, name: str, evidence: CellCounts, mark: str | None) -> ColumnParser:
        if _outnumber(evidence.dates, evidence.numbers, evidence):
            raise InputError(
                say(
                    "Column {column!r} holds dates, but is a number column. If the training file "
                    "had Excel's counts of days, format them as dates and fit again.",
                    column=name,
                )
            )
        decimals = self._given.decimal or _decimals(name, evidence, mark)
        _notify_odd_numbers(name, evidence, self._new_rows)
        return ColumnParser(
            "number", decimals, self._units(name, evidence), new_rows=self._new_rows
        )

    def _units(self, name: str, evidence: CellCounts) -> tuple[str, ...]:
        if known := self._trained.units.get(name):
            foreign = evidence.units.total() - evidence.units[known]
            if _outnumber(foreign, evidence.numbers + evidence.bounds - foreign, evidence):
                check_unit(name, evidence.units, known)
            units = [known]
        else:
            units = sorted(evidence.units) if self._new_rows else [evidence.unit]
        units = [unit for unit in units if unit]
        for unit in units:
            if evidence.units[unit] and unicodedata.category(unit[0]) != "Sc":
                notify(
                    say("Column {column} was read as numbers in {unit}.", column=name, unit=unit)
                )
        return tuple(units)

    def _date_rule(self, name: str, evidence: CellCounts, order: str | None) -> ColumnParser:
        timed = evidence.timed or (evidence.measured and not evidence.months)
        if order and (self._given.date_order or order == "ymd"):
            return ColumnParser("date", date_orders=(order,), timed=timed)
        order = _date_order(name, evidence, order)
        return ColumnParser("date", date_orders=(order, OTHER_WAY[order]), timed=timed)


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


def _outnumber(odd: int, ordinary: int, evidence: CellCounts) -> bool:
    """Whether some cells make the whole column wrong, as one among other rows never does."""
    return odd > ordinary and (odd > 1 or evidence.rows == 1)


def _mixed_orders(name: str) -> InputError:
    return InputError(
        say(
            "Column {name!r} has some dates with the day first and some with the month first. "
            "Correct them, or choose with --date-order dmy or mdy (date_order= in Python), and "
            "the others are read as blank.",
            name=name,
        )
    )


def _unclear(name: str, kind: Kind, other: str, columns: Mapping[str, CellCounts]) -> InputError:
    evidence = columns[name]
    examples = (found.examples.get(other) for found in (evidence, *columns.values()))
    return InputError(
        say(
            "Column {column!r}: {cell} can be read in two ways, and it is unclear whether cells "
            "such as {odd} are typos or show how these rows are written. Correct them, or choose "
            "with {option} ({argument} of read_table in Python).",
            column=name,
            cell=evidence.doubtful_number if kind == "number" else evidence.doubtful_date,
            odd=next(filter(None, examples), "1.5"),
            option="--decimal" if kind == "number" else "--date-order",
            argument="decimal=" if kind == "number" else "date_order=",
        )
    )


def _notify_odd_commas(columns: Mapping[str, CellCounts]) -> None:
    """Beside columns with decimal points, 1,2 may well be two answers to one question."""
    if any(set(evidence.marks) == {"."} for evidence in columns.values()):
        for name in (name for name, found in columns.items() if found.tally("number").shown == ","):
            notify(
                say(
                    "Column {column} was read with decimal commas, though others have points. "
                    "If its cells are lists, use --categorical (categorical= in Python).",
                    column=name,
                )
            )


def _decimals(name: str, evidence: CellCounts, mark: str | None) -> str:
    other = OTHER_WAY[mark or "."]
    if evidence.marks[other] and (evidence.rows > 2 or len(evidence.marks) > 1):
        notify(
            say(
                "Column {column} mixes decimal marks. Cells such as {cell} ({count} in all) were "
                "read with {other!r} as the decimal mark, and the rest with {mark!r}. Correct any "
                "typo, or allow only one with --decimal (decimal= in Python).",
                column=name,
                cell=evidence.examples.get(other, f"1{other}5"),
                count=evidence.marks[other],
                other=other,
                mark=mark or ".",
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


def _notify_odd_numbers(name: str, evidence: CellCounts, new_rows: bool) -> None:
    if evidence.bounds:
        notify(
            say(
                "Column {column}: cells such as {cell} ({count} in all) were read as their bound.",
                column=name,
                cell=evidence.bound,
                count=evidence.bounds,
            )
        )
    if evidence.codes == 1 and not (new_rows or evidence.measured or evidence.objection):
        notify(
            say(
                "Column {column}: {cell} was read as a number, like the other cells. If they are "
                "codes, use --categorical (categorical= in Python).",
                column=name,
                cell=evidence.code[:40],
            )
        )
    if 0 < evidence.percents < evidence.numbers:
        notify(
            say(
                "Column {column} has a percent sign on only some numbers. 5% was read as 0.05, "
                "and 5 as 5.",
                column=name,
            )
        )


def _date_order(name: str, evidence: CellCounts, settled: str | None) -> str:
    order = settled or evidence.tally("date").guess
    if not settled and evidence.doubtful_date:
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
    if odd := evidence.orders[OTHER_WAY[order]]:
        notify(
            say(
                "Column {column}: dates such as {cell} ({count} in all) can only be {other}, and "
                "were read so. The rest were read as {order}. Correct any typo, or allow only one "
                "order with --date-order (date_order= in Python).",
                column=name,
                cell=evidence.examples[OTHER_WAY[order]],
                count=odd,
                other=OTHER_WAY[order],
                order=order,
            )
        )
    if evidence.short_years >= evidence.dates > 0:
        notify(
            say(
                "Column {column}: dates of the form 15/03/24 were read with the year last. "
                "If it comes first, use --date-order ymd (date_order= in Python).",
                column=name,
            )
        )
    return order


def warn_about_category(name: str, evidence: CellCounts) -> None:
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
