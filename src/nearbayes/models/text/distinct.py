"""The training texts, each counted once however many rows repeat it."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from nearbayes.data.examples import Examples, effective_sample_size
from nearbayes.text.matrix import TokenMatrix


class DistinctTexts(NamedTuple):
    """In the order of their hashes, which is as good as random and ignores the rows' order."""

    tokens: TokenMatrix  # binary, with sorted keys that all occur
    label_weights: csr_array  # (texts, classes): each text's weight, divided among its labels
    text_of_row: np.ndarray  # -1 for a row with no token
    first_rows: np.ndarray  # by text

    @classmethod
    def of(
        cls,
        tokens: TokenMatrix,
        hashes: np.ndarray,
        examples: Examples,
        filled: np.ndarray | None = None,
    ) -> "DistinctTexts":
        """`filled` is a mask of the rows that count. By default, those with a token do."""
        rows = np.flatnonzero(tokens.sizes if filled is None else filled)
        _, first_rows, texts, n_copies = np.unique(
            hashes[rows], return_index=True, return_inverse=True, return_counts=True
        )
        weights = np.ones(len(rows))
        if examples.weights is not None and len(rows):
            # A text has the mean weight of its rows. Those total the effective sample size.
            weights = examples.weights[rows]
            text_weights = np.bincount(texts, weights) / n_copies
            effective_size = effective_sample_size(text_weights, len(text_weights))
            weights = weights * (effective_size / text_weights.sum())
        coordinates = (texts, examples.labels[rows])
        shape = (len(first_rows), examples.n_classes)
        label_weights = csr_array((weights / n_copies[texts], coordinates), shape)
        label_weights.data = label_weights.data.round(9)  # The order of a sum leaves no trace.

        distinct = tokens.select_rows(rows[first_rows])
        distinct = distinct.select_tokens(distinct.document_frequency > 0).binary()
        text_of_row = np.full(len(hashes), -1)
        text_of_row[rows] = texts
        return cls(distinct, label_weights, text_of_row, rows[first_rows])

    @property
    def prior(self) -> np.ndarray:
        """Half a text is added to each class, since a fold may lack one."""
        counts = self.label_weights.sum(axis=0) + 0.5
        return counts / counts.sum()


def centered(scores: np.ndarray) -> np.ndarray:
    """(rows, classes), less each row's mean, which the softmax would cancel anyway."""
    return scores - scores.mean(axis=1, keepdims=True)
