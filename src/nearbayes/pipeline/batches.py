"""A table as batches of typed rows. Work is mapped over them, and the results are merged."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from nearbayes.cells.enums import decode_enums
from nearbayes.cells.unparsed import UnparsedCells
from nearbayes.core import progress, spool
from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.core.runner import Result, Runner
from nearbayes.data.design import RowMetadata, zero_weights_error
from nearbayes.io.scan import TableScan
from nearbayes.io.table import TypedTable


@dataclass(frozen=True)
class RowBatch:
    """Some rows of a table. If the table has a target, every one of them has a label."""

    X: Any
    y: Any  # None if the table has no target
    row_numbers: np.ndarray  # in the whole table
    unparsed: dict[str, UnparsedCells] = field(default_factory=dict)  # by column
    metadata: RowMetadata = field(default_factory=dict)  # the rows' groups, times and weights
    has_enums: bool = False  # whether Enums may stand for strings

    @classmethod
    def of_table(cls, table: TypedTable) -> "RowBatch":
        X = table.values.clone()
        if table.target is None:
            return cls(X, None, table.row_numbers, table.unparsed, has_enums=table.compact)
        y = X.drop_in_place(table.target)
        batch = cls(X, y, table.row_numbers, table.unparsed, has_enums=table.compact)
        return batch.filter(y.is_not_null().to_numpy()) if y.has_nulls() else batch

    def __len__(self) -> int:
        return len(self.row_numbers)

    def filter(self, mask: np.ndarray) -> "RowBatch":
        """Only for polars frames."""
        if mask.all():
            return self
        return replace(
            self,
            X=self.X.filter(mask),
            y=None if self.y is None else self.y.filter(mask),
            row_numbers=self.row_numbers[mask],
            metadata={name: values[mask] for name, values in self.metadata.items()},
        )

    def without_enums(self) -> "RowBatch":
        if not self.has_enums:
            return self
        y = self.y.cast(pl.String) if self.y is not None and self.y.dtype == pl.Enum else self.y
        return replace(self, X=decode_enums(self.X), y=y, has_enums=False)


def _single(batch: RowBatch) -> list[RowBatch]:
    return [batch]


class _Partial(NamedTuple):
    """The merged result of some batches."""

    n_rows: int = 0
    result: Any = None


@dataclass(frozen=True)
class BatchStream:
    """The batches of a table, which can be iterated any number of times.

    A task is what one worker handles: a file that it reads itself, or a batch that it is sent.
    """

    tasks: Callable[[], Iterable[Any]]
    runner: Runner
    n_rows: int | None = None  # including those that have no label
    batches_of: Callable[[Any], Iterable[RowBatch]] = _single
    in_memory: bool = False  # in which case there is one batch
    read_by_workers: bool = False
    drops_zero_weights: bool = False

    @classmethod
    def of_batch(cls, batch: Callable[[], RowBatch], n_rows: int, threads: int) -> "BatchStream":
        return cls(lambda: [batch()], Runner(threads), n_rows, in_memory=True)

    @classmethod
    def of_scan(cls, scan: TableScan, runner: Runner) -> "BatchStream":
        files = scan.by_file()
        if runner.remote and len(files) > 1:
            batches_of = partial(map, RowBatch.of_table)
            return cls(lambda: files, runner, scan.rows, batches_of, read_by_workers=True)
        return cls(lambda: map(RowBatch.of_table, chain(*files)), runner, scan.rows)

    def __iter__(self) -> Iterator[RowBatch]:
        return map(RowBatch.without_enums, self._batches())

    def map(self, change: Callable[[RowBatch], RowBatch]) -> "BatchStream":
        batches_of = self.batches_of
        return replace(self, batches_of=lambda task: map(change, batches_of(task)))

    def filter(self, mask: np.ndarray) -> "BatchStream":
        """`mask` is over the rows of the whole table."""
        filtered = self.map(lambda batch: batch.filter(mask[batch.row_numbers]))
        return replace(filtered, n_rows=int(np.count_nonzero(mask)))

    @contextmanager
    def cached(self) -> Iterator["BatchStream"]:
        """For many passes: batches that this process reads are parsed once, and kept on disk."""
        if self.in_memory or self.read_by_workers:
            yield self
            return
        with tempfile.TemporaryFile() as file:
            n_batches = 0
            with progress.task(say("Reading rows"), self.n_rows) as advance:
                for batch in self._batches():
                    spool.write_item(batch, file)
                    n_batches += 1
                    advance(len(batch))
            yield replace(self, tasks=lambda: spool.read_items(file, n_batches), batches_of=_single)

    def map_reduce(
        self,
        title: str,
        measure: Callable[[RowBatch], Result],
        merge: Callable[[Result, Result], Result],
        accepts_enums: bool = False,
    ) -> Result:
        """One pass: measure each batch that has rows, and merge the results in table order."""
        batches_of = self.batches_of

        def merge_partial(first: _Partial, second: _Partial) -> _Partial:
            if first.n_rows and second.n_rows:
                return _Partial(first.n_rows + second.n_rows, merge(first.result, second.result))
            return first if first.n_rows else second

        def measure_batch(batch: RowBatch) -> _Partial:
            return _Partial(len(batch), measure(batch if accepts_enums else batch.without_enums()))

        def run_task(task: Any) -> _Partial:
            filled = (batch for batch in batches_of(task) if len(batch))
            return reduce(merge_partial, map(measure_batch, filled), _Partial())

        total = _Partial()
        with progress.task(title, self.n_rows) as advance:
            for task_total in self.runner.map_batches(run_task, self.tasks()):
                total = merge_partial(total, task_total)
                advance(task_total.n_rows)
        if not total.n_rows:
            raise self.no_rows_error()
        return total.result

    def no_rows_error(self) -> InputError:
        """The error for a stream that turned out to have no rows."""
        if self.drops_zero_weights:
            return zero_weights_error()
        return InputError(say("No row has a label. Name the right label column (--target, or y)."))

    def _batches(self) -> Iterator[RowBatch]:
        return chain.from_iterable(map(self.batches_of, self.tasks()))
