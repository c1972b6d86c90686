"""The naive Bayes member: a table of evidence for each column, with a weight fitted to each."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from nearbayes.auto.blend import fit_weights, log_shares, log_softmax
from nearbayes.auto.features import RANK_BINS, Features, NumberFeature
from nearbayes.auto.member import Known, Lesson, Member, View
from nearbayes.auto.rounding import strongest
from nearbayes.messages import say
from nearbayes.state import State, checked_array, require
from nearbayes.table.sampling import sample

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
        """Weights are fitted with each row left out of the counts."""
        (features, examples, _), bins, keys = lesson.known, lesson.bins, lesson.keys
        labels, n_classes = examples.labels, examples.n_classes
        starts = features.term_starts
        sizes = np.diff(starts)
        counts = np.zeros((starts[-1], n_classes))
        for start, size, term in zip(starts, sizes, bins, strict=False):
            cells = term.astype(np.intp) * n_classes + labels
            tallies = np.bincount(cells, minlength=size * n_classes)
            counts[start : start + size] = tallies.reshape(size, n_classes)
        smoothed = _smoothed(counts, len(features.numbers), len(labels))
        totals = smoothed.sum(axis=1, keepdims=True)

        # A bin's counts are set against those that its column's trend expects. Then smoothing
        # and shrinking flatten only what departs from the trend, and a sparse tail keeps rising.
        log_prior = log_shares(labels, n_classes)
        trends, prior = np.zeros_like(counts), np.exp(log_prior)
        for start, number in zip(starts, features.numbers, strict=False):
            ranked = slice(start, start + RANK_BINS)
            trends[ranked] = _trend(number, counts[ranked], log_prior)
        expected = counts.sum(axis=1, keepdims=True) * np.exp(trends)
        lifts = (_smoothed(expected, len(features.numbers), len(labels)) + 1e-9) / (totals + 1e-9)

        # A row that leaves takes 1 from its bin's total, and 1 from its own class's count.
        class_counts = np.bincount(labels, minlength=n_classes) + 0.5
        rest = class_counts.sum() - 1
        others = trends + _evidence(smoothed, totals - 1, lifts * class_counts / rest)
        own = trends + _evidence(
            smoothed - 1, totals - 1, lifts * (class_counts - 1).clip(0.5) / rest
        )

        terms = strongest(np.add.reduceat((counts * own).sum(axis=1), starts[:-1]), MAX_TERMS)
        room = 2_000_000 // (len(terms) * n_classes + 1)
        rows = sample(keys, int(np.clip(room, 500 if n_classes <= 30 else 50, 8000)))
        chosen = bins[np.ix_(terms, rows)] + starts[terms, None]
        evidence = others[chosen]
        evidence[:, np.arange(len(rows)), labels[rows]] = own[chosen, labels[rows]]
        weights = np.zeros(len(bins))
        weights[terms] = fit_weights(evidence, labels[rows], log_prior, CENTRE, PULL)

        table = trends + _evidence(smoothed, totals, lifts * prior)
        return cls(features, table * np.repeat(weights, sizes)[:, None], weights)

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


def _smoothed(counts: np.ndarray, n_numbers: int, n_rows: int) -> np.ndarray:
    """Let each rank bin borrow from those beside it, less so as rows grow. Blanks stand alone."""
    width = 2 * (n_rows / 500) ** -0.2
    steps = np.arange(RANK_BINS)
    kernel = np.eye(RANK_BINS + 1)
    kernel[:-1, :-1] = np.exp(-0.5 * np.square((steps[:, None] - steps) / width))
    end = n_numbers * len(kernel)
    ranked = kernel @ counts[:end].reshape(n_numbers, len(kernel), counts.shape[1])
    return np.vstack([ranked.reshape(end, counts.shape[1]), counts[end:]])


def _evidence(counts: np.ndarray, totals: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """log(P(class | bin) / P(class)), which is exactly 0 for an empty bin."""
    return np.log((counts.clip(0) / prior + PRIOR_ROWS) / (totals.clip(0) + PRIOR_ROWS))
