"""Whole columns of a table that may stream, for the steps that must see every row at once."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from operator import add
from typing import IO

import numpy as np
import polars as pl

from nearbayes.core.messages import say
from nearbayes.data.hashing import RankedColumn, frame_hashes
from nearbayes.data.schema import Column
from nearbayes.pipeline.dataset.parts import Batch, Parts

_CELLS_A_PASS = 10_000_000


def class_codes(labels: pl.Series | Sequence[str], classes: tuple[str, ...]) -> np.ndarray:
    return pl.Series(labels).cast(pl.Enum(classes)).to_physical().to_numpy().astype(np.int32)


def gathered(
    tables: Sequence[Parts], measure: Callable[[Batch], dict[str, np.ndarray]]
) -> dict[str, np.ndarray]:
    """One pass. Each of the arrays has a value for every row of the tables, in their order."""
    found = []
    for parts in tables:
        found += parts.fold(say("Splitting"), lambda batch: [measure(batch)], add)
    return {name: np.concatenate([each.pop(name) for each in found]) for name in [*found[0]]}


def whole_columns(tables: Sequence[Parts], columns: Sequence[Column]) -> Iterator[np.ndarray]:
    """Numbers as they are and strings as hashes, read a few columns at a time."""
    n_rows = sum(parts.rows or 1 for parts in tables)
    step = max(1, _CELLS_A_PASS // n_rows)
    for start in range(0, len(columns), step):
        names = [column.name for column in columns[start : start + step]]
        yield from _read(tables, names).values()


def _read(tables: Sequence[Parts], names: list[str]) -> dict[str, np.ndarray]:
    return gathered(tables, lambda batch: {name: _comparable(batch.X[name]) for name in names})


def _comparable(cells: pl.Series) -> np.ndarray:
    if cells.dtype == pl.String:
        return frame_hashes(cells.alias("").str.normalize("NFKC").to_frame())
    if cells.dtype.is_temporal():
        cells = cells.cast(pl.Datetime("us")).to_physical()
    return cells.cast(pl.Float64).to_numpy()


class _SpooledColumns:
    """Ranked columns in a file, to be iterated any number of times."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._ordered: list[bool] = []

    def append(self, column: RankedColumn) -> None:
        np.save(self._file, column.codes.astype(np.min_scalar_type(column.codes.max())))
        self._ordered.append(column.ordered)

    def __iter__(self) -> Iterator[RankedColumn]:
        self._file.seek(0)
        return (RankedColumn(np.load(self._file), ordered) for ordered in self._ordered)


@contextmanager
def ranked(
    parts: Parts, columns: Sequence[Column]
) -> Iterator[list[RankedColumn] | _SpooledColumns]:
    """A table that streams has its ranks on disk. A text goes by the rank of its hash."""
    each = (
        RankedColumn.of(cells, ordered=column.kind != "category")
        for column, cells in zip(columns, whole_columns([parts], columns), strict=True)
    )
    if parts.in_memory:
        yield list(each)
        return
    with tempfile.TemporaryFile() as file:
        spooled = _SpooledColumns(file)
        for column in each:
            spooled.append(column)
        yield spooled
