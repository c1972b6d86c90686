"""What a model knows about its table: the columns, their kinds and their levels."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Literal, get_args

from nearbayes.cells.column import MISSING_VALUES
from nearbayes.cells.counts import Kind
from nearbayes.cells.inference import Conventions
from nearbayes.cells.matching import LevelMatcher, find_columns
from nearbayes.core.messages import say
from nearbayes.core.state import State, require
from nearbayes.data.integer_codes import IntegerCodes
from nearbayes.data.rows import Shape

ColumnKind = Literal[Kind, "text", "sparse"]
BAG_KINDS = ("text", "sparse")
SPARSE_NAME = "index:value"  # A sparse matrix is one column, and in a frame has this name.
Cause = Literal["ignored", "empty", "constant", "identifier", "text", "group", "time", "weight"]


@dataclass(frozen=True)
class Column:
    """A column that the model uses. A date is encoded as a number of days since 1970."""

    name: str
    kind: ColumnKind
    levels: tuple[str, ...] = ()  # a category's values as text, in the order of `sorted_levels`
    width: int = 0  # of a sparse matrix, if it had one
    placeholders: bool = True  # whether a text's addresses and long numbers are masked

    @property
    def read_as(self) -> Kind:
        """What a reader makes of its cells."""
        return self.kind if self.kind in ("number", "date") else "category"

    @cached_property
    def level_codes(self) -> dict[str, int]:
        return {level: code for code, level in enumerate(self.levels)}

    @cached_property
    def matcher(self) -> LevelMatcher:
        return LevelMatcher(self.level_codes)


@dataclass(frozen=True)
class LeftOut:
    """A column of the training table that the model does not use."""

    name: str
    cause: Cause

    @property
    def reason(self) -> str:
        return {
            "ignored": say("you asked to ignore it"),
            "empty": say("every cell is blank"),
            "constant": say("it is constant"),
            "identifier": say("it looks like an identifier or a row number"),
            "text": say("it is free text"),
            "group": say("it groups the rows"),
            "time": say("it orders the rows in time"),
            "weight": say("it weighs the rows"),
        }[self.cause]


@dataclass(frozen=True)
class Schema:
    columns: tuple[Column, ...]  # the used ones, in the table's order
    inputs: tuple[str, ...]  # every feature of the training table in order, left-out ones too
    target: str | None = None
    target_position: int | None = None  # among all the columns of the training file
    named: bool = True  # False if the table had no header and the names were made up
    conventions: Conventions = field(default_factory=Conventions)
    left_out: tuple[LeftOut, ...] = ()
    time: str | None = None  # the column that ordered the training rows

    @cached_property
    def number_columns(self) -> tuple[Column, ...]:
        """The columns of `Rows.numbers`, dates included."""
        return tuple(column for column in self.columns if column.kind in ("number", "date"))

    @cached_property
    def category_columns(self) -> tuple[Column, ...]:
        """The columns of `Rows.codes`."""
        return tuple(column for column in self.columns if column.kind == "category")

    @cached_property
    def dense_columns(self) -> tuple[Column, ...]:
        return self.number_columns + self.category_columns

    @cached_property
    def bag_columns(self) -> tuple[Column, ...]:
        """The columns of `Rows.bags`."""
        return tuple(column for column in self.columns if column.kind in BAG_KINDS)

    @cached_property
    def encoded_columns(self) -> tuple[Column, ...]:
        """The used columns in the order in which models count them."""
        return self.dense_columns + self.bag_columns

    @property
    def width(self) -> int:
        """Of the table that it was learned from."""
        return sum(column.width for column in self.columns) or len(self.inputs)

    def required_columns(self, names: Sequence[str]) -> list[Column]:
        """The columns to look for in a table that has these. Text may be absent, if not all is."""
        found = find_columns([column.name for column in self.columns], names)
        return [c for c in self.encoded_columns if c.name in found or c.kind != "text" or not found]

    @cached_property
    def level_counts(self) -> tuple[int, ...]:
        return tuple(len(column.levels) for column in self.category_columns)

    @cached_property
    def plain_levels(self) -> list[dict[str, int]]:
        """For each category column, the codes of the levels that a typed cell spells exactly."""
        blanks = {
            "",
            *(MISSING_VALUES if self.conventions.missing is None else self.conventions.missing),
        }
        return [
            {
                text: code
                for text, code in codes.items()
                if text == text.strip() and text not in blanks
            }
            for codes in (column.level_codes for column in self.category_columns)
        ]

    @cached_property
    def integer_codes(self) -> IntegerCodes | None:
        return IntegerCodes.of([column.matcher for column in self.category_columns])

    @cached_property
    def input_positions(self) -> list[int]:
        """Where each of `encoded_columns` stands in `inputs`."""
        positions = {name: position for position, name in enumerate(self.inputs)}
        return [positions[column.name] for column in self.encoded_columns]

    def shape(self, n_classes: int) -> Shape:
        kinds = tuple(column.kind for column in self.bag_columns)
        return Shape(len(self.number_columns), self.level_counts, n_classes, kinds)

    def state(self) -> State:
        return asdict(self)

    @classmethod
    def restore(cls, state: State) -> "Schema":
        schema = cls(
            tuple(Column(**c | {"levels": _distinct(c["levels"])}) for c in state["columns"]),
            _distinct(state["inputs"]),
            state["target"],
            state["target_position"],
            bool(state["named"]),
            Conventions(**state["conventions"]),
            tuple(LeftOut(**column) for column in state["left_out"]),
            state["time"],
        )
        names = _distinct([c.name for c in schema.columns] + [c.name for c in schema.left_out])
        require(
            schema.columns
            and set(names) == set(schema.inputs)
            and all(
                column.kind in get_args(ColumnKind) and column.width in range(2**31)
                for column in schema.columns
            )
            and all(column.cause in get_args(Cause) for column in schema.left_out)
            and isinstance(schema.target, str | None)
            and schema.target_position in (None, *range(len(names) + 1)),
            "its columns do not add up",
        )
        return schema


def sorted_levels(levels: Iterable[str]) -> tuple[str, ...]:
    """Whole numbers by value, then the other levels by code point."""
    ordered = sorted(levels)
    whole = sorted((level for level in ordered if _is_digits(level)), key=len)
    return (*whole, *(level for level in ordered if not _is_digits(level)))


def _is_digits(text: str) -> bool:
    return text.isdigit() and text.isascii()


def _distinct(texts: list[str]) -> tuple[str, ...]:
    require(
        all(isinstance(text, str) for text in texts) and len(set(texts)) == len(texts),
        "its names or levels are not distinct text",
    )
    return tuple(texts)
