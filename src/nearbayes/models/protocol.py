"""A kind of model is two classes: its `Settings`, which can fit, and the `Model` that results.

Both are frozen dataclasses, and are saved by their declared fields (see `core.fields`).
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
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
from nearbayes.data.schema import Schema
from nearbayes.data.target import Task
from nearbayes.models.decision import DecisionRule
from nearbayes.models.losses import LOG_LOSS, Loss, break_ties, log_softmax
from nearbayes.models.out_of_fold import OutOfFold, cross_validate_model
from nearbayes.models.row_distance import RowDistance

if TYPE_CHECKING:
    from dataclasses import Field

    from nearbayes.models.description import Description, DescriptionContext
    from nearbayes.models.explanation.base import Explanation, Instance
    from nearbayes.models.formula import Formula


class Stream(Protocol):
    """Examples that are never all in memory."""

    @property
    def shape(self) -> Shape: ...

    @property
    def runner(self) -> Runner: ...

    def map_reduce(
        self,
        title: str,
        measure: Callable[[Examples], Result],
        merge: Callable[[Result, Result], Result],
    ) -> Result:
        """One pass: measure each part, and merge the results in order."""


class Option(NamedTuple):
    """A setting, as the command line offers it."""

    flag: str
    metavar: str
    help: str
    repeats: bool = False  # If so, its values reach `from_options` one to a line.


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
    """A model's hyperparameters: plain values, which are checked when it is made."""

    __dataclass_fields__: ClassVar[dict[str, "Field[object]"]]

    name: ClassVar[str]  # for --model, and in the model file
    options: ClassVar[tuple[Option, ...]] = ()
    uses_missingness: ClassVar[bool] = False  # whether it learns from where the blanks are
    can_regress: ClassVar[bool] = True  # whether it takes a numeric target
    has_k: ClassVar[bool] = False  # whether its model has `error_by_k`
    can_stream: ClassVar[bool] = False  # whether it has `fit_stream`
    bytes_per_cell: ClassVar[int] = 0  # of memory, at the peak of a fit; 0 if it keeps no rows

    @classmethod
    def from_options(cls, given: Mapping[str, str], seed: int) -> Self:
        """`given` has the text after each of its flags that the user typed."""

    @classmethod
    def encoder_refusal(cls) -> str | None:
        """Why this kind cannot use a sentence encoder, if it cannot."""
        return None

    @classmethod
    def refusal(cls, schema: Schema) -> str | None:
        """Why this kind cannot learn from these columns, if it cannot."""
        return None

    def for_table(self, schema: Schema, positive: int | None) -> Self:
        """With its columns named by position. `positive` is the positive class's code, if named."""
        return self

    def fit(self, examples: Examples, threads: int) -> "Model": ...

    def fit_stream(self, stream: Stream, folder: Path | None) -> "Model":
        """The model that `fit` would give, unless it reports that it sampled.

        It may make `folder`, and keep its `files` there.
        """
        raise TypeError(f"{self.name} cannot be fitted in parts.")

    def model_class(self, state: State, task: Task) -> type["Model"]:
        """The class to decode this saved model with. It is imported only now."""


class ModelFlag(NamedTuple):
    """A warning about a prediction that only one kind of model can give."""

    name: str
    raised: np.ndarray  # a mask of the rows
    reason: Callable[[], str]  # called only for an explanation


class Predictions(NamedTuple):
    responses: np.ndarray  # (rows, outputs): probabilities, or the predicted number
    flags: tuple[ModelFlag, ...] = ()
    # From each row to its nearest training row, as `NearestRows` measures, if predicting found it.
    nearest_distances: np.ndarray | None = None
    # For a numeric target: each row's rough uncertainty in the target's unit, if the model has one.
    spreads: np.ndarray | None = None


class NearestRows(Protocol):
    """Distances to the training rows, in which every column counts whatever its unit."""

    def neighbor_distances(self, sample: Examples, threads: int) -> np.ndarray:
        """From each of some training rows to its nearest few; 0 for itself and its own group."""

    def farther_than(self, rows: Rows, radius: float, threads: int) -> np.ndarray:
        """A mask of the rows that have no training row within the radius."""


@dataclass(frozen=True)
class KChoice:
    """How a model chose its number of neighbours: the validation curve over k."""

    ks: tuple[int, ...]
    errors: tuple[float, ...]  # the validation error rate of each k, by class weight if any
    scores: tuple[float, ...]  # its Brier score, which decides between equal errors
    best: int  # the k of lowest error, unless that one could not meet the decision rule
    equally_good: tuple[int, int]  # the lowest and highest k that are about as good
    leave_one_out: bool = True  # or else in folds that obey the groups and times

    @property
    def most_accurate(self) -> int:
        errors = dict(zip(self.ks, self.errors, strict=True))
        return min(errors, key=lambda k: (errors[k], k != self.best))


class Model(Protocol):
    """A fitted model. It must give `scores`, `explain` and `describe`; the rest have defaults."""

    keeps_rows: ClassVar[bool] = False  # whether it has `map_reduce` and `nearest_rows`

    settings: Settings
    # Each class's training rows, or their total weight. Only a classifier's are ever read.
    class_counts: np.ndarray

    # Predicting

    @property
    def loss(self) -> Loss:
        return LOG_LOSS

    def scores(self, rows: Rows, threads: int) -> np.ndarray:
        """Raw scores in a new array of (rows, outputs). For classes, up to a constant per row."""

    @property
    def precedence(self) -> np.ndarray:
        """The classes in the order that wins a tie: the commonest first."""
        # Rounding hides the order in which the weights were added up.
        shares = self.class_counts / self.class_counts.sum()
        return np.argsort(-shares.round(12), kind="stable")

    def responses(self, rows: Rows, threads: int) -> np.ndarray:
        """(rows, outputs): probabilities with their ties broken, or the predicted number.

        A model may fuse these steps, a chunk at a time.
        """
        scores = self.scores(rows, threads)
        responses = self.loss.link(scores, out=scores)
        if responses.shape[1] == 1:
            return responses
        return break_ties(responses, self.precedence)

    def log_probabilities(self, rows: Rows, threads: int) -> np.ndarray:
        scores = self.scores(rows, threads)
        return log_softmax(scores, out=scores)

    def predict(self, rows: Rows, rule: DecisionRule | None, threads: int) -> Predictions:
        """The responses, with any flags that only this kind of model raises."""
        return Predictions(self.responses(rows, threads))

    # Showing

    def explain(
        self, instances: list["Instance"], rows: Rows, threads: int, /
    ) -> list["Explanation"]: ...

    def describe(self, context: "DescriptionContext", /) -> "Description": ...

    def notices(self, schema: Schema, classes: list[str]) -> list[str]:
        """What the user should be told of the fit that has just been made."""
        return []

    def formula(self) -> "Formula":
        """For export. A model that keeps its rows has none."""
        raise InputError(
            say(
                "The {name} model cannot be exported, because it needs its training rows. Fit one "
                "with --model scorecard, which keeps none.",
                name=self.settings.name,
            )
        )

    # Tuning and validation

    @property
    def chosen(self) -> dict[str, int]:
        """The hyperparameters that it was left to choose."""
        return {}

    def error_by_k(self, threads: int) -> KChoice | None:
        return None

    def settings_for(self, n_rows: int) -> Settings:
        """Settings that make the same choices again, on about this many of its rows."""
        return self.settings

    def out_of_fold(self, sample: Examples, threads: int, /) -> OutOfFold[Any] | None:
        """Predictions for this sample of its training rows, or for others if it has them ready."""
        record = cross_validate_model(self, sample, threads)
        return None if record is None else record.without_models()

    @property
    def out_of_bag(self) -> OutOfFold[Any] | None:
        """Out-of-fold predictions from its own fit, with positions, if they can set its rule."""
        return None

    def leave_one_out_predictions(self, threads: int) -> OutOfFold[Any] | None:
        """As `out_of_bag`, from a model that can leave a row out without being fitted again."""
        return None

    def with_fewer_ties(self) -> "Model | None":
        """A variant with more distinct probabilities, for a rule that this model cannot meet."""
        return None

    def pruned(self) -> "tuple[Model, list[np.ndarray]] | None":
        """The model without the category levels that it does not use, or None if it uses all.

        With it comes a mask of the levels kept, for each category column.
        """
        return None

    # Only for a model that keeps its training rows

    def map_reduce(
        self,
        title: str,
        measure: Callable[[Examples], Result],
        merge: Callable[[Result, Result], Result],
        /,
    ) -> Result:
        """One pass over the training rows, as in `Stream`."""
        raise TypeError(f"{self.settings.name} keeps no rows.")

    @property
    def nearest_rows(self) -> NearestRows | None:
        """For the flag that a row is far from all training rows. None if it cannot tell."""
        return None

    @property
    def row_distance(self) -> RowDistance | None:
        """None unless its rows are in memory."""
        return None

    @property
    def files(self) -> tuple[Path, ...]:
        """Where its rows are, if not in memory."""
        return ()

    def with_runner(self, runner: Runner) -> "Model":
        """The same model, which reads its `files` on this runner's workers."""
        return self
