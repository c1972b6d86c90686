"""The kNN model: the training rows, their metric, and the vote."""

from dataclasses import asdict
from functools import cached_property

import numpy as np

from nearbayes.errors import InputError
from nearbayes.knn.choice import KChoice, choose_k
from nearbayes.knn.evidence import Neighbor, list_voters
from nearbayes.knn.metric import Metric
from nearbayes.knn.settings import KNNSettings
from nearbayes.knn.votes import Ballot, Voting
from nearbayes.search.index import Index
from nearbayes.search.neighborhoods import Neighborhoods
from nearbayes.state import State
from nearbayes.table.rows import Rows, restore_rows

__all__ = ["KNNModel", "KNNSettings"]


class KNNModel:
    def __init__(
        self,
        rows: Rows,
        labels: np.ndarray,
        n_classes: int,
        settings: KNNSettings,
        choice: KChoice | None = None,
    ) -> None:
        self.rows, self.labels, self.settings, self.choice = rows, labels, settings, choice
        self.metric = Metric.fit(rows, settings)
        counts = np.bincount(labels, minlength=n_classes)
        self.voting = Voting(counts, settings.class_weights(counts), settings.weights == "distance")

    @classmethod
    def fit(
        cls, rows: Rows, labels: np.ndarray, n_classes: int, settings: KNNSettings, threads: int
    ) -> "KNNModel":
        model = cls(rows.copy(), labels.copy(), n_classes, settings)
        if settings.n_neighbors == "auto":
            model.choice = model.score_each_k(threads)
        check_k(model.k, len(rows))
        return model

    @property
    def k(self) -> int:
        return self.choice.best if self.choice else int(self.settings.n_neighbors)

    @cached_property
    def index(self) -> Index:
        return self.metric.index(self.rows, self.labels)

    def score_each_k(self, threads: int) -> KChoice:
        return choose_k(self.index, self.metric, self.rows, self.labels, self.voting, threads)

    def probabilities(self, rows: Rows, threads: int) -> np.ndarray:
        def vote(found: Neighborhoods) -> tuple[np.ndarray]:
            return (Ballot(found, self.labels[found.rows], self.voting).probabilities(self.k),)

        return self.index.map(self.metric.queries(rows), self.k, vote, threads, collapse=True)[0]

    def kneighbors(self, rows: Rows | None, k: int, threads: int) -> tuple[np.ndarray, ...]:
        """Distances and row numbers. With no `rows`, each training row's among the others."""
        check_k(k, len(self.rows) - (rows is None))
        if rows is not None:
            return self.index.nearest(self.metric.queries(rows), int(k), threads)
        distances, numbers = self.index.nearest(self.metric.queries(self.rows), int(k) + 1, threads)
        others = numbers != np.arange(len(numbers))[:, None]
        others[others.all(axis=1), -1] = False  # Earlier copies crowded the row itself out.
        return distances[others].reshape(-1, k), numbers[others].reshape(-1, k)

    def evidence(self, rows: Rows, threads: int) -> list[list[Neighbor]]:
        def voters(found: Neighborhoods) -> tuple[np.ndarray]:
            return (list_voters(found, self.labels, self.voting, self.k),)

        (lists,) = self.index.map(self.metric.queries(rows), self.k, voters, threads)
        evidence = []
        for at, neighbors in enumerate(lists):
            chosen = self.rows[np.array([neighbor.row for neighbor in neighbors])]
            costs = self.metric.costs(rows[at : at + 1], chosen)
            evidence.append([n._replace(costs=c) for n, c in zip(neighbors, costs, strict=True)])
        return evidence

    def state(self) -> State:
        return {
            "settings": asdict(self.settings),
            "choice": asdict(self.choice) if self.choice else None,
            "numbers": self.rows.numbers,
            "codes": self.rows.codes,
            "labels": self.labels,
        }

    @classmethod
    def restore(
        cls, state: State, n_numbers: int, levels: tuple[int, ...], n_classes: int
    ) -> "KNNModel":
        rows, labels = restore_rows(state, n_numbers, levels, n_classes)
        choice = KChoice.restore(state["choice"])
        model = cls(rows, labels, n_classes, KNNSettings(**state["settings"]), choice)
        check_k(model.k, len(labels))
        return model

    def __getstate__(self) -> State:
        return {name: value for name, value in vars(self).items() if name != "index"}


def check_k(k: object, rows: int) -> None:
    if isinstance(k, bool) or not isinstance(k, int | np.integer) or k < 1:
        raise InputError(f"k (n_neighbors) is {k!r}. Give a whole number from 1 up.")
    if k > rows:
        raise InputError(
            f"k (n_neighbors) is {k}, but there are only {rows} training rows to choose from "
            f"(n_samples = {rows}). Give a k of at most {rows}, or more rows."
        )
