"""The neighbours behind a prediction, with each one's vote."""

import numpy as np

from nearbayes.data.examples import Examples
from nearbayes.models.explanation.neighbors import Neighbor
from nearbayes.models.knn.votes import Ballot, Voting
from nearbayes.search.neighborhoods import Neighborhoods

MOST_TIED_ROWS_LISTED = 10


def list_voters(found: Neighborhoods, known: Examples, voting: Voting, k: int) -> np.ndarray:
    """For each query, a list of `Voter`s, nearest first."""
    labels = known.labels
    firsts, ends, shares = Ballot.among(found, known, voting).tie_group(k)
    lists = np.empty(len(found.queries), object)
    for query, (start, first, end) in enumerate(zip(found.starts, firsts, ends, strict=False)):
        strengths = _strengths(found.distances[start:end], labels[found.rows[start:end]], voting)
        strengths[first - start :] *= shares[query]
        if known.weights is not None:
            strengths *= known.weights[found.rows[start:end]]
        listed = end if found.counts[first:end].sum() <= MOST_TIED_ROWS_LISTED else first
        voters = [
            _voter(found, labels, entry, row, 1, strengths[entry - start])
            for entry in range(start, listed)
            for row in found.copies(int(found.rows[entry]))
        ]
        tied = np.arange(listed, end)
        for label in np.unique(labels[found.rows[tied]]):
            group = tied[labels[found.rows[tied]] == label]
            entry, counts = group[found.rows[group].argmin()], found.counts[group]
            vote = counts @ strengths[group - start]
            voters.append(_voter(found, labels, entry, found.rows[entry], counts.sum(), vote))
        lists[query] = sorted(voters, key=lambda voter: (voter.distance, voter.row))
    return lists


def _voter(
    found: Neighborhoods, labels: np.ndarray, entry: int, row: int, count: int, vote: float
) -> Neighbor:
    distance = float(found.distances[entry])
    return Neighbor(int(row), int(count), int(labels[row]), distance, float(vote))


def _strengths(distances: np.ndarray, labels: np.ndarray, voting: Voting) -> np.ndarray:
    """What a whole vote from each of one query's neighbours is worth."""
    strengths = np.ones(len(distances))
    if voting.by_distance and distances[0] < np.inf:
        strengths = 1 / distances if distances[0] else strengths * (distances == 0)
    if voting.class_weights is not None and strengths @ voting.class_weights[labels]:
        strengths *= voting.class_weights[labels]
    return strengths
