"""`check` and `novelty` in Python, for every kind of model."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from mixed_tables import mixed_table
from numpy.testing import assert_allclose
from scale_tables import rounded
from sklearn.model_selection import LeaveOneOut, cross_val_predict

from nearbayes import InputError, KNNClassifier, ModelFileError, NaiveBayesClassifier, load
from nearbayes.estimators.loading import ESTIMATORS
from nearbayes.models.kinds import KINDS
from nearbayes.monitor.drift import sample
from nearbayes.pipeline.storage import archive

pytestmark = [
    pytest.mark.filterwarnings("ignore::nearbayes.NearbayesWarning"),
    pytest.mark.filterwarnings("error::RuntimeWarning"),
]

X, Y = mixed_table(0, 900)
NEW, NEW_LABELS = mixed_table(1, 300)
ALTERED = NEW.assign(skewed=np.nan, mass=NEW["mass"] / 1000, ripe=NEW["ripe"].replace("no", "<i>"))


@pytest.fixture(scope="module", params=KINDS)
def model(request):
    return ESTIMATORS[request.param, "classify"](n_jobs=1).fit(X, Y)


@pytest.fixture(scope="module")
def bayes():
    return NaiveBayesClassifier().fit(X, Y)


def test_rows_like_the_training_rows_pass_and_are_scored(model):
    result = model.check(NEW, NEW_LABELS)
    assert (result.matters, result.changed) == (False, [])
    assert result.to_dict()["scores"]["accuracy"] == model.score(NEW, NEW_LABELS)
    assert model.check(NEW).to_dict()["scores"] is None


def test_changes_are_named_and_ranked_by_their_effect(model):
    result = model.check(ALTERED)
    columns = json.loads(json.dumps(result.to_dict(), allow_nan=False))["columns"]
    assert sorted(result.changed) == ["mass", "ripe", "skewed"]
    effects = [columns[name]["effect"] for name in result.changed]
    assert effects == sorted(effects, reverse=True)
    assert columns["skewed"]["effect"] > 0.03
    assert columns["mass"]["findings"] == ["unit"]
    assert columns["ripe"]["new"]["values"] == ["<i>"]
    assert "“skewed” went blank" in str(result)
    assert "<i>" not in result._repr_html_()


def test_labels_that_no_longer_follow_the_columns_raise_the_alarm(model):
    result = model.check(NEW, np.roll(NEW_LABELS, 1))
    assert (result.matters, result.changed) == (True, [])
    assert "The error rate rose" in result.to_dict()["verdict"]


def test_a_saved_or_pickled_model_finds_the_same(model, tmp_path):
    model.save(tmp_path / "model")
    for copy in load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert (
            copy.check(ALTERED, NEW_LABELS).to_dict() == model.check(ALTERED, NEW_LABELS).to_dict()
        )
        assert_allclose(copy.novelty(ALTERED), model.novelty(ALTERED))


def test_novelty_ranks_odd_rows_first(model):
    ordinary = {"length": 200, "colour": "green", "mass": 4500, "skewed": 8000, "ripe": "no"}
    changes = [{"mass": 4.5}, {"colour": "pink"}, {"length": 172, "mass": 5900}, {"length": 1e300}]
    odd = model.novelty(pd.DataFrame([ordinary | change for change in changes]))
    assert np.isfinite(odd).all()
    assert odd.min() > np.quantile(model.novelty(NEW), 0.98)


def test_novelty_ignores_units_order_and_batch(bayes):
    def converted(frame):
        return frame.assign(mass=frame["mass"] / 453.6, length=frame["length"] * 1.8 + 32).iloc[
            :, ::-1
        ]

    expected = bayes.novelty(NEW)
    other = NaiveBayesClassifier().fit(converted(X)[::-1], Y[::-1])
    assert_allclose(other.novelty(converted(NEW)), expected)
    assert_allclose([bayes.novelty(NEW[row : row + 1])[0] for row in range(20)], expected[:20])
    assert bayes.novelty(NEW[:0]).shape == (0,)


def test_the_verdict_tells_how_the_predictions_moved():
    random = np.random.default_rng(0)
    churned = random.random(4000) < 0.15
    frame = pd.DataFrame(random.normal(churned[:, None] * [1.3, 1.3, 0.7]), columns=[*"abc"])
    model = NaiveBayesClassifier().fit(frame[:3000], np.where(churned, "churn", "stay")[:3000])
    result = model.check(frame[3000:].assign(a=np.nan, b=np.nan)).to_dict()
    assert sorted(result["changed"]) == ["a", "b"]
    assert "went blank. Predictions of “churn” fell from" in result["verdict"]


def test_knn_expects_of_itself_what_leaving_one_out_gives():
    rows = X[:80].select_dtypes("number").fillna(0)
    labels = Y[:80]
    model = KNNClassifier(3, scale=None, weights="distance")
    expected = cross_val_predict(model, rows, labels, cv=LeaveOneOut())
    result = model.fit(rows, labels).check(rows).to_dict()["predictions"]
    assert_allclose([result[c]["training"] for c in "xyz"], [np.mean(expected == c) for c in "xyz"])


@pytest.mark.parametrize("rows", [200, 10_000])
def test_false_alarms_are_rare_even_if_the_batch_repeats_its_rows(rows):
    alarms = []
    for seed in range(40):
        frame, labels = mixed_table(seed, 400)
        chosen = np.random.default_rng(seed).choice(200, rows, replace=rows > 200)
        model = NaiveBayesClassifier().fit(frame[200:], labels[200:])
        alarms.append(model.check(frame.iloc[chosen], labels[chosen]).matters)
    assert np.mean(alarms) <= 0.05


def test_a_feed_that_is_stuck_on_one_row_is_noticed(bayes):
    assert bayes.check(NEW.iloc[[0] * 500]).matters


def test_the_rare_values_of_a_column_of_zeros_are_compared_too():
    random = np.random.default_rng(0)
    gains = (random.random(5400) < 0.06) * random.lognormal(8, 0.5, 5400)
    model = NaiveBayesClassifier().fit(gains[:5000, None], np.arange(5000) % 2)
    assert [model.check(gains[5000:, None] * factor).matters for factor in (1, 2.2)] == [
        False,
        True,
    ]


@pytest.mark.parametrize("informative", [False, True])
def test_later_dates_matter_only_if_they_alter_the_predictions(informative):
    random = np.random.default_rng(0)
    labels = np.arange(1500) % 2
    days = (
        random.integers(300, size=1500)
        + informative * labels * 200
        + (np.arange(1500) >= 1000) * 500
    )
    frame = pd.DataFrame({"day": (19_000 + days).astype("M8[D]"), "x": random.normal(labels * 3)})
    model = NaiveBayesClassifier(family="bins").fit(frame[:1000], labels[:1000])
    result = model.check(frame[1000:])
    assert result.to_dict()["columns"]["day"]["findings"] == ["shift"]
    assert result.matters == informative
    later = frame[1000:].assign(day=frame["day"] + pd.Timedelta(days=900))
    assert_allclose(model.novelty(later), model.novelty(frame[1000:]))


def test_weights_are_relative():
    weights = np.where(X["ripe"] == "yes", 9.0, 1.0)
    one, other = (NaiveBayesClassifier().fit(X, Y, weights * scale) for scale in (1, 1e6))
    like_weighted = NEW.sample(
        120, weights=np.where(NEW["ripe"] == "yes", 9, 1), replace=True, random_state=0
    )
    assert [model.check(NEW).changed for model in (one, other)] == [["ripe"]] * 2
    assert not other.check(like_weighted).matters


@pytest.mark.parametrize("max_rows", [100, 5000])
def test_batches_in_any_order_give_what_one_fit_does(monkeypatch, max_rows):
    monkeypatch.setattr(sample, "MAX_ROWS", max_rows)
    whole = NaiveBayesClassifier().fit(X, Y)
    model = NaiveBayesClassifier()
    for part in np.array_split(np.random.default_rng(0).permutation(len(X)), 5):
        model.partial_fit(X.iloc[part], Y[part])
    assert model.check(ALTERED).to_dict() == rounded(whole.check(ALTERED).to_dict())


@pytest.mark.parametrize("saved", [False, True])
@pytest.mark.parametrize("first", [1, 300])
def test_later_batches_may_bring_classes_and_levels(tmp_path, saved, first):
    order = np.argsort(Y)[::-1]
    model = NaiveBayesClassifier().partial_fit(X.iloc[order[:first]], Y[order[:first]])
    if saved:
        model.save(tmp_path / "model")
        model = load(tmp_path / "model")
    model.partial_fit(X.iloc[order[first:]], Y[order[first:]])
    columns = model.check(NEW).to_dict()["columns"]
    assert columns["skewed"]["mean"]["training"] == pytest.approx(X["skewed"].mean(), rel=0.01)
    assert columns["skewed"]["spread"]["training"] == pytest.approx(X["skewed"].std(), rel=0.02)
    assert not model.check(NEW).matters
    assert sorted(model.check(ALTERED).changed) == ["mass", "ripe", "skewed"]


def test_naive_bayes_takes_no_row_into_a_file_or_a_pickle(tmp_path):
    values = np.random.default_rng(0).normal(size=(500, 3))
    model = NaiveBayesClassifier().fit(values, np.arange(500) % 2)
    model.save(tmp_path / "model")
    for data in (tmp_path / "model").read_bytes(), pickle.dumps(model):
        assert sum(value.tobytes() in data for value in values.flat) <= 12  # The classes' ends.


def test_changing_the_array_after_the_fit_changes_nothing():
    values = np.random.default_rng(0).normal(size=(300, 2))
    model = NaiveBayesClassifier().fit(values, np.arange(300) % 2)
    values[:, 0] = np.nan
    assert model.check(values).changed == ["x1"]


@pytest.mark.parametrize("kind", [NaiveBayesClassifier, lambda: KNNClassifier(2)])
def test_awkward_columns_and_tiny_tables(kind, tmp_path):
    frame = pd.DataFrame(
        {"same": 3.0, "none": np.nan, "huge": [-1e308, 1e308], "tiny": [0, 5e-324], "word": "a"}
    )
    model = kind().fit(frame, [0, 1])
    model.save(tmp_path / "model")
    assert not model.check(frame, [0, 1]).matters
    assert "so few rows" in str(model.check(frame))
    other = pd.concat([frame.assign(same=4.0, none=1.0, word=None)] * 50)
    model.check(other).save(tmp_path / "page.html")
    assert model.novelty(other).min() > model.novelty(frame).max()


def test_labels_are_matched_as_categories_are_and_new_ones_reported(bayes):
    labels = np.char.upper(NEW_LABELS).astype(object)
    labels[:40] = "w"
    labels[40:50] = None
    result = bayes.check(NEW, labels).to_dict()
    assert (result["scores"]["rows"], result["new_labels"], result["matters"]) == (
        250,
        {"w": 40},
        True,
    )


def test_mistakes(bayes):
    with pytest.raises(InputError, match="mass"):
        bayes.check(NEW.drop(columns="mass"))
    with pytest.raises(InputError, match="no rows to check"):
        bayes.check(NEW[:0])
    with pytest.raises(InputError, match="300 rows but y has 5"):
        bayes.check(NEW, NEW_LABELS[:5])
    with pytest.raises(InputError, match="End the name in"):
        bayes.check(NEW).save("page.pdf")


DAMAGE = {
    "negative shares": (("numbers", 0, "shares"), lambda shares: -shares - 1),
    "a missing edge": (("numbers", 0, "edges"), lambda edges: edges[1:]),
    "a missing level": (("categories", 0, "shares"), lambda shares: shares[1:]),
    "negative features": (("copula", "features"), lambda features: -features - 1),
    "features of no column": (("copula", "features"), lambda features: features + 100),
    "a negative size": (("effective_size",), lambda size: -size - 1),
}


@pytest.mark.parametrize(("keys", "damage"), DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_reference_is_refused(bayes, tmp_path, keys, damage):
    path = tmp_path / "model"
    bayes.save(path)
    state = archive.read_state(path)
    parent = state["monitor"]["known_reference"]
    for key in keys[:-1]:
        parent = parent[key]
    parent[keys[-1]] = damage(parent[keys[-1]])
    archive.write_state(state, path)
    with pytest.raises(ModelFileError, match="damaged"):
        load(path)
