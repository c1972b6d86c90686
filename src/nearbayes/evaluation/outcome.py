"""What an evaluation found."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from nearbayes.core.messages import say
from nearbayes.data.design import Design
from nearbayes.evaluation import comparison
from nearbayes.evaluation.comparison import BASELINE, Verdict
from nearbayes.evaluation.held_out import HeldOut, Marks
from nearbayes.evaluation.ranking import Ranking
from nearbayes.evaluation.scores import Scores
from nearbayes.evaluation.splits import Splitting
from nearbayes.pipeline.aims import Aim
from nearbayes.pipeline.costs import cost_matrix
from nearbayes.pipeline.fitted import Classifier

if TYPE_CHECKING:
    from nearbayes.evaluation.stricter import StricterTest

RARE = 0.2  # With a smaller share than this to find, accuracy says little.


@dataclass(frozen=True, eq=False)
class Goal:
    """The user's aim, among the classes of the whole table."""

    classes: tuple[str, ...]
    counts: np.ndarray  # the weight of each, as the baseline knows it
    aim: Aim

    @cached_property
    def positive(self) -> int | None:
        return self.aim.positive_among(np.array(self.classes, object), self.counts)

    @cached_property
    def costs(self) -> np.ndarray | None:
        costs = self.aim.costs
        return costs and cost_matrix(costs, np.array(self.classes, object), self.positive)

    @property
    def is_to_find(self) -> bool:
        """Whether the job is to find a few rows among many, and not to be right most often."""
        shares = self.counts / self.counts.sum()
        sought = 1 - shares.max() if self.positive is None else shares[self.positive]
        return bool(sought < RARE or self.aim.recall or self.aim.precision or self.aim.top)


@dataclass(frozen=True, eq=False)
class Outcome:
    target: str
    goal: Goal
    splitting: Splitting | None  # None if the test rows came from a table of their own
    design: Design
    marks: Marks
    chosen: dict[str, dict[str, list[float]]]  # by model and setting: what it chose in each fold
    classifiers: list[dict[str, Classifier]]  # by fold and model, if the trial keeps them
    copies: int = 0  # rows that the split kept beside a copy of theirs
    stricter: "StricterTest | None" = None

    @property
    def classes(self) -> tuple[str, ...]:
        return self.goal.classes

    @cached_property
    def held_out(self) -> HeldOut:
        return HeldOut.joined(self.marks.kept)

    @cached_property
    def scores(self) -> dict[str, Scores]:
        scores = self.marks.tally.scores
        return {name: replace(own, worth=self.held_out.worth(name)) for name, own in scores.items()}

    @cached_property
    def rankings(self) -> dict[str, Ranking]:
        return {name: self.held_out.ranking(name, self.goal.positive) for name in self.scores}

    @cached_property
    def verdict(self) -> Verdict:
        tally, rows, goal = self.marks.tally, self.held_out, self.goal
        if goal.costs is not None:
            return comparison.by_cost(tally, rows, goal.costs)
        if goal.is_to_find and self.rankings[BASELINE].fewest:
            return comparison.by_ranking(tally, rows, self.rankings)
        return comparison.by_accuracy(tally, None if rows.independent else rows)

    @property
    def includes_overlap(self) -> bool:
        """Whether some of the scored rows overlap the training rows."""
        return bool(self.stricter and self.stricter.overlap and not self.stricter.leads)

    @property
    def method(self) -> str:
        """What was tested, in a sentence or two."""
        rows, kept = self.scores[BASELINE].rows, len(self.held_out.labels)
        facts = {"target": self.target, "rows": rows, "how": self._split_in_words()}
        if self.includes_overlap:
            said = [say("Predicting {target} for {rows:,} rows ({how}).", **facts)]
        else:
            said = [say("Predicting {target} for {rows:,} unseen rows ({how}).", **facts)]
        if "weights" in self.held_out.beside:  # Test rows may have none, though training did.
            said.append(say("Shares go by the rows' weights, and counts by rows."))
        if kept < rows:
            said.append(say("Ranking is scored on a sample of {rows:,}.", rows=kept))
        return " ".join(said)

    def _split_in_words(self) -> str:
        splitting = self.splitting
        group = self.design.group
        time = self.design.time
        if splitting is None and self.stricter and self.stricter.leads:
            return say("the test file, without its overlap with the training rows")
        if splitting is None:
            return say("the test file")
        folds, how = len(self.classifiers), []
        if time is not None and splitting.holdout:
            how.append(say("the latest, predicted from the earlier"))
        elif time is not None:
            how.append(say("{n} periods, each predicted from those before", n=folds))
        elif splitting.holdout:
            how.append(say("a hold-out") if splitting.shuffle else say("the first in the file"))
        else:
            how.append(
                say("{n} folds", n=folds)
                if splitting.shuffle
                else say("{n} folds in file order", n=folds)
            )
        if group is not None:
            how.append(say("no {group} on both sides", group=group or say("group")))
        if self.copies:
            how.append(say("{count:,} copies kept together", count=self.copies))
        elif group is None and time is None and (splitting.shuffle or not splitting.holdout):
            how.append(say("the same mix of classes throughout"))
        if splitting.shuffle and (time is None or group is not None):
            how.append(say("seed {seed}", seed=splitting.seed))
        return say(", ").join(how)
