"""The scorecard member, which sees the thresholds and interactions that the others blur."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from nearbayes.core.hashing import hash_integers
from nearbayes.core.messages import say
from nearbayes.core.state import State
from nearbayes.data.examples import Examples
from nearbayes.data.rows import Shape
from nearbayes.models.auto.member import Known, Lesson, Member, Trial, View
from nearbayes.models.formula import UNKNOWN_BIN
from nearbayes.models.scorecard.card import Card


@dataclass
class LookupTables(Member):
    """It tunes on the blend's folds and not on its own, so it is fitted only when they are seen.

    In a fold it is the draft that did best there. For all the rows it follows their mean plan.
    """

    name = "scorecard"
    fewest_rows = 1000  # Below this it gains nothing, and triples the time.

    lesson: Lesson | None
    fitted: Card | None = None

    @staticmethod
    def title() -> str:
        return say("scorecard")

    @classmethod
    def fit(cls, lesson: Lesson) -> Self:
        return cls(lesson)

    def trial(self, view: View, tested: Examples, threads: int) -> Trial:
        from nearbayes.models.scorecard.training import Trainer

        assert self.lesson
        taught, keys = self.lesson.known.examples, self.lesson.keys
        both = Examples.joined([taught, tested])
        trainer = Trainer(both, np.r_[keys, hash_integers(np.arange(len(tested)))], 0)
        plan, (trial,) = trainer.try_out(
            [(np.arange(len(taught)), np.arange(len(taught), len(both)))]
        )
        self.fitted = trainer.card(trial.draft)
        return np.log([plan.penalty]), np.array([plan.n_rounds])

    def tuned(self, trial: Trial) -> Self:
        if self.fitted:
            return self
        penalty, n_rounds = np.exp(trial[0].mean()), round(trial[1].mean())
        return replace(self, fitted=self._follow(penalty=penalty, n_rounds=n_rounds))

    @property
    def card(self) -> Card:
        """It has not been tuned if there were no folds."""
        self.fitted = self.fitted or self._follow()
        return self.fitted

    def evidence(self, view: View, threads: int) -> np.ndarray:
        compiled = self.card.compiles(len(view.rows))
        evidence = self.card.evidence(self._bins(view, compiled), compiled).T
        return evidence - evidence.mean(axis=1, keepdims=True)

    def column_evidence(self, view: View) -> np.ndarray:
        """What columns say together is shared equally among them."""
        card, bins = self.card, self._bins(view, compiled=False)
        parts = np.zeros((len(bins), len(view.rows), len(card.log_prior)))
        for columns in card.terms:
            parts[list(columns)] += card.term(columns, bins) / len(columns)
        return (parts - parts.mean(axis=2, keepdims=True)).swapaxes(0, 1)

    def importance(self, view: View) -> np.ndarray:
        card, bins = self.card, self._bins(view, compiled=False)[:, :256]
        parts = np.zeros((*bins.shape, len(card.log_prior)))
        for table in card.tables:
            parts[list(table.columns)] += table.look_up(bins) / len(table.columns)
        return parts.std(axis=1).mean(axis=1)

    def state(self) -> State:
        return self.card.state()

    @classmethod
    def restore(cls, state: State, known: Known) -> Self:
        features = known.features
        shape = Shape(len(features.numbers), features.levels, len(known.log_prior))
        return cls(None, Card.restore(state, shape))

    def _follow(self, **plan: Any) -> Card:
        from nearbayes.models.scorecard.training import Plan, Trainer

        assert self.lesson
        trainer = Trainer(self.lesson.known.examples, self.lesson.keys, 0)
        return trainer.card(trainer.follow(Plan(**plan)))

    def _bins(self, view: View, compiled: bool) -> np.ndarray:
        bins = self.card.bins.of(view.rows, compiled)
        return bins if view.unknown is None else np.where(view.unknown.T, UNKNOWN_BIN, bins)
