"""A table as the models see it: an array of numbers, an array of category codes, and texts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import Annotated, Any, NamedTuple

import numpy as np

from nearbayes.core.codes import BLANK, RowIndex
from nearbayes.core.fields import Array, Known, Length, Shared
from nearbayes.core.state import State
from nearbayes.data.target import Task
from nearbayes.text.protocol import ColumnFormat, TokenColumn


class Shape(NamedTuple):
    """The sizes that the arrays of a model must have."""

    n_numbers: int
    levels: tuple[int, ...]  # the number of levels of each category column
    n_outputs: int  # the number of classes, or 1 for a numeric target
    bags: tuple[str, ...] = ()  # the kind of each bag-of-words column: "text", "sparse" or "vector"
    vector_widths: tuple[int, ...] = ()  # of each of those, or 0 if it has no vectors
    task: Task = "classify"

    @property
    def n_columns(self) -> int:
        return self.n_numbers + len(self.levels) + len(self.bags)

    def dimensions(self) -> dict[str, object]:
        """The names by which saved fields declare their sizes."""
        return {
            "task": self.task,
            "n_outputs": self.n_outputs,
            "n_classes": self.n_outputs,
            "n_numbers": self.n_numbers,
            "n_categories": len(self.levels),
            "n_texts": len(self.bags),
            "n_columns": self.n_columns,
            "levels": self.levels,
            "text_kinds": self.bags,
            "vector_widths": self.vector_widths,
        }


class _BagFormat(ColumnFormat):
    """A bag-of-words column that is as long as the dense columns."""

    def decode(self, saved: State, kind: Any, known: Known, name: str) -> TokenColumn:
        return super().decode(saved, kind, Known(known, n_rows=_count_rows(known)), name)


def _count_rows(known: Known) -> int:
    return len(known.numbers)


@dataclass(slots=True, eq=False)
class Rows:
    """Encoded rows. Models count the columns in this order: numbers, categories, bags of words.

    The numbers and the categories are the dense columns. A bag of words is a column of texts, or a
    whole sparse matrix. A column of vectors is kept among them. `numbers` may be the user's own
    array, so nothing may write to it.
    """

    # C-ordered. NaN is blank, and there is no infinity.
    numbers: Annotated[np.ndarray, Array(np.float64, None, "n_numbers", nan=True)]
    # C-ordered. Each is a level or BLANK or, in new rows only, UNSEEN.
    codes: Annotated[
        np.ndarray, Array(np.int32, _count_rows, "n_categories", low=BLANK, below="levels")
    ]
    levels: Annotated[tuple[int, ...], Shared()]  # of each category column: how many training saw
    bags: Annotated[tuple[Annotated[TokenColumn, _BagFormat()], ...], Length("n_texts")] = ()
    # Set by the encoder (see `hashing.hash_numbers`). Rows made from these do not inherit it.
    number_hashes: np.ndarray | None = field(default=None, init=False)

    @property
    def n_dense(self) -> int:
        return self.numbers.shape[1] + len(self.levels)

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, index: RowIndex) -> "Rows":
        bags = tuple(bag[index] for bag in self.bags)
        return Rows(_take(self.numbers, index), _take(self.codes, index), self.levels, bags)

    @staticmethod
    def joined(parts: Sequence["Rows"]) -> "Rows":
        """A copy of the parts' rows, one part below the other."""
        numbers = np.concatenate([part.numbers for part in parts])
        codes = np.concatenate([part.codes for part in parts])
        by_column = zip(*(part.bags for part in parts), strict=True)
        bags = tuple(first.joined(others) for first, *others in by_column)
        return Rows(numbers, codes, parts[0].levels, bags)

    def with_bags(self, bags: Sequence[TokenColumn] = ()) -> "Rows":
        """The same dense columns, with these bags of words in place of its own."""
        rows = Rows(self.numbers, self.codes, self.levels, tuple(bags))
        rows.number_hashes = self.number_hashes
        return rows

    def select_columns(self, kept: Sequence[bool]) -> "Rows":
        """By a mask of all the columns."""
        n_numbers = self.numbers.shape[1]
        kept_categories = kept[n_numbers : self.n_dense]
        return Rows(
            self.numbers.compress(np.array(kept[:n_numbers], bool), axis=1),
            self.codes.compress(np.array(kept_categories, bool), axis=1),
            tuple(compress(self.levels, kept_categories)),
            tuple(compress(self.bags, kept[self.n_dense :])),
        )

    def columns(self) -> Iterator[np.ndarray]:
        """Each dense column, as a contiguous array."""
        yield from map(np.ascontiguousarray, self.numbers.T)
        yield from map(np.ascontiguousarray, self.codes.T)

    def blanks(self) -> np.ndarray:
        """(n_rows, n_columns): a mask of the blank cells."""
        return np.column_stack(list(self._blank_masks()))

    def has_blanks(self) -> bool:
        return any(mask.any() for mask in self._blank_masks())

    def blanked(self, mask: np.ndarray) -> "Rows":
        """A copy in which the cells of this (n_rows, n_dense) mask are blank."""
        number_mask, code_mask = np.hsplit(mask, [self.numbers.shape[1]])
        numbers = np.where(number_mask, np.nan, self.numbers)
        codes = np.where(code_mask, np.int32(BLANK), self.codes)
        return Rows(numbers, codes, self.levels, self.bags)

    def count_filled(self) -> np.ndarray:
        """How many cells of each row are not blank.

        A category column of one level does not count. It is a tick box, where a blank is an answer.
        """
        is_counted = np.array(self.levels) > 1
        counts = np.full(len(self), self.numbers.shape[1] + np.count_nonzero(is_counted))
        # Summing along rows is slow, and most tables have no blanks.
        blank_numbers = np.isnan(self.numbers)
        if blank_numbers.any():
            counts -= blank_numbers.sum(axis=1)
        blank_codes = self.codes == BLANK
        if blank_codes.any():
            counts -= blank_codes[:, is_counted].sum(axis=1)
        for bag in self.bags:
            counts += ~bag.blank
        return counts

    def _blank_masks(self) -> Iterator[np.ndarray]:
        yield np.isnan(self.numbers)
        yield self.codes == BLANK
        for bag in self.bags:
            yield bag.blank


def is_constant(lowest: np.ndarray, highest: np.ndarray) -> np.ndarray:
    """Whether each range is empty, or at most 4 ulps (float steps) of its largest magnitude."""
    with np.errstate(invalid="ignore", over="ignore"):
        # Halved first, since the spacing at the largest float overflows.
        ulp = 2 * np.spacing(np.maximum(np.abs(lowest), np.abs(highest)) / 2)
        return ~(highest - lowest > 4 * np.maximum(ulp, np.spacing(0.0)))


def _take(cells: np.ndarray, index: RowIndex) -> np.ndarray:
    if isinstance(index, np.ndarray) and index.dtype.kind in "iu":
        return cells.take(index, axis=0)  # It copies whole rows, several times faster than [].
    return cells[index]
