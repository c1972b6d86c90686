"""A column of dense vectors (embeddings): the user's own, or those of encoded texts."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, ClassVar

import numpy as np
from scipy.sparse import csr_array

from nearbayes.core.codes import BLANK, RowIndex
from nearbayes.core.errors import InputError
from nearbayes.core.fields import Array, Known
from nearbayes.core.hashing import hash_integers
from nearbayes.core.messages import say
from nearbayes.core.state import require
from nearbayes.text.matrix import TokenMatrix
from nearbayes.text.protocol import vector_width

_CHUNK_CELLS = 1 << 20
_QUOTED_CHARACTERS = 30
_EMPTY = np.empty(0, np.float32)


@dataclass(frozen=True, eq=False)
class VectorColumn:
    """As a `TokenColumn` it has no tokens, so whatever counts words finds none in it."""

    kind: ClassVar[str] = "vector"

    # Selections of the column's rows share it.
    table: Annotated[np.ndarray, Array(np.float32, None, vector_width)]
    codes: Annotated[np.ndarray, Array(np.int32, "n_rows", low=BLANK)]  # a row of it, or BLANK

    @classmethod
    def of(
        cls, cells: Sequence[Any], name: str, width: int = 0, blank_texts: Collection[str] = ()
    ) -> "VectorColumn":
        """From lists, arrays, or strings such as "[0.5, 2]". Width 0 stands for the commonest.

        A vector is blank if it is empty, all NaN, or all zeros, which have no direction.
        """
        vectors = [_as_vector(cell, name, blank_texts) for cell in cells]
        filled = [row for row, vector in enumerate(vectors) if vector.any()]
        lengths = Counter(len(vector) for vector in vectors if len(vector))
        width = width or max(sorted(lengths), key=lengths.__getitem__, default=1)
        table = np.empty((len(filled), width), np.float32)
        for position, row in enumerate(filled):
            if len(vectors[row]) != width:
                raise _wrong_length_error(name, cells[row], len(vectors[row]), width)
            table[position] = vectors[row]
        codes = np.full(len(cells), BLANK, np.int32)
        codes[filled] = np.arange(len(filled))
        return cls(table, codes)

    def at(self, positions: np.ndarray) -> "VectorColumn":
        """These rows, with a blank for each negative position."""
        codes = np.append(self.codes, np.int32(BLANK))[np.maximum(positions, -1)]
        return VectorColumn(self.table, codes)

    @property
    def width(self) -> int:
        return self.table.shape[1]

    @property
    def vectors(self) -> "VectorColumn":
        return self

    def to_array(self) -> np.ndarray:
        """(rows, width) of float64, with zeros for a blank."""
        array = np.zeros((len(self), self.width))
        array[~self.blank] = self.table[self.codes[~self.blank]]
        return array

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: RowIndex) -> "VectorColumn":
        return VectorColumn(self.table, self.codes[rows])

    def joined(self, others: Sequence["VectorColumn"]) -> "VectorColumn":
        parts = [part.compacted() for part in (self, *others)]
        starts = np.cumsum([0, *(len(part.table) for part in parts[:-1])])
        codes = [
            np.where(part.blank, BLANK, part.codes + start)
            for part, start in zip(parts, starts, strict=True)
        ]
        table = np.concatenate([part.table for part in parts])
        return VectorColumn(table, np.concatenate(codes).astype(np.int32))

    def compacted(self) -> "VectorColumn":
        used = np.unique(self.codes[~self.blank])
        codes = np.where(self.blank, BLANK, used.searchsorted(self.codes)).astype(np.int32)
        return VectorColumn(self.table if len(used) == len(self.table) else self.table[used], codes)

    @property
    def blank(self) -> np.ndarray:
        return self.codes < 0

    @property
    def given(self) -> np.ndarray:
        return np.ones(len(self), bool)

    @property
    def tokens(self) -> TokenMatrix:
        return TokenMatrix(csr_array((len(self), 0)), np.empty(0, np.uint64))

    @cached_property
    def keys(self) -> np.ndarray:
        keys = np.zeros(len(self), np.uint64)
        filled = np.flatnonzero(~self.blank)
        salts = hash_integers(np.arange(1, self.width + 1))
        for rows in np.array_split(filled, len(filled) * self.width // _CHUNK_CELLS + 1):
            bits = (self.table[self.codes[rows]] + np.float32(0)).view(np.uint32)  # no -0.0
            keys[rows] = hash_integers(bits + salts).sum(axis=1)
        return keys

    def spellings(self, keys: np.ndarray) -> list[str]:
        return []

    def cells(self) -> list[str | None]:
        """With the fewest digits that give each number back."""
        return [
            None if code < 0 else f"[{', '.join(map(str, self.table[code]))}]"
            for code in self.codes.tolist()
        ]

    def validate(self, known: Known) -> None:
        require((self.codes < len(self.table)).all(), "a vector is out of range")

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds no other rows' vectors."""
        compacted = self.compacted()
        return VectorColumn, (compacted.table, compacted.codes)


def parse_numbers(cell: Any) -> np.ndarray | None:
    """The numbers of a flat list or array, or of one that is written out. Otherwise None."""
    if isinstance(cell, str):
        written = cell.replace("null", "nan").replace("None", "nan")
        cell = written.strip("[] \n").replace(",", " ").split()
    elif not np.iterable(cell) or not _may_hold_numbers(cell):
        return None
    try:
        numbers = np.asarray(cell, np.float64)
    except (TypeError, ValueError, OverflowError):
        return None
    return numbers if numbers.ndim == 1 else None


def _may_hold_numbers(cell: Any) -> bool:
    """NumPy would also make numbers of digits in strings, of dates and of complex numbers."""
    if isinstance(cell, np.ndarray) and cell.dtype != object:
        return cell.dtype.kind in "biuf"
    return not isinstance(cell, bytes | dict | set) and str not in set(map(type, cell))


def _as_vector(cell: Any, name: str, blank_texts: Collection[str]) -> np.ndarray:
    """It is empty if the cell holds no number."""
    if cell is None or (isinstance(cell, str) and cell.strip() in blank_texts):
        return _EMPTY
    numbers = parse_numbers(cell)
    if numbers is None:
        raise InputError(
            say(
                "Column {name!r} holds {cell}, which is not a vector. Give a list of numbers, such "
                "as [0.5, -1.2], or a blank.",
                name=name,
                cell=_quoted(cell),
            )
        )
    with np.errstate(over="ignore"):
        vector = numbers.astype(np.float32)
    if np.isfinite(vector).all():
        return vector
    if np.isnan(vector).all():
        return _EMPTY
    position = int(np.argmin(np.isfinite(vector)))
    raise InputError(
        say(
            "In column {name!r}, number {position} of the vector {cell} is {value}. Give finite "
            "numbers below 1e38, or leave the whole cell blank.",
            name=name,
            position=position + 1,
            cell=_quoted(cell),
            value=numbers[position],
        )
    )


def _wrong_length_error(name: str, cell: Any, length: int, width: int) -> InputError:
    return InputError(
        say(
            "The vectors of column {name!r} have {width:,} numbers, but {cell} has {length:,}. "
            "Make them all in the same way, or leave that cell blank.",
            name=name,
            width=width,
            cell=_quoted(cell),
            length=length,
        )
    )


def _quoted(cell: Any) -> str:
    """Its start, by which the user can find it."""
    text = str(cell)
    return repr(text if len(text) <= _QUOTED_CHARACTERS else text[:_QUOTED_CHARACTERS] + "…")
