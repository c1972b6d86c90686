"""Spooling batches to a temporary file, so that memory holds one at a time."""

import io
import pickle
from collections.abc import Iterator
from typing import IO, Any

import numpy as np
import polars as pl


def write_item(item: object, file: IO[bytes]) -> None:
    _Pickler(file, pickle.HIGHEST_PROTOCOL).dump(item)


def read_items(file: IO[bytes], count: int, start: int = 0) -> Iterator[Any]:
    """Read `count` items from the offset `start`. Others may use the file between two items."""
    for _ in range(count):
        file.seek(start)
        item = pickle.load(file)
        start = file.tell()
        yield item


class _Pickler(pickle.Pickler):
    """Frames go in Arrow's own layout, which is ten times quicker than polars' pickles."""

    def reducer_override(self, item: Any) -> Any:
        if type(item) is np.ndarray and _is_range(item):  # as line and row numbers mostly are
            return np.arange, (item[0], item[-1] + 1)
        if type(item) is pl.Series:
            return pl.DataFrame.to_series, (item.to_frame(),)
        if type(item) is not pl.DataFrame or not item.width:
            return NotImplemented
        buffer = io.BytesIO()
        item.write_ipc_stream(buffer, compat_level=pl.CompatLevel.newest())
        return pl.read_ipc_stream, (buffer.getvalue(),)


def _is_range(array: np.ndarray) -> bool:
    if array.dtype != np.int64 or array.ndim != 1 or len(array) < 2:
        return False
    return bool((np.diff(array) == 1).all())
