"""A score for each token: from naive Bayes for classes, and from ridge regression for a number.

score(text) = sum of its known tokens' scores / sqrt(their number)
"""

from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from nearbayes.models.text.distinct import DistinctTexts, centered
from nearbayes.models.text.naive_bayes import weighted_log_ratios
from nearbayes.models.text.ridge import fit_ridge
from nearbayes.text.matrix import SORTED_KEYS, SparseArray, TokenMatrix, n_keys, with_values
from nearbayes.text.vocabulary import Vocabulary

MAX_TOKENS = 2_000_000
# Sums of their multiples are exact in any order.
_LOG_RATIO_GRID = 2.0**-12
_RIDGE_GRID = 2.0**-20


@dataclass(frozen=True, eq=False)
class WordScores:
    keys: Annotated[np.ndarray, SORTED_KEYS]
    table: Annotated[csr_array, SparseArray(n_keys, "n_outputs", np.float32)]

    @classmethod
    def of_classes(cls, texts: DistinctTexts) -> "WordScores":
        tokens = _commonest_tokens(texts.tokens)
        table = weighted_log_ratios(tokens, texts)
        table.data = np.rint(table.data / _LOG_RATIO_GRID) * _LOG_RATIO_GRID
        return cls(tokens.keys, table)

    @classmethod
    def of_numbers(cls, texts: DistinctTexts, penalty: float) -> "WordScores":
        tf_idf = TfIdf.fit(texts.tokens)
        weights, means = texts.weights_and_means
        coefficients = fit_ridge(tf_idf.features(texts.tokens), means[:, None], weights, penalty)
        scores = np.rint(coefficients * tf_idf.idf[:, None] / _RIDGE_GRID) * _RIDGE_GRID
        return cls(tf_idf.keys, csr_array(scores.astype(np.float32).astype(float)))

    def scores(self, tokens: TokenMatrix) -> np.ndarray:
        """(rows, outputs)"""
        known = tokens.binary().aligned_to(self.keys)
        n_known = np.diff(known.indptr).clip(1)
        return centered((known @ self.table).toarray()) / np.sqrt(n_known)[:, None]

    def token_contributions(self, row: TokenMatrix) -> tuple[np.ndarray, np.ndarray]:
        """One row's known keys, and their contributions to its scores as (keys, outputs)."""
        positions = row.aligned_to(self.keys).indices
        contributions = centered(self.table[positions].toarray()) / np.sqrt(max(len(positions), 1))
        return self.keys[positions], contributions


class TfIdf(NamedTuple):
    """Binary TF-IDF features, divided by the root of the number of known tokens."""

    keys: np.ndarray
    idf: np.ndarray  # scaled so that a text's features have about length 1

    @classmethod
    def fit(cls, tokens: TokenMatrix) -> "TfIdf":
        vocabulary = Vocabulary.of_tokens(_commonest_tokens(tokens))
        frequency = vocabulary.total_document_frequency
        idf = vocabulary.idf(frequency)
        if len(idf):
            idf /= np.sqrt(np.average(np.square(idf), weights=frequency))
        return cls(vocabulary.keys, idf)

    def features(self, tokens: TokenMatrix) -> csr_array:
        """(rows, keys)"""
        known = tokens.aligned_to(self.keys)
        known.sort_indices()  # The order in which the tokens were met must not order a sum.
        n_known = np.diff(known.indptr)
        return with_values(known, self.idf[known.indices] / np.sqrt(n_known).repeat(n_known))


def _commonest_tokens(tokens: TokenMatrix) -> TokenMatrix:
    if len(tokens.keys) <= MAX_TOKENS:
        return tokens
    is_kept = np.zeros(len(tokens.keys), bool)
    is_kept[np.argsort(-tokens.document_frequency, kind="stable")[:MAX_TOKENS]] = True
    return tokens.select_tokens(is_kept)
