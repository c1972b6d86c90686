"""Rows to learn from. Whatever is known about a row goes wherever the row does."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nearbayes.core.state import State, checked_array, require
from nearbayes.data.rows import Chosen, Rows, Shape


@dataclass(frozen=True, eq=False)
class Examples:
    rows: Rows
    labels: np.ndarray  # int32 class codes
    n_classes: int
    weights: np.ndarray | None = None  # all above 0
    groups: np.ndarray | None = None  # a code from 0 that the rows of one subject share
    row_numbers: np.ndarray | None = None  # where each was in its table, unless at 0, 1, 2, ...
    times: np.ndarray | None = None
    private: bool = False  # whether its arrays are known to be none that the user could change

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, chosen: Chosen) -> "Examples":
        beside = {name: array[chosen] for name, array in self._beside().items()}
        return Examples(self.rows[chosen], n_classes=self.n_classes, **beside)

    @staticmethod
    def joined(parts: Sequence["Examples"]) -> "Examples":
        """In new arrays, even if there is one part."""
        each = [part._beside() for part in parts]
        beside: dict[str, Any] = {
            name: np.concatenate([arrays[name] for arrays in each]) for name in each[0]
        }
        rows = Rows.joined([part.rows for part in parts])
        return Examples(rows, n_classes=parts[0].n_classes, **beside)

    @property
    def class_counts(self) -> np.ndarray:
        """Each class's rows, or their total weight."""
        return np.bincount(self.labels, self.weights, self.n_classes).astype(np.float64)

    @property
    def independent(self) -> bool:
        """Whether any row may be held out while all the others train."""
        return self.groups is None and self.times is None

    @property
    def plain(self) -> "Examples":
        """Without its texts."""
        return replace(self, rows=self.rows.with_bags()) if self.rows.bags else self

    def relative(self) -> "Examples":
        """Safe to keep, with weights that only say how rows compare: their mean is 1."""
        copy = self if self.private else Examples.joined([self])
        if self.weights is None or self.weights.min() == self.weights.max():
            return replace(copy, weights=None)
        # Rounded, so that neither the weights' unit nor the order of their sum leaves a trace.
        fractions, exponents = np.frexp(self.weights / self.weights.mean())
        return replace(copy, weights=np.ldexp(fractions.round(7), exponents).clip(1e-100))

    def tags(self) -> np.ndarray:
        """For a search: rows share one if they have the same label and weight."""
        if self.weights is None:
            return self.labels
        return np.unique(self.labels + 1j * self.weights, return_inverse=True)[1].astype(np.int32)

    def in_table(self, positions: np.ndarray) -> np.ndarray:
        """Where the rows at these positions were in their table."""
        return positions if self.row_numbers is None else self.row_numbers[positions]

    def state(self) -> State:
        """Groups and times matter only to fitting, so a file does not disclose them."""
        beside = {k: array for k, array in self._beside().items() if k not in ("groups", "times")}
        return self.rows.state() | beside

    @classmethod
    def restore(cls, state: State, shape: Shape) -> "Examples":
        labels = checked_array(state, "labels", np.int32, None)
        require(len(labels), "it has no rows")
        require(((labels >= 0) & (labels < shape.n_classes)).all(), "a label is out of range")
        types = {"weights": np.float64, "row_numbers": np.int64}
        beside: dict[str, Any] = {
            k: checked_array(state, k, t, len(labels)) for k, t in types.items() if k in state
        }
        weights = beside.get("weights", 1.0)
        require(np.all((weights > 0) & (weights < np.inf)), "a weight is out of range")
        return cls(Rows.restore(state, len(labels), shape), labels, shape.n_classes, **beside)

    def _beside(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}


def effective_rows(weights: np.ndarray | None, rows: int) -> float:
    """How many rows of equal weight would tell as much (Kish). It is never more than there are."""
    if weights is None:
        return rows
    shares = weights / weights.sum()
    return float(1 / (shares @ shares))
