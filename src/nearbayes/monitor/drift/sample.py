"""A bottom-k sample of distinct rows, with the number of copies and the weight of each.

It has the rows with the smallest priorities, which are hashes. So it does not depend on the order
of the rows or on how they were divided. A table that fits is kept whole. A sample stays in memory,
and is never saved.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nearbayes.core.codes import BLANK, dense_codes
from nearbayes.core.hashing import hash_integers
from nearbayes.core.runner import Result
from nearbayes.data.examples import Examples
from nearbayes.data.hashing import value_hashes
from nearbayes.data.rows import Rows
from nearbayes.data.sampling import MAX_PRIORITY, bottom_k_cutoff
from nearbayes.data.schema import Schema
from nearbayes.data.target import ClassTarget, NumericTarget, Target
from nearbayes.models.protocol import Stream
from nearbayes.monitor.drift.design_effect import IntraclassCorrelation

MIN_ROWS = 2000
MAX_ROWS = 1 << 15
_MAX_CELLS = 1 << 19
_CELLS_PER_TEXT = 100


@dataclass(frozen=True, eq=False)
class RowSample:
    rows: Rows
    target: Target
    hashes: np.ndarray  # of the cells, increasing
    copies: np.ndarray
    weights: np.ndarray  # of all a row's copies together
    cutoff: int  # It has every row of the table whose priority is at most this.
    # Of the whole table:
    table_rows: int
    table_weight: float
    weight_norm: float  # the L2 norm of the sample weights
    intraclass_correlation: IntraclassCorrelation | None  # None unless the rows are in groups

    @classmethod
    def of(
        cls, examples: Examples, schema: Schema, threads: int = 1, cutoff: int = MAX_PRIORITY
    ) -> "RowSample":
        """`cutoff` may be that of a sample that this one will be merged with."""
        assert examples.target is not None
        hashes = value_hashes(examples.rows, schema=schema, threads=threads)
        n_rows = len(hashes)
        ones = np.broadcast_to(1.0, n_rows)
        weights = ones
        total_weight = float(n_rows)
        weight_norm = math.sqrt(n_rows)
        if examples.weights is not None and n_rows:
            weights = examples.weights
            total_weight = float(weights.sum())
            # Scaled first, so that no square overflows.
            weight_norm = total_weight * float(np.linalg.norm(weights / (total_weight or 1)))
        table = cls(
            examples.rows,
            examples.target,
            hashes,
            copies=ones,
            weights=weights,
            cutoff=MAX_PRIORITY,
            table_rows=n_rows,
            table_weight=total_weight,
            weight_norm=weight_norm,
            intraclass_correlation=IntraclassCorrelation.of(examples),
        )
        if n_rows > 4 * table._capacity:  # This only spares `_trimmed` most of the rows.
            cutoff = bottom_k_cutoff(table._priorities, table._capacity, cutoff)
        return table._trimmed(cutoff)

    def merged(self, other: "RowSample") -> "RowSample":
        table_rows = self.table_rows + other.table_rows
        correlation = self.intraclass_correlation or other.intraclass_correlation
        if self.intraclass_correlation and other.intraclass_correlation:
            correlation = self.intraclass_correlation.averaged(
                other.intraclass_correlation, other.table_rows / table_rows
            )
        both = RowSample(
            Rows.joined([self.rows, other.rows]),
            self.target.joined([other.target]),
            np.append(self.hashes, other.hashes),
            copies=np.append(self.copies, other.copies),
            weights=np.append(self.weights, other.weights),
            cutoff=min(self.cutoff, other.cutoff),
            table_rows=table_rows,
            table_weight=self.table_weight + other.table_weight,
            weight_norm=math.hypot(self.weight_norm, other.weight_norm),
            intraclass_correlation=correlation,
        )
        return both._trimmed(both.cutoff)

    def with_classes(self, class_map: np.ndarray, n_classes: int) -> "RowSample":
        """`class_map` gives the new code of each old class."""
        labels = class_map[self.target.values].astype(np.int32)
        return replace(self, target=ClassTarget(labels, n_classes))

    def with_levels(self, level_maps: list[np.ndarray], levels: tuple[int, ...]) -> "RowSample":
        """Each map gives the new code of every old level of one column."""
        if levels == self.rows.levels:
            return self
        codes = np.empty_like(self.rows.codes)
        for column, level_map in enumerate(level_maps):
            # As an index, BLANK finds the last entry.
            codes[:, column] = np.append(level_map, BLANK)[self.rows.codes[:, column]]
        return replace(self, rows=Rows(self.rows.numbers, codes, levels, bags=self.rows.bags))

    @property
    def shares(self) -> np.ndarray:
        """The weights, scaled to sum to 1."""
        return self.weights / self.weights.sum()

    @property
    def effective_size(self) -> float:
        """How many independent rows of equal weight would give estimates of the same variance."""
        concentration = float(np.square(self.shares).sum())
        # A row that fills much of the table is in the sample with all its copies, or with none.
        # If it was missed, the sample accounts for too few of the table's rows.
        accounted_share = self.copies.sum() / self._sampled_fraction / self.table_rows
        missed_share = max(0.0, 1 - accounted_share - 4 * math.sqrt(concentration))
        sampling_variance = (1 - self._sampled_fraction) * concentration + missed_share**2
        table_variance = (self.weight_norm / self.table_weight) ** 2
        return 1 / (table_variance + sampling_variance)

    @property
    def duplicate_probability(self) -> float:
        """The probability that two of the table's rows are equal in every cell."""
        fraction = self._sampled_fraction
        # Two rows of one priority are sampled together, and any other two independently.
        n_together = self._count_pairs(self._priorities)
        n_apart = self._count_pairs(self.hashes) - n_together
        n_equal_pairs = n_together / fraction + n_apart / fraction**2
        n_pairs = self.table_rows * (self.table_rows - 1)
        return min(1.0, n_equal_pairs / max(n_pairs, 1))

    def resample(self, max_rows: int) -> Examples:
        """Rows of equal weight, by systematic resampling."""
        n_rows = min(max_rows, round(self.copies.sum()))
        chosen = np.cumsum(self.shares).searchsorted((np.arange(n_rows) + 0.5 - 1e-6) / n_rows)
        return Examples(self.rows[chosen], self.target[chosen])

    def examples(self) -> Examples:
        """Its rows and weights. Copies are separate rows again, so that folds can part them."""
        repeats = np.ceil(self.copies * min(1, MAX_ROWS / self.copies.sum())).astype(np.intp)
        chosen = np.repeat(np.arange(len(repeats)), repeats)
        weights = (self.weights / repeats)[chosen]
        unweighted = (weights == 1).all()
        return Examples(self.rows[chosen], self.target[chosen], None if unweighted else weights)

    def _count_pairs(self, keys: np.ndarray) -> float:
        """The ordered pairs of rows that have the same key, among all the copies."""
        copies = np.bincount(dense_codes(keys), self.copies)
        return float(copies @ (copies - 1))

    @cached_property
    def _priorities(self) -> np.ndarray:
        """Equal rows have few classes, but may have more numbers than fit. So those count too."""
        if not isinstance(self.target, NumericTarget):
            return self.hashes
        bits = (self.target.values + 0.0).view(np.uint64)  # Adding 0.0 turns -0.0 into 0.0.
        return hash_integers(self.hashes + hash_integers(bits))

    @property
    def _sampled_fraction(self) -> float:
        return self.cutoff / MAX_PRIORITY

    @property
    def _capacity(self) -> int:
        cells_per_row = self.rows.n_dense + _CELLS_PER_TEXT * len(self.rows.bags)
        return min(max(_MAX_CELLS // cells_per_row, MIN_ROWS), MAX_ROWS)

    def _trimmed(self, cutoff: int) -> "RowSample":
        """The distinct rows up to this priority, or up to a lower one if they do not all fit."""
        candidates = np.flatnonzero(self._priorities <= np.uint64(cutoff))
        value_codes = self.target[candidates].value_codes
        n_values = int(value_codes.max(initial=0)) + 1
        inverse = dense_codes(dense_codes(self.hashes[candidates]) * n_values + value_codes)
        representatives = np.empty(inverse.max(initial=-1) + 1, np.intp)
        representatives[inverse] = candidates
        priorities = self._priorities[representatives]
        if len(priorities) > self._capacity:
            cutoff = int(np.sort(priorities)[self._capacity - 1])
        kept = priorities <= np.uint64(cutoff)
        rows = self.rows[representatives[kept]]
        if rows.bags:
            rows = Rows.joined([rows])  # A copy, which lets go of the other rows' texts.
        return replace(
            self,
            rows=rows,
            target=self.target[representatives[kept]],
            hashes=self.hashes[representatives[kept]],
            copies=np.bincount(inverse, self.copies[candidates])[kept],
            weights=np.bincount(inverse, self.weights[candidates])[kept],
            cutoff=cutoff,
        )


class SampledStream:
    """A stream that is sampled during its first pass, and so need not be read once more."""

    def __init__(self, stream: Stream, schema: Schema) -> None:
        self._stream = stream
        self.schema = schema
        self.shape = stream.shape
        self.runner = stream.runner
        self.sample: RowSample | None = None

    def map_reduce(
        self, title: str, measure: Callable[[Examples], Result], merge: Callable[..., Result]
    ) -> Result:
        if self.sample:
            return self._stream.map_reduce(title, measure, merge)
        # The closures may be sent to workers, so they must not refer to `self`.
        schema = self.schema
        threads = self.runner.threads
        cutoff = MAX_PRIORITY  # It only falls, so ever fewer rows of a part are candidates.

        def measure_and_sample(part: Examples) -> tuple[Result, RowSample]:
            return measure(part), RowSample.of(part, schema, threads, cutoff)

        def merge_both(
            first: tuple[Result, RowSample], second: tuple[Result, RowSample]
        ) -> tuple[Result, RowSample]:
            nonlocal cutoff
            sample = first[1].merged(second[1])
            cutoff = min(cutoff, sample.cutoff)
            return merge(first[0], second[0]), sample

        result, self.sample = self._stream.map_reduce(title, measure_and_sample, merge_both)
        return result
