"""The orders of each column's bins, along which a tree may split."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nearbayes.kernels.split_search import LANES, OrderTable
from nearbayes.models.formula import BLANK_BIN, FIRST_VALUE_BIN, UNKNOWN_BIN
from nearbayes.models.scorecard.binned import BinnedExamples, shrinkage_factor

# In a small table, scanning the histograms takes longer than filling them. So neighbouring ranges
# of a number share a rank, in runs that start at random, and differ among the members of a bag.
MIN_NUMBER_RANKS = 64
ROWS_PER_NUMBER_RANK = 64

# A category is split along its levels, sorted by their smoothed share of one stratum, or mean.
MAX_LEVEL_RANKS = 64
MAX_ORDERS_PER_CATEGORY = 4
LEVEL_SMOOTHING = 10  # rows, in the strata's overall proportions
MIN_ROWS_PER_LEVEL = 8  # Rarer levels stay together, since their order would only leak the target.


class TreeSplit(NamedTuple):
    column: int
    goes_right: np.ndarray  # uint8: for each bin, 1 or 0


class SplitOrder(NamedTuple):
    """An order of a column's bins. A split sends those above some rank to the right."""

    column: int
    bin_ranks: np.ndarray  # uint8
    gain_factor: float = 1

    def split_after(self, rank: int) -> TreeSplit:
        return TreeSplit(self.column, (self.bin_ranks > rank).view(np.uint8))


def order_table(orders: list[SplitOrder], examples: BinnedExamples) -> OrderTable:
    columns = np.array([order.column for order in orders])
    directions = np.zeros((len(orders), LANES), np.float32)
    if examples.directions.any():
        directions[:, : examples.n_outputs] = examples.directions[columns]
    return OrderTable(
        np.array([order.bin_ranks.take(examples.bins[order.column]) for order in orders]),
        np.array([int(order.bin_ranks.max()) + 1 for order in orders]),
        directions,
        columns,
        np.array([order.gain_factor for order in orders], float),
    )


def split_orders(training: BinnedExamples, random: np.random.Generator) -> Iterator[SplitOrder]:
    for column, centers in enumerate(training.bin_centers):
        if centers is None:
            yield from _category_orders(training, column)
        else:
            yield from _number_orders(training, column, random)


def _number_orders(
    training: BinnedExamples, column: int, random: np.random.Generator
) -> Iterator[SplitOrder]:
    """Ascending, with any blanks at one end and then the other. Unknown cells join the median."""
    counts = training.counts(column)
    cumulative = np.cumsum(counts[FIRST_VALUE_BIN:])
    max_ranks = max(MIN_NUMBER_RANKS, len(training) // ROWS_PER_NUMBER_RANK)
    bins_per_rank = -(-len(cumulative) // max_ranks)
    value_ranks = (np.arange(len(cumulative)) + random.integers(bins_per_rank)) // bins_per_rank
    ranks = np.r_[UNKNOWN_BIN, BLANK_BIN, FIRST_VALUE_BIN + value_ranks].astype(np.uint8)
    median_rank = ranks[FIRST_VALUE_BIN + cumulative.searchsorted(cumulative[-1] / 2)]
    ranks[UNKNOWN_BIN] = median_rank
    blank_ranks = [BLANK_BIN, ranks[-1] + 1] if counts[BLANK_BIN] else [median_rank]
    for blank_rank in blank_ranks:
        ranks[BLANK_BIN] = blank_rank
        yield SplitOrder(column, ranks - ranks.min())


def _category_orders(training: BinnedExamples, column: int) -> Iterator[SplitOrder]:
    """Levels by their mean target, or by their share of each stratum that they separate best."""
    bin_counts = training.stratum_counts(column)
    is_frequent = bin_counts.sum(axis=0) >= min(MIN_ROWS_PER_LEVEL, len(training) / 50)
    is_frequent[UNKNOWN_BIN] = False
    bin_groups = np.cumsum(is_frequent) * is_frequent  # Group 0 pools all the other bins.
    counts = np.c_[bin_counts[:, ~is_frequent].sum(axis=1), bin_counts[:, is_frequent]]
    totals = counts.sum(axis=0)

    if training.is_regression:
        sums = np.bincount(bin_groups, training.deviation_sums(column))
        sort_keys = [sums / (totals + LEVEL_SMOOTHING)]
        gain_factor = training.level_shrinkage(column)
    else:
        sort_keys = _most_separated_lifts(counts, training.stratum_shares)
        gain_factor = shrinkage_factor(counts)
    for keys in sort_keys:
        ascending = np.argsort(keys, kind="stable")
        positions = np.cumsum(np.sqrt(totals[ascending]))
        if len(ascending) > MAX_LEVEL_RANKS:  # Neighbouring groups then share a rank.
            positions = (positions / positions[-1] * (MAX_LEVEL_RANKS - 1)).astype(int)
        group_ranks = np.empty(len(ascending), np.uint8)
        group_ranks[ascending] = np.unique(positions, return_inverse=True)[1]
        yield SplitOrder(column, group_ranks[bin_groups], gain_factor)


def _most_separated_lifts(counts: np.ndarray, stratum_shares: np.ndarray) -> list[np.ndarray]:
    """For a few strata, each level's share of it over the prior. `counts` is (strata, levels)."""
    totals = counts.sum(axis=0)
    prior = stratum_shares[:, None]
    lifts = (counts / prior + LEVEL_SMOOTHING) / (totals + LEVEL_SMOOTHING)
    chi_squared = (totals * prior * np.square(lifts - 1)).sum(axis=1)
    n_orders = 1  # Two strata give the same order, one in reverse.
    if len(prior) != 2:
        n_orders = int(np.clip(np.count_nonzero(totals) - 2, 1, MAX_ORDERS_PER_CATEGORY))
    return list(lifts[np.argsort(-chi_squared, kind="stable")[:n_orders]])
