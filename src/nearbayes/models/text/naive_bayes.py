"""Naive Bayes on a text's tokens, with a learned weight for each token.

A token's log ratio for a class is log(P(class | token) / P(class)), with a few pseudocounts from
the prior added to its counts. But for a term that all classes share, that equals
log(1 + count / pseudocount). It is 0 wherever the count is, so the table is sparse.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from nearbayes import kernels
from nearbayes.core.codes import ranges
from nearbayes.core.messages import say
from nearbayes.core.threads import map_chunks
from nearbayes.kernels.text_codes import (
    ACCUMULATOR,
    COUNT,
    ENTRY_LEARNING_RATE,
    INITIAL_ACCUMULATOR,
    LOG_RATIO,
    N_ENTRY_FIELDS,
    TOKEN_LEARNING_RATE,
    WEIGHT,
)
from nearbayes.models.text.distinct import DistinctTexts
from nearbayes.text.matrix import TokenMatrix
from nearbayes.text.vocabulary import Vocabulary

PRIOR_STRENGTH = 4.0  # the pseudocounts of all the classes together
N_EPOCHS = 2
_CHUNK_TEXTS = 2048
_NUMPY_SECONDS_PER_TEXT = 5e-5


def weighted_log_ratios(tokens: TokenMatrix, texts: DistinctTexts) -> csr_array:
    """(tokens, classes). `tokens` has some or all of the tokens of the texts."""
    counts = Vocabulary.of_tokens(tokens, texts.target_sums).document_frequency
    pseudocounts = PRIOR_STRENGTH * texts.prior
    # A token of one text says nothing once that text is left out, so its weight stays 1.
    is_shared = tokens.document_frequency > 1
    weights = np.ones(counts.nnz)
    weights[is_shared.repeat(np.diff(counts.indptr))] = _fit_weights(
        tokens.select_tokens(is_shared).matrix, texts.target_sums, counts[is_shared], pseudocounts
    )
    counts.data = np.log1p(counts.data / pseudocounts[counts.indices]) * weights
    return counts


class _AdaGrad(NamedTuple):
    """An entry is a token and a class that it occurs in. The states' columns are in the codes."""

    entry_indptr: np.ndarray  # by token
    entry_classes: np.ndarray
    pseudocounts: np.ndarray  # by class
    token_state: np.ndarray
    entry_state: np.ndarray


def _fit_weights(
    texts: csr_array, label_weights: csr_array, counts: csr_array, pseudocounts: np.ndarray
) -> np.ndarray:
    """A weight for each entry of `counts`, by AdaGrad on the leave-one-out log loss of the texts.

    `texts` is (texts, tokens), and `counts` is (tokens, classes). An entry's weight is its
    token's, which starts at 1 and is never negative, plus a small correction for the class.
    """
    token_state = np.tile([1.0, INITIAL_ACCUMULATOR], (counts.shape[0], 1))
    entry_state = np.zeros((counts.nnz, N_ENTRY_FIELDS))
    entry_state[:, ACCUMULATOR] = INITIAL_ACCUMULATOR
    entry_state[:, COUNT] = counts.data
    entry_state[:, LOG_RATIO] = np.log1p(counts.data / pseudocounts[counts.indices])
    entry_indptr = counts.indptr.astype(np.int64)
    entry_classes = counts.indices.astype(np.int64)
    adagrad = _AdaGrad(entry_indptr, entry_classes, pseudocounts, token_state, entry_state)

    n_texts = texts.shape[0]
    text_indptr = texts.indptr.astype(np.int64)
    text_tokens = texts.indices.astype(np.int64)
    backend = kernels.choose_backend(_NUMPY_SECONDS_PER_TEXT * N_EPOCHS * n_texts)

    def train(chunk: slice) -> None:
        indptr = text_indptr[chunk.start : chunk.stop + 1]
        _adagrad_steps(backend, indptr, text_tokens, label_weights[chunk].toarray(), adagrad)

    for _ in range(N_EPOCHS):
        map_chunks(train, n_texts, _CHUNK_TEXTS, 1, say("Fitting word weights"))
    return token_state[:, WEIGHT].repeat(np.diff(entry_indptr)) + entry_state[:, WEIGHT]


@kernels.dispatch("text_weights.adagrad_steps")
def _adagrad_steps(
    text_indptr: np.ndarray, text_tokens: np.ndarray, label_weights: np.ndarray, adagrad: _AdaGrad
) -> None:
    """One step for each text, which changes the states in place."""
    entry_indptr, entry_classes, pseudocounts, token_state, entry_state = adagrad
    for text, labels in enumerate(label_weights):
        tokens = text_tokens[text_indptr[text] : text_indptr[text + 1]]
        starts = entry_indptr[tokens]
        stops = entry_indptr[tokens + 1]
        entries = ranges(starts, stops)
        token_of_entry = np.arange(len(tokens)).repeat(stops - starts)
        classes = entry_classes[entries]
        token_weights, accumulators = token_state[tokens].T
        state = entry_state[entries]

        features = np.log1p((state[:, COUNT] - labels[classes]) / pseudocounts[classes])
        features /= np.sqrt(max(len(tokens), 1))
        weights = token_weights[token_of_entry] + state[:, WEIGHT]
        scores = np.bincount(classes, weights * features, len(labels))
        # The softmax with the prior folded in, in the kernel's order of operations.
        odds = pseudocounts * np.exp(scores - scores.max())
        score_gradients = odds * (labels.sum() / odds.sum()) - labels

        gradients = features * score_gradients[classes]
        state[:, ACCUMULATOR] += gradients**2
        state[:, WEIGHT] -= ENTRY_LEARNING_RATE * gradients / np.sqrt(state[:, ACCUMULATOR])
        entry_state[entries] = state

        token_gradients = np.bincount(token_of_entry, gradients, len(tokens))
        accumulators += token_gradients**2
        steps = TOKEN_LEARNING_RATE * token_gradients / np.sqrt(accumulators)
        token_state[tokens, ACCUMULATOR] = accumulators
        token_state[tokens, WEIGHT] = np.maximum(token_weights - steps, 0)


@_adagrad_steps.adapter
def _adagrad_steps_with_kernel(
    kernel: Callable[..., None],
    text_indptr: np.ndarray,
    text_tokens: np.ndarray,
    label_weights: np.ndarray,
    adagrad: _AdaGrad,
) -> None:
    kernel(text_indptr, text_tokens, label_weights, *adagrad, np.empty(len(adagrad.pseudocounts)))
