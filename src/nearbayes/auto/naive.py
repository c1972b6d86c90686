"""The naive Bayes member: a table of evidence for each column, with a weight fitted to each."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from nearbayes.auto.blend import fit_weights, log_shares
from nearbayes.auto.features import RANK_BINS, Features, NumberFeature
from nearbayes.auto.member import Known, Lesson, Member, View
from nearbayes.auto.rounding import strongest
from nearbayes.messages import say
from nearbayes.state import State, checked_array, require
from nearbayes.table.sampling import sample

PRIOR_ROWS = 4.0  # Every bin starts with this many rows, in the classes' proportions.
MAX_TERMS, MAX_TRENDS = 128, 24
# Weights are pulled towards a point below 0, so that a useless term gets exactly 0.
CENTRE, PULL = -0.2, 5.0


@dataclass(frozen=True)
class WeightedBayes(Member):
    name = "naive_bayes"

    features: Features
    table: np.ndarray  # (bins, classes): log(P(class | bin) / P(class)) and any trend, weighted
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

        # A row that leaves takes 1 from its bin's total, and 1 from its own class's count.
        log_prior = log_shares(labels, n_classes)
        class_counts = np.bincount(labels, minlength=n_classes) + 0.5
        rest = class_counts.sum() - 1
        others = _evidence(smoothed, totals - 1, class_counts / rest)
        own = _evidence(smoothed - 1, totals - 1, (class_counts - 1).clip(0.5) / rest)

        merits = np.add.reduceat((counts * own).sum(axis=1), starts[:-1])
        terms = strongest(merits, MAX_TERMS)
        trending = terms[terms < len(features.numbers)]
        trending = trending[strongest(merits[trending], MAX_TRENDS)]
        trends = [_Trend.of(features.numbers[j], counts[starts[j] :]) for j in trending]
        room = 2_000_000 // ((len(terms) + len(trends)) * n_classes + 1)
        rows = sample(keys, int(np.clip(room, np.clip(2 * room, 50, 500), 8000)))
        chosen = bins[np.ix_(terms, rows)] + starts[terms, None]
        evidence = np.empty((len(terms) + len(trends), len(rows), n_classes))
        others.take(chosen, axis=0, out=evidence[: len(terms)])
        evidence[: len(terms), np.arange(len(rows)), labels[rows]] = own[chosen, labels[rows]]
        for at, (j, trend) in enumerate(zip(trending, trends, strict=True), len(terms)):
            evidence[at] = trend.leaving_out(bins[j, rows], labels[rows])
        fitted = fit_weights(evidence, labels[rows], log_prior, CENTRE, PULL)

        weights = np.zeros(len(bins))
        weights[terms] = fitted[: len(terms)]
        table = _evidence(smoothed, totals, np.exp(log_prior)) * np.repeat(weights, sizes)[:, None]
        for j, trend, weight in zip(trending, trends, fitted[len(terms) :], strict=True):
            table[starts[j] : starts[j + 1]] += weight * trend.table()
            weights[j] += weight
        return cls(features, table, weights)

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


class _Trend(NamedTuple):
    """Gaussian naive Bayes with one spread for all classes, whose evidence is a straight line.

    A tail has too few rows for its bins' counts to keep rising, and a line carries on.
    """

    scores: np.ndarray  # each bin's standard score; 0 for the blanks' bin
    sums: np.ndarray  # of the scores, by class
    sizes: np.ndarray

    @classmethod
    def of(cls, number: NumberFeature, counts: np.ndarray) -> "_Trend":
        counts = counts[:RANK_BINS]
        scores, shares = number.bin_middles(RANK_BINS), counts.sum(axis=1) / (counts.sum() or 1)
        scores = scores - scores @ shares
        scores = (scores / (np.sqrt(np.square(scores) @ shares) or np.inf)).clip(-5, 5)
        return cls(np.append(scores, 0), scores @ counts, counts.sum(axis=0) + PRIOR_ROWS)

    def table(self) -> np.ndarray:
        return self._line(np.arange(RANK_BINS + 1), self.sums / self.sizes)

    def leaving_out(self, bins: np.ndarray, labels: np.ndarray) -> np.ndarray:
        own = labels[:, None] == np.arange(len(self.sums))
        return self._line(bins, (self.sums - own * self.scores[bins, None]) / (self.sizes - own))

    def _line(self, bins: np.ndarray, means: np.ndarray) -> np.ndarray:
        between = np.square(means) @ self.sizes / self.sizes.sum()
        slopes = means / np.maximum(1 - between, 0.25)[..., None]
        return (self.scores[bins, None] - means / 2) * slopes * (bins < RANK_BINS)[:, None]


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
