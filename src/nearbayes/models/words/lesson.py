"""The texts to learn from, each counted once however many rows repeat it."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from nearbayes.data.examples import Examples, effective_sample_size
from nearbayes.text.bag import Tokens


class Lesson(NamedTuple):
    """In the order of the texts' keys, which is as good as random and owes nothing to the rows'."""

    tokens: Tokens  # each is 1, and the keys are sorted
    shares: csr_array  # (texts, classes): how each text's worth is divided among its labels
    places: np.ndarray  # for each row, its text, or -1

    @classmethod
    def of(cls, tokens: Tokens, keys: np.ndarray, examples: Examples) -> "Lesson":
        rows = np.flatnonzero(tokens.sizes)
        _, firsts, texts, copies = np.unique(
            keys[rows], return_index=True, return_inverse=True, return_counts=True
        )
        weights = np.ones(len(rows)) if examples.weights is None else examples.weights[rows]
        if examples.weights is not None and len(rows):
            worth = np.bincount(texts, weights) / copies
            weights = weights * (effective_sample_size(worth, len(worth)) / worth.sum())
        cells = weights / copies[texts], (texts, examples.labels[rows])
        shares = csr_array(cells, (len(firsts), examples.n_classes))
        shares.data = shares.data.round(9)
        distinct = Tokens(tokens.matrix[rows[firsts]], tokens.keys)
        places = np.full(len(keys), -1)
        places[rows] = texts
        return cls(distinct.only(distinct.holders > 0).ones(), shares, places)

    @property
    def prior(self) -> np.ndarray:
        """Half a text is added to each class, since a fold may lack one."""
        counts = self.shares.sum(axis=0) + 0.5
        return counts / counts.sum()
