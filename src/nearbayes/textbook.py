"""The calls of chapter 2 of Peter Harrington's *Machine Learning in Action*, on this library.

The names and arguments are the book's, so a reader's code runs as it is.
"""

import os
from typing import Any

import numpy as np
import polars as pl

from nearbayes.classifier.training import prepare
from nearbayes.errors import InputError
from nearbayes.knn.settings import KNNSettings
from nearbayes.table.reading import ReadOptions, read_file
from nearbayes.table.rows import is_constant

__all__ = ["autoNorm", "classify0", "datingClassTest", "file2matrix"]

_DATING_LABELS = {"didntLike": 1, "smallDoses": 2, "largeDoses": 3}


def classify0(inX: Any, dataSet: Any, labels: Any, k: int) -> Any:
    """The label that the k rows of `dataSet` nearest to `inX` vote for. Nothing is scaled."""
    return _classify(np.reshape(np.asarray(inX), (1, -1)), dataSet, labels, k)[0]


def file2matrix(path: str | os.PathLike[str]) -> tuple[np.ndarray, list[Any]]:
    """A file's numbers, and the labels in its last column. Digits and dating labels are ints."""
    table = read_file(path, ReadOptions()).labelled()
    *features, labels = table.frame.get_columns()
    for column in features:
        if column.dtype != pl.Float64:
            raise InputError(
                f"Column {column.name!r} of {path} does not hold numbers, so it has no place in a "
                "matrix. Use nearbayes.read_table and KNNClassifier, which take categories too."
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
            f"hoRatio is {hoRatio}, which holds out {tested} of {len(labels)} rows. "
            "Give a fraction that leaves some to test and some to learn from."
        )
    errors = 0
    predictions = _classify(scaled[:tested], scaled[tested:], labels[tested:], k)
    for predicted, label in zip(predictions, labels[:tested], strict=True):
        print(f"predicted: {predicted}, true label: {label}")
        errors += predicted != label
    print(f"error rate: {errors / tested:f}")
    print(f"errors: {errors}")
    return errors / tested


def _classify(queries: np.ndarray, rows: Any, labels: Any, k: int) -> list[Any]:
    classifier = prepare(rows, labels).fit(KNNSettings(n_neighbors=k, scale=None))
    return classifier.predict(queries).tolist()
