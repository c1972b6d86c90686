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
from nearbayes.pipeline.fitted import FittedModel
from nearbayes.pipeline.fitting import ModelSpec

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

_BITMAP_SIDE = 32
_LIKING = {1: "not at all", 2: "in small doses", 3: "in large doses"}
_DATING_LABELS = {"didntLike": 1, "smallDoses": 2, "largeDoses": 3}


def createDataSet() -> tuple[np.ndarray, list[str]]:
    """The book's first example: four points, and their labels."""
    return np.array([[1.0, 1.1], [1.0, 1.0], [0.0, 0.0], [0.0, 0.1]]), ["A", "A", "B", "B"]


def classify0(inX: Any, dataSet: Any, labels: Any, k: int) -> Any:
    """The label that the k rows of `dataSet` nearest to `inX` vote for. Nothing is scaled."""
    query = np.reshape(np.asarray(inX), (1, -1))
    # Building a model pays for many queries, but in the book's loop each call brings just one.
    # So first try to settle the vote among the few rows that could be neighbours.
    if _is_plain_input(query, dataSet, labels, k):
        candidates = _candidate_neighbors(query[0], dataSet, k)
        if candidates is not None:
            if isinstance(labels, list):
                votes = [labels[row] for row in candidates]
            else:
                votes = labels[candidates].tolist()
            winner = _clear_winner(query, dataSet[candidates], votes, k)
            if winner is not None:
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
    minimums = np.nanmin(data, axis=0)
    maximums = np.nanmax(data, axis=0)
    ranges = maximums - minimums
    divisors = np.where(is_constant(minimums, maximums), np.inf, ranges)
    return (data - minimums) / divisors, ranges, minimums


def datingClassTest(
    path: str | os.PathLike[str] = "datingTestSet2.txt", hoRatio: float = 0.10, k: int = 3
) -> float:
    """Test on the first `hoRatio` of the rows, printing each prediction. Returns the error rate.

    As in the book, the scaling is taken from all the rows, the tested ones too.
    """
    matrix, labels = file2matrix(path)
    scaled, _, _ = autoNorm(matrix)
    n_test = int(len(labels) * hoRatio)
    if not 0 < n_test < len(labels):
        raise InputError(
            say(
                "hoRatio is {horatio}, which holds out {tested} of {count} rows. Give a fraction "
                "that leaves some to test and some to learn from.",
                horatio=hoRatio,
                tested=n_test,
                count=len(labels),
            )
        )
    predictions = _classify(scaled[:n_test], scaled[n_test:], labels[n_test:], k)
    return _print_error_rate(predictions, labels[:n_test])


def classifyPerson(path: str | os.PathLike[str] = "datingTestSet2.txt", k: int = 3) -> str:
    """Ask for a person's three figures, then print and return how much they would be liked."""
    games = _ask("Percentage of time spent on video games: ")
    miles = _ask("Frequent flier miles a year: ")
    ice_cream = _ask("Litres of ice cream a year: ")
    matrix, labels = file2matrix(path)
    (label,) = _fit(matrix, labels, KNNSettings(k)).predict([[miles, games, ice_cream]]).tolist()
    verdict = _LIKING.get(label, str(label))
    print(f"You will probably like this person: {verdict}")
    return verdict


def img2vector(filename: str | os.PathLike[str]) -> np.ndarray:
    """A bitmap of 32 lines of 32 digits, as an array of shape (1, 1024)."""
    lines = Path(filename).read_bytes().split()
    if len(lines) != _BITMAP_SIDE or not all(
        len(line) == _BITMAP_SIDE and line.isdigit() for line in lines
    ):
        raise InputError(
            say("{filename} is not a bitmap of 32 lines with 32 digits in each.", filename=filename)
        )
    return np.frombuffer(b"".join(lines), np.uint8)[None] - float(ord("0"))


def handwritingClassTest(
    trainingDir: str | os.PathLike[str] = "trainingDigits",
    testDir: str | os.PathLike[str] = "testDigits",
    k: int = 3,
) -> float:
    """Read the digits in two folders of files such as 7_12.txt, printing each prediction.

    Returns the error rate.
    """
    X_train, y_train = _read_bitmaps(trainingDir)
    X_test, y_test = _read_bitmaps(testDir)
    return _print_error_rate(_classify(X_test, X_train, y_train, k), y_test)


def _ask(question: str) -> float:
    answer = input(question)
    try:
        return float(answer)
    except ValueError:
        raise InputError(say("{answer!r} is not a number.", answer=answer)) from None


def _read_bitmaps(folder: str | os.PathLike[str]) -> tuple[np.ndarray, list[int]]:
    vectors = []
    digits = []
    for path in sorted(Path(folder).glob("*_*.txt")):
        digit = path.name.split("_")[0]
        if digit.isdecimal():
            vectors.append(img2vector(path))
            digits.append(int(digit))
    if not vectors:
        raise InputError(
            say("{folder} is not a folder of bitmaps with names such as 7_12.txt.", folder=folder)
        )
    return np.vstack(vectors), digits


def _print_error_rate(predictions: list[Any], labels: list[Any]) -> float:
    errors = 0
    for predicted, label in zip(predictions, labels, strict=True):
        print(f"predicted: {predicted}, true label: {label}")
        errors += predicted != label
    print(f"error rate: {errors / len(labels):f}")
    print(f"errors: {errors}")
    return errors / len(labels)


def _is_plain_input(query: np.ndarray, rows: Any, labels: Any, k: int) -> bool:
    """Whether the arguments are valid, and are numeric arrays that need no encoding."""
    return (
        type(rows) is np.ndarray
        and rows.ndim == 2
        and rows.dtype.kind in "iuf"
        and query.dtype.kind in "iuf"
        and rows.shape[1] == query.size
        and isinstance(labels, list | np.ndarray)
        and np.ndim(labels[:1]) == 1
        and type(k) is int
        and 0 < k <= len(rows) == len(labels)
    )


def _candidate_neighbors(query: np.ndarray, rows: np.ndarray, k: int) -> np.ndarray | None:
    """Every row that could be among the k nearest, or None if a distance is not finite.

    It uses |x - q|^2 = |x|^2 + |q|^2 - 2 x.q, with a bound on the rounding error.
    """
    query = query.astype(np.float64)
    chunk_size = 1 + 2**16 // query.size  # A chunk stays in the cache.
    squared_norms = np.empty(len(rows))
    products = np.empty(len(rows))
    with np.errstate(all="ignore"):
        for start in range(0, len(rows), chunk_size):
            chunk = slice(start, start + chunk_size)
            values = np.asarray(rows[chunk], np.float64)
            squared_norms[chunk] = np.vecdot(values, values)
            products[chunk] = values @ query
        squared_norms += query @ query
        squared_distances = squared_norms - 2 * products
        if not np.isfinite(squared_distances.sum()):
            return None
        # A sum of n products errs by at most n x 2^-53 of their sizes' sum, and 2|x.q| is at most
        # |x|^2 + |q|^2.
        error = squared_norms * (query.size + 3) * 2.0**-51
        # The model ignores a constant column. Here it adds the same to every distance, so it can
        # only lengthen the list. The margin is far above the tie tolerance of 1e-9.
        cutoff = np.partition(squared_distances + error, k - 1)[k - 1] * (1 + 1e-6) + 1e-290
        return np.flatnonzero(squared_distances - error <= cutoff)


def _clear_winner(query: np.ndarray, rows: np.ndarray, labels: list[Any], k: int) -> Any:
    """The vote among the candidates, or None for a tie, which only the whole table can settle."""
    if all(label == labels[0] for label in labels) and isinstance(labels[0], str | int):
        return labels[0]
    if not all(isinstance(label, str | int) for label in labels):
        return None
    fitted = _fit(rows, labels, KNNSettings(k, scale=None))
    probabilities = fitted.responses(query)
    runner_up, best = np.sort(probabilities[0])[-2:]
    if best <= runner_up + 1e-9:
        return None
    return fitted.classes[fitted.decide(probabilities)].tolist()[0]


def _classify(queries: np.ndarray, rows: Any, labels: Any, k: int) -> list[Any]:
    return _fit(rows, labels, KNNSettings(k, scale=None)).predict(queries).tolist()


def _fit(rows: Any, labels: Any, settings: KNNSettings) -> FittedModel:
    return ModelSpec.of(settings).fit(from_arrays(rows, labels), 1)
