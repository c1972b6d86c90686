"""The naive Bayes member: a table of evidence for each column, with a weight fitted to each."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from nearbayes.core.messages import say
from nearbayes.core.state import State, checked_array, require
from nearbayes.data.examples import Examples
from nearbayes.data.folds import inner_folds
from nearbayes.data.sampling import bottom_k
from nearbayes.models.auto.features import RANK_BINS, Features, NumberFeature
from nearbayes.models.auto.member import Known, Lesson, Member, View
from nearbayes.models.auto.rounding import strongest
from nearbayes.models.blend import effective_weights, fit_blend_weights
from nearbayes.models.losses import log_softmax

PRIOR_ROWS = 4.0  # Every bin starts with this many rows, in the classes' proportions.
MAX_TERMS = 128
# Weights are pulled towards a point below 0, so that a useless term gets exactly 0.
CENTRE, PULL = -0.2, 5.0


@dataclass(frozen=True)
class WeightedBayes(Member):
    name = "naive_bayes"

    features: Features
    table: np.ndarray  # (bins, classes): weight * log(P(class | bin) / P(class))
    weights: np.ndarray  # for each term

    @staticmethod
    def title() -> str:
        return say("naive Bayes")

    @classmethod
    def fit(cls, lesson: Lesson) -> Self:
        """Weights are fitted to evidence from counts that the row is not in, nor its group."""
        (features, examples, _), bins, keys = lesson.known, lesson.bins, lesson.keys
        starts, labels = features.term_starts, examples.labels
        counted = _Counts.of(features, bins, examples)
        others, own = counted.leaving_one_out()
        merits = np.add.reduceat((counted.counts * own).sum(axis=1), starts[:-1])
        terms, n_classes = strongest(merits, MAX_TERMS), examples.n_classes
        room = 2_000_000 // (len(terms) * n_classes + 1)
        rows = bottom_k(keys, int(np.clip(room, 500 if n_classes <= 30 else 50, 8000)))
        chosen = bins[np.ix_(terms, rows)] + starts[terms, None]
        evidence = others[chosen]
        evidence[:, np.arange(len(rows)), labels[rows]] = own[chosen, labels[rows]]
        if not (examples.independent and examples.weights is None):
            tested = np.zeros(len(rows), bool)
            for training, held_out in inner_folds(examples, keys):
                table = _Counts.of(features, bins[:, training], examples[training]).table()
                inside = np.isin(rows, held_out)
                evidence[:, inside], tested = table[chosen[:, inside]], tested | inside
            if tested.any():
                rows, evidence = rows[tested], evidence[:, tested]
        weights, worth = np.zeros(len(bins)), effective_weights(examples[rows])
        weights[terms] = fit_blend_weights(
            evidence, labels[rows], counted.log_prior, CENTRE, PULL, worth
        )
        return cls(
            features, counted.table() * np.repeat(weights, np.diff(starts))[:, None], weights
        )

    def evidence(self, view: View, threads: int) -> np.ndarray:
        total = np.zeros((len(view.rows), self.table.shape[1]))
        for term in np.flatnonzero(self.weights).tolist():
            total += self._look_up(view, term)
        return total

    def column_evidence(self, view: View) -> np.ndarray:
        parts = np.zeros((len(view.rows), self.features.n_columns, self.table.shape[1]))
        for term in np.flatnonzero(self.weights).tolist():
            parts[:, self.features.term_columns[term]] += self._look_up(view, term)
        return parts

    def column_facts(self) -> dict[str, np.ndarray]:
        features = self.features
        return {
            "bayes_weight": np.bincount(features.term_columns, self.weights, features.n_columns)
        }

    def _look_up(self, view: View, term: int) -> np.ndarray:
        features = self.features
        evidence = self.table[features.term_starts[term] + features.bins(view.rows, term)]
        if view.unknown is not None:
            evidence[view.unknown[:, features.term_columns[term]]] = 0
        return evidence

    def state(self) -> State:
        return {"table": self.table, "weights": self.weights}

    @classmethod
    def restore(cls, state: State, known: Known) -> Self:
        features, n_classes = known.features, len(known.log_prior)
        table = checked_array(state, "table", np.float64, features.term_starts[-1], n_classes)
        weights = checked_array(state, "weights", np.float64, len(features.term_columns))
        require(
            np.isfinite(table).all() and np.isfinite(weights).all(), "its evidence is not finite"
        )
        return cls(features, table, weights)


class _Counts(NamedTuple):
    """A bin's counts are set against those that its column's trend expects. So smoothing and
    shrinking flatten only what departs from the trend, and a sparse tail keeps rising.
    """

    counts: np.ndarray  # (bins, classes), like the next three
    smoothed: np.ndarray
    trends: np.ndarray
    lifts: np.ndarray  # what the trend expects of `smoothed`, over what the prior does
    class_counts: np.ndarray

    @classmethod
    def of(cls, features: Features, bins: np.ndarray, examples: Examples) -> "_Counts":
        starts, n_classes, worth = (
            features.term_starts,
            examples.n_classes,
            effective_weights(examples),
        )
        counts = np.zeros((starts[-1], n_classes))
        for (start, end), term in zip(pairwise(starts), bins, strict=True):
            cells = term.astype(np.intp) * n_classes + examples.labels
            counts[start:end].flat[:] = np.bincount(cells, worth, (end - start) * n_classes)
        class_counts = np.bincount(examples.labels, worth, n_classes) + 0.5
        trends, log_prior = np.zeros_like(counts), np.log(class_counts / class_counts.sum())
        for start, number in zip(starts, features.numbers, strict=False):
            ranked = slice(start, start + RANK_BINS)
            trends[ranked] = _trend(number, counts[ranked], log_prior)
        expected = counts.sum(axis=1, keepdims=True) * np.exp(trends)
        smoothed, expected = (
            _smoothed(c, len(features.numbers), worth.sum()) for c in (counts, expected)
        )
        lifts = (expected + 1e-9) / (smoothed.sum(axis=1, keepdims=True) + 1e-9)
        return cls(counts, smoothed, trends, lifts, class_counts)

    @property
    def log_prior(self) -> np.ndarray:
        return np.log(self.class_counts / self.class_counts.sum())

    def table(self) -> np.ndarray:
        return self._evidence(0, 0)

    def leaving_one_out(self) -> tuple[np.ndarray, np.ndarray]:
        """For a row that leaves its bin: the evidence for the other classes, and for its own."""
        return self._evidence(1, 0), self._evidence(1, 1)

    def _evidence(self, from_all: int, from_class: int) -> np.ndarray:
        """log(P(class | bin) / P(class)), less these rows. An empty bin has its trend alone."""
        prior = (self.class_counts - from_class).clip(0.5) / (self.class_counts.sum() - from_all)
        totals = (self.smoothed.sum(axis=1, keepdims=True) - from_all).clip(0)
        ratios = (self.smoothed - from_class).clip(0) / (self.lifts * prior)
        return self.trends + np.log((ratios + PRIOR_ROWS) / (totals + PRIOR_ROWS))


def _trend(number: NumberFeature, counts: np.ndarray, log_prior: np.ndarray) -> np.ndarray:
    """Each bin's evidence, were the classes normal with one spread: a straight line in log odds."""
    scores, sizes = number.bin_middles(RANK_BINS), counts.sum(axis=0)
    shares = counts.sum(axis=1) / (sizes.sum() or 1)
    scores = scores - scores @ shares
    scores = (scores / (np.sqrt(np.square(scores) @ shares) or np.inf)).clip(-5, 5)
    means = scores @ counts / (sizes + PRIOR_ROWS)
    # The rows' own part in a mean would flatter them, so two standard errors count for nothing.
    means *= 1 - 4 / (np.square(means) * sizes).clip(4)
    within = max(1 - np.square(means) @ np.exp(log_prior), 0.25)
    return log_softmax(log_prior + (scores[:, None] - means / 2) * means / within) - log_prior


def _smoothed(counts: np.ndarray, n_numbers: int, n_rows: float) -> np.ndarray:
    """Let each rank bin borrow from those beside it, less so as rows grow. Blanks stand alone."""
    width = 2 * (n_rows / 500) ** -0.2
    steps = np.arange(RANK_BINS)
    kernel = np.eye(RANK_BINS + 1)
    kernel[:-1, :-1] = np.exp(-0.5 * np.square((steps[:, None] - steps) / width))
    end = n_numbers * len(kernel)
    ranked = kernel @ counts[:end].reshape(n_numbers, len(kernel), counts.shape[1])
    return np.vstack([ranked.reshape(end, counts.shape[1]), counts[end:]])
