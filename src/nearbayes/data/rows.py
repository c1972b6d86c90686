"""A table as the models see it: one block of cells for each type of column."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Protocol, Self

import numpy as np

from nearbayes.core.codes import BLANK, RowIndex
from nearbayes.core.state import State, checked_array, require

if TYPE_CHECKING:
    from nearbayes.text.protocol import TokenColumn


class Shape(NamedTuple):
    """What the arrays of a model must fit."""

    n_numbers: int
    levels: tuple[int, ...]
    n_classes: int
    bags: tuple[str, ...] = ()  # the kind of each

    @property
    def n_columns(self) -> int:
        return self.n_numbers + len(self.levels) + len(self.bags)

    def dimensions(self) -> dict[str, object]:
        """The names by which saved fields declare their sizes."""
        return {
            "n_classes": self.n_classes,
            "n_numbers": self.n_numbers,
            "n_categories": len(self.levels),
            "n_texts": len(self.bags),
            "n_columns": self.n_columns,
            "levels": self.levels,
            "text_kinds": self.bags,
        }


class Block(Protocol):
    """The columns of one type. `Rows` asks no more of them, so a block need not be dense."""

    def __getitem__(self, chosen: RowIndex) -> Self: ...

    def joined(self, others: Sequence[Self]) -> Self:
        """A copy, with the others' rows below."""

    def only(self, kept: Iterator[bool]) -> Self:
        """Some of the columns. It takes one answer from `kept` for each that it has."""

    def state(self) -> State: ...


@dataclass(slots=True)
class NumberBlock:
    """`values` may be the user's own array, so it is never written to."""

    values: np.ndarray  # float64, C-ordered; NaN is blank; no infinity
    sums: np.ndarray | None = None  # their part of `row_keys`, if it was worked out on the way

    def __getitem__(self, chosen: RowIndex) -> "NumberBlock":
        return NumberBlock(_picked(self.values, chosen))

    def joined(self, others: Sequence["NumberBlock"]) -> "NumberBlock":
        return NumberBlock(np.concatenate([block.values for block in (self, *others)]))

    def only(self, kept: Iterator[bool]) -> "NumberBlock":
        return NumberBlock(self.values.compress([next(kept) for _ in self.values.T], axis=1))

    def columns(self) -> Iterator[np.ndarray]:
        return map(np.ascontiguousarray, self.values.T)

    def blanks(self) -> np.ndarray:
        return np.isnan(self.values)

    def filled(self) -> np.ndarray:
        return self.values.shape[1] - _counts_by_row(self.blanks())

    def blanked(self, cells: np.ndarray) -> "NumberBlock":
        return NumberBlock(np.where(cells, np.nan, self.values))

    def state(self) -> State:
        return {"numbers": self.values}


@dataclass(slots=True)
class CategoryBlock:
    codes: np.ndarray  # int32, C-ordered; a level, BLANK or UNSEEN
    levels: tuple[int, ...]  # for each column, how many training saw

    def __getitem__(self, chosen: RowIndex) -> "CategoryBlock":
        return CategoryBlock(_picked(self.codes, chosen), self.levels)

    def joined(self, others: Sequence["CategoryBlock"]) -> "CategoryBlock":
        return CategoryBlock(np.concatenate([b.codes for b in (self, *others)]), self.levels)

    def only(self, kept: Iterator[bool]) -> "CategoryBlock":
        places = [at for at in range(len(self.levels)) if next(kept)]
        return CategoryBlock(self.codes.take(places, 1), tuple(self.levels[at] for at in places))

    def columns(self) -> Iterator[np.ndarray]:
        return map(np.ascontiguousarray, self.codes.T)

    def blanks(self) -> np.ndarray:
        return self.codes == BLANK

    def filled(self) -> np.ndarray:
        """A column of one value is a tick box, in which a blank is as much an answer."""
        asks = np.array(self.levels) > 1
        return np.count_nonzero(asks) - _counts_by_row(self.blanks(), asks)

    def blanked(self, cells: np.ndarray) -> "CategoryBlock":
        return CategoryBlock(np.where(cells, np.int32(BLANK), self.codes), self.levels)

    def state(self) -> State:
        return {"codes": self.codes}


@dataclass(slots=True)
class BagBlock:
    """Text columns, or a sparse matrix. What they need is imported only if there is one."""

    bags: tuple["TokenColumn", ...] = ()

    def __getitem__(self, chosen: RowIndex) -> "BagBlock":
        return BagBlock(tuple(bag[chosen] for bag in self.bags))

    def joined(self, others: Sequence["BagBlock"]) -> "BagBlock":
        alike = zip(self.bags, *(block.bags for block in others), strict=True)
        return BagBlock(tuple(first.joined(rest) for first, *rest in alike))

    def only(self, kept: Iterator[bool]) -> "BagBlock":
        return BagBlock(tuple(bag for bag in self.bags if next(kept)))

    def state(self) -> State:
        states = enumerate(bag.state() for bag in self.bags)
        return {f"bag{at}_{key}": array for at, own in states for key, array in own.items()}

    @classmethod
    def restore(cls, state: State, n_rows: int, kinds: tuple[str, ...]) -> "BagBlock":
        if not kinds:
            return cls()
        from nearbayes.text.columns import SparseColumn, TextColumn

        def restored(at: int, kind: str) -> "TokenColumn":
            own = {key.removeprefix(f"bag{at}_"): state[key] for key in state if f"bag{at}_" in key}
            return (
                TextColumn.restore(own, n_rows)
                if kind == "text"
                else SparseColumn.restore(own, n_rows)
            )

        return cls(tuple(restored(at, kind) for at, kind in enumerate(kinds)))


@dataclass(slots=True)
class Rows:
    """Models count columns through the blocks in turn. Those before the bags are the plain ones."""

    blocks: tuple[NumberBlock, CategoryBlock, BagBlock]

    @classmethod
    def of(
        cls,
        numbers: np.ndarray,
        codes: np.ndarray,
        levels: tuple[int, ...],
        sums: np.ndarray | None = None,
        bags: tuple["TokenColumn", ...] = (),
    ) -> "Rows":
        return cls((NumberBlock(numbers, sums), CategoryBlock(codes, levels), BagBlock(bags)))

    @property
    def numbers(self) -> np.ndarray:
        return self.blocks[0].values

    @property
    def number_hashes(self) -> np.ndarray | None:
        return self.blocks[0].sums

    @property
    def codes(self) -> np.ndarray:
        return self.blocks[1].codes

    @property
    def levels(self) -> tuple[int, ...]:
        return self.blocks[1].levels

    @property
    def bags(self) -> tuple["TokenColumn", ...]:
        return self.blocks[2].bags

    @property
    def n_dense(self) -> int:
        return self.numbers.shape[1] + len(self.levels)

    def with_bags(self, bags: Sequence["TokenColumn"] = ()) -> "Rows":
        return Rows((*self.blocks[:2], BagBlock(tuple(bags))))

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, chosen: RowIndex) -> "Rows":
        return _rows([block[chosen] for block in self.blocks])

    @staticmethod
    def joined(parts: Sequence["Rows"]) -> "Rows":
        alike = zip(*(part.blocks for part in parts), strict=True)
        return _rows([first.joined(others) for first, *others in alike])

    def only(self, kept: Sequence[bool]) -> "Rows":
        answers = iter(kept)
        return _rows([block.only(answers) for block in self.blocks])

    def columns(self) -> Iterator[np.ndarray]:
        """The plain ones."""
        return (column for block in self.blocks[:2] for column in block.columns())

    def blanks(self) -> np.ndarray:
        plain = (block.blanks() for block in self.blocks[:2])
        return np.column_stack([*plain, *(bag.blank for bag in self.bags)])

    def has_blanks(self) -> bool:
        plain = (block.blanks() for block in self.blocks[:2])
        return any(mask.any() for mask in (*plain, *(bag.blank for bag in self.bags)))

    def blanked(self, cells: np.ndarray) -> "Rows":
        """By a mask of the plain cells."""
        (numbers, codes, bags), masks = self.blocks, np.hsplit(cells, [self.numbers.shape[1]])
        return Rows((numbers.blanked(masks[0]), codes.blanked(masks[1]), bags))

    def filled(self) -> np.ndarray:
        """How many cells of each row say something."""
        plain = (block.filled() for block in self.blocks[:2])
        return np.sum([*plain, *(~bag.blank for bag in self.bags)], axis=0)

    def state(self) -> State:
        return {key: array for block in self.blocks for key, array in block.state().items()}

    @classmethod
    def restore(cls, state: State, n_rows: int, shape: Shape) -> "Rows":
        numbers = checked_array(state, "numbers", np.float64, n_rows, shape.n_numbers)
        codes = checked_array(state, "codes", np.int32, n_rows, len(shape.levels))
        require(((codes >= BLANK) & (codes < shape.levels)).all(), "a category is out of range")
        require(not np.isinf(numbers).any(), "a number is infinite")
        bags = BagBlock.restore(state, n_rows, shape.bags).bags
        return cls.of(numbers, codes, shape.levels, bags=bags)


def _picked(cells: np.ndarray, chosen: RowIndex) -> np.ndarray:
    """`take` copies whole rows, several times sooner than indexing does."""
    by_position = isinstance(chosen, np.ndarray) and chosen.dtype.kind in "iu"
    return cells.take(chosen, axis=0) if by_position else cells[chosen]  # type: ignore[arg-type]


def _counts_by_row(mask: np.ndarray, columns: np.ndarray | slice = slice(None)) -> np.ndarray:
    return mask[:, columns].sum(axis=1) if mask.any() else np.zeros(len(mask), int)


def _rows(blocks: list[Block]) -> Rows:
    """From one block of each type, in order, which the checker cannot follow through a loop."""
    return Rows(tuple(blocks))  # type: ignore[arg-type]


def is_constant(lowest: np.ndarray, highest: np.ndarray) -> np.ndarray:
    """Whether each range is empty, or at most 4 ulps of its largest magnitude."""
    with np.errstate(invalid="ignore", over="ignore"):
        ulp = 2 * np.spacing(np.maximum(np.abs(lowest), np.abs(highest)) / 2)
        return ~(highest - lowest > 4 * np.maximum(ulp, np.spacing(0.0)))
