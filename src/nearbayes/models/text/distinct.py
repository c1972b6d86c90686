"""The training texts, each counted once however many rows repeat it."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from nearbayes.data.examples import Examples, effective_sample_size
from nearbayes.data.target import NumericTarget, Target
from nearbayes.text.matrix import TokenMatrix


class DistinctTexts(NamedTuple):
    """In the order of their hashes, which is as good as random and ignores the rows' order."""

    tokens: TokenMatrix  # binary, with sorted keys that all occur
    target_sums: csr_array  # by text, as `sum_targets` gives them
    text_of_row: np.ndarray  # -1 for a row with no token
    first_rows: np.ndarray  # by text
    is_regression: bool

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
        assert examples.target is not None
        shares = weights / n_copies[texts]
        target_sums = sum_targets(examples.target[rows], shares, texts, len(first_rows))
        target_sums.data = target_sums.data.round(9)  # The order of a sum leaves no trace.

        distinct = tokens.select_rows(rows[first_rows])
        distinct = distinct.select_tokens(distinct.document_frequency > 0).binary()
        text_of_row = np.full(len(hashes), -1)
        text_of_row[rows] = texts
        return cls(distinct, target_sums, text_of_row, rows[first_rows], examples.is_regression)

    @property
    def prior(self) -> np.ndarray:
        """Of classes. Half a text is added to each, since a fold may lack one."""
        counts = self.target_sums.sum(axis=0) + 0.5
        return counts / counts.sum()

    @property
    def weights_and_means(self) -> tuple[np.ndarray, np.ndarray]:
        """For a numeric target: each text's weight, and the mean target of its rows."""
        weights, sums = self.target_sums.toarray().T
        return weights, sums / np.where(weights, weights, 1)

    def vote_scores(self, votes: csr_array, prior_votes: float) -> np.ndarray:
        """(queries, outputs), from the `votes` of (queries, the first texts)."""
        sums = (votes @ self.target_sums[: votes.shape[1]]).toarray()
        return smoothed_scores(sums, prior_votes, None if self.is_regression else self.prior)


def sum_targets(
    target: Target, weights: np.ndarray, groups: np.ndarray, n_groups: int
) -> csr_array:
    """A row for each group of the target's rows, with the total weight of each class.

    For a numeric target it has two columns: the total weight, and the weighted sum of the targets.
    """
    if not isinstance(target, NumericTarget):
        return csr_array((weights, (groups, target.values)), (n_groups, target.n_outputs))
    sums = [np.bincount(groups, terms, n_groups) for terms in (weights, weights * target.values)]
    return csr_array(np.column_stack(sums).astype(float))


def smoothed_scores(sums: np.ndarray, prior_weight: float, prior: np.ndarray | None) -> np.ndarray:
    """(rows, outputs) from rows of `sum_targets`, with some weight from the prior added to each.

    A class scores log(1 + its weight / its share of the prior's). A numeric target has no `prior`,
    as it is centred, and its score is the mean shrunk towards 0.
    """
    if prior is None:
        return sums[:, 1:] / (sums[:, :1] + prior_weight)
    return centered(np.log1p(sums.clip(0) / (prior_weight * prior)))


def centered(scores: np.ndarray) -> np.ndarray:
    """(rows, outputs), less each row's mean over the classes, which the softmax would cancel."""
    if scores.shape[1] == 1:
        return scores
    return scores - scores.mean(axis=1, keepdims=True)
