"""A kind of model is two classes: its `Settings`, which can fit, and the `Model` that results."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np

from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.core.runner import Result, Runner
from nearbayes.core.state import State
from nearbayes.data.examples import Examples
from nearbayes.data.rows import Rows, Shape
from nearbayes.models.decision import DecisionRule
from nearbayes.models.refitting import refits
from nearbayes.monitor.bounds import TrainingBounds
from nearbayes.monitor.flags import Flag

if TYPE_CHECKING:
    from dataclasses import Field

    from nearbayes.models.description import Description, DescriptionContext
    from nearbayes.models.explanation.base import Explanation, Instance
    from nearbayes.models.formula import Formula
    from nearbayes.models.tuning import KChoice


class Stream(Protocol):
    """Examples that are never all in memory."""

    @property
    def shape(self) -> Shape: ...

    @property
    def runner(self) -> Runner: ...

    def fold(
        self,
        label: str,
        measure: Callable[[Examples], Result],
        merge: Callable[[Result, Result], Result],
    ) -> Result:
        """One pass: measure each part, and merge the results in order."""


class Option(NamedTuple):
    """A setting, as the command line offers it."""

    flag: str
    metavar: str
    help: str


def as_number(text: str) -> Any:
    """An option's text as a number. If it is none it stays text, for the settings to refuse."""
    with suppress(ValueError):
        return int(text) if text.isdecimal() else float(text)
    return text


def checked_seed(seed: object) -> int:
    if isinstance(seed, bool) or not isinstance(seed, Integral) or not 0 <= int(seed) < 2**64:
        raise InputError(
            say(
                "The seed (--seed, random_state) is {seed!r}. Give a whole number from 0 up.",
                seed=seed,
            )
        )
    return int(seed)


class Settings(Protocol):
    """A frozen dataclass of plain values, which checks them."""

    __dataclass_fields__: ClassVar[dict[str, "Field[object]"]]

    name: ClassVar[str]  # for --model, and in the model file
    options: ClassVar[tuple[Option, ...]] = ()
    reads_blanks: ClassVar[bool] = False  # whether it learns from where the blanks are
    has_k: ClassVar[bool] = False  # whether its model answers `error_by_k`
    in_parts: ClassVar[bool] = False  # whether it has `fit_stream`
    bytes_a_cell: ClassVar[int] = 0  # at the peak of a fit from a file; 0 if it keeps no rows

    @classmethod
    def from_options(cls, given: Mapping[str, str], seed: int) -> Self:
        """`given` has the text after each of its flags that the user typed."""

    def fit(self, examples: Examples, threads: int) -> "Model": ...

    def fit_stream(self, stream: Stream, folder: Path | None) -> "Model":
        """The model that `fit` would give, unless it says that it sampled.

        It may make `folder`, and keep `files` there.
        """
        raise TypeError(f"{self.name} cannot be fitted in parts.")

    def restore(self, state: State, shape: Shape, home: Path) -> "Model":
        """From a `Model.state`, which is not trusted. `home` holds the folder of any `files`."""


class Opinion(NamedTuple):
    probabilities: np.ndarray
    remote: np.ndarray | bool = False  # the rows with no training row in the domain's reach
    flags: tuple[Flag, ...] = ()  # those that only this kind raises


class Rehearsal(NamedTuple):
    """A model's answers for some of its own training rows."""

    labels: np.ndarray
    probabilities: np.ndarray
    weights: np.ndarray | None = None
    held_out: bool = True  # whether each row was answered as if it had not been learned


class Model(Protocol):
    keeps_rows: ClassVar[bool] = False  # whether it has `fold`

    settings: Settings
    class_counts: np.ndarray  # each class's training rows, or their total weight

    def probabilities(self, rows: Rows, threads: int) -> np.ndarray:
        """(rows, classes). The first of a row's largest is the class that wins its ties."""

    def log_probabilities(self, rows: Rows, threads: int) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.log(self.probabilities(rows, threads))

    def domain(self, threads: int) -> TrainingBounds: ...

    def opinion(
        self, rows: Rows, domain: TrainingBounds, rule: DecisionRule | None, threads: int
    ) -> Opinion: ...

    def explain(self, cases: list["Instance"], rows: Rows, threads: int) -> list["Explanation"]: ...

    def describe(self, subject: "DescriptionContext") -> "Description": ...

    def state(self) -> State:
        """All that its answers depend on, beside the settings."""

    def formula(self) -> "Formula":
        """For export. A model that keeps its rows has none."""
        raise InputError(
            say(
                "A {name} model cannot be exported, because it needs its training rows. Fit one "
                "with --model scorecard (ScorecardClassifier), which keeps none.",
                name=self.settings.name,
            )
        )

    @property
    def chosen(self) -> dict[str, int]:
        """The settings that it was left to choose."""
        return {}

    def settings_for(self, n_rows: int) -> Settings:
        """Those that make the same choices again, on about this many of its rows."""
        return self.settings

    def fold(
        self,
        label: str,
        measure: Callable[[Examples], Result],
        merge: Callable[[Result, Result], Result],
    ) -> Result:
        """One pass over the training rows."""
        raise TypeError(f"{self.settings.name} keeps no rows.")

    def rehearsal(self, probes: Examples, threads: int) -> Rehearsal | None:
        """Out-of-fold predictions, for `check`. It may use these training rows, or others."""
        parts, validations = [], []
        for refit in refits(self, probes, threads):
            parts.append(refit.model.probabilities(refit.validation.rows, threads))
            validations.append(refit.validation)
        if not parts:
            return None
        tested = Examples.joined(validations)
        return Rehearsal(tested.labels, np.concatenate(parts), tested.weights)

    def pruned(self) -> "tuple[Model, list[np.ndarray]] | None":
        """Without the category levels that it has no use for, and a mask of those kept in each
        category column. None if it keeps them all.
        """
        return None

    def level_counts(self) -> list[np.ndarray]:
        """Each category column's rows by level, for a file that has neither rows nor a profile."""
        raise TypeError(f"{self.settings.name} is always saved with a profile.")

    def error_by_k(self, threads: int) -> "KChoice | None":
        return None

    @property
    def files(self) -> tuple[Path, ...]:
        """Where its rows are, if not in memory."""
        return ()

    def worked_by(self, runner: Runner) -> "Model":
        """The same model, which reads its `files` on this runner's workers."""
        return self
