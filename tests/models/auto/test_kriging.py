"""Kriging's arithmetic, its metric learning and its trend, against the oracles."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import auto as oracle
from scipy.optimize import approx_fprime

from nearbayes import kernels
from nearbayes.models.auto.kriging import merge_equal_points
from nearbayes.models.auto.likelihood import (
    LearningSchedule,
    Observations,
    fit_covariance,
    likelihood_gradients,
)
from nearbayes.models.auto.local_solves import DistinctPoints, correlations_and_derivatives, krige
from nearbayes.models.auto.ridge import L2_PATH, ridge_coefficients
from nearbayes.models.auto.transforms import quantize


def problem(k, n_dimensions):
    random = np.random.default_rng(k)
    points = quantize(random.normal(size=(80, n_dimensions)))
    distinct = DistinctPoints(points, random.normal(size=80), random.uniform(1e-3, 1, 80))
    queries = np.vstack([points[:2], quantize(random.normal(size=(5, n_dimensions)))])
    neighbors = np.array([random.permutation(80)[:k] for _ in queries])
    return distinct, queries, neighbors


@pytest.mark.parametrize(("k", "n_dimensions", "smoothness"), [(1, 1, 0), (7, 3, 0.4), (64, 9, 1)])
def test_local_solves(backend, k, n_dimensions, smoothness):
    distinct, queries, neighbors = problem(k, n_dimensions)
    posterior = krige(distinct, queries, neighbors, float(smoothness))
    for query, positions, *answers in zip(queries, neighbors, *posterior, strict=True):
        expected = oracle.kriging(*(array[positions] for array in distinct), query, smoothness)
        for answer, value in zip(answers, expected, strict=True):
            assert_allclose(answer, value, atol=1e-9)


@pytest.mark.slow
def test_neither_the_backend_nor_the_batch_changes_a_bit(monkeypatch):
    distinct, queries, neighbors = problem(64, 20)
    monkeypatch.setattr(kernels, "LOADING_SECONDS", np.inf)
    batch = krige(distinct, queries, neighbors, 0.3)
    alone = krige(distinct, queries[:1], neighbors[:1], 0.3)
    monkeypatch.setattr(kernels, "LOADING_SECONDS", 0)
    compiled = krige(distinct, queries, neighbors, 0.3)
    for expected, of_one, of_kernel in zip(batch, alone, compiled, strict=True):
        assert_array_equal(of_one, expected[:1])
        assert_array_equal(of_kernel, expected)


def test_merging_equal_points_changes_no_prediction():
    random = np.random.default_rng(0)
    points = random.integers(-1, 2, size=(40, 2)).astype(float)
    targets = random.normal(size=40)
    weights = random.uniform(0.2, 3, 40)
    distinct, point_of_row = merge_equal_points(points, targets, weights, 0.3)
    assert len(distinct.points) == 9
    assert_array_equal(distinct.points[point_of_row], points)

    query = np.array([0.25, -0.5])
    posterior = krige(distinct, query[None], np.arange(9)[None], 0.5)
    _, mean, variance, _ = oracle.kriging(points, targets, 0.3 / weights, query, 0.5)
    assert_allclose([*posterior.means, *posterior.variances], [mean, variance])

    reversed_distinct, _ = merge_equal_points(points[::-1], targets[::-1], weights[::-1], 0.3)
    for array, expected in zip(reversed_distinct, distinct, strict=True):
        assert_array_equal(array, expected)


def test_the_gradients_of_the_likelihood():
    random = np.random.default_rng(0)
    points = random.normal(size=(12, 3))
    others = random.normal(size=12), random.uniform(0.5, 2, 12)
    kernel = np.array([-1.5, 0.4])
    by_point, by_kernel = likelihood_gradients(Observations(points, *others), kernel)

    def of_points(flat):
        return oracle.marginal_likelihood(flat.reshape(12, 3), *others, kernel)

    def of_kernel(parameters):
        return oracle.marginal_likelihood(points, *others, parameters)

    assert_allclose(by_point.ravel(), approx_fprime(points.ravel(), of_points), atol=1e-5)
    assert_allclose(by_kernel, approx_fprime(kernel, of_kernel), atol=1e-5)


def test_the_learned_distance_follows_the_target():
    """It depends on the difference of two columns, and not on their sum or on the third column."""
    points = quantize(np.random.default_rng(0).normal(size=(300, 3)))
    observations = Observations(points, np.sin(points[:, 0] - points[:, 1]), np.ones(300))
    projection = fit_covariance(observations, LearningSchedule(15, 35)).projection
    directions = np.array([[1, -1, 0], [1, 1, 0], [0, 0, 1.4]])
    useful, *useless = np.linalg.norm(directions @ projection, axis=1)
    assert useful > 5 * max(useless)


@pytest.mark.parametrize(("n_groups", "expected"), [(200, 200), (4, 160)])
def test_groups_are_thinned_as_far_as_a_block_allows(n_groups, expected):
    groups = np.arange(800) % n_groups
    observations = Observations(np.zeros((800, 1)), np.arange(800.0), np.ones(800))
    assert_array_equal(observations.thinned(groups).targets, np.arange(expected))


@pytest.mark.parametrize("n_functions", [8, 60])
def test_ridge_takes_the_penalty_of_the_least_leave_one_out_error(n_functions):
    random = np.random.default_rng(0)
    weights = random.uniform(0.5, 2, 25)
    basis = random.normal(size=(25, n_functions))
    basis -= np.average(basis, axis=0, weights=weights)
    y = basis[:, 0] + random.normal(size=25)
    expected = oracle.ridge_by_leave_one_out(basis, y, weights, weights.sum() * L2_PATH)
    assert_allclose(ridge_coefficients(basis, y, weights), expected)


def test_the_backend_changes_no_bit_of_the_correlations_or_their_derivatives(monkeypatch):
    points = quantize(np.random.default_rng(0).normal(size=(37, 3)))
    points[1] = points[0]
    found = []
    for loading_seconds in (np.inf, 0):
        monkeypatch.setattr(kernels, "LOADING_SECONDS", loading_seconds)
        found.append(correlations_and_derivatives(points, 0.3))
    assert_array_equal(*found)
