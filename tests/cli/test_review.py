from pathlib import Path

import polars as pl
import pytest

import nearbayes

HOSTILE = "<script>=1\x1b[2J"


@pytest.fixture
def notes(run):
    """Too few rows for a model, so that it is quick."""
    kinds = [HOSTILE] * 10 + ["=other"] * 8 + [HOSTILE.upper(), "=Other"]
    sizes = [f"{20 + 7 * n % 20}.{n % 10}" for n in range(19)] + ["-999"]
    emails = [f"person{n}@example.com" for n in range(20)]
    pl.DataFrame({"email": emails, "kind": kinds, "size": sizes}).write_csv("notes.csv")


@pytest.mark.filterwarnings("ignore::nearbayes.NearbayesWarning")
def test_the_command_gives_pythons_answer_counted_from_one(run):
    before = Path("parcels.csv").read_bytes()
    listed = run("review parcels.csv --target late -o -").frame
    table = pl.read_csv("parcels.csv", infer_schema_length=None)
    expected = nearbayes.review(table.drop("late"), table["late"])
    expected = expected.with_columns(pl.col("row") + 1)
    assert listed.drop("reason").equals(expected.drop("reason"))
    assert set(listed["problem"]) == {"label", "duplicate", "conflict", "cell", "spelling"}
    assert Path("parcels.csv").read_bytes() == before


def test_without_a_target_the_last_column_is_an_ordinary_one(run, notes):
    result = run("review notes.csv --json").json
    assert result["target"] is None
    assert (result["rows"], result["likely_faults"]) == (20, 3)
    assert "--target" in result["notes"][0]
    assert [result["entries"][0][key] for key in ("row", "problem", "column")] == [
        20,
        "cell",
        "size",
    ]


def test_case_variants_are_listed_whether_or_not_the_reader_merges_them(run, notes):
    for flag in ("", "--keep-case"):
        listed = run(f"review notes.csv -o - {flag}").frame.filter(problem="spelling")
        assert listed.select("row", "suggestion").sort("row").rows() == [
            (19, HOSTILE),
            (20, "=other"),
        ]


def test_a_declared_blank_and_an_ignored_column_are_not_listed(run, notes):
    for language, words in (("en", "The table looks clean"), ("zh", "干净")):
        assert words in run(f"review notes.csv --missing=-999 --ignore kind --lang {language}").out


def test_users_text_stays_text_and_the_page_withholds_identifiers(run, notes):
    assert "\x1b" not in run("review notes.csv", columns=60).out
    run("review notes.csv -o list.html")
    page = Path("list.html").read_text("utf-8")
    assert "&lt;script&gt;" in page
    assert "<script" not in page.lower()
    assert "example.com" not in page
    run("review notes.csv -o list.csv")
    assert ",=other," not in Path("list.csv").read_text("utf-8")


def test_numbers_are_quoted_and_suggested_in_their_columns_notation(run):
    lines = [f"1,{200 + 7 * number};{20 + number % 9},5%" for number in range(40)]
    lines[8] = "1,256;2150,0%"
    lines[12] = "1284,000;23,5%"
    Path("lab.csv").write_text("\n".join(["mass;share", *lines]))
    entries = run("review lab.csv --min-score 0.5 --json").json["entries"]
    suggestions = {entry["reason"].split()[2]: entry["suggestion"] for entry in entries}
    assert suggestions == {"2150,0%,": "21,5%", "1284,000,": "1,284"}


@pytest.mark.parametrize("name", ["list.csv", "list.xlsx", "list.parquet", "list.html"])
@pytest.mark.parametrize("options", ["", "--min-score 1"])
def test_only_an_earlier_list_is_replaced(run, notes, name, options):
    Path(name).write_text("mine")
    assert "not replaced" in run(f"review notes.csv -o {name}", status=2).err
    run(f"review notes.csv -o {name} --force {options}")
    run(f"review notes.csv -o {name}")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-o notes.csv --force", "overwrite an input"),
        ("-o list.txt", ".parquet or .html"),
        ("--task regress", "describes the target"),
        ("--encoder folder", "for checking labels"),
        ("--raw", "--raw is for"),
        ("--min-score -1", "Give 0 to 1"),
        ("--target kind --group kind", "is the label column"),
    ],
)
def test_bad_options(run, notes, options, message):
    assert message in run(f"review notes.csv {options}", status=2).err
