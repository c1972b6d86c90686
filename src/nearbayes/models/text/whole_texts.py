"""Scores from the targets of a text's exact copies, by target encoding of the text's hash.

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
from nearbayes.models.text.distinct import smoothed_scores, sum_targets
from nearbayes.models.text.naive_bayes import PRIOR_STRENGTH
from nearbayes.text.matrix import SORTED_KEYS, SparseArray, find_keys, look_up_rows, one_hot

_BLANK_HASH = 0


def _n_sums(known: Known) -> int:
    return 2 if known.task == "regress" else known.n_classes


@dataclass(frozen=True, eq=False)
class BoilerplateTexts:
    """The blank, and texts that very many rows have, such as "no comment"."""

    hashes: Annotated[np.ndarray, SORTED_KEYS]
    # A row of scores for each hash, and a last one for every other text.
    table: Annotated[np.ndarray, Array(float, lambda known: len(known.hashes) + 1, "n_outputs")]

    @classmethod
    def fit(cls, hashes: np.ndarray, examples: Examples) -> "BoilerplateTexts":
        boilerplate = boilerplate_hashes(hashes)
        n_groups = len(boilerplate) + 1
        groups = find_keys(boilerplate, hashes) % n_groups
        assert examples.target is not None
        sums = sum_targets(examples.target, effective_weights(examples), groups, n_groups).toarray()
        prior = None
        if not examples.is_regression:
            prior = (sums.sum(axis=0) + 1e-9) / (sums.sum() + 1e-9 * examples.n_classes)
        table = smoothed_scores(sums, PRIOR_STRENGTH, prior)
        return cls(boilerplate, table.round(6) + 0.0)  # Adding 0 turns -0.0 into 0.0.

    def scores(self, hashes: np.ndarray) -> np.ndarray:
        """(rows, outputs). A blank scores 0 if training had none."""
        positions = find_keys(self.hashes, hashes)
        is_informative = (positions >= 0) | (hashes != _BLANK_HASH)
        return self.table[positions] * is_informative[:, None]


@dataclass(frozen=True, eq=False)
class RepeatedTexts:
    """The other texts that two rows or more have.

    Folds keep a text's copies together, so this source is validated by leave-one-out.
    """

    hashes: Annotated[np.ndarray, SORTED_KEYS]
    # As `sum_targets` gives them.
    counts: Annotated[csr_array, SparseArray(lambda known: len(known.hashes), _n_sums)]
    prior: Annotated[np.ndarray, Array(float, "n_classes", low=0)] | None  # None for a number

    @classmethod
    def fit(cls, hashes: np.ndarray, examples: Examples) -> "RepeatedTexts":
        distinct, texts, n_copies = np.unique(hashes, return_inverse=True, return_counts=True)
        kept = np.flatnonzero((n_copies > 1) & ~np.isin(distinct, boilerplate_hashes(hashes)))
        rows_by_text = one_hot(texts, None, len(distinct)).T.tocsr()
        counts = (rows_by_text @ _sums_by_row(examples))[kept]
        counts.data = counts.data.round(9)
        if examples.is_regression:
            return cls(distinct[kept], counts, None)
        class_counts = examples.class_counts.round(6) + 0.5
        return cls(distinct[kept], counts, class_counts / class_counts.sum())

    def scores(self, hashes: np.ndarray, left_out: Examples | None = None) -> np.ndarray:
        """(rows, outputs). If these are training rows, `left_out` has them, to be subtracted."""
        counts = look_up_rows(self.counts, self.hashes, hashes)
        if left_out is not None:
            # A row whose text is not among them has nothing to be subtracted from.
            is_repeated = find_keys(self.hashes, hashes) >= 0
            counts -= _sums_by_row(left_out).toarray() * is_repeated[:, None]
        return smoothed_scores(counts, 1.0, self.prior)

    def validate(self, known: Known) -> None:
        require((self.prior is None) == (known.task == "regress"), "its prior is of another task")
        if self.prior is None:
            require((self.counts.toarray()[:, 0] >= 0).all(), "its counts are out of range")
        else:
            require(self.prior.all(), "its counts are out of range")


def _sums_by_row(examples: Examples) -> csr_array:
    weights = np.ones(len(examples)) if examples.weights is None else examples.weights
    assert examples.target is not None
    return sum_targets(examples.target, weights, np.arange(len(examples)), len(examples))
