"""Reason codes rank the same contributions that an explanation lists."""

from collections import Counter

import pytest
from export_loans import loan_example, loans

from nearbayes import AutoClassifier, InputError, KNNClassifier
from nearbayes.models.scorecard import explanation

pytestmark = pytest.mark.filterwarnings("ignore::nearbayes.NearbayesWarning")


def slow_reasons(why, positive):
    """From an explanation's data: share out each term, and sort by effect and then by name."""
    effects = Counter()
    for term in why["terms"]:
        figure = term.get("contribution")
        if figure is None:
            by_class = term.get("evidence") or term["log_likelihood"]
            focus = positive or why["class"]
            others = {label: p for label, p in why["probabilities"].items() if label != focus}
            figure = by_class[focus] - by_class[max(others, key=others.get)]
        columns = term.get("columns") or [term["column"]]
        for column in columns:
            effects[column] += figure / len(columns)
    size = abs if "base_value" in why else float
    ranked = sorted((-round(size(effect), 8), name) for name, effect in effects.items())
    return tuple(name if negated < 0 else None for negated, name in ranked[:3])


def check(model, rows, positive):
    reasons = model.assess(rows, reasons=3).select("reason_1", "reason_2", "reason_3")
    assert reasons.rows() == [slow_reasons(why.to_dict(), positive) for why in model.explain(rows)]


@pytest.mark.parametrize(
    ("name", "positive"),
    [
        ("interactions", "c1"),
        ("large", "c0"),
        ("three classes", None),
        ("large amounts", None),
        ("bayes", "c1"),
    ],
)
def test_reasons_are_the_largest_contributions(monkeypatch, name, positive):
    monkeypatch.setattr(explanation, "MAX_TERMS", 1000)
    check(*loan_example(name), positive)


@pytest.mark.slow
def test_auto_gives_reasons_too():
    X, y = loans(0, 80, 2)
    check(AutoClassifier(positive="c1", n_jobs=1).fit(X, y), X[:10], "c1")


@pytest.mark.parametrize(
    ("count", "message"), [(0, "from 1 up"), (1.5, "from 1 up"), (6, "only 5 columns")]
)
def test_a_bad_count_is_refused(count, message):
    model, rows = loan_example("bayes")
    with pytest.raises(InputError, match=message):
        model.assess(rows, reasons=count)


def test_a_vote_of_neighbours_has_no_reasons():
    X, y = loans(0, 30, 2)
    with pytest.raises(InputError, match="knn model gives no reason codes"):
        KNNClassifier(3).fit(X, y).assess(X, reasons=1)
