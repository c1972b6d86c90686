"""Reading a row's entry in one of the formula's tables."""

from typing import Protocol

import numpy as np

from nearbayes.models.formula import LookupTable
from nearbayes.pipeline.export.sql.dialect import SqlDialect
from nearbayes.pipeline.export.sql.syntax import Stage, case, number

_MAX_PACKED_LENGTH = 4000


class Lookup(Protocol):
    @property
    def columns(self) -> tuple[int, ...]: ...

    def stage(self) -> Stage:
        """The values that must be computed before `value`."""

    def value(self, code: int) -> str | None:
        """The row's entry for one output, or None if every entry is 0.

        The entries of all the classes may be shifted alike.
        """

    def share(self, column: int, code: int) -> str | None:
        """The part of `value` that belongs to one of its columns."""


class PackedLookup:
    """One of the formula's tables, as an expression for each output.

    Integer points are packed into a string at a fixed width, since a CASE over every cell would
    swamp the planner. A classifier's are written relative to the first class, which then needs no
    lookup.
    """

    def __init__(self, name: str, table: LookupTable, dialect: SqlDialect) -> None:
        self.columns = table.columns
        self._name = name
        self._table = table
        self._dialect = dialect
        self._values = _relative_values(table)
        self._is_packed = table.values.dtype.kind == "i"
        if self._is_packed and len(table.columns) == 1:
            self._is_packed = _width(self._values) * len(self._values) <= _MAX_PACKED_LENGTH

    def stage(self) -> Stage:
        """The row's cell, among those of a packed string."""
        if not self._is_packed:
            return {}
        if len(self.columns) == 1:
            return {self._name: f"nb__bin{self.columns[0]}"}
        return {self._name: " + ".join(map(_value_by_bin, self.columns, self._table.offsets))}

    def value(self, code: int) -> str | None:
        return self._entry(self._values[:, code])

    def share(self, column: int, code: int) -> str | None:
        if len(self.columns) == 1:
            return self.value(code)
        sixths = self._entry(_relative_values(self._table.sixths_for(column))[:, code])
        return sixths and f"{self._dialect.double.format(sixths)} / 6"

    def _entry(self, values: np.ndarray) -> str | None:
        if not values.any():
            return None
        if not self._is_packed:
            branches = [(index, number(value)) for index, value in enumerate(values) if value]
            return case(f"nb__bin{self.columns[0]}", branches)
        width = _width(values)
        packed = "".join(f"{value:0{width}d}" for value in values.tolist())
        start = f"1 + {width} * {self._name}"
        return self._dialect.integer.format(f"SUBSTRING('{packed}', {start}, {width})")


def _relative_values(table: LookupTable) -> np.ndarray:
    """(cells, outputs)"""
    values = table.flat_values
    if values.dtype.kind == "i" and values.shape[1] > 1:
        return values - values[:, :1]
    return values


def _width(points: np.ndarray) -> int:
    return max(len(str(points.min())), len(str(points.max())))


def _value_by_bin(column: int, values: np.ndarray) -> str:
    """`values[bin]`, by ranges of bins if those are few, and otherwise by lists of bins."""
    name = f"nb__bin{column}"
    run_ends = np.flatnonzero(np.diff(values))
    distinct = np.unique(values)
    if len(run_ends) <= len(distinct) + 1:
        return case("", [(f"{name} <= {end}", values[end]) for end in run_ends], str(values[-1]))
    commonest = np.bincount(values).argmax()
    branches = []
    for value in distinct[distinct != commonest]:
        bins = ", ".join(map(str, np.flatnonzero(values == value)))
        branches.append((f"{name} IN ({bins})", value))
    return case("", branches, str(commonest))
