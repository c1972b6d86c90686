"""The query gives the model's answers, in real databases."""

import numpy as np
import polars as pl
import pytest
import sqlglot
from export_databases import ROW
from export_tables import MODELS, RULES, SIZE, WORDS, Example, awkward_table, example, real_example
from numpy.testing import assert_allclose
from sqlglot import exp

from nearbayes import InputError, NaiveBayesClassifier

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::nearbayes.NearbayesWarning")]


@pytest.fixture
def query(tmp_path):
    def written(model, dialect, **options):
        model.export(tmp_path / "model.sql", dialect=dialect, **options)
        return (tmp_path / "model.sql").read_bytes().decode()

    return written


def check(case, database, query):
    rows = case.rows
    result = database.answers(query, rows)
    names = [f"p_{label}" for label in case.model.classes_]
    assert list(result) == [*rows.columns, "prediction", "probability", *names, "unknown_cells"]
    shares = np.transpose([result[name] for name in names])
    case.check(result["prediction"], shares)
    answers = case.model.classes_.searchsorted(result["prediction"])
    assert_allclose(result["probability"], shares[np.arange(len(rows)), answers])


@pytest.mark.parametrize(("name", "n_classes"), [*((name, 3) for name in MODELS), ("scorecard", 2)])
def test_awkward_text_dates_blanks_and_edges(database, query, name, n_classes):
    case = example(name, n_classes)
    check(case, database, query(case.model, database.dialect))


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: "-".join(rule))
def test_the_decision_rule(database, query, rule):
    case = example("gaussian", **rule)
    assert (case.model.predict(case.rows) != example("gaussian").model.predict(case.rows)).any()
    check(case, database, query(case.model, database.dialect))


@pytest.mark.parametrize("name", ["scorecard", "gaussian"])
@pytest.mark.parametrize("table", ["tables/penguins.csv", "tables/adult.csv"])
def test_real_tables(shared_data, database, query, table, name):
    case = real_example(shared_data / table, name)
    check(case, database, query(case.model, database.dialect))


def test_ties_and_rows_that_no_class_fits(database, query):
    X = pl.DataFrame({"a": list("uuvvvv"), "b": list("sstttt"), "c": list("ppppqq")})
    model = NaiveBayesClassifier(alpha=0).fit(X, [1, 1, 2, 2, 3, 3])
    even = NaiveBayesClassifier(priors=[0.5, 0.5]).fit(X, [False, False, True, True, True, True])
    rows = pl.DataFrame({"a": ["u", "v", None], "b": ["t", None, None], "c": [None, None, "?!"]})
    for fitted in (model, even):
        check(Example(fitted, rows), database, query(fitted, database.dialect))


def test_categories_that_a_database_holds_as_numbers(database, query):
    X = pl.DataFrame({"code": [1, 2, 30] * 4, "half": [0.5, 1, 1] * 4})
    y = [0, 1, 1] * 4
    model = NaiveBayesClassifier(categorical="all").fit(X, y)
    for rows in (X, X.cast(pl.Float64), X.select(pl.all().cast(pl.String) + " ")):
        check(Example(model, X), database, query(model, database.dialect))
        assert database.answers(query(model, database.dialect), rows)["prediction"] == y


def test_nan_is_blank(database, query):
    case = example("gaussian")
    rows = case.rows.with_columns(pl.col(pl.Float64).fill_null(np.nan))
    check(Example(case.model, rows), database, query(case.model, database.dialect))


def test_it_can_be_a_subquery_under_an_aggregate(database, query):
    model, rows = example("scorecard")
    sums = "SUM(probability) AS total, COUNT(unknown_cells) AS unknown"
    outer = f"SELECT 0 AS {ROW}, {sums} FROM ({query(model, database.dialect)}) AS answers"
    result = database.answers(outer, rows)
    assert result["total"] == [pytest.approx(model.predict_proba(rows).max(axis=1).sum())]
    assert result["unknown"] == [1]


def test_a_table_name_stays_a_name(database, query):
    model, rows = example("gaussian")
    schema = "public" if database.dialect == "postgres" else "main"
    written = query(model, database.dialect, table=f'{schema}."new.rows; ""x"""')
    result = database.answers(written, rows, 'new.rows; "x"')
    assert result["prediction"] == model.predict(rows).tolist()


def test_a_joined_query_runs(postgres, query):
    """Materialize speaks PostgreSQL's dialect, and its layout is that of most other dialects."""
    case = example("kde")
    check(case, postgres, query(case.model, "materialize"))


@pytest.mark.parametrize(
    "dialect", ["athena", "bigquery", "clickhouse", "snowflake", "spark", "trino"]
)
def test_other_dialects_parse_and_keep_their_text(query, dialect):
    X, y = awkward_table(0, 100, 3)
    if dialect == "bigquery":  # It allows few signs in a name.
        X = X.rename({SIZE: "size"})
        y = y == y[0]
    model = NaiveBayesClassifier().fit(X, y)
    parsed = sqlglot.parse_one(query(model, dialect), dialect)
    assert set(WORDS) <= {text.this for text in parsed.find_all(exp.Literal, exp.National)}


@pytest.mark.parametrize(("dialect", "reader"), [("snowflake",) * 2, ("materialize", "postgres")])
def test_no_float_is_left_to_be_read_as_fixed_point(query, dialect, reader):
    levels = ["1e5 a", "it's 2e3", "b\\", "c 3e-2"]
    X = pl.DataFrame({"in 1e3": np.arange(16.0), "level": levels * 4})
    model = NaiveBayesClassifier(threshold=0.3, positive=1).fit(X, [0, 1] * 8)
    parsed = sqlglot.parse_one(query(model, dialect), reader)
    literals = list(parsed.find_all(exp.Literal))
    assert not [number for number in literals if not number.is_string and "e" in number.this]
    assert {"1e308", *levels} <= {text.this for text in literals if text.is_string}
    assert "in 1e3" in {name.this for name in parsed.find_all(exp.Identifier)}


@pytest.mark.parametrize("dialect", ["trino", "athena"])
def test_trino_joins_on_one_equality_and_trims_as_its_manual_does(query, dialect):
    written = query(example("gaussian").model, dialect)
    [join] = sqlglot.parse_one(written, "trino").find_all(exp.Join)
    assert isinstance(join.args["on"], exp.EQ)
    assert "TRIM(BOTH " in written


def test_mistakes(query):
    model = example("gaussian").model
    for dialect in ("postgers", "oracle", "tsql", "mssql"):
        with pytest.raises(InputError, match=rf"'{dialect}'. Choose one of .*postgres"):
            query(model, dialect)
    with pytest.raises(InputError, match=r"--table is 'a\.\.b'"):
        query(model, "sqlite", table="a..b")
