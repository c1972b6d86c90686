"""What a check keeps of the new rows as they stream past: counts, and a bounded sample."""

from collections import Counter

import numpy as np

from nearbayes.core.codes import UNSEEN
from nearbayes.data import encoder
from nearbayes.data.design import RowMetadata
from nearbayes.data.examples import Examples
from nearbayes.data.rows import Rows
from nearbayes.data.schema import Schema
from nearbayes.data.summary.moments import LabelledCells, Moments
from nearbayes.monitor.drift.design_effect import FEWEST_ROWS, GroupSizes
from nearbayes.monitor.drift.reference import DriftReference
from nearbayes.monitor.drift.sample import RowSample

_MOST_NEW_VALUES = 1000


class BatchSummary:
    def __init__(self, profile: DriftReference, schema: Schema, n_classes: int) -> None:
        self._profile, self._schema = profile, schema
        self.counts = [np.zeros(len(column.shares)) for column in profile.columns]  # by bucket
        self.predictions = np.zeros(n_classes)
        self.new_values = [Counter[str]() for _ in profile.categories]
        self.rows = 0
        self._groups: GroupSizes | None = None  # if they are known
        self.moments: Moments
        self.sample: RowSample

    def add(
        self, X: object, rows: Rows, predictions: np.ndarray, beside: RowMetadata, threads: int
    ) -> None:
        """`rows` is `X`, encoded."""
        weights = beside.get("weights", np.broadcast_to(1.0, len(rows)))
        if "groups" in beside:
            groups = GroupSizes.of(beside["groups"])
            self._groups = self._groups.merged(groups) if self._groups else groups
        each = zip(self.counts, self._profile.columns, rows.columns(), strict=True)
        for counts, column, cells in each:
            counts += np.bincount(column.places(cells), weights, len(counts))
        self.predictions += np.bincount(predictions, weights, len(self.predictions))
        self._add_new_values(X, rows.codes == UNSEEN, threads)
        one_class = np.zeros(len(rows), np.int32)
        cells_of = LabelledCells(rows.numbers, one_class, weights, 1)
        moments = Moments.of(cells_of, threads)
        sample = RowSample.of(
            Examples(rows, one_class, 1, beside.get("weights")), self._schema, threads
        )
        self.moments = self.moments.merged(moments) if self.rows else moments
        self.sample = self.sample.merged(sample) if self.rows else sample
        self.rows += len(rows)

    @property
    def weight(self) -> float:
        return self.sample.table_weight

    @property
    def size(self) -> float:
        """How many independent rows it is worth. Repeats beyond training's are no new evidence."""
        repeats = max(0.0, self.sample.repetition - 1.1 * self._profile.repetition)
        rows = (self.weight / self.sample.weight_norm) ** 2
        return max(1 / (1 / rows + repeats), min(rows, FEWEST_ROWS))

    def beside_training(self, size: float, at: int | None = None) -> tuple[float, float]:
        """What so many training rows and this batch are worth, in a column or in the answers."""
        if not (likeness := self._profile.likeness):
            return size, self.size
        # Unless they are named, its groups are taken to be as large as training's.
        mates = self._groups.mates if self._groups else likeness.mates
        return likeness.worth(size, likeness.mates, at), likeness.worth(self.size, mates, at)

    def _add_new_values(self, X: object, unseen: np.ndarray, threads: int) -> None:
        if not unseen.any():
            return
        # Encoded again as if for training, which keeps the words that the model has never seen.
        schema, rows = encoder.partial_fit_encode(X, self._schema, threads)
        for at in np.flatnonzero(unseen.any(axis=0)):
            levels, found = schema.category_columns[at].levels, self.new_values[at]
            codes, counts = np.unique(rows.codes[unseen[:, at], at], return_counts=True)
            found.update({levels[code]: int(n) for code, n in zip(codes, counts, strict=True)})
            self.new_values[at] = Counter(dict(found.most_common(_MOST_NEW_VALUES)))
