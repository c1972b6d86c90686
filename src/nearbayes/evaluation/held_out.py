"""What each model said about rows that it had not seen, and the marks that it gets for them."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from nearbayes.data.design import RowMetadata
from nearbayes.data.examples import effective_sample_size
from nearbayes.data.sampling import in_sample
from nearbayes.evaluation.estimates import Estimate, few_units
from nearbayes.evaluation.ranking import Ranking
from nearbayes.evaluation.scores import Answers, Tally

LISTED_MISTAKES = 10
_MOST_PROBABILITIES = 2_000_000


def share_to_keep(rows: int | None, probabilities_a_row: int) -> float:
    """Ranking needs rows side by side, so of a table that streams it takes a sample."""
    return min(1, _MOST_PROBABILITIES / probabilities_a_row / (rows or 1))


@dataclass(frozen=True, eq=False)
class HeldOut:
    row_numbers: np.ndarray  # in their table
    folds: np.ndarray
    labels: np.ndarray  # class codes
    answers: dict[str, Answers]  # the baseline's, then each model's
    beside: RowMetadata = field(default_factory=dict)

    @staticmethod
    def joined(parts: list["HeldOut"]) -> "HeldOut":
        """In the table's order."""
        order = np.argsort(np.concatenate([part.row_numbers for part in parts]))

        def join(*arrays: Any) -> Any:
            return None if arrays[0] is None else np.concatenate(arrays)[order]

        answers = {
            name: Answers(*map(join, *(part.answers[name] for part in parts)))
            for name in parts[0].answers
        }
        beside = {name: join(*(part.beside[name] for part in parts)) for name in parts[0].beside}
        numbers, folds, labels = map(join, *((p.row_numbers, p.folds, p.labels) for p in parts))
        return HeldOut(numbers, folds, labels, answers, beside)

    def sample(self, share: float) -> "HeldOut":
        if share >= 1:
            return self
        at = in_sample(self.row_numbers, share)
        answers = {name: own.at(at) for name, own in self.answers.items()}
        beside = {name: own[at] for name, own in self.beside.items()}
        return HeldOut(self.row_numbers[at], self.folds[at], self.labels[at], answers, beside)

    @property
    def independent(self) -> bool:
        """Whether each row is a trial of its own, and counts as much as any other."""
        return not self.beside.keys() & {"groups", "weights"}

    @cached_property
    def weights(self) -> np.ndarray:
        return self.beside.get("weights", np.ones(len(self.labels)))

    @cached_property
    def groups(self) -> np.ndarray | None:
        keys = self.beside.get("groups")
        return None if keys is None else np.unique(keys, return_inverse=True)[1]

    def wrong(self, model: str) -> np.ndarray:
        """Positions, among these rows, of the model's mistakes."""
        return np.flatnonzero(self.answers[model].predictions != self.labels)

    def mean(self, values: np.ndarray) -> Estimate:
        return Estimate.mean(values, self.weights, self.groups)

    def ranking(self, model: str, positive: int | None) -> Ranking:
        shares = self.answers[model].probabilities
        return Ranking.of(self.labels, shares, positive, self.weights, self.groups)

    def worth(self, model: str) -> float:
        """Of a row towards the model's accuracy, beside one that is independent."""
        if self.independent:
            return 1.0
        units = self.weights if self.groups is None else np.bincount(self.groups, self.weights)
        accuracy = self.mean(self.answers[model].predictions == self.labels)
        trials = min(len(self.labels), accuracy.trials(effective_sample_size(units, len(units))))
        return max(1.0, trials * few_units(self.weights, self.groups)) / len(self.labels)


@dataclass(frozen=True, eq=False)
class Marks:
    """They add up, over batches and over folds."""

    tally: Tally
    first_wrong: dict[str, list[int]]  # by model: the numbers of the first rows that it got wrong
    kept: list[HeldOut]  # all the rows, or a sample of very many

    @classmethod
    def of(cls, rows: HeldOut, share_kept: float) -> "Marks":
        first_wrong = {
            model: rows.row_numbers[rows.wrong(model)[:LISTED_MISTAKES]].tolist()
            for model in rows.answers
        }
        return cls(
            Tally.of(rows.labels, rows.answers, rows.beside.get("weights")),
            first_wrong,
            [rows.sample(share_kept)],
        )

    def __add__(self, other: "Marks") -> "Marks":
        first_wrong = {
            name: sorted(rows + other.first_wrong[name])[:LISTED_MISTAKES]
            for name, rows in self.first_wrong.items()
        }
        return Marks(self.tally + other.tally, first_wrong, self.kept + other.kept)
