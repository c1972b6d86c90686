import numpy as np
import pytest

from nearbayes import InputError
from nearbayes.textbook import autoNorm, classify0, datingClassTest, file2matrix


def test_classify0_on_the_books_first_example():
    group = np.array([[1.0, 1.1], [1.0, 1.0], [0, 0], [0, 0.1]])
    assert classify0([0, 0], group, ["A", "A", "B", "B"], 3) == "B"


def test_classify0_does_not_scale_and_gives_a_plain_label():
    label = classify0(np.zeros((1, 2)), [[0, 60], [1, 40], [1, 100]], [1, 2, 1], 1)
    assert (label, type(label)) == (2, int)


def test_autonorm_survives_a_constant_column():
    scaled, ranges, minimums = autoNorm([[1, 5], [3, 5], [2, 5]])
    assert scaled.tolist() == [[0, 0], [1, 0], [0.5, 0]]
    assert (ranges.tolist(), minimums.tolist()) == ([2, 0], [1, 5])


@pytest.mark.parametrize(
    ("written", "labels"),
    [(["largeDoses", "didntLike"], [3, 1]), (["3", "0"], [3, 0]), (["cat", "dog"], ["cat", "dog"])],
)
def test_file2matrix(tmp_path, written, labels):
    (tmp_path / "rows.txt").write_text("1\t2.5\t{}\n3\t4\t{}\n".format(*written))
    matrix, found = file2matrix(tmp_path / "rows.txt")
    assert (matrix.tolist(), found) == ([[1, 2.5], [3, 4]], labels)


def test_file2matrix_refuses_categories(cases):
    with pytest.raises(InputError, match=r"岛屿.*read_table"):
        file2matrix(cases / "clean.csv")


@pytest.mark.parametrize("name", ["datingTestSet.txt", "datingTestSet2.txt"])
def test_the_dating_test_has_five_errors(shared_data, capsys, name):
    assert datingClassTest(shared_data / "book" / name) == 0.05
    *answers, rate, count = capsys.readouterr().out.splitlines()
    wrong = [n for n, line in enumerate(answers, 1) if line.split(",")[0][-1] != line[-1]]
    assert wrong == [23, 75, 84, 92, 100]
    assert (rate, count) == ("error rate: 0.050000", "errors: 5")
