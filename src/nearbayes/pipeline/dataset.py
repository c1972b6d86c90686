"""A table to learn from or to test on: in memory or streamed, with or without a target.

A dataset goes through up to three stages, each of which returns a new one:

1. As read, it has only its `batches`, and a schema without category levels.
2. `encoded()` finds the levels and the classes. In memory, it also holds the rows as `examples`.
3. `pipeline.audit.Auditor` finds the text columns, and drops those not to be learned from.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from nearbayes.cells.unparsed import UnparsedCells
from nearbayes.core.codes import count_codes
from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.core.runner import Result, Runner
from nearbayes.data import encoder
from nearbayes.data.arrays import NO_TARGET, encode_arrays, target_of
from nearbayes.data.audit.dependence import Dependence
from nearbayes.data.audit.screening import ColumnOverrides, with_texts
from nearbayes.data.decoding import as_frame
from nearbayes.data.design import Design, RowMetadata
from nearbayes.data.examples import Examples
from nearbayes.data.labels import NO_CLASSES, encode_amounts, encode_labels
from nearbayes.data.row_ids import encode_ids
from nearbayes.data.rows import Rows, Shape
from nearbayes.data.schema import LeftOut, Schema, sorted_levels
from nearbayes.data.summary.column import ColumnSummary
from nearbayes.data.target import ClassTarget, Task
from nearbayes.io.scan import TableScan
from nearbayes.io.table import TypedTable
from nearbayes.pipeline.batches import BatchStream, RowBatch
from nearbayes.text.sentence_encoder import SentenceEncoder


class ClassCounts(NamedTuple):
    """The rows and total weight of each class. Counts merge, whichever classes a batch has.

    A numeric target has no classes, and one count: that of its one stratum.
    """

    classes: np.ndarray  # sorted
    counts: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, batch: RowBatch, task: Task) -> "ClassCounts":
        if batch.y is None:
            return cls(np.empty(0, object), np.empty(0, np.int64), np.empty(0))
        if task == "regress":
            classes = NO_CLASSES
            codes = np.zeros(len(batch), np.int32)
        else:
            classes, codes = encode_labels(batch.y)
        counts = count_codes(codes)
        weights = batch.metadata.get("weights")
        return cls(classes, counts, counts if weights is None else np.bincount(codes, weights))

    def merged(self, other: "ClassCounts") -> "ClassCounts":
        if not len(other.classes):
            return ClassCounts(
                self.classes, self.counts + other.counts, self.weights + other.weights
            )
        classes, codes = encode_labels(np.concatenate([self.classes, other.classes]))
        counts = np.bincount(codes, np.concatenate([self.counts, other.counts]))
        weights = np.bincount(codes, np.concatenate([self.weights, other.weights]))
        return ClassCounts(classes, counts.astype(np.int64), weights)


@dataclass(frozen=True, eq=False)
class Dataset:
    schema: Schema
    known_classes: np.ndarray | None = None
    known_examples: Examples | None = None
    design: Design = Design()  # noqa: RUF009  (It is a tuple.)
    stream: BatchStream | None = None  # None if it came from arrays, and was never decoded
    source: TypedTable | None = None  # the file, if it was read whole
    dependence: Dependence = Dependence()  # noqa: RUF009  (The audit fills it in.)

    @classmethod
    def of_table(cls, table: TypedTable, design: Design, threads: int) -> "Dataset":
        names = table.values.columns
        schema = Schema(
            columns=(),
            inputs=tuple(name for name in names if name != table.target),
            target=table.target,
            target_position=None if table.target is None else names.index(table.target),
            named=table.has_header,
            conventions=table.conventions,
            task=table.task,
        )
        batch = RowBatch.of_table(table.labelled())
        stream = BatchStream.of_batch(lambda: batch, int(table.row_numbers[-1]) + 1, threads)
        return cls(schema, stream=stream, source=table)._with_design(design)

    @classmethod
    def of_scan(cls, scan: TableScan, design: Design, runner: Runner) -> "Dataset":
        return cls(scan.schema, stream=BatchStream.of_scan(scan, runner))._with_design(design)

    @property
    def in_memory(self) -> bool:
        return self.stream is None or self.stream.in_memory

    @property
    def batches(self) -> BatchStream:
        assert self.stream, "A dataset from arrays has batches only after `with_batches`."
        return self.stream

    @property
    def classes(self) -> np.ndarray:
        """Empty for a numeric target."""
        assert self.known_classes is not None, "The dataset is not encoded, or has no target."
        return self.known_classes

    @property
    def examples(self) -> Examples:
        assert self.known_examples is not None, "The dataset is not encoded, or streams."
        return self.known_examples

    @property
    def shape(self) -> Shape:
        return self.schema.shape(len(self.classes))

    @property
    def has_text(self) -> bool:
        return any(column.kind == "text" for column in self.schema.columns)

    @property
    def runner(self) -> Runner:
        return self.batches.runner

    @property
    def frame(self) -> pl.DataFrame:
        """The typed cells of a dataset in memory, with the labels as text."""
        if self.source:
            return self.source.frame
        (batch,) = self.batches
        return batch.X if batch.y is None else batch.X.hstack([batch.y])

    @property
    def description(self) -> str:
        return self.source.description if self.source else ""

    @property
    def unparsed(self) -> dict[str, UnparsedCells]:
        return self.source.unparsed if self.source else {}

    def cells_at(self, row_numbers: np.ndarray) -> tuple[pl.DataFrame, pl.DataFrame]:
        """These rows of a dataset in memory: typed, and as they were written."""
        if self.source:
            rows = self.source.take(self.source.row_numbers.searchsorted(row_numbers))
            return rows.frame, rows.cells
        (batch,) = self.batches
        frame = self.frame[batch.row_numbers.searchsorted(row_numbers)]
        return frame, frame

    def with_batches(self, threads: int) -> "Dataset":
        """A dataset from arrays, ready to be split. Its labels become text, as a file's are."""
        schema = self.schema
        examples = self.examples
        target = schema.target or "label"
        while target in schema.inputs:
            target += "_"
        row_numbers = examples.row_numbers_of(np.arange(len(examples)))

        @cache
        def batch() -> RowBatch:
            if schema.is_regression:
                y = pl.Series(target, examples.y)
            else:
                y = pl.Series(target, list(map(str, self.classes))).gather(examples.labels)
            given = {name: getattr(examples, name) for name in ("groups", "times", "weights")}
            metadata = {name: values for name, values in given.items() if values is not None}
            return RowBatch(as_frame(schema, examples.rows), y, row_numbers, metadata=metadata)

        unencoded = Schema(
            columns=(),
            inputs=tuple(column.name for column in schema.columns),
            target=target,
            target_position=len(schema.columns),
            named=schema.named,
            conventions=schema.conventions,
            time=schema.time,
            task=schema.task,
        )
        stream = BatchStream.of_batch(batch, int(row_numbers[-1]) + 1, threads)
        return Dataset(unencoded, design=self.design, stream=stream)

    def subset(self, mask: np.ndarray) -> "Dataset":
        """The rows that a mask over the whole table picks, as read: not encoded or audited."""
        return Dataset(self.schema, design=self.design, stream=self.batches.filter(mask))

    def relabelled(self, labels: dict[str, str]) -> "Dataset":
        def relabel(batch: RowBatch) -> RowBatch:
            return replace(batch, y=batch.y.cast(pl.String).replace(labels))

        return replace(self, stream=self.batches.map(relabel))

    @contextmanager
    def cached(self) -> Iterator["Dataset"]:
        """For many passes: a streamed table is parsed once, and its batches kept on disk."""
        with self.batches.cached() as stream:
            yield replace(self, stream=stream)

    def count_classes(self) -> ClassCounts:
        measure = partial(ClassCounts.of, task=self.schema.task)
        return self.batches.map_reduce(say("Counting"), measure, ClassCounts.merged)

    def encoded(self) -> "Dataset":
        """With the levels of the schema's category columns, and the classes."""
        if self.known_examples is not None:
            return self
        return self._encoded_in_memory() if self.in_memory else self._with_streamed_levels()

    def map_reduce(
        self,
        title: str,
        measure: Callable[[Examples], Result],
        merge: Callable[[Result, Result], Result],
    ) -> Result:
        """One pass over the encoded rows. This is all that a model needs of a streamed table."""
        if self.in_memory:
            return measure(self.examples)
        schema = self.schema
        classes = self.known_classes
        threads = self.runner.threads

        def measure_batch(batch: RowBatch) -> Result:
            return measure(_encoded_batch(batch, schema, classes, threads))

        return self.batches.map_reduce(title, measure_batch, merge, accepts_enums=True)

    def without(self, left_out: Sequence[LeftOut]) -> "Dataset":
        return self._with_rows(*encoder.leave_out(self.schema, self.examples.rows, left_out))

    def without_design(self) -> "Dataset":
        """Drop the columns of its `Design`, for a model that has no audit to do so."""
        return self.without([LeftOut(*column) for column in self.design.left_out.items()])

    def with_texts(
        self, overrides: ColumnOverrides, summaries: Mapping[str, ColumnSummary] | None = None
    ) -> "Dataset":
        return self._with_rows(*with_texts(self.schema, self.examples.rows, overrides, summaries))

    def with_encoder(self, name: object, threads: int) -> "Dataset":
        """With the vectors that this sentence encoder, if one is named, gives its texts."""
        if name is None or not self.has_text:
            return self
        schema = self.schema.with_encoder(SentenceEncoder.named(name))
        if not self.in_memory:
            return replace(self, schema=schema)
        rows = self.examples.rows
        bags = encoder.with_vectors(schema, rows.bags, threads)
        return self._with_rows(schema, rows.with_bags(bags))

    def with_classes(self, classes: np.ndarray) -> "Dataset":
        """Add these classes, which its rows may lack, and recode its labels to match."""
        try:
            union, codes = encode_labels([*classes, *self.classes])
        except InputError as error:
            raise InputError(
                say("This batch's labels do not go with the other classes. {error}", error=error)
            ) from None
        if union.dtype == object and classes.dtype != object:
            union = np.array(union.tolist())
        labels = codes[len(classes) :][self.examples.labels]
        examples = replace(self.examples, target=ClassTarget(labels, len(union)))
        return replace(self, known_classes=union, known_examples=examples)

    def _with_rows(self, schema: Schema, rows: Rows) -> "Dataset":
        return replace(self, schema=schema, known_examples=replace(self.examples, rows=rows))

    def _with_design(self, design: Design) -> "Dataset":
        """With each row's group, time and weight read from these columns. Weight 0 drops a row."""
        if design.id:
            if design.id == self.schema.target:
                raise InputError(
                    say(
                        "{name!r} is the target, so it cannot also be the --id. Name the target "
                        "with --target.",
                        name=design.id,
                    )
                )
            design = design.matched_to(self.schema.inputs)
        if not design.causes:
            return replace(self, design=design)
        if self.schema.target in design.causes:
            raise InputError(
                say(
                    "{name!r} is the label column, so it cannot also group, order or weigh the "
                    "rows. Name the labels with --target.",
                    name=self.schema.target,
                )
            )
        design = design.matched_to(self.schema.inputs)

        def with_metadata(batch: RowBatch) -> RowBatch:
            if not len(batch):
                return batch
            metadata = design.read(batch.without_enums().X, batch.row_numbers)
            batch = replace(batch, metadata=metadata)
            return batch.filter(metadata["weights"] > 0) if "weights" in metadata else batch

        stream = replace(self.batches.map(with_metadata), drops_zero_weights=bool(design.weight))
        schema = replace(self.schema, time=design.time)
        return replace(self, schema=schema, design=design, stream=stream)

    def _encoded_in_memory(self) -> "Dataset":
        (batch,) = self.batches
        if not self.schema.inputs:
            raise one_column_error(self.schema.target)
        if not len(batch):
            raise self.batches.no_rows_error()
        encoded = from_arrays(
            batch.X,
            NO_TARGET if batch.y is None else batch.y,
            task=self.schema.task,
            sample_weight=batch.metadata.get("weights"),
            groups=batch.metadata.get("groups"),
            times=batch.metadata.get("times"),
            threads=self.runner.threads,
        )
        row_numbers = np.asarray(batch.row_numbers, np.int64)
        has_gaps = row_numbers[-1] >= len(batch)
        examples = replace(
            encoded.examples, row_numbers=row_numbers if has_gaps else None, owns_data=True
        )
        schema = replace(self.schema, columns=encoded.schema.columns)
        if self.design.id and self.source:
            _, written = self.cells_at(row_numbers)
            id_column, ids = encode_ids(self.design.id, written[self.design.id])
            schema = replace(schema, id=id_column)
            examples = replace(examples, ids=ids)
        return replace(
            self,
            schema=schema,
            known_classes=encoded.known_classes,
            known_examples=examples,
        )

    def _with_streamed_levels(self) -> "Dataset":
        schema = self.schema

        def measure(batch: RowBatch) -> tuple[Schema, ClassCounts]:
            with_levels, _ = encoder.partial_fit_encode(batch.X, schema)
            return with_levels, ClassCounts.of(batch, schema.task)

        def merge(
            first: tuple[Schema, ClassCounts], second: tuple[Schema, ClassCounts]
        ) -> tuple[Schema, ClassCounts]:
            return _with_levels_of_both(first[0], second[0]), first[1].merged(second[1])

        title = say("Finding categories")
        schema, counts = self.batches.map_reduce(title, measure, merge, accepts_enums=True)
        classes = counts.classes if len(counts.counts) else None
        return replace(self, schema=schema, known_classes=classes)


def from_arrays(X: Any, y: Any = NO_TARGET, **options: Any) -> Dataset:
    """A dataset of a frame, an array or a list. The options are those of `encode_arrays`."""
    encoded = encode_arrays(X, y, **options)
    return Dataset(encoded.schema, encoded.classes, encoded.examples, encoded.design)


def one_column_error(target: str | None) -> InputError:
    return InputError(
        say(
            "The table has one column, {target!r}, so nothing to learn from. If it should have "
            "more, name the character between them with --separator.",
            target=target,
        )
    )


def _encoded_batch(
    batch: RowBatch, schema: Schema, classes: np.ndarray | None, threads: int
) -> Examples:
    values = np.zeros(len(batch), np.int32)
    if classes is not None and schema.is_regression:
        values = encode_amounts(batch.y)
    elif classes is not None:
        batch_classes, codes = encode_labels(batch.y)
        values = classes.searchsorted(batch_classes).astype(np.int32)[codes]
    metadata: RowMetadata = {"row_numbers": batch.row_numbers.astype(np.int64)}
    if "weights" in batch.metadata:
        metadata["weights"] = batch.metadata["weights"]
    if "groups" in batch.metadata:  # Their codes hold only within the batch.
        metadata["groups"] = np.unique(batch.metadata["groups"], return_inverse=True)[1]
    rows = encoder.encode(batch.X, schema, threads)
    return Examples(rows, target_of(values, classes, schema), **metadata)


def _with_levels_of_both(first: Schema, second: Schema) -> Schema:
    columns = tuple(
        replace(column, levels=sorted_levels({*column.levels, *other.levels}))
        for column, other in zip(first.columns, second.columns, strict=True)
    )
    return replace(first, columns=columns)
