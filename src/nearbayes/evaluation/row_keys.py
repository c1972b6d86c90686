"""All that a split goes by: a key for each row, and which rows belong together."""

from dataclasses import dataclass, replace

import numpy as np

from nearbayes.core.errors import notices_collected
from nearbayes.core.hashing import hash_groups
from nearbayes.data.design import Design, RowMetadata, group_hashes, times_or_nan
from nearbayes.data.duplicates import merge_groups
from nearbayes.data.hashing import RankedColumn, hash_ranked_columns
from nearbayes.data.schema import Column, Schema
from nearbayes.evaluation.columns import class_codes, gathered, ranked
from nearbayes.evaluation.copies import content_keys, find_copies
from nearbayes.pipeline.dataset.parts import Batch, Parts


@dataclass(frozen=True, eq=False)
class RowKeys:
    """Folds rank every row within its class, so even a table that streams holds these."""

    labelled: np.ndarray  # a mask over the whole table; the other arrays are of those rows
    labels: np.ndarray
    keys: np.ndarray  # the same whatever the columns' names, order, units and spelling
    tie_breaks: np.ndarray
    beside: RowMetadata
    design: Design
    copies: int = 0

    @classmethod
    def of(cls, parts: Parts, schema: Schema, classes: tuple[str, ...]) -> "RowKeys":
        """`schema` is the audited one, so an identifier or an ignored column has no say."""

        def measure(batch: Batch) -> dict[str, np.ndarray]:
            return batch.beside | {
                "numbers": batch.row_numbers,
                "labels": class_codes(batch.y, classes),
                "content": content_keys(batch.X, schema.columns),
            }

        beside = gathered([parts], measure)
        labelled = np.zeros(parts.rows or 0, bool)
        labelled[beside.pop("numbers")] = True
        labels = beside.pop("labels")
        content = beside.pop("content")
        # A tick box is a constant to some models only, and all must get the same folds.
        tick_boxes = [Column(c.name, "category") for c in schema.left_out if c.cause == "constant"]
        with ranked(parts, [*schema.columns, *tick_boxes]) as columns:
            if "weights" in beside:
                columns.append(RankedColumn.of(beside["weights"], ordered=True))
            keys = hash_ranked_columns(columns, labels)
        return cls(labelled, labels, keys, content, beside, parts.design)

    def grouped_by(self, parts: Parts, name: str) -> "RowKeys":
        found = gathered([parts], lambda b: {"groups": group_hashes(b.X[name], b.row_numbers)})
        return replace(self, beside=self.beside | found, design=self.design._replace(group=name))

    def with_copies_together(self, parts: Parts, schema: Schema) -> "RowKeys":
        copies = find_copies([parts], schema.columns, self.tie_breaks, self.labels)
        groups = None if copies is None else merge_groups(self.beside.get("groups"), copies)
        if copies is None or groups is None:
            return self
        pairs = np.unique(copies * len(groups) + groups, return_inverse=True)[1]
        together = int(np.count_nonzero(np.bincount(pairs)[pairs] > 1))
        # Numbered by content, so that row order cannot decide between groups with equal keys.
        by_content = np.lexsort((groups, hash_groups(self.tie_breaks, groups)))
        renumbered = np.empty_like(groups)
        renumbered[by_content] = np.cumsum(np.diff(groups[by_content], prepend=-1) != 0)
        return replace(self, beside=self.beside | {"groups": renumbered}, copies=together)

    def ordered_by(self, parts: Parts, name: str) -> "RowKeys":
        """A row with no time counts as one of the earliest, and so is only trained on."""
        with notices_collected():
            times = gathered([parts], lambda batch: {name: times_or_nan(batch.X[name])})[name]
        beside = self.beside | {"times": np.nan_to_num(times, nan=np.nanmin(times))}
        return replace(self, beside=beside, design=self.design._replace(time=name))
