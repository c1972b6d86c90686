"""Compiling ahead of time: small jobs that between them call every signature of every kernel.

Numba compiles a kernel for the types of its arguments, so the jobs go through the public classes,
with each kind of input that changes those types.
"""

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
from nearbayes.estimators import (
    KNNClassifier,
    NaiveBayesClassifier,
    ScorecardClassifier,
    ScorecardRegressor,
)
from nearbayes.models.auto.features import Features
from nearbayes.models.auto.local_solves import DistinctPoints, correlations_and_derivatives, krige
from nearbayes.search.neighbor_index import NeighborIndex

_N_ROWS = 300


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
        progress.task(say("Compiling"), len(_JOBS)) as advance,
    ):
        for job in _JOBS:
            job(np.random.default_rng(0))
            advance(1)


def _search(random: np.random.Generator) -> None:
    from nearbayes.search.engines import call_every_kernel  # It cannot be imported without JIT.

    call_every_kernel()
    points = random.normal(size=(_N_ROWS, 2))
    NeighborIndex(points).search(points[:1], 3)
    for X, y, weights in _tables(random):
        KNNClassifier().fit(X, y, sample_weight=weights).predict(X)


def _bayes(random: np.random.Generator) -> None:
    large = random.normal(size=(MAX_EXACT_CELLS, 2))
    NaiveBayesClassifier().fit(large, np.arange(len(large)) % 2)
    for X, y, weights in _tables(random):
        for family in ("gaussian", "bins"):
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
    numbers = random.normal(size=(_N_ROWS, 2))
    ScorecardRegressor().fit(numbers, numbers.prod(axis=1))


def _auto(random: np.random.Generator) -> None:
    rows = fit_encode(random.normal(size=(_N_ROWS, 2)))[1]
    Features.fit(rows, rows)
    sites = DistinctPoints(rows.numbers[:2], np.ones(2), np.ones(2))
    krige(sites, sites.points, np.array([[0], [1]]), smoothness=0.5)
    correlations_and_derivatives(sites.points, smoothness=0.5)


def _texts(random: np.random.Generator) -> None:
    words = random.choice(["some", "words", "are", "longer", "than", "others"], (_N_ROWS, 5))
    texts = [" ".join(line) for line in words]
    for weights in (None, np.arange(_N_ROWS) + 1.0):
        ScorecardClassifier().fit(texts, words[:, 0], sample_weight=weights).predict(texts)
    mixed = pl.DataFrame(
        {"text": texts, "number": random.normal(size=_N_ROWS), "word": words[:, 1]}
    )
    for X in (mixed, mixed.select("text")):
        KNNClassifier(text="text").fit(X, words[:, 0]).predict(X)


def _tables(random: np.random.Generator) -> Iterator[tuple[Any, np.ndarray, np.ndarray | None]]:
    y = random.integers(3, size=_N_ROWS)
    numbers = random.normal(y[:, None], size=(_N_ROWS, 3))
    mixed = pl.DataFrame(numbers).with_columns(a=y.astype(str), b=(y % 2).astype(str))
    for X in (*_writable_and_read_only(numbers), mixed):
        yield X, y, None
        yield X, y, y + 1.0


def _writable_and_read_only(array: np.ndarray) -> tuple[np.ndarray, ...]:
    """The cells of a pandas frame are read-only, which Numba counts as another type."""
    read_only = array.view()
    read_only.flags.writeable = False
    return array, read_only


# The search is last, as a process that is waiting for it may be compiling it too.
_JOBS = (_bayes, _whole_number_categories, _scorecard, _auto, _texts, _search)
