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
from nearbayes.core import progress
from nearbayes.core.threads import raise_if_cancelled
from nearbayes.kernels.split_search import LANES, SplitLimits, SplitSearch, TreeSample
from nearbayes.models.scorecard.binned import BinnedExamples
from nearbayes.models.scorecard.constraints import MAX_ORDER
from nearbayes.models.scorecard.main_effects import MainEffects
from nearbayes.models.scorecard.monotone import ordered_leaf_pairs, pooled_leaves
from nearbayes.models.scorecard.objective import running_predictions
from nearbayes.models.scorecard.split_orders import TreeSplit, order_table, split_orders
from nearbayes.models.scorecard.turns import take_turns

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

_ROUNDS_PER_BACKEND_CHOICE = 25
_ROUNDS_PER_TURN = 8  # Fewer would balance the threads better, but move more rows between caches.


class Regularization(NamedTuple):
    """Splits are chosen on a sample of the rows and columns. Leaf values use every row."""

    row_fraction: float
    column_fraction: float
    leaf_l2: float


FOR_CLASSES = Regularization(row_fraction=0.8, column_fraction=0.4, leaf_l2=1.0)
FOR_NUMBER = Regularization(row_fraction=0.6, column_fraction=0.6, leaf_l2=2.0)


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


_UNFORCED = ForcedSplits([], [], is_follow_up=False)
_NO_SIDES = np.empty(0, np.int64), np.empty((0, 0), np.uint8)


class Booster:
    """It fits the first `n_training` rows. The others are validation rows, for early stopping.

    It keeps its `trees`, and any `validation_losses`: one at the start, and one after each round.
    """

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
        self._n_columns = examples.n_columns
        self._n_training = n_training
        self._n_outputs = examples.n_outputs
        # Two outputs move apart by equal steps, so each goes half the way.
        self._learning_rate = learning_rate / 2 if self._n_outputs == 2 else learning_rate
        self._max_depth = int(np.clip(np.log2(n_training / ROWS_PER_LEAF), 2, MAX_DEPTH))
        self._random = np.random.default_rng(seed)

        training = examples[np.arange(n_training)] if n_training < len(examples) else examples
        self._orders = list(split_orders(training, self._random))
        self._splits: dict[tuple[int, int], TreeSplit] = {}  # by order and threshold
        self._directions = examples.directions
        self._is_monotone = bool(examples.directions.any())
        self._all_outputs = np.arange(self._n_outputs)

        self._predictions = running_predictions(examples, n_training, main_effects)
        min_gain = MIN_GAIN_TO_SPLIT
        if examples.is_regression:
            min_gain *= training.dispersion(main_effects.total_loss(training))
        self._min_gain = float(min_gain * min(self._n_outputs, LANES) ** 0.5)
        # By leaf and output, in the last round. Before the first, the baseline predictions.
        self._hessians = examples.loss.link(examples.baseline)[None]

        n_sampled = int(n_training * self._regularization.row_fraction) + 1
        self._search = SplitSearch.of(
            examples.bins,
            n_training,
            order_table(self._orders, examples),
            SplitLimits(self._max_columns, NEW_COLUMN_GAIN_FACTOR, SPLIT_L2_REGULARIZATION),
            self._max_depth,
            min(n_sampled, max(MAX_SAMPLED_ROWS, n_training // 16)),
        )

        self._backend = kernels.NUMPY
        self._root_gain = 0.0  # of the latest root split that was not forced
        self._pending = list(reversed(forced_splits))  # a stack
        self.interactions: list[ForcedSplits] = []  # those that it hit on, follow-ups aside
        self.trees: list[ObliviousTree] = []
        self.validation_losses: list[float] = []
        self._record_validation_loss()

    def boost(self) -> None:
        """One round: grow a tree, take a Newton step in each leaf, and update the predictions."""
        raise_if_cancelled()
        if len(self.trees) % _ROUNDS_PER_BACKEND_CHOICE == 0 and not self._backend.compiled:
            self._backend = kernels.choose_backend(self._numpy_seconds())
        forced = self._pending.pop() if self._pending else _UNFORCED
        depth, sums = self._predictions.grow_tree(self._backend, self._search, self._sample(forced))
        splits = self._read_splits(forced, depth)
        newton_steps = -sums.gradients / (sums.hessians + self._regularization.leaf_l2)
        if self._is_monotone and any(self._directions[split.column, 0] for split in splits):
            newton_steps = self._monotone_steps(splits, newton_steps, sums.hessians)
        # On so few values, `clip` takes three times as long.
        clipped = np.minimum(np.maximum(newton_steps, -MAX_DELTA_STEP), MAX_DELTA_STEP)
        leaf_values = self._learning_rate * clipped
        self._predictions.add(self._backend, self._search.leaves, leaf_values)
        self._hessians = sums.hessians
        self.trees.append(ObliviousTree(splits, leaf_values, sums.weights))
        self._record_validation_loss()

    def force_random_splits(self) -> None:
        """Start the next tree at the medians of two random columns, unless it is forced already."""
        if self._pending:
            return
        splits = []
        n_splits = min(2, self._max_depth - 1, self._max_columns)
        for order in self._random.permutation(len(self._orders))[:n_splits]:
            ranks = np.sort(self._search.orders.row_ranks[order, :1000])
            median = int(ranks[len(ranks) // 2])
            splits.append(self._orders[order].split_after(min(median, int(ranks[-1]) - 1)))
        every_column = list(range(self._n_columns))
        self._pending.append(ForcedSplits(splits, every_column, is_follow_up=False))

    def _numpy_seconds(self) -> float:
        """An estimate for the rounds until the backend is chosen again."""
        search = self._search
        n_scans = 1.5 * len(self._orders) + 3 * max(self._max_depth - 3, 0)
        search_steps = n_scans * len(search.gradient_pairs) + search.histograms.size / 4
        update_steps = 2 * len(search.leaves) * -(-self._n_outputs // LANES) * LANES
        steps = search_steps * min(self._n_outputs, LANES) + update_steps
        return _ROUNDS_PER_BACKEND_CHOICE * 1e-8 * steps

    def _record_validation_loss(self) -> None:
        if self._n_training < len(self._search.leaves):
            self.validation_losses.append(self._predictions.validation_loss())

    def _monotone_steps(
        self, splits: list[TreeSplit], steps: np.ndarray, hessians: np.ndarray
    ) -> np.ndarray:
        """Only a number or two classes have constraints, and a second class mirrors the first."""
        pairs = ordered_leaf_pairs(leaf_bits(splits), self._directions)
        first = pooled_leaves(steps[:, 0], hessians[:, 0] + self._regularization.leaf_l2, pairs)
        return np.stack([first, -first][: self._n_outputs], axis=1)

    def _read_splits(self, forced: ForcedSplits, depth: int) -> list[TreeSplit]:
        """Of the tree just grown. An interaction among them is followed up in the next."""
        splits = list(forced.splits)
        orders, thresholds, gains = (part.tolist() for part in self._search.levels)
        follow_up = None
        for level in range(len(splits), depth):
            gain = gains[level]
            if not splits:
                self._root_gain = gain
            splits.append(self._split(orders[level], thresholds[level]))
            is_near_root = 1 < len(splits) <= MAX_ORDER
            if is_near_root and gain > INTERACTION_GAIN_RATIO * self._root_gain:
                columns = sorted({split.column for split in splits})
                follow_up = ForcedSplits(splits[1:], columns, is_follow_up=True)
        if follow_up:
            self._pending.append(follow_up)
            if not forced.is_follow_up:
                self.interactions.append(follow_up)
        return splits

    def _split(self, order: int, threshold: int) -> TreeSplit:
        """Trees share the splits that recur, which most do."""
        if (order, threshold) not in self._splits:
            self._splits[order, threshold] = self._orders[order].split_after(threshold)
        return self._splits[order, threshold]

    def _sample(self, forced: ForcedSplits) -> TreeSample:
        outputs = self._sample_outputs()
        first_row = int(self._random.integers(self._n_training))
        has_column = self._sample_columns()
        if forced.columns:
            has_column[forced.columns] = True
        return TreeSample(first_row, has_column, outputs, self._min_gain, *_sides(forced.splits))

    def _sample_outputs(self) -> np.ndarray:
        """At most LANES, drawn without replacement, so favouring those still far from fitted."""
        if self._n_outputs <= LANES:
            return self._all_outputs
        priorities = self._hessians.sum(axis=0) / self._random.exponential(size=self._n_outputs)
        return np.argsort(-priorities)[:LANES]

    def _sample_columns(self) -> np.ndarray:
        """A mask, with enough of them to fill a tree."""
        draws = self._random.random(self._n_columns)
        enough = np.sort(draws)[: self._max_columns][-1]
        return draws <= max(self._regularization.column_fraction, enough)


def _sides(splits: list[TreeSplit]) -> tuple[np.ndarray, np.ndarray]:
    """Their columns, and their `goes_right` padded to one length."""
    if not splits:
        return _NO_SIDES
    sides = np.zeros((len(splits), max(len(split.goes_right) for split in splits)), np.uint8)
    for line, split in zip(sides, splits, strict=True):
        line[: len(split.goes_right)] = split.goes_right
    return np.array([split.column for split in splits], np.int64), sides


def boost_together(
    boosters: Sequence[Booster],
    n_rounds: int,
    threads: int,
    advance: progress.Advance = lambda steps: None,
) -> None:
    """Take so many more rounds of each. `advance` hears of every tree."""

    def turns(booster: Booster) -> Iterator[None]:
        for start in range(0, n_rounds, _ROUNDS_PER_TURN):
            n_turn_rounds = min(_ROUNDS_PER_TURN, n_rounds - start)
            for _ in range(n_turn_rounds):
                booster.boost()
            advance(n_turn_rounds)
            yield

    take_turns(map(turns, boosters), threads)
