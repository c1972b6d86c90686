"""AdaGrad for the weights of tokens. `models.text.naive_bayes` has the method and the twin."""

import numpy as np

from nearbayes.kernels.jit import kernel
from nearbayes.kernels.text_codes import (
    ACCUMULATOR,
    COUNT,
    ENTRY_LEARNING_RATE,
    FEATURE,
    LOG_RATIO,
    TOKEN_LEARNING_RATE,
    WEIGHT,
)


@kernel
def adagrad_steps(
    text_indptr: np.ndarray,
    text_tokens: np.ndarray,
    label_weights: np.ndarray,
    entry_indptr: np.ndarray,
    entry_classes: np.ndarray,
    pseudocounts: np.ndarray,
    token_state: np.ndarray,
    entry_state: np.ndarray,
    by_class: np.ndarray,
) -> None:
    """One step for each text. A token has an entry for each class that it occurs in.

    `by_class` is scratch. It holds the raw scores, then the odds, then the loss's gradients.
    """
    n_classes = len(by_class)
    for text in range(len(label_weights)):
        start = text_indptr[text]
        end = text_indptr[text + 1]
        scale = 1 / np.sqrt(max(end - start, 1))
        for label in range(n_classes):
            by_class[label] = 0
        for position in range(start, end):
            token = text_tokens[position]
            for entry in range(entry_indptr[token], entry_indptr[token + 1]):
                label = entry_classes[entry]
                log_ratio = entry_state[entry, LOG_RATIO]
                if label_weights[text, label]:
                    other_texts = entry_state[entry, COUNT] - label_weights[text, label]
                    log_ratio = np.log1p(other_texts / pseudocounts[label])
                feature = log_ratio * scale
                entry_state[entry, FEATURE] = feature
                weight = token_state[token, WEIGHT] + entry_state[entry, WEIGHT]
                by_class[label] += weight * feature

        max_score = -np.inf
        for label in range(n_classes):
            max_score = max(max_score, by_class[label])
        total_odds = 0.0
        text_weight = 0.0
        for label in range(n_classes):
            by_class[label] = pseudocounts[label] * np.exp(by_class[label] - max_score)
            total_odds += by_class[label]
            text_weight += label_weights[text, label]
        for label in range(n_classes):
            expected = by_class[label] * (text_weight / total_odds)
            by_class[label] = expected - label_weights[text, label]

        for position in range(start, end):
            token = text_tokens[position]
            token_gradient = 0.0
            for entry in range(entry_indptr[token], entry_indptr[token + 1]):
                gradient = entry_state[entry, FEATURE] * by_class[entry_classes[entry]]
                entry_state[entry, ACCUMULATOR] += gradient * gradient
                norm = np.sqrt(entry_state[entry, ACCUMULATOR])
                entry_state[entry, WEIGHT] -= ENTRY_LEARNING_RATE * gradient / norm
                token_gradient += gradient
            token_state[token, ACCUMULATOR] += token_gradient * token_gradient
            step = TOKEN_LEARNING_RATE * token_gradient / np.sqrt(token_state[token, ACCUMULATOR])
            token_state[token, WEIGHT] = max(token_state[token, WEIGHT] - step, 0)
