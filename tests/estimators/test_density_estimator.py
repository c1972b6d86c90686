import numpy as np
import pandas as pd
import pytest

from nearbayes import InputError, KNNDensity


def test_on_a_line_the_density_is_k_over_n_times_twice_the_radius():
    model = KNNDensity(2).fit([[0], [1], [4], [10]])
    assert np.exp(model.score_samples([[2], [9]])) == pytest.approx([2 / (4 * 4), 2 / (4 * 10)])


def test_columns_match_by_name():
    frame = pd.DataFrame({"a": [0, 1, 5], "b": [10, 30, 20]})
    model = KNNDensity(2).fit(frame)
    assert model.score(frame[["b", "a"]]) == model.score(frame)


def test_a_blank_is_refused():
    with pytest.raises(InputError, match="Row 1 of column 'x1' is blank"):
        KNNDensity(1).fit([[0], [1]]).score_samples([[0], [None]])
