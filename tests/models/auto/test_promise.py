"""A prediction depends only on the data."""

import itertools
import pickle

import numpy as np
import pytest
from auto_tables import as_rows, fit, mixed
from numpy.testing import assert_allclose, assert_array_equal

from nearbayes.data.rows import Rows, Shape
from nearbayes.models.auto.model import AutoModel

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
    labels, some = labels.astype(np.int32), rows[:40]
    nudges = np.random.default_rng(0).integers(-2, 3, some.numbers.shape) / 4
    queries = Rows.of(
        np.vstack([some.numbers, some.numbers + nudges]), np.vstack([some.codes] * 2), rows.levels
    )
    model = fit(rows, labels)
    return rows, labels, queries, model, model.probabilities(queries, 1)


def assert_same_answers(got, expected):
    assert_allclose(got, expected, atol=1e-9)
    assert_array_equal(got.argmax(axis=1), expected.argmax(axis=1))


def test_row_order_and_threads(fitted):
    rows, labels, queries, _, expected = fitted
    order = np.random.default_rng(0).permutation(len(rows))
    assert_array_equal(fit(rows[order], labels[order], 3).probabilities(queries, 3), expected)


def test_column_order(fitted):
    rows, labels, queries, _, expected = fitted

    def turned(r):
        return Rows.of(r.numbers[:, ::-1].copy(), r.codes[:, ::-1].copy(), r.levels[::-1])

    assert_same_answers(fit(turned(rows), labels).probabilities(turned(queries), 1), expected)


def test_units(fitted):
    rows, labels, queries, _, expected = fitted
    width = rows.numbers.shape[1]
    scales, offsets = np.resize([1e300, 1e-300, 4, 2.54], width), np.resize([0, 0, 2**40, 0], width)

    def converted(r):
        return Rows.of(r.numbers * scales + offsets, r.codes, r.levels)

    assert_same_answers(fit(converted(rows), labels).probabilities(converted(queries), 1), expected)


def test_label_spelling(fitted):
    rows, labels, queries, _, expected = fitted
    got = fit(rows, labels.max() - labels).probabilities(queries, 1)
    assert_allclose(got[:, ::-1], expected, atol=1e-9)


def test_category_spelling(fitted):
    rows, labels, queries, _, expected = fitted

    def respelled(r):
        codes = np.where(r.codes < 0, r.codes, np.array(r.levels, np.int32) - 1 - r.codes)
        return Rows.of(r.numbers, codes, r.levels)

    assert_same_answers(fit(respelled(rows), labels).probabilities(respelled(queries), 1), expected)


def test_batch_size(fitted):
    _, _, queries, model, expected = fitted
    alone = [model.probabilities(queries[i : i + 1], 1)[0] for i in range(len(queries))]
    assert_array_equal(alone, expected)
    assert model.probabilities(queries[:0], 1).shape == (0, expected.shape[1])


def test_saving_and_search_engine(fitted, backend):
    rows, _, queries, model, expected = fitted
    restored = AutoModel.restore(
        model.state(), Shape(rows.numbers.shape[1], rows.levels, expected.shape[1]), model.settings
    )
    for copy in restored, pickle.loads(pickle.dumps(model)):
        assert_array_equal(copy.probabilities(queries, 1), expected)
        assert [m.facts() for m in copy.members] == [m.facts() for m in model.members]
        assert_array_equal(copy.weights, model.weights)
        assert copy.evidence(queries, 1).similar == model.evidence(queries, 1).similar


def test_parts_add_up_to_the_prediction(fitted):
    _, _, queries, model, expected = fitted
    parts = model.evidence(queries, 1)
    odds = np.exp(parts.scores)
    assert_allclose(odds / odds.sum(axis=1, keepdims=True), expected, atol=1e-9)
    assert_allclose(model.known.log_prior + parts.members.sum(axis=1), parts.scores, atol=1e-12)
    by_column = model.known.log_prior + parts.columns.sum(axis=1) + parts.neighbors
    assert_allclose(by_column, parts.scores, atol=1e-10)
