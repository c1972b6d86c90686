import math

import numpy as np
import pytest
from scipy import stats

from nearbayes import KNNClassifier, KNNDensity

RANDOM = np.random.default_rng(0)


def test_on_a_line_the_volume_is_twice_the_radius(backend):
    density = KNNDensity(2).fit([[0], [1], [4], [10]])
    assert np.exp(density.score_samples([[2]])) == pytest.approx(2 / (4 * 2 * 2))


@pytest.mark.parametrize("columns", [1, 2, 3])
def test_it_approaches_a_known_density_in_the_datas_own_units(columns):
    truth = stats.multivariate_normal(np.full(columns, 500), 100)
    points = 500 + 10 * RANDOM.normal(size=(50_000, columns))
    queries = 500 + 5 * RANDOM.normal(size=(40, columns))
    errors = KNNDensity(400).fit(points).score_samples(queries) - truth.logpdf(queries)
    assert abs(errors.mean()) < 0.05
    assert np.abs(errors).max() < 0.2


def test_a_thousand_dimensions_stay_finite_and_scale_as_a_density(backend):
    points = RANDOM.normal(size=(60, 1000))
    queries = RANDOM.normal(size=(5, 1000))
    plain = KNNDensity().fit(points).score_samples(queries)
    stretched = KNNDensity().fit(points * 1e6).score_samples(queries * 1e6)
    assert np.isfinite(plain).all()
    assert stretched == pytest.approx(plain - 1000 * math.log(1e6))


def test_a_ball_of_repeated_points_grows_to_the_nearest_other(backend):
    density = KNNDensity(2).fit([[0], [0], [0], [5], [9]])
    assert np.exp(density.score_samples([[0]])) == pytest.approx(4 / (5 * 2 * 5))
    assert KNNDensity(2).fit([[1], [1]]).score_samples([[1]]) == [np.inf]


def test_bayes_rule_over_the_class_densities_in_one_ball_gives_the_vote(backend):
    points = RANDOM.normal(size=(300, 2))
    labels = RANDOM.integers(0, 3, 300)
    k = 15
    queries = RANDOM.normal(size=(20, 2))
    density = np.exp(KNNDensity(k).fit(points).score_samples(queries))
    volumes = k / (len(points) * density)
    inside = math.pi * ((queries[:, None] - points) ** 2).sum(axis=2) <= volumes[:, None] * (
        1 + 1e-9
    )
    sizes = np.bincount(labels)
    class_densities = (inside @ np.eye(3)[labels]) / (sizes * volumes[:, None])
    posteriors = class_densities * (sizes / len(points)) / density[:, None]
    votes = KNNClassifier(k, scale=None).fit(points, labels).predict_proba(queries)
    assert posteriors == pytest.approx(votes)
