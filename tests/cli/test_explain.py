from datetime import date
from pathlib import Path

import numpy as np
import pytest

from nearbayes import NaiveBayesClassifier


@pytest.mark.parametrize("model", ["knn", "bayes", "auto"])
def test_it_explains_what_predict_answers(run, model):
    run(f"fit iris.csv --model {model} -o m")
    for row, record in enumerate(run("predict m new_flowers.csv").records, 1):
        result = run(f"explain m new_flowers.csv --row {row} --json").json
        assert (result["prediction"], result["flags"]) == (record["prediction"], record["flags"])
        assert max(result["probabilities"].values()) == pytest.approx(float(record["probability"]))
    assert "Step by step" in run("explain m new_flowers.csv --row 1 --steps --lang en").out


def test_rows_count_from_one_and_include_those_without_a_label(run):
    Path("t.csv").write_text("x,y\n1.5,a\n2.5,\n3.5,b\n9.5,a\n")
    run("fit t.csv -k 1 -o m")
    (neighbor,) = run("explain m --set x=3.4 --json").json["neighbors"]
    assert (neighbor["row"], neighbor["label"], neighbor["values"]) == (3, "b", {"x": 3.5})


def test_the_log_of_zero_is_null(run):
    run("fit cold_as_typed.txt --alpha 0 -o m")
    result = run("explain m --set 症状=打喷嚏 --set 职业=建筑工人 --json").json
    assert result["terms"][0]["log_likelihood"]["脑震荡"] is None
    assert result["probabilities"]["感冒"] == 1


def test_labels_of_any_type_are_text(run):
    days = np.array([date(2024, 1, 1), date(2024, 1, 2)] * 2, "datetime64[D]")
    NaiveBayesClassifier().fit([[1], [5], [2], [6]], days).save("m")
    assert run("explain m --set x1=1 --json").json["prediction"] == "2024-01-01"


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ("new_flowers.csv", "Choose one with --row"),
        ("new_flowers.csv --row 6", "has 5 rows"),
        ("--set a=1 --row 1", "leave it out"),
        ("new_flowers.csv --row 1 --steps --json", "Give one of them"),
        ("", "--set NAME=VALUE"),
    ],
)
def test_mistakes(run, arguments, advice):
    run("fit iris.csv --model bayes -o m")
    assert advice in run(f"explain m {arguments}", status=2).err


def test_a_scale_of_points_can_be_given_after_fitting(run):
    run("fit loans.csv --model scorecard --max-order 1 --max-bins 4 -o m")
    scale = "--points 600:50:20"
    score = float(run(f"predict m new_loans.csv {scale}").records[0]["score"])
    explained = run(f"explain m new_loans.csv --row 1 {scale} --json").json
    assert explained["score"] == pytest.approx(score, abs=0.01)
    run(f"export m -o card.sql --reasons 2 {scale}")
    query = Path("card.sql").read_text("utf-8")
    assert all(f'AS "{name}"' in query for name in ("score", "reason_2", "points_income"))


def test_the_class_of_a_score_can_be_named_after_fitting(run):
    run("fit iris.csv --model bayes -o m")
    scale = "--points 600:50:20 --positive virginica"
    score = float(run(f"predict m new_flowers.csv {scale}").records[1]["score"])
    explained = run(f"explain m new_flowers.csv --row 2 {scale} --json").json
    assert explained["score"] == pytest.approx(score, abs=0.01)

    run(f"export m -o named.sql {scale}")
    run(f"fit iris.csv --model bayes -o fitted {scale}")
    run("export fitted -o fitted.sql")
    assert Path("named.sql").read_text("utf-8") == Path("fitted.sql").read_text("utf-8")

    assert "--class" in run("explain m new_flowers.csv --row 2 --positive setosa", status=2).err
    assert "Give one too" in run("export m -o named.sql --positive setosa", status=2).err


def test_an_option_that_a_table_cannot_use_is_refused(run):
    run("fit houses.csv --model scorecard --max-order 1 --max-bins 4 -o m")
    assert "Drop --coverage" in run("export m -o card.csv --coverage 0.8", status=2).err
    assert "--class" in run("explain m new_houses.csv --row 1 --class a", status=2).err
    run("fit iris.csv --model scorecard --max-order 1 --positive setosa -o m")
    assert "Drop --points" in run("export m -o card.csv --points 600:50:20", status=2).err
