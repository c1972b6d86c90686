"""The members for what columns say together: trees, pairs of categories, and identical rows."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from auto_tables import accuracy, as_examples, as_rows, held_out, mixed
from numpy.testing import assert_allclose, assert_array_equal
from oracles import auto as oracle

from nearbayes import AutoClassifier, load
from nearbayes.data.sampling import shuffle_by_content
from nearbayes.models.auto import crosses, tree_training
from nearbayes.models.auto.differences import Differences
from nearbayes.models.auto.duplicates import DuplicateRows
from nearbayes.models.auto.member import MemberInput, TrainingTable
from nearbayes.models.auto.trees import BoostedTrees
from nearbayes.models.losses import LOG_LOSS, smoothed_log_prior
from nearbayes.models.out_of_fold import Fold

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::nearbayes.NearbayesWarning")]


@pytest.fixture
def random():
    return np.random.default_rng(0)


def training_table(rows, labels):
    examples = as_examples(rows, labels)
    order, hashes = shuffle_by_content(examples, 0)
    fold = Fold(*np.split(np.arange(len(rows)), [len(rows) * 4 // 5]))
    baseline = smoothed_log_prior(labels, examples.n_classes)
    return TrainingTable(examples[order], hashes, LOG_LOSS, baseline, [fold], [fold], 0)


@pytest.mark.parametrize("unknown_rate", [0, 0.3])
def test_trees_follow_each_path_to_its_first_unknown_cell(random, monkeypatch, unknown_rate):
    packed = []
    pack_splits = tree_training._pack_splits

    def recording(trees, depth, order):
        packed.append((trees, order))
        return pack_splits(trees, depth, order)

    monkeypatch.setattr(tree_training, "_pack_splits", recording)
    rows, labels = mixed(600)
    member = BoostedTrees.fit_folds(training_table(rows, labels))[0]
    trees, order = packed[0]
    assert len(trees) > 10
    queries = mixed(20, seed=1)[0]
    unknown = random.random((20, 6)) < unknown_rate
    leaf_values = [LOG_LOSS.centered(tree.leaf_values)[:, order.output_positions] for tree in trees]
    leaf_weights = [tree.leaf_weights for tree in trees]

    def step(split, bins):
        column = order.columns[split.column]
        return column, split.goes_right[order.bin_positions[column][bins[column]]]

    expected = []
    for bins, is_unknown in zip(member.mapper.transform(queries).T, unknown, strict=True):
        paths = [[step(split, bins) for split in tree.splits] for tree in trees]
        columns = np.flatnonzero(is_unknown)
        expected.append(oracle.path_contributions(paths, leaf_values, leaf_weights, columns, 6))
    inputs = MemberInput(queries, None, unknown if unknown_rate else None)
    assert_allclose(member.column_contributions(inputs), expected, atol=2e-3)
    assert_allclose(member.contributions(inputs, 1), np.sum(expected, axis=1), atol=2e-3)


def test_a_small_gap_between_heavy_tailed_columns_is_found(random):
    labels = random.integers(2, size=1200)
    totals = random.standard_cauchy(1200)
    gaps = 1e-3 * labels * random.random(1200)
    numbers = np.c_[totals, 3 * totals + gaps * (random.random(1200) < 0.6)]
    assert accuracy(*held_out(as_rows(numbers), labels)) > 0.7  # The best possible is 0.8.


def test_differences_do_not_depend_on_units_or_column_order(random):
    numbers = (random.normal(size=(300, 1)) + random.normal(size=(300, 4)) / 5).round(1)
    numbers[::7, 0] = np.nan
    hashes = np.sort(random.integers(2**63, size=300).astype(np.uint64))

    def differences(numbers):
        rows = as_rows(numbers)
        return Differences.fit(rows, hashes).extended(rows).numbers[:, 4:]

    expected = differences(numbers)
    assert expected.shape == (300, 6)
    assert np.isnan(expected[0]).sum() == 3
    assert_array_equal(
        differences(numbers[:, ::-1] * [1.8, 0.3, 7, 1e-9] + [32, 0, 1, 0]), expected
    )


def test_crosses_are_ridge_logistic_regression(random, monkeypatch):
    monkeypatch.setattr(crosses, "MAX_ITER", 200)
    codes = random.integers(-1, 7, size=(130, 3))
    labels = random.integers(3, size=100)
    rows = as_rows(codes=codes)
    table = training_table(rows[:100], labels)
    member = crosses.CategoryCrosses.fit_folds(table)[0]
    penalty = 6 * crosses.L2_PER_CROSS
    expected = oracle.crossed_ridge_scores(codes[:100], labels, table.baseline, penalty, codes)
    assert_allclose(member.contributions(MemberInput(rows, None), 1), expected, atol=5e-3)


def test_pairs_of_levels_are_learned(random):
    codes = random.integers(25, size=(5000, 2))
    labels = random.integers(2, size=(25, 25))[tuple(codes.T)]
    assert accuracy(*held_out(as_rows(codes=codes), labels)) > 0.95


def test_only_groups_of_identical_rows_get_their_member():
    examples = as_examples(as_rows([1, 1, 2, 3]), [0, 0, 1, 1])
    assert not DuplicateRows.suits(examples)
    assert DuplicateRows.suits(replace(examples, groups=np.array([0, 0, 1, 2])))
    assert not DuplicateRows.suits(replace(examples, groups=np.array([0, 0, 1, 1])))


def test_identical_rows_vote_and_new_rows_get_no_confidence_from_them(random, tmp_path):
    X = random.normal(size=(400, 4))
    y = random.integers(2, size=400)
    copies = np.arange(600) % 200
    model = AutoClassifier().fit(X[copies], y[copies])
    probabilities = model.predict_proba(X)
    assert probabilities[np.arange(200), y[:200]].min() > 0.8
    assert probabilities[200:].max(axis=1).mean() < 0.62
    known, new = (row.to_dict()["members"][-1] for row in model.explain(X[199:201]))
    assert known["name"] == "identical_rows"
    assert known["weight"] > 0 == new["weight"]
    model.save(tmp_path / "model")
    assert_array_equal(load(tmp_path / "model").predict_proba(X), probabilities)


def test_differences_crosses_and_copies_of_a_column_keep_the_contract(random, tmp_path):
    size = random.normal(size=660)
    X = pd.DataFrame({"size": size, "mass": size + random.normal(size=660) / 9})
    X["age"] = random.normal(size=660)
    X["copy"] = np.r_[X["age"][:600], random.normal(size=60)]
    shop, brand = random.integers(16, size=(2, 660))
    y = (X["mass"] - size) * 9 + X["age"] + 2 * (shop * brand % 2) > 0.5
    X = X.assign(shop=[f"s{code}" for code in shop], brand=[f"b{code}" for code in brand])
    X.loc[650:, ["mass", "shop"]] = None
    model = AutoClassifier().fit(X[:600], y[:600])
    expected = model.predict_proba(X[600:])

    changed = X.assign(mass=X["mass"] * 1.8 + 32, shop=X["shop"].str[::-1]).iloc[:, ::-1]
    refitted = AutoClassifier().fit(changed[:600][::-1], ~y[:600][::-1])
    assert_allclose(refitted.predict_proba(changed[600:])[:, ::-1], expected, atol=1e-7)
    model.save(tmp_path / "model")
    assert_array_equal(load(tmp_path / "model").predict_proba(X[600:]), expected)

    for explanation in model.explain(X[645:655]):
        parts = explanation.to_dict()
        weights = {member["name"]: member["weight"] for member in parts["members"]}
        assert weights["boosted_trees"] > 0 and "category_pairs" in weights
        by_member = sum(np.array([*member["evidence"].values()]) for member in parts["members"])
        by_column = sum(np.array([*term["evidence"].values()]) for term in parts["terms"])
        of_neighbors = np.array([*parts["neighbor_evidence"].values()])
        assert_allclose(by_column + of_neighbors, by_member, atol=1e-9)
