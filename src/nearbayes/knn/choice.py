"""Choosing k. One search gives every row's leave-one-out neighbours, and so scores every k."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nearbayes.knn.metric import Metric
from nearbayes.knn.votes import Ballot, Voting
from nearbayes.search.neighborhoods import Neighborhoods
from nearbayes.search.repeats import distinct
from nearbayes.state import State
from nearbayes.table.fingerprints import sample_rows
from nearbayes.table.rows import Rows

CANDIDATES = (*range(1, 14), 15, 17, 19, 21, 23, 25, 29, 33, 37, 41, 45, 49)
MOST_ROWS_SCORED = 50_000


@dataclass(frozen=True)
class KChoice:
    ks: tuple[int, ...]
    errors: tuple[float, ...]  # The leave-one-out error rate of each k, by class weight if any.
    scores: tuple[float, ...]  # Its Brier score, which settles equal errors.
    best: int
    equally_good: tuple[int, int]

    @classmethod
    def restore(cls, state: State | None) -> "KChoice | None":
        if state is None:
            return None
        ks, errors, scores = (tuple(state[key]) for key in ("ks", "errors", "scores"))
        return cls(ks, errors, scores, state["best"], tuple(state["equally_good"]))


def choose_k(
    index: Any, metric: Metric, rows: Rows, labels: np.ndarray, voting: Voting, threads: int
) -> KChoice:
    """`index` is an `Index` tagged with labels, or a `ShardedKNN`. `rows` are among its own."""
    ks = [k for k in CANDIDATES if k < len(rows)]
    scored = sample_rows(rows, MOST_ROWS_SCORED)
    queries = metric.queries(rows[scored] if len(scored) < len(rows) else rows)
    firsts, repeats = distinct(queries, labels[scored])
    truth = labels[scored[firsts]]

    def score(found: Neighborhoods) -> tuple[np.ndarray, np.ndarray]:
        own = truth[found.queries]
        ballot = Ballot(found, index.tags[found.rows], voting, own)
        wrong, brier = np.empty((len(own), len(ks)), bool), np.empty((len(own), len(ks)))
        for at, votes in enumerate(ballot.votes(ks)):
            shares = ballot.settle(votes)
            wrong[:, at] = shares.argmax(axis=1) != own
            shares[np.arange(len(own)), own] -= 1
            brier[:, at] = np.einsum("ij,ij->i", shares, shares)
        return wrong, brier

    wrong, brier = index.map(queries[firsts], ks[-1] + 1, score, threads)
    worth = np.ones(len(truth)) if voting.class_weights is None else voting.class_weights[truth]
    total = repeats @ worth or 1.0
    # Rounded, so that the order of a sum cannot decide between two equal scores.
    errors, scores = (np.round((repeats * worth) @ loss / total, 12) for loss in (wrong, brier))
    best = int(np.lexsort((scores, errors))[0])

    # A k does as well as the best if the rows on which they differ could have split so by chance.
    noise = np.sqrt((repeats * worth**2) @ (wrong != wrong[:, [best]])) / total
    good = np.array(ks)[errors - errors[best] <= 1.96 * noise + 1e-12].tolist()
    return KChoice(
        tuple(ks), tuple(errors.tolist()), tuple(scores.tolist()), ks[best], (good[0], good[-1])
    )
