"""SQL and ONNX give the intervals, scores, blank predictions and reason codes of `assess`."""

import re

import onnxruntime
import polars as pl
import pytest
import sqlglot
from export_loans import CASES, loan_example
from export_tables import fed
from numpy.testing import assert_allclose

from nearbayes import InputError
from nearbayes.models.intervals.model import IntervalModel

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::nearbayes.NearbayesWarning")]
N_REASONS = 3


def check(result, name):
    model, rows = loan_example(name)
    expected = model.assess(rows, reasons=N_REASONS).drop("flags")
    assert expected["reason_2"].n_unique() > 2
    for column in expected:
        if column.dtype.is_float():
            assert_allclose(result[column.name], column, rtol=1e-9, atol=1e-9, err_msg=column.name)
        else:
            assert [cell or None for cell in result[column.name]] == column.to_list(), column.name


def query_of(name, folder, dialect="duckdb", **options):
    loan_example(name).model.export(folder / "model.sql", dialect=dialect, **options)
    return (folder / "model.sql").read_text("utf-8")


@pytest.mark.parametrize("name", CASES)
def test_sql(database, tmp_path, name):
    query = query_of(name, tmp_path, database.dialect, reasons=N_REASONS)
    check(database.answers(query, loan_example(name).rows), name)


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
def test_an_interval_is_no_wider_than_its_limit(database, tmp_path, monkeypatch):
    model, rows = loan_example("small amounts")
    limit = (model.predict_interval(rows)[:, 1] - model.predict(rows)).mean()
    formula = IntervalModel.formula
    monkeypatch.setattr(
        IntervalModel, "formula", lambda *arguments: formula(*arguments)._replace(max_width=limit)
    )
    test_sql(database, tmp_path, "small amounts")
    test_onnx(tmp_path, "small amounts")


@pytest.mark.parametrize("name", CASES)
def test_onnx(tmp_path, name):
    model, rows = loan_example(name)
    model.export(tmp_path / "model.onnx", reasons=N_REASONS)
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    inputs = {port.name: fed(rows[port.name], port) for port in session.get_inputs()}
    names = [port.name for port in session.get_outputs()]
    check(dict(zip(names, session.run(names, inputs), strict=True)), name)


def test_the_rows_reach_the_special_cases():
    def assessed(name):
        model, rows = loan_example(name)
        return model.assess(rows, reasons=N_REASONS)

    for name in ("interactions", "large"):
        card = loan_example(name).model._fitted().model.card
        assert max(len(table.columns) for table in card.tables) == 3
        assert card.is_plain == (name == "interactions")
    assert 0 < assessed("interactions")["prediction"].null_count() < len(assessed("interactions"))
    assert (assessed("small amounts")["prediction"] == 0).any()
    assert assessed("small")["reason_3"].has_nulls()
    assert len(assessed("bayes").filter(reason_1="home", reason_2="twin"))


@pytest.mark.parametrize("dialect", ["bigquery", "clickhouse", "snowflake", "spark", "trino"])
def test_the_other_dialects_parse(tmp_path, dialect):
    model = loan_example("small amounts").model
    if dialect == "bigquery":
        with pytest.raises(InputError, match="cannot be named '收入"):
            model.export(tmp_path / "model.sql", dialect=dialect)
        return
    query = query_of("small amounts", tmp_path, dialect, reasons=1)
    outputs = [name.lower() for name in sqlglot.parse_one(query, dialect).named_selects]
    assert {"prediction", "lower", "upper", "reason_1", "contribution_debt"} <= set(outputs)


def test_the_query_of_a_small_card_has_the_lines_of_its_table(tmp_path):
    query = query_of("small", tmp_path)
    loan_example("small").model.export(tmp_path / "card.csv")
    table = pl.read_csv(tmp_path / "card.csv")
    branches = re.findall(r"^    WHEN (.*) THEN (\S+)$", query, re.MULTILINE)
    assert [float(points) for _, points in branches] == table["points"].to_list()[1:]
    assert f"The score is {table['points'][0]} plus" in query
    edge = table["bin"][1].removeprefix("≤ ")
    assert branches[0][0] == f'"nb__value_收入 (¥)" <= {edge}'


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
def test_a_small_card_returns_the_points_of_each_column(database, tmp_path):
    model, rows = loan_example("small")
    result = pl.DataFrame(
        database.answers(query_of("small", tmp_path, "sqlite"), rows), strict=False
    )
    model.export(tmp_path / "card.csv")
    base = pl.read_csv(tmp_path / "card.csv")["points"][0]
    points = result.select(f"points_{name}" for name in rows.columns).sum_horizontal()
    assert_allclose(base + points, result["score"], atol=0.004)


@pytest.mark.parametrize("suffix", ["html", "csv"])
def test_reasons_are_refused_where_they_cannot_go(tmp_path, suffix):
    with pytest.raises(InputError, match="--reasons is for SQL and ONNX"):
        loan_example("small").model.export(tmp_path / f"model.{suffix}", reasons=2)
