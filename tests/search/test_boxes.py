"""The NumPy search on enough rows of few columns for it to prune by boxes."""

import numpy as np
import pytest
from oracles import search as oracle

from nearbayes.search import boxes
from nearbayes.search.brute_force import BruteForceSearch
from nearbayes.search.neighborhoods import MetricSpace

SHAPES = {
    "normal": lambda random, size: random.normal(size=size),
    "ties": lambda random, size: random.integers(0, 12, size) / 10,
    "heavy tails": lambda random, size: random.standard_cauchy(size) ** 3,
    "float32": lambda random, size: (1e3 + random.normal(size=size)).astype(np.float32),
}


@pytest.mark.parametrize("manhattan", [False, True])
@pytest.mark.parametrize("weights", [[0.3], [0.3, 2.0], [0.0, 1.0]], ids=str)
@pytest.mark.parametrize("shape", SHAPES)
def test_every_neighbour_and_tie_is_found(shape, weights, manhattan):
    random = np.random.default_rng(0)
    space = MetricSpace(np.array(weights), len(weights), manhattan)
    points, queries = SHAPES[shape](random, (2, 1100, len(weights)))
    queries = queries.astype(float)
    queries[::97, 0] = np.nan
    queries[5, -1] = np.inf
    assert boxes.boxes_pay(len(queries), len(points), space)
    engine = BruteForceSearch(points, space)
    order, _ = engine.plan(queries, 7, 1)
    assert sorted(order) == list(range(len(queries)))

    for found in engine.search(queries, order, 7):
        for query, rows in zip(
            found.queries, np.split(found.rows, found.starts[1:-1]), strict=True
        ):
            rdists = oracle.costs(points, queries[query], space.weights, manhattan)
            radius = np.partition(rdists, 6)[6] * space.tie_ratio
            np.testing.assert_array_equal(np.sort(rows), np.flatnonzero(rdists <= radius))


def test_a_leaf_is_scored_against_few_of_the_points():
    points = np.random.default_rng(0).uniform(size=(8192, 2))
    space = MetricSpace(np.ones(2), 2, False)
    leaves = boxes.leaf_order(points, space).reshape(-1, boxes.LEAF_SIZE)
    assert max(len(boxes.near_box(points, space, points[leaf], 10)) for leaf in leaves) < 1200
