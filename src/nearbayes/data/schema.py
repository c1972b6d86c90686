"""What a model knows about its table: the columns, their kinds and their levels."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Annotated, Literal

from nearbayes.cells.column import MISSING_VALUES
from nearbayes.cells.conventions import Conventions, Kind
from nearbayes.cells.levels import LevelMatcher
from nearbayes.cells.names import find_columns
from nearbayes.core.fields import Between, Known
from nearbayes.core.messages import say
from nearbayes.core.state import require
from nearbayes.data.factors import IntegerLookup
from nearbayes.data.rows import Shape
from nearbayes.data.target import Task
from nearbayes.text.sentence_encoder import SentenceEncoder

ColumnKind = Literal[Kind, "text", "sparse", "vector"]
BAG_KINDS = ("text", "sparse", "vector")  # the kinds that are in `Rows.bags`
SPARSE_NAME = "index:value"  # A sparse matrix is one column, and in a frame has this name.
Cause = Literal[
    "ignored", "empty", "constant", "identifier", "text", "group", "time", "weight", "id"
]


@dataclass(frozen=True)
class Column:
    """A column that the model uses. A date is encoded as a number of days since 1970."""

    name: str
    kind: ColumnKind
    levels: tuple[str, ...] = ()  # a category's values as text, in the order of `sorted_levels`
    width: Annotated[int, Between(0, 2**31 - 1)] = 0  # of vectors, or a sparse matrix that had one
    placeholders: bool = True  # whether a text's addresses and long numbers are masked
    encoder: SentenceEncoder | None = None  # that gives each text a vector

    @property
    def vector_width(self) -> int:
        """0 if it has no vectors."""
        if self.encoder:
            return self.encoder.width
        return self.width if self.kind == "vector" else 0

    @property
    def read_as(self) -> Kind:
        """The kind that a file reader parses its cells as."""
        return self.kind if self.kind in ("number", "date") else "category"

    @cached_property
    def level_codes(self) -> dict[str, int]:
        return {level: code for code, level in enumerate(self.levels)}

    @cached_property
    def matcher(self) -> LevelMatcher:
        return LevelMatcher(self.level_codes)

    def validate(self, known: Known) -> None:
        require(_are_distinct(self.levels), "its levels are not distinct")
        require(self.kind == "text" or not self.encoder, "a column that is not text is encoded")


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
            "weight": say("it holds the row weights"),
            "id": say("it names the rows"),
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
    task: Task = "classify"
    id: Column | None = (
        None  # of `Examples.ids`. Its kind is number if they were given as integers.
    )

    @property
    def is_regression(self) -> bool:
        return self.task == "regress"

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

    @cached_property
    def input_positions(self) -> list[int]:
        """Where each of `encoded_columns` stands in `inputs`."""
        positions = {name: position for position, name in enumerate(self.inputs)}
        return [positions[column.name] for column in self.encoded_columns]

    @property
    def width(self) -> int:
        """The number of features of the training table, counting each of a sparse matrix's."""
        sparse_width = sum(column.width for column in self.columns if column.kind == "sparse")
        return sparse_width or len(self.inputs)

    @property
    def encoder(self) -> SentenceEncoder | None:
        """All the text columns have the same one."""
        return next((column.encoder for column in self.columns if column.encoder), None)

    def with_encoder(self, encoder: SentenceEncoder) -> "Schema":
        columns = tuple(
            replace(column, encoder=encoder) if column.kind == "text" else column
            for column in self.columns
        )
        return replace(self, columns=columns)

    @cached_property
    def level_counts(self) -> tuple[int, ...]:
        return tuple(len(column.levels) for column in self.category_columns)

    @cached_property
    def blank_texts(self) -> frozenset[str]:
        """The strings that stand for a blank cell."""
        missing = self.conventions.missing
        return frozenset(["", *(MISSING_VALUES if missing is None else missing)])

    @cached_property
    def exact_level_codes(self) -> list[dict[str, int]]:
        """For each category column, the codes of the strings that need no cleaning to be found."""
        return [
            {
                level: code
                for level, code in column.level_codes.items()
                if level == level.strip() and level not in self.blank_texts
            }
            for column in self.category_columns
        ]

    @cached_property
    def integer_lookup(self) -> IntegerLookup | None:
        return IntegerLookup.of([column.matcher for column in self.category_columns])

    def required_columns(self, names: Sequence[str]) -> list[Column]:
        """The columns to look for in a table that has these names.

        A text column may be absent, as long as some other column of the model is there.
        """
        present = find_columns([column.name for column in self.columns], names)
        if not present:
            return list(self.encoded_columns)
        return [
            column
            for column in self.encoded_columns
            if column.kind != "text" or column.name in present
        ]

    def shape(self, n_classes: int) -> Shape:
        kinds = tuple(column.kind for column in self.bag_columns)
        widths = tuple(column.vector_width for column in self.bag_columns)
        n_numbers = len(self.number_columns)
        n_outputs = 1 if self.is_regression else n_classes
        return Shape(n_numbers, self.level_counts, n_outputs, kinds, widths, self.task)

    def validate(self, known: Known) -> None:
        names = [column.name for column in self.columns]
        names += [column.name for column in self.left_out]
        require(_are_distinct(self.inputs), "its column names are not distinct")
        require(self.columns and sorted(names) == sorted(self.inputs), "its columns do not add up")
        require(
            self.target_position is None or 0 <= self.target_position <= len(names),
            "its target's position is out of range",
        )


def sorted_levels(levels: Iterable[str]) -> tuple[str, ...]:
    """Whole numbers by value, then the other levels by code point."""
    ordered = sorted(levels)
    whole_numbers = sorted((level for level in ordered if _is_digits(level)), key=len)
    others = [level for level in ordered if not _is_digits(level)]
    return (*whole_numbers, *others)


def _is_digits(text: str) -> bool:
    return text.isdigit() and text.isascii()


def _are_distinct(texts: Sequence[str]) -> bool:
    return len(set(texts)) == len(texts)
