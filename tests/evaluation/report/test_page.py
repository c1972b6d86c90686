"""What the report says, checked against the held-out predictions that it is about."""

import html
import re

import numpy as np
import polars as pl
import pytest

import nearbayes
from nearbayes import KNNRegressor, ScorecardClassifier
from nearbayes.evaluation.report.curve_charts import Curve, CurveScale, curve_chart
from nearbayes.evaluation.report.curve_section import curve_in_words
from nearbayes.evaluation.report.style import number_ticks

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::nearbayes.NearbayesWarning")]

GENERATOR = np.random.default_rng(0)
X = pl.DataFrame({"income": GENERATOR.normal(size=400), "area": GENERATOR.choice(["n", "s"], 400)})
RISK = GENERATOR.normal(size=400) - 1.5 * X["income"].to_numpy()
STATUS = pl.Series("status", np.where(RISK > 1, "bad", "good"))


def text_of(fragment):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", fragment)).split())


def part(page, opening, closing):
    return page.split(opening)[1].split(closing)[0]


def tiles(page):
    pairs = re.findall(r"<dt>(.*?)</dt><dd>(.*?) <small>", page)
    return {text_of(label): text_of(figure) for label, figure in pairs}


def rows_in(page, section):
    body = part(part(page, f'<section id="{section}">', "</section>"), "<tbody>", "</tbody>")
    rows = re.findall(r"<tr.*?</tr>", body)
    return [[text_of(cell) for cell in re.findall(r"<t[hd].*?</t[hd]>", row)] for row in rows]


def written(evaluation, tmp_path):
    evaluation.save(tmp_path / "page.html")
    return (tmp_path / "page.html").read_text("utf-8")


def test_the_first_screen_and_the_threshold_table_give_the_rule_and_its_costs(tmp_path):
    evaluation = nearbayes.evaluate(X, STATUS, model="bayes", costs=(9, 1), folds=2)
    page = written(evaluation, tmp_path)
    is_alert = (evaluation.predictions()["prediction"] == "bad").to_numpy()
    is_bad = RISK > 1
    found = np.sum(is_alert & is_bad)
    missed = np.sum(~is_alert & is_bad)
    false_alarms = np.sum(is_alert & ~is_bad)
    assert tiles(page) == {
        "threshold": "10.0%",
        "found": str(found),
        "missed": str(missed),
        "false alarms": str(false_alarms),
        "cost a row": f"{(9 * missed + false_alarms) / 400:.3f}",
    }
    recall = f"{found / is_bad.sum():.1%}"
    assert f"finds {recall} of the rows where “status” is “bad”" in part(page, "<h1>", "</h1>")
    marked = text_of(part(part(page, 'id="finding"', "</section>"), '<tr class="marked">', "</tr>"))
    assert f"0.1 {is_alert.mean():.1%} {recall}" in marked
    assert f"% {missed} {false_alarms} " in marked


def test_a_number_has_its_errors_its_coverage_by_fifth_and_its_worst_miss(tmp_path):
    loss = pl.Series("loss", 1_000 * np.exp(RISK / 3))
    evaluation = nearbayes.evaluate(X, loss, model=KNNRegressor(9), folds=2)
    page = written(evaluation, tmp_path)
    held_out = evaluation.predictions().with_columns(actual=loss).with_row_index("number", 1)
    held_out = held_out.with_columns(
        size=(pl.col("prediction") - pl.col("actual")).abs(),
        holds=pl.col("actual").is_between("lower", "upper"),
    )
    assert tiles(page)["average error"] == f"{held_out['size'].mean():,.1f}"
    assert rows_in(page, "errors")[0][1] == f"{held_out['size'].sort()[199]:,.1f}"
    *fifths, whole = rows_in(page, "intervals")
    assert whole[1:3] == ["400", f"{held_out['holds'].mean():.1%}"]
    sizes = [int(row[1]) for row in fifths]
    assert sizes == pytest.approx([80] * 5, abs=20)
    by_fifth = np.split(held_out.sort("prediction")["holds"].to_numpy(), np.cumsum(sizes)[:-1])
    assert [row[2] for row in fifths] == [f"{holds.mean():.1%}" for holds in by_fifth]
    worst = held_out["number"][held_out["size"].arg_max()]
    assert part(page, "<h3>", "</h3>").startswith(f"In row {worst}, “loss” is ")


def test_a_model_that_only_ranks_well_is_not_called_a_guess(tmp_path):
    risk = np.linspace(0.05, 0.45, 600)
    is_bad = np.random.default_rng(0).random(600) < risk
    evaluation = nearbayes.evaluate(risk[:, None], is_bad, model="bayes", folds=2)
    assert "ranks the rows better than chance" in part(
        written(evaluation, tmp_path), "<h1>", "</h1>"
    )


def test_the_accuracy_rule_and_segments(tmp_path):
    evaluation = nearbayes.evaluate(X, STATUS, model="bayes", accuracy=0.9, folds=2, segment="area")
    page = written(evaluation, tmp_path)
    answers = evaluation.predictions()["prediction"]
    assert tiles(page)["left to a person"] == str(answers.null_count()) != "0"
    assert tiles(page)["wrong answers"] == str((answers != STATUS).sum())
    assert 'id="answered"' in page
    assert {row[0]: int(row[1]) for row in rows_in(page, "segments")} == dict(
        X["area"].value_counts().rows()
    )


def test_a_saved_card_is_described_with_its_constraints_and_points(tmp_path):
    model = ScorecardClassifier(
        max_order=1, max_bins=4, monotone={"income": -1}, points=(600, 50, 20)
    )
    model.fit(X[:300], STATUS[:300]).report(X[300:], STATUS[300:], tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    alerted = STATUS[300:].filter(model.predict(X[300:]) == "bad")
    assert tiles(page)["found"] == str((alerted == "bad").sum())
    assert tiles(page)["false alarms"] == str((alerted == "good").sum())
    saved = text_of(part(page, 'id="saved"', "</section>"))
    constraints = model._fitted().describe().constraint_sentences()
    assert "income" in constraints[0]
    assert all(sentence in saved for sentence in constraints)
    assert "weight of evidence" in saved
    assert "unseen" not in page
    assert "cut-off score" in part(page, 'id="finding"', "</section>")
    assert "fold" not in text_of(part(page, "<body>", "</body>"))


@pytest.mark.parametrize(
    ("steps", "words"),
    [
        ([3, 2, 2, 1], "It never rises."),
        ([1, 2, 2, 3], "It never falls."),
        ([3, 2, 2.001, 1], "(changes of direction: 2)."),
    ],
)
def test_a_caption_tells_of_a_wiggle_that_is_too_small_to_see(steps, words):
    curve = Curve("income", False, np.arange(5.0), [], np.array(steps)[:, None], None)
    scale = CurveScale.of([curve], "log odds", number_ticks, [])
    assert curve_in_words(curve, scale, str).endswith(words)


def test_a_chart_shows_a_range_of_dates_whole():
    levels = ["≤ 2025-01-16", "2025-01-16 to 2025-02-16"]
    curve = Curve("day", True, np.empty(0), levels, np.array([[0.0], [1.0]]), None)
    figure = curve_chart(curve, CurveScale.of([curve], "log odds", number_ticks, []))
    assert [label.get_text() for label in figure.axes[0].get_yticklabels()] == levels
