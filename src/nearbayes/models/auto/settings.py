"""What a user can choose about the automatic model, which is next to nothing."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from nearbayes.core.state import State
from nearbayes.data.examples import Examples
from nearbayes.data.rows import Shape
from nearbayes.models.protocol import Settings, checked_seed

if TYPE_CHECKING:
    from nearbayes.models.auto.model import AutoModel


@dataclass(frozen=True)
class AutoSettings(Settings):
    name = "auto"
    reads_blanks = True
    bytes_a_cell = 100

    random_state: int = 0

    def __post_init__(self) -> None:
        object.__setattr__(self, "random_state", checked_seed(self.random_state))

    @classmethod
    def from_options(cls, given: Mapping[str, str], seed: int) -> "AutoSettings":
        return cls(seed)

    def fit(self, examples: Examples, threads: int) -> "AutoModel":
        from nearbayes.models.auto.model import AutoModel

        return AutoModel.fit(examples, self, threads)

    def restore(self, state: State, shape: Shape, home: Path) -> "AutoModel":
        from nearbayes.models.auto.model import AutoModel

        return AutoModel.restore(state, shape, self)
