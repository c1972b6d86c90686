import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest

pytestmark = pytest.mark.slow


def written(run, options):
    run(f"report {options} -o out.html")
    return Path("out.html").read_text("utf-8")


def test_it_scores_as_evaluate_does_and_names_no_folder(run, tmp_path):
    options = f"{tmp_path / 'iris.csv'} -k 3 --holdout 0.2 --seed 4 --json"
    result = run(f"report {options} -o out.html").json
    assert result == run(f"evaluate {options}").json | {"output": "out.html"}
    page = Path("out.html").read_text("utf-8")
    assert f"correctly for {result['models']['knn']['accuracy']:.1%}" in page
    assert "iris.csv" in page
    assert tmp_path.name not in page


def test_six_rows_of_categories_get_an_honest_verdict(run):
    assert "clearly better than a guess" in written(run, "cold_as_typed.txt")


def test_a_test_set_that_lacks_classes_is_owned_up_to(run):
    page = written(run, "iris.csv --model bayes --holdout 0.1 --no-shuffle")
    assert "cover only 1 of 3 classes" in page
    assert "bayes (naive Bayes)" in page
    assert not re.search("knn|neighbour|scorecard|auto blends", page)


def test_training_rows_of_one_class_leave_nothing_to_report(run):
    refusal = run("report iris.csv --model bayes --holdout 0.67 --no-shuffle -o o.html", status=2)
    assert "no model to report on" in " ".join(refusal.err.split())
    assert not Path("o.html").exists()


@pytest.mark.parametrize(
    "values",
    [
        [1e308, -1e308, 0.5],
        [1e-300, 2e-300, 3e-300],
        [2**60, 2**61, 0],
        ["u", "v", "w"],
        ["1900-01-01", "2024-05-01", "9999-12-31"],
    ],
)
def test_one_odd_column(run, values):
    pl.DataFrame({"x": values * 10, "y": list("abc") * 10}).write_csv("odd.csv")
    # Split by time, the latest date's class would be missing from the training rows.
    page = written(run, "odd.csv --header --model bayes --family bins --no-time")
    assert "correctly for 100.0%" in page


def test_many_classes_and_columns_and_long_text_stay_under_two_megabytes(run):
    generator = np.random.default_rng(0)
    codes = np.arange(600) % 60
    columns = {f"{'列' * 500}{index}": generator.normal(codes, 90) for index in range(150)}
    pl.DataFrame(columns | {"y": [f"{'类' * 900}{code}" for code in codes]}).write_csv("big.csv")
    page = written(run, "big.csv -k 40 --holdout 0.9")
    assert len(page.encode()) < 2_000_000
    assert "50 more: see" in page


@pytest.mark.parametrize(
    ("output", "complaint"), [("iris.csv", "End the name in .html"), ("no/out.html", "no folder")]
)
def test_a_bad_output_is_refused_before_any_work(run, output, complaint):
    refusal = run(f"report iris.csv -o {output}", status=2).err
    assert refusal.startswith("Error:")
    assert complaint in refusal


def test_points_add_a_cut_off_score_to_each_threshold(run):
    options = "loans.csv --max-order 1 --max-bins 3 --folds 2 --points 600:1:20"
    page = written(run, options)
    assert "cut-off score" in page
    assert "640.00" in page  # for a threshold of 0.2
