"""Small tables in the arrays that the naive Bayes model takes."""

import numpy as np

from nearbayes.core.codes import BLANK
from nearbayes.data.examples import Examples
from nearbayes.data.rows import Rows
from nearbayes.data.target import ClassTarget
from nearbayes.models.bayes.model import BayesModel
from nearbayes.models.bayes.settings import BayesSettings

MIXED = ("gaussian", "bins", "kde")


def rows_of(numbers=None, codes=None, levels=None):
    n = len(codes if numbers is None else numbers)
    numbers, codes = (np.empty((n, 0)) if a is None else np.c_[a] for a in (numbers, codes))
    levels = tuple(int(column.max()) + 1 for column in codes.T) if levels is None else levels
    return Rows(np.array(numbers, float, order="C"), np.array(codes, np.int32, order="C"), levels)


def examples_of(rows, labels, n_classes, weights=None):
    return Examples(rows, ClassTarget(np.array(labels, np.int32), n_classes), weights)


def fit(rows, labels, weights=None, threads=1, **settings):
    weights = None if weights is None else np.asarray(weights, float)
    n_classes = int(np.max(labels)) + 1
    return BayesModel.fit(
        examples_of(rows, labels, n_classes, weights), BayesSettings(**settings), threads
    )


def random_table(seed, n=60, n_classes=3, n_numbers=3):
    """Rows with blanks and repeated values, and labels that they say something about."""
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.arange(n) % n_classes).astype(np.int32)
    steps = rng.choice([1, 4, 1024], n_numbers)
    numbers = np.round((rng.normal(size=(n, n_numbers)) + labels[:, None]) * steps) / steps
    codes = (rng.integers(0, 3, (n, 2)) + labels[:, None]) % [4, 6]
    numbers[rng.random(numbers.shape) < 0.15] = np.nan
    codes[rng.random(codes.shape) < 0.15] = BLANK
    return rows_of(numbers, codes, (4, 6)), labels
