"""Drift is graded by its effect, in the text, the JSON and the page."""

import re
from datetime import date

import numpy as np
import polars as pl
import pytest
from pages import faults_on_a_phone, faults_on_paper

import nearbayes
from nearbayes import KNNRegressor, NaiveBayesClassifier
from nearbayes.monitor.drift.bars import number_bars
from nearbayes.monitor.drift.histograms import NumberHistogram

pytestmark = pytest.mark.filterwarnings("ignore::nearbayes.NearbayesWarning")

LONG_NAME = "a_very_long_name_of_a_column_that_nothing_depends_on"


def table(seed, n_rows=2000):
    random = np.random.default_rng(seed)
    signal, idle, noise = random.normal(size=(3, n_rows))
    labels = pl.Series("churn", np.where(signal + 0.4 * noise > 0, "yes", "no"))
    return pl.DataFrame({"signal": signal, LONG_NAME: idle}), labels


X, Y = table(0)
NEW, NEW_Y = table(1)


@pytest.fixture(scope="module")
def model():
    return NaiveBayesClassifier().fit(X, Y)


@pytest.mark.parametrize(
    ("column", "shift", "severity"),
    [
        ("signal", 0, "none"),
        (LONG_NAME, 0.3, "minor"),
        ("signal", 0.17, "moderate"),
        ("signal", 1, "major"),
    ],
)
def test_the_text_and_the_page_grade_a_change_alike(model, tmp_path, column, shift, severity):
    result = model.check(NEW.with_columns(pl.col(column) + shift), NEW_Y)
    assert result.severity == result.to_dict()["severity"] == severity
    assert result.matters == bool(shift)
    result.save(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    grade, headline = re.search(r'<h1 class="(\w+)">(.*)</h1>', page).groups()
    assert grade == severity and result.to_text(width=500).startswith(headline)
    assert "bayes, predicting churn" in page and str(date.today().year) in page


def test_a_rule_that_leaves_rows_blank_is_held_to_its_accuracy():
    model = NaiveBayesClassifier(accuracy=0.97).fit(X, Y)
    result = model.check(NEW, NEW_Y).to_dict()
    n_blank = model.assess(NEW)["prediction"].null_count()
    assert not result["matters"]
    assert result["unanswered"]["batch"] == n_blank / len(NEW) > 0.1
    shares = [pair["training"] for pair in (*result["predictions"].values(), result["unanswered"])]
    assert sum(shares) == pytest.approx(1)

    unsure = model.check(NEW.with_columns(pl.col("signal") / 2))
    assert "The share of rows with no answer went" in unsure.to_text(width=500)
    # Too few labels are wrong to show among all the rows.
    is_flipped = (np.arange(len(NEW)) % 7 == 0) & (NEW["signal"].abs() > 1).to_numpy()
    flipped = np.where((NEW_Y == "yes").to_numpy() != is_flipped, "yes", "no")
    verdict = model.check(NEW, flipped).to_dict()["verdict"]
    assert "where the rule aims at 97.0%" in verdict and "error rate" not in verdict


@pytest.mark.parametrize("values", [np.arange(1000.0) % 8, np.arange(1000.0) ** 2, X["signal"]])
def test_a_bar_holds_the_values_of_its_range(values):
    values = np.asarray(values)
    histogram = NumberHistogram.of(values, np.full(len(values), 1 / len(values)))
    bars = number_bars(histogram, histogram.shares)
    assert len(bars) == 5
    for bar in bars:
        ends = [float(end.replace(",", "")) for end in bar.label.split(" to ")]
        share = np.mean((ends[0] <= values) & (values <= ends[-1]))
        assert bar.training == pytest.approx(share, abs=1e-9 if histogram.is_whole else 0.005)


@pytest.mark.slow
def test_the_page_fits_a_phone_and_paper_and_has_a_dark_theme(model, browser, tmp_path):
    altered = NEW.with_columns(pl.all() * 1e4)
    regressor = KNNRegressor().fit(X[:200], X["signal"][:200] * 1e6)
    results = model.check(altered, NEW_Y), regressor.check(altered[:200], NEW["signal"][:200])
    with browser.new_page(color_scheme="dark") as page:
        for result, language in zip(results, ("zh", "en"), strict=True):
            with nearbayes.language(language):
                result.save(tmp_path / f"{language}.html")
            page.goto((tmp_path / f"{language}.html").as_uri())
            background = "getComputedStyle(document.body).backgroundColor"
            assert faults_on_a_phone(page) == []
            assert page.evaluate(background) != "rgb(255, 255, 255)"
            assert faults_on_paper(page) == []
            assert page.evaluate(background) == "rgb(255, 255, 255)"
            assert page.get_by_role("table", name="signal").get_by_role("rowheader").count() >= 5
