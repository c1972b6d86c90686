from pathlib import Path

import numpy as np
import polars as pl
import pytest
from vector_tables import WIDTH, topic_vectors

from nearbayes.pipeline import training_file

VECTORS, TOPICS = topic_vectors()


@pytest.fixture
def table(run):
    vectors = [None, *VECTORS[1:].tolist()]
    frame = pl.DataFrame({"v": vectors, "topic": TOPICS})
    frame.write_ndjson("t.jsonl")
    frame.write_parquet("t.parquet")
    frame.cast({"v": pl.Array(pl.Float32, WIDTH)}).write_parquet("arrays.parquet")
    return frame


@pytest.mark.parametrize("file", ["t.jsonl", "t.parquet", "arrays.parquet"])
def test_inspect_shows_one_column_of_vectors(run, table, file):
    column = run(f"inspect {file} --json").json["columns"][0]
    assert (column["kind"], column["length"], column["missing"]) == ("vector", WIDTH, 1)
    assert column["used"]
    assert "12 numbers each" in run(f"inspect {file}").out


@pytest.mark.parametrize("model", ["auto", "scorecard", "knn"])
def test_every_command_takes_them(run, table, model):
    run(f"fit arrays.parquet -o m --model {model}")
    assert "v: vectors of 12 numbers" in run("show m").out
    predictions = run("predict m t.jsonl").frame["prediction"]
    assert (predictions == table["topic"]).mean() > 0.9
    assert f"Prediction: {TOPICS[1]}" in run("explain m t.parquet --row 2 --steps").out
    assert run("predict m --set", f"v={VECTORS[2].tolist()}").frame["prediction"][0] == TOPICS[2]
    assert "Nothing has changed" in run("check m t.jsonl").out


def test_predict_writes_them_to_every_format(run, table):
    run("fit t.jsonl -o m --model knn")
    expected = run("predict m t.jsonl").frame["prediction"].to_list()
    for name in ("out.csv", "out.xlsx", "out.parquet"):
        run(f"predict m t.parquet -o {name}")
        assert run(f"predict m {name}").frame["prediction"].to_list() == expected
    assert pl.read_parquet("out.parquet")["v"].equals(table["v"])


def test_a_ragged_column_is_refused_unless_it_is_ignored(run):
    vectors = [[1.0, 2.0], *VECTORS[1:].tolist()]
    sizes = np.arange(len(TOPICS)) % 4
    pl.DataFrame({"v": vectors, "size": sizes, "topic": TOPICS}).write_ndjson("t.jsonl")
    assert "'[1.0, 2.0]' has 2" in run("fit t.jsonl -o m --model knn", status=2).err
    run("fit t.jsonl -o m --model knn --ignore v")


@pytest.mark.parametrize("model", ["scorecard", "knn"])
def test_a_streamed_table_gives_the_same_predictions(run, table, monkeypatch, model):
    run(f"fit t.parquet -o held --model {model}")
    monkeypatch.setattr(training_file, "should_stream", lambda *arguments, **options: True)
    run(f"fit t.parquet -o streamed --model {model}")
    held, streamed = (run(f"predict {name} t.jsonl").frame for name in ("held", "streamed"))
    assert held["prediction"].equals(streamed["prediction"])


def test_copies_of_a_vector_stay_in_one_fold(run):
    labels = np.random.default_rng(0).permutation(TOPICS)  # Only a copy could predict them.
    frame = pl.DataFrame({"v": VECTORS.tolist(), "topic": labels})
    pl.concat([frame, frame]).write_ndjson("t.jsonl")
    run("evaluate t.jsonl --model knn --predictions p.csv")
    predicted = pl.read_csv("p.csv")
    assert (predicted["prediction"] == predicted["topic"]).mean() < 0.6


@pytest.mark.slow
def test_the_report_takes_them(run, table):
    table.insert_column(0, pl.Series("size", np.arange(len(table)) % 7)).write_ndjson("t.jsonl")
    run("report t.jsonl --model scorecard,knn --folds 2 -o r.html")
    assert "12 numbers each" in Path("r.html").read_text()
