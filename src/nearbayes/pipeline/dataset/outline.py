"""The first pass over a table in parts: its schema and its classes, wherever they first appear."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from nearbayes.cells.column import UnparsedCells, excess_bytes, merge_unparsed, warn_unparsed
from nearbayes.core.messages import say
from nearbayes.data import encoder
from nearbayes.data.audit.dependence import Dependence
from nearbayes.data.audit.screening import ColumnOverrides
from nearbayes.data.audit.target import check_target
from nearbayes.data.examples import Examples
from nearbayes.data.labels import encode_labels
from nearbayes.data.sampling import in_sample
from nearbayes.data.schema import Schema, sorted_levels
from nearbayes.data.summary.column import MAX_LONG_BYTES, ColumnSummary
from nearbayes.io.table import to_standard_types
from nearbayes.pipeline.dataset.parts import Batch, Parts
from nearbayes.pipeline.training import audited, prepare, require_two_classes, tell_unlabelled

SAMPLE_CELLS = 1_000_000


@dataclass(frozen=True)
class Classes:
    labels: np.ndarray  # sorted
    counts: np.ndarray

    @classmethod
    def of(cls, batch: Batch) -> "Classes":
        labels, codes = encode_labels(batch.y)
        return cls(labels, np.bincount(codes))

    def merged(self, other: "Classes") -> "Classes":
        labels, codes = encode_labels(np.concatenate([self.labels, other.labels]))
        counts = np.bincount(codes, np.concatenate([self.counts, other.counts]))
        return Classes(labels, counts.astype(np.int64))


@dataclass(frozen=True)
class Outline:
    """All that a worker needs to encode its batches as every other worker does."""

    schema: Schema
    classes: Classes
    dependence: Dependence = Dependence()  # noqa: RUF009  (It is a tuple.)

    @classmethod
    def of_frames(cls, parts: Parts, schema: Schema) -> "Outline":
        """Find the classes, and the levels of the category columns of `schema`."""

        def measure(batch: Batch) -> Outline:
            return cls(encoder.partial_fit_encode(batch.X, schema)[0], Classes.of(batch))

        return parts.fold(say("Finding categories"), measure, cls._merged, takes_codes=True)

    def encoded(self, batch: Batch, threads: int) -> Examples:
        labels, codes = encode_labels(batch.y)
        codes = self.classes.labels.searchsorted(labels).astype(np.int32)[codes]
        rows, numbers = encoder.encode(batch.X, self.schema, threads), batch.row_numbers
        weights, n_classes = batch.beside.get("weights"), len(self.classes.labels)
        keys = batch.beside.get("groups")  # Their codes hold within the batch.
        groups = None if keys is None else np.unique(keys, return_inverse=True)[1]
        return Examples(rows, codes, n_classes, weights, groups, numbers.astype(np.int64))

    def _merged(self, other: "Outline") -> "Outline":
        columns = tuple(
            replace(mine, levels=sorted_levels({*mine.levels, *theirs.levels}))
            for mine, theirs in zip(self.schema.columns, other.schema.columns, strict=True)
        )
        return Outline(replace(self.schema, columns=columns), self.classes.merged(other.classes))


@dataclass(frozen=True)
class Drawn:
    """A share of the rows, by their numbers. It is halved while their texts are too long."""

    frame: pl.DataFrame
    numbers: np.ndarray
    sizes: np.ndarray  # of each row's long text
    share: float

    @classmethod
    def of(cls, batch: Batch, share: float) -> "Drawn":
        kept = in_sample(batch.row_numbers, share)
        frame = to_standard_types(batch.X.hstack([batch.y]).filter(kept))
        texts = [column for column in frame if column.dtype == pl.String]
        sizes = np.zeros(len(frame), np.int64)
        if texts:  # In one piece, as there may be thousands.
            together = pl.concat([column.alias("") for column in texts])
            sizes = excess_bytes(together).reshape(len(texts), -1).sum(axis=0)
        return cls(frame, batch.row_numbers[kept], sizes, min(share, 1))

    def merged(self, other: "Drawn") -> "Drawn":
        frame, share = self.frame.vstack(other.frame), min(self.share, other.share)
        numbers, sizes = np.append(self.numbers, other.numbers), np.append(self.sizes, other.sizes)
        while sizes[kept := in_sample(numbers, share)].sum() > MAX_LONG_BYTES:
            share /= 2
        if kept.all():
            return Drawn(frame, numbers, sizes, share)
        return Drawn(frame.filter(kept), numbers[kept], sizes[kept], share)


@dataclass(frozen=True)
class Findings:
    """What the audit of a file goes by."""

    profiles: dict[str, ColumnSummary]
    classes: Classes
    sample: Drawn  # with the label
    strays: dict[str, UnparsedCells]

    @classmethod
    def of(cls, parts: Parts) -> "Findings":
        rows = parts.rows or 1

        def measure(batch: Batch) -> Findings:
            profiles = {column.name: ColumnSummary.of(column) for column in batch.X}
            sample = Drawn.of(batch, SAMPLE_CELLS / (rows * (batch.X.width + 1)))
            return cls(profiles, Classes.of(batch), sample, batch.strays)

        return parts.fold(say("Auditing columns"), measure, cls._merged, takes_codes=True)

    def tell(self, parts: Parts) -> None:
        """Give the notices that reading the file whole would."""
        warn_unparsed(self.strays)
        tell_unlabelled(int(self.classes.counts.sum()), parts.rows or 0)

    def _merged(self, other: "Findings") -> "Findings":
        return Findings(
            {name: mine.merged(other.profiles[name]) for name, mine in self.profiles.items()},
            self.classes.merged(other.classes),
            self.sample.merged(other.sample),
            merge_unparsed([self.strays, other.strays]),
        )


def audit_file(
    parts: Parts,
    overrides: ColumnOverrides,
    blank_is_level: bool,
    quiet: bool = False,
    advises_on_splits: bool = True,
) -> Outline:
    """The columns that pass the audit. Unless `quiet`, with the errors and notices of `fit`."""
    found = Findings.of(parts)
    blank = parts.schema
    columns = (
        replace(c, levels=sorted_levels(found.profiles[c.name].levels)) for c in blank.columns
    )
    target, classes = str(blank.target), found.classes
    known = replace(blank, columns=tuple(columns))
    sample = prepare(found.sample.frame.drop(target), found.sample.frame[target], known=known)
    sample = replace(sample.among(classes.labels), design=parts.design)
    if not quiet:
        found.tell(parts)
        require_two_classes(sample.classes)
        check_target(
            sample.schema,
            sample.examples.rows,
            classes.labels,
            classes.counts,
            overrides.categorical,
        )
    kept = audited(
        sample,
        overrides,
        blank_is_level=blank_is_level,
        quiet=quiet,
        advises_on_splits=advises_on_splits,
        facts={name: profile.facts for name, profile in found.profiles.items()},
        class_counts=classes.counts,
    )
    outline = Outline(kept.schema, classes)
    if any(found.profiles[column.name].n_halvings for column in kept.schema.category_columns):
        # Only a column that stays needs all its levels.
        outline = Outline.of_frames(parts, kept.schema)
    return replace(outline, dependence=kept.dependence)
