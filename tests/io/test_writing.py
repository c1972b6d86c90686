import csv
import os
import subprocess
import sys
from datetime import date, datetime

import openpyxl
import polars as pl
import pytest
from exports import notices

from nearbayes import InputError, read_table
from nearbayes.io import csv_output, writing
from nearbayes.io.overwriting import atomic_path
from nearbayes.io.writing import write_table

FRAME = pl.DataFrame(
    {"code": ["007", "1.50", None], "岛": ['a,"b"', "北\n岛", "x"], "p": [0.5, 0.25, 1.0]}
)
RISKY = ["=1+1", "@SUM(A1)", "-2+3", "+cmd", " =A1", "＝1"]
HARMLESS = ["-5", "+1.5e-3", "-1,234.5", "-3%", "-", "+", "a=b"]


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.reader(stream))


@pytest.mark.parametrize("suffix", [".csv", ".TSV", ".xlsx", ".parquet"])
def test_batches_read_back_with_their_text(tmp_path, suffix):
    path = tmp_path / f"out[1]{suffix}"
    write_table(iter([FRAME[:2], FRAME[2:]]), path)
    assert read_table(path, target=None, categorical="code").equals(FRAME)
    assert list(tmp_path.iterdir()) == [path]


def test_only_text_beyond_ascii_gets_the_mark_that_excel_needs(tmp_path):
    path = tmp_path / "out.csv"
    write_table([pl.DataFrame({"a": ["x"]})], path)
    assert path.read_bytes() == b"a\nx\n"
    write_table([pl.DataFrame({"a": ["x"]}), pl.DataFrame({"a": ["甲"]})], path)
    assert path.read_bytes() == "a\nx\n甲\n".encode("utf-8-sig")


def test_formulas_are_escaped_with_one_notice(tmp_path):
    path = tmp_path / "out.csv"
    batches = [pl.DataFrame({"=a": cells}) for cells in (RISKY, HARMLESS)]
    with notices() as said:
        write_table(batches, path)
    assert rows_of(path) == [["'=a"], *([f"'{c}"] for c in RISKY), *([c] for c in HARMLESS)]
    assert len(said) == 1
    assert "7. Use --raw" in said[0]
    write_table(batches, path, raw=True)
    assert rows_of(path) == [[cell] for cell in ["=a", *RISKY, *HARMLESS]]


def test_a_pipe_gets_values_unchanged(capsysbinary):
    write_table([pl.DataFrame({"岛": ["=1"], "flags": [""]})] * 2, "-")
    assert capsysbinary.readouterr().out.decode() == "岛,flags\n=1,\n=1,\n"


def test_text_is_a_string_cell_in_a_workbook(tmp_path):
    row = {"=a": "=1+1", "b": "007", "c": "http://a.b", "d": 2**60, "e": 0.5, "f": date(2024, 1, 2)}
    write_table([pl.DataFrame([row])], tmp_path / "out.xlsx")
    names, cells = openpyxl.load_workbook(tmp_path / "out.xlsx").active.rows
    assert [cell.data_type for cell in (names[0], *cells)] == list("sssssnd")
    assert [cell.value for cell in cells[:5]] == ["=1+1", "007", "http://a.b", str(2**60), 0.5]


def test_a_workbook_refuses_what_it_would_cut_short(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="column 'a' is longer"):
        write_table([pl.DataFrame({"a": ["x" * 40_000]})], tmp_path / "out.xlsx")
    monkeypatch.setattr(writing, "_EXCEL_ROWS", 6)
    with pytest.raises(InputError, match="holds 6 rows"):
        write_table([FRAME, FRAME], tmp_path / "out.xlsx")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet"])
def test_an_interrupted_write_leaves_the_old_file(tmp_path, suffix):
    def batches():
        yield FRAME
        raise KeyboardInterrupt

    path = tmp_path / f"out{suffix}"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_table(batches(), path)
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


@pytest.mark.skipif(os.name != "posix", reason="needs links and modes")
def test_replacing_a_file_keeps_its_mode_and_links_to_it(tmp_path):
    real = tmp_path / "real"
    link = tmp_path / "link"
    real.touch(0o600)
    link.symlink_to(real)
    with atomic_path(link) as scratch:
        scratch.write_text("new")
    assert (link.is_symlink(), real.read_text(), real.stat().st_mode & 0o777) == (
        True,
        "new",
        0o600,
    )


@pytest.mark.parametrize(
    ("name", "message"),
    [("out.doc", r"\.parquet"), ("no/out.csv", "folder exists"), ("dir.csv", "is a folder")],
)
def test_a_path_that_cannot_be_written(tmp_path, name, message):
    (tmp_path / "dir.csv").mkdir()
    with pytest.raises(InputError, match=message):
        write_table([FRAME], tmp_path / name)


@pytest.mark.parametrize("suffix", [".xlsx", ".parquet"])
def test_numbers_and_dates_get_their_types_back(tmp_path, suffix):
    columns = {
        "whole": (["12", "NA"], [12, None]),
        "amount": (["3", "1.250"], [3, 1.25]),
        "comma": (["1.234,5", "2,5"], [1234.5, 2.5]),
        "seen": (["31.01.2024 10:00", None], [datetime(2024, 1, 31, 10), None]),
    }
    text = {
        "code": ["12", "007"],
        "phone": ["+4412", "+4413"],
        "long": ["1", "1234567890123456789"],
        "stray": ["1.5", "未测"],
        "doubtful": ["1,234", "5"],
        "either": ["01/02/2024", "02/03/2024"],
        "markup": ["<r>a & b</r>", "13:08"],
        "prediction": ["1", "0"],
    }
    frame = pl.DataFrame({name: cells for name, (cells, _) in columns.items()} | text)
    write_table([frame[:1], frame[1:]], path := tmp_path / f"out{suffix}", parsed=frame.columns)
    if suffix == ".xlsx":
        actual = {
            name: cells
            for name, *cells in zip(*openpyxl.load_workbook(path).active.values, strict=True)
        }
    else:
        actual = pl.read_parquet(path).to_dict(as_series=False)
    assert actual == {name: values for name, (_, values) in columns.items()} | text


def test_the_mark_is_put_before_much_that_was_written(tmp_path, monkeypatch):
    monkeypatch.setattr(csv_output, "_COPY_BYTES", 7)
    cells = [*map(str, range(50)), "甲", "z"]
    write_table([pl.DataFrame({"a": [cell]}) for cell in cells], tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_bytes() == "\n".join(["a", *cells, ""]).encode("utf-8-sig")


def test_a_new_file_has_the_permissions_of_any_other(tmp_path):
    (tmp_path / "plain").touch()
    with atomic_path(tmp_path / "new") as scratch:
        assert scratch.parent == tmp_path
    assert (tmp_path / "new").stat().st_mode == (tmp_path / "plain").stat().st_mode


FULL_DISK = """
import resource, sys
import numpy as np, polars as pl
from nearbayes import InputError
from nearbayes.io.writing import write_table

resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
for path in sys.argv[1:]:
    for rows in 700, 15_000:
        try:
            write_table([pl.DataFrame({"x": np.random.rand(rows * 2)})], path)
        except InputError as error:
            print(error, file=sys.stderr)
"""


@pytest.mark.skipif(os.name != "posix", reason="needs a limit on the size of files")
@pytest.mark.slow
def test_output_that_is_cut_short_is_an_error(tmp_path):
    paths = ["-", *(tmp_path / f"out.{suffix}" for suffix in ("csv", "xlsx", "parquet"))]
    with (tmp_path / "piped").open("wb") as piped:
        command = [sys.executable, "-u", "-c", FULL_DISK, *paths]
        ended = subprocess.run(command, stdout=piped, stderr=subprocess.PIPE, text=True)
    errors = ended.stderr.splitlines()
    assert [line[:12] for line in errors] == ["Cannot write"] * 7, ended.stderr
    assert {path.name for path in tmp_path.iterdir()} == {"piped", "out.parquet"}
