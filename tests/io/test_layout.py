"""Finding the table in a text file: its dialect, its header and where its rows end."""

import pytest
from exports import notices, read

from nearbayes import InputError

HEADER = "length,mass,island,species\n"
BODY = "38.4,3650,north,a\n39.7,3825,south,a\n47.5,5200,south,b\n49.3,5650,north,b\n"
NAMES = ["length", "mass", "island", "species"]
ROWS = [
    (38.4, 3650, "north", "a"),
    (39.7, 3825, "south", "a"),
    (47.5, 5200, "south", "b"),
    (49.3, 5650, "north", "b"),
]
CLEAN = HEADER + BODY
FIRST = BODY[: BODY.index("47.5")]
SECOND = BODY[BODY.index("47.5") :]

QUIET = {
    "CR endings": CLEAN.replace("\n", "\r"),
    "doubled CR": CLEAN.replace("\n", "\r\r\n"),
    "no last newline": CLEAN.strip(),
    "DOS end mark": CLEAN + "\x1a",
    "sep line": "sep=:\n" + CLEAN.replace(",", ":"),
    "pipes": CLEAN.replace(",", " | "),
    "markdown": "".join(
        f"| {line} |\n" for line in [HEADER[:-1], "---,---,---,---", *BODY.split()]
    ).replace(",", " | "),
    "mixed commas": HEADER.replace(",", "，") + FIRST + SECOND.replace(",", "，", 1),
    "runs of tabs": HEADER.replace(",", "\t") + BODY.replace(",", "\t").replace("\tn", "\t\tn"),
    "spaces and decimal commas": CLEAN.replace(",", " ").replace(".", ","),
    "space before quotes": "".join(f'"{line}"\n' for line in CLEAN.split()).replace(",", '" , "'),
    "single quotes": "".join(f"'{line}'\n" for line in CLEAN.split()).replace(",", "','"),
    "database console": CLEAN.replace("\n", "\n---+---+---+---\n", 1).replace(",", "|"),
    "long preamble": "# a setting\n" * 300 + CLEAN,
    "title": "Penguins of 2024\n" + CLEAN,
    "title with commas": "Penguins, measured, by us, in, 2024, twice\n\n" + CLEAN,
    "many titles": "Report,,,\nBy:,Ann,,\nDate:,2024-01-31,,\nRows:,4,,\n,,,\n" + CLEAN,
    "title filled across": "Survey,Survey,Survey,Survey\n" + CLEAN,
    "grouped header": "Size,,Where,\n" + CLEAN,
    "comments above": "# made by a logger, v2\n# a, b, c, d\n" + CLEAN,
    "NumPy header": "# " + CLEAN,
    "NumPy header with spaces": "# " + CLEAN.replace(",", " "),
    "empty margins": "".join(f",{line},,\n" for line in CLEAN.split()),
    "empty column inside": CLEAN.replace(",n", ",,n").replace(",so", ",,so").replace(",i", ",,i"),
    "trailing comma on rows only": HEADER + BODY.replace("\n", ",\n"),
    "trailing comma on header only": HEADER.replace("\n", ",\n") + BODY,
    "empty rows": HEADER + "\n" + FIRST + ",,,\n , , , \n" + SECOND + "\n\n,,,\n",
}
NOTICED = {
    "units": (HEADER + "mm,g,,\n" + BODY, "line 2: left out as units"),
    "second header": (HEADER + "喙长,体重,岛屿,物种\n" + BODY, "line 2: left out as units"),
    "years under a merged name": (HEADER + "2023,2024,,\n" + BODY, "line 2: left out as units"),
    "highest": (CLEAN + "最高分,5650,,\n", "line 6: left out as totals"),
    "total": (CLEAN + "Total,18325,,\n", "line 6: left out as totals"),
    "total as label": (CLEAN + "174.9,,,合计\n", "line 6: left out as totals"),
    "unnamed total": (CLEAN + "174.9,18325,all,all\n", "line 6: left out as totals"),
    "average": (CLEAN + "43.7,4581,Average,\n", "line 6: left out as totals"),
    "subtotal": (HEADER + FIRST + "小计,7475,,a\n" + SECOND, "line 4: left out as totals"),
    "footnotes": (CLEAN + "\n* estimated\nSource: us, and, also, our, friends\n", "line 7 and 1"),
    "row count": (CLEAN + "(4 rows)\n", "line 6: left out as a comment"),
    "comment": (HEADER + FIRST + "# day two, cold\n" + SECOND, "line 4: left out as a comment"),
    "joined files": (HEADER + FIRST + "\ufeff" + HEADER + SECOND, "line 4: left out as a repeat"),
    "remark in the margin": (
        CLEAN.replace("\n", ",\n").replace("5200,south,b,", "5200,south,b,check"),
        "line 4: cells outside",
    ),
}


@pytest.mark.parametrize("text", QUIET.values(), ids=QUIET)
def test_another_saving_gives_the_same_table(tmp_path, text):
    with notices() as said:
        table = read(tmp_path, text)
    assert (table.frame.columns, table.frame.rows(), said) == (NAMES, ROWS, [])


@pytest.mark.parametrize(("text", "notice"), NOTICED.values(), ids=NOTICED)
def test_rows_that_are_not_data_are_left_out_with_a_notice(tmp_path, text, notice):
    with notices() as said:
        table = read(tmp_path, text)
    assert (table.frame.columns, table.frame.rows()) == (NAMES, ROWS)
    assert len(said) == 1
    assert notice in said[0]


@pytest.mark.parametrize(
    "text",
    [
        "size,rating,y\n1,Good,a\n2,Good,b\n4,Poor,a\n5,Average,b\n",
        "size,loss\n1,partial\n2,total\n4,partial\n5,total\n",
        "size,grade\n1,good\n2,good\n4,poor\n5,average\n",
        "kind,size,y\nTotal,1,a\nPart,2,b\nTotal,4,a\nPart,5,b\n",
        "colour,size,y\n#ff0000,1,a\n#00ff00,2,b\n#123456,4,a\n#ABCDEF,5,b\n",
        "size,y\n1,a\n2,b\n3,a\n6,b\n",
        "size,mass,y\n未测,3,a\n2,4,a\n4,8,b\n5,2,b\n",
        "town,size,y\nOslo,1,a\nRome,2,b\nBern,4,a\nNew York,,\n",
        "size,mass,y\n#N/A,3,a\n2,4,a\n#DIV/0!,8,b\n5,2,b\n",
    ],
)
def test_data_that_resembles_a_total_or_a_note_is_kept(tmp_path, text):
    with notices():
        assert len(read(tmp_path, text)) == 4


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("sky,wind,play\nsun,weak,no\nrain,weak,yes\n", ["sky", "wind", "play"]),
        ("sky,play\nsun,no\n", ["sky", "play"]),
        ("Weather\nsky,wind,play\nsun,weak,no\nrain,weak,yes\n", ["sky", "wind", "play"]),
        ("name,2019,2020,y\nA,5,6,u\nB,7,3,u\nC,1,2,v\n", ["name", "2019", "2020", "y"]),
        ("2019,2020,2021\n5,6,0\n7,3,1\n1,2,1\n", ["2019", "2020", "2021"]),
        ("0,1,2\n5.5,6,0\n7,3,1\n1,2,1\n", ["0", "1", "2"]),
        ("400,402,404,y\n.5,.6,.1,u\n.7,.3,.2,u\n.1,.2,.1,u\n", ["400", "402", "404", "y"]),
        ("age,smoker,churn\n3,no,stay\n4,smoker,churn\n5,no,stay\n", ["age", "smoker", "churn"]),
        ("吸烟,性别,结果\n" + "吸烟,男,是\n不吸烟,女,否\n" * 9, ["吸烟", "性别", "结果"]),
        ("0,1,y\n0.5,0.3,u\n0.1,0.8,v\n0.7,0.2,u\n0.4,0.6,v\n", ["0", "1", "y"]),
        ("45,52,68,y\n.1,.5,.3,u\n.2,.4,.6,v\n.1,.5,.3,u\n.2,.4,.6,v\n", ["45", "52", "68", "y"]),
        ("mass,male\n1,male\n2,no\n3,no\n", ["mass", "male"]),
        (",mass,y\n0,5,u\n1,7,v\n", ["index", "mass", "y"]),
        ('"mass" "y"\n"1" 5 "u v"\n"2" 7 "v"\n', ["index", "mass", "y"]),
        ("mass,y\nFiat,5,u\nVolvo,7,v\n", ["index", "mass", "y"]),
        ("   a  b  y\n0  1  2  u\n4  .5  3  v\n7  4  3  v\n", ["index", "a", "b", "y"]),
        ("^a$,*,y\n1,2,u\n3,4,v\n", ["^a$", "*", "y"]),
        ("#,mass,y\n1,5,u\n2,7,v\n", ["#", "mass", "y"]),
        ("# of legs,mass,y\n1,5,u\n2,7,v\n", ["# of legs", "mass", "y"]),
        ("a,a,,a_2,y\n1,2,3,4,u\n5,6,7,8,v\n", ["a", "a_3", "x3", "a_2", "y"]),
        ("id,Size,,y\n,long,wide,\n1,2,3,u\n5,6,7,v\n", ["id", "Size", "wide", "y"]),
        ('"bill\nlength",y\n1,u\n2,v\n', ["bill length", "y"]),
        (
            "bill length  home town  y\n38.4         New York   u\n39  Oslo  v\n",
            ["bill length", "home town", "y"],
        ),
        ("Made by,Ann\n\nmass,y\n1,u\n2,v\n", ["mass", "y"]),
        ("town\nNew York\nOslo\nRome\nSan Jose\nBern\n", ["town"]),
        ("mass\n38,4\n39,7\n", ["mass"]),
    ],
)
def test_header(tmp_path, text, names):
    with notices():
        table = read(tmp_path, text)
    assert table.has_header
    assert table.frame.columns == names


@pytest.mark.parametrize(
    ("text", "width"),
    [
        ("sun,weak,no\nrain,weak,yes\nsun,strong,no\n", 3),
        ("1.5,20,rare\n2.5,22,u\n3.5,21,u\n", 3),
        ("1,2,3\n4,9,7\n5,1,2\n", 3),
        ("2019,2020,u\n2018,2021,v\n2015,2016,v\n", 3),
        (",22,\n1.5,20,u\n2.5,21,v\n", 3),
        ("未测,20,u\n1.5,22,u\n2.5,21,v\n", 3),
        ("1.5,20,u\n", 3),
        ("38,4;3650;u\n39,7;3825;v\n", 3),
        ("1.5,a;b,u\n2.5,c;d,v\n", 3),
        ("2024-01-02 10:00,1,u\n2024-01-03 11:00,2,v\n", 3),
        ("sun,no\nsun,no\nrain,yes\nrain,yes\n", 2),
        ("1\n2\n", 1),
    ],
)
def test_no_header(tmp_path, text, width):
    with notices():
        table = read(tmp_path, text)
    assert table.frame.columns == [f"x{n + 1}" for n in range(width)]
    assert len(table) == text.count("\n")


def test_overrides(tmp_path):
    assert read(tmp_path, "a,b\nc,d\n", header=False).frame.rows() == [("a", "b"), ("c", "d")]
    assert read(tmp_path, "7,3\n1,2\n", header=True).frame.columns == ["7", "3"]
    assert read(tmp_path, "a,b~c\nd,e~f\n", separator="~").frame.rows() == [("d,e", "f")]
    assert read(tmp_path, "色,類\n紅,甲\n".encode("big5"), encoding="big5").frame.columns == [
        "色",
        "類",
    ]


def test_blanks_in_aligned_text_stay_in_their_columns(tmp_path):
    text = (
        "length  mass  岛屿  y\n"
        "  38.4        北岛  a\n"
        "        3825  南岛  b\n"
        "  47.5  5200        b\n"
    )  # fmt: skip
    rows = [(38.4, None, "北岛", "a"), (None, 3825, "南岛", "b"), (47.5, 5200, None, "b")]
    assert read(tmp_path, text).frame.rows() == rows


def test_lines_count_titles_blanks_and_line_breaks_in_cells(tmp_path):
    table = read(tmp_path, 'Title\n\nx,note,y\n1,"two\nlines, ""quoted""",a\n\n2,5" disk,b\n')
    assert table.lines.tolist() == [4, 7]
    assert table.frame["note"].to_list() == ['two\nlines, "quoted"', '5" disk']


def test_backslashes_may_escape_quotes(tmp_path):
    table = read(tmp_path, 'x,note,y\n1,"say \\"hi, you\\" now",a\n2,no,b\n')
    assert table.frame["note"][0] == 'say "hi, you" now'


def test_a_short_row_is_padded_with_a_notice(tmp_path):
    with notices() as said:
        table = read(tmp_path, HEADER + FIRST + '1,"2,000"\n' + SECOND)
    assert table.frame.row(2) == (1, 2000, None, None)
    assert "line 4: too few cells" in said[0]


def test_quotes_that_swallow_rows_get_a_notice(tmp_path):
    with notices() as said:
        read(tmp_path, 'x,note,y\n1,a,u\n2,",v\n3,",u\n4,b,v\n')
    assert "line 3: a quoted cell runs over 2 lines" in said[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + FIRST + '1,2,"open,a\n' + SECOND, "line 4: a quote opens"),
        (CLEAN + '1,2,north,"a\n', "line 6: a quote opens"),
        (HEADER + '1,2,"open,a\n' + FIRST + '1,2,"shut",a\n', "line 2: a quote opens"),
        (HEADER + BODY.replace(".", ","), "line 2 has 5 cells where the table has 4"),
        (CLEAN.replace("\n", ",\n").replace("47.5", "47,5"), "line 4 has 6 cells"),
        ("a b y\n1 2 u\n3 v\n4 5 u\n6 7 v\n", "line 3 has fewer cells"),
        (CLEAN * 60 + "1,2,\0,a\n", "line 301 is binary"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\x81\x8d", "line 3 is binary"),
        ("", "is empty"),
        ("\n,,\n", "is empty"),
        (HEADER, "is empty"),
    ],
)
def test_a_broken_file_is_refused_with_the_place(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


def test_a_first_row_that_may_be_names_gets_a_notice(tmp_path):
    with notices() as said:
        table = read(tmp_path, "3,9,kind\n" + "1,2,u\n5,4,v\n" * 3)
    assert len(table) == 7
    assert len(said) == 1 and "line 1: read as data" in said[0]


def test_a_web_page_is_named_as_one(tmp_path):
    with pytest.raises(InputError, match="web page"):
        read(tmp_path, '<table border="1">\n<tr><td>1</td></tr>\n</table>\n')
