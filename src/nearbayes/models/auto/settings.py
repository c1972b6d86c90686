"""The automatic model's settings. It tunes itself, so there is only the seed."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from nearbayes.core.state import State
from nearbayes.data.examples import Examples
from nearbayes.data.target import Task
from nearbayes.models.protocol import Settings, checked_seed

if TYPE_CHECKING:
    from nearbayes.models.auto.classification import AutoClassification
    from nearbayes.models.auto.model import AutoModel
    from nearbayes.models.auto.regression import AutoRegression


@dataclass(frozen=True)
class AutoSettings(Settings):
    name = "auto"
    uses_missingness = True
    bytes_per_cell = 100

    random_state: int = 0

    def __post_init__(self) -> None:
        object.__setattr__(self, "random_state", checked_seed(self.random_state))

    @classmethod
    def from_options(cls, given: Mapping[str, str], seed: int) -> "AutoSettings":
        return cls(seed)

    def fit(self, examples: Examples, threads: int) -> "AutoModel":
        return _model_class(examples.is_regression).fit(examples, self, threads)

    def model_class(self, state: State, task: Task) -> type["AutoModel"]:
        return _model_class(task == "regress")


def _model_class(is_regression: bool) -> "type[AutoClassification | AutoRegression]":
    if is_regression:
        from nearbayes.models.auto.regression import AutoRegression

        return AutoRegression
    from nearbayes.models.auto.classification import AutoClassification

    return AutoClassification
