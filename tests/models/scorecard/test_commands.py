"""The scorecard on the command line: shown, streamed, sampled and exported."""

import numpy as np
import polars as pl
import pytest
from commands import run_command
from export_tables import SIZE, awkward_table
from numpy.testing import assert_array_equal

from nearbayes import load
from nearbayes.models.scorecard import sampling
from nearbayes.pipeline import resources

pytestmark = pytest.mark.slow


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = awkward_table(0, 400, 2)
    X.with_columns(label=y).write_csv("table.csv")
    return lambda line, status=0: run_command(capsys, line.split(), status)


def test_show_draws_the_curves_and_the_interactions(run):
    run("fit table.csv --model scorecard -o model")
    text, facts = run("show model").out, run("show model --json").json
    assert "day: strength" in text and "■" in text and "the interaction's contribution" in text
    assert "最强的交互作用" in run("show model --lang zh").out
    size = next(column for column in facts["columns"] if column["name"] == SIZE)
    assert size["blank"] and size["bands"][-1]["values"] == "(blank)"
    assert {len(curve) for curve in size["curve"].values()} == {len(size["edges"]) + 1}
    assert SIZE in facts["interactions"][0]["columns"]


def test_a_stream_that_fits_gives_the_same_model(run, monkeypatch):
    run("fit table.csv --model scorecard -o whole")
    monkeypatch.setattr(resources, "STREAMED_CELLS", 0)
    assert "sample" not in run("fit table.csv --model scorecard -o streamed").err
    X = awkward_table(1, 50, 2)[0]
    assert_array_equal(load("whole").predict_proba(X), load("streamed").predict_proba(X))


def test_a_larger_one_is_sampled_with_its_rare_class_whole(run, monkeypatch):
    random = np.random.default_rng(0)
    group = random.integers(3, size=20_000)
    rare = random.random(len(group)) < group * 0.02
    pl.DataFrame({"group": np.array(list("abc"))[group], "rare": rare}).write_csv("large.csv")
    monkeypatch.setattr(resources, "STREAMED_CELLS", 0)
    monkeypatch.setattr(sampling, "MAX_ROWS", 2000)
    assert "of the 20,000 rows" in run("fit large.csv --model scorecard -o model").err
    assert "Fitted to a sample" in run("show model").out
    facts = run("show model --json").json
    assert (facts["rows"], facts["fitted_rows"]) == (20_000, pytest.approx(2000, abs=5))
    predicted = load("model").predict_proba([["b"], ["c"]])[:, 1]
    assert predicted == pytest.approx([rare[group == 1].mean(), rare[group == 2].mean()], rel=0.15)


def test_export(run, tmp_path):
    run("fit table.csv --model bayes -o model")
    assert run("export model -o out.sql --dialect sqlite --table t --json").json["format"] == "sql"
    load("model").export("same.sql", dialect="sqlite", table="t")
    assert (tmp_path / "out.sql").read_bytes() == (tmp_path / "same.sql").read_bytes()
    assert ".sql, .onnx or .html" in run("export model -o out.txt", 2).err
    assert "are for SQL" in run("export model -o out.html --table t", 2).err
    for kind in ("knn", "auto"):
        run(f"fit table.csv --model {kind} -o model")
        assert "--model scorecard" in " ".join(run("export model -o no.sql", 2).err.split())
    assert not (tmp_path / "no.sql").exists()
