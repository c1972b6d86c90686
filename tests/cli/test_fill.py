import csv
import io
import re
import sys
from pathlib import Path

import polars as pl
import pytest

import nearbayes

FORMS = {
    "code": r"0(07|12)",
    "ratio": r"\d,\d\d",
    "price": r"\$\d+,\d{3}",
    "share": r"\d+\.\d%",
    "floor": r"\d+",
    "width": r"\d+\.\d0",
    "town": "north|东区",
}


def read(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def flats(run):
    rows = []
    for number in range(60):
        area = 30 + number * 37 % 101
        row = {
            "flat_id": f"F{number}",
            "code": "007" if area > 70 else "012",
            "ratio": f"{area / 37:.2f}".replace(".", ","),
            "price": f"${area * 90:,}",
            "share": f"{area / 3:.1f}%",
            "floor": str(area // 10),
            "width": f"{area / 10:.2f}",
            "town": "north" if area % 2 else "东区",
            "day": f"2024/03/{1 + number % 9:02d}",
        }
        row[list(row)[number % 9]] = "NA" if number % 2 else ""
        rows.append(row)
    rows[0]["floor"] = "ground"
    with Path("flats.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return rows


def test_cells_stay_as_written_and_fills_follow_their_columns(run, flats):
    report = run("fill flats.csv -o out.csv --mark --json").json
    for before, after in zip(flats, read("out.csv"), strict=True):
        blanks = [name for name in FORMS if before[name] in ("", "NA")]
        assert after.pop("filled_columns") == ";".join(blanks)
        assert [name for name in before if after[name] != before[name]] == blanks
        assert all(re.fullmatch(FORMS[name], after[name]) for name in blanks)
    assert [column["name"] for column in report["columns"]] == list(FORMS)
    assert [(column["name"], column["blanks"]) for column in report["left_blank"]] == [
        ("flat_id", 7),
        ("day", 6),
    ]
    assert (report["filled"], report["unreadable"]) == (47, 1)


def test_the_command_gives_pythons_answer_and_leaves_the_target_alone(run):
    houses = pl.read_csv("houses.csv").head(150)
    houses = houses.with_columns(pl.when(pl.int_range(150) > 0).then("price").alias("price"))
    houses.write_csv("some.csv")
    houses.write_parquet("some.parquet")
    imputer = nearbayes.Imputer(ignore=["price"]).fit(houses)
    expected = imputer.transform(houses)
    assert (expected["price"].null_count(), expected["built"].null_count()) == (1, 0)
    assert run("fill some.csv --target price -o -").frame.equals(expected)
    report = run("fill some.parquet --target price -o out.parquet --json").json
    assert pl.read_parquet("out.parquet").equals(expected)
    errors = {column["name"]: column["error"] for column in report["columns"]}
    assert errors == {name: column["error"] for name, column in imputer.errors_.items()}


def test_a_saved_imputer_fills_new_files_and_other_commands_refuse_it(run, flats):
    run("fill flats.csv -o first.csv --save imputer.nb")
    assert "可信程度" in run("fill flats.csv -o second.csv --saved imputer.nb --lang zh").out
    assert read("first.csv") == read("second.csv")
    assert isinstance(nearbayes.load("imputer.nb"), nearbayes.Imputer)
    for command in ("predict imputer.nb flats.csv", "show imputer.nb", "similar imputer.nb"):
        assert "is an imputer" in run(command, status=2).err
    run("fit iris.csv --model bayes -o model.nb")
    assert "not an imputer" in run("fill iris.csv --saved model.nb", status=2).err


def sheet_lines(n_rows):
    data = [f"{number % 7},{number % 5}.5,{'xy'[number % 2]}" for number in range(n_rows)]
    return ["count,mass,kind", "pcs,kg,", *data, ",,", "3,,x", "Total,52.5,", "Source: me,,"]


def test_units_totals_and_notes_are_kept_but_not_filled(run):
    lines = sheet_lines(20)
    Path("sheet.csv").write_text("\n".join(lines))
    report = run("fill sheet.csv -o out.csv --json").json
    pairs = zip(lines, Path("out.csv").read_text().splitlines(), strict=True)
    assert [before for before, after in pairs if before != after] == [",,", "3,,x"]
    counts = [report[key] for key in ("filled", "blank_rows", "other_rows", "unreadable")]
    assert counts == [4, 1, 3, 0]


def test_each_part_of_a_folder_has_its_own_totals(run):
    Path("parts").mkdir()
    for n_rows in (10, 20):
        Path(f"parts/part-{n_rows}.csv").write_text("\n".join(sheet_lines(n_rows)))
    report = run("fill parts --json").json
    assert (report["filled"], report["other_rows"]) == (8, 6)


def test_from_standard_input_to_standard_output(run, monkeypatch):
    piped = io.BytesIO(b"a,b\n" + b"2,x\n8,y\n" * 10 + b"-999,y\n")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(piped))
    result = run("fill - -o - --missing=-999")
    assert result.records[-1] == {"a": "8", "b": "y"}
    assert "baseline" in result.err


@pytest.mark.parametrize("output", ["out.csv", "out.xlsx"])
def test_it_replaces_only_its_own_output(run, output):
    Path("small.csv").write_text("a,b\n1,x\n,y\n3,\n3,y\n")
    run("fill small.csv -o", output)
    run("fill small.csv -o", output)
    written = Path(output).read_bytes()
    assert "--force" in run("fill small.csv --mark -o", output, status=2).err
    assert Path(output).read_bytes() == written
    run("fill small.csv --mark --force -o", output)
    run("fill small.csv --ignore a -o", output)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-o iris.csv --force", "would overwrite an input"),
        ("-o out.txt", "Cannot tell which format"),
        ("-o - --json", "both print"),
        ("--mark", "give -o"),
        ("--raw -o out.xlsx", "--raw is for"),
        ("--saved imputer.nb --target species", "learned already"),
        ("-o out.csv --save out.csv", "same file"),
        ("--target absent", "absent"),
    ],
)
def test_options_that_do_not_apply_are_refused(run, options, message):
    assert message in run(f"fill iris.csv {options}", status=2).err
