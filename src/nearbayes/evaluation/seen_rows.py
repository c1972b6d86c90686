"""Whether the rows on which a saved model is scored look like the rows that it was fitted to."""

import math
from functools import partial
from operator import add

import numpy as np

from nearbayes.core.messages import say
from nearbayes.data.examples import Examples
from nearbayes.data.hashing import value_hashes
from nearbayes.data.rows import Rows
from nearbayes.data.schema import Schema
from nearbayes.data.summary.table import TableSummary
from nearbayes.monitor.drift.histograms import CategoryHistogram
from nearbayes.pipeline.fitted import FittedModel

_MIN_SEEN_SHARE = 0.02  # Fewer training rows than this barely move a score.
_STANDARD_ERRORS = 4
_MIN_EXTREMES = 3
_MIN_DISTINCT_SHARE = 0.9  # of a column's cells, for it to be unlikely that a value comes again
_MIN_CELLS = 20
_MIN_WORDS = 30


def training_rows_warning(fitted: FittedModel, rows: Rows, threads: int) -> str:
    """Empty if the rows seem to be new."""
    summary = fitted.training_summary(threads)
    if len(rows) == summary.n_rows and _has_same_columns(fitted, rows, threads):
        finding = say("These seem to be the very rows that the model was fitted to.")
    elif fitted.model.keeps_rows:
        n_copies = _count_copies(fitted, rows)
        if not n_copies:
            return ""
        finding = say(
            "{count:,} of these {rows:,} rows are among the model's training rows.",
            count=n_copies,
            rows=len(rows),
        )
    elif _count_shared_extremes(summary, rows) >= _MIN_EXTREMES:
        finding = say("These rows seem to include some that the model was fitted to.")
    else:
        return ""
    return say(
        "{finding} A model does better on rows that it has seen, so these scores flatter it. "
        "Score it on new rows, or cross-validate with evaluate.",
        finding=finding,
    )


def _has_same_columns(fitted: FittedModel, rows: Rows, threads: int) -> bool:
    """By the numbers' means or, failing those, by the levels' shares or the texts' words."""
    pooled = fitted.training_summary(threads).pooled
    varies = pooled.high > pooled.low
    if not varies.any() and fitted.schema.category_columns:
        histograms = fitted.drift_reference(threads).categories
        return all(map(_has_same_shares, histograms, rows.codes.T))
    if not varies.any():
        return _has_every_word(fitted, rows, threads)
    counts = np.count_nonzero(~np.isnan(rows.numbers), axis=0)
    means = np.nansum(rows.numbers / np.maximum(counts, 1), axis=0)
    has_same_means = np.abs(means - pooled.mean) <= 1e-9 * (pooled.high - pooled.low)
    return bool(has_same_means[varies].all())


def _has_same_shares(histogram: CategoryHistogram, codes: np.ndarray) -> bool:
    counts = np.bincount(histogram.bins_of(codes), minlength=len(histogram.shares))
    return np.allclose(counts / len(codes), histogram.shares, rtol=1e-6, atol=0)


def _has_every_word(fitted: FittedModel, rows: Rows, threads: int) -> bool:
    """Of the training texts. Other texts, however like them, lack some of the rare ones."""
    summaries = fitted.monitor.bounds(fitted, threads).words
    return any(
        len(words.keys) >= _MIN_WORDS and np.isin(words.keys, bag.tokens.keys).all()
        for column, bag, words in zip(fitted.schema.bag_columns, rows.bags, summaries, strict=True)
        if column.kind == "text"
    )


def _count_copies(fitted: FittedModel, rows: Rows) -> int:
    """The rows that equal a training row, or 0 if chance explains them.

    A new row has an equal among the training rows about as often as a training row has one among
    the others (the Good-Turing estimate), which in a table of a few categories is nearly always.
    """
    measure = partial(_row_hashes, schema=fitted.schema)
    known = np.concatenate(fitted.model.map_reduce(say("Sampling"), measure, add))
    distinct, counts = np.unique(known, return_counts=True)
    chance = 1 - np.count_nonzero(counts == 1) / len(known)
    n_copies = int(np.isin(value_hashes(rows, schema=fitted.schema), distinct).sum())
    # Both shares are binomial, and the training rows' equals come in pairs.
    standard_error = math.sqrt(chance * (1 - chance) * (1 / len(rows) + 2 / len(known)))
    excess = n_copies / len(rows) - chance
    return n_copies if excess > max(_MIN_SEEN_SHARE, _STANDARD_ERRORS * standard_error) else 0


def _row_hashes(examples: Examples, schema: Schema) -> list[np.ndarray]:
    return [value_hashes(examples.rows, schema=schema)]


def _count_shared_extremes(summary: TableSummary, rows: Rows) -> int:
    """How many of the training columns' least and greatest values these rows hold.

    A model that keeps no rows knows only these of their values. They count where a value seldom
    comes twice, and only if just one row has it, since a limit such as 0 comes again by itself.
    """
    pooled = summary.pooled
    n_shared = 0
    for cells, low, high in zip(rows.numbers.T, pooled.low, pooled.high, strict=True):
        values, counts = np.unique(cells[~np.isnan(cells)], return_counts=True)
        if counts.sum() >= _MIN_CELLS and len(values) >= _MIN_DISTINCT_SHARE * counts.sum():
            n_shared += int(np.isin([low, high], values[counts == 1]).sum())
    return n_shared
