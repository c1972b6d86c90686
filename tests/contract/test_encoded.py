"""The invariances on encoded rows.

These tables are so regular that a tie is tempted to decide, and their units can go to the ends of
float64.
"""

import itertools
import pickle

import numpy as np
import pytest
from auto_tables import as_examples, as_rows, mixed
from numpy.testing import assert_allclose, assert_array_equal

from nearbayes.core.fields import decode, encode
from nearbayes.data.rows import Rows, Shape
from nearbayes.models.kinds import KINDS

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::nearbayes.NearbayesWarning")]


def repeated_rows():
    random = np.random.default_rng(1)
    cells = random.integers(2, size=(900, 4))
    return as_rows(cells[:, :2], cells[:, 2:]), (cells.sum(axis=1) + random.random(900) * 2) // 2


def symmetric_columns():
    """Every column is like every other, so nothing but its position tells one from the next."""
    cells = np.array(list(itertools.product(range(3), repeat=6)))
    return as_rows(cells), cells.sum(axis=1) > 6


def more_columns_than_rows():
    cells = np.random.default_rng(2).integers(2, size=(40, 150))
    return as_rows(cells), cells[:, :3].sum(axis=1) > 1


ENCODED_TABLES = {
    "tiny": lambda: mixed(9),
    "mixed": lambda: mixed(200),
    "repeated": repeated_rows,
    "symmetric": symmetric_columns,
    "wide": more_columns_than_rows,
}


class EncodedCase:
    def __init__(self, kind, table):
        self.settings = KINDS[kind].from_options({}, 0)
        self.rows, labels = ENCODED_TABLES[table]()
        self.labels = labels.astype(np.int32)
        seen = self.rows[:40]
        shifted = seen.numbers + np.random.default_rng(0).integers(-2, 3, seen.numbers.shape) / 4
        numbers = np.vstack([seen.numbers, shifted])
        self.queries = Rows(numbers, np.vstack([seen.codes] * 2), seen.levels)
        self.model = self.fit(self.rows, self.labels)
        self.expected = self.model.responses(self.queries, 1)

    def fit(self, rows, labels, threads=1):
        return self.settings.fit(as_examples(rows, labels), threads)

    def assert_unchanged_by(self, change):
        model = self.fit(change(self.rows), self.labels)
        probabilities = model.responses(change(self.queries), 1)
        assert_allclose(probabilities, self.expected, atol=1e-9)
        assert_array_equal(probabilities.argmax(axis=1), self.expected.argmax(axis=1))


@pytest.fixture(scope="module", params=list(itertools.product(KINDS, ENCODED_TABLES)), ids=str)
def encoded(request):
    return EncodedCase(*request.param)


def test_encoded_row_order_and_threads(encoded):
    order = np.random.default_rng(0).permutation(len(encoded.labels))
    model = encoded.fit(encoded.rows[order], encoded.labels[order], threads=3)
    # Naive Bayes adds up its rows in the order given. The others give the same bits.
    tolerance = 1e-11 if encoded.settings.name == "bayes" else 0
    assert_allclose(model.responses(encoded.queries, 3), encoded.expected, rtol=tolerance)


def test_encoded_column_order(encoded):
    def reversed_columns(rows):
        return Rows(rows.numbers[:, ::-1].copy(), rows.codes[:, ::-1].copy(), rows.levels[::-1])

    encoded.assert_unchanged_by(reversed_columns)


def test_encoded_units(encoded):
    width = encoded.rows.numbers.shape[1]
    scales = np.resize([1e300, 1e-300, 4, 2.54], width)
    offsets = np.resize([0, 0, 2**40, 0], width)

    def converted(rows):
        return Rows(rows.numbers * scales + offsets, rows.codes, rows.levels)

    encoded.assert_unchanged_by(converted)


def test_encoded_class_codes(encoded):
    model = encoded.fit(encoded.rows, encoded.labels.max() - encoded.labels)
    assert_allclose(model.responses(encoded.queries, 1)[:, ::-1], encoded.expected, atol=1e-9)


def test_encoded_level_codes(encoded):
    def reversed_levels(rows):
        highest = np.array(rows.levels, np.int32) - 1
        codes = np.where(rows.codes < 0, rows.codes, highest - rows.codes)
        return Rows(rows.numbers, codes, rows.levels)

    encoded.assert_unchanged_by(reversed_levels)


def test_a_row_alone_gets_the_same_bits(encoded):
    queries = encoded.queries
    alone = [encoded.model.responses(queries[i : i + 1], 1)[0] for i in range(len(queries))]
    assert_array_equal(alone, encoded.expected)
    assert encoded.model.responses(queries[:0], 1).shape == (0, encoded.expected.shape[1])


def test_a_decoded_or_pickled_model_gives_the_same_bits(encoded, backend, tmp_path):
    shape = Shape(encoded.rows.numbers.shape[1], encoded.rows.levels, encoded.expected.shape[1])
    settings = encoded.settings
    state = encode(encoded.model)
    known = shape.dimensions() | {"settings": settings, "home": tmp_path}
    decoded = decode(settings.model_class(state, "classify"), state, known)
    for copy in decoded, pickle.loads(pickle.dumps(encoded.model)):
        assert_array_equal(copy.responses(encoded.queries, 1), encoded.expected)
