"""Rows to learn from, with their target, sample weights, groups and times."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np

from nearbayes.core.codes import RowIndex, count_codes, dense_codes
from nearbayes.core.fields import Array, Known, OneOf, PackedStrings, Unsaved
from nearbayes.core.state import require
from nearbayes.data.rows import Rows
from nearbayes.data.target import ClassTarget, NumericTarget, Target, target_class

_METADATA = ("weights", "groups", "row_numbers", "times", "ids")
_MIN_WEIGHT = math.ulp(0.0)  # the smallest float above 0


def _count_rows(known: Known) -> int:
    return len(known.rows)


@dataclass(frozen=True, eq=False)
class Examples:
    """Indexing or joining examples does the same to every array, so that they stay aligned."""

    rows: Rows
    target: Annotated[Target, OneOf(target_class)] | None = None
    weights: Annotated[np.ndarray, Array(np.float64, _count_rows, low=_MIN_WEIGHT)] | None = None
    # A code from 0 that the rows of one subject share. Groups and times matter only to fitting, so
    # a model file does not disclose them.
    groups: Annotated[np.ndarray | None, Unsaved()] = None
    # Where each row was in the user's table. None means 0, 1, 2, ...
    row_numbers: Annotated[np.ndarray, Array(np.int64, _count_rows)] | None = None
    times: Annotated[np.ndarray | None, Unsaved()] = None
    # The text of each row's identifier, or "". It is only ever shown.
    ids: Annotated[np.ndarray, PackedStrings()] | None = None
    owns_data: Annotated[bool, Unsaved()] = False  # True if the user can change none of its arrays

    def __len__(self) -> int:
        return len(self.rows if self.target is None else self.target)

    def __getitem__(self, index: RowIndex) -> "Examples":
        target = None if self.target is None else self.target[index]
        metadata = {name: array[index] for name, array in self._metadata().items()}
        return Examples(self.rows[index], target, **metadata)

    @staticmethod
    def joined(parts: Sequence["Examples"]) -> "Examples":
        """In new arrays, even if there is only one part."""
        rows = Rows.joined([part.rows for part in parts])
        targets = [part.target for part in parts if part.target is not None]
        target = targets[0].joined(targets[1:]) if targets else None
        metadata: dict[str, Any] = {
            name: np.concatenate([getattr(part, name) for part in parts])
            for name in parts[0]._metadata()
        }
        return Examples(rows, target, **metadata)

    @property
    def strata(self) -> np.ndarray:
        """A code for each row, to stratify by. Without a target, all rows are in one stratum."""
        return np.zeros(len(self), np.int32) if self.target is None else self.target.strata

    @property
    def n_strata(self) -> int:
        return 1 if self.target is None else self.target.n_strata

    @property
    def target_codes(self) -> np.ndarray:
        """A code that rows share if their target values are equal, or if there is no target."""
        return self.strata if self.target is None else self.target.value_codes

    @property
    def is_regression(self) -> bool:
        return isinstance(self.target, NumericTarget)

    @property
    def y(self) -> np.ndarray:
        """The target's values: class codes or numbers."""
        if self.target is None:
            raise TypeError("These examples have no target.")
        return self.target.values

    @property
    def labels(self) -> np.ndarray:
        """The int32 class codes. Only for code that is about classes."""
        return self._class_target.values

    @property
    def n_classes(self) -> int:
        return self._class_target.n_classes

    @property
    def class_counts(self) -> np.ndarray:
        """The number of rows in each class, or their total weight."""
        if self.weights is None:
            return count_codes(self.labels, self.n_classes).astype(np.float64)
        return np.bincount(self.labels, self.weights, self.n_classes).astype(np.float64)

    @property
    def independent(self) -> bool:
        """Whether any row may be held out while all the others train."""
        return self.groups is None and self.times is None

    @property
    def without_bags(self) -> "Examples":
        """With only the number and category columns."""
        return replace(self, rows=self.rows.with_bags()) if self.rows.bags else self

    def with_normalized_weights(self) -> "Examples":
        """A copy that a model may keep, whose weights have mean 1, or are None if all are equal."""
        copy = self if self.owns_data else Examples.joined([self])
        if self.weights is None or self.weights.min() == self.weights.max():
            return replace(copy, weights=None)
        # Rounded, so that neither the weights' unit nor the order of their sum leaves a trace.
        mantissas, exponents = np.frexp(self.weights / self.weights.mean())
        return replace(copy, weights=np.ldexp(mantissas.round(7), exponents).clip(1e-100))

    def tags(self) -> np.ndarray:
        """A code that rows share if they have the same target value and the same weight.

        A neighbour search merges equal rows only if their tags are equal too.
        """
        if self.weights is None:
            return self.target_codes
        return dense_codes(self.target_codes + 1j * self.weights).astype(np.int32)

    def row_numbers_of(self, positions: np.ndarray) -> np.ndarray:
        """Where the rows at these positions were in the user's table."""
        return positions if self.row_numbers is None else self.row_numbers[positions]

    def validate(self, known: Known) -> None:
        require(len(self.rows), "it has no rows")
        # Every model that keeps its rows predicts from their target.
        require(self.target is not None, "its rows have no target")
        is_regression = known.task == "regress"
        require(self.is_regression == is_regression, "its rows have another kind of target")
        require(len(self) == len(self.rows), "its target and its rows differ in length")
        require(self.ids is None or len(self.ids) == len(self), "an identifier is missing")

    @property
    def _class_target(self) -> ClassTarget:
        if not isinstance(self.target, ClassTarget):
            raise TypeError("These examples have no classes.")
        return self.target

    def _metadata(self) -> dict[str, Any]:
        arrays = {name: getattr(self, name) for name in _METADATA}
        return {name: array for name, array in arrays.items() if array is not None}


def effective_sample_size(weights: np.ndarray | None, n_rows: int) -> float:
    """Kish's formula: how many rows of equal weight would estimate a mean as precisely."""
    if weights is None:
        return n_rows
    fractions = weights / weights.sum()
    return float(1 / (fractions @ fractions))
