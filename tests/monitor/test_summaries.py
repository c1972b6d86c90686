"""Summaries of parts merge into the summary of the whole."""

from functools import reduce

import numpy as np
import polars as pl
import pytest
from mixed_tables import mixed_table
from numpy.testing import assert_allclose, assert_array_equal

from nearbayes.data.summary import column
from nearbayes.data.summary.column import ColumnSummary
from nearbayes.data.summary.table import TableSummary
from nearbayes.pipeline.dataset import from_arrays


def test_a_table_summary_is_the_same_in_parts():
    examples = from_arrays(*mixed_table(0, 600, blanks=0.2)).examples
    parts = np.split(np.random.default_rng(0).permutation(600), [1, 250])
    merged = reduce(TableSummary.merged, (TableSummary.of(examples[part], 1) for part in parts))
    rows = examples.rows
    assert merged.n_rows == 600
    assert merged.n_filled == np.count_nonzero(~rows.blanks())
    assert_array_equal(merged.complete, ~rows.blanks().any(axis=0))
    assert_allclose(merged.pooled.mean, np.nanmean(rows.numbers, axis=0))
    assert_allclose(merged.pooled.std, np.nanstd(rows.numbers, axis=0))
    for counts, codes in zip(merged.level_counts, rows.codes.T, strict=True):
        assert_array_equal(counts, np.bincount(codes[codes >= 0]))


@pytest.mark.parametrize("dtype", [pl.Int64, pl.String])
def test_sampled_distinct_values_do_not_depend_on_the_batches(monkeypatch, dtype):
    monkeypatch.setattr(column, "MAX_VALUES", 1000)
    values = pl.Series(np.random.default_rng(0).permutation(20_000) // 2).cast(dtype)
    whole = ColumnSummary.of(values)
    batches = (values[start : start + 700] for start in range(0, len(values), 700))
    merged = reduce(ColumnSummary.merged, map(ColumnSummary.of, batches))
    assert sorted(merged.levels) == sorted(whole.levels)
    assert_array_equal(merged.integers, whole.integers)
    assert merged.n_filled == 20_000
    assert merged.n_distinct == pytest.approx(10_000, rel=0.25)
    assert merged.n_consecutive == pytest.approx(10_000 if dtype == pl.Int64 else 0, rel=0.25)
