"""The members and the breakdown of a score, on tables full of ties and symmetries."""

import itertools
import pickle

import numpy as np
import pytest
from auto_tables import as_rows, decoded, fit, mixed
from numpy.testing import assert_allclose, assert_array_equal

from nearbayes.core.fields import encode
from nearbayes.data.rows import Rows

pytestmark = pytest.mark.slow


def repeated():
    random = np.random.default_rng(1)
    cells = random.integers(2, size=(900, 4))
    return as_rows(cells[:, :2], cells[:, 2:]), (cells.sum(axis=1) + random.random(900) * 2) // 2


def symmetric():
    """Every column is like every other, so nothing but its position tells one from the next."""
    cells = np.array(list(itertools.product(range(3), repeat=6)))
    return as_rows(cells), cells.sum(axis=1) > 6


def wide():
    cells = np.random.default_rng(2).integers(2, size=(40, 150))
    return as_rows(cells), cells[:, :3].sum(axis=1) > 1


TABLES = {
    "tiny": lambda: mixed(9),
    "mixed": lambda: mixed(200),
    "repeated": repeated,
    "symmetric": symmetric,
    "wide": wide,
}


@pytest.fixture(scope="module", params=TABLES)
def fitted(request):
    rows, labels = TABLES[request.param]()
    labels = labels.astype(np.int32)
    first = rows[:40]
    nudges = np.random.default_rng(0).integers(-2, 3, first.numbers.shape) / 4
    queries = Rows(
        np.vstack([first.numbers, first.numbers + nudges]),
        np.vstack([first.codes] * 2),
        rows.levels,
    )
    model = fit(rows, labels)
    return rows, labels, queries, model, model.responses(queries, 1)


def test_saving_and_search_engine(fitted, backend):
    rows, _, queries, model, expected = fitted
    restored = decoded(encode(model), rows, expected.shape[1])
    for copy in restored, pickle.loads(pickle.dumps(model)):
        assert_array_equal(copy.responses(queries, 1), expected)
        assert [m.facts() for m in copy.members] == [m.facts() for m in model.members]
        assert_array_equal(copy.weights, model.weights)
        assert copy.breakdown(queries, 1).similar_rows == model.breakdown(queries, 1).similar_rows


def test_parts_add_up_to_the_prediction(fitted):
    _, _, queries, model, expected = fitted
    parts = model.breakdown(queries, 1)
    scores = model.scores(queries, 1)
    odds = np.exp(scores)
    assert_allclose(odds / odds.sum(axis=1, keepdims=True), expected, atol=1e-9)
    assert_allclose(model.baseline + parts.by_member.sum(axis=1), scores, atol=1e-12)
    by_column = model.baseline + parts.by_column.sum(axis=1) + parts.of_neighbors
    assert_allclose(by_column, scores, atol=1e-10)
