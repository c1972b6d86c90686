"""The public face of the search, for plain arrays of numbers."""

from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.core.threads import thread_count
from nearbayes.search import cosine
from nearbayes.search.index import ExactIndex

METRICS = ("euclidean", "manhattan", "cosine")
_MANY_CELLS = 2**15


class NeighborIndex:
    """Exact nearest-neighbour search among the rows of `X`, in their own units.

    `metric` is "euclidean", "manhattan" or "cosine". The last is 1 - cosine, and puts a row of
    zeros at distance 1 from every row. `n_jobs` is the number of threads, or -1 for all.
    The index keeps its own copy of the rows. Two frames' columns are matched by name.
    """

    _by_angle = False  # For an index that was pickled before there was a choice.

    def __init__(self, X: ArrayLike, *, metric: str = "euclidean", n_jobs: int | None = -1) -> None:
        if metric not in METRICS:
            raise InputError(
                say(
                    "metric is {metric!r}. Use 'euclidean', 'manhattan' or 'cosine'.", metric=metric
                )
            )
        self._threads = thread_count(n_jobs)
        points = _matrix(X, "X")
        if not points.size:
            raise InputError(
                say(
                    "X has shape {shape}. Give at least one row and one column.", shape=points.shape
                )
            )
        _refuse(points, "X", allow_nan=False)
        self._names = _names(X)
        self._by_angle = metric == "cosine"
        points = cosine.as_points(points) if self._by_angle else points
        self._index = ExactIndex(points, manhattan=metric == "manhattan", copy=not self._by_angle)

    def search(self, Q: ArrayLike, k: int) -> tuple[np.ndarray, np.ndarray]:
        """The distances and row numbers of the `k` rows nearest to each row of `Q`.

        They are ordered by distance, then row number. A NaN in a query skips that column,
        except under "cosine", where it counts as 0.
        """
        (rows, columns), at_once = self._index.shape, self._index.nearest_at_once
        if self._by_angle:
            columns -= cosine.ADDED_COLUMNS
        elif at_once and type(Q) is np.ndarray and type(k) is int and 0 < k <= rows:
            # The checks below take longer than a few queries in a few columns do.
            usual = Q.dtype.char in "fd" and Q.shape[1:] == (columns,)
            if usual and (answer := at_once(Q, k, self._threads)):
                return answer
        if isinstance(k, bool) or not isinstance(k, int | Integral) or not 1 <= k <= rows:
            raise InputError(
                say(
                    "k is {k!r}. Give a whole number from 1 to {rows}, the rows indexed.",
                    k=k,
                    rows=rows,
                )
            )
        queries = _matrix(Q, "Q").astype(np.float64, copy=False)
        if queries.shape[1] != columns:
            raise InputError(
                say(
                    "Q has {value} columns. Give {columns}, as the index has.",
                    value=queries.shape[1],
                    columns=columns,
                )
            )
        if self._names and (names := _names(Q)) and names != self._names:
            if sorted(names) != sorted(self._names):
                raise InputError(
                    say(
                        "Q has the columns {names}. Give {names2}, or an array.",
                        names=names,
                        names2=self._names,
                    )
                )
            queries = queries.take([names.index(name) for name in self._names], axis=1)
        _refuse(queries, "Q", allow_nan=True)
        queries = cosine.as_queries(queries) if self._by_angle else queries
        distances, numbers = self._index.nearest(queries, int(k), self._threads)
        return cosine.from_euclidean(distances) if self._by_angle else distances, numbers


def _names(values: ArrayLike) -> list[str]:
    """A frame's, unless its columns are only numbered."""
    names = getattr(values, "column_names", getattr(values, "columns", ()))
    return list(names) if all(isinstance(name, str) for name in names) else []


def _matrix(values: ArrayLike, name: str) -> np.ndarray:
    if hasattr(values, "toarray"):
        raise InputError(
            say("{name} is sparse. Use KNNClassifier, or give {name}.toarray().", name=name)
        )
    try:
        array = np.asarray(values)
        if array.dtype.kind in "cmM":
            raise TypeError(f"its type is {array.dtype}")
        array = np.asarray(array, np.float32 if array.dtype == np.float32 else np.float64, "C")
    except (TypeError, ValueError) as problem:
        raise InputError(
            say(
                "{name} is not a table of numbers ({problem}). For text columns use KNNClassifier.",
                name=name,
                problem=problem,
            )
        ) from None
    if array.ndim != 2:
        raise InputError(
            say(
                "{name} has shape {shape}. Give rows and columns: [row] for one row.",
                name=name,
                shape=array.shape,
            )
        )
    return array


def _refuse(array: np.ndarray, name: str, *, allow_nan: bool) -> None:
    if array.size > _MANY_CELLS:
        with np.errstate(all="ignore"):  # One quick pass clears nearly every large table.
            if np.isfinite(np.einsum("ij->", array)):
                return
    wrong = np.isinf(array) if allow_nan else ~np.isfinite(array)
    if np.count_nonzero(wrong):
        row, column = np.argwhere(wrong)[0]
        what = "NaN" if np.isnan(array[row, column]) else "infinity"
        raise InputError(
            say(
                "{name} has {what} in row {row}, column {column}. Give a finite number.",
                name=name,
                what=what,
                row=row,
                column=column,
            )
        )
