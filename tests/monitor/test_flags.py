import numpy as np
import pandas as pd
import pytest
from mixed_tables import mixed_table
from sklearn.base import clone

from nearbayes import AutoClassifier, KNNClassifier, ModelFileError, NaiveBayesClassifier, load
from nearbayes.pipeline.storage.archive import read_state, write_state

pytestmark = pytest.mark.filterwarnings("ignore::nearbayes.NearbayesWarning")

WITH_ROWS = [KNNClassifier(n_jobs=1), KNNClassifier(scale=None, n_jobs=1), AutoClassifier(n_jobs=1)]
BAYES = [NaiveBayesClassifier(family=name, n_jobs=1) for name in ("gaussian", "bins", "kde")]
ORDINARY = {"length": 200.0, "colour": "green", "mass": 4500.0, "skewed": 8000.0, "ripe": "yes"}
ABOUT_THE_ROW = ("out_of_range", "unseen_category", "far_from_training", "mostly_blank")


def raised(model, X):
    """Each row's flags that do not depend on the answer."""
    texts = model.assess(X)["flags"]
    return [{flag for flag in text.split(";") if flag.startswith(ABOUT_THE_ROW)} for text in texts]


def raised_by(model, **changes):
    return raised(model, pd.DataFrame([ORDINARY | changes]))[0]


def radius_of(model):
    fitted = model._fitted()
    proximity = fitted.monitor.bounds(fitted).proximity
    return np.inf if proximity is None else proximity.radius


def stretched(seed):
    """Rows on both sides of every threshold."""
    X = mixed_table(seed, 300, blanks=0.2)[0]
    random = np.random.default_rng(seed)
    for name in "length", "mass", "skewed":
        X[name] *= random.lognormal(0, 0.15, len(X))
    return X


@pytest.fixture(scope="module", params=WITH_ROWS + BAYES, ids=repr)
def model(request):
    return clone(request.param).fit(*mixed_table(0, 1500))


def test_ordinary_rows_are_seldom_flagged(model):
    assert raised_by(model) == set()
    assert np.mean([bool(row) for row in raised(model, mixed_table(1, 500)[0])]) < 0.02


@pytest.mark.parametrize("factor", [1000, 0.001])
@pytest.mark.parametrize("column", ["mass", "skewed"])
def test_a_wrong_unit_names_its_column(model, column, factor):
    assert f"out_of_range:{column}" in raised_by(model, **{column: ORDINARY[column] * factor})


def test_unseen_and_blank_cells(model):
    assert raised_by(model, colour="violet") == {"unseen_category:colour"}
    assert raised_by(model, length=None, mass=None) == set()
    assert raised_by(model, length=None, mass=None, ripe=None) == {"mostly_blank"}


def test_order_units_and_saving_change_no_flag(model, tmp_path):
    (X, y) = mixed_table(0, 1500)
    queries = stretched(2)
    expected = raised(model, queries)
    assert 20 < sum(map(bool, expected)) < 280

    def converted(frame):
        return frame.assign(mass=frame["mass"] / 453.6, length=frame["length"] * 1e90).iloc[:, ::-1]

    order = np.random.default_rng(0).permutation(len(X))
    other = clone(model).fit(converted(X).iloc[order], y[order])
    assert raised(other, converted(queries)) == expected
    assert radius_of(other) == pytest.approx(radius_of(model))
    model.save(tmp_path / "model")
    assert load(tmp_path / "model")._fitted().monitor.known_bounds is not None
    assert load(tmp_path / "model").assess(queries).equals(model.assess(queries))


@pytest.mark.parametrize("estimator", WITH_ROWS, ids=repr)
def test_an_impossible_pair_is_caught_among_many_columns(estimator):
    X, y = mixed_table(0, 400)
    X[[f"noise {position}" for position in range(30)]] = np.random.default_rng(0).normal(
        size=(len(X), 30)
    )
    model = clone(estimator).fit(X, y)
    row = X.dropna()[:1]
    assert raised(model, row.assign(length=175.0, mass=3250.0)) == [set()]
    assert raised(model, row.assign(length=175.0, mass=5800.0)) == [{"far_from_training"}]
    assert (
        "are an unusual combination"
        in model.explain(row.assign(length=175.0, mass=5800.0))[0].to_text()
    )


@pytest.mark.parametrize("copies", [1, 2, 20])
def test_the_middle_of_a_ring_is_far_and_the_ring_is_not(copies):
    angles = np.random.default_rng(0).uniform(0, 2 * np.pi, 240)
    ring = np.c_[np.cos(angles), np.sin(angles)]
    model = KNNClassifier(n_jobs=1).fit(ring[40:].repeat(copies, 0), np.arange(200 * copies) % 2)
    assert raised(model, [[0, 0]]) == [{"far_from_training"}]
    assert sum(map(bool, raised(model, ring[:40]))) <= 2


def test_a_combination_of_categories_that_never_occurs():
    X = [["male", "no"], ["female", "no"], ["female", "yes"]] * 50
    model = KNNClassifier(n_jobs=1).fit(X, [0, 0, 1] * 50)
    assert raised(model, [["male", "yes"], ["female", "yes"]]) == [{"far_from_training"}, set()]


def test_naive_bayes_catches_values_that_belong_to_different_classes():
    X = np.random.default_rng(0).normal(size=(200, 2)) + 20 * (y := np.arange(200) % 2)[:, None]
    model = NaiveBayesClassifier().fit(X, y)
    assert raised(model, [[0, 20], [20, 20]]) == [{"far_from_training"}, set()]


@pytest.mark.parametrize("estimator", BAYES, ids=repr)
def test_batches_and_weights_give_the_flags_of_one_fit(estimator):
    (X, y) = mixed_table(0, 120)
    queries = stretched(3)
    expected = raised(clone(estimator).fit(pd.concat([X, X]), np.r_[y, y]), queries)
    batched = clone(estimator)
    for batch in np.array_split(np.argsort(y), 4):
        batched.partial_fit(X.iloc[batch], y[batch], sample_weight=np.full(len(batch), 2))
        batched.assess(queries)  # Limits learned here must not outlive the next batch.
    assert raised(batched, queries) == expected


def test_blanks_are_no_surprise_in_a_sparse_table():
    X = np.where(np.eye(8), 1.0, np.nan).repeat(5, axis=0) * np.arange(40)[:, None]
    result = raised(NaiveBayesClassifier().fit(X, np.arange(40) % 2), [X[7], [np.nan] * 8])
    assert result == [set(), {"mostly_blank"}]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("estimator", [KNNClassifier(1), NaiveBayesClassifier()], ids=repr)
def test_extreme_constant_and_empty_columns(estimator, backend):
    X = np.array([[-1e308, 7, np.nan, 5e-324], [1e308, 7, np.nan, 2e-322]] * 15)
    model = clone(estimator).fit(X, [0, 1] * 15)
    result = raised(model, [[1e308, 7, 3, 2e-322], [1e308, 8, 3, 2e-322], [1e308, 7, 3, 1e308]])
    assert result == [set(), {"out_of_range:x2"}, {"out_of_range:x4", "far_from_training"}]
    assert len(model.assess(X[:0])) == 0


def test_close_call_starts_at_three_votes_to_two():
    model = KNNClassifier(5).fit([[position] for position in range(10)], list("aaaaabbbbb"))
    assert list(model.assess([[3], [4]])["flags"]) == ["", "close_call"]


def test_no_class_fits():
    model = NaiveBayesClassifier(alpha=0).fit([["u", "s"]] * 3 + [["v", "t"]], list("aaab"))
    assert list(model.assess([["u", "t"], ["u", "s"]])["flags"]) == ["no_class_fits", ""]


def test_auto_says_when_its_members_disagree(model):
    texts = model.assess(mixed_table(1, 500)[0])["flags"]
    assert texts.str.contains("models_disagree").any() == isinstance(model, AutoClassifier)


def test_a_pair_of_columns_that_do_not_exist_is_damage(tmp_path):
    KNNClassifier().fit(*mixed_table(0, 100)).save(path := tmp_path / "model")
    state = read_state(path)
    state["monitor"]["known_bounds"]["proximity"]["pairs"]["columns"] += 3
    write_state(state, path)
    with pytest.raises(ModelFileError, match="out of range"):
        load(path)


@pytest.mark.parametrize(("draw", "shape"), [("normal", (40, 2000)), ("lognormal", (100, 30))])
def test_ordinary_rows_of_wide_or_skewed_tables_are_seldom_flagged(draw, shape):
    draw = getattr(np.random.default_rng(0), draw)
    model = NaiveBayesClassifier().fit(draw(size=shape), np.arange(shape[0]) % 2)
    flags = model.assess(draw(size=(500, shape[1])))["flags"]
    assert flags.str.contains("out_of_range|far_from_training").mean() < 0.03


def test_an_empty_tick_box_is_an_answer():
    model = AutoClassifier().fit([["yes"], [None]] * 10, ["a", "b"] * 10)
    assert model.assess([[None]])["flags"].to_list() == [""]
