"""pandas and polars frames, whose declared types decide each column's kind."""

import sys
from abc import abstractmethod
from collections.abc import Iterable
from datetime import time, timedelta
from typing import Any

import numpy as np
import polars as pl

from nearbayes.cells.conventions import Conventions
from nearbayes.cells.enums import factorize_enum
from nearbayes.cells.unparsed import UnparsedCells
from nearbayes.core.codes import BLANK
from nearbayes.core.errors import InputError, notify
from nearbayes.core.forks import require_polars
from nearbayes.core.messages import say
from nearbayes.core.messages.wording import column_kind
from nearbayes.data.factors import Factors, factorize_items, factorize_numbers
from nearbayes.data.schema import Column, ColumnKind, Kind, Schema
from nearbayes.data.sources.base import MICROSECONDS_PER_DAY, Source
from nearbayes.data.sources.objects import (
    ObjectColumn,
    advice_on_word_lists,
    parse_columns,
    too_large_error,
)
from nearbayes.data.sources.origin import Origin
from nearbayes.data.vector_detection import holds_vectors

# By NumPy's letter for a type, and by pandas's word for what a column of objects holds.
_PANDAS_KINDS: dict[str, Kind] = {
    **dict.fromkeys(["i", "u", "f", "m", "integer", "floating", "decimal"], "number"),
    **dict.fromkeys(["mixed-integer-float", "integer-na", "empty", "time", "timedelta"], "number"),
    **dict.fromkeys(["M", "date", "datetime", "datetime64"], "date"),
}
_POLARS_NUMERIC = {
    pl.Float64,
    pl.Float32,
    pl.Int64,
    pl.Int32,
    pl.Int16,
    pl.Int8,
    pl.UInt32,
    pl.UInt8,
}
_MIN_COLUMNS_TO_TAKE = 12  # pandas's `take` has a high fixed cost on a frame of mixed types.
_PROBED_CELLS = 1000


def is_pandas(value: object, class_name: str) -> bool:
    """Asked without importing pandas: whoever holds one of its objects has imported it."""
    return isinstance(value, getattr(sys.modules.get("pandas"), class_name, ()))


def is_number_list(dtype: pl.DataType) -> bool:
    return isinstance(dtype, pl.List | pl.Array) and dtype.inner.is_numeric()


def factorize_polars(series: pl.Series) -> tuple[np.ndarray, list[Any]]:
    """An index for each cell, or BLANK, and the distinct values."""
    require_polars()
    if series.dtype == pl.Object:
        return factorize_items(series.to_list())
    if series.dtype == pl.Enum:
        return factorize_enum(series)
    if series.dtype.is_float():
        series = series.fill_nan(None)
    values = series.drop_nulls().unique()
    if values.is_empty():
        return np.full(len(series), BLANK, np.int32), []
    if series.dtype == pl.String:
        indices = series.cast(pl.Enum(values)).to_physical().cast(pl.Int32).fill_null(BLANK)
    else:
        codes = pl.int_range(len(values), dtype=pl.Int32, eager=True)
        indices = series.replace_strict(values, codes, default=BLANK, return_dtype=pl.Int32)
    return indices.to_numpy(), values.to_list()


class FrameSource(Source):
    """A frame's numeric columns are read as one block, and the others one at a time."""

    is_numeric: list[bool]  # for each column, whether it has a NumPy type of number
    origin: Origin | None = None  # if the frame came from `read_table`

    def _read_origin(self, frame: Any) -> None:
        origin = Origin.carried_by(frame)
        if origin:
            self.origin = origin.without_converted_units(frame)
            self.conventions = self.origin.conventions

    @abstractmethod
    def block(self, positions: list[int]) -> np.ndarray:
        """Numeric columns, in any type and memory order."""

    @abstractmethod
    def column_kind(self, position: int) -> Kind: ...

    @abstractmethod
    def column_numbers(self, position: int) -> np.ndarray:
        """Any other column of numbers or dates. Dates and durations are in days."""

    @abstractmethod
    def factorize(self, position: int) -> tuple[np.ndarray, list[Any]]: ...

    @abstractmethod
    def may_hold_lists(self, position: int) -> bool: ...

    def kinds(self) -> list[ColumnKind]:
        kinds: list[ColumnKind] = []
        for position, is_numeric in enumerate(self.is_numeric):
            if is_numeric:
                kinds.append("number")
            elif self.may_hold_lists(position) and holds_vectors(self.cells(position)):
                kinds.append("vector")
            else:
                kinds.append(self.column_kind(position))
        return kinds

    def numbers(self, positions: list[int], schema: Schema) -> np.ndarray:
        if self.origin:
            self.origin.check_against(schema.conventions)
        columns = schema.number_columns
        in_block = [
            self.is_numeric[position] and column.kind == "number"
            for position, column in zip(positions, columns, strict=True)
        ]
        if all(in_block):
            return np.ascontiguousarray(self.block(positions), np.float64)
        numbers = np.empty((self.height, len(positions)))
        if any(in_block):
            numbers[:, in_block] = self.block(np.compress(in_block, positions).tolist())

        to_parse = {}
        for index, (position, column) in enumerate(zip(positions, columns, strict=True)):
            if in_block[index]:
                continue
            if self.column_kind(position) == column.kind:
                numbers[:, index] = self.column_numbers(position)
            else:  # Another library may have left as text what the model knows as numbers or dates.
                indices, cells = self.factorize(position)
                to_parse[index] = ObjectColumn(column, cells, indices)
        parsed = parse_columns(list(to_parse.values()), schema.conventions)
        for index, (values, unparsed) in zip(to_parse, parsed, strict=True):
            numbers[:, index] = values
            if unparsed:
                _report_unparsed(columns[index], values, unparsed)
        return numbers

    def factors(self, positions: list[int], schema: Schema, threads: int) -> Factors:
        block = self.uniform_block(positions)
        if block is not None:
            return factorize_numbers(block, threads)
        return Factors.stack([self.factorize(position) for position in positions])


def _report_unparsed(column: Column, values: np.ndarray, unparsed: UnparsedCells) -> None:
    """A few words are typos, and get a notice. A column of nothing else is the wrong column."""
    if np.isnan(values).all() and (unparsed.count > 1 or len(values) == 1):
        raise InputError(
            say(
                "Column {column!r} holds {cell!r}, but the model knows it as a {kind} column. "
                "Convert it, or fit again with it in `categorical`.",
                column=column.name,
                cell=unparsed.words[0],
                kind=column_kind(column.kind),
            )
        )
    notify(unparsed.notice(column.name))


class PandasSource(FrameSource):
    def __init__(self, frame: Any) -> None:
        self.frame = frame
        self.height, self.width = frame.shape
        labels = frame.columns.tolist()
        self.names = tuple(map(str, labels))
        self.named = any(isinstance(label, str | tuple) for label in labels)
        are_distinct_texts = len({label for label in labels if type(label) is str}) == self.width
        self._labels = labels if are_distinct_texts else None
        self.dtypes = frame.dtypes.tolist()
        self.is_numeric = [_is_numpy_type(dtype, "iuf") for dtype in self.dtypes]
        self._read_origin(frame)

    def block(self, positions: list[int]) -> np.ndarray:
        if positions == list(range(self.width)):
            return self.frame.to_numpy()
        if len(positions) < _MIN_COLUMNS_TO_TAKE:
            return np.stack([self._column(position).to_numpy() for position in positions], axis=1)
        return self.frame.take(positions, axis=1).to_numpy()

    def column_kind(self, position: int) -> Kind:
        dtype = self.dtypes[position]
        if dtype.kind == "c":
            raise InputError(
                say(
                    "Complex data not supported, in column {column!r}.", column=self._name(position)
                )
            )
        if _is_numpy_type(dtype, "O"):
            inferred = sys.modules["pandas"].api.types.infer_dtype(self._column(position))
            return _PANDAS_KINDS.get(inferred, "category")
        if dtype.name.startswith(("decimal", "time32", "time64")):
            return "number"
        return _PANDAS_KINDS.get(dtype.kind, "category")

    def column_numbers(self, position: int) -> np.ndarray:
        series = self._column(position)
        if self.column_kind(position) == "date":
            dates = sys.modules["pandas"].to_datetime(series, utc=True).dt.tz_localize(None)
            spans = dates.to_numpy("datetime64[us]") - np.datetime64(0, "us")
        elif series.dtype.kind == "m":
            spans = series.astype("timedelta64[us]").to_numpy()
        elif isinstance(next(iter(series.dropna()), None), time | timedelta):
            column = Column(self._name(position), "number")
            [(days, _)] = parse_columns([ObjectColumn(column, series.tolist())], Conventions())
            return days
        else:
            try:
                return series.to_numpy(np.float64, na_value=np.nan)
            except OverflowError:
                raise too_large_error(self._name(position)) from None
        return spans / np.timedelta64(MICROSECONDS_PER_DAY, "us")

    def uniform_block(self, positions: list[int]) -> np.ndarray | None:
        dtype, *others = {self.dtypes[position] for position in positions}
        is_uniform = not others and _is_numpy_type(dtype, "biuf")
        return self.block(positions) if is_uniform else None

    def factorize(self, position: int) -> tuple[np.ndarray, list[Any]]:
        cells = self._column(position).array
        try:
            if cells.dtype.name == "object" or getattr(cells.dtype, "storage", "") == "python":
                return _factorize_objects(np.asarray(cells))
            indices, values = cells.factorize()
        except (TypeError, NotImplementedError):
            raise _nested_error(self._name(position), cells) from None
        return indices, values.tolist()

    def may_hold_lists(self, position: int) -> bool:
        dtype = self.dtypes[position]
        return _is_numpy_type(dtype, "O") or "list<" in dtype.name  # as pyarrow names its types

    def cells(self, position: int) -> Iterable[Any]:
        return self._column(position).to_numpy(object)

    def _name(self, position: int) -> str:
        return str(self.frame.columns[position])

    def _column(self, position: int) -> Any:
        if self._labels:  # A label finds its column in half the time that `iloc` takes.
            return self.frame[self._labels[position]]
        return self.frame.iloc[:, position]


class PolarsSource(FrameSource):
    def __init__(self, frame: pl.DataFrame) -> None:
        require_polars()
        self.frame = frame
        self.dtypes = frame.dtypes
        self.height, self.width = frame.shape
        self.names = tuple(frame.columns)
        self.named = True
        self.is_numeric = [type(dtype) in _POLARS_NUMERIC for dtype in self.dtypes]
        self._read_origin(frame)

    def block(self, positions: list[int]) -> np.ndarray:
        is_whole_frame = positions == list(range(self.width))
        return (self.frame if is_whole_frame else self.frame[:, positions]).to_numpy()

    def column_kind(self, position: int) -> Kind:
        dtype = self.dtypes[position]
        if dtype in (pl.Date, pl.Datetime):
            return "date"
        is_number = dtype.is_numeric() or dtype in (pl.Duration, pl.Time, pl.Null)
        return "number" if is_number else "category"

    def column_numbers(self, position: int) -> np.ndarray:
        series = self.frame.to_series(position)
        if series.dtype in (pl.Duration, pl.Time):
            microseconds = series.cast(pl.Duration("us")).dt.total_microseconds()
            return microseconds.to_numpy() / MICROSECONDS_PER_DAY
        if series.dtype.is_temporal():
            return series.dt.epoch("us").to_numpy() / MICROSECONDS_PER_DAY
        return series.cast(pl.Float64).to_numpy()

    def factorize(self, position: int) -> tuple[np.ndarray, list[Any]]:
        series = self.frame.to_series(position)
        if series.dtype.is_nested():
            raise _nested_error(series.name, series.head(100).to_list())
        return factorize_polars(series)

    def may_hold_lists(self, position: int) -> bool:
        return self.dtypes[position] in (pl.List, pl.Array, pl.Object)

    def cells(self, position: int) -> Iterable[Any]:
        series = self.frame.to_series(position)
        if is_number_list(series.dtype):
            return series.cast(pl.List(pl.Float64)).to_numpy()
        return series.to_list()


def _is_numpy_type(dtype: Any, kinds: str) -> bool:
    """pandas's own types have a `kind` too, but NumPy cannot hold their blanks."""
    return isinstance(dtype, np.dtype) and dtype.kind in kinds


def _factorize_objects(cells: np.ndarray) -> tuple[np.ndarray, list[Any]]:
    factorize = sys.modules["pandas"].factorize
    # From a file, equal strings are mostly one object, and addresses hash ten times faster.
    if len(cells) < _PROBED_CELLS or len(set(map(id, cells[:_PROBED_CELLS]))) > _PROBED_CELLS // 2:
        indices, values = factorize(cells)
        return indices, values.tolist()
    by_address, addresses = factorize(np.frombuffer(cells.tobytes(), np.intp))
    representatives = np.empty(len(addresses), np.intp)
    representatives[by_address] = np.arange(len(cells))
    indices, values = factorize(cells[representatives])
    return indices[by_address], values.tolist()


def _nested_error(name: str, cells: Iterable[Any]) -> InputError:
    return InputError(
        say("Column {name!r} holds lists or records. Split it into columns, or drop it.", name=name)
        + advice_on_word_lists(cells)
    )


def as_pandas(frame: pl.DataFrame) -> Any:
    """Without pyarrow, which `to_pandas` needs."""
    import pandas as pd

    return pd.DataFrame({column.name: column.to_numpy() for column in frame})
