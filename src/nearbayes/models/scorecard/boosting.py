"""Histogram gradient boosting with oblivious trees of at most three columns.

An oblivious tree makes the same split in every node of a level, so it is a lookup table as it
stands. All outputs share its splits. With G and H a leaf's sums of gradients and Hessians,

    gain of a split = the increase in the sum, over leaves and outputs, of G² / (H + l2)
    value of a leaf = -learning_rate * G / (H + l2)
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from nearbayes import kernels
from nearbayes.core.threads import raise_if_cancelled
from nearbayes.models.formula import BLANK_BIN, FIRST_VALUE_BIN, UNKNOWN_BIN
from nearbayes.models.scorecard.binned import BinnedExamples, shrinkage_factor
from nearbayes.models.scorecard.constraints import MAX_ORDER
from nearbayes.models.scorecard.histograms import (
    LANES,
    Levels,
    OrderTable,
    SplitLimits,
    grow_levels,
)
from nearbayes.models.scorecard.main_effects import MainEffects, one_hot_chunks
from nearbayes.models.scorecard.monotone import ordered_leaf_pairs, pooled_leaves
from nearbayes.models.scorecard.objective import running_predictions

MAX_DEPTH = 6
ROWS_PER_LEAF = 4  # on average; a small table gets shallower trees
SPLIT_L2_REGULARIZATION = np.float32(1)
MIN_GAIN_TO_SPLIT = 0.3
MAX_DELTA_STEP = 4.0  # the largest leaf value, before the learning rate
NEW_COLUMN_GAIN_FACTOR = 0.95  # for a split on a column that the tree does not use yet
# Greedy splitting finds a pure interaction only by luck. So when a later split gains this many
# times what a root split does, the next tree starts from it, and chooses the earlier one afresh.
INTERACTION_GAIN_RATIO = 6.0

MAX_SAMPLED_ROWS = 8192  # to choose a split on; or a sixteenth of the rows, if that is more

# In a small table, scanning the histograms takes longer than filling them. So neighbouring ranges
# of a number share a rank, in runs that start at random, and differ among the members of a bag.
MIN_NUMBER_RANKS = 64
ROWS_PER_NUMBER_RANK = 64

# A category is split along its levels, sorted by their smoothed share of one stratum, or mean.
MAX_LEVEL_RANKS = 64
MAX_ORDERS_PER_CATEGORY = 4
LEVEL_SMOOTHING = 10  # rows, in the strata's overall proportions
MIN_ROWS_PER_LEVEL = 8  # Rarer levels stay together, since their order would only leak the target.

_ROUNDS_PER_BACKEND_CHOICE = 25


class Regularization(NamedTuple):
    """Splits are chosen on a sample of the rows and columns. Leaf values use every row."""

    row_fraction: float
    column_fraction: float
    leaf_l2: float


FOR_CLASSES = Regularization(row_fraction=0.8, column_fraction=0.4, leaf_l2=1.0)
FOR_NUMBER = Regularization(row_fraction=0.6, column_fraction=0.6, leaf_l2=2.0)


class TreeSplit(NamedTuple):
    column: int
    goes_right: np.ndarray  # uint8: for each bin, 1 or 0


class ObliviousTree(NamedTuple):
    splits: list[TreeSplit]  # Each gives a leaf's index one bit, the first the highest.
    leaf_values: np.ndarray  # (leaves, outputs)
    leaf_weights: np.ndarray  # of the training rows in each leaf


def leaf_bits(splits: list[TreeSplit]) -> dict[int, np.ndarray]:
    """For each column of a tree, what each of its bins adds to a leaf's index."""
    by_column: dict[int, np.ndarray] = {}
    for bit, split in enumerate(reversed(splits)):
        by_column[split.column] = by_column.get(split.column, 0) + (split.goes_right << bit)
    return by_column


class ForcedSplits(NamedTuple):
    """The first levels of a tree, fixed in advance to try an interaction."""

    splits: list[TreeSplit]
    columns: list[int]  # candidates for the levels below, besides the sampled ones
    is_follow_up: bool  # whether it comes from an interaction that an earlier tree hit on


class SplitOrder(NamedTuple):
    """An order of a column's bins. A split sends those above some rank to the right."""

    column: int
    bin_ranks: np.ndarray  # uint8
    gain_factor: float = 1

    def split_after(self, rank: int) -> TreeSplit:
        return TreeSplit(self.column, (self.bin_ranks > rank).view(np.uint8))


class Booster:
    """It fits the first `n_training` rows. The others are validation rows, for early stopping."""

    def __init__(
        self,
        examples: BinnedExamples,
        n_training: int,
        main_effects: MainEffects,
        learning_rate: float,
        seed: int,
        forced_splits: Sequence[ForcedSplits] = (),
        max_columns: int = MAX_ORDER,
    ) -> None:
        self._max_columns = int(max_columns)  # of a tree
        self._regularization = FOR_NUMBER if examples.is_regression else FOR_CLASSES
        self._bins = examples.bins
        self._n_columns = examples.n_columns
        self._n_rows = len(examples)
        self._n_training = n_training
        self._n_outputs = examples.n_outputs
        # Two outputs move apart by equal steps, so each goes half the way.
        self._learning_rate = learning_rate / 2 if self._n_outputs == 2 else learning_rate
        self._max_depth = int(np.clip(np.log2(n_training / ROWS_PER_LEAF), 2, MAX_DEPTH))
        self._random = np.random.default_rng(seed)

        training = examples[np.arange(n_training)]
        orders = list(_split_orders(training, self._random))
        self._orders = orders
        self._directions = examples.directions
        self._order_table = _order_table(orders, examples)

        self._predictions = running_predictions(examples, n_training)
        self._min_gain = MIN_GAIN_TO_SPLIT
        if examples.is_regression:
            self._min_gain *= training.dispersion(main_effects.total_loss(training))
        for chunk, one_hot in one_hot_chunks(examples):
            self._predictions.start_from(chunk, main_effects.raw_scores(one_hot))
        # Each output's total Hessian in the last round. Before the first, its baseline prediction.
        self._output_weights = examples.loss.link(examples.baseline)

        n_sampled = int(n_training * self._regularization.row_fraction) + 1
        n_sampled = min(n_sampled, max(MAX_SAMPLED_ROWS, n_training // 16))
        self._gradient_pairs = kernels.aligned_zeros((n_sampled, 2 * LANES), np.float32)
        max_ranks = self._order_table.n_ranks.max()
        histograms_shape = 2 ** (self._max_depth - 1), 3, max_ranks, 2 * LANES
        self._histograms = kernels.aligned_zeros(histograms_shape, np.float32)

        self._backend = kernels.NUMPY
        self._n_rounds = 0
        self._root_gain = 0.0  # of the latest root split that was not forced
        self._pending = list(reversed(forced_splits))  # a stack
        self.interactions: list[ForcedSplits] = []  # those that it hit on, follow-ups aside

    def validation_loss(self) -> float:
        return self._predictions.validation_loss()

    def boost(self) -> ObliviousTree:
        """One round: grow a tree, take a Newton step in each leaf, and update the predictions."""
        raise_if_cancelled()
        if self._n_rounds % _ROUNDS_PER_BACKEND_CHOICE == 0 and not self._backend.compiled:
            self._backend = kernels.choose_backend(self._numpy_seconds())
        self._n_rounds += 1
        splits, leaves = self._grow_tree()
        sums = self._predictions.leaf_sums(self._backend, leaves, 2 ** len(splits))
        newton_steps = -sums.gradients / (sums.hessians + self._regularization.leaf_l2)
        if any(self._directions[split.column, 0] for split in splits):
            newton_steps = self._monotone_steps(splits, newton_steps, sums.hessians)
        leaf_values = self._learning_rate * newton_steps.clip(-MAX_DELTA_STEP, MAX_DELTA_STEP)
        self._predictions.add(self._backend, leaves, leaf_values)
        self._output_weights = sums.hessians.sum(axis=0)
        return ObliviousTree(splits, leaf_values, sums.weights)

    def force_random_splits(self) -> None:
        """Start the next tree at the medians of two random columns, unless it is forced already."""
        if self._pending:
            return
        splits = []
        n_splits = min(2, self._max_depth - 1, self._max_columns)
        for order in self._random.permutation(len(self._orders))[:n_splits]:
            ranks = np.sort(self._order_table.row_ranks[order, :1000])
            median = int(ranks[len(ranks) // 2])
            splits.append(self._orders[order].split_after(min(median, int(ranks[-1]) - 1)))
        every_column = list(range(self._n_columns))
        self._pending.append(ForcedSplits(splits, every_column, is_follow_up=False))

    def _monotone_steps(
        self, splits: list[TreeSplit], steps: np.ndarray, hessians: np.ndarray
    ) -> np.ndarray:
        """Only a number or two classes have constraints, and a second class mirrors the first."""
        pairs = ordered_leaf_pairs(leaf_bits(splits), self._directions)
        first = pooled_leaves(steps[:, 0], hessians[:, 0] + self._regularization.leaf_l2, pairs)
        return np.stack([first, -first][: self._n_outputs], axis=1)

    def _grow_tree(self) -> tuple[list[TreeSplit], np.ndarray]:
        """The splits, chosen greedily level by level, and each row's leaf."""
        outputs = self._sample_outputs()
        rows = self._sample_rows()
        self._predictions.write_gradient_pairs(self._backend, rows, outputs, self._gradient_pairs)
        min_gain = float(self._min_gain * len(outputs) ** 0.5)

        forced = self._pending.pop() if self._pending else ForcedSplits([], [], is_follow_up=False)
        splits = list(forced.splits)
        leaves = self._leaves_of(splits)
        is_used = np.zeros(self._n_columns, bool)
        for split in splits:
            is_used[split.column] = True
        levels = Levels.empty(self._max_depth)
        depth = grow_levels(
            self._backend,
            self._order_table,
            SplitLimits(
                self._max_columns, NEW_COLUMN_GAIN_FACTOR, min_gain, SPLIT_L2_REGULARIZATION
            ),
            self._sample_orders(forced.columns),
            is_used,
            rows,
            leaves,
            self._gradient_pairs,
            self._histograms,
            levels,
            len(splits),
        )
        grown = slice(len(splits), depth)
        follow_up = None
        for order, threshold, gain in zip(*(part[grown].tolist() for part in levels), strict=True):
            if not splits:
                self._root_gain = gain
            splits.append(self._orders[order].split_after(threshold))
            is_near_root = 1 < len(splits) <= MAX_ORDER
            if is_near_root and gain > INTERACTION_GAIN_RATIO * self._root_gain:
                columns = sorted({split.column for split in splits})
                follow_up = ForcedSplits(splits[1:], columns, is_follow_up=True)
        if follow_up:
            self._pending.append(follow_up)
            if not forced.is_follow_up:
                self.interactions.append(follow_up)
        return splits, leaves

    def _leaves_of(self, splits: list[TreeSplit]) -> np.ndarray:
        leaves = np.zeros(self._n_rows, np.uint8)
        for split in splits:
            leaves += leaves
            leaves += split.goes_right.take(self._bins[split.column])
        return leaves

    def _sample_outputs(self) -> np.ndarray:
        """At most LANES, drawn without replacement, so favouring those still far from fitted."""
        if self._n_outputs <= LANES:
            return np.arange(self._n_outputs)
        priorities = self._output_weights / self._random.exponential(size=self._n_outputs)
        return np.argsort(-priorities)[:LANES]

    def _sample_rows(self) -> np.ndarray:
        """A run of the training rows that wraps around. They are shuffled already."""
        start = self._random.integers(self._n_training)
        rows = np.arange(start, start + len(self._gradient_pairs))
        rows[self._n_training - start :] -= self._n_training
        return rows

    def _sample_orders(self, forced_columns: list[int]) -> np.ndarray:
        """The orders of a sample of the columns, which is large enough to fill a tree."""
        draws = self._random.random(self._n_columns)
        enough = np.sort(draws)[: self._max_columns][-1]
        is_sampled = draws <= max(self._regularization.column_fraction, enough)
        is_sampled[forced_columns] = True
        return is_sampled[self._order_table.columns].nonzero()[0]

    def _numpy_seconds(self) -> float:
        """An estimate for the rounds until the backend is chosen again."""
        n_scans = 1.5 * len(self._orders) + 3 * max(self._max_depth - 3, 0)
        search_steps = n_scans * len(self._gradient_pairs) + self._histograms.size / 4
        update_steps = 2 * self._n_rows * -(-self._n_outputs // LANES) * LANES
        steps = search_steps * min(self._n_outputs, LANES) + update_steps
        return _ROUNDS_PER_BACKEND_CHOICE * 1e-8 * steps


def _order_table(orders: list[SplitOrder], examples: BinnedExamples) -> OrderTable:
    columns = np.array([order.column for order in orders])
    directions = np.zeros((len(orders), LANES), np.float32)
    if examples.directions.any():
        directions[:, : examples.n_outputs] = examples.directions[columns]
    return OrderTable(
        np.array([order.bin_ranks[examples.bins[order.column]] for order in orders]),
        np.array([int(order.bin_ranks.max()) + 1 for order in orders]),
        directions,
        columns,
        np.array([order.gain_factor for order in orders], float),
    )


def _split_orders(training: BinnedExamples, random: np.random.Generator) -> Iterator[SplitOrder]:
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
