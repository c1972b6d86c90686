"""As many of a stream's rows as boosting can use, with rare classes kept whole."""

from dataclasses import replace
from operator import add
from typing import NamedTuple

import numpy as np

from nearbayes.core.errors import notify
from nearbayes.core.hashing import hash_integers, occurrence_numbers
from nearbayes.core.messages import say
from nearbayes.data.examples import Examples
from nearbayes.data.hashing import value_hashes
from nearbayes.data.summary.table import TableSummary
from nearbayes.models.protocol import Stream

MOST_ROWS, MOST_CELLS = 500_000, 10_000_000


class Census(NamedTuple):
    """Of every row, whether it is drawn or not."""

    class_rows: np.ndarray
    class_counts: np.ndarray  # by weight
    statistics: TableSummary

    @classmethod
    def of(cls, examples: Examples, threads: int) -> "Census":
        class_rows = np.bincount(examples.labels, minlength=examples.n_classes)
        return cls(class_rows, examples.class_counts, TableSummary.of(examples, threads))

    def merged(self, other: "Census") -> "Census":
        return Census(
            self.class_rows + other.class_rows,
            self.class_counts + other.class_counts,
            self.statistics.merged(other.statistics),
        )


def drawn_from(stream: Stream) -> tuple[Examples, Census]:
    """Every row, if they are few enough. Otherwise each is weighted to stand for those left out."""
    shape, threads = stream.shape, stream.runner.threads
    census = stream.fold(say("Counting"), lambda part: Census.of(part, threads), Census.merged)
    words = (
        sum(own.document_frequency.sum() for own in census.statistics.lexicons)
        / census.class_rows.sum()
    )
    room = min(MOST_ROWS, int(MOST_CELLS / (shape.n_columns + shape.n_classes + words)))
    shares = _shares(census.class_rows, room)
    examples = Examples.joined(stream.fold(say("Sampling"), lambda p: [_drawn(p, shares)], add))
    if shares.min() < 1:
        notify(
            say(
                "The scorecard is fitted to a sample of {count:,} of the {rows:,} rows, "
                "weighted to keep the classes' shares.",
                count=len(examples),
                rows=int(census.class_rows.sum()),
            )
        )
    return examples, census


def _shares(class_rows: np.ndarray, room: int) -> np.ndarray:
    """Of each class, so that the largest give up their rows first."""
    rising = np.sort(class_rows)
    most = ((room - rising.cumsum() + rising) / np.arange(len(rising), 0, -1)).max()
    return np.minimum(most / class_rows.clip(1), 1)


def _drawn(part: Examples, shares: np.ndarray) -> Examples:
    if shares.min() == 1:
        return part
    # Copies of a row take turns, or a table of few distinct rows would lose some altogether.
    keys, share = value_hashes(part.rows, part.labels), shares[part.labels]
    kept = (hash_integers(keys) / 2.0**64 + occurrence_numbers(keys) * share) % 1 < share
    drawn = replace(part, weights=(1 if part.weights is None else part.weights) / share)[kept]
    return Examples.joined([drawn])  # It lets go of the other rows' texts.
