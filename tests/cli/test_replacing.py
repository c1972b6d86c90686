"""An output replaces an empty file or an earlier output, and nothing else unless forced."""

from pathlib import Path

import openpyxl
import polars as pl
import pytest

import nearbayes
from nearbayes import InputError

PREDICT = "predict m new_flowers.csv -o"
WRITERS = [
    *((PREDICT, f"out.{suffix}") for suffix in ("csv", "TSV", "xlsx", "parquet")),
    ("predict m new_flowers.csv --probabilities --novelty -o", "out.csv"),
    ("evaluate iris.csv --model bayes --coverage 0.9 --predictions", "out.xlsx"),
    ("report iris.csv --model bayes --folds 2 -o", "out.html"),
    ("check m iris.csv -o", "out.html"),
    *(("export m -o", f"out.{suffix}") for suffix in ("sql", "onnx", "html")),
    ("fit iris.csv --model bayes -o", "out.csv"),
]


@pytest.fixture(autouse=True)
def model(run):
    run("fit iris.csv --model bayes -o m")


def assert_kept(run, command, name, *options):
    before = Path(name).read_bytes()
    said = run(command, name, *options, status=2).err
    assert Path(name).read_bytes() == before
    return said


@pytest.mark.parametrize(("command", "name"), WRITERS)
def test_every_command_keeps_a_users_file_and_replaces_its_output(run, command, name):
    Path(name).write_text("<!DOCTYPE html>\n<title>My notes</title> on nearbayes\n")
    assert "--force" in assert_kept(run, command, name)
    run(command, name, "--force")
    assert b"My notes" not in Path(name).read_bytes()
    run(command, name)


def test_an_empty_file_is_replaced(run):
    Path("out.csv").touch()
    run(PREDICT, "out.csv")
    assert pl.read_csv("out.csv").height == 5


@pytest.mark.parametrize(
    "header",
    [
        "sepal_length,species",
        "里程,prediction",
        "a,prediction,probability",
        "a,prediction,probability,flags,checked",
        "a,prediction,probability,flags,p_value",
        "a,prediction,mine,probability,flags",
    ],
)
def test_a_table_with_other_columns_is_kept(run, header):
    table = pl.DataFrame({name: [1] for name in header.split(",")})
    table.write_csv("mine.csv")
    table.write_parquet("mine.parquet")
    table.write_excel("mine.xlsx")
    for name in ("mine.csv", "mine.parquet", "mine.xlsx"):
        assert "not an earlier output" in assert_kept(run, PREDICT, name)


@pytest.mark.parametrize(
    "edit", [lambda book: book.create_sheet("笔记"), lambda book: book.active.insert_cols(1)]
)
def test_a_workbook_that_was_added_to_is_kept(run, edit):
    run(PREDICT, "out.xlsx")
    book = openpyxl.load_workbook("out.xlsx")
    edit(book)
    book.save("out.xlsx")
    assert "not an earlier output" in assert_kept(run, PREDICT, "out.xlsx")


@pytest.mark.parametrize(
    "command", ["predict m t.csv -o", "fit t.csv -o", "fit iris.csv --costs t.csv -o"]
)
def test_force_never_replaces_an_input(run, command):
    run(PREDICT, "t.csv")
    assert "overwrite an input" in assert_kept(run, command, "t.csv", "--force")


def test_python_follows_the_same_rule():
    model = nearbayes.load("m")
    table = pl.read_csv("iris.csv")
    evaluation = nearbayes.evaluate(table.drop("species"), table["species"], model="bayes", folds=2)
    writers = {"mine.csv": model.save, "mine.sql": model.export, "mine.html": evaluation.save}
    for name, write in writers.items():
        Path(name).write_text("mine")
        with pytest.raises(InputError, match="force=True"):
            write(name)
        assert Path(name).read_text() == "mine"
        write(name, force=True)
        write(name)
