"""The two views of a row that members learn from: bins and coordinates. Neither uses labels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nearbayes import kernels
from nearbayes.core.codes import BLANK
from nearbayes.core.state import State, checked_array, checked_number, require
from nearbayes.data.rows import Rows, is_constant
from nearbayes.models.auto import blanks
from nearbayes.models.auto.rounding import on_grid, strongest
from nearbayes.models.scorecard.levels import LevelBins
from nearbayes.models.scorecard.patterns import most_blanks

RANK_BINS = 32
KNOTS = 256
COMMON_VALUES = 512
MARKED_LEVELS = 32
_SECONDS_A_CELL = 8e-8


@dataclass(frozen=True)
class NumberFeature:
    """A number column as two piecewise-linear curves, flat beyond the training range."""

    knots: np.ndarray  # training values, ascending
    ranks: np.ndarray  # at each knot, in 0..1, with the tails stretched
    heights: np.ndarray  # the coordinate at each knot
    common: np.ndarray  # values repeated often enough to count as categories too, ascending

    @classmethod
    def fit(cls, column: np.ndarray) -> "NumberFeature":
        filled = np.sort(column[~np.isnan(column)])
        if not len(filled) or is_constant(filled[0], filled[-1]):
            return cls(np.zeros(1), np.zeros(1), np.zeros(1), np.zeros(0))
        values, counts = np.unique(filled, return_counts=True)
        ranks = (np.cumsum(counts) - counts / 2) / len(filled)

        def standardised(curve: np.ndarray) -> np.ndarray:
            centred = curve - curve @ counts / len(filled)
            return centred / np.sqrt(np.square(centred) @ counts / len(filled))

        # Ranks tame skew and outliers; values keep the gaps between clusters. Take half of each.
        linear = standardised(_reduced(values, values)).clip(-4, 4)
        heights = standardised(standardised(ranks) + linear)
        knots = np.arange(len(values))
        if len(values) > KNOTS:
            wanted = np.sin(np.linspace(0, np.pi / 2, KNOTS)) ** 2 * (len(filled) - 1)
            knots = np.searchsorted(values, np.unique(filled[wanted.round().astype(int)]))
        common = strongest(counts, COMMON_VALUES)
        common = common[(counts[common] >= 8) & (len(values) > 2)]
        return cls(
            values[knots], _stretched(ranks[knots], len(filled)), heights[knots], values[common]
        )

    def follow(self, curve: np.ndarray, column: np.ndarray) -> np.ndarray:
        """The curve's value for each cell. Blanks stay NaN."""
        inside = _reduced(column.clip(self.knots[0], self.knots[-1]), self.knots)
        return np.where(np.isnan(column), np.nan, np.interp(inside, self._reduced_knots, curve))

    def bin_middles(self, n_bins: int) -> np.ndarray:
        """The value in the middle of each rank bin, in no particular unit."""
        return np.interp((np.arange(n_bins) + 0.5) / n_bins, self.ranks, self._reduced_knots)

    @cached_property
    def padded(self) -> tuple[np.ndarray, ...]:
        """The curve of its heights, as the kernel takes it."""
        with np.errstate(over="ignore"):
            scale = np.ldexp(1.0, -np.frexp(max(-self.knots[0], self.knots[-1]))[1])
        frame = np.array([*self.knots[[0, -1]], scale, self.knots[len(self.knots) // 2] * scale])
        room = 0, KNOTS + 1 - len(self.knots)
        return (
            frame,
            np.pad(self._reduced_knots, room, constant_values=np.inf),
            np.pad(self.heights, room),
        )

    @cached_property
    def _reduced_knots(self) -> np.ndarray:
        return _reduced(self.knots, self.knots)


@dataclass(frozen=True)
class Features:
    """Bins are numbered through all terms, so that one table holds every term's evidence.

    The terms are each number column's rank, each category column's level, and each number
    column's common value, if it has any. The coordinates are each number column's height, then a
    0-or-1 mark for each frequent level or blank.
    """

    numbers: tuple[NumberFeature, ...]
    levels: tuple[int, ...]
    marks: np.ndarray  # (marks, 2): a column, and a level or BLANK
    mark_shares: np.ndarray  # the share of training rows with each mark
    precision: np.ndarray  # of the heights, for filling blanks
    blank_patterns: np.ndarray  # (patterns, columns with a BLANK mark); none if any is ordinary
    level_bins: LevelBins
    most_blanks: int  # in a row whose blanks count
    rank_bins: int = RANK_BINS

    @classmethod
    def fit(cls, rows: Rows, some: Rows, level_bins: LevelBins | None = None) -> "Features":
        """`some` is a sample of the rows, large enough to measure correlations.

        Without `level_bins`, no levels are pooled.
        """
        marks, shares = [], []
        for column, codes in enumerate(_with_blank_codes(rows).T):
            levels, counts = np.unique(codes, return_counts=True)
            for i in strongest(counts, MARKED_LEVELS):
                frequent = max(2, len(rows) / 100) <= counts[i] < len(rows)
                if frequent and (column >= rows.numbers.shape[1] or levels[i] == BLANK):
                    marks.append((column, levels[i]))
                    shares.append(counts[i] / len(rows))
        numbers = tuple(NumberFeature.fit(column) for column in rows.numbers.T)
        precision = blanks.fit_precision(_heights(numbers, some))
        pairs = np.array(marks, np.int64).reshape(-1, 2)
        gaps = some.blanks()[:, pairs[pairs[:, 1] == BLANK, 0]]
        patterns, counts = np.unique(gaps, axis=0, return_counts=True)
        # The share of the rows whose pattern is seen once estimates the chance of a new one.
        if not gaps.size or np.count_nonzero(counts == 1) > len(some) / 50:
            patterns = patterns[:0]
        level_bins = level_bins or LevelBins.one_each(rows.levels)
        most = gaps.shape[1] if len(patterns) else most_blanks(gaps)
        return cls(
            numbers, rows.levels, pairs, np.array(shares), precision, patterns, level_bins, most
        )

    @property
    def n_columns(self) -> int:
        return len(self.numbers) + len(self.levels)

    @cached_property
    def term_columns(self) -> np.ndarray:
        repeating = [j for j, number in enumerate(self.numbers) if len(number.common)]
        return np.array([*range(self.n_columns), *repeating], np.intp)

    @cached_property
    def term_starts(self) -> np.ndarray:
        """Each term's first bin, then the number of bins."""
        sizes = [self.rank_bins + 1] * len(self.numbers) + self.level_bins.sizes
        sizes += [len(number.common) + 1 for number in self.numbers if len(number.common)]
        return np.cumsum([0, *sizes])

    @cached_property
    def coordinate_columns(self) -> np.ndarray:
        return np.r_[np.arange(len(self.numbers)), self.marks[:, 0]]

    @property
    def typical_gaps(self) -> np.ndarray:
        """About how far apart two random rows are along each coordinate."""
        heights = [float(len(number.knots) > 1) for number in self.numbers]
        return np.r_[heights, 2 * self.mark_shares * (1 - self.mark_shares)]

    def unknown(self, rows: Rows) -> np.ndarray:
        """(rows, columns): the blanks that say nothing.

        A row with a blank that training had too few of, or with blanks that it never had together,
        or with more than its rows had, lost its cells for some new reason. In a column of one
        value, a blank is always an answer.
        """
        blanks = rows.blanks()[:, : self.n_columns]
        marked = blanks[:, self._blank_columns]
        blanks &= self._varying
        novel = np.delete(blanks, self._blank_columns, axis=1).sum(axis=1) > 0
        novel |= marked.sum(axis=1) > self.most_blanks
        if len(self.blank_patterns):
            matches = (2.0 * marked - 1) @ (2.0 * self.blank_patterns - 1).T == marked.shape[1]
            novel |= ~matches.any(axis=1)
        return blanks & novel[:, None]

    @cached_property
    def _blank_columns(self) -> np.ndarray:
        return self.marks[self.marks[:, 1] == BLANK, 0]

    @cached_property
    def _varying(self) -> np.ndarray:
        return np.array([*(len(number.knots) for number in self.numbers), *self.levels]) > 1

    def by_column(self, figures: np.ndarray, coordinates: np.ndarray) -> np.ndarray:
        """From (rows, these coordinates, classes) to (rows, columns, classes)."""
        sums = np.zeros((len(figures), self.n_columns, figures.shape[2]))
        np.add.at(sums.swapaxes(0, 1), self.coordinate_columns[coordinates], figures.swapaxes(0, 1))
        return sums

    def bins(self, rows: Rows, term: int) -> np.ndarray:
        """Each row's bin, counted from the term's first."""
        j = self.term_columns[term]
        if j >= len(self.numbers):
            category = j - len(self.numbers)
            return self.level_bins.of(rows.codes[:, category], category)
        number, column = self.numbers[j], rows.numbers[:, j]
        if term >= self.n_columns:
            place = np.searchsorted(number.common, column).clip(max=len(number.common) - 1)
            return np.where(number.common[place] == column, place + 1, 0)
        # Ranks often fall right on an edge, where rounding must not pick the side.
        count = self.rank_bins
        bins = (number.follow(number.ranks, column) * count + 1e-7).clip(max=count - 1)
        return np.where(np.isnan(column), count, bins).astype(np.intp)

    def coordinates(self, rows: Rows, unknown: np.ndarray | None = None) -> np.ndarray:
        """Centred coordinates, on the grid. An `unknown` category has the average marks."""
        heights = blanks.fill(_heights(self.numbers, rows), self.precision)
        codes = _with_blank_codes(rows).take(self.marks[:, 0], axis=1)
        marks = on_grid((codes == self.marks[:, 1]) - self.mark_shares)
        if unknown is not None:
            marks[unknown[:, self.marks[:, 0]]] = 0
        return np.hstack([heights, marks])

    def state(self) -> State:
        curves = ("knots", "ranks", "heights", "common")
        return {
            # Joined, because a model file stores each array on its own and tables can be wide.
            **{
                name: np.concatenate([np.zeros(0), *(getattr(n, name) for n in self.numbers)])
                for name in curves
            },
            "sizes": np.array(
                [(len(n.knots), len(n.common)) for n in self.numbers], np.int64
            ).reshape(-1, 2),
            "marks": self.marks,
            "mark_shares": self.mark_shares,
            "precision": self.precision,
            "blank_patterns": self.blank_patterns,
            **self.level_bins.state(),
            "most_blanks": self.most_blanks,
            "rank_bins": self.rank_bins,
        }

    @classmethod
    def restore(cls, state: State, n_numbers: int, levels: tuple[int, ...]) -> "Features":
        knots, common = checked_array(state, "sizes", np.int64, n_numbers, 2).T
        require(
            ((knots > 0) & (knots <= KNOTS)).all() and (common >= 0).all(),
            "a column's curve is empty",
        )

        def split(name: str, sizes: np.ndarray) -> list[np.ndarray]:
            joined = checked_array(state, name, np.float64, sizes.sum())
            require(np.isfinite(joined).all(), "a column's curve is not finite")
            return np.split(joined, np.cumsum(sizes))[:-1]

        curves = [split(name, knots) for name in ("knots", "ranks", "heights")]
        numbers = tuple(map(NumberFeature, *curves, split("common", common)))
        require(
            all((n.knots[1:] > n.knots[:-1]).all() and n.ranks.min() >= 0 for n in numbers),
            "a column's curve is out of order",
        )
        marks = checked_array(state, "marks", np.int64, None, 2)
        shares = checked_array(state, "mark_shares", np.float64, len(marks))
        require(
            np.isin(marks[:, 0], np.arange(n_numbers + len(levels))).all()
            and (np.abs(shares) <= 1).all(),
            "it marks a level that it does not have",
        )
        size = n_numbers if len(state["precision"]) else 0
        precision = checked_array(state, "precision", np.float64, size, size)
        require(
            np.isfinite(precision).all() and (np.linalg.eigvalsh(precision) > 0).all(),
            "its correlations are impossible",
        )
        n_blank_marks = int(np.count_nonzero(marks[:, 1] == BLANK))
        patterns = checked_array(state, "blank_patterns", bool, None, n_blank_marks)
        rank_bins = checked_number(state, "rank_bins", int)
        level_bins = LevelBins.restore(state, levels)
        most = int(state["most_blanks"])
        return cls(numbers, levels, marks, shares, precision, patterns, level_bins, most, rank_bins)


def _stretched(ranks: np.ndarray, n_rows: int) -> np.ndarray:
    """Rare classes live in the tails, so as rows allow, bins of equal width hold fewer there."""
    share = np.clip(np.log10(n_rows / 500), 0, 1)
    return (1 - share) * ranks + share * np.arcsin(np.sqrt(ranks)) * 2 / np.pi


def _heights(numbers: tuple[NumberFeature, ...], rows: Rows) -> np.ndarray:
    heights = np.empty(rows.numbers.shape)
    if heights.size > 100 * len(numbers) and kernels.worth_loading(_SECONDS_A_CELL * heights.size):
        from nearbayes.kernels.curves import follow

        frames, knots, curves = map(np.array, zip(*(own.padded for own in numbers), strict=True))
        if np.isfinite(frames).all():  # A scale overflows only for the very smallest floats.
            places = np.empty(len(numbers), np.uint64)
            follow(kernels.as_input(rows.numbers), frames, knots, curves, places, heights)
            return on_grid(heights)
    for j, number in enumerate(numbers):
        heights[:, j] = number.follow(number.heights, rows.numbers[:, j])
    return on_grid(heights)


def _reduced(values: np.ndarray, ascending: np.ndarray) -> np.ndarray:
    """The values less the middle of `ascending`, scaled so that nothing later overflows."""
    _, exponent = np.frexp(max(-ascending[0], ascending[-1]))
    return np.ldexp(values, -exponent) - np.ldexp(ascending[len(ascending) // 2], -exponent)


def _with_blank_codes(rows: Rows) -> np.ndarray:
    """Every column as codes: a number is BLANK or 0."""
    return np.hstack([np.isnan(rows.numbers) * np.int32(BLANK), rows.codes])
