"""What a user can choose about the automatic model, which is next to nothing."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING

from nearbayes.errors import InputError
from nearbayes.messages import say
from nearbayes.model.protocol import Settings
from nearbayes.state import State
from nearbayes.table.examples import Examples
from nearbayes.table.rows import Shape

if TYPE_CHECKING:
    from nearbayes.auto.model import AutoModel


@dataclass(frozen=True)
class AutoSettings(Settings):
    name = "auto"
    reads_blanks = True
    bytes_a_cell = 100

    random_state: int = 0

    def __post_init__(self) -> None:
        seed = self.random_state
        if isinstance(seed, bool) or not isinstance(seed, Integral) or not 0 <= int(seed) < 2**64:
            raise InputError(
                say(
                    "The seed (--seed, random_state) is {seed!r}. Give a whole number from 0 up.",
                    seed=seed,
                )
            )
        object.__setattr__(self, "random_state", int(seed))

    @classmethod
    def from_options(cls, given: Mapping[str, str], seed: int) -> "AutoSettings":
        return cls(seed)

    def fit(self, examples: Examples, threads: int) -> "AutoModel":
        from nearbayes.auto.model import AutoModel

        return AutoModel.fit(examples, self, threads)

    def restore(self, state: State, shape: Shape, home: Path) -> "AutoModel":
        from nearbayes.auto.model import AutoModel

        return AutoModel.restore(state, shape, self)
