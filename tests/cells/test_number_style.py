import numpy as np
import pytest

from nearbayes.cells.number_style import NumberStyle


@pytest.mark.parametrize(
    ("cells", "value", "expected"),
    [
        ({"007": 7, "120": 120}, 45, "045"),
        ({"1,5": 1.5, "2": 2, "3,25": 3.25}, 2.5, "2,5"),
        ({"1.50": 1.5, "2.25": 2.25}, 2, "2.00"),
        ({"$900": 900, "$1,200": 1200}, 1001, "$1,001"),
        ({"1.200,50 €": 1200.5, "3.000,00 €": 3000}, 2500.1, "2.500,10 €"),
        ({"12.5%": 0.125, "7.1%": 0.071}, 0.083, "8.3%"),
        ({"1.5万": 15000, "2.3万": 23000, "800": 800}, 18342, "1.8万"),
        ({"1.5万": 15000, "2.3万": 23000, "800": 800}, 950, "950"),
        ({"(50)": -50, "1": 1}, -2, "(2)"),
        ({"$5": 5}, -2, "-$2"),
        ({"-5 kg": -5}, 2, "2 kg"),
        ({"<5": 5, "9": 9}, 6, "6"),
        ({"1e-7": 1e-7, "3e-7": 3e-7}, 2e-7, "2e-07"),
        ({"1:30": 0.0625, "6:00": 0.25}, 0.07, "1:30"),
        ({}, 1.5, "1.5"),
    ],
)
def test_a_new_number_is_written_like_its_column(cells, value, expected):
    style = NumberStyle(list(cells), np.array(list(cells.values()), float), ".")
    assert style.write(np.array([value], float)) == [expected]
