"""Type inference: numbers, dates, missing values, unparsed cells, and warnings about guesses."""

from datetime import date, datetime

import polars as pl
import pytest
from exports import notices, read

from nearbayes import InputError


def column(folder, cells, **options):
    """The cells as a file's first column, typed, and the notices given."""
    text = "x\ty\n" + "".join(f"{cell}\ta\n" for cell in cells)
    with notices() as said:
        table = read(folder, text, header=True, **options)
    return table.frame["x"].to_list(), said


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1e3", "-.5", "+2", " 7 ", "1.5E-3"], [1000, -0.5, 2, 7, 0.0015]),
        (["1,234.5", "12,345,678", "1,234"], [1234.5, 12345678, 1234]),
        (["1.234,5", "2,25", "-,5", "1,5e3"], [1234.5, 2.25, -0.5, 1500]),
        (["1 234,5", "1\u00a0234", "1'234,5", "1\u202f000"], [1234.5, 1234, 1234.5, 1000]),
        (["1,23,456.5"], [123456.5]),
        (["7.1%", "50 %", "-3％"], [0.071, 0.5, -0.03]),
        (
            ["$1,200.50", "-$5", "$-5", "30$", "12元", "US$ 4", "5 EUR"],
            [1200.5, -5, -5, 30, 12, 4, 5],
        ),
        (["(1,200.5)", "($5)", "$(6)", "7-", "−8"], [-1200.5, -5, -6, -7, -8]),
        (["１２．５", "－３", "1.5万", "2亿", "￥3", "2‰"], [12.5, -3, 15000, 2e8, 3, 0.002]),
        (["1", "", "?", "NA", "N/A", "#N/A", "NaN", "null"], [1, *[None] * 7]),
        (["15.03.24", "15.03.65"], [date(2024, 3, 15), date(1965, 3, 15)]),
        (["007.5", "010"], [7.5, 10]),
        (["None", " Na ", "NA", "na"], ["None", "Na", None, "na"]),
        (["2", "4", "more"] * 3, ["2", "4", "more"] * 3),
        (["1.2.10", "1.3.11", "10²"], ["1.2.10", "1.3.11", "10²"]),
        (["10-19", "20-29", "03:04"], ["10-19", "20-29", "03:04"]),
        (["May", "June", "mayor 12"], ["May", "June", "mayor 12"]),
    ],
)
def test_spellings_that_need_no_notice(tmp_path, cells, values):
    assert column(tmp_path, cells) == (values, [])


@pytest.mark.parametrize(
    "cell",
    [
        *(
            "2024-03-15",
            "2024/3/15",
            "2024.03.15",
            "2024年3月15日",
            "２０２４年３月１５日",
            "24年3月15日",
        ),
        *("15/03/2024", "3/15/2024", "15.3.2024", "3/15/24", "15-Mar-24", "15MAR2024"),
        *("15 March 2024", "March 15th, 2024", "Mar. 15, 2024", "Friday, March 15, 2024"),
        *(
            "2024-Mar-15",
            "2024-03-15 00:00:00",
            "2024-03-15T08:00:00+08:00",
            "2024年3月15日 星期五",
        ),
    ],
)
def test_dates(tmp_path, cell):
    assert column(tmp_path, [cell]) == ([date(2024, 3, 15)], [])


@pytest.mark.parametrize(
    "cell",
    [
        *("2024-03-15T15:04:00Z", "2024-03-15 15:04:00", "3/15/2024 3:04 PM", "15.03.2024, 15:04"),
        *("2024年3月15日 下午3:04", "2024年3月15日15时04分", "2024-03-15 11:34:00.000-03:30"),
    ],
)
def test_times_of_day(tmp_path, cell):
    assert column(tmp_path, [cell]) == ([datetime(2024, 3, 15, 15, 4)], [])


def test_months_and_dates_that_lost_their_format(tmp_path):
    cells = [
        "2024-03",
        "2024年3月",
        "Mar 2024",
        "2024-03-01",
        "2024/3/1",
        "1 Mar 24",
        "45352",
        "20240301",
    ]
    assert column(tmp_path, cells) == ([date(2024, 3, 1)] * 8, [])


@pytest.mark.parametrize(
    ("cells", "values", "notice"),
    [
        (["3,650", "900"], [3650, 900], "--decimal"),
        (["3.650", "9,5"], [3650, 9.5], "--decimal"),
        (["38.4", "39,7"], [38.4, 39.7], "mixes decimal"),
        (["01/02/2024"], [date(2024, 1, 2)], "--date-order"),
        (["01.02.2024"], [date(2024, 2, 1)], "--date-order"),
        (["24/01/15"], [date(2015, 1, 24)], "--date-order ymd"),
        (["1,2", "3", "1,2,4"], ["1,2", "3", "1,2,4"], "holds '1,2,4'"),
        (["007", "12"], ["007", "12"], "--numeric"),
        (["110101199001011234", "5"], ["110101199001011234", "5"], "--numeric"),
        (["3650 g", "900g", "5"], [3650, 900, 5], "numbers in g"),
        (["3650 g", "4 kg"], ["3650 g", "4 kg"], "g, kg"),
        (["$5", "€6"], ["$5", "€6"], "$, €"),
        (["5%", "6"], [0.05, 6], "only some"),
        (["1", "2", "-"], [1, 2, None], "read '-' as blank (line 4; 1 in all)"),
        ([*"123456", "x", "x", "x"], [1, 2, 3, 4, 5, 6, None, None, None], "3 in all"),
        (["2024-01-31"] * 2 + ["2024-02-31"], [date(2024, 1, 31)] * 2 + [None], "2024-02-31"),
    ],
)
def test_a_guess_comes_with_a_notice(tmp_path, cells, values, notice):
    actual, said = column(tmp_path, cells)
    assert actual == values
    assert len(said) == 1
    assert notice in said[0]


@pytest.mark.parametrize(
    ("cells", "options", "values"),
    [
        (["3,650"], {"decimal": ","}, [3.65]),
        (["3.650"], {"decimal": ","}, [3650]),
        (["01/02/2024"], {"date_order": "dmy"}, [date(2024, 2, 1)]),
        (["24/01/02"], {"date_order": "ymd"}, [date(2024, 1, 2)]),
        (["007"], {"numeric": ["x"]}, [7]),
        (["inf"], {"ignored": ["x"]}, ["inf"]),
        (["1.50"], {"categorical": "x"}, ["1.50"]),
        (["NA", "-", "EU"], {"missing": "-"}, ["NA", None, "EU"]),
        (["-999", "-999.0", "inf", "4"], {"missing": [-999, "inf"]}, [None, None, None, 4]),
    ],
)
def test_overrides_need_no_notice(tmp_path, cells, options, values):
    assert column(tmp_path, cells, **options) == (values, [])


def test_one_column_settles_another(tmp_path):
    with notices() as said:
        table = read(tmp_path, "a;b;c;d;y\n1,5;3,650;31/01/2024;01/02/2024;u\n")
    assert table.frame.row(0)[1::2] == (3.65, date(2024, 2, 1))
    assert not said


def test_an_assumed_decimal_point_is_described(tmp_path):
    assert "--decimal" in read(tmp_path, "a;y\n3.650;u\n5.200;v\n").description
    assert "--decimal" not in read(tmp_path, "a;y\n3.650;u\n5.2;v\n").description


@pytest.mark.parametrize("cell", ["inf", "-Infinity", "1e999", "∞"])
def test_infinity_is_an_error_that_names_the_cell(tmp_path, cell):
    with pytest.raises(InputError, match=f"'x', line 3: '{cell}' is infinite"):
        column(tmp_path, ["1", cell])


def test_both_date_orders_in_one_column_are_an_error(tmp_path):
    with pytest.raises(InputError, match="--date-order"):
        column(tmp_path, ["31/01/2024", "01/31/2024"])


def test_a_decimal_and_a_word_at_row_50_000(tmp_path):
    with notices() as said:
        table = read(tmp_path, "a,b,y\n" + "1,2,u\n" * 49_999 + "1.5,none,v\n2,3,v\n")
    assert table.frame.dtypes == [pl.Float64, pl.Float64, pl.String]
    assert table.frame.row(-2) == (1.5, None, "v")
    assert "line 50001" in said[0]


def test_decimal_commas_beside_decimal_points_get_a_notice(tmp_path):
    with notices() as said:
        read(tmp_path, 'answers,height,y\n"1,2",1.72,a\n3,1.65,b\n')
    assert len(said) == 1 and "answers was read with decimal commas" in said[0]
