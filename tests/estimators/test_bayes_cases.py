"""Small tables on which other libraries' naive Bayes goes wrong."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from nearbayes import InputError, NaiveBayesClassifier, read_table

pytestmark = pytest.mark.usefixtures("backend")


def posterior(rows, labels, query, **options):
    model = NaiveBayesClassifier(**options).fit(rows, list(labels))
    return dict(zip(model.classes_, model.predict_proba([query])[0], strict=True))


@pytest.fixture
def cold(cases):
    table = read_table(cases / "cold_as_typed.txt")
    return table[:, :-1], table[:, -1]


def test_the_worked_example(cold):
    expected = {"感冒": 12 / 19, "过敏": 28 / 171, "脑震荡": 35 / 171}
    assert posterior(*cold, ["打喷嚏", "建筑工人"]) == pytest.approx(expected, rel=1e-12)
    assert posterior(*cold, ["打喷嚏", "建筑工人"], alpha=0)["感冒"] == 1


@pytest.mark.parametrize(("alpha", "expected"), [(0, 2 / 3), (1, 3 / 5)])
def test_the_worked_example_as_one_class_against_the_rest(cold, alpha, expected):
    result = posterior(cold[0], cold[1] == "感冒", ["打喷嚏", "建筑工人"], alpha=alpha)
    assert result[True] == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("units", [(1, 1), (1e3, 1e-6), (1e-12, 1e12)])
def test_units_do_not_matter(units):
    rows = np.array([[0.01, 1e6], [0.03, 3e6], [0.07, 1e6], [0.09, 3e6]]) * units
    result = posterior(rows, "AABB", np.array([0.02, 2e6]) * units)
    assert result["A"] == pytest.approx(0.999876605, abs=1e-9)


def test_a_constant_column_adds_nothing():
    result = posterior([[1, 5], [3, 5], [7, 5], [9, 5]], "AABB", [8, 100_000])
    assert result["B"] == pytest.approx(0.999876605, abs=1e-9)


def test_a_class_with_no_spread():
    model = NaiveBayesClassifier().fit([[0], [0], [4], [6]], list("AABB"))
    assert list(model.predict([[0], [5]])) == ["A", "B"]


def test_a_class_of_one_row():
    assert 0.5 < posterior([[1], [8], [10]], "ABB", [9])["B"] <= 1


def test_far_from_every_class():
    result = posterior([[-1], [1], [9], [11]], "AABB", [60])
    assert result["A"] == pytest.approx(3.70696e-120, rel=1e-5, abs=0)


def test_many_columns_do_not_underflow():
    assert posterior(np.tile([[-1], [1], [9], [11]], 400), "AABB", [6] * 400) == {"A": 0, "B": 1}


def test_an_unseen_category_adds_nothing():
    rows = [["red", "s"], ["red", "s"], ["blue", "l"], ["blue", "l"], ["red", "l"]]
    assert posterior(rows, "AABBB", ["green", "s"])["A"] == pytest.approx(5 / 7)


def test_blanks_add_nothing():
    result = posterior([[1, 1], [3, "?"], [2, 3], [7, 5], [9, 7]], "AAABB", [4, "?"])
    assert result["A"] == pytest.approx(0.94002838, abs=1e-8)


@pytest.mark.parametrize(("u", "v"), [("u", "v"), ("v", "u"), (0, 1), (1000, -3)])
def test_smoothing_counts_the_levels_seen_whatever_their_codes(u, v):
    declared = pd.Categorical([u, v, v, v, v], categories=[v, "unused", u])
    for rows in ([[u], [v], [v], [v], [v]], pd.DataFrame({"c": declared})):
        result = [posterior(rows, "ABBBB", [query], categorical=[0])["A"] for query in (u, v)]
        assert result == pytest.approx([1 / 2, 1 / 11])


def test_partial_fit_a_row_at_a_time():
    rows = [[7], [1], [1], [9]]
    labels = "BAAB"
    model = NaiveBayesClassifier()
    for row, label in zip(rows, labels, strict=True):
        model.partial_fit([row], [label])
    for query in ([8], [1]):
        assert_allclose(model.predict_proba([query])[0], [*posterior(rows, labels, query).values()])


def test_float32_is_summed_in_float64():
    years = np.tile(np.float32([2019, 2021]), 200_000)[:, None]
    model = NaiveBayesClassifier().fit(years, np.repeat([0, 1], 200_000))
    assert model._fitted_model.model.distributions()[0].means.tolist() == [2020, 2020]


def test_partial_fit_takes_new_classes_and_levels():
    frame = pd.DataFrame({"n": [1.0, 2, 4, 8, 9, 7, 3], "c": list("zzyxyaZ")})
    labels = np.array([5, 5, 9, 2, 2, 9, 9])
    weights = np.array([1, 2, 1, 0, 3, 1, 2.5])
    whole = NaiveBayesClassifier().fit(frame, labels, weights)
    model = NaiveBayesClassifier()
    for part in (slice(2), slice(2, 3), slice(3, 4), slice(4, 7)):
        batch = frame[part] if part.start is None else frame[part][["c", "n"]]
        model.partial_fit(batch, labels[part], sample_weight=weights[part])
    assert model.classes_.tolist() == [2, 5, 9]
    assert_allclose(model.predict_proba(frame), whole.predict_proba(frame))


def test_classes_that_have_not_come_yet_have_no_probability():
    model = NaiveBayesClassifier().partial_fit([[1], [2]], ["b", "b"], classes=["c", "a", "b"])
    assert model.predict_proba([[1]]).tolist() == [[0, 1, 0]]


def test_a_bad_batch_loses_nothing():
    model = NaiveBayesClassifier().partial_fit([[1], [2], [6], [9]], list("aabb"))
    before = model.predict_proba([[4]])
    with pytest.raises(InputError, match="do not go with"):
        model.partial_fit([[3]], [7])
    assert (model.predict_proba([[4]]) == before).all()


def test_weights_are_frequencies_and_zero_removes_a_rows_class_and_level():
    rows = [[1, "u"], [2, "v"], [6, "v"], [9, "u"], [50, "w"]]
    labels = np.array(list("aabbc"))
    repeats = np.repeat(np.arange(5), [2, 1, 3, 1, 0])
    weighted = NaiveBayesClassifier().fit(rows, labels, np.bincount(repeats, minlength=5))
    repeated = NaiveBayesClassifier().fit([rows[i] for i in repeats], labels[repeats])
    assert_allclose(weighted.predict_proba(rows), repeated.predict_proba(rows))


@pytest.mark.parametrize(
    "priors", [{"B": 0.9, "A": 0.1}, [0.1, 0.9], {"A": 0.05, "B": 0.45, "C": 0.5}]
)
def test_priors_go_by_label_or_in_order(priors):
    assert posterior([[1], [2]], "AB", [None], priors=priors) == pytest.approx({"A": 0.1, "B": 0.9})


def test_families_go_by_name_or_position():
    frame = pd.DataFrame({"c": list("uvuv"), "a": [1, 2, 3, 5], "b": [4, 1, 7, 9]})
    for family in ({"B": "bins"}, {2: "bins"}):
        model = NaiveBayesClassifier(family=family).fit(frame, list("AABB"))
        assert model._fitted_model.model.settings.family == ("gaussian", "bins")
    with pytest.raises(InputError, match="'c', which is a category"):
        NaiveBayesClassifier(family={"c": "kde"}).fit(frame, list("AABB"))


def test_log_probabilities_go_on_where_probabilities_underflow():
    model = NaiveBayesClassifier().fit([[-1], [1], [9], [11]], list("AABB"))
    assert model.predict_proba([[600]])[0, 0] == 0
    assert model.predict_log_proba([[600]])[0] == pytest.approx([(590**2 - 600**2) / 4, 0])


@pytest.mark.parametrize("weights", [[0.25] * 4, [1800.5, 2400.25, 950.0, 3000.0]])
def test_weights_that_cannot_be_frequencies_get_a_warning(weights):
    with pytest.warns(UserWarning, match="as frequencies.*divide them by their mean"):
        NaiveBayesClassifier().fit([[1], [2], [8], [9]], list("AABB"), sample_weight=weights)


def test_partial_fit_refuses_parameters_that_changed_on_the_way():
    model = NaiveBayesClassifier().partial_fit([[1], [2], [8], [9]], list("AABB"))
    with pytest.raises(ValueError, match="changed after the first batch"):
        model.set_params(family="bins").partial_fit([[3]], ["A"])
