"""A stratified sample of a stream: as many rows as boosting can use, with rare strata whole."""

from dataclasses import replace
from operator import add
from typing import NamedTuple

import numpy as np

from nearbayes.core.errors import notify
from nearbayes.core.messages import say
from nearbayes.data.examples import Examples
from nearbayes.data.hashing import value_hashes
from nearbayes.data.sampling import in_sample
from nearbayes.data.summary.table import TableSummary
from nearbayes.models.protocol import Stream

MAX_ROWS = 500_000
MAX_CELLS = 10_000_000


class TableTotals(NamedTuple):
    """Of every row, whether it is sampled or not."""

    stratum_rows: np.ndarray
    stratum_weights: np.ndarray
    summary: TableSummary

    @classmethod
    def of(cls, examples: Examples, threads: int) -> "TableTotals":
        stratum_rows = np.bincount(examples.strata, minlength=examples.n_strata)
        weights = np.bincount(examples.strata, examples.weights, examples.n_strata).astype(float)
        return cls(stratum_rows, weights, TableSummary.of(examples, threads))

    def merged(self, other: "TableTotals") -> "TableTotals":
        return TableTotals(
            self.stratum_rows + other.stratum_rows,
            self.stratum_weights + other.stratum_weights,
            self.summary.merged(other.summary),
        )


def sample_stream(stream: Stream) -> tuple[Examples, TableTotals]:
    """Every row, if they are few enough. Otherwise a sample with inverse-probability weights."""
    threads = stream.runner.threads
    totals = stream.map_reduce(
        say("Counting"), lambda part: TableTotals.of(part, threads), TableTotals.merged
    )
    n_rows = int(totals.stratum_rows.sum())
    n_tokens = sum(
        vocabulary.document_frequency.sum() for vocabulary in totals.summary.vocabularies
    )
    cells_per_row = stream.shape.n_columns + len(totals.stratum_rows) + n_tokens / n_rows
    max_rows = min(MAX_ROWS, int(MAX_CELLS / cells_per_row))
    fractions = _sampling_fractions(totals.stratum_rows, max_rows)
    parts = stream.map_reduce(say("Sampling"), lambda part: [_sample_part(part, fractions)], add)
    examples = Examples.joined(parts)
    if fractions.min() < 1:
        notify(_sampling_notice(examples, n_rows))
    return examples, totals


def _sampling_notice(sample: Examples, n_rows: int) -> str:
    if sample.is_regression:
        return say(
            "The scorecard is fitted to a sample of {count:,} of the {rows:,} rows.",
            count=len(sample),
            rows=n_rows,
        )
    return say(
        "The scorecard is fitted to a sample of {count:,} of the {rows:,} rows, "
        "weighted to keep the classes' shares.",
        count=len(sample),
        rows=n_rows,
    )


def _sampling_fractions(stratum_rows: np.ndarray, max_rows: int) -> np.ndarray:
    """By stratum. All are capped at one size, so that the largest give up their rows first."""
    ascending = np.sort(stratum_rows)
    remaining = max_rows - ascending.cumsum() + ascending
    cap = (remaining / np.arange(len(ascending), 0, -1)).max()
    return np.minimum(cap / stratum_rows.clip(1), 1)


def _sample_part(part: Examples, fractions: np.ndarray) -> Examples:
    if fractions.min() == 1:
        return part
    row_fractions = fractions[part.strata]
    is_sampled = in_sample(value_hashes(part.rows, part.target_codes), row_fractions)
    weights = 1 if part.weights is None else part.weights
    sampled = replace(part, weights=weights / row_fractions)[is_sampled]
    return Examples.joined([sampled])  # This copy lets go of the other rows' texts.
