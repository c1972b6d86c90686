import numpy as np
import pytest

from nearbayes import InputError
from nearbayes.cells.names import column_positions, find_columns, match_columns
from nearbayes.core.codes import UNSEEN
from nearbayes.data.schema import Column, sorted_levels


@pytest.mark.parametrize(
    ("wanted", "present"),
    [("体重(g)", "体重（g）"), ("Mass (g)", "mass（ｇ）"), ("age", " AGE\u3000"), ("x1", "Ｘ１")],
)
def test_names_match_across_case_spaces_and_width(wanted, present):
    assert match_columns([wanted], ["other", present]) == {wanted: present}


def test_an_exact_name_wins_and_is_not_used_twice():
    assert find_columns(["a", "A"], ["A", "a"]) == {"a": "a", "A": "A"}
    assert find_columns(["a", "A"], ["A"]) == {"A": "A"}


def test_a_name_that_could_mean_two_columns_is_an_error():
    with pytest.raises(InputError, match="Did you mean 'AGE' or 'Age'"):
        match_columns(["age"], ["AGE", "Age"])


def test_an_absent_column_suggests_the_nearest_spare_name():
    with pytest.raises(InputError, match=r"no column 'width_a' in new.csv. Did you mean 'widht_a'"):
        match_columns(["width_a", "width_b"], ["width_b", "widht_a"], where="new.csv")


@pytest.mark.parametrize(
    ("levels", "value", "code"),
    [
        (("Blue", "Red"), " ＲＥＤ ", 1),
        (("RED", "red"), "red", 1),
        (("RED", "red"), "Red", UNSEEN),
        (("2", "3"), 3.0, 1),
        (("2", "3"), "3.0", 1),
        (("007", "8"), 7, 0),
        (("007", "07"), 7, UNSEEN),
        (("007", "8"), "7", UNSEEN),
        (("1.50", "2"), 1.5, 0),
        (("FALSE", "TRUE"), True, 1),
        (("False", "True"), 0.0, 0),
        (("2024-01-31",), "2024-01-31 00:00:00", 0),
        (("9007199254740993",), 9007199254740992, UNSEEN),
    ],
)
def test_values_match_levels_only_where_unambiguous(levels, value, code):
    assert Column("c", "category", levels).matcher.code(value) == code


def test_whole_numbers_sort_by_value():
    assert sorted_levels(["b", "10", "2", "A"]) == ("2", "10", "A", "b")


@pytest.mark.parametrize(
    "chosen", [["a", "C"], [0, -1], np.array([0, 2]), [True, False, True], ("a", 2)]
)
def test_columns_are_chosen_by_name_position_or_mask(chosen):
    assert column_positions(chosen, ["a", "b", "c"], "categorical") == {0, 2}


@pytest.mark.parametrize("chosen", [[3], ["z"], [True], True, [0.5]])
def test_a_bad_choice_of_columns_names_its_argument(chosen):
    with pytest.raises(InputError, match="categorical"):
        column_positions(chosen, ["a", "b", "c"], "categorical")
