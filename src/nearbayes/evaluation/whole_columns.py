"""Whole columns of a dataset that may stream, for the steps that must see every row at once."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from operator import add
from typing import IO

import numpy as np
import polars as pl

from nearbayes.core.codes import in_large_group
from nearbayes.core.errors import notices_collected
from nearbayes.core.hashing import hash_integers
from nearbayes.core.messages import say
from nearbayes.data import encoder
from nearbayes.data.duplicates import duplicate_groups, merge_groups, ungroup_except
from nearbayes.data.hashing import RankedColumn, frame_hashes
from nearbayes.data.schema import BAG_KINDS, Column
from nearbayes.pipeline.batches import RowBatch
from nearbayes.pipeline.dataset import Dataset

_CELLS_PER_PASS = 10_000_000
_MAX_STREAMED_TEXT_BYTES = 50_000_000  # Of more text than this, only exact copies are found.


def class_codes(labels: pl.Series | Sequence[str], classes: tuple[str, ...]) -> np.ndarray:
    return pl.Series(labels).cast(pl.Enum(classes)).to_physical().to_numpy().astype(np.int32)


def target_values(cells: pl.Series, classes: tuple[str, ...]) -> np.ndarray:
    """Class codes or, if there are no classes, the numbers of a numeric target."""
    return class_codes(cells, classes) if classes else cells.to_numpy()


def gather(
    datasets: Sequence[Dataset], measure: Callable[[RowBatch], dict[str, np.ndarray]]
) -> dict[str, np.ndarray]:
    """One pass. Each of the arrays has a value for every row of the datasets, in their order."""
    by_batch = _map_batches(datasets, measure)
    names = list(by_batch[0])
    return {name: np.concatenate([arrays.pop(name) for arrays in by_batch]) for name in names}


def content_hashes(frame: pl.DataFrame, columns: Sequence[Column]) -> np.ndarray:
    """Rows share one if they are equal in these columns, in any table."""
    cells = [frame[column.name] for column in columns]
    comparable = [c.cast(pl.Datetime("us")) if c.dtype == pl.Date else c for c in cells]
    return frame_hashes(pl.DataFrame(comparable))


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
def ranked_columns(
    dataset: Dataset, columns: Sequence[Column]
) -> Iterator[list[RankedColumn] | _SpooledColumns]:
    """A streamed dataset has its ranks on disk. A text goes by the rank of its hash."""
    ranked = (
        RankedColumn.of(cells, ordered=column.kind != "category")
        for column, cells in zip(columns, _whole_columns([dataset], columns), strict=True)
    )
    if dataset.in_memory:
        yield list(ranked)
        return
    with tempfile.TemporaryFile() as file:
        spooled = _SpooledColumns(file)
        for column in ranked:
            spooled.append(column)
        yield spooled


def find_copies(
    datasets: Sequence[Dataset], columns: Sequence[Column], hashes: np.ndarray, y: np.ndarray
) -> np.ndarray | None:
    """A group for each row of the datasets, or None if no row or text is a copy of another.

    `hashes` are the rows' `content_hashes`.
    """
    of_rows = duplicate_groups(hashes, _whole_columns(datasets, columns), y)
    texts = [column for column in columns if column.kind in BAG_KINDS]
    return merge_groups(of_rows, _text_copies(datasets, texts) if texts else None)


def _map_batches(datasets: Sequence[Dataset], measure: Callable[[RowBatch], object]) -> list:
    results = []
    for dataset in datasets:
        results += dataset.batches.map_reduce(say("Splitting"), lambda b: [measure(b)], add)
    return results


def _whole_columns(datasets: Sequence[Dataset], columns: Sequence[Column]) -> Iterator[np.ndarray]:
    """Numbers as they are and strings as hashes, read a few columns at a time."""
    n_rows = sum(dataset.batches.n_rows or 1 for dataset in datasets)
    step = max(1, _CELLS_PER_PASS // n_rows)
    for start in range(0, len(columns), step):
        names = [column.name for column in columns[start : start + step]]
        yield from _read_columns(datasets, names).values()


def _read_columns(datasets: Sequence[Dataset], names: list[str]) -> dict[str, np.ndarray]:
    return gather(datasets, lambda batch: {name: _comparable(batch.X[name]) for name in names})


def _comparable(cells: pl.Series) -> np.ndarray:
    if cells.dtype == pl.String:
        return frame_hashes(cells.alias("").str.normalize("NFKC").to_frame())
    if cells.dtype.is_temporal():
        cells = cells.cast(pl.Datetime("us")).to_physical()
    return cells.cast(pl.Float64).to_numpy()


def _text_copies(datasets: Sequence[Dataset], columns: Sequence[Column]) -> np.ndarray:
    from nearbayes.text.near_duplicates import near_duplicate_hashes

    def text_columns(batch: RowBatch) -> pl.DataFrame:
        # `select` would take a name such as * for a pattern.
        return pl.DataFrame([batch.X[column.name] for column in columns])

    streamed = [dataset for dataset in datasets if not dataset.in_memory]
    sizes = _map_batches(streamed, lambda batch: text_columns(batch).estimated_size())
    if sum(sizes) <= _MAX_STREAMED_TEXT_BYTES:
        texts = pl.concat(_map_batches(datasets, text_columns))
        vectors = {column.name: column.kind for column in columns if column.kind == "vector"}
        is_text = [column.name not in vectors for column in columns]
        with notices_collected():  # The audit gave them.
            _, rows = encoder.categories_to_bags(*encoder.fit_encode(texts, text=is_text), vectors)
        hashes = near_duplicate_hashes(rows.bags)
    else:
        by_column = map(hash_integers, _whole_columns(datasets, columns))
        hashes = sum(by_column, np.zeros(1, np.uint64))
    groups = np.unique(hashes, return_inverse=True)[1]
    has_text = hashes != 0
    return ungroup_except(groups, has_text & ~in_large_group(groups))
