"""Vectors that lie around a centre for each topic."""

import numpy as np

TOPICS = np.array(["garage", "garden", "kitchen"])
WIDTH = 12


def topic_vectors(n_rows=90, seed=0, noise=0.7):
    """The vectors, which float32 holds exactly, and their topics."""
    centers = np.random.default_rng(99).normal(size=(len(TOPICS), WIDTH))
    random = np.random.default_rng(seed)
    codes = np.arange(n_rows) % len(TOPICS)
    vectors = centers[codes] + noise * random.normal(size=(n_rows, WIDTH))
    return vectors.astype(np.float32).astype(np.float64), TOPICS[codes]
