"""Text files and cells that invite a wrong guess, and the overrides that end all guessing."""

from datetime import time, timedelta

import openpyxl
import pandas as pd
import polars as pl
import pytest
from exports import notices, read, saved
from locations import FAULTS

from nearbayes import InputError, NaiveBayesClassifier, read_table
from nearbayes.data.encoder import fit_encode


def test_the_default_output_of_r(tmp_path):
    table = read_table(FAULTS / "r_write_table.txt")
    assert table.columns == ["index", "girth", "height", "kind"]
    assert (len(table), table.row(0)) == (20, (1, 5.0, 20.3, "pine"))
    for text in '"n" "y"\n"7" 1 "a \\"b\\""\n"2" 3 "c"\n', 'n\ty\n7\t1\t"a ""b"""\n2\t3\tc\n':
        assert read(tmp_path, text).frame.rows() == [(7, 1, 'a "b"'), (2, 3, "c")]


def test_a_header_one_name_short(tmp_path):
    with pytest.warns(UserWarning, match="one name too few"):
        table = read_table(FAULTS / "short_header.csv", target=0)
    assert (table.columns, len(table)) == (["index", "girth", "height"], 20)
    with pytest.raises(InputError, match="line 2 has 4 cells"):
        read(tmp_path, "kind,girth,y\npine,4,4,a\noak,8,4,b\npine,5,7,a\n")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("header", [None, True])
@pytest.mark.parametrize("name", ["survey_gappy_header.csv", "survey_two_headers.csv"])
def test_surveys_are_named_by_their_first_line(name, header):
    table = read_table(FAULTS / name, header=header)
    assert table.shape == (20, 8)
    assert table.columns[:2] == ["Respondent", "Which do you ride?"]
    assert table.columns[-1] == "Do you commute?"


def test_a_second_header_over_numbers(tmp_path):
    text = "id,Rate these,,,Again?\n,tea,milk,soda,Response\n" + "7,1,2,3,yes\n8,3,1,2,no\n" * 3
    with pytest.warns(UserWarning, match="line 2: left out"):
        table = read(tmp_path, text).frame
    assert (table.columns, len(table)) == (["id", "Rate these", "milk", "soda", "Again?"], 6)


def test_a_survey_may_end_in_unnamed_columns(tmp_path):
    text = "id,Q1,,,Q2,\n1,a,,c,x,\n2,,b,,x,\n3,a,b,,x,y\n4,a,,c,x,\n"
    assert read(tmp_path, text).frame.shape == (4, 6)


def test_a_second_header_may_repeat_some_names(tmp_path):
    text = "Start,Progress,Done,Q1\nStart date,Progress,Done,Do you?\n" + "2024-01-02,9,y,n\n" * 3
    with pytest.warns(UserWarning, match="line 2: left out"):
        assert read(tmp_path, text).frame.columns == ["Start", "Progress", "Done", "Q1"]


def test_qualtrics_has_three_header_rows(tmp_path):
    ids = ",".join(f'"{{""ImportId"":""{name}""}}"' for name in ("finished", "QID1"))
    table = read(tmp_path, f"Finished,Q1\nFinished,Do you?\n{ids}\nTrue,yes\nFalse,no\n")
    assert table.frame.to_dict(as_series=False) == {
        "Finished": ["True", "False"],
        "Q1": ["yes", "no"],
    }


def test_a_stray_quote():
    with pytest.raises(InputError, match=r"line 8.*--quote none"):
        read_table(FAULTS / "stray_quote.tsv")
    table = read_table(FAULTS / "stray_quote.tsv", quote="none", target=0)
    assert (len(table), table.row(7)) == (20, ("bin", '"please gate'))


def test_two_stray_quotes_get_a_notice(tmp_path):
    with pytest.warns(UserWarning, match="--quote none"):
        read(tmp_path, 'y\ttext\na\thi\nb\t"so\na\tit is 5"\nb\tbye\n')


def test_a_blank_cell_does_not_hide_an_extra_one():
    with pytest.raises(InputError, match="line 3 has 4 cells"):
        read_table(FAULTS / "blank_and_extra.tsv")


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("1,u\n2,v\n", {"names": "a, b"}),
        ("p,q\n1,u\n2,v\n", {"names": ["a", "b"]}),
        ('{"p": 1, "q": "u"}\n{"p": 2, "q": "v"}\n', {"names": "a,b"}),
        ('7,u\nan "open quote; x; y\n"\na,b\n1,u\n2,v\n', {"skip": 3}),
        ("0,w\n" * 300 + "1,u\n2,v\n", {"skip": 300, "names": "a,b"}),
        ("Title\na,b\n9,u\n8,v\n1,u\n2,v\n", {"header_rows": 3}),
        ("p,q\na,\n,b\n1,u\n2,v\n", {"skip": 1, "header_rows": 2}),
        ("a,b\n~1~,~u~\n2,v\n", {"quote": "~"}),
        ("a b\n|1| |u|\n2 v\n", {"quote": "|"}),
    ],
)
def test_overrides(tmp_path, text, options):
    with notices() as said:
        table = read_table(saved(tmp_path, text), **options)
    assert (table.columns, table.rows(), said) == (["a", "b"], [(1, "u"), (2, "v")], [])


@pytest.mark.filterwarnings("ignore")
def test_overrides_keep_rows_that_a_guess_would_skip(tmp_path):
    assert len(read(tmp_path, "a,b\nnone,w\n1,u\n2,v\n", header_rows=1)) == 3
    assert len(read(tmp_path, "a,b\n1,u\n2,v\n", header_rows=0)) == 3
    assert len(read(tmp_path, "w,,\n1,2,u\n2,3,v\n", skip=0, header=False)) == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"names": "a,b,c"}, "gives 3 names"),
        ({"names": "a,a"}, "a name of its own"),
        ({"skip": -1}, "--skip"),
        ({"skip": 10**9}, "is empty"),
        ({"header_rows": "2"}, "--header-rows"),
        ({"header_rows": 2, "header": False}, "disagree"),
        ({"quote": "''"}, "--quote"),
    ],
)
def test_bad_overrides(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, "a,b\n1,u\n", **options)


@pytest.mark.parametrize(
    ("cell", "hours"),
    [
        *[("13:30", 13.5), ("1:30 PM", 13.5), ("12:00:00 am", 0), ("下午1:30", 13.5)],
        *[("26:00:36.0", 26.01), ("-0:30", -0.5), ("1 days 02:00:00", 26)],
        *[("-1 day, 22:30:00", -1.5), ("PT1H30M", 1.5), ("P1DT2H", 26)],
    ],
)
def test_times_and_durations_are_days(tmp_path, cell, hours):
    table = read(tmp_path, f"t;y\n{cell};a\n", header=True)
    assert table.frame["t"][0] == pytest.approx(hours / 24)


def test_times_are_the_same_from_a_frame_and_its_files(tmp_path):
    columns = {
        "at": [time(13, 8, 1), time(0), None],
        "took": [timedelta(hours=26, seconds=1.5), timedelta(0), timedelta(days=70)],
    }
    frame = pl.DataFrame(columns)
    book = openpyxl.Workbook()
    for row in frame.columns, *frame.rows():
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    frame.write_parquet(tmp_path / "a.parquet")
    pd.DataFrame(columns).to_csv(tmp_path / "a.csv", index=False)
    expected = fit_encode(frame)[1].numbers
    assert expected[0].tolist() == [47_281 / 86_400, 93_601.5 / 86_400]
    files = [read_table(path, target=None) for path in tmp_path.iterdir()]
    for table in pd.DataFrame(columns), frame.rows(), *files:
        assert fit_encode(table)[1].numbers.tobytes() == expected.tobytes()


def test_the_case_files_of_times():
    assert read_table(FAULTS / "times_of_day.csv")["time"][0] == (13 * 60 + 8) / 1440
    hours = read_table(FAULTS / "durations.xlsx")["dur"] * 24
    assert hours.to_list() == pytest.approx([3, 12, 26, 50])


def test_na_among_codes_gets_a_notice():
    with pytest.warns(UserWarning, match="region: NA was read as blank.*--missing"):
        assert read_table(FAULTS / "na_region.csv")["region"].null_count() == 10
    with notices() as said:
        assert read_table(FAULTS / "na_region.csv", missing="?")["region"][0] == "NA"
    assert not said


def test_seasons_are_categories_and_months_are_dates(tmp_path):
    assert read_table(FAULTS / "seasons.csv")["season"][0] == "2009-10"
    assert read(tmp_path, "m,y\n2009-10,a\n2009-11,b\n").frame["m"].dtype == pl.Date


@pytest.mark.parametrize(
    ("last", "rows"),
    [("average,3,9", 5), ("total,3,9", 5), ("Average,2.5,7", 4), ("Total,10,28", 4)],
)
def test_a_last_row_is_a_summary_only_if_its_numbers_are(tmp_path, last, rows):
    with notices():
        table = read(tmp_path, f"y,a,b\ngood,1,5\npoor,2,6\ngood,3,8\npoor,4,9\n{last}\n", target=0)
    assert len(table) == rows


def test_dates_are_refused_where_the_model_learned_counts_of_days(tmp_path):
    table = read_table(saved(tmp_path, "day,y\n45300,a\n45400,b\n"))
    model = NaiveBayesClassifier().fit(table.drop("y"), table["y"])
    path = saved(tmp_path, "day\n2024-03-15\n")
    with pytest.raises(InputError, match="'day' holds dates"):
        read_table(path, like=model)
    with pytest.raises(InputError, match="'day' holds dates"):
        model.predict(read_table(path, target=None))
