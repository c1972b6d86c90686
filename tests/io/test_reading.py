"""Whole files: the shared cases, each format, new rows, folders, batches and limits."""

import csv
import gzip
import io
import json
import random
import subprocess
import sys
import zipfile
from datetime import date, datetime

import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from exports import notices, read, saved
from fitting import read_new_rows
from locations import CASES

from nearbayes import InputError, read_table
from nearbayes.cells.conventions import Conventions
from nearbayes.data.schema import Column, LeftOut, Schema
from nearbayes.io.formats import columnar, delimited, limits
from nearbayes.io.options import ReadOptions
from nearbayes.io.reading import read_file, row_from_pairs
from nearbayes.io.scan import TableScan

DEFAULT = ReadOptions()
SAME = sorted((CASES).glob("same_*"))
COLUMNS = (Column("mass", "number"), Column("zip", "category", ("007", "north")))
SCHEMA = Schema(COLUMNS, ("mass", "zip"), "species", 2)


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return path


@pytest.fixture
def clean(cases):
    with (cases / "clean.csv").open(encoding="utf-8") as stream:
        names, *rows = csv.reader(stream)
    return pl.DataFrame([(float(a), float(b), c, d) for a, b, c, d in rows], names, orient="row")


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(delimited, "BATCH_CHARACTERS", 700)
    monkeypatch.setattr(columnar, "BATCH_CELLS", 1)


@pytest.mark.parametrize("path", SAME, ids=lambda path: path.name)
def test_every_saving_of_the_clean_table(path, clean):
    with notices() as said:
        assert read_table(path).equals(clean)
    assert not said


def test_the_other_cases(cases):
    cold = read_table(cases / "cold_as_typed.txt")
    assert (cold.shape, cold.row(2)) == ((6, 3), ("头痛", "建筑工人", "脑震荡"))
    assert read_table(cases / "first_cell_blank.txt").row(1) == (None, 22, "1")
    assert set(read_table(cases / "labels_as_written.csv")["label"]) == {"NA", "None", "007", "7"}
    with pytest.warns(UserWarning, match="未测.*line 5"):
        assert read_table(cases / "stray_word.csv")["体重(g)"].to_list()[2:4] == [3400, None]
    with pytest.raises(InputError, match="line 6"):
        read_table(cases / "row_too_long.csv")


def test_one_line_says_what_was_read(cases, caplog):
    read_table(cases / "same_semicolon_decimal_comma.csv")
    [line] = caplog.messages
    assert all(part in line for part in ("12 rows", "4 columns", "';'", "decimal comma", "物种"))


def test_rows_without_a_label_are_counted_and_left_out(tmp_path):
    with pytest.warns(UserWarning, match="2, the first on line 3"):
        table = read(tmp_path, "x,y\n1, NA \n2,?\n3,\n4,b\n").labelled()
    assert table.frame["y"].to_list() == ["NA", "b"]
    assert (table.lines.tolist(), table.row_numbers.tolist()) == ([2, 5], [0, 3])
    with pytest.raises(InputError, match="--target"):
        read(tmp_path, "x,y\n1,\n").labelled()


@pytest.mark.parametrize("seed", range(120))
def test_random_dialects_read_back(tmp_path, seed, small_batches):
    pick = random.Random(seed).choice
    encoding = pick(["utf-8", "utf-8-sig", "utf-16", "gbk", "cp1252"])
    separator = pick([",", ";", "\t", "|", "，"][: 4 if encoding == "cp1252" else 5])
    decimal = pick(".,")
    grouped = pick([",", ""])
    spelling = pick(["%Y-%m-%d", "%d.%m.%Y", "%b %d, %Y"])
    local = ["Zürich", "café"] if encoding == "cp1252" else ["北岛", "建筑工人"]
    words = [*local, "New York", 'say "hi"', "a,b;c", "two\nlines"]
    makers = {
        "number": lambda: pick(range(-900_000, 900_000)) / 100,
        "date": lambda: date(pick(range(1990, 2030)), pick(range(1, 13)), pick(range(13, 29))),
        "word": lambda: pick(words),
    }
    kinds = ["number", *(pick(list(makers)) for _ in range(pick(range(5))))]
    rows = [
        (*(pick([makers[kind]()] * 9 + [None] * (position > 0)) for kind in kinds), pick(local))
        for position in range(pick([4, 15, 60]))
    ]

    def spell(value):
        if isinstance(value, float):
            return f"{value:{grouped}.2f}".translate({46: decimal, 44: ".,"[decimal == "."]})
        return value.strftime(spelling) if isinstance(value, date) else value

    names = [*(f"{kind} {position}" for position, kind in enumerate(kinds)), "label"]
    text = io.StringIO()
    trailing = pick([[], [""]])
    ending = pick(["\n", "\r\n", "\r"])
    quoting = pick([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    writer = csv.writer(text, delimiter=separator, quoting=quoting)
    writer.writerows(pick([[], [["Survey"], []]]))
    for row in [names, *rows]:
        writer.writerows([[*map(spell, row), *trailing], *pick([[]] * 9 + [[[]]])])
    content = text.getvalue().replace("\r\n", ending).encode(encoding)
    with notices():
        table = read(tmp_path, pick([content, gzip.compress(content)]))
    assert (table.frame.columns, table.frame.rows()) == (names, rows)


@pytest.mark.parametrize("encoding", ["utf-8", "gbk", "utf-16"])
def test_the_first_letter_outside_ascii_may_come_late(tmp_path, encoding):
    text = "x,y\n" + "1,a long label to fill the file\n" * 40_000 + "2,建筑工人\n"
    assert read(tmp_path, text.encode(encoding)).frame["y"][-1] == "建筑工人"


def test_dense_accents_are_still_utf8(tmp_path):
    assert read(tmp_path, "x,y\n" + "1,élève\n2,Çà où\n" * 5).frame["y"][0] == "élève"


def test_standard_input(cases, clean, monkeypatch):
    piped = io.BytesIO(gzip.compress((cases / "same_gbk.csv").read_bytes()))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(piped))
    assert read_table("-").equals(clean)


def test_other_formats_are_recognised_by_content(tmp_path, clean):
    path = tmp_path / "a[1].dat"
    for write in (clean.write_parquet, clean.write_ndjson, clean.write_json, clean.write_csv):
        write(path)
        assert read_table(path).equals(clean)
    assert read_table(workbook(path, data=[clean.columns, *clean.rows()])).equals(clean)


def test_a_workbook_keeps_what_its_cells_hold(tmp_path):
    names = ["tiny", "stored", "typed", "code", "seen", "day", "y"]
    rows = [
        [1.234567890123e-12, 1.416, "1.416", "007", True, datetime(2024, 1, 2), 1],
        [1e20, 2.125, "2,5", "12", False, "2024年3月4日", 2],
    ]
    path = workbook(tmp_path / "a.xlsx", cover=[["Notes"]], data=[["Title"], [], names, *rows])
    with notices() as said:
        table = read_file(path, DEFAULT)
    assert table.frame.rows() == [
        (1.234567890123e-12, 1.416, 1416, "007", "true", date(2024, 1, 2), "1"),
        (1e20, 2.125, 2.5, "12", "false", date(2024, 3, 4), "2"),
    ]
    assert table.lines.tolist() == [4, 5]
    assert table.cells["day"][0] == "2024-01-02"
    assert any("read sheet 'data', and not 'cover'" in notice for notice in said)


def test_choosing_a_sheet(tmp_path):
    path = workbook(tmp_path / "a.xlsx", one=[["a", "y"], [1, "u"]], two=[["b", "y"], [2, "v"]])
    assert read_table(path, sheet="Two").columns == read_table(path, sheet=2).columns == ["b", "y"]
    with pytest.raises(InputError, match="'one', 'two'"):
        read_table(path, sheet="three")


def test_parquet_from_pandas(tmp_path):
    columns = {"code": pd.Categorical(["1", "2"]), "tags": [[1], [2, 3]], "y": [1.0, None]}
    pd.DataFrame(columns, index=["p", "q"]).to_parquet(tmp_path / "a.parquet")
    assert read_table(tmp_path / "a.parquet").rows() == [("1", "[1]", "1"), ("2", "[2, 3]", None)]


def test_a_named_pandas_index_is_not_the_label(tmp_path):
    frame = pd.DataFrame({"x": [1.5], "y": ["u"]}, pd.Index(["p"], name="sample"))
    frame.to_parquet(tmp_path / "a.parquet")
    assert read_table(tmp_path / "a.parquet").columns == ["sample", "x", "y"]


def test_json_lines_with_absent_keys_and_an_unparsed_cell(tmp_path):
    records = [{"a": 1, "y": "u"}, {"a": 2.5, "b": True, "y": "v"}, {"a": "未测", "y": "u"}]
    with pytest.warns(UserWarning, match="row 3"):
        table = read(tmp_path, "\ufeff" + "\n\n".join(map(json.dumps, records)))
    assert table.frame.rows() == [(1, None, "u"), (2.5, "true", "v"), (None, None, "u")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"a": 1}\n{"a": \n', "line 2 is not a JSON object"),
        (b"PAR1\x15 cut short", "cannot be read as Parquet"),
        (b"PK\x03\x04 cut short", "not a workbook"),
        (gzip.compress(b"a,b\n1,2\n", mtime=0)[:-9], "incomplete gzip"),
    ],
)
def test_damaged_files(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"separator": "::"}, "--separator"),
        ({"encoding": "klingon"}, "--encoding"),
        ({"encoding": "utf-32"}, "is not utf-32 text"),
        ({"encoding": "utf-16"}, "--encoding"),
        ({"decimal": ";"}, "--decimal"),
        ({"header": 0}, "True or False"),
        ({"target": "物钟"}, "物种"),
        ({"numeric": [0], "categorical": [0]}, "both"),
    ],
)
def test_bad_options(cases, options, message):
    with pytest.raises(InputError, match=message):
        read_table(cases / "clean.csv", **options)


def test_an_absent_file(tmp_path):
    with pytest.raises(InputError, match=r"Cannot read .*nothing\.csv"):
        read_table(tmp_path / "nothing.csv")


@pytest.mark.parametrize(
    "text",
    [
        "note;ZIP ; Mass\nhi;7;3,5\n",
        "Title\n\nmass,zip,species\n3.5,7,\n",
        "3.5,7\n",
        "3.5 7 a\n",
        "3.5,7,\n",
    ],
)
def test_the_model_fixes_the_kinds_of_one_new_row(tmp_path, text):
    table = read_new_rows(saved(tmp_path, text), DEFAULT, SCHEMA)
    assert table.frame.to_dicts() == [{"mass": 3.5, "zip": "7"}]


def test_new_rows_pass_through_as_written(tmp_path):
    table = read_new_rows(saved(tmp_path, "id,mass,zip\n007,1.50,NA\n"), DEFAULT, SCHEMA)
    assert table.cells.to_dicts() == [{"id": "007", "mass": "1.50", "zip": "NA"}]


def test_headerless_new_rows_count_the_label_and_unused_columns(tmp_path):
    schema = Schema(COLUMNS, ("id", "mass", "zip"), "y", 0, left_out=(LeftOut("id", "identifier"),))
    table = read_new_rows(saved(tmp_path, "a,9,,north\n"), DEFAULT, schema, labelled=True)
    assert table.frame.to_dicts() == [{"mass": None, "zip": "north", "y": "a"}]
    assert read_new_rows(saved(tmp_path, ",2,\n"), DEFAULT, schema).frame.rows() == [(2, None)]


def test_known_levels_tell_a_row_of_words_from_a_header(tmp_path):
    schema = Schema(
        (Column("sky", "category", ("sun",)), Column("wind", "category")), ("sky", "wind")
    )
    table = read_new_rows(saved(tmp_path, "sun,gale\n"), DEFAULT, schema)
    assert table.frame.rows() == [("sun", "gale")]


def test_a_known_level_is_no_summary_row(tmp_path):
    schema = Schema((Column("grade", "category", ("Average",)), COLUMNS[0]), ("grade", "mass"))
    path = saved(tmp_path, "grade,mass\nGood,1\nPoor,1\nAverage,4\n")
    assert len(read_new_rows(path, DEFAULT, schema)) == 3


def test_a_single_column_is_not_split(tmp_path):
    schema = Schema((Column("home town", "category"),), ("home town",))
    table = read_new_rows(saved(tmp_path, "home town\nNew York\n"), DEFAULT, schema)
    assert table.frame.rows() == [("New York",)]


def test_training_conventions_settle_only_ambiguous_cells(tmp_path):
    columns = (Column("mass", "number"), Column("day", "date"))
    schema = Schema(columns, ("mass", "day"), conventions=Conventions(",", "dmy"))
    for row, expected in [
        ("3,650;01/02/2024", (3.65, date(2024, 2, 1))),
        ("3.65;01/13/2024", (3.65, date(2024, 1, 13))),
        ("3;45352", (3, date(2024, 3, 1))),
    ]:
        path = saved(tmp_path, f"mass;day\n{row}\n")
        assert read_new_rows(path, DEFAULT, schema).frame.rows() == [expected]


@pytest.mark.parametrize(
    ("text", "message"), [("mas,zip\n1,2\n", "Did you mean 'mas'"), ("1,2,3,4\n", "has 4 where")]
)
def test_new_rows_must_have_the_columns(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_new_rows(saved(tmp_path, text), DEFAULT, SCHEMA)


def test_a_row_from_pairs():
    table = row_from_pairs({"ZIP": "007", "mass": "3,5"}, DEFAULT, SCHEMA)
    assert table.frame.rows() == [(3.5, "007")]
    assert row_from_pairs({"zip": "", "mass": "?"}, DEFAULT, SCHEMA).frame.rows() == [(None, None)]
    with pytest.raises(InputError, match="'heavy' is not a number"):
        row_from_pairs({"zip": "007", "mass": "heavy"}, DEFAULT, SCHEMA)


def test_batches_are_typed_by_cells_that_come_late(tmp_path, small_batches):
    rows = [f"1,{n + 100};{n % 3};{n}.5;01/02/2024;u\n" for n in range(291)]
    rows += ["1,5;007;0.5;31/01/2024;v\n"] * 9
    late = "1,5;007;none;31/01/2024;v\n"
    path = saved(tmp_path, "".join(["a;b;c;d;y\n", *rows, late, "Total;9;;;\n"]))
    with notices() as said_whole:
        whole = read_file(path, DEFAULT)
    with notices() as said:
        batches = list(TableScan(path, DEFAULT))
    assert max(map(len, batches)) < 40
    assert batches[0].frame.row(0) == (1.1, "0", 0.5, date(2024, 2, 1), "u")
    assert whole.frame.row(-1) == (1.5, "007", None, date(2024, 1, 31), "v")
    assert pl.concat(batch.frame for batch in batches).equals(whole.frame)
    assert [n for batch in batches for n in batch.row_numbers] == list(range(301))
    assert [n for batch in batches for n in batch.lines] == list(range(2, 303))
    assert (said, len(said)) == (said_whole, 4)


def test_a_folder_is_its_parts_in_natural_order(tmp_path, small_batches):
    saved(tmp_path, "x,y\n1,a\n", "part-1.csv")
    saved(tmp_path, gzip.compress(b"Y;X\nb;2,5\n"), "part-2.csv.gz")
    saved(tmp_path, "x,y\n", "part-3.csv")
    saved(tmp_path, "", "_SUCCESS")
    pl.DataFrame({"x": range(3, 2503), "y": 7}).write_parquet(tmp_path / "part-10.parquet")
    whole = read_file(tmp_path, DEFAULT)
    assert whole.frame.rows() == [(1, "a"), (2.5, "b"), *((x, "7") for x in range(3, 2503))]
    batches = list(TableScan(tmp_path, DEFAULT))
    assert max(map(len, batches)) == 1000
    assert pl.concat(batch.frame for batch in batches).equals(whole.frame)


def test_a_part_with_other_columns_is_named(tmp_path):
    with pytest.raises(InputError, match="holds no CSV"):
        read_table(tmp_path)
    saved(tmp_path, "x,y\n1,a\n", "a.csv")
    saved(tmp_path, "z,y\n1,a\n", "b.csv")
    with pytest.raises(InputError, match=r"b\.csv differ.*absent: x; extra: z"):
        read_table(tmp_path)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: "1," * limits.MAX_COLUMNS + "1\n", "50,001 columns"),
        (
            lambda: "x,y\n" + "1,a\n" * 300 + "2," + "b" * 140_000 + "\n",
            "line 302: a cell is longer",
        ),
        (lambda: 'x,y\n1,"a\n' + "2,b\n" * 50_000, "line 2: a cell is longer"),
        (lambda: "x,y\n" + "b" * 17_000_000, "line 2 is longer"),
        (lambda: gzip.compress(b"1,a\n" * 1_000_000), "unpacks to more than"),
    ],
)
def test_limits(tmp_path, monkeypatch, make, message):
    monkeypatch.setattr(limits, "FREE_UNPACKED_BYTES", 1_000_000)
    with pytest.raises(InputError, match=message):
        read(tmp_path, make())


def test_workbook_limits(tmp_path, monkeypatch):
    with xlsxwriter.Workbook(tmp_path / "far.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", 1)
        sheet.write("XFD1048576", 1)
    with pytest.raises(InputError, match="reaches cell XFD1048576"):
        read_table(tmp_path / "far.xlsx")
    monkeypatch.setattr(limits, "FREE_UNPACKED_BYTES", 1_000_000)
    with zipfile.ZipFile(tmp_path / "big.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * 5_000_000)
    with pytest.raises(InputError, match="unpacks to more than"):
        read_table(tmp_path / "big.xlsx")


@pytest.mark.slow
def test_a_small_clean_file_needs_no_slow_import(tmp_path):
    script = "import sys, nearbayes; nearbayes.read_table(sys.argv[1]); print(*sys.modules)"
    command = [sys.executable, "-c", script, saved(tmp_path, "x,y\n1.5,a\n")]
    loaded = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    slow = {"charset_normalizer", "fastexcel", "numba", "pandas", "pyarrow", "scipy", "sklearn"}
    assert not slow.intersection(loaded)
