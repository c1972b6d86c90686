"""From probabilities to an answer."""

import numpy as np


def decide(probabilities: np.ndarray) -> np.ndarray:
    """Each row's class code. Models settle their own ties, by a nudge to the winner's share."""
    return probabilities.argmax(axis=1)
