"""The interface of a file format: a `FileReader` gives `FileMetadata`, and then `RawBatch`es."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import ClassVar

import numpy as np
import polars as pl

from nearbayes.cells.column import TYPICAL_CELL_BYTES
from nearbayes.cells.conventions import Kind
from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.io.options import ReadOptions

HEAD_ROWS = 200  # This many rows are examined before the rest is read.


@dataclass(frozen=True)
class SchemaHints:
    """What a model, or the first file of a folder, says that a file should hold."""

    names: tuple[str, ...] = ()  # of the columns to look for
    n_columns: int = 0
    has_header: bool = True
    # The rest come only from a model.
    input_names: tuple[str, ...] = ()  # every column that it was given, the unused ones too
    number_names: tuple[str, ...] = ()
    target: str | None = None
    class_keys: frozenset[str] = frozenset()  # the `level_key` of each class
    is_level: Callable[[str], bool] = lambda cell: False  # of any category column
    keep_all_rows: bool = False  # Each row needs a prediction, so none is dropped on a guess.
    single_text: bool = False  # The only input is a text, so a line may be just that.
    pass_through: bool = False  # The cells may be copied to the output, exactly as written.


@dataclass(frozen=True)
class FileMetadata:
    """What a file's header, or its schema, says about its columns."""

    file: str
    names: list[str]  # empty if the file is
    notes: list[str]  # on what was assumed
    kinds: dict[str, Kind] = field(default_factory=dict)  # those that the file declares
    has_header: bool = True
    target: str | None = None  # if the file declares one
    unused: list[str] = field(default_factory=list)  # declared to be neither feature nor target
    levels: frozenset[str] = frozenset()  # declared to be values, though they look missing, as NA
    headers: dict[str, str] = field(default_factory=dict)  # as written, for renamed columns

    def with_names(self, names: list[str]) -> "FileMetadata":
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
        new_name = dict(zip(self.names, names, strict=True))
        return replace(
            self,
            names=names,
            kinds={new_name[name]: kind for name, kind in self.kinds.items()},
            has_header=True,
            target=new_name[self.target] if self.target else None,
            unused=[new_name[name] for name in self.unused],
            headers={},
        )


@dataclass(frozen=True)
class RawLines:
    """Rows of delimited text as they were written. Each line has all its cells, and no quotes.

    They give back the text of cells that were parsed as floats, and `predict` copies them to its
    output.
    """

    text: bytes | pl.Series  # Split only when needed, since one piece is faster to copy.
    separator: str

    @classmethod
    def padded(cls, data: bytes, separator: str, n_absent: np.ndarray) -> "RawLines":
        """With a separator added for each of the `n_absent` cells that a line lacks."""
        unpadded = cls(data, separator)
        if not n_absent.any():
            return unpadded
        counts, inverse = np.unique(n_absent, return_inverse=True)
        padding = pl.Series([separator * count for count in counts.tolist()]).gather(inverse)
        return cls(unpadded.lines + padding, separator)

    @staticmethod
    def concat(batches: Sequence["RawLines | None"]) -> "RawLines | None":
        """None unless every batch has lines, with the same separator."""
        present = [batch for batch in batches if batch]
        if len(present) < len(batches) or len({batch.separator for batch in present}) > 1:
            return None
        return RawLines(pl.concat(batch.lines for batch in present), present[0].separator)

    @cached_property
    def lines(self) -> pl.Series:
        return pl.read_lines(self.text).to_series() if isinstance(self.text, bytes) else self.text

    def __getitem__(self, rows: np.ndarray) -> "RawLines":
        return RawLines(self.lines.gather(rows), self.separator)


def restore_text(
    cells: pl.DataFrame, compact_columns: Collection[str], raw_lines: RawLines | None
) -> pl.DataFrame:
    """Undo the fast paths of a `RawBatch`: its cells as they were written."""
    if raw_lines and pl.Float64 in cells.dtypes:
        fields = raw_lines.lines.str.split_exact(raw_lines.separator, cells.width - 1)
        text = fields.struct.unnest().select(pl.all().replace("", None))
        text.columns = cells.columns
        return text
    if not compact_columns:
        return cells
    return pl.DataFrame(
        [column.cast(pl.String) if column.name in compact_columns else column for column in cells]
    )


@dataclass(frozen=True)
class RawBatch:
    """Consecutive rows of a file, before type inference."""

    cells: pl.DataFrame
    lines: np.ndarray  # each row's line number
    row_lengths: np.ndarray | None = None  # the cells on each line, where that can vary
    stored_numbers: pl.DataFrame | None = None  # shaped like `cells`; see `RawColumn`
    # Text that a fast path holds in another type:
    float_columns: set[str] = field(default_factory=set)  # numbers with decimal points, as floats
    compact_columns: set[str] = field(default_factory=set)  # as integers or an Enum, with no loss
    raw_lines: RawLines | None = None

    def __len__(self) -> int:
        return len(self.lines)

    def drop_rows(self, rows: list[int]) -> "RawBatch":
        if not rows:
            return self
        keep = np.ones(len(self), bool)
        keep[rows] = False
        stored = self.stored_numbers
        return replace(
            self,
            cells=self.cells.filter(keep),
            lines=self.lines[keep],
            row_lengths=None if self.row_lengths is None else self.row_lengths[keep],
            stored_numbers=None if stored is None else stored.filter(keep),
            raw_lines=None if self.raw_lines is None else self.raw_lines[np.flatnonzero(keep)],
        )

    def select(self, positions: dict[str, int]) -> "RawBatch":
        """The columns at these positions, under these names."""
        takes_all = list(positions.values()) == list(range(self.cells.width))
        if self.raw_lines and not takes_all:  # The lines would no longer match the columns.
            cells = restore_text(self.cells, self.compact_columns, self.raw_lines)
            return RawBatch(cells, self.lines).select(positions)

        def select_columns(frame: pl.DataFrame) -> pl.DataFrame:
            frame = frame.clone() if takes_all else frame[:, list(positions.values())]
            frame.columns = list(positions)
            return frame

        def new_names(old_names: set[str]) -> set[str]:
            return {name for name, position in positions.items() if str(position) in old_names}

        stored = self.stored_numbers
        return RawBatch(
            select_columns(self.cells),
            self.lines,
            stored_numbers=None if stored is None else select_columns(stored),
            float_columns=new_names(self.float_columns),
            compact_columns=new_names(self.compact_columns),
            raw_lines=self.raw_lines,
        )


class FileReader(ABC):
    """One open file. `name` is what messages call it."""

    TITLE: ClassVar[str]
    SIGNATURE: ClassVar[bytes]  # a pattern for the first bytes, since extensions are unreliable
    SUFFIXES: ClassVar[str]  # of the files to take from a folder, with spaces between

    def __init__(self, path: Path, name: str, options: ReadOptions, hints: SchemaHints) -> None:
        self.path = path
        self.name = name
        self.options = options
        self.hints = hints
        self.notices: list[str] = []  # complete once the batches have been read
        self.metadata = self.read_metadata()
        if options.names and self.metadata.names:
            self.metadata = self.metadata.with_names(list(options.names))

    @classmethod
    def recognises(cls, start: bytes) -> bool:
        """Whether a file with these first bytes is in this format."""
        return re.match(cls.SIGNATURE, start) is not None

    @abstractmethod
    def read_metadata(self) -> FileMetadata:
        """Read no more than is needed to know the columns."""

    @abstractmethod
    def batches(self, maybe_numeric: set[int]) -> Iterator[RawBatch]:
        """The data rows. Text at the positions `maybe_numeric` may come as numbers, for speed."""

    def positions(self) -> list[int]:
        """The position in a batch of each of the metadata's columns."""
        return list(range(len(self.metadata.names)))

    def locate(self, line: int) -> str:
        """How a message names a row."""
        return say("row {number}", number=line)

    def locate_with_file(self, line: int) -> str:
        return say("{file}, {place}", file=self.name, place=self.locate(line))

    def unreadable_error(self, cause: BaseException) -> InputError:
        return InputError(
            say(
                "{file} cannot be read as {form}: {error}. Export it again.",
                file=self.name,
                form=self.TITLE,
                error=str(cause).partition("\n")[0],
            )
        )

    def row_length_error(self, line: int, length: int, n_columns: int) -> InputError:
        return InputError(
            say(
                "{place} has {count} cells where the table has {width}. Correct the row.",
                place=self.locate_with_file(line),
                count=length,
                width=n_columns,
            )
        )

    @staticmethod
    def cells_per_byte(path: Path, start: bytes) -> float:
        """An estimate, to size a file without reading it. The default is for delimited text."""
        lines = start.splitlines() or [b""]
        sample = lines[:: len(lines) // 50 + 1]
        n_separators = max(
            np.median([line.count(separator.encode()) for line in sample])
            for separator in ",;\t|，"
        )
        if n_separators:
            n_columns = n_separators + 1
        else:
            n_columns = np.median([len(re.findall(rb"\S+", line)) for line in sample])
        return float(len(lines) * n_columns / max(1, len(start)))

    @classmethod
    def text_per_byte(cls, path: Path, start: bytes) -> float:
        """An estimate of the bytes of free text, beyond the size of typical cells."""
        excess = 1 - TYPICAL_CELL_BYTES * cls.cells_per_byte(path, start)
        if excess <= 0:
            return 0
        sample = start[:100_000]
        n_words = len(re.findall(rb"[A-Za-z] [A-Za-z]|[\xc0-\xff]", sample))
        return min(excess, 8 * n_words / max(1, len(sample)))


class LineReader(FileReader):
    """A format whose rows are lines, so that messages give line numbers."""

    def locate(self, line: int) -> str:
        return say("line {number}", number=line)

    def text_lines(self, encoding: str, comment: str = "") -> Iterator[tuple[int, str]]:
        """The numbered lines that are not empty or comments. A comment may hold any bytes."""
        try:
            with self.path.open(encoding=encoding, errors="surrogateescape") as stream:
                for number, line in enumerate(stream, 1):
                    line = line.strip("\ufeff\x1a \t\n")
                    if not line.strip() or line[0] == comment:
                        continue
                    if not line.isascii() and re.search("[\udc80-\udcff]", line):
                        raise not_text_error(self.locate_with_file(number), encoding)
                    yield number, line
        except UnicodeError:
            raise not_text_error(self.name, encoding) from None


def not_text_error(location: str, encoding: str) -> InputError:
    return InputError(
        say(
            "{place} is binary, or is not {encoding} text. Give a CSV, xlsx, Parquet or JSON Lines "
            "file, or name the encoding with --encoding (encoding= in Python), such as gb18030, "
            "big5 or utf-16-le.",
            place=location,
            encoding=encoding.replace("_", "-"),
        )
    )
