"""Fitting the members, and cross-validating them to find how far to trust each."""

from collections.abc import Sequence

import numpy as np

from nearbayes.auto.blend import fit_weights, log_shares, log_softmax
from nearbayes.auto.features import Features
from nearbayes.auto.member import Known, Lesson, Member, Sample, Trial, View
from nearbayes.messages import say
from nearbayes.model.protocol import Rehearsal
from nearbayes.table.examples import Examples
from nearbayes.table.sampling import folds, sample, shuffle
from nearbayes.threads import map_chunks

GEOMETRY_CELLS = 4_000_000  # Covariances and distances are learned from a sample of this size.
CORRELATION_ROWS = 5000
PULL = 10.0  # towards equal weights, until held-out rows say otherwise


def train(
    examples: Examples, kinds: Sequence[type[Member]], seed: int, threads: int
) -> tuple[Known, list[Member], np.ndarray, Rehearsal | None]:
    """The members, fitted to every row and tuned, and their weights."""
    import scipy.optimize  # noqa: F401  (Loads SciPy's own BLAS, so that it is limited too.)
    from threadpoolctl import threadpool_limits

    # The matrices are small, so threads do more good on whole folds than inside BLAS.
    with threadpool_limits(1, "blas"):
        table = _Shuffled(examples, seed)
        splits = list(folds(table.examples, table.keys))
        members: list[Member] = []

        def work(job: slice) -> list[Trial]:
            if not job.start:
                members.extend(table.fit(kinds, np.arange(len(examples))))
                return []
            # Everything is learned afresh: a distance fitted to a row's label would flatter it.
            chosen, held_out = splits[job.start - 1]
            view = View.of(table.features, table.examples.rows[held_out])
            return [member.trial(view, threads) for member in table.fit(kinds, chosen)]

        _, *trials = map_chunks(work, 1 + len(splits), 1, threads, say("Tuning"))
        weights = np.full(len(kinds), 1 / len(kinds))
        rehearsal = None
        if splits:  # There are none if every class has one row.
            labels = table.examples.labels[np.concatenate([held_out for _, held_out in splits])]
            evidence = np.empty((len(kinds), len(labels), examples.n_classes))
            for at, own in enumerate(zip(*trials, strict=True)):
                joined = tuple(map(np.concatenate, zip(*own, strict=True)))
                members[at], evidence[at] = members[at].tuned(joined, labels)
            weights = fit_weights(evidence, labels, table.log_prior, weights[0], PULL)
            scores = table.log_prior + np.tensordot(weights, evidence, 1)
            rehearsal = Rehearsal(labels, np.exp(log_softmax(scores)))
    # Through their states, the members move from the shuffled rows to a copy of those given.
    known = Known(table.features, Examples.joined([examples]), table.log_prior)
    return known, [member.restore(member.state(), known) for member in members], weights, rehearsal


class _Shuffled:
    def __init__(self, examples: Examples, seed: int) -> None:
        order, self.keys = shuffle(examples, seed)
        self.examples = examples[order]
        self.log_prior = log_shares(examples.labels, examples.n_classes)
        rows = self.examples.rows
        self.features = Features.fit(rows, rows[sample(self.keys, CORRELATION_ROWS)])
        self._bins = np.empty((len(self.features.term_columns), len(rows)), np.int32)
        for term in range(len(self._bins)):
            self._bins[term] = self.features.bins(rows, term)

    def fit(self, kinds: Sequence[type[Member]], chosen: np.ndarray) -> list[Member]:
        features, examples, keys = self.features, self.examples[chosen], self.keys[chosen]
        few = sample(keys, max(2000, GEOMETRY_CELLS // (len(features.coordinate_columns) + 64)))
        some = Sample(features.coordinates(examples.rows[few]), examples.labels[few], keys[few])
        lesson = Lesson(
            Known(features, examples, self.log_prior), keys, self._bins[:, chosen], some
        )
        return [kind.fit(lesson) for kind in kinds]
