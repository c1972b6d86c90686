"""Compiling ahead: small jobs that between them call every version of every kernel.

Numba compiles a kernel for the types of its arguments, so the jobs go through the public classes,
with each kind of input that changes those types.
"""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from nearbayes import kernels
from nearbayes.core import progress
from nearbayes.core.errors import notices_collected
from nearbayes.core.messages import say
from nearbayes.data.encoder import fit_encode
from nearbayes.data.factors import CHUNK_CELLS
from nearbayes.data.summary.moments import MAX_EXACT_CELLS
from nearbayes.estimators import KNNClassifier, NaiveBayesClassifier, ScorecardClassifier
from nearbayes.models.auto.features import Features
from nearbayes.search.neighbor_index import NeighborIndex

_ROWS = 300


def compile_kernels() -> None:
    """Make every compiled kernel ready, so that all later calls run at full speed.

    The first time on a machine this compiles them, for about half a minute, and stores them. After
    that it only loads them. `nearbayes compile` does the same. With NUMBA_DISABLE_JIT set, it does
    nothing.
    """
    if kernels.jit_is_disabled():
        return
    with (
        kernels.compiling_all(),
        notices_collected(),
        progress.task(say("Compiling"), len(_JOBS)) as done,
    ):
        for job in _JOBS:
            job(np.random.default_rng(0))
            done(1)


def _search(random: np.random.Generator) -> None:
    from nearbayes.search.rehearsal import rehearse  # Its kernels cannot be imported without JIT.

    rehearse()
    points = random.normal(size=(_ROWS, 2))
    NeighborIndex(points).search(points[:1], 3)
    for X, y, weights in _tables(random):
        KNNClassifier().fit(X, y, sample_weight=weights).predict(X)


def _bayes(random: np.random.Generator) -> None:
    NaiveBayesClassifier().fit(
        random.normal(size=(MAX_EXACT_CELLS, 2)), np.arange(MAX_EXACT_CELLS) % 2
    )
    for (X, y, weights), family in itertools.product(_tables(random), ("gaussian", "bins")):
        model = NaiveBayesClassifier(family=family).fit(X, y, sample_weight=weights)
        model.predict(X)
        model.predict(X[:1])


def _whole_number_categories(random: np.random.Generator) -> None:
    codes = 2 * random.integers(3, size=(CHUNK_CELLS // 2 + 1, 2))
    for X in (codes, codes.astype(float)):
        NaiveBayesClassifier(categorical=[0, 1]).fit(X, codes[:, 0]).predict(X)


def _scorecard(random: np.random.Generator) -> None:
    for X, y, weights in _tables(random):
        model = ScorecardClassifier().fit(X, y, sample_weight=weights)
        model.predict(X)
        model.predict(X[:1])


def _auto(random: np.random.Generator) -> None:
    rows = fit_encode(random.normal(size=(_ROWS, 2)))[1]
    Features.fit(rows, rows)


def _texts(random: np.random.Generator) -> None:
    words = random.choice(["some", "words", "are", "longer", "than", "others"], (_ROWS, 5))
    texts = [" ".join(line) for line in words]
    for weights in (None, np.arange(_ROWS) + 1.0):
        ScorecardClassifier().fit(texts, words[:, 0], sample_weight=weights).predict(texts)
    mixed = pl.DataFrame({"text": texts, "number": random.normal(size=_ROWS), "word": words[:, 1]})
    KNNClassifier(text="text").fit(mixed, words[:, 0]).predict(mixed)


def _tables(random: np.random.Generator) -> Iterator[tuple[Any, np.ndarray, np.ndarray | None]]:
    y = random.integers(3, size=_ROWS)
    numbers = random.normal(y[:, None], size=(_ROWS, 3))
    mixed = pl.DataFrame(numbers).with_columns(a=y.astype(str), b=(y % 2).astype(str))
    for X, weights in itertools.product((*_as_given(numbers), mixed), (None, y + 1.0)):
        yield X, y, weights


def _as_given(array: np.ndarray) -> tuple[np.ndarray, ...]:
    """The cells of a pandas frame are read-only, which Numba counts as another type."""
    read_only = array.view()
    read_only.flags.writeable = False
    return array, read_only


# The search is last, as a process that is waiting for it may be compiling it too.
_JOBS = (_bayes, _whole_number_categories, _scorecard, _auto, _texts, _search)
