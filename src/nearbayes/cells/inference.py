"""Type inference: from the counts of a table's cells to a parser for each column.

Every guess that could change a value is reported in a warning.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from nearbayes.cells.conventions import (
    OTHER_NOTATION,
    Conventions,
    Kind,
    NotationChange,
    notation_changes,
    training_notations,
)
from nearbayes.cells.counts import CellCounts
from nearbayes.core.errors import InputError, notify
from nearbayes.core.messages import say


@dataclass(frozen=True)
class ColumnParser:
    """The settings with which `RawColumn.parse` reads one column."""

    kind: Kind
    decimal_marks: str = ".,"  # to try, in order
    units: tuple[str, ...] = ()  # to strip. A number in another unit is left unparsed.
    date_orders: tuple[str, ...] = ("mdy",)  # to try, in order
    has_times: bool = False
    new_rows: bool = False  # If so, true and false are 1 and 0, and unparsed cells are UNPARSED.


class TypeInference:
    """A parser for each column, and the conventions that they amount to.

    Args:
        counts: The counts of each column's cells.
        kinds: The types that are known already. The others are inferred.
        overrides: What the user gave, which always wins.
        trained: The conventions of a model's training table. They hold unless the cells clearly
            vote against them.
        new_rows: Whether the rows are for a fitted model.

    Attributes:
        parsers: By column.
        conventions: How the table was read.
        guessed: The fields of `conventions` that no cell and no option decided.
    """

    def __init__(
        self,
        counts: Mapping[str, CellCounts],
        kinds: Mapping[str, Kind],
        overrides: Conventions,
        trained: Conventions,
        new_rows: bool = False,
    ) -> None:
        self._overrides = overrides
        self._trained = trained
        self._new_rows = new_rows
        inferred = {name: kinds.get(name) or column.kind for name, column in counts.items()}
        numbers = {name: counts[name] for name in counts if inferred[name] == "number"}
        dates = {name: counts[name] for name in counts if inferred[name] == "date"}
        notations = self._choose_notations(numbers, "number")
        notations |= self._choose_notations(dates, "date")

        self.parsers: dict[str, ColumnParser] = {}
        for name, column in counts.items():
            if name in numbers:
                self.parsers[name] = self._number_parser(name, column, notations[name])
            elif name in dates:
                self.parsers[name] = self._date_parser(name, column, notations[name])
            else:
                self.parsers[name] = ColumnParser("category")
                if name not in kinds:
                    warn_about_category(name, column)
        if not overrides.decimal:
            _warn_about_commas_among_points(numbers)

        self.guessed: list[str] = []
        decimal, marks_by_column = self._summarize("number", numbers, notations)
        date_order, orders_by_column = self._summarize("date", dates, notations)
        units = {name: column.unit for name, column in counts.items() if column.unit}
        self.conventions = Conventions(
            decimal=decimal,
            date_order=date_order,
            missing=trained.missing_values(overrides),
            units=units | trained.units,
            by_column=marks_by_column | orders_by_column,
            headers=overrides.headers,
        )

    def notes(self) -> Iterator[str]:
        """Short phrases for the line that says how a file was read."""
        parsers = self.parsers.values()
        if any(parser.kind == "number" and parser.decimal_marks[0] == "," for parser in parsers):
            yield say("decimal comma")
        elif "decimal" in self.guessed:
            yield say("decimal point assumed: see --decimal")
        order = self.conventions.date_order
        if order and any(parser.kind == "date" for parser in parsers):
            yield say("dates as {order}", order=order)

    def _choose_notations(
        self, columns: Mapping[str, CellCounts], kind: Kind
    ) -> dict[str, str | None]:
        """Each column's decimal mark or date order, or None if it has to be guessed."""
        if override := self._overrides.table_notation(kind):
            return dict.fromkeys(columns, override)
        if self._trained.table_notation(kind) == "ymd":
            # No cell can vote on whether a two-digit year comes first.
            return dict.fromkeys(columns, "ymd")
        if self._new_rows:
            return self._notations_of_new_rows(columns, kind)
        votes = {name: column.notation_votes(kind) for name, column in columns.items()}
        for name in votes:
            if kind == "date" and votes[name].is_mixed:
                raise _mixed_orders_error(name)
        return training_notations(votes)

    def _notations_of_new_rows(
        self, columns: Mapping[str, CellCounts], kind: Kind
    ) -> dict[str, str | None]:
        notations = {name: self._trained.notation(name, kind) for name in columns}
        votes = {}
        for name, column in columns.items():
            votes[name] = column.notation_votes(kind)
            if notations[name]:  # Against the model's notation, a single vote is a typo.
                votes[name] = votes[name]._replace(few_rows=2)
        current = {name: notations[name] or votes[name].default for name in columns}
        for name, change in notation_changes(votes, current).items():
            other = OTHER_NOTATION[current[name]]
            if change == NotationChange.SWITCH:
                notations[name] = other
            elif change == NotationChange.UNCLEAR:
                if votes[name].n_ambiguous:
                    raise _unclear_notation_error(name, kind, other, columns)
                notations[name] = votes[name].leader or notations[name]
        return notations

    def _summarize(
        self, kind: Kind, columns: Mapping[str, CellCounts], notations: Mapping[str, str | None]
    ) -> tuple[str | None, dict[str, str]]:
        """The notation that all these columns share, or else each column's. Records any guess."""
        setting = "decimal" if kind == "number" else "date_order"
        used = {}
        for name, column in columns.items():
            votes = column.notation_votes(kind)
            if notation := notations[name]:
                used[name] = notation
            elif votes.n_ambiguous:
                used[name] = votes.default
                if setting not in self.guessed:
                    self.guessed.append(setting)
        distinct = set(used.values())
        if len(distinct) > 1:
            return None, used
        if distinct:
            return distinct.pop(), {}
        return self._overrides.table_notation(kind) or self._trained.table_notation(kind), {}

    def _number_parser(self, name: str, counts: CellCounts, mark: str | None) -> ColumnParser:
        if _outnumber(counts.n_dates, counts.n_numbers, counts.n_rows):
            raise InputError(
                say(
                    "Column {column!r} holds dates, but is a number column. If the training file "
                    "had Excel's serial dates, format them as dates and fit again.",
                    column=name,
                )
            )
        marks = self._overrides.decimal
        if not marks:
            _warn_about_decimal_marks(name, counts, mark)
            uses_comma = mark == "," and (counts.ambiguous_number or counts.decimal_votes)
            marks = ",." if uses_comma else ".,"
        _warn_about_numbers(name, counts, self._new_rows)
        return ColumnParser("number", marks, self._units(name, counts), new_rows=self._new_rows)

    def _units(self, name: str, counts: CellCounts) -> tuple[str, ...]:
        """The units to strip from a column's numbers."""
        if trained_unit := self._trained.units.get(name):
            n_other_unit = counts.units.total() - counts.units[trained_unit]
            n_usable = counts.n_numbers + counts.n_bounds - n_other_unit
            if _outnumber(n_other_unit, n_usable, counts.n_rows):
                check_unit(name, counts.units, trained_unit)
            units = [trained_unit]
        elif self._new_rows:
            units = sorted(counts.units)
        else:
            units = [counts.unit] if counts.unit else []
        for unit in units:
            is_currency = unicodedata.category(unit[0]) == "Sc"
            if counts.units[unit] and not is_currency:
                notify(
                    say("Column {column} was read as numbers in {unit}.", column=name, unit=unit)
                )
        return tuple(units)

    def _date_parser(self, name: str, counts: CellCounts, order: str | None) -> ColumnParser:
        # In Excel's serial dates, the fraction is the time of day.
        has_times = counts.has_times or (counts.has_fractions and not counts.n_year_months)
        if order and (self._overrides.date_order or order == "ymd"):
            return ColumnParser("date", date_orders=(order,), has_times=has_times)
        is_guess = order is None
        order = order or counts.notation_votes("date").default
        _warn_about_date_order(name, counts, order, is_guess)
        return ColumnParser("date", date_orders=(order, OTHER_NOTATION[order]), has_times=has_times)


def check_unit(column: str, units: Iterable[str], trained_unit: str | None) -> None:
    """Refuse numbers in another unit than the model's."""
    other_units = set(units) - {trained_unit}
    if trained_unit and other_units:
        raise InputError(
            say(
                "Column {column!r} has numbers in {unit}, but the model learned it in {known}. "
                "Convert them to {known}.",
                column=column,
                unit=min(other_units),
                known=trained_unit,
            )
        )


def warn_about_category(name: str, counts: CellCounts) -> None:
    """Say why a column of mostly numbers was read as categories, or that it lost a level NA."""
    words = counts.distinct_words
    if counts.has_na and words and all(re.fullmatch("[A-Z]{2,5}", word) for word in words):
        notify(
            say(
                "Column {column}: NA was read as blank, though it looks like the other values. "
                "To keep it, name the blanks with --missing (missing= in Python).",
                column=name,
            )
        )
    many_numbers = 2 * counts.n_numbers > counts.n_filled and len(counts.distinct_numbers) > 10
    if counts.mostly_numbers or many_numbers:
        example = counts.non_quantity or min(words, default="")
        notify(
            say(
                "Column {column} was read as categories because it holds {example!r}. "
                "If it holds amounts, use --numeric (numeric= in Python).",
                column=name,
                example=example[:40],
            )
        )


def _outnumber(n_wrong: int, n_usable: int, n_rows: int) -> bool:
    """Whether wrong cells make the whole column an error. One cell among other rows never does."""
    return n_wrong > n_usable and (n_wrong > 1 or n_rows == 1)


def _mixed_orders_error(name: str) -> InputError:
    return InputError(
        say(
            "Column {name!r} has some dates with the day first and some with the month first. "
            "Correct them, or choose with --date-order dmy or mdy (date_order= in Python), and "
            "the others are read as blank.",
            name=name,
        )
    )


def _unclear_notation_error(
    name: str, kind: Kind, other_notation: str, columns: Mapping[str, CellCounts]
) -> InputError:
    counts = columns[name]
    # The votes may have come from another column.
    examples = (column.vote_examples.get(other_notation) for column in (counts, *columns.values()))
    is_number = kind == "number"
    return InputError(
        say(
            "Column {column!r}: {cell} can be read in two ways, and it is unclear whether cells "
            "such as {odd} are typos or show how these rows are written. Correct them, or choose "
            "with {option} ({argument} of read_table in Python).",
            column=name,
            cell=counts.ambiguous_number if is_number else counts.ambiguous_date,
            odd=next(filter(None, examples), "1.5"),
            option="--decimal" if is_number else "--date-order",
            argument="decimal=" if is_number else "date_order=",
        )
    )


def _warn_about_commas_among_points(columns: Mapping[str, CellCounts]) -> None:
    """Next to columns with decimal points, 1,2 may well be two answers to one question."""
    if not any(set(counts.decimal_votes) == {"."} for counts in columns.values()):
        return
    for name, counts in columns.items():
        if counts.notation_votes("number").winner == ",":
            notify(
                say(
                    "Column {column} was read with decimal commas, though others have points. "
                    "If its cells are lists, use --categorical (categorical= in Python).",
                    column=name,
                )
            )


def _warn_about_decimal_marks(name: str, counts: CellCounts, mark: str | None) -> None:
    """`mark` is None if the point is only assumed."""
    other = OTHER_NOTATION[mark or "."]
    if counts.decimal_votes[other] and (counts.n_rows > 2 or len(counts.decimal_votes) > 1):
        notify(
            say(
                "Column {column} mixes decimal marks. Cells such as {cell} ({count} in all) were "
                "read with {other!r} as the decimal mark, and the rest with {mark!r}. Correct any "
                "typo, or allow only one with --decimal (decimal= in Python).",
                column=name,
                cell=counts.vote_examples.get(other, f"1{other}5"),
                count=counts.decimal_votes[other],
                other=other,
                mark=mark or ".",
            )
        )
    # An ambiguous cell deserves a warning only if it was read as the thousand times larger number,
    # and not when the cells voted for the decimal point.
    if mark != "." and other in counts.ambiguous_number:
        notify(
            say(
                "Column {column}: the mark in {cell} was read as a thousands separator. "
                "If it is a decimal mark, give it as --decimal (decimal= in Python).",
                column=name,
                cell=counts.ambiguous_number,
            )
        )


def _warn_about_numbers(name: str, counts: CellCounts, new_rows: bool) -> None:
    if counts.n_bounds:
        notify(
            say(
                "Column {column}: cells such as {cell} ({count} in all) "
                "give only a bound, and were read as that number.",
                column=name,
                cell=counts.bound_example,
                count=counts.n_bounds,
            )
        )
    if counts.n_codes == 1 and not (new_rows or counts.has_fractions or counts.non_quantity):
        notify(
            say(
                "Column {column}: {cell} was read as a number, like the other cells. If they are "
                "codes, use --categorical (categorical= in Python).",
                column=name,
                cell=counts.code_example[:40],
            )
        )
    if 0 < counts.n_percents < counts.n_numbers:
        notify(
            say(
                "Column {column} has a percent sign on only some numbers. 5% was read as 0.05, "
                "and 5 as 5.",
                column=name,
            )
        )


def _warn_about_date_order(name: str, counts: CellCounts, order: str, is_guess: bool) -> None:
    if is_guess and counts.ambiguous_date:
        notify(
            say(
                "Column {column}: day and month cannot be told apart in dates such as {cell}, "
                "which were read as {order}. To change that, use --date-order "
                "(date_order= in Python).",
                column=name,
                cell=counts.ambiguous_date,
                order=order,
            )
        )
    other = OTHER_NOTATION[order]
    if counts.order_votes[other]:
        notify(
            say(
                "Column {column}: dates such as {cell} ({count} in all) can only be {other}, and "
                "were read so. The rest were read as {order}. Correct any typo, or allow only one "
                "order with --date-order (date_order= in Python).",
                column=name,
                cell=counts.vote_examples[other],
                count=counts.order_votes[other],
                other=other,
                order=order,
            )
        )
    if counts.n_short_years >= counts.n_dates > 0:
        notify(
            say(
                "Column {column}: dates of the form 15/03/24 were read with the year last. "
                "If it comes first, use --date-order ymd (date_order= in Python).",
                column=name,
            )
        )
