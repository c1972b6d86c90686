"""What the curves miss: each round cuts a grid over up to three columns, and fits its cells.

A grid is a tree whose every level makes one cut, so it is a lookup table as it stands. All the
classes share it, and each has its own value in each cell.
"""

from collections.abc import Sequence
from types import ModuleType
from typing import NamedTuple

import numpy as np

from nearbayes import kernels
from nearbayes.core.threads import raise_if_cancelled
from nearbayes.models.scorecard import passes
from nearbayes.models.scorecard.binned import Binned
from nearbayes.models.scorecard.curves import Curves, blocks, log_loss
from nearbayes.models.scorecard.rulers import rulers_of
from nearbayes.models.scorecard.tables import MOST_COLUMNS

MOST_CUTS = 6
ROWS_A_CELL = 16  # A small table gets fewer cuts.
CUT_RIDGE, VALUE_RIDGE = np.float32(1), 3.0  # added to the curvature of every cell
LEAST_GAIN = 0.3
NEW_COLUMN = 0.95  # A cut along a column that the grid does not have yet counts for this much.
# Columns that matter only jointly are found by luck. So when a later cut gains this many times
# what a first one does, the next grid starts from it, and chooses the earlier cut afresh.
FIND = 6.0
LONGEST_STEP = 4.0
# Cuts are chosen on some of the rows and columns, which is quicker and varies the grids.
ROW_SHARE, COLUMN_SHARE, ENOUGH_ROWS = 0.8, 0.4, 8192
_LEAST = np.float32(1e-12)
_ROUNDS_AHEAD = 25


class Cut(NamedTuple):
    column: int
    above: np.ndarray  # for each bin, 1 or 0


class Lead(NamedTuple):
    """How to start a grid."""

    cuts: list[Cut]
    columns: list[int]  # to be tried next, beside the random ones
    is_new: bool  # False if it came of a find


class Grid(NamedTuple):
    cuts: list[Cut]  # Each gives a cell's number one bit, the first the highest.
    values: np.ndarray  # (cells, classes)
    counts: np.ndarray  # of the rows in each cell


class Booster:
    """It learns from the first `n_taught` rows. Any others only follow, to be judged."""

    def __init__(
        self,
        rows: Binned,
        n_taught: int,
        curves: Curves,
        rate: float,
        seed: int,
        leads: Sequence[Lead] = (),
    ) -> None:
        self._labels, self._n_classes = rows.labels, rows.n_classes
        self._weights, self._judged = np.split(rows.weights, [n_taught])
        self._rulers = list(rulers_of(rows[np.arange(n_taught)]))
        self._columns = np.array([ruler.column for ruler in self._rulers])
        self._slots = np.array([own.slots[rows.bins[own.column]] for own in self._rulers])
        self._worth, self._bins = np.array([ruler.worth for ruler in self._rulers]), rows.bins
        self._sizes = np.array([int(ruler.slots.max()) + 1 for ruler in self._rulers])
        self._shares = np.zeros((len(rows), -(-rows.n_classes // 4) * 4), np.float32)
        for at, block in blocks(rows):
            self._shares[at, : rows.n_classes] = curves.shares(block).T
        self._true = np.arange(n_taught, len(rows)) * self._shares.shape[1] + rows.labels[n_taught:]
        self._doubt = rows.prior  # each class's curvature
        # With two classes, both move, so each goes half the way.
        self._rate, self._random = rate / (1 + (rows.n_classes == 2)), np.random.default_rng(seed)
        self._n_cuts = int(np.clip(np.log2(n_taught / ROWS_A_CELL), 2, MOST_CUTS))
        n_searched = min(int(n_taught * ROW_SHARE) + 1, max(ENOUGH_ROWS, n_taught // 16))
        self._slopes = kernels.aligned_zeros((n_searched, 8), np.float32)
        room = 2**self._n_cuts // 2, 3, self._sizes.max(), 8
        self._sums = kernels.aligned_zeros(room, np.float32)
        self._passes: ModuleType = passes
        self._rounds, self._usual_gain = 0, 0.0  # that of the latest first cut
        self._leads = list(reversed(leads))
        self.finds: list[Lead] = []  # those that no other led to

    def held_out_loss(self) -> float:
        return log_loss(self._shares.take(self._true), self._judged)

    def advance(self) -> Grid:
        raise_if_cancelled()
        if not self._rounds % _ROUNDS_AHEAD and kernels.worth_loading(self._numpy_seconds()):
            from nearbayes.kernels import scorecard

            self._passes = scorecard
        self._rounds += 1
        cuts, cells = self._grow()
        sums = np.zeros((3, 2 ** len(cuts), self._shares.shape[1]), np.float32)
        self._passes.sum_by_cell(self._shares, self._labels, self._weights, cells, sums)
        observed, expected, curvature = sums[..., : self._n_classes]
        steps = (observed - expected) / (curvature + VALUE_RIDGE)
        values = self._rate * steps.clip(-LONGEST_STEP, LONGEST_STEP)
        factors = np.zeros(sums.shape[1:], np.float32)
        factors[:, : self._n_classes] = np.exp(values)
        self._passes.multiply_odds(self._shares, cells, factors, _LEAST)
        self._doubt = curvature.sum(axis=0)
        return Grid(cuts, values, observed.sum(axis=1))

    def explore(self) -> None:
        """Start the next grid by halving two random columns, unless it has a lead to follow."""
        if not self._leads:
            cuts = []
            for at in self._random.permutation(len(self._rulers))[: min(2, self._n_cuts - 1)]:
                ruler, some = self._rulers[at], np.sort(self._slots[at, :1000])
                middle = min(int(some[len(some) // 2]), int(some[-1]) - 1)
                cuts.append(Cut(ruler.column, (ruler.slots > middle).view(np.uint8)))
            self._leads.append(Lead(cuts, list(range(len(self._bins))), True))

    def _grow(self) -> tuple[list[Cut], np.ndarray]:
        """The cuts, and each row's cell."""
        rows, n_lanes = self._draw_rows()
        lead = self._leads.pop() if self._leads else Lead([], [], True)
        cuts, find = list(lead.cuts), None
        cells, taken = self._cells(cuts), {cut.column for cut in cuts}
        draws = self._random.random(len(self._bins))
        offered = draws <= max(COLUMN_SHARE, np.sort(draws)[:MOST_COLUMNS][-1])
        offered[lead.columns] = True
        rulers, worth = self._narrowed(offered[self._columns].nonzero()[0], taken)
        while len(cuts) < self._n_cuts:
            sums = self._sums[: 2 ** len(cuts)]
            slots, gains = out = np.empty(len(rulers), np.int64), np.empty(len(rulers), np.float32)
            self._passes.best_cuts(
                self._slots, self._sizes, rulers, rows, cells, self._slopes, CUT_RIDGE, sums, *out
            )
            best = (gains * worth).argmax()
            ruler, slot, gain = self._rulers[rulers[best]], int(slots[best]), float(gains[best])
            if not cuts:
                self._usual_gain = gain
            elif gain < LEAST_GAIN * n_lanes**0.5:
                break
            cuts.append(Cut(ruler.column, (ruler.slots > slot).view(np.uint8)))
            cells += cells
            cells += (self._slots[rulers[best]] > slot).view(np.uint8)
            if ruler.column not in taken:
                taken.add(ruler.column)
                rulers, worth = self._narrowed(rulers, taken)
            if 1 < len(cuts) <= MOST_COLUMNS and gain > FIND * self._usual_gain:
                find = Lead(cuts[1:], list(taken), False)
        if find:
            self._leads.append(find)
            self.finds += [find] * lead.is_new
        return cuts, cells

    def _narrowed(self, rulers: np.ndarray, taken: set[int]) -> tuple[np.ndarray, np.ndarray]:
        """The rulers that a grid with these columns may still use, and their worth."""
        factors = np.full(len(self._bins), NEW_COLUMN * (len(taken) < MOST_COLUMNS))
        factors[list(taken)] = 1
        worth = factors[self._columns[rulers]] * self._worth[rulers]
        return rulers[worth > 0], worth[worth > 0]

    def _cells(self, cuts: list[Cut]) -> np.ndarray:
        cells = np.zeros(len(self._labels), np.uint8)
        for column, above in cuts:
            cells += cells
            cells += above.take(self._bins[column])
        return cells

    def _draw_rows(self) -> tuple[np.ndarray, int]:
        """Take the slopes of a run of the shuffled rows, in classes that are still in doubt."""
        classes = np.arange(self._n_classes)
        if len(classes) > 4:
            classes = np.argsort(-self._doubt / self._random.exponential(size=len(classes)))[:4]
        start = self._random.integers(len(self._weights))
        rows = np.arange(start, start + len(self._slopes))
        rows[len(self._weights) - start :] -= len(self._weights)
        self._passes.gather_slopes(
            self._shares, self._labels, self._weights, rows, classes, self._slopes
        )
        return rows, len(classes)

    def _numpy_seconds(self) -> float:
        """What the kernels would save in the rounds ahead."""
        scanned = 1.5 * len(self._rulers) + 3 * max(self._n_cuts - 3, 0)
        cells = scanned * len(self._slopes) + self._sums.size / 4
        return _ROUNDS_AHEAD * 1e-8 * (cells * min(self._n_classes, 4) + 2 * self._shares.size)
