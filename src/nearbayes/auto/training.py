"""Fitting the members, and cross-validating them to find how far to trust each."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nearbayes.auto.bells import Bells
from nearbayes.auto.blend import fit_weights, log_shares
from nearbayes.auto.features import Features
from nearbayes.auto.metric import learn_axes
from nearbayes.auto.naive import WeightedBayes
from nearbayes.auto.neighbors import MANHATTAN, SHARPNESSES, Neighbors, Reach, choose_reach
from nearbayes.auto.sampling import folds, sample, shuffle
from nearbayes.messages import say
from nearbayes.table.rows import Rows
from nearbayes.threads import map_chunks

GEOMETRY_CELLS = 4_000_000  # Covariances and distances are learned from a sample of this size.
CORRELATION_ROWS = 5000
# Until held-out rows say otherwise, the members count equally.
EQUAL_WEIGHT, PULL = 0.25, 10.0


class Learned(NamedTuple):
    """All that the members take from the labels."""

    bayes: WeightedBayes
    bells: Bells
    spaces: tuple[np.ndarray, ...]  # The axes of each neighbour member.


class Trial(NamedTuple):
    """What members say about rows that they were fitted without."""

    labels: np.ndarray
    bayes: np.ndarray  # (rows, classes)
    bells: np.ndarray
    votes: np.ndarray  # (rows, spaces, sharpnesses, classes)
    ks: np.ndarray  # (rows, spaces, sharpnesses)


def train(
    rows: Rows, labels: np.ndarray, n_classes: int, seed: int, threads: int
) -> tuple[Features, Learned, np.ndarray, list[Reach]]:
    """The members fitted to every row, their weights, and the neighbour members' reaches."""
    import scipy.optimize  # noqa: F401  (Loads SciPy's own BLAS, so that it is limited too.)
    from threadpoolctl import threadpool_limits

    # The matrices are small, so threads do more good on whole folds than inside BLAS.
    with threadpool_limits(1, "blas"):
        table = _Shuffled.of(rows, labels, n_classes, seed)
        jobs = [(np.arange(len(rows)), None), *folds(table.keys, table.labels)]

        def work(job: slice) -> tuple[Learned, None] | tuple[None, Trial]:
            chosen, held_out = jobs[job.start]
            if held_out is None:
                return table.learn(chosen), None
            return None, table.trial(chosen, held_out, threads)

        (learned, _), *tried = map_chunks(work, len(jobs), 1, threads, say("Tuning"))
        assert learned
        trials = [trial for _, trial in tried if trial]
        return table.features, learned, *_tune(trials, table.log_prior, len(rows))


def _tune(trials: list[Trial], log_prior: np.ndarray, n: int) -> tuple[np.ndarray, list[Reach]]:
    if not trials:  # Every class has one row.
        return np.full(4, EQUAL_WEIGHT), [Reach(SHARPNESSES[-1], 1, (1, n))] * 2
    labels, bayes, bells, votes, ks = map(np.concatenate, zip(*trials, strict=True))
    reaches = [choose_reach(votes[:, s], ks[:, s], labels, log_prior) for s in range(2)]
    chosen = [votes[:, s, SHARPNESSES.index(reach.sharpness)] for s, reach in enumerate(reaches)]
    evidence = np.array([bayes, bells, *chosen])
    return fit_weights(evidence, labels, log_prior, EQUAL_WEIGHT, PULL), reaches


@dataclass(frozen=True)
class _Shuffled:
    """Rows in the order of their keys, which makes every sum independent of the order given."""

    features: Features
    rows: Rows
    bins: np.ndarray  # (terms, rows)
    labels: np.ndarray
    keys: np.ndarray
    log_prior: np.ndarray

    @classmethod
    def of(cls, rows: Rows, labels: np.ndarray, n_classes: int, seed: int) -> "_Shuffled":
        order, keys = shuffle(rows, labels, seed)
        rows = rows[order]
        features = Features.fit(rows, rows[sample(keys, CORRELATION_ROWS)])
        bins = np.empty((len(features.term_columns), len(rows)), np.int32)
        for term in range(len(bins)):
            bins[term] = features.bins(rows, term)
        return cls(features, rows, bins, labels[order], keys, log_shares(labels, n_classes))

    def learn(self, chosen: np.ndarray) -> Learned:
        labels, keys, n_classes = self.labels[chosen], self.keys[chosen], len(self.log_prior)
        bayes = WeightedBayes.fit(self.features, self.bins[:, chosen], labels, keys, n_classes)
        width = len(self.features.coordinate_columns)
        few = sample(keys, max(2000, GEOMETRY_CELLS // (width + 64)))
        points = self.features.coordinates(self.rows[chosen[few]])
        bells = Bells.fit(points, labels[few], n_classes)
        return Learned(bayes, bells, learn_axes(points, labels[few], keys[few]))

    def trial(self, chosen: np.ndarray, held_out: np.ndarray, threads: int) -> Trial:
        """Learn everything afresh: a distance fitted to a row's label would flatter that row."""
        bayes, bells, spaces = self.learn(chosen)
        rows, known = self.rows[held_out], (self.rows[chosen], self.labels[chosen])
        points = self.features.coordinates(rows)
        searches = (
            Neighbors(self.features, axes, manhattan, *known, self.log_prior).evidence(
                points, SHARPNESSES, threads
            )
            for axes, manhattan in zip(spaces, MANHATTAN, strict=True)
        )
        votes, ks = (np.stack(parts, axis=1) for parts in zip(*searches, strict=True))
        return Trial(self.labels[held_out], bayes.evidence(rows), bells.evidence(points), votes, ks)
