"""Small tables on which other libraries' nearest neighbours go wrong."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest

from nearbayes import InputError, KNNClassifier

pytestmark = pytest.mark.usefixtures("backend")


def nearest(rows, labels, k=1, **options):
    return KNNClassifier(k, **options).fit(rows, list(labels))


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_rows_at_the_same_distance_share_the_vote(order):
    model = nearest([[(0, 2, 2)[i]] for i in order], ["ABB"[i] for i in order])
    assert model.predict([[1]]) == "B"
    assert model.predict_proba([[1]])[0] == pytest.approx([1 / 3, 2 / 3])


@pytest.mark.parametrize("labels", [("zebra", "moth"), ("ant", "moth")])
def test_a_tied_vote_goes_to_the_nearest_row_however_labels_are_spelled(labels):
    model = nearest([[0], [10]], labels, k=2)
    assert model.predict([[1]]) == labels[0]
    assert model.classes_[model.predict_proba([[1]]).argmax()] == labels[0]


@pytest.mark.parametrize("unit", [1, 10])
def test_scaling_does_not_break_a_tie(unit):
    model = nearest(np.array([[0], [1], [3], [10]]) * unit, "CABC")
    assert model.predict_proba([[2 * unit]])[0] == pytest.approx([0.5, 0.5, 0])


@pytest.mark.parametrize("batch", [1, 200_000])
def test_a_large_offset_does_not_cancel_a_small_difference(batch):
    model = nearest([[0], [1_700_000_000], [1_700_000_003]], "CAB")
    assert set(model.predict(np.full((batch, 1), 1_700_000_002))) == {"B"}


def test_a_constant_column_costs_nothing():
    assert nearest([[7, 0], [7, 10]], "AB").predict([[1e9, 9]]) == "B"


def test_a_tiny_range_is_still_a_range():
    assert nearest([[1e-18, 0], [9e-18, 1], [1e-18, 10]], "ABC").predict([[9e-18, 0]]) == "B"


def test_queries_do_not_leak_into_the_scaling():
    assert nearest([[0, 0], [10, 10]], "AB").predict([[9, 3], [100, 0]])[0] == "B"


@pytest.mark.parametrize("blank", ["?", None, np.nan])
def test_blanks(blank):
    model = nearest([[0, 0], [blank, 1], [10, 10]], "ABC")
    assert list(model.predict([[5, 2], [0, 1], [blank, 9]])) == ["B", "A", "C"]


def test_columns_match_by_name():
    model = nearest(pd.DataFrame({"h": [0, 10], "w": [10, 0]}), "AB")
    assert model.predict(pd.DataFrame({"w": [1], "h": [9]})) == "B"


def test_narrow_integers_do_not_wrap():
    assert nearest(np.uint8([[0], [17]]), "AB").predict(np.uint8([[16]])) == "B"


def test_k_above_the_rows_is_an_error_at_fit():
    with pytest.raises(InputError, match=r"is 5.*only 3"):
        nearest([[1], [2], [3]], "ABA", k=5)


def test_huge_groups_of_repeated_rows():
    values = np.arange(150_000) % 3
    model = KNNClassifier().fit(values[:, None], values)
    assert (model.predict(values[:30, None]) == values[:30]).all()


def test_leave_one_out_excludes_a_row_by_its_number():
    distances, neighbors = nearest([[1], [1], [9]], "ABA").kneighbors()
    assert (neighbors.tolist(), distances.tolist()) == ([[1], [0], [0]], [[0], [0], [1]])


def test_neighbours_are_numbered_as_in_a_table_with_unlabelled_rows():
    with pytest.warns(UserWarning, match="1 of 3 rows, which have no label"):
        model = nearest([[0], [5], [9]], [None, "A", "B"])
    assert model.kneighbors([[0]], 2, return_distance=False).tolist() == [[1, 2]]


def test_class_weights_go_by_label():
    model = nearest([[0], [1], [2]], [7, 7, 3], k=3, class_weight={3: 6})
    assert model.predict_proba([[0]])[0] == pytest.approx([0.75, 0.25])
    with pytest.raises(InputError, match="'3', which is not a class"):
        nearest([[0], [1], [2]], [7, 7, 3], class_weight={"3": 6})


def test_the_chosen_k_is_reported():
    rows = np.random.default_rng(0).normal(size=(60, 2))
    chosen = KNNClassifier("auto").fit(rows, rows[:, 0] > 0)
    fixed = KNNClassifier(chosen.n_neighbors_).fit(rows, rows[:, 0] > 0)
    assert (chosen.predict_proba(-rows) == fixed.predict_proba(-rows)).all()
