"""From a table or a model on disk, and a file of queries, to batches of matches."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from nearbayes.core import progress
from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.data.encoder import encode
from nearbayes.io.options import ReadOptions
from nearbayes.io.overwriting import starts_as_model
from nearbayes.io.reading import row_from_pairs
from nearbayes.io.scan import TableScan
from nearbayes.io.table import TypedTable
from nearbayes.pipeline.dataset import Dataset
from nearbayes.pipeline.fitted import FittedModel
from nearbayes.pipeline.prediction_file import NewRows
from nearbayes.pipeline.similar.cells import TrainingCells, completed
from nearbayes.pipeline.similar.finder import RowFinder, SimilarRows, notify_of_empty, with_cells
from nearbayes.pipeline.training_file import TableFile

_SIGNATURE_BYTES = 64


def is_model_file(path: str) -> bool:
    if path == "-" or not Path(path).is_file():  # Reading from a pipe would use up its start.
        return False
    with Path(path).open("rb") as file:
        return starts_as_model(file.read(_SIGNATURE_BYTES))


class MatchBatch(NamedTuple):
    table: pl.DataFrame  # k lines for each query, with the matches' cells
    queries: Callable[[], pl.DataFrame]  # the queries' own cells


@dataclass(frozen=True, eq=False)
class FileSearch:
    """It counts rows from 1."""

    finder: RowFinder
    cells: Callable[[np.ndarray], pl.DataFrame]  # of the rows at some positions
    threads: int

    @classmethod
    def of_table(cls, file: TableFile, threads: int) -> "FileSearch":
        """The cells are shown as they were written. A target is shown, but not compared."""
        table = replace(file, target=None).scan().read_all()
        overrides = file.overrides.ignoring_target(file.target, table.values.columns)
        finder = RowFinder.of_table(Dataset.of_table(table, file.design, threads), overrides)
        return cls(finder, lambda positions: table.cells[positions], threads)

    @classmethod
    def of_model(cls, fitted: FittedModel, threads: int) -> "FileSearch":
        finder = RowFinder.of_model(fitted)
        return cls(finder, TrainingCells(fitted.schema, fitted.classes, finder.examples), threads)

    def among_others(self, row: int | None, k: int) -> Iterator[MatchBatch]:
        """For one of its own rows, or else for each."""
        query_positions = np.arange(len(self.finder.examples))
        numbers = self.finder.examples.row_numbers_of(query_positions)
        if row is not None:
            query_positions = query_positions[numbers == row - 1]
            if not len(query_positions):
                raise _no_such_row_error(row, int(numbers.max()) + 1)
        k = self.finder.usable_k(k, among_others=True)
        notify_of_empty(self.finder.examples.rows[query_positions])

        def batch(similar: SimilarRows) -> MatchBatch:
            positions = query_positions[similar.queries]
            return MatchBatch(
                self._table(similar, numbers[positions]), lambda: self.cells(positions)
            )

        batches = map(batch, self.finder.search_others(query_positions, k, self.threads))
        return _with_progress(batches, len(query_positions) * k)

    def of_queries(
        self, source: NewRows, options: ReadOptions, row: int | None, k: int
    ) -> Iterator[MatchBatch]:
        """For one row of the source, or else for each. A file is read a batch at a time."""
        k = self.finder.usable_k(k, among_others=False)
        tables, n_rows = self._read(source, options)
        if row is not None:
            if row > n_rows:
                raise _no_such_row_error(row, n_rows)
            chosen = (table.take(np.flatnonzero(table.row_numbers == row - 1)) for table in tables)
            tables = [next(filter(len, chosen))]
            n_rows = 1
        is_partial = not isinstance(source, str)
        batches = (batch for table in tables for batch in self._search(table, k, is_partial))
        return _with_progress(batches, n_rows * k)

    def _read(self, source: NewRows, options: ReadOptions) -> tuple[Iterable[TypedTable], int]:
        schema = self.finder.schema
        if not isinstance(source, str):
            return [row_from_pairs(completed(source, schema, ""), options, schema)], 1
        scan = TableScan(source, options, schema)
        progress.remark(scan.description)
        return scan, scan.rows

    def _search(self, table: TypedTable, k: int, is_partial: bool) -> Iterator[MatchBatch]:
        def batch(similar: SimilarRows) -> MatchBatch:
            chunk = similar.queries
            return MatchBatch(
                self._table(similar, table.row_numbers[chunk]), lambda: table.cells[chunk]
            )

        rows = encode(table.values, self.finder.schema, self.threads)
        finder = self.finder.for_partial(rows) if is_partial else self.finder
        return map(batch, finder.search(rows, k, self.threads))

    def _table(self, similar: SimilarRows, query_numbers: np.ndarray) -> pl.DataFrame:
        table = self.finder.table(similar, query_numbers, first_row=1)
        return with_cells(table, self.cells(similar.positions.ravel()))


def _with_progress(batches: Iterable[MatchBatch], n_matches: int) -> Iterator[MatchBatch]:
    with progress.task(say("Finding similar rows"), n_matches) as advance:
        for batch in batches:
            advance(batch.table.height)
            yield batch


def _no_such_row_error(row: int, last: int) -> InputError:
    if row <= last:
        return InputError(say("Row {row} was left out of training. Choose another.", row=row))
    return InputError(
        say("There is no row {row}. Give --row from 1 to {last}.", row=row, last=last)
    )
