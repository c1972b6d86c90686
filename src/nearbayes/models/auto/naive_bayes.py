"""The naive Bayes member, with a non-negative weight for each term (attribute weighting)."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated, NamedTuple, Self

import numpy as np

from nearbayes.core.fields import Array, Shared
from nearbayes.core.messages import say
from nearbayes.data.examples import Examples
from nearbayes.data.folds import inner_folds
from nearbayes.data.sampling import bottom_k
from nearbayes.models.auto.features import RANK_BINS, Features
from nearbayes.models.auto.member import MemberInput, SeparatelyFitted, TrainingFold
from nearbayes.models.auto.transforms import NumberTransform, top_indices
from nearbayes.models.blend import effective_weights, fit_blend_weights
from nearbayes.models.losses import log_softmax
from nearbayes.models.out_of_fold import Fold, cross_validate

SMOOTHING = 4.0  # Every bin starts with this many rows, in the classes' proportions.
MAX_TERMS = 128
# The weights are regularised towards a point below 0, so that a useless term gets exactly 0.
DEFAULT_WEIGHT = -0.2
L2_REGULARIZATION = 5.0


@dataclass(frozen=True)
class WeightedBayes(SeparatelyFitted):
    """`table` is (bins, classes): the term's weight times log(P(class | bin) / P(class))."""

    name = "naive_bayes"

    features: Annotated[Features, Shared()]
    table: Annotated[
        np.ndarray, Array(float, lambda known: known.features.term_starts[-1], "n_classes")
    ]
    weights: Annotated[np.ndarray, Array(float, lambda known: len(known.features.term_columns))]

    @staticmethod
    def title() -> str:
        return say("naive Bayes")

    @classmethod
    def fit(cls, training: TrainingFold) -> Self:
        examples = training.examples
        starts = training.features.term_starts
        counts = _BinCounts.of(training.features, training.bins, examples)
        if_other_class, if_true_class = counts.leave_one_out_log_ratios()

        # Keep the terms with the most mutual information, as estimated by leave-one-out.
        information = np.add.reduceat((counts.observed * if_true_class).sum(axis=1), starts[:-1])
        terms = top_indices(information, MAX_TERMS)

        # Fit their weights on a sample of the rows, each scored by counts that it is not in.
        min_rows = 500 if examples.n_classes <= 30 else 50
        n_rows = int(np.clip(2_000_000 // (len(terms) * examples.n_classes + 1), min_rows, 8000))
        rows = bottom_k(training.hashes, n_rows)
        bins = training.bins[terms].take(rows, axis=1) + starts[terms, None]
        labels = examples.labels[rows]
        log_ratios = if_other_class.take(bins, axis=0)
        of_true_class = if_true_class.take(bins * examples.n_classes + labels)
        log_ratios[:, np.arange(len(rows)), labels] = of_true_class
        if not examples.independent or examples.weights is not None:
            rows, log_ratios = _out_of_fold_log_ratios(training, terms, rows) or (rows, log_ratios)

        weights = np.zeros(len(training.bins))
        weights[terms] = fit_blend_weights(
            log_ratios,
            examples.labels[rows],
            counts.log_prior,
            DEFAULT_WEIGHT,
            L2_REGULARIZATION,
            effective_weights(examples[rows]),
        )
        bin_weights = np.repeat(weights, np.diff(starts))
        return cls(training.features, counts.log_ratios() * bin_weights[:, None], weights)

    def contributions(self, inputs: MemberInput, threads: int) -> np.ndarray:
        total = np.zeros((len(inputs.rows), self.table.shape[1]))
        for term in np.flatnonzero(self.weights).tolist():
            total += self._term_contributions(inputs, term)
        return total

    def column_contributions(self, inputs: MemberInput) -> np.ndarray:
        by_column = np.zeros((len(inputs.rows), self.features.n_columns, self.table.shape[1]))
        for term in np.flatnonzero(self.weights).tolist():
            by_column[:, self.features.term_columns[term]] += self._term_contributions(inputs, term)
        return by_column

    def column_facts(self) -> dict[str, np.ndarray]:
        features = self.features
        by_column = np.bincount(features.term_columns, self.weights, features.n_columns)
        return {"bayes_weight": by_column}

    def _term_contributions(self, inputs: MemberInput, term: int) -> np.ndarray:
        features = self.features
        table = self.table[features.term_starts[term] :]
        contributions = table.take(features.bins(inputs.rows, term), axis=0)
        if inputs.unknown is not None:
            contributions[inputs.unknown[:, features.term_columns[term]]] = 0
        return contributions


def _out_of_fold_log_ratios(
    training: TrainingFold, terms: np.ndarray, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray] | None:
    """Those of `rows` that some fold validates, and their (terms, rows, classes) log ratios.

    Leaving one row out would leave its group or its future in the counts, and ignores its weight.
    """
    features = training.features
    folds = [
        Fold(fold_training, rows[np.isin(rows, validation)])
        for fold_training, validation in inner_folds(training.examples, training.hashes)
    ]

    def score(fold: Fold) -> np.ndarray:
        examples = training.examples[fold.training]
        table = _BinCounts.of(features, training.bins[:, fold.training], examples).log_ratios()
        return table[training.bins[np.ix_(terms, fold.validation)].T + features.term_starts[terms]]

    # A fold's table can be large, so only its scores are kept.
    record = cross_validate(training.examples, folds, score, lambda scores, _: scores)
    if not record:
        return None
    return record.positions, np.ascontiguousarray(record.scores.swapaxes(0, 1))


class _BinCounts(NamedTuple):
    """A bin's class counts are compared with those that its column's linear trend expects.

    Smoothing then flattens only what departs from the trend, so a sparse tail keeps rising.
    """

    observed: np.ndarray  # (bins, classes), like the next three
    smoothed: np.ndarray
    trends: np.ndarray  # log ratios
    smoothed_lifts: np.ndarray  # what the trend expects of `smoothed`, over what the prior does
    class_counts: np.ndarray

    @classmethod
    def of(cls, features: Features, bins: np.ndarray, examples: Examples) -> "_BinCounts":
        starts = features.term_starts
        n_classes = examples.n_classes
        sample_weight = effective_weights(examples)
        observed = np.zeros((starts[-1], n_classes))
        for (start, end), term_bins in zip(pairwise(starts), bins, strict=True):
            cells = term_bins.astype(np.intp) * n_classes + examples.labels
            counts = np.bincount(cells, sample_weight, (end - start) * n_classes)
            observed[start:end] = counts.reshape(-1, n_classes)
        class_counts = np.bincount(examples.labels, sample_weight, n_classes) + 0.5
        log_prior = np.log(class_counts / class_counts.sum())

        trends = np.zeros_like(observed)
        for start, number in zip(starts, features.numbers, strict=False):
            rank_bins = slice(start, start + RANK_BINS)
            trends[rank_bins] = _linear_trend(number, observed[rank_bins], log_prior)
        expected = observed.sum(axis=1, keepdims=True) * np.exp(trends)

        smoothed = _smooth(observed, len(features.numbers), sample_weight.sum())
        smoothed_expected = _smooth(expected, len(features.numbers), sample_weight.sum())
        lifts = (smoothed_expected + 1e-9) / (smoothed.sum(axis=1, keepdims=True) + 1e-9)
        return cls(observed, smoothed, trends, lifts, class_counts)

    @property
    def log_prior(self) -> np.ndarray:
        return np.log(self.class_counts / self.class_counts.sum())

    def log_ratios(self, rows_removed: int = 0, removed_from_class: int = 0) -> np.ndarray:
        """log(P(class | bin) / P(class)). An empty bin has its trend alone."""
        class_counts = (self.class_counts - removed_from_class).clip(0.5)
        prior = class_counts / (self.class_counts.sum() - rows_removed)
        totals = (self.smoothed.sum(axis=1, keepdims=True) - rows_removed).clip(0)
        ratios = (self.smoothed - removed_from_class).clip(0) / (self.smoothed_lifts * prior)
        return self.trends + np.log((ratios + SMOOTHING) / (totals + SMOOTHING))

    def leave_one_out_log_ratios(self) -> tuple[np.ndarray, np.ndarray]:
        """Without one row of the bin: if that row is of another class, and if it is of this one."""
        return self.log_ratios(1, 0), self.log_ratios(1, 1)


def _linear_trend(number: NumberTransform, counts: np.ndarray, log_prior: np.ndarray) -> np.ndarray:
    """Each bin's log ratios under linear discriminant analysis of this column alone."""
    class_counts = counts.sum(axis=0)
    bin_shares = counts.sum(axis=1) / (class_counts.sum() or 1)
    centers = number.bin_centers(RANK_BINS)
    centers = centers - centers @ bin_shares
    z_scores = (centers / (np.sqrt(np.square(centers) @ bin_shares) or np.inf)).clip(-5, 5)
    means = z_scores @ counts / (class_counts + SMOOTHING)
    # Leave-one-out does not reach the means, so shrink them: to 0 within two standard errors.
    means *= 1 - 4 / (np.square(means) * class_counts).clip(4)
    within_variance = max(1 - np.square(means) @ np.exp(log_prior), 0.25)
    discriminants = (z_scores[:, None] - means / 2) * means / within_variance
    return log_softmax(log_prior + discriminants) - log_prior


def _smooth(counts: np.ndarray, n_numbers: int, n_rows: float) -> np.ndarray:
    """A Gaussian kernel over each number column's rank bins. The bin of blanks is left alone."""
    bandwidth = 2 * (n_rows / 500) ** -0.2
    steps = np.arange(RANK_BINS)
    kernel = np.eye(RANK_BINS + 1)
    kernel[:-1, :-1] = np.exp(-0.5 * np.square((steps[:, None] - steps) / bandwidth))
    end = n_numbers * len(kernel)
    n_classes = counts.shape[1]
    smoothed = kernel @ counts[:end].reshape(n_numbers, len(kernel), n_classes)
    return np.vstack([smoothed.reshape(end, n_classes), counts[end:]])
