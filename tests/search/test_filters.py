"""Each filter on the data that strains its bound. `test_targets.py` runs some too."""

import math

import numpy as np
import pytest
from oracles import search as oracle

from nearbayes import kernels
from nearbayes.search.index import ExactIndex
from nearbayes.search.kdtree import as_float_matrix, row_numbers
from nearbayes.search.neighborhoods import MetricSpace
from nearbayes.search.pca import PrincipalComponents

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("eager_tree")]


def assert_exact(points, queries, k, weights=None, manhattan=False, categories=0):
    """Both the first k rows and all that tie with them. Returns the engine that was used."""
    weights = np.ones(points.shape[1]) if weights is None else weights
    index = ExactIndex(points, weights, manhattan, categories=categories)
    matrix = oracle.distances(points, queries, weights, manhattan, categories)
    expected = np.sort(matrix)[:, :k]
    distances, rows = index.nearest(queries, k, 2)
    np.testing.assert_allclose(distances, expected, rtol=1e-13)
    np.testing.assert_allclose(np.take_along_axis(matrix, rows, axis=1), expected, rtol=1e-13)
    assert (np.diff(np.sort(rows)) > 0).all()
    (tied,) = index.map(
        queries, k, lambda neighbors: (np.bincount(neighbors.entry_queries, neighbors.counts),), 2
    )
    assert (tied >= (matrix <= expected[:, -1:] * (1 + 0.99e-9)).sum(axis=1)).all()
    assert (tied <= (matrix <= expected[:, -1:] * (1 + 1.01e-9)).sum(axis=1)).all()
    return index._engine


def few_directions(random, rows, columns=130, directions=10):
    return random.normal(size=(rows, directions)) @ random.normal(size=(directions, columns))


def in_many_directions(random, rows, columns=300, directions=150):
    """Half the rows vary only in the leading directions, so their whole distance comes first."""
    scores = random.normal(size=(rows, directions))
    scores[::2, 20:] = 0
    return scores @ np.linalg.qr(random.normal(size=(columns, directions)))[0].T


LOW_RANK = {
    "noisy": lambda random, data: data + 0.2 * random.normal(size=data.shape),
    # With no residual, the projected distance is the whole distance.
    "flat": lambda random, data: data,
    # They need several blocks of components.
    "many directions": lambda random, data: in_many_directions(random, len(data)),
    "offset": lambda random, data: data + 1.7e9,
    "float32": lambda random, data: (data + 1000).astype(np.float32),
    "tied": lambda random, data: random.integers(0, 2, (len(data), 11)).repeat(12, axis=1) / 1,
    "repeated": lambda random, data: data[random.integers(0, len(data), len(data))],
    "outlier": lambda random, data: np.r_[data[:1] * 1e40, data[1:]],
    # A tenth of the rows lie where rounding moves them by more than they are apart.
    "far clump": lambda random, data: np.where(
        random.random((len(data), 1)) < 0.1, 3 * data[0] + 1e-6 * data, data
    ),
}


@pytest.mark.parametrize("shape", LOW_RANK)
def test_pca_loses_no_row(compiled, shape):
    random = np.random.default_rng(0)
    data = LOW_RANK[shape](random, few_directions(random, 4400))
    points = data[:4300]
    queries = data[4290:].astype(float)
    queries[20] *= 1e3
    engine = assert_exact(points, queries, 7)
    assert type(engine).__name__ == "ProjectedSearch"
    assert (engine._pca.for_bytes.n_components > 128) == (shape == "many directions")


def test_pca_takes_weights_and_leaves_blanks_to_the_unprojected_tree(compiled):
    random = np.random.default_rng(0)
    units = 10.0 ** random.integers(-6, 6, 130)
    data = (few_directions(random, 4400) + 50) * units
    data[4300::3, 5:90] = np.nan
    engine = assert_exact(data[:4300], data[4300:], 5, (np.arange(130) > 2) / units)
    assert type(engine).__name__ == "ProjectedSearch"


@pytest.mark.parametrize("n_outliers", [3, 60])
def test_many_outlying_queries_move_to_the_unprojected_tree(compiled, n_outliers):
    random = np.random.default_rng(0)
    data = few_directions(random, 4400)
    data[4300 : 4300 + n_outliers] += 3 * random.normal(size=(n_outliers, 130))
    engine = assert_exact(data[:4300], data[4300:], 5)
    assert (engine._unprojected is not None) == (n_outliers == 60)


def test_rounding_moves_a_projected_distance_by_no_more_than_its_bound():
    random = np.random.default_rng(0)
    points = few_directions(random, 4300)
    twins = points + 1e-7 * few_directions(random, 4300)
    pca = PrincipalComponents.fit(points, MetricSpace(np.ones(130), 130, False))
    (squares, one), (_, other) = (
        pca.transform(as_float_matrix(rows), row_numbers(rows), pca.for_bytes)
        for rows in (points, twins)
    )
    excess = np.linalg.norm(one - other, axis=1) - np.linalg.norm(points - twins, axis=1)
    assert excess.max() > 0
    assert (excess <= pca.error_bounds(squares)).all()


def test_threads_change_no_bit_of_a_projection():
    points = few_directions(np.random.default_rng(0), 4301)
    pca = PrincipalComponents.fit(points, MetricSpace(np.ones(130), 130, False))
    alone, shared = (
        pca.transform(as_float_matrix(points), row_numbers(points), pca.for_bytes, threads=n)
        for n in (1, 3)
    )
    for one, other in zip(alone, shared, strict=True):
        np.testing.assert_array_equal(one, other)


def test_rows_that_vary_in_every_direction_are_not_projected(compiled):
    data = np.random.default_rng(0).normal(size=(4310, 130))
    assert type(assert_exact(data[:4300], data[4300:], 5)).__name__ == "FilteredSearch"


WIDE = {
    "normal": lambda random, size: random.normal(size=size),
    "offset": lambda random, size: 1.7e9 + random.normal(size=size),
    "tied": lambda random, size: (random.random(size) < 0.02) / 1,
    "clumped": lambda random, size: (
        random.normal(size=size) + 9 * random.normal(size=(5, size[1]))[np.arange(size[0]) % 5]
    ),
    "heavy tails": lambda random, size: random.standard_cauchy(size),
    # A few rows are so far from the rest, in every column, that their 16-bit sums overflow.
    "opposite corners": lambda random, size: (
        random.normal(size=size) + random.choice([-4, 0, 4], (size[0], 1), p=[0.002, 0.996, 0.002])
    ),
}


@pytest.mark.parametrize("manhattan", [False, True])
@pytest.mark.parametrize("columns", [13, 141])
@pytest.mark.parametrize("shape", WIDE)
def test_blanks_and_far_values_lose_no_row(backend, shape, columns, manhattan):
    random = np.random.default_rng(columns)
    data = WIDE[shape](random, (2060, columns))
    points = data[:2000]
    queries = data[2000:]
    queries[:4] += [[-4], [4], [-400], [400]]
    queries[4:30] += random.choice([-30, 0, 12], (26, columns), p=[0.03, 0.94, 0.03])
    queries[20:50][random.random((30, columns)) < np.linspace(0, 1, 30)[:, None] ** 3] = np.nan
    assert_exact(points, queries, 6, manhattan=manhattan)


@pytest.mark.parametrize("manhattan", [False, True])
@pytest.mark.parametrize("numbers", [0, 2, 11])
def test_categories_and_their_blanks_lose_no_row(backend, numbers, manhattan):
    random = np.random.default_rng(numbers)
    codes = random.integers(-1, [2, 3, 9, 400], (1560, 4))
    data = np.c_[1e6 + random.normal(size=(1560, numbers)).round(1), codes]
    queries = np.c_[np.where(data[1500:] == -1, np.nan, data[1500:]), random.random((60, 4))]
    queries[::7, 0] = np.nan
    assert_exact(data[:1500], queries, 9, random.random(numbers + 4), manhattan, categories=4)


@pytest.mark.parametrize("columns", [1, 2, 5, 8])
@pytest.mark.parametrize("shape", ["normal", "tied", "sorted"])
def test_a_deep_tree_and_many_queries_lose_no_row(backend, shape, columns):
    random = np.random.default_rng(columns)
    data = random.normal(size=(20_000, columns))
    data = {"normal": data, "tied": (4 * data).round(), "sorted": np.sort(data, axis=0)}[shape]
    queries = random.normal(size=(40, columns)).round(1)
    assert_exact(data, queries, 1000 if shape == "normal" else 3)


def test_numpy_takes_fewer_queries_at_a_time_when_its_scores_tell_no_rows_apart(monkeypatch):
    monkeypatch.setattr(kernels, "LOADING_SECONDS", math.inf)
    monkeypatch.setattr("nearbayes.search.candidates._MAX_CANDIDATES", 2000)
    random = np.random.default_rng(0)
    data = random.normal(size=(1050, 3)) + 1e9 * random.integers(0, 3, (1050, 1))
    assert_exact(data[:1000], data[1000:], 4)
