"""The query gives `predict`'s answers on a file as the database itself loads it."""

import csv
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from export_databases import ROW
from numpy.testing import assert_allclose

from nearbayes import NaiveBayesClassifier, read_table

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::nearbayes.NearbayesWarning")]

AMOUNTS = ["1.5", "20", "300.25", "4000", "-5", "0.06"]
MOMENTS = [str(datetime(2024, 2, 28) + timedelta(hours=9 * step)) for step in range(8)]
DAYS = ["1899-03-01", "1969-12-31", "2000-02-29", "2024-03-04", "2040-04-03", "2100-03-01"]


def write(path, names, rows):
    with path.open("w", encoding="utf-8", newline="") as stream:
        csv.writer(stream, lineterminator="\n").writerows([names, *rows])
    return path


@pytest.fixture
def compare(database, tmp_path):
    """Fits to a column in which each cell has odds of its own. Returns the unknown new cells."""

    def unknown_cells(trained, new=None, kind=None, **options):
        new = new or trained
        rows = [
            (cell, "ab"[copy <= index])
            for index, cell in enumerate(trained)
            for copy in range(len(trained) + 1)
        ]
        path = write(tmp_path / "train.csv", ["cell", "label"], rows)
        table = read_table(path, **options)
        model = NaiveBayesClassifier(use=["cell"]).fit(table.drop("label"), table["label"])
        model.export(tmp_path / "model.sql", dialect=database.dialect)
        path = write(tmp_path / "new.csv", [ROW, "cell"], enumerate(new))
        database.load(path, kind and {"cell": kind})
        result = database.run((tmp_path / "model.sql").read_text("utf-8"))
        expected = model.predict_proba(read_table(path, like=model))
        assert_allclose(result["p_a"], expected[:, 0], rtol=0, atol=1e-9)
        assert set(result["unknown_cells"]) <= {None, "cell"}
        return [cell for cell, named in zip(new, result["unknown_cells"], strict=True) if named]

    return unknown_cells


@pytest.mark.parametrize("pair", ["yes no", "Yes No", "TRUE FALSE", "t f", "Y N", "是 否"])
def test_truths_as_the_loader_types_them(compare, pair):
    assert not compare(pair.split(), [*pair.split(), ""])


@pytest.mark.parametrize("kind", ["BOOLEAN", "BIT(1)"])
@pytest.mark.parametrize("pair", ["yes no", "True False", "1 0"])
def test_truths_in_a_typed_column(compare, database, pair, kind):
    if database.dialect == "duckdb":
        kind = kind.removesuffix("(1)")
    assert not compare(pair.split(), ["1", "0", ""], kind)


def test_words_among_numbers_are_blank(compare):
    words = ["other", "12abc", "1.2.3", "-", "1e", "3万5", "5)", "(5"]
    assert compare(AMOUNTS, [*AMOUNTS * 3, *words, "NA", "NaN", "", " 7 ", "1e3", "+.5"]) == words


def test_numbers_as_people_write_them(compare):
    assert not compare(AMOUNTS, ["1,234.5", "-2,500", "7.1%", "0.3万", "1.5"])
    assert not compare(AMOUNTS, [">5", "≤ 20", "5+", "<=0.01", "true"])
    assert not compare(["$1,200.50", "$30", "$4,000", "-$5"])
    assert not compare(["$1,200.50", "($30)", "($4,000.25)"])
    assert not compare(["12元", "3.5万元", "1,200 元", "2 万", "7 %"])
    assert not compare(["12 kg", "7.5kg", "30 kg"])
    assert not compare(["1.234,5", "2,25", "30", "4.000", "-0,125"])


def test_times_of_day(compare):
    assert not compare(["08:30:00", "12:00:05", "23:59:59"], ["08:30:00", "10:15:30", ""])


def test_numbers_that_stand_for_blanks(compare):
    assert not compare([*AMOUNTS, "-999"], ["-999", "-999.0", "20"], missing=["-999"])


@pytest.mark.parametrize("kind", ["REAL", "DECIMAL(12, 3)", "DOUBLE PRECISION"])
def test_numbers_in_a_typed_column(compare, kind):
    assert not compare(AMOUNTS, [*AMOUNTS, "1234.125", "0", ""], kind)


def test_letter_case_and_spaces(compare):
    new = ["LEEDS", " york\t", "ÉCOLE", "МОСКВА", "new york", "北京\u3000", "NA", "na", "Hull"]
    assert compare(["Leeds", "York", "École", "Москва", "New York", "北京"], new) == ["na", "Hull"]


def test_a_capital_whose_small_letter_depends_on_the_database(compare):
    assert not compare(["İzmir", "Ankara"], ["İzmir", " İzmir", "Ankara"])


def test_the_collation_merges_nothing(compare):
    levels = ["má", "mà", "はは", "ぱぱ", "Aa", "aa", "AA", "😀", "😁"]
    assert compare(levels, [*levels, "ma", "aA"]) == ["ma", "aA"]


@pytest.mark.parametrize(
    ("codes", "kind"),
    [
        (["0.1", "0.7", "1234567", "1234568", "123456789"], "REAL"),
        (["1234567890123456", "1234567890123457", "7"], "DOUBLE PRECISION"),
        (["12345678901234567", "12345678901234568", "7"], "BIGINT"),
        (["007", "010", "1.5"], "DECIMAL(12, 3)"),
        (["007", "7", "1.50"], "TEXT"),
    ],
)
def test_codes(compare, codes, kind):
    assert compare(codes, [*codes, "8"], kind, categorical=["cell"]) == ["8"]


def test_codes_that_the_type_has_merged_are_named(database, tmp_path):
    X = pl.DataFrame({"version": ["1.1", "1.10", "1.2"] * 2})
    NaiveBayesClassifier().fit(X, [0, 1, 1] * 2).export(
        tmp_path / "model.sql", dialect=database.dialect
    )
    result = database.answers((tmp_path / "model.sql").read_text("utf-8"), X[:3].cast(pl.Float64))
    assert result["unknown_cells"] == ["version", "version", None]


@pytest.mark.parametrize("kind", [None, "DATE", "TIMESTAMP"])
def test_dates(compare, kind):
    assert not compare(DAYS, [*DAYS, ""], kind)


@pytest.mark.parametrize("kind", [None, "TIMESTAMP", "TIMESTAMPTZ"])
def test_time_stamps_in_another_zone(compare, database, kind):
    zone = "+00:00" if kind == "TIMESTAMPTZ" and database.dialect != "mysql" else ""
    assert not compare(MOMENTS, [moment + zone for moment in MOMENTS], kind)


def test_dates_as_people_write_them(compare):
    new = [
        *("2024-02-29T10:00:00Z", "2024-02-29 10:00:30.25+05:30", "2024-02-29 01:00-0800"),
        *("2024/2/29 3:05 PM", "2024/2/29 12:05 am", "2024年3月1日", "2024.03.01", "20240301"),
        *("2024-03", "45352", "NA"),
    ]
    wrong = ["2023-02-29", "soon"]
    assert compare(MOMENTS, [*new * 2, *wrong], "TEXT") == wrong
    assert not compare(["31/01/2024", "02/03/2024", "15/6/24", "01.02.2024 08:30"], kind="TEXT")
    assert not compare(["01/31/2024", "02/03/2024", "6/15/24"], kind="TEXT")


def test_postgres_may_show_dates_in_any_style(postgres, tmp_path):
    X = pl.DataFrame({"at": MOMENTS}).select(pl.col("at").str.to_datetime())
    model = NaiveBayesClassifier().fit(X, np.arange(len(X)) < 4)
    model.export(tmp_path / "model.sql", dialect="postgres")
    query = f'SELECT {ROW}, "p_True" FROM ({(tmp_path / "model.sql").read_text("utf-8")}) AS q'
    with postgres.connection.transaction():
        postgres.connection.execute("SET LOCAL DateStyle = 'SQL, DMY'")
        result = postgres.answers(query, X)
    assert_allclose(result["p_True"], model.predict_proba(X)[:, 1], atol=1e-9)
