"""kNN explains a prediction by the neighbours that voted, and by each column's part in that."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from nearbayes.core.messages import say
from nearbayes.core.messages.layout import number, percent
from nearbayes.core.messages.page import Page
from nearbayes.data.examples import Examples
from nearbayes.models.explanation.additive import AdditiveExplanation
from nearbayes.models.explanation.arithmetic import bracketed, format_fraction
from nearbayes.models.explanation.base import BRIEF_ROWS, MAX_CLASSES, Explanation, Instance
from nearbayes.models.explanation.neighbors import (
    MAX_ROWS,
    Neighbor,
    neighbor_records,
    neighbor_table,
)
from nearbayes.models.explanation.words import TextContributions, TokenContributions
from nearbayes.models.knn.index import MixedIndex
from nearbayes.models.knn.selection import NeighborRule, weigh_neighbors
from nearbayes.models.knn.shapley import column_contributions
from nearbayes.models.knn.votes import VOTE_TOLERANCE, VotingRule
from nearbayes.search.neighborhoods import Neighborhoods

MAX_TIED_ROWS_LISTED = 10  # A larger tie group is listed as one neighbour for each label.
_MAX_SUMMANDS = 12
_NEAREST_OF_CLASS = 3


def list_voters(
    neighborhoods: Neighborhoods, rule: NeighborRule, training: Examples, k: int
) -> np.ndarray:
    """An object array with a list of `Neighbor`s for each query, nearest first."""
    ties = weigh_neighbors(neighborhoods, rule, training).tie_groups(k)
    rows = neighborhoods.rows
    counts = neighborhoods.counts
    distances = neighborhoods.distances
    y = training.y[rows]
    strata = training.strata[rows]
    votes = np.zeros(len(rows))  # of one row of each entry

    def one_row(entry: int, row: int) -> Neighbor:
        return Neighbor(row, 1, y[entry].item(), float(distances[entry]), float(votes[entry]))

    def tied_rows(group: np.ndarray) -> Neighbor:
        first = group[rows[group].argmin()]
        group_votes = counts[group] * votes[group]
        total = float(group_votes.sum())
        target = y[first].item()
        if training.is_regression and total:
            target = float((group_votes / total) @ y[group])
        count = int(counts[group].sum())
        return Neighbor(int(rows[first]), count, target, float(distances[first]), total)

    lists = np.empty(len(neighborhoods.queries), object)
    for query, (tie_start, stop, fraction) in enumerate(zip(*ties, strict=True)):
        start = neighborhoods.starts[query]
        votes[start:stop] = _whole_votes(distances[start:stop], y[start:stop], rule)
        votes[tie_start:stop] *= fraction
        if training.weights is not None:
            votes[start:stop] *= training.weights[rows[start:stop]]

        listed_stop = stop if counts[tie_start:stop].sum() <= MAX_TIED_ROWS_LISTED else tie_start
        voters = [
            one_row(entry, row)
            for entry in range(start, listed_stop)
            for row in neighborhoods.copies(int(rows[entry]))
        ]
        unlisted = np.arange(listed_stop, stop)
        for stratum in np.unique(strata[unlisted]):
            voters.append(tied_rows(unlisted[strata[unlisted] == stratum]))
        if training.is_regression:
            total = sum(voter.vote for voter in voters)
            voters = [voter._replace(vote=voter.vote / total) for voter in voters]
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


@dataclass(frozen=True, eq=False)
class Voters:
    """The neighbours that voted on one row, with each column's part in their distances."""

    instance: Instance
    index: MixedIndex
    k: int
    neighbors: list[Neighbor]

    @cached_property
    def shares(self) -> np.ndarray:
        """(neighbours, columns): each column's share of the distance."""
        with np.errstate(all="ignore"):
            shares = np.nan_to_num(self._costs / self._costs.sum(axis=1, keepdims=True))
        shares[np.isinf(self._costs)] = 1
        return shares

    def records(self) -> list[dict[str, Any]]:
        records = neighbor_records(self.instance, self.index.examples, self.neighbors)
        for record, costs in zip(records, self._costs.tolist(), strict=True):
            record["costs"] = dict(zip(self.instance.values, costs, strict=True))
        return records

    def table(self, max_rows: int = MAX_ROWS) -> Page:
        if self.shares.shape[1] == 1:
            heading = say("The nearest training rows (k = {k}):", k=self.k)
        else:
            heading = say(
                "The nearest training rows (k = {k}), with each column's share of the distance:",
                k=self.k,
            )
        table = neighbor_table(
            self.instance,
            self.index.examples,
            self.neighbors,
            importance=self.shares.sum(axis=0),
            distance_shares=self.shares,
            max_rows=max_rows,
        )
        return [heading, *table]

    def distance_steps(self) -> Page:
        formula = " + ".join(number(cost, 4) for cost in self._costs[0] if cost) or "0"
        if self.index.metric.name == "euclidean":
            formula = f"√({formula})"
        return [
            say("Each column adds a term to the distance to the nearest row:"),
            f"{formula} = {number(self.neighbors[0].distance, 4)}",
        ]

    @cached_property
    def _costs(self) -> np.ndarray:
        """(neighbours, columns)"""
        positions = np.array([[neighbor.row for neighbor in self.neighbors]])
        return self.index.column_costs(self.instance.row, positions)[0]


@dataclass(frozen=True, repr=False, eq=False)
class MeanExplanation(AdditiveExplanation):
    """Of a predicted number: the columns' Shapley values, and the rows whose mean it is."""

    _is_exact: bool  # whether the Shapley values are
    _voters: Voters

    @classmethod
    def of(cls, voters: Voters, rule: NeighborRule) -> "MeanExplanation":
        instance = voters.instance
        base_value, by_column, is_exact = column_contributions(
            voters.index, rule, voters.k, instance.row, instance.number
        )
        return cls(instance, np.array([base_value]), by_column[:, None], is_exact, voters)

    def brief_page(self) -> Page:
        return [*super().brief_page(), "", *self._voters.table(BRIEF_ROWS)]

    def _parts(self) -> dict[str, Any]:
        return super()._parts() | {"exact": self._is_exact, "neighbors": self._voters.records()}

    def _reasons(self) -> Page:
        remark = say(
            "A contribution is how far the prediction moves, on average, when that column joins "
            "the distance (its Shapley value)."
        )
        page = [*super()._reasons(), remark]
        if not self._is_exact:
            page.append(say("With this many columns, the split among them is an estimate."))
        return [*page, "", *self._voters.table()]

    def _steps(self) -> Page:
        terms = [
            f"{format_fraction(neighbor.vote)} × {number(neighbor.target, 6)}"
            for neighbor in self._voters.neighbors
        ]
        if len(terms) > _MAX_SUMMANDS:
            terms = [*terms[:_MAX_SUMMANDS], "…"]
        return [
            *self._voters.distance_steps(),
            say("The prediction is the sum of each neighbour's weight times its target:"),
            f"{' + '.join(terms)} = {number(self._instance.number, 6)}",
        ]

    def _token_contributions(self, bag_index: int) -> TokenContributions:
        """A text counts only as a whole, so no word has a part."""
        return np.empty(0, np.uint64), np.empty((0, 1))

    def _texts(self) -> dict[int, TextContributions]:
        return {}


@dataclass(frozen=True, repr=False, eq=False)
class VoteExplanation(Explanation):
    _voters: Voters

    def brief_page(self) -> Page:
        return self._voters.table(BRIEF_ROWS)

    def _parts(self) -> dict[str, Any]:
        return {"neighbors": self._voters.records()}

    def _reasons(self) -> Page:
        instance = self._instance
        training = self._voters.index.examples
        importance = self._voters.shares.sum(axis=0)
        page = self._voters.table()
        probabilities = instance.responses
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
        neighbors = self._voters.neighbors
        page = self._voters.distance_steps()
        page.append(say("A class's probability is its share of the votes:"))
        total = bracketed(format_fraction(sum(neighbor.vote for neighbor in neighbors)))
        for label in instance.ranking(instance.responses)[:MAX_CLASSES]:
            votes = [neighbor.vote for neighbor in neighbors if neighbor.target == label]
            if votes:
                terms = bracketed(" + ".join(map(format_fraction, votes)))
                probability = format_fraction(instance.responses[label])
                page.append(f"P({instance.name(label)}) = {terms} / {total} = {probability}")
        return page

    def _nearest_of_class(self, label: int) -> list[Neighbor]:
        """Its few nearest rows, each with its share of the votes, which is 0 if it had none."""
        neighbors = self._voters.neighbors
        training = self._voters.index.examples
        class_rows = np.flatnonzero(training.labels == label)
        index = MixedIndex(self._voters.index.metric, training[class_rows])
        k = min(_NEAREST_OF_CLASS, len(class_rows))
        distances, positions = index.nearest(self._instance.row, k, 1)
        total = sum(neighbor.vote for neighbor in neighbors)
        shares = {voter.row: voter.vote / voter.count / total for voter in neighbors}
        pairs = zip(class_rows[positions[0]].tolist(), distances[0].tolist(), strict=True)
        return [Neighbor(row, 1, label, distance, shares.get(row, 0.0)) for row, distance in pairs]
