"""A monotone constraint holds for every possible row, whatever the training rows say."""

import warnings
from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import scorecard as oracle
from sklearn.isotonic import isotonic_regression
from tree_levels import third_level

from nearbayes import (
    InputError,
    NearbayesWarning,
    ScorecardClassifier,
    ScorecardRegressor,
    kernels,
    load,
)
from nearbayes.cli import main
from nearbayes.kernels.split_search import OrderTable
from nearbayes.models.formula import FIRST_VALUE_BIN
from nearbayes.models.scorecard import objective
from nearbayes.models.scorecard.monotone import isotonic

pytestmark = pytest.mark.filterwarnings("ignore::nearbayes.NearbayesWarning")

MONOTONE = {"up": 1, "down": -1}


def contrary_table(seed, n_rows=300):
    """The target follows the constraints on the whole, and defies them in places."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(n_rows, 3)), columns=["up", "down", "free"])
    X["down"] += 0.7 * X["up"]
    X = (X * [4, 1.5, 1]).round() / [4, 1, 1]
    X["kind"] = random.choice(list("uvw"), n_rows)
    y = X["up"] * np.where(X["kind"] == "u", -1, 3) + np.sin(4 * X["up"])
    y -= X["down"] * (0.3 + np.sign(X["free"]))
    y += random.normal(0, 0.5, n_rows)
    return X.mask(random.random(X.shape) < [0.05, 0, 0.05, 0]), y.to_numpy()


def scores_of_every_row(model):
    """Amounts or log odds, with an axis for each column's bins, unknown and blank ones too."""
    card = model._fitted().model.card
    bins = np.indices(card.mapper.n_bins, np.int32).reshape(card.n_columns, -1)
    scores = card.contributions(bins, kernels.NUMPY)
    return (scores[0] if len(scores) == 1 else scores[1] - scores[0]).reshape(card.mapper.n_bins)


def worst_reversal(scores):
    rises = np.diff(scores[FIRST_VALUE_BIN:], axis=0)
    falls = -np.diff(scores[:, FIRST_VALUE_BIN:], axis=1)
    return -min(rises.min(), falls.min())


@pytest.mark.parametrize(
    ("task", "seed", "limits"),
    [
        ("classify", 0, {}),
        ("classify", 1, {"max_order": 2}),
        ("classify", 2, {"max_order": 1, "max_bins": 6}),
        ("regress", 3, {}),
        ("regress", 4, {"max_order": 1}),
        ("regress", 5, {"max_bins": 8}),
    ],
)
def test_no_combination_of_bins_moves_the_other_way(task, seed, limits):
    X, y = contrary_table(seed)
    if task == "classify":
        model = ScorecardClassifier(monotone=MONOTONE, positive=True, **limits).fit(X, y > 0)
    else:
        model = ScorecardRegressor(monotone=MONOTONE, **limits).fit(X, y)
    card = model._fitted().model.card
    assert max(len(table.columns) for table in card.tables) == limits.get("max_order", 3)
    assert bool(card.backoff) == ("max_bins" not in limits and limits.get("max_order") != 1)
    scores = scores_of_every_row(model)
    assert worst_reversal(scores) <= 0
    assert (scores[-1] - scores[FIRST_VALUE_BIN]).mean() > 1


def test_a_free_card_of_the_same_rows_does_move_the_other_way():
    assert worst_reversal(scores_of_every_row(ScorecardRegressor().fit(*contrary_table(0)))) > 0.3


@pytest.mark.parametrize(("positive", "sign"), [(None, 1), ("usual", -1)])
def test_it_concerns_the_positive_class_far_beyond_the_training_rows(positive, sign, tmp_path):
    X, y = contrary_table(5, 200)
    model = ScorecardClassifier(monotone={"up": sign}, positive=positive)
    model.fit(X, np.where(y > 1.5, "rare", "usual")).save(tmp_path / "model")
    values = np.r_[-1e9, np.linspace(-4, 4, 80), 1e9]
    others = list(product([-99, 0, np.nan], [1, np.nan], ["u", "unseen", None]))
    rows = pd.DataFrame([(up, *cells) for cells in others for up in values], columns=X.columns)
    of_rare = load(tmp_path / "model").predict_proba(rows)[:, 0].reshape(len(others), -1)
    assert np.diff(of_rare).min() >= 0
    assert (of_rare[:, -1] - of_rare[:, 0]).max() > 0.3


def test_a_copy_of_a_column_does_not_share_its_constraint():
    x = np.linspace(0, 1, 100)
    model = ScorecardRegressor(monotone={0: 1}).fit(np.c_[x, x], -x)
    assert np.diff(model.predict(np.c_[x, np.zeros(100)])).min() >= 0
    assert_allclose(model.predict(np.c_[x, x]), -x, atol=0.05)


def test_a_date_can_be_constrained():
    X = pd.DataFrame(
        {"day": pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(200) // 4, "D")}
    )
    y = np.arange(200) / 50 + np.sin(np.arange(200) / 10)
    predictions = ScorecardRegressor(monotone={"day": "up"}).fit(X, y).predict(X)
    assert np.diff(predictions).min() >= 0
    assert np.ptp(predictions) > 2


@pytest.mark.parametrize(
    ("monotone", "n_classes", "message"),
    [
        ({"upp": 1}, 2, "no column 'upp'.*Did you mean 'up'"),
        ({"kind": 1}, 2, "'kind' is read as"),
        ({"up": 2}, 2, "the direction 2"),
        ({"up": True}, 2, "the direction True"),
        ({"up": 1, 0: -1}, 2, "two directions"),
        (["up"], 2, "Give a dict"),
        ({"up": 1}, 3, "needs two classes"),
    ],
)
def test_a_constraint_with_no_meaning_is_refused(monotone, n_classes, message):
    X, _ = contrary_table(0, 60)
    with pytest.raises(InputError, match=message):
        ScorecardClassifier(monotone=monotone).fit(X, np.arange(60) % n_classes)


def test_the_command_line_fits_the_same_card(tmp_path, capsys):
    X, y = contrary_table(0, 200)
    X = X.round(3)
    labels = np.where(y > 1, "bad", "good")
    X.assign(label=labels).to_csv(tmp_path / "rows.csv", index=False)
    command = ["fit", str(tmp_path / "rows.csv"), "-o", str(tmp_path / "model"), "--max-bins", "4"]
    assert main([*command, "--monotone", "up=up", "--monotone", "down=down", "--max-order=1"]) == 0
    assert "as up rises, the probability of bad never falls" in capsys.readouterr().out
    expected = ScorecardClassifier(monotone=MONOTONE, max_order=1, max_bins=4).fit(X, labels)
    loaded = load(tmp_path / "model")
    assert loaded.monotone == MONOTONE
    assert_array_equal(loaded.predict_proba(X), expected.predict_proba(X))
    assert main([*command, "--monotone", "up"]) != 0
    assert "Give NAME=up or NAME=down" in capsys.readouterr().err


@pytest.mark.parametrize("limits", [{"max_order": 1, "max_bins": 4}, {"max_order": 2}])
def test_a_constraint_that_was_meant_for_the_other_class_gets_a_notice(limits):
    X, y = contrary_table(0, 200)
    labels = np.where(y > np.quantile(y, 0.48), "yes", "no")  # So "no" is the rarer.
    model = ScorecardClassifier(monotone={"up": 1}, **limits)
    with pytest.warns(NearbayesWarning, match="'up' with almost no effect.* of no goes"):
        model.fit(X[["up"]], labels)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "--monotone")
        model.set_params(positive="yes").fit(X[["up"]], labels)


def test_only_a_clear_trend_is_suggested():
    random = np.random.default_rng(0)
    X = random.normal(size=(1500, 5))
    log_odds = X[:, 0] - X[:, 1] + X[:, 2] ** 2 + 0.5 * X[:, 2] + X[:, 4]
    is_event = random.logistic(size=1500) < log_odds - 2
    model = ScorecardClassifier(monotone={4: 1}, max_order=1).fit(X, is_event)._fitted().model
    assert model.clear_trends(1) == {0: 1, 1: -1}
    assert model.clear_trends(0) == {0: -1, 1: 1}
    model = ScorecardRegressor(max_order=1).fit(X, log_odds)._fitted().model
    assert model.clear_trends(None) == {0: 1, 1: -1, 4: 1}


@pytest.mark.parametrize("direction", [1, -1])
def test_isotonic_regression(direction):
    values, weights = np.random.default_rng(0).uniform(0.1, 1, (2, 40))
    values += direction * np.arange(40) / 30
    expected = isotonic_regression(values, sample_weight=weights, increasing=direction > 0)
    assert_allclose(isotonic(values, weights, direction), expected)


def test_a_split_gains_only_in_leaves_that_go_the_right_way(backend):
    random = np.random.default_rng(0)
    ranks = np.tile(random.integers(9, size=90, dtype=np.uint8), (3, 1))
    leaves = random.integers(4, size=90, dtype=np.uint8)
    gradients = random.normal(size=90).astype(np.float32)
    weights = random.uniform(0.5, 1, 90).astype(np.float32)
    y = np.ones(90, np.float32)
    scores = y + gradients / weights
    directions = np.zeros((3, 4), np.float32)
    directions[:, 0] = 1, -1, 0
    orders = OrderTable(ranks, np.full(3, 9), directions, np.arange(3), np.ones(3))
    chosen = kernels.NUMPY if backend == "numpy" else kernels.NUMBA

    def grow_tree(search, sample):
        sums = np.zeros((2, 8))
        return objective._grow_squared_error_tree(chosen, search, sample, scores, y, weights, sums)

    gains = []
    for order, direction in enumerate(directions[:, 0]):
        _, threshold, gain = third_level(grow_tree, orders, [order], np.arange(90), leaves)
        gains.append(gain)
        expected = oracle.monotone_split_gains(ranks[0], leaves, gradients, weights, direction)
        assert (threshold, gain) == (np.argmax(expected), pytest.approx(max(expected), abs=1e-4))
    assert len(set(gains)) == 3
