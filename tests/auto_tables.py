"""Small seeded tables for the automatic model's tests."""

import numpy as np

from nearbayes.core.codes import BLANK
from nearbayes.core.fields import decode
from nearbayes.data.examples import Examples
from nearbayes.data.rows import Rows, Shape
from nearbayes.data.target import ClassTarget
from nearbayes.models.auto.classification import AutoClassification
from nearbayes.models.auto.settings import AutoSettings


def as_rows(numbers=None, codes=None):
    n = len(codes if numbers is None else numbers)
    numbers = np.zeros((n, 0)) if numbers is None else np.array(numbers, float).reshape(n, -1)
    codes = np.zeros((n, 0)) if codes is None else np.reshape(codes, (n, -1))
    levels = tuple(int(top) + 1 for top in codes.max(axis=0))
    return Rows(np.ascontiguousarray(numbers), np.ascontiguousarray(codes, np.int32), levels)


def as_examples(rows, labels):
    labels = np.asarray(labels, np.int32)
    return Examples(rows, ClassTarget(labels, int(labels.max()) + 1))


def fit(rows, labels, threads=1, seed=0):
    return AutoSettings(seed).fit(as_examples(rows, labels), threads)


def decoded(state, rows, n_classes):
    shape = Shape(rows.numbers.shape[1], rows.levels, n_classes)
    return decode(AutoClassification, state, {**shape.dimensions(), "settings": AutoSettings()})


def mixed(n, seed=0):
    """Three classes; smooth, tied and skewed numbers; categories; blanks."""
    random = np.random.default_rng(seed)
    labels = random.integers(3, size=n)
    numbers = random.normal(size=(n, 4)) + labels[:, None] * [1, 0.5, 0.7, 0]
    numbers[:, 1] = numbers[:, 1].round()
    numbers[:, 2] = np.exp(numbers[:, 2])
    numbers = (numbers * 256).round() / 256
    codes = np.c_[(labels + random.integers(2, size=n)) % 4, random.integers(5, size=n)]
    numbers[random.random(numbers.shape) < 0.05] = np.nan
    codes[random.random(codes.shape) < 0.05] = BLANK
    return as_rows(numbers, codes), labels


def held_out(rows, labels):
    """Probabilities and true labels for the second half, from a model of the first."""
    half = len(rows) // 2
    return fit(rows[:half], labels[:half]).responses(rows[half:], 1), labels[half:]


def accuracy(probabilities, labels):
    return np.mean(probabilities.argmax(axis=1) == labels)


def log_loss(probabilities, labels):
    return -np.log(probabilities[np.arange(len(labels)), labels]).mean()
