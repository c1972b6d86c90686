"""Made-up texts whose words go with their label."""

import numpy as np
import polars as pl

from nearbayes import AutoClassifier, KNNClassifier, NaiveBayesClassifier, ScorecardClassifier

SYLLABLES = [a + b for a in "bdfgklmnprst" for b in "aeiou"]
WORDS = np.array([a + b for a in SYLLABLES for b in SYLLABLES])
MODELS = {
    "knn": lambda **more: KNNClassifier(9, text="note", **more),
    "bayes": lambda **more: NaiveBayesClassifier(text="note", **more),
    "scorecard": ScorecardClassifier,
    "auto": AutoClassifier,
}


def texts(labels, seed=0, signal=0.25, length=10, first_word=0):
    """Each class has thirty words of its own, among a thousand that follow Zipf's law."""
    random = np.random.default_rng(seed)
    common = (1000 ** random.random((len(labels), length))).astype(int) + 100
    class_words = 30 * np.asarray(labels)[:, None] + random.integers(0, 30, common.shape)
    chosen = np.where(random.random(common.shape) < signal, class_words, common)
    return [" ".join(row) for row in WORDS[chosen + first_word]]


def table(rows, seed=0, **wording):
    random = np.random.default_rng([seed, 1])
    labels = random.integers(0, 3, rows)
    columns = {
        "size": (labels + 1.5 * random.normal(size=rows)).round(3),
        "note": texts(labels, seed, **wording),
        "shop": random.choice(["north", "south", "east"], rows),
    }
    return pl.DataFrame(columns), labels


# A small corpus, and queries for it, on which the models are compared with the oracle.
LABELS = (np.arange(90) % 3).tolist()
TEXTS = [f"{text}, 好{'吃喝'[n % 2]}" for n, text in enumerate(texts(LABELS))]
QUERIES = [*texts([0, 1, 2], seed=1), "好吃!", "nothing known", TEXTS[0], ""]
