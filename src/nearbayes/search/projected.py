"""Search of wide rows that vary in few directions."""

from collections.abc import Iterator
from threading import Lock

import numpy as np

from nearbayes.kernels import as_input
from nearbayes.kernels.checking import Asked, Sketch
from nearbayes.search.axes import GUIDES, Axes
from nearbayes.search.frames import Frame, Lattice
from nearbayes.search.neighborhoods import Neighborhoods, MetricSpace
from nearbayes.search.partition import as_cells, each_row
from nearbayes.search.tree import TreeSearch

_MOST_STRAYS = 32  # So many take about as long as building a plain tree.


class ProjectedSearch(TreeSearch):
    """Screens the rows along their principal axes, and then by a sketch of all their columns."""

    def __init__(
        self, points: np.ndarray, space: MetricSpace, firsts: np.ndarray, axes: Axes, threads: int
    ) -> None:
        self._axes, self._firsts, self._leaf_rows, self._group_size = axes, firsts, 512, 1024
        cells = as_cells(points)
        squares, guided, mixed = axes.apply(
            cells, each_row(points), axes.guides, axes.mixed, threads=threads
        )
        self._most_unseen, self._strays = 2 * np.quantile(_unseen(squares, mixed), 0.99), 0.0
        self._plant(points, space, firsts, guided, MetricSpace(np.ones(GUIDES), GUIDES, False))
        rows = self._tree.rows
        frame = Frame.around(mixed, rows, np.ones(axes.mixed.width))
        self._lattice = Lattice.fit(frame, as_cells(mixed), rows, False)
        self._grid = self._lattice.grid(as_cells(mixed), rows, projected=True)
        self._sketcher = Lattice.fit(axes.frame, cells, rows, False, for_dots=False)
        sketches = self._sketcher.round(cells, rows, as_queries=False)
        self._sketch = Sketch(sketches, self._sketcher.density, axes.share)
        self._plain: TreeSearch | None = None
        self._building = Lock()

    def search(self, queries: np.ndarray, chosen: np.ndarray, k: int) -> Iterator[Neighborhoods]:
        queries = as_input(queries.astype(np.float64, copy=False))
        rows, axes = chosen.astype(np.int32), self._axes
        cells = as_cells(queries)
        squares, guided, mixed = axes.apply(cells, rows, axes.guides, axes.mixed)
        # A stray lies far off the axes, and the part of its radius that they miss lets rows pass.
        strays = _unseen(squares, mixed) > self._most_unseen
        self._strays = max(self._strays + np.count_nonzero(strays) - len(strays) / 50, 0)
        unfit = np.isnan(squares) | (strays & (self._strays > _MOST_STRAYS))
        if unfit.any():
            yield from self._unprojected().search(queries, chosen[unfit], k)
            if unfit.all():
                return
            chosen, rows, squares = chosen[~unfit], rows[~unfit], squares[~unfit]
            guided, mixed = guided[~unfit], mixed[~unfit]
        each = each_row(rows)
        asked = Asked(
            queries,
            rows,
            self._frame.place(as_cells(guided), each),
            axes.slack(squares),
            self._partition.homes(guided.astype(np.float64), each, k),
            self._lattice.round(as_cells(mixed), each, as_queries=True),
            self._sketcher.round(cells, rows, as_queries=False),
        )
        yield from self._answer(asked, chosen, k)

    def _order(self, queries: np.ndarray) -> np.ndarray:
        _, guided = self._axes.apply(as_cells(queries), each_row(queries), self._axes.guides)
        return self._partition.order(guided.astype(np.float64))

    def _unprojected(self) -> TreeSearch:
        """For queries that have a blank, or lie far off the axes."""
        with self._building:
            self._plain = self._plain or TreeSearch(self._points, self._space, self._firsts)
        return self._plain


def _unseen(squares: np.ndarray, mixed: np.ndarray) -> np.ndarray:
    """The part of each row's squared length that lies off the axes."""
    return squares - np.vecdot(mixed, mixed)
