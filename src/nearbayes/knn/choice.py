"""Choosing k. One search gives every row's leave-one-out neighbours, and so scores every k."""

from typing import Protocol

import numpy as np

from nearbayes.knn.metric import Metric
from nearbayes.knn.votes import Ballot, Voting
from nearbayes.model.decision import decide
from nearbayes.model.tuning import KChoice
from nearbayes.search.index import Reduce
from nearbayes.search.neighborhoods import Neighborhoods
from nearbayes.search.repeats import distinct
from nearbayes.table.examples import Examples
from nearbayes.table.hashing import rank_keys

CANDIDATES = (*range(1, 14), 15, 17, 19, 21, 23, 25, 29, 33, 37, 41, 45, 49)
# Tried in turn, on fewer rows, for as long as the largest k is the best.
FURTHER = ((59, 71, 85, 101, 121, 145, 173, 201), (251, 315, 395, 495, 621, 799))
MOST_ROWS_SCORED = 50_000
_MOST_NEIGHBORS = 5_000_000  # of all the scored rows together


class Searcher(Protocol):
    """An `Index` that is tagged with labels, or shards that answer as one."""

    @property
    def tags(self) -> np.ndarray | None: ...

    def map(
        self, queries: np.ndarray, k: int, reduce: Reduce, threads: int
    ) -> tuple[np.ndarray, ...]: ...


def choose_k(
    index: Searcher, metric: Metric, examples: Examples, voting: Voting, threads: int
) -> KChoice:
    """`examples` are among the index's own rows."""
    ks: tuple[int, ...] = CANDIDATES
    for further in (*FURTHER, ()):
        choice = _score_each(index, metric, examples, voting, ks, threads)
        if choice.best < ks[-1] or not further or further[0] >= len(examples):
            break
        ks += further
    return choice


def _score_each(
    index: Searcher,
    metric: Metric,
    examples: Examples,
    voting: Voting,
    tried: tuple[int, ...],
    threads: int,
) -> KChoice:
    rows, labels, tags = examples.rows, examples.labels, index.tags
    assert tags is not None
    ks, scored = [k for k in tried if k < len(rows)], np.arange(len(rows))
    if len(rows) > (most := min(MOST_ROWS_SCORED, _MOST_NEIGHBORS // ks[-1])):
        keys = rank_keys(rows, labels)
        scored = np.flatnonzero(keys <= np.sort(keys)[most - 1])
    queries = metric.queries(rows[scored] if len(scored) < len(rows) else rows)
    firsts, repeats = distinct(queries, labels[scored])
    truth = labels[scored[firsts]]

    def score(found: Neighborhoods) -> tuple[np.ndarray, np.ndarray]:
        own = truth[found.queries]
        ballot = Ballot(found, tags[found.rows], voting, own)
        wrong, brier = np.empty((len(own), len(ks)), bool), np.empty((len(own), len(ks)))
        for at, votes in enumerate(ballot.votes(ks)):
            shares = ballot.settle(votes)
            wrong[:, at] = decide(shares) != own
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
