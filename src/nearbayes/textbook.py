"""The calls of chapter 2 of Peter Harrington's *Machine Learning in Action*, on this library.

The names and arguments are the book's, so a reader's code runs as it is.
"""

import os
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.data.rows import is_constant
from nearbayes.io.options import ReadOptions
from nearbayes.io.reading import read_file
from nearbayes.models.knn.settings import KNNSettings
from nearbayes.pipeline.dataset import from_arrays

__all__ = [
    "autoNorm",
    "classify0",
    "classifyPerson",
    "createDataSet",
    "datingClassTest",
    "file2matrix",
    "handwritingClassTest",
    "img2vector",
]

_SIDE = 32
_LIKING = {1: "not at all", 2: "in small doses", 3: "in large doses"}
_DATING_LABELS = {"didntLike": 1, "smallDoses": 2, "largeDoses": 3}


def createDataSet() -> tuple[np.ndarray, list[str]]:
    """The book's first example: four points, and their labels."""
    return np.array([[1.0, 1.1], [1.0, 1.0], [0.0, 0.0], [0.0, 0.1]]), ["A", "A", "B", "B"]


def classify0(inX: Any, dataSet: Any, labels: Any, k: int) -> Any:
    """The label that the k rows of `dataSet` nearest to `inX` vote for. Nothing is scaled."""
    query = np.reshape(np.asarray(inX), (1, -1))
    if (near := _shortlist(query, dataSet, labels, k)) is not None:
        voters = (
            [labels[row] for row in near] if isinstance(labels, list) else labels[near].tolist()
        )
        if all(voter == voters[0] for voter in voters) and isinstance(voters[0], str | int):
            return voters[0]  # However ties fall, no other label has a vote.
        if (winner := _clear_winner(query, dataSet[near], voters, k)) is not None:
            return winner
    return _classify(query, dataSet, labels, k)[0]


def file2matrix(path: str | os.PathLike[str]) -> tuple[np.ndarray, list[Any]]:
    """A file's numbers, and the labels in its last column. Digits and dating labels are ints."""
    table = read_file(path, ReadOptions()).labelled()
    *features, labels = table.frame.get_columns()
    for column in features:
        if column.dtype != pl.Float64:
            raise InputError(
                say(
                    "Column {name!r} of {path} does not hold numbers, so it has no place in a "
                    "matrix. Use nearbayes.read_table and KNNClassifier, which take categories "
                    "too.",
                    name=column.name,
                    path=path,
                )
            )
    matrix = pl.DataFrame(features).to_numpy(order="c", writable=True)
    texts = labels.to_list()
    if all(text.removeprefix("-").isdecimal() or text in _DATING_LABELS for text in texts):
        return matrix, [_DATING_LABELS.get(text) or int(text) for text in texts]
    return matrix, texts


def autoNorm(dataSet: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each column scaled to 0..1, with the ranges and minimums. A constant column becomes 0."""
    data = np.asarray(dataSet, np.float64)
    minimums, maximums = np.nanmin(data, axis=0), np.nanmax(data, axis=0)
    ranges = maximums - minimums
    return (
        (data - minimums) / np.where(is_constant(minimums, maximums), np.inf, ranges),
        ranges,
        minimums,
    )


def datingClassTest(
    path: str | os.PathLike[str] = "datingTestSet2.txt", hoRatio: float = 0.10, k: int = 3
) -> float:
    """Test on the first `hoRatio` of the rows, printing each answer. Returns the error rate.

    As in the book, the scaling is taken from all the rows, the tested ones too.
    """
    matrix, labels = file2matrix(path)
    scaled, tested = autoNorm(matrix)[0], int(len(labels) * hoRatio)
    if not 0 < tested < len(labels):
        raise InputError(
            say(
                "hoRatio is {horatio}, which holds out {tested} of {count} rows. Give a fraction "
                "that leaves some to test and some to learn from.",
                horatio=hoRatio,
                tested=tested,
                count=len(labels),
            )
        )
    return _marked(_classify(scaled[:tested], scaled[tested:], labels[tested:], k), labels[:tested])


def classifyPerson(path: str | os.PathLike[str] = "datingTestSet2.txt", k: int = 3) -> str:
    """Ask for a person's three figures, then print and return how much they would be liked."""
    games = _ask("Percentage of time spent on video games: ")
    miles = _ask("Frequent flier miles a year: ")
    ice_cream = _ask("Litres of ice cream a year: ")
    classifier = from_arrays(*file2matrix(path)).fit(KNNSettings(k))
    (label,) = classifier.predict([[miles, games, ice_cream]]).tolist()
    verdict = _LIKING.get(label, str(label))
    print(f"You will probably like this person: {verdict}")
    return verdict


def img2vector(filename: str | os.PathLike[str]) -> np.ndarray:
    """A bitmap of 32 lines of 32 digits, as an array of shape (1, 1024)."""
    lines = Path(filename).read_bytes().split()
    if len(lines) != _SIDE or not all(len(line) == _SIDE and line.isdigit() for line in lines):
        raise InputError(
            say("{filename} is not a bitmap of 32 lines with 32 digits in each.", filename=filename)
        )
    return np.frombuffer(b"".join(lines), np.uint8)[None] - float(ord("0"))


def handwritingClassTest(
    trainingDir: str | os.PathLike[str] = "trainingDigits",
    testDir: str | os.PathLike[str] = "testDigits",
    k: int = 3,
) -> float:
    """Read the digits in two folders of files such as 7_12.txt, printing each answer.

    Returns the error rate.
    """
    (rows, labels), (queries, truth) = _bitmaps(trainingDir), _bitmaps(testDir)
    return _marked(_classify(queries, rows, labels, k), truth)


def _ask(question: str) -> float:
    answer = input(question)
    try:
        return float(answer)
    except ValueError:
        raise InputError(say("{answer!r} is not a number.", answer=answer)) from None


def _bitmaps(folder: str | os.PathLike[str]) -> tuple[np.ndarray, list[int]]:
    files = [
        file for file in sorted(Path(folder).glob("*_*.txt")) if file.name.split("_")[0].isdecimal()
    ]
    if not files:
        raise InputError(
            say("{folder} is not a folder of bitmaps with names such as 7_12.txt.", folder=folder)
        )
    return np.vstack(list(map(img2vector, files))), [int(f.name.split("_")[0]) for f in files]


def _marked(predictions: list[Any], labels: list[Any]) -> float:
    errors = 0
    for predicted, label in zip(predictions, labels, strict=True):
        print(f"predicted: {predicted}, true label: {label}")
        errors += predicted != label
    print(f"error rate: {errors / len(labels):f}")
    print(f"errors: {errors}")
    return errors / len(labels)


def _shortlist(query: np.ndarray, rows: Any, labels: Any, k: int) -> np.ndarray | None:
    """Every row that could vote, if the table is plain numbers and one pass can tell.

    A model is worth building for many queries. In the book's loop, each call brings just one.
    """
    plain = (
        type(rows) is np.ndarray
        and rows.ndim == 2
        and {rows.dtype.kind, query.dtype.kind} <= set("iuf")
    )
    if not (plain and isinstance(labels, list | np.ndarray) and np.ndim(labels[:1]) == 1):
        return None
    if not (type(k) is int and 0 < k <= len(rows) == len(labels) and rows.shape[1] == query.size):
        return None
    point, size = query[0].astype(np.float64), 1 + 2**16 // query.size  # Blocks stay in the cache.
    squares, products = np.empty((2, len(rows)))
    with np.errstate(all="ignore"):
        for start in range(0, len(rows), size):
            block = np.asarray(rows[at := slice(start, start + size)], np.float64)
            squares[at], products[at] = np.vecdot(block, block), block @ point
        squares += point @ point
        # A sum of n products errs by at most n x 2^-53 of their sizes' sum, and 2|x.q| <= squares.
        costs, error = squares - 2 * products, squares * (query.size + 3) * 2.0**-51
        # A constant column costs every row alike, so it can only make this list longer. The margin
        # is far above the tie rule's 1e-9.
        reach = np.partition(costs + error, k - 1)[k - 1] * (1 + 1e-6) + 1e-290
        return np.flatnonzero(costs - error <= reach) if np.isfinite(costs.sum()) else None


def _clear_winner(query: np.ndarray, rows: np.ndarray, labels: list[Any], k: int) -> Any:
    """The vote among a shortlist, unless it is tied, which only the whole table can settle."""
    if not all(isinstance(label, str | int) for label in labels):
        return None
    classifier = from_arrays(rows, labels).fit(KNNSettings(k, scale=None))
    shares = classifier.probabilities(query)
    runner_up, best = np.sort(shares[0])[-2:]
    return (
        classifier.classes[classifier.decide(shares)].tolist()[0]
        if best > runner_up + 1e-9
        else None
    )


def _classify(queries: np.ndarray, rows: Any, labels: Any, k: int) -> list[Any]:
    classifier = from_arrays(rows, labels).fit(KNNSettings(n_neighbors=k, scale=None))
    return classifier.predict(queries).tolist()
