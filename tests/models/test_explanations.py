import json
from datetime import date
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import polars as pl
import pytest
from mixed_tables import mixed_table
from rich.cells import cell_len
from scipy.special import softmax
from sklearn.base import clone

from nearbayes import AutoClassifier, KNNClassifier, NaiveBayesClassifier, read_table

pytestmark = pytest.mark.filterwarnings("ignore::nearbayes.NearbayesWarning")

KINDS = [KNNClassifier(3, n_jobs=1), NaiveBayesClassifier(n_jobs=1), AutoClassifier(n_jobs=1)]
each_kind = pytest.mark.parametrize("estimator", KINDS, ids=repr)
each_seed = pytest.mark.parametrize("seed", range(3))


def explained(estimator, seed):
    """The training table, and each query's explanation as a dict with its probabilities."""
    X, y = mixed_table(seed, (12, 80, 300)[seed], blanks=0.15)
    queries = pd.concat([mixed_table(9, 20, blanks=0.2)[0], X[:3]], ignore_index=True)
    queries.loc[0, "colour"] = "violet"
    queries.loc[1] = None
    model = estimator.set_params(n_jobs=1).fit(X, y)
    explanations = model.explain(queries)
    assessed = model.assess(queries)
    assert [one.prediction for one in explanations] == list(assessed["prediction"])
    assert [one.flags for one in explanations] == list(assessed["flags"])
    assert all(one.prediction in one.to_text(steps=True) for one in explanations)
    dicts = json.loads(json.dumps([one.to_dict() for one in explanations], allow_nan=False))
    assert dicts[0]["values"]["colour"] == "violet"
    return X.assign(label=y), zip(dicts, model.predict_proba(queries), strict=True)


def logs(by_label):
    return np.array([-np.inf if log is None else log for log in by_label.values()])


def assert_is_training_row(neighbor, table):
    row = table.iloc[neighbor["row"]].dropna().to_dict()
    filled = {name: value for name, value in neighbor["values"].items() if value is not None}
    assert filled | {"label": neighbor["label"]} == row


@each_seed
@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize(("metric", "power"), [("euclidean", 2), ("manhattan", 1)])
def test_votes_and_costs_add_up(seed, weights, metric, power):
    balance = "balanced" if seed == 1 else None
    model = KNNClassifier(4, weights=weights, metric=metric, class_weight=balance)
    table, cases = explained(model, seed)
    for explanation, probabilities in cases:
        votes = dict.fromkeys("xyz", 0)
        for neighbor in explanation["neighbors"]:
            votes[neighbor["label"]] += neighbor["vote"]
            assert sum(neighbor["costs"].values()) == pytest.approx(neighbor["distance"] ** power)
            assert_is_training_row(neighbor, table)
        assert np.array([*votes.values()]) / sum(votes.values()) == pytest.approx(probabilities)


@each_seed
@pytest.mark.parametrize("alpha", [0, 0.5])
@pytest.mark.parametrize("family", ["gaussian", "bins", "kde"])
def test_the_prior_and_terms_add_up(seed, alpha, family):
    _, cases = explained(NaiveBayesClassifier(alpha=alpha, family=family), seed)
    for explanation, probabilities in cases:
        terms = sum(logs(term["log_likelihood"]) for term in explanation["terms"])
        scores = logs(explanation["log_prior"]) + (
            0 if "no_class_fits" in explanation["flags"] else terms
        )
        assert softmax(scores) == pytest.approx(probabilities, abs=1e-9)


@each_seed
def test_the_blend_adds_up_by_member_and_by_column(seed):
    table, cases = explained(AutoClassifier(), seed)
    for explanation, probabilities in cases:
        members = sum(logs(member["evidence"]) for member in explanation["members"])
        columns = sum(logs(term["evidence"]) for term in explanation["terms"])
        assert columns + logs(explanation["neighbor_evidence"]) == pytest.approx(members, abs=1e-9)
        assert softmax(logs(explanation["log_prior"]) + members) == pytest.approx(
            probabilities, abs=1e-8
        )
        assert_is_training_row(explanation["similar_rows"][0], table)


def test_the_printed_contributions_are_largest_first_and_add_up():
    X = np.random.default_rng(0).normal(size=(200, 40)) + (y := np.arange(200) % 2)[:, None]
    lines = NaiveBayesClassifier().fit(X, y).explain(X[:1])[0].to_text(width=100).splitlines()
    end = next(line for line in lines if line.startswith("column")).index("log odds") + 8
    *columns, rest, prior, total = (float(line[:end].split()[-1]) for line in lines[-15:])
    assert np.abs(columns).tolist() == sorted(np.abs(columns), reverse=True)
    assert sum(columns) + rest + prior == pytest.approx(total, abs=0.08)


def test_the_cold_example_in_fractions_with_chinese_aligned(cases):
    table = read_table(cases / "cold_as_typed.txt")
    model = NaiveBayesClassifier().fit(table[:, :2], table[:, 2])
    text = model.explain([["打喷嚏", "建筑工人"]])[0].to_text(steps=True, width=80)
    assert "3/35 + 1/36 + 1/45 = 19/140" in text
    assert "P(感冒) = (3/35) / (19/140) = 12/19" in text
    grid = text[text.index("that class:") : text.index("\n\nDivide")].splitlines()[1:]
    assert len(grid) == 5 and len(set(map(cell_len, grid))) == 1


def test_steps_do_not_underflow():
    model = NaiveBayesClassifier().fit([[-1], [1], [9], [11]], list("AABB"))
    text = model.explain([[60]])[0].to_text(steps=True, width=200)
    assert "e-392" in text and "= 3.707e-120" in text


def test_a_large_tie_group_is_one_line_for_each_label():
    model = KNNClassifier(3).fit([[0]] * 3000 + [[1]], ["a", "a", "b"] * 1000 + ["b"])
    (explanation,) = model.explain([[0]])
    voters = [(n["row"], n["count"], n["vote"]) for n in explanation.to_dict()["neighbors"]]
    assert voters == [(0, 2000, pytest.approx(2)), (2, 1000, pytest.approx(1))]
    assert "0 and 1,999 tied" in str(explanation)
    assert "P(a) = 2 / 3 = 2/3" in explanation.to_text(steps=True)


def test_dates_and_labels_keep_their_form():
    X = pl.DataFrame({"day": [date(2024, 1, day) for day in range(1, 21)]})
    model = KNNClassifier(1).fit(X, [7, 9] * 10)
    (explanation,) = model.explain(pl.DataFrame({"day": [date(2031, 5, 6)]}))
    assert explanation.prediction == 9 and explanation.probabilities == {7: 0, 9: 1}
    assert (
        "day is 2031-05-06, but in training it ranged from 2024-01-01 to 2024-01-20."
        in explanation.to_text(width=99)
    )
    assert model.explain([[1e12]])[0].to_dict()["values"] == {"day": 1e12}


@each_kind
def test_users_text_stays_text(estimator):
    X, y = mixed_table(0, 60)
    X = X.rename(columns={"mass": "<img src=x>"}).assign(ripe=["\x1b[2J{a}", "[bold]&"] * 30)
    model = clone(estimator).fit(X, np.where(y == "x", "<script>", "$5-$10"))
    explanations = model.explain(X[:4])
    page = ElementTree.fromstring(f"<p>{explanations._repr_html_().replace('<hr>', '')}</p>")
    assert not {"script", "img"} & {element.tag for element in page.iter()}
    assert not any(piece.count("$") > 1 for piece in page.itertext())
    for shown in "".join(page.itertext()), str(explanations):
        assert "\x1b" not in shown
        assert all(word in shown for word in ("<script>", "$5-$10", "<img src=x>", "[bold]&"))


@each_kind
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_many_classes_many_columns_and_absurd_values_fit_the_terminal(estimator):
    X = np.random.default_rng(0).normal(size=(104, 60))
    model = clone(estimator).fit(X, np.arange(104) % 26)
    for explanation in model.explain([X[0], np.r_[1e300, X[0, 1:]]]):
        lines = explanation.to_text(steps=True, width=72).splitlines()
        assert max(map(cell_len, lines)) <= 72 and len(lines) < 200
    assert model.explain(X[:0]) == []
    assert str(model.explain(X[:13])).endswith("not shown: 3.")


def test_one_class_so_far():
    model = NaiveBayesClassifier().partial_fit([[1], [2]], ["a", "a"])
    assert "only one class" in model.explain([[1]])[0].to_text(steps=True)
