"""What an evaluation found."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nearbayes.classifier.fitted import Classifier
from nearbayes.evaluation.comparison import BASELINE, Verdict, compare
from nearbayes.evaluation.scores import Answers, Tally
from nearbayes.evaluation.splits import Splitting
from nearbayes.messages import say

LISTED_MISTAKES = 10


@dataclass(frozen=True, eq=False)
class HeldOut:
    """What each model said about rows that it had not seen."""

    row_numbers: np.ndarray  # in their table
    folds: np.ndarray
    labels: np.ndarray  # codes of `Outcome.classes`
    answers: dict[str, Answers]  # the baseline's, then each model's

    @staticmethod
    def joined(parts: list["HeldOut"]) -> "HeldOut":
        """In the table's order."""
        order = np.argsort(np.concatenate([part.row_numbers for part in parts]))

        def join(*arrays: np.ndarray) -> np.ndarray:
            return np.concatenate(arrays)[order]

        answers = {
            name: Answers(*map(join, *(part.answers[name] for part in parts)))
            for name in parts[0].answers
        }
        numbers, folds, labels = map(join, *((p.row_numbers, p.folds, p.labels) for p in parts))
        return HeldOut(numbers, folds, labels, answers)

    def wrong(self, model: str) -> np.ndarray:
        """Positions, among these rows, of the model's mistakes."""
        return np.flatnonzero(self.answers[model].predictions != self.labels)


@dataclass(frozen=True, eq=False)
class Marks:
    """They add up, over batches and over folds."""

    tally: Tally
    first_wrong: dict[str, list[int]]  # by model: the numbers of the first rows that it got wrong
    kept: list[HeldOut]  # none of a table that streams

    @classmethod
    def of(cls, rows: HeldOut, keep: bool) -> "Marks":
        first_wrong = {
            model: rows.row_numbers[rows.wrong(model)[:LISTED_MISTAKES]].tolist()
            for model in rows.answers
        }
        return cls(Tally.of(rows.labels, rows.answers), first_wrong, [rows] * keep)

    def __add__(self, other: "Marks") -> "Marks":
        first_wrong = {
            name: sorted(rows + other.first_wrong[name])[:LISTED_MISTAKES]
            for name, rows in self.first_wrong.items()
        }
        return Marks(self.tally + other.tally, first_wrong, self.kept + other.kept)


@dataclass(frozen=True, eq=False)
class Outcome:
    target: str
    classes: tuple[str, ...]
    splitting: Splitting | None  # None if the test rows came from a table of their own
    marks: Marks
    chosen: dict[str, dict[str, list[int]]]  # by model and setting: what it chose in each fold
    classifiers: list[dict[str, Classifier]]  # by fold and model, if the trial keeps them

    @property
    def tally(self) -> Tally:
        return self.marks.tally

    @cached_property
    def held_out(self) -> HeldOut:
        return HeldOut.joined(self.marks.kept)

    @cached_property
    def verdict(self) -> Verdict:
        return compare(self.tally)

    @property
    def method(self) -> str:
        """What was tested, in a sentence."""
        splitting = self.splitting
        if splitting is None:
            how = say("the test file")
        elif splitting.holdout is not None and splitting.shuffle:
            how = say("a stratified hold-out, seed {seed}", seed=splitting.seed)
        elif splitting.holdout is not None:
            how = say("the first in the file")
        elif splitting.shuffle:
            how = say("{n} stratified folds, seed {seed}", n=splitting.folds, seed=splitting.seed)
        else:
            how = say("{n} stratified folds in file order", n=splitting.folds)
        return say(
            "Predicting {target} for {rows:,} unseen rows ({how}).",
            target=self.target,
            rows=self.tally.scores[BASELINE].rows,
            how=how,
        )
