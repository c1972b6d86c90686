"""A person with the points table and a pencil gets the model's answer."""

import numpy as np
import polars as pl
import pytest
from export_loans import POINTS, loan_example, loans
from numpy.testing import assert_allclose
from oracles import points_table

from nearbayes import InputError, NearbayesWarning
from nearbayes.models.points import PointScale

pytestmark = pytest.mark.filterwarnings("ignore::nearbayes.NearbayesWarning")


def by_pencil(name, folder, figure):
    model, rows = loan_example(name)
    model.export(folder / "card.csv")
    lines = points_table.read(folder / "card.csv")
    return np.array([points_table.total(lines, row, figure) for row in rows.iter_rows(named=True)])


@pytest.mark.parametrize("name", ["small", "large"])
def test_the_points_add_up_to_the_score(tmp_path, name):
    model, rows = loan_example(name)
    assert_allclose(by_pencil(name, tmp_path, "points"), model.assess(rows)["score"], atol=0.01)


def test_a_card_with_no_scale_has_log_odds_and_the_usual_points(tmp_path):
    model, rows = loan_example("interactions")
    good, bad = model.predict_proba(rows).T
    with pytest.warns(NearbayesWarning, match="uses 600:50:20"):
        assert_allclose(
            by_pencil("interactions", tmp_path, "log_odds"), np.log(bad / good), atol=1e-5
        )
    scores = 600 + 20 * np.log2(good / bad / 50)
    assert_allclose(by_pencil("interactions", tmp_path, "points"), scores, atol=0.01)
    assert pl.read_csv(tmp_path / "card.csv")["bin_2"].is_not_null().any()


@pytest.mark.parametrize("name", ["small amounts", "large amounts"])
def test_the_contributions_add_up_to_the_number(tmp_path, name):
    model, rows = loan_example(name)
    assert_allclose(by_pencil(name, tmp_path, "contribution"), model.predict(rows), atol=0.3)


def test_each_of_three_classes_has_its_own_figures(tmp_path):
    model, rows = loan_example("three classes")
    odds = np.exp([by_pencil("three classes", tmp_path, f"log_odds_{c}") for c in model.classes_])
    assert_allclose((odds / odds.sum(axis=0)).T, model.predict_proba(rows), atol=1e-5)


def test_each_bin_counts_its_training_rows(tmp_path):
    loan_example("small").model.export(tmp_path / "card.csv")
    X, y = loans(0, 500, 2)
    is_bad = y == "c1"
    for line in points_table.read(tmp_path / "card.csv")[1:]:
        inside = np.array([points_table.holds(line["bin"], cell) for cell in X[line["term"]]])
        assert (int(line["rows"]), int(line["events"])) == (inside.sum(), is_bad[inside].sum())
        if inside.any():
            woe = np.log(inside[~is_bad].mean() / inside[is_bad].mean())
            assert float(line["woe"]) == pytest.approx(woe, abs=1e-4)
            assert float(line["event_rate"]) == pytest.approx(is_bad[inside].mean(), abs=1e-6)


def test_a_workbook_has_the_same_table_and_either_may_be_written_again(tmp_path):
    for name in ["card.csv", "card.xlsx"] * 2:
        loan_example("small").model.export(tmp_path / name)
    assert pl.read_excel(tmp_path / "card.xlsx").rows() == pl.read_csv(tmp_path / "card.csv").rows()


def test_a_table_with_a_column_of_notes_is_not_replaced(tmp_path):
    (tmp_path / "card.csv").write_text("term,bin,points,approved by\n")
    with pytest.raises(InputError, match="not an earlier output"):
        loan_example("small").model.export(tmp_path / "card.csv")


def test_naive_bayes_has_no_points_table(tmp_path):
    with pytest.raises(InputError, match="Only a scorecard has a points table"):
        loan_example("bayes").model.export(tmp_path / "card.csv")


def test_the_score_follows_the_odds():
    score, odds, doubling = POINTS
    against = np.array([odds, 2 * odds, odds / 4])
    probabilities = np.c_[against, np.ones(3)] / (1 + against[:, None])
    scale = PointScale.parse("500:20:30")
    assert_allclose(scale.scores(probabilities, 1), [score, score + doubling, score - 2 * doubling])
    assert np.isfinite(scale.scores(np.eye(2), 1)).all()


@pytest.mark.parametrize(
    "given", ["600", "600:0:20", "600:50:-20", "a:b:c", (600, 50), 600, "nan:1:1"]
)
def test_a_bad_scale_is_refused(given):
    with pytest.raises(InputError, match="such as 600:50:20"):
        PointScale.parse(given)
