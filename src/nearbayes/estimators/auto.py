"""The self-tuning blend as a scikit-learn classifier."""

from typing import Any, Self

from nearbayes.auto.model import AutoSettings
from nearbayes.classifier import train
from nearbayes.classifier.training import audited, require_two_classes
from nearbayes.estimators.base import TableClassifier
from nearbayes.threads import thread_count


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
    n_jobs : int
        Threads; -1 is all of them. It never changes an answer.
    """

    def __init__(
        self,
        *,
        categorical: Any = None,
        use: Any = None,
        random_state: int | None = 0,
        n_jobs: int | None = -1,
    ) -> None:
        self.categorical = categorical
        self.use = use
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any) -> Self:
        settings = AutoSettings(0 if self.random_state is None else self.random_state)
        training = self._prepare(X, y)
        require_two_classes(training.classes)
        training = audited(training, use=self.use, ignore=(), blank_is_level=True)
        return self._finish(train(training, settings, thread_count(self.n_jobs)))

    @property
    def left_out_(self) -> dict[str, str]:
        """The reason for each column that was left out, by name."""
        return {column.name: column.reason for column in self._fitted().schema.left_out}
