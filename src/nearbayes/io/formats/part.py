"""What every file format provides: a heading, and then its rows in blocks."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

import numpy as np
import polars as pl

from nearbayes.cells.column import ORDINARY_BYTES
from nearbayes.cells.counts import Kind
from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.io.formats.verbatim import Verbatim, as_written
from nearbayes.io.options import ReadOptions

HEAD_ROWS = 200  # how many are studied before the rest is read


@dataclass(frozen=True)
class Expected:
    """What a model, or an earlier part of the same table, says that the file should hold."""

    names: tuple[str, ...] = ()
    width: int = 0
    named: bool = True
    is_level: Callable[[str], bool] = lambda cell: False
    numbers: tuple[str, ...] = ()  # the names of the model's number columns
    every_row: bool = False  # each row is to get an answer, so none may be guessed away
    one_text: bool = False  # the model reads a text and nothing else, so a line may be just that
    labels: frozenset[str] = frozenset()  # the model's classes, as `level_key` has them
    verbatim: bool = False  # the cells may be passed through, so no spelling may be lost
    inputs: tuple[str, ...] = ()  # the columns that the model was given, those left out too
    target: str | None = None  # the name of the model's label


@dataclass(frozen=True)
class Heading:
    file: str
    names: list[str]  # none if the file is empty
    notes: list[str]  # what was assumed
    kinds: dict[str, Kind] = field(default_factory=dict)  # those that the file declares
    has_header: bool = True
    label: str | None = None  # if the file declares one
    unused: list[str] = field(default_factory=list)  # declared to be neither feature nor label
    levels: frozenset[str] = frozenset()  # declared to be values, even if spelled like a blank
    headers: dict[str, str] = field(default_factory=dict)  # as written, by name, where they differ

    def renamed(self, names: list[str]) -> "Heading":
        if len(names) != len(self.names):
            raise InputError(
                say(
                    "--names (names= in Python) gives {given} names, but {file} has {count} "
                    "columns. Give one for each.",
                    given=len(names),
                    file=self.file,
                    count=len(self.names),
                )
            )
        new = dict(zip(self.names, names, strict=True))
        kinds = {new[name]: kind for name, kind in self.kinds.items()}
        label, unused = self.label and new[self.label], [new[name] for name in self.unused]
        return Heading(self.file, names, self.notes, kinds, True, label, unused, self.levels)


@dataclass(frozen=True)
class Block:
    cells: pl.DataFrame
    lines: np.ndarray
    lengths: np.ndarray | None = None  # cells written on each line, where that can vary
    stored: pl.DataFrame | None = None  # beside `cells`: the numbers a workbook kept as numbers
    pointed: set[str] = field(default_factory=set)  # text with decimal points, already as floats
    recast: set[str] = field(default_factory=set)  # text, held as whole numbers or an Enum
    verbatim: Verbatim | None = None

    def __len__(self) -> int:
        return len(self.lines)

    def without(self, rows: list[int]) -> "Block":
        if not rows:
            return self
        kept = np.ones(len(self), bool)
        kept[rows] = False
        lengths = None if self.lengths is None else self.lengths[kept]
        stored = None if self.stored is None else self.stored.filter(kept)
        verbatim = self.verbatim and self.verbatim[np.flatnonzero(kept)]
        cells, lines = self.cells.filter(kept), self.lines[kept]
        return Block(cells, lines, lengths, stored, self.pointed, self.recast, verbatim)

    def named(self, positions: dict[str, int]) -> "Block":
        every_column = list(positions.values()) == list(range(self.cells.width))
        if self.verbatim and not every_column:
            cells = as_written(self.cells, self.recast, self.verbatim)
            return Block(cells, self.lines).named(positions)

        def picked(frame: pl.DataFrame) -> pl.DataFrame:
            frame = frame.clone() if every_column else frame[:, list(positions.values())]
            frame.columns = list(positions)
            return frame

        pointed, recast = (
            {name for name, at in positions.items() if str(at) in some}
            for some in (self.pointed, self.recast)
        )
        stored = None if self.stored is None else picked(self.stored)
        return Block(picked(self.cells), self.lines, None, stored, pointed, recast, self.verbatim)


class Part(ABC):
    """One open file. Each format is a subclass, listed in `formats.FORMATS`."""

    TITLE: ClassVar[str]
    SIGNATURE: ClassVar[bytes]  # a pattern for the first bytes, since extensions lie
    SUFFIXES: ClassVar[str]  # of the files that are taken from a folder

    def __init__(self, path: Path, name: str, options: ReadOptions, expected: Expected) -> None:
        self.path, self.name, self.options, self.expected = path, name, options, expected
        self.notices: list[str] = []  # complete once the blocks have been read
        self.heading = self.open()
        if options.names and self.heading.names:
            self.heading = self.heading.renamed(list(options.names))

    @classmethod
    def recognises(cls, start: bytes) -> bool:
        return re.match(cls.SIGNATURE, start) is not None

    @abstractmethod
    def open(self) -> Heading:
        """Read as little as will tell the columns."""

    @abstractmethod
    def blocks(self, floats: set[int]) -> Iterator[Block]:
        """The data rows. Text at the positions `floats` may come as numbers, if that is quicker."""

    def positions(self) -> list[int]:
        """Where each of the heading's columns stands in a block."""
        return list(range(len(self.heading.names)))

    def place(self, line: int) -> str:
        return say("row {number}", number=line)

    def where(self, line: int) -> str:
        return say("{file}, {place}", file=self.name, place=self.place(line))

    def unreadable(self, error: BaseException) -> InputError:
        return InputError(
            say(
                "{file} cannot be read as {form}: {error}. Export it again.",
                file=self.name,
                form=self.TITLE,
                error=str(error).partition("\n")[0],
            )
        )

    def miscounted(self, line: int, count: int, width: int) -> InputError:
        return InputError(
            say(
                "{place} has {count} cells where the table has {width}. Correct the row.",
                place=self.where(line),
                count=count,
                width=width,
            )
        )

    @staticmethod
    def cells_a_byte(path: Path, start: bytes) -> float:
        """For sizing a file without reading it. Unless a format knows better, as for text."""
        lines = start.splitlines() or [b""]
        some = lines[:: len(lines) // 50 + 1]
        marks = max(np.median([line.count(mark.encode()) for line in some]) for mark in ",;\t|，")
        width = marks + 1 if marks else np.median([len(re.findall(rb"\S+", line)) for line in some])
        return float(len(lines) * width / max(1, len(start)))

    @classmethod
    def text_a_byte(cls, path: Path, start: bytes) -> float:
        """Roughly, the bytes of words that lie past the length of an ordinary cell."""
        spare = 1 - ORDINARY_BYTES * cls.cells_a_byte(path, start)
        if spare <= 0:
            return 0
        words = len(re.findall(rb"[A-Za-z] [A-Za-z]|[\xc0-\xff]", some := start[:100_000]))
        return min(spare, 8 * words / max(1, len(some)))
