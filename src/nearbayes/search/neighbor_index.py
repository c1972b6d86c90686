"""The public search class, for plain arrays of numbers."""

from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.core.threads import thread_count
from nearbayes.search import cosine
from nearbayes.search.index import ExactIndex

METRICS = ("euclidean", "manhattan", "cosine")
_LARGE_TABLE_CELLS = 2**15


class NeighborIndex:
    """Exact nearest-neighbour search among the rows of `X`, in their own units.

    `metric` is "euclidean", "manhattan" or "cosine". The last is 1 - cosine, and puts a row of
    zeros at distance 1 from every row. `n_jobs` is the number of threads, or -1 for all.
    The index keeps its own copy of the rows. Two frames' columns are matched by name.
    """

    def __init__(self, X: ArrayLike, *, metric: str = "euclidean", n_jobs: int | None = -1) -> None:
        if metric not in METRICS:
            raise InputError(
                say(
                    "metric is {metric!r}. Use 'euclidean', 'manhattan' or 'cosine'.", metric=metric
                )
            )
        self._threads = thread_count(n_jobs)
        points = _as_matrix(X, "X")
        if not points.size:
            raise InputError(
                say(
                    "X has shape {shape}. Give at least one row and one column.", shape=points.shape
                )
            )
        _check_finite(points, "X", allow_nan=False)
        self._n_rows, self._n_columns = points.shape
        self._names = _column_names(X)
        self._is_cosine = metric == "cosine"
        if self._is_cosine:
            self._index = ExactIndex(cosine.as_points(points), copy=False)
        else:
            self._index = ExactIndex(points, manhattan=metric == "manhattan")

    def search(self, Q: ArrayLike, k: int) -> tuple[np.ndarray, np.ndarray]:
        """The distances and row numbers of the `k` rows nearest to each row of `Q`.

        They are ordered by distance, then row number. A NaN in a query skips that column,
        except under "cosine", where it counts as 0.
        """
        # The full checks take longer than a few queries in a few columns do.
        fast_nearest = self._index.fast_nearest
        if fast_nearest and not self._is_cosine and type(Q) is np.ndarray and type(k) is int:
            is_valid = Q.dtype.char in "fd" and Q.shape[1:] == (self._n_columns,)
            if is_valid and 0 < k <= self._n_rows and (result := fast_nearest(Q, k, self._threads)):
                return result
        if isinstance(k, bool) or not isinstance(k, int | Integral) or not 1 <= k <= self._n_rows:
            raise InputError(
                say(
                    "k is {k!r}. Give a whole number from 1 to {n_rows}, the number of rows in the "
                    "index.",
                    k=k,
                    n_rows=self._n_rows,
                )
            )
        queries = self._read_queries(Q)
        if self._is_cosine:
            queries = cosine.as_queries(queries)
        distances, rows = self._index.nearest(queries, int(k), self._threads)
        if self._is_cosine:
            distances = cosine.from_euclidean(distances)
        return distances, rows

    def _read_queries(self, Q: ArrayLike) -> np.ndarray:
        """A checked matrix of floats, with its columns in the order of the index."""
        queries = _as_matrix(Q, "Q")
        if queries.shape[1] != self._n_columns:
            raise InputError(
                say(
                    "Q has {n_given} columns, but the index has {n_expected}. Give the same "
                    "columns.",
                    n_given=queries.shape[1],
                    n_expected=self._n_columns,
                )
            )
        names = _column_names(Q) if self._names else []
        if names and names != self._names:
            if sorted(names) != sorted(self._names):
                raise InputError(
                    say(
                        "Q has the columns {given}. Give {expected}, or an array.",
                        given=names,
                        expected=self._names,
                    )
                )
            queries = queries.take([names.index(name) for name in self._names], axis=1)
        _check_finite(queries, "Q", allow_nan=True)
        return queries


def _column_names(values: ArrayLike) -> list[str]:
    """A frame's column names, or none if its columns are only numbered."""
    names = getattr(values, "column_names", getattr(values, "columns", ()))
    return list(names) if all(isinstance(name, str) for name in names) else []


def _as_matrix(values: ArrayLike, name: str) -> np.ndarray:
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


def _check_finite(array: np.ndarray, name: str, *, allow_nan: bool) -> None:
    if array.size > _LARGE_TABLE_CELLS:
        with np.errstate(all="ignore"):  # One quick pass clears nearly every large table.
            if np.isfinite(np.einsum("ij->", array)):
                return
    invalid = np.isinf(array) if allow_nan else ~np.isfinite(array)
    if np.count_nonzero(invalid):
        row, column = np.argwhere(invalid)[0]
        value = "NaN" if np.isnan(array[row, column]) else "infinity"
        raise InputError(
            say(
                "{name} has {value} in row {row}, column {column}. Give a finite number.",
                name=name,
                value=value,
                row=row,
                column=column,
            )
        )
