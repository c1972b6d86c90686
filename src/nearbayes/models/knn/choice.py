"""Choosing k. One search gives a row's neighbours among the others, and so scores every k."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from nearbayes.data.examples import Examples
from nearbayes.data.hashing import rank_hashes
from nearbayes.models.decision import decide
from nearbayes.models.knn.metric import Metric
from nearbayes.models.knn.votes import Ballot, Voting
from nearbayes.models.protocol import KChoice
from nearbayes.search.index import Reducer
from nearbayes.search.neighborhoods import Neighborhoods

CANDIDATES = (*range(1, 14), 15, 17, 19, 21, 23, 25, 29, 33, 37, 41, 45, 49)
# Tried in turn, on fewer rows, for as long as the largest k is the best.
FURTHER = ((59, 71, 85, 101, 121, 145, 173, 201), (251, 315, 395, 495, 621, 799))
MOST_ROWS_SCORED = 50_000
_MOST_ROWS_FURTHER = 6_000


class Test(NamedTuple):
    """Rows to be scored, and those that vote on them."""

    search: Callable[[np.ndarray, int, Reducer, int], tuple[np.ndarray, ...]]  # as `Index.map`
    voters: Examples  # by the numbers that the search gives; only labels and weights are read
    n_voters: int  # that any one row can call on
    rows: Examples
    among_voters: bool  # in which case each is left out of its own vote


def choose_k(tests: list[Test], metric: Metric, voting: Voting, threads: int) -> KChoice:
    most = min(test.n_voters for test in tests)
    ks: tuple[int, ...] = CANDIDATES
    for further in (*FURTHER, ()):
        possible = [k for k in ks if k <= most]
        results = (_scored(test, metric, voting, possible, threads) for test in tests)
        choice = _best(possible, results, tests[0].among_voters)
        if choice.best < ks[-1] or not further or further[0] > most:
            break
        ks += further
    return choice


def _scored(
    test: Test, metric: Metric, voting: Voting, ks: list[int], threads: int
) -> tuple[np.ndarray, ...]:
    """For each distinct row: its copies, its worth, and by k whether it is wrong and how badly."""
    rows = test.rows
    most = MOST_ROWS_SCORED if ks[-1] <= CANDIDATES[-1] else _MOST_ROWS_FURTHER
    if len(rows) > most:
        keys = rank_hashes(rows.rows, rows.labels)
        rows = rows[keys <= np.sort(keys)[most - 1]]
    queries, firsts, repeats = metric.distinct(rows)
    rows = rows[firsts]

    def score(found: Neighborhoods) -> tuple[np.ndarray, np.ndarray]:
        own = rows.labels[found.queries]
        ballot = Ballot.among(found, test.voters, voting, rows if test.among_voters else None)
        wrong, brier = np.empty((len(own), len(ks)), bool), np.empty((len(own), len(ks)))
        for at, votes in enumerate(ballot.votes(ks)):
            shares = ballot.settle(votes)
            wrong[:, at] = decide(shares) != own
            shares[np.arange(len(own)), own] -= 1
            brier[:, at] = np.einsum("ij,ij->i", shares, shares)
        return wrong, brier

    worth = np.ones(len(rows)) if rows.weights is None else rows.weights
    if voting.class_weights is not None:
        worth = worth * voting.class_weights[rows.labels]
    return repeats, worth, *test.search(queries, ks[-1] + test.among_voters, score, threads)


def _best(ks: list[int], results: Iterable[tuple[np.ndarray, ...]], one_out: bool) -> KChoice:
    repeats, worth, wrong, brier = map(np.concatenate, zip(*results, strict=True))
    total = repeats @ worth or 1.0
    # Rounded, so that the order of a sum cannot decide between two equal scores.
    errors, scores = (np.round((repeats * worth) @ loss / total, 12) for loss in (wrong, brier))
    best = int(np.lexsort((scores, errors))[0])

    # A k does as well as the best if the rows on which they differ could have split so by chance.
    noise = np.sqrt((repeats * worth**2) @ (wrong != wrong[:, [best]])) / total
    good = np.array(ks)[errors - errors[best] <= 1.96 * noise + 1e-12].tolist()
    figures = tuple(errors.tolist()), tuple(scores.tolist())
    return KChoice(tuple(ks), *figures, ks[best], (good[0], good[-1]), one_out)
