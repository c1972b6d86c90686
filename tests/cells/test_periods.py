"""Quarters, weeks, months and time zones."""

from datetime import date, datetime

import polars as pl
import pyarrow as pa
import pytest
from exports import read, saved
from locations import FAULTS

from nearbayes import NaiveBayesClassifier, read_table
from nearbayes.data.design import Design


def column(folder, name, cells):
    text = f"{name};y\n" + "".join(f"{cell};a\n" for cell in cells)
    return read(folder, text, header=True).frame[name].to_list()


@pytest.mark.parametrize(
    "cell",
    [
        *("Apr-24", "April 24", "2024M04", "2024m4", "2024-W14", "2024W14", "2024年第14周"),
        *("2024Q2", "2024-Q2", "Q2 2024", "Q2-24", "2Q24", "2024年第2季度", "2024年二季度"),
    ],
)
def test_a_period_is_its_first_day(tmp_path, cell):
    assert column(tmp_path, "period", [cell]) == [date(2024, 4, 1)]


def test_a_year_and_month_with_a_point(tmp_path):
    cells = ["2023.1", "2023.10", "2023.02"] * 3
    assert column(tmp_path, "月份", cells) == [date(2023, month, 1) for month in (1, 10, 2)] * 3
    assert column(tmp_path, "price", cells) == [2023.1, 2023.1, 2023.02] * 3
    assert column(tmp_path, "year", ["2023.0", "2023.25", "2023.5"]) == [2023, 2023.25, 2023.5]
    assert read_table(FAULTS / "year_month.csv")["month"].is_sorted()


def test_other_columns_are_not_taken_for_periods(tmp_path):
    for cells in ["Q1", "Q2", "Q3"], ["Oct-14", "15-19", "20-24"], ["2024-W60", "2024M13"]:
        assert column(tmp_path, "x", cells) == cells


@pytest.mark.parametrize(
    "cells",
    [["Dec-23", "Jan-24", "Feb-24"], ["Q4 2023", "Q1 2024"], ["2023.1", "2023.9", "2023.10"]],
)
def test_times_that_a_frame_holds_as_text(cells):
    rows = pl.int_range(len(cells), eager=True).to_numpy()
    times = Design(time="t").read(pl.DataFrame({"t": cells}), rows)["times"]
    assert (times[:-1] < times[1:]).all()


def test_a_model_that_learned_numbers_still_gets_numbers(tmp_path):
    model = NaiveBayesClassifier().fit(pl.DataFrame({"month": [2023.1, 2023.5]}), ["a", "b"])
    assert read_table(saved(tmp_path, "month\n2023.10\n"), like=model)["month"][0] == 2023.1


def test_an_arrow_column_with_an_offset_for_its_zone():
    moments = pa.array([datetime(2024, 1, 1, hour) for hour in range(8)], pa.timestamp("us", "UTC"))
    utc = pa.table({"t": moments})
    india = pa.table({"t": moments.cast(pa.timestamp("us", "+05:30"))})
    model = NaiveBayesClassifier().fit(india, [*"aaaabbbb"])
    assert model.predict(utc).tolist() == [*"aaaabbbb"]
    assert model.predict_proba(india).tolist() == model.predict_proba(utc).tolist()
