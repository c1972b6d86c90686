from pathlib import Path

import polars as pl
import pytest

import nearbayes

FLATS = """code,area,district,rent
007,50,north,900
008,52,north,
009,90,south,1700
010,55,south,1000
011,88,south,1650
012,51,north,950
"""


@pytest.fixture
def flats(run):
    Path("flats.csv").write_text(FLATS)


@pytest.mark.filterwarnings("ignore::nearbayes.NearbayesWarning")
def test_the_command_gives_pythons_answer_counted_from_one(run):
    found = pl.DataFrame(run("similar houses.csv -k 2 --json").json)
    expected = nearbayes.similar(pl.read_csv("houses.csv"), k=2)
    assert found.columns == expected.columns
    for name in ("row", "match"):
        assert found[name].to_list() == (expected[name] + 1).to_list()
    for name in ("rank", "distance", "listing", "differs_in"):
        assert found[name].to_list() == expected[name].to_list()


def test_a_row_is_not_its_own_match_and_cells_are_as_written(run, flats):
    records = run("similar flats.csv --row 1 -k 2 --ignore code --target rent").records
    assert [(line["row"], line["match"], line["code"]) for line in records] == [
        ("1", "6", "012"),
        ("1", "2", "008"),
    ]
    assert float(records[0]["distance"]) == pytest.approx(1 / 40)
    assert records[0]["differs_in"] == "area"


def test_queries_come_from_a_file_or_from_some_cells(run, flats):
    Path("new.csv").write_text("district,area\nnorth,0\nsouth,89.5\n")
    command = "similar flats.csv -k 1 --ignore code --ignore rent"
    assert [line["match"] for line in run(f"{command} new.csv").records] == ["1", "3"]
    (line,) = run(f"{command} new.csv --row 2").records
    assert (line["row"], line["match"]) == ("2", "3")
    assert run(f"{command} --set area=56").records[0]["match"] == "4"
    assert "'district'" in run(f"{command} --set area=56 --set district=west").err


def test_a_model_shows_its_identifier_and_target_under_the_tables_row_numbers(run, flats):
    run("fit flats.csv --task regress -k 1 --id code -o m")
    (match,) = run("similar m --set area=52 -k 1 --json").json
    assert list(match.items())[2:] == [
        ("match", 6),
        ("distance", pytest.approx(1 / 40)),
        ("code", "012"),
        ("rent", 950),
        ("area", 51),
        ("district", "north"),
        ("differs_in", "area"),
    ]
    assert run("similar m --row 6 -k 1").records[0]["code"] == "007"
    assert "left out" in run("similar m --row 2", status=2).err
    row = "--set area=89.5 --set district=south"
    assert run(f"explain m {row} --json").json["neighbors"][0]["id"] == "009"
    assert "009" in run(f"explain m {row}").out


def test_a_terminal_gets_the_query_above_its_matches(run):
    lines = run("similar houses.csv --row 3 -k 2", columns=80).out.splitlines()
    assert lines[1].startswith("query 3") and "H0003" in lines[1]
    assert max(map(len, lines)) <= 80
    assert "not shown" in lines[-1]


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx", "out.parquet"])
def test_an_earlier_output_may_be_replaced(run, flats, name):
    run(f"similar flats.csv -k 1 -o {name}")
    assert "matches: 12" in run(f"similar flats.csv -k 2 -o {name}").err


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("similar flats.csv --row 7", "from 1 to 6"),
        ("similar flats.csv flats.csv --row 7", "from 1 to 6"),
        ("similar flats.csv --set aera=3", "Did you mean 'area'"),
        ("similar flats.csv --ignore code --set code=007", "None of the given"),
        ("similar flats.csv --row 1 --set area=3", "Drop QUERIES"),
        ("similar flats.csv -o iris.csv", "not an earlier output"),
        ("similar flats.csv --target rant", "(--target)"),
        ("similar - -", "Standard input"),
        ("similar bayes.nb", "keeps no training rows"),
        ("similar bayes.nb --ignore area", "is for a table"),
        ("similar bayes.nb --sheet 2", "No table is read"),
        ("fit flats.csv --model scorecard --id code -o m", "keeps none"),
        ("fit flats.csv -k 1 --id rent -o m", "is the target"),
        ("fit flats.csv -k 1 --id code --use code -o m", "never learned from"),
        ("fit flats.csv -k 1 --id number -o m", "--id"),
    ],
)
def test_a_mistake_is_named(run, flats, command, cause):
    if "bayes.nb" in command:
        run("fit iris.csv --model bayes -o bayes.nb")
    assert cause in run(command, status=2).err
