"""What the labels of a text's copies say about one more copy.

Its words count once, and the folds keep its copies together, so neither can vouch for this.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from nearbayes.core.state import State, checked_counts, require
from nearbayes.data.duplicates import boilerplate_hashes
from nearbayes.data.examples import Examples
from nearbayes.text.bag import by_class, matrix_state, restored_keys, restored_matrix
from nearbayes.text.ragged import places_among


@dataclass(frozen=True, eq=False)
class RepeatedTexts:
    keys: np.ndarray  # sorted; no stock text is among them
    counts: csr_array  # (keys, classes)
    prior: np.ndarray

    @classmethod
    def fit(cls, keys: np.ndarray, examples: Examples) -> "RepeatedTexts":
        distinct, places, copies = np.unique(keys, return_inverse=True, return_counts=True)
        kept = np.flatnonzero((copies > 1) & ~np.isin(distinct, boilerplate_hashes(keys)))
        classes = by_class(examples.labels, examples.weights, examples.n_classes)
        counts = (by_class(places, None, len(distinct)).T.tocsr() @ classes)[kept]
        counts.data, totals = counts.data.round(9), examples.class_counts.round(6) + 0.5
        return cls(distinct[kept], counts, totals / totals.sum())

    def evidence(self, keys: np.ndarray, left_out: Examples | None = None) -> np.ndarray:
        """`left_out` has these rows, if they are training rows that must not count themselves."""
        places, counts = places_among(self.keys, keys), np.zeros((len(keys), len(self.prior)))
        counts[places >= 0] = self.counts[places[places >= 0]].toarray()
        if left_out:
            counts -= by_class(left_out.labels, left_out.weights, left_out.n_classes).toarray()
        evidence = np.log1p(counts.clip(0) / self.prior)
        return evidence - evidence.mean(axis=1, keepdims=True)

    def state(self) -> State:
        return {"keys": self.keys, "prior": self.prior, **matrix_state(self.counts)}

    @classmethod
    def restore(cls, state: State, n_classes: int) -> "RepeatedTexts":
        keys, prior = restored_keys(state), checked_counts(state, "prior", n_classes)
        require(prior.all(), "its counts are out of range")
        return cls(keys, restored_matrix(state, len(keys), n_classes), prior)
