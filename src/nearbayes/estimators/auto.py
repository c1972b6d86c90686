"""The self-tuning blend as a scikit-learn classifier."""

from typing import Any

import numpy as np

from nearbayes.auto.settings import AutoSettings
from nearbayes.classifier.training import Overrides, Training, audited
from nearbayes.estimators.base import TableClassifier
from nearbayes.table.schema import Schema


class AutoClassifier(TableClassifier):
    """A blend of nearest neighbours and naive Bayes that tunes itself by cross-validation.

    It audits the columns first, and leaves out identifiers, constants and free text with a
    warning. `left_out_` has the reason for each.

    Parameters
    ----------
    categorical : names, positions, a mask or "all"
        Columns to treat as categories although they hold numbers.
    use : names, positions, a mask or "all"
        Columns to keep whatever the audit says.
    random_state : int
        Seeds the folds and samples that it tunes on. None counts as 0, so a fit repeats.
    positive, threshold, costs, recall, precision, top, coverage
        The decision rule and the prediction sets: see `TableClassifier`.
    n_jobs : int
        Threads; -1 is all of them. It never changes an answer.
    """

    _kind = AutoSettings

    def __init__(
        self,
        *,
        categorical: Any = None,
        use: Any = None,
        random_state: int | None = 0,
        positive: Any = None,
        threshold: float | None = None,
        costs: Any = None,
        recall: float | None = None,
        precision: float | None = None,
        top: float | None = None,
        coverage: float | None = None,
        n_jobs: int | None = -1,
    ) -> None:
        self.categorical = categorical
        self.use = use
        self.random_state = random_state
        self._keep_aim(positive, threshold, costs, recall, precision, top, coverage)
        self.n_jobs = n_jobs

    def _columns_for(self, training: Training) -> Training:
        return audited(training, Overrides(self.use), blank_is_level=True)

    def _settings(self, schema: Schema, classes: np.ndarray) -> AutoSettings:
        return AutoSettings(0 if self.random_state is None else self.random_state)

    @property
    def left_out_(self) -> dict[str, str]:
        """The reason for each column that was left out, by name."""
        return {column.name: column.reason for column in self._fitted().schema.left_out}
