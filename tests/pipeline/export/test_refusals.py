"""A name or a size that would fail in the database is refused at export."""

import numpy as np
import polars as pl
import pytest
from export_databases import ROW
from export_tables import Example, example

from nearbayes import InputError, NaiveBayesClassifier, NearbayesWarning, read_table

pytestmark = pytest.mark.slow


def fitted(names, labels=("a", "b")):
    cells = np.random.default_rng(0).normal(size=(len(names), 20))
    X = pl.DataFrame(dict(zip(names, cells, strict=True)))
    return Example(NaiveBayesClassifier().fit(X, list(labels) * 10), X)


@pytest.mark.parametrize(
    ("dialect", "names", "labels", "message"),
    [
        *((name, ["d", "D"], "ab", "'d', 'D'") for name in ("duckdb", "sqlite", "mysql", "trino")),
        ("duckdb", ["Probability"], "ab", "'Probability', 'probability'"),
        ("postgres", ["p_a"], "ab", "'p_a', 'p_a'"),
        ("sqlite", ["x"], "aA", "'p_A', 'p_a'"),
        ("postgres", ["x"], ["长" * 21 + "甲", "长" * 21 + "乙"], "乙.*甲"),
        ("duckdb", [""], "ab", "cannot be named ''"),
        ("sqlite", ["x"], ["a\0b", "c"], "cannot be named"),
        ("mysql", ["x" * 65], "ab", "cannot be named 'xxx"),
        ("bigquery", ["mass (g)"], "ab", r"cannot be named 'mass \(g\)'"),
        *(
            ("bigquery", ["x"], [label, "b"], "cannot be named")
            for label in ("€5", "≥5", "是（1）")
        ),
        ("bigquery", ["_table_suffix"], "ab", "cannot be named '_table_suffix'"),
        ("athena", [f"x{index}" for index in range(400)], "ab", "athena allows 262,144"),
        ("trino", [f"x{index}" for index in range(1500)], "ab", "trino allows 1,000,000"),
        ("sqlite", [f"x{index}" for index in range(2000)], "ab", "sqlite allows 2,000"),
        ("postgres", [f"x{index}" for index in range(900)], "ab", "postgres allows 1,664"),
        ("clickhouse", [f"x{index}" for index in range(400)], "ab", "clickhouse allows 262,144"),
    ],
)
def test_the_refusal_names_the_cause_and_writes_nothing(tmp_path, dialect, names, labels, message):
    with pytest.raises(InputError, match=message):
        fitted(names, labels).model.export(tmp_path / "model.sql", dialect=dialect)
    assert not list(tmp_path.iterdir())


def test_bigquery_allows_its_documented_characters(tmp_path):
    model = fitted(["体重 kg", "a-b_c", "50%"], ["<5", "a&b"]).model
    model.export(tmp_path / "model.sql", dialect="bigquery")
    assert "`p_a&b`" in (tmp_path / "model.sql").read_text("utf-8")


def test_onnx_refuses_an_empty_name(tmp_path):
    with pytest.raises(InputError, match="In ONNX, a column cannot be named ''"):
        fitted(["", "x"]).model.export(tmp_path / "model.onnx")


def test_a_label_column_named_like_an_output_is_pointed_out(tmp_path):
    rows = fitted(["x"]).rows
    model = NaiveBayesClassifier().fit(rows, pl.Series("Prediction", ["a", "b"] * 10))
    with pytest.warns(NearbayesWarning, match="'Prediction' and 'prediction'"):
        model.export(tmp_path / "model.sql")


def fitted_to_file(path, header):
    lines = (f"{index},{index % 5}.5,{index % 3}.5,{'ab'[index % 2]}" for index in range(30))
    path.write_text("\n".join([f"{ROW},{header},label", *lines]), "utf-8")
    table = read_table(path)
    return NaiveBayesClassifier().fit(table.drop(ROW, "label"), table["label"]), table


@pytest.mark.parametrize(("header", "message"), [(",x", "named ''"), ("x,x", "'x', 'x'")])
def test_a_header_that_each_database_would_name_anew(tmp_path, header, message):
    model, _ = fitted_to_file(tmp_path / "rows.csv", header)
    with pytest.raises(InputError, match=message):
        model.export(tmp_path / "model.sql")


def test_a_header_keeps_its_line_break(database, tmp_path):
    model, table = fitted_to_file(tmp_path / "rows.csv", '"mass\n(g)",x')
    model.export(tmp_path / "model.sql", dialect=database.dialect)
    result = database.answers(
        (tmp_path / "model.sql").read_text("utf-8"), pl.read_csv(tmp_path / "rows.csv").drop(ROW)
    )
    assert result["prediction"] == model.predict(table).tolist()


def test_odd_names_that_a_database_allows(database, tmp_path):
    names = ["line\nbreak", "nb_total", "source", "value", "scored", "a.b", "{0}", "`"]
    case = fitted(names + ["d", "D"] * (database.dialect == "postgres"))
    case.model.export(tmp_path / "model.sql", dialect=database.dialect)
    result = database.answers((tmp_path / "model.sql").read_text("utf-8"), case.rows)
    case.check(result["prediction"], np.transpose([result["p_a"], result["p_b"]]))


@pytest.mark.filterwarnings("ignore::nearbayes.NearbayesWarning")
def test_postgres_does_not_compile_the_query_for_a_large_table(postgres, tmp_path):
    model, rows = example("scorecard")
    model.export(tmp_path / "model.sql", dialect="postgres")
    query = (tmp_path / "model.sql").read_text("utf-8")
    postgres.answers(query, rows)
    run = postgres.connection.execute
    run("INSERT INTO data SELECT data.* FROM data, GENERATE_SERIES(1, 2000)")
    run("ANALYZE data")
    [plan] = run(f"EXPLAIN (FORMAT JSON) {query}").fetchone()[0]
    assert plan["Plan"]["Total Cost"] < float(run("SHOW jit_above_cost").fetchone()[0])
