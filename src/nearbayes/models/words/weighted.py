"""Weighted naive Bayes on tokens.

A token's evidence for a class is log(P(class | token) / P(class)), with a few rows of the prior
added to its counts. But for a term that all classes share, that is log(1 + count / prior rows),
which is 0 wherever the count is, so the table is sparse. A text's evidence is the weighted sum of
its tokens', over the root of how many are known.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.sparse import csr_array

from nearbayes import kernels
from nearbayes.core.messages import say
from nearbayes.core.state import State
from nearbayes.core.threads import map_chunks
from nearbayes.kernels.text_codes import (
    COUNT,
    EVIDENCE,
    FIRST_SQUARES,
    LEFT_OUT,
    OWN_STEP,
    SQUARES,
    TOKEN_STEP,
    WEIGHT,
)
from nearbayes.models.words.lesson import Lesson
from nearbayes.text.bag import Tokens, matrix_state, restored_keys, restored_matrix
from nearbayes.text.ragged import ranges

PRIOR_ROWS = 4.0
PASSES = 2
MOST_TOKENS = 2_000_000
_GRID = 2.0**-12  # Sums of its multiples are exact in any order.
_TEXTS_AT_ONCE = 2048
_SECONDS_A_TEXT = 5e-5


@dataclass(frozen=True, eq=False)
class WeightedWords:
    keys: np.ndarray  # sorted
    table: csr_array  # (keys, classes): evidence times weight

    @classmethod
    def fit(cls, lesson: Lesson) -> "WeightedWords":
        tokens, holders = lesson.tokens, lesson.tokens.holders
        if len(holders) > MOST_TOKENS:
            kept = np.zeros(len(holders), bool)
            kept[np.argsort(-holders, kind="stable")[:MOST_TOKENS]] = True
            tokens, holders = tokens.only(kept), holders[kept]
        table = (lesson.shares.T.tocsr() @ tokens.matrix).T.tocsr()
        # A token of one text says nothing once that text is left out, so its weight stays 1.
        shared, weights = holders > 1, np.ones(table.nnz)
        entries = shared.repeat(np.diff(table.indptr))
        weights[entries] = _weights(tokens.only(shared).matrix, table[shared], lesson)
        evidence = np.log1p(table.data / (PRIOR_ROWS * lesson.prior[table.indices]))
        table.data = np.rint(evidence * weights / _GRID) * _GRID
        return cls(tokens.keys, table)

    def evidence(self, tokens: Tokens) -> np.ndarray:
        """(rows, classes)"""
        known = tokens.ones().among(self.keys)
        return _centred((known @ self.table).toarray(), np.diff(known.indptr)[:, None])

    def token_evidence(self, row: Tokens) -> tuple[np.ndarray, np.ndarray]:
        """One row's known keys, and each one's part of its evidence."""
        known = row.among(self.keys).indices
        return self.keys[known], _centred(self.table[known].toarray(), len(known))

    def state(self) -> State:
        return {"keys": self.keys, **matrix_state(self.table, np.float32)}

    @classmethod
    def restore(cls, state: State, n_classes: int) -> "WeightedWords":
        keys = restored_keys(state)
        return cls(keys, restored_matrix(state, len(keys), n_classes, np.float32))


def _centred(sums: np.ndarray, known: np.ndarray | int) -> np.ndarray:
    return (sums - sums.mean(axis=1, keepdims=True)) / np.sqrt(np.maximum(known, 1))


def _weights(texts: csr_array, counts: csr_array, lesson: Lesson) -> np.ndarray:
    """For each entry of `counts`, by AdaGrad on the log loss of texts left out of the counts.

    It is a weight that a token has for all its classes, plus a small one that it has for each.
    """
    prior_rows, n_texts = PRIOR_ROWS * lesson.prior, texts.shape[0]
    by_token = np.tile([1.0, FIRST_SQUARES], (counts.shape[0], 1))
    by_entry = np.zeros((counts.nnz, LEFT_OUT + 1))
    by_entry[:, SQUARES], by_entry[:, COUNT] = FIRST_SQUARES, counts.data
    by_entry[:, EVIDENCE] = np.log1p(counts.data / prior_rows[counts.indices])
    descend: Callable[..., None] = _descend
    if kernels.worth_loading(_SECONDS_A_TEXT * PASSES * n_texts):
        from nearbayes.kernels import words

        descend = partial(words.descend, errors=np.empty(len(prior_rows)))
    firsts, tokens, starts, classes = (
        array.astype(np.int64) for m in (texts, counts) for array in (m.indptr, m.indices)
    )

    def learn(chunk: slice) -> None:
        own, shares = firsts[chunk.start : chunk.stop + 1], lesson.shares[chunk].toarray()
        descend(own, tokens, shares, starts, classes, prior_rows, by_token, by_entry)

    for _ in range(PASSES):
        map_chunks(learn, n_texts, _TEXTS_AT_ONCE, 1, say("Weighing words"))
    return by_token[:, WEIGHT].repeat(np.diff(starts)) + by_entry[:, WEIGHT]


def _descend(
    firsts: np.ndarray,
    tokens: np.ndarray,
    shares: np.ndarray,
    starts: np.ndarray,
    classes: np.ndarray,
    prior_rows: np.ndarray,
    by_token: np.ndarray,
    by_entry: np.ndarray,
) -> None:
    """The twin of `kernels.words.descend`: one step for each text."""
    for first, end, own in zip(firsts, firsts[1:], shares, strict=False):
        mine = tokens[first:end]
        entries, owners = ranges(starts[mine], starts[mine + 1]), np.arange(len(mine))
        owners, theirs = owners.repeat(starts[mine + 1] - starts[mine]), classes[entries]
        (weights, squares), cells = by_token[mine].T, by_entry[entries]
        evidence = np.log1p((cells[:, COUNT] - own[theirs]) / prior_rows[theirs])
        evidence /= np.sqrt(max(len(mine), 1))
        scores = np.bincount(theirs, (weights[owners] + cells[:, WEIGHT]) * evidence, len(own))
        odds = prior_rows * np.exp(scores - scores.max())
        slopes = evidence * (odds * (own.sum() / odds.sum()) - own)[theirs]
        cells[:, SQUARES] += slopes**2
        cells[:, WEIGHT] -= OWN_STEP * slopes / np.sqrt(cells[:, SQUARES])
        slopes = np.bincount(owners, slopes, len(mine))
        squares += slopes**2
        by_entry[entries], by_token[mine, SQUARES] = cells, squares
        by_token[mine, WEIGHT] = np.maximum(weights - TOKEN_STEP * slopes / np.sqrt(squares), 0)
