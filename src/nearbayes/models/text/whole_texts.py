"""Scores from the labels of a text's exact copies, by target encoding of the text's hash.

The other sources count a repeated text once, and so say too little about it.
"""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from scipy.sparse import csr_array

from nearbayes.core.fields import Array, Known
from nearbayes.core.state import require
from nearbayes.data.duplicates import boilerplate_hashes
from nearbayes.data.examples import Examples
from nearbayes.models.blend import effective_weights
from nearbayes.models.text.distinct import centered
from nearbayes.models.text.naive_bayes import PRIOR_STRENGTH
from nearbayes.text.matrix import SORTED_KEYS, SparseArray, find_keys, look_up_rows, one_hot

_BLANK_HASH = 0


@dataclass(frozen=True, eq=False)
class BoilerplateTexts:
    """The blank, and texts that very many rows have, such as "no comment"."""

    hashes: Annotated[np.ndarray, SORTED_KEYS]
    # A row of scores for each hash, and a last one for every other text.
    table: Annotated[np.ndarray, Array(float, lambda known: len(known.hashes) + 1, "n_classes")]

    @classmethod
    def fit(cls, hashes: np.ndarray, examples: Examples) -> "BoilerplateTexts":
        boilerplate = boilerplate_hashes(hashes)
        counts = np.zeros((len(boilerplate) + 1, examples.n_classes))
        cells = (find_keys(boilerplate, hashes), examples.labels)
        np.add.at(counts, cells, effective_weights(examples))
        prior = (counts.sum(axis=0) + 1e-9) / (counts.sum() + 1e-9 * examples.n_classes)
        table = centered(np.log1p(counts / (PRIOR_STRENGTH * prior)))
        return cls(boilerplate, table.round(6) + 0.0)  # Adding 0 turns -0.0 into 0.0.

    def scores(self, hashes: np.ndarray) -> np.ndarray:
        """(rows, classes). A blank scores 0 if training had none."""
        positions = find_keys(self.hashes, hashes)
        is_informative = (positions >= 0) | (hashes != _BLANK_HASH)
        return self.table[positions] * is_informative[:, None]


@dataclass(frozen=True, eq=False)
class RepeatedTexts:
    """The other texts that two rows or more have.

    Folds keep a text's copies together, so this source is validated by leave-one-out.
    """

    hashes: Annotated[np.ndarray, SORTED_KEYS]
    counts: Annotated[csr_array, SparseArray(lambda known: len(known.hashes), "n_classes")]
    prior: Annotated[np.ndarray, Array(float, "n_classes", low=0)]

    @classmethod
    def fit(cls, hashes: np.ndarray, examples: Examples) -> "RepeatedTexts":
        distinct, texts, n_copies = np.unique(hashes, return_inverse=True, return_counts=True)
        kept = np.flatnonzero((n_copies > 1) & ~np.isin(distinct, boilerplate_hashes(hashes)))
        rows_by_text = one_hot(texts, None, len(distinct)).T.tocsr()
        counts = (rows_by_text @ _label_weights(examples))[kept]
        counts.data = counts.data.round(9)
        class_counts = examples.class_counts.round(6) + 0.5
        return cls(distinct[kept], counts, class_counts / class_counts.sum())

    def scores(self, hashes: np.ndarray, left_out: Examples | None = None) -> np.ndarray:
        """(rows, classes). If these are training rows, `left_out` has them, to be subtracted."""
        counts = look_up_rows(self.counts, self.hashes, hashes)
        if left_out is not None:
            counts -= _label_weights(left_out).toarray()
        return centered(np.log1p(counts.clip(0) / self.prior))

    def validate(self, known: Known) -> None:
        require(self.prior.all(), "its counts are out of range")


def _label_weights(examples: Examples) -> csr_array:
    return one_hot(examples.labels, examples.weights, examples.n_classes)
