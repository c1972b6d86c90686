"""The scorecard member, which sees the thresholds and interactions that the others blur."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Self

import numpy as np

from nearbayes import kernels
from nearbayes.core.fields import Known, Unsaved
from nearbayes.core.hashing import hash_integers
from nearbayes.core.messages import say
from nearbayes.core.state import require
from nearbayes.data.examples import Examples
from nearbayes.models.auto.member import Member, MemberInput, TrainingFold
from nearbayes.models.formula import UNKNOWN_BIN
from nearbayes.models.out_of_fold import Fold
from nearbayes.models.scorecard.card import Scorecard

if TYPE_CHECKING:
    from nearbayes.models.scorecard.training import Hyperparameters

_IMPORTANCE_ROWS = 256


@dataclass
class ScorecardMember(Member):
    """It stops early on the ensemble's folds, to save folds of its own, so `fit` only waits.

    A fold's member is fitted by `tuning_result`, when it sees the validation rows. The final one
    is fitted by `tuned`, with the mean of the folds' hyperparameters.
    """

    name = "scorecard"
    min_rows = 1000  # Below this it gains nothing, and triples the time.

    fitted: Scorecard | None
    training: Annotated[TrainingFold | None, Unsaved()] = None

    @staticmethod
    def title() -> str:
        return say("scorecard")

    @classmethod
    def fit(cls, training: TrainingFold) -> Self:
        return cls(None, training)

    def validate(self, known: Known) -> None:
        require(self.fitted is not None, "its scorecard is missing")

    def tuning_result(
        self, inputs: MemberInput, validation: Examples, threads: int
    ) -> "Hyperparameters":
        from nearbayes.models.scorecard.training import ScorecardTrainer

        training = self.training
        assert training
        examples = Examples.joined([training.examples, validation])
        hashes = np.r_[training.hashes, hash_integers(np.arange(len(validation)))]
        fold = Fold(*np.split(np.arange(len(examples)), [len(training.examples)]))
        trainer = ScorecardTrainer(examples, hashes, training.loss, seed=0)
        hyperparameters, (fold_fit,) = trainer.tune([fold])
        self.fitted = trainer.scorecard(fold_fit.fit)
        return hyperparameters

    def tuned(self, results: Sequence["Hyperparameters"]) -> Self:
        from nearbayes.models.scorecard.training import Hyperparameters, ScorecardTrainer

        if self.fitted:
            return type(self)(self.fitted)
        hyperparameters = Hyperparameters()
        if results:
            log_penalties = np.log([result.l2_regularization for result in results])
            n_rounds = np.mean([result.n_rounds for result in results])
            hyperparameters = Hyperparameters(np.exp(log_penalties.mean()), round(n_rounds))
        training = self.training
        assert training
        trainer = ScorecardTrainer(training.examples, training.hashes, training.loss, seed=0)
        return type(self)(trainer.scorecard(trainer.fit(hyperparameters)))

    @property
    def card(self) -> Scorecard:
        assert self.fitted
        return self.fitted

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
