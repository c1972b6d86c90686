"""From scores to probabilities, with ties settled."""

import numpy as np

from nearbayes.bayes.family import sum_in_order

TIE = 1e-10  # Scores this close differ by the order in which rows or columns were added.


def softmax(scores: np.ndarray, precedence: np.ndarray, out: np.ndarray) -> None:
    """Turn `scores`, (classes, rows), into probabilities in `out`, (rows, classes).

    Of tied classes, the one first in `precedence` gets the next float up, so argmax finds it.
    """
    scores -= scores.max(axis=0)
    leading = scores >= -TIE
    any_tie = np.count_nonzero(leading) > len(out)
    if any_tie:
        scores[leading] = 0
    np.exp(scores, out=scores)
    scores /= sum_in_order(scores)
    out[:] = scores.T
    if any_tie:
        tied = np.flatnonzero(leading.sum(axis=0) > 1)
        winners = precedence[leading[:, tied][precedence].argmax(axis=0)]
        out[tied, winners] = np.nextafter(out[tied, winners], 1)
