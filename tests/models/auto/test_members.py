"""Each piece of arithmetic against a slow version of it."""

from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
from auto_tables import as_examples, as_rows, mixed
from numpy.testing import assert_allclose, assert_array_equal
from oracles import auto as oracle
from scipy.stats import multivariate_t

from nearbayes import kernels
from nearbayes.data.folds import inner_folds
from nearbayes.data.rows import Rows
from nearbayes.data.sampling import bottom_k, shuffle_by_content
from nearbayes.models.auto import naive_bayes
from nearbayes.models.auto.features import Features
from nearbayes.models.auto.member import MemberInput, Subsample, TrainingFold
from nearbayes.models.auto.nca import nca_gradient
from nearbayes.models.auto.neighbors import WeightedNeighbors
from nearbayes.models.auto.qda import StudentQDA
from nearbayes.models.auto.transforms import quantize
from nearbayes.models.blend import fit_blend_weights
from nearbayes.models.losses import smoothed_log_prior

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("default_weight", [-0.2, 0.25])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_weights_minimise_the_penalised_log_loss(default_weight, n_classes):
    random = np.random.default_rng(0)
    labels = random.integers(n_classes, size=200)
    truth = np.multiply.outer([2, 1, 0, -1], np.eye(n_classes)[labels])
    contributions = truth + 2 * random.normal(size=truth.shape)
    problem = contributions, labels, smoothed_log_prior(labels, n_classes), default_weight, 5.0
    weights = fit_blend_weights(*problem)
    assert_allclose(weights, oracle.blend_weights(*problem), atol=1e-3)
    assert weights[3] == 0


@pytest.mark.parametrize("shape", [(3,), (3, 3)])
def test_the_nca_gradient(shape):
    random = np.random.default_rng(0)
    problem = random.normal(size=(30, 3)), random.integers(3, size=30), 12
    transform = random.normal(size=shape)
    steps = 1e-6 * np.eye(transform.size).reshape(-1, *shape)
    differences = [
        oracle.nca_objective(*problem, transform + step)
        - oracle.nca_objective(*problem, transform - step)
        for step in steps
    ]
    gradient = 2 * nca_gradient(*problem, transform).ravel()
    assert_allclose(gradient, np.divide(differences, 2e-6), atol=1e-7)


@pytest.mark.parametrize("distinct", [2, 30, 300])
@pytest.mark.parametrize("manhattan", [False, True])
def test_votes(backend, distinct, manhattan):
    rows, labels = mixed(300)
    features = Features.fit(rows, rows)
    rows = rows[np.arange(300) % distinct]
    points = features.points(rows)
    baseline = smoothed_log_prior(labels, 3)
    projection = quantize(np.random.default_rng(0).normal(size=(points.shape[1], 3)))
    queries = np.vstack([points[:5], features.points(mixed(20, seed=1)[0])])
    examples = as_examples(rows, labels)
    member = WeightedNeighbors(features, examples, baseline, projection, manhattan, gamma=6.0)
    expected = [
        oracle.vote_log_ratios(points @ projection, labels, np.exp(baseline), query, 6.0, manhattan)
        for query in queries @ projection
    ]
    assert_allclose(member.contributions(MemberInput(None, queries), 1), expected, atol=1e-4)


def test_tuning_finds_the_contributions_that_a_second_search_would():
    rows, labels = mixed(300)
    features = Features.fit(rows, rows)
    examples = as_examples(rows, labels)
    baseline = smoothed_log_prior(labels, 3)
    projection = np.eye(features.n_features)
    member = WeightedNeighbors(features, examples[:200], baseline, projection, True, gamma=0.1)
    inputs = MemberInput.of(features, rows[200:])
    result = member.tuning_result(inputs, examples[200:], 1)
    tuned = member.tuned_like(member.tuned([result]))
    assert_array_equal(tuned.validation_contributions(result), tuned.contributions(inputs, 1))


def test_qda_has_t_densities():
    random = np.random.default_rng(0)
    labels = random.integers(3, size=30_000)
    mixing = np.eye(3) + 0.2 * random.normal(size=(3, 3, 3))
    points = np.einsum("ni,nij->nj", random.normal(size=(30_000, 3)), mixing[labels])
    points += labels[:, None] / 4

    def log_densities(points):
        classes = [points[labels == label] for label in range(3)]
        densities = [multivariate_t(rows.mean(axis=0), np.cov(rows.T), df=5) for rows in classes]
        logs = np.transpose([density.logpdf(points[:50]) for density in densities])
        return logs - logs.mean(axis=1, keepdims=True)

    member = StudentQDA.fit(Mock(subsample=Subsample(points, as_examples(None, labels), None)))
    got = member.contributions(MemberInput(None, points[:50]), 1)
    assert_allclose(got, log_densities(points), atol=1e-3)

    # With a feature unknown, they are the marginal densities of the other two.
    member = replace(member, features=Mock(feature_columns=np.arange(3)))
    unknown = np.tile([True, False, False], (50, 1))
    got = member.contributions(MemberInput(None, points[:50], unknown), 1)
    assert_allclose(got, log_densities(points[:, 1:]), atol=1e-3)

    # With most of them unknown, it solves for the known ones instead.
    got = member.contributions(MemberInput(None, points[:50], ~unknown), 1)
    assert_allclose(got, log_densities(points[:, :1]), atol=1e-3)


def test_term_weights_are_fitted_to_leave_one_out_log_ratios(monkeypatch):
    random = np.random.default_rng(0)
    rows = as_rows(codes=random.integers(4, size=30))
    examples = as_examples(rows, random.integers(3, size=30))
    features = Features.fit(rows, rows)
    hashes = np.arange(30, dtype=np.uint64)
    bins = features.bins(rows, 0)[None]
    fit_weights = Mock(return_value=np.ones(1))
    monkeypatch.setattr(naive_bayes, "fit_blend_weights", fit_weights)

    def fitted(kept):
        fold = TrainingFold(features, examples[kept], None, None, hashes[kept], bins[:, kept], None)
        return naive_bayes.WeightedBayes.fit(fold)

    fitted(slice(None))
    (log_ratios,) = fit_weights.call_args.args[0]
    for row, got in zip(bottom_k(hashes, 30), log_ratios, strict=True):
        without = fitted(np.arange(30) != row)
        assert_allclose(got, without.contributions(MemberInput(rows[row : row + 1], None), 1)[0])


def test_folds_validate_each_row_once_and_are_stratified():
    rows, labels = mixed(203)
    order, hashes = shuffle_by_content(as_examples(rows, labels), 0)
    folds = list(inner_folds(as_examples(no_columns(203), labels[order]), hashes))
    validations = [validation for _, validation in folds]
    assert_array_equal(np.sort(np.concatenate(validations)), np.arange(203))
    assert all(len(np.union1d(*fold)) == sum(map(len, fold)) == 203 for fold in folds)
    assert np.ptp([np.bincount(labels[order][rows]) for rows in validations], axis=0).max() <= 1
    assert not np.array_equal(order, shuffle_by_content(as_examples(rows, labels), 1)[0])


def test_a_large_table_of_three_distinct_rows_validates_on_a_bounded_sample():
    labels = np.arange(150_000) % 3
    order, hashes = shuffle_by_content(as_examples(as_rows(labels), labels), 0)
    ((_, validation),) = inner_folds(as_examples(no_columns(len(labels)), labels[order]), hashes)
    assert 4000 <= len(validation) < 5000


def no_columns(n_rows):
    return Rows(np.empty((n_rows, 0)), np.empty((n_rows, 0), np.int32), ())


def test_points_have_the_same_bits_on_the_kernel(monkeypatch):
    random = np.random.default_rng(0)
    numbers = random.normal(size=(3000, 6)) * [1, 1e300, 1e-300, 0, 1, 1] + [0, 0, 0, 7, 1e12, 0]
    numbers[:, 5] = numbers[:, 5].round()
    numbers[random.random(numbers.shape) < 0.1] = np.nan
    rows = as_rows(numbers)
    features = Features.fit(rows[:1000], rows[:1000])
    points = []
    for seconds in (np.inf, 0):
        monkeypatch.setattr(kernels, "LOADING_SECONDS", seconds)
        points.append(features.points(rows))
    assert_array_equal(*points)
