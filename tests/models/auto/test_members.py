"""Each piece of arithmetic against a slow version of it."""

from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
from auto_tables import as_rows, mixed
from numpy.testing import assert_allclose, assert_array_equal
from oracles import auto as oracle
from scipy.stats import multivariate_t

from nearbayes import kernels
from nearbayes.data.examples import Examples
from nearbayes.data.folds import inner_folds
from nearbayes.data.rows import Rows
from nearbayes.data.sampling import shuffle_by_content
from nearbayes.models.auto import naive
from nearbayes.models.auto.covariance import CovarianceBayes
from nearbayes.models.auto.features import Features
from nearbayes.models.auto.member import Known, Lesson, Sample, View
from nearbayes.models.auto.metric import gradient
from nearbayes.models.auto.neighbors import WeightedNeighbors
from nearbayes.models.auto.rounding import on_grid
from nearbayes.models.blend import fit_blend_weights
from nearbayes.models.losses import smoothed_log_prior

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("centre", [-0.2, 0.25])
def test_weights_minimise_the_penalised_log_loss(centre):
    random = np.random.default_rng(0)
    labels = random.integers(3, size=200)
    truth = np.multiply.outer([2, 1, 0, -1], np.eye(3)[labels])
    evidence = truth + 2 * random.normal(size=truth.shape)
    problem = evidence, labels, smoothed_log_prior(labels, 3), centre, 5.0
    weights = fit_blend_weights(*problem)
    assert_allclose(weights, oracle.blend_weights(*problem), atol=1e-3)
    assert weights[3] == 0


@pytest.mark.parametrize("shape", [(3,), (3, 3)])
def test_the_gradient_of_the_picks(shape):
    random = np.random.default_rng(0)
    problem = random.normal(size=(30, 3)), random.integers(3, size=30), 12
    transform = random.normal(size=shape)
    nudges = 1e-6 * np.eye(transform.size).reshape(-1, *shape)
    rises = [
        oracle.pick_score(*problem, transform + nudge)
        - oracle.pick_score(*problem, transform - nudge)
        for nudge in nudges
    ]
    assert_allclose(2 * gradient(*problem, transform).ravel(), np.divide(rises, 2e-6), atol=1e-7)


@pytest.mark.parametrize("distinct", [2, 30, 300])
@pytest.mark.parametrize("manhattan", [False, True])
def test_votes(backend, distinct, manhattan):
    rows, labels = mixed(300)
    features, rows = Features.fit(rows, rows), rows[np.arange(300) % distinct]
    points, log_prior = features.coordinates(rows), smoothed_log_prior(labels, 3)
    axes = on_grid(np.random.default_rng(0).normal(size=(points.shape[1], 3)))
    queries = np.vstack([points[:5], features.coordinates(mixed(20, seed=1)[0])])
    known = Known(features, Examples(rows, labels, 3), log_prior)
    got = WeightedNeighbors(known, axes, manhattan, sharpness=6.0).evidence(View(None, queries), 1)
    expected = [
        oracle.vote_evidence(points @ axes, labels, np.exp(log_prior), query, 6.0, manhattan)
        for query in queries @ axes
    ]
    assert_allclose(got, expected, atol=1e-4)


def test_the_covariance_member_has_t_densities():
    random = np.random.default_rng(0)
    labels = random.integers(3, size=30_000)
    mixing = np.eye(3) + 0.2 * random.normal(size=(3, 3, 3))
    points = np.einsum("ni,nij->nj", random.normal(size=(30_000, 3)), mixing[labels])
    points += labels[:, None] / 4
    classes = [points[labels == label] for label in range(3)]
    logs = np.transpose(
        [multivariate_t(c.mean(axis=0), np.cov(c.T), df=5).logpdf(points[:50]) for c in classes]
    )
    lesson = Lesson(
        Known(None, None, None), None, None, Sample(points, Examples(None, labels, 3), None)
    )
    got = CovarianceBayes.fit(lesson).evidence(View(None, points[:50]), 1)
    assert_allclose(got, logs - logs.mean(axis=1, keepdims=True), atol=1e-3)

    # With a coordinate unknown, they are the densities of the other two.
    rest = [c[:, 1:] for c in classes]
    logs = np.transpose(
        [multivariate_t(c.mean(axis=0), np.cov(c.T), df=5).logpdf(points[:50, 1:]) for c in rest]
    )
    member = replace(CovarianceBayes.fit(lesson), features=Mock(coordinate_columns=np.arange(3)))
    got = member.evidence(View(None, points[:50], np.tile([True, False, False], (50, 1))), 1)
    assert_allclose(got, logs - logs.mean(axis=1, keepdims=True), atol=1e-3)


def test_column_weights_are_fitted_to_leave_one_out_evidence(monkeypatch):
    random = np.random.default_rng(0)
    rows, labels = as_rows(codes=random.integers(4, size=30)), random.integers(3, size=30)
    features, keys = Features.fit(rows, rows), np.arange(30, dtype=np.uint64)
    bins = features.bins(rows, 0)[None]
    seen = []
    monkeypatch.setattr(
        naive, "fit_weights", lambda evidence, *_: seen.append(evidence) or np.ones(1)
    )

    def fitted(chosen):
        known = Known(features, Examples(rows, labels, 3)[chosen], None)
        return naive.WeightedBayes.fit(Lesson(known, keys[chosen], bins[:, chosen], None))

    fitted(slice(None))
    for row, got in zip(naive.sample(keys, 30), seen[0][0], strict=True):
        without = fitted(np.arange(30) != row)
        assert_allclose(got, without.evidence(View(rows[row : row + 1], None), 1)[0])


def test_folds_hold_out_each_row_once_and_share_out_each_class():
    rows, labels = mixed(203)
    order, keys = shuffle_by_content(Examples(rows, labels, 3), 0)
    splits = list(inner_folds(Examples(no_columns(len(labels)), labels[order], 3), keys))
    assert_array_equal(np.sort(np.concatenate([held for _, held in splits])), np.arange(203))
    assert all(len(np.union1d(*split)) == sum(map(len, split)) == 203 for split in splits)
    assert np.ptp([np.bincount(labels[order][held]) for _, held in splits], axis=0).max() <= 1
    assert not np.array_equal(order, shuffle_by_content(Examples(rows, labels, 3), 1)[0])


def test_a_large_table_of_three_distinct_rows_holds_out_a_bounded_sample():
    labels = np.arange(150_000) % 3
    order, keys = shuffle_by_content(Examples(as_rows(labels), labels, 3), 0)
    ((_, held),) = inner_folds(Examples(no_columns(len(labels)), labels[order], 3), keys)
    assert 4000 <= len(held) < 5000


def no_columns(n_rows):
    return Rows.of(np.empty((n_rows, 0)), np.empty((n_rows, 0), np.int32), ())


def test_coordinates_have_the_same_bits_on_the_kernel(monkeypatch):
    random = np.random.default_rng(0)
    numbers = random.normal(size=(3000, 6)) * [1, 1e300, 1e-300, 0, 1, 1] + [0, 0, 0, 7, 1e12, 0]
    numbers[:, 5] = numbers[:, 5].round()
    numbers[random.random(numbers.shape) < 0.1] = np.nan
    rows, found = Rows.of(numbers, np.empty((3000, 0), np.int32), ()), []
    features = Features.fit(rows[:1000], rows[:1000])
    for seconds in (np.inf, 0):
        monkeypatch.setattr(kernels, "LOADING_SECONDS", seconds)
        found.append(features.coordinates(rows))
    np.testing.assert_array_equal(*found)
