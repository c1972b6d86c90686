"""The cosine between texts. A text is its set of tokens, each weighted by how rare it is.

Weights are whole numbers, so every sum is exact. Equal texts then have a cosine of exactly 1, and
neither the order of rows nor the way a product is computed can split a tie.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from nearbayes.core.state import State, checked_counts, require
from nearbayes.text.bag import Tokens, restored_keys

_STEPS = 16  # of a weight, in one unit of log rarity
_COMMON = 1 / 16  # A token in this share of the texts is quicker in a dense product.
_DENSE_CELLS = 1 << 24


@dataclass(frozen=True)
class Rarity:
    keys: np.ndarray  # sorted
    holders: np.ndarray  # how many texts have each
    texts: int

    @classmethod
    def of(cls, tokens: Tokens) -> "Rarity":
        tokens = tokens.only(tokens.holders > 0)
        return cls(tokens.keys, tokens.holders * 1.0, int(np.count_nonzero(tokens.sizes)))

    def merged(self, other: "Rarity") -> "Rarity":
        keys, places = np.unique(np.append(self.keys, other.keys), return_inverse=True)
        holders = np.bincount(places, np.append(self.holders, other.holders), len(keys))
        return Rarity(keys, holders, self.texts + other.texts)

    def squares(self, holders: np.ndarray | int) -> np.ndarray:
        return np.square(np.rint(_STEPS * (1 + np.log((1 + self.texts) / (1 + holders)))))

    def weighed(self, tokens: Tokens) -> "Weighed":
        known = tokens.among(self.keys)
        known.data = self.squares(self.holders[known.indices])
        unknown = tokens.sizes - np.diff(known.indptr)
        return Weighed(known, known.sum(axis=1) + unknown * self.squares(0))

    @classmethod
    def restore(cls, state: State) -> "Rarity":
        keys = restored_keys(state)
        holders = checked_counts(state, "holders", len(keys))
        require(holders.max(initial=0) <= state["texts"], "its counts are out of range")
        return cls(keys, holders, int(state["texts"]))


class Weighed(NamedTuple):
    squares: csr_array  # of the weights of each text's known tokens
    lengths: np.ndarray  # squared, with the unknown tokens too

    def at(self, chosen: slice) -> "Weighed":
        return Weighed(self.squares[chosen], self.lengths[chosen])


class CosineDistances:
    """From any texts to some fixed ones."""

    def __init__(self, rarity: Rarity, tokens: Tokens) -> None:
        squares, lengths = rarity.weighed(tokens)
        holders, self._lengths = squares.T.tocsr(), lengths.clip(1)
        holders.data[:] = 1
        # A common token's weight is at most 16 (1 + ln 16) < 64, so 2^12 squares sum to under 2^24,
        # and float32 is exact.
        common = np.flatnonzero(rarity.holders > _COMMON * rarity.texts)
        self._common = common[: min(_DENSE_CELLS // max(len(lengths), 1), 1 << 12)]
        self._dense = holders[self._common].astype(np.float32).toarray()
        sizes = np.diff(holders.indptr)
        holders.data[np.isin(np.arange(len(sizes)), self._common).repeat(sizes)] = 0
        holders.eliminate_zeros()
        self._rare = holders
        self._postings = holders.indptr.astype(np.int64), holders.indices.astype(np.uint32)

    def __len__(self) -> int:
        return len(self._lengths)

    def __call__(self, queries: Weighed, compiled: bool) -> np.ndarray:
        """(queries, fixed texts). A query with no token is at 0, and any other such text at 1."""
        squares, lengths = queries
        common = squares[:, self._common].astype(np.float32).toarray() @ self._dense
        if compiled:
            from nearbayes.kernels.pairs import cosine_distances

            out = np.empty(common.shape)
            own = squares.indptr.astype(np.int64), squares.indices.astype(np.int64), squares.data
            cosine_distances(*own, *self._postings, common, lengths, self._lengths, out)
            return out
        products = (squares @ self._rare).toarray()
        products += common
        # The root of a rounded square is the number itself, so equal texts are at exactly 0.
        products /= np.sqrt(np.outer(lengths.clip(1), self._lengths))
        return np.subtract(lengths.clip(max=1)[:, None], products, out=products)
