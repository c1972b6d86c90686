"""Applying the column audit to a dataset: what to read as text, leave out, group by and warn of."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from nearbayes.cells.column import excess_bytes
from nearbayes.cells.unparsed import UnparsedCells, merge_unparsed, warn_unparsed
from nearbayes.core.errors import InputError, notify
from nearbayes.core.messages import say
from nearbayes.core.messages.wording import quoted_list
from nearbayes.data.arrays import notify_of_unlabelled
from nearbayes.data.audit.screening import REQUESTED_CAUSES, ColumnOverrides
from nearbayes.data.audit.steps import AuditResult
from nearbayes.data.audit.target import TargetCounts, check_target
from nearbayes.data.design import group_codes, select_column
from nearbayes.data.duplicates import merge_groups, misleading_duplicates
from nearbayes.data.hashing import frame_hashes
from nearbayes.data.sampling import BottomKSample, sampling_priorities
from nearbayes.data.schema import LeftOut, sorted_levels
from nearbayes.data.summary.column import MAX_LONG_BYTES, ColumnSummary
from nearbayes.io.table import to_standard_types
from nearbayes.pipeline.batches import RowBatch
from nearbayes.pipeline.dataset import ClassCounts, Dataset, from_arrays

SAMPLE_CELLS = 1_000_000


class Auditor:
    """Audits a dataset once for all the models that will be fitted to it.

    Unless `quiet`, the first audit gives every error and notice. A caller that splits the rows by
    what the audit finds needs no advice on splits.
    """

    def __init__(
        self,
        dataset: Dataset,
        overrides: ColumnOverrides,
        *,
        quiet: bool = False,
        advises_on_splits: bool = True,
    ) -> None:
        self._dataset = dataset
        self._overrides = overrides
        self._quiet = quiet
        self._advises_on_splits = advises_on_splits
        self._audited: dict[bool, Dataset] = {}

    def audited(self, blank_is_level: bool) -> Dataset:
        """The dataset to fit to. `blank_is_level` is the model's `uses_missingness`."""
        if blank_is_level not in self._audited:
            quiet = self._quiet or bool(self._audited)
            if not quiet:
                self._check_target()
            sample = _audited(
                self._sample,
                self._overrides,
                blank_is_level,
                quiet=quiet,
                advises_on_splits=self._advises_on_splits,
                summary=self._summary,
            )
            encoder = self._overrides.encoder
            if not quiet:
                require_text_for(encoder, sample)
            dataset = self._applied_to_stream(sample)
            threads = dataset.runner.threads if dataset.stream else 1
            self._audited[blank_is_level] = dataset.with_encoder(encoder, threads)
        return self._audited[blank_is_level]

    @property
    def sole_class(self) -> object | None:
        """The label of every row, if a dataset in memory has only one."""
        if self._dataset.in_memory and len(self._sample.classes) == 1:
            return self._sample.classes[0]
        return None

    @cached_property
    def _summary(self) -> "StreamSummary | None":
        return None if self._dataset.in_memory else StreamSummary.of(self._dataset)

    @cached_property
    def _encoded_sample(self) -> Dataset:
        """All the rows of a dataset in memory, and a sample of one that streams."""
        if self._summary is None:
            return self._dataset.encoded()
        return self._summary.encoded_sample(self._dataset)

    @cached_property
    def _sample(self) -> Dataset:
        """The sample with its text columns found. Cached, so that they are tokenised once."""
        summaries = self._summary.columns if self._summary else None
        return self._encoded_sample.with_texts(self._overrides, summaries)

    def _check_target(self) -> None:
        sample = self._encoded_sample
        if self._summary:
            self._summary.notify(self._dataset)
        if sample.known_classes is None:
            return
        if not sample.schema.is_regression:
            require_two_classes(sample.classes)
        counts = _target_counts(sample, self._summary)
        check_target(sample.schema, sample.examples.rows, counts, self._overrides)

    def _applied_to_stream(self, sample: Dataset) -> Dataset:
        """The whole dataset, with the columns that the audit of its sample kept."""
        if self._summary is None:
            return sample
        dataset = replace(
            self._dataset,
            schema=sample.schema,
            known_classes=sample.known_classes,
            dependence=sample.dependence,
        )
        columns = self._summary.columns
        # The summary keeps only some levels of a column that has very many.
        lacks_levels = any(columns[c.name].n_halvings for c in sample.schema.category_columns)
        return dataset.encoded() if lacks_levels else dataset


def audited(dataset: Dataset, overrides: ColumnOverrides, *, blank_is_level: bool) -> Dataset:
    """Audit a dataset from arrays, for one model. The caller has checked its target."""
    return _audited(dataset.with_texts(overrides), overrides, blank_is_level)


def require_two_classes(classes: np.ndarray) -> None:
    if len(classes) < 2:
        raise InputError(
            say(
                "There is only one class, {label!r}, so nothing to tell apart. Add rows of "
                "another class, or choose another label column (--target, or y).",
                label=str(classes[0]),
            )
        )


def require_text_for(encoder: object, dataset: Dataset) -> None:
    if encoder is not None and not dataset.has_text:
        raise InputError(
            say(
                "The encoder has nothing to read, since no column is used as text. Name one with "
                "--text (`text` in Python), or drop --encoder."
            )
        )


def require_a_column(dataset: Dataset, left_out: list[LeftOut]) -> None:
    if len(left_out) == len(dataset.schema.columns):
        raise InputError(
            say(
                "No column is left to learn from ({reasons}). Keep one with --use (`use` in "
                "Python), or if it holds words, learn from them with --text (`text`).",
                reasons="; ".join(f"{column.name!r}: {column.reason}" for column in left_out[:5]),
            )
        )


def notify_of_left_out(left_out: list[LeftOut]) -> None:
    """One notice for each cause that the user did not ask for."""
    causes = dict.fromkeys(
        column.cause for column in left_out if column.cause not in REQUESTED_CAUSES
    )
    for cause in causes:
        columns = [column for column in left_out if column.cause == cause]
        notify(
            say(
                "Left out {names}: {reason}. To keep a column, name it in --use "
                "(in Python, `use`).",
                names=quoted_list([column.name for column in columns], 10),
                reason=columns[0].reason,
            )
        )


def _audited(
    dataset: Dataset,
    overrides: ColumnOverrides,
    blank_is_level: bool,
    *,
    quiet: bool = False,
    advises_on_splits: bool = True,
    summary: "StreamSummary | None" = None,
) -> Dataset:
    """With a `summary`, the dataset is a sample of the table that it summarises."""
    result = AuditResult.of(
        dataset.schema,
        dataset.examples,
        overrides,
        dataset.design,
        blank_is_level=blank_is_level,
        summaries=summary.columns if summary else None,
    )
    require_a_column(dataset, result.left_out)
    if not quiet:
        notify_of_left_out(result.left_out)
        counts = None if dataset.examples.target is None else _target_counts(dataset, summary)
        for warning in result.warnings(counts, advises_on_splits):
            notify(warning)
    kept = _applied(result, dataset)
    return kept if summary else _grouped_by_copies(kept)


def _target_counts(sample: Dataset, summary: "StreamSummary | None") -> TargetCounts:
    assert sample.examples.target is not None
    stratum_counts = summary.class_counts.counts if summary else None
    return TargetCounts.of(sample.examples.target, sample.classes, stratum_counts)


def _applied(result: AuditResult, dataset: Dataset) -> Dataset:
    """Without the columns that were left out, and grouped by any subject that was found."""
    schema, examples = result.kept
    design = result.dependence.applied_to(dataset.design)
    if design != dataset.design:
        _, subjects = select_column(dataset.schema, dataset.examples.rows, str(design.group))
        groups = np.unique(group_codes(subjects), return_inverse=True)[1]
        examples = replace(examples, groups=groups)
    return replace(
        dataset, schema=schema, known_examples=examples, design=design, dependence=result.dependence
    )


def _grouped_by_copies(dataset: Dataset) -> Dataset:
    """Group duplicate rows, so that no tuning is validated on a copy of a training row.

    In a split by time that would be fair, since a model in use does know the past.
    """
    examples = dataset.examples
    if not dataset.design.find_group or examples.times is not None:
        return dataset
    copies = misleading_duplicates(examples.rows, examples.strata, examples.target_codes)
    if copies is None:
        return dataset
    examples = replace(examples, groups=merge_groups(examples.groups, copies))
    return replace(dataset, known_examples=examples)


def _row_sample(batch: RowBatch, fraction: float) -> BottomKSample[pl.DataFrame]:
    """This fraction of the rows, or fewer if their texts are long."""
    frame = batch.X if batch.y is None else batch.X.hstack([batch.y])
    priorities = sampling_priorities(frame_hashes(frame))
    by_fraction = BottomKSample.of(frame, priorities, fraction=fraction)
    frame = to_standard_types(by_fraction.items)
    texts = [column.alias("") for column in frame if column.dtype == pl.String]
    text_bytes = None
    if texts:  # In one piece, as there may be thousands.
        text_bytes = excess_bytes(pl.concat(texts)).reshape(len(texts), -1).sum(axis=0)
    return BottomKSample.of(
        frame, by_fraction.priorities, fraction=fraction, sizes=text_bytes, max_size=MAX_LONG_BYTES
    )


@dataclass(frozen=True)
class StreamSummary:
    """What one pass over a streamed table gathers for its audit."""

    columns: dict[str, ColumnSummary]
    class_counts: ClassCounts
    sample: BottomKSample[pl.DataFrame]
    unparsed: dict[str, UnparsedCells]

    @classmethod
    def of(cls, dataset: Dataset) -> "StreamSummary":
        n_rows = dataset.batches.n_rows or 1
        task = dataset.schema.task

        def measure(batch: RowBatch) -> StreamSummary:
            columns = {column.name: ColumnSummary.of(column) for column in batch.X}
            sample = _row_sample(batch, SAMPLE_CELLS / (n_rows * (batch.X.width + 1)))
            return cls(columns, ClassCounts.of(batch, task), sample, batch.unparsed)

        title = say("Auditing columns")
        return dataset.batches.map_reduce(title, measure, cls._merged, accepts_enums=True)

    def notify(self, dataset: Dataset) -> None:
        """Give the notices that reading the file whole would."""
        warn_unparsed(self.unparsed)
        if dataset.schema.target is not None:
            notify_of_unlabelled(int(self.class_counts.counts.sum()), dataset.batches.n_rows or 0)

    def encoded_sample(self, dataset: Dataset) -> Dataset:
        """The sampled rows, coded with the levels and the classes of the whole table."""
        columns = tuple(
            replace(column, levels=sorted_levels(self.columns[column.name].levels))
            for column in dataset.schema.columns
        )
        schema = replace(dataset.schema, columns=columns)
        frame = self.sample.items
        if schema.target is None:
            return replace(from_arrays(frame, known=schema), design=dataset.design)
        sample = from_arrays(frame.drop(schema.target), frame[schema.target], known=schema)
        if not schema.is_regression:
            sample = sample.with_classes(self.class_counts.classes)
        return replace(sample, design=dataset.design)

    def _merged(self, other: "StreamSummary") -> "StreamSummary":
        return StreamSummary(
            {name: self.columns[name].merged(other.columns[name]) for name in self.columns},
            self.class_counts.merged(other.class_counts),
            self.sample.merged(other.sample),
            merge_unparsed([self.unparsed, other.unparsed]),
        )
