"""Choosing and building a compiled engine. Importing this module imports Numba."""

import numpy as np

from nearbayes import kernels
from nearbayes.kernels.search.low_dimensional import MAX_COLUMNS
from nearbayes.search import pca
from nearbayes.search.duplicates import first_occurrences
from nearbayes.search.filtered import FilteredSearch
from nearbayes.search.low_dimensional import LowDimensionalSearch, OneColumnSearch
from nearbayes.search.neighborhoods import MetricSpace, SearchEngine
from nearbayes.search.projected import ProjectedSearch


def build_engine(
    points: np.ndarray, space: MetricSpace, tags: np.ndarray | None, threads: int = 1
) -> SearchEngine:
    """The engine may keep `points`, which must not change afterwards."""
    first_rows = first_occurrences(kernels.NUMBA, points, tags)
    if space.n_numbers == points.shape[1] == 1:
        return OneColumnSearch(points, space, first_rows)
    if space.n_numbers == points.shape[1] <= MAX_COLUMNS:
        return LowDimensionalSearch(points, space, first_rows)
    if components := pca.PrincipalComponents.fit(points, space):
        return ProjectedSearch(points, space, first_rows, components, threads)
    return FilteredSearch(points, space, first_rows)


def call_every_kernel() -> None:
    """Run three small searches that between them compile or load every kernel of the search."""
    random = np.random.default_rng(0)
    with_duplicates = random.normal(size=(50, 2)).repeat(2, axis=0)
    low_rank = random.normal(size=(pca.MIN_ROWS, 2)) @ random.normal(size=(2, pca.MIN_COLUMNS))
    for points in (with_duplicates, low_rank, random.normal(size=(50, 1))):
        n_columns = points.shape[1]
        space = MetricSpace(np.ones(n_columns), n_columns, manhattan=False)
        engine = build_engine(points, space, tags=None)
        list(engine.nearest(points, np.arange(2), 3))
