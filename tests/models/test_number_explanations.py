"""`explain` and `show` for a numeric target, and what a rule or a band must not hide."""

import re

import numpy as np
import polars as pl
import pytest
from export_loans import loan_example, loans

import nearbayes
from nearbayes import InputError, NaiveBayesClassifier, ScorecardClassifier, ScorecardRegressor
from nearbayes.pipeline.explanations import explain

pytestmark = pytest.mark.filterwarnings("ignore::nearbayes.NearbayesWarning")


@pytest.mark.parametrize("name", ["small amounts", "large amounts"])
def test_the_parts_add_up_to_the_prediction(name):
    model, rows = loan_example(name)
    clipped = []
    for why, expected in zip(model.explain(rows), model.assess(rows).to_dicts(), strict=True):
        data = why.to_dict()
        terms = sum(term["contribution"] for term in data["terms"])
        tables = [*data["tables"]["largest"], data["tables"]["rest"]]
        assert sum(table["contribution"] for table in tables) == pytest.approx(terms, abs=1e-9)
        total = data["base_value"] + terms + data["clipped"]
        assert total == pytest.approx(expected["prediction"], abs=1e-9)
        assert (why.prediction, *why.interval) == tuple(expected.values())[:3]
        assert ("raised to 0" in why.to_text(steps=True)) == (data["clipped"] > 0)
        clipped.append(data["clipped"] > 0)
    assert any(clipped) and not all(clipped)


@pytest.mark.parametrize(
    ("unit", "figure"), [(1e3, r"\d{1,3}(,\d{3})+"), (1e-8, r"0\.0000\d+"), (1e-30, r"\S+e-2\d")]
)
def test_the_digits_suit_the_unit(unit, figure):
    X, y = loans(0, 60, 0)
    model = ScorecardRegressor(max_order=1, n_jobs=1).fit(X, (y + 2000) * unit)
    text = model.explain(X[:1])[0].to_text(width=100)
    assert re.match(rf"Prediction: {figure}\n90% interval: {figure} to {figure}\n", text)
    assert re.search(rf"\(base value\) +{figure}\n", text)


def test_a_number_has_no_class_to_explain():
    model, rows = loan_example("small amounts")
    with pytest.raises(InputError, match="--class"):
        explain(model._fitted(), rows, label="c1")
    assert not hasattr(model.explain(rows[:1])[0], "probabilities")


def test_the_first_line_says_when_a_rule_decided():
    X = pl.DataFrame({"x": ["a"] * 5 + ["b"] * 5})
    y = ["bad", *["good"] * 4, *["bad"] * 3, *["good"] * 2]
    model = NaiveBayesClassifier(alpha=0, positive="bad", threshold=0.1).fit(X, y)
    by_rule, likeliest = (why.to_text(width=100).splitlines() for why in model.explain(X[4:6]))
    assert by_rule[0] == "Prediction: bad (20.0%), chosen by the rule although good is likelier"
    assert by_rule[1].startswith("Rule: predict bad when")
    assert likeliest[0] == "Prediction: bad (60.0%)"


def test_a_row_that_is_left_to_a_person_says_so():
    model, rows = loan_example("interactions")
    why = model.explain(rows.filter(model.assess(rows)["prediction"].is_null()))[0]
    assert why.prediction is None
    assert why.to_text().startswith("No prediction")


def test_show_gives_the_base_value_and_each_bin_of_a_small_card():
    description = loan_example("small amounts").model._fitted().describe()
    facts = description.to_dict()
    assert "classes" not in facts and facts["coverage"] == 0.9
    opened = next(column for column in facts["columns"] if column["name"] == "opened")
    assert [band["contribution"] for band in opened["bands"]] == pytest.approx(opened["curve"])
    text = " ".join(description.lines(100))
    assert f"base value of {facts['base_value']:,.0f}" in text
    assert "lowest" not in text


def test_show_counts_the_steps_that_its_bands_hide():
    description = loan_example("large amounts").model._fitted().describe()
    opened = next(c for c in description.to_dict()["columns"] if c["name"] == "opened")
    steps = np.diff(opened["curve"])
    remark = f"not monotone: it has {np.sum(steps > 0)} steps up and {np.sum(steps < 0)} down"
    assert remark in " ".join(description.lines(100))


def test_python_chooses_the_language():
    model, rows = loan_example("small amounts")
    (why,) = model.explain(rows[:1])
    with nearbayes.language("en"):
        nearbayes.language("zh")
        assert str(why).startswith("预测：")
    assert str(why).startswith("Prediction: ")
    with pytest.raises(InputError, match="'en' or 'zh'"):
        nearbayes.language("Chinese")


def test_show_states_each_constraint_and_suggests_the_rest():
    X, y = loans(0, 500, 2)
    X = X.select("opened", income="收入 (¥)").rename({"opened": "day opened"})
    model = ScorecardClassifier(positive="c0", monotone={"income": 1}, max_order=1, n_jobs=1)
    description = model.fit(X, y)._fitted().describe()
    constraint, suggestion = description.constraint_sentences()
    assert constraint == "Constraint: as income rises, the probability of c0 never falls."
    assert suggestion.endswith("fit with: --monotone 'day opened=down'")
    assert description.to_dict()["suggested_monotone"] == {"day opened": -1}
    assert "log odds of c0" in " ".join(description.lines(200))
