"""What a file declares beats every guess."""

import json
import zipfile
from datetime import date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from exports import notices, saved
from locations import TESTS
from sklearn.datasets import dump_svmlight_file

from nearbayes import InputError, NaiveBayesClassifier, read_table
from nearbayes.io.formats import columnar

HERE = TESTS


def arff(folder, attributes, *rows):
    head = "".join(f"@attribute {attribute}\n" for attribute in [*attributes, "class {a,b}"])
    return saved(folder, f"@relation r\n{head}@data\n" + "".join(f"{row}\n" for row in rows))


def fitted(table):
    return NaiveBayesClassifier().fit(table[:, :-1], table[:, -1])


@pytest.mark.parametrize("kind", ["{NA,'?',null}", "string"])
def test_only_a_bare_question_mark_is_blank_in_arff(tmp_path, kind):
    path = arff(tmp_path, [f"x {kind}"], "NA,a", "'?',b", "?,a", "{0 '?',1 b}", "{0 ?}", "null,b")
    assert read_table(path)["x"].to_list() == ["NA", "?", None, "?", None, "null"]


def test_a_model_remembers_a_declared_level(tmp_path):
    model = fitted(read_table(arff(tmp_path, ["x {NA,EU}"], *["NA,a", "EU,b", "?,b"] * 10)))
    new = read_table(saved(tmp_path, "x\nNA\nN/A\n"), like=model)
    assert new["x"].to_list() == ["NA", None]
    assert model.predict(new).tolist() == ["a", "b"]


@pytest.mark.parametrize(
    ("pattern", "cell", "expected"),
    [
        ("d/M/yyyy H:mm", "1/2/2024 3:04", datetime(2024, 2, 1, 3, 4)),
        ("yy/MM/dd", "24/01/02", date(2024, 1, 2)),
        ("dd-MM-yy", "01-02-55", date(1955, 2, 1)),
        ("yyyyddMM", "20240102", date(2024, 2, 1)),
        ("yyyy", "1999", date(1999, 1, 1)),
        ("d/M/yyyy h:mm a", "1/2/2024 3:04 PM", datetime(2024, 2, 1, 15, 4)),
        ("yyyy-MM-dd'T'HH:mm:ssZ", "2024-02-01T08:30:00+0800", datetime(2024, 2, 1, 0, 30)),
        ("d日M月yyyy年", "1日2月2024年", date(2024, 2, 1)),
    ],
)
def test_arff_date_patterns(tmp_path, pattern, cell, expected):
    path = arff(tmp_path, [f'x date "{pattern}"'], f'"{cell}",a', "?,b")
    assert read_table(path)["x"].to_list() == [expected, None]


def test_arff_numbers_have_points_for_a_model_of_decimal_commas(tmp_path):
    model = fitted(read_table(saved(tmp_path, "x;class\n1,5;a\n2,5;b\n")))
    assert read_table(arff(tmp_path, ["x real"], "1.234,a"), like=model)["x"][0] == 1.234


@pytest.mark.parametrize("orient", ["lines", "records", "split", "columns", "values"])
def test_a_json_number_has_a_point_beside_decimal_commas(tmp_path, monkeypatch, orient):
    monkeypatch.setattr(columnar, "BATCH_CELLS", 1)
    x = [1.234, "n/a", 2.125] * 400 + ["n/a"] * 1000
    frame = pd.DataFrame({"x": x, "z": "1,5", "y": "a"})
    lines = orient == "lines"
    text = frame.to_json(orient="records" if lines else orient, lines=lines)
    table = read_table(saved(tmp_path, text))
    assert table[1197:1200].rows() == [(1.234, 1.5, "a"), (None, 1.5, "a"), (2.125, 1.5, "a")]


def test_the_types_of_a_json_table_schema(tmp_path):
    fields = [
        {"name": "code", "type": "string"},
        {"name": "grade", "type": "any", "constraints": {"enum": [1, 2]}},
        {"name": "day", "type": "date", "format": "%d/%m/%y"},
    ]
    data = [{"code": "1.10", "grade": 2, "day": "01/02/24", "y": "a"}]
    path = saved(tmp_path, json.dumps({"schema": {"fields": fields}, "data": data}))
    assert read_table(path).rows() == [("1.10", "2", date(2024, 2, 1), "a")]


def statistical(folder, writer, values, **declared):
    frame = pd.DataFrame({"x": np.array(values, float), "y": "a"})
    getattr(pytest.importorskip("pyreadstat"), writer)(frame, str(folder / "table"), **declared)
    with notices() as said:
        column = read_table(folder / "table")["x"]
    return column.to_list(), " ".join(said)


@pytest.mark.parametrize("writer", ["write_dta", "write_sav"])
@pytest.mark.parametrize(
    ("labels", "blank"),
    [
        ({999: "Refused"}, [999]),
        ({89: "89 or older", 98: "weiß nicht", 99: "keine Angabe"}, [98, 99]),
        ({-8: "不适用", -1: "autre", 0: "none"}, [-8, -1]),
        ({1: "low", 7: "high", 8: "Don't know"}, [8]),
        ({-3: "against", 3: "for"}, []),
        ({99: "99 or more"}, []),
    ],
)
def test_codes_labelled_as_no_answer_are_blank(tmp_path, writer, labels, blank):
    values = [2, *labels]
    actual, said = statistical(tmp_path, writer, values, variable_value_labels={"x": labels})
    assert actual == [None if value in blank else value for value in values]
    assert bool(said) == bool(blank)
    assert all(labels[code] in said for code in blank)


DAYS = (date(2020, 3, 1) - date(1960, 1, 1)).days
SPSS_SECONDS = (date(2020, 3, 1) - date(1582, 10, 14)).days * 86400


@pytest.mark.parametrize(
    ("writer", "form", "number", "expected"),
    [
        ("write_dta", "%tdnn/dd/CCYY", DAYS, date(2020, 3, 1)),
        ("write_dta", "%tcCCYY-NN-DD_HH:MM", DAYS * 864e5 + 36e5, datetime(2020, 3, 1, 1)),
        ("write_dta", "%tcHH:MM", 6 * 36e5, 0.25),
        ("write_dta", "%tm", 722, date(2020, 3, 1)),
        ("write_dta", "%tq", -1, date(1959, 10, 1)),
        ("write_dta", "%tw", 53, date(1961, 1, 8)),
        ("write_dta", "%ty", 2020, 2020),
        ("write_xport", "MONYY7.", DAYS, date(2020, 3, 1)),
        ("write_xport", "YYMMDD10.", DAYS, date(2020, 3, 1)),
        ("write_xport", "DATETIME20.", DAYS * 86400 + 60, datetime(2020, 3, 1, 0, 1)),
        ("write_xport", "TIME8.", 30 * 3600, 1.25),
        ("write_xport", "DOLLAR8.", 12, 12),
        ("write_sav", "MOYR8", SPSS_SECONDS, date(2020, 3, 1)),
        ("write_sav", "QYR8", SPSS_SECONDS, date(2020, 3, 1)),
        ("write_sav", "TIME8", 30 * 3600, 1.25),
    ],
)
def test_display_formats_of_dates_and_durations(tmp_path, writer, form, number, expected):
    actual, said = statistical(tmp_path, writer, [number, None], variable_format={"x": form})
    assert actual == [expected, None]
    assert not said


@pytest.mark.parametrize("form", ["%td", "%tm"])
def test_an_impossible_date_is_blank(tmp_path, form):
    actual, said = statistical(tmp_path, "write_dta", [0, 99999999], variable_format={"x": form})
    assert actual == [date(1960, 1, 1), None]
    assert "99999999" in said


@pytest.mark.parametrize("zero_based", [True, False])
@pytest.mark.parametrize("first_is_constant", [True, False])
def test_libsvm_numbered_the_other_way_is_refused(tmp_path, zero_based, first_is_constant):
    X = np.random.default_rng(0).uniform(1, 2, (20, 3)).round(2)
    X[:, 0] = 1 if first_is_constant else X[:, 0]
    dump_svmlight_file(X, np.arange(20) % 2, str(tmp_path / "same"), zero_based=zero_based)
    dump_svmlight_file(X, np.arange(20) % 2, str(tmp_path / "other"), zero_based=not zero_based)
    with notices():
        model = fitted(read_table(tmp_path / "same"))
    assert read_table(tmp_path / "same", like=model).drop("label").rows() == pl.DataFrame(X).rows()
    with pytest.raises(InputError, match=f"zero_based={zero_based}"):
        read_table(tmp_path / "other", like=model)


def test_error_cells_of_xls_are_named():
    with pytest.warns(match=r"cells with an error.*\(C2, C7, C12, C17, C22; \d+ in all\)"):
        assert read_table(HERE / "faults" / "error_cells.xls")["Petal.Length"][0] is None


def test_error_cells_of_ods_are_named(tmp_path):
    error = (
        '<table:table-cell xmlns:calcext="urn:org:documentfoundation:names:experimental:calc:'
        'xmlns:calcext:1.0" office:value-type="string" office:string-value="" '
        'calcext:value-type="error"><text:p>#DIV/0!</text:p></table:table-cell>'
    )
    with (
        zipfile.ZipFile(HERE / "workbooks" / "part-2.ods") as given,
        zipfile.ZipFile(tmp_path / "a.ods", "w") as changed,
    ):
        for name in given.namelist():
            content = given.read(name)
            if name == "content.xml":
                above, row, last = content.decode().rpartition("<table:table-row")
                start = last.index("<table:table-cell")
                rest = last.partition("</table:table-cell>")[2]
                content = above + row + last[:start] + error + rest
            changed.writestr(name, content)
    with pytest.warns(match=r"cells with an error.*\(A3; 1 in all\)"):
        assert read_table(tmp_path / "a.ods")[1, 0] is None
