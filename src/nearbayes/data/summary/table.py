"""The summary of a table of encoded rows: counts, ranges, moments, levels and words.

Summaries merge, so a table that is read in parts gets the summary that it would get whole. The
pipeline keeps one beside each model. The flags, the descriptions and the exports read it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Annotated

import numpy as np

from nearbayes.core.fields import Array, Between, Known, Unsaved
from nearbayes.core.state import require
from nearbayes.data.examples import Examples
from nearbayes.data.summary.moments import LabelledCells, Moments

if TYPE_CHECKING:
    from nearbayes.text.vocabulary import Vocabulary


@dataclass(frozen=True, eq=False)
class TableSummary:
    """A model file keeps no counts of levels or words, since a rare one could identify a row."""

    moments: Moments  # of the number columns, by stratum
    n_rows: float
    n_filled: Annotated[float, Between(0)]  # cells, in all columns
    complete: Annotated[np.ndarray, Array(bool, "n_columns")]  # whether a column has no blank
    level_counts: Annotated[tuple[np.ndarray, ...], Unsaved()] = ()  # by category column
    vocabularies: Annotated[tuple["Vocabulary", ...], Unsaved()] = ()  # by text column

    @classmethod
    def of(cls, examples: Examples, threads: int) -> "TableSummary":
        """Every row counts once, whatever its sample weight."""
        rows = examples.rows
        strata = examples.strata
        n_strata = examples.n_strata
        ones = np.broadcast_to(1.0, len(rows))
        moments = Moments.of(LabelledCells(rows.numbers, strata, ones, n_strata), threads)
        level_counts = list(map(count_levels, rows.codes.T, rows.levels))
        vocabularies = []
        if rows.bags:
            from nearbayes.text.vocabulary import Vocabulary

            vocabularies = [Vocabulary.of_words(bag, strata, None, n_strata) for bag in rows.bags]
        return cls.from_counts(moments, len(rows), level_counts, vocabularies)

    @classmethod
    def from_counts(
        cls,
        moments: Moments,
        n_rows: float,
        level_counts: Sequence[np.ndarray],
        vocabularies: Sequence["Vocabulary"],
    ) -> "TableSummary":
        """For a model that has counted all this already, and so needs no further pass."""
        filled_categories = [counts.sum() for counts in level_counts]
        filled_texts = [vocabulary.n_documents.sum() for vocabulary in vocabularies]
        filled_by_column = np.r_[moments.count.sum(axis=0), filled_categories, filled_texts]
        complete = filled_by_column >= n_rows * (1 - 1e-12)
        # A column of one level is a tick box. A blank there is an answer too, so it is not counted.
        answered = sum(counts.sum() for counts in level_counts if len(counts) > 1)
        n_filled = moments.count.sum() + answered + sum(filled_texts)
        return cls(moments, n_rows, n_filled, complete, tuple(level_counts), tuple(vocabularies))

    def merged(self, other: "TableSummary") -> "TableSummary":
        level_counts = list(map(np.add, self.level_counts, other.level_counts))
        vocabulary_pairs = zip(self.vocabularies, other.vocabularies, strict=True)
        vocabularies = [first.merged(second) for first, second in vocabulary_pairs]
        moments = self.moments.merged(other.moments)
        return self.from_counts(moments, self.n_rows + other.n_rows, level_counts, vocabularies)

    def without_single_words(self) -> "TableSummary":
        """For a model that must keep no trace of a word that only one row has."""
        vocabularies = tuple(vocabulary.without_singletons() for vocabulary in self.vocabularies)
        return replace(self, vocabularies=vocabularies)

    @cached_property
    def pooled(self) -> Moments:
        """The moments of all strata together, in arrays of (number columns,)."""
        return self.moments.pooled()

    def validate(self, known: Known) -> None:
        require(self.n_rows > 0, "its counts are out of range")
        shape = known.n_classes, known.n_numbers
        require(self.moments.count.shape == shape, "its moments have the wrong shape")


def count_levels(codes: np.ndarray, n_levels: int) -> np.ndarray:
    """The rows of each level of a category column. Blanks are not counted."""
    return np.bincount(codes + 1, minlength=n_levels + 1)[1:]
