"""All of a scorecard's tables in three flat arrays, for adding up."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nearbayes.kernels import padded_zeros
from nearbayes.models.formula import LookupTable
from nearbayes.models.scorecard.tables import MOST_COLUMNS

_POINTS_AT_ONCE = 1 << 16


@dataclass(frozen=True)
class Lookup:
    """A row's line of `points` in a table is the sum of `offsets[start + bins[column]]` over the
    table's three columns and starts. One with fewer columns reads zeros for the others.

    Points are whole numbers, so their sum is exact and the same in any order.
    """

    layout: np.ndarray  # (tables, 2, 3): the columns, then the starts
    offsets: np.ndarray
    points: np.ndarray  # float32, (lines, classes after the first): the lead over the first
    n_classes: int

    @classmethod
    def of(cls, tables: Sequence[LookupTable]) -> "Lookup":
        n_classes = tables[0].values.shape[-1]
        layout = np.zeros((len(tables), 2, MOST_COLUMNS), np.int64)
        offsets = [np.zeros(max(len(table.groups[0]) for table in tables), np.int64)]
        start, line = len(offsets[0]), 0
        for at, table in enumerate(tables):
            layout[at, 0] = table.columns[0]
            for axis, (column, own) in enumerate(zip(table.columns, table.offsets, strict=True)):
                layout[at, :, axis] = column, start
                offsets.append(own if axis else own + line)
                start += len(own)
            line += len(table.lines)
        points = np.zeros((line, 1), np.float32)
        if n_classes != 2:
            points = padded_zeros(line, n_classes - 1, dtype=np.float32)
        values = np.concatenate([table.lines for table in tables])
        points[:, : n_classes - 1] = values[:, 1:] - values[:, :1]
        return cls(layout, np.concatenate(offsets, dtype=np.int32), points, n_classes)

    def leads(self, bins: np.ndarray, compiled: bool) -> np.ndarray:
        """(rows, classes after the first)"""
        sums = np.zeros((bins.shape[1], self.points.shape[1]), np.float32)
        if compiled:
            from nearbayes.kernels.scorecard import sum_points

            sum_points(bins, self.layout, self.offsets, self.points, sums)
        else:
            size = 1 + _POINTS_AT_ONCE // (sums.size + 1)
            for at in range(0, len(self.layout), size):
                columns, starts = self.layout[at : at + size].transpose(1, 2, 0)
                lines = self.offsets.take(bins[columns] + starts[..., None]).sum(axis=0)
                sums += self.points.take(lines, axis=0).sum(axis=0)
        return sums[:, : self.n_classes - 1]

    def numpy_seconds(self, n_rows: int) -> float:
        return 3e-5 + n_rows * len(self.layout) * (1.2e-8 + 5e-10 * self.points.shape[1])
