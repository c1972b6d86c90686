import shutil

import numpy as np
import pytest

from nearbayes import InputError, KNNClassifier
from nearbayes.textbook import (
    autoNorm,
    classify0,
    classifyPerson,
    createDataSet,
    datingClassTest,
    file2matrix,
    handwritingClassTest,
    img2vector,
)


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
    matrix, result = file2matrix(tmp_path / "rows.txt")
    assert (matrix.tolist(), result) == ([[1, 2.5], [3, 4]], labels)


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


@pytest.mark.parametrize("seed", range(30))
def test_classify0_is_the_classifier_on_tables_full_of_ties(seed):
    random = np.random.default_rng(seed)
    rows = random.integers(3, size=(40, 3)) + 2.0**40 * (seed % 2)
    k = int(random.integers(1, 7))
    labels = random.choice(["a", "b", "c"], 40).tolist()
    queries = rows[:12] + random.integers(-1, 2, (12, 3)) / 2
    expected = KNNClassifier(k, scale=None).fit(rows, labels).predict(queries).tolist()
    assert [classify0(query, rows, labels, k) for query in queries] == expected


def test_the_first_data_set():
    assert classify0([0, 0], *createDataSet(), 3) == "B"


def test_classify_person(tmp_path, monkeypatch, capsys):
    rows = ["40000\t10\t0.5\t3", "41000\t11\t0.9\t3", "5000\t1\t0.4\t2", "70000\t2\t1.0\t1"]
    (tmp_path / "datingTestSet2.txt").write_text("\n".join(rows))
    monkeypatch.chdir(tmp_path)
    answers = iter(["10", "39000", "0.5", "lots"])
    monkeypatch.setattr("builtins.input", lambda question: next(answers))
    assert classifyPerson() == "in large doses"
    assert capsys.readouterr().out.endswith(": in large doses\n")
    with pytest.raises(InputError, match="'lots' is not a number"):
        classifyPerson()


def test_a_bitmap_is_one_row(tmp_path):
    (path := tmp_path / "1_0.txt").write_bytes((b"01" + b"0" * 30 + b"\r\n") * 32)
    assert np.array_equal(img2vector(path), [np.arange(1024) % 32 == 1])
    path.write_text("01\n")
    with pytest.raises(InputError, match="32 lines"):
        img2vector(path)


def test_the_handwriting_test_has_ten_errors(shared_data, tmp_path, capsys):
    shutil.unpack_archive(shared_data / "book" / "digits.zip", tmp_path)
    folders = (next(tmp_path.rglob(name)) for name in ("trainingDigits", "testDigits"))
    assert handwritingClassTest(*folders) == 10 / 946
    assert capsys.readouterr().out.endswith("errors: 10\n")
