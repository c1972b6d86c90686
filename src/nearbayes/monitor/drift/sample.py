"""A bounded sample that merges: the distinct rows with the smallest keys, and their copies.

Neither the order of the rows nor how they were divided has a say in it. A table that fits is kept
whole. A sample stays in memory, and is never saved.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from nearbayes.data.examples import Examples
from nearbayes.data.hashing import row_keys
from nearbayes.data.rows import Rows
from nearbayes.data.schema import Schema
from nearbayes.monitor.drift.design_effect import IntraclassCorrelation

CELLS = 1 << 19
FEWEST_ROWS, MOST_ROWS = 2000, 1 << 15
_CELLS_A_BAG = 100
LAST_KEY = 2**64 - 1
_LABEL_BITS = np.uint64(2**14 - 1)  # Left clear in a key, so that a class code can be added.


@dataclass(frozen=True, eq=False)
class RowSample:
    rows: Rows
    labels: np.ndarray
    keys: np.ndarray  # rising
    copies: np.ndarray
    weights: np.ndarray  # of all a row's copies
    cutoff: int  # It has every row of the table whose key is at most this.
    table_rows: int
    table_weight: float
    weight_norm: float  # the root of the sum of the squares of the table's weights
    likeness: IntraclassCorrelation | None = None  # if its rows are in groups

    @classmethod
    def of(
        cls, examples: Examples, schema: Schema, threads: int = 1, cutoff: int = LAST_KEY
    ) -> "RowSample":
        """`cutoff` may be that of a sample that this one will be merged with."""
        keys = row_keys(examples.rows, schema, threads)
        keys &= ~_LABEL_BITS
        count, ones = len(keys), np.broadcast_to(1.0, len(keys))
        weights, total, norm = ones, float(count), math.sqrt(count)
        if examples.weights is not None and count:
            weights, total = examples.weights, float(examples.weights.sum())
            norm = total * float(np.linalg.norm(weights / (total or 1)))
        totals = count, total, norm, IntraclassCorrelation.of(examples)
        whole = cls(examples.rows, examples.labels, keys, ones, weights, LAST_KEY, *totals)
        # Sorting every key would take longer than fitting does, so first try the likely few.
        share = 1.1 * whole._room / max(count, 1)
        while share < cutoff / LAST_KEY:
            if (found := whole._up_to(tried := int(share * LAST_KEY))).cutoff < tried:
                return found
            share *= max(1.5, 1.2 * whole._room / max(len(found.keys), 1))
        return whole._up_to(cutoff)

    def merged(self, other: "RowSample") -> "RowSample":
        likeness, rows = self.likeness or other.likeness, self.table_rows + other.table_rows
        if self.likeness and other.likeness:
            likeness = self.likeness.blended(other.likeness, other.table_rows / rows)
        both = RowSample(
            Rows.joined([self.rows, other.rows]),
            np.append(self.labels, other.labels),
            np.append(self.keys, other.keys),
            np.append(self.copies, other.copies),
            np.append(self.weights, other.weights),
            min(self.cutoff, other.cutoff),
            rows,
            self.table_weight + other.table_weight,
            math.hypot(self.weight_norm, other.weight_norm),
            likeness,
        )
        return both._up_to(both.cutoff)

    def recoded(
        self, class_map: np.ndarray, level_maps: list[np.ndarray], levels: tuple[int, ...]
    ) -> "RowSample":
        """Each map gives the new code of every old one."""
        codes = self.rows.codes
        if levels != self.rows.levels:
            moved = (np.append(new, -1)[old] for new, old in zip(level_maps, codes.T, strict=True))
            codes = np.column_stack(list(moved)).astype(np.int32)
        labels = class_map[self.labels].astype(np.int32)
        return replace(
            self, rows=Rows.of(self.rows.numbers, codes, levels, bags=self.rows.bags), labels=labels
        )

    @property
    def shares(self) -> np.ndarray:
        return self.weights / self.weights.sum()

    @property
    def size(self) -> float:
        """How many independent rows of equal weight would say as much."""
        lumpiness = float(np.square(self.shares).sum())
        # A row that fills much of the table is in the sample with all its copies, or with none.
        found = self.copies.sum() / self._share_of_keys / self.table_rows
        missed = max(0.0, 1 - found - 4 * math.sqrt(lumpiness))
        sampling = (1 - self._share_of_keys) * lumpiness + missed**2
        return 1 / ((self.weight_norm / self.table_weight) ** 2 + sampling)

    @property
    def repetition(self) -> float:
        """The chance that two of the table's rows are equal in every cell."""
        copies = np.bincount(np.unique(self.keys, return_inverse=True)[1], self.copies)
        pairs = self.table_rows * (self.table_rows - 1)
        return min(1.0, float(copies @ (copies - 1)) / self._share_of_keys / max(pairs, 1))

    def drawn(self, most: int) -> tuple[Rows, np.ndarray]:
        """Rows of equal weight and their labels, at even steps through the weights."""
        count = min(most, round(self.copies.sum()))
        chosen = np.cumsum(self.shares).searchsorted((np.arange(count) + 0.5 - 1e-6) / count)
        return self.rows[chosen], self.labels[chosen]

    def examples(self, n_classes: int) -> Examples:
        """Its rows and weights. Copies are rows again, so that folds can part them."""
        repeats = np.ceil(self.copies * min(1, MOST_ROWS / self.copies.sum())).astype(np.intp)
        chosen = np.repeat(np.arange(len(repeats)), repeats)
        weights = (self.weights / repeats)[chosen]
        unweighted = (weights == 1).all()
        return Examples(
            self.rows[chosen], self.labels[chosen], n_classes, None if unweighted else weights
        )

    @property
    def _share_of_keys(self) -> float:
        return self.cutoff / LAST_KEY

    @property
    def _room(self) -> int:
        width = self.rows.n_dense + _CELLS_A_BAG * len(self.rows.bags)
        return min(max(CELLS // width, FEWEST_ROWS), MOST_ROWS)

    def _up_to(self, cutoff: int) -> "RowSample":
        """The distinct rows up to this key, or to a lower one if there is no room for them."""
        inside = np.flatnonzero(self.keys <= np.uint64(cutoff))
        distinct, places = np.unique(
            self.keys[inside] + self.labels[inside].astype(np.uint64), return_inverse=True
        )
        keys, chosen = distinct & ~_LABEL_BITS, np.empty(len(distinct), np.intp)
        chosen[places] = inside
        if len(keys) > self._room:
            cutoff = int(keys[self._room - 1])
        kept = slice(keys.searchsorted(np.uint64(cutoff), side="right"))
        rows = self.rows[chosen[kept]]
        return replace(
            self,
            rows=Rows.joined([rows]) if rows.bags else rows,  # It lets go of the other rows' texts.
            labels=self.labels[chosen[kept]],
            keys=keys[kept],
            copies=np.bincount(places, self.copies[inside])[kept],
            weights=np.bincount(places, self.weights[inside])[kept],
            cutoff=cutoff,
        )
