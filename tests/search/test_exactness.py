"""Every engine against the oracle. `test_targets.py` runs some of these for other processors."""

import math

import numpy as np
import pytest
from oracles import knn as oracle

from nearbayes import NeighborIndex, kernels

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("eager_tree")]

SHAPES = {
    "normal": lambda random, size: random.normal(size=size),
    "offset": lambda random, size: 1.7e9 + random.normal(size=size),
    "ties": lambda random, size: random.integers(0, 3, size).astype(float),
    "equal": lambda random, size: np.full(size, 3.0),
    "heavy tails": lambda random, size: random.standard_cauchy(size) ** 3,
    "outlier": lambda random, size: np.r_[
        np.full((1, size[1]), 1e60), random.normal(size=size)[1:]
    ],
    "far clusters": lambda random, size: (
        random.normal(size=size) + 1e9 * random.integers(0, 3, (size[0], 1))
    ),
    "uneven columns": lambda random, size: (
        random.normal(size=size) * 10.0 ** np.linspace(-9, 9, size[1])
    ),
    "sorted": lambda random, size: np.sort(random.normal(size=size), axis=0),
    "huge": lambda random, size: random.normal(size=size) * 1e250,
    "tiny": lambda random, size: random.normal(size=size) * 1e-250,
    "thin shell": lambda random, size: (
        np.sign(random.normal(size=size)) + 1e-8 * random.normal(size=size)
    ),
}


def assert_exact(points, queries, k, metric):
    distances, rows = NeighborIndex(points, metric=metric).search(queries, k)
    expected, _, matrix = oracle.search(points, queries, k, metric)
    np.testing.assert_allclose(distances, expected, rtol=1e-13)
    np.testing.assert_allclose(np.take_along_axis(matrix, rows, axis=1), expected, rtol=1e-13)
    steps = np.diff(distances, axis=1)
    assert ((steps > 0) | ((steps == 0) & (np.diff(rows, axis=1) > 0))).all()
    return distances, rows


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
@pytest.mark.parametrize("columns", [1, 3, 6, 9, 33])
@pytest.mark.parametrize("shape", SHAPES)
def test_both_engines_give_the_oracles_answer_and_the_same_bits(
    monkeypatch, shape, columns, metric
):
    random = np.random.default_rng(columns)
    data = SHAPES[shape](random, (1580, columns))
    points = data[:1500]
    queries = np.r_[data[1500:], data[1:11]]
    queries[:8][random.random((8, columns)) < 0.3] = np.nan
    k = int(random.choice([1, 4, 10, 70]))
    answers = []
    for seconds in (math.inf, 0):
        monkeypatch.setattr(kernels, "LOADING_SECONDS", seconds)
        answers.append(assert_exact(points, queries, k, metric))
    np.testing.assert_array_equal(*answers)


@pytest.mark.parametrize("rows", [1, 2, 15, 17, 64, 65, 129, 513])
def test_k_may_be_every_row(backend, rows):
    random = np.random.default_rng(rows)
    assert_exact(random.normal(size=(rows, 7)), random.normal(size=(5, 7)), rows, "euclidean")


@pytest.mark.parametrize("columns", [3, 9])
@pytest.mark.parametrize("shape", ["normal", "ties"])
@pytest.mark.parametrize("k", [128, 129, 400])
def test_a_large_k(compiled, k, shape, columns):
    data = SHAPES[shape](np.random.default_rng(k), (2010, columns))
    assert_exact(data[:2000], data[2000:], k, "euclidean")


@pytest.mark.parametrize("columns", [1, 2, 4])
@pytest.mark.parametrize("rows", [1, 31, 32, 33, 70, 900])
@pytest.mark.parametrize("n_values", [3, 40, 10**6])
def test_few_columns_order_ties_and_duplicates_by_row_number(compiled, n_values, rows, columns):
    random = np.random.default_rng(rows)
    points = random.integers(0, n_values, (rows, columns))
    points[random.integers(0, rows, rows // 20)] = points[0]
    queries = np.r_[points[:5], random.integers(-2, n_values + 2, (25, columns))]
    squares = ((queries[:, None] - points) ** 2).sum(axis=2)
    expected = np.argsort(squares, axis=1, kind="stable")
    index = NeighborIndex(points)
    for k in {min(k, rows) for k in (1, 2, 10, 16, 17, 32, 33, 70)}:
        distances, found = index.search(queries, k)
        np.testing.assert_array_equal(found, expected[:, :k])
        np.testing.assert_array_equal(distances, np.sqrt(np.sort(squares)[:, :k]))


@pytest.mark.parametrize("columns", [1, 2])
def test_gaps_that_overflow_stay_within_the_rows(monkeypatch, columns):
    points = np.repeat([[-1.7e308], [-1e308], [0], [1], [2], [1e308], [1.7e308]], columns, axis=1)
    queries = np.r_[points, np.full((1, columns), np.nan)]
    answers = []
    for seconds in (math.inf, 0):
        monkeypatch.setattr(kernels, "LOADING_SECONDS", seconds)
        answers.append(NeighborIndex(points, metric="manhattan").search(queries, len(points)))
    np.testing.assert_array_equal(*answers)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
@pytest.mark.parametrize("columns", [1, 3, 20])
def test_float32_queries_get_the_answers_of_their_float64_values(backend, columns, metric):
    data = np.random.default_rng(0).standard_normal((2400, columns), np.float32)
    data[300::7, 0] = np.nan
    index = NeighborIndex(data[:300], metric=metric)
    queries = data[300:]
    np.testing.assert_array_equal(index.search(queries, 3), index.search(queries.astype(float), 3))


def test_boxes_that_prune_nothing_and_then_everything(compiled):
    random = np.random.default_rng(0)
    points = random.normal(size=(16_000, 24)) + 50 * (np.arange(16_000) % 4 == 0)[:, None]
    assert_exact(points, random.normal(size=(20, 24)), 10, "euclidean")


@pytest.mark.parametrize("shape", ["normal", "ties", "offset", "far clusters"])
def test_a_large_group_of_queries_whose_candidates_are_reranked_in_batches(compiled, shape):
    data = SHAPES[shape](np.random.default_rng(0), (3600, 12))
    assert_exact(data[:3000], data[3000:], 10, "euclidean")


def test_true_ties_go_to_the_lowest_row_numbers(backend):
    random = np.random.default_rng(0)
    points, queries = (random.integers(0, 2, (rows, 12)) for rows in (3000, 100))
    squares = ((queries[:, None] - points) ** 2).sum(axis=2)
    _, rows = NeighborIndex(points).search(queries, 25)
    assert (rows == np.argsort(squares, axis=1, kind="stable")[:, :25]).all()


def test_queries_far_outside_the_rows(backend):
    random = np.random.default_rng(0)
    queries = random.normal(size=(40, 16)) * 10.0 ** np.arange(40)[:, None]
    assert_exact(random.normal(size=(2000, 16)), queries, 5, "euclidean")


@pytest.mark.parametrize("edge", [90.0, 127.0])
def test_rows_that_quantization_rounds_the_wrong_way_are_still_found(backend, edge):
    # Every coordinate sits almost half a step from a code, which is the bound's worst case.
    random = np.random.default_rng(0)
    data = random.integers(-20, 20, (4200, 8)) + random.choice([-0.499, 0.499], (4200, 8))
    data[:400] = random.choice([-edge, edge], (400, 8))
    assert_exact(data[:4000], data[4000:], 40, "euclidean")


@pytest.mark.parametrize("values", ["normal", "at the codes' limits"])
def test_wide_codes_neither_overflow_nor_lose_deferred_candidates(backend, values):
    data = np.random.default_rng(0).normal(size=(3040, 300))
    data = data if values == "normal" else np.sign(data)
    data[3000:3010, :200] = np.nan
    data[3010:3015, :3] = 40
    assert_exact(data[:3000], data[3000:], 10, "euclidean")
