"""A person with the points table and a pencil gets the model's answer."""

import re
from zipfile import ZipFile

import numpy as np
import polars as pl
import pytest
from export_loans import POINTS, loan_example, loans
from numpy.testing import assert_allclose
from oracles import points_table

from nearbayes import InputError, NearbayesWarning, ScorecardClassifier
from nearbayes.cli import main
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
    sheet = ZipFile(tmp_path / "card.xlsx").read("xl/worksheets/sheet1.xml").decode()
    (width,) = re.findall(r'<col min="2" max="2" width="(\d+)', sheet)
    assert int(width) > len("> 2021-01-31 and ≤ 2022-01-31")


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


def test_a_range_that_ends_on_a_date_takes_in_the_whole_day(tmp_path):
    moments = np.arange("2024-01-01", "2024-05-01", 5, dtype="M8[h]").astype("M8[us]")
    X = pl.DataFrame({"opened": moments})
    is_late = moments >= np.datetime64("2024-04-01")
    model = ScorecardClassifier(max_order=1, max_bins=2).fit(X, is_late)
    model.export(tmp_path / "card.csv")
    _, early, *_ = points_table.read(tmp_path / "card.csv")
    assert (early["bin"], int(early["rows"])) == ("≤ 2024-03-31", np.sum(~is_late))


def test_show_names_each_range_as_the_table_does(tmp_path):
    model = loan_example("small").model
    model.export(tmp_path / "card.csv")
    bins = [line["bin"] for line in points_table.read(tmp_path / "card.csv")]
    columns = model._fitted().describe().to_dict()["columns"]
    names = [band["values"] for column in columns if "edges" in column for band in column["bands"]]
    assert any(" and " in name for name in names)
    assert set(names) <= set(bins)


def test_a_formula_is_escaped_unless_the_table_is_raw(tmp_path):
    X = pl.DataFrame({"home": ["=1+1", "own"] * 20})
    model = ScorecardClassifier(max_order=1, max_bins=2).fit(X, [0, 1] * 20)
    model.save(tmp_path / "model")
    command = ["export", str(tmp_path / "model"), "-o", str(tmp_path / "card.csv")]
    for options, cell in [([], "'=1+1"), (["--raw"], "=1+1")]:
        assert main([*command, *options]) == 0
        assert cell in [line["bin"] for line in points_table.read(tmp_path / "card.csv")]
    with pytest.raises(InputError, match="--raw"):
        model.export(tmp_path / "card.sql", raw=True)


def test_a_threshold_is_also_given_as_a_cut_off_score():
    model = ScorecardClassifier(max_order=1, max_bins=2, threshold=0.2, points=(600, 1, 20))
    headline = model.fit(*loans(0, 100, 2))._fitted().describe().headline()
    assert "Cut-off: a score of 640.00 or less predicts c1." in headline


def test_an_explanation_has_the_points_of_each_line():
    model, rows = loan_example("small")
    for explanation in model.explain(rows[:6]):
        table = explanation.brief_page()[1]
        *points, total = (float(row[table.header.index("points")]) for row in table.rows)
        score = explanation.to_dict()["score"]
        assert [sum(points), total] == pytest.approx([score, score], abs=0.04)
