"""The interface of an ensemble member (a base learner), and the inputs that it gets."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Protocol, Self, TypeVar, cast

import numpy as np

from nearbayes.core.fields import Known
from nearbayes.data.examples import Examples
from nearbayes.data.rows import Rows
from nearbayes.models.auto.features import Features
from nearbayes.models.explanation.neighbors import Neighbor
from nearbayes.models.losses import Loss
from nearbayes.models.out_of_fold import Fold

Fitted = TypeVar("Fitted")

SIMILAR_ROWS = 5  # in an explanation


class Subsample(NamedTuple):
    """Enough training rows to learn covariances and distances from."""

    points: np.ndarray
    examples: Examples
    hashes: np.ndarray
    is_of_fold: bool = False  # and not for the final member


@dataclass(frozen=True)
class TrainingFold:
    """Rows to fit to, in the order of their hashes, so that no sum depends on the order given."""

    features: Features
    examples: Examples
    loss: Loss
    baseline: np.ndarray
    hashes: np.ndarray
    bins: np.ndarray  # (terms, rows)
    subsample: Subsample
    base_member: "Member | None" = None  # of the same rows, for a member that `builds_on` one
    _cache: dict[object, object] = field(default_factory=dict)

    def cached(self, fit: Callable[[Subsample], Fitted]) -> Fitted:
        """For work that several members need."""
        if fit not in self._cache:
            self._cache[fit] = fit(self.subsample)
        return cast(Fitted, self._cache[fit])


class TrainingTable(NamedTuple):
    """All the rows to fit to, in the order of their hashes, with the ensemble's folds."""

    examples: Examples
    hashes: np.ndarray
    loss: Loss
    baseline: np.ndarray
    folds: list[Fold]
    scorecard_folds: list[Fold]  # The ensemble's are the first of these, and may validate less.
    seed: int


class MemberInput(NamedTuple):
    """Rows to predict."""

    rows: Rows
    points: np.ndarray  # (rows, features), with blanks imputed
    unknown: np.ndarray | None = None  # (rows, columns): blanks that must contribute nothing

    @classmethod
    def of(cls, features: Features, rows: Rows) -> "MemberInput":
        unknown = features.unknown(rows)
        if not unknown.any():
            return cls(rows, features.points(rows))
        return cls(rows, features.points(rows, unknown), unknown)

    def head(self, n_rows: int) -> "MemberInput":
        unknown = None if self.unknown is None else self.unknown[:n_rows]
        return MemberInput(self.rows[:n_rows], self.points[:n_rows], unknown)


class Member(Protocol):
    """A dataclass with declared fields, constants included, so that an old file keeps its answers.

    The model's `features`, `examples` and `baseline` are saved once, and a member shares them. A
    member sees a numeric target standardised, and answers in that unit.
    """

    name: ClassVar[str]  # in the model file, and in JSON
    default_share: ClassVar[float] = 1.0  # of the blend's weight, relative to the other members'
    can_abstain: ClassVar[bool] = False  # If so, a row to which it adds nothing gives it no weight.
    has_spreads: ClassVar[bool] = False
    is_vote: ClassVar[bool] = False  # If so, an explanation counts it under "similar rows".

    @staticmethod
    def title() -> str: ...

    def contributions(self, inputs: MemberInput, threads: int) -> np.ndarray:
        """(rows, outputs): what it adds to the baseline, before its weight."""

    # The rest is optional.

    @classmethod
    def suits(cls, examples: Examples) -> bool:
        """Whether it is worth fitting to this table."""
        return True

    def contributions_and_spreads(
        self, inputs: MemberInput, threads: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """If it `has_spreads`, the second array is each row's rough standard error."""
        return self.contributions(inputs, threads), np.zeros(len(inputs.rows))

    def build_index(self, threads: int) -> object:
        """Get ready to search its rows, before several threads each would."""
        return None

    def without_index(self) -> Self:
        """To save memory until it next searches its rows."""
        return self

    def with_examples(self, examples: Examples) -> Self:
        """For the same training rows in another order."""
        return self

    def column_contributions(self, inputs: MemberInput) -> np.ndarray | None:
        """(rows, columns, outputs), if its contributions, or a part of them, add up by column."""
        return None

    def importance(self, inputs: MemberInput) -> np.ndarray:
        """How much it relies on each column, in any unit."""
        contributions = self.column_contributions(inputs)
        assert contributions is not None, "A member that is not additive must override this."
        if contributions.shape[2] > 1:
            contributions = contributions - contributions.mean(axis=2, keepdims=True)
        return contributions.std(axis=0).mean(axis=1)

    def similar_rows(self, inputs: MemberInput, threads: int) -> list[list[Neighbor]] | None:
        """Nearest first, if its contributions come from neighbours."""
        return None

    def facts(self) -> dict[str, Any]:
        """For `show`."""
        return {}

    def column_facts(self) -> dict[str, np.ndarray]:
        return {}


class SeparatelyFitted(Member, Protocol):
    """A member that is fitted to each fold by itself, and tuned afterwards."""

    builds_on: ClassVar["type[JointlyFitted] | None"] = None

    @classmethod
    def fit(cls, training: TrainingFold) -> Self: ...

    def tuning_result(self, inputs: MemberInput, validation: Examples, threads: int) -> Any:
        """What `tuned` needs to know about one fold's validation rows."""
        return None

    def tuned(self, results: Sequence[Any]) -> Self:
        """With the hyperparameters that did best over the folds, of which there may be none."""
        return self

    def tuned_like(self, other: Self) -> Self:
        """With the hyperparameters of a member that is `tuned` already."""
        return self

    def validation_contributions(self, result: Any) -> np.ndarray | None:
        """Once tuned, its contributions to the rows of its `tuning_result`, if that has them."""
        return None


class JointlyFitted(Member, Protocol):
    """A member whose folds share work, or stop early together."""

    @classmethod
    def fit_folds(cls, table: TrainingTable) -> Sequence[Self]:
        """The member of all the rows, and then that of each fold."""


class MemberOutputs(NamedTuple):
    contributions: np.ndarray  # (rows, members, outputs)
    spreads: np.ndarray  # (rows, members)

    @classmethod
    def of(
        cls,
        members: Sequence[Member],
        inputs: MemberInput,
        n_outputs: int,
        threads: int,
        is_needed: np.ndarray | None = None,
    ) -> "MemberOutputs":
        """A member that is not needed is not run, and gets zeros."""
        contributions = np.zeros((len(inputs.rows), len(members), n_outputs))
        spreads = np.zeros(contributions.shape[:2])
        for position, member in enumerate(members):
            if is_needed is None or is_needed[position]:
                outputs = member.contributions_and_spreads(inputs, threads)
                contributions[:, position], spreads[:, position] = outputs
        return cls(contributions, spreads)


def standardized_examples(known: Known) -> Examples:
    """A regressor's training rows as its members see them, while a model file is decoded."""
    return known.scale.standardized(known.examples)
