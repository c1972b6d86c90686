import pickle

import numpy as np
import pytest
from oracles import cosine as oracle

from nearbayes import NeighborIndex

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("columns", [1, 2, 20])
@pytest.mark.parametrize("shape", ["normal", "offset", "tied", "any length"])
def test_it_gives_the_oracles_distances(backend, shape, columns):
    random = np.random.default_rng(columns)
    data = random.normal(size=(630, columns))
    data = {
        "normal": data.astype(np.float32),
        "offset": data + 1000,
        "tied": data.round(),
        "any length": data * 10.0 ** random.integers(-300, 300, (630, 1)),
    }[shape]
    data[::100] = 0
    points = data[:600]
    queries = data[600:]
    queries[1:9][random.random((8, columns)) < 0.3] = np.nan
    distances, rows = NeighborIndex(points, metric="cosine").search(queries, 12)
    expected = oracle.distances(points, queries)
    np.testing.assert_allclose(distances, np.sort(expected)[:, :12], rtol=0, atol=2e-15)
    np.testing.assert_allclose(distances, np.take_along_axis(expected, rows, 1), rtol=0, atol=2e-15)


def test_a_row_of_zeros_is_at_distance_1_from_every_row(backend):
    index = NeighborIndex([[3, 7], [0, 0], [-1, 0], [2, 0]], metric="cosine")
    distances, rows = pickle.loads(pickle.dumps(index)).search([[0, 0], [np.nan, 0], [5, 0]], 4)
    assert rows.tolist() == [[0, 1, 2, 3], [0, 1, 2, 3], [3, 0, 1, 2]]
    assert (distances[:2] == 1).all()
    assert distances[2, [0, 2, 3]].tolist() == [0, 1, 2]


def test_multiples_of_a_row_tie_exactly(backend):
    points = np.arange(40, 0, -1)[:, None] * [3, 7, 11]
    distances, rows = NeighborIndex(points, metric="cosine").search([[9, 21, 33]], 40)
    assert not distances.any()
    assert rows.tolist() == [list(range(40))]
