"""Lists of rows, and arrays of objects or strings, whose cells are parsed as a file's are."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from itertools import compress
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from nearbayes.cells.column import RawColumn
from nearbayes.cells.conventions import Conventions
from nearbayes.cells.inference import TypeInference, warn_about_category
from nearbayes.cells.levels import level_text
from nearbayes.cells.unparsed import UnparsedCells
from nearbayes.core.errors import InputError, notices_collected, notify
from nearbayes.core.messages import say
from nearbayes.data.factors import Factors, factorize_items, is_blank
from nearbayes.data.schema import Column, ColumnKind, Schema
from nearbayes.data.sources.base import MICROSECONDS_PER_DAY, Source
from nearbayes.data.vector_detection import holds_vectors

_NUMBER_TYPES = (float, int, Real, Decimal, np.bool_)
# NumPy turns a list of these into floats without help.
_CASTABLE_TYPES = {float, int, np.float64, np.float32, np.int64, np.int32, type(None)}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class ObjectSource(Source):
    """A list of Python objects for each column."""

    def __init__(
        self, columns: list[list[Any]], height: int, names: tuple[str, ...] | None = None
    ) -> None:
        self.columns = columns
        self.height = height
        self.width = len(columns)
        self.names = names
        self.named = names is not None

    def kinds(self) -> list[ColumnKind]:
        """It also sets `conventions` to those that the strings among the cells follow."""
        kinds: list[ColumnKind] = []
        string_counts = {}
        for name, cells in zip(self.names_or_numbers(), self.columns, strict=True):
            if set(map(type, cells)) <= _CASTABLE_TYPES:
                kinds.append("number")
                continue
            if holds_vectors(cells):
                kinds.append("vector")
                continue
            counts = RawColumn(_as_strings(name, cells), None).count_cells()
            if counts.kind == "category":  # It gives a notice if the column nearly held numbers.
                warn_about_category(name, counts)
            kinds.append(counts.kind)
            if any(isinstance(cell, str) for cell in cells):
                string_counts[name] = counts
        with notices_collected():  # They are given when the cells are parsed.
            inference = TypeInference(string_counts, {}, Conventions(), Conventions())
        unknown: dict[str, Any] = dict.fromkeys(inference.guessed)
        self.conventions = replace(inference.conventions, **unknown)
        return kinds

    def numbers(self, positions: list[int], schema: Schema) -> np.ndarray:
        columns = [
            ObjectColumn(column, self.columns[position])
            for column, position in zip(schema.number_columns, positions, strict=True)
        ]
        numbers = np.empty((self.height, len(positions)))
        for index, (values, unparsed) in enumerate(parse_columns(columns, schema.conventions)):
            numbers[:, index] = values
            if unparsed:
                notify(unparsed.notice(schema.number_columns[index].name))
        return numbers

    def cells(self, position: int) -> Iterable[Any]:
        return self.columns[position]

    def factors(self, positions: list[int], schema: Schema, threads: int) -> Factors:
        blank_texts = schema.blank_texts

        def as_level(cell: Any) -> Any:
            if isinstance(cell, str):
                text = cell.strip()
                return None if text in blank_texts else text
            if is_blank(cell):
                return None
            return cell if isinstance(cell, _NUMBER_TYPES) else level_text(cell)

        columns = (list(map(as_level, self.columns[position])) for position in positions)
        return Factors.stack([factorize_items(cells) for cells in columns])


class TextSource(ObjectSource):
    """A flat list of texts, as a table of one text column."""

    def __init__(self, texts: list[Any], name: Any = None) -> None:
        names = (name,) if isinstance(name, str) and name else None
        super().__init__([texts], len(texts), names)

    def kinds(self) -> list[ColumnKind]:
        return ["text"]


class ObjectColumn(NamedTuple):
    """The cells of a number or date column, as Python objects."""

    column: Column
    cells: list[Any]
    indices: np.ndarray | None = None  # each row's position in `cells`, if those are distinct


def parse_columns(
    columns: Sequence[ObjectColumn], conventions: Conventions
) -> list[tuple[np.ndarray, UnparsedCells | None]]:
    """For each column, its values, and the cells that could not be parsed and so became NaN.

    The columns are parsed together, since one may settle the decimal mark or date order of another.
    """
    separated = [_separate_strings(column) for column in columns]
    raw_columns = {
        strings.name: RawColumn(strings, conventions.missing)
        for _, strings in separated
        if strings is not None
    }
    if not raw_columns:
        return [(numbers, None) for numbers, _ in separated]
    counts = {name: raw_column.count_cells() for name, raw_column in raw_columns.items()}
    kinds = {column.name: column.read_as for column, _, _ in columns}
    inference = TypeInference(counts, kinds, Conventions(), conventions, new_rows=True)

    results: list[tuple[np.ndarray, UnparsedCells | None]] = []
    for numbers, strings in separated:
        if strings is None:
            results.append((numbers, None))
            continue
        parser = inference.parsers[strings.name]
        parsed, unparsed = raw_columns[strings.name].parse(parser, _row_name)
        if parser.kind == "date":
            values = parsed.dt.epoch("us").to_numpy() / MICROSECONDS_PER_DAY
        else:
            values = parsed.to_numpy()
        results.append((np.where(np.isnan(numbers), values, numbers), unparsed))
    return results


def too_large_error(name: str) -> InputError:
    return InputError(
        say(
            "Column {column!r} holds a number too large for a float. Correct it, or name the "
            "column in `categorical`.",
            column=name,
        )
    )


def advice_on_word_lists(cells: Iterable[Any]) -> str:
    """The end of an error message, for a user who has cut their texts into lists of words."""
    for cell in cells:
        if isinstance(cell, list | tuple | np.ndarray) and np.iterable(cell) and len(cell):
            if all(isinstance(word, str) for word in cell):
                return say(" If these are the words of texts, give each text whole, as one string.")
            break
    return ""


def _row_name(number: int) -> str:
    return say("row {number}", number=number)


def _separate_strings(given: ObjectColumn) -> tuple[np.ndarray, pl.Series | None]:
    """The cells that are numbers or dates already, and the rest as strings that need parsing."""
    column, cells, indices = given
    if indices is not None:
        cells = [*cells, None]  # A blank's index is -1.
    rows = slice(None) if indices is None else indices
    is_number = column.kind == "number"
    try:
        if is_number and set(map(type, cells)) <= _CASTABLE_TYPES:
            return np.array(cells, np.float64)[rows], None
        types = _NUMBER_TYPES if is_number else date
        is_typed = [isinstance(cell, types) and not is_blank(cell) for cell in cells]
        typed_cells = compress(cells, is_typed)
        numbers = np.full(len(cells), np.nan)
        numbers[is_typed] = list(map(float if is_number else _days_since_1970, typed_cells))
    except OverflowError:
        raise too_large_error(column.name) from None
    rest = [None if typed else cell for cell, typed in zip(cells, is_typed, strict=True)]
    strings = _as_strings(column.name, rest)
    return numbers[rows], strings if indices is None else strings.gather(indices)


def _days_since_1970(moment: Any) -> float:
    """Of a date or a datetime. One without a time zone is taken as UTC."""
    if not isinstance(moment, datetime):
        moment = datetime.combine(moment, time())
    elapsed = moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH
    return float(elapsed // timedelta(microseconds=1) / MICROSECONDS_PER_DAY)


def _as_strings(name: str, cells: list[Any]) -> pl.Series:
    strings = [cell if isinstance(cell, str) else _as_string(cell) for cell in cells]
    return pl.Series(name, strings, pl.String)


def _as_string(cell: Any) -> str | None:
    return None if is_blank(cell) else str(cell)
