"""Which bin each level of a category column falls in.

A table has a number for each bin and class, so its size is bounded by pooling the rarer levels.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nearbayes.core.state import State, checked_array, require
from nearbayes.data.examples import Examples
from nearbayes.models.formula import FIRST_VALUE_BIN, UNKNOWN_BIN

MOST_CELLS = 1 << 20  # levels times classes, in all the columns together
ALWAYS_KEPT = 32  # levels of each column, however many classes and columns there are


@dataclass(frozen=True)
class LevelBins:
    by_column: tuple[np.ndarray, ...]  # int32: the bin of each level

    @classmethod
    def fit(cls, examples: Examples, keys: np.ndarray, fewest_rows: int) -> "LevelBins":
        """A level with under `fewest_rows` rows is unknown. The others get a bin each, unless they
        are too many: then the rarer ones share the last bin, the more so the less they say.
        """
        rows = examples.rows
        counts = [
            np.bincount(codes[codes >= 0], minlength=size)
            for codes, size in zip(rows.codes.T, rows.levels, strict=True)
        ]
        known = [level_counts >= fewest_rows for level_counts in counts]
        most = _most_levels([int(mask.sum()) for mask in known], examples.n_classes)
        by_column = []
        for codes, level_counts, mask in zip(rows.codes.T, counts, known, strict=True):
            apart = mask
            if np.count_nonzero(mask) > most:
                n_kept = max(ALWAYS_KEPT, int(most * _beyond_chance(codes, examples)))
                apart = _commonest(codes, keys, level_counts, n_kept)
            bins = FIRST_VALUE_BIN + np.where(apart, np.cumsum(apart) - 1, np.count_nonzero(apart))
            by_column.append(np.where(mask, bins, UNKNOWN_BIN).astype(np.int32))
        return cls(tuple(by_column))

    @classmethod
    def one_each(cls, levels: tuple[int, ...]) -> "LevelBins":
        return cls(
            tuple(
                np.arange(FIRST_VALUE_BIN, FIRST_VALUE_BIN + size, dtype=np.int32)
                for size in levels
            )
        )

    @cached_property
    def levels(self) -> tuple[int, ...]:
        return tuple(map(len, self.by_column))

    @cached_property
    def sizes(self) -> list[int]:
        """Each column's number of bins, with those for unknown and blank cells."""
        return [int(bins.max(initial=FIRST_VALUE_BIN - 1)) + 1 for bins in self.by_column]

    def of(self, codes: np.ndarray, column: int | slice = slice(None)) -> np.ndarray:
        """The bins of the codes of one column, or of (rows, columns)."""
        table, starts = self._lookup
        return table.take(codes + starts[column])

    def state(self) -> State:
        return {"level_bins": np.concatenate([np.empty(0, np.int32), *self.by_column])}

    @classmethod
    def restore(cls, state: State, levels: tuple[int, ...]) -> "LevelBins":
        if state["level_bins"] is None:
            return cls.one_each(levels)
        joined = checked_array(state, "level_bins", np.int32, sum(levels))
        by_column = tuple(np.split(joined, np.cumsum(levels, dtype=int))[:-1])
        require(
            all(((bins >= 0) & (bins < FIRST_VALUE_BIN + len(bins))).all() for bins in by_column),
            "its bins are out of order",
        )
        return cls(by_column)

    @cached_property
    def _lookup(self) -> tuple[np.ndarray, np.ndarray]:
        """Each column's bins for UNSEEN, BLANK and its levels; and where its level 0 is."""
        parts = [np.r_[np.arange(FIRST_VALUE_BIN), bins] for bins in self.by_column]
        starts = FIRST_VALUE_BIN + np.cumsum([0, *map(len, parts)])[:-1]
        return np.concatenate([np.empty(0, int), *parts], dtype=np.int32), starts


def _most_levels(levels: list[int], n_classes: int) -> int:
    """The cap that fits the columns into MOST_CELLS, so that the largest give up levels first."""
    rising = np.sort(levels)
    room = MOST_CELLS // n_classes - rising.cumsum() + rising
    return int((room // np.arange(len(rising), 0, -1)).max(initial=ALWAYS_KEPT))


def _beyond_chance(codes: np.ndarray, examples: Examples) -> float:
    """Of the pairs of rows that share a level and a class, the share that chance cannot explain."""

    def pairs(values: np.ndarray) -> int:
        counts = np.unique(values, return_counts=True)[1]
        return int(counts @ (counts - 1))

    levels = codes[codes >= 0].astype(np.int64)
    labels = examples.labels[codes >= 0]
    expected = pairs(levels) * pairs(labels) / (len(labels) * (len(labels) - 1))
    return max(0, 1 - expected / max(pairs(levels * examples.n_classes + labels), 1))


def _commonest(codes: np.ndarray, keys: np.ndarray, counts: np.ndarray, most: int) -> np.ndarray:
    """A mask of levels. Ties go by the keys of their rows, and so not by their spelling."""
    key_sums = np.zeros(len(counts), np.uint64)
    np.add.at(key_sums, codes[codes >= 0], keys[codes >= 0])
    mask = np.zeros(len(counts), bool)
    mask[np.lexsort((key_sums, -counts))[:most]] = True
    return mask
