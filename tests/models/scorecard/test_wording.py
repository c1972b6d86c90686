"""How a scorecard's bands and terms read."""

import re
from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from nearbayes import ScorecardClassifier


@pytest.fixture(scope="module")
def table():
    random = np.random.default_rng(0)
    months = random.integers(0, 4, 400)
    return pl.DataFrame(
        {
            "day": [date(2025, 1, 1) + timedelta(31 * int(month)) for month in months],
            "size": random.normal(size=400),
            "label": (months % 2 == 0) != (random.random(400) < 0.1),
        }
    )


@pytest.fixture(scope="module")
def model(table):
    return ScorecardClassifier(n_jobs=1).fit(table.drop("label"), table["label"], times=False)


@pytest.mark.parametrize(("log_odds", "is_listed"), [(0.004, False), (0.006, True)])
def test_an_interaction_is_listed_unless_it_rounds_to_zero(model, table, log_odds, is_listed):
    (explanation,) = model.explain(table.drop("label")[:1])
    explanation = replace(
        explanation,
        _columns=[(0,), (0, 1)],
        _contributions=np.array([[0, 1], [0, log_odds]]),
        _n_rest=2,
    )
    text = explanation.to_text(width=100)
    assert ("× size" in text) == is_listed
    assert re.findall(r"(\d) more terms", text) == ["2" if is_listed else "3"]
    assert len(explanation.to_dict()["terms"]) == 2
