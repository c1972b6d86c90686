"""Principal axes. Real rows vary in few directions, and a distance along those is a lower bound."""

from typing import NamedTuple

import numpy as np

from nearbayes.core.messages import say
from nearbayes.core.threads import map_chunks
from nearbayes.kernels import aligned_zeros
from nearbayes.kernels.packing import ROWS_PROJECTED, project
from nearbayes.kernels.screens import ROUNDING
from nearbayes.kernels.tree import Cells
from nearbayes.kernels.vectors import LANES
from nearbayes.search.frames import CELLS_AT_ONCE, MOST_BYTE_COLUMNS, Frame, sample_of
from nearbayes.search.neighborhoods import MetricSpace
from nearbayes.search.partition import as_cells, each_row, rounded_up

# With fewer, a full scan costs little more than a projected one.
LEAST_ROWS, LEAST_COLUMNS = 4096, 96
GUIDES = 16  # The tree cuts along this many of the first axes.
_SAMPLE, _PROBES = 2048, 48
_MOST_AXES = 256


class Projection(NamedTuple):
    panels: np.ndarray  # (panels, columns, LANES) float32
    width: int  # how many axes
    error: float  # how far rounding can move a projected row, relative to the row's length

    @classmethod
    def onto(cls, axes: np.ndarray) -> "Projection":
        """The axes are shrunk so that they lengthen no distance, even with rounding.

        A sum of n products, of coordinates that were rounded once, is off by at most (n + 2)u times
        the lengths of the row and the axis, where u is ROUNDING. Over m axes, it is √m times that.
        Rounding the axes themselves lengthens a distance by at most √m u, which is less.
        """
        axes = axes.astype(np.float64)
        columns, count = axes.shape
        error = 1.01 * (columns + 2) * ROUNDING * count**0.5
        # No eigenvalue of a symmetric matrix exceeds its largest sum of magnitudes in a row.
        stretch = np.sqrt(np.abs(axes.T @ axes).sum(axis=1).max())
        padded = np.pad(axes / stretch * (1 - 2 * error), [(0, 0), (0, -count % LANES)])
        panels = aligned_zeros((padded.shape[1] // LANES, columns, LANES), np.float32)
        panels[:] = padded.reshape(columns, -1, LANES).swapaxes(0, 1)
        return cls(panels, count, error)


class Axes(NamedTuple):
    frame: Frame
    guides: Projection  # onto the first few axes
    mixed: Projection  # onto more of them, turned so that all vary alike
    share: float  # how much of a near row's cost those typically see

    @classmethod
    def learn(cls, points: np.ndarray, space: MetricSpace) -> "Axes | None":
        """None where they bound nothing, or a scan of all columns would be about as fast."""
        total, columns = points.shape
        euclidean = not space.manhattan and space.numbers == columns
        if not (
            euclidean and total >= LEAST_ROWS and LEAST_COLUMNS <= columns <= MOST_BYTE_COLUMNS
        ):
            return None
        rows = each_row(points)
        frame = Frame.around(points, rows, space.weights)
        sample = frame.place(as_cells(points), sample_of(rows, 2 * _SAMPLE))
        sample = _tamed(sample[:, :columns])
        axes = _principal(sample[:_SAMPLE], min(_MOST_AXES, columns * 5 // 8))
        count, share = _best_count(sample[_SAMPLE:], axes, total)
        if not count:
            return None
        # One grid of bytes serves every axis, so none should be much longer than the others.
        mixing = np.linalg.qr(np.random.default_rng(0).normal(size=(count, count)))[0]
        guides, mixed = axes[:, :GUIDES], axes[:, :count] @ mixing
        return cls(frame, Projection.onto(guides), Projection.onto(mixed), share)

    def slack(self, squares: np.ndarray) -> np.ndarray:
        """How far rounding can move a projected distance, for queries of these squared lengths.

        A query q moves by at most e|q|, where e is the error, and a row at distance r by at most
        e(|q| + r). The shrinking of the axes covers the e r, and the last term covers underflow.
        """
        return 2.01 * self.mixed.error * np.sqrt(squares) + 1e-15

    def apply(
        self, cells: Cells, rows: np.ndarray, *projections: Projection, threads: int = 1
    ) -> list[np.ndarray]:
        """The rows' squared lengths, which are NaN where there is a blank, and projections."""
        squares, room = np.empty(len(rows)), rounded_up(len(rows), ROWS_PROJECTED)
        outs = [np.empty((room, len(one.panels) * LANES), np.float32) for one in projections]

        def work(these: slice) -> None:
            some = self.frame.place(cells, rows[these], ROWS_PROJECTED)
            squares[these] = np.vecdot(some, some)[: len(squares[these])]
            for one, out in zip(projections, outs, strict=True):
                project(some, one.panels, out[these.start :])

        size = rounded_up(2 * CELLS_AT_ONCE // len(self.frame.scales) + 1, ROWS_PROJECTED)
        map_chunks(work, len(rows), size, threads, say("Projecting"))
        return [squares] + [
            np.ascontiguousarray(out[: len(rows), : one.width])
            for one, out in zip(projections, outs, strict=True)
        ]


def _tamed(sample: np.ndarray) -> np.ndarray:
    """Centred, with a typical row of length 1, and no outlier long enough to take an axis."""
    lengths = np.sqrt(np.vecdot(sample, sample))
    typical = float(np.median(lengths)) + 1e-18
    sample = sample / np.maximum(lengths / 4, typical)[:, None]
    return sample - sample.mean(axis=0)


def _principal(sample: np.ndarray, count: int) -> np.ndarray:
    """Nearly the first axes, by subspace iteration, which suits any number of columns."""
    axes = sample[:count].T
    for _ in range(2):
        axes = np.linalg.qr(sample.T @ (sample @ axes))[0]
    along = sample @ axes
    return axes @ np.linalg.eigh(along.T @ along)[1][:, ::-1]


def _best_count(sample: np.ndarray, axes: np.ndarray, total: int) -> tuple[int, float]:
    """Try a few searches within the sample. Returns a count of axes or 0, and `Axes.share`."""

    def costs(rows: np.ndarray) -> np.ndarray:
        squares = np.vecdot(rows, rows)
        return squares[:_PROBES, None] + squares[_PROBES:] - 2 * rows[:_PROBES] @ rows[_PROBES:].T

    full, along = costs(sample), sample @ axes
    full[full < 1e-4] = np.inf  # A copy of a probe says nothing of its radius.
    nearest = np.arange(_PROBES), full.argmin(axis=1)
    radii = full[nearest]
    # All the rows give a smaller radius than the sample does, which fewer of them pass.
    thinning = (10 * len(sample) / total) ** 0.6

    def passing(count: int) -> float:
        return float(np.mean(costs(along[:, :count]) <= radii[:, None])) * thinning

    # Times are for one row and one query, in that of scanning a byte. The tree spares some of
    # the scan, and a few thousand queries share the cost of projecting.
    columns = len(axes)
    an_axis, checking = min(1.0, 4 * passing(GUIDES)) + columns / 7000, 4000 + 12 * columns
    times = {
        count: count * an_axis + checking * passing(count)
        for count in range(32, axes.shape[1] + 1, 32)
    }
    count = min(times, key=times.__getitem__)
    if times[count] > columns:
        return 0, 1.0
    return count, float(np.median(costs(along[:, :count])[nearest] / radii))
