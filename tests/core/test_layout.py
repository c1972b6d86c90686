import pytest
from rich.cells import cell_len

from nearbayes.core.messages import layout


def test_chinese_lines_up():
    lines = layout.table(["病", "rows"], [["脑震荡", "2"], ["flu", "10"]], "<>")
    assert lines == ["病      rows", "脑震荡     2", "flu       10"]


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("[bold]$5-$10 <b>", "[bold]$5-$10 <b>"),
        ("\x1b[31mred", r"\x1b[31mred"),
        ("two\nlines\r", r"two\nlines\r"),
        ("\x9b2J\u202e", r"\x9b2J\u202e"),
    ],
)
def test_nothing_a_terminal_obeys_gets_through(text, shown):
    assert layout.printable(text) == shown


def test_a_wide_table_continues_below_and_loses_no_cell():
    figures = [str(n) for n in range(100, 130)]
    lines = list(layout.wide_table(["类", *figures], [["甲", *figures]], width=40))
    assert max(map(cell_len, lines)) <= 40
    assert [cell for line in lines if "甲" in line for cell in line.split()[1:]] == figures


def test_clipping_and_wrapping_count_cells():
    assert layout.clip("建筑工人", 6) == "建筑…"
    assert layout.clip("建筑工人", 8) == "建筑工人"
    assert layout.wrap("one two three", 8) == ["one two", "three"]
    assert layout.wrap("一二三，四", 6) == ["一二", "三，四"]


def test_a_score_is_not_rounded_to_perfection():
    shares = [1, 0.9999, 0.95, 0.0001, 0, float("nan")]
    assert list(map(layout.percent, shares)) == ["100.0%", ">99.9%", "95.0%", "<0.1%", "0.0%", "-"]


@pytest.mark.parametrize(
    ("value", "like", "text"),
    [
        (184250.4, None, "184,250"),
        (3.14159, None, "3.142"),
        (9.99999, None, "10"),
        (0.00012341, None, "0.0001234"),
        (-0.0, None, "0"),
        (3e20, None, "3.000e+20"),
        (2e-9, 5e-9, "2.000e-09"),
        (-0.001, 12.3, "0.00"),
        (2.5, 12.3, "2.50"),
        (-1200.4, 2e5, "-1,200"),
    ],
)
def test_an_amount_has_digits_that_suit_its_size(value, like, text):
    assert layout.amount(value, like) == text
