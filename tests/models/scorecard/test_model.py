"""What the scorecard learns, and what it promises beyond the contract of every model."""

import json
import subprocess
import sys
import tracemalloc
from functools import cache, reduce
from operator import getitem

import numpy as np
import pandas as pd
import pytest
from locations import EXAMPLES
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.model_selection import cross_val_predict, train_test_split

from nearbayes import AutoClassifier, ModelFileError, ScorecardClassifier, load
from nearbayes.data.encoder import encode
from nearbayes.pipeline.storage.archive import read_state, write_state

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::nearbayes.NearbayesWarning")]


def joint_table(seed, n_rows):
    """`a` and `b` matter only together, `c` only alone, and the others not at all."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(n_rows, 4)), columns=[*"abc", "noise"])
    X["kind"] = random.choice(list("uvw"), n_rows)
    odds = 3 * np.sign(X.a * X.b) + X.c - 1
    return X, np.where(random.logistic(size=n_rows) < odds, "yes", "no")


@cache
def fitted():
    return ScorecardClassifier().fit(*joint_table(0, 2000))


def test_an_interaction_shows_only_what_is_joint():
    facts = fitted()._fitted().describe().to_dict()
    first, second, *_ = facts["interactions"]
    assert first["columns"] == ["a", "b"]
    assert first["strength"] > 2 > 5 * second["strength"]
    strengths = {column["name"]: column["strength"] for column in facts["columns"]}
    assert max(strengths["a"], strengths["b"]) < first["strength"] / 8
    assert max(strengths, key=strengths.get) == "c"
    assert json.loads(json.dumps(facts, allow_nan=False))["tables"] == facts["tables"]


def test_every_interaction_averages_nothing_along_each_of_its_columns():
    classifier = fitted()._fitted()
    card = classifier.model.card
    bins = card.mapper.transform(encode(joint_table(0, 2000)[0], classifier.schema))
    parts = [part for tables in card.terms.values() for part in tables if len(part.columns) > 1]
    for part in parts:
        points = part.look_up(bins)[:, 1]
        for column, groups in zip(part.columns, part.groups, strict=True):
            assert np.abs(np.bincount(groups[bins[column]], points)).max() / len(points) < 1


def test_three_columns_that_matter_only_together():
    X = np.random.default_rng(0).normal(size=(3000, 4))
    y = X[:, :3].prod(axis=1) > 0
    probabilities = ScorecardClassifier().fit(X[:2000], y[:2000]).predict_proba(X[2000:])
    assert probabilities[np.arange(1000), y[2000:] * 1].mean() > 0.85


def test_a_category_of_noise_with_many_levels_costs_little():
    (X, y), (new, truth) = joint_table(0, 2000), joint_table(1, 2000)
    codes = np.random.default_rng(0).integers(300, size=(2, 2000)).astype(str)
    model = ScorecardClassifier().fit(X.assign(code=codes[0]), y)
    assert model.score(new.assign(code=codes[1]), truth) > fitted().score(new, truth) - 0.015


def test_unknown_cells_add_nothing():
    model, (X, y) = fitted(), joint_table(0, 2000)
    assert_allclose(model.predict_proba(dict.fromkeys(X))[0, 1], (y == "yes").mean(), atol=1e-3)
    blank, unseen = X[:20].assign(kind=None, a=np.nan), X[:20].assign(kind="z", a=np.nan)
    assert_array_equal(model.predict_proba(blank), model.predict_proba(unseen))
    for term in (term for row in model.explain(unseen) for term in row.to_dict()["terms"]):
        assert not ({"a", "kind"} & set(term["columns"]) and any(term["evidence"].values()))


def test_a_blank_that_training_had_is_evidence():
    X, y = joint_table(0, 400)
    X.loc[(y == "yes") & (X.noise > 0), "noise"] = np.nan
    model = ScorecardClassifier().fit(X, y)
    new = joint_table(1, 100)[0].assign(noise=np.nan)
    assert model.predict_proba(new)[:, 1].mean() > 0.8


@pytest.mark.parametrize("name", ["large/wives_insurance.csv.gz", "tables/dna.csv"])
def test_confidence_matches_accuracy_with_cells_blanked(shared_data, name):
    table = pd.read_csv(shared_data / name)[:6000]
    X, new, y, truth = train_test_split(table.iloc[:, :-1], table.iloc[:, -1], random_state=0)
    model = ScorecardClassifier().fit(X, y)
    for share in (0.2, 0.5, 0.8):
        blanked = new.mask(np.random.default_rng(0).random(new.shape) < share)
        confidence = model.predict_proba(blanked).max(axis=1).mean()
        assert confidence == pytest.approx(model.score(blanked, truth), abs=0.05)


def test_high_balances_get_the_rate_at_which_they_default(shared_data):
    table = pd.read_csv(shared_data / "large" / "card_default.csv.gz")
    X, y = table.iloc[:, :-1], table.iloc[:, -1]
    result = cross_val_predict(ScorecardClassifier(), X, y, cv=3, method="predict_proba")
    assert 0.70 <= result[X["balance"] > 2000, 1].mean() <= 0.79


def test_weights_are_relative():
    X, y = joint_table(0, 400)
    weights = np.where(y == "yes", 3, 1) * np.random.default_rng(0).uniform(0.5, 2, len(y))
    one, other = (ScorecardClassifier().fit(X, y, weights * times) for times in (1, 1000))
    assert_array_equal(one.predict_proba(X), other.predict_proba(X))
    share = np.average(y == "yes", weights=weights)
    assert one.predict_proba(dict.fromkeys(X))[0, 1] == pytest.approx(share, abs=0.01)


def test_groups_keep_it_from_learning_people_by_heart():
    random = np.random.default_rng(0)
    people = np.arange(1200) % 150
    X, y = random.normal(size=(150, 4))[people], random.integers(2, size=150)[people]
    X += random.normal(0, 0.05, X.shape)  # Exact copies would stay in one fold by themselves.
    new = random.normal(size=(200, 4))
    grouped, leaking = (ScorecardClassifier().fit(X, y, groups=groups) for groups in (people, None))
    assert grouped.predict_proba(new).max(axis=1).mean() < 0.62
    assert leaking.predict_proba(new).max(axis=1).mean() > 0.7


def test_boosted_tables_depend_only_on_the_data():
    X, y = joint_table(0, 2000)
    order, respelled = np.random.default_rng(0).permutation(len(y)), {"u": "z", "v": "y", "w": "x"}
    other = X.assign(a=X.a * 2.54 + 32, kind=X.kind.map(respelled))[X.columns[::-1]]
    model = ScorecardClassifier().fit(other.iloc[order], y[order] == "no")
    assert_allclose(model.predict_proba(other)[:, ::-1], fitted().predict_proba(X), atol=1e-12)


@pytest.mark.parametrize("kind", [ScorecardClassifier, AutoClassifier])
def test_the_order_of_two_copies_of_a_column_does_not_matter(kind):
    X, y = joint_table(0, 1000)
    X["a_again"] = X.a * 4
    new = joint_table(1, 50)[0].assign(a_again=np.linspace(-4, 4, 50))
    new.loc[:9, "a"] = np.nan
    one = kind().fit(X, y)
    other = kind().fit(X[X.columns[::-1]], y)
    assert_allclose(one.predict_proba(new), other.predict_proba(new), atol=1e-7)


def test_an_explanation_is_a_few_terms_and_the_rest_and_adds_up():
    new = joint_table(1, 30)[0]
    new.loc[:9, "c"] = np.nan
    for result, probabilities in zip(
        fitted().explain(new), fitted().predict_proba(new), strict=True
    ):
        facts = result.to_dict()
        parts = [
            facts["log_prior"],
            *(term["evidence"] for term in [*facts["terms"], facts["rest"]]),
        ]
        assert len(facts["terms"]) == 10
        assert_allclose(
            softmax(np.sum([list(part.values()) for part in parts], axis=0)), probabilities
        )
    assert "a × b" in result.to_text(steps=True)


def test_one_dict_is_read_as_a_table_is():
    row = {"a": 1, "b": np.float64(-0.5), "c": None, "noise": 0.1, "kind": "v", "extra": []}
    for changes in ({}, {"kind": " V"}, {"kind": "NA"}, {"kind": None}, {"a": "2"}, {"b": np.nan}):
        one = row | changes
        assert_array_equal(fitted().predict_proba([one]), fitted().predict_proba([one, one])[:1])


@pytest.mark.parametrize(
    ("keys", "damage"),
    [
        (["interactions", "columns"], lambda columns: columns + 3),
        (["interactions", "groups"], lambda groups: groups * 2),
        (["interactions", "groups"], lambda groups: groups[:-1]),
        (["interactions", "values"], lambda values: values[:-2]),
        (["curves"], lambda values: values[:-2]),
        (["mapper", "blank_bins"], lambda bins: bins + 2),
        (["mapper", "number_bins", 0, "edges"], lambda edges: edges[::-1]),
        (["mapper", "number_bins", 0, "edges"], lambda edges: edges[1:]),
        (["log_shrinkage"], lambda logs: logs * np.nan),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, keys, damage):
    path = tmp_path / "model"
    fitted().save(path)
    state = read_state(path)
    parent = reduce(getitem, keys[:-1], state["model"]["card"])
    parent[keys[-1]] = damage(parent[keys[-1]])
    write_state(state, path)
    with pytest.raises(ModelFileError, match="damaged"):
        load(path)


def test_a_thousand_classes_take_little_memory():
    random, y = np.random.default_rng(0), np.arange(4000) % 1000
    X = random.normal(size=(1000, 6))[y] + random.normal(0, 0.1, (4000, 6))
    fitted().predict(joint_table(0, 2000)[0])  # Libraries are not what is measured.
    tracemalloc.start()
    try:
        assert ScorecardClassifier().fit(X, y).score(X[:500], y[:500]) > 0.8
        assert tracemalloc.get_traced_memory()[1] < 150e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("job", ["fit -o iris.model", "evaluate --model knn,bayes,scorecard"])
def test_numba_is_not_imported_for_iris(job, tmp_path):
    script = (
        "import sys, nearbayes.cli as c; "
        "assert c.main(sys.argv[1:]) == 0; assert 'numba' not in sys.modules"
    )
    command = [sys.executable, "-c", script, *job.split(), EXAMPLES / "iris.csv"]
    subprocess.run(command, check=True, capture_output=True, cwd=tmp_path)


def test_nobody_waits_for_numba_on_iris():
    """Five folds of auto are enough to start a warm-up, but NumPy works on until that is done."""
    script = (
        "import sys, nearbayes.cli as c; from nearbayes.kernels import warmup; "
        "warmup.start = lambda: None; "
        "assert c.main(sys.argv[1:]) == 0; assert 'numba' not in sys.modules"
    )
    command = [sys.executable, "-c", script, "evaluate", EXAMPLES / "iris.csv"]
    subprocess.run(command, check=True, capture_output=True)


def test_auto_gains_it_on_a_table_large_enough(tmp_path):
    (X, y), (new, truth) = joint_table(0, 1200), joint_table(1, 1000)
    model = AutoClassifier().fit(X, y)
    members = model._fitted().describe().overview()["members"]
    heaviest = sorted(members, key=lambda member: member["weight"])[-2:]
    assert {member["name"] for member in heaviest} == {"scorecard", "boosted_trees"}
    assert model.score(new, truth) > 0.89
    model.save(tmp_path / "model")
    reordered = AutoClassifier(n_jobs=3).fit(X[::-1][X.columns[::-1]], y[::-1])
    for same in (load(tmp_path / "model"), reordered):
        assert_allclose(same.predict_proba(new), model.predict_proba(new), atol=1e-7)
    facts = model.explain(new[:1].assign(c=np.nan))[0].to_dict()
    parts = [
        facts["log_prior"],
        facts["neighbor_evidence"],
        *(t["evidence"] for t in facts["terms"]),
    ]
    probabilities = softmax(np.sum([list(part.values()) for part in parts], axis=0))
    assert_allclose(probabilities, list(facts["probabilities"].values()))
