"""What a check keeps of the new rows as they stream past: histograms and a bounded sample."""

from collections import Counter

import numpy as np

from nearbayes.core.codes import UNSEEN
from nearbayes.data.design import RowMetadata
from nearbayes.data.encoder import partial_fit_encode
from nearbayes.data.examples import Examples
from nearbayes.data.rows import Rows
from nearbayes.data.schema import Schema
from nearbayes.data.summary.moments import LabelledCells, Moments
from nearbayes.data.target import ClassTarget
from nearbayes.monitor.drift.design_effect import MIN_EFFECTIVE_SIZE, GroupSizes
from nearbayes.monitor.drift.reference import DriftReference
from nearbayes.monitor.drift.sample import RowSample

_MAX_UNSEEN_VALUES = 1000  # that are counted in one column


class BatchSummary:
    """`moments` and `sample` exist once some rows have been added."""

    def __init__(self, reference: DriftReference, schema: Schema) -> None:
        self.reference = reference
        self.schema = schema
        self.n_rows = 0
        self.bin_counts = [np.zeros(len(histogram.shares)) for histogram in reference.histograms]
        self.unseen_values = [Counter[str]() for _ in reference.categories]
        self.moments: Moments
        self.sample: RowSample
        self._group_sizes: GroupSizes | None = None  # None unless the rows name their groups

    def add(self, X: object, rows: Rows, metadata: RowMetadata, threads: int) -> None:
        """`rows` is `X`, encoded."""
        weights = metadata.get("weights", np.broadcast_to(1.0, len(rows)))
        if "groups" in metadata:
            sizes = GroupSizes.of(metadata["groups"])
            self._group_sizes = self._group_sizes.merged(sizes) if self._group_sizes else sizes
        columns = zip(self.bin_counts, self.reference.histograms, rows.columns(), strict=True)
        for counts, histogram, cells in columns:
            counts += np.bincount(histogram.bins_of(cells), weights, len(counts))
        self._count_unseen_values(X, rows.codes == UNSEEN, threads)

        # New rows need have no target, so they are all put in one stratum.
        strata = np.zeros(len(rows), np.int32)
        moments = Moments.of(LabelledCells(rows.numbers, strata, weights, 1), threads)
        examples = Examples(rows, ClassTarget(strata, 1), metadata.get("weights"))
        sample = RowSample.of(examples, self.schema, threads)
        self.moments = self.moments.merged(moments) if self.n_rows else moments
        self.sample = self.sample.merged(sample) if self.n_rows else sample
        self.n_rows += len(rows)

    @property
    def weight(self) -> float:
        """The total sample weight."""
        return self.sample.table_weight

    @property
    def effective_size(self) -> float:
        """Kish's effective sample size, reduced if rows repeat more than they did in training."""
        size = (self.weight / self.sample.weight_norm) ** 2
        usual_duplicates = 1.1 * self.reference.duplicate_probability
        excess_duplicates = max(0.0, self.sample.duplicate_probability - usual_duplicates)
        return max(1 / (1 / size + excess_duplicates), min(size, MIN_EFFECTIVE_SIZE))

    def test_sizes(self, reference_size: float, column: int | None = None) -> tuple[float, float]:
        """The effective sizes of the reference and of the batch, after the design effect.

        They are for a test on one column, or else on the predictions.
        """
        correlation = self.reference.intraclass_correlation
        if correlation is None:
            return reference_size, self.effective_size
        # Unless the batch names its groups, they are taken to be as large as in training.
        n_peers = (self._group_sizes or correlation).n_peers
        return (
            correlation.effective_size(reference_size, correlation.n_peers, column),
            correlation.effective_size(self.effective_size, n_peers, column),
        )

    def _count_unseen_values(self, X: object, unseen: np.ndarray, threads: int) -> None:
        if not unseen.any():
            return
        # Encoded again as if for training, which keeps the levels that the model has never seen.
        schema, rows = partial_fit_encode(X, self.schema, threads)
        for column in np.flatnonzero(unseen.any(axis=0)):
            levels = schema.category_columns[column].levels
            codes, counts = np.unique(rows.codes[unseen[:, column], column], return_counts=True)
            counter = self.unseen_values[column]
            for code, count in zip(codes.tolist(), counts.tolist(), strict=True):
                counter[levels[code]] += count
            self.unseen_values[column] = Counter(dict(counter.most_common(_MAX_UNSEEN_VALUES)))
