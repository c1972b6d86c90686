"""Reading a row's entry in one of the formula's tables."""

from typing import Protocol

import numpy as np

from nearbayes.models.formula import LookupTable
from nearbayes.pipeline.export.sql.dialect import SqlDialect
from nearbayes.pipeline.export.sql.syntax import Stage, case, number

_MAX_PACKED_LENGTH = 4000


class Lookup(Protocol):
    columns: tuple[int, ...]

    def stage(self) -> Stage:
        """The values that must be computed before `value`."""

    def value(self, code: int) -> str | None:
        """The row's entry for one output, or None if every entry is 0.

        The entries of all the classes may be shifted alike.
        """


class PackedLookup(Lookup):
    """One of the formula's tables, as an expression for each output.

    Integer points are packed into a string at a fixed width, since a CASE over every cell would
    swamp the planner. A classifier's are written relative to the first class, which then needs no
    lookup.
    """

    def __init__(self, name: str, table: LookupTable, dialect: SqlDialect) -> None:
        self.columns = table.columns
        self._name = name
        self._dialect = dialect
        self._table = table
        self._values = table.flat_values  # (cells, outputs)
        self._width = 0
        if table.values.dtype.kind == "i":
            if self._values.shape[1] > 1:
                self._values = self._values - self._values[:, :1]
            self._width = max(len(str(self._values.min())), len(str(self._values.max())))
        is_short = self._width * len(self._values) <= _MAX_PACKED_LENGTH
        self._is_packed = self._width > 0 and (is_short or len(table.columns) > 1)

    def stage(self) -> Stage:
        return {self._name: self._position()} if self._is_packed else {}

    def _position(self) -> str:
        """Where the row's points start in the packed string."""
        columns = self._table.columns
        if len(columns) == 1:
            return f"1 + {self._width} * nb__bin{columns[0]}"
        offsets = [by_bin * self._width for by_bin in self._table.offsets]
        return " + ".join(["1", *map(_value_by_bin, columns, offsets)])

    def value(self, code: int) -> str | None:
        values = self._values[:, code]
        if not values.any():
            return None
        if not self._is_packed:
            branches = [(index, number(value)) for index, value in enumerate(values) if value]
            return case(f"nb__bin{self._table.columns[0]}", branches)
        packed = "".join(f"{value:0{self._width}d}" for value in values.tolist())
        return self._dialect.integer.format(f"SUBSTRING('{packed}', {self._name}, {self._width})")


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
