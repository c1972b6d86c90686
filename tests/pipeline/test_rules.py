import numpy as np
import polars as pl
import pytest

import nearbayes
from nearbayes import InputError
from nearbayes.models.kinds import KINDS

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::nearbayes.NearbayesWarning")]
CLASSIFIERS = [getattr(nearbayes, n) for n in nearbayes.__all__ if n.endswith("Classifier")]
each_kind = pytest.mark.parametrize("kind", CLASSIFIERS, ids=lambda kind: kind.__name__)


def rare(seed, rows):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, 2))
    return X, np.where(random.logistic(size=rows) < 2.5 * X[:, 0] - 3, "bad", "good")


def three(seed, rows):
    labels = np.random.default_rng(seed).integers(3, size=rows)
    return np.random.default_rng(seed + 99).normal(labels[:, None], 1.2, (rows, 2)), labels


(X, y) = rare(0, 1200)
(NEW, TRUTH) = rare(1, 3000)


def test_every_kind_is_tested_here():
    assert len(CLASSIFIERS) == len(KINDS)


@each_kind
def test_a_rule_changes_the_answers_everywhere_and_no_probability(kind, tmp_path):
    plain = kind().fit(X, y)
    kind(costs=(9, 1)).fit(X, y).save(tmp_path / "model")
    model = nearbayes.load(tmp_path / "model")
    rows = NEW[:200]
    np.testing.assert_array_equal(model.predict_proba(rows), shares := plain.predict_proba(rows))
    expected = np.where(shares[:, 0] >= 0.1, "bad", "good").tolist()
    assert expected != plain.predict(rows).tolist()
    assert model.predict(rows).tolist() == model.assess(rows)["prediction"].to_list() == expected
    assert [why.prediction for why in model.explain(rows[:30])] == expected[:30]
    assert plain.predict(rows, threshold=0.1).tolist() == expected


@each_kind
def test_a_matrix_of_costs_gives_the_least_expected_cost(kind):
    costs = np.array([[0, 1.1, 7], [2.3, 0, 1], [5, 3.7, 0]])
    (rows, labels) = three(0, 300)
    model = kind(costs=costs).fit(rows, labels)
    expected = model.predict_proba(rows) @ costs
    np.testing.assert_allclose(expected[np.arange(300), model.predict(rows)], expected.min(axis=1))


@pytest.mark.parametrize(("name", "target"), [("recall", 0.8), ("precision", 0.5), ("top", 0.2)])
@pytest.mark.parametrize("kind", [nearbayes.NaiveBayesClassifier, nearbayes.AutoClassifier])
def test_a_target_is_met_on_new_rows(kind, name, target):
    picked = kind(**{name: target}).fit(*rare(2, 3000)).predict(NEW) == "bad"
    hits = TRUTH == "bad"
    reached = {"recall": picked[hits], "precision": hits[picked], "top": picked}[name].mean()
    assert reached == pytest.approx(target, abs=0.07)


def test_a_threshold_is_not_chosen_on_memorised_rows():
    with pytest.raises(InputError, match=r"cannot be met.*nearest is a precision of \d"):
        nearbayes.KNNClassifier(1, precision=0.9).fit(X, y)


@each_kind
def test_sets_hold_the_truth_as_often_as_asked(kind):
    model = kind(coverage=0.9).fit(*three(0, 900))
    (rows, labels) = three(1, 3000)
    sets = model.assess(rows)["prediction_set"].str.split(";")
    held = np.mean([str(label) in own for label, own in zip(labels, sets.to_list(), strict=True)])
    assert 0.87 < held < 0.97
    assert sets.list.len().min() == 1 and sets.list.len().mean() < 2.5


@each_kind
def test_reasons_are_given_for_any_class(kind):
    rows, labels = three(0, 200)
    (why,) = kind().fit(rows, labels).explain([[3.0, 3.0]], label=0)
    assert why.prediction == 2
    assert "of 0 against 2" in str(why) or "0 has" in str(why)


@each_kind
def test_weights_move_the_answers(kind):
    heavy = kind().fit(X, y, sample_weight=np.where(y == "bad", 8, 1)).predict_proba(NEW[:500])
    assert heavy[:, 0].mean() > 1.4 * kind().fit(X, y).predict_proba(NEW[:500])[:, 0].mean()


@pytest.mark.parametrize(
    "kind", [k for k in CLASSIFIERS if k is not nearbayes.NaiveBayesClassifier]
)
def test_survey_weights_do_not_pass_for_sample_size(kind):
    weights = np.random.default_rng(0).lognormal(size=400)
    small, large = (kind().fit(X[:400], y[:400], sample_weight=weights * by) for by in (1, 4321))
    np.testing.assert_allclose(small.predict_proba(NEW[:200]), large.predict_proba(NEW[:200]))


@each_kind
def test_groups_govern_the_folds_inside_a_model(kind):
    """Each subject has one random label, so there is nothing to learn about a new one."""
    random = np.random.default_rng(0)
    subjects = np.repeat(np.arange(80), 8)
    rows = random.normal(size=(80, 4))[subjects] + random.normal(0, 0.01, (640, 4))
    model = kind(coverage=0.9).fit(rows, random.integers(2, size=80)[subjects], groups=subjects)
    sets = model.assess(random.normal(size=(300, 4)))["prediction_set"]
    assert sets.str.contains(";").mean() > 0.5


def test_groups_govern_the_choice_of_k():
    random = np.random.default_rng(0)
    subjects = np.repeat(np.arange(150), 4)
    rows = random.normal(size=(150, 2))
    labels = (rows[:, 0] + random.normal(size=150) > 0)[subjects]
    model = nearbayes.KNNClassifier("auto")
    assert model.fit(rows[subjects], labels).n_neighbors_ <= 3
    assert model.fit(rows[subjects], labels, groups=subjects).n_neighbors_ > 8


@each_kind
def test_a_time_stamp_does_not_flag_the_future(kind):
    days = (19_000 + np.arange(1200) // 4).astype("M8[D]")
    frame = pl.DataFrame({"day": days, "x": X[:, 0]})
    flags = kind().fit(frame[:600], y[:600]).assess(frame[900:])["flags"]
    assert flags.str.contains("far_from_training|out_of_range").mean() < 0.05


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"threshold": 0.2, "top": 0.1}, "different rules"),
        ({"recall": 80}, "between 0 and 1"),
        ({"positive": "awful"}, "not among the classes"),
        ({"costs": "nine to one"}, "MISS:ALARM"),
        ({"costs": {"bad": {"good": 3}}}, "no entry"),
        ({"coverage": 0.9999}, "can guarantee"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        nearbayes.NaiveBayesClassifier(**arguments).fit(X, y)
