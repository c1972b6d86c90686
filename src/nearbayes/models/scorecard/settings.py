"""The scorecard's settings. It tunes itself, so there is only the seed."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from nearbayes.core.state import State
from nearbayes.data.examples import Examples
from nearbayes.data.target import Task
from nearbayes.models.protocol import Settings, Stream, checked_seed

if TYPE_CHECKING:
    from nearbayes.models.scorecard.model import ScorecardModel


@dataclass(frozen=True)
class ScorecardSettings(Settings):
    name = "scorecard"
    uses_missingness = True
    can_stream = True

    random_state: int = 0

    def __post_init__(self) -> None:
        object.__setattr__(self, "random_state", checked_seed(self.random_state))

    @classmethod
    def from_options(cls, given: Mapping[str, str], seed: int) -> "ScorecardSettings":
        return cls(seed)

    def fit(self, examples: Examples, threads: int) -> "ScorecardModel":
        return _model_class().fit(examples, self, threads)

    def fit_stream(self, stream: Stream, folder: Path | None) -> "ScorecardModel":
        return _model_class().fit_stream(stream, self)

    def model_class(self, state: State, task: Task) -> type["ScorecardModel"]:
        return _model_class()


def _model_class() -> type["ScorecardModel"]:
    from nearbayes.models.scorecard.model import ScorecardModel

    return ScorecardModel
