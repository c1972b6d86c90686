"""What the blend asks of a member, and what it gives one to work with."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple, Protocol, Self, TypeVar, cast

import numpy as np

from nearbayes.core.state import State
from nearbayes.data.examples import Examples
from nearbayes.data.rows import Rows
from nearbayes.models.auto.features import Features
from nearbayes.models.explanation.neighbors import Neighbor

Shared = TypeVar("Shared")
Trial = tuple[np.ndarray, ...]  # Each has a row for each held-out row, so that folds join.


class Known(NamedTuple):
    """The rows that a member was fitted to. The model's file holds them once, for all members."""

    features: Features
    examples: Examples
    log_prior: np.ndarray


class View(NamedTuple):
    """Rows to be judged."""

    rows: Rows
    points: np.ndarray  # their coordinates, with a guess in place of each blank
    unknown: np.ndarray | None = None  # (rows, columns): blanks that must add no evidence, if any

    @classmethod
    def of(cls, features: Features, rows: Rows, unknown: np.ndarray | None) -> "View":
        unknown = unknown if unknown is not None and unknown.any() else None
        return cls(rows, features.coordinates(rows, unknown), unknown)


class Sample(NamedTuple):
    """Enough rows to learn covariances and distances from."""

    points: np.ndarray
    examples: Examples
    keys: np.ndarray


@dataclass(frozen=True)
class Lesson:
    """Rows to learn from, in the order of their keys, so that no sum depends on the order given."""

    known: Known
    keys: np.ndarray
    bins: np.ndarray  # (terms, rows)
    sample: Sample
    _results: dict[object, object] = field(default_factory=dict)

    def once(self, learn: Callable[[Sample], Shared]) -> Shared:
        """For work that several members need."""
        if learn not in self._results:
            self._results[learn] = learn(self.sample)
        return cast(Shared, self._results[learn])


class Member(Protocol):
    name: ClassVar[str]  # in the model file, and in JSON
    fewest_rows: ClassVar[int] = 0  # It sits out on a smaller table.

    @staticmethod
    def title() -> str: ...

    @classmethod
    def fit(cls, lesson: Lesson) -> Self: ...

    def evidence(self, view: View, threads: int) -> np.ndarray:
        """(rows, classes): what it adds to the log prior."""

    def state(self) -> State:
        """All that its evidence depends on beside `Known`, constants included."""

    @classmethod
    def restore(cls, state: State, known: Known) -> Self: ...

    # The rest is optional.

    def trial(self, view: View, tested: Examples, threads: int) -> Trial:
        """What `tuned` needs to know about rows that it was fitted without."""
        return ()

    def tuned(self, trial: Trial) -> Self:
        """At its best on the held-out rows of all the folds."""
        return self

    def column_evidence(self, view: View) -> np.ndarray | None:
        """(rows, columns, classes), if its evidence is a sum over the columns."""
        return None

    def importance(self, view: View) -> np.ndarray:
        """How much it goes by each column, in any unit."""
        evidence = self.column_evidence(view)
        assert evidence is not None, "A member that does not add up by column must say."
        return (evidence - evidence.mean(axis=2, keepdims=True)).std(axis=0).mean(axis=1)

    def similar_rows(self, view: View, threads: int) -> list[list[Neighbor]] | None:
        """Nearest first, if its evidence is a vote."""
        return None

    def facts(self) -> State:
        """For `show`."""
        return {}

    def column_facts(self) -> dict[str, np.ndarray]:
        return {}
