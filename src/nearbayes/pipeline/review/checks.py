"""The checks in their order, and their result."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from nearbayes.core import progress
from nearbayes.core.errors import InputError
from nearbayes.core.messages import say
from nearbayes.data.duplicates import count_duplicates
from nearbayes.pipeline.review import labels
from nearbayes.pipeline.review.cells import check_cells, check_sentinels, unreadable_entries
from nearbayes.pipeline.review.copies import copy_entries
from nearbayes.pipeline.review.duplicates import find_duplicates
from nearbayes.pipeline.review.entries import LIKELY, MIN_SCORE, Entry, ranked
from nearbayes.pipeline.review.spellings import check_spellings
from nearbayes.pipeline.review.table import ReviewedTable


class FoldedEntry(NamedTuple):
    """The entries that differ only in their row, such as every -999 of a column."""

    first: Entry
    rows: list[int]


@dataclass(frozen=True, eq=False)
class Review:
    table: ReviewedTable  # as it was given
    entries: pl.DataFrame
    notes: list[str]  # on what was not checked, or not listed

    @classmethod
    def of(cls, given: ReviewedTable, min_score: float) -> "Review":
        """Each check sees the table without the faults that the earlier ones were sure of."""
        entries, table = check_spellings(given)
        entries += unreadable_entries(table)
        with progress.task(say("Looking for duplicates")):
            pairs = find_duplicates(table)
        copies = pairs.at_least(MIN_SCORE).groups(len(table.examples))
        sentinels, cleaned = check_sentinels(table)
        odd_cells, cleaned = check_cells(cleaned, copies, min_score)
        entries += sentinels + odd_cells

        label_scores: dict[int, float] = {}
        notes: list[str] = []
        if table.y is not None:
            # A label that scores below `min_score` may still decide a conflict.
            wrong_labels, notes = labels.check_labels(cleaned, copies, min(min_score, MIN_SCORE))
            label_scores = {
                entry.row: entry.score for entry in wrong_labels if entry.score >= MIN_SCORE
            }
            entries += wrong_labels
        entries += copy_entries(table, pairs.at_least(min_score), label_scores)
        frame = ranked(entries, min_score)
        return cls(given, frame, [*_chance_notes(table, copies), *notes])

    @property
    def n_likely(self) -> int:
        return int((self.entries["score"] >= LIKELY).sum())

    @property
    def headline(self) -> str:
        n_rows = len(self.table.examples)
        if self.entries.is_empty():
            return say("The table looks clean: nothing to look at in {rows:,} rows.", rows=n_rows)
        if not self.n_likely:
            return say(
                "The table looks clean: no likely fault in {rows:,} rows. Worth a glance: "
                "{count:,}.",
                rows=n_rows,
                count=self.entries.height,
            )
        return say(
            "Rows to look at: {count:,} of {rows:,}. Likely faults: {likely:,}.",
            count=self.entries["row"].n_unique(),
            rows=n_rows,
            likely=self.n_likely,
        )

    @property
    def shown_notes(self) -> list[str]:
        """For someone who may have expected the last column to be the target."""
        if self.table.y is not None:
            return self.notes
        return [
            *self.notes,
            say("No label was checked. To check one, name its column with --target."),
        ]

    @property
    def counts(self) -> dict[str, int]:
        """The entries of each problem that was looked for, by its name in words."""
        titles = problem_titles()
        if self.table.y is None:
            del titles["label"], titles["conflict"]
        problems = self.entries["problem"]
        return {title: int((problems == problem).sum()) for problem, title in titles.items()}

    def folded_entries(self) -> list[FoldedEntry]:
        """The surest first."""
        rows_by_entry = defaultdict(list)
        for entry in map(Entry._make, self.entries.iter_rows()):
            rows_by_entry[entry._replace(row=0)].append(entry.row)
        return [
            FoldedEntry(entry._replace(row=rows[0]), rows) for entry, rows in rows_by_entry.items()
        ]


def refuse_target_options(task: object, encoder: object) -> None:
    """For a review with no target."""
    if task is not None:
        raise InputError(say("--task (task=) describes the target. Give one, or drop the option."))
    if encoder is not None:
        raise InputError(
            say("--encoder (encoder=) is for checking labels. Give a target, or drop the option.")
        )


def problem_titles() -> dict[str, str]:
    return {
        "label": say("doubtful label"),
        "duplicate": say("duplicate"),
        "conflict": say("conflict"),
        "cell": say("odd cell"),
        "spelling": say("spelling"),
    }


def _chance_notes(table: ReviewedTable, copies: np.ndarray) -> Iterator[str]:
    """The audit counts every repeated row, and its readers will look for them here."""
    one_of_each = np.unique(copies, return_index=True)[1]
    if count := count_duplicates(table.rows[one_of_each], table.target_codes[one_of_each]):
        yield say(
            "Repeated rows that chance explains, which are not listed: {count:,}.", count=count
        )
