"""kNN explains a prediction by the neighbours that voted, and by each column's part in that."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from nearbayes.core.messages import say
from nearbayes.core.messages.layout import number, percent
from nearbayes.core.messages.page import Page
from nearbayes.data.examples import Examples
from nearbayes.models.explanation.arithmetic import bracketed, format_fraction
from nearbayes.models.explanation.base import MAX_CLASSES, Explanation
from nearbayes.models.explanation.neighbors import Neighbor, neighbor_records, neighbor_table
from nearbayes.models.knn.index import MixedIndex
from nearbayes.models.knn.selection import NeighborRule, weigh_neighbors
from nearbayes.models.knn.votes import VOTE_TOLERANCE, VotingRule
from nearbayes.search.neighborhoods import Neighborhoods

MAX_TIED_ROWS_LISTED = 10  # A larger tie group is listed as one neighbour for each label.
_NEAREST_OF_CLASS = 3


def list_voters(
    neighborhoods: Neighborhoods, rule: NeighborRule, training: Examples, k: int
) -> np.ndarray:
    """An object array with a list of `Neighbor`s for each query, nearest first."""
    ties = weigh_neighbors(neighborhoods, rule, training).tie_groups(k)
    rows = neighborhoods.rows
    counts = neighborhoods.counts
    distances = neighborhoods.distances
    labels = training.labels[rows]
    votes = np.zeros(len(rows))  # of one row of each entry

    def neighbor(entry: int, row: int, count: int, vote: float) -> Neighbor:
        distance = float(distances[entry])
        return Neighbor(int(row), int(count), int(labels[entry]), distance, float(vote))

    lists = np.empty(len(neighborhoods.queries), object)
    for query, (tie_start, stop, fraction) in enumerate(zip(*ties, strict=True)):
        start = neighborhoods.starts[query]
        votes[start:stop] = _whole_votes(distances[start:stop], labels[start:stop], rule)
        votes[tie_start:stop] *= fraction
        if training.weights is not None:
            votes[start:stop] *= training.weights[rows[start:stop]]

        listed_stop = stop if counts[tie_start:stop].sum() <= MAX_TIED_ROWS_LISTED else tie_start
        voters = [
            neighbor(entry, row, 1, votes[entry])
            for entry in range(start, listed_stop)
            for row in neighborhoods.copies(int(rows[entry]))
        ]
        unlisted = np.arange(listed_stop, stop)
        for label in np.unique(labels[unlisted]):
            group = unlisted[labels[unlisted] == label]
            first = group[rows[group].argmin()]
            total_vote = counts[group] @ votes[group]
            voters.append(neighbor(first, rows[first], counts[group].sum(), total_vote))
        lists[query] = sorted(voters, key=lambda voter: (voter.distance, voter.row))
    return lists


def _whole_votes(distances: np.ndarray, labels: np.ndarray, rule: NeighborRule) -> np.ndarray:
    """The weight of a whole vote from each of one query's neighbours."""
    votes = np.ones(len(distances))
    if rule.by_distance and distances[0] == 0:
        votes[distances != 0] = 0
    elif rule.by_distance and distances[0] < np.inf:
        votes = 1 / distances
    class_weights = rule.class_weights if isinstance(rule, VotingRule) else None
    if class_weights is not None and votes @ class_weights[labels]:
        votes *= class_weights[labels]
    return votes


@dataclass(frozen=True, repr=False, eq=False)
class KNNExplanation(Explanation):
    _index: MixedIndex
    _k: int
    _neighbors: list[Neighbor]

    @cached_property
    def _costs(self) -> np.ndarray:
        """(neighbours, columns)"""
        positions = np.array([neighbor.row for neighbor in self._neighbors])
        return self._index.column_costs(self._instance.row, positions)

    def _parts(self) -> dict[str, Any]:
        records = neighbor_records(self._instance, self._index.examples, self._neighbors)
        for record, costs in zip(records, self._costs.tolist(), strict=True):
            record["costs"] = dict(zip(self._instance.values, costs, strict=True))
        return {"neighbors": records}

    def _reasons(self) -> Page:
        instance = self._instance
        training = self._index.examples
        costs = self._costs
        with np.errstate(all="ignore"):
            shares = np.nan_to_num(costs / costs.sum(axis=1, keepdims=True))
        shares[np.isinf(costs)] = 1
        importance = shares.sum(axis=0)
        if costs.shape[1] == 1:
            heading = say("The nearest training rows (k = {k}):", k=self._k)
        else:
            heading = say(
                "The nearest training rows (k = {k}), with each column's share of the distance:",
                k=self._k,
            )
        page: Page = [heading]
        page += neighbor_table(instance, training, self._neighbors, importance, shares)

        probabilities = instance.probabilities
        if instance.focus != instance.prediction:
            heading = say(
                "{label} has {share} of the votes. Its nearest rows:",
                label=instance.name(instance.focus),
                share=percent(probabilities[instance.focus]),
            )
            nearest = self._nearest_of_class(instance.focus)
            page += ["", heading, *neighbor_table(instance, training, nearest, importance)]
        if np.count_nonzero(probabilities >= probabilities.max() - VOTE_TOLERANCE) > 1:
            page.append(say("A tied vote goes to the nearest class, then to the commonest."))
        return page

    def _steps(self) -> Page:
        instance = self._instance
        formula = " + ".join(number(cost, 4) for cost in self._costs[0] if cost) or "0"
        if self._index.metric.name == "euclidean":
            formula = f"√({formula})"
        page: Page = [
            say("Each column adds a term to the distance to the nearest row:"),
            f"{formula} = {number(self._neighbors[0].distance, 4)}",
            say("A class's probability is its share of the votes:"),
        ]
        total = bracketed(format_fraction(sum(neighbor.vote for neighbor in self._neighbors)))
        for label in instance.ranking(instance.probabilities)[:MAX_CLASSES]:
            votes = [neighbor.vote for neighbor in self._neighbors if neighbor.label == label]
            if votes:
                terms = bracketed(" + ".join(map(format_fraction, votes)))
                probability = format_fraction(instance.probabilities[label])
                page.append(f"P({instance.name(label)}) = {terms} / {total} = {probability}")
        return page

    def _nearest_of_class(self, label: int) -> list[Neighbor]:
        """Its few nearest rows, each with its share of the votes, which is 0 if it had none."""
        training = self._index.examples
        class_rows = np.flatnonzero(training.labels == label)
        index = MixedIndex(self._index.metric, training[class_rows])
        k = min(_NEAREST_OF_CLASS, len(class_rows))
        distances, positions = index.nearest(self._instance.row, k, 1)
        total = sum(neighbor.vote for neighbor in self._neighbors)
        shares = {voter.row: voter.vote / voter.count / total for voter in self._neighbors}
        pairs = zip(class_rows[positions[0]].tolist(), distances[0].tolist(), strict=True)
        return [Neighbor(row, 1, label, distance, shares.get(row, 0.0)) for row, distance in pairs]
