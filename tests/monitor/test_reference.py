"""The sample, the histograms and the copula against slow versions."""

from collections import Counter
from functools import reduce

import numpy as np
import pytest
from mixed_tables import mixed_table
from numpy.testing import assert_allclose, assert_array_equal

from nearbayes import kernels
from nearbayes.data.hashing import value_hashes
from nearbayes.monitor.drift import sample
from nearbayes.monitor.drift.reference import DriftReference
from nearbayes.monitor.drift.sample import RowSample
from nearbayes.pipeline.dataset import from_arrays


def test_the_kernels_give_the_hashes_that_numpy_does(monkeypatch):
    X, y = mixed_table(0, 300)
    X.loc[:3, "mass"] = [0.0, -0.0, 1e308, -5e-324]
    hashes = []
    for seconds in (np.inf, 0):
        monkeypatch.setattr(kernels, "LOADING_SECONDS", seconds)
        training = from_arrays(X, y)
        # A slice has lost the hashes that the encoder computed on its way.
        for rows in (training.examples.rows, training.examples.rows[:]):
            hashes.append(value_hashes(rows, schema=training.schema))
    assert all(np.array_equal(hashes[0], other) for other in hashes)
    assert len(set(hashes[0].tolist())) == len(X.drop_duplicates())


@pytest.fixture
def small_samples(monkeypatch):
    monkeypatch.setattr(sample, "MAX_ROWS", 200)


@pytest.mark.usefixtures("small_samples")
@pytest.mark.parametrize("n_distinct", [50, 3000])
def test_a_sample_is_the_rows_with_the_smallest_hashes_however_they_come(n_distinct):
    random = np.random.default_rng(0)
    X, y = mixed_table(0, n_distinct)
    chosen = random.integers(n_distinct, size=3000)
    training = from_arrays(X.iloc[chosen], y[chosen], sample_weight=random.random(3000))
    examples = training.examples
    schema = training.schema
    hashes = value_hashes(examples.rows, schema=schema)
    counted = Counter(zip(hashes.tolist(), examples.labels.tolist(), strict=True))
    whole = RowSample.of(examples, schema)
    assert whole.copies.tolist() == [count for _, count in sorted(counted.items())[:200]]

    parts = np.split(random.permutation(3000), [1, 40, 2000])
    merged = reduce(RowSample.merged, (RowSample.of(examples[part], schema) for part in parts))
    assert_array_equal(merged.rows.numbers, whole.rows.numbers)
    assert_allclose(merged.weights, whole.weights)
    assert merged.effective_size == pytest.approx(whole.effective_size)


@pytest.mark.usefixtures("small_samples")
def test_a_sample_that_misses_a_very_common_row_has_a_small_effective_size():
    values = np.r_[np.zeros(5000), np.arange(1, 5001)]
    training = from_arrays(values[:, None], np.zeros(10_000))
    # It is about 20, of the 200 rows sampled, and varies a little with the hash.
    assert RowSample.of(training.examples, training.schema).effective_size < 25


@pytest.mark.usefixtures("small_samples")
def test_equal_rows_keep_their_different_numbers_in_a_sample_of_bounded_size():
    random = np.random.default_rng(0)
    X = random.integers(4, size=(3000, 1))
    training = from_arrays(X, X[:, 0] + random.normal(size=3000), task="regress")
    examples = training.examples
    whole = RowSample.of(examples, training.schema)
    assert len(set(whole.target.values.tolist())) == 200
    assert len(set(whole.hashes.tolist())) == 4
    assert whole.duplicate_probability == pytest.approx(1 / 4, rel=0.3)

    parts = np.split(random.permutation(3000), [1, 40, 2000])
    samples = (RowSample.of(examples[part], training.schema) for part in parts)
    assert_array_equal(reduce(RowSample.merged, samples).target.values, whole.target.values)


def test_a_column_is_important_if_it_tells_of_a_numeric_target():
    X = np.random.default_rng(0).normal(size=(500, 2))
    training = from_arrays(X, np.exp(X[:, 0]), task="regress")
    reference = DriftReference.of(RowSample.of(training.examples, training.schema), None)
    assert reference.importance[0] > 0.5 > 0.05 > reference.importance[1]


def reference_and_rows(X, y):
    training = from_arrays(X, y)
    reference = DriftReference.of(RowSample.of(training.examples, training.schema), None)
    return reference, training.examples.rows


def test_histograms_hold_the_shares_and_moments_of_the_column():
    reference, rows = reference_and_rows(*mixed_table(1, 500))
    for histogram, cells in zip(reference.histograms, rows.columns(), strict=True):
        counts = np.bincount(histogram.bins_of(cells), minlength=len(histogram.shares))
        assert_allclose(histogram.shares, counts / 500, atol=1e-12)
    for histogram, values in zip(reference.numbers, rows.numbers.T, strict=True):
        assert_allclose([histogram.mean, histogram.std], [np.nanmean(values), np.nanstd(values)])


def test_surprisal_is_the_gaussian_copulas_on_the_filled_cells():
    reference, rows = reference_and_rows(*mixed_table(2, 400, blanks=0.2))
    copula = reference.copula
    stds = np.sqrt(copula.products.diagonal())
    shrinkage = 0.02 + len(copula.features) / 800
    correlations = (1 - shrinkage) * copula.products / np.outer(stds, stds)
    np.fill_diagonal(correlations, 1)
    surprisals = copula.surprisal(reference.histograms, rows, 400)
    all_scores = copula.scores(reference.histograms, rows)
    for scores, surprisal in zip(all_scores[:60], surprisals[:60], strict=True):
        filled = ~np.isnan(scores)
        z = scores[filled]
        squares = z @ np.linalg.solve(correlations[np.ix_(filled, filled)], z)
        assert surprisal == pytest.approx((squares - z @ z) / 2, abs=1e-9)
