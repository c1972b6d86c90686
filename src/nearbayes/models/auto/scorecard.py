"""The scorecard member, which sees the thresholds and interactions that the others blur."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from nearbayes import kernels
from nearbayes.core.messages import say
from nearbayes.models.auto.member import JointlyFitted, MemberInput, TrainingTable
from nearbayes.models.formula import UNKNOWN_BIN
from nearbayes.models.scorecard.card import Scorecard

MAX_BAG_SIZE = 2  # Less than it has alone, since the other members even out its noise too.
_IMPORTANCE_ROWS = 256


@dataclass(frozen=True, eq=False)
class ScorecardMember(JointlyFitted):
    name = "scorecard"
    default_share = 2.0

    card: Scorecard

    @staticmethod
    def title() -> str:
        return say("scorecard")

    @classmethod
    def fit_folds(cls, table: TrainingTable) -> Sequence[Self]:
        # Predicting needs none of SciPy, which this imports.
        from nearbayes.models.scorecard.training import ScorecardTrainer

        trainer = ScorecardTrainer(table.examples, table.hashes, table.loss, table.seed)
        hyperparameters, fold_fits = trainer.tune(table.scorecard_folds)
        fold_fits = fold_fits[: len(table.folds)]
        fits = [trainer.fit(hyperparameters, MAX_BAG_SIZE), *(fold.fit for fold in fold_fits)]
        return [cls(trainer.scorecard(fit)) for fit in fits]

    def contributions(self, inputs: MemberInput, threads: int) -> np.ndarray:
        backend = self.card.choose_backend(len(inputs.rows))
        contributions = self.card.contributions(self._bins(inputs, backend), backend)
        return self.card.loss.centered(contributions.T)

    def column_contributions(self, inputs: MemberInput) -> np.ndarray:
        """An interaction is shared equally among its columns."""
        card = self.card
        bins = self._bins(inputs, kernels.NUMPY)
        by_column = np.zeros((*bins.shape, len(card.baseline)))
        for columns in card.terms:
            by_column[list(columns)] += card.term_values(columns, bins) / len(columns)
        return card.loss.centered(by_column).swapaxes(0, 1)

    def importance(self, inputs: MemberInput) -> np.ndarray:
        bins = self._bins(inputs, kernels.NUMPY)[:, :_IMPORTANCE_ROWS]
        by_column = np.zeros((*bins.shape, len(self.card.baseline)))
        for table in self.card.tables:
            by_column[list(table.columns)] += table.look_up(bins) / len(table.columns)
        return by_column.std(axis=1).mean(axis=1)

    def _bins(self, inputs: MemberInput, backend: kernels.Backend) -> np.ndarray:
        bins = self.card.mapper.transform(inputs.rows, backend)
        return bins if inputs.unknown is None else np.where(inputs.unknown.T, UNKNOWN_BIN, bins)
