import string
from pathlib import Path

import numpy as np
import pytest
from rich.cells import cell_len

from nearbayes.pipeline import resources


@pytest.mark.parametrize("name", ["datingTestSet.txt", "datingTestSet2.txt"])
def test_the_books_dating_result(run, shared_data, name):
    command = "evaluate --model knn -k 3 --holdout 0.1 --no-shuffle"
    file = shared_data / "book" / name
    knn = run(command, file, "--json").json["models"]["knn"]
    assert (knn["rows"], knn["errors"], knn["accuracy"]) == (100, 5, 0.95)
    assert "5 errors of 100 (5.0%): rows 23, 75, 84, 92, 100" in run(command, file).out
    assert run(command, file, "--json", "--scale", "none").json["models"]["knn"]["errors"] == 24


def test_by_default_every_model_meets_the_baseline_on_five_folds(run):
    result = run("evaluate iris.csv --json").json
    assert list(result["models"]) == ["baseline", "knn", "bayes", "scorecard", "auto"]
    assert result["models"]["baseline"]["errors"] == 100
    assert len(result["models"]["knn"]["chosen_k"]) == 5
    for name in ("knn", "bayes", "auto"):
        low, high = result["models"][name]["accuracy_interval"]
        assert 0.85 < low < result["models"][name]["accuracy"] < high
    assert result["verdict"]["beats_baseline"]
    assert result["verdict"]["text"].startswith("No clear winner")


@pytest.mark.parametrize(
    ("options", "models"),
    [
        ("-k 3", ["knn"]),
        ("--alpha 0", ["bayes"]),
        ("--weights distance --bins 4", ["knn", "bayes"]),
        ("--model bayes --model knn -k 1", ["knn", "bayes"]),
        ("--model bayes,knn", ["knn", "bayes"]),
    ],
)
def test_options_select_their_model(run, options, models):
    result = run(f"evaluate iris.csv --holdout 0.2 --json {options}").json
    assert list(result["models"]) == ["baseline", *models]


def test_an_unshuffled_holdout_of_a_sorted_file_is_warned_of(run):
    result = run("evaluate iris.csv -k 3 --holdout 0.1 --no-shuffle --json")
    assert "'versicolor', 'virginica'" in result.err
    assert "drop --no-shuffle" in result.err
    assert result.json["models"]["knn"]["classes"]["virginica"]["recall"] is None
    assert "lack" not in run("evaluate iris.csv -k 3 --holdout 0.1").err


def test_a_test_file_may_be_in_another_dialect(run):
    result = run("evaluate clean.csv -k 1 --test same_semicolon_decimal_comma.csv --json")
    assert (result.json["models"]["knn"]["rows"], result.json["models"]["knn"]["errors"]) == (12, 0)


def test_the_audit_speaks_once_for_all_folds(run):
    assert run("evaluate id_column.csv --model knn,bayes").err.count("编号") == 1
    assert run("evaluate id_column.csv --model knn,bayes --quiet").err == ""


def write_classes(names):
    """Twelve rows a class, each class overlapping the next."""
    noise = np.random.default_rng(0).normal(0, 0.4, (len(names), 12))
    rows = [f"{code + x:.4f},{name}" for code, name in enumerate(names) for x in noise[code]]
    Path("many.csv").write_text("\n".join(["size,label", *rows]), encoding="utf-8")


@pytest.mark.parametrize("names", [string.ascii_uppercase, [f"第{n}种大豆病害" for n in range(19)]])
def test_a_large_confusion_matrix_fits_the_terminal(run, names):
    write_classes(names)
    lines = run("evaluate many.csv --model bayes", columns=80).out.splitlines()
    assert max(map(cell_len, lines)) <= 80
    start = next(index for index, line in enumerate(lines) if line.startswith("Confusion"))
    matrix = lines[start + 1 : lines.index("Commonest mistakes:") - 1]
    assert len(matrix) == len(names) + 1
    assert len(set(map(cell_len, matrix))) == 1
    counts = [cell for line in matrix[1:] for cell in line.split()[-len(names) :] if cell != "."]
    assert sum(map(int, counts)) == 12 * len(names)


def test_very_many_classes_are_summarised(run):
    write_classes([f"c{n}" for n in range(60)])
    lines = run("evaluate many.csv --model bayes").out.splitlines()
    assert len(lines) < 40
    assert any("60 classes" in line for line in lines)


def test_prices_are_predicted_as_numbers_by_every_model_that_can(run):
    lines = Path("houses.csv").read_text().splitlines()
    Path("few.csv").write_text("\n".join(lines[:81]))
    result = run("evaluate few.csv --holdout 0.25 --json --importance").json
    assert list(result["models"]) == ["baseline", "knn", "scorecard", "auto"]
    for scores in result["models"].values():
        assert scores["rmse_interval"][0] < scores["rmse"] < scores["rmse_interval"][1]
        assert {"mae", "r2", "coverage", "mean_width"} <= scores.keys()
    assert result["importance"][0]["rmse_rise"] > 0
    first_line = run("evaluate few.csv -k 3").out.splitlines()[0]
    assert first_line.startswith("Predicting a number, price, for 80 unseen rows")
    assert "number" in run("evaluate few.csv --model bayes", status=2).err


def test_an_ignored_column_of_numbers_is_cut_into_ranges(run):
    options = ["--ignore", "width (cm)", "--segment", "Width (cm)"]
    result = run("evaluate harvest.csv --model bayes --json", *options).json
    labels = [segment["segment"] for segment in result["segments"]["width (cm)"]]
    assert (len(labels), labels[-1]) == (5, "> 8.2")  # The file has decimal commas.


def test_a_saved_model_is_scored_by_a_column_that_it_never_read(run):
    lines = Path("houses.csv").read_text().splitlines()
    Path("old.csv").write_text("\n".join(lines[:301]))
    new = [f"{line},{number % 90 + 10}" for number, line in enumerate(lines[301:501])]
    Path("new.csv").write_text("\n".join([lines[0] + ",floor", *new]))
    run("fit old.csv -k 5 -o model")
    result = run("evaluate new.csv --saved model --segment floor --json").json
    assert (result["models"]["knn"]["rows"], result["warnings"]) == (200, [])
    assert result["segments"]["floor"][0]["segment"] == "≤ 20"
    assert "flatter" in run("evaluate old.csv --saved model").out
    for option in ("--folds 3", "--model knn", "-k 3", "--coverage 0.8", "--ignore area"):
        refusal = run(f"report new.csv --saved model -o page.html {option}", status=2).err
        assert f"{option.split()[0]} does not go with --saved" in refusal


def test_streaming_gives_the_same_scores_of_a_number(run, monkeypatch):
    lines = Path("houses.csv").read_text().splitlines()
    Path("few.csv").write_text("\n".join(lines[:301]))
    command = "evaluate few.csv --model scorecard --holdout 0.3 --json"
    whole = run(command).json["models"]
    monkeypatch.setattr(resources, "STREAMED_CELLS", 0)
    streamed = run(command).json["models"]
    for model in ("baseline", "scorecard"):
        for key in ("rows", "rmse", "mae", "r2", "rmse_interval"):
            assert streamed[model][key] == pytest.approx(whole[model][key])
    assert streamed["scorecard"]["coverage"] == pytest.approx(0.9, abs=0.08)
    assert "--segment cannot stream" in run(f"{command} --segment garden").err


def test_raw_predictions_keep_their_formulas(run, tmp_path):
    (tmp_path / "sums.csv").write_text("sum,label\n" + "=1+1,a\n=2+2,b\n" * 5)
    command = "evaluate sums.csv --model bayes --raw"
    run(f"{command} --predictions out.csv")
    text = (tmp_path / "out.csv").read_text("utf-8")
    assert "=1+1" in text and "'=" not in text
    run(command, status=2)
