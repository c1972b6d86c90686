"""Sizes as tokens. In a sparse matrix's fuller columns, being there at all says little."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, hstack

from nearbayes.core.state import State, checked_array
from nearbayes.text.bag import Bag, Tokens, restored_keys

FULL = 0.25  # the share of the rows
RANGES = 8
_SHIFT = np.uint64(40)  # A range's number goes in its column's key, above the column's own.


@dataclass(frozen=True, eq=False)
class Magnitudes:
    keys: np.ndarray  # sorted: of the full columns
    cuts: np.ndarray  # (keys, RANGES - 1)

    @classmethod
    def fit(cls, bag: Bag) -> "Magnitudes":
        if bag.kind == "text":
            return cls(np.empty(0, np.uint64), np.empty((0, RANGES - 1)))
        matrix, keys = bag.tokens.only(bag.tokens.holders >= FULL * len(bag))
        columns = matrix.tocsc()
        values = np.split(columns.data, columns.indptr[1:])[:-1]
        cuts = np.reshape(
            [np.sort(own)[len(own) * np.arange(1, RANGES) // RANGES] for own in values],
            (-1, RANGES - 1),
        )
        varied = np.array([own.min() < own.max() for own in values], bool)
        return cls(keys[varied], cuts[varied])

    def tokens(self, bag: Bag) -> Tokens:
        """The bag's own, and one for the range of each value in a full column."""
        if not len(self.keys):
            return bag.tokens
        full = bag.tokens.among(self.keys)
        ranges = sum(full.data >= cut[full.indices] for cut in self.cuts.T)
        arrays = full.data, full.indices * RANGES + ranges, full.indptr
        more = csr_array(arrays, (len(bag), len(self.keys) * RANGES))
        keys = self.keys[:, None] + (np.arange(1, RANGES + 1, dtype=np.uint64) << _SHIFT)
        return Tokens(hstack([bag.tokens.matrix, more], "csr"), np.append(bag.tokens.keys, keys))

    def sources(self, keys: np.ndarray) -> np.ndarray:
        """The bag's own token that each of these comes from."""
        return keys % (np.uint64(1) << _SHIFT) if len(self.keys) else keys

    @classmethod
    def restore(cls, state: State) -> "Magnitudes":
        keys = restored_keys(state)
        return cls(keys, checked_array(state, "cuts", np.float64, len(keys), RANGES - 1))
