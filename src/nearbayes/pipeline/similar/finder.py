"""Each query's nearest rows among those of a table or a model, and the columns that differ most."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import compress
from numbers import Integral
from typing import NamedTuple

import numpy as np
import polars as pl

from nearbayes.core.codes import UNSEEN
from nearbayes.core.errors import InputError, notify
from nearbayes.core.messages import say
from nearbayes.data.audit.screening import ColumnOverrides
from nearbayes.data.examples import Examples
from nearbayes.data.rows import Rows
from nearbayes.data.schema import LeftOut, Schema
from nearbayes.models.knn.index import MixedIndex, without_query_rows
from nearbayes.models.knn.metric import Metric
from nearbayes.models.row_distance import ImputingDistance, RowDistance
from nearbayes.pipeline.audit import Auditor, notify_of_left_out
from nearbayes.pipeline.dataset import Dataset
from nearbayes.pipeline.fitted import FittedModel
from nearbayes.pipeline.predictions import side_by_side

MATCH_COLUMNS = ("row", "rank", "match", "distance")
DIFFERENCES = "differs_in"
MAX_DIFFERENCES = 3
_CHUNK_COSTS = 1 << 21
_COST_BITS = 30  # Costs that agree in this many bits are tied, whatever the columns' units.


class SimilarRows(NamedTuple):
    """For each of some queries, its k nearest rows by distance and then by position."""

    queries: slice  # among those that were searched for
    positions: np.ndarray  # (queries, k), in the finder's examples
    distances: np.ndarray  # (queries, k)
    costs: np.ndarray  # (queries, k, columns): each of `schema.encoded_columns`' part in them


@dataclass(frozen=True, eq=False)
class RowFinder:
    schema: Schema  # of the columns that are compared
    distance: RowDistance

    @classmethod
    def of_rows(cls, schema: Schema, examples: Examples) -> "RowFinder":
        """With the plain mixed distance, on every column of these rows."""
        return cls(schema, MixedIndex(Metric.fit(examples.rows), examples))

    @classmethod
    def of_table(cls, dataset: Dataset, overrides: ColumnOverrides) -> "RowFinder":
        """On the columns that the audit keeps."""
        auditor = Auditor(dataset, overrides, advises_on_splits=False)
        audited = auditor.audited(blank_is_level=False)
        if audited.design.group:  # The audit says nothing of a repeating identifier that it drops.
            dropped = [column for column in audited.schema.left_out if column.cause == "group"]
            notify_of_left_out([LeftOut(column.name, "identifier") for column in dropped])
        return cls.of_rows(audited.schema, audited.examples)

    @classmethod
    def of_model(cls, fitted: FittedModel) -> "RowFinder":
        """With the model's own distance."""
        model = fitted.model
        if model.files:
            raise InputError(
                say("A sharded model cannot list similar rows. Search the table itself instead.")
            )
        if model.row_distance is None:
            raise InputError(
                say(
                    "A {name} model keeps no training rows, so it has none to list. Search the "
                    "table itself, or fit a knn or auto model.",
                    name=model.settings.name,
                )
            )
        return cls(fitted.schema, model.row_distance)

    @property
    def examples(self) -> Examples:
        return self.distance.examples

    def for_partial(self, query: Rows) -> "RowFinder":
        """For one query that may leave columns out, which even a learned distance must skip."""
        is_given = _has_value(query)[0, : query.n_dense]
        if not isinstance(self.distance, ImputingDistance) or is_given.all():
            return self
        if not is_given.any():  # Only the plain distance reads texts.
            return RowFinder.of_rows(self.schema, self.examples)
        return replace(self, distance=self.distance.on_columns(is_given))

    def usable_k(self, k: object, among_others: bool) -> int:
        """The k that was asked for, or as many rows as there are."""
        if isinstance(k, bool) or not isinstance(k, Integral) or int(k) < 1:
            raise InputError(say("k is {k!r}. Give a whole number from 1 up.", k=k))
        n_candidates = len(self.examples) - among_others
        if not n_candidates:
            raise InputError(say("There is only one row, so no other can be similar to it."))
        if int(k) > n_candidates:
            notify(
                say(
                    "k is {k}, but the rows to choose from number only {count}, so all are listed.",
                    k=k,
                    count=n_candidates,
                )
            )
        return min(int(k), n_candidates)

    def search(self, queries: Rows, k: int, threads: int) -> Iterator[SimilarRows]:
        """A chunk of the queries at a time, so that the costs take little memory."""
        has_unseen = (queries.codes == UNSEEN).any(axis=0)
        for column in compress(self.schema.category_columns, has_unseen):
            notify(
                say(
                    "A query has a value of {name!r} that none of the rows has, so that column is "
                    "skipped for it.",
                    name=column.name,
                )
            )
        notify_of_empty(queries)
        for chunk in self._chunks(len(queries), k):
            rows = queries[chunk]
            distances, positions = self.distance.nearest(rows, k, threads)
            yield SimilarRows(chunk, positions, distances, self._costs(rows, positions, threads))

    def search_others(
        self, query_positions: np.ndarray, k: int, threads: int
    ) -> Iterator[SimilarRows]:
        """For its own rows at these positions, each among the others."""
        for chunk in self._chunks(len(query_positions), k):
            rows = self.examples.rows[query_positions[chunk]]
            nearest = self.distance.nearest(rows, k + 1, threads)
            distances, positions = without_query_rows(nearest, query_positions[chunk])
            yield SimilarRows(chunk, positions, distances, self._costs(rows, positions, threads))

    def differences(self, costs: np.ndarray) -> pl.Series:
        """For each pair, the names of the columns that cost most, with ";" between them."""
        encoded = [column.name for column in self.schema.encoded_columns]
        in_table_order = np.argsort(self.schema.input_positions)
        mantissas, exponents = np.frexp(costs.reshape(-1, len(encoded))[:, in_table_order])
        remaining = np.ldexp(np.rint(np.ldexp(mantissas, _COST_BITS)), exponents - _COST_BITS)
        names = pl.Series([*(encoded[column] for column in in_table_order), None], dtype=pl.String)
        pairs = np.arange(len(remaining))
        by_rank = {}
        for rank in range(MAX_DIFFERENCES):
            columns = remaining.argmax(axis=1)
            by_rank[str(rank)] = names.gather(np.where(remaining[pairs, columns] > 0, columns, -1))
            remaining[pairs, columns] = 0
        joined = pl.concat_str(list(by_rank), separator=";", ignore_nulls=True)
        return pl.DataFrame(by_rank).select(joined.fill_null("").alias(DIFFERENCES)).to_series()

    def table(
        self, similar: SimilarRows, query_numbers: np.ndarray, first_row: int
    ) -> pl.DataFrame:
        """A line for each match, without its cells. Both kinds of row number count from 0."""
        n_queries, k = similar.positions.shape
        columns = (
            query_numbers.astype(np.int64).repeat(k) + first_row,
            np.tile(np.arange(1, k + 1), n_queries),
            self.examples.row_numbers_of(similar.positions.ravel()).astype(np.int64) + first_row,
            similar.distances.ravel(),
        )
        frame = pl.DataFrame(dict(zip(MATCH_COLUMNS, columns, strict=True)))
        return frame.hstack([self.differences(similar.costs)])

    def _chunks(self, n_queries: int, k: int) -> Iterator[slice]:
        size = _CHUNK_COSTS // (k * len(self.schema.columns)) + 1
        # Even no queries give one chunk, from which a result takes its columns.
        for start in range(0, max(n_queries, 1), size):
            yield slice(start, min(start + size, n_queries))

    def _costs(self, queries: Rows, positions: np.ndarray, threads: int) -> np.ndarray:
        costs = np.zeros((*positions.shape, len(self.schema.columns)))
        if len(queries):
            # A learned distance has no costs for the texts, which come last.
            known = self.distance.column_costs(queries, positions, threads)
            costs[..., : known.shape[-1]] = known
        return costs


def _has_value(rows: Rows) -> np.ndarray:
    """(rows, columns): whether a cell is neither blank nor an unseen level."""
    of_texts = [~bag.blank for bag in rows.bags]
    return np.column_stack([~np.isnan(rows.numbers), rows.codes >= 0, *of_texts])


def notify_of_empty(queries: Rows) -> None:
    if not _has_value(queries).any(axis=1).all():
        notify(say("A query has no value to compare, so its matches mean nothing."))


def with_cells(table: pl.DataFrame, cells: pl.DataFrame) -> pl.DataFrame:
    """With the matches' cells before the differences. One whose name is taken gets `_input`."""
    renamed = side_by_side(cells, table).get_columns()[: cells.width]
    *first, differences = table.get_columns()
    return pl.DataFrame([*first, *renamed, differences])
