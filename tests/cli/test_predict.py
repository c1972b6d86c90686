import math
import signal
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from rich.cells import cell_len

from nearbayes.pipeline.fitted import FittedModel


def test_the_cold_example(run):
    run("fit cold_as_typed.txt --model bayes -o model")
    (row,) = run("predict model --set 症状=打喷嚏 --set 职业=建筑工人 --probabilities").records
    assert list(row)[:5] == ["症状", "职业", "prediction", "probability", "flags"]
    assert row["prediction"] == "感冒"
    shares = [float(row[name]) for name in ("probability", "p_感冒", "p_过敏", "p_脑震荡")]
    assert shares == pytest.approx([12 / 19, 12 / 19, 28 / 171, 35 / 171])


@pytest.mark.parametrize("model", ["knn", "bayes", "auto"])
def test_a_long_file_streams_and_gives_the_answers_of_a_short_one(run, monkeypatch, model):
    run(f"fit iris.csv --model {model} -o model")
    header, *rows = Path("new_flowers.csv").read_text().splitlines()
    Path("parts").mkdir()
    for part in range(3):
        Path(f"parts/{part}.csv").write_text("\n".join([header, *rows]))
    expected = run("predict model new_flowers.csv").records

    sizes = []
    assess = FittedModel.assess
    monkeypatch.setattr(
        FittedModel, "assess", lambda self, X, *rest: sizes.append(len(X)) or assess(self, X, *rest)
    )
    assert run("predict model parts").records == expected * 3
    assert sizes == [len(rows)] * 3
    assert [row["prediction"] for row in expected[:3]] == ["setosa", "versicolor", "virginica"]
    labels = [row["prediction"] for row in run("predict model parts --json").json]
    assert labels == [row["prediction"] for row in expected] * 3


def test_flagged_rows_are_named_and_can_be_left_blank(run):
    run("fit clean.csv -k 3 -o model")
    flagged = run("predict model new_fullwidth_header.csv").records
    assert any("unseen_category:岛屿" in row["flags"] and row["prediction"] for row in flagged)
    for file in ("new_fullwidth_header.csv", "clean.csv"):
        for row in run(f"predict model {file} --abstain").records:
            assert bool(row["flags"]) == (row["prediction"] == row["probability"] == "")


def test_input_columns_pass_through_and_none_is_lost(run):
    run("fit iris.csv -k 3 -o model")
    Path("new.csv").write_text(
        "code,prediction,prediction_input,p_setosa,petal_width,petal_length,sepal_width,sepal_length\n"
        "007,a,b,c,0.20,1.5,3.4,5\n"
    )
    (row,) = run("predict model new.csv --probabilities").records
    assert (row["code"], row["petal_width"], row["prediction"]) == ("007", "0.20", "setosa")
    kept = row["prediction_input_input"], row["prediction_input"], row["p_setosa_input"]
    assert kept == ("a", "b", "c")


def test_formulas_are_guarded_in_a_file_but_not_in_a_pipe(run):
    run("fit cold_as_typed.txt --model bayes -o model")
    command = "predict model --set 症状=头痛 --set 职业=教师 --set note==1+1"
    assert run(command).records[0]["note"] == "=1+1"
    assert "--raw" in run(f"{command} -o out.csv").err
    assert pl.read_csv("out.csv")["note"][0] == "'=1+1"
    run(f"{command} -o out.csv --raw")
    assert pl.read_csv("out.csv")["note"][0] == "=1+1"


def test_probabilities_are_numbers_in_typed_formats(run):
    run("fit iris.csv -k 3 -o model")
    assert run("predict model new_flowers.csv -o out.parquet").out == ""
    assert pl.read_parquet("out.parquet")["probability"][0] == 1.0


def test_a_terminal_gets_an_aligned_table_of_its_width(run):
    run("fit clean.csv -k 1 -o model")
    *table, note = run("predict model clean.csv", columns=60).out.splitlines()
    assert len(table) == 13
    assert max(map(cell_len, table)) <= 60
    assert "not shown" in note
    edge = table[0].index("probability") + len("probability")
    assert {cell_len(line[: line.index("1.000") + 5]) for line in table[1:]} == {
        cell_len(table[0][:edge])
    }


@pytest.mark.parametrize(
    ("model", "target"),
    [
        *((model, "species") for model in ["knn", "bayes", "scorecard", "auto"]),
        *((model, "petal_width") for model in ["knn", "scorecard", "auto"]),
    ],
)
def test_a_small_job_from_standard_input_imports_nothing_heavy(run, model, target):
    run(f"fit iris.csv --model {model} --target {target} -o model")
    process = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "nearbayes", "predict", "model", "-"],
        input="\n".join(Path("iris.csv").read_text().splitlines()[:6]),
        capture_output=True,
        text=True,
        check=True,
    )
    assert ",prediction," in process.stdout
    imported = {line.split("|")[-1].strip() for line in process.stderr.splitlines()}
    assert "polars" in imported
    assert not imported & {"sklearn", "scipy", "numba", "pandas", "matplotlib", "jinja2", "dask"}


def test_a_closed_pipe_ends_it_quietly(run):
    run("fit iris.csv --model bayes -o model")
    command = [sys.executable, "-m", "nearbayes", "predict", "model", "iris.csv", "--quiet"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


INTERRUPTED = """
import atexit, signal
from nearbayes.cli import main
from nearbayes.pipeline.fitted import FittedModel

signal.signal(signal.SIGINT, signal.default_int_handler)
FittedModel.assess = lambda *arguments: signal.raise_signal(signal.SIGINT)
atexit.register(eval, "0", {})  # as an import on another thread may
main("predict model iris.csv -o out.csv --quiet".split())
"""


def test_ctrl_c_ends_it_quietly_and_leaves_no_file(run):
    run("fit iris.csv --model bayes -o model")
    before = set(Path().iterdir())
    process = subprocess.run([sys.executable, "-c", INTERRUPTED], capture_output=True)
    assert (process.returncode, process.stderr) == (-signal.SIGINT, b"")
    assert set(Path().iterdir()) == before


@pytest.mark.parametrize(("cell", "same", "other"), [("{} g", "9 g", "1.5 kg"), ("${}", "9", "€9")])
def test_a_number_in_another_unit_is_refused(run, cell, same, other):
    Path("w.csv").write_text(f"w,y\n{cell.format(3)},a\n{cell.format(1500)},b\n", "utf-8")
    run("fit", "w.csv", "-k", "1", "-o", "w.nb")
    assert ",a," in run("predict", "w.nb", "--set", f"w={same}").out
    assert "the model learned it in" in run("predict", "w.nb", "--set", f"w={other}", status=2).err


def test_a_number_comes_with_its_interval_in_every_form(run):
    run("fit houses.csv --model knn --coverage 0.8 -o model")
    table = run("predict model new_houses.csv").frame
    amounts = ["prediction", "lower", "upper"]
    assert table.columns[-4:] == [*amounts, "flags"]
    run("predict model new_houses.csv -o out.parquet")
    assert pl.read_parquet("out.parquet")[amounts].equals(table[amounts])
    assert pl.DataFrame(run("predict model new_houses.csv --json").json)[amounts].equals(
        table[amounts]
    )
    assert f"{table['upper'][0]:,.0f}" in run("predict model new_houses.csv", columns=120).out

    wider = run("predict model new_houses.csv --coverage 0.9").frame
    run("fit houses.csv --model knn -o usual")
    assert run("predict usual new_houses.csv").frame.equals(wider)
    assert (wider["upper"] > table["upper"]).all()

    table[:1, :-4].with_columns(area=9000).write_csv("mansion.csv")
    (row,) = run("predict model mansion.csv --abstain").records
    assert row["flags"] and not any(row[name] for name in amounts)


def test_an_option_that_needs_classes_is_refused_for_a_number(run):
    shared = ["--positive 1", "--threshold 0.5", "--points 600:50:20"]
    rules = ["--costs 9:1", "--recall 0.5", "--precision 0.5", "--top 0.1", "--accuracy 0.9"]
    fit = "fit houses.csv --model knn -o model"
    run(fit)
    commands = [(fit, option) for option in shared + rules]
    commands += [("predict model houses.csv", option) for option in [*shared, "--probabilities"]]
    for command, option in commands:
        assert f"{option.split()[0]} needs classes" in run(f"{command} {option}", status=2).err
    assert "predicts classes" in run("fit houses.csv --model bayes -o model", status=2).err


def test_unsure_rows_are_left_blank_and_counted(run):
    fitted = run("fit iris.csv --model bayes --accuracy 0.98 -o model")
    assert "leave the prediction blank" in fitted.out
    written = run("predict model iris.csv -o out.csv")
    table = pl.read_csv("out.csv")
    blank = table.filter(pl.col("prediction").is_null())
    answered = table.drop_nulls("prediction")
    assert f"prediction is blank: {len(blank)}." in written.err
    assert blank["probability"].max() < answered["probability"].min()
    assert "fixed by `fit`" in run("predict model iris.csv --coverage 0.9", status=2).err


def test_points_and_reasons_are_for_the_class_that_is_named(run):
    run("fit iris.csv --model bayes -o model")
    predict = "predict model new_flowers.csv --points 600:50:20"
    assert "--positive" in run(predict, status=2).err
    table = run(f"{predict} --positive virginica --reasons 2 --probabilities").frame
    added = ["prediction", "probability", "score", "flags", "reason_1", "reason_2"]
    assert table.columns[4:10] == added
    row = table.row(1, named=True)
    odds = (1 - row["p_virginica"]) / row["p_virginica"]
    assert row["score"] == pytest.approx(600 + 20 * math.log2(odds / 50))
    assert table["reason_1"][0] is None and table["reason_1"][2].startswith("petal")

    run("fit iris.csv --model bayes --positive setosa --threshold 0.3 -o model")
    assert "threshold is for setosa" in run(f"{predict} --positive virginica", status=2).err
