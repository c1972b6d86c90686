"""The drift reference: what a model file keeps of its training rows for `check` and `novelty`.

It has a histogram of each column, the correlations between the columns, and the model's
out-of-fold results. It holds no row.
"""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated

import numpy as np

from nearbayes.core.codes import dense_codes
from nearbayes.core.fields import Array, Deferred, Known, Length, OneOf
from nearbayes.core.state import require
from nearbayes.data.audit.dependence import is_time_stamp
from nearbayes.data.bins import equal_weight_bins
from nearbayes.data.schema import Schema
from nearbayes.data.target import NumericTarget, Target
from nearbayes.monitor.drift.baselines import (
    ClassBaseline,
    Positive,
    PredictionBaseline,
    baseline_class,
    pooled_size,
    weighted_average,
)
from nearbayes.monitor.drift.copula import GaussianCopula
from nearbayes.monitor.drift.design_effect import IntraclassCorrelation
from nearbayes.monitor.drift.histograms import (
    FIRST_VALUE_BIN,
    CategoryHistogram,
    Histogram,
    NumberHistogram,
)
from nearbayes.monitor.drift.sample import RowSample

if TYPE_CHECKING:
    from nearbayes.monitor.drift.texts import TextReference

_REPLACING_SHARE = 0.95  # New rows that are more of the whole than this choose the bins afresh.
_TARGET_BINS = 4


def _text_reference_class() -> type["TextReference"]:
    """Imported only for a table with texts, since it needs SciPy."""
    from nearbayes.monitor.drift.texts import TextReference

    return TextReference


@dataclass(frozen=True, eq=False)
class DriftReference:
    numbers: Annotated[tuple[NumberHistogram, ...], Length("n_numbers")]
    categories: Annotated[tuple[CategoryHistogram, ...], Length("n_categories")]
    texts: Annotated[
        tuple[Annotated["TextReference", Deferred(_text_reference_class)], ...], Length("n_texts")
    ]
    # Each number and category column's normalized mutual information with the target.
    importance: Annotated[
        np.ndarray, Array(float, lambda known: known.n_numbers + known.n_categories, low=0)
    ]
    copula: GaussianCopula
    baseline: Annotated[PredictionBaseline, OneOf(baseline_class)] | None
    weight: Positive  # the total sample weight of the training rows
    effective_size: Positive  # behind the histograms
    duplicate_probability: float  # that two training rows are equal
    intraclass_correlation: IntraclassCorrelation | None = None  # if the rows were in groups
    is_range_only: bool = False  # whether it came from a file so old that a column has one bin

    @classmethod
    def of(cls, sample: RowSample, baseline: PredictionBaseline | None) -> "DriftReference":
        rows = sample.rows
        weights = sample.shares
        size = sample.effective_size
        numbers = tuple(NumberHistogram.of(values, weights) for values in rows.numbers.T)
        categories = tuple(
            CategoryHistogram.of(codes, weights, sample.copies, n_levels)
            for codes, n_levels in zip(rows.codes.T, rows.levels, strict=True)
        )
        histograms = numbers + categories
        importance = np.zeros(len(histograms))
        target_bins = _target_bins(sample.target, weights)
        for column, cells in enumerate(rows.columns()):
            bins = histograms[column].bins_of(cells)
            importance[column] = _mutual_information(bins, target_bins, weights, size)
        copula = GaussianCopula.independent(histograms, importance)
        return cls(
            numbers,
            categories,
            texts=tuple(_text_reference_class().of(bag, weights) for bag in rows.bags),
            importance=importance,
            copula=copula.updated(histograms, rows, weights, 1),
            baseline=baseline,
            weight=sample.table_weight,
            effective_size=size,
            duplicate_probability=sample.duplicate_probability,
            intraclass_correlation=sample.intraclass_correlation,
        )

    @property
    def histograms(self) -> tuple[Histogram, ...]:
        """Of the number columns and then the category columns."""
        return self.numbers + self.categories

    def time_stamps(self, schema: Schema) -> list[bool]:
        """By number column: whether later rows are bound to have higher values."""
        return [
            column.kind == "date"
            or column.name == schema.time
            or is_time_stamp(column, histogram.bin_means[0], histogram.bin_means[-1])
            for column, histogram in zip(schema.number_columns, self.numbers, strict=True)
        ]

    def updated(self, sample: RowSample, baseline: PredictionBaseline | None) -> "DriftReference":
        """With more training rows, when those that it was made from are gone."""
        added = DriftReference.of(sample, baseline)
        weight = self.weight + added.weight
        share = added.weight / weight
        if share > _REPLACING_SHARE:
            return replace(added, weight=weight)
        weights = sample.shares
        numbers = tuple(
            histogram.updated(values, weights, share)
            for histogram, values in zip(self.numbers, sample.rows.numbers.T, strict=True)
        )
        categories = tuple(
            old.averaged(new, share)
            for old, new in zip(self.categories, added.categories, strict=True)
        )
        if isinstance(self.baseline, ClassBaseline) and isinstance(baseline, ClassBaseline):
            baseline = self.baseline.averaged(baseline, share)
        duplicates = weighted_average(
            self.duplicate_probability, added.duplicate_probability, share
        )
        return replace(
            self,
            numbers=numbers,
            categories=categories,
            importance=weighted_average(self.importance, added.importance, share),
            copula=self.copula.updated(numbers + categories, sample.rows, weights, share),
            baseline=baseline,
            weight=weight,
            effective_size=pooled_size(self.effective_size, added.effective_size, share),
            duplicate_probability=duplicates,
        )

    def with_classes(self, class_map: np.ndarray, n_classes: int) -> "DriftReference":
        """`class_map` gives the new code of each old class."""
        if not isinstance(self.baseline, ClassBaseline):
            return self
        return replace(self, baseline=self.baseline.with_classes(class_map, n_classes))

    def with_levels(
        self, level_maps: list[np.ndarray], levels: tuple[int, ...]
    ) -> "DriftReference":
        """Each map gives the new code of every old level of one column. No level may be dropped."""
        columns = zip(self.categories, level_maps, levels, strict=True)
        categories = tuple(
            histogram.with_levels(level_map, n_levels) for histogram, level_map, n_levels in columns
        )
        features = self.copula.features.copy()
        for feature, (column, level_bin) in enumerate(self.copula.features.tolist()):
            if column >= len(self.numbers):
                level_map = level_maps[column - len(self.numbers)]
                features[feature, 1] = level_map[level_bin - FIRST_VALUE_BIN] + FIRST_VALUE_BIN
        return replace(self, categories=categories, copula=replace(self.copula, features=features))

    def validate(self, known: Known) -> None:
        n_bins = np.array([len(histogram.shares) for histogram in self.histograms], np.int64)
        columns, level_bins = self.copula.features.T
        require((columns < len(n_bins)).all(), "a column is out of range")
        require((level_bins < n_bins[columns]).all(), "a level is out of range")


def _target_bins(target: Target, weights: np.ndarray) -> np.ndarray:
    """Each row's class, or the quartile of its number."""
    if not isinstance(target, NumericTarget):
        return target.strata
    ranks = target.value_codes
    rank_weights = np.bincount(ranks, weights)
    bins, _ = equal_weight_bins(np.arange(float(len(rank_weights))), rank_weights, _TARGET_BINS)
    return bins.codes(ranks.astype(float))


def _mutual_information(
    bins: np.ndarray, strata: np.ndarray, weights: np.ndarray, size: float
) -> float:
    """As a share of the strata's entropy, from 0 to 1, with a Miller-Madow correction for bias."""
    bin_entropy, n_bins = _entropy(bins, weights)
    strata_entropy, n_strata = _entropy(strata, weights)
    if strata_entropy <= 1e-12:
        return 0.0
    cells = bins.astype(np.int64) * (int(strata.max()) + 1) + strata
    joint_entropy, n_cells = _entropy(cells, weights)
    bias = max(n_cells - n_bins - n_strata + 1, n_bins - 1) / (2 * size)
    return max(0.0, bin_entropy + strata_entropy - joint_entropy - bias) / strata_entropy


def _entropy(codes: np.ndarray, weights: np.ndarray) -> tuple[float, int]:
    """The entropy, and the number of distinct codes."""
    if codes.max() > 4 * len(codes):
        codes = dense_codes(codes)
    shares = np.bincount(codes, weights)
    shares = shares[shares > 0]
    return float(-shares @ np.log(shares)), len(shares)
