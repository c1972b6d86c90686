"""Lists of rows, and arrays of objects or strings, whose cells are read as a file's are."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from itertools import compress
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from nearbayes.cells.column import MISSING_VALUES, RawColumn, UnparsedCells
from nearbayes.cells.inference import Conventions, TypeInference, warn_about_category
from nearbayes.cells.matching import level_text
from nearbayes.core.errors import InputError, notices_collected, notify
from nearbayes.core.messages import say
from nearbayes.data.factors import Factors, factorize_items, is_blank
from nearbayes.data.schema import Column, ColumnKind, Schema
from nearbayes.data.sources.base import MICROSECONDS_A_DAY, Source

_NUMBER_TYPES = (float, int, Real, Decimal, np.bool_)
_PLAIN_TYPES = {float, int, np.float64, np.float32, np.int64, np.int32, type(None)}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class ObjectSource(Source):
    def __init__(
        self, columns: list[list[Any]], height: int, names: tuple[str, ...] | None = None
    ) -> None:
        self.columns, self.height, self.width = columns, height, len(columns)
        self.names, self.named = names, names is not None

    def kinds(self) -> list[ColumnKind]:
        kinds: list[ColumnKind] = []
        seen = {}
        for name, cells in zip(self.names_or_numbers(), self.columns, strict=True):
            if set(map(type, cells)) <= _PLAIN_TYPES:
                kinds.append("number")
                continue
            evidence = RawColumn(_as_text(name, cells), None).evidence()
            if evidence.kind == "category":  # Gives a notice if the column nearly held numbers.
                warn_about_category(name, evidence)
            kinds.append(evidence.kind)
            if any(isinstance(cell, str) for cell in cells):
                seen[name] = evidence
        with notices_collected():  # They are given when the cells are read.
            plan = TypeInference(seen, {}, Conventions(), Conventions())
        unknown: dict[str, Any] = dict.fromkeys(plan.guessed)
        self.conventions = replace(plan.conventions, **unknown)
        return kinds

    def numbers(self, positions: list[int], schema: Schema) -> np.ndarray:
        numbers = np.empty((self.height, len(positions)))
        columns = schema.number_columns
        given = [Unparsed(c, self.columns[at]) for c, at in zip(columns, positions, strict=True)]
        for at, (values, strays) in enumerate(parse_columns(given, schema.conventions)):
            numbers[:, at] = values
            if strays:
                notify(strays.notice(columns[at].name))
        return numbers

    def factors(self, positions: list[int], schema: Schema, threads: int) -> Factors:
        missing = schema.conventions.missing
        blanks = {"", *(MISSING_VALUES if missing is None else missing)}

        def level(cell: Any) -> Any:
            if isinstance(cell, str):
                return None if (text := cell.strip()) in blanks else text
            if is_blank(cell):
                return None
            return cell if isinstance(cell, _NUMBER_TYPES) else level_text(cell)

        return Factors.stack(
            [factorize_items(list(map(level, self.columns[position]))) for position in positions]
        )


class Unparsed(NamedTuple):
    """A number or date column's cells."""

    column: Column
    cells: list[Any]
    indices: np.ndarray | None = None  # each row's place in `cells`, if those are distinct


def parse_columns(
    given: Sequence[Unparsed], conventions: Conventions
) -> list[tuple[np.ndarray, UnparsedCells | None]]:
    """Each column's values, with NaN for the blanks and for the stray words."""
    split = [_split(unparsed) for unparsed in given]
    texts = {
        text.name: RawColumn(text, conventions.missing) for _, text in split if text is not None
    }
    if not texts:
        return [(numbers, None) for numbers, _ in split]
    evidence = {name: cells.evidence() for name, cells in texts.items()}
    kinds = {unparsed.column.name: unparsed.column.read_as for unparsed in given}
    plan = TypeInference(evidence, kinds, Conventions(), conventions, new_rows=True)
    found = []
    for numbers, text in split:
        strays = None
        if text is not None:
            rule = plan.rules[text.name]
            parsed, strays = texts[text.name].typed(rule, lambda at: say("row {number}", number=at))
            if rule.kind == "date":
                values = parsed.dt.epoch("us").to_numpy() / MICROSECONDS_A_DAY
            else:
                values = parsed.to_numpy()
            numbers = np.where(np.isnan(numbers), values, numbers)
        found.append((numbers, strays))
    return found


def too_large(name: str) -> InputError:
    return InputError(
        say(
            "Column {column!r} holds a number too large for a float. Correct it, or name the "
            "column in `categorical`.",
            column=name,
        )
    )


def _split(unparsed: Unparsed) -> tuple[np.ndarray, pl.Series | None]:
    """The cells that are already numbers or dates, to which no convention applies, and the rest."""
    column, cells, indices = unparsed
    if indices is not None:
        cells = [*cells, None]  # A blank's index is -1.
    rows = slice(None) if indices is None else indices
    is_number = column.kind == "number"
    try:
        if is_number and set(map(type, cells)) <= _PLAIN_TYPES:
            return np.array(cells, np.float64)[rows], None
        types = _NUMBER_TYPES if is_number else date
        ready = [isinstance(cell, types) and not is_blank(cell) for cell in cells]
        numbers = np.full(len(cells), np.nan)
        taken = compress(cells, ready)
        numbers[ready] = list(map(float, taken) if is_number else map(_days, taken))
    except OverflowError:
        raise too_large(column.name) from None
    text = _as_text(column.name, [None if r else c for c, r in zip(cells, ready, strict=True)])
    return numbers[rows], text if indices is None else text.gather(indices)


def _days(moment: date) -> float:
    if not isinstance(moment, datetime):
        moment = datetime.combine(moment, time())
    since = moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH
    return since // timedelta(microseconds=1) / MICROSECONDS_A_DAY


def _as_text(name: str, cells: list[Any]) -> pl.Series:
    texts = [c if isinstance(c, str) else None if is_blank(c) else str(c) for c in cells]
    return pl.Series(name, texts, pl.String)
