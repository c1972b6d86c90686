"""Seeded random models and new rows, with awkward names, levels and labels."""

from functools import cache

import numpy as np
import polars as pl
from export_tables import MODELS, Example
from sklearn.base import clone

SEEDS = range(8)
NAMES = [
    "d",
    "D",
    "Probability",
    "年龄",
    "a b",
    "two\nlines",
    "it's",
    "order",
    "x.y",
    "nb_best",
    "é",
]
LEVELS = [
    ["yes", "no"],
    ["Leeds", "York", "École"],
    ["Aa", "aa", "AA"],
    ["má", "mà", "はは", "ぱぱ"],
    ["007", "1234567890123456", "1.50"],
    ["a\\b", "it's", "100%"],
]
LABELS = [["good", "bad"], [0, 1, 2], [False, True], ["高", "中", "低"], ["a", "A"]]
ROWS = 240
NEW_ROWS = 40


def random_column(random, changes):
    """Training cells and then new ones, and what each says of the label."""
    signal = random.normal(size=ROWS + NEW_ROWS)
    kind = random.choice(["number", "whole", "moment", "category", "category"])
    if kind == "category":
        levels = LEVELS[random.integers(len(LEVELS))]
        cells = [levels[int(abs(value) * 3) % len(levels)] for value in signal]
        cells[ROWS:] = [random.choice(changes)(cell) for cell in cells[ROWS:]]
    elif kind == "moment":
        cells = (2.1e9 + signal * 1e8).astype(int).astype("M8[s]").astype("M8[us]")
    else:
        cells = signal * 10.0 ** random.integers(-3, 9)
        cells = (signal * 20).astype(int) if kind == "whole" else cells
    blanks = np.flatnonzero(random.random(len(signal)) < 0.1)
    return pl.Series(cells).scatter(blanks, None), signal


@cache
def random_case(seed, retyped=True):
    """If `retyped`, some new cells are in another letter case."""
    random = np.random.default_rng(seed)
    names = random.choice(NAMES, 4, replace=False).tolist()
    changes = [str, lambda cell: "unseen", *[str.upper, str.lower] * retyped]
    columns, signals = zip(*(random_column(random, changes) for _ in names), strict=True)
    X = pl.DataFrame(dict(zip(names, columns, strict=True)))
    labels = LABELS[seed % len(LABELS)]
    score = np.sum(signals, axis=0)[:ROWS]
    y = np.array(labels)[score.argsort().argsort() * len(labels) // ROWS]
    model = clone(list(MODELS.values())[seed % len(MODELS)])
    return Example(model.fit(X[:ROWS], y), X[ROWS:])
