"""pandas and polars frames, whose declared types decide each column's kind."""

import sys
from abc import abstractmethod
from collections.abc import Iterable
from datetime import time, timedelta
from typing import Any

import numpy as np
import polars as pl

from nearbayes.cells.column import UnparsedCells
from nearbayes.cells.enums import factorize_enum
from nearbayes.cells.inference import Conventions
from nearbayes.core.codes import BLANK
from nearbayes.core.errors import InputError, notify
from nearbayes.core.forks import require_polars
from nearbayes.core.messages import say
from nearbayes.core.messages.wording import column_kind
from nearbayes.data.factors import Factors, factorize_items, factorize_numbers
from nearbayes.data.schema import Column, Kind, Schema
from nearbayes.data.sources.bags import advice_on_words
from nearbayes.data.sources.base import MICROSECONDS_A_DAY, Source
from nearbayes.data.sources.objects import Unparsed, parse_columns, too_large
from nearbayes.data.sources.origin import Origin

# By NumPy's letter for a type, and by pandas's word for what a column of objects holds.
_PANDAS_KINDS: dict[str, Kind] = {
    **dict.fromkeys(["i", "u", "f", "m", "integer", "floating", "decimal"], "number"),
    **dict.fromkeys(["mixed-integer-float", "integer-na", "empty", "time", "timedelta"], "number"),
    **dict.fromkeys(["M", "date", "datetime", "datetime64"], "date"),
}
_POLARS_PLAIN = {pl.Float64, pl.Float32, pl.Int64, pl.Int32, pl.Int16, pl.Int8, pl.UInt32, pl.UInt8}


def is_pandas(value: object, class_name: str) -> bool:
    """Asked without importing pandas: whoever holds one of its objects has imported it."""
    return isinstance(value, getattr(sys.modules.get("pandas"), class_name, ()))


def factorize_polars(series: pl.Series) -> tuple[np.ndarray, list[Any]]:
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
    plain: list[bool]  # for each column, whether `block` can give it
    origin: Origin | None = None  # if the frame came from `read_table`

    def _recall(self, frame: Any) -> None:
        if origin := Origin.carried_by(frame):
            self.origin = origin.without_rewritten(frame)
            self.conventions = self.origin.conventions

    @abstractmethod
    def block(self, positions: list[int]) -> np.ndarray:
        """Plain columns of numbers, in any type and memory order."""

    @abstractmethod
    def column_kind(self, position: int) -> Kind: ...

    @abstractmethod
    def column_numbers(self, position: int) -> np.ndarray:
        """A column of numbers or dates that is not plain. Dates and durations are in days."""

    @abstractmethod
    def factorize(self, position: int) -> tuple[np.ndarray, list[Any]]: ...

    def kinds(self) -> list[Kind]:
        return [
            "number" if plain else self.column_kind(at) for at, plain in enumerate(self.is_numeric)
        ]

    def numbers(self, positions: list[int], schema: Schema) -> np.ndarray:
        if self.origin:
            self.origin.compare(schema.conventions)
        columns = schema.number_columns
        easy = [
            self.is_numeric[p] and c.kind == "number"
            for p, c in zip(positions, columns, strict=True)
        ]
        if all(easy):
            return np.ascontiguousarray(self.block(positions), np.float64)
        numbers = np.empty((self.height, len(positions)))
        if any(easy):
            numbers[:, easy] = self.block(np.compress(easy, positions).tolist())
        unparsed = {}
        for at, column in enumerate(columns):
            if easy[at]:
                continue
            if self.column_kind(positions[at]) == column.kind:
                numbers[:, at] = self.column_numbers(positions[at])
            else:  # Another library may have left as text what the model knows as numbers or dates.
                indices, cells = self.factorize(positions[at])
                unparsed[at] = Unparsed(column, cells, indices)
        parsed = parse_columns(list(unparsed.values()), schema.conventions)
        for at, (values, strays) in zip(unparsed, parsed, strict=True):
            numbers[:, at] = values
            if strays:
                _tell_or_refuse(columns[at], values, strays)
        return numbers

    def factors(self, positions: list[int], schema: Schema, threads: int) -> Factors:
        if (block := self.uniform_block(positions)) is not None:
            return factorize_numbers(block, threads)
        return Factors.stack([self.factorize(position) for position in positions])


def _tell_or_refuse(column: Column, values: np.ndarray, strays: UnparsedCells) -> None:
    """A few words are typos, but a column of nothing else is the wrong column."""
    if np.isnan(values).all() and (strays.count > 1 or len(values) == 1):
        raise InputError(
            say(
                "Column {column!r} holds {cell!r}, but the model knows it as a {kind} column. "
                "Convert it, or fit again with it in `categorical`.",
                column=column.name,
                cell=strays.words[0],
                kind=column_kind(column.kind),
            )
        )
    notify(strays.notice(column.name))


class PandasSource(FrameSource):
    def __init__(self, frame: Any) -> None:
        self.frame = frame
        self.height, self.width = frame.shape
        labels = frame.columns.tolist()
        self.names = tuple(map(str, labels))
        self.named = any(isinstance(label, str | tuple) for label in labels)
        self.dtypes = frame.dtypes.tolist()
        self.is_numeric = [isinstance(t, np.dtype) and t.kind in "iuf" for t in self.dtypes]
        self._recall(frame)

    def block(self, positions: list[int]) -> np.ndarray:
        if positions == list(range(self.width)):
            return self.frame.to_numpy()
        if len(positions) < 50:  # Taking columns from a mixed frame has a high fixed cost.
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
        if isinstance(dtype, np.dtype) and dtype.kind == "O":
            held = sys.modules["pandas"].api.types.infer_dtype(self._column(position))
            return _PANDAS_KINDS.get(held, "category")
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
            return parse_columns([Unparsed(column, series.tolist())], Conventions())[0][0]
        else:
            try:
                return series.to_numpy(np.float64, na_value=np.nan)
            except OverflowError:
                raise too_large(self._name(position)) from None
        return spans / np.timedelta64(MICROSECONDS_A_DAY, "us")

    def uniform_block(self, positions: list[int]) -> np.ndarray | None:
        dtype, *others = {self.dtypes[position] for position in positions}
        uniform = not others and isinstance(dtype, np.dtype) and dtype.kind in "biuf"
        return self.block(positions) if uniform else None

    def factorize(self, position: int) -> tuple[np.ndarray, list[Any]]:
        cells = self._column(position).array
        try:
            if cells.dtype.name == "object" or getattr(cells.dtype, "storage", "") == "python":
                return _factorize_objects(np.asarray(cells))
            indices, values = cells.factorize()
        except (TypeError, NotImplementedError):
            raise _nested(self._name(position), cells) from None
        return indices, values.tolist()

    def _name(self, position: int) -> str:
        return str(self.frame.columns[position])

    def _column(self, position: int) -> Any:
        return self.frame.iloc[:, position]


class PolarsSource(FrameSource):
    def __init__(self, frame: pl.DataFrame) -> None:
        require_polars()
        self.frame, self.dtypes = frame, frame.dtypes
        self.height, self.width = frame.shape
        self.names, self.named = tuple(frame.columns), True
        self.is_numeric = [type(dtype) in _POLARS_PLAIN for dtype in self.dtypes]
        self._recall(frame)

    def block(self, positions: list[int]) -> np.ndarray:
        whole = positions == list(range(self.width))
        return (self.frame if whole else self.frame[:, positions]).to_numpy()

    def column_kind(self, position: int) -> Kind:
        dtype = self.dtypes[position]
        if dtype in (pl.Date, pl.Datetime):
            return "date"
        counted = dtype.is_numeric() or dtype in (pl.Duration, pl.Time, pl.Null)
        return "number" if counted else "category"

    def column_numbers(self, position: int) -> np.ndarray:
        series = self.frame.to_series(position)
        if series.dtype in (pl.Duration, pl.Time):
            return (
                series.cast(pl.Duration("us")).dt.total_microseconds().to_numpy()
                / MICROSECONDS_A_DAY
            )
        if series.dtype.is_temporal():
            return series.dt.epoch("us").to_numpy() / MICROSECONDS_A_DAY
        return series.cast(pl.Float64).to_numpy()

    def factorize(self, position: int) -> tuple[np.ndarray, list[Any]]:
        series = self.frame.to_series(position)
        if series.dtype.is_nested():
            raise _nested(series.name, series.head(100).to_list())
        return factorize_polars(series)


def _factorize_objects(cells: np.ndarray) -> tuple[np.ndarray, list[Any]]:
    factorize = sys.modules["pandas"].factorize
    # From a file, equal strings are mostly one object, and addresses hash ten times faster.
    if len(cells) < 1000 or len(set(map(id, cells[:1000]))) > 500:
        indices, values = factorize(cells)
        return indices, values.tolist()
    by_address, addresses = factorize(np.frombuffer(cells.tobytes(), np.intp))
    examples = np.empty(len(addresses), np.intp)
    examples[by_address] = np.arange(len(cells))
    indices, values = factorize(cells[examples])
    return indices[by_address], values.tolist()


def _nested(name: str, cells: Iterable[Any]) -> InputError:
    return InputError(
        say("Column {name!r} holds lists or records. Split it into columns, or drop it.", name=name)
        + advice_on_words(cells)
    )
