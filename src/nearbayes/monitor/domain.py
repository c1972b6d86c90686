"""The domain of a model: where its training rows lay, and so where a new row stops being familiar.

Everything here merges, so rows that lie in parts give the domain that the whole would.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from nearbayes.core.codes import UNSEEN
from nearbayes.core.state import State, checked_array, require
from nearbayes.data.audit.leaks import is_time_stamp
from nearbayes.data.examples import Examples
from nearbayes.data.rows import Rows, Shape, is_constant
from nearbayes.data.schema import Schema
from nearbayes.data.summary.moments import LabelledCells, Moments
from nearbayes.monitor.pairs import Pairs, standard_scores

if TYPE_CHECKING:
    from nearbayes.monitor.vocabulary import Vocabulary
    from nearbayes.text.lexicon import Lexicon


@dataclass(frozen=True)
class Statistics:
    moments: Moments  # of the number columns, by class
    rows: float
    filled: float  # cells, in all columns
    complete: np.ndarray  # by column: whether it had no blank
    level_counts: tuple[np.ndarray, ...]  # by category column; not saved
    lexicons: tuple["Lexicon", ...] = ()  # by text column; not saved

    @classmethod
    def of(cls, examples: Examples, threads: int) -> "Statistics":
        rows, weights = examples.rows, np.broadcast_to(1.0, len(examples))
        cells = LabelledCells(rows.numbers, examples.labels, weights, examples.n_classes)
        by_column = zip(rows.codes.T, rows.levels, strict=True)
        counts = [np.bincount(codes + 1, minlength=n + 1)[1:] for codes, n in by_column]
        return cls.from_counts(Moments.of(cells, threads), len(rows), counts, _lexicons(examples))

    @classmethod
    def from_counts(
        cls,
        moments: Moments,
        rows: float,
        counts: Sequence[np.ndarray],
        lexicons: Sequence["Lexicon"],
    ) -> "Statistics":
        # In a column of one value, a blank is as much an answer.
        filled = moments.count.sum() + sum(own.sum() for own in counts if len(own) > 1)
        texts = [own.filled.sum() for own in lexicons]
        by_column = np.r_[moments.count.sum(axis=0), [own.sum() for own in counts], texts]
        complete = by_column >= rows * (1 - 1e-12)
        return cls(moments, rows, filled + sum(texts), complete, tuple(counts), tuple(lexicons))

    def merged(self, other: "Statistics") -> "Statistics":
        counts = list(map(np.add, self.level_counts, other.level_counts))
        lexicons = [a.merged(b) for a, b in zip(self.lexicons, other.lexicons, strict=True)]
        moments = self.moments.merged(other.moments)
        return self.from_counts(moments, self.rows + other.rows, counts, lexicons)

    def without_single_words(self) -> "Statistics":
        """For a model that must keep no trace of a word that only one row has."""
        return replace(self, lexicons=tuple(each.without_single_words() for each in self.lexicons))

    def open_ended(self) -> np.ndarray:
        """By category column: whether so many cells are rare that a new value is ordinary."""
        return np.array(
            [len(n) >= 10 and n[n <= 2].sum() >= 0.2 * n.sum() for n in self.level_counts], bool
        )

    @cached_property
    def pooled(self) -> Moments:
        return self.moments.pooled()


@dataclass(frozen=True)
class Tolerances:
    """Saved with a model, so that a change here leaves its flags as they were."""

    margin: float = 0.25  # the least share of a range that may be added at each end
    tail: float = 3  # the most that a long tail multiplies the margin by
    shrinkage: float = 5  # how many times smaller than the least a positive number may be
    filled: float = 0.5  # the share of the usual filled cells that a row needs
    close: float = 2 / 3  # the runner-up's probability over the winner's: 3 votes to 2 is close
    unknown: float = 0.5  # the share of a text's words that may be new


@dataclass(frozen=True)
class Domain:
    """A model that keeps no rows has only the statistics."""

    statistics: Statistics
    reach: float = np.inf  # how far a row may be from its nearest training row
    pairs: Pairs | None = None
    tolerances: Tolerances = field(default_factory=Tolerances)
    saved_open_ended: np.ndarray | None = None
    horizons: np.ndarray | None = None  # by number column: how late a time stamp may be, or -inf
    saved_vocabularies: tuple["Vocabulary", ...] = ()

    def without_future(self, rows: Rows) -> Rows:
        """Blank where a time stamp is later than training's, as every new row's will be."""
        if self.horizons is None:
            return rows
        later = (rows.numbers > self.statistics.pooled.high) & (rows.numbers <= self.horizons)
        return rows.blanked(np.hstack([later, rows.codes < UNSEEN])) if later.any() else rows

    def with_horizons(self, schema: Schema) -> "Domain":
        """Ten times the span ahead, or two years. Beyond that, a date is more likely a mistake."""
        seen = self.statistics.pooled
        horizons = [
            high + max(10 * (high - low), 730 * (column.kind == "date"))
            if low <= high and (column.name == schema.time or is_time_stamp(column, low, high))
            else -np.inf
            for column, low, high in zip(
                schema.number_columns, seen.low.tolist(), seen.high.tolist(), strict=True
            )
        ]
        return (
            replace(self, horizons=np.array(horizons))
            if max(horizons, default=-np.inf) > -np.inf
            else self
        )

    @cached_property
    def open_ended(self) -> np.ndarray:
        saved = self.saved_open_ended
        return self.statistics.open_ended() if saved is None else saved

    @cached_property
    def vocabularies(self) -> tuple["Vocabulary", ...]:
        if not self.statistics.lexicons:
            return self.saved_vocabularies
        from nearbayes.monitor.vocabulary import Vocabulary

        return tuple(map(Vocabulary.of, self.statistics.lexicons))

    def broken_pairs(self, numbers: np.ndarray) -> np.ndarray:
        """(rows, pairs)"""
        if self.pairs is None or not len(self.pairs.columns):
            return np.zeros((len(numbers), 0), bool)
        return self.pairs.broken(standard_scores(numbers, self.statistics.pooled))

    @property
    def fewest_filled(self) -> float:
        """A share of the filled cells of the average training row, less a margin for rounding."""
        return self.statistics.filled / self.statistics.rows * self.tolerances.filled - 1e-9

    def column_fences(self, dates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The lowest and highest plausible value of each number column."""
        pooled = self.statistics.pooled
        low, high = _widened(pooled.low, pooled.high, _margins(pooled, self.tolerances))
        # In a skewed column the margin reaches past zero, and would let kilograms pass for grams.
        signed, shrinkage = dates | (pooled.count == 0), self.tolerances.shrinkage
        low = np.where(signed | (pooled.low <= 0), low, np.maximum(low, pooled.low / shrinkage))
        high = np.where(
            signed | (pooled.high >= 0), high, np.minimum(high, pooled.high / shrinkage)
        )
        return low, high

    @cached_property
    def class_fences(self) -> tuple[np.ndarray, np.ndarray]:
        """The same within each class, as (classes, number columns)."""
        moments, pooled = self.statistics.moments, self.statistics.pooled
        margins = np.maximum(
            _margins(moments, self.tolerances),
            _margins(pooled, self.tolerances)[:, None] / np.sqrt(moments.count.clip(1)),
        )
        margins[..., is_constant(pooled.low, pooled.high)] = np.inf  # No model reads these.
        return _widened(moments.low, moments.high, margins)

    def state(self) -> State:
        statistics = self.statistics
        return statistics.moments.state() | {
            "rows": statistics.rows,
            "filled": statistics.filled,
            "complete": statistics.complete,
            "open_ended": self.open_ended,
            "horizons": self.horizons,
            "reach": self.reach if self.pairs else None,
            "pairs": self.pairs and self.pairs.state(),
            "tolerances": asdict(self.tolerances),
            "vocabularies": list(map(vars, self.vocabularies)),
        }

    @classmethod
    def restore(cls, state: State, shape: Shape) -> "Domain":
        rows, filled = float(state["rows"]), float(state["filled"])
        require(rows > 0 and filled >= 0, "its counts are out of range")
        moments = Moments.restore(state, shape.n_classes, shape.n_numbers)
        complete = checked_array(state, "complete", bool, shape.n_columns)
        return cls(
            Statistics(moments, rows, filled, complete, ()),
            np.inf if state["reach"] is None else float(state["reach"]),
            state["pairs"] and Pairs.restore(state["pairs"], shape.n_numbers),
            Tolerances(**{name: float(value) for name, value in state["tolerances"].items()}),
            checked_array(state, "open_ended", bool, len(shape.levels)),
            None
            if state["horizons"] is None
            else checked_array(state, "horizons", np.float64, shape.n_numbers),
            _restored_vocabularies(state, shape),
        )


def _lexicons(examples: Examples) -> list["Lexicon"]:
    if not examples.rows.bags:
        return []
    from nearbayes.text.lexicon import Lexicon

    return [
        Lexicon.of(bag, examples.labels, None, examples.n_classes) for bag in examples.rows.bags
    ]


def _restored_vocabularies(state: State, shape: Shape) -> tuple["Vocabulary", ...]:
    if not shape.bags:
        return ()
    from nearbayes.monitor.vocabulary import Vocabulary

    require(len(state["vocabularies"]) == len(shape.bags), "a word is missing")
    return tuple(Vocabulary.restore(own, shape.n_classes) for own in state["vocabularies"])


def _margins(moments: Moments, tolerances: Tolerances) -> np.ndarray:
    """Below and above: a share of the range, which is larger where few values have had a say in
    it, where many columns each have a chance to stray, and on the side of a long tail.
    """
    with np.errstate(all="ignore"):
        size = moments.high - moments.low
        share = tolerances.margin + np.sqrt(2 / moments.count.clip(1))
        share *= max(1, np.log2(max(1, size.shape[-1])) / 3)
        mean = moments.mean + moments.residue
        tails = size / 2 / np.array([moments.high - mean, mean - moments.low])
        return np.where(
            moments.count > 0, size * share * np.fmax(tails, 1).clip(max=tolerances.tail), np.inf
        )


def _widened(
    low: np.ndarray, high: np.ndarray, margins: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Never by less than rounding could move a value. With no values, there is no fence."""
    with np.errstate(over="ignore", invalid="ignore"):
        margins = np.maximum(margins, 2e-15 * np.maximum(np.abs(low), np.abs(high)))
        return np.fmax(low - margins[0], -np.inf), np.fmin(high + margins[1], np.inf)
