"""What a model learns to predict: one value for each row."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, ClassVar, Literal, Self

import numpy as np

from nearbayes.core.codes import RowIndex, dense_codes
from nearbayes.core.fields import Array, Shared

Task = Literal["classify", "regress"]


@dataclass(frozen=True, eq=False)
class Target(ABC):
    """Code that only divides or compares rows reads `strata`, and so serves any kind of target."""

    name: ClassVar[str]  # in a model file

    values: np.ndarray  # (n_rows,)

    @property
    @abstractmethod
    def n_outputs(self) -> int:
        """How many raw scores a model gives for each row."""

    @property
    @abstractmethod
    def strata(self) -> np.ndarray:
        """(n_rows,) int32 codes from 0. Folds and samples keep the proportions of the strata."""

    @property
    @abstractmethod
    def n_strata(self) -> int: ...

    @property
    @abstractmethod
    def value_codes(self) -> np.ndarray:
        """(n_rows,) int32 codes from 0, which rows share only if their values are equal."""

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, index: RowIndex) -> Self:
        return replace(self, values=self.values[index])

    def joined(self, others: Sequence[Self]) -> Self:
        """A copy, with the others' rows below."""
        return replace(self, values=np.concatenate([part.values for part in (self, *others)]))


@dataclass(frozen=True, eq=False)
class ClassTarget(Target):
    """The code of each row's class. Some of the classes may have no rows."""

    name: ClassVar[str] = "classes"

    values: Annotated[np.ndarray, Array(np.int32, None, low=0, below="n_classes")]
    n_classes: Annotated[int, Shared()]

    @property
    def n_outputs(self) -> int:
        return self.n_classes

    @property
    def strata(self) -> np.ndarray:
        return self.values

    @property
    def n_strata(self) -> int:
        return self.n_classes

    @property
    def value_codes(self) -> np.ndarray:
        return self.values


@dataclass(frozen=True, eq=False)
class NumericTarget(Target):
    """A finite number for each row, in the user's unit.

    All its rows are in one stratum, so the samples and summaries of different batches can merge.
    """

    name: ClassVar[str] = "numbers"

    values: Annotated[np.ndarray, Array(np.float64, None)]

    @property
    def n_outputs(self) -> int:
        return 1

    @property
    def strata(self) -> np.ndarray:
        return np.zeros(len(self), np.int32)

    @property
    def n_strata(self) -> int:
        return 1

    @cached_property
    def value_codes(self) -> np.ndarray:
        """The dense rank of each value, which no change of unit alters."""
        return dense_codes(self.values).astype(np.int32)


def target_class(name: str) -> type[Target]:
    """The kind of target that a model file names."""
    kinds: tuple[type[Target], ...] = (ClassTarget, NumericTarget)
    return {kind.name: kind for kind in kinds}[name]
