"""Formats that declare their columns, and files that only resemble one."""

import gzip
import json
import sqlite3
import sys
import zipfile
from contextlib import closing
from datetime import date, datetime

import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from exports import notices, read, saved
from locations import FAULTS

from nearbayes import InputError, NaiveBayesClassifier, read_table
from nearbayes.io.formats import columnar
from nearbayes.io.inputs import InputFiles
from nearbayes.io.options import ReadOptions
from nearbayes.io.reading import read_file

FRAME = pd.DataFrame({"x": [1.5, None, 3.0], "soil": ["sand", "北", None], "y": ["a", "b", "a"]})
ROWS = [(1.5, "sand", "a"), (None, "北", "b"), (3.0, None, "a")]


@pytest.mark.parametrize(
    ("name", "names"),
    [
        ("comments.arff", ["girth", "height", "kind"]),
        ("keel.dat", ["Girth", "Height", "Kind"]),
        ("orange.tab", ["girth", "soil", "kind"]),
        ("ragged.libsvm", ["x1", "x2", "x3", "label"]),
    ],
)
def test_declared_formats(name, names):
    with notices() as said:
        table = read_file(FAULTS / name, ReadOptions())
    assert (len(table), table.frame.columns, table.target, said) == (20, names, names[-1], [])
    assert table.frame.dtypes[0] == pl.Float64


ARFF = r"""% Müller's data
@RELATION 'a b'
@ATTRIBUTE class{no,'yes, sir'}
@attribute 'leaf size' REAL % in cm
@attribute code {1, 2}
@attribute note string
@attribute seen date "dd/MM/yyyy"

@DATA
'yes, sir', 1.5, 2, 'it\'s 5%', 01/02/2024
% a comment
no ? 1 "b" ? % another
{1 2.5, 3 'x y'}, {0.5}
"""


def test_arff_quotes_dates_and_sparse_rows(tmp_path):
    with pytest.warns(UserWarning, match="weights"):
        table = read(tmp_path, ARFF.encode("cp1252"))
    assert (table.target, table.lines.tolist()) == ("class", [10, 12, 13])
    assert table.frame.columns == ["class", "leaf size", "code", "note", "seen"]
    assert table.frame.rows() == [
        ("yes, sir", 1.5, "2", "it's 5%", date(2024, 2, 1)),
        ("no", None, "1", "b", None),
        ("no", 2.5, "1", "x y", None),
    ]


def test_arff_in_several_batches(tmp_path, monkeypatch):
    monkeypatch.setattr(columnar, "BATCH_CELLS", 1)
    rows = "".join(f"{{0 {n}}}\n" for n in range(2500))
    table = read(tmp_path, "@relation r\n@attribute x real\n@attribute y {a,b}\n@data\n" + rows)
    assert table.frame.rows() == [(n, "a") for n in range(2500)]


@pytest.mark.parametrize(
    "text",
    [
        "@relation r\n@attribute y {a, b}\n@attribute id integer[1,2]\n@attribute x real [0, 9]\n"
        "@attribute z {1, 2}\n@inputs x, z\n@outputs y\n@data\na, 1, 2.5, 1\nb, 2, <null>, 2\n",
        "y\tid\tx\tz\na b\tstring\tc\td\nclass\tmeta\na\t1\t2.5\t1\nb\t2\t?\t2\n",
    ],
)
def test_the_declared_label_is_the_default_and_other_columns_are_no_features(tmp_path, text):
    with pytest.warns(UserWarning, match="not features.*: id"):
        table = read(tmp_path, text)
    assert (table.target, table.frame.rows()) == ("y", [("a", 2.5, "1"), ("b", None, "2")])
    assert read(tmp_path, text, target="id").frame.columns == ["y", "id", "x", "z"]


def test_letters_that_resemble_orange_types_are_data(tmp_path):
    assert len(read(tmp_path, "cap,stem\nc,d\nc,\nd,c\ns,t\n")) == 4


def test_libsvm_columns_keep_their_index_in_new_rows(tmp_path):
    table = read_table(saved(tmp_path, "# made up\n+1 0:1 3:2.5\n-1 qid:2 1:4 # b\n-1\n"))
    assert table.rows() == [(1, 0, 0, 2.5, "1"), (0, 4, 0, 0, "-1"), (0, 0, 0, 0, "-1")]
    model = NaiveBayesClassifier().fit(table.drop("label"), table["label"])
    assert read_table(saved(tmp_path, "1 1:7\n"), like=model).rows() == [(0, 7, 0, 0, "1")]


def to_sqlite(path):
    with closing(sqlite3.connect(path)) as database:
        FRAME.to_sql('my "trees"', database, index=False)


def to_zip(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("data/trees.csv", FRAME.to_csv(index=False))
        archive.writestr("data/README.txt", "About trees")
        archive.writestr("__MACOSX/data/._trees.csv", "\0")


def lines_of(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))


WRITERS = {
    "sqlite": to_sqlite,
    "zip": to_zip,
    "feather": FRAME.to_feather,
    "arrow stream": lambda path: pl.from_pandas(FRAME).write_ipc_stream(path),
    "pandas json": FRAME.to_json,
    "indented json": lambda path: FRAME.to_json(path, indent=2),
    **{
        f"json {orient}": lambda path, orient=orient: FRAME.to_json(path, orient=orient)
        for orient in ("index", "records", "split")
    },
    "json table": lambda path: FRAME.to_json(path, orient="table", index=False),
    "json lists": lambda path: lines_of(path, [FRAME.to_dict("list")]),
    "json lines with NaN": lambda path: lines_of(path, FRAME.to_dict("records")),
    "json lines of arrays": lambda path: lines_of(path, [list(FRAME), *FRAME.to_numpy().tolist()]),
    "json array of arrays": lambda path: lines_of(path, [[list(FRAME), *ROWS]]),
}


@pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
def test_another_format_gives_the_same_table(tmp_path, write):
    write(path := tmp_path / "table")
    table = read_table(path)
    assert (table.columns, table.rows()) == (list(FRAME), ROWS)
    assert InputFiles(path).estimated_cells < 10_000


def test_a_whole_number_too_long_for_a_column_of_numbers(tmp_path):
    with notices():
        table = read(tmp_path, json.dumps([{"id": 10**40, "y": "a"}, {"id": 1, "y": "b"}]))
    assert table.frame["id"].to_list() == [str(10**40), "1"]


@pytest.mark.parametrize("blank", [None, float("nan")])
def test_a_large_array_of_records(tmp_path, blank):
    records = [{"x": 1.5, "y": "a"}, {"x": blank, "y": "b"}] * 5000
    assert read(tmp_path, json.dumps(records)).frame.rows() == [(1.5, "a"), (None, "b")] * 5000


def test_a_database_of_several_tables_needs_a_choice(tmp_path):
    to_sqlite(path := tmp_path / "a #1.db")
    with closing(sqlite3.connect(path)) as database:
        database.execute("CREATE TABLE other (a)")
    with pytest.raises(InputError, match=r"--sheet.*'other'"):
        read_table(path)
    assert read_table(path, sheet='My "Trees"').rows() == ROWS


def test_a_zip_of_several_tables_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("train.csv", "x,y\n1,a\n")
        archive.writestr("test.csv", "x,y\n1,a\n")
    with pytest.raises(InputError, match=r"'train\.csv', 'test\.csv'"):
        read_table(tmp_path / "a.zip")


@pytest.mark.parametrize("writer", ["write_dta", "write_sav", "write_xport"])
def test_statistical_files(tmp_path, writer):
    write = getattr(pytest.importorskip("pyreadstat"), writer)
    write(FRAME.assign(soil=["sand", "clay", ""]), str(tmp_path / "table"))
    assert read_table(tmp_path / "table").rows() == [ROWS[0], (None, "clay", "b"), ROWS[2]]


def test_codes_become_their_labels_only_if_all_have_one(tmp_path):
    frame = pd.DataFrame({"mood": [1, 5, 9], "y": [1, 2, 1]})
    labels = {"mood": {1: "low", 9: "high"}, "y": {1: "no", 2: "yes"}}
    write = pytest.importorskip("pyreadstat").write_sav
    path = str(tmp_path / "a.sav")
    write(frame, path, variable_value_labels=labels)
    table = read_table(path)
    assert table.rows() == [(1, "no"), (5, "yes"), (9, "no")]
    write(frame[:1], path, variable_value_labels=labels)
    model = NaiveBayesClassifier().fit(table.drop("y"), table["y"])
    assert read_table(path, like=model).rows() == [(1, "no")]


@pytest.mark.parametrize("version", [114, 118])
def test_the_error_names_the_extra(tmp_path, monkeypatch, version):
    FRAME[["x", "y"]].to_stata(tmp_path / "a.dta", version=version)
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(InputError, match=r"Stata.*nearbayes\[stats\]"):
        read_table(tmp_path / "a.dta")


def test_xls_and_ods_are_read_in_folders():
    table = read_table(FAULTS.with_name("workbooks"))
    assert table.rows() == [(1.5, date(2024, 1, 2), "a"), (2, date(2024, 3, 4), "b")] * 2


@pytest.mark.parametrize("start", ["PK", "PAR1", "x^2", "xڌ", "[a]", "@relation", "ARROW1", "%"])
@pytest.mark.parametrize("header", ["", "kind,x,y\n"])
def test_a_csv_that_starts_like_another_format(tmp_path, start, header):
    path = saved(tmp_path, header + f"{start},1.5,a\nb,2.5,b\n" * 500)
    assert read_table(path).rows() == [(start, 1.5, "a"), ("b", 2.5, "b")] * 500
    assert InputFiles(path).estimated_cells == pytest.approx(3000, rel=0.01)


def test_times_of_day_between_spaces_are_not_libsvm(tmp_path):
    assert read(tmp_path, "1 13:08\n2 06:00\n", target=0).frame.row(1) == ("2", 0.25)


def test_parquet_with_an_offset_and_bytes(tmp_path):
    seen = pa.array([datetime(2024, 1, 1, 18, 30)], pa.timestamp("us", "+05:30"))
    pq.write_table(pa.table({"seen": seen, "a": ["北".encode()], "y": [b"\xff"]}), tmp_path / "a")
    assert read_table(tmp_path / "a").rows() == [(datetime(2024, 1, 1, 18, 30), "北", "\\xff")]


def test_error_cells_and_formulas_with_no_result_get_a_notice(tmp_path):
    with pytest.warns(UserWarning, match="B3, B4; 2 in all"):
        assert read_table(FAULTS / "error_cells.xlsx")[:, 1].null_count() == 2
    book = openpyxl.Workbook()
    for row in ["x", "y"], [1, "a"], ["=A2+1", "b"]:
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    with pytest.warns(UserWarning, match="no saved result.*A3; 1 in all"):
        assert read_table(tmp_path / "a.xlsx")["x"].to_list() == [1, None]


def many_keys(each):
    rows = (
        {f"k{n}": 1 for n in range(position, position + each)}
        for position in range(0, 51_000, each)
    )
    return "".join(json.dumps(row) + "\n" for row in rows)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: (FAULTS / "far_cell.xlsx").read_bytes(), "reaches cell XFD1048576"),
        (lambda: many_keys(1), "the limit is 50,000"),
        (lambda: many_keys(51_000), "the limit is 50,000"),
        (lambda: '{"a": 1}\n' * 500 + many_keys(1), "the limit is 50,000"),
        (lambda: "1 900:1\n" * 60_000, "is sparse"),
        (lambda: "1 1:2\n" * 40 + "1 two\n", "cannot be read as libsvm"),
        (lambda: "@relation r\n@attribute bag relational\n", "line 2: this attribute"),
        (lambda: "@relation r\n@attribute a real\n@data\n1,2\n", "line 4 has 2 cells"),
        (lambda: "@relation r\n@attribute a real\n@data\n{1 2}\n", "line 4: a sparse row"),
        (lambda: "@relation r\n@attribute a real\n", "is empty"),
        (lambda: '[1, "a"]\n[2]\n', "row 2 has 1 cell where"),
        (lambda: '{"a": [1], "b": [1, 2]}', "not one table"),
        (lambda: b"SQLite format 3\0 cut short", "cannot be read as SQLite"),
        (lambda: gzip.compress(b"X\n\0\0\0\3"), "R data"),
        (lambda: b"\x89HDF\r\n", "HDF5"),
    ],
)
def test_refusals(tmp_path, make, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, make())
