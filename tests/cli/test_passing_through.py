"""Columns that the model does not read come out as they went in."""

from datetime import date, datetime, time, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import openpyxl
import polars as pl
import pytest

FLOWERS = pl.DataFrame(
    {
        "sepal_length": ["5.10", "6"],
        "sepal_width": ["3", "NA"],
        "petal_length": ["1.4", "5.0"],
        "petal_width": ["0.2", "2.0"],
    }
)
TEXT = {
    "版本": ["1.10", "1.1"],
    "release": ["1.0", "1"],
    "code": ["12E3", "5E10"],
    "seen": ["2024-03-01T23:30-05:00", "2024-03-02T09:00+09:00"],
    "utc": ["2024-03-01T23:30:00Z", "2024-03-02T09:00:00Z"],
    "zip": ["007", "12"],
    "card": ["6222020200112233445", "1"],
    "pi": ["3.14159265358979323846", "1.5"],
    "country": ["NA", "86"],
    "pair": ["1,2", "3,4"],
    "zero": ["-0", "1"],
    "address": ["10.100.200.100", "10.100.200.101"],
    "quarter": ["2024Q1", "2024Q2"],
    "month": ["2024-01", "2024-02"],
    "fine": ["2024-03-01 10:00:00.123456789", "2024-03-01 10:00:00.1"],
    "no_day": ["2024-02-30", "2024-02-01"],
}
TYPED = {
    "count": (["-12", None], [-12, None]),
    "share": (["0.25", "3"], [0.25, 3]),
    "length": (["5.0", "5.1"], [5, 5.1]),
    "at": (["2024-03-01 10:00", None], [datetime(2024, 3, 1, 10), None]),
}


def columns_of(name):
    if name.endswith(".parquet"):
        return pl.read_parquet(name).to_dict(as_series=False)
    rows = openpyxl.load_workbook(name).active.values
    return {header: cells for header, *cells in zip(*rows, strict=True)}


@pytest.mark.parametrize("output", ["out.xlsx", "out.parquet"])
def test_text_is_typed_only_if_nothing_is_lost(run, output):
    run("fit iris.csv --model bayes -o m")
    extra = TEXT | {name: cells for name, (cells, _) in TYPED.items()}
    FLOWERS.hstack(pl.DataFrame(extra)).write_csv("new.csv")
    run("predict m new.csv -o", output)
    result = columns_of(output)
    expected = TEXT | {name: values for name, (_, values) in TYPED.items()}
    assert {name: result[name] for name in expected} == expected
    assert result["sepal_length"] == [5.1, 6]
    assert result["sepal_width"] == [3, None]


@pytest.mark.parametrize("output", ["out.xlsx", "out.parquet"])
def test_held_out_answers_keep_ignored_columns(run, output):
    extra = pl.DataFrame({name: cells * 75 for name, cells in TEXT.items()})
    extra.hstack(pl.read_csv("iris.csv")).write_csv("t.csv")
    ignored = [f"--ignore={name}" for name in TEXT]
    run("evaluate t.csv --model bayes --predictions", output, *ignored)
    result = columns_of(output)
    assert {name: result[name][:2] for name in TEXT} == TEXT
    assert result["sepal_length"][0] == 5.1


def test_typed_input_loses_nothing(run):
    run("fit iris.csv --model bayes -o m")
    extra = pl.DataFrame(
        {
            "zoned": [datetime(2024, 3, 1, 23, 30, tzinfo=ZoneInfo("Asia/Shanghai"))] * 2,
            "money": [Decimal("1.10"), Decimal("12345678901234567.89")],
            "single": pl.Series([0.1, float("inf")], dtype=pl.Float32),
            "fine": [datetime(2024, 3, 1, microsecond=123456)] * 2,
            "long": [2**62, 1],
            "old": [date(1850, 1, 1)] * 2,
            "clock": [time(13, 8)] * 2,
            "took": [timedelta(hours=26)] * 2,
        }
    )
    FLOWERS.hstack(extra).write_parquet("new.parquet")
    for suffix in ("parquet", "xlsx", "csv"):
        run(f"predict m new.parquet -o out.{suffix}")
    kept = extra.columns[:6]
    assert pl.read_parquet("out.parquet")[kept].equals(extra[kept])
    sheet = columns_of("out.xlsx")
    assert sheet["money"] == [1.1, "12345678901234567.89"]
    assert sheet["single"] == [0.1, "inf"]
    assert sheet["long"] == [str(2**62), 1]
    text = pl.read_csv("out.csv", infer_schema=False)
    assert text["money"].to_list() == ["1.10", "12345678901234567.89"]
    for result in (sheet, text):
        assert datetime.fromisoformat(result["zoned"][0]).isoformat() == "2024-03-01T23:30:00+08:00"
        assert result["fine"][0] == "2024-03-01T00:00:00.123456"
        assert result["old"][0] == "1850-01-01"
        assert result["clock"][0].startswith("13:08")


@pytest.mark.parametrize(
    "cells", [["2024-W05", "2024-W09"], ["2024-03-01T23:30-05:00", "2024-03-02T09:00+09:00"]]
)
def test_a_models_date_column_keeps_its_zones_and_periods(run, cells):
    pl.DataFrame({"seen": cells * 5, "y": ["a", "b"] * 5}).write_csv("t.csv")
    run("fit t.csv -k 1 --use seen -o m")
    run("predict m t.csv -o out.parquet")
    assert columns_of("out.parquet")["seen"] == cells * 5
