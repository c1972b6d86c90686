"""The fast paths: numbers parsed while splitting, Enums, cached batches and copied lines.

Each must give what reading every cell as text gives, or hand over to that.
"""

import random
import tempfile
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import polars as pl
import pytest
from commands import run_command

from nearbayes import read_table
from nearbayes.cells import text_counts
from nearbayes.cells.column import RawColumn
from nearbayes.cells.enums import EnumEncoder
from nearbayes.core import spool
from nearbayes.core.errors import InputError, notices_collected
from nearbayes.io import csv_output, scan
from nearbayes.io.batches import BatchCache, BatchReader
from nearbayes.io.formats import delimited, fast_split
from nearbayes.io.options import ReadOptions
from nearbayes.io.scan import TableScan

ODD_NUMBERS = [
    *("007", "00", "+7", "-0", " 7", "7 ", "\t7", "7.0", "1e3", "1.234", "70000", "3000000000"),
    *("12345678901234567", "NA", "nan", "-nan", "", " ", '"7"', '""', '"07"', "-7", "oops", "７"),
]
ODD_WORDS = [" red", "NA", "?", "", '""', '"a;b,c"', "=1+1", "-x", "Total", "红", "7"]


def disable_fast_paths(patch):
    patch.setattr(fast_split, "types_to_try", lambda rows, wanted: [{}])
    patch.setattr(RawColumn, "_plain_words", None)
    patch.setattr(EnumEncoder, "encode", lambda self, text: text)
    patch.setattr(spool, "write_item", Mock(side_effect=OSError(28, "No space left on device")))


def write_rows(path, seed, odd=True, decimals=True):
    pick = random.Random(seed).choice
    makers = {
        "small": lambda: str(pick(range(30))),
        "large": lambda: str(pick(range(-5000, 90000))),
        "size": lambda: f"{pick(range(-999, 999)) / 10:.2f}" if decimals else pick("123"),
        "colour": lambda: pick(["red", "blue", "dark green"]),
    }
    names = [*random.Random(seed).sample(list(makers), 4), "label"]
    rows = [[makers.get(name, lambda: pick("ab"))() for name in names] for _ in range(150)]
    for _ in range(pick([0, 1, 1, 2, 9]) * odd):
        row = pick(rows[25:])
        position = pick(range(5))
        row[position] = pick(ODD_WORDS if names[position] in ("colour", "label") else ODD_NUMBERS)
    if odd and (line := pick([None, None, None, [], rows[0][:3], names, [""] * 5])) is not None:
        rows.insert(pick([70, 150]), line)
    separator = pick(",,,;\t")
    end = pick(["\n", "\r\n"])
    path.write_bytes(end.join(separator.join(row) for row in [names, *rows]).encode())


@pytest.fixture(autouse=True)
def small_batches(monkeypatch, tmp_path):
    monkeypatch.setattr(delimited, "BATCH_CHARACTERS", 700)
    monkeypatch.chdir(tmp_path)


def scanned(path, **how):
    with notices_collected() as said:
        try:
            table = TableScan(path, ReadOptions(), **how).read_all()
        except InputError as error:
            return str(error)
    return table.frame.schema, table.frame.rows(), table.cells.rows(), table.lines.tolist(), said


@pytest.mark.parametrize("in_memory", [False, True])
@pytest.mark.parametrize("seed", range(40))
def test_whole_numbers_and_codes_read_as_their_text_does(monkeypatch, seed, in_memory):
    write_rows(Path("rows.csv"), seed, decimals=False)
    fast = scanned("rows.csv", in_memory=in_memory)
    disable_fast_paths(monkeypatch)
    assert fast == scanned("rows.csv", in_memory=in_memory)


@pytest.mark.parametrize("cell", ODD_NUMBERS)
@pytest.mark.parametrize("position", [0, 1])
def test_one_odd_spelling_among_whole_numbers_is_seen(monkeypatch, cell, position):
    rows = [[str(n % 7), str(n % 5)] for n in range(300)]
    rows[-1][position] = cell
    Path("rows.csv").write_text("a,b\n" + "\n".join(map(",".join, rows)), "utf-8")
    fast = scanned("rows.csv", target=None)
    disable_fast_paths(monkeypatch)
    assert fast == scanned("rows.csv", target=None)


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.slow
def test_predictions_are_written_as_from_text(capsys, monkeypatch, seed):
    write_rows(Path("rows.csv"), 0, odd=False)
    run_command(capsys, ["fit", "rows.csv", "--model", "bayes", "-o", "m.nb"], 0)
    write_rows(Path("new.csv"), seed)
    options = ["-o out.csv", "-o out.csv --abstain --probabilities", "-o out.tsv", "--json", ""]
    command = ["predict", "m.nb", "new.csv", *options[seed % 5].split()]

    def predicted():
        return run_command(capsys, command, 0), [p.read_bytes() for p in Path().glob("out.*")]

    fast = predicted()
    disable_fast_paths(monkeypatch)
    assert fast == predicted()


def test_plain_rows_are_parsed_once_and_their_lines_copied(capsys, monkeypatch):
    Path("rows.csv").write_text("n,x,c,y\n" + "1,-2.50,p,a\n20,3.5,q,b\n" * 200)
    read = Mock(side_effect=BatchReader.read)
    monkeypatch.setattr(BatchReader, "read", lambda *a, **k: read(*a, **k))
    tables = list(TableScan("rows.csv", ReadOptions()))
    assert read.call_count == 1 < len(tables)
    assert tables[-1].values.dtypes == [pl.Int16, pl.Float64, pl.Enum, pl.Enum]
    assert read_table("rows.csv").dtypes == [pl.Float64, pl.Float64, pl.String, pl.String]
    run_command(capsys, ["fit", "rows.csv", "--model", "bayes", "-o", "m.nb"], 0)
    monkeypatch.delattr(csv_output.CsvFormat, "chunk")
    out = run_command(capsys, ["predict", "m.nb", "rows.csv"], 0).out
    assert out.splitlines()[-2].startswith("1,-2.50,p,a,a,")


def test_a_repeated_header_of_numbers_is_no_row():
    Path("rows.csv").write_text(("0,1,2,label\n" + "5,6.5,7,a\n8,9.5,4,b\n" * 100) * 2)
    with notices_collected() as said:
        assert len(read_table("rows.csv", header=True)) == 400
    assert "repeat of the header" in said[0]


def test_a_label_that_needs_quotes_gets_them(capsys):
    Path("rows.csv").write_text("x,y\n" + '1.5,"a,b"\n9.5,c\n' * 9)
    Path("new.csv").write_text("x,id\n" + "1.5,k\n" * 200)
    run_command(capsys, ["fit", "rows.csv", "--model", "bayes", "-o", "m.nb"], 0)
    records = run_command(capsys, ["predict", "m.nb", "new.csv"], 0).records
    assert {record["prediction"] for record in records} == {"a,b"}


@pytest.mark.parametrize("room", [0, 9000, 14_000, 30_000])
def test_parts_that_find_no_room_on_disk_are_parsed_again(monkeypatch, room):
    Path("parts").mkdir()
    for number in range(3):
        write_rows(Path(f"parts/{number}.csv"), 0, odd=False)
    expected = scanned("parts")
    monkeypatch.setattr(scan, "BatchCache", lambda: BatchCache(room))
    assert scanned("parts") == expected


def test_without_a_temporary_folder_a_file_is_parsed_again(monkeypatch):
    write_rows(Path("rows.csv"), 0, odd=False)
    expected = scanned("rows.csv")
    monkeypatch.setattr(tempfile, "tempdir", "nowhere")
    assert scanned("rows.csv") == expected


@pytest.mark.parametrize("cell", ["07", "+7", "-0", " 7", "7 ", '""', '"07"'])
def test_an_odd_spelling_is_found_wherever_it_stands(monkeypatch, cell):
    monkeypatch.setattr(fast_split, "_CHUNK_BYTES", 5)
    plain = ["0", "10", "-1", "-0.5", "", "1.05", "a 01", '"7"', "1e+5"]
    assert fast_split.integers_round_trip(",".join(plain).encode(), ",")
    for position in range(len(plain) + 1):
        line = ",".join([*plain[:position], cell, *plain[position:]])
        assert not fast_split.integers_round_trip(line.encode(), ","), line


def test_cells_that_were_examined_before_are_counted_by_their_new_frequencies(monkeypatch):
    text = pl.Series(["5 kg", "1,5", ">7", "13/01/2024", "01/02/2024", "red", "1,2,4", "8%"])
    text_counts.count_text(text, pl.Series([1] * 8))
    frequencies = pl.Series([1, 2, 4, 8, 16, 32, 64, 128])
    counts = text_counts.count_text(text, frequencies)
    assert (counts.n_filled, counts.n_numbers, counts.n_bounds) == (255, 131, 4)
    assert (counts.n_dates, counts.n_ambiguous_dates, counts.n_lists) == (24, 16, 64)
    assert (counts.units, counts.decimal_votes) == ({"kg": 1}, {",": 2})
    assert counts.order_votes == {"dmy": 8}
    monkeypatch.setattr(text_counts, "_MAX_CACHED_BYTES", 0)
    assert text_counts.count_text(text, frequencies) == counts


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-01-31", " 2024-02-01", "2024年3月5日", "NA", "", "soon"],
        ['"$1,200"', "$15 ", "($3)", "?", "", "-999", "oops"],
        ['"1,5"', '"1.200,25"', '"2,75"', "NA", ""],
    ],
)
def test_dates_and_amounts_that_repeat_read_as_their_text_does(monkeypatch, cells):
    pick = random.Random(0).choice
    rare = cells[3:]
    column = [pick(rare if row % 40 == 39 else cells[:3]) for row in range(400)]
    Path("rows.csv").write_text("x,label\n" + "".join(f"{cell},{pick('ab')}\n" for cell in column))
    fast = scanned("rows.csv")
    assert fast[0]["x"] != pl.String
    disable_fast_paths(monkeypatch)
    assert fast == scanned("rows.csv")


@pytest.mark.parametrize(
    "numbers", [[], [7], [7, 8, 9], [7, 9, 8, 10], [7, 7, 9], [[1, 2], [2, 3]]]
)
def test_spooled_numbers_come_back_whether_or_not_they_are_consecutive(numbers):
    with tempfile.TemporaryFile() as file:
        spool.write_item(np.array(numbers, np.int64), file)
        (restored,) = spool.read_items(file, 1)
    assert restored.tolist() == numbers
    assert restored.dtype == np.int64
