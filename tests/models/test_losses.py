import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special
from scipy.optimize import approx_fprime, minimize

from nearbayes.models.blend import fit_blend_weights
from nearbayes.models.losses import LOG_LOSS, Loss, break_ties, log_softmax, softmax

RANDOM = np.random.default_rng(0)
SCORES = RANDOM.normal(0, 3, (50, 11))
LABELS = RANDOM.integers(11, size=50)
WEIGHTS = RANDOM.uniform(0.5, 2, 50)


@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("function", [softmax, log_softmax])
def test_the_link_is_scipys_on_any_axis_and_in_place(function, axis):
    expected = getattr(special, function.__name__)(SCORES, axis=axis)
    scores = SCORES + 1000
    assert_allclose(function(scores, axis), expected, atol=1e-12)
    assert_array_equal(scores, SCORES + 1000)
    assert function(scores, axis, out=scores) is scores
    assert_allclose(scores, expected, atol=1e-12)


def test_a_row_alone_gets_the_bits_that_it_has_in_a_batch():
    by_class = SCORES.T.copy()
    alone = [softmax(by_class[:, [row]], axis=0) for row in range(len(SCORES))]
    assert_array_equal(np.hstack(alone), softmax(by_class, axis=0))
    assert_array_equal(np.vstack([softmax(row[None]) for row in SCORES]), softmax(SCORES))


def test_logs_stay_finite_where_probabilities_underflow():
    assert log_softmax(np.array([[0, -5000, -np.inf]])).tolist() == [[0, -5000, -np.inf]]


def test_gradients_and_hessians_are_the_derivatives_of_the_loss():
    step = 1e-4 * np.eye(11)[3]
    below, middle, above = (LOG_LOSS.loss(LABELS, SCORES + k * step) for k in (-1, 0, 1))
    probabilities = LOG_LOSS.link(SCORES)
    gradients = LOG_LOSS.gradients(LABELS, probabilities)
    assert_allclose(gradients[:, 3], (above - below) / 2e-4, atol=1e-7)
    hessians = LOG_LOSS.hessians(probabilities)
    assert_allclose(hessians[:, 3], (above - 2 * middle + below) / 1e-8, atol=1e-5)


def test_the_projected_hessian_is_the_derivative_of_the_gradient():
    directions = np.random.default_rng(1).normal(size=(3, *SCORES.shape))

    def gradient(coefficients):
        probabilities = LOG_LOSS.link(SCORES + np.tensordot(coefficients, directions, 1))
        return np.tensordot(
            directions, LOG_LOSS.gradients(LABELS, probabilities) * WEIGHTS[:, None]
        )

    hessian = LOG_LOSS.projected_hessian(directions, LOG_LOSS.link(SCORES), WEIGHTS)
    assert_allclose(hessian, approx_fprime(np.zeros(3), gradient), atol=1e-4)


def test_the_baseline_gives_a_missing_class_half_a_row():
    assert_allclose(np.exp(LOG_LOSS.baseline(np.array([0, 0, 1]), 3)), np.array([5, 3, 1]) / 9)


def test_a_tie_goes_by_precedence_and_other_rows_are_left_alone():
    probabilities = np.array([[0.4 + 1e-13, 0.4, 0.2], [0.2, 0.5, 0.3], [1 / 3, 1 / 3, 1 / 3]])
    settled = break_ties(probabilities.copy(), np.array([2, 1, 0]))
    assert settled.argmax(axis=1).tolist() == [1, 1, 2]
    assert_array_equal(settled[1], probabilities[1])
    assert_allclose(settled, probabilities, atol=1e-12)


def test_a_function_may_choose_each_winner():
    probabilities = np.array([[0.9, 0.1], [0.5, 0.5], [0.5, 0.5]])
    assert break_ties(probabilities, lambda rows, tied: rows % 2).argmax(axis=1).tolist() == [
        0,
        1,
        0,
    ]


class HalfSquaredError(Loss):
    def link(self, scores, axis=-1, out=None):
        return scores

    def loss(self, y, scores):
        return (scores[:, 0] - y) ** 2 / 2

    def gradients(self, y, predictions):
        return predictions - y[:, None]

    def projected_hessian(self, directions, predictions, sample_weight):
        return directions[..., 0] * sample_weight @ directions[..., 0].T


@pytest.mark.parametrize(("loss", "n_outputs"), [(LOG_LOSS, 11), (HalfSquaredError(), 1)])
def test_blend_weights_minimise_any_loss_and_are_not_negative(loss, n_outputs):
    truth = np.eye(11)[LABELS] if n_outputs > 1 else LABELS[:, None]
    noise = np.random.default_rng(2).normal(size=(3, 50, n_outputs))
    contributions = noise + np.array([2, 1, -2])[:, None, None] * truth
    baseline = np.zeros(n_outputs)

    def objective(weights):
        scores = np.tensordot(weights, contributions, 1)
        return loss.loss(LABELS, scores) @ WEIGHTS + np.square(weights - 0.01).sum()

    expected = minimize(objective, np.zeros(3), bounds=[(0, None)] * 3, tol=1e-12).x
    weights = fit_blend_weights(contributions, LABELS, baseline, 0.01, 2, WEIGHTS, loss)
    assert_allclose(weights, expected, atol=1e-3)
    assert weights.min() >= 0
