"""The drift reference: what a model file keeps of its training rows for `check` and `novelty`.

It has a histogram of each column, the correlations between the columns, and the model's
out-of-fold results. It holds no row.
"""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import numpy as np

from nearbayes.core.codes import dense_codes
from nearbayes.core.fields import Array, Between, Deferred, Known, Length
from nearbayes.core.state import require
from nearbayes.data.audit.dependence import is_time_stamp
from nearbayes.data.schema import Schema
from nearbayes.models.decision import DecisionRule, decide
from nearbayes.models.out_of_fold import OutOfFold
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

_Positive = Annotated[float, Between(np.finfo(float).smallest_subnormal)]
_ClassShares = Annotated[np.ndarray, Array(float, "n_classes", low=0)]


class PredictionBaseline(NamedTuple):
    """How the model predicts on rows like its training rows, measured out-of-fold."""

    predicted_shares: _ClassShares
    error_rate: float
    effective_size: _Positive
    # The fold models are not the final model, and the final model is flattered by its training
    # rows. So a class's share of new predictions is expected anywhere between the two.
    in_sample_shares: _ClassShares
    optimism: float  # how much too low the error rate may be, if groups straddled the folds

    @classmethod
    def of(
        cls,
        out_of_fold: OutOfFold[Any],
        in_sample_probabilities: np.ndarray,
        rule: DecisionRule | None,
        sample_size: float,
    ) -> "PredictionBaseline":
        """`in_sample_probabilities` are the final model's, for a sample of its training rows."""
        labels = out_of_fold.labels
        weights = np.ones(len(labels)) if out_of_fold.weights is None else out_of_fold.weights
        shares = weights / weights.sum()
        predictions = decide(out_of_fold.responses, rule)
        in_sample = decide(in_sample_probabilities, rule)
        n_classes = in_sample_probabilities.shape[1]
        error_rate = float(shares @ (predictions != labels))
        optimism = 0.0
        if not out_of_fold.held_out:
            # The true error rate may be as far as halfway to that of the majority class.
            majority_error_rate = 1 - np.bincount(labels, shares).max()
            optimism = max(0.0, float(majority_error_rate - error_rate)) / 2
        return cls(
            predicted_shares=np.bincount(predictions, shares, n_classes),
            error_rate=error_rate,
            effective_size=min(sample_size, 1 / float(shares @ shares)),
            in_sample_shares=np.bincount(in_sample, minlength=n_classes) / len(in_sample),
            optimism=optimism,
        )

    @property
    def max_error_rate(self) -> float:
        return self.error_rate + self.optimism

    def nearest_expected(self, shares: np.ndarray) -> np.ndarray:
        """By class, the expected share of the predictions that is nearest to the one given."""
        low = np.minimum(self.predicted_shares, self.in_sample_shares)
        high = np.maximum(self.predicted_shares, self.in_sample_shares)
        return shares.clip(low, high)

    def averaged(self, later: "PredictionBaseline", share: float) -> "PredictionBaseline":
        """`later` was measured on this share of the rows."""
        pooled_size = _pooled_size(self.effective_size, later.effective_size, share)
        return PredictionBaseline(
            predicted_shares=_average(self.predicted_shares, later.predicted_shares, share),
            error_rate=_average(self.error_rate, later.error_rate, share),
            # The earlier predictions were an earlier model's, so certainty cannot grow.
            effective_size=min(self.effective_size, pooled_size),
            in_sample_shares=_average(self.in_sample_shares, later.in_sample_shares, share),
            optimism=_average(self.optimism, later.optimism, share),
        )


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
    baseline: PredictionBaseline | None
    weight: _Positive  # the total sample weight of the training rows
    effective_size: _Positive  # behind the histograms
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
        for column, cells in enumerate(rows.columns()):
            bins = histograms[column].bins_of(cells)
            importance[column] = _mutual_information(bins, sample.target.strata, weights, size)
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
        if self.baseline and baseline:
            baseline = self.baseline.averaged(baseline, share)
        duplicates = _average(self.duplicate_probability, added.duplicate_probability, share)
        return replace(
            self,
            numbers=numbers,
            categories=categories,
            importance=_average(self.importance, added.importance, share),
            copula=self.copula.updated(numbers + categories, sample.rows, weights, share),
            baseline=baseline,
            weight=weight,
            effective_size=_pooled_size(self.effective_size, added.effective_size, share),
            duplicate_probability=duplicates,
        )

    def with_classes(self, class_map: np.ndarray, n_classes: int) -> "DriftReference":
        """`class_map` gives the new code of each old class."""
        if self.baseline is None:
            return self
        baseline = self.baseline._replace(
            predicted_shares=np.bincount(class_map, self.baseline.predicted_shares, n_classes),
            in_sample_shares=np.bincount(class_map, self.baseline.in_sample_shares, n_classes),
        )
        return replace(self, baseline=baseline)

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


def _average(first: Any, second: Any, second_share: float) -> Any:
    return (1 - second_share) * first + second_share * second


def _pooled_size(first: float, second: float, second_share: float) -> float:
    """The effective size of a weighted average of two independent estimates."""
    return 1 / ((1 - second_share) ** 2 / first + second_share**2 / second)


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
