"""Interactions are kept where the folds agree that they help, whatever the seed."""

import numpy as np
import pytest

from nearbayes.models.scorecard.settings import ScorecardSettings
from nearbayes.pipeline.dataset import from_arrays

pytestmark = pytest.mark.slow


def cards(interaction):
    """One for each of three seeds. The first column has a step, which only trees can fit."""
    random = np.random.default_rng(0)
    X = random.normal(size=(3000, 4))
    log_odds = 2 * np.sign(X[:, 0]) + X[:, 1] + interaction * np.sign(X[:, 2] * X[:, 3])
    examples = from_arrays(X, random.logistic(size=len(X)) < log_odds).examples
    return [ScorecardSettings(seed).fit(examples, 1).card for seed in range(3)]


def test_an_additive_table_gets_no_interaction():
    assert not any(card.interactions for card in cards(interaction=0))


def test_a_real_interaction_is_always_kept():
    assert all((2, 3) in card.terms for card in cards(interaction=1))
